"""Whether each object in a video does what the plan says, and if not, what it does instead."""

from collections.abc import Callable

import numpy as np

from ...motion.curves import as_complex, distance_to_segment
from ...spec.arguments import on_grid
from ...workspace.verdict import Check
from .leeway import SHORT_MOVE, bends_of
from .tracked import DOUBLES_EVERY, LASTING
from .trajectories import Trajectory

FOLLOWED = 0.75
"""The share of frames in which an object must be found on its path to pass."""
LEAST_BEND = 0.06
"""In frame heights."""
FITS = 1.2
"""In units of the tight limit. Within this, another speed or a delay explains a trajectory."""
OFF_PACE, FAR_OFF_PACE = 1.5, 2.1
"""How many times too slow or too fast what is driven may be throughout: on a long move, and on a short one."""
LEFT_TO_GO = 0.02
"""In frame heights. A still image has stopped too soon if this much of a path remains."""


def check_object(track: Trajectory) -> Check:
    """The main cause only. An object that has changed colour misleads the tracker, so that comes before its path."""
    for test in (_recoloured, _strayed, _stalled, _fell_short, _off_pace, _vanished, _copy, _lingers, _posed):
        if fault := test(track):
            # Seeming to be back at its start, or still there, is what a copy left behind looks like.
            return (fault.name in ("return", "frozen") and _copy(track)) or fault
    name = track.name
    followed = track.on_path
    in_view = track.in_view
    enough = followed.sum() >= max(2, FOLLOWED * (track.due | followed).sum(), 0.4 * in_view.sum())
    # Being seen at rest proves nothing of a move that was never seen.
    if enough and _travel(track, followed) >= 0.5 * _travel(track, in_view) - track.near.min():
        detail = f"{name} is within {_far(track, track.error[followed].max())} of its path in {followed.sum()} frames."
        lags = (track.times - track.clock)[followed]
        if abs(lag := lags[abs(lags).argmax()]) > 0.1:
            detail += f" It is up to {abs(lag):.2f} s {'late' if lag > 0 else 'early'}."
        return Check(name="path", status="passed", detail=detail, object=name)
    lost = track.times[in_view & ~followed]
    since = f", first at {lost[0]:.2f} s" if len(lost) else ""
    detail = f"{name} could not be followed in {len(lost)} of {len(followed)} frames{since}."
    return Check(name="path", status="unchecked", detail=detail, object=name, weight=len(lost))


def _recoloured(track: Trajectory) -> Check | None:
    if not track.lasts(frames := track.shows("recoloured")):
        return None
    at = _middle(frames)
    detail = (
        f"changes colour from {track.times[frames][0]:.2f} s: at {track.times[at]:.2f} s, at "
        f"{_where(track, track.places[at])}, {track.seen['other_colours'][at]:.0%} of it has none of its own colours."
    )
    return _failure(track, "recoloured", detail, at)


def _strayed(track: Trajectory) -> Check | None:
    astray = track.shows("astray")
    # A near miss, such as a corner that is cut, is a fault only if it goes on.
    goes_on = track.lasts(astray) and astray.sum() > (1 - FOLLOWED) * track.in_view.sum()
    if not (goes_on or track.lasts(astray & track.far)):
        return None
    worst = int(np.where(astray, track.error * np.where(track.in_view, 1, 1e-6), 0).argmax())
    t = track.times[worst]
    position = track.places[worst]
    planned = track.plan[worst]
    name, what = _stopped(track) or _retimed(track) or _returned(track) or ("path", "leaves its path")
    off = f"{_far(track, track.gaps(t)[worst])} from the planned {_where(track, planned)}"
    off = off if track.in_view[worst] else "when the plan has it out of view"
    detail = f"{what}. At {t:.2f} s it is at {_where(track, position)}, {off}."
    return _failure(track, name, detail, worst)


def _stalled(track: Trajectory) -> Check | None:
    """Leeway is for what moves. An image that stands still on the way has stopped, however near the end."""
    watched = track.watched
    at = watched.still_from
    if not (track.driven[at] and track.found[at] and track.times[-1] - track.times[at] >= LASTING):
        return None
    nearest = abs(as_complex(track.plan[:, :2] - track.places[at]))[::-1].argmin()
    to_go = min(_travel(track, np.arange(len(track.times)) >= n) for n in (at, len(track.times) - 1 - nearest))
    if to_go < LEFT_TO_GO * watched.expected.extent[1]:
        return None
    detail = f"stops at {track.times[at]:.2f} s, with the whole picture, and has {_far(track, to_go)} still to go."
    return _failure(track, "frozen", detail, len(track.times) - 1)


