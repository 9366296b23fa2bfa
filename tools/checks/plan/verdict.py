"""The measurements of a run's plans."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from ...motion import Solution
from ...motion.anchored import Flow, Mesh, Sway
from ...motion.arrow_paths import path_of
from ...motion.plan import Fitted
from ...render.overlays import FOUND_INK, PLANNED_INK, label, trail, with_paths
from ...spec.arguments import GRID
from ...vision.images import encode, size_of
from ...workspace.accessors import arrows_of, image_of, masks_of, object_at_tail, solution_of
from ...workspace.artifacts import Keyframe, KeyState, Masks, PlanVersion, Storyboard
from ...workspace.store import Workspace
from ...workspace.verdict import Check, failures
from ..findings import with_passes
from .arrows import check_arrow
from .collisions import hovering, through_a_surface, through_a_wall, through_each_other
from .intent import check_events, check_motion, check_positions
from .physics import (
    against_its_law,
    gaining_energy,
    jumping,
    off_its_pivot,
    out_of_frame,
    stretching,
    swings,
    too_quick,
)
from .samples import Body, bodies_of

CHECKS = ("surfaces", "overlaps", "support", "law", "energy", "jumps", "in frame", "pace", "pivot", "stretch")
MOST_LISTED = 3
"""Of each kind. One cause can spoil a whole stack of objects."""
EDGE = 0.05 * GRID
"""A storyboard that puts a centre this near the frame's edge may mean it to leave."""
IN_THE_FILE = {
    "overlaps": "In plan.json, move their motions' states apart, or name one in the other's `passes`.",
    "surfaces": "In plan.json, move its states or the scene's `surfaces`, or leave it out of that surface's `under`.",
    "support": "In plan.json, add one of the scene's `surfaces` under it, or change its motion's `primitives`.",
}
"""Advice for someone who edits the plan, and calls no tool."""


def check_plan(solution: Solution, heads: Mapping[str, complex] = {}, in_view: Collection[str] = ()) -> list[Check]:
    """`heads` are where the user's arrows take objects. The storyboard keeps those of `in_view` in the frame."""
    bodies = bodies_of(solution)
    if not bodies:
        return [Check(name="layers", status="unchecked", detail="The plan has none, so nothing moves.")]
    found = []
    footprints = bodies
    if solution.from_above:  # Bodies meet on the ground, and not where the image shows them.
        flat = bodies_of(solution.from_above)
        footprints = [replace(one, pictured=body) for one, body in zip(flat, bodies, strict=True)]
    for body, footprint in zip(bodies, footprints, strict=True):
        found += [off_its_pivot(body), stretching(body)]
        if body.layer.stays_anchored or body.layer.rides or (body.layer.matter and not body.layer.solid):
            continue
        found += [
            through_a_surface(footprint) or through_a_wall(body),
            hovering(body, bodies, heads.get(body.name)),
            gaining_energy(footprint, footprints) or against_its_law(body),
            out_of_frame(body, body.name in in_view and body.name not in heads, body.name in heads),
        ]
        planned = isinstance(body.layer.motion, Fitted) and body.layer.free_from > solution.plan.seconds
        found.append(
            jumping(body) or (too_quick([body], solution.parameters[body.name].get("period")) if planned else None)
        )
    if simulated := [body for body in bodies if body.layer.free_from <= solution.plan.seconds]:
        found.append(too_quick(simulated))
    found += [through_each_other(one, other) for one, other in combinations(footprints, 2)]
    listed = [fault for name in CHECKS for fault in [one for one in found if one and one.name == name][:MOST_LISTED]]
    return with_passes(_measured(solution, bodies), listed)


