"""A finished video against its plan."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Literal

import numpy as np

from ...errors import InputError
from ...motion import Solution
from ...render.overlays import FOUND_INK, PLANNED_INK, ring, sheet, trail
from ...render.video import read_video
from ...vision.images import encode
from ...workspace.verdict import Check, failures
from .clips import check_camera, check_change, check_length, drift_of
from .expected import Expected, expected_for
from .paths import check_object
from .trajectories import Trajectory, trajectories_of
from .watching import Watched, watch

AREA, MAX_FPS = 640 * 640, 32
"""A video is measured at no more than this many pixels, and frames a second."""


@dataclass
class VideoReport:
    checks: list[Check]
    times: np.ndarray
    planned: dict[str, np.ndarray]
    measured: dict[str, np.ndarray]
    """Rows of [x, y] as fractions of the plan's frame; NaN where the object is lost."""
    track_error: float | None
    """The mean distance from the plan where objects were found, in frame heights."""
    coverage: float
    """Of the times that an object should be seen, the share in which it was found."""
    drift: float | None
    """How far the camera strays from the planned one, in frame heights."""

    @property
    def status(self) -> Literal["passed", "failed", "unchecked"]:
        if failures(self.checks):
            return "failed"
        return "passed" if all(check.status == "passed" for check in self.checks) else "unchecked"


def check_video(
    solution: Solution, folder: Path, video: Path, keep: Callable[[bytes, str], str] | None = None
) -> VideoReport:
    """`folder` holds the plan's pictures. `keep(content, name)` saves each failure's picture, and returns its path."""
    frames = read_video(video, AREA, MAX_FPS)
    if (first := next(frames, None)) is None:
        raise InputError(f"{video} has no frames.")
    expected = expected_for(solution, folder, first[1])
    watched = watch(expected, ((t, expected.fitted(frame)) for t, frame in chain([first], frames)))
    times, trajectories = watched.times, trajectories_of(watched)
    if not (findings := _hopeless(watched, trajectories)):
        findings = [finding for check in (check_length, check_change, check_camera) if (finding := check(watched))]
        if len(times) > 2 and all(finding.name != "frozen" for finding in findings):
            trajectories = _controlled(watched, trajectories)
            findings += [*map(check_object, trajectories.values()), *_too_small(expected)]
    findings = _merged(findings) or [_unchecked("The plan has nothing to follow.")]
    faults = failures(findings)
    for fault in faults:
        fault.t = round(float(fault.t or 0), 3)
    if keep and faults:
        _illustrate(watched, video, faults, keep)
    gaps = [gap for c in trajectories.values() for gap in (c.seen["pose"] - c.plan[:, :4])[c.found & c.in_view, :2]]
    missed = sum((track.due & ~track.found).sum() for track in trajectories.values())
    return VideoReport(
        findings,
        times,
        planned={name: expected.fractions(expected.state(name, times)) for name in watched.seen},
        measured={name: expected.fractions(seen["pose"]) for name, seen in watched.seen.items()},
        track_error=float(np.linalg.norm(gaps, axis=1).mean()) / expected.extent[1] if gaps else None,
        coverage=float(len(gaps) / (len(gaps) + missed)) if missed else 1.0,
        drift=drift_of(watched),
    )


def _controlled(watched: Watched, trajectories: dict[str, Trajectory]) -> dict[str, Trajectory]:
    """Unless all is well, track the plan's own rendering too, to learn where the tracker cannot be trusted."""
    if all(check_object(track).status == "passed" for track in trajectories.values()):
        return trajectories
    rendering = zip(watched.times, watched.expected.frames(watched.times), strict=True)
    return trajectories_of(watched, trajectories_of(watch(watched.expected, rendering)))


def _hopeless(watched: Watched, trajectories: dict[str, Trajectory]) -> list[Check]:
    if watched.recognised.any() or any(track.on_path.mean() > 0.5 for track in trajectories.values()):
        return []
    return [_unchecked("Neither the plan's background nor its objects were found, so nothing could be measured.")]


def _too_small(expected: Expected) -> list[Check]:
    return [_unchecked(f"{name} is too small to follow.", name) for name, looks in expected.looks.items() if not looks]


def _unchecked(why: str, name: str | None = None) -> Check:
    return Check(name="path", status="unchecked", detail=why, object=name)


def _merged(findings: list[Check]) -> list[Check]:
    """One finding for each kind of trouble: the worst case, and the names of the rest."""
    merged = [finding for finding in findings if finding.status == "passed"]
    troubles = sorted((f for f in findings if f.status != "passed"), key=lambda f: (f.status, f.name))
    for _, same in groupby(troubles, key=lambda f: (f.status, f.name)):
        worst, *rest = sorted(same, key=lambda finding: -finding.weight)
        if rest:
            worst.detail += f" Likewise {', '.join(str(finding.object) for finding in rest)}."
        merged.append(worst)
    return merged


def _illustrate(watched: Watched, video: Path, findings: list[Check], keep: Callable[[bytes, str], str]) -> None:
    """Give each finding a picture: the plan beside the video, at its moment."""
    expected, waiting = watched.expected, sorted(findings, key=lambda finding: finding.t or 0)
    for t, frame in read_video(video, AREA, MAX_FPS):
        if not waiting:
            break
        for finding in [finding for finding in waiting if (finding.t or 0) <= t + 5e-4]:
            waiting.pop(0)
            planned, shown = next(expected.frames(np.array([t]))).copy(), expected.fitted(frame).copy()
            radius, name = 0.04 * expected.size[1], finding.object
            if name:
                radius = 1.3 * expected.look(name, t).radius * expected.state(name, t)[2]
                for picture in (planned, shown):
                    trail(picture, expected.state(name, watched.times)[:, :2], PLANNED_INK)
                trail(shown, watched.seen[name]["pose"][:, :2], FOUND_INK)
            for text, point in finding.marks.items():
                ring(shown, point, radius, text, PLANNED_INK if text == "planned" else FOUND_INK)
            pair = sheet([(f"plan, {t:.2f} s", planned), (f"video, {t:.2f} s", shown)])
            finding.picture = keep(encode(pair, ".jpg"), f"{finding.name}.jpg")
