"""Whether objects that are held stay on their pivots, keep their length, and do what their arrows ask."""

import numpy as np

from ...motion import Solution
from ...motion.anchored import Flow, Flutter, Hinge, Mesh, Spin, Sway, Swing, pins_of
from ...motion.curves import as_complex, distance_to_segment, dot
from ...motion.plan import Fitted, Layer
from ...spec.arguments import on_grid
from ...spec.arrows import Arrow
from ...workspace.verdict import Check
from .samples import Body, of_the_height

LOOSE = 0.05
"""In frame heights. A stem that ends further than this from its pivot is not on it."""
LONGEST_UNSEEN = 2.5
"""In frame heights. On a longer string an object only slides to and fro."""
STRETCH = 0.15
"""Of a string's length. An object that bends may lose or gain four times this on its inner and outer sides."""
PIVOT_ADVICE = "Give pivot where it is held, and toward. An object on a stem needs sway."


def is_held(layer: Layer) -> bool:
    return bool(layer.warp and not isinstance(layer.warp, Flow | Mesh)) or _swings(layer)


def can_stretch(layer: Layer) -> bool:
    return isinstance(layer.warp, Sway) or bool(_swings(layer) and layer.tether)


def off_its_pivot(body: Body, solution: Solution) -> Check | None:
    layer = body.layer
    plan = solution.plan
    if _swings(layer):
        length = solution.parameters[body.name].get("length", 0)
        if layer.tether or length < LONGEST_UNSEEN:
            return None
        detail = f"swings on a string of {length:.1f} frame heights, from nothing that the picture shows."
        return body.fault("pivot", int(np.abs(body.path - body.path[0]).argmax()), detail, PIVOT_ADVICE)
    if not (warp := layer.warp) or isinstance(warp, Flow | Mesh):
        return None
    pins = pins_of(warp)
    if not layer.stays_anchored and warp.end is None:
        detail = f"is held at {on_grid(*pins[0])}, but its motion is {layer.motion.kind} and would carry it off."
        return body.fault("pivot", 0, detail, "Make its motion fixed, or give its warp an end.")
    if isinstance(warp, (Sway, Flutter)) and len(layer.outline) > 2:
        middle = plan.point(*np.mean(pins, axis=0))
        outline = _outline(body)
        gap = distance_to_segment(np.array(middle), outline, np.roll(outline, 1)).min()
        inside = abs(np.angle((outline - middle) * np.conj(np.roll(outline, 1) - middle)).sum()) > np.pi
        if not inside and gap > LOOSE + (0.15 * warp.reach if isinstance(warp, Flutter) else 0):
            detail = (
                f"ends {of_the_height(gap)} short of its pivot, {on_grid(*pins[0])}, and so comes off what holds it."
            )
            return body.fault("pivot", 0, detail, "Put the pivot where it ends, or include its stem in its mask.")
    return None


def stretching(body: Body, solution: Solution) -> Check | None:
    layer = body.layer
    plan = solution.plan
    if _swings(layer) and layer.tether:
        lengths = np.abs(body.path - plan.point(*(layer.tether.pivot or layer.tether.ends[1])))
        # A string that leaves the frame is tied at a place that is only guessed.
        strain = np.abs(lengths / max(lengths[0], 1e-6) - 1)
        what = "has its string"
        limit = STRETCH * (2 if layer.tether.pivot else 1)
        advice = PIVOT_ADVICE
    elif isinstance(layer.warp, Sway) and len(layer.outline) > 2:
        outline = _outline(body)
        path = plan.point(*layer.warp.tip) - plan.point(*layer.warp.pivot)
        fibres = np.r_[outline, outline + 0.02 * path]
        ends = as_complex(_moved(solution, layer, fibres, body.times) * (plan.aspect, 1)).reshape(
            len(body.times), 2, -1
        )
        strain = np.quantile(np.abs(np.abs(ends[:, 1] - ends[:, 0]) / abs(0.02 * path) - 1), 0.9, axis=1)
        what = "is"
        limit = 4 * STRETCH
        advice = "Push it less far, or give a pivot that is further away."
    else:
        return None
    if strain.max() <= limit:
        return None
    worst = int(strain.argmax())
    return body.fault("stretch", worst, f"{what} stretched or crushed by {strain[worst]:.0%} {body.at(worst)}.", advice)


def warp_fault(arrow: Arrow, layer: Layer, solution: Solution) -> str | None:
    """How a held object fails its arrow, if it does."""
    plan = solution.plan
    warp = layer.warp
    assert warp
    if arrow.motion not in (None, warp.kind):
        return f"does not move by {arrow.motion}, which its arrow names"
    arrow_path = np.array([plan.point(*point) for point in arrow.points])
    if isinstance(warp, (Flow, Flutter)):
        blows = (
            complex(*warp.wind)
            if isinstance(warp, Flutter)
            else plan.point(*np.subtract(warp.stream[1], warp.stream[0]))
        )
        return None if max(dot(blows, arrow_path[1:] - arrow_path[0])) > 0 else "streams against its arrow"
    if (
        arrow.pivot
        and isinstance(warp, (Hinge, Spin))
        and abs(plan.point(*np.subtract(arrow.pivot, warp.pivot))) > 0.01
    ):
        return f"does not turn about its arrow's pivot, {on_grid(*arrow.pivot)}"
    # A blow takes the speed that would have brought it to the head.
    struck = isinstance(warp, Swing) and any(contact.name == layer.name for contact in solution.contacts)
    if arrow.turn is not None or isinstance(warp, Spin) or struck:
        return None if solution.moves(layer.name) else "never moves"
    path = as_complex(
        _moved(solution, layer, arrow_path[:1], np.linspace(0, plan.seconds, 801))[:, 0] * (plan.aspect, 1)
    )
    # It keeps to its own arc, so it need only come nearer.
    if (miss := np.abs(path - arrow_path[-1]).min()) > max(0.03, 0.8 * abs(arrow_path[-1] - arrow_path[0])):
        return f"stays {of_the_height(miss)} from the arrow's head, {on_grid(*arrow.points[-1])}, out of its reach"
    return None


def _swings(layer: Layer) -> bool:
    return isinstance(layer.motion, Fitted) and layer.motion.primitives == ["pendulum"] and layer.motion.release is None


def _outline(body: Body) -> np.ndarray:
    return body.plan.point(body.layer.start.x, body.layer.start.y) + as_complex(np.array(body.layer.outline))


def _moved(solution: Solution, layer: Layer, positions: np.ndarray, times: np.ndarray) -> np.ndarray:
    return solution.warps[layer.name].at(
        np.column_stack([np.real(positions) / solution.plan.aspect, np.imag(positions)]), times
    )
