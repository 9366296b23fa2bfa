"""Whether each object in a video does what the plan says, and if not, what it does instead."""

from dataclasses import dataclass, field

import numpy as np

from ..arguments import on_grid
from ..verdict import Check
from .courses import Course
from .watching import DOUBLES_EVERY

FOLLOWED = 0.75
"""The share of frames in which an object must be found on its path to pass."""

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


def check_object(course: Course) -> Finding:
    # A copy comes first: with two of it in view, which one strays means nothing.
    if fault := _copy(course) or _strayed(course) or _vanished(course) or _lingers(course) or _posed(course):
        return fault
    name, followed, in_view = course.name, course.on_path, course.in_view
    enough = followed.sum() >= max(2, FOLLOWED * (course.due | followed).sum(), 0.4 * in_view.sum())
    # Being seen at rest proves nothing of a move that was never seen.
    if enough and _travel(course, followed) >= 0.5 * _travel(course, in_view) - course.near.min():
        detail = (
            f"{name} is within {_far(course, course.error[followed].max())} of its path in {followed.sum()} frames."
        )
        return Finding(Check(name="path", status="passed", detail=detail, object=name))
    lost = course.times[in_view & ~followed]
    since = f", first at {lost[0]:.2f} s" if len(lost) else ""
    detail = f"{name} could not be followed in {len(lost)} of {len(followed)} frames{since}."
    return Finding(Check(name="path", status="unchecked", detail=detail, object=name), weight=len(lost))


def _strayed(course: Course) -> Finding | None:
    if not course.lasts(astray := course.shows("astray")):
        return None
    worst = int(np.where(astray, course.error * np.where(course.in_view, 1, 1e-6), 0).argmax())
    t, place, planned = course.times[worst], course.places[worst], course.plan[worst]
    name, what = _stopped(course) or _retimed(course) or _returned(course) or ("path", "leaves its path")
    off = f"{_far(course, course.gaps(t)[worst])} from the planned {_where(course, planned)}"
    off = off if course.in_view[worst] else "when the plan has it out of view"
    detail = f"{what}. At {t:.2f} s it is at {_where(course, place)}, {off}."
    return _failure(course, name, detail, HOLD_LONGER, worst)


def _stopped(course: Course) -> tuple[str, str] | None:
    found, zoom = np.flatnonzero(course.found), course.watched.expected.solution.camera(course.times)[:, 2:]
    in_scene = ((course.seen["pose"][:, :2] - course.seen["start"]) / zoom)[found]
    away = np.linalg.norm(in_scene - in_scene[-1], axis=1) > 0.8 * course.near[found]
    rest = found[np.flatnonzero(away)[-1] + 1] if away.any() else found[0]
    if course.on_path[rest] and not course.shows("astray")[:rest].any():
        return "frozen", f"stops at {course.times[rest]:.2f} s" if away.any() else "never moves"
    return None


def _retimed(course: Course) -> tuple[str, str] | None:
    some = np.flatnonzero(course.found)[:: 1 + course.found.sum() // 200]

    def misfits(plan_times: np.ndarray) -> np.ndarray:
        return np.quantile(course.gaps(plan_times, some) / course.near[some], 0.9, axis=1)

    rates, delays = np.geomspace(0.1, 5, 300), np.linspace(-0.6, 0.6, 301) * course.times[-1]
    by_rate, by_delay = misfits(rates[:, None] * course.times[some]), misfits(course.times[some] - delays[:, None])
    rate, delay = rates[by_rate.argmin()], delays[by_delay.argmin()]
    if min(by_rate.min(), by_delay.min()) > 1.2:
        return None
    if by_rate.min() < by_delay.min():
        return "slowed" if rate < 1 else "timing", f"keeps to its path, but at {rate:.0%} of the planned speed"
    return "timing", f"keeps to its path, but {abs(delay):.2f} s {'late' if delay > 0 else 'early'}"


def _returned(course: Course) -> tuple[str, str] | None:
    astray = course.shows("astray")
    from_start = np.linalg.norm(course.places - course.seen["start"], axis=1) / course.near
    has_left = np.cumsum(course.on_path & (from_start > 2) & (np.cumsum(astray) == 0)) > 0
    back = course.times[astray & has_left & (from_start < 1)]
    return ("return", f"is back in its first pose at {back[0]:.2f} s") if len(back) else None


def _vanished(course: Course) -> Finding | None:
    """Lost is not vanished: that takes bare background where the object should be."""
    if not course.lasts(gone := course.shows("gone")):
        return None
    first = gone.argmax()
    detail = (
        f"is gone at {course.times[first]:.2f} s, and for {gone.sum() * course.watched.interval:.1f} s in all: "
        f"there is bare background at {_where(course, course.plan[first])}, and it is found nowhere else."
    )
    return _failure(course, "vanished", detail, WIDER, _middle(gone))


def _copy(course: Course) -> Finding | None:
    seen, times = course.seen, course.times
    if course.lasts(frames := course.shows("ghost")):
        places = seen["start"]
    elif (frames := course.shows("double")).sum() >= np.clip(times[-1] / DOUBLES_EVERY / 2, 2, 3):
        places = seen["double"]
    else:
        return None
    at = _middle(frames)
    own, copy = sorted([places[at], seen["pose"][at, :2]], key=lambda p: np.linalg.norm(p - course.plan[at, :2]))
    behind = np.linalg.norm(copy - seen["start"][at]) < course.near[at]
    detail = (
        f"is there twice from {times[frames][0]:.2f} s: at {times[at]:.2f} s it is at {_where(course, own)}, "
        f"and a copy is {'left behind ' * bool(behind)}at {_where(course, copy)}."
    )
    finding = _failure(course, "copy", detail, WIDER, at)
    finding.marks = {"found": own, "copy": copy}
    return finding


def _lingers(course: Course) -> Finding | None:
    if not course.lasts(frames := course.shows("lingers")):
        return None
    at = _middle(frames)
    detail = f"is at {_where(course, course.seen['pose'][at])} at {course.times[at]:.2f} s, when the plan has it gone."
    return _failure(course, "lingers", detail, WIDER, at)


def _posed(course: Course) -> Finding | None:
    """In the right place, but turned or sized wrongly."""
    for name, amounts, words in [
        ("turn", course.turn, "{:.0f} degrees off its planned turn"),
        ("size", course.growth, "{:.1f} times its planned size"),
    ]:
        if course.lasts(frames := course.shows(name)) and frames.mean() > 0.15:
            at = _middle(frames)
            detail = (
                f"is {words.format(amounts[at])} at {course.times[at]:.2f} s, at {_where(course, course.places[at])}."
            )
            return _failure(course, name, detail, HOLD_LONGER, at)
    return None


def _failure(course: Course, name: str, detail: str, advice: str, at: int) -> Finding:
    check = Check(name=name, status="failed", detail=f"{course.name} {detail}", advice=advice, object=course.name)
    marks = {"planned": course.plan[at, :2], "found": course.seen["pose"][at, :2]}
    return Finding(check, course.times[at], marks, float(np.nan_to_num(course.error[at])))


def _middle(frames: np.ndarray) -> int:
    return int(np.flatnonzero(frames)[frames.sum() // 2])


def _travel(course: Course, frames: np.ndarray) -> float:
    return float(np.linalg.norm(np.ptp(course.plan[frames, :2], axis=0))) if frames.any() else 0.0


def _where(course: Course, point: np.ndarray) -> str:
    return on_grid(*course.watched.expected.fractions(point))


def _far(course: Course, pixels: float) -> str:
    return f"{pixels / course.watched.expected.extent[1]:.1%} of the frame's height"
