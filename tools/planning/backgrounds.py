"""A keyframe taken apart, once for each set of masks: the empty background, and the pictures of each object."""

from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np

from ..motion.looks import Patch
from ..render.sprites import load_sprite
from ..render.stamps import stamp
from ..vision.circles import balls_among, circle_of, is_ball
from ..vision.images import encode, read_picture, size_of
from ..vision.matting.lifting import Piece, cut_out, even_shadow, lift
from ..vision.shapes import shape_of
from ..workspace.accessors import masks_of, picture_of
from ..workspace.artifacts import Keyframe, Masks, Storyboard
from ..workspace.store import Workspace
from .empty_scenes import cleared, empty_scene
from .offcuts import offcuts_of

Parts = dict[str, Any]
"""An object's `cutout`, `ground` and `shadow`, each a `Patch` or None, its `floor`, and if it is `round`, a `ball`."""


def taken_apart(
    ws: Workspace,
    masks: Masks,
    names: list[str],
    fixed: Collection[str] = (),
    image: str | None = None,
    still: Collection[str] = (),
) -> tuple[str, dict[str, Parts]]:
    """The keyframe's background without the objects `names`, and their parts.

    All that might move, but for `fixed`, is lifted at once and the rest put back. So another motion costs neither a
    new picture nor the time, and a neighbour is not smeared into the hole. `image` stands in for the keyframe's.
    Those of `names` that are `still` uncover nothing, so the image model is not asked to remove them.
    """
    keyframe, storyboard = ws.need(Keyframe, masks.state), ws.need(Storyboard)
    image = image or keyframe.image
    if not names:
        return image, {}
    shapes, side = masks.shapes, storyboard.view != "top"
    movable = ({*storyboard.objects, *masks.others} - set(fixed) | set(names)) & set(shapes)
    movable = sorted(movable, key=lambda name: (shapes[name].y, name))
    empty = empty_scene(ws, masks, [name for name in movable if name not in still])
    targets = [masks.prompts.get(name) for name in movable]

    def lifted() -> tuple[str, list[Parts]]:
        picture, everything = read_picture(ws.path(image)), masks_of(ws, masks)
        chosen = [everything[name] for name in movable]
        plate = cleared(read_picture(ws.path(empty)), picture, chosen) if empty else None
        background, objects = lift(picture, chosen, side, plate, offcuts_of(ws, keyframe, targets, chosen))
        return ws.store(encode(background), "background.png"), [
            _parts(ws, mask, ball, **vars(pieces))
            for pieces, mask, ball in zip(objects, chosen, balls_among(picture, chosen), strict=True)
        ]

    mended = [target.model_dump(exclude={"name", "path"}) for target in targets if target and target.is_exact]
    background, parts = ws.cached(["lift", image, [masks.files[n] for n in movable], side, empty, mended], lifted)
    parts = dict(zip(movable, parts, strict=True))

    def put_back() -> str:
        picture = read_picture(ws.path(background))
        for kind, name in product(["ground", "cutout"], staying):
            size, shape = size_of(picture), shapes[name]
            sprite = load_sprite(ws.root, Patch(**parts[name][kind]), size)
            if laid := stamp(sprite, np.eye(2), np.multiply((shape.x, shape.y), size), 1, size):
                laid.cover(picture)
        return ws.store(encode(picture), "background.png")

    if staying := [name for name in movable if name not in names]:
        background = ws.cached(["put back", background, [masks.files[name] for name in staying]], put_back)
    return background, {name: parts[name] for name in names}


def taken_alone(ws: Workspace, masks: Masks, name: str) -> Parts:
    """The parts of an object that leaves no hole, since its keyframe is not shown."""
    keyframe = ws.need(Keyframe, masks.state)

    def compute() -> Parts:
        picture, mask = picture_of(ws, keyframe), masks_of(ws, masks)[name]
        cutout = cut_out(picture, mask)
        return _parts(ws, mask, is_ball(picture, mask), cutout=cutout, shadow=even_shadow(cutout), ground=None)

    return ws.cached(["cut", keyframe.image, masks.files[name]], compute)


def _parts(ws: Workspace, mask: np.ndarray, ball: bool, floor: float | None = None, **pieces: Piece | None) -> Parts:
    patches = {kind: piece and patch_of(ws, piece, mask, kind).model_dump() for kind, piece in pieces.items()}
    return patches | {"ball": ball, "floor": floor, "round": ball or bool(circle_of(mask))}


def patch_of(ws: Workspace, piece: Piece, mask: np.ndarray, kind: str) -> Patch:
    shape, (width, height), (across, down) = shape_of(mask), size_of(mask), size_of(piece.pixels)
    left, top = piece.window[1].start, piece.window[0].start
    return Patch(
        image=ws.store(encode(piece.pixels), f"{kind}.png"),
        size=(round(across / width, 6), round(down / height, 6)),
        anchor=(round((shape.x * width - left) / across, 6), round((shape.y * height - top) / down, 6)),
    )
