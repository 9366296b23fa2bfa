"""What each layer collides as: trimmed clear of what it only touches, and in convex pieces if it is concave."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from statistics import median

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ..curves import as_complex, as_rows
from ..plan import Layer, Plan, Surface
from .forms import CLEARANCE, Form, ends_of, form_of, trimmed_apart, trimmed_to

Tangles = set[frozenset[Hashable]]
"""Pairs that start deep in one another, and so do not collide until they have parted. A surface goes by its number."""


@dataclass(frozen=True)
class Solid:
    form: Form
    pieces: list[np.ndarray]
    """Convex, and around the form's centre. A disc has none."""
    mass: float
    breadth: float
    """What the wind meets, where a middling body's is 1."""

    @property
    def gyration(self) -> float:
        """The moment of a unit of its mass about its centre."""
        a = np.concatenate(self.pieces or [self.form.corners])
        b = np.concatenate([np.roll(piece, -1) for piece in self.pieces or [self.form.corners]])
        wedges = np.imag(np.conj(a) * b)
        return float(wedges @ (np.abs(a) ** 2 + np.real(np.conj(a) * b) + np.abs(b) ** 2) / (6 * wedges.sum()))


def solids_of(plan: Plan, surfaces: list[Surface]) -> tuple[dict[str, Solid], Tangles]:
    """Masks overlap where things only touch. Left so, they would push each other apart."""
    forms, tangled = {layer.name: form_of(plan, layer) for layer in plan.layers}, Tangles()
    regions = {one.name: _region(plan, one) for one in plan.layers if one.concave and len(one.outline) > 2}
    areas = {name: (name in regions and regions[name].area) or form.area for name, form in forms.items()}
    for layer in plan.layers:
        for number, surface in enumerate(surfaces):
            if layer.collides(surface):
                if form := trimmed_to(forms[layer.name], *ends_of(plan, surface)):
                    forms[layer.name] = form
                else:
                    tangled.add(frozenset([layer.name, number]))
    for a, b in ((a.name, b.name) for a, b in combinations(plan.layers, 2) if a.collides(b)):
        if a in regions or b in regions:
            own, other = (a, b) if a in regions else (b, a)
            regions[own] -= regions.get(other, _polygon(forms[other])).buffer(CLEARANCE + 0.01 * forms[other].reach, 2)
        elif pair := trimmed_apart(forms[a], forms[b]):
            forms[a], forms[b] = pair
        else:
            tangled.add(frozenset([a, b]))
    typical, solids = median(areas.values()), {}
    for layer in plan.layers:
        form, size = forms[layer.name], areas[layer.name] / typical
        pieces = _pieces(regions[layer.name] & _polygon(form), form.centre) if layer.name in regions else []
        solids[layer.name] = Solid(form, pieces or [form.corners] * (not form.radius), layer.mass or size, size**0.5)
    return solids, tangled


def _polygon(form: Form) -> shapely.Polygon:
    return shapely.Polygon(as_rows(form.points))


def _region(plan: Plan, layer: Layer) -> BaseGeometry:
    start = layer.start
    corners = as_complex(np.array(layer.outline)) * start.s * np.exp(1j * np.radians(start.r))
    outline = shapely.Polygon(as_rows(plan.point(start.x, start.y) + corners))
    return shapely.make_valid(outline, method="structure", keep_collapsed=False)


def _pieces(region: BaseGeometry, centre: complex) -> list[np.ndarray]:
    triangles = shapely.get_parts(shapely.orient_polygons(shapely.constrained_delaunay_triangles(region)))
    return [as_complex(shapely.get_coordinates(one))[:-1] - centre for one in triangles if one.area > 1e-9]
