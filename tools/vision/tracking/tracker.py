"""Following objects through a video. The tracker is told what each looks like and where it starts, and nothing of
where it should go: it looks near the last sighting, and over the whole frame whenever that is in doubt."""

import math
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from .templates import FramePyramid, Template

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


@dataclass(eq=False)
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
class Candidate:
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


def follow(tracks: list[Track], pyramid: FramePyramid, *, doubles: bool = False) -> None:
    """Move every track on to this frame. No two end on the same object, so look-alikes keep apart."""
    near = [_search_near(track, pyramid) for track in tracks]
    assigned = _assign([s for s in near if s.score >= SURE * s.track.usual > 0 and s.leap < 1], pyramid)
    unsure = [candidate for candidate in near if candidate.track not in assigned]
    far = [candidate for s in unsure for candidate in _search_frame(s.track, pyramid, 2 + min(len(unsure), 4))]
    assigned |= _assign(unsure + far, pyramid)
    for track in tracks:
        _update(track, assigned.get(track), pyramid)
        spare = _search_frame(track, pyramid, 1) if doubles and track.score else []
        track.double = next((s.pose for s in spare if s.score > DOUBLE and _is_close_match(s, pyramid)), None)
        if track.double is not None and _look_alike_left(track, pyramid):
            track.double = None


def hill_climb(
    template: Template, pyramid: FramePyramid, poses: np.ndarray, strides: tuple[float, ...]
) -> list[tuple[np.ndarray, float]]:
    """From each pose, the best one nearby and its score. A change must earn its keep, or round objects would wander."""
    scores = np.zeros(len(poses))
    radius = template.radius * poses[0, 2]
    for stride in strides:
        moves = MOVES * (stride * radius, stride * radius, min(0.06, stride / 3) * poses[0, 2], 50 * stride)
        tried = poses[:, None] + moves
        results = pyramid.scores(template, tried.reshape(-1, 4)).reshape(len(poses), -1)
        best = (results - abs(MOVES) @ (0.001, 0.001, 0.012, 0.003)).argmax(1)
        poses, scores = tried[np.arange(len(poses)), best], results[np.arange(len(poses)), best]
    return list(zip(poses, scores.tolist(), strict=True))


def _search_near(track: Track, pyramid: FramePyramid) -> Candidate:
    starts = track.pose + np.outer((0, 1, 0.5, 1.5), track.step * (1 + track.missed))
    scores = pyramid.scores(track.template, starts)
    steady = track.score > 0 and scores.max() > track.score - 0.03
    [(pose, score)] = hill_climb(track.template, pyramid, starts[[scores.argmax()]], STRIDES[3 * steady :])
    if score < WEAK and track.template.elongation > 1.3:
        # A long object that was found end for end fits well enough to stay so.
        [(flipped, better)] = hill_climb(track.template, pyramid, pose[None] + (0, 0, 0, 180), STRIDES)
        pose, score = (flipped, better) if better > score + 0.03 else (pose, score)
    if len(track.looks) > 1:
        for look, template in enumerate(track.looks):
            if look != track.look and (abs(look - track.look) == 1 or score < FOUND):
                [(other, better)] = hill_climb(template, pyramid, pose[None], STRIDES[1:])
                if better > max(score, FOUND):
                    track.look = look
                    pose = other
                    score = better
    return Candidate(track, pose, score, pyramid.unlike(track.template, pose))


def _search_frame(track: Track, pyramid: FramePyramid, count: int) -> list[Candidate]:
    template = track.template
    scale, rotation = track.pose[2:]
    positions = pyramid.peaks(template, scale, 3 * count)
    if not len(positions):
        return []
    turns = rotation + (TURNS + 180) % 360 - 180
    poses = np.array([[(x, y, scale, turn) for turn in turns] for x, y in positions])
    scores = pyramid.scores(template, poses.reshape(-1, 4)).reshape(len(positions), -1)
    best = np.argsort(-scores.max(1))[:count]
    hopeful = poses[best, scores[best].argmax(1)][scores[best].max(1) > 0]
    found = hill_climb(template, pyramid, hopeful, STRIDES[1:]) if len(hopeful) else []
    return [Candidate(track, pose, score, pyramid.unlike(template, pose)) for pose, score in found]


def _assign(candidates: list[Candidate], pyramid: FramePyramid) -> dict[Track, Candidate]:
    assigned: dict[Track, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.merit):
        track = candidate.track
        expected = candidate.leap <= 2 and track.missed <= 2
        likely = candidate.score >= LIKELY * track.usual and candidate.unlike < SAME_COLOURS
        if not expected and pyramid.cuts(track.template, track.pose + track.step):
            # It was leaving the frame, so anything less is something else.
            likely = _is_close_match(candidate, pyramid)
        if track not in assigned and candidate.score >= FOUND and (expected or likely):
            # One object may pass behind another, but only where it was heading.
            room = 0.35 if candidate.leap < 1 else 0.6
            if pyramid.unclaimed(track.template, candidate.pose).mean() > room:
                assigned[track] = candidate
                pyramid.claim(track.template, candidate.pose)
    return assigned


def _is_close_match(candidate: Candidate, pyramid: FramePyramid) -> bool:
    track = candidate.track
    alike = candidate.score > 0.75 * track.usual and candidate.unlike < SAME_COLOURS / 2
    return alike and pyramid.unclaimed(track.template, candidate.pose).mean() > 0.8


def _look_alike_left(track: Track, pyramid: FramePyramid) -> bool:
    """Whether something like it, such as the other hand, has left its place in the background, and so is no copy."""
    return any(one.score > FOUND and one.unlike < SAME_COLOURS for one in _search_frame(track, pyramid.swapped(), 2))


def _update(track: Track, candidate: Candidate | None, pyramid: FramePyramid) -> None:
    if candidate is None:
        track.score, track.missed = 0.0, track.missed + 1
        if track.missed > 8:
            track.step = np.zeros(4)
        return
    pose = candidate.pose.copy()
    if (cut := pyramid.cuts(track.template, pose)) or candidate.score < LIKELY * track.usual:
        pose[2] = track.pose[2]  # A blurred or half-hidden object only seems smaller.
    right, down, _, turn = pose - track.pose
    track.step = np.array([right, down, 0, (turn + 90) % 180 - 90]) / (1 + track.missed)
    track.pose = pose
    track.score = candidate.score
    track.missed = 0
    track.usual = max(candidate.score, track.usual * (1 if cut else 0.97))
