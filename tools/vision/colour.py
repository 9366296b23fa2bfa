"""Matching one image's light to another's, and an object's palette."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from .images import resized, size_of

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
