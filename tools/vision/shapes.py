"""Position, size and turn, measured from masks."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

ELONGATED = 0.15
"""How unequal a shape's two axes must be before its direction means anything."""


@dataclass(frozen=True)
class Shape:
    x: float
    y: float
    """The centre, as fractions of the frame."""
    area: float
    """In pixels."""
    angle: float | None
    """The long axis in degrees clockwise, or None for a shape with no clear one."""


def shape_of(mask: np.ndarray) -> Shape:
    m = cv2.moments(mask.astype(np.uint8), binaryImage=True)
    height, width = mask.shape
    elongation = math.hypot(m["mu20"] - m["mu02"], 2 * m["mu11"]) / max(m["mu20"] + m["mu02"], 1)
    angle = math.degrees(math.atan2(2 * m["mu11"], m["mu20"] - m["mu02"])) / 2 if elongation > ELONGATED else None
    return Shape((m["m10"] / m["m00"] + 0.5) / width, (m["m01"] / m["m00"] + 0.5) / height, m["m00"], angle)


def turn_between(before: Shape, after: Shape) -> float:
    """The smallest turn, in degrees clockwise, that explains the change of the long axis."""
    return 0.0 if before.angle is None or after.angle is None else (after.angle - before.angle + 90) % 180 - 90


def outline_of(mask: np.ndarray) -> list[tuple[float, float]]:
    """A polygon around the shape's centre, in frame heights."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour, shape, (height, width) = max(contours, key=cv2.contourArea), shape_of(mask), mask.shape
    corners = cv2.approxPolyDP(contour, max(0.7, 0.004 * cv2.arcLength(contour, True)), True).reshape(-1, 2)
    around = (corners + 0.5 - (shape.x * width, shape.y * height)) / height
    return [(round(float(x), 4), round(float(y), 4)) for x, y in around]


def distance_to(mask: np.ndarray, point: tuple[float, float]) -> float:
    """How far a point is from a mask. The point is in fractions of the frame, the answer in frame heights."""
    (rows, columns), (height, width) = np.nonzero(mask), mask.shape
    return float(np.hypot(columns + 0.5 - point[0] * width, rows + 0.5 - point[1] * height).min() / height)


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
    part = mask[top : top + height, left : left + width].astype(np.float32)
    m = cv2.moments(part)
    centre = m["m10"] / m["m00"], m["m01"] / m["m00"]
    return cv2.warpPolar(part, (96, turns), centre, reach, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS)


def _overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The IoU of two sets of rays, for each turn of `a`."""
    radii = np.arange(a.shape[1])
    shared = np.fft.irfft((np.fft.rfft(a, axis=0).conj() * np.fft.rfft(b, axis=0)) @ radii, len(a))
    return shared / ((a * a + b * b).sum(0) @ radii - shared)
