"""How well a cut-out explains a part of a frame, against the background that would be there without it.

A pose is a row of [x, y, scale, rotation], in pixels and degrees clockwise. Each sampled point votes from -1, for the
background, to 1, for the object. It votes twice: on the colour of that very point of the cut-out, which fixes the turn,
and on all the cut-out's colours, which still holds for a ball that has rolled or a shape that has bent.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ..images import resized, size_of
from ..masks import distance_from, radius_of

TONES = np.array([[0.18, 0.35, 0.07, 0], [0.5, -0.42, -0.08, 128], [-0.17, -0.33, 0.5, 128]])
"""From RGB to YCrCb, with less weight on brightness, which shading changes."""
NOISE, UNLIKE = 10, 90
"""Colour distances: that of noise, and that past which two colours are simply different."""
BINS = 32
INSIDE, AROUND = 96, 40
Relight = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Template:
    points: np.ndarray
    """Offsets from the centre as complex numbers: `INSIDE` of them on the object, then `AROUND` just off it."""
    colours: np.ndarray
    palette: np.ndarray
    """For every binned colour, the distance to the nearest of the object's."""
    radius: float
    """Of a disc with the same area."""
    grain: float
    """The coarsest pixel that still shows the object."""
    elongation: float
    hull: np.ndarray
    solidity: float
    """The share of its hull that it fills."""


def template_of(image: np.ndarray, mask: np.ndarray, centre: np.ndarray) -> Template | None:
    """Of the object that `mask` marks in `image`. None if it is too small to follow."""
    if mask.sum() < 20:
        return None
    margin = 6 + max(mask.shape) // 5
    sprite = np.dstack([image * mask[..., None], 255 * mask]).astype(np.float32)
    sprite = np.pad(sprite, ((margin, margin), (margin, margin), (0, 0)))
    mask = sprite[..., 3] > 0
    depth = distance_from(~mask)
    gap = distance_from(mask)
    radius = radius_of(mask)
    grain = min(radius / 5, depth.max() / 2)
    off = max(2.0, 0.9 * grain)
    inside = _farthest_points(depth >= min(max(1.5, 0.5 * grain), 0.6 * depth.max()), INSIDE)
    points = np.vstack([inside, _farthest_points((gap >= off) & (gap < off + 1.5), AROUND)])
    soft = cv2.GaussianBlur(sprite, (0, 0), max(0.4, 0.3 * grain))[inside[:, 1], inside[:, 0]]
    colours = (255 * soft[:, :3] / soft[:, 3:] @ TONES[:, :3].T + TONES[:, 3]).astype(np.float32)
    origin = np.add(centre, margin - 0.5)
    hull = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))).reshape(-1, 2)
    spreads = np.linalg.eigvalsh(np.cov(inside.T) + 0.1 * np.eye(2))
    elongation = math.sqrt(spreads[1] / spreads[0])
    return Template(
        ((points - origin) @ (1, 1j)).astype(np.complex64),
        colours,
        _palette(colours),
        radius,
        grain,
        elongation,
        (hull - origin) @ (1, 1j),
        mask.sum() / max(cv2.contourArea(hull), 1),
    )


