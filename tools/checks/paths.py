"""Whether each object in a video does what the plan says, and if not, what it does instead."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from ..arguments import on_grid
from ..verdict import Check
from .watching import DOUBLES_EVERY, Watched

NEAR_RADII, NEAR_HEIGHTS = 0.6, (0.025, 0.07)
"""An object is on its path within this many radii, but no less or more than these shares of the frame's height."""
SLACK = np.linspace(-0.06, 0.06, 13)
"""Seconds early or late that nobody would see."""
LASTING = 0.3
"""Seconds that a fault must last, or a fifth of a short video."""
FOLLOWED = 0.75
"""The share of frames in which an object must be found for its path to pass."""
MAX_TURN, MAX_GROWTH = 35, 1.6

HOLD_LONGER = "Refine again with a lower min_sigma, such as 0.6, to hold the video to the draft for longer."
WIDER = "Refine again with a larger widen, or a new seed."


@dataclass
class Finding:
    """A check, and what a picture of it should show."""

    check: Check
    t: float = 0.0
    marks: dict[str, np.ndarray] = field(default_factory=dict)
    """Labelled points in the video's frame."""
    weight: float = 0.0


@dataclass
class Course:
    """One object's measured course beside its planned one, in the video's pixels."""

    watched: Watched
    name: str
    places: np.ndarray

    @property
    def seen(self) -> np.ndarray:
        return self.watched.seen[self.name]

    @cached_property
    def plan(self) -> np.ndarray:
        return self.watched.expected.state(self.name, self.watched.times)

    @cached_property
    def near(self) -> np.ndarray:
        expected = self.watched.expected
        radius = expected.look(self.name, 0).radius * self.plan[:, 2]
        return np.clip(NEAR_RADII * radius, *np.multiply(NEAR_HEIGHTS, expected.extent[1])).clip(2)

    @cached_property
    def found(self) -> np.ndarray:
        return ~np.isnan(self.places[:, 0]) & (self.plan[:, 4] > 0)

    def gaps(self, plan_times: np.ndarray) -> np.ndarray:
        """Its distance in each frame from where the plan has it at `plan_times`, which may have more axes in front."""
        return np.linalg.norm(self.watched.expected.state(self.name, plan_times)[..., :2] - self.places, axis=-1)

    @cached_property
    def error(self) -> np.ndarray:
        return self.gaps(self.watched.times + SLACK[:, None]).min(0)

    @cached_property
    def on_path(self) -> np.ndarray:
        return self.found & (self.error <= self.near)

    @cached_property
    def astray(self) -> np.ndarray:
        """If its like is also where the plan has it, the tracker may be on the wrong one."""
        return self.found & ~self.on_path & ~self.seen["also_as_planned"]

    def lasts(self, frames: np.ndarray) -> bool:
        """Whether these frames are enough to show a fault."""
        watched, count = self.watched, (frames & self.watched.recognised).sum()
        return count >= 2 and count * watched.interval >= min(LASTING, watched.times[-1] / 5)

    def where(self, point: np.ndarray) -> str:
        return on_grid(*self.watched.expected.fractions(point))

    def far(self, pixels: float) -> str:
        return f"{pixels / self.watched.expected.extent[1]:.0%} of the frame's height"

    def finding(
        self,
        name: str,
        detail: str,
        advice: str = "",
        index: int = 0,
        status: Literal["failed", "unchecked"] = "failed",
    ) -> Finding:
        check = Check(name=name, status=status, detail=f"{self.name} {detail}", advice=advice, object=self.name)
        marks = {"planned": self.plan[index, :2], "found": self.seen["pose"][index, :2]}
        return Finding(check, self.watched.times[index], marks, float(np.nan_to_num(self.error[index])))


def course_of(watched: Watched, name: str) -> Course:
    """A camera that drifts is one fault, not one more for each object, so a course may be right in the scene."""
    courses = [
        Course(watched, name, places) for places in (watched.seen[name]["pose"][:, :2], watched.seen[name]["steady"])
    ]
    return max(courses, key=lambda course: course.on_path.sum())


def check_object(course: Course) -> Finding:
    # With two of it in view, which one strays means nothing.
    if fault := _copy(course) or _strayed(course) or _vanished(course) or _lingers(course) or _posed(course):
        return fault
    times, followed = course.watched.times, course.on_path
    due = course.seen["expected"] | followed
    in_view = course.watched.expected.in_view(course.name, times)
    if followed.sum() >= max(2, FOLLOWED * due.sum(), 0.25 * in_view.sum()):
        detail = f"{course.name} stays within {course.far(course.error[followed].max())} of its path."
        return Finding(Check(name="path", status="passed", detail=detail, object=course.name))
    lost = np.flatnonzero(in_view & ~followed)
    since = f", first at {times[lost[0]]:.2f} s" if len(lost) else ""
    detail = f"could not be followed in {len(lost)} of {len(times)} frames{since}."
    return course.finding("path", detail, status="unchecked")


def _strayed(course: Course) -> Finding | None:
    if not course.lasts(course.astray):
        return None
    worst = int(np.where(course.astray, course.error, 0).argmax())
    t, place, planned = course.watched.times[worst], course.places[worst], course.plan[worst]
    name, what = _stopped(course) or _retimed(course) or _returned(course) or ("path", "leaves its path")
    detail = (
        f"{what}. At {t:.2f} s it is at {course.where(place)}, {course.far(course.gaps(t)[worst])} "
        f"from the planned {course.where(planned)}."
    )
    return course.finding(name, detail, HOLD_LONGER, worst)


