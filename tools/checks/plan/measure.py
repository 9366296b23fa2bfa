"""The measurements of a run's plans."""

import numpy as np

from ...motion import Solution, solve
from ...motion.along_arrow import way_of
from ...render.overlays import FOUND_INK, PLANNED_INK, label, trail, with_paths
from ...vision.images import encode, size_of
from ...workspace.accessors import arrows_of, masks_of, picture_of, plan_of
from ...workspace.arguments import GRID
from ...workspace.arrows import object_at_tail
from ...workspace.artifacts import Keyframe, Masks, PlanVersion, Storyboard
from ...workspace.store import Workspace
from ...workspace.verdict import Check, failures
from .arrows import check_arrow
from .report import check_plan

EDGE = 0.05 * GRID
"""A storyboard that puts a centre this near the frame's edge may mean it to leave."""
IN_THE_FILE = {
    "overlaps": "In plan.json, move their motions' states apart, or name one in the other's `passes`.",
    "surfaces": "In plan.json, move its states or the scene's `surfaces`, or leave it out of that surface's `under`.",
    "support": "In plan.json, add one of the scene's `surfaces` under it, or change its motion's `primitives`.",
}
"""Advice for someone who edits the plan, and calls no tool."""


def measure_plan(ws: Workspace, artifact: PlanVersion) -> list[Check]:
    """Arrows do not bind what the user has since edited by hand. Physics does."""
    edits, arrows = artifact.edits, arrows_of(ws)
    solution = solve(plan := plan_of(ws, artifact))
    masks = {edits.names.get(name, name): mask for name, mask in masks_of(ws, ws.latest(Masks)).items()}
    by_hand = {edits.names.get(name, name) for name in [*edits.layers, *edits.deleted] if edits.moves(name)}
    checks, heads = [], {}
    for number, arrow in enumerate(arrows, 1):
        name = object_at_tail(masks, arrow)
        if name in solution.tracks and name is not None:
            heads[name] = way_of(plan.layer(name).start, arrow.points, plan.aspect)[-1]
        if not artifact.edited_by_hand and name not in by_hand:
            checks.append(check_arrow(number, arrow, masks, solution))
    in_view = [] if artifact.edited_by_hand else _kept_in_view(ws)
    checks += check_plan(solution, heads, [name for name in in_view if name not in by_hand])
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
    plan, marks = solution.plan, check.marks
    paths = solution.at(np.linspace(0, plan.seconds, 81))
    picture = picture_of(ws, ws.need(Keyframe))
    shown = with_paths(picture, {name: rows for name, rows in paths.items() if name in (check.object, *marks)})
    lines = [(s.start, s.end) for s in plan.scene.surfaces] if marks else [arrow.points for arrow in arrows_of(ws)]
    for line in lines:
        trail(shown, np.multiply(line, size_of(shown)), PLANNED_INK)
    for corners in marks.values():
        closed = np.r_[corners, corners[:1]] * len(shown)
        trail(shown, np.column_stack([closed.real, closed.imag]), FOUND_INK)
    label(shown, f"{check.name}: outlines at {check.t:.2f} s" if marks else "white: the arrows", (0, 0))
    return shown
