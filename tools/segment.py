"""The `segment` tool (Eq. 3)."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from .arguments import GRID, Arguments, KeyframeId, Name, Region, on_grid
from .errors import InputError
from .keyframes import picture_of
from .render.overlays import with_masks
from .vision.images import encode, read_picture, size_of
from .vision.sam import Encoded, encode_picture
from .vision.shapes import Shape, shape_of
from .vision.whole_object import main_piece, object_at
from .workspace import Artifact, Picture, Result, Workspace


class Target(Arguments):
    name: Name
    box: Region | None = Field(
        default=None, description="A tight box around the whole object. More reliable than a point"
    )
    x: float | None = Field(default=None, description="Or a point on the object: 0 at the left edge, 1000 at the right")
    y: float | None = Field(default=None, description="0 at the top edge, 1000 at the bottom")


def segment(ws: Workspace, keyframe: KeyframeId, objects: Annotated[list[Target], Field(min_length=1)]) -> Result:
    """Mask objects in a keyframe and measure their centres and sizes. Other objects' masks there are kept."""
    frame = ws.named(keyframe, "keyframe")
    slot, picture = f"masks:{frame.data['state']}", picture_of(ws, frame)
    ws.attempt(slot)
    earlier = ws.current(slot)
    masks = masks_of(ws, earlier) if earlier else {}
    encoded = encode_picture(picture, ws.services.segmenter)
    masks |= {target.name: _mask(encoded, target) for target in objects}

    shapes = {name: shape_of(mask) for name, mask in masks.items()}
    files = {name: ws.store(encode(mask.astype(np.uint8) * 255), "mask.png") for name, mask in masks.items()}
    measured: dict[str, Any] = {name: vars(shape) for name, shape in shapes.items()}
    artifact = ws.add(slot, [frame.slot], files, state=frame.data["state"], shapes=measured)
    lines = [
        f"{name}: centre {on_grid(shape.x, shape.y)}, {shape.area / picture[..., 0].size:.1%} of the frame."
        for name, shape in shapes.items()
    ]
    overlay = Picture(path=ws.store(encode(with_masks(picture, masks), ".jpg"), "masks.jpg"), caption=artifact.id)
    return Result("\n".join([f"{artifact.id}, on {frame.id}:", *lines]), artifact, [overlay])


def masks_of(ws: Workspace, masks: Artifact) -> dict[str, np.ndarray]:
    return {name: read_picture(ws.path(file)) > 0 for name, file in masks.files.items()}


def shapes_of(masks: Artifact) -> dict[str, Shape]:
    return {name: Shape(**shape) for name, shape in masks.data["shapes"].items()}


def _mask(encoded: Encoded, target: Target) -> np.ndarray:
    width, height = size = size_of(encoded.picture)
    if target.box:
        mask, where = main_piece(encoded.from_box(target.box.in_pixels(size))), "in that box"
    elif target.x is None or target.y is None:
        raise InputError(f"Give {target.name} a box, or both x and y.")
    else:
        mask, where = object_at(encoded, (target.x / GRID * width, target.y / GRID * height)), "at that point"
    if mask is None or not mask.any():
        raise InputError(f"Only background was found for {target.name} {where}. Point at the object itself.")
    return mask
