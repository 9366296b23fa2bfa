"""How well a video does what was asked: when each of the plan's events happens in it, and one figure for the whole."""

from functools import cache

import numpy as np

from ...motion.events import Measured, Tracks, events_in, measure_events
from ...motion.plan import Event
from ...workspace.verdict import Check, EventTime
from .leeway import DRIVEN_LAG, STRAY_HEIGHTS, lag_for
from .tracked import LASTING, TrackedVideo
from .trajectories import Trajectory
from .whole_clip import MAX_DRIFT, running_median

TRACKER_ERROR = 0.008
"""In frame heights."""
WELL_SEEN = 0.8
"""The share of the frames around an event in which its objects must be found, for its absence to count."""


def events_of(watched: TrackedVideo, tracks: dict[str, Trajectory]) -> tuple[list[EventTime], list[Check]]:
    """Each event's planned and measured time, and a fault for each that is seen not to happen."""
    solution = watched.expected.solution
    plan = solution.plan
    planned = [one for one in events_in(solution) if one.t is not None]
    events = [one.event for one in planned]
    ideal = solution.at(watched.times)
    rows = {"plan": ideal, "video": ideal | {name: _in_scene(track, ideal[name]) for name, track in tracks.items()}}

    @cache
    def measured(source: str, slack: float) -> list[Measured]:
        return measure_events(Tracks(plan, watched.times, rows[source], slack), events)

    times = []
    faults = []
    for number, one in enumerate(planned):
        event = one.event
        t = one.t or 0.0
        times.append(time := EventTime(text=str(event), kind=event.kind, object=event.object, planned=t))
        involved = [tracks[name] for name in (event.object, event.other) if name in tracks]
        if event.object not in tracks or len(watched.times) < 3:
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


def score_adherence(
    watched: TrackedVideo, tracks: dict[str, Trajectory], events: list[EventTime], checks: list[Check]
) -> float:
    """The mean of the scores of the paths, the events and any pathless change, times the share of sound frames."""
    expected = watched.expected
    seconds = expected.solution.plan.seconds
    lag = lag_for(DRIVEN_LAG, seconds)
    parts = [
        [_closeness(track, lag) for track in tracks.values() if track.name not in expected.bystanders],
        [0.0 if one.measured is None else 1 / (1 + ((one.measured - one.planned) / lag) ** 2) for one in events],
        [check.score for check in checks if check.score is not None],
    ]
    scores = [np.mean(part) for part in parts if part] or [1.0]
    sound = watched.recognised
    if any(check.name == "camera" and check.status == "failed" for check in checks):
        sound = sound & ~(watched.drift > MAX_DRIFT * expected.extent[1])
    length = min(1.0, (watched.times[-1] + watched.interval) / seconds)
    return round(float(np.mean(scores) * sound.mean() * length), 3)


def _closeness(track: Trajectory, lag: float) -> float:
    """A frame scores 1 on the plan, a half at the limit of what is driven, and 0 if the object is lost or spoiled."""
    lags = np.linspace(-2, 2, 41)[:, None]
    misfits = (track.gaps(track.times - lag * lags) / track.stray) ** 2 + lags**2
    intact = track.found & ~track.shows("recoloured") & ~track.shows("ghost")
    scores = np.where(intact, 1 / (1 + misfits.min(0)), 0)[track.due | track.believed]
    return float(scores.mean()) if len(scores) else 0.0


def _in_scene(track: Trajectory, ideal: np.ndarray) -> np.ndarray:
    """Its rows as a plan has them. While it is lost, it is taken to keep its distance from the plan."""
    expected = track.watched.expected
    times = track.times
    found = track.believed
    if not found.any():
        return np.tile(ideal[0], (len(times), 1))
    rows = expected.solution.at(track.clock.clip(0, expected.solution.plan.seconds))[track.name]
    aligned = expected.state(track.name, track.clock)
    zoom = expected.solution.camera(times)[:, 2:]
    offsets = track.places - aligned[:, :2]
    # Else the tracker's jitter would decide when a slow object arrives.
    error = TRACKER_ERROR * expected.extent[1]
    offsets *= (1 - error / np.linalg.norm(offsets, axis=1, keepdims=True).clip(error)) / expected.extent / zoom
    turn = (track.seen["pose"][:, 3] - aligned[:, 3] + 90) % 180 - 90
    # Nor may a frame or two in which it slipped.
    reach = int(LASTING / 2 / max(track.watched.interval, 0.01))
    for column, offset in zip((0, 1, 3), (*offsets.T, turn * track.shows_its_turn), strict=True):
        rows[:, column] += np.interp(times, times[found], running_median(offset[found], reach))
    return rows


def _slack_for(track: Trajectory, event: Event, t: float) -> float:
    """A body that nothing drives rebounds only where it touches."""
    n = abs(track.times - t).argmin()
    if event.kind == "touches" and not track.driven[n]:
        return STRAY_HEIGHTS[0]
    return round(float(track.near.max()) / track.watched.expected.extent[1], 3)


def _share_seen(track: Trajectory, t: float) -> float:
    around = track.in_view & (abs(track.times - t) <= max(LASTING, track.most_lag))
    return (
        float((track.believed & track.watched.recognised)[around].mean())
        if around.any()
        else float(track.believed.any())
    )
