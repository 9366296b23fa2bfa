"""Where the objects would go, by the planner itself, with no picture drawn and no artifact saved."""

from typing import Any

import numpy as np

from ...tools.infer.completion import infer
from ...tools.motion.masses.mass import Mass
from ...tools.motion.solver import solve
from ...tools.motion.tracks import OPACITY
from ...tools.planning.compile import compile_plan
from ...tools.spec.arrows import Arrow
from ...tools.spec.requests import MotionRequest
from ...tools.vision.masks import contours_of
from ...tools.workspace.accessors import plan_of, set_arrows
from ...tools.workspace.artifacts import KeyState, PlanVersion, Storyboard
from ...tools.workspace.scene_spec import read_spec, requests_in_force
from ...tools.workspace.store import Workspace
from ..request import planned_in_words, take_in
from .marking import checked, take_over
from .pending import Edited, adopt, arrows_by_owner, mask_at, on_show, owner_of

MOMENTS = 61
OUTLINE_POINTS = 48
PIECES = 60


def ghosts_of(saved: Workspace, name: str, arrow: Arrow, alone: bool) -> dict[str, Any]:
    """The motion with `arrow` on `name`, at even times. `alone` leaves the others out, and is the quicker."""
    edited = on_show(saved)
    arrows = arrows_by_owner(edited)
    if name not in arrows:
        take_over(edited, name)
    arrows[name] = checked(edited, arrow, arrows.get(name))
    ws = Edited(saved.root, saved.options, saved.services, dict(saved.slots))
    if alone:
        arrows = {key: one for key, one in arrows.items() if owner_of(key) == owner_of(name)}
        arrows = arrows if len(arrows) > 1 else {name: _decided(ws, name, arrow)}
        edited.masks.prompts = {key: one for key, one in edited.masks.prompts.items() if key == owner_of(name)}
        edited.scene.camera = []
        ws.slots = {slot: ws.slots[slot] for slot in ("keyframe:0", "scene") if slot in ws.slots}
    set_arrows(edited, list(arrows.values()))
    take_in(ws, adopt(ws, edited))
    storyboard = ws.current(Storyboard) or Storyboard(states=[KeyState(t=0, description="")], objects=[])
    # Alone, it keeps the view that all of them together gave.
    view = plan_of(saved, version).scene.view if alone and (version := saved.latest(PlanVersion)) else None
    ws.add(storyboard.model_copy(update={"view": view or (storyboard.view if planned_in_words(ws) else None)}))
    requests = [MotionRequest(object=one, arrow=number) for number, one in enumerate(arrows, 1) if owner_of(one) == one]
    spec = infer(ws, read_spec(ws, requests_in_force(ws, requests)))
    solution = solve(compile_plan(spec))
    times = np.linspace(0, spec.seconds, MOMENTS)
    ghosts: dict[str, Any] = {}
    for one, rows in solution.at(times).items():
        if one in spec.names and solution.moves(one):
            ghosts[one] = {"poses": rows[:, : OPACITY + 1].round(4).tolist()}
            source = spec.object(one).anchor or spec.object(one)
            if (warp := solution.warps.get(one)) and source.mask:
                ghosts[one]["outlines"] = warp.at(_outline(mask_at(ws.path(source.mask))), times).round(4).tolist()
            if mass := solution.masses.get(one):
                ghosts[one]["pieces"] = [_pieces(mass, t, spec.aspect) for t in times]
    return {"seconds": spec.seconds, "objects": ghosts}


def _decided(ws: Workspace, name: str, arrow: Arrow) -> Arrow:
    """Whether the thing is held somewhere is taken from the last plan, as finding that out is slow."""
    if not arrow.is_plain or arrow.pivot:
        return arrow
    layers = plan_of(ws, version).layers if (version := ws.latest(PlanVersion)) else []
    warp = next((layer.warp for layer in layers if layer.name == name), None)
    if arrow.hit is None and warp:
        if warp.kind == "mesh":
            return arrow.model_copy(update={"motion": "bend"})
        return arrow.model_copy(update={"motion": warp.kind, "pivot": getattr(warp, "pivot", None)})
    return arrow.model_copy(update={"hit": False})


def _pieces(mass: Mass, t: float, aspect: float) -> list[list[float]]:
    """Where some of its shards, particles or drops are."""
    pieces = mass.at(t)
    some = slice(None, None, max(1, len(pieces.positions) // PIECES))
    shown = pieces.positions[some][pieces.opacities[some] > 0.1]
    return np.column_stack([np.real(shown) / aspect, np.imag(shown)]).round(3).tolist()


def _outline(mask: np.ndarray) -> np.ndarray:
    ring = contours_of(mask)[0][:, 0]
    return (ring[:: max(1, len(ring) // OUTLINE_POINTS)] + 0.5) / mask.shape[::-1]
