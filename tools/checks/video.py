"""A finished video against its plan."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, groupby
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from ..motion import Solution
from ..render.overlays import FOUND_INK, PLANNED_INK, ring, sheet, trail
from ..verdict import Check, failures
from ..vision.images import encode
from .paths import HOLD_LONGER, LASTING, WIDER, Course, Finding, check_object, course_of
from .watching import Watched, frames_of, snapshot, watch

MAX_DRIFT = 0.03
"""In frame heights."""
CHANGED = 30
"""Grey levels by which a pixel must change to have moved."""
ALIKE = 45
"""The colour distance under which two objects may be taken for each other."""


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
    watched = watch(solution, folder, video)
    _sort_out_look_alikes(watched)
    expected, times = watched.expected, watched.times
    courses = [course_of(watched, name) for name in watched.seen if expected.looks[name]]
    findings = _merged(_findings(watched, courses))
    if keep:
        _illustrate(watched, video, [finding for finding in findings if finding.check.status == "failed"], keep)
    errors = [gap for c in courses for gap in np.linalg.norm((c.seen["pose"] - c.plan[:, :4])[c.found, :2], axis=1)]
    due = sum((course.found | course.seen["expected"]).sum() for course in courses)
    return VideoReport(
        [finding.check for finding in findings],
        times,
        planned={name: expected.fractions(expected.state(name, times)) for name in watched.seen},
        measured={name: expected.fractions(seen["pose"]) for name, seen in watched.seen.items()},
        track_error=float(np.mean(errors)) / expected.extent[1] if errors else None,
        coverage=float(len(errors) / max(due, 1)),
        drift=_drift(watched),
    )


def _findings(watched: Watched, courses: list[Course]) -> list[Finding]:
    if not (watched.recognised.any() or any(course.on_path.mean() > 0.5 for course in courses)):
        detail = "Neither the plan's background nor its objects were found in the video, so nothing was measured."
        return [Finding(Check(name="path", status="unchecked", detail=detail))]
    short = _too_short(watched)
    if only := short if len(watched.times) < 3 else _frozen(watched):
        return [only]
    tiny = [
        Finding(Check(name="path", status="unchecked", detail=f"{name} is too small to follow.", object=name))
        for name, looks in watched.expected.looks.items()
        if not looks
    ]
    findings = [*filter(None, [short, _camera(watched)]), *map(check_object, courses), *tiny]
    return findings or [Finding(Check(name="path", status="unchecked", detail="The plan has nothing to follow."))]


def _too_short(watched: Watched) -> Finding | None:
    length, seconds = watched.times[-1], watched.expected.solution.plan.seconds
    if length + watched.interval >= 0.9 * seconds:
        return None
    detail = f"The video ends at {length:.2f} s, and the plan at {seconds:.2f} s."
    advice = "Make it as long as the plan. If it has all the frames, save it at the draft's frame rate."
    return Finding(Check(name="length", status="failed", detail=detail, advice=advice), length)


def _frozen(watched: Watched) -> Finding | None:
    """By pixels alone, so it also holds for a spin, a change of look or a rising liquid."""

    def changed(frames: list[np.ndarray]) -> np.ndarray:
        return np.array([np.count_nonzero(cv2.absdiff(frame, frames[0]).max(2) > CHANGED) for frame in frames])

    times, shown = np.array(list(watched.snapshots)), changed(list(watched.snapshots.values()))
    if shown.max() > 0.1 * watched.snapshots[times[0]][..., 0].size:
        return None
    planned = changed([snapshot(frame) for frame in watched.expected.frames(times)])
    if planned.max() < 12 or shown.max() > 0.1 * planned.max():
        return None
    t, share = times[planned.argmax()], shown.max() / planned.max()
    detail = f"The video stands still: by {t:.2f} s it shows {share:.0%} of the planned change."
    return Finding(Check(name="frozen", status="failed", detail=detail, advice=HOLD_LONGER), t)


def _drift(watched: Watched) -> float | None:
    """The greatest that lasts."""
    measured = np.sort(watched.drift[~np.isnan(watched.drift)])
    frames = max(1, min(math.ceil(LASTING / max(watched.interval, 1e-3)), len(watched.times) // 5))
    return float(measured[-frames]) / watched.expected.extent[1] if len(measured) >= frames else None


def _camera(watched: Watched) -> Finding | None:
    drift, measured = _drift(watched), ~np.isnan(watched.drift)
    if drift is not None and drift > MAX_DRIFT:
        index, middle = int(np.nanargmax(watched.drift)), np.divide(watched.expected.size, 2)
        matrix, height = watched.cameras[index], watched.expected.extent[1]
        right, down = (matrix[:2] @ (*middle, 1) - middle) / height
        zoom, roll = math.hypot(*matrix[:2, 0]), math.degrees(math.atan2(matrix[1, 0], matrix[0, 0]))
        parts = {
            f"{abs(right):.0%} {'right' if right > 0 else 'left'}": abs(right) > 0.01,
            f"{abs(down):.0%} {'down' if down > 0 else 'up'}": abs(down) > 0.01,
            f"magnified {zoom:.2f} times": abs(zoom - 1) > 0.02,
            f"turned {roll:.0f} degrees": abs(roll) > 1,
        }
        detail = (
            f"At {watched.times[index]:.2f} s the background is {watched.drift[index] / height:.0%} of the frame's "
            f"height from where the planned camera puts it ({', '.join(part for part in parts if parts[part])})."
        )
        check = Check(name="camera", status="failed", detail=detail, advice=WIDER)
        return Finding(check, watched.times[index], {"planned": middle, "found": matrix[:2] @ (*middle, 1)})
    if drift is not None and measured.mean() > 0.7:
        detail = f"The background stays within {drift:.1%} of the frame's height of its planned place."
        return Finding(Check(name="camera", status="passed", detail=detail))
    if watched.blank:
        return None
    detail = f"The background could not be matched in {(~measured).sum()} of {len(measured)} frames."
    return Finding(Check(name="camera", status="unchecked", detail=detail))


def _sort_out_look_alikes(watched: Watched) -> None:
    """Nothing in a video says which of two twins is which, so trade their names wherever that suits the plan."""
    expected = watched.expected
    looks = {name: expected.look(name, 0) for name in watched.seen if expected.looks[name]}
    planned = {name: expected.state(name, watched.times)[:, :2] for name in looks}
    twins = [
        (a, b)
        for a, b in combinations(looks, 2)
        if abs(np.median(looks[a].colours, 0) - np.median(looks[b].colours, 0)).sum() < ALIKE
        and abs(math.log(looks[a].radius / looks[b].radius)) < 0.25
    ]

    def misfit(track: str, plan: str) -> np.ndarray:
        gaps = np.linalg.norm(watched.seen[track]["pose"][:, :2] - planned[plan], axis=1) / looks[plan].radius
        return np.fmin(gaps, 1)

    for a, b in twins * 3:
        trade = misfit(a, b) + misfit(b, a) < misfit(a, a) + misfit(b, b) - 0.3
        for part in ("pose", "steady"):
            first, second = watched.seen[a][part], watched.seen[b][part]
            first[trade], second[trade] = second[trade], first[trade]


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
    for t, frame in frames_of(video):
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
