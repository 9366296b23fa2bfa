"""The cut-outs of attached objects, and the keyframe without them."""

from functools import partial
from typing import Any

import numpy as np

from ..motion.anchored import Hinge, Mesh, pins_of
from ..motion.appearance import Appearance
from ..motion.base import Pair
from ..motion.curves import as_complex
from ..motion.plan import Layer, Plan
from ..spec.motions import Anchor
from ..vision.images import encode, read_image, size_of
from ..vision.matting.extraction import soft_piece, taken_out
from ..workspace.accessors import patch_of, read_mask
from ..workspace.artifacts import Keyframe, Masks
from ..workspace.store import Workspace
from .clean_plate import clean_plate, cleared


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
