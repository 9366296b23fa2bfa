"""One pass over a video that keeps only numbers: where the tracker finds each object, and what the camera does.

The planned place of an object is looked at only after the tracker has had its say. What is there can explain a
failure or cast doubt on it, but can never make a frame count as followed.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ...vision.colour import relighting
from ...vision.images import resized, size_of
from ...vision.tracking.camera_motion import Backdrop, backdrop_of, carried, follow_camera
from ...vision.tracking.templates import FramePyramid, Relight, Template
from ...vision.tracking.tracker import FOUND, STRIDES, Track, follow, hill_climb
from .expected import Expected, correlation, thumbnail

DOUBLES_EVERY = 0.25
"""Seconds between searches for a second copy of each object."""
SNAPSHOTS = 12
LONG_CLIP, HARDLY_CHANGED, HARDLY_MOVED = 10, 0.1, 0.03
"""In a clip of more seconds than this, objects are not searched for again until this share of the image has changed,
or the plan has moved one by this share of the frame's height, or `DOUBLES_EVERY` has passed."""
CHANGED = 30
"""Grey levels by which a pixel must differ to have changed."""
UNCHANGED, SAME_LIGHT = 6, 2
"""Grey levels by which compression alone may change a pixel of a thumbnail, and most of its pixels."""
LASTING = 0.3
"""Seconds that a fault must last, or a fifth of a short video."""
SAME_LAYOUT, GROWN_FROM, NEXT_FRAME = 0.6, 0.35, 0.85
"""Correlations of thumbnails. A frame shows the plan's scene from the first; or from the second, if it is as like the
frame before it as the third, and that one did."""

SEEN = np.dtype(
    [
        ("pose", float, 4),  # NaN where the object is lost.
        ("score", float),
        ("double", float, 2),
        ("also_as_planned", bool),
        ("opacity_as_planned", float),
        ("opacity_at_start", float),
        ("start", float, 2),
        ("cut_off", bool),  # By the edge of the frame.
        ("foreign", float),  # The share of its place that has colours which nothing explains.
        ("by_sam", bool),
        ("stretch", float),  # Its elongation over the planned one. Only SAM measures this and the next.
        ("other_colours", float),  # The share of it that has none of its own.
    ]
)


@dataclass
class TrackedVideo:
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
    thumbnails: np.ndarray
    snapshots: dict[float, np.ndarray]
    searched: list[int]
    """The frames in which objects were searched for."""

    @cached_property
    def recognised(self) -> np.ndarray:
        """The frames that are known to show the plan's scene; only these can show a fault.

        Landmarks prove it. Without them, as on waves, the layout must agree; or else the colours must, and an object
        must be seen clearly at some time.
        """
        if not np.isnan(self.drift).any():
            return np.ones(len(self.times), bool)
        sighted = any((seen["score"] > 2 * FOUND).any() for seen in self.seen.values())
        layout = np.array([*map(correlation, self.thumbnails, self.planned_thumbnails)])
        # Relighting makes any flat frame look like a plain background.
        lit = np.array([np.median(gaps) < 70 for gaps in map(cv2.absdiff, self.thumbnails, self.planned_thumbnails)])
        known = ~np.isnan(self.drift) | (layout > SAME_LAYOUT) | (sighted & lit & (self.bare > 0.4))
        for n in np.flatnonzero(layout[1:] > GROWN_FROM):
            known[n + 1] |= known[n] and correlation(self.thumbnails[n + 1], self.thumbnails[n]) > NEXT_FRAME
        return known

    @cached_property
    def planned_thumbnails(self) -> np.ndarray:
        return self.held(self.expected.thumbnails(self.times[self.searched]))

    def held(self, values: ArrayLike) -> np.ndarray:
        """A value for every frame, from those of the frames that were searched."""
        return np.repeat(values, np.diff([*self.searched, len(self.times)]), axis=0)

    @cached_property
    def still_from(self) -> int:
        """The first frame of those at the end that are all one image."""
        changes = np.array([cv2.norm(one, self.thumbnails[-1], cv2.NORM_INF) for one in self.thumbnails])
        return int(np.flatnonzero(changes > UNCHANGED).max(initial=-1)) + 1

    def lasts(self, frames: np.ndarray) -> bool:
        return frames.sum() >= 2 and frames.sum() * self.interval >= min(LASTING, self.times[-1] / 5)

    @cached_property
    def interval(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0


def running_median(values: np.ndarray, reach: int) -> np.ndarray:
    return np.median(sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1), axis=1)


