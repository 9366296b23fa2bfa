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

from ...vision.colour import relighting
from ...vision.images import resized, size_of
from ...vision.tracking.camera_motion import Backdrop, backdrop_of, carried, follow_camera
from ...vision.tracking.templates import Relight, Sight
from ...vision.tracking.tracker import FOUND, STRIDES, Track, climb, follow
from .expected import Expected, thumbnail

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
        ("steady", float, 2),  # Its place, had the camera done as planned.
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
        layout = _correlations(self.thumbnails, self.planned_thumbnails)
        # Relighting makes any flat frame look like a plain background.
        lit = np.array([np.median(gaps) < 70 for gaps in map(cv2.absdiff, self.thumbnails, self.planned_thumbnails)])
        known = ~np.isnan(self.drift) | (layout > SAME_LAYOUT) | (sighted & lit & (self.bare > 0.4))
        for n in np.flatnonzero(_correlations(self.thumbnails[1:], self.thumbnails[:-1]) > NEXT_FRAME):
            known[n + 1] |= known[n] and layout[n + 1] > GROWN_FROM
        return known

    @cached_property
    def planned_thumbnails(self) -> np.ndarray:
        fresh = np.isin(np.arange(len(self.times)), self.searched)
        return self.expected.thumbnails(self.times[fresh])[fresh.cumsum() - 1]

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


def _correlations(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Of each pair of images. It is 0 if either is one flat colour."""
    pairs = zip(firsts, seconds, strict=True)
    return np.array([cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED)[0, 0] * (b.std((0, 1)).max() > 1) for a, b in pairs])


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
    searched = []
    results = []
    for t, frame in frames:
        if t - begin >= len(snapshots) * (end - begin) / SNAPSHOTS - 1e-3:
            snapshots[t] = snapshot(frame)
        times.append(t)
        thumbnails.append(small := thumbnail(frame))
        last = searched[-1] if searched else 0
        if not (searched and _is_as_before(expected, (times[last], t), thumbnails[last], small)):
            doubles = t // DOUBLES_EVERY > times[last] // DOUBLES_EVERY
            searched.append(len(times) - 1)
            results.append(search.look_at(t, frame, small, doubles))
    latest = np.searchsorted(searched, np.arange(len(times)), "right") - 1
    records, *background = zip(*results, strict=True)
    seen = {name: _filled(np.array([one[name] for one in records]), searched, latest) for name in expected.looks}
    drift, cameras, bare = (np.array(column)[latest] for column in background)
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
    starts: dict[str, tuple[float, np.ndarray]] = field(default_factory=dict)
    """When each object is first in view, and its pose in the background."""
    relight: Relight = np.asarray
    lit_for: tuple[np.ndarray, np.ndarray] | None = None
    """The thumbnail and the background that `relight` was fitted to."""

    def look_at(
        self, t: float, frame: np.ndarray, small: np.ndarray, doubles: bool
    ) -> tuple[dict[str, np.ndarray], float, np.ndarray, float]:
        """Each object's record, and the frame's drift, camera and bare share."""
        expected = self.expected
        planned_camera = expected.camera(t)
        backdrop, landmarks = follow_camera(_at(expected, self.backdrop, t), frame, planned_camera)
        self.backdrop = backdrop
        if not (self.rendered or self._has_the_same_light(small)):
            self.relight = relighting(frame, backdrop.picture, degree=1, contrast=False)
            self.lit_for = small, backdrop.picture
        sight = Sight(frame, backdrop.picture, self.relight)
        for name, looks in expected.looks.items():
            if looks and name not in self.tracks and expected.in_view(name, t):
                pose = expected.state(name, t)[:4]
                look = int(abs(np.array(list(looks)) - t).argmin())
                self.tracks[name] = Track(list(looks.values()), pose, look)
                self.starts[name] = t, _through(np.linalg.inv(planned_camera), pose)
        follow(list(self.tracks.values()), sight, doubles=doubles)
        records = {name: _nothing() for name in expected.looks}
        for name, track in self.tracks.items():
            _note(record := records[name], track, expected, name, t, sight)
            record["steady"] = carried(planned_camera @ np.linalg.inv(backdrop.matrix), record["pose"][:2])
            since, pose = self.starts[name]
            start = _through(backdrop.matrix, pose)
            record["start"] = start[:2]
            record["opacity_at_start"] = sight.opacity(expected.look(name, since), start)
        gaps = [[math.nan]] if landmarks is None else carried(backdrop.matrix - planned_camera, landmarks)
        drift = np.linalg.norm(gaps, axis=1).mean()
        return records, drift, backdrop.matrix @ np.linalg.inv(planned_camera), sight.bare()

    def _has_the_same_light(self, small: np.ndarray) -> bool:
        if not self.lit_for or self.lit_for[1] is not self.backdrop.picture:
            return False
        return _share_changed(self.lit_for[0], small, SAME_LIGHT) < 0.25


def _share_changed(before: np.ndarray, now: np.ndarray, levels: int) -> float:
    return np.count_nonzero(cv2.absdiff(before, now) > levels) / now.size


def _is_as_before(expected: Expected, times: tuple[float, float], before: np.ndarray, now: np.ndarray) -> bool:
    if expected.solution.plan.seconds <= LONG_CLIP or times[1] - times[0] > 0.99 * DOUBLES_EVERY:
        return False
    if _share_changed(before, now, UNCHANGED) > HARDLY_CHANGED:
        return False
    moves = (np.ptp(expected.state(name, np.array(times))[:, :2], axis=0).max() for name in expected.looks)
    return max(moves, default=0) < HARDLY_MOVED * expected.extent[1]


def _filled(records: np.ndarray, searched: list[int], latest: np.ndarray) -> np.ndarray:
    """A record for every frame. Between two sightings an object is taken to move evenly."""
    filled = records[latest]
    skipped = np.setdiff1d(np.arange(len(latest)), searched)
    filled["double"][skipped] = math.nan
    for part, axis in product(("pose", "steady"), (0, 1)):
        filled[part][skipped, axis] = np.interp(skipped, searched, records[part][:, axis])
    return filled


def _nothing() -> np.ndarray:
    return np.array((*[math.nan] * 4, False, *[math.nan] * 3, False, 0, False, math.nan, math.nan), SEEN)


def _note(record: np.ndarray, track: Track, expected: Expected, name: str, t: float, sight: Sight) -> None:
    record["score"] = track.score
    if track.score:
        record["pose"] = track.pose
        record["cut_off"] = sight.cuts(track.template, track.pose)
        record["foreign"] = sight.foreign(track.template, track.pose)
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
