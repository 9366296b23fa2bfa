"""Whether a plan does what the user's arrows ask."""

from itertools import pairwise

import numpy as np

from ...motion import Solution
from ...motion.anchored import Flow, Flutter, Hinge, Mesh, Spin, Swing, Warp
from ...motion.arrow_paths import path_of
from ...motion.curves import distance_to_segment, dot, reversals, route
from ...motion.laws.primitives import LAWS
from ...motion.matter import Particles, Pour, Shards
from ...motion.physics.colliders import bases_of
from ...motion.physics.containers import ends_at, entered_by, is_within
from ...motion.plan import Fitted, Layer
from ...motion.tracks import SCALE, centres, key_points
from ...motion.warps.deformation import fractions
from ...spec.arguments import on_grid
from ...spec.arrows import Arrow
from ...spec.motions import Anchored, Trajectory, motion_named
from ...workspace.verdict import Check
from .samples import of_the_height

TOLERANCE = 0.03
"""In frame heights."""
STRAYING = 0.15
"""How far a striker may be from its arrow, as a share of the distance that it has come."""
MASS_TOLERANCE = 0.04
"""In frame heights."""
MOMENT = 0.02
"""Seconds."""


def check_arrow(number: int, arrow: Arrow, solution: Solution, name: str | None) -> Check:
    """`name` is that of the object at its tail."""
    check = Check(name=f"arrow {number}")
    if name is None or name not in solution.tracks:
        detail = f"Nothing in the plan lies at its tail, {on_grid(*arrow.points[0])}."
        return check.replace(detail=detail, advice=f"Segment that object and fit arrow={number}.")
    layer = solution.plan.layer(name)
    advice = f"Fit it with arrow={number}."
    if fault := _matter_fault(arrow, layer, solution):
        advice = "Move its head."
    elif is_judged_by_events(arrow) or isinstance(layer.warp, Mesh) or LAWS["sampled"] in layer.laws:
        # Its events, or the other motions of its sequence, say where it goes.
        fault = None if solution.moves(name) else "never moves"
    elif layer.warp:
        fault = _warp_fault(arrow, layer, layer.warp, solution)
    else:
        # As an object grows or shrinks, either the point under the tail or its centre may keep to the arrow.
        tail = solution.plan.point(*arrow.points[0]) - solution.plan.point(layer.start.x, layer.start.y)
        fault = _path_fault(arrow, layer, solution, 0j) and _path_fault(arrow, layer, solution, tail)
    outcome = {"detail": f"{name} {fault}.", "advice": advice} if fault else {"status": "passed"}
    return check.replace(object=name, **outcome)


def is_judged_by_events(arrow: Arrow) -> bool:
    return bool(arrow.goal or (arrow.motion and motion_named(arrow.motion).type not in (Trajectory, Anchored)))


def _path_fault(arrow: Arrow, layer: Layer, solution: Solution, offset: complex) -> str | None:
    """Of the point that starts at `offset` from the layer's centre."""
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
    entered = entered_by(plan, layer, solution.tracks[layer.name])
    container = entered or next((one for one in plan.scene.containers if layer.name in one.catches), None)
    if container and ends_at(plan, container, layer, arrow.points[-1]):
        stays = entered and (container.bottomless or is_within(plan, container, path[-1]))
        return None if stays else f"does not stay in the {container.name} at its arrow's head, {head}"
    # A law goes its own way from the tail to the head.
    lawful = any(law.priors for law in layer.laws) and (arrow.motion or len(arrow_path) == 2)
    if (taken := taken_over(layer, solution)) is not None:
        keys = key_points(plan, layer)
        ends = np.r_[path[times <= taken + times[1]][-1], keys[-1]]
        aimed = lawful and np.abs(ends - arrow_path[-1]).min() <= TOLERANCE
        # It may rebound before it has visibly moved, so a plan's own first step says where it set out to.
        sets_out = aimed or _sets_out(path, times <= taken, arrow_path, keys[1] - arrow_path[0] if fitted else None)
        return None if sets_out else f"does not set out toward the head, {head}"
    miss = abs(path[-1] - arrow_path[-1])
    # What shoves another along the ground keeps to its own level.
    if plan.scene.view == "side" and struck_by(layer, solution):
        miss = min(miss, abs(path[-1] - complex(arrow_path[-1].real, arrow_path[0].imag)))
    if miss > TOLERANCE:
        return f"ends {of_the_height(miss)} from the arrow's head, {head}"
    shift = plan.point(*arrow.points[0]) - arrow_path[0]
    for t, point in zip(arrow.at or [], arrow.points, strict=False):
        if abs(np.interp(t, times, path) + shift - plan.point(*point)) > TOLERANCE:
            return f"is not at {on_grid(*point)} at {t:g} s, as its arrow says"
    for point in [] if lawful else arrow_path[1:-1]:
        if not len(near := np.flatnonzero(distance_to_segment(point, path[:-1], path[1:]) <= TOLERANCE)):
            return f"does not pass the arrow's bend at {on_grid(*fractions(point + shift, plan.aspect))}"
        path = path[near[0] :]
    return None


