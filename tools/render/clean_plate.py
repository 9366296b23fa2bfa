"""The clean plate: a keyframe without its objects, from the user's photo or from the image model."""

import numpy as np

from ...prompts import prompt
from ..errors import PhyrprError
from ..spec.arguments import GRID
from ..vision.colour import differing, relit
from ..vision.images import encode, read_image, resized
from ..vision.masks import bounding_box, dilate, fraction_inside
from ..vision.matting.inpaint import inpaint
from ..workspace.accessors import image_of, masks_of
from ..workspace.artifacts import CleanPlate, Keyframe, Masks
from ..workspace.store import Workspace
from .image_model import edited

FILLED = "so the holes are filled from around them"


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


def cleared(ws: Workspace, plate: str, image: np.ndarray, masks: list[np.ndarray]) -> np.ndarray:
    """The `plate` without those of the objects of `image` that it still shows."""
    changed = differing(image, empty := read_image(ws.path(plate)))
    left = [mask for mask in masks if _remains(mask, changed)]
    return inpaint(empty, np.any(left, axis=0)) if left else empty


def _remains(mask: np.ndarray, changed: np.ndarray) -> bool:
    return fraction_inside(mask, changed) < 0.25


def _painted(ws: Workspace, keyframe: Keyframe, masks: list[np.ndarray]) -> np.ndarray:
    width, height = keyframe.size
    boxes = np.divide([bounding_box(mask) for mask in masks], (width, height, width, height))[:, [1, 0, 3, 2]]
    return edited(ws, keyframe, prompt("empty_scene", boxes=(GRID * boxes).round().astype(int).tolist()), "empty")
