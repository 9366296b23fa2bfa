"""One pass over a video that keeps only numbers: where the tracker finds each object, and what the camera does.

The planned place of an object is looked at only after the tracker has had its say. What is there can explain a
failure or cast doubt on it, but can never make a frame count as followed.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

import numpy as np

from ...vision.images import resized, size_of
from ...vision.tracking.camera import Backdrop, backdrop_of, carried, follow_camera
from ...vision.tracking.templates import Sight
from ...vision.tracking.tracker import FOUND, STRIDES, Track, climb, follow
from .expected import Expected

DOUBLES_EVERY = 0.25
"""Seconds between searches for a second copy of each object."""
SNAPSHOTS = 12

SEEN = np.dtype(
    [
        ("pose", float, 4),  # NaN where the object is lost.
        ("score", float),
        ("steady", float, 2),  # Its place, had the camera done as planned.
        ("double", float, 2),
        ("also_as_planned", bool),
        ("opacity_as_planned", float),
        ("opacity_at_start", float),
        ("start", float, 2),
        ("cut_off", bool),  # By the edge of the frame.
    ]
)


@dataclass
class Watched:
    expected: Expected
    times: np.ndarray
    seen: dict[str, np.ndarray]
    """Each object's `SEEN` record for every frame."""
    drift: np.ndarray
    """How far the background is from where the planned camera puts it, in pixels; NaN where that cannot be told."""
    cameras: np.ndarray
    """The matrices from the planned view to the one found."""
    bare: np.ndarray
    """The share of each frame that has the background's colours."""
    blank: bool
    snapshots: dict[float, np.ndarray] = field(default_factory=dict)

    @cached_property
    def recognised(self) -> np.ndarray:
        """The frames that are known to show the plan's scene; only these can show a fault.

        Landmarks prove it. Without them, the colours must agree, and an object must be seen clearly at some time.
        """
        sighted = any((seen["score"] > 2 * FOUND).any() for seen in self.seen.values())
        return ~np.isnan(self.drift) | (sighted & (self.bare > 0.4))

    @cached_property
    def interval(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0


def snapshot(frame: np.ndarray) -> np.ndarray:
    width, height = size_of(frame)
    return resized(frame, (max(1, width // 3), max(1, height // 3)))


def watch(expected: Expected, frames: Iterable[tuple[float, np.ndarray]]) -> Watched:
    seconds = expected.solution.plan.seconds
    backdrop = opening = backdrop_of(expected.plate(0), expected.camera(0), expected.size)
    tracks: dict[str, Track] = {}
    starts: dict[str, tuple[float, np.ndarray]] = {}
    records: dict[str, list[np.ndarray]] = {name: [] for name in expected.looks}
    times, drift, cameras, bare, snapshots = [], [], [], [], {}
    for t, frame in takewhile(lambda timed: timed[0] <= seconds + 1e-3, frames):
        planned_camera = expected.camera(t)
        backdrop, landmarks = follow_camera(_at(expected, backdrop, t), frame, planned_camera)
        sight = Sight(frame, backdrop.picture)
        for name, looks in expected.looks.items():
            if looks and name not in tracks and expected.in_view(name, t):
                pose, look = expected.state(name, t)[:4], int(abs(np.array(list(looks)) - t).argmin())
                tracks[name] = Track(list(looks.values()), pose, look)
                starts[name] = t, _through(np.linalg.inv(planned_camera), pose)
        follow(list(tracks.values()), sight, doubles=bool(times) and t // DOUBLES_EVERY > times[-1] // DOUBLES_EVERY)
        for name, rows in records.items():
            rows.append(record := _nothing())
            if name in tracks:
                _note(record, tracks[name], expected, name, t, sight)
                record["steady"] = carried(planned_camera @ np.linalg.inv(backdrop.matrix), record["pose"][:2])
                start = _through(backdrop.matrix, starts[name][1])
                record["start"] = start[:2]
                record["opacity_at_start"] = sight.opacity(expected.look(name, starts[name][0]), start)
        gaps = [[math.nan]] if landmarks is None else carried(backdrop.matrix - planned_camera, landmarks)
        drift.append(np.linalg.norm(gaps, axis=1).mean())
        cameras.append(backdrop.matrix @ np.linalg.inv(planned_camera))
        if t >= len(snapshots) * seconds / SNAPSHOTS - 1e-3:
            snapshots[t] = snapshot(frame)
        times.append(t)
        bare.append(sight.bare())
    seen = {name: np.array(rows) for name, rows in records.items()}
    return Watched(
        expected, np.array(times), seen, np.array(drift), np.array(cameras), np.array(bare), opening.blank, snapshots
    )


def _nothing() -> np.ndarray:
    return np.array((*[math.nan] * 4, False, *[math.nan] * 3, False), SEEN)


def _note(record: np.ndarray, track: Track, expected: Expected, name: str, t: float, sight: Sight) -> None:
    record["score"] = track.score
    if track.score:
        record["pose"], record["cut_off"] = track.pose, sight.cuts(track.template, track.pose)
    if track.double is not None:
        record["double"] = track.double[:2]
    planned = expected.state(name, t)[:4]
    if expected.in_view(name, t) and not (track.score and math.dist(track.pose[:2], planned[:2]) < 0.3 * track.radius):
        look = expected.look(name, t)
        [(_, score)] = climb(look, sight, planned[None], STRIDES[2:])
        record["also_as_planned"] = score > max(FOUND, 0.8 * track.score)
        record["opacity_as_planned"] = sight.opacity(look, planned)


def _at(expected: Expected, backdrop: Backdrop, t: float) -> Backdrop:
    plate = expected.plate(t)
    return backdrop if plate is backdrop.plate else backdrop_of(plate, backdrop.matrix, expected.size)


def _through(camera: np.ndarray, pose: np.ndarray) -> np.ndarray:
    turn = complex(camera[0, 0], camera[1, 0])
    return np.array([*carried(camera, pose[:2] - 0.5) + 0.5, pose[2] * abs(turn), pose[3] + np.angle(turn, deg=True)])
