"""What things are made of, when nobody says."""

from ...motion.physics.forms import TOUCH, form_of, overlap
from ...motion.plan import Material, Plan

FLOOR = Material(restitution=0.5, friction=1.0)
BALL = Material(restitution=0.6, friction=0.4)
BLOCK = Material(restitution=0.05, friction=0.35)
RACKED = Material(restitution=0.96, friction=0.05)
SMALLEST_RACK = 6


def usual_materials(plan: Plan) -> dict[str, Material]:
    """From the side, things are taken for balls or for wood; from the top, for pucks or, in a rack, billiard balls."""
    forms = {layer.name: form_of(plan, layer) for layer in plan.layers}
    if plan.scene.view == "side":
        return {name: BALL if form.radius else BLOCK for name, form in forms.items()}
    discs = [form for form in forms.values() if form.radius]
    racked = sum(any(a is not b and overlap(a, b)[0] > -TOUCH for b in discs) for a in discs) >= SMALLEST_RACK
    return {name: RACKED if racked and form.radius else Material() for name, form in forms.items()}
