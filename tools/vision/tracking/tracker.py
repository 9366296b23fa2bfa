"""Following objects through a video. The tracker is told what each looks like and where it starts, and nothing of
where it should go: it looks near the last sighting, and over the whole frame whenever that is in doubt."""

import math
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from .templates import Sight, Template

FOUND, WEAK = 0.2, 0.5
"""The least score that counts as a sighting, and the least that shows the turn to be right."""
DOUBLE = 0.55
"""The least score of a second copy. Any patch of the right colours scores nearly as much."""
SURE, LIKELY = 0.85, 0.55
"""Shares of an object's usual score: above the first nowhere else is searched, and a leap needs the second."""
SAME_COLOURS = 50
"""How unlike its own colours an object may look after a leap."""
MOVES = np.array(
    [(x, y, 0, turn) for x, y, turn in product((0, -1, 1), repeat=3)] + [(0, 0, -1, 0), (0, 0, 1, 0)], float
)
STRIDES = (0.5, 0.25, 0.12, 0.06)
"""In radii."""
TURNS = np.arange(0, 360, 22.5)


@dataclass
class Track:
    looks: list[Template]
    """The stages of a change of look, in order."""
    pose: np.ndarray
    """Where it was last seen."""
    look: int = 0
    step: np.ndarray = field(default_factory=lambda: np.zeros(4))
    """Its last move in one frame."""
    score: float = 0.0
    """In the present frame; 0 if it is lost."""
    usual: float = 0.0
    missed: int = 0
    double: np.ndarray | None = None
    """Where a second one was seen in the present frame, if one was looked for."""

    @property
    def template(self) -> Template:
        return self.looks[self.look]

    @property
    def radius(self) -> float:
        return self.template.radius * self.pose[2]


@dataclass(frozen=True)
class TrackPoint:
    track: Track
    pose: np.ndarray
    score: float
    unlike: float

    @property
    def leap(self) -> float:
        """How far this is from where the object was expected, in units of what would be no surprise."""
        track = self.track
        gap = min(math.dist(self.pose[:2], (track.pose + ahead * track.step)[:2]) for ahead in (0, 1 + track.missed))
        return gap / (track.radius + math.hypot(*track.step[:2]) * (1 + track.missed))

    @property
    def merit(self) -> float:
        return self.score - self.unlike / 200 - 0.08 * math.log1p(self.leap)


def follow(tracks: list[Track], sight: Sight, *, doubles: bool = False) -> None:
    """Move every track on to this frame. No two end on the same object, so look-alikes keep apart."""
    near = [_near(track, sight) for track in tracks]
    settled = _settle([s for s in near if s.score >= SURE * s.track.usual > 0 and s.leap < 1], sight)
    unsure = [sighting for sighting in near if id(sighting.track) not in settled]
    far = [sighting for s in unsure for sighting in _anywhere(s.track, sight, 2 + min(len(unsure), 4))]
    settled |= _settle(unsure + far, sight)
    for track in tracks:
        _update(track, settled.get(id(track)), sight)
        spare = _anywhere(track, sight, 1) if doubles and track.score else []
        track.double = next((s.pose for s in spare if s.score > DOUBLE and _is_its_image(s, sight)), None)
        if track.double is not None and _look_alike_left(track, sight):
            track.double = None


def climb(
    template: Template, sight: Sight, poses: np.ndarray, strides: tuple[float, ...]
) -> list[tuple[np.ndarray, float]]:
    """From each pose, the best one nearby and its score. A change must earn its keep, or round objects would wander."""
    scores = np.zeros(len(poses))
    radius = template.radius * poses[0, 2]
    for stride in strides:
        moves = MOVES * (stride * radius, stride * radius, min(0.06, stride / 3) * poses[0, 2], 50 * stride)
        tried = poses[:, None] + moves
        results = sight.scores(template, tried.reshape(-1, 4)).reshape(len(poses), -1)
        best = (results - abs(MOVES) @ (0.001, 0.001, 0.012, 0.003)).argmax(1)
        poses, scores = tried[np.arange(len(poses)), best], results[np.arange(len(poses)), best]
    return list(zip(poses, scores.tolist(), strict=True))


