"""The plan's pictures: each moving object's cut-outs, and the background without them."""

import numpy as np

from .arguments import Arguments
from .keyframes import picture_of
from .motion.looks import Appearance, Background, Drawn
from .segment import masks_of
from .vision.background import cut_out, filled
from .vision.images import encode, size_of
from .vision.shapes import shape_of
from .workspace import Workspace


class Look(Arguments):
    """How an object is drawn, as the director asks for it."""

    visible_from: float | None = None
    visible_until: float | None = None


def dress(ws: Workspace, looks: dict[str, Look]) -> tuple[list[Background], list[Drawn]]:
    """The backgrounds, and each object's pictures from back to front."""
    names = list(looks)
    first, all_masks = ws.need("keyframe:0", "generate_image"), ws.need("masks:0", "segment")
    picture, masks = picture_of(ws, first), masks_of(ws, all_masks)
    background = ws.cached(
        ["background", first.files["image"], sorted(all_masks.files[name] for name in names)],
        lambda: ws.store(encode(filled(picture, np.any([masks[name] for name in names], axis=0))), "background.png"),
    )
    drawn = [
        Drawn(name=name, visible=_visible(ws, looks[name]), appearances=[_appearance(ws, picture, masks[name])])
        for name in sorted(names, key=lambda name: shape_of(masks[name]).y)
    ]
    return [Background(image=background)], drawn


def _visible(ws: Workspace, look: Look) -> tuple[float, float] | None:
    if look.visible_from is None and look.visible_until is None:
        return None
    return look.visible_from or 0, look.visible_until or ws.options.seconds


def _appearance(ws: Workspace, picture: np.ndarray, mask: np.ndarray) -> Appearance:
    sprite, (left, top) = cut_out(picture, mask)
    shape, (width, height), (across, down) = shape_of(mask), size_of(picture), size_of(sprite)
    return Appearance(
        image=ws.store(encode(sprite), "cutout.png"),
        size=(across / width, down / height),
        anchor=((shape.x * width - left) / across, (shape.y * height - top) / down),
    )
