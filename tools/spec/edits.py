"""What a person changed in `plan.json`, as data that outlives the plan that it was changed in."""

from collections.abc import Collection
from typing import Any

from pydantic import create_model

from ..motion.appearance import LayerImages
from ..motion.base import M, Model, Part, time_scaled
from ..motion.plan import Layer, Plan, Scene
from ..motion.solver import with_restitution

Changes = dict[str, Any]
"""New values by field, and inner patches for the parts that changed only in part."""
WHOLE = {"motion", "warp"}
"""Parts that are replaced whole."""
TIMED = {*WHOLE, "visible", "fade", "appearances", "backgrounds", "camera", "gravity", "slowing", "drag", "wind"}


class HandEdits(Model):
    """Objects go by the names of their masks, whatever their layers are now called."""

    plan: Changes = {}
    layers: dict[str, Changes] = {}
    names: dict[str, str] = {}
    deleted: list[str] = []
    added: list[Layer] = []
    order: list[str] = []

    def moves(self, name: str) -> bool:
        """Whether it is a person, and no arrow or request, that decided this object's motion."""
        return name in self.deleted or bool(WHOLE & self.layers.get(name, {}).keys())

    def of_look(self, name: str) -> Changes:
        return {key: value for key, value in self.layers.get(name, {}).items() if key in LayerImages.model_fields}

    def of_physics(self, name: str) -> Changes:
        return {key: value for key, value in self.layers.get(name, {}).items() if key not in LayerImages.model_fields}

    def after(self, before: Plan, edited: Plan) -> "HandEdits":
        """These, and the edits that turned `before` into `edited`."""
        objects = {layer: name for name, layer in self.names.items()}
        old = {one.name: one for one in before.renamed(objects).layers if one.name not in self.added_names}
        gone = {name: one for name, one in old.items() if self.names.get(name, name) not in edited.names}
        for layer in (one for one in edited.layers if one.name not in before.names):
            if name := next((name for name in gone if gone[name].appearances == layer.appearances), None):
                objects[layer.name] = gone.pop(name).name
        new = edited.renamed(objects)
        kept = [name for name in new.names if name in old]
        back = [name for name in self.deleted if name in new.names]
        layers = {name: merged(self.layers.get(name, {}), _changes(old[name], new.layer(name))) for name in kept}
        added = [one for one in new.layers if one.name not in (*old, *back)]
        reordered = self.order or added or kept != [name for name in old if name in kept]
        scenery = _changes(before.renamed(objects), new, {"scene", "camera", "border", "backgrounds", "occluders"})
        return HandEdits(
            plan=merged(self.plan, scenery),
            layers={name: patch for name, patch in layers.items() if patch},
            names={name: layer for layer, name in objects.items() if layer in edited.names and layer != name},
            deleted=[name for name in (*self.deleted, *gone) if name not in back],
            added=added,
            order=new.names if reordered else [],
        )

    def time_scaled(self, factor: float) -> "HandEdits":
        plan = _scaled(Plan, self.plan, factor) | {"scene": _scaled(Scene, self.plan.get("scene", {}), factor)}
        layers = {name: _scaled(Layer, changes, factor) for name, changes in self.layers.items()}
        added = [time_scaled(layer, factor) for layer in self.added]
        return self.replace(plan=plan, layers=layers, added=added)

    @property
    def added_names(self) -> list[str]:
        return [layer.name for layer in self.added]

    def arranged(self, plan: Plan) -> Plan:
        """With the layers, names and order that the person chose. Layers that they never saw keep their places."""
        layers = [one for one in plan.layers if one.name not in (*self.deleted, *self.added_names)] + self.added
        ranked = iter(sorted((one for one in layers if one.name in self.order), key=lambda x: self.order.index(x.name)))
        layers = [next(ranked) if one.name in self.order else one for one in layers]
        return plan.replace(layers=layers).renamed(self.names)


def with_typed_restitution(before: Plan, edited: Plan) -> Plan:
    """A restitution that was changed in a layer's material holds for its `bounce`, unless that was changed too."""
    for layer in (one for one in edited.layers if one.name in before.names):
        old = before.layer(layer.name)
        held = {getattr(one.motion, "parameters", {}).get("restitution") for one in (old, layer)}
        if layer.material.restitution != old.material.restitution and len(held) == 1:
            edited = with_restitution(edited, layer.name)
    return edited


def patched(part: M, patch: Changes) -> M:
    return type(part).model_validate(merged(part.model_dump(), patch)) if patch else part


def merged(old: Changes, new: Changes) -> Changes:
    inner = {key for key in new.keys() - WHOLE if isinstance(old.get(key), dict) and isinstance(new[key], dict)}
    return old | {key: merged(old[key], value) if key in inner else value for key, value in new.items()}


def _changes(old: Part, new: Part, among: Collection[str] | None = None) -> Changes:
    patch = {}
    for key in among or type(new).model_fields:
        if (before := getattr(old, key)) != (now := getattr(new, key)):
            inner = isinstance(before, Part) and isinstance(now, Part) and key not in WHOLE
            patch[key] = _changes(before, now) if inner else new.model_dump(mode="json", include={key})[key]
    return patch


def _scaled(kind: type[Part], changes: Changes, factor: float) -> Changes:
    """Each change is scaled in time as the field that it sets."""
    timed = {key: value for key, value in changes.items() if key in TIMED}
    fields: Changes = {key: (kind.model_fields[key].annotation, kind.model_fields[key]) for key in timed}
    return changes | time_scaled(create_model("Timed", **fields)(**timed), factor).model_dump(mode="json")
