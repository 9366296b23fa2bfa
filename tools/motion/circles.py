"""Telling a circle from a polygon. Points are x + iy."""

import numpy as np
import shapely

from .curves import as_rows

MOST_CORNERS = 8
"""A polygon with more than this rolls as a circle does."""


def circle_through(points: np.ndarray) -> tuple[complex, float]:
    """The centre and the radius, by least squares."""
    terms = np.column_stack([2 * as_rows(points), np.ones(len(points))])
    centre = complex(*np.linalg.lstsq(terms, np.abs(points) ** 2)[0][:2])
    return centre, float(np.abs(points - centre).mean())


def has_corners(points: np.ndarray) -> bool:
    """Whether a few straight sides account for an outline, as they do for a hexagon and not for a rough circle."""
    hull = shapely.MultiPoint(as_rows(points)).convex_hull
    plain = hull.simplify(0.005 * hull.length)
    return bool(shapely.get_num_coordinates(plain) - 1 <= MOST_CORNERS and plain.area > 0.965 * hull.area)
