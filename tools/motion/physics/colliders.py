"""Convex colliders: how deep two overlap, what rests on what, and trimming them apart."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import shapely

from ..base import Pair
from ..curves import as_complex, as_rows, dot
from ..plan import Layer, Plan, Surface
from ..tracks import ROTATION, SCALE, centres

ROUND = 0.8
"""A collider that fills this share of its enclosing circle is a disc, even with a bite hidden by a neighbour."""
TOUCH = 0.015
"""In frame heights: masks that are this close are of objects that touch."""
CLEARANCE = 2e-4
STANCE = 0.4
"""As a share of the body's breadth. An ellipse's lowest twentieth is just wider, so an egg or an apple still rolls."""
RING = np.exp(2j * np.pi * np.arange(24) / 24)
MOST_CORNERS = 8
"""A polygon with more than this rolls as a circle does."""
LEAST_WAVE = 0.02
"""As a share of the radius. An octagon's is 0.035."""


@dataclass(frozen=True)
class Collider:
    centre: complex
    corners: np.ndarray
    """Around the centre, clockwise on the screen."""
    radius: float | None = None
    """Set for a disc."""

    @property
    def points(self) -> np.ndarray:
        return self.centre + self.corners

    @property
    def area(self) -> float:
        return float(dot(1j * self.corners, np.roll(self.corners, -1)).sum() / 2)

    @cached_property
    def reach(self) -> float:
        return float(np.abs(self.corners).max())

    @property
    def base(self) -> float:
        return float(np.imag(self.points).max())

    @property
    def foot(self) -> "Collider":
        """Its lowest twentieth."""
        return self.cut(-1j, 0.05 * self.breadth(1j) - self.base)

    @property
    def stance(self) -> np.ndarray:
        """The ends of a foot on which it would stand firmly, around the centre."""
        return np.array([-STANCE, STANCE]) * self.breadth(1) / 2 + 1j * np.imag(self.corners).max()

    def sides(self, aspect: float) -> tuple[float, float]:
        """Its left and right, as fractions of the frame."""
        x = np.real(self.points) / aspect
        return float(x.min()), float(x.max())

    def breadth(self, direction: complex) -> float:
        return float(np.ptp(dot(direction, self.corners)))

    @cached_property
    def normals(self) -> np.ndarray:
        return -1j * np.exp(1j * np.angle(np.append(self.corners[1:], self.corners[0]) - self.corners))

    def cut(self, normal: complex, level: float) -> "Collider":
        """Without the part that lies beyond `level` in the direction `normal`. A disc shrinks instead."""
        room = level - float(dot(normal, self.centre))
        if self.radius:
            return disc(self.centre, min(self.radius, room))
        turned = shapely.Polygon(as_rows(self.corners / normal))
        far = 2 * self.reach
        return replace(self, corners=normal * _hull(shapely.clip_by_rect(turned, -far, -far, room, far)))


def disc(centre: complex, radius: float) -> Collider:
    return Collider(centre, radius * RING, radius)


def _hull(shape: shapely.Geometry) -> np.ndarray:
    return as_complex(shapely.get_coordinates(shapely.convex_hull(shape)))[:0:-1]


def _middle(points: np.ndarray) -> complex:
    return complex(np.real(points).min() + np.real(points).max(), np.imag(points).min() + np.imag(points).max()) / 2


@lru_cache(maxsize=256)
def _upright(outline: tuple[Pair, ...]) -> Collider:
    points = as_complex(np.array(outline or [(0, 0)], dtype=float))
    collider = Collider(0j, _hull(shapely.MultiPoint(as_rows(points))))
    if len(collider.corners) < 3:
        return disc(0j, max(float(np.abs(points).max()), 1e-3))
    is_round = collider.area > ROUND * np.pi * np.abs(collider.corners - _middle(collider.corners)).max() ** 2
    return disc(*circle_through(collider.corners)) if is_round and not has_corners(points) else collider


@lru_cache(maxsize=256)
def _balanced(outline: tuple[Pair, ...]) -> Collider:
    collider = _upright(outline)
    return replace(collider, corners=_hull(shapely.MultiPoint(as_rows(np.r_[collider.corners, collider.stance]))))


def offsets_of(layer: Layer, rows: np.ndarray) -> np.ndarray:
    """From a layer's centre to its collider's. They differ for a ball that is partly hidden."""
    return _upright(tuple(layer.outline)).centre * rows[..., SCALE] * np.exp(1j * np.radians(rows[..., ROTATION]))


