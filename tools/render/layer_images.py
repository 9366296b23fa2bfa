"""The plan's images: the backgrounds, and how each object is drawn."""

from typing import Any

import cv2
import numpy as np

from ..errors import InputError
from ..infer.anchors import tether_of
from ..infer.matter import shows_no_ground, with_ledge
from ..infer.obstacles import occluders_in
from ..motion import Plan
from ..motion.anchored import Mesh, Wheel
from ..motion.appearance import Appearance, Background, Ground, LayerImages, Level, Liquid, Patch, Shadow
from ..motion.base import View
from ..motion.matter import Particles, Pour
from ..motion.physics.colliders import collider_of
from ..motion.plan import Fitted, Layer
from ..motion.warps.deformation import fractions
from ..planning.motions import milestones_of
from ..spec.arguments import GRID, Addition
from ..spec.edits import patched
from ..spec.motions import Drifting, Keyframed, Push
from ..spec.scene import Look, ObjectSpec, SceneSpec
from ..vision.anchors.rotors import wheels_in
from ..vision.images import as_bytes, encode, size_of
from ..vision.masks import centre_of
from ..workspace.accessors import appearance_of, image_of, masks_of, read_mask
from ..workspace.artifacts import Keyframe, Masks, Storyboard
from ..workspace.store import Workspace
from .clean_plate import Parts, anchored_images, cutout_alone, keyframe_layers
from .image_model import BACKGROUND
from .masses import FALL_SECONDS
from .sprites import image_in

FADE_SECONDS = 0.3


def with_images(ws: Workspace, plan: Plan, spec: SceneSpec) -> Plan:
    """The plan with its backgrounds, cut-outs and occluders, and with its layers as they were arranged by hand."""
    edits = spec.edits
    objects = [one for one in spec.objects if one.name in plan.names]
    backgrounds, images = _layer_images(ws, plan, objects)
    layers = [plan.layer(one.name).model_copy(update=dict(patched(one, edits.of_look(one.name)))) for one in images]
    layers = [with_ledge(ws, plan, layer) for layer in layers]
    backgrounds = plan.backgrounds if "backgrounds" in edits.plan else backgrounds
    occluders = plan.occluders if "occluders" in edits.plan else occluders_in(ws, plan, spec)
    plan = edits.arranged(
        plan.model_copy(update={"backgrounds": backgrounds, "occluders": occluders, "layers": layers})
    )
    # What the camera followed may have lost its arrow since. The shot then looks at its own x and y.
    plan.camera = [
        shot if shot.follow in plan.names else shot.model_copy(update={"follow": None}) for shot in plan.camera
    ]
    return plan


def _look_of(one: ObjectSpec, view: View) -> Look:
    # A far car is a shaded blob, and would be set rolling.
    ball = bool(one.look.ball) if one.self_propelled and view == "ground" else one.look.ball
    # The soft shadow of an object that has toppled would be a dark pool under a seesaw.
    pinned = one.pivot or (isinstance(one.motion, Push) and one.motion.pivot)
    return one.look.model_copy(
        update={"ball": ball, "shadow": one.look.shadow and not (pinned or isinstance(one.motion, Drifting))}
    )


def _is_free(plan: Plan, one: ObjectSpec) -> bool:
    """Whether its handles or its own motion take all of it away, and its shadow with it."""
    layer = plan.layer(one.name)
    return isinstance(layer.warp, Mesh) and (
        not layer.stays_anchored or bool(layer.warp.handles and not layer.warp.pins)
    )


def _flies(ws: Workspace, plan: Plan, name: str, shadow: Shadow | None) -> bool:
    """Whether it starts in the air, and nothing says where a ground is that its shadow could fall on."""
    layer = plan.layer(name)
    if not shadow or shadow.floor or shadow.cast or plan.scene.view == "top" or plan.scene.surfaces or layer.falls:
        return False
    mask = masks_of(ws, ws.current(Masks)).get(name)
    # What tips or is left to physics was taken to stand, so more must speak against that.
    stands = bool(layer.matter) or layer.free_from < plan.seconds
    return mask is not None and shows_no_ground(image_of(ws, ws.need(Keyframe)), mask, behind_too=stands)