def snapshot(frame: np.ndarray) -> np.ndarray:
    width, height = size_of(frame)
    return resized(frame, (max(1, width // 3), max(1, height // 3)))


def track_video(
    expected: Expected, frames: Iterable[tuple[float, np.ndarray]], *, rendered: bool = False
) -> TrackedVideo:
    """Frames that are `rendered` from the plan are known to be under its light."""
    begin, end = expected.span
    search = _Search(expected, backdrop_of(expected.plate(begin), expected.camera(begin), expected.size), rendered)
    blank = search.backdrop.blank
    times = []
    thumbnails = []
    snapshots = {}
    results = {}
    last = 0
    for n, (t, frame) in enumerate(frames):
        if t - begin >= len(snapshots) * (end - begin) / SNAPSHOTS - 1e-3:
            snapshots[t] = snapshot(frame)
        times.append(t)
        thumbnails.append(small := thumbnail(frame))
        if not (n and _is_as_before(expected, (times[last], t), thumbnails[last], small)):
            results[n] = search.look_at(t, frame, small, doubles=t // DOUBLES_EVERY > times[last] // DOUBLES_EVERY)
            last = n
    searched = list(results)
    latest = np.searchsorted(searched, np.arange(len(times)), "right") - 1
    records, drift, cameras, bare = (np.array(column)[latest] for column in zip(*results.values(), strict=True))
    seen = dict(zip(expected.looks, records.T, strict=True))
    # Between two sightings an object is taken to move evenly.
    skipped = np.setdiff1d(np.arange(len(times)), searched)
    for record, axis in product(seen.values(), (0, 1)):
        record["double"][skipped] = math.nan
        record["pose"][skipped, axis] = np.interp(skipped, searched, record["pose"][searched, axis])
    return TrackedVideo(
        expected, np.array(times), seen, drift, cameras, bare, blank, np.array(thumbnails), snapshots, searched
    )


@dataclass
class _Search:
    """What the search of one frame leaves to the next."""

    expected: Expected
    backdrop: Backdrop
    rendered: bool
    tracks: dict[str, Track] = field(default_factory=dict)
    starts: dict[str, tuple[Template, np.ndarray]] = field(default_factory=dict)
    """Each object's first look, and its first pose in the background."""
    relight: Relight = np.asarray
    lit_for: tuple[np.ndarray, Backdrop] | None = None
    """The thumbnail and the background that `relight` was fitted to."""

    def look_at(self, t: float, frame: np.ndarray, small: np.ndarray, doubles: bool) -> tuple[np.ndarray | float, ...]:
        """The objects' records, and the frame's drift, camera and bare share."""
        expected = self.expected
        planned_camera = expected.camera(t)
        if (plate := expected.plate(t)) is not self.backdrop.plate:
            self.backdrop = backdrop_of(plate, self.backdrop.matrix, expected.size)
        backdrop, landmarks = follow_camera(self.backdrop, frame, planned_camera)
        self.backdrop = backdrop
        lit = self.lit_for and self.lit_for[1] is backdrop and _share_changed(self.lit_for[0], small, SAME_LIGHT) < 0.25
        if not (self.rendered or lit):
            self.relight = relighting(frame, backdrop.picture, degree=1, contrast=False)
            self.lit_for = small, backdrop
        pyramid = FramePyramid(frame, backdrop.picture, self.relight)
        for name, looks in expected.trackable.items():
            if name not in self.tracks and expected.in_view(name, t):
                pose = expected.state(name, t)[:4]
                self.tracks[name] = Track(list(looks.values()), pose, int(abs(np.array(list(looks)) - t).argmin()))
                self.starts[name] = expected.look(name, t), _transformed_pose(np.linalg.inv(planned_camera), pose)
        follow(list(self.tracks.values()), pyramid, doubles=doubles)
        records = np.array([self._record(name, t, pyramid) for name in expected.looks], SEEN)
        gaps = [[math.nan]] if landmarks is None else carried(backdrop.matrix - planned_camera, landmarks)
        drift = np.linalg.norm(gaps, axis=1).mean()
        return records, drift, backdrop.matrix @ np.linalg.inv(planned_camera), pyramid.bare()

    def _record(self, name: str, t: float, pyramid: FramePyramid) -> np.ndarray:
        record = np.array((*[math.nan] * 3, False, *[math.nan] * 3, False, 0, False, math.nan, math.nan), SEEN)
        if not (track := self.tracks.get(name)):
            return record
        record["score"] = track.score
        if track.score:
            record["pose"] = track.pose
            record["cut_off"] = pyramid.cuts(track.template, track.pose)
            record["foreign"] = pyramid.foreign(track.template, track.pose)
        if track.double is not None:
            record["double"] = track.double[:2]
        first_look, first_pose = self.starts[name]
        start = _transformed_pose(self.backdrop.matrix, first_pose)
        record["start"] = start[:2]
        record["opacity_at_start"] = pyramid.opacity(first_look, start)
        planned = self.expected.state(name, t)[:4]
        found_there = math.dist(record["pose"][:2], planned[:2]) < 0.3 * track.radius
        if self.expected.in_view(name, t) and not found_there:
            look = self.expected.look(name, t)
            [(_, score)] = hill_climb(look, pyramid, planned[None], STRIDES[2:])
            record["also_as_planned"] = score > max(FOUND, 0.8 * track.score)
            record["opacity_as_planned"] = pyramid.opacity(look, planned)
        return record


def _share_changed(before: np.ndarray, now: np.ndarray, levels: int) -> float:
    return np.count_nonzero(cv2.absdiff(before, now) > levels) / now.size


def _is_as_before(expected: Expected, times: tuple[float, float], before: np.ndarray, now: np.ndarray) -> bool:
    if expected.solution.plan.seconds <= LONG_CLIP or times[1] - times[0] > 0.99 * DOUBLES_EVERY:
        return False
    moves = [np.ptp(expected.state(name, np.array(times))[:, :2], axis=0).max() for name in expected.looks]
    hardly_moved = max(moves, default=0) < HARDLY_MOVED * expected.extent[1]
    return hardly_moved and _share_changed(before, now, UNCHANGED) <= HARDLY_CHANGED


def _transformed_pose(camera: np.ndarray, pose: np.ndarray) -> np.ndarray:
    turn = complex(camera[0, 0], camera[1, 0])
    return np.array([*carried(camera, pose[:2] - 0.5) + 0.5, pose[2] * abs(turn), pose[3] + np.angle(turn, deg=True)])
