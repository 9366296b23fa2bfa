"""Which of a person's edits stand when the plan is made again: each does, until its own part is asked for anew."""

from dataclasses import replace
from typing import Any

from ..spec.edits import Changes, HandEdits
from ..spec.requests import MotionRequest
from ..spec.scene import Look
from .artifacts import Arrows, Masks, PlanVersion, SceneSetup, Storyboard
from .store import Workspace

IMAGES = ("appearances", "ground", "outline", "reflection", "tether", "wheels")


def edits_that_stand(ws: Workspace, requests: list[MotionRequest]) -> HandEdits:
    if not (earlier := ws.latest(PlanVersion)) or (edits := earlier.edits) == HandEdits():
        return HandEdits()
    then = replace(ws.aside, slots={slot: source for slot, source in earlier.inputs.items() if source})
    if then.slots.get("keyframe:0") not in (None, ws.slots["keyframe:0"]):
        return HandEdits()

    def lapsed(name: str) -> set[str]:
        old = _asked_of(then, name, earlier.motions)
        new = _asked_of(ws, name, requests)
        return {key for key in old if old[key] != new[key]}

    old = _asked_of_the_scene(then)
    new = _asked_of_the_scene(ws)
    plan, scene = (
        _without(one, {k for k in old if old[k] != new[k]}) for one in (edits.plan, edits.plan.get("scene", {}))
    )
    return edits.replace(
        plan=plan | {"scene": scene},
        layers={name: kept for name, one in edits.layers.items() if (kept := _without(one, lapsed(name)))},
        deleted=[name for name in edits.deleted if "motion" not in lapsed(name)],
    )


def _without(changes: Changes, keys: set[str]) -> Changes:
    return {key: value for key, value in changes.items() if key not in keys}


def _asked_of(ws: Workspace, name: str, requests: list[MotionRequest]) -> dict[str, Any]:
    """For each field of a layer, the requests that decide it."""
    own = [request for request in requests if request.object == name]
    number = next((request.arrow for request in own if request.arrow), None)
    masks = [ws.get(source, Masks).masks.get(name) for slot, source in sorted(ws.slots.items()) if "masks:" in slot]
    arrows = ws.latest(Arrows)
    masks = list(filter(None, masks))
    arrow = arrows.arrows[number - 1] if arrows and number else None
    material = (ws.latest(SceneSetup) or SceneSetup()).materials.get(name, {})
    look = next((request.look for request in own if request.look), Look())
    motion = [request.model_dump(exclude={"arrow", "look"}) for request in own], arrow, not arrow and masks
    return dict.fromkeys(IMAGES, masks) | {
        "motion": motion,
        "warp": motion,
        "mass": material.get("mass"),
        "material": (material.get("restitution"), material.get("friction")),
        "visible": (look.visible_from, look.visible_until),
        **look.model_dump(include={"ball", "squash", "shadow", "behind", "liquid"}),
    }


def _asked_of_the_scene(ws: Workspace) -> dict[str, Any]:
    storyboard = ws.latest(Storyboard)
    return dict(ws.latest(SceneSetup) or SceneSetup()) | {"view": storyboard and storyboard.view}