def _moments(one: ObjectSpec, layer: Layer) -> dict[int, float]:
    """When it reaches each storyboard state that its milestones name."""
    if not isinstance(one.motion, Keyframed) or not isinstance(layer.motion, Fitted):
        return {}
    reached = zip(milestones_of(one, one.motion, one.rest), layer.states, strict=False)
    return {milestone.state: state.t for milestone, state in reached if milestone.state is not None}


def _layer_images(ws: Workspace, plan: Plan, objects: list[ObjectSpec]) -> tuple[list[Background], list[LayerImages]]:
    """The backgrounds, and each object's images from back to front."""
    looks = {one.name: _look_of(one, plan.scene.view) for one in objects}
    moments = {one.name: _moments(one, plan.layer(one.name)) for one in objects}
    added = {one.name: one.addition for one in objects if one.addition}
    held = {one.name: one.anchor for one in objects if one.anchor and not (one.addition or _is_free(plan, one))}
    side = plan.scene.view != "top"
    times = [state.t for state in ws.need(Storyboard).states]
    seen = {name: {} if name in added else _sightings(ws, name) for name in looks}
    order = _back_to_front(plan, looks)
    lifted = [name for name in order if 0 in seen[name] and (not looks[name].liquid or _drains(name, seen[name]))]
    fixed = {name for name in looks if looks[name].liquid} | {name for look in looks.values() for name in look.behind}
    background, attached = anchored_images(ws, plan, held)
    lifted = [name for name in lifted if name not in held]
    fixed = fixed | set(held)
    parts = {}
    tethers = {}
    for name in lifted:
        background, tethers[name] = tether_of(ws, plan, name, background)
    if lifted:
        still = {name for name in lifted if plan.layer(name).motion.kind == "fixed" and not looks[name].liquid}
        still = {name for name in still if not (plan.layer(name).rides or plan.layer(name).warp)}
        still = {name for name in still if not _morphs(ws, name) and looks[name].visible_until is None}
        vessels = [one.name for one in plan.layers if isinstance(one.matter, Pour) and one.matter.inside]
        background, parts = keyframe_layers(ws, ws.need(Masks), side, lifted, fixed, background, still, vessels)
    order = sorted(order, key=lambda name: _tier(plan.layer(name)))
    drawn = []
    # The shadows of a pile fall on one another, and would add up to black.
    darkness = round(Shadow().darkness * min(1, 2 / max(len(looks), 1) ** 0.5), 2)
    for name in order:
        look = looks[name]
        own_times = dict(enumerate(times)) | moments.get(name, {})
        if name in added:
            fields = _added(ws, added[name], plan.layer(name), look, darkness, side)
        elif name in held:
            fields = attached[name]
        elif look.liquid:
            fields = _liquid(ws, name, look, seen[name], own_times, parts.get(name))
        else:
            fields = _solid(ws, name, look, seen[name], own_times, parts.get(name), darkness, side)
            fields |= {"warp": plan.layer(name).warp, "ball": False} if plan.layer(name).warp else {}
            fields |= {"shadow": None} if _flies(ws, plan, name, fields["shadow"]) else {}
            fields["wheels"] = wheels_of(ws, plan.layer(name), seen[name][min(seen[name])])
        if look.visible_from is not None or look.visible_until is not None:
            start = fields.get("visible", [0])[0] if look.visible_from is None else look.visible_from
            fields["visible"] = start, look.visible_until or ws.options.seconds
            fields["fade"] = FADE_SECONDS
        hiding = [_occluder(ws, name, other) for other in look.behind if other not in looks]
        drawn.append(LayerImages(name=name, behind=hiding, tether=tethers.get(name), **fields))
    return _backgrounds(
        ws, background, [one for one in drawn if not (one.liquid or one.name in added)], fixed, times, side
    ), drawn


def _added(ws: Workspace, addition: Addition, layer: Layer, look: Look, darkness: float, side: bool) -> dict[str, Any]:
    appearance = appearance_of(ws, addition)
    fields: dict[str, Any] = {"appearances": [appearance], "warp": layer.warp, "squash": look.squash or 0.0}
    fields["ball"] = addition.like == "ball" if look.ball is None else look.ball
    if addition.is_solid and look.shadow:
        fields["shadow"] = Shadow(
            cast=None if side else _drop_shadow(ws, appearance), turns=not fields["ball"], darkness=darkness
        )
    return fields