def collider_of(plan: Plan, layer: Layer, row: np.ndarray | None = None) -> Collider:
    """A layer's collider in a row of its track, or where it starts."""
    row = np.array(layer.start.row()) if row is None else row
    collider = _upright(tuple(layer.outline))
    centre = complex(centres(row, plan.aspect) + offsets_of(layer, row))
    if collider.radius:
        return disc(centre, collider.radius * row[SCALE])
    if layer.balanced:
        collider = _balanced(tuple(layer.outline))
    return Collider(centre, collider.corners * row[SCALE] * np.exp(1j * np.radians(row[ROTATION])))


def regions_of(plan: Plan, layer: Layer, rows: np.ndarray) -> np.ndarray:
    """The polygon that collides, in each row of a layer's track: its own outline if it is concave."""
    outline = as_complex(np.array(layer.outline)) if layer.concave and len(layer.outline) > 2 else None
    corners = _upright(tuple(layer.outline)).points if outline is None else outline
    turns = rows[:, SCALE, None] * np.exp(1j * np.radians(rows[:, ROTATION, None]))
    points = centres(rows, plan.aspect)[:, None] + turns * corners
    return np.asarray(shapely.polygons(np.stack([np.real(points), np.imag(points)], axis=-1)))


def hollow_depth(outline: list[Pair]) -> float:
    """How far an outline's convex hull can be from it."""
    ring = shapely.LineString([*outline, outline[0]])
    return shapely.hausdorff_distance(ring, ring.convex_hull.boundary, densify=0.1)


def bases_of(plan: Plan, layer: Layer, rows: np.ndarray) -> np.ndarray:
    """The y of a layer's lowest point in each row of its track."""
    collider = _upright(tuple(layer.outline))
    below = collider.radius or np.imag(np.exp(1j * np.radians(rows[:, ROTATION, None])) * collider.corners).max(axis=1)
    return np.imag(centres(rows, plan.aspect) + offsets_of(layer, rows)) + below * rows[:, SCALE]


def penetration(a: Collider, b: Collider) -> tuple[float, complex]:
    """How deep two colliders overlap (negative for a gap), and the direction in which `b` gets clear soonest."""
    apart = b.centre - a.centre
    toward = apart / abs(apart) if apart else 1 + 0j
    if (a.radius and b.radius) or abs(apart) > a.reach + b.reach + 2 * TOUCH:
        return a.reach + b.reach - abs(apart), toward
    axes = np.concatenate([a.normals, -b.normals])
    depths = dot(axes[:, None], a.points).max(axis=1) - dot(axes[:, None], b.points).min(axis=1)
    return float(depths.min()), complex(axes[depths.argmin()])


def supporters(name: str, colliders: dict[str, Collider]) -> list[str]:
    """The colliders that `name` rests on, seen from the side."""
    upper = colliders[name]
    found = []
    for other, lower in colliders.items():
        depth, normal = penetration(upper, lower)
        if other != name and depth > -TOUCH and normal.imag > 0.7 and lower.base > upper.base + TOUCH:
            found.append(other)
    return found


def ends_of(plan: Plan, surface: Surface) -> tuple[complex, complex]:
    return plan.point(*surface.start), plan.point(*surface.end)


def level_under(plan: Plan, layer: Layer, points: np.ndarray) -> np.ndarray:
    """The y of the nearest of a layer's surfaces beneath each point; NaN where there is none."""
    nearest = np.full(len(points), np.nan)
    for start, end in (ends_of(plan, surface) for surface in plan.scene.surfaces if layer.collides(surface)):
        if start.real != end.real:
            share = (np.real(points) - start.real) / (end.real - start.real)
            y = start.imag + share * (end.imag - start.imag)
            nearest = np.fmin(nearest, np.where((share >= 0) & (share <= 1) & (y >= np.imag(points)), y, np.nan))
    return nearest


def trimmed_apart(a: Collider, b: Collider) -> tuple[Collider, Collider] | None:
    """Two colliders cut back to where they meet, or None if one lies too deep in the other to be only touching."""
    depth, normal = penetration(a, b)
    if depth <= -CLEARANCE:
        return a, b
    middle = float(dot(normal, a.points).max()) - depth / 2
    near = middle - dot(normal, a.centre)
    far = dot(normal, b.centre) - middle
    if depth > min(near, far) - 2 * CLEARANCE:
        return None
    return a.cut(normal, middle - CLEARANCE / 2), b.cut(-normal, -middle - CLEARANCE / 2)


def trimmed_to(collider: Collider, start: complex, end: complex) -> Collider | None:
    """A collider cut back to its own side of a surface, or None if it lies across it."""
    depth, normal = penetration(collider, Collider((start + end) / 2, np.array([start - end, end - start]) / 2))
    if depth <= 0:
        return collider
    level = float(dot(normal, collider.points).max()) - depth
    return collider.cut(normal, level) if depth < (level - dot(normal, collider.centre)) / 2 else None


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
