"""The measurements of a run's drafts. They read the rendered files, and hold them to the arrows and the plan."""

import numpy as np

from ...motion import solve
from ...motion.physics.containers import entered_by
from ...motion.plan import Layer
from ...render.overlays import label, with_masks
from ...vision.images import encode, resized, size_of
from ...vision.masks import at_size
from ...workspace.accessors import arrows_of, picture_of, plan_of, read_mask
from ...workspace.arrows import object_at_tail
from ...workspace.artifacts import Draft, Keyframe, Masks, PlanVersion
from ...workspace.store import Workspace
from ...workspace.verdict import Check, failures
from .movers import arrival, trace, wholeness
from .scene import calm
from .stills import Stills, figure_of, stills_of


def measure_draft(ws: Workspace, draft: Draft) -> list[Check]:
    """What was edited by hand is drawn as its editor wishes, so only the scene around it is measured."""
    version, masks, plan = ws.source(draft, PlanVersion), ws.latest(Masks), plan_of(ws, draft)
    if not (version and masks and plan.layers):
        return []
    solution, stills = solve(plan), stills_of(ws, draft)
    size, rows, edits = size_of(stills.pictures[0]), solution.on_screen(stills.times), version.edits
    steady = not plan.camera and len(plan.backgrounds) == 1 and "backgrounds" not in edits.plan
    files = {edits.names.get(name, name): file for name, file in masks.files.items() if name not in edits.layers}
    asked = {edits.names.get(motion.object, motion.object) for motion in version.motions}
    movers = [layer for layer in plan.layers if layer.name in asked & set(files) and _is_rigid(layer)]
    pixels = {layer.name: read_mask(ws, files[layer.name]) for layer in movers if solution.moves(layer.name)}
    arrows = {} if version.edited_by_hand else {object_at_tail(pixels, one): one for one in arrows_of(ws)}
    photo = resized(picture_of(ws, ws.need(Keyframe)), size)
    checks = [calm(stills) if steady and not any(layer.liquid for layer in plan.layers) else None]
    for name, mask in pixels.items():
        contained = bool(entered_by(plan, plan.layer(name), solution.tracks[name]))
        figure, arrow = figure_of(plan.layer(name), mask, rows[name], size, contained), arrows.get(name)
        checks += [
            arrow and arrival(stills, figure, arrow, solution),
            wholeness(stills, figure, arrow),
            trace(stills, figure, photo) if steady else None,
        ]
    made = [check for check in checks if check]
    for check in failures(made):
        check.picture = ws.store(encode(_drawn(stills, check), ".jpg"), "fault.jpg")
    return made


def _is_rigid(layer: Layer) -> bool:
    return len(layer.appearances) == 1 and not (layer.warp or layer.liquid)


def _drawn(stills: Stills, check: Check) -> np.ndarray:
    picture = stills.pictures[int(np.abs(stills.times - (check.t or 0)).argmin())]
    size = 2 * picture.shape[1], 2 * picture.shape[0]
    shown = with_masks(resized(picture, size), {name: at_size(mask, size) for name, mask in check.marks.items()})
    label(shown, f"{check.name}: {check.t:.2f} s", (0, 0))
    return shown