def _measured(solution: Solution, bodies: list[Body]) -> list[str]:
    """The checks that had something to look at."""
    scene = solution.plan.scene
    layers = solution.plan.layers
    moving = [body.layer for body in bodies if body.moves and not body.layer.stays_anchored]
    fitted = any(isinstance(layer.motion, Fitted) for layer in moving)
    applies = dict.fromkeys(["law", "energy", "jumps", "in frame"], fitted) | {
        "surfaces": any(layer.collides(surface) for layer in moving for surface in scene.surfaces)
        or bool(moving and scene.containers),
        "overlaps": any(layer.collides(other) for layer in moving for other in layers if other is not layer),
        "support": scene.view == "side" and scene.gravity != 0,
        "pace": bool(moving),
        "pivot": any(swings(one) or (one.warp and not isinstance(one.warp, Flow | Mesh)) for one in layers),
        "stretch": any((swings(one) and one.tether) or isinstance(one.warp, Sway) for one in layers),
    }
    return [name for name in CHECKS if applies[name]]


def measure_plan(ws: Workspace, artifact: PlanVersion) -> list[Check]:
    """Arrows do not bind what the user has since edited by hand. Physics does."""
    edits = artifact.edits
    arrows = arrows_of(ws)
    solution = solution_of(ws, artifact)
    plan = solution.plan
    masks = masks_of(ws, ws.latest(Masks))
    by_hand = {edits.names.get(name, name) for name in [*edits.layers, *edits.deleted] if edits.moves(name)}
    checks = []
    heads = {}
    followers = {one.arrow: one.object for one in artifact.motions}
    for number, arrow in enumerate(arrows, 1):
        name = followers.get(number) if arrow.addition else object_at_tail(masks, arrow)
        name = name and edits.names.get(name, name)
        if name in solution.tracks and name is not None:
            heads[name] = path_of(plan.layer(name).start, arrow.points, plan.aspect)[-1]
        if not artifact.edited_by_hand and name not in by_hand:
            checks.append(check_arrow(number, arrow, solution, name))
    states = storyboard.states if (storyboard := ws.latest(Storyboard)) and not artifact.edited_by_hand else []
    checks += check_plan(solution, heads, _kept_in_view(states) - by_hand)
    checks += check_motion(solution)
    if not artifact.edited_by_hand:
        searched = any(one.launch for one in artifact.motions) or any(arrow.goal for arrow in arrows)
        checks += check_events(solution, by_hand, searched)
        checks += check_positions(solution, states, {*by_hand, *heads, *edits.names})
    for check in failures(checks):
        if artifact.edited_by_hand:
            check.advice = IN_THE_FILE.get(check.name, "Change its motion's states in plan.json.")
        check.picture = ws.store(encode(_drawn(ws, solution, check), ".jpg"), "fault.jpg")
    return checks


def _kept_in_view(states: list[KeyState]) -> set[str]:
    centres = [at for state in states for at in state.centres]
    leaving = {at.object for at in centres if min(at.x, at.y, GRID - at.x, GRID - at.y) < EDGE}
    return {at.object for at in states[-1].centres} - leaving if len(states) > 1 else set()


def _drawn(ws: Workspace, solution: Solution, check: Check) -> np.ndarray:
    """The first keyframe with the surfaces or the arrow, the paths, and the outlines at the moment of the fault."""
    plan = solution.plan
    marks = check.marks
    paths = solution.at(np.linspace(0, plan.seconds, 81))
    image = image_of(ws, ws.need(Keyframe))
    shown = with_paths(image, {name: rows for name, rows in paths.items() if name in (check.object, *marks)})
    lines = [(s.start, s.end) for s in plan.scene.surfaces] if marks else [arrow.points for arrow in arrows_of(ws)]
    for line in lines:
        trail(shown, np.multiply(line, size_of(shown)), PLANNED_INK)
    for corners in marks.values():
        closed = np.r_[corners, corners[:1]] * len(shown)
        trail(shown, np.column_stack([closed.real, closed.imag]), FOUND_INK)
    label(shown, f"{check.name}: outlines at {check.t:.2f} s" if marks else "white: the arrows", (0, 0))
    return shown