def struck_by(layer: Layer, solution: Solution) -> set[str]:
    return {contact.other for contact in solution.contacts if contact.name == layer.name and contact.other}


def taken_over(layer: Layer, solution: Solution) -> float | None:
    """When physics takes over from the arrow: at a strike, or where the object leaves its surface and falls."""
    if layer.free_from >= solution.plan.seconds:
        return None
    view = solution.plan.scene.view
    if layer.laws and layer.free_from == layer.states[-1].t and view != "side":
        return layer.free_from
    if hits := [contact.t for contact in solution.contacts if contact.name == layer.name and contact.other]:
        return min(hits[0], layer.free_from) if isinstance(layer.motion, Fitted) else hits[0]
    if view == "ground" and layer.falls:
        return layer.free_from
    times = np.linspace(0, solution.plan.seconds, 401)
    y = solution.at(times)[layer.name][:, 1]
    fallen = times[y > y[0] + TOLERANCE / 2]
    return float(fallen[0]) if view == "side" and len(fallen) else None


def _sets_out(path: np.ndarray, ordered: np.ndarray, arrow_path: np.ndarray, first: complex | None) -> bool:
    """Whether a path starts off forward, and keeps to the arrow or to the ground under it while it is `ordered`."""
    moved = path - path[0]
    heading = first or next(iter(moved[np.abs(moved) > TOLERANCE / 10]), 0j)
    along, position = route(arrow_path)
    level = np.real(arrow_path) + 1j * arrow_path[0].imag
    allowed = TOLERANCE + STRAYING * np.abs(moved[ordered])
    for course in (arrow_path, position(np.linspace(0, along[-1], 60)), level):
        gaps = distance_to_segment(path[ordered, None], course[:-1], course[1:]).min(axis=1)
        if dot(heading, course[1] - course[0]) > 0 and (gaps <= allowed).all():
            return True
    return False


def _warp_fault(arrow: Arrow, layer: Layer, warp: Warp, solution: Solution) -> str | None:
    plan = solution.plan
    if arrow.motion not in (None, warp.kind):
        return f"does not move by {arrow.motion}, which its arrow names"
    points = plan.points(arrow.points)
    if isinstance(warp, Flow | Flutter):
        blows = complex(*warp.wind) if isinstance(warp, Flutter) else np.diff(plan.points(warp.stream))[0]
        return None if max(dot(blows, points[1:] - points[0])) > 0 else "streams against its arrow"
    if (
        arrow.pivot
        and isinstance(warp, Hinge | Spin)
        and abs(plan.point(*arrow.pivot) - plan.point(*warp.pivot)) > 0.01
    ):
        return f"does not turn about its arrow's pivot, {on_grid(*arrow.pivot)}"
    # A collision takes the speed that would have brought it to the head.
    struck = isinstance(warp, Swing) and any(contact.name == layer.name for contact in solution.contacts)
    if arrow.turn is not None or isinstance(warp, Spin) or struck:
        return None if solution.moves(layer.name) else "never moves"
    path = solution.warps[layer.name].move(points[:1], np.linspace(0, plan.seconds, 801)[:, None])[:, 0]
    stops = [0, *reversals(points), len(points) - 1]
    # What is let go finds its own way after the first stroke.
    for before, stop in pairwise(stops if isinstance(warp, Hinge) else stops[:2]):
        gaps = np.abs(path - points[stop])
        # It keeps to its own arc, so it need only come nearer.
        if gaps.min() > max(TOLERANCE, 0.8 * abs(points[stop] - points[before])):
            place = f"the arrow's {'head' if stop == stops[-1] else 'bend'}, {on_grid(*arrow.points[stop])}"
            return f"stays {of_the_height(gaps.min())} from {place}, out of its reach"
        path = path[(gaps <= gaps.min() + TOLERANCE / 2).argmax() :]
    return None


def _matter_fault(arrow: Arrow, layer: Layer, solution: Solution) -> str | None:
    plan = solution.plan
    tail = plan.point(*arrow.points[0])
    head = plan.point(*arrow.points[-1])
    words = f"the arrow's head, {on_grid(*arrow.points[-1])}"
    if isinstance(layer.warp, Mesh) and layer.warp.handles:
        miss = abs(plan.points(solution.warps[layer.name].at(arrow.points[0], plan.seconds)).item() - head)
        return f"ends {of_the_height(miss)} from {words}" if miss > MASS_TOLERANCE and layer.warp.height == 1 else None
    if not layer.matter:
        return None
    mass = solution.masses[layer.name]
    if mass.start >= plan.seconds:
        return "has not broken, spilt or splashed when the video ends"
    if isinstance(layer.matter, Shards) and not layer.matter.cut:
        rows = solution.tracks[layer.name](np.array([mass.start]))
        short = path_of(layer.start, arrow.points, plan.aspect)[-1] - centres(rows, plan.aspect)[0]
        # A fall may end once the object's base is at the head.
        short -= 1j * np.clip(short.imag, 0, max(bases_of(plan, layer, rows)[0] + short.imag - head.imag, 0))
        miss = abs(short)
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
