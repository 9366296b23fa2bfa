"""Where a sketch's objects would go, by the planner itself, with no picture drawn and no artifact saved."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...tools.infer.completion import infer
from ...tools.motion.matter import Mass
from ...tools.motion.solver import solve
from ...tools.motion.tracks import OPACITY
from ...tools.planning.compile import compile_plan
from ...tools.spec.arrows import Arrow
from ...tools.spec.requests import MotionRequest
from ...tools.vision.masks import contours_of
from ...tools.workspace.accessors import plan_of
from ...tools.workspace.artifacts import Artifact, KeyState, PlanVersion, Storyboard
from ...tools.workspace.scene_spec import read_spec, requests_in_force
from ...tools.workspace.store import A, Workspace
from ..request import take_in
from .intake import staged
from .sketch import Sketch, arrows_by_owner, mask_at, owner_of

MOMENTS = 61
OUTLINE_POINTS = 48
PIECES = 60


@dataclass
class Rehearsal(Workspace):
    """Keeps new artifacts in memory."""

    known: dict[str, Any] = field(default_factory=dict)

    def add(self, artifact: A) -> A:
        made = artifact.model_copy(update={"id": f"{artifact.kind}-0{len(self.known)}", "inputs": {}})
        self.known[made.id], self.slots[made.slot] = made, made.id
        return made

    def get(self, artifact_id: str, kind: type[A] = Artifact) -> A:
        if artifact_id not in self.known:
            self.known[artifact_id] = super().get(artifact_id, kind)
        return self.known[artifact_id]


def ghosts_of(saved: Workspace, sketch: Sketch, name: str, arrow: Arrow, alone: bool) -> dict[str, Any]:
    """The motion with `arrow` on `name`, at even times. `alone` leaves the others out, and is the quicker."""
    ws = Rehearsal(saved.root, saved.options, saved.services, dict(saved.slots))
    arrows = arrows_by_owner(ws, sketch) | {name: arrow}
    if alone:
        arrows = {key: one for key, one in arrows.items() if owner_of(key) == owner_of(name)}
        arrows = arrows if len(arrows) > 1 else {name: _decided(ws, name, arrow)}
        objects = [one for one in sketch.objects if one.name == owner_of(name)]
        sketch = sketch.model_copy(update={"objects": objects, "camera": []})
        ws.slots = {slot: ws.slots[slot] for slot in ("keyframe:0", "scene") if slot in ws.slots}
    take_in(ws, staged(ws, sketch.model_copy(update={"arrows": list(arrows.values())})))
    storyboard = ws.current(Storyboard) or Storyboard(states=[KeyState(t=0, description="")], objects=[])
    # Alone, it keeps the view that all of them together gave.
    view = plan_of(saved, version).scene.view if alone and (version := saved.latest(PlanVersion)) else None
    ws.add(storyboard.model_copy(update={"view": view or (storyboard.view if storyboard.states[1:] else None)}))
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
                ghosts[one]["outlines"] = warp.at(_outline(mask_at(ws, source.mask)), times).round(4).tolist()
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
