"""Whether a plan does what the user's arrows ask."""

import numpy as np

from ...motion import Solution
from ...motion.anchored import Mesh
from ...motion.arrow_paths import path_of
from ...motion.curves import as_complex, distance_to_segment, dot, route
from ...motion.laws.primitives import LAWS
from ...motion.matter import Particles, Pour, Shards
from ...motion.physics.containers import ends_at, entered_by, is_within
from ...motion.plan import Fitted, Layer, Plan
from ...motion.tracks import SCALE, centres
from ...spec.arguments import on_grid
from ...spec.arrows import Arrow
from ...spec.motions import Anchored, Trajectory, motion_named
from ...workspace.accessors import object_at_tail
from ...workspace.verdict import Check
from .anchors import warp_fault
from .samples import of_the_height

TOLERANCE = 0.03
"""In frame heights."""
STRAYING = 0.15
"""How far a striker may be from its arrow, as a share of the distance that it has come."""
MASS_TOLERANCE = 0.04
"""In frame heights."""
MOMENT = 0.02
"""Seconds."""


def check_arrow(
    number: int, arrow: Arrow, masks: dict[str, np.ndarray], solution: Solution, obj: str | None = None
) -> Check:
    """`object` is its object, if that is known or has no mask."""
    name = f"arrow {number}"
    obj = obj or object_at_tail(masks, arrow)
    if obj not in solution.tracks or obj is None:
        detail = f"Nothing in the plan lies at its tail, {on_grid(*arrow.points[0])}."
        return Check(name=name, status="failed", detail=detail, advice=f"Segment that object and fit arrow={number}.")
    layer = solution.plan.layer(obj)
    if fault := matter_fault(arrow, layer, solution):
        return Check(name=name, status="failed", detail=f"{obj} {fault}.", advice="Move its head.", object=obj)
    if (
        is_judged_by_events(arrow)
        or isinstance(layer.warp, Mesh)
        or "sampled" in getattr(layer.motion, "primitives", [])
    ):
        # Its events, or the other motions of its sequence, say where it goes.
        moves = solution.moves(obj)
        return Check(
            name=name,
            status="passed" if moves else "failed",
            object=obj,
            detail="" if moves else f"{obj} never moves.",
        )
    # As an object grows or shrinks, either the point under the tail or its centre may keep to the arrow.
    if _fault(arrow, layer, solution, 0j) and (
        fault := _fault(arrow, layer, solution, _off_centre(arrow, layer, solution.plan))
    ):
        advice = f"Fit it with arrow={number}."
        return Check(name=name, status="failed", detail=f"{obj} {fault}.", advice=advice, object=obj)
    return Check(name=name, status="passed", object=obj)


def is_judged_by_events(arrow: Arrow) -> bool:
    return bool(arrow.goal or (arrow.motion and motion_named(arrow.motion).type not in (Trajectory, Anchored)))


def _off_centre(arrow: Arrow, layer: Layer, plan: Plan) -> complex:
    return plan.point(*arrow.points[0]) - plan.point(layer.start.x, layer.start.y)


def _fault(arrow: Arrow, layer: Layer, solution: Solution, offset: complex) -> str | None:
    """Of the point that starts at `offset` from the layer's centre."""
    if layer.warp:
        return warp_fault(arrow, layer, solution)
    plan = solution.plan
    head = on_grid(*arrow.points[-1])
    rows = solution.tracks[layer.name](times := np.linspace(0, arrow.at[-1] if arrow.at else plan.seconds, 801))
    path = centres(rows, plan.aspect) + offset * (rows[:, SCALE] / layer.start.s - 1)
    arrow_path = path_of(layer.start, arrow.points, plan.aspect)
    fitted = layer.motion if isinstance(layer.motion, Fitted) else None
    if arrow.motion == "hold":
        return "moves, but its arrow holds it" if np.abs(path - path[0]).max() > TOLERANCE else None
    if np.abs(arrow_path - arrow_path[0]).max() > 0 and not np.ptp(rows, axis=0).any():
        return "never moves"
    if arrow.motion and not (fitted and arrow.motion in fitted.primitives):
        return f"does not move by {arrow.motion}, which its arrow names"
    if (container := entered_by(plan, layer, solution.tracks[layer.name])) and ends_at(
        plan, container, layer, arrow.points[-1]
    ):
        stays = container.bottomless or is_within(plan, container, path[-1])
        return None if stays else f"does not stay in the {container.name} at its arrow's head, {head}"
    # A law goes its own way from the tail to the head.
    lawful = fitted and any(LAWS[name].priors for name in fitted.primitives) and (arrow.motion or len(arrow_path) == 2)
    if (taken := taken_over(layer, solution)) is not None:
        last = fitted.states[-1] if fitted else layer.start
        arrived = np.abs(path[times <= taken + times[1]][-1] - arrow_path[-1]) <= TOLERANCE
        aimed = lawful and (arrived or abs(plan.point(last.x, last.y) - arrow_path[-1]) <= TOLERANCE)
        # It may rebound before it has visibly moved, so a plan's own first step says where it set out to.
        first = plan.point(fitted.states[1].x, fitted.states[1].y) - arrow_path[0] if fitted else None
        return (
            None
            if aimed or _sets_out(path, times <= taken, arrow_path, first)
            else f"does not set out toward the head, {head}"
        )
    # What shoves another along the ground keeps to its own level.
    ends = [
        arrow_path[-1],
        *[complex(arrow_path[-1].real, arrow_path[0].imag)]
        * (plan.scene.view == "side" and bool(struck_by(layer, solution))),
    ]
    if (miss := min(abs(path[-1] - end) for end in ends)) > TOLERANCE:
        return f"ends {miss:.0%} of the frame's height from the arrow's head, {head}"
    for t, point in zip(arrow.at or [], arrow.points, strict=False):
        if (
            abs(np.interp(t, times, path) - arrow_path[0] - plan.point(*np.subtract(point, arrow.points[0])))
            > TOLERANCE
        ):
            return f"is not at {on_grid(*point)} at {t:g} s, as its arrow says"
    for point in [] if lawful else arrow_path[1:-1]:
        if not len(near := np.flatnonzero(distance_to_segment(point, path[:-1], path[1:]) <= TOLERANCE)):
            bend = point - arrow_path[0] + plan.point(*arrow.points[0])
            return f"does not pass the arrow's bend at {on_grid(bend.real / plan.aspect, bend.imag)}"
        path = path[near[0] :]
    return None


