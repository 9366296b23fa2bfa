"""A picture of the scene without its objects: the user's own, or the image model's."""

import numpy as np

from ...prompts import prompt
from ..errors import PhyrprError
from ..vision.changes import differing
from ..vision.images import encode, read_picture, resized
from ..vision.light import relit
from ..vision.masks import box_of, grown, share_in
from ..vision.matting.inpainting import filled
from ..workspace.accessors import masks_of, picture_of
from ..workspace.arguments import GRID
from ..workspace.artifacts import EmptyScene, Keyframe, Masks
from ..workspace.store import Workspace
from .drawing import edited

FILLED = "so the holes are filled from around them"


def empty_scene(ws: Workspace, masks: Masks, names: list[str]) -> str | None:
    """The file that shows the keyframe of `masks` without `names`, in its light. None if there is none."""
    keyframe = ws.need(Keyframe, masks.state)
    given = ws.current(EmptyScene) if masks.state == 0 else None
    if not (given or (ws.services.draw and names)):
        return None

    def compute() -> str | None:
        picture, everything = picture_of(ws, keyframe), masks_of(ws, masks)
        chosen = [everything[name] for name in names]
        empty = read_picture(ws.path(given.image)) if given else _painted(ws, keyframe, chosen)
        things = np.any([*everything.values()], axis=0)
        empty = relit(resized(empty, keyframe.size), picture, grown(things, 12))
        changed = differing(picture, empty)
        left = [name for name in names if _remains(everything[name], changed)]
        elsewhere = share_in(grown(things, 30) & ~grown(things, 6), changed) > 0.4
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


def cleared(empty: np.ndarray, picture: np.ndarray, masks: list[np.ndarray]) -> np.ndarray:
    """`empty` without those of the objects of `picture` that it still shows."""
    changed = differing(picture, empty)
    left = [mask for mask in masks if _remains(mask, changed)]
    return filled(empty, np.any(left, axis=0)) if left else empty


def _remains(mask: np.ndarray, changed: np.ndarray) -> bool:
    return share_in(mask, changed) < 0.25


def _painted(ws: Workspace, keyframe: Keyframe, masks: list[np.ndarray]) -> np.ndarray:
    width, height = keyframe.size
    boxes = np.divide([box_of(mask) for mask in masks], (width, height, width, height))[:, [1, 0, 3, 2]]
    return edited(ws, keyframe, prompt("empty_scene", boxes=(GRID * boxes).round().astype(int).tolist()), "empty")
