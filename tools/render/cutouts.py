"""Cutting objects out of a keyframe, once for each set of masks: the background, and each object's images."""

from collections.abc import Collection
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from pydantic import BaseModel

from ..errors import InputError
from ..infer.matter import with_mouth
from ..infer.obstacles import neighbours_of
from ..infer.selection import mask_for
from ..motion.anchored import Hinge, Mesh, Spin, pins_of
from ..motion.appearance import Appearance, Patch
from ..motion.curves import as_complex
from ..motion.plan import Layer
from ..spec.arguments import GRID, Target
from ..spec.motions import Anchor
from ..vision.images import encode, read_image, size_of
from ..vision.masks import dilate, disc, opened
from ..vision.matting.extraction import (
    ExcludedRegions,
    Lifted,
    cut_out,
    even_shadow,
    extract_layers,
    soft_piece,
    taken_out,
)
from ..vision.matting.inpaint import RIM
from ..vision.matting.matte import Matte, within_its_circle
from ..vision.shapes import circle_of
from ..workspace.accessors import image_of, patch_of, read_mask
from ..workspace.artifacts import Keyframe, Masks, Storyboard
from ..workspace.store import Workspace
from .clean_plate import clean_plate, cleared
from .sprites import Placed, load_sprite, stamp


class Parts(BaseModel):
    """An object's stored images, as in `Lifted`, and its shape."""

    cutout: Patch
    ground: Patch | None = None
    shadow: Patch | None = None
    reflection: Patch | None = None
    floor: float | None = None
    round: bool


def keyframe_layers(
    ws: Workspace,
    masks: Masks,
    image: str,
    side: bool,
    names: list[str],
    fixed: Collection[str],
    still: Collection[str] = (),
    vessels: Collection[str] = (),
) -> tuple[str, dict[str, Parts]]:
    """`image`, which shows the keyframe of `masks`, without the objects `names`; and their parts.

    All that might move, but for `fixed`, is lifted at once and the rest put back. So another motion costs neither a
    new image nor the time, and a neighbour is not smeared into the hole. Those of `names` that are `still` uncover
    nothing, so the image model is not asked to remove them. `vessels` are lifted with their mouths.
    """
    if not names:
        return image, {}
    keyframe = ws.need(Keyframe, masks.state)
    shapes = masks.shapes
    movable = ({*ws.need(Storyboard).objects, *masks.others} - set(fixed) | set(names)) & set(shapes)
    movable = sorted(movable, key=lambda name: (shapes[name].y, name))
    plate = clean_plate(ws, masks, [name for name in movable if name not in still])
    targets = [masks.prompts.get(name) for name in movable]

    def lifted() -> tuple[str, list[dict[str, Any]]]:
        picture = read_image(ws.path(image))
        chosen = [read_mask(ws, masks.files[name]) for name in movable]
        empty = cleared(ws, plate, picture, chosen) if plate else None
        wholes = [
            mask | with_mouth(mask) & ~np.any(chosen, axis=0) if name in vessels else mask
            for name, mask in zip(movable, chosen, strict=True)
        ]
        excluded = _excluded_regions(ws, keyframe, targets, chosen)
        neighbours = neighbours_of(ws, keyframe, masks, movable)
        background, objects = extract_layers(picture, wholes, side, empty, excluded, neighbours)
        parts = [_stored(ws, *one) for one in zip(objects, chosen, strict=True)]
        return ws.store(encode(background), "background.png"), parts

    mended = [target.model_dump(exclude={"name", "path"}) for target in targets if target and target.is_exact]
    key = ["lift", image, [masks.files[name] for name in movable], side, plate, mended, *sorted(vessels)]
    key += [masks.files[name] for name in sorted(masks.prompts.keys() - movable)]
    background, stored = ws.cached(key, lifted)
    parts = {name: Parts(**fields) for name, fields in zip(movable, stored, strict=True)}

    def put_back() -> str:
        size = size_of(picture := read_image(ws.path(background)))
        for kind, name in product(["ground", "cutout"], staying):
            sprite = load_sprite(ws.root, getattr(parts[name], kind), size)
            if laid := stamp(Placed(sprite, np.multiply((shapes[name].x, shapes[name].y), size)), size):
                laid.cover(picture)
        return ws.store(encode(picture), "background.png")

    if staying := [name for name in movable if name not in names]:
        background = ws.cached(["put back", background, [masks.files[name] for name in staying]], put_back)
    return background, {name: parts[name] for name in names}


