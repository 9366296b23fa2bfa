"""An arrow that pushes a thing over the edge of what it stands on."""

import numpy as np

from ...motion.along_arrow import through
from ...motion.laws.travel import eased_schedule
from ...motion.physics.forms import TOUCH, Form, form_of
from ...motion.plan import Fitted, Layer, Plan
from ...motion.solving import tempo_of
from .floors import LedgeFinder, ledge_under

LIFTED = np.radians(12)
"""An arrow that climbs more steeply than this, and by over half the thing's height, lifts it off."""
TIPPED = 25.0
"""Degrees."""


def edge_ahead(plan: Plan, layer: Layer, way: np.ndarray, below: list[Form], ledges: LedgeFinder) -> float | None:
    """The x at which a way leaves the forms `below` a thing, or with none, its surface."""
    form, across = form_of(plan, layer), (way[-1] - way[0]).real
    if not across or way[0].imag - np.imag(way).min() > max(0.5 * form.breadth(1j), np.tan(LIFTED) * abs(across)):
        return None
    given = [
        (one.start[0], one.end[0])
        for one in plan.scene.surfaces
        if layer.collides(one) and max(abs(one.start[1] - form.base), abs(one.end[1] - form.base)) < 2 * TOUCH
    ]
    if below:
        ends = np.concatenate([np.real(one.points) for one in below])
    else:
        ends = np.array(given[0] if given else ledge_under(plan, form, ledges).ends) * plan.aspect
    edge = float(ends.max() if across > 0 else ends.min())
    # The tail is seldom right on the centre, so a near miss counts.
    return edge if 0 < (edge - way[0].real) * np.sign(across) < abs(across) + 0.15 * form.breadth(1) else None


def is_cramped(plan: Plan, layer: Layer, edge: float) -> bool:
    """Whether a thing that tumbled outward from this edge would fall outside the frame."""
    form = form_of(plan, layer)
    return not plan.camera and (plan.aspect - edge if edge > form.centre.real else edge) < 2.5 * form.reach


def over_the_edge(plan: Plan, layer: Layer, edge: float, pace: float, cramped: bool) -> Fitted:
    """Pushed along, with whatever is in its way, until it overbalances.

    With no room beside the edge it is tipped off the front corner instead, to fall straight down where it is seen.
    """
    form = form_of(plan, layer)
    side, width = np.sign(edge - form.centre.real), form.breadth(1)
    start = plan.point(layer.start.x, layer.start.y)
    reach = abs(edge - start.real)
    way = start + side * np.array(
        [0, max(reach - 0.2 * width, reach / 2), reach] if cramped else [0, reach + 0.3 * width]
    )
    seconds = min((0.9 + 2.5 * reach) / tempo_of(plan) / pace, 0.6 * plan.seconds)
    times, easing = eased_schedule(way, seconds, 0.25, 0.4)
    motion = through(layer.start, way, "linear", (times, easing), plan.aspect)
    if cramped:
        motion.states[-1].r += float(side) * TIPPED
        return motion.model_copy(update={"release": motion.states[-1].t})
    overbalanced = np.insert(way, 1, start + side * (reach + 0.12 * width))
    return motion.model_copy(
        update={"release": round(float(eased_schedule(overbalanced, seconds, 0.25, 0.4)[0][1]), 4)}
    )


def cut_back(plan: Plan, layer: Layer, edge: float) -> Plan:
    """With the ledge ended early enough for a thing that is tipped off its corner to drop past it."""
    form = form_of(plan, layer)
    end, inward = ("end", -1) if edge > form.centre.real else ("start", 1)
    surfaces = [
        one.model_copy(update={end: (round((edge + inward * form.reach) / plan.aspect, 4), one.start[1])})
        if one.under and abs(getattr(one, end)[0] * plan.aspect - edge) < TOUCH
        else one
        for one in plan.scene.surfaces
    ]
    return plan.with_scene(surfaces=surfaces)
