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

    def still(name: str, changes: Changes) -> Changes:
        return _unchanged(changes, _asked_of(then, name, earlier.motions), _asked_of(ws, name, requests))

    asked = _asked_of_the_scene(then), _asked_of_the_scene(ws)
    return edits.replace(
        plan=_unchanged(edits.plan, *asked) | {"scene": _unchanged(edits.plan.get("scene", {}), *asked)},
        layers={name: kept for name, changes in edits.layers.items() if (kept := still(name, changes))},
        deleted=[name for name in edits.deleted if still(name, {"motion": None})],
    )


def _unchanged(changes: Changes, asked_then: dict[str, Any], asked_now: dict[str, Any]) -> Changes:
    return {key: value for key, value in changes.items() if asked_then.get(key) == asked_now.get(key)}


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
        "mass": (arrow and arrow.mass) or material.get("mass"),
        "material": (material.get("restitution"), material.get("friction")),
        "visible": (look.visible_from, look.visible_until),
        **look.model_dump(include={"ball", "squash", "shadow", "behind", "liquid"}),
    }


def _asked_of_the_scene(ws: Workspace) -> dict[str, Any]:
    storyboard = ws.latest(Storyboard)
    return dict(ws.latest(SceneSetup) or SceneSetup()) | {"view": storyboard and storyboard.view}