def _fell_short(track: Trajectory) -> Check | None:
    """What is driven may stray, but must come by every part of its path near its time, and closer by each bend."""
    times = track.times
    found = np.flatnonzero(track.found)
    if not (track.driven.any() and track.travel) or len(found) < 2:
        return None
    limits = np.maximum(track.stray, np.minimum(track.tight, SHORT_MOVE * track.travel))
    least = LEAST_BEND * track.watched.expected.extent[1]
    turns = set()
    for n, depth, turns_back in bends_of(track.plan[:, :2], least):
        turns |= {n} if turns_back else set()
        # A change of pose may round off a gentle bend, but not a turn back.
        limits[n] = min(limits[n], max(depth / 2, least, 0 if turns_back else 1.5 * track.tight[n]))
    path = as_complex(track.places[found])
    planned = as_complex(track.plan[:, :2])
    misses = np.zeros(len(times))
    # What it does late may come after the end, and what it does early before the start of a window.
    begin = track.watched.expected.span[0]
    covered = (times + track.most_lag <= times[-1] + 1e-3) & (times >= begin + track.most_lag * (begin > 0))
    last_turn = 0
    for n in np.flatnonzero(track.driven & track.due & covered):
        window = abs(times - times[n]) <= track.most_lag + track.watched.interval
        steps = window[found][:-1] | window[found][1:]
        # It may have been there while it was lost.
        if not steps.any() or track.found[window & track.in_view].mean() < FOLLOWED:
            continue
        gaps = np.where(steps, distance_to_segment(planned[n], path[:-1], path[1:]), np.inf)
        if n in turns:
            # Each turn back comes after the last, or one stroke of another rhythm would do for two.
            gaps[: min(last_turn, np.flatnonzero(steps)[-1])] = np.inf
            last_turn = int((gaps <= max(limits[n], gaps.min())).argmax())
        misses[n] = gaps.min()
    worst = int((misses / limits).argmax())
    if misses[worst] <= limits[worst]:
        return None
    name, what = _retimed(track) or ("path", "misses a part of its path")
    detail = (
        f"{what}. It comes no nearer than {_far(track, misses[worst])} to {_where(track, track.plan[worst])} "
        f"within {track.most_lag:.2f} s of the planned {times[worst]:.2f} s."
    )
    return _failure(track, name, detail, worst)


def _off_pace(track: Trajectory) -> Check | None:
    """Leeway in time and in place add up, and would let a large object go the whole way at half its speed."""
    if not track.driven.any() or track.found.sum() < 3:
        return None
    rate, misfit = _best_rate(track)
    delays = track.most_lag * np.linspace(-1, 1, 41)[:, None]
    # A change of pose can hide much of a short move, so that must be further off its pace to count.
    off_pace = (
        max(rate, 1 / rate) > most and _misfits(track, lambda times: times - delays, limits).min() > FITS
        for most, limits in [(OFF_PACE, 1.25 * track.tight), (FAR_OFF_PACE, track.exact)]
    )
    if misfit > FITS or not any(off_pace):
        return None
    name, what = _paced(rate)
    return _failure(track, name, f"{what}.", int(np.where(track.found, track.error, 0).argmax()))


def _stopped(track: Trajectory) -> tuple[str, str] | None:
    found = np.flatnonzero(track.found)
    zoom = track.watched.expected.solution.camera(track.times)[:, 2:]
    in_scene = ((track.seen["pose"][:, :2] - track.seen["start"]) / zoom)[found]
    away = np.linalg.norm(in_scene - in_scene[-1], axis=1) > 0.8 * track.tight[found]
    rest = found[np.flatnonzero(away)[-1] + 1] if away.any() else found[0]
    if track.on_path[rest] and not track.shows("astray")[:rest].any():
        return "frozen", f"stops at {track.times[rest]:.2f} s" if away.any() else "never moves"
    return None


def _retimed(track: Trajectory) -> tuple[str, str] | None:
    rate, by_rate = _best_rate(track)
    delays = np.linspace(-0.6, 0.6, 301) * track.times[-1]
    by_delay = _misfits(track, lambda times: times - delays[:, None], track.exact)
    delay = delays[by_delay.argmin()]
    if min(by_rate, by_delay.min()) > FITS:
        return None
    if by_rate < by_delay.min():
        return _paced(rate)
    return "timing", f"keeps to its path, but {abs(delay):.2f} s {'late' if delay > 0 else 'early'}"


def _paced(rate: float) -> tuple[str, str]:
    return "slowed" if rate < 1 else "timing", f"keeps to its path, but at {rate:.0%} of the planned speed"


