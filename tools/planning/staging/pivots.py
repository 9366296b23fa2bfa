"""Which things on pivots meet others, and what a seesaw stands on."""

from collections.abc import Collection, Mapping

import numpy as np

from ...errors import InputError
from ...motion.physics.forms import TOUCH, Form, disc, form_of, level_under, overlap
from ...motion.physics.joints import turns_in_the_picture
from ...motion.plan import Fixed, Layer, Plan, Simulated, Surface
from ...vision.surfaces import Ledge
from .materials import FLOOR

TILT = 0.3
"""The sine of the angle at which a seesaw meets the ground, if nothing shows where that is."""
FOOTING = 0.5
"""The share of its breadth that the lowest twentieth of a thing has, if it stands and does not hang."""


def with_pivots(plan: Plan, hits: Mapping[str, bool | None], found: Collection[str]) -> Plan:
    """`hits` is each arrow's `hit`. The `found` layers are those that nobody named, which are hit only on evidence."""
    if plan.scene.view == "ground":
        for layer in (one for one in plan.layers if isinstance(one.motion, Simulated) and one.motion.pivot):
            raise InputError(f"{layer.name} can be pinned only in the side or top view. Write the storyboard so.")
        return plan
    plan = plan.model_copy(deep=True)
    for layer in plan.layers:
        if isinstance(layer.motion, Simulated) and layer.motion.pivot:
            _mount(plan, layer, plan.point(*layer.motion.pivot))
        elif turns_in_the_picture(layer.warp) and (hit := hits.get(layer.name)) is not False:
            others = [other for other in plan.layers if other.solid and not isinstance(other.motion, Fixed)]
            met = [one.name for one in others if hit or one.name not in found or _stands(plan, one, layer)]
            if met:
                layer.solid = layer.concave = True
                layer.passes = [name for name in plan.names if name not in met or name in layer.passes]
    return plan


def _stands(plan: Plan, layer: Layer, swinging: Layer) -> bool:
    """Whether it has a flat foot, no higher than the swing goes. What is beside a hanging thing often hangs too."""
    form = form_of(plan, layer)
    if plan.scene.view != "side" or form.radius or form.base < form_of(plan, swinging).base + TOUCH:
        return False
    foot: Form = form.cut(-1j, 0.05 * form.breadth(1j) - form.base)
    return foot.breadth(1) > FOOTING * form.breadth(1)


def _mount(plan: Plan, layer: Layer, pivot: complex) -> None:
    """What lies at its pivot is its stand, which stays. Its ends, and what falls on it, get a floor."""
    form, stands = form_of(plan, layer), []
    for other in (other for other in plan.layers if other is not layer and (other.loose or other.free_from == np.inf)):
        theirs = form_of(plan, other)
        if overlap(disc(pivot, 2 * TOUCH), theirs)[0] > 0 and theirs.centre.imag > pivot.imag:
            other.motion = Fixed(state=other.start) if other.loose else other.motion
            layer.passes, stands = [*layer.passes, other.name], [*stands, theirs.base]
    if plan.scene.view != "side" or np.isfinite(level_under(plan, layer, np.r_[pivot])[0]):
        return
    arms = form.points - pivot
    hangs = (form.centre - pivot).imag > form.reach / 2
    drop = np.abs(arms).max() + TOUCH if hangs else TILT * np.abs(arms).max()
    level = round(max(form.base, *(stands or [pivot.imag + drop])), 4)
    over = [one.name for one in plan.layers if abs((form_of(plan, one).centre - pivot).real) < np.abs(arms).max()]
    over = [name for name in over if form_of(plan, plan.layer(name)).base < level + TOUCH and not hangs]
    (left, right), under = Ledge().ends, over or [layer.name]
    plan.scene.surfaces.append(Surface(start=(left, level), end=(right, level), under=under, **dict(FLOOR)))