class FramePyramid:
    """One frame beside its bare background under the same light, at whichever coarseness each object needs."""

    def __init__(self, frame: np.ndarray, background: np.ndarray, relight: Relight = np.asarray) -> None:
        """`relight` puts the frame under the background's light. It is slow, so it is given only the sizes in use."""
        self._relight = relight
        self.size = size_of(frame)
        self._pictures = {1: (frame, background)}
        self._levels: dict[int, np.ndarray] = {}
        self._claimed = np.zeros(frame.shape[:2], np.uint8)

    def scores(self, template: Template, poses: np.ndarray) -> np.ndarray:
        """About 0.8 for the object itself, 0 for some other object, and below that for bare background."""
        x, y = _placed(template.points, poses)
        step = _step(template, poses[0, 2])
        seen = _sampled(self._level(step), x, y, step)
        shown = (x >= 0) & (x < self.size[0]) & (y >= 0) & (y < self.size[1])
        change = seen[..., 3].astype(np.float32)
        any_colour = _vote(change, template.palette.take(_bins(seen))) * shown
        apart = abs(seen[:, :INSIDE, :3] - template.colours) @ np.ones(3, np.float32)
        own_colour = (
            np.maximum(_vote(change[:, :INSIDE], apart), any_colour[:, :INSIDE].clip(max=0)) * shown[:, :INSIDE]
        )
        inside = (own_colour + any_colour[:, :INSIDE]).sum(1) / np.maximum(shown[:, :INSIDE].sum(1), 0.6 * INSIDE)
        # More of the same just outside means a wrong size or place, unless it is fainter, as a shadow is.
        strength = (change[:, INSIDE:] / np.clip(change[:, :INSIDE].mean(1, keepdims=True), 1, UNLIKE / 2)).clip(max=1)
        return (inside - (any_colour[:, INSIDE:].clip(0) * strength**2).mean(1)) / 2

    def peaks(self, template: Template, scale: float, count: int) -> np.ndarray:
        """The unclaimed places, anywhere in the frame, that have most of the object's colours."""
        step = _step(template, scale)
        level = self._level(step)
        free = self._claimed[step // 2 :: step, step // 2 :: step][: len(level), : level.shape[1]] == 0
        changed = np.flatnonzero((level[..., 3] > NOISE) & free)
        seen = level.reshape(-1, 4)[changed]
        votes = np.zeros(level.shape[:2], np.float32)
        votes.flat[changed] = _vote(seen[:, 3].astype(np.float32), template.palette.take(_bins(seen))).clip(0)
        reach = max(1, round(template.radius * scale / step))
        votes = cv2.blur(cv2.blur(votes, (reach | 1,) * 2), (reach | 1,) * 2)
        # A patch of the object's size beats a wide one of the same colour.
        votes -= 0.8 * cv2.blur(votes, (4 * reach + 1,) * 2)
        found = []
        while len(found) < count:
            _, height, _, position = cv2.minMaxLoc(votes)
            if height < 0.04:
                break
            found.append(position)
            cv2.circle(votes, position, round(1.3 * reach), 0, cv2.FILLED)
        return (np.reshape(found, (-1, 2)) + 0.5) * step

    def opacity(self, template: Template, pose: np.ndarray) -> float:
        """How much of the cut-out lies over the background at `pose`. NaN if neither explains it, or they are alike."""
        free = self.unclaimed(template, pose)
        x, y = _placed(template.points[:INSIDE], pose[None])
        step = _step(template, pose[2])
        seen = self._tones_under(template, pose)[free, :3]
        behind = _sampled(self._shrunk(step)[1], x, y, step)[0, free] @ TONES[:, :3].T + TONES[:, 3]
        expected = template.colours[free] - behind
        change = seen - behind
        if free.mean() < 0.6 or (contrast := abs(expected).sum(1).mean()) < 2 * NOISE:
            return math.nan
        opacity = float((expected * change).sum() / (expected**2).sum())
        return opacity if abs(change - opacity * expected).sum(1).mean() < 0.25 * contrast + 2 else math.nan

    def unlike(self, template: Template, pose: np.ndarray) -> float:
        """How far the mix of colours at `pose` is from the object's, however they are arranged."""
        seen = self._tones_under(template, pose)[:, :3]
        return float(abs(np.sort(seen, axis=0) - np.sort(template.colours, axis=0)).sum(1).mean())

    def foreign(self, template: Template, pose: np.ndarray) -> float:
        """The share of the object's place that has neither its colours nor the background's."""
        seen = self._tones_under(template, pose)
        return float((np.minimum(seen[:, 3], template.palette.take(_bins(seen))) > 2.5 * NOISE).mean())

    def cuts(self, template: Template, pose: np.ndarray) -> bool:
        """Whether the frame's edge runs through the object."""
        x, y = _placed(template.points[INSIDE:], pose[None])
        return bool(min(x.min(), y.min(), self.size[0] - x.max(), self.size[1] - y.max()) < 0)

    def swapped(self) -> "FramePyramid":
        """In which the objects are what the background has and the frame has not."""
        frame, background = self._pictures[1]
        return FramePyramid(background, self._relight(frame))

    def bare(self) -> float:
        """The share of the frame that shows the background."""
        frame, background = (image[::8, ::8] for image in self._pictures[1])
        apart = cv2.absdiff(cv2.transform(self._relight(frame), TONES), cv2.transform(background, TONES))
        return float((apart.sum(2) < 3 * NOISE).mean())

    def claim(self, template: Template, pose: np.ndarray) -> None:
        """Mark an object's pixels, so that no other is found on them."""
        x, y = _placed(template.hull, pose[None])
        cv2.fillConvexPoly(self._claimed, np.column_stack([x[0], y[0]]).astype(np.int32), 1)

    def unclaimed(self, template: Template, pose: np.ndarray) -> np.ndarray:
        """Which of the object's points lie on no other object."""
        return _sampled(self._claimed, *_placed(template.points[:INSIDE], pose[None]), 1)[0] == 0

    def _tones_under(self, template: Template, pose: np.ndarray) -> np.ndarray:
        step = _step(template, pose[2])
        return _sampled(self._level(step), *_placed(template.points[:INSIDE], pose[None]), step)[0]

    def _shrunk(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        if step not in self._pictures:
            finer = self._shrunk(step // 2)
            width, height = (max(1, side // 2) for side in size_of(finer[0]))
            frame, background = (resized(image[: 2 * height, : 2 * width], (width, height)) for image in finer)
            self._pictures[step] = frame, background
        return self._pictures[step]

    def _level(self, step: int) -> np.ndarray:
        """The frame's tones, and as a fourth channel their distance from the background's."""
        if step not in self._levels:
            frame, background = self._shrunk(step)
            tones = cv2.transform(self._relight(frame), TONES)
            level = self._levels[step] = cv2.cvtColor(tones, cv2.COLOR_RGB2RGBA)
            level[..., 3] = cv2.transform(cv2.absdiff(tones, cv2.transform(background, TONES)), np.ones((1, 3)))
        return self._levels[step]


def _vote(from_background: np.ndarray, from_object: np.ndarray) -> np.ndarray:
    capped = np.minimum(from_background, UNLIKE)
    return (capped - from_object - NOISE / 4) / (capped + from_object + NOISE)


def _step(template: Template, scale: float) -> int:
    return 2 ** max(0, math.floor(math.log2(template.grain * scale)))


def _placed(points: np.ndarray, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    turn = (poses[:, 2:3] * np.exp(1j * np.radians(poses[:, 3:4]))).astype(np.complex64)
    placed = points * turn + (poses[:, :1] + 1j * poses[:, 1:2]).astype(np.complex64)
    return placed.real, placed.imag


def _sampled(image: np.ndarray, x: np.ndarray, y: np.ndarray, step: int) -> np.ndarray:
    return cv2.remap(image, x / step - 0.5, y / step - 0.5, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _bins(tones: np.ndarray) -> np.ndarray:
    coarse = (tones // (256 // BINS)).astype(np.uint16)
    return (coarse[..., 0] * BINS + coarse[..., 1]) * BINS + coarse[..., 2]


def _palette(colours: np.ndarray) -> np.ndarray:
    width = 256 // BINS
    gaps = np.maximum(abs((np.arange(BINS, dtype=np.float32) + 0.5) * width - colours[..., None]) - width / 2, 0)
    nearest = np.full((BINS,) * 3, np.inf, np.float32)
    for first, second, third in gaps:
        np.minimum(nearest, first[:, None, None] + second[:, None] + third, out=nearest)
    return nearest.ravel()


def _farthest_points(region: np.ndarray, count: int) -> np.ndarray:
    """`count` pixels of `region`, each as far as can be from those before it."""
    pixels = np.argwhere(region)[:, ::-1]
    pixels = pixels[np.random.default_rng(0).permutation(len(pixels))[: 12 * count]]
    positions = pixels @ (1, 1j)
    chosen = []
    apart = np.full(len(pixels), np.inf)
    for _ in range(count):
        chosen.append(index := int(apart.argmax()) if apart.any() else len(chosen) % len(pixels))
        apart = np.minimum(apart, abs(positions - positions[index]))
    return pixels[chosen]
