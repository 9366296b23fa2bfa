"""Layer extraction for a keyframe, once for each set of masks: the clean plate, and each object's images."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ...prompts import prompt
from ..errors import InputError, PhyrprError
from ..infer.matter import with_mouth
from ..infer.obstacles import neighbours_of
from ..infer.selection import mask_for
from ..motion.anchored import Hinge, Mesh, pins_of
from ..motion.appearance import Appearance, Patch
from ..motion.base import Pair
from ..motion.curves import as_complex
from ..motion.plan import Layer, Plan
from ..spec.arguments import GRID, Target
from ..spec.motions import Anchor
from ..vision.colour import differing, relit
from ..vision.images import encode, read_image, resized, size_of
from ..vision.masks import bounding_box, dilate, disc, fraction_inside
from ..vision.matting.extraction import (
    ExcludedRegions,
    Matte,
    cut_out,
    even_shadow,
    extract_layers,
    soft_piece,
    taken_out,
)
from ..vision.matting.inpaint import RIM, inpaint
from ..vision.shapes import balls_among, circle_of, is_ball
from ..workspace.accessors import image_of, masks_of, patch_of, read_mask
from ..workspace.artifacts import CleanPlate, Keyframe, Masks, Storyboard
from ..workspace.store import Workspace
from .image_model import edited
from .sprites import load_sprite, stamp

Parts = dict[str, Any]
"""An object's `cutout`, `ground` and `shadow`, each a `Patch` or None, its `floor`, and if it is `round`, a `ball`."""
FILLED = "so the holes are filled from around them"


def keyframe_layers(
    ws: Workspace,
    masks: Masks,
    side: bool,
    names: list[str],
    fixed: Collection[str] = (),
    image: str | None = None,
    still: Collection[str] = (),
    vessels: Collection[str] = (),
) -> tuple[str, dict[str, Parts]]:
    """The keyframe's background without the objects `names`, and their parts.

    All that might move, but for `fixed`, is lifted at once and the rest put back. So another motion costs neither a
    new image nor the time, and a neighbour is not smeared into the hole. `image` stands in for the keyframe's.
    Those of `names` that are `still` uncover nothing, so the image model is not asked to remove them.
    `vessels` are lifted with their mouths.
    """
    keyframe = ws.need(Keyframe, masks.state)
    storyboard = ws.need(Storyboard)
    image = image or keyframe.image
    if not names:
        return image, {}
    shapes = masks.shapes
    movable = ({*storyboard.objects, *masks.others} - set(fixed) | set(names)) & set(shapes)
    movable = sorted(movable, key=lambda name: (shapes[name].y, name))
    empty = clean_plate(ws, masks, [name for name in movable if name not in still])
    targets = [masks.prompts.get(name) for name in movable]

    def lifted() -> tuple[str, list[Parts]]:
        picture = read_image(ws.path(image))
        everything = masks_of(ws, masks)
        chosen = [everything[name] for name in movable]
        plate = cleared(read_image(ws.path(empty)), picture, chosen) if empty else None
        wholes = [
            mask | with_mouth(mask) & ~np.any(chosen, axis=0) if name in vessels else mask
            for name, mask in zip(movable, chosen, strict=True)
        ]
        excluded = excluded_regions(ws, keyframe, targets, chosen)
        neighbours = neighbours_of(ws, keyframe, masks, movable)
        background, objects = extract_layers(picture, wholes, side, plate, excluded, neighbours)
        return ws.store(encode(background), "background.png"), [
            _parts(ws, mask, ball, **vars(pieces))
            for pieces, mask, ball in zip(objects, chosen, balls_among(picture, chosen), strict=True)
        ]

    mended = [target.model_dump(exclude={"name", "path"}) for target in targets if target and target.is_exact]
    key = ["lift", image, [masks.files[name] for name in movable], side, empty, mended, *sorted(vessels)]
    key += [masks.files[name] for name in sorted(masks.prompts.keys() - movable)]
    background, parts = ws.cached(key, lifted)
    parts = dict(zip(movable, parts, strict=True))

    def put_back() -> str:
        picture = read_image(ws.path(background))
        for kind, name in product(["ground", "cutout"], staying):
            size = size_of(picture)
            shape = shapes[name]
            sprite = load_sprite(ws.root, Patch(**parts[name][kind]), size)
            if laid := stamp(sprite, np.eye(2), np.multiply((shape.x, shape.y), size), 1, size):
                laid.cover(picture)
        return ws.store(encode(picture), "background.png")

    if staying := [name for name in movable if name not in names]:
        background = ws.cached(["put back", background, [masks.files[name] for name in staying]], put_back)
    return background, {name: parts[name] for name in names}


def cutout_alone(ws: Workspace, masks: Masks, name: str) -> Parts:
    """The parts of an object that leaves no hole, since its keyframe is not shown."""
    keyframe = ws.need(Keyframe, masks.state)

    def compute() -> Parts:
        image = image_of(ws, keyframe)
        mask = masks_of(ws, masks)[name]
        cutout = cut_out(image, mask)
        return _parts(ws, mask, is_ball(image, mask), cutout=cutout, shadow=even_shadow(cutout), ground=None)

    return ws.cached(["cut", keyframe.image, masks.files[name]], compute)


def _parts(ws: Workspace, mask: np.ndarray, ball: bool, floor: float | None = None, **pieces: Matte | None) -> Parts:
    patches = {kind: piece and patch_of(ws, piece, mask, kind).model_dump() for kind, piece in pieces.items()}
    return patches | {"ball": ball, "floor": floor, "round": ball or bool(circle_of(mask))}


