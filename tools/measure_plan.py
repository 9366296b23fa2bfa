"""The measurements of a run's plans."""

import numpy as np

from .arguments import GRID
from .arrows import arrows_of
from .checks.arrows import check_arrow, object_at_tail
from .checks.faults import marks_of, plain
from .checks.plans import check_plan
from .keyframes import picture_of
from .motion import Solution, solve
from .motion.along_arrow import way_of
from .plans import plan_of
from .render.overlays import FOUND_INK, PLANNED_INK, label, trail, with_paths
from .segment import masks_of
from .storyboard import states_of
from .verdict import Check, failures
from .vision.images import encode, size_of
from .workspace import Artifact, Workspace

EDGE = 0.05 * GRID
"""A storyboard that puts a centre this near the frame's edge may mean it to leave."""


def measure_plan(ws: Workspace, artifact: Artifact) -> list[Check]:
    """Arrows do not bind what the user has since edited by hand. Physics does."""
    solution, arrows = solve(plan := plan_of(ws, artifact)), arrows_of(ws)
    masks = masks_of(ws, found) if arrows and (found := ws.latest("masks:0")) else {}
    checks, heads = [], {}
    for number, arrow in enumerate(arrows, 1):
        name = object_at_tail(masks, arrow)
        if name in solution.tracks and name is not None:
            heads[name] = way_of(plan.layer(name).start, arrow.points, plan.aspect)[-1]
        if not artifact.data.get("edited_by_hand") and name not in artifact.data.get("by_hand", []):
            checks.append(check_arrow(number, arrow, masks, solution))
    in_view = [] if artifact.data.get("edited_by_hand") else _kept_in_view(ws)
    checks += check_plan(solution, heads, [name for name in in_view if name not in artifact.data.get("by_hand", [])])
    for check in failures(checks):
        check.picture = ws.store(encode(_drawn(ws, solution, check), ".jpg"), "fault.jpg")
    return plain(checks)


def _kept_in_view(ws: Workspace) -> list[str]:
    states = states_of(ws) if ws.latest("storyboard") else []
    leaving = {
        at.object for state in states for at in state.centres if min(at.x, at.y, GRID - at.x, GRID - at.y) < EDGE
    }
    return [at.object for at in states[-1].centres if at.object not in leaving] if len(states) > 1 else []


def _drawn(ws: Workspace, solution: Solution, check: Check) -> np.ndarray:
    """The first keyframe with the surfaces or the arrow, the paths, and the outlines at the moment of the fault."""
    plan, marks = solution.plan, marks_of(check)
    paths = solution.at(np.linspace(0, plan.seconds, 81))
    picture = picture_of(ws, ws.need("keyframe:0", "generate_image"))
    shown = with_paths(picture, {name: rows for name, rows in paths.items() if name in (check.object, *marks)})
    lines = [(s.start, s.end) for s in plan.scene.surfaces] if marks else [arrow.points for arrow in arrows_of(ws)]
    for line in lines:
        trail(shown, np.multiply(line, size_of(shown)), PLANNED_INK)
    for corners in marks.values():
        closed = np.r_[corners, corners[:1]] * len(shown)
        trail(shown, np.column_stack([closed.real, closed.imag]), FOUND_INK)
    label(shown, f"{check.name}: outlines at {check.t:.2f} s" if marks else "white: the arrows", (0, 0))
    return shown