def _drop_shadow(ws: Workspace, cutout: Patch) -> Patch:
    alpha = image_in(ws.root, cutout.image, 4)[..., 3]
    pad = max(alpha.shape) // 3 + 1
    light = 255 - 0.45 * cv2.GaussianBlur(np.pad(alpha, pad), (0, 0), pad / 4)
    grown = np.divide(size_of(light), size_of(alpha))
    width, height = (grown * cutout.size).round(6).tolist()
    x, y = (0.5 + (np.subtract(cutout.anchor, 0.5) - (0.04, 0.1)) / grown).round(6).tolist()
    return Patch(image=ws.store(encode(as_bytes(light)), "shadow.png"), size=(width, height), anchor=(x, y))


def _morphs(ws: Workspace, name: str) -> bool:
    """Whether an object changes its look between keyframes, and does not only move."""
    return any(_changes(ws, masks, name) for masks in _sightings(ws, name).values())


def _sightings(ws: Workspace, name: str) -> dict[int, Masks]:
    """The masks that hold the object, by state and in order."""
    found = {masks.state: masks for masks in ws.all_current(Masks)}
    states = len(ws.need(Storyboard).states)
    found = {state: masks for state, masks in found.items() if name in masks.files and state < states}
    if not found:
        raise InputError(f"{name} is not segmented in any keyframe. Call segment first.")
    return dict(sorted(found.items()))


def _changes(ws: Workspace, masks: Masks, name: str) -> bool:
    return name in ws.need(Keyframe, masks.state).changes


def _back_to_front(plan: Plan, looks: dict[str, Look]) -> list[str]:
    """What stands lower in the image is nearer, unless the director says otherwise."""
    waiting = sorted(looks, key=lambda name: collider_of(plan, plan.layer(name)).base)
    order = []
    while waiting:
        free = [name for name in waiting if not any(name in looks[other].behind for other in waiting)]
        if not free:
            raise InputError(f"Among {', '.join(waiting)}, `behind` goes round in a circle. Leave one of them out.")
        order.append(free[0])
        waiting.remove(free[0])
    return order


def _tier(layer: Layer) -> int:
    """What is painted on lies behind its brush. A rider is in front of its carrier, and particles in front of all."""
    painted = isinstance(layer.warp, Mesh) and bool(layer.warp.stain) and layer.stays_anchored
    return bool(layer.rides) + 2 * isinstance(layer.matter, Particles) - painted


def _occluder(ws: Workspace, name: str, other: str) -> str:
    if not (first := ws.current(Masks)) or other not in first.files:
        raise InputError(f"{name} cannot pass behind {other!r}. Segment that in the first keyframe.")
    return first.files[other]


def _solid(
    ws: Workspace,
    name: str,
    look: Look,
    seen: dict[int, Masks],
    times: dict[int, float],
    lifted: Parts | None,
    darkness: float,
    side: bool,
) -> dict[str, Any]:
    start, *later = seen
    shape = seen[start].shapes[name]
    parts = last = lifted or cutout_alone(ws, seen[start], name)
    appearances = [Appearance(**parts["cutout"])]
    for state in (state for state in later if _changes(ws, seen[state], name)):
        last = cutout_alone(ws, seen[state], name)
        scale = (seen[state].shapes[name].area / shape.area) ** 0.5
        appearances = _then(appearances, times, state, Appearance(**last["cutout"], scale=round(scale, 3)))
    ball = last["ball"] if look.ball is None else look.ball
    cast = parts["shadow"] if lifted or not side else None
    fields = {
        "appearances": appearances,
        "ground": lifted and Ground(**lifted["ground"], centre=(round(shape.x, 6), round(shape.y, 6))),
        "shadow": Shadow(cast=cast and Patch(**cast), turns=not parts["round"], darkness=darkness, floor=parts["floor"])
        if look.shadow
        else None,
        "reflection": parts.get("reflection") and Patch(**parts["reflection"]),
        "ball": ball,
        "squash": look.squash or 0.0,
    }
    if start > 0:
        fields |= {"visible": (max(times[start] - FADE_SECONDS, 1e-3), ws.options.seconds), "fade": FADE_SECONDS}
    return fields


def _then(keys: list, times: dict[int, float], state: int, key: Appearance | Background) -> list:
    """`keys` and a change into `key`, which lasts from the state before `state` until that one."""
    held = [keys[-1].model_copy(update={"t": times[state - 1]})] if keys[-1].t < times[state - 1] < times[state] else []
    return [*keys, *held, key.model_copy(update={"t": max(times[state], keys[-1].t + 1e-3)})]


