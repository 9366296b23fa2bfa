"""Seen from the side, each body stands on another, or on a surface at its base."""

from collections.abc import Callable, Mapping

import numpy as np

from ...motion.physics.forms import Form, form_of, level_under, supporters
from ...motion.plan import Fitted, Layer, Plan, Surface
from ...motion.stretches import fit_layer
from ...vision.surfaces import Ledge
from .materials import FLOOR

FOOT = 0.003
"""In frame heights. A floor lies this far above the lowest point of a mask, which gives the body a flat foot."""


LedgeFinder = Callable[[float, float, float], Ledge]
"""Takes the left, right and base of a thing."""


def ledge_under(plan: Plan, form: Form, find: LedgeFinder) -> Ledge:
    x = np.real(form.points) / plan.aspect
    return find(float(x.min()), float(x.max()), form.base)


def with_floors(plan: Plan, find: LedgeFinder = lambda *box: Ledge(), strikes: Mapping[str, str] = {}) -> Plan:
    """Put a surface under each body that physics may move and that has none yet. `strikes` says who will hit whom."""
    if plan.scene.view != "side":
        return plan
    forms = {layer.name: form_of(plan, layer) for layer in plan.layers if layer.solid}
    bare = [name for name, form in forms.items() if np.isnan(level_under(plan, plan.layer(name), np.r_[form.centre]))]
    floors: list[Surface] = []
    footing: dict[str, list[Surface]] = {}
    for name in sorted(bare, key=lambda name: -forms[name].base):
        if below := supporters(name, forms):
            footing[name] = next((footing[other] for other in below if other in footing), [])
        else:
            form = _lowest(plan, plan.layer(name))
            footing[name] = _surfaces(plan, form, ledge_under(plan, form, find), floors)
    for name, other in strikes.items():
        if footing.get(name) and footing.get(other):
            footing[name] = _landing(plan, plan.layer(name), footing[name], footing[other])
    for layer in plan.layers:
        for floor in footing.get(layer.name, []) if layer.free_from < np.inf else ():
            floor.under += [] if layer.name in floor.under else [layer.name]
    return plan.with_scene(surfaces=plan.scene.surfaces + [floor for floor in floors if floor.under])


def _driven_forms(plan: Plan, layer: Layer) -> list[Form]:
    """A planned body's forms until it is let go."""
    times = np.linspace(0, min(layer.free_from, plan.seconds), 60)
    return [form_of(plan, layer, row) for row in fit_layer(plan, layer, plan.scene.gravity).track(times)]


def _lowest(plan: Plan, layer: Layer) -> Form:
    """The lowest that a body is meant to go: in its plan, or where a fall would have landed."""
    if not isinstance(layer.motion, Fitted):
        return form_of(plan, layer)
    landings = [form_of(plan, layer, np.array(state.row())) for state in layer.motion.states if layer.falls]
    start, lowest = form_of(plan, layer), max(_driven_forms(plan, layer) + landings, key=lambda form: form.centre.imag)
    return lowest if lowest.centre.imag > start.centre.imag + FOOT / 2 else start


def _surfaces(plan: Plan, form: Form, ledge: Ledge, floors: list[Surface]) -> list[Surface]:
    """The surface at a form's base and any floor below that, taken from `floors` or added to them."""
    level, found = form.base - (0 if form.radius else min(FOOT, 0.05 * form.breadth(1j))), []
    for (left, right), y in [(ledge.ends, level), *([(Ledge().ends, ledge.floor)] if ledge.floor else [])]:
        new = Surface(start=(round(left, 4), round(y, 4)), end=(round(right, 4), round(y, 4)), **dict(FLOOR))
        same = (
            one for one in floors if np.abs(np.subtract([one.start, one.end], [new.start, new.end])).max() < FOOT / 2
        )
        found.append(next(same, new))
        floors += [new] if found[-1] is new else []
    return found


def _landing(plan: Plan, striker: Layer, own: list[Surface], struck: list[Surface]) -> list[Surface]:
    """A striker that comes through the air lands on the floor of what it hits, not on one at its own level."""
    level, height = struck[0].start[1], form_of(plan, striker).breadth(1j)
    if striker.falls:
        return struck if all(form.base < level + FOOT for form in _driven_forms(plan, striker)) else own
    if level < own[0].start[1] + 0.25 * height:
        return own
    return struck if (own[0].start[0], own[0].end[0]) == Ledge().ends else own + struck
