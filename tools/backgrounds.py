"""A keyframe taken apart, once for each set of masks: the empty background, and the pictures of each object."""

from typing import Any

import cv2
import numpy as np

from ..prompts import prompt
from .arguments import GRID
from .errors import PhyrprError
from .keyframes import edited, picture_of
from .motion.looks import Patch
from .segment import masks_of
from .vision.background import RIM
from .vision.changes import differing
from .vision.circles import balls_among, circle_of
from .vision.images import encode, resized, size_of
from .vision.lifting import Piece, lift
from .vision.light import relit
from .vision.regions import grown
from .vision.shapes import shape_of
from .workspace import Artifact, Workspace


def taken_apart(ws: Workspace, masks: Artifact, names: list[str]) -> tuple[str, dict[str, dict[str, Any]]]:
    """The keyframe's background without the objects `names`, which run from back to front, and their parts."""
    keyframe = keyframe_of(ws, masks)
    if not names:
        return keyframe.files["image"], {}
    storyboard = ws.need("storyboard", "write_storyboard").data
    side = storyboard["view"] == "side"

    def compute() -> tuple[str, list[dict[str, Any]]]:
        picture, everything = picture_of(ws, keyframe), masks_of(ws, masks)
        chosen = [everything[name] for name in names]
        # All that might move is painted out at once, so that another motion costs no new picture.
        movable = sorted({*names, *storyboard["objects"], *masks.data.get("others", [])} & set(everything))
        empty = _painted_empty(ws, keyframe, [everything[name] for name in movable], chosen)
        background, lifted = lift(picture, chosen, side, empty)
        return ws.store(encode(background), "background.png"), [
            {
                "cutout": patch_of(ws, parts.cutout, mask, "cutout").model_dump(),
                "ground": patch_of(ws, parts.ground, mask, "ground").model_dump(),
                "shadow": parts.shadow and patch_of(ws, parts.shadow, mask, "shadow").model_dump(),
                "round": bool(circle_of(mask)),
                "ball": ball,
            }
            for parts, mask, ball in zip(lifted, chosen, balls_among(picture, chosen), strict=True)
        ]

    key = ["lift", keyframe.files["image"], [masks.files[name] for name in names], side]
    background, parts = ws.cached(key, compute)
    return background, dict(zip(names, parts, strict=True))


def keyframe_of(ws: Workspace, masks: Artifact) -> Artifact:
    return ws.need(f"keyframe:{masks.data['state']}", "edit_image")


def patch_of(ws: Workspace, piece: Piece, mask: np.ndarray, kind: str) -> Patch:
    shape, (width, height), (across, down) = shape_of(mask), size_of(mask), size_of(piece.pixels)
    left, top = piece.window[1].start, piece.window[0].start
    return Patch(
        image=ws.store(encode(piece.pixels), f"{kind}.png"),
        size=(round(across / width, 6), round(down / height, 6)),
        anchor=(round((shape.x * width - left) / across, 6), round((shape.y * height - top) / down, 6)),
    )


def _painted_empty(
    ws: Workspace, keyframe: Artifact, masks: list[np.ndarray], needed: list[np.ndarray]
) -> np.ndarray | None:
    """The scene without the objects, from the image model. None if there is none, or if its answer will not do."""
    if ws.services.draw is None:
        return None
    picture, things = picture_of(ws, keyframe), np.any(masks, axis=0)
    size, rectangles = size_of(picture), [cv2.boundingRect(mask.astype(np.uint8)) for mask in masks]
    boxes = [
        (np.array([y, x, y + h, x + w]) / (size[::-1] * 2) * GRID).round().astype(int) for x, y, w, h in rectangles
    ]
    try:
        empty = edited(ws, keyframe, prompt("empty_scene", boxes=[box.tolist() for box in boxes]), "empty")
    except PhyrprError:
        return None
    empty = relit(resized(empty, size), picture, grown(things, 12))
    changed = differing(picture, empty)
    gone = all(changed[mask].mean() > 0.25 for mask in needed)
    around = grown(things, 30) & ~grown(things, 6)
    if not gone or changed[around].sum() > 0.4 * around.sum():
        return None
    staying = grown(things & ~(lifted := np.any(needed, axis=0)), RIM) & ~grown(lifted, RIM)
    return np.where(staying[..., None], picture, empty)