def _near(track: Track, sight: Sight) -> TrackPoint:
    starts = track.pose + np.outer((0, 1, 0.5, 1.5), track.step * (1 + track.missed))
    scores = sight.scores(track.template, starts)
    steady = track.score > 0 and scores.max() > track.score - 0.03
    [(pose, score)] = climb(track.template, sight, starts[[scores.argmax()]], STRIDES[3 * steady :])
    if score < WEAK and track.template.elongation > 1.3:
        # A long object that was found end for end fits well enough to stay so.
        [(flipped, better)] = climb(track.template, sight, pose[None] + (0, 0, 0, 180), STRIDES)
        pose, score = (flipped, better) if better > score + 0.03 else (pose, score)
    if len(track.looks) > 1:
        for look, template in enumerate(track.looks):
            if look != track.look and (abs(look - track.look) == 1 or score < FOUND):
                [(other, better)] = climb(template, sight, pose[None], STRIDES[1:])
                if better > max(score, FOUND):
                    track.look = look
                    pose = other
                    score = better
    return TrackPoint(track, pose, score, sight.unlike(track.template, pose))


def _anywhere(track: Track, sight: Sight, count: int) -> list[TrackPoint]:
    template = track.template
    scale, rotation = track.pose[2:]
    positions = sight.peaks(template, scale, 3 * count)
    if not len(positions):
        return []
    turns = rotation + (TURNS + 180) % 360 - 180
    poses = np.array([[(x, y, scale, turn) for turn in turns] for x, y in positions])
    scores = sight.scores(template, poses.reshape(-1, 4)).reshape(len(positions), -1)
    best = np.argsort(-scores.max(1))[:count]
    hopeful = poses[best, scores[best].argmax(1)][scores[best].max(1) > 0]
    found = climb(template, sight, hopeful, STRIDES[1:]) if len(hopeful) else []
    return [TrackPoint(track, pose, score, sight.unlike(template, pose)) for pose, score in found]


def _settle(sightings: list[TrackPoint], sight: Sight) -> dict[int, TrackPoint]:
    settled: dict[int, TrackPoint] = {}
    for sighting in sorted(sightings, key=lambda sighting: -sighting.merit):
        track = sighting.track
        expected = sighting.leap <= 2 and track.missed <= 2
        likely = sighting.score >= LIKELY * track.usual and sighting.unlike < SAME_COLOURS
        if not expected and sight.cuts(track.template, track.pose + track.step):
            likely = _is_its_image(sighting, sight)  # It was leaving the frame, so anything less is something else.
        if id(track) not in settled and sighting.score >= FOUND and (expected or likely):
            # One object may pass behind another, but only where it was heading.
            room = 0.35 if sighting.leap < 1 else 0.6
            if sight.unclaimed(track.template, sighting.pose) > room:
                settled[id(track)] = sighting
                sight.claim(track.template, sighting.pose)
    return settled


def _is_its_image(sighting: TrackPoint, sight: Sight) -> bool:
    track = sighting.track
    alike = sighting.score > 0.75 * track.usual and sighting.unlike < SAME_COLOURS / 2
    return alike and sight.unclaimed(track.template, sighting.pose) > 0.8


def _look_alike_left(track: Track, sight: Sight) -> bool:
    """Whether something like it, such as the other hand, has left its place in the background, and so is no copy."""
    return any(one.score > FOUND and one.unlike < SAME_COLOURS for one in _anywhere(track, sight.swapped(), 2))


def _update(track: Track, sighting: TrackPoint | None, sight: Sight) -> None:
    if sighting is None:
        track.score, track.missed = 0.0, track.missed + 1
        if track.missed > 8:
            track.step = np.zeros(4)
        return
    pose = sighting.pose.copy()
    if (cut := sight.cuts(track.template, pose)) or sighting.score < LIKELY * track.usual:
        pose[2] = track.pose[2]  # A blurred or half-hidden object only seems smaller.
    right, down, _, turn = pose - track.pose
    track.step = np.array([right, down, 0, (turn + 90) % 180 - 90]) / (1 + track.missed)
    track.pose = pose
    track.score = sighting.score
    track.missed = 0
    track.usual = max(sighting.score, track.usual * (1 if cut else 0.97))
