"""Comparing images by colour, with no model: their light, what differs, and where a known object has gone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from .images import resized, size_of, zoomed
from .masks import contours_of, inside, strongest_channel

SAMPLES = (40, 30)
DEGREE = 4
"""Of the polynomial that shading follows: enough for a pool of lamplight, too little for an object."""
BLACK = 4
"""Added before taking logarithms."""
SAME = 15.0
"""Colours closer than this count as one, in the units of `colours_of`."""
ALIKE = 0.6
"""The share of their colours that two looks of one object have in common, at the least."""
MOST_COLOURS = 8
COMPARED_SIDE = 512
FAINTEST = 18
"""The least change that counts, in grey levels."""
FAINTEST_PATTERN = 1.0
SMALLEST_SHARE = 0.12
"""Of its own area, an object that recedes or is partly hidden is still known by this much."""
TILE = 16
NEIGHBOURS = np.ones((3, 3), np.uint8)


def relit(
    image: np.ndarray, like: np.ndarray, ignore: np.ndarray | None = None, degree: int = DEGREE, contrast: bool = True
) -> np.ndarray:
    """`image` under the exposure, contrast, colour cast and smooth shading of `like`, which shows the same view.

    Objects that differ between the two are outvoted. `ignore` marks those that are known. A low `degree` is quicker.
    A bare background of one colour cannot tell `contrast`, and a wrong one would change the colours of all else.
    """
    return relighting(image, like, ignore, degree, contrast)(image)


def relighting(
    image: np.ndarray, like: np.ndarray, ignore: np.ndarray | None = None, degree: int = DEGREE, contrast: bool = True
) -> Callable[[np.ndarray], np.ndarray]:
    """What `relit` does to `image`, for a copy of any size."""
    # Averaging is quick only by whole factors.
    fine = (cv2.resize(one, (6 * SAMPLES[0], 6 * SAMPLES[1])) for one in (image, like))
    own, other = (resized(one, SAMPLES).reshape(-1, 3).astype(np.float32) + BLACK for one in fine)
    y, x = (axis.ravel() for axis in np.mgrid[-1 : 1 : SAMPLES[1] * 1j, -1 : 1 : SAMPLES[0] * 1j])
    field = np.polynomial.legendre.legvander2d(x, y, (degree, degree))
    degrees = np.add.outer(range(degree + 1), range(degree + 1)).ravel()
    field = field[:, degrees <= degree]
    degrees = degrees[degrees <= degree]
    middle = np.log(own).mean()
    # A field of gain that all channels share, a field of its own for each, and one exponent.
    per_channel = np.einsum("nf,cd->ncdf", field, np.eye(3)).reshape(len(x), 3, -1)
    terms = np.dstack([np.repeat(field[:, None], 3, 1), per_channel, np.log(own) - middle]).reshape(3 * len(x), -1)
    stiffness = np.diag([*(1e-4 + 0.01 * degrees**3), *np.tile(0.3 + degrees**2, 3), 3.0 if contrast else 3e3])

    # Dark pixels say little about gain, and clipped ones nothing.
    trust = (np.minimum(own, other) / 128) ** 2 * np.where(np.maximum(own, other) > 253 + BLACK, 0.02, 1) + 1e-6
    if ignore is not None:
        trust *= 1.001 - resized(ignore.astype(np.float32), SAMPLES).reshape(-1, 1).clip(0, 0.25) * 4
    wanted = np.log(other / own)
    fitted = np.quantile(wanted, 0.5, axis=0, weights=np.sqrt(trust), method="inverted_cdf")
    for spread in (0.2, 0.1, 0.05, 0.03, 0.03):
        miss = np.abs((wanted - fitted) * other).max(axis=1, keepdims=True) / other.max(axis=1, keepdims=True)
        weighted = terms * (trust / (1 + (miss / spread) ** 2) ** 2).reshape(-1, 1)
        solved = np.linalg.solve(weighted.T @ terms + stiffness, weighted.T @ wanted.ravel())
        fitted = (terms @ solved).reshape(-1, 3)

    shared, *own_fields = solved[:-1].reshape(4, -1)
    gains = np.exp(field @ (shared + np.array(own_fields)).T).astype(np.float32)
    levels = np.arange(256) + BLACK
    curve = (levels * np.exp(solved[-1] * (np.log(levels) - middle))).astype(np.float32)

    def apply(copy: np.ndarray) -> np.ndarray:
        lit = cv2.multiply(cv2.LUT(copy, curve), cv2.resize(gains.reshape(*SAMPLES[::-1], 3), size_of(copy)))
        return cv2.addWeighted(lit, 1, lit, 0, -BLACK, dtype=cv2.CV_8U)

    return apply


def colours_of(image: np.ndarray) -> np.ndarray:
    """CIELAB, with less weight on lightness, since shading changes it most."""
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab).astype(np.float32)
    return cv2.transform(lab, np.array([[0.6 / 2.55, 0, 0, 0], [0, 1, 0, -128], [0, 0, 1, -128]]))


def distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Between each row of `some` and each of `others`."""
    squares = (some**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * some @ others.T
    return np.sqrt(np.maximum(squares, 0))


@dataclass(frozen=True)
class Palette:
    colours: np.ndarray
    counts: np.ndarray
    """The object's pixels of each colour."""

    @property
    def worth(self) -> np.ndarray:
        """What a pixel of each colour counts for; the object's add up to 1. Grey is on everything, so it says least."""
        vividness = 1 + np.linalg.norm(self.colours[:, 1:], axis=1) / 25
        return vividness / (self.counts @ vividness)

    def labels(self, pixels: np.ndarray) -> np.ndarray:
        """Which colour each pixel has, or -1 for none."""
        apart = distances(pixels, self.colours)
        return np.where(apart.min(axis=1) < SAME, apart.argmin(axis=1), -1)

    def held_by(self, pixels: np.ndarray, zoom: float = 1.0) -> float:
        """How much of the object these pixels could make, from 0 to 1, if its area were `zoom` times its own."""
        counts = np.bincount(self.labels(pixels) + 1, minlength=len(self.colours) + 1)[1:]
        return float(np.minimum(counts / zoom, self.counts) @ self.worth)

    def likeness(self, pixels: np.ndarray) -> float:
        """How far these pixels have the object's colours in its proportions, from 0 to 1, whatever their number."""
        return self.held_by(pixels, max(len(pixels), 1) / self.counts.sum())


def palette_of(pixels: np.ndarray) -> Palette:
    sample = pixels[np.linspace(0, len(pixels) - 1, min(len(pixels), 300)).astype(int)]
    near = distances(sample, sample) < SAME
    left = np.ones(len(sample), bool)
    colours = []
    while left.mean() > 0.04 and len(colours) < MOST_COLOURS:
        members = near[(near & left).sum(axis=1).argmax()] & left
        colours.append(sample[members].mean(axis=0))
        left &= ~members
    labels = Palette(np.array(colours), np.ones(0)).labels(pixels)
    return Palette(np.array(colours), np.bincount(labels + 1, minlength=len(colours) + 1)[1:])


def working_copy(image: np.ndarray) -> np.ndarray:
    """An image or a mask at the size at which keyframes are compared."""
    if image.dtype == bool:
        return working_copy(image.astype(np.uint8) * 255) > 127
    return zoomed(image, min(1, COMPARED_SIDE / max(size_of(image))))


def differing(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where two images differ by more than noise and a pixel's slip."""
    one, other = (cv2.GaussianBlur(image, (3, 3), 0) for image in (one, other))
    gaps = [
        gap
        for a, b in [(one, other), (other, one)]
        for gap in (cv2.subtract(a, cv2.dilate(b, NEIGHBOURS)), cv2.subtract(cv2.erode(b, NEIGHBOURS), a))
    ]
    worst = strongest_channel(np.maximum.reduce(gaps))
    noise = np.median(cv2.absdiff(one, other)[::4, ::4])
    return cv2.morphologyEx((worst > max(FAINTEST, 4 * noise)).astype(np.uint8), cv2.MORPH_OPEN, NEIGHBOURS) > 0


@dataclass(frozen=True)
class Sighting:
    """A patch that has an object's colours. Look-alikes that touch make one patch."""

    mask: np.ndarray
    size: float
    """Its area over the object's."""
    whole: float
    """How much of the object is in it, from 0 to 1."""
    likeness: float

    @property
    def room(self) -> int:
        """The most look-alikes that it could be, if they hide parts of each other."""
        return 1 if self.size < 1.35 else int(np.ceil(self.size / 0.7))


class Comparison:
    """An edit beside the keyframe in which `masks` were made. All arrays are working copies."""

    def __init__(self, before: np.ndarray, after: np.ndarray, masks: dict[str, np.ndarray]) -> None:
        self.before = working_copy(before)
        self.masks = {name: working_copy(mask) for name, mask in masks.items()}
        objects = np.any([np.zeros(self.before.shape[:2], bool), *self.masks.values()], axis=0)
        self.objects = cv2.dilate(objects.astype(np.uint8), NEIGHBOURS, iterations=2) > 0
        self.after = relit(working_copy(after), self.before, self.objects)
        self.changed = differing(self.before, self.after)

    @cached_property
    def colours(self) -> tuple[np.ndarray, np.ndarray]:
        return colours_of(self.before), colours_of(self.after)

    @cached_property
    def bare(self) -> np.ndarray:
        """The colours of the scene without its objects, roughly."""
        small = max(4, self.before.shape[1] // 4), max(4, self.before.shape[0] // 4)
        hole = resized(self.objects.astype(np.uint8) * 255, small)
        prediction = cv2.resize(cv2.inpaint(resized(self.before, small), hole, 2, cv2.INPAINT_NS), size_of(self.before))
        return colours_of(np.where(self.objects[..., None], prediction, self.before))

    @cached_property
    def things(self) -> list[np.ndarray]:
        """In each image, the pixels that may belong to something that moves."""
        live = self.changed | self.objects
        found = []
        for colours in self.colours:
            found.append(stands_out := live.copy())
            stands_out[live] = np.linalg.norm(colours[live] - self.bare[live], axis=1) > SAME / 2
        # Outside the masks, what stood in the first image is part of `bare`, so it cannot stand out from it.
        return [found[0] | (self.changed & ~self.objects), found[1]]

    def sightings(self, palette: Palette, area: int) -> list[list[Sighting]]:
        """The patches with these colours among the objects that may have moved: before the edit, and after."""
        return [
            _patches(colours, objects, palette, area)
            for colours, objects in zip(self.colours, self.things, strict=True)
        ]

    def redrawn(self) -> tuple[np.ndarray, np.ndarray]:
        """For each tile of the frame: whether it shows something else now, and whether it has a pattern to tell by."""
        tiles = max(2, self.before.shape[1] // TILE), max(2, self.before.shape[0] // TILE)

        def per_tile(values: np.ndarray) -> np.ndarray:
            return cv2.resize(values.astype(np.float32), tiles, interpolation=cv2.INTER_AREA)

        # Patterns of middle size survive noise, compression and any change of light.
        greys = [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY).astype(np.float32) for one in (self.before, self.after)]
        one, other = (cv2.GaussianBlur(grey, (0, 0), 1.5) - cv2.GaussianBlur(grey, (0, 0), 4) for grey in greys)
        old = per_tile(one * one)
        new = per_tile(other * other)
        shared = per_tile(one * other)
        patterned = np.maximum(old, new) > FAINTEST_PATTERN**2
        kept = shared > 0.5 * np.sqrt(old * new)
        tints = np.linalg.norm((per_tile(self.colours[0]) - per_tile(self.colours[1]))[..., 1:], axis=2)
        return (patterned & ~kept) | (tints > 1.5 * SAME), patterned


def _patches(colours: np.ndarray, objects: np.ndarray, palette: Palette, area: int) -> list[Sighting]:
    seeds = np.zeros(objects.shape, np.uint8)
    seeds[objects] = palette.labels(colours[objects]) >= 0
    gap = 2 * round(np.sqrt(area) / 40) + 1
    joined = cv2.morphologyEx(seeds, cv2.MORPH_CLOSE, np.ones((max(gap, 3),) * 2, np.uint8))
    found = []
    for contour in contours_of(joined > 0):
        if cv2.contourArea(contour) + cv2.arcLength(contour, True) / 2 < SMALLEST_SHARE * area:
            continue
        mask = inside([contour], seeds.shape)
        pixels = colours[mask]
        sighting = Sighting(mask, len(pixels) / area, palette.held_by(pixels), palette.likeness(pixels))
        if max(sighting.whole, sighting.likeness) >= ALIKE:
            found.append(sighting)
    return found
