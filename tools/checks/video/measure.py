"""The measurements of a refined video, and the tracks that they leave in the run folder."""

import json
from typing import Any

import numpy as np

from ...motion import solve
from ...workspace.accessors import plan_of
from ...workspace.artifacts import Refined
from ...workspace.files import write_whole
from ...workspace.store import Workspace
from ...workspace.verdict import Check
from .report import VideoReport, check_video


def measure_video(ws: Workspace, artifact: Refined) -> list[Check]:
    report = check_video(solve(plan_of(ws, artifact)), ws.root, ws.path(artifact.video), ws.store)
    write_whole(ws.path(f"tracks/{artifact.id}.json"), json.dumps(tracks_of(report)))
    return report.checks


def measured_tracks(ws: Workspace, artifact_id: str) -> dict[str, Any] | None:
    """What `tracks_of` gave when this video was measured, or None if it never was."""
    path = ws.path(f"tracks/{artifact_id}.json")
    return json.loads(path.read_bytes()) if path.exists() else None


def tracks_of(report: VideoReport) -> dict[str, Any]:
    """The times, and each object's planned and measured [x, y] as fractions of the frame; None where it is lost."""

    def listed(paths: dict[str, np.ndarray]) -> dict[str, list[list[float] | None]]:
        return {
            name: [None if np.isnan(point[0]) else point.round(4).tolist() for point in path]
            for name, path in paths.items()
        }

    times = report.times.round(4).tolist()
    return {"times": times, "planned": listed(report.planned), "measured": listed(report.measured)}
