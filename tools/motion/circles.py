"""Telling a circle from a polygon. Points are x + iy."""

import numpy as np
import shapely

from .curves import as_complex, as_rows

MOST_CORNERS = 8
"""A polygon with more than this rolls as a circle does."""
LEAST_WAVE = 0.02
"""As a share of the radius. An octagon's is 0.035."""


def circle_through(points: np.ndarray) -> tuple[complex, float]:
    """The centre and the radius, by least squares."""
    terms = np.column_stack([2 * as_rows(points), np.ones(len(points))])
    centre = complex(*np.linalg.lstsq(terms, np.abs(points) ** 2)[0][:2])
    return centre, float(np.abs(points - centre).mean())


def has_corners(points: np.ndarray) -> bool:
    """Whether an outline swells and narrows evenly all round, as a hexagon's does and a rough circle's does not."""
    hull = shapely.MultiPoint(as_rows(points)).convex_hull
    rim = shapely.get_coordinates(hull.segmentize(hull.length / 100))
    arms = as_complex(rim - shapely.get_coordinates(hull.centroid))
    radii = np.interp(np.arange(128) * np.pi / 64, np.angle(arms), np.abs(arms), period=2 * np.pi)
    waves = 2 * np.abs(np.fft.rfft(radii))[1:] / radii.sum()
    # An outline that was traced pixel by pixel is the more jagged, the fewer they are.
    jags = 0.7 / len(points) if len(points) > 2 * MOST_CORNERS else 0
    return bool(3 <= 1 + waves.argmax() <= MOST_CORNERS and waves.max() > LEAST_WAVE + jags)