def clean_plate(ws: Workspace, masks: Masks, names: list[str]) -> str | None:
    """The file that shows the keyframe of `masks` without `names`, in its light. None if there is none."""
    keyframe = ws.need(Keyframe, masks.state)
    given = ws.current(CleanPlate) if masks.state == 0 else None
    if not (given or (ws.services.draw and names)):
        return None

    def compute() -> str | None:
        image = image_of(ws, keyframe)
        everything = masks_of(ws, masks)
        chosen = [everything[name] for name in names]
        empty = read_image(ws.path(given.image)) if given else _painted(ws, keyframe, chosen)
        objects = np.any([*everything.values()], axis=0)
        empty = relit(resized(empty, keyframe.size), image, dilate(objects, 12))
        changed = differing(image, empty)
        left = [name for name in names if _remains(everything[name], changed)]
        elsewhere = fraction_inside(dilate(objects, 30) & ~dilate(objects, 6), changed) > 0.4
        if not given and (left or elsewhere):
            ws.services.note(f"The image model's empty scene shows {', '.join(left) or 'another scene'}, {FILLED}.")
            return None
        if elsewhere:
            ws.services.note("The background picture differs from the photo around the objects, so a seam may show.")
        if left:
            ws.services.note(f"The background picture still shows {', '.join(left)}, which is filled from around it.")
        return ws.store(encode(empty), "empty.png")

    try:
        return ws.cached(["empty", keyframe.image, given and given.image, [masks.files[n] for n in names]], compute)
    except PhyrprError as error:
        if given:
            raise
        ws.services.note(f"The image model gave no empty scene, {FILLED}. The next fit asks again. {error}")
        return None


def cleared(empty: np.ndarray, image: np.ndarray, masks: list[np.ndarray]) -> np.ndarray:
    """`empty` without those of the objects of `image` that it still shows."""
    changed = differing(image, empty)
    left = [mask for mask in masks if _remains(mask, changed)]
    return inpaint(empty, np.any(left, axis=0)) if left else empty


def _remains(mask: np.ndarray, changed: np.ndarray) -> bool:
    return fraction_inside(mask, changed) < 0.25


def _painted(ws: Workspace, keyframe: Keyframe, masks: list[np.ndarray]) -> np.ndarray:
    width, height = keyframe.size
    boxes = np.divide([bounding_box(mask) for mask in masks], (width, height, width, height))[:, [1, 0, 3, 2]]
    return edited(ws, keyframe, prompt("empty_scene", boxes=(GRID * boxes).round().astype(int).tolist()), "empty")


def excluded_regions(
    ws: Workspace, keyframe: Keyframe, targets: list[Target | None], masks: list[np.ndarray]
) -> ExcludedRegions:
    parts = [np.zeros_like(mask) for mask in masks]
    doubtful = np.zeros_like(masks[0])
    width, height = size_of(doubtful)
    for target, mask, part in zip(targets, masks, parts, strict=True):
        if not (target and target.is_exact):
            continue
        if target.mask or target.flows or not target.is_located:
            # Nothing says what a drawn outline leaves out.
            doubtful |= dilate(mask, RIM)
        elif target.from_arrow and target.box:
            left, top, right, bottom = target.box.in_pixels((width, height))
            (beyond := dilate(mask, 3))[top:bottom, left:right] = False
            doubtful |= beyond
        if target.exclude:
            with suppress(InputError):
                missing = mask_for(ws, keyframe, target.model_copy(update={"exclude": []})) & ~mask
                part |= dilate(~dilate(~missing, 1), 1)
            for spot in target.exclude:
                doubtful |= disc(mask.shape, (spot.x / GRID * width, spot.y / GRID * height), 1) & ~part
    return ExcludedRegions(parts, doubtful)


def anchored_images(ws: Workspace, plan: Plan, held: dict[str, Anchor]) -> tuple[str, dict[str, dict[str, Any]]]:
    """The first keyframe without the held objects, and each one's look. What flows is drawn over it, with no hole."""
    image = ws.need(Keyframe).image
    looks = {}
    for layer in sorted(map(plan.layer, held), key=lambda layer: layer.flows):
        door = isinstance(layer.warp, Hinge) and layer.warp.axis == "upright" and not layer.warp.ajar
        arguments = (
            image,
            held[layer.name].mask,
            ws.need(Masks).files[layer.name],
            _held_at(layer, held[layer.name]),
            door,
        )
        # Only the user's own will do: the image model is told of the segmented part, and would leave the stem.
        plate = clean_plate(ws, ws.need(Masks), [])
        image, patch = ws.cached(["lift held", *arguments, plate], partial(_cut_at_its_anchor, ws, *arguments, plate))
        looks[layer.name] = {"appearances": [Appearance(**patch)], "warp": layer.warp}
    return image, looks


def _held_at(layer: Layer, anchor: Anchor) -> list[Pair]:
    return pins_of(layer.warp) if layer.warp and not isinstance(layer.warp, Mesh) else [anchor.pivot]


def _cut_at_its_anchor(
    ws: Workspace, image: str, moving: str, segmented: str, pins: list[Pair], door: bool, plate: str | None
) -> tuple[str, dict[str, Any]]:
    picture = read_image(ws.path(image))
    mask = read_mask(ws, moving)
    if pins:
        behind = cleared(read_image(ws.path(plate)), picture, [mask]) if plate else None
        empty, piece = taken_out(picture, mask, as_complex(np.multiply(pins, size_of(mask))), door, behind)
        image = ws.store(encode(empty), "background.png")
    else:
        piece = soft_piece(picture, mask)
    return image, patch_of(ws, piece, read_mask(ws, segmented), "cutout").model_dump()
