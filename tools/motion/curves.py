"""Curves through points. Here and in the laws, a point is the complex number x + iy."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import shapely

Curve = Callable[[np.ndarray], np.ndarray]
REVERSAL = np.radians(120)


def as_complex(rows: np.ndarray) -> np.ndarray:
    return rows[..., 0] + 1j * rows[..., 1]


def as_rows(points: np.ndarray) -> np.ndarray:
    return np.stack([np.real(points), np.imag(points)], axis=-1)


def dot(a: np.ndarray | complex, b: np.ndarray | complex) -> np.ndarray:
    return np.real(np.conj(a) * b)


def extent_of(points: np.ndarray) -> float:
    """The diagonal of their bounding box."""
    return float(np.hypot(np.ptp(np.real(points)), np.ptp(np.imag(points))))


def distances(points: np.ndarray) -> np.ndarray:
    """How far along their polyline each point is."""
    return np.r_[0, np.cumsum(np.abs(np.diff(points)))]


def shares_of(points: np.ndarray) -> np.ndarray:
    """As `distances`, from 0 to 1."""
    along = distances(points)
    return along / along[-1]


def velocity(curve: Curve, t: float, side: int) -> complex:
    """Just after `t` if `side` is 1, just before if it is -1."""
    near, far = curve(t + side * np.array([1e-7, 1e-5]))
    return complex((far - near) / (side * (1e-5 - 1e-7)))


def slopes_of(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """At each knot, the slope of the parabola through it and its neighbours."""
    return np.gradient(values, knots, edge_order=2 if len(knots) > 2 else 1)


def gentle_slopes(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As `slopes_of`, but cut so that the curve never overshoots a value (Fritsch and Carlson)."""
    if np.iscomplexobj(values):
        return gentle_slopes(knots, np.real(values)) + 1j * gentle_slopes(knots, np.imag(values))
    steps = np.diff(values) / np.diff(knots)
    before = np.r_[steps[0], steps]
    after = np.r_[steps, steps[-1]]
    most = 3 * np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
    return np.sign(after) * np.clip(slopes_of(knots, values) * np.sign(after), 0, most)


def spline(knots: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> Curve:
    """Cubic between the knots, and still beyond them."""

    def curve(t: np.ndarray) -> np.ndarray:
        k = np.clip(np.searchsorted(knots, t, side="right") - 1, 0, len(knots) - 2)
        width = knots[k + 1] - knots[k]
        rise = values[k + 1] - values[k]
        u = np.clip((t - knots[k]) / width, 0, 1)
        bow = (1 - u) * (slopes[k] * width - rise) - u * (slopes[k + 1] * width - rise)
        return values[k] + u * rise + u * (1 - u) * bow

    return curve


def through_keys(t: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """It starts and stops gently, and never overshoots a value."""
    slopes = gentle_slopes(knots, values)
    slopes[[0, -1]] = 0
    return spline(knots, values, slopes)(t)


def reversals(points: np.ndarray) -> list[int]:
    """The points at which a path turns back."""
    moves = np.flatnonzero(np.diff(points))
    steps = np.diff(points)[moves]
    return (moves[:-1] + 1)[np.abs(np.angle(steps[1:] / steps[:-1])) > REVERSAL].tolist()


def route(points: np.ndarray, corner: float = np.pi) -> tuple[np.ndarray, Curve]:
    """A path through the points, smooth but where it turns by more than `corner` radians, and straight beyond its ends.

    Returns how far along it each point is, and the position at any distance.
    """
    moved = np.r_[True, np.abs(np.diff(points)) > 1e-9]
    stops = points[moved]
    if len(stops) == 1:
        return np.zeros(len(points)), lambda s: stops[0] + 0 * s
    turns = np.abs(np.angle(np.diff(stops)[1:] / np.diff(stops)[:-1]))
    ends = np.r_[0, 1 + np.flatnonzero(turns > corner), len(stops) - 1]
    parts = 24
    fine = [stops[:1]]
    for leg in (stops[first : last + 1] for first, last in pairwise(ends)):
        knots = distances(leg)
        between = np.linspace(knots[:-1], knots[1:], parts + 1)[1:].T.ravel()
        fine.append(spline(knots, leg, _tangents(knots, leg))(between))
    path = np.concatenate(fine)
    along = distances(path)
    start, end = np.exp(1j * np.angle([path[1] - path[0], path[-1] - path[-2]]))

    def position(s: np.ndarray) -> np.ndarray:
        return np.interp(s, along, path) + start * np.minimum(s, 0) + end * np.maximum(s - along[-1], 0)

    return along[::parts][np.cumsum(moved) - 1], position


def _tangents(knots: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Parallel to the chord between each point's neighbours, so long runs stay straight; unbent at the ends."""
    steps = np.diff(points) / np.diff(knots)
    inner = (points[2:] - points[:-2]) / (knots[2:] - knots[:-2])
    first, last = inner[[0, -1]] if len(inner) else steps[[0, 0]]
    return np.r_[1.5 * steps[0] - first / 2, inner, 1.5 * steps[-1] - last / 2]


def eased(t: np.ndarray, ease_in: np.ndarray | float, ease_out: np.ndarray | float) -> np.ndarray:
    """Progress from 0 to 1 over a unit of time, speeding up steadily for `ease_in` and slowing for `ease_out`."""
    t = np.clip(t, 0, 1)
    over = np.maximum(ease_in + ease_out, 1)
    rise = np.maximum(ease_in / over, 1e-9)
    fall = np.maximum(ease_out / over, 1e-9)
    early = np.minimum(t, rise)
    late = np.maximum(t - 1 + fall, 0)
    return (t - early + early**2 / (2 * rise) - late**2 / (2 * fall)) / (1 - (rise + fall) / 2)


def simplified(points: np.ndarray, tolerance: float) -> np.ndarray:
    """The fewest of the points whose polyline stays within `tolerance` of them all (Douglas and Peucker)."""
    line = shapely.LineString(as_rows(points)).simplify(tolerance, preserve_topology=False)
    return as_complex(shapely.get_coordinates(line))


def distance_to_segment(points: np.ndarray, start: np.ndarray | complex, end: np.ndarray | complex) -> np.ndarray:
    share = np.clip(dot(end - start, points - start) / np.maximum(np.abs(end - start) ** 2, 1e-18), 0, 1)
    return np.abs(points - start - share * (end - start))
