"""Position, size and turn, measured from masks."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

HARMONICS = np.arange(1, 9)
ROUND = 0.05
"""A shape whose harmonics are weaker than this shows no turn."""
SAME_FORM = 0.8
"""Two shapes that agree less at every turn differ by more than a turn."""


@dataclass(frozen=True)
class Shape:
    x: float
    y: float
    """The centre, as fractions of the frame."""
    area: float
    """In pixels."""
    harmonics: list[float]
    """How its mass varies around the centre: Fourier terms, real and imaginary in turn, the same at any size."""


def shape_of(mask: np.ndarray) -> Shape:
    left, top, across, down = cv2.boundingRect(mask.astype(np.uint8))
    part, (height, width) = mask[top : top + down, left : left + across].astype(np.uint8), mask.shape
    m, step = cv2.moments(part), max(1, min(across, down) // 48)
    x, y = m["m10"] / m["m00"], m["m01"] / m["m00"]
    coarse = cv2.blur(np.pad(part, step).astype(np.float32), (step | 1, step | 1))[::step, ::step]
    rows, columns = np.nonzero(coarse)
    z = (columns - 1) * step - x + 1j * ((rows - 1) * step - y)
    weights = coarse[rows, columns] * abs(z) ** 2
    harmonics = np.exp(1j * np.outer(HARMONICS, np.angle(z))) @ weights / max(weights.sum(), 1)
    return Shape((left + x + 0.5) / width, (top + y + 0.5) / height, m["m00"], harmonics.view(float).round(4).tolist())


def turn_between(before: Shape, after: Shape) -> float:
    """The turn, in degrees clockwise, that lays one shape on the other: the smallest, if symmetry allows several.

    It is 0 for round shapes, and for a shape that has changed its form.
    """
    a, b = (np.array(shape.harmonics).view(complex) for shape in (before, after))
    if min(np.linalg.norm(a), np.linalg.norm(b)) < ROUND + 2 / min(before.area, after.area) ** 0.75:
        return 0.0
    turns = np.arange(-1800, 1800) / 10
    fits = np.real(np.exp(1j * np.outer(np.radians(turns), HARMONICS)) @ (a * b.conj()))
    fits /= np.linalg.norm(a) * np.linalg.norm(b)
    peaks = (fits >= np.roll(fits, 1)) & (fits >= np.roll(fits, -1)) & (fits > max(SAME_FORM, fits.max() - 0.015))
    return float(min(turns[peaks], key=abs, default=0.0))


def outline_of(mask: np.ndarray) -> list[tuple[float, float]]:
    """A polygon around the shape's centre, in frame heights."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour, shape, (height, width) = max(contours, key=cv2.contourArea), shape_of(mask), mask.shape
    corners = cv2.approxPolyDP(contour, max(0.7, 0.004 * cv2.arcLength(contour, True)), True).reshape(-1, 2)
    around = (corners + 0.5 - (shape.x * width, shape.y * height)) / height
    return [(round(float(x), 4), round(float(y), 4)) for x, y in around]


def distance_to(mask: np.ndarray, point: tuple[float, float], within: float) -> float:
    """How far a point, in fractions of the frame, is from a mask: in frame heights, or infinity if beyond `within`."""
    (height, width), reach = mask.shape, within * len(mask) + 1
    x, y = point[0] * width, point[1] * height
    left, top, right, bottom = (max(0, int(edge)) for edge in (x - reach, y - reach, x + reach + 1, y + reach + 1))
    rows, columns = np.nonzero(mask[top:bottom, left:right])
    gaps = np.maximum(np.abs([columns + left + 0.5 - x, rows + top + 0.5 - y]) - 0.5, 0)
    distance = float(np.hypot(*gaps).min(initial=np.inf)) / height
    return distance if distance <= within else math.inf


def likeness(a: np.ndarray, b: np.ndarray, zoom: float = 1.0) -> float:
    """The best IoU of two shapes laid centre on centre, with `b` turned freely and scaled by up to `zoom`."""
    if not (a.any() and b.any()):
        return 0.0
    sizes = math.sqrt(np.count_nonzero(b) / np.count_nonzero(a))
    reach = 1.2 * max(*cv2.boundingRect(a.view(np.uint8))[2:], *cv2.boundingRect(b.view(np.uint8))[2:])
    return float(_overlaps(_rays(a, reach), _rays(b, reach * min(max(sizes, 1 / zoom), zoom))).max())


def _rays(mask: np.ndarray, reach: float, turns: int = 120) -> np.ndarray:
    """The mask along rays from its centre: a row for each direction, clockwise."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    part = mask[top : top + height, left : left + width].astype(np.uint8)
    m = cv2.moments(part)
    centre = m["m10"] / m["m00"], m["m01"] / m["m00"]
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    return cv2.warpPolar(part.astype(np.float32), (96, turns), centre, reach, flags)


def _overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The IoU of two sets of rays, for each turn of `a`."""
    radii = np.arange(a.shape[1])
    shared = np.fft.irfft((np.fft.rfft(a, axis=0).conj() * np.fft.rfft(b, axis=0)) @ radii, len(a))
    return shared / ((a * a + b * b).sum(0) @ radii - shared)
