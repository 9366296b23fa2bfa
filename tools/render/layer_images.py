"""The plan's images: the backgrounds, and how each object is drawn."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..infer.appearance import is_cut_at_its_anchor
from ..motion import Plan
from ..motion.anchored import Hinge, Mesh
from ..motion.appearance import Appearance, Background, Ground, LayerImages, Level, Liquid, Patch, Shadow
from ..motion.matter import Particles, Pour
from ..motion.physics.colliders import collider_of, penetration
from ..motion.plan import Fitted, Fixed, Layer
from ..planning.motions import milestones_of
from ..spec.arguments import GRID, Addition
from ..spec.edits import patched
from ..spec.motions import Keyframed
from ..spec.scene import ObjectSpec, SceneSpec
from ..vision.images import encode, size_of
from ..vision.masks import bounding_box
from ..vision.matting.extraction import even_shadow
from ..vision.matting.matte import Matte
from ..workspace.accessors import appearance_of, read_mask
from ..workspace.artifacts import Keyframe, Masks, Storyboard
from ..workspace.store import Workspace
from .cutouts import Parts, anchored_cutout, cutout_alone, keyframe_layers
from .image_model import BACKGROUND
from .masses import FALL_SECONDS
from .sprites import image_in

FADE_SECONDS = 0.3


@dataclass(frozen=True)
class Subject:
    """An object of the plan, and where it is seen."""

    asked: ObjectSpec
    layer: Layer
    seen: dict[int, Masks]
    """The masks that hold it, by storyboard state and in order. An added object has none."""
    times: dict[int, float]
    """When it reaches each state."""
    morphs: list[int]
    """The states in which its appearance changes."""
    is_anchored: bool
    """Whether it is cut out at its anchor, which leaves its shadow where it is."""

    @property
    def first(self) -> Masks:
        return self.seen[min(self.seen)]

    @property
    def is_lifted(self) -> bool:
        """Whether it leaves a hole in the first keyframe. A liquid that never drains can stay in the background."""
        if 0 not in self.seen or self.is_anchored:
            return False
        first, *later = (masks.shapes[self.layer.name].area for masks in self.seen.values())
        return not self.asked.look.liquid or min(later, default=first) < 0.9 * first

    @property
    def is_still(self) -> bool:
        layer = self.layer
        changes = layer.rides or layer.warp or self.morphs or self.asked.look.liquid or self.asked.look.visible_until
        return isinstance(layer.motion, Fixed) and not changes


def with_images(ws: Workspace, plan: Plan, spec: SceneSpec) -> Plan:
    """The plan with its backgrounds, cut-outs and occluders, and with its layers as they were arranged by hand."""
    edits = spec.edits
    subjects = [_subject(ws, one, plan.layer(one.name)) for one in spec.objects if one.name in plan.names]
    backgrounds, images = _layer_images(ws, plan, _back_to_front(plan, subjects), spec.backdrop)
    layers = [plan.layer(one.name).model_copy(update=dict(patched(one, edits.of_look(one.name)))) for one in images]
    backgrounds = plan.backgrounds if "backgrounds" in edits.plan else backgrounds
    occluders = plan.occluders if "occluders" in edits.plan else spec.occluders
    plan = plan.replace(backgrounds=backgrounds, occluders=occluders, layers=layers)
    plan = edits.arranged(plan)
    # What the camera followed may have lost its arrow since. The shot then looks at its own x and y.
    plan.camera = [shot if shot.follow in plan.names else shot.replace(follow=None) for shot in plan.camera]
    return plan


def _subject(ws: Workspace, one: ObjectSpec, layer: Layer) -> Subject:
    times = {number: state.t for number, state in enumerate(ws.need(Storyboard).states)}
    if one.addition:
        return Subject(one, layer, {}, times, [], is_anchored=False)
    found = sorted(ws.all_current(Masks), key=lambda masks: masks.state)
    if not (seen := {masks.state: masks for masks in found if one.name in masks.files and masks.state in times}):
        raise InputError(f"{one.name} is not segmented in any keyframe. Call segment first.")
    if isinstance(one.motion, Keyframed) and isinstance(layer.motion, Fitted):
        reached = zip(milestones_of(one, one.motion, one.rest), layer.states, strict=False)
        times |= {milestone.state: state.t for milestone, state in reached if milestone.state is not None}
    morphs = [state for state in seen if one.name in ws.need(Keyframe, state).changes]
    return Subject(one, layer, seen, times, morphs, is_cut_at_its_anchor(ws, one, layer))


def _back_to_front(plan: Plan, subjects: list[Subject]) -> list[Subject]:
    """What stands lower in the image is nearer, unless the director says otherwise."""
    colliders = {one.layer.name: collider_of(plan, one.layer) for one in subjects}
    bases = {name: collider.base for name, collider in colliders.items()}
    for name in (one.layer.name for one in subjects if one.asked.addition):
        # What is added within another object lies on it. Behind it, it would never be seen.
        own = colliders[name]
        around = [other.base for other in colliders.values() if penetration(own, other)[0] > own.reach]
        bases[name] = max([own.base, *around]) + 1e-6
    fixed = [bases[one.layer.name] for one in subjects if one.is_still]

    def depth(one: Subject) -> tuple[int, float, bool]:
        layer = one.layer
        # What flows is part of the background, and what is painted on lies behind its brush.
        # A rider is in front of its carrier, and particles are in front of all.
        painted = isinstance(layer.warp, Mesh) and bool(layer.warp.stain) and layer.stays_anchored
        tier = bool(layer.rides) + 2 * isinstance(layer.matter, Particles) - painted - 2 * layer.flows
        # A lid or a lever stands on no ground, and closes over what holds it.
        hinged = isinstance(layer.warp, Hinge)
        return tier, max([bases[layer.name], *fixed * hinged]), hinged

    waiting = {one.layer.name: one for one in sorted(subjects, key=depth)}
    order = []
    while waiting:
        hiding = {name for one in waiting.values() for name in one.asked.look.behind}
        if not (free := [name for name in waiting if name not in hiding]):
            raise InputError(f"Among {', '.join(waiting)}, `behind` goes round in a circle. Leave one of them out.")
        order.append(waiting.pop(free[0]))
    return order


def _layer_images(
    ws: Workspace, plan: Plan, subjects: list[Subject], background: str
) -> tuple[list[Background], list[LayerImages]]:
    side = plan.scene.view != "top"
    anchored = {}
    for one in sorted(subjects, key=lambda one: one.layer.flows):
        if one.is_anchored and one.asked.anchor:
            background, anchored[one.layer.name] = anchored_cutout(ws, background, one.layer, one.asked.anchor)
    fixed = {*anchored, *(name for one in subjects for name in one.asked.look.behind)}
    fixed |= {one.layer.name for one in subjects if one.asked.look.liquid}
    lifted = [one.layer.name for one in subjects if one.is_lifted]
    parts = {}
    if lifted:
        still = [one.layer.name for one in subjects if one.is_lifted and one.is_still]
        vessels = [one.name for one in plan.layers if isinstance(one.matter, Pour) and one.matter.inside]
        background, parts = keyframe_layers(ws, ws.need(Masks), background, side, lifted, fixed, still, vessels)
    drawn = []
    for one in subjects:
        name = one.layer.name
        look = one.asked.look
        if one.asked.addition:
            fields = _added(ws, plan, one, one.asked.addition)
        elif name in anchored:
            fields = {"appearances": [anchored[name]]}
        elif look.liquid:
            fields = _liquid(ws, one, parts.get(name))
        else:
            fields = _solid(ws, plan, one, parts.get(name))
        if look.visible_from is not None or look.visible_until is not None:
            start = fields.get("visible", [0])[0] if look.visible_from is None else look.visible_from
            fields |= {"visible": (start, look.visible_until or ws.options.seconds), "fade": FADE_SECONDS}
        behind = [_occluder(ws, name, other) for other in look.behind if other not in plan.names]
        drawn.append(LayerImages(name=name, behind=behind, tether=one.asked.tether, warp=one.layer.warp, **fields))
    solids = [images for images, one in zip(drawn, subjects, strict=True) if one.seen and not images.liquid]
    return _backgrounds(ws, background, solids, fixed, side), drawn


def _occluder(ws: Workspace, name: str, other: str) -> str:
    if not (first := ws.current(Masks)) or other not in first.files:
        raise InputError(f"{name} cannot pass behind {other!r}. Segment that in the first keyframe.")
    return first.files[other]


def _shadow(plan: Plan, one: ObjectSpec, cast: Patch | None, turns: bool, floor: float | None = None) -> Shadow | None:
    if one.look.shadow is False or not (cast or floor or one.soft_shadow):
        return None
    # The shadows of a pile fall on one another, and would add up to black.
    darkness = round(Shadow().darkness * min(1, 2 / len(plan.layers) ** 0.5), 2)
    return Shadow(cast=cast, turns=turns, darkness=darkness, floor=floor)


def _added(ws: Workspace, plan: Plan, one: Subject, addition: Addition) -> dict[str, Any]:
    look = one.asked.look
    cutout = appearance_of(ws, addition)
    cast = _drop_shadow(ws, cutout) if addition.is_solid and plan.scene.view == "top" else None
    shadow = _shadow(plan, one.asked, cast, turns=not look.ball) if addition.is_solid else None
    return {"appearances": [cutout], "ball": bool(look.ball), "shadow": shadow, "squash": look.squash or 0.0}


def _drop_shadow(ws: Workspace, cutout: Patch) -> Patch:
    pixels = image_in(ws.root, cutout.image, 4)
    light = even_shadow(Matte(pixels, np.s_[0:0, 0:0]), darkness=0.45).pixels
    grown = np.divide(size_of(light), size_of(pixels))
    width, height = (grown * cutout.size).round(6).tolist()
    x, y = (0.5 + (np.subtract(cutout.anchor, 0.5) - (0.04, 0.1)) / grown).round(6).tolist()
    return Patch(image=ws.store(encode(light), "shadow.png"), size=(width, height), anchor=(x, y))


def _solid(ws: Workspace, plan: Plan, one: Subject, lifted: Parts | None) -> dict[str, Any]:
    layer = one.layer
    start = one.first.state
    shape = one.first.shapes[layer.name]
    parts = lifted or cutout_alone(ws, one.first, layer.name)
    appearances = [Appearance(**dict(parts.cutout))]
    for state in (state for state in one.morphs if state > start):
        last = cutout_alone(ws, one.seen[state], layer.name)
        scale = (one.seen[state].shapes[layer.name].area / shape.area) ** 0.5
        appearances = _then(appearances, one.times, state, Appearance(**dict(last.cutout), scale=round(scale, 3)))
    cast = parts.shadow if lifted or plan.scene.view == "top" else None
    fields = {
        "appearances": appearances,
        "ground": parts.ground and Ground(**dict(parts.ground), centre=(round(shape.x, 6), round(shape.y, 6))),
        "shadow": _shadow(plan, one.asked, cast, not (parts.round or one.asked.look.ball), parts.floor),
        "reflection": parts.reflection,
        "ball": bool(one.asked.look.ball) and not layer.warp,
        "squash": one.asked.look.squash or 0.0,
        "wheels": one.asked.wheels,
    }
    if start > 0:
        fields |= {"visible": (max(one.times[start] - FADE_SECONDS, 1e-3), ws.options.seconds), "fade": FADE_SECONDS}
    return fields


def _then(keys: list, times: dict[int, float], state: int, key: Appearance | Background) -> list:
    """`keys` and a change into `key`, which lasts from the state before `state` until that one."""
    held = [keys[-1].replace(t=times[state - 1])] if keys[-1].t < times[state - 1] < times[state] else []
    return [*keys, *held, key.replace(t=max(times[state], keys[-1].t + 1e-3))]


def _liquid(ws: Workspace, one: Subject, lifted: Parts | None) -> dict[str, Any]:
    name = one.layer.name
    look = one.asked.look
    times = one.times
    boxes = {state: bounding_box(read_mask(ws, masks.masks[name])) for state, masks in one.seen.items()}
    fullest = min(boxes, key=lambda state: boxes[state][1])
    _, top, _, bottom = boxes[fullest]
    heights = {state: max((bottom - box[1]) / (bottom - top), 0) for state, box in boxes.items()}
    levels = [Level(t=times[state], height=round(height, 3)) for state, height in heights.items()]
    if (start := one.first.state) > 0:
        rises = max(times[start - 1], FALL_SECONDS * (look.liquid == "poured"))
        levels.insert(0, Level(t=min(rises, (times[start] + times[start - 1]) / 2), height=0))

    cutout = (lifted if lifted and fullest == 0 else cutout_alone(ws, one.seen[fullest], name)).cutout
    # The layer stands where the liquid is first seen, which is lower than the middle of its fullest state.
    first = one.first.shapes[name]
    full = one.seen[fullest].shapes[name]
    anchor = np.add(cutout.anchor, np.subtract((first.x, first.y), (full.x, full.y)) / cutout.size).round(6)
    spout = round(full.x, 4) if look.spout_x is None else look.spout_x / GRID, look.spout_y / GRID
    fields = {
        "appearances": [Appearance(image=cutout.image, size=cutout.size, anchor=tuple(anchor))],
        "liquid": Liquid(levels=levels, spout=spout if look.liquid == "poured" else None),
    }
    if start == 0 and not lifted:
        fields |= {"visible": (1e-3, ws.options.seconds), "fade": FADE_SECONDS}
    return fields


def _backgrounds(ws: Workspace, first: str, solids: list[LayerImages], fixed: set[str], side: bool) -> list[Background]:
    times = {number: state.t for number, state in enumerate(ws.need(Storyboard).states)}
    backgrounds = [Background(image=first)]
    for keyframe in ws.aside.all_current(Keyframe):
        if BACKGROUND not in keyframe.changes or (state := keyframe.state) not in times:
            continue
        masks = ws.current(Masks, state)
        there = [one.name for one in solids if masks and one.name in masks.files]
        for one in solids:
            start, end = one.visible or (0, times[state])
            if one.name not in there and start <= times[state] <= end:
                raise InputError(
                    f"{keyframe.id} becomes the background, so {one.name} must be taken out of it. "
                    "Segment it there, or if it is gone by then, set its look.visible_until."
                )
        image = ws.need(Keyframe, state).image
        image = keyframe_layers(ws, masks, image, side, there, fixed)[0] if masks else image
        backgrounds = _then(backgrounds, times, state, Background(image=image))
    return backgrounds