def _stopped(course: Course) -> tuple[str, str] | None:
    found, zoom = np.flatnonzero(course.found), course.watched.expected.solution.camera(course.watched.times)[:, 2:]
    in_scene = ((course.seen["pose"][:, :2] - course.seen["start"]) / zoom)[found]
    away = np.linalg.norm(in_scene - in_scene[-1], axis=1) > 0.8 * course.near[found]
    rest = found[np.flatnonzero(away)[-1] + 1 :] if away.any() else found
    if course.on_path[rest[0]] and not course.astray[: rest[0]].any():
        return "frozen", f"stops at {course.watched.times[rest[0]]:.2f} s" if away.any() else "never moves"
    return None


def _retimed(course: Course) -> tuple[str, str] | None:
    times = course.watched.times

    def best(values: np.ndarray, plan_times: np.ndarray) -> tuple[float, float]:
        misfit = np.quantile((course.gaps(plan_times) / course.near)[:, course.found], 0.9, axis=1)
        return misfit.min(), values[misfit.argmin()]

    rates, delays = np.geomspace(0.1, 5, 300), np.linspace(-0.6, 0.6, 301) * times[-1]
    (rate_misfit, rate), (delay_misfit, delay) = (
        best(rates, rates[:, None] * times),
        best(delays, times - delays[:, None]),
    )
    if min(rate_misfit, delay_misfit) > 1:
        return None
    if rate_misfit < delay_misfit:
        return "slowed" if rate < 1 else "timing", f"keeps to its path, but at {rate:.0%} of the planned speed"
    return "timing", f"keeps to its path, but {abs(delay):.2f} s {'late' if delay > 0 else 'early'}"


def _returned(course: Course) -> tuple[str, str] | None:
    from_start = np.linalg.norm(course.places - course.seen["start"], axis=1) / course.near
    has_left = np.cumsum(course.on_path & (from_start > 2) & (np.cumsum(course.astray) == 0)) > 0
    back = course.astray & has_left & (from_start < 1)
    return ("return", f"is back in its first pose at {course.watched.times[back][0]:.2f} s") if back.any() else None


def _vanished(course: Course) -> Finding | None:
    """Lost is not vanished: that takes bare background where the object should be."""
    seen, times = course.seen, course.watched.times
    gone = ~course.found & seen["expected"] & (seen["opacity_as_planned"] < 0.25)
    # A frame or two of blur is no absence, however often it comes.
    gone &= np.convolve(gone, np.ones(3))[1:-1] >= 2
    if not course.lasts(gone):
        return None
    first, middle = np.flatnonzero(gone)[[0, gone.sum() // 2]]
    detail = (
        f"is gone at {times[first]:.2f} s, and for {gone.sum() * course.watched.interval:.1f} s in all: "
        f"there is bare background at {course.where(course.plan[first])}, and it is found nowhere else."
    )
    return course.finding("vanished", detail, WIDER, middle)


def _copy(course: Course) -> Finding | None:
    seen, times = course.seen, course.watched.times
    ghost, double = course.found & (seen["opacity_at_start"] > 0.3), ~np.isnan(seen["double"][:, 0])
    if course.lasts(ghost):
        frames, places = ghost, seen["start"]
    elif (double & course.watched.recognised).sum() >= min(3, max(2, times[-1] / DOUBLES_EVERY / 2)):
        frames, places = double, seen["double"]
    else:
        return None
    first, index = np.flatnonzero(frames)[[0, frames.sum() // 2]]
    pair = sorted([places[index], seen["pose"][index, :2]], key=lambda p: np.linalg.norm(p - course.plan[index, :2]))
    behind = np.linalg.norm(pair[1] - seen["start"][index]) < course.near[index]
    detail = (
        f"is there twice from {times[first]:.2f} s: at {times[index]:.2f} s it is at {course.where(pair[0])}, "
        f"and a copy {'is left behind' if behind else 'is'} at {course.where(pair[1])}."
    )
    finding = course.finding("copy", detail, WIDER, index)
    finding.marks = {"found": pair[0], "copy": pair[1]}
    return finding


def _lingers(course: Course) -> Finding | None:
    times, pose = course.watched.times, course.seen["pose"]
    hidden = course.watched.expected.state(course.name, times - np.array([[0], [LASTING]]))[..., 4].max(0) == 0
    if not course.lasts(stays := hidden & ~np.isnan(pose[:, 0])):
        return None
    index = np.flatnonzero(stays)[-1]
    detail = f"is still at {course.where(pose[index])} at {times[index]:.2f} s, when the plan has it gone."
    return course.finding("lingers", detail, WIDER, index)


def _posed(course: Course) -> Finding | None:
    """In the right place, but turned or sized wrongly. Only a long shape's turn can be told."""
    expected, times, pose = course.watched.expected, course.watched.times, course.seen["pose"]
    if len(expected.looks[course.name]) > 1:
        return None
    planned = expected.state(course.name, times + SLACK[:, None])
    turn = abs((pose[:, 3] - planned[..., 3] + 90) % 180 - 90).min(0)
    growth = pose[:, 2] / course.plan[:, 2]
    for name, wrong in [
        ("turn", (turn > MAX_TURN) & (expected.look(course.name, 0).elongation > 1.8)),
        ("size", abs(np.log(growth)) > np.log(MAX_GROWTH)),
    ]:
        wrong &= course.on_path & expected.in_view(course.name, times) & ~course.seen["also_as_planned"]
        if course.lasts(wrong) and wrong.mean() > 0.15:
            index = np.flatnonzero(wrong)[wrong.sum() // 2]
            how = (
                f"{turn[index]:.0f} degrees off its planned turn"
                if name == "turn"
                else f"{growth[index]:.1f} times its planned size"
            )
            return course.finding(
                name, f"is {how} at {times[index]:.2f} s, at {course.where(pose[index])}.", HOLD_LONGER, index
            )
    return None
