"""Whether each object in a video keeps to the plan's path and events, and if not, what it does instead."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import shapely
from numpy.typing import ArrayLike

from ...motion.curves import as_complex, distance_to_segment, dot
from ...motion.events import Measured, Tracks, events_in, measure_events
from ...motion.plan import Event
from ...spec.arguments import on_grid
from ...workspace.verdict import Check, EventTime
from .tracked import DOUBLES_EVERY, LASTING, TrackedVideo, running_median
from .trajectories import ELONGATED, STRAY_HEIGHTS, Trajectory, axis_angle, extent_of

FOLLOWED = 0.75
"""The share of frames in which an object must be found on its path to pass."""
LEAST_BEND = 0.06
"""In frame heights."""
FITS = 1.2
"""In units of the tight limit. Within this, another speed or a delay explains a trajectory."""
OFF_PACE, FAR_OFF_PACE = 1.5, 2.1
"""How many times too slow or too fast what is driven may be throughout: on a long move, and on a short one."""
SHORT_MOVE = 0.75
"""Of a move that is hardly longer than the tracker's error, this share may be left undone."""
POSES = "turn", "size", "shape"
RATES = np.geomspace(0.1, 5, 300)
LEFT_TO_GO = 0.02
"""In frame heights. A still image has stopped too soon if this much of a path remains."""
TRACKER_ERROR = 0.008
"""In frame heights."""
WELL_SEEN = 0.8
"""The share of the frames around an event in which its objects must be found, for its absence to count."""


def check_object(track: Trajectory) -> Check:
    """The main cause only. An object that has changed colour misleads the tracker, so that comes before its path."""
    fault = _lasting_fault(track, "recoloured") or _strayed(track) or _stalled(track)
    fault = fault or _fell_short(track) or _off_pace(track)
    # Seeming to be back at its start, or still there, is what a copy left behind looks like.
    if fault and fault.name in ("return", "frozen"):
        return _copy(track) or fault
    if fault := fault or _lasting_fault(track, "vanished") or _copy(track) or _lasting_fault(track, "lingers", *POSES):
        return fault
    name = track.name
    followed = track.on_path
    in_view = track.in_view
    enough = followed.sum() >= max(2, FOLLOWED * (track.due | followed).sum(), 0.4 * in_view.sum())
    # Being seen at rest proves nothing of a move that was never seen.
    if enough and extent_of(track.plan[followed, :2]) >= extent_of(track.plan[in_view, :2]) / 2 - track.near.min():
        detail = f"{name} is within {_far(track, track.error[followed].max())} of its path in {followed.sum()} frames."
        lags = (track.times - track.clock)[followed]
        if abs(lag := lags[abs(lags).argmax()]) > 0.1:
            detail += f" It is up to {abs(lag):.2f} s {'late' if lag > 0 else 'early'}."
        return Check(name="path", status="passed", detail=detail, object=name)
    lost = track.times[in_view & ~followed]
    since = f", first at {lost[0]:.2f} s" if len(lost) else ""
    detail = f"{name} could not be followed in {len(lost)} of {len(followed)} frames{since}."
    return Check(name="path", status="unchecked", detail=detail, object=name, weight=len(lost))


def _lasting_fault(track: Trajectory, *signs: str) -> Check | None:
    """The first of these signs that lasts. Lost is not vanished: that takes bare background where it should be."""
    for sign in signs:
        frames = track.shows(sign)
        if track.tracked.lasts(frames) and (sign not in POSES or frames.mean() > 0.15):
            at = _middle(frames)
            what = {
                "recoloured": f"changes colour, and {track.seen['other_colours'][at]:.0%} of it has none of its own",
                "vanished": "is found nowhere, and there is bare background in its place",
                "lingers": "is still there when the plan has it gone",
                "turn": f"is {track.turn[at]:.0f} degrees off its planned turn",
                "size": f"is {track.growth[at]:.1f} times its planned size",
                "shape": f"is out of shape, {track.seen['stretch'][at]:.1f} times as slender as it was",
            }[sign]
            position = _where(track, (track.plan if sign == "vanished" else track.seen["pose"])[at])
            lasting = f"{frames.sum() * track.tracked.interval:.1f} s in all, from {track.times[frames][0]:.2f} s"
            return _failure(track, sign, f"{what}: at {position} at {track.times[at]:.2f} s, and for {lasting}.", at)
    return None