def _best_rate(track: Trajectory) -> tuple[float, float]:
    """The steady share of the planned speed that fits best, and its misfit."""
    rates = np.geomspace(0.1, 5, 300)
    misfits = _misfits(track, lambda times: rates[:, None] * times, track.exact)
    return rates[misfits.argmin()], misfits.min()


def _misfits(track: Trajectory, clocks: Callable[[np.ndarray], np.ndarray], limits: np.ndarray) -> np.ndarray:
    """For each row of the plan's times that `clocks` makes of the video's, the gap that most frames are within."""
    some = np.flatnonzero(track.found)[:: 1 + track.found.sum() // 200]
    return np.quantile(track.gaps(clocks(track.times[some]), some) / limits[some], 0.9, axis=1)


def _returned(track: Trajectory) -> tuple[str, str] | None:
    astray = track.shows("astray")
    from_start = np.linalg.norm(track.places - track.seen["start"], axis=1) / track.tight
    has_left = np.cumsum(track.on_path & (from_start > 2) & (np.cumsum(astray) == 0)) > 0
    back = track.times[astray & has_left & (from_start < 1)]
    return ("return", f"is back in its first pose at {back[0]:.2f} s") if len(back) else None


def _vanished(track: Trajectory) -> Check | None:
    """Lost is not vanished: that takes bare background where the object should be."""
    if not track.lasts(gone := track.shows("gone")):
        return None
    first = gone.argmax()
    detail = (
        f"is gone at {track.times[first]:.2f} s, and for {gone.sum() * track.watched.interval:.1f} s in all: "
        f"there is bare background at {_where(track, track.plan[first])}, and it is found nowhere else."
    )
    return _failure(track, "vanished", detail, _middle(gone))


def _copy(track: Trajectory) -> Check | None:
    seen = track.seen
    times = track.times
    if track.lasts(frames := track.shows("ghost")):
        positions = seen["start"]
    elif (frames := track.shows("double")).sum() >= np.clip(times[-1] / DOUBLES_EVERY / 2, 2, 3):
        positions = seen["double"]
    else:
        return None
    at = _middle(frames)
    own, copy = sorted([positions[at], seen["pose"][at, :2]], key=lambda p: np.linalg.norm(p - track.plan[at, :2]))
    behind = np.linalg.norm(copy - seen["start"][at]) < track.near[at]
    detail = (
        f"is there twice from {times[frames][0]:.2f} s: at {times[at]:.2f} s it is at {_where(track, own)}, "
        f"and a copy is {'left behind ' * bool(behind)}at {_where(track, copy)}."
    )
    finding = _failure(track, "copy", detail, at)
    finding.marks = {"found": own, "copy": copy}
    return finding


def _lingers(track: Trajectory) -> Check | None:
    if not track.lasts(frames := track.shows("lingers")):
        return None
    at = _middle(frames)
    detail = f"is at {_where(track, track.seen['pose'][at])} at {track.times[at]:.2f} s, when the plan has it gone."
    return _failure(track, "lingers", detail, at)


def _posed(track: Trajectory) -> Check | None:
    """In the right place, but not turned, sized or shaped as the plan has it."""
    for name, amounts, words in [
        ("turn", track.turn, "{:.0f} degrees off its planned turn"),
        ("size", track.growth, "{:.1f} times its planned size"),
        ("shape", track.seen["stretch"], "out of shape, {:.1f} times as slender as it was,"),
    ]:
        if track.lasts(frames := track.shows(name)) and frames.mean() > 0.15:
            at = _middle(frames)
            detail = f"is {words.format(amounts[at])} at {track.times[at]:.2f} s, at {_where(track, track.places[at])}."
            return _failure(track, name, detail, at)
    return None


def _failure(track: Trajectory, name: str, detail: str, at: int) -> Check:
    obj = track.name
    marks = {"planned": track.plan[at, :2], "found": track.seen["pose"][at, :2]}
    t = track.times[at]
    weight = float(np.nan_to_num(track.error[at]))
    return Check(name=name, detail=f"{obj} {detail}", object=obj, t=t, marks=marks, weight=weight)


def _middle(frames: np.ndarray) -> int:
    return int(np.flatnonzero(frames)[frames.sum() // 2])


def _travel(track: Trajectory, frames: np.ndarray) -> float:
    return float(np.linalg.norm(np.ptp(track.plan[frames, :2], axis=0))) if frames.any() else 0.0


def _where(track: Trajectory, point: np.ndarray) -> str:
    return on_grid(*track.watched.expected.fractions(point))


def _far(track: Trajectory, pixels: float) -> str:
    return f"{pixels / track.watched.expected.extent[1]:.1%} of the frame's height"
