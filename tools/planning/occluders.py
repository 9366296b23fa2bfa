"""The things that stay in the background and yet hide a mover, because they stand nearer."""

import cv2
import numpy as np

from ..motion.physics.forms import bases_of, form_of
from ..motion.plan import Layer, Plan
from ..motion.solving import Solution, solve
from ..motion.tracks import SCALE
from ..vision.masks import grown
from ..workspace.accessors import masks_of
from ..workspace.artifacts import Masks
from ..workspace.store import Workspace

UPRIGHT = 1.2
"""Height over width. What is flatter, and of no known kind, may be a mark on the ground."""
NEARER = 0.04
"""By this share of the mover's height, a foot must be lower in the picture to be nearer."""


def standing_nearer(ws: Workspace, plan: Plan) -> dict[str, list[str]]:
    """For each layer, the masks with no layer of their own that it passes behind."""
    found, masks = {name: [] for name in plan.names}, ws.current(Masks)
    from_above = plan.scene.view == "top" and ws.options.view == "top"
    if from_above or not masks or not masks.files.keys() - found.keys():
        return found
    pixels, solution = masks_of(ws, masks), solve(plan)
    scenery = {name: mask for name, mask in pixels.items() if name not in found}
    return found | {
        layer.name: _occluders(solution, layer, pixels[layer.name], scenery, set(masks.survey.kinds))
        for layer in plan.layers
        if layer.name in pixels and not layer.warp and solution.moves(layer.name)
    }


def _occluders(
    solution: Solution, layer: Layer, own: np.ndarray, scenery: dict[str, np.ndarray], known: set[str]
) -> list[str]:
    """`own` is the layer's mask. The `known` were recognised, and so are things that stand."""
    plan, times, found = solution.plan, np.linspace(0, solution.plan.seconds, 121), []
    rows, form, touched = solution.at(times)[layer.name], form_of(plan, layer), grown(own, 2)
    bases, half = bases_of(plan, layer, rows), form.breadth(1) / 2 * rows[:, SCALE] / plan.aspect
    ground, height = np.fmax(solution.ground(times)[layer.name], bases), form.breadth(1j) * rows[:, SCALE]
    for name, mask in scenery.items():
        x, y, across, down = cv2.boundingRect(mask.astype(np.uint8))
        left, right, top, foot = x / mask.shape[1], (x + across) / mask.shape[1], y / len(mask), (y + down) / len(mask)
        passing = (rows[:, 0] + half > left) & (rows[:, 0] - half < right) & (bases > top) & (bases - height < foot)
        # What it touches at the start may be what it stands on.
        stands = (name in known or down > UPRIGHT * across) and not (mask & touched).any()
        if stands and passing.any() and np.median((foot - ground - NEARER * height)[passing]) > 0:
            found.append(name)
    return found