def _strayed(track: Trajectory) -> Check | None:
    astray = track.shows("astray")
    # A near miss, such as a corner that is cut, is a fault only if it goes on.
    goes_on = track.tracked.lasts(astray) and astray.sum() > (1 - FOLLOWED) * track.in_view.sum()
    # A video opens on the plan's first frame, so a wrong start is no passing slip. In a swing it may be the only sign.
    starts_wrong = track.times[0] == 0 and (astray & track.far)[:2].all()
    if not (goes_on or starts_wrong or track.tracked.lasts(astray & track.far)):
        return None
    worst = int(np.where(astray, track.error * np.where(track.in_view, 1, 1e-6), 0).argmax())
    t = track.times[worst]
    position = track.positions[worst]
    planned = track.plan[worst]
    name, what = _stopped(track) or _retimed(track) or _returned(track) or ("path", "leaves its path")
    off = f"{_far(track, track.gaps(t)[worst])} from the planned {_where(track, planned)}"
    off = off if track.in_view[worst] else "when the plan has it out of view"
    detail = f"{what}. At {t:.2f} s it is at {_where(track, position)}, {off}."
    return _failure(track, name, detail, worst)


def _stalled(track: Trajectory) -> Check | None:
    """Leeway is for what moves. An image that stands still on the way has stopped, however near the end."""
    tracked = track.tracked
    at = tracked.still_from
    if not (track.driven[at] and track.found[at] and track.times[-1] - track.times[at] >= LASTING):
        return None
    nearest = abs(as_complex(track.plan[:, :2] - track.positions[at]))[::-1].argmin()
    to_go = min(extent_of(track.plan[n:, :2]) for n in (at, len(track.times) - 1 - nearest))
    if to_go < LEFT_TO_GO * track.height:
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
    least = LEAST_BEND * track.height
    turns = set()
    for n, depth, turns_back in _bends_of(track.plan[:, :2], least):
        turns |= {n} if turns_back else set()
        # A change of pose may round off a gentle bend, but not a turn back.
        limits[n] = min(limits[n], max(depth / 2, least, 0 if turns_back else 1.5 * track.tight[n]))
    path = as_complex(track.positions[found])
    planned = as_complex(track.plan[:, :2])
    misses = np.zeros(len(times))
    # What it does late may come after the end, and what it does early before the start of a window.
    begin = track.expected.span[0]
    covered = (times + track.most_lag <= times[-1] + 1e-3) & (times >= begin + track.most_lag * (begin > 0))
    last_turn = 0
    for n in np.flatnonzero(track.driven & track.due & covered):
        window = abs(times - times[n]) <= track.most_lag + track.tracked.interval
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
    rate = RATES[_misfits(track, track.exact, rates=RATES).argmin()]
    delays = track.most_lag * np.linspace(-1, 1, 41)
    # A change of pose can hide much of a short move, so that must be further off its pace to count.
    off_pace = (
        max(rate, 1 / rate) > most and _misfits(track, limits, delays=delays).min() > FITS
        for most, limits in [(OFF_PACE, 1.25 * track.tight), (FAR_OFF_PACE, track.exact)]
    )
    if not (any(off_pace) and (cause := _retimed(track))):
        return None
    return _failure(track, cause[0], f"{cause[1]}.", int(np.where(track.found, track.error, 0).argmax()))


def _stopped(track: Trajectory) -> tuple[str, str] | None:
    found = np.flatnonzero(track.found)
    zoom = track.expected.solution.camera(track.times)[:, 2:]
    in_scene = ((track.seen["pose"][:, :2] - track.seen["start"]) / zoom)[found]
    away = np.linalg.norm(in_scene - in_scene[-1], axis=1) > 0.8 * track.tight[found]
    rest = found[np.flatnonzero(away)[-1] + 1] if away.any() else found[0]
    if track.on_path[rest] and not track.shows("astray")[:rest].any():
        return "frozen", f"stops at {track.times[rest]:.2f} s" if away.any() else "never moves"
    return None