def cutout_alone(ws: Workspace, masks: Masks, name: str) -> Parts:
    """The parts of an object that leaves no hole, since its keyframe is not shown."""
    keyframe = ws.need(Keyframe, masks.state)

    def compute() -> dict[str, Any]:
        image = image_of(ws, keyframe)
        mask = read_mask(ws, masks.files[name])
        cutout = cut_out(image, mask)
        return _stored(ws, Lifted(cutout, shadow=even_shadow(cutout)), mask)

    return Parts(**ws.cached(["cut", keyframe.image, masks.files[name]], compute))


def anchored_cutout(ws: Workspace, image: str, layer: Layer, anchor: Anchor) -> tuple[str, Appearance]:
    """`image` without an anchored object, and that object. What flows is drawn over it, with no hole."""
    masks = ws.need(Masks)
    segmented = masks.files[layer.name]
    pins = pins_of(layer.warp) if layer.warp and not isinstance(layer.warp, Mesh) else [anchor.pivot]
    door = isinstance(layer.warp, Hinge) and layer.warp.axis == "upright" and not layer.warp.ajar
    spins = isinstance(layer.warp, Spin)
    # Only the user's own will do: the image model is told of the segmented part, and would leave the stem.
    plate = clean_plate(ws, masks, [])

    def compute() -> tuple[str, dict[str, Any]]:
        picture = read_image(ws.path(image))
        mask = read_mask(ws, anchor.mask)
        if pins:
            behind = cleared(ws, plate, picture, [mask]) if plate else None
            held = as_complex(np.multiply(pins, size_of(mask)))
            picture, piece = taken_out(picture, mask, held, door, behind)
            piece = within_its_circle(piece, mask, held[0]) if spins else piece
        else:
            piece = soft_piece(picture, mask)
        patch = patch_of(ws, piece, read_mask(ws, segmented), "cutout")
        return ws.store(encode(picture), "background.png") if pins else image, patch.model_dump()

    background, patch = ws.cached(["lift held", image, anchor.mask, segmented, pins, door, spins, plate], compute)
    return background, Appearance(**patch)


def _stored(ws: Workspace, lifted: Lifted, mask: np.ndarray) -> dict[str, Any]:
    """The fields of its `Parts`."""
    mattes = {kind: one for kind, one in vars(lifted).items() if isinstance(one, Matte)}
    patches = {kind: patch_of(ws, matte, mask, kind).model_dump() for kind, matte in mattes.items()}
    return patches | {"floor": lifted.floor, "round": bool(circle_of(mask))}


def _excluded_regions(
    ws: Workspace, keyframe: Keyframe, targets: list[Target | None], masks: list[np.ndarray]
) -> ExcludedRegions:
    parts = [np.zeros_like(mask) for mask in masks]
    doubtful = np.zeros_like(masks[0])
    pointed = np.zeros_like(doubtful)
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
                missing = mask_for(ws, keyframe, target.replace(exclude=[])) & ~mask
                part |= opened(missing, 1)
        for spot in target.exclude:
            point = disc(mask.shape, (spot.x / GRID * width, spot.y / GRID * height), 1) & ~part
            pointed |= point
            if point.any():
                with suppress(InputError):
                    other = mask_for(ws, keyframe, Target(name=target.name, x=spot.x, y=spot.y))
                    pointed |= opened(other & ~dilate(mask | part, 2), 1)
    return ExcludedRegions(parts, doubtful | pointed, pointed)
