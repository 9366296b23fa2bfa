"""Whether a plan does what the user's arrows ask."""

import numpy as np

from ..arguments import on_grid
from ..arrows import Arrow
from ..motion import PRIMITIVES, Solution
from ..motion.along_arrow import way_of
from ..motion.curves import distance_to_segment, dot
from ..motion.plan import Fitted, Layer
from ..motion.tracks import centres
from ..verdict import Check
from ..vision.shapes import distance_to

TOLERANCE = 0.03
"""In frame heights."""
WIDEST_STRIKE = np.radians(30)
"""How far from the arrow a thing that is knocked along a surface may go."""


def object_at_tail(masks: dict[str, np.ndarray], arrow: Arrow, within: float = TOLERANCE) -> str | None:
    gaps = {name: distance_to(mask, arrow.points[0]) for name, mask in masks.items()}
    return min((name for name in gaps if gaps[name] <= within), key=gaps.__getitem__, default=None)


def check_arrow(number: int, arrow: Arrow, masks: dict[str, np.ndarray], solution: Solution) -> Check:
    name, thing = f"arrow {number}", object_at_tail(masks, arrow)
    if thing not in solution.tracks or thing is None:
        detail = f"Nothing in the plan lies at its tail, {on_grid(*arrow.points[0])}."
        return Check(name=name, status="failed", detail=detail, advice=f"Segment that object and fit arrow={number}.")
    if fault := _fault(arrow, solution.plan.layer(thing), solution):
        advice = f"Fit it with arrow={number}."
        return Check(name=name, status="failed", detail=f"{thing} {fault}.", advice=advice, object=thing)
    return Check(name=name, status="passed", object=thing)


def _fault(arrow: Arrow, layer: Layer, solution: Solution) -> str | None:
    plan, times = solution.plan, np.linspace(0, solution.plan.seconds, 801)
    path, way = centres(solution.at(times)[layer.name], plan.aspect), way_of(layer.start, arrow.points, plan.aspect)
    primitives = layer.motion.primitives if isinstance(layer.motion, Fitted) else []
    if arrow.motion == "hold":
        return "moves, but its arrow holds it" if np.abs(path - path[0]).max() > TOLERANCE else None
    if arrow.motion and arrow.motion not in primitives:
        return f"does not move by {arrow.motion}, which its arrow names"
    # A law goes its own way between the arrow's points.
    free = any(PRIMITIVES[name].doubts for name in primitives) and (arrow.motion or len(way) == 2)
    if (taken := _taken_over(layer, solution)) is not None:
        before = path[times <= taken]
        if free and isinstance(layer.motion, Fitted):
            last = layer.motion.states[-1]
            if abs(plan.point(last.x, last.y) - way[-1]) <= TOLERANCE:
                return None
        return (
            None
            if _sets_out(before, path, way)
            else f"does not set out along the arrow, toward {on_grid(*arrow.points[-1])}"
        )
    if (miss := abs(path[-1] - way[-1])) > TOLERANCE:
        return f"ends {miss:.0%} of the frame's height from the arrow's head, {on_grid(*arrow.points[-1])}"
    for point in [] if arrow.motion and free else way[1:-1]:
        near = np.flatnonzero(distance_to_segment(point, path[:-1], path[1:]) <= TOLERANCE)
        if not len(near):
            x, y = (point - way[0]).real / plan.aspect + arrow.points[0][0], (point - way[0]).imag + arrow.points[0][1]
            return f"does not pass the arrow's bend at {on_grid(x, y)}"
        path = path[near[0] :]
    return None


def _taken_over(layer: Layer, solution: Solution) -> float | None:
    """When physics takes over from the arrow: at a strike, or where the thing leaves its surface and falls."""
    if layer.free_from >= solution.plan.seconds:
        return None
    if hits := [contact.t for contact in solution.contacts if contact.name == layer.name and contact.other]:
        return min(hits[0], layer.free_from) if isinstance(layer.motion, Fitted) else hits[0]
    times = np.linspace(0, solution.plan.seconds, 401)
    y = solution.at(times)[layer.name][:, 1]
    fallen = times[y > y[0] + TOLERANCE / 2]
    return float(fallen[0]) if solution.plan.scene.view == "side" and len(fallen) else None


def _sets_out(before: np.ndarray, path: np.ndarray, way: np.ndarray) -> bool:
    """Whether a path keeps to the way until physics takes over, or at least starts off toward the head."""
    gaps = distance_to_segment(before[:, None], way[:-1], way[1:]).min(axis=1)
    moved = next((step for step in [before[-1] - path[0], *(path - path[0])] if abs(step) > TOLERANCE / 10), 0j)
    if len(way) > 2 and abs(moved) > TOLERANCE and gaps.max() <= TOLERANCE:
        return True
    along_ground = (
        abs(moved.imag) < TOLERANCE and moved.real * (way[-1] - way[0]).real > 0 and abs(moved.real) > abs(moved.imag)
    )
    heading = (way[1] - way[0]) / abs(way[1] - way[0])
    return bool(along_ground or dot(heading, moved) > np.cos(WIDEST_STRIKE) * abs(moved))