def _drains(name: str, seen: dict[int, Masks]) -> bool:
    """Whether a liquid ever uncovers what was behind it. If not, it can stay in the background."""
    first, *later = (masks.shapes[name].area for masks in seen.values())
    return min(later, default=first) < 0.9 * first


def _liquid(
    ws: Workspace, name: str, look: Look, seen: dict[int, Masks], times: dict[int, float], lifted: Parts | None
) -> dict[str, Any]:
    start = next(iter(seen))
    boxes = {
        state: cv2.boundingRect(read_mask(ws, masks.masks[name]).astype(np.uint8)) for state, masks in seen.items()
    }
    fullest = min(boxes, key=lambda state: boxes[state][1])
    _, top, _, depth = boxes[fullest]
    heights = {state: max(1 - (box[1] - top) / depth, 0) for state, box in boxes.items()}
    levels = [Level(t=times[state], height=round(height, 3)) for state, height in heights.items()]
    if start > 0:
        falling = FALL_SECONDS * (look.liquid == "poured")
        levels.insert(
            0, Level(t=min(max(times[start - 1], falling), times[start] / 2 + times[start - 1] / 2), height=0)
        )

    cutout = Patch(**(lifted if lifted and fullest == 0 else cutout_alone(ws, seen[fullest], name))["cutout"])
    # The layer stands where the liquid is first seen, which is lower than the middle of its fullest state.
    first = seen[start].shapes[name]
    full = seen[fullest].shapes[name]
    anchor = np.add(cutout.anchor, np.subtract((first.x, first.y), (full.x, full.y)) / cutout.size).round(6)
    spout = round(full.x, 4) if look.spout_x is None else look.spout_x / GRID, look.spout_y / GRID
    fields = {
        "appearances": [Appearance(image=cutout.image, size=cutout.size, anchor=tuple(anchor))],
        "liquid": Liquid(levels=levels, spout=spout if look.liquid == "poured" else None),
    }
    if start == 0 and not lifted:
        fields |= {"visible": (1e-3, ws.options.seconds), "fade": FADE_SECONDS}
    return fields


def _backgrounds(
    ws: Workspace, first: str, solids: list[LayerImages], fixed: set[str], times: list[float], side: bool
) -> list[Background]:
    backgrounds = [Background(image=first)]
    for keyframe in ws.aside.all_current(Keyframe):
        if BACKGROUND not in keyframe.changes or (state := keyframe.state) >= len(times):
            continue
        masks = ws.current(Masks, state)
        there = [obj.name for obj in solids if masks and obj.name in masks.files]
        for obj in solids:
            start, end = obj.visible or (0, times[state])
            if obj.name not in there and start <= times[state] <= end:
                raise InputError(
                    f"{keyframe.id} becomes the background, so {obj.name} must be taken out of it. "
                    "Segment it there, or if it is gone by then, set its look.visible_until."
                )
        image = keyframe_layers(ws, masks, side, there, fixed)[0] if masks else ws.need(Keyframe, state).image
        backgrounds = _then(backgrounds, dict(enumerate(times)), state, Background(image=image))
    return backgrounds


def wheels_of(ws: Workspace, layer: Layer, masks: Masks) -> list[Wheel]:
    if (
        layer.loose
        or layer.falls
        or layer.matter
        or layer.rides
        or layer.warp
        or (isinstance(layer.motion, Fitted) and len({s.x for s in layer.states}) == 1)
    ):
        return []
    keyframe = ws.need(Keyframe, masks.state)
    file = masks.files[layer.name]

    def find() -> list[dict[str, Any]]:
        mask = read_mask(ws, file)
        return [
            Wheel(
                centre=fractions((ring.centre - centre_of(mask)) / len(mask), 1),
                radius=round(min(1.05 * ring.radius, 0.85 * ring.to_ground) / len(mask), 5),
                tyre=round(max(ring.to_ground, ring.radius) / len(mask), 5),
                tilt=ring.tilt,
            ).model_dump()
            for ring in wheels_in(image_of(ws, keyframe), mask)
        ]

    return [Wheel(**wheel) for wheel in ws.cached(["wheels", keyframe.image, file], find)]
