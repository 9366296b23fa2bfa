"""Seen from the side, each body stands on another, or on a surface at its base."""

from collections.abc import Callable

import numpy as np

from .forms import TOUCH, Form, form_of, level_under, overlap, supporters
from .plan import Layer, Material, Plan, Surface
from .tracks import centres

Span = tuple[float, float]
Extent = Callable[[float, float, float], Span]
"""From the left, right and base of a thing, as fractions of the frame, to the ends of the surface that it stands on."""

ENDLESS: Span = (-9.0, 10.0)
FOOT = 0.003
"""In frame heights. A floor lies this far above the lowest point of a mask, which gives the body a flat foot."""
FLOOR = Material(restitution=0.5, friction=1.0)
BALL, BLOCK = Material(restitution=0.6, friction=0.4), Material(restitution=0.05, friction=0.35)
RACKED = Material(restitution=0.96, friction=0.05)
RACK = 6


def usual_materials(plan: Plan) -> dict[str, Material]:
    """From the side, things are taken for balls or for wood; from the top, for pucks or, in a rack, billiard balls."""
    forms = {layer.name: form_of(plan, layer) for layer in plan.layers}
    if plan.scene.view == "side":
        return {name: BALL if form.radius else BLOCK for name, form in forms.items()}
    discs = [form for form in forms.values() if form.radius]
    racked = sum(any(a is not b and overlap(a, b)[0] > -TOUCH for b in discs) for a in discs) >= RACK
    return {name: RACKED if racked and form.radius else Material() for name, form in forms.items()}


def with_floors(plan: Plan, extent: Extent = lambda left, right, base: ENDLESS) -> Plan:
    """Put a surface under each body that physics may move and that has none yet."""
    if plan.scene.view != "side":
        return plan
    forms = {layer.name: form_of(plan, layer) for layer in plan.layers if layer.solid}
    floors: list[Surface] = []
    footing: dict[str, Surface] = {}
    bare = [
        one
        for one in plan.layers
        if one.solid and np.isnan(level_under(plan, one, np.array([forms[one.name].centre])))[0]
    ]
    for layer in sorted(bare, key=lambda one: -forms[one.name].base):
        below = supporters(layer.name, forms)
        if shared := [footing[name] for name in below if name in footing]:
            footing[layer.name] = shared[0]
        elif not below:
            footing[layer.name] = _floor(plan, _lowest(plan, layer), floors, extent)
    for layer in plan.layers:
        if layer.name in footing and layer.free_from < np.inf:
            footing[layer.name].under.append(layer.name)
    return plan.with_scene(surfaces=plan.scene.surfaces + [floor for floor in floors if floor.under])


def _lowest(plan: Plan, layer: Layer) -> Form:
    """A planned body's floor is at its lowest state."""
    rows = np.array([state.row() for state in getattr(layer.motion, "states", [layer.start])])
    depths = centres(rows, plan.aspect).imag
    return form_of(plan, layer, rows[depths.argmax() if depths.max() > depths[0] + TOUCH else 0])


def _floor(plan: Plan, form: Form, floors: list[Surface], extent: Extent) -> Surface:
    """One of `floors` that is at the form's base, or a new one. They are made from the lowest up."""
    level, x = form.base - (0 if form.radius else min(FOOT, 0.05 * form.breadth(1j))), form.points.real / plan.aspect
    for floor in floors:
        if floor.start[0] < x.mean() < floor.end[0] and abs(floor.start[1] - level) < FOOT / 2:
            return floor
    left, right = extent(x.min(), x.max(), form.base)
    floors.append(
        Surface(start=(round(left, 4), round(level, 4)), end=(round(right, 4), round(level, 4)), **dict(FLOOR))
    )
    return floors[-1]
