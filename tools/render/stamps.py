"""Laying sprites on a frame. Only the pixels near each one are touched, and all stay bytes."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..vision.masks import Window
from ..vision.sizes import Size
from .sprites import Sprite

SHARP = 1.2
"""A sweep of fewer pixels is not blurred."""
MOST_DOUBLINGS = 4
NO_SWEEP = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Stamp:
    """A sprite as it falls on the frame."""

    pixels: np.ndarray
    window: Window

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        alpha = cv2.extractChannel(self.pixels, 3)
        return (
            cv2.cvtColor(self.pixels, cv2.COLOR_RGBA2RGB),
            cv2.cvtColor(cv2.bitwise_not(alpha), cv2.COLOR_GRAY2RGB),
            alpha,
        )

    def cover(self, picture: np.ndarray) -> None:
        colours, clear, _ = self._parts
        near = picture[self.window]
        cv2.add(cv2.multiply(near, clear, scale=1 / 255), colours, dst=near)

    def mark(self, mask: np.ndarray, label: int) -> None:
        np.copyto(mask[self.window], label, where=self._parts[2] > 127)

    def darken(self, picture: np.ndarray) -> None:
        """For a grey stamp, which holds the share of light that is lost."""
        near = picture[self.window]
        cv2.multiply(near, cv2.cvtColor(~self.pixels, cv2.COLOR_GRAY2RGB), dst=near, scale=1 / 255)


def stamp(
    sprite: Sprite,
    linear: np.ndarray,
    centre: np.ndarray,
    opacity: float,
    size: Size,
    sweep: tuple[float, float, float] = NO_SWEEP,
) -> Stamp | None:
    """The sprite under Eq. 6, blurred over a `sweep` of (x, y, radians). None if nothing of it is in the frame."""
    # Plain floats, since NumPy takes longer over numbers this few than OpenCV takes over the pixels.
    (a, b), (c, d) = linear.tolist()
    (cx, cy), (left, top, width, height), (rows, columns) = (
        centre.tolist(),
        sprite.box.tolist(),
        sprite.pixels.shape[:2],
    )
    x, y = cx + a * left + b * top, cy + c * left + d * top
    a, b, c, d = a * width, b * height, c * width, d * height
    dx, dy, turn = sweep
    arc = abs(turn) * max(math.hypot(a, c), math.hypot(b, d)) / 2
    length = math.hypot(dx, dy) + arc
    doublings = min(math.ceil(math.log2(length / SHARP)), MOST_DOUBLINGS) if length > SHARP else 0
    mx, my = ((abs(dx) + arc) / 2 + 1, (abs(dy) + arc) / 2 + 1) if doublings else (0, 0)
    x0, x1 = math.floor(x + min(a, 0) + min(b, 0) - mx), math.ceil(x + max(a, 0) + max(b, 0) + mx)
    y0, y1 = math.floor(y + min(c, 0) + min(d, 0) - my), math.ceil(y + max(c, 0) + max(d, 0) + my)
    window = np.s_[max(y0, 0) : min(y1, size[1]), max(x0, 0) : min(x1, size[0])]
    if opacity < 1 / 255 or window[0].start >= window[0].stop or window[1].start >= window[1].stop:
        return None
    # What is just outside the frame is blurred into it.
    pad = min(math.ceil(max(mx, my)), max(size))
    x0, y0, x1, y1 = max(x0, -pad), max(y0, -pad), min(x1, size[0] + pad), min(y1, size[1] + pad)
    if max(abs(a - columns), abs(b), abs(c), abs(d - rows), abs(x - round(x)), abs(y - round(y))) < 0.06:
        # It lies on whole pixels but for the rounding in the plan, and so stays exactly as in the photo.
        a, b, c, d, x, y = columns, 0, 0, rows, round(x), round(y)
    a, b, c, d = a / columns, b / rows, c / columns, d / rows
    # OpenCV counts from pixel centres, the plan from their corners.
    matrix = np.array([[a, b, x - x0 + (a + b - 1) / 2], [c, d, y - y0 + (c + d - 1) / 2]])
    if doublings:
        pixels = _swept(sprite.pixels, matrix, (x1 - x0, y1 - y0), (cx - x0 - 0.5, cy - y0 - 0.5), sweep, doublings)
    elif (a, b, c, d) == (1, 0, 0, 1) and x == round(x) and y == round(y):
        pixels, x0, y0 = sprite.pixels, round(x), round(y)
        window = np.s_[max(y0, 0) : min(y0 + rows, size[1]), max(x0, 0) : min(x0 + columns, size[0])]
        if window[0].start >= window[0].stop or window[1].start >= window[1].stop:
            return None
    else:
        pixels = cv2.warpAffine(sprite.pixels, matrix, (x1 - x0, y1 - y0))
    pixels = pixels[window[0].start - y0 : window[0].stop - y0, window[1].start - x0 : window[1].stop - x0]
    return Stamp(pixels if opacity >= 1 else cv2.convertScaleAbs(pixels, alpha=opacity), window)


def _swept(
    pixels: np.ndarray,
    matrix: np.ndarray,
    size: Size,
    pivot: tuple[float, float],
    sweep: tuple[float, float, float],
    doublings: int,
) -> np.ndarray:
    """The mean of 2^n evenly spaced exposures, for the price of n: each pass adds a shifted copy of all before."""
    (x, y), (dx, dy, turn), samples = pivot, sweep, 2**doublings

    def onward(start: float, share: float) -> np.ndarray:
        cos, sin, px, py = math.cos(turn * share), math.sin(turn * share), x + dx * start, y + dy * start
        shift = px + dx * share - cos * px + sin * py, py + dy * share - sin * px - cos * py
        return np.array([[cos, -sin, shift[0]], [sin, cos, shift[1]]])

    first = 0.5 / samples - 0.5
    opening = onward(0, first)
    placed = opening[:, :2] @ matrix
    placed[:, 2] += opening[:, 2]
    pixels = cv2.warpAffine(pixels, placed, size)
    for share in (2**n / samples for n in range(doublings)):
        cv2.addWeighted(pixels, 0.5, cv2.warpAffine(pixels, onward(-share / 2, share), size), 0.5, 0, dst=pixels)
    return pixels
