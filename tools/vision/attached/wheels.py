"""The wheels of a vehicle that is seen from its side: two or more like rings along the bottom of its mask."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ..masks import window_around
from .places import slopes_of

WIDTH = 200
"""Pixels, at which a vehicle is looked at."""
RADII = np.geomspace(7, 30, 13)
TILTS = (1.0, 0.8, 0.62, 0.48)
ROUND = 0.72
"""How well the edges must follow a ring, from 0 for chance to 1."""


@dataclass(frozen=True)
class Ring:
    centre: complex
    radius: float
    tilt: float
    """Its width over its height."""
    to_ground: float
    roundness: float


def wheels_in(picture: np.ndarray, mask: np.ndarray) -> list[Ring]:
    rows, columns = window = window_around(mask, 2)
    if (width := columns.stop - columns.start) < max(40, 1.15 * (rows.stop - rows.start)):
        return []
    zoom = min(WIDTH / width, 2.0)
    small = cv2.resize(picture[window], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    inside = cv2.resize(mask[window].astype(np.uint8), small.shape[1::-1]) > 0
    rings, corner = _rings(small, inside), complex(columns.start, rows.start)
    alike = [ring for ring in rings if 0.62 < ring.radius / rings[0].radius < 1.6]
    if np.ptp([0, *((ring.centre - rings[0].centre).real for ring in alike)]) < 0.25 * small.shape[1]:
        return []
    return [Ring(corner + r.centre / zoom, r.radius / zoom, r.tilt, r.to_ground / zoom, r.roundness) for r in alike]


def _rings(picture: np.ndarray, mask: np.ndarray) -> list[Ring]:
    """Those that stand on the mask's lower edge, the roundest first."""
    slopes = slopes_of(picture, 0.8) @ np.array([1, 1j], np.complex64)
    # Squared, so that an edge counts whichever of its sides is the lighter.
    edges = slopes**2 / (np.abs(slopes) ** 2 + 9)
    rows = np.arange(len(mask))[:, None]
    to_ground, found = (rows * mask).max(0) - rows + 0.5, []
    for radius in RADII[0.36 * len(mask) > RADII]:
        stands = mask & (to_ground > 0.85 * radius) & (to_ground < 2 * radius)
        for tilt in TILTS:
            kernel = _kernel(radius, tilt)
            fit = sum(cv2.filter2D(part(edges), -1, part(kernel)) for part in (np.real, np.imag)) * stands
            for y, x in np.argwhere((fit > ROUND) & (fit == cv2.dilate(fit, np.ones((9, 9))))).tolist():
                found.append(Ring(complex(x + 0.5, y + 0.5), radius, tilt, float(to_ground[y, x]), float(fit[y, x])))
    rings: list[Ring] = []
    for ring in sorted(found, key=lambda ring: -ring.roundness - 0.1 * np.log(ring.radius)):
        if all(abs(ring.centre - other.centre) > ring.radius + other.radius for other in rings):
            rings.append(ring)
    return rings


@lru_cache(128)
def _kernel(radius: float, tilt: float) -> np.ndarray:
    steps = np.arange(-int(radius) - 2, int(radius) + 3)
    places = steps / tilt + 1j * steps[:, None]
    weights = np.exp(-((np.abs(places) - radius) ** 2) / 1.2)
    return (weights / weights.sum() * np.exp(2j * np.angle(np.real(places) / tilt + 1j * np.imag(places)))).astype("F")
