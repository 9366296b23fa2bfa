"""What the simulator makes of each layer: its shapes, its mass and its joint."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from statistics import median

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ..anchored import PIVOT_DAMPING, Hinge, Swing, Warp
from ..curves import as_complex, as_rows
from ..plan import Layer, Plan, Simulated, Surface
from .colliders import CLEARANCE, Collider, collider_of, ends_of, regions_of, trimmed_apart, trimmed_to

Tangles = set[frozenset[Hashable]]
"""Pairs that start deep in one another, and so do not collide until they have parted. A surface goes by its number."""


@dataclass(frozen=True)
class Solid:
    collider: Collider
    pieces: list[np.ndarray]
    """Convex, and around the collider's centre. A disc has none."""
    mass: float
    breadth: float
    """What the wind meets, where a middling body's is 1."""

    @property
    def gyration(self) -> float:
        """The moment of a unit of its mass about its centre."""
        a = np.concatenate(self.pieces or [self.collider.corners])
        b = np.concatenate([np.roll(piece, -1) for piece in self.pieces or [self.collider.corners]])
        wedges = np.imag(np.conj(a) * b)
        return float(wedges @ (np.abs(a) ** 2 + np.real(np.conj(a) * b) + np.abs(b) ** 2) / (6 * wedges.sum()))


def solids_of(plan: Plan, surfaces: list[Surface]) -> tuple[dict[str, Solid], Tangles]:
    """Masks overlap where objects only touch. Left so, they would push each other apart."""
    colliders = {layer.name: collider_of(plan, layer) for layer in plan.layers}
    tangled = Tangles()
    regions = {one.name: _region(plan, one) for one in plan.layers if one.concave and len(one.outline) > 2}
    areas = {name: (name in regions and regions[name].area) or collider.area for name, collider in colliders.items()}
    for layer in plan.layers:
        for number, surface in enumerate(surfaces):
            if layer.collides(surface):
                if collider := trimmed_to(colliders[layer.name], *ends_of(plan, surface)):
                    colliders[layer.name] = collider
                else:
                    tangled.add(frozenset([layer.name, number]))
    for a, b in ((a.name, b.name) for a, b in combinations(plan.layers, 2) if a.collides(b)):
        if a in regions or b in regions:
            own, other = (a, b) if a in regions else (b, a)
            taken = regions.get(other, _polygon(colliders[other]))
            regions[own] -= taken.buffer(CLEARANCE + 0.01 * colliders[other].reach, 2)
        elif pair := trimmed_apart(colliders[a], colliders[b]):
            colliders[a], colliders[b] = pair
        else:
            tangled.add(frozenset([a, b]))
    typical = median(areas.values())
    solids = {}
    for layer in plan.layers:
        collider = colliders[layer.name]
        size = areas[layer.name] / typical
        pieces = _pieces(regions[layer.name] & _polygon(collider), collider.centre) if layer.name in regions else []
        pieces = pieces or ([] if collider.radius else [collider.corners])
        solids[layer.name] = Solid(collider, pieces, layer.mass or size, size**0.5)
    return solids, tangled


def _polygon(collider: Collider) -> shapely.Polygon:
    return shapely.Polygon(as_rows(collider.points))


def _region(plan: Plan, layer: Layer) -> BaseGeometry:
    outline = regions_of(plan, layer, np.array([layer.start.row()]))[0]
    region = shapely.make_valid(outline, method="structure", keep_collapsed=False)
    if not layer.balanced:
        return region
    collider = collider_of(plan, layer)
    return region | shapely.Polygon(as_rows(collider.centre + np.r_[0, collider.stance]))


def _pieces(region: BaseGeometry, centre: complex) -> list[np.ndarray]:
    triangles = shapely.get_parts(shapely.orient_polygons(shapely.constrained_delaunay_triangles(region)))
    return [as_complex(shapely.get_coordinates(one))[:-1] - centre for one in triangles if one.area > 1e-9]


@dataclass(frozen=True)
class Joint:
    """The pivot of a pendulum: a swing that collides, or a simulated body that is pinned."""

    pivot: complex
    free_from: float
    damping: float = PIVOT_DAMPING
    swing: Swing | None = None
    """If it hangs, with a period of its own that need not fit the scene's gravity."""

    def pull(self, centre: complex, gyration: float, gravity: float) -> complex:
        """The scene's gravity, or the one that gives a swing its period and lean. `gyration` is as a solid's."""
        if not self.swing:
            return 1j * gravity
        arm = centre - self.pivot
        rate = 2 * math.pi / self.swing.period
        return rate**2 * (gyration + abs(arm) ** 2) / arm.conjugate() * np.exp(-1j * math.radians(self.swing.lean))


def turns_in_the_picture(warp: Warp | None) -> bool:
    """Whether it moves as a rigid body of the image's plane, and so can meet others."""
    return isinstance(warp, Swing) or (isinstance(warp, Hinge) and warp.axis == "view")


def joint_of(plan: Plan, layer: Layer) -> Joint | None:
    if isinstance(swing := layer.warp, Swing) and layer.solid and layer.stays_anchored:
        pivot = plan.point(*swing.pivot)
        hangs = abs(pivot - plan.point(layer.start.x, layer.start.y)) > 1e-3
        return Joint(pivot, swing.t, swing.damping, swing) if hangs else None
    if isinstance(layer.motion, Simulated) and layer.motion.pivot:
        return Joint(plan.point(*layer.motion.pivot), layer.free_from)
    return None
