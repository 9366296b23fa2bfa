"""A finished video against its plan."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import InputError
from ..motion import Solution
from ..render.overlays import FOUND_INK, PLANNED_INK, ring, sheet, trail
from ..render.video import read_video
from ..verdict import Check, failures
from ..vision.images import encode
from .clips import check_camera, check_change, check_length, drift_of
from .courses import Course, courses_of
from .expected import Expected, expected_for
from .paths import Finding, check_object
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
    times, courses = watched.times, courses_of(watched)
    if not (findings := _hopeless(watched, courses)):
        findings = [finding for check in (check_length, check_change, check_camera) if (finding := check(watched))]
        if len(times) > 2 and all(finding.check.name != "frozen" for finding in findings):
            courses = _controlled(watched, courses)
            findings += [*map(check_object, courses.values()), *_too_small(expected)]
    findings = _merged(findings) or [_unchecked("The plan has nothing to follow.")]
    faults = [finding for finding in findings if finding.check.status == "failed"]
    for fault in faults:
        fault.check.t = round(float(fault.t), 3)
    if keep and faults:
        _illustrate(watched, video, faults, keep)
    gaps = [gap for c in courses.values() for gap in (c.seen["pose"] - c.plan[:, :4])[c.found & c.in_view, :2]]
    missed = sum((course.due & ~course.found).sum() for course in courses.values())
    return VideoReport(
        [finding.check for finding in findings],
        times,
        planned={name: expected.fractions(expected.state(name, times)) for name in watched.seen},
        measured={name: expected.fractions(seen["pose"]) for name, seen in watched.seen.items()},
        track_error=float(np.linalg.norm(gaps, axis=1).mean()) / expected.extent[1] if gaps else None,
        coverage=float(len(gaps) / (len(gaps) + missed)) if missed else 1.0,
        drift=drift_of(watched),
    )


def _controlled(watched: Watched, courses: dict[str, Course]) -> dict[str, Course]:
    """Unless all is well, track the plan's own rendering too, to learn where the tracker cannot be trusted."""
    if all(check_object(course).check.status == "passed" for course in courses.values()):
        return courses
    rendering = zip(watched.times, watched.expected.frames(watched.times), strict=True)
    return courses_of(watched, courses_of(watch(watched.expected, rendering)))


def _hopeless(watched: Watched, courses: dict[str, Course]) -> list[Finding]:
    if watched.recognised.any() or any(course.on_path.mean() > 0.5 for course in courses.values()):
        return []
    return [_unchecked("Neither the plan's background nor its objects were found, so nothing could be measured.")]


def _too_small(expected: Expected) -> list[Finding]:
    return [_unchecked(f"{name} is too small to follow.", name) for name, looks in expected.looks.items() if not looks]


def _unchecked(why: str, name: str | None = None) -> Finding:
    return Finding(Check(name="path", status="unchecked", detail=why, object=name))


def _merged(findings: list[Finding]) -> list[Finding]:
    """One finding for each kind of trouble: the worst case, and the names of the rest."""
    merged = [finding for finding in findings if finding.check.status == "passed"]
    troubles = sorted((f for f in findings if f.check.status != "passed"), key=lambda f: (f.check.status, f.check.name))
    for _, same in groupby(troubles, key=lambda f: (f.check.status, f.check.name)):
        worst, *rest = sorted(same, key=lambda finding: -finding.weight)
        if rest:
            worst.check.detail += f" Likewise {', '.join(str(finding.check.object) for finding in rest)}."
        merged.append(worst)
    return merged


def _illustrate(watched: Watched, video: Path, findings: list[Finding], keep: Callable[[bytes, str], str]) -> None:
    """Give each finding a picture: the plan beside the video, at its moment."""
    expected, waiting = watched.expected, sorted(findings, key=lambda finding: finding.t)
    for t, frame in read_video(video, AREA, MAX_FPS):
        if not waiting:
            break
        for finding in [finding for finding in waiting if finding.t <= t]:
            waiting.pop(0)
            planned, shown = next(expected.frames(np.array([t]))).copy(), expected.fitted(frame).copy()
            radius, name = 0.04 * expected.size[1], finding.check.object
            if name:
                radius = 1.3 * expected.look(name, t).radius * expected.state(name, t)[2]
                for picture in (planned, shown):
                    trail(picture, expected.state(name, watched.times)[:, :2], PLANNED_INK)
                trail(shown, watched.seen[name]["pose"][:, :2], FOUND_INK)
            for text, point in finding.marks.items():
                ring(shown, point, radius, text, PLANNED_INK if text == "planned" else FOUND_INK)
            pair = sheet([(f"plan, {t:.2f} s", planned), (f"video, {t:.2f} s", shown)])
            finding.check.picture = keep(encode(pair, ".jpg"), f"{finding.check.name}.jpg")