def struck_by(layer: Layer, solution: Solution) -> set[str]:
    return {contact.other for contact in solution.contacts if contact.name == layer.name and contact.other}


def taken_over(layer: Layer, solution: Solution) -> float | None:
    """When physics takes over from the arrow: at a strike, or where the object leaves its surface and falls."""
    if layer.free_from >= solution.plan.seconds:
        return None
    if (
        isinstance(layer.motion, Fitted)
        and layer.free_from == layer.states[-1].t
        and solution.plan.scene.view != "side"
    ):
        return layer.free_from
    if hits := [contact.t for contact in solution.contacts if contact.name == layer.name and contact.other]:
        return min(hits[0], layer.free_from) if isinstance(layer.motion, Fitted) else hits[0]
    if solution.plan.scene.view == "ground" and layer.falls:
        return layer.free_from
    times = np.linspace(0, solution.plan.seconds, 401)
    y = solution.at(times)[layer.name][:, 1]
    fallen = times[y > y[0] + TOLERANCE / 2]
    return float(fallen[0]) if solution.plan.scene.view == "side" and len(fallen) else None


def _sets_out(path: np.ndarray, ordered: np.ndarray, arrow_path: np.ndarray, first: complex | None) -> bool:
    """Whether a path starts off forward, and keeps to the way or to the ground under it while it is `ordered`."""
    moved = path - path[0]
    before = path[ordered]
    heading = first or next(iter(moved[np.abs(moved) > TOLERANCE / 10]), 0j)
    along, position = route(arrow_path)
    level = np.real(arrow_path) + 1j * arrow_path[0].imag
    return any(
        dot(heading or 0j, course[1] - course[0]) > 0
        and (
            distance_to_segment(before[:, None], course[:-1], course[1:]).min(axis=1)
            <= TOLERANCE + STRAYING * np.abs(moved[ordered])
        ).all()
        for course in (arrow_path, position(np.linspace(0, along[-1], 60)), level)
    )


def matter_fault(arrow: Arrow, layer: Layer, solution: Solution) -> str | None:
    plan = solution.plan
    tail = plan.point(*arrow.points[0])
    head = plan.point(*arrow.points[-1])
    words = f"the arrow's head, {on_grid(*arrow.points[-1])}"
    if isinstance(layer.warp, Mesh) and layer.warp.handles:
        end = as_complex(solution.warps[layer.name].at(arrow.points[0], plan.seconds) * (plan.aspect, 1)).item()
        miss = abs(end - head)
        return f"ends {of_the_height(miss)} from {words}" if miss > MASS_TOLERANCE and layer.warp.height == 1 else None
    if not layer.matter:
        return None
    mass = solution.masses[layer.name]
    if mass.start >= plan.seconds:
        return "has not broken, spilt or splashed when the video ends"
    if isinstance(layer.matter, Shards) and not layer.matter.cut:
        where = centres(solution.tracks[layer.name](np.array([mass.start])), plan.aspect)[0]
        miss = abs(where - path_of(layer.start, arrow.points, plan.aspect)[-1])
        return f"breaks {of_the_height(miss)} from {words}" if miss > MASS_TOLERANCE else None
    if isinstance(layer.matter, Pour):
        landed = [pool for pool in mass.pools(plan.seconds) if pool.where != "vessel"]
        return None if landed else f"has poured nothing onto {words} when the video ends"
    if isinstance(layer.matter, Particles) and layer.matter.count:
        times = np.linspace(mass.start, plan.seconds, 9)[1:].tolist()
        pairs = [(mass.at(t - MOMENT), mass.at(t)) for t in times]
        steps = np.concatenate([(now.positions - before.positions)[now.opacities > 0] for before, now in pairs])
        steps = steps[steps != 0]
        head = plan.point(*layer.matter.arrow[1]) if head == tail else head
        if not len(steps) or np.median(dot(head - tail, steps)) <= 0:
            return "has no particles that go the arrow's way"
    return None
