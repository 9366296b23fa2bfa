"""The measurements of a run's plans."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np

from ...motion import Solution, solve
from ...motion.arrow_paths import path_of
from ...motion.plan import Fitted
from ...render.overlays import FOUND_INK, PLANNED_INK, label, trail, with_paths
from ...spec.arguments import GRID
from ...vision.images import encode, size_of
from ...workspace.accessors import arrows_of, image_of, masks_of, object_at_tail, plan_of
from ...workspace.artifacts import Keyframe, Masks, PlanVersion, Storyboard
from ...workspace.store import Workspace
from ...workspace.verdict import Check, failures
from ..findings import with_passes
from .anchors import can_stretch, is_held, off_its_pivot, stretching
from .arrows import check_arrow
from .collisions import hovering, through_a_surface, through_a_wall, through_each_other
from .intent import check_events, check_motion, check_positions
from .physics import against_its_law, gaining_energy, jumping, out_of_frame, too_quick
from .samples import Body, bodies_of, footprints_of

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
    found = []
    footprints = footprints_of(solution, bodies)
    for body, footprint in zip(bodies, footprints, strict=True):
        found += [off_its_pivot(body, solution), stretching(body, solution)]
        if body.layer.warp or body.layer.rides or (body.layer.matter and not body.layer.solid):
            continue
        parameters = solution.parameters[body.name]
        found += [
            through_a_surface(footprint) or through_a_wall(body),
            hovering(body, bodies, parameters.get("gravity"), heads.get(body.name)),
            gaining_energy(footprint, footprints) or against_its_law(body, solution.bends.get(body.name)),
            out_of_frame(body, body.name in in_view and body.name not in heads, body.name in heads),
        ]
        planned = isinstance(body.layer.motion, Fitted) and body.layer.free_from > solution.plan.seconds
        found.append(jumping(body) or (too_quick([body], parameters.get("period")) if planned else None))
    if simulated := [body for body in bodies if body.layer.free_from <= solution.plan.seconds]:
        found.append(too_quick(simulated))
    found += [through_each_other(one, other) for one, other in combinations(footprints, 2)]
    listed = [fault for name in CHECKS for fault in [one for one in found if one and one.name == name][:MOST_LISTED]]
    if not bodies:
        return [Check(name="layers", status="unchecked", detail="The plan has none, so nothing moves.")]
    return with_passes(_measured(solution, bodies), listed)


def _measured(solution: Solution, bodies: list[Body]) -> list[str]:
    """The checks that had something to look at."""
    scene = solution.plan.scene
    moving = [body.layer for body in bodies if body.moves and not body.layer.warp]
    fitted = any(isinstance(layer.motion, Fitted) for layer in moving)
    applies = dict.fromkeys(["law", "energy", "jumps", "in frame"], fitted) | {
        "surfaces": any(layer.collides(surface) for layer in moving for surface in scene.surfaces)
        or bool(moving and scene.containers),
        "overlaps": any(layer.collides(body.layer) for layer in moving for body in bodies if body.layer is not layer),
        "support": scene.view == "side" and scene.gravity != 0,
        "pace": bool(moving),
        "pivot": any(is_held(body.layer) for body in bodies),
        "stretch": any(can_stretch(body.layer) for body in bodies),
    }
    return [name for name in CHECKS if applies[name]]


def measure_plan(ws: Workspace, artifact: PlanVersion) -> list[Check]:
    """Arrows do not bind what the user has since edited by hand. Physics does."""
    edits = artifact.edits
    arrows = arrows_of(ws)
    solution = solve(plan := plan_of(ws, artifact))
    masks = {edits.names.get(name, name): mask for name, mask in masks_of(ws, ws.latest(Masks)).items()}
    by_hand = {edits.names.get(name, name) for name in [*edits.layers, *edits.deleted] if edits.moves(name)}
    checks = []
    heads = {}
    added = {
        one.arrow: one.object
        for one in artifact.motions
        if one.arrow and arrows[one.arrow - 1 :][:1] and arrows[one.arrow - 1].addition
    }
    for number, arrow in enumerate(arrows, 1):
        name = edits.names.get(added[number], added[number]) if number in added else object_at_tail(masks, arrow)
        if name in solution.tracks and name is not None:
            heads[name] = path_of(plan.layer(name).start, arrow.points, plan.aspect)[-1]
        if not artifact.edited_by_hand and name not in by_hand:
            checks.append(check_arrow(number, arrow, masks, solution, name))
    in_view = [] if artifact.edited_by_hand else _kept_in_view(ws)
    checks += check_plan(solution, heads, [name for name in in_view if name not in by_hand])
    checks += check_motion(solution)
    if not artifact.edited_by_hand:
        searched = any(one.launch for one in artifact.motions) or any(arrow.goal for arrow in arrows)
        checks += check_events(solution, by_hand, searched)
        states = storyboard.states if (storyboard := ws.latest(Storyboard)) else []
        checks += check_positions(solution, states, {*by_hand, *heads, *edits.names})
    for check in failures(checks):
        if artifact.edited_by_hand:
            check.advice = IN_THE_FILE.get(check.name, "Change its motion's states in plan.json.")
        check.picture = ws.store(encode(_drawn(ws, solution, check), ".jpg"), "fault.jpg")
    return checks


def _kept_in_view(ws: Workspace) -> list[str]:
    states = ws.need(Storyboard).states if ws.latest(Storyboard) else []
    leaving = {
        at.object for state in states for at in state.centres if min(at.x, at.y, GRID - at.x, GRID - at.y) < EDGE
    }
    return [at.object for at in states[-1].centres if at.object not in leaving] if len(states) > 1 else []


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
