"""The measurements of a run's drafts. They read the rendered files, and hold them to the arrows and the plan."""

from dataclasses import replace

import numpy as np

from ...motion import Solution, solve
from ...motion.plan import Layer
from ...render.compositor import filmed
from ...render.occlusion import uncovered_by
from ...render.overlays import label, with_masks
from ...render.poses import lenses_of
from ...vision.images import encode, resized, size_of
from ...vision.masks import at_size
from ...workspace.accessors import arrows_of, picture_of, plan_of, read_mask
from ...workspace.arrows import object_at_tail
from ...workspace.artifacts import Draft, Keyframe, Masks, PlanVersion
from ...workspace.store import Workspace
from ...workspace.verdict import Check, failures
from .movers import arrival, trace, wholeness
from .scene import calm
from .stills import Figure, Stills, figure_of, stills_of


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
        figure, arrow = figure_of(plan.layer(name), mask, rows[name], size), arrows.get(name)
        checks += [
            arrow and arrival(stills, figure, arrow, solution),
            wholeness(stills, _unhidden(ws, figure, solution, stills), arrow),
            trace(stills, figure, photo) if steady else None,
        ]
    made = [check for check in checks if check]
    for check in failures(made):
        check.picture = ws.store(encode(_drawn(stills, check), ".jpg"), "fault.jpg")
    return made


def _unhidden(ws: Workspace, figure: Figure, solution: Solution, stills: Stills) -> Figure:
    """Without the parts that the plan puts behind a post or a container's wall."""
    size, places = size_of(figure.mask), list(figure.places)
    hiding, lenses = solution.hiding(stills.times)[figure.layer.name], lenses_of(solution, size, stills.times)
    for screen, hides in zip(solution.plan.screens, hiding.T, strict=True):
        clear = uncovered_by([screen.image], ws.root, size)
        assert clear is not None
        for still in np.flatnonzero(hides):
            places[still] = places[still] & (filmed(clear, lenses[still]) > 127)
    return replace(figure, places=places)


def _is_rigid(layer: Layer) -> bool:
    return len(layer.appearances) == 1 and not (layer.warp or layer.liquid)


def _drawn(stills: Stills, check: Check) -> np.ndarray:
    picture = stills.pictures[int(np.abs(stills.times - (check.t or 0)).argmin())]
    size = 2 * picture.shape[1], 2 * picture.shape[0]
    shown = with_masks(resized(picture, size), {name: at_size(mask, size) for name, mask in check.marks.items()})
    label(shown, f"{check.name}: {check.t:.2f} s", (0, 0))
    return shown
