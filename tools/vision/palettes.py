"""An object's colours: what stays the same when it moves, turns, rolls or bends."""

from dataclasses import dataclass

import cv2
import numpy as np

SAME = 15.0
"""Colours closer than this count as one, in the units of `colours_of`."""
ALIKE = 0.6
"""The share of their colours that two looks of one object have in common, at the least."""
MOST_COLOURS = 8


def colours_of(picture: np.ndarray) -> np.ndarray:
    """CIELAB, with less weight on lightness, since shading changes it most."""
    lab = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab).astype(np.float32)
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
    near, left, colours = distances(sample, sample) < SAME, np.ones(len(sample), bool), []
    while left.mean() > 0.04 and len(colours) < MOST_COLOURS:
        members = near[(near & left).sum(axis=1).argmax()] & left
        colours.append(sample[members].mean(axis=0))
        left &= ~members
    labels = Palette(np.array(colours), np.ones(0)).labels(pixels)
    return Palette(np.array(colours), np.bincount(labels + 1, minlength=len(colours) + 1)[1:])
