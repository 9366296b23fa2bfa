"""Keeping what a person changed in `plan.json` when the plan is made again."""

import hashlib
from collections.abc import Mapping
from typing import Any

from .motion import Plan
from .plans import plan_of
from .workspace import Workspace

SCENE = ""
"""The key of the scene and camera among the layers' names, which are never empty."""
BACKDROP = "\n"
"""Likewise, of the backgrounds."""


class HandEdits:
    """A part that differs from what `fit_primitive` made stays so, until that part is asked for differently."""

    def __init__(
        self, ws: Workspace, motions: Mapping[str, Any], arrows: Mapping[str, Any], seen: Mapping[str, Any]
    ) -> None:
        self.requests = {
            name: _digest(motion.model_dump(exclude={"arrow"}), arrows.get(name), seen[name], _material(ws, name))
            for name, motion in motions.items()
        }
        self.requests[SCENE] = _digest(ws.slots.get("scene"), ws.need("storyboard", "write_storyboard").data["view"])
        self.requests[BACKDROP] = _digest(ws.slots["keyframe:0"])
        earlier = ws.latest("plan")
        self.made: dict[str, list[str]] = earlier.data.get("made", {}) if earlier else {}
        plan = plan_of(ws, earlier) if earlier else None
        self.backgrounds = plan and plan.backgrounds
        self.edited = [
            name
            for name, digest in (_parts(plan) if plan else {}).items()
            if name in self.made and self.made[name][0] == self.requests.get(name) and self.made[name][1] != digest
        ]
        self.layers = {name: plan.layer(name) for name in self.edited if plan and name not in (SCENE, BACKDROP)}
        self.added = [
            one for one in (plan.layers if plan and self.made else []) if one.name not in {*self.made, *motions}
        ]
        self.scene = {"scene": plan.scene, "camera": plan.camera} if plan and SCENE in self.edited else {}

    def applied(self, plan: Plan, dressed: bool = False) -> Plan:
        # A layer's shadow and its patch of ground belong to the background that they were lifted from.
        lifted = () if plan.backgrounds == self.backgrounds else ("ground", "shadow")
        layers = [
            self.layers.get(layer.name, layer).model_copy(update={key: getattr(layer, key) for key in lifted})
            for layer in plan.layers
        ]
        if not dressed:
            return plan.model_copy(update={"layers": layers, **self.scene})
        backgrounds = self.backgrounds if BACKDROP in self.edited else plan.backgrounds
        return plan.model_copy(update={"layers": layers + self.added, "backgrounds": backgrounds})

    def record(self, plan: Plan) -> dict[str, Any]:
        """For the plan's artifact: what was asked for and made of each part, and the layers that are a person's."""
        made = {name: [self.requests[name], digest] for name, digest in _parts(plan).items() if name in self.requests}
        return {
            "made": made | {name: self.made[name] for name in self.edited},
            "by_hand": [*self.layers, *(layer.name for layer in self.added)],
        }


def _material(ws: Workspace, name: str) -> object:
    return scene.data["materials"].get(name) if (scene := ws.latest("scene")) else None


def _parts(plan: Plan) -> dict[str, str]:
    # Through JSON, so that a plan in memory and the same one read back agree.
    plan = Plan.model_validate_json(plan.model_dump_json())
    return {layer.name: _digest(layer) for layer in plan.layers} | {
        SCENE: _digest(plan.scene, plan.camera),
        BACKDROP: _digest(plan.backgrounds),
    }


def _digest(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:12]
