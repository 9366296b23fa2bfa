"""Where the surface that a thing stands on ends, as a shelf or a table does."""

from typing import NamedTuple

import cv2
import numpy as np

WIDTH = 400
"""The picture is read at this width. The sizes below are in its pixels."""
WINDOW = 5
CONTRAST = 22.0
"""In CIELAB units. A smaller step is grain, a stain or soft shade."""


FAR_LEFT, FAR_RIGHT = -9.0, 10.0


class Ledge(NamedTuple):
    """What a thing stands on, in fractions of the frame. None is an end, or a floor below it, that is not in view."""

    left: float | None = None
    right: float | None = None
    floor: float | None = None

    @property
    def ends(self) -> tuple[float, float]:
        return FAR_LEFT if self.left is None else self.left, FAR_RIGHT if self.right is None else self.right


def ledge_in(picture: np.ndarray, left: float, right: float, base: float) -> Ledge:
    """What lies under a thing with these sides and this base, which are fractions of the frame.

    At an end, the colour just below the thing's base changes sharply, and for good, to the colour above it: the wall
    shows on both sides. A shadow, a rug or a tile fails one of these, and in doubt the ground is taken to run on.
    """
    height = max(round(WIDTH * picture.shape[0] / picture.shape[1]), 1)
    small = cv2.resize(picture, (WIDTH, height), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    row, depth = round(base * height), max(round(0.035 * height), 3)
    if not 2 * depth <= row <= height - depth - 1:
        return Ledge()
    below, above = (
        np.median(lab[row + 1 : row + 1 + depth], axis=0),
        np.median(lab[row - 2 * depth : row - depth], axis=0),
    )
    first, last = (int(np.clip(round(x * WIDTH), 0, WIDTH - 1)) for x in (left, right))
    start, end = _end(below[::-1], above[::-1], WIDTH - 1 - last, WIDTH - 1 - first), _end(below, above, first, last)
    if start is not None and end is not None and start + end - WIDTH < 1.3 * (last - first):
        return Ledge()  # No wider than the thing itself: its own shadow or reflection.
    beside = np.r_[: WIDTH - (start or WIDTH), end or WIDTH : WIDTH]
    floor = _floor(lab[row + depth :], beside) if len(beside) else None
    return Ledge(start and 1 - start / WIDTH, end and end / WIDTH, floor and (row + depth + floor) / height)


def _floor(lab: np.ndarray, beside: np.ndarray) -> float | None:
    """The row of a floor: halfway down from the foot of the wall, a level edge that runs on `beside` the ledge too."""
    edges = np.linalg.norm(lab[4:] - lab[:-4], axis=-1) > CONTRAST / 2
    level = np.flatnonzero((edges.mean(axis=1) > 0.6) & (edges[:, beside].mean(axis=1) > 0.6))
    return (level[-1] + len(lab)) / 2 if len(level) else None


def _end(below: np.ndarray, above: np.ndarray, first: int, last: int) -> int | None:
    """The column at which the surface under columns `first` to `last` ends, going right."""

    def gap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.linalg.norm(a - b, axis=-1)

    steps = WINDOW + np.flatnonzero(gap(below[WINDOW:], below[:-WINDOW]) >= CONTRAST)
    for column in steps[(steps >= max((first + last) // 2, 2 * WINDOW)) & (steps < WIDTH - WINDOW)].tolist():
        if gap(below[column], np.median(below[column - 2 * WINDOW : column - 1], axis=0)) < CONTRAST:
            continue
        beyond = below[column : column + 6 * WINDOW]
        whole = np.median(below[min(first, column - WINDOW) : column], axis=0)
        wall = np.median(above[column : column + 6 * WINDOW], axis=0)
        gone = (gap(below[column:], whole) > CONTRAST).mean() > 0.8 and gap(whole, wall) > CONTRAST
        if gone and gap(np.median(beyond, axis=0), wall) < CONTRAST * 0.6:
            return column
    return None
