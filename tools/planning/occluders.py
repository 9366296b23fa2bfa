"""The things that stay in the background, and yet hide what passes further away."""

from ..motion.plan import Occluder, Plan
from ..motion.solving import solve
from ..vision.images import size_of
from ..vision.masks import box_of, grown, holds
from ..workspace.accessors import masks_of, read_mask
from ..workspace.artifacts import Masks
from ..workspace.store import Workspace
from .kinds import steering_in
from .roles import roles_of

UPRIGHT, SLENDER = 1.2, 2.5
"""Heights over widths. What is less than upright, and of no known kind, may be a mark on the ground."""


def occluders_in(ws: Workspace, plan: Plan) -> list[Occluder]:
    """Of the masks that have no layer, and no place that the user chose."""
    masks, from_above = ws.current(Masks), plan.scene.view == "top" and ws.options.view == "top"
    if from_above or not masks or not (names := sorted(masks.files.keys() - {*plan.names, *roles_of(ws)})):
        return []
    pixels, solution, occluders = masks_of(ws, masks), solve(plan), []
    movers, ends = [name for name in plan.names if name in pixels and solution.moves(name)], solution.at(plan.seconds)
    known = steering_in(ws, plan) | masks.survey.kinds.keys()
    for name in names:
        left, top, right, foot = box_of(mask := pixels[name])
        shape, near = (foot - top) / (right - left), grown(mask, 2)
        if any((read_mask(ws, one.image) & mask).sum() > mask.sum() / 3 for one in plan.scene.containers):
            continue
        # A mover may stand on what it touches at the start, and must be seen where the arrow ends.
        met = any((near & pixels[one]).any() or holds(mask, tuple(ends[one][0, :2] * size_of(mask))) for one in movers)
        if shape > SLENDER or (not met and (shape > UPRIGHT or name in known)):
            occluders.append(Occluder(image=masks.files[name], floor=round(foot / len(mask), 4)))
    return occluders