def _retimed(track: Trajectory) -> tuple[str, str] | None:
    """The steady speed or the delay that explains its trajectory, if one does."""
    delays = np.linspace(-0.6, 0.6, 301) * track.times[-1]
    by_rate = _misfits(track, track.exact, rates=RATES)
    by_delay = _misfits(track, track.exact, delays=delays)
    rate = RATES[by_rate.argmin()]
    delay = delays[by_delay.argmin()]
    if min(by_rate.min(), by_delay.min()) > FITS:
        return None
    if by_rate.min() < by_delay.min():
        return "slowed" if rate < 1 else "timing", f"keeps to its path, but at {rate:.0%} of the planned speed"
    return "timing", f"keeps to its path, but {abs(delay):.2f} s {'late' if delay > 0 else 'early'}"


def _misfits(track: Trajectory, limits: np.ndarray, rates: ArrayLike = 1, delays: ArrayLike = 0) -> np.ndarray:
    """For each rate or delay of the plan, the gap that most frames are within, in units of `limits`."""
    some = np.flatnonzero(track.found)[:: 1 + track.found.sum() // 200]
    clocks = np.reshape(rates, (-1, 1)) * track.times[some] - np.reshape(delays, (-1, 1))
    return np.quantile(track.gaps(clocks, some) / limits[some], 0.9, axis=1)


def _returned(track: Trajectory) -> tuple[str, str] | None:
    astray = track.shows("astray")
    from_start = np.linalg.norm(track.positions - track.seen["start"], axis=1) / track.tight
    has_left = np.cumsum(track.on_path & (from_start > 2) & (np.cumsum(astray) == 0)) > 0
    back = track.times[astray & has_left & (from_start < 1)]
    return ("return", f"is back in its first pose at {back[0]:.2f} s") if len(back) else None


def _copy(track: Trajectory) -> Check | None:
    seen = track.seen
    times = track.times
    if track.tracked.lasts(frames := track.shows("ghost")):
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
    return _failure(track, "copy", detail, at).replace(marks={"found": own, "copy": copy})


def _failure(track: Trajectory, name: str, detail: str, at: int) -> Check:
    marks = {"planned": track.plan[at, :2], "found": track.seen["pose"][at, :2]}
    weight = float(np.nan_to_num(track.error[at]))
    detail = f"{track.name} {detail}"
    return Check(name=name, detail=detail, object=track.name, t=track.times[at], marks=marks, weight=weight)


def _middle(frames: np.ndarray) -> int:
    return int(np.flatnonzero(frames)[frames.sum() // 2])


def _where(track: Trajectory, point: np.ndarray) -> str:
    return on_grid(*track.expected.fractions(point))


def _far(track: Trajectory, pixels: float) -> str:
    return f"{pixels / track.height:.1%} of the frame's height"


def _bends_of(path: np.ndarray, least: float) -> Iterator[tuple[int, float, bool]]:
    """Douglas and Peucker's corners of a path: each one's index, how far it stands out, and whether it turns back."""
    points = as_complex(path)
    # Each point's index rides along as its z, which the simplification ignores.
    line = shapely.LineString(np.column_stack([path, np.arange(len(path))])).simplify(least, preserve_topology=False)
    corners = shapely.get_coordinates(line, include_z=True)[:, 2].astype(int).tolist()
    for n, corner in enumerate(corners[1:-1]):
        before, at, after = points[corners[n : n + 3]]
        yield corner, float(distance_to_segment(at, before, after)), bool(dot(at - before, after - at) < 0)


def events_of(tracked: TrackedVideo, tracks: dict[str, Trajectory]) -> tuple[list[EventTime], list[Check]]:
    """Each event's planned and measured time, and a fault for each that is seen not to happen."""
    solution = tracked.expected.solution
    plan = solution.plan
    planned = [one for one in events_in(solution) if one.t is not None]
    events = [one.event for one in planned]
    ideal = solution.at(tracked.times)
    rows = {"plan": ideal, "video": ideal | {name: _in_scene(track, ideal[name]) for name, track in tracks.items()}}

    @cache
    def measured(source: str, slack: float) -> list[Measured]:
        return measure_events(Tracks(plan, tracked.times, rows[source], slack), events)

    times = []
    faults = []
    for number, one in enumerate(planned):
        event = one.event
        t = one.t or 0.0
        times.append(time := EventTime(text=str(event), kind=event.kind, object=event.object, planned=t))
        involved = [tracks[name] for name in (event.object, event.other) if name in tracks]
        if event.object not in tracks or len(tracked.times) < 3:
            continue
        # The leeway of a large object may reach from where it froze to where it should have gone.
        if t > tracked.times[tracked.still_from] and _stalled(tracks[event.object]):
            continue
        loosest = max(_slack_for(track, event, t) for track in involved)
        # The plan is measured alike, since a slack or a low frame rate moves an event, or hides it.
        pairs = [(measured("plan", one)[number], measured("video", one)[number]) for one in (TRACKER_ERROR, loosest)]
        seen = [(control.t, shown.t) for control, shown in pairs if control.t is not None and shown.t is not None]
        # A head that is near the tail is not reached by an object that never set out.
        skipped = max(
            (one.planned for one in times[:-1] if one.measured is None and one.object == event.object), default=0
        )
        if seen and seen[0][1] >= skipped and all(_share_seen(track, seen[0][1]) > 0 for track in involved):
            time.measured = round(max(0.0, t + seen[0][1] - seen[0][0]), 3)
        measurable = all(control.t is not None for control, _ in pairs)
        if measurable and not seen and all(_share_seen(track, t) >= WELL_SEEN for track in involved):
            detail = f"{event} at {t:.2f} s in the plan, but not in the video: {pairs[0][1].reason}."
            faults.append(Check(name="events", detail=detail, object=event.object, t=t, weight=-t))
    return times, faults


def _in_scene(track: Trajectory, ideal: np.ndarray) -> np.ndarray:
    """Its rows as a plan has them. While it is lost, it is taken to keep its distance from the plan."""
    expected = track.expected
    times = track.times
    found = track.believed
    if not found.any():
        return np.tile(ideal[0], (len(times), 1))
    rows = expected.solution.at(track.clock.clip(0, expected.solution.plan.seconds))[track.name]
    aligned = expected.state(track.name, track.clock)
    zoom = expected.solution.camera(times)[:, 2:]
    offsets = track.positions - aligned[:, :2]
    # Else the tracker's jitter would decide when a slow object arrives.
    error = TRACKER_ERROR * expected.extent[1]
    offsets *= (1 - error / np.linalg.norm(offsets, axis=1, keepdims=True).clip(error)) / expected.extent / zoom
    turn = axis_angle(track.seen["pose"][:, 3] - aligned[:, 3]) * (track.look.elongation > ELONGATED)
    # Nor may a frame or two in which it slipped.
    reach = int(LASTING / 2 / max(track.tracked.interval, 0.01))
    for column, offset in zip((0, 1, 3), (*offsets.T, turn), strict=True):
        rows[:, column] += np.interp(times, times[found], running_median(offset[found], reach))
    return rows


def _slack_for(track: Trajectory, event: Event, t: float) -> float:
    """A body that nothing drives rebounds only where it touches."""
    n = abs(track.times - t).argmin()
    if event.kind == "touches" and not track.driven[n]:
        return STRAY_HEIGHTS[0]
    return round(float(track.near.max()) / track.height, 3)


def _share_seen(track: Trajectory, t: float) -> float:
    around = track.in_view & (abs(track.times - t) <= max(LASTING, track.most_lag))
    seen = track.believed & track.tracked.recognised
    return float(seen[around].mean() if around.any() else track.believed.any())
