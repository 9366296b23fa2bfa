"""The measurements of a refined video, which of several is the best, and whether another is worth its price."""

import json
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...motion import solve
from ...workspace.accessors import plan_of
from ...workspace.artifacts import Draft, Refined, Video
from ...workspace.files import write_whole
from ...workspace.store import Workspace
from ...workspace.verdict import ADHERENCE, Check, adherence_of, adherence_text, failures
from ..findings import advise
from .expected import AREA, Expected
from .report import NO_SAM, VideoReport, check_part, check_video, rank_of

UNVOUCHED = "unvouched"
"""The one fault that no retry can mend."""
LEAST_GAIN = 0.03
"""Of adherence."""


def measure_video(ws: Workspace, artifact: Video) -> list[Check]:
    """What cannot be measured counts against a refined video, unless it cannot be measured in the draft either."""
    check = partial(check_video, solve(plan_of(ws, artifact)), ws.root, segmenter=ws.services.segmenter)
    report = check(ws.path(artifact.video), ws.store, refined=isinstance(artifact, Refined))
    write_whole(ws.path(f"tracks/{artifact.id}.json"), json.dumps(tracks_of(report)))
    if isinstance(artifact, Refined):
        detail = adherence_text(report.adherence, report.events)
        note = Check(name=ADHERENCE, status="passed", detail=detail, score=report.adherence, events=report.events)
        report.checks.append(note)
    doubts = [one for one in report.checks if one.status == "unchecked"]
    draft = ws.source(artifact, Draft)
    if report.status != "unchecked" or not draft or any(one.name == NO_SAM for one in doubts):
        return report.checks
    blind = {one.name for one in check(ws.path(draft.video)).checks if one.status != "passed"}
    for doubt in doubts:
        if doubt.name in blind:
            doubt.detail += " The draft cannot be measured either, so the critic decides."
        else:
            doubt.name = "unverified"
            doubt.status = "failed"
            doubt.detail += " The draft can be measured, so the video has lost something."
    advise(doubts)
    return report.checks


def measure_window(ws: Workspace, draft: Draft, video: Path, span: tuple[float, float]) -> list[Check]:
    solution = solve(plan_of(ws, draft))
    scale = min(1.0, math.sqrt(AREA / math.prod(draft.size)))
    size = round(draft.size[0] * scale), round(draft.size[1] * scale)
    part = span[0], min(span[1], solution.plan.seconds)
    return check_part(Expected(solution, ws.root, size, size, part=part), video, ws.services.segmenter)


def unvouched(checks: list[Check]) -> list[Check]:
    """The fault of a refined video for which neither the measurements nor a critic can speak, if it is one."""
    statuses = {one.status for one in checks if one.name != "critic"}
    if "failed" in statuses or "unchecked" not in statuses:
        return []
    if any(one.name == "critic" and one.status != "unchecked" for one in checks):
        return []
    detail = "The video could not be measured, and no critic judged it."
    advice = "Another attempt would fare no better. Look at this one yourself, or name a model to be the critic."
    return [Check(name=UNVOUCHED, detail=detail, advice=advice)]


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


def best_attempt(ws: Workspace, attempts: list[str]) -> str | None:
    """Of those that were made from the present draft. The later wins a tie."""
    verdicts = _verdicts(ws, attempts)
    return min(reversed(verdicts), key=lambda one: rank_of(verdicts[one], _adherence(verdicts[one])), default=None)


def why_no_retry(ws: Workspace) -> str | None:
    """Why this turn should pay for no further attempt at the present draft, or None if one may do better."""
    *earlier, last = list(_verdicts(ws, ws.rejected.get(Refined.slot_at(0), [])).values()) or [[]]
    faults = _faults(last)
    if UNVOUCHED in faults:
        return "the video could not be measured, and another would fare no better"
    alike = [_adherence(checks) for checks in earlier if _faults(checks) == faults]
    if alike and _adherence(last) < max(alike) + LEAST_GAIN:
        return f"two attempts failed alike, on {', '.join(sorted(faults))}, with no gain"
    return None


def _verdicts(ws: Workspace, attempts: list[str]) -> dict[str, list[Check]]:
    draft = ws.slots.get(Draft.slot_at(0))
    return {one: ws.verdict(one) or [] for one in attempts if draft in ws.get(one).inputs.values()}


def _faults(checks: list[Check]) -> set[str]:
    return {check.name for check in failures(checks)}


def _adherence(checks: list[Check]) -> float:
    note = adherence_of(checks)
    return (note.score or 0.0) if note else 0.0
