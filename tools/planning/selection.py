"""The masks that a request means: the objects pointed at, and the others that take part."""

import numpy as np

from ..errors import InputError
from ..vision.attached.regions import flowing_region
from ..vision.images import size_of
from ..vision.masks import Point, at_size
from ..vision.segmentation.sam import Encoded, encode_picture
from ..vision.segmentation.whole_object import object_at, object_boxed, object_in, object_named, sureness_of
from ..workspace.accessors import arrows_of, picture_of, read_mask
from ..workspace.arguments import GRID, on_grid
from ..workspace.artifacts import Keyframe
from ..workspace.object_requests import Spot, Target
from ..workspace.store import Workspace
from .binding import starts_at


def mask_for(ws: Workspace, keyframe: Keyframe, target: Target) -> np.ndarray:
    """The mask that `segment` gives a target, without saving anything."""
    if not target.is_located:
        raise InputError(f"Give {target.name} a box, or both x and y.")
    if not all(0 <= n <= GRID for n in (target.x or 0, target.y or 0)):
        raise InputError(f"{target.name}'s point is outside the picture. Give x and y from 0 to {GRID}.")
    if target.mask:
        return _from_file(ws, target.mask, keyframe)
    picture = picture_of(ws, keyframe)
    encoded = encode_picture(picture, ws.services.segmenter)
    include, exclude = _in_pixels(target.include, encoded), _in_pixels(target.exclude, encoded)
    if target.flows and not (include or exclude or target.text):
        box = target.box and target.box.in_pixels(size_of(encoded.picture))
        point = _in_pixels([Spot(x=target.x or 0, y=target.y or 0)], encoded)[0]
        mask, where = flowing_region(encoded, point, box), "there"
    elif target.box and target.from_arrow:
        (tail,) = _in_pixels([Spot(x=target.x or 0, y=target.y or 0)], encoded)
        box = target.box.in_pixels(size_of(encoded.picture))
        mask, where = object_boxed(encoded, box, tail, include, exclude), "in that box"
    elif target.box:
        box = target.box.in_pixels(size_of(encoded.picture))
        mask, where = object_in(encoded, box, include, exclude), "in that box"
    elif target.text and None in (target.x, target.y):
        mask, where = object_named(encoded, target.text, include, exclude), f"like {target.text!r}"
    else:
        spot = target.include[0] if target.x is None or target.y is None else Spot(x=target.x, y=target.y)
        mask = object_at(encoded, _in_pixels([spot], encoded)[0], include, exclude)
        where = f"at {on_grid(spot.x / GRID, spot.y / GRID)}"
    if mask is None:
        message = f"There is nothing {where} for {target.name}, only background. Point at the object itself."
        raise InputError(message, _at_a_tail(ws, target))
    return at_size(mask, size_of(picture))


def sureness_in(ws: Workspace, picture: np.ndarray, mask: np.ndarray) -> float:
    encoded = encode_picture(picture, ws.services.segmenter)
    return sureness_of(encoded, at_size(mask, size_of(encoded.picture)))


def _from_file(ws: Workspace, file: str, keyframe: Keyframe) -> np.ndarray:
    if (mask := read_mask(ws, file)).shape[::-1] != tuple(keyframe.size):
        raise InputError(f"{file} is not a mask of {keyframe.id}.")
    if not mask.any():
        raise InputError("The mask is empty within the frame. Make it white on what moves.")
    return mask


def _in_pixels(spots: list[Spot], encoded: Encoded) -> list[Point]:
    width, height = size_of(encoded.picture)
    return [(spot.x / GRID * width, spot.y / GRID * height) for spot in spots]


def _at_a_tail(ws: Workspace, target: Target) -> str:
    for number, arrow in enumerate(arrows_of(ws.aside), 1):
        if starts_at(target, arrow):
            return (
                f"There is nothing but background at the tail of arrow {number}. Start it on the object to move, "
                "or add box=LEFT,TOP,RIGHT,BOTTOM around that."
            )
    return ""
