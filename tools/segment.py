"""The `segment` tool (Eq. 3)."""

from itertools import combinations
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from .arguments import GRID, Across, Arguments, Down, KeyframeId, Name, Region, on_grid
from .errors import InputError
from .identities import with_identities
from .keyframes import picture_of
from .options import MAX_OBJECTS
from .render.overlays import with_masks
from .vision.images import encode, read_picture, size_of
from .vision.masks import Point, apart, at_size, overlap
from .vision.others import Search
from .vision.sam import Encoded, encode_picture
from .vision.shapes import Shape, shape_of
from .vision.whole_object import object_at, object_in, object_named
from .workspace import Artifact, Picture, Result, Workspace

Masks = dict[str, np.ndarray]
OTHER = "other"


class Spot(Arguments):
    x: Across
    y: Down


class Target(Arguments):
    name: Name
    box: Region | None = Field(
        default=None, description="A tight box around the whole object. More reliable than a point"
    )
    x: float | None = Field(default=None, description="Or a point on the object: 0 at the left edge, 1000 at the right")
    y: float | None = Field(default=None, description="0 at the top edge, 1000 at the bottom")
    text: str | None = Field(default=None, description="Or what it is, such as 'red cup', if the segmenter reads text")
    include: list[Spot] = Field(default=[], description="To correct a mask: points on parts that it missed")
    exclude: list[Spot] = Field(default=[], description="Points on what it wrongly held")
    alike: bool = Field(default=False, description="Also mask the things like it, such as the other balls")
    path: list[Spot] = Field(
        default=[], description="Its way, starting on it. Also masks the things that it would hit, and their like"
    )

    @property
    def is_located(self) -> bool:
        return bool(self.box or self.text or self.include) or None not in (self.x, self.y)


def segment(
    ws: Workspace,
    keyframe: KeyframeId,
    objects: Annotated[
        list[Target], Field(max_length=MAX_OBJECTS, description="One with no box or point keeps the mask that it has")
    ],
    forget: Annotated[list[str] | None, Field(description="Names whose masks to drop")] = None,
) -> Result:
    """Mask objects in a keyframe and measure their centres and sizes. Other objects' masks there are kept."""
    frame = ws.named(keyframe, "keyframe")
    slot, picture = f"masks:{frame.data['state']}", picture_of(ws, frame)
    ws.attempt(slot)
    if len({target.name for target in objects}) < len(objects):
        raise InputError("Two objects have one name. Give each its own.")
    earlier = ws.current(slot)
    kept, prompts = (masks_of(ws, earlier), dict(earlier.data.get("prompts", {}))) if earlier else ({}, {})
    kept = {name: mask for name, mask in kept.items() if name not in (forget or [])}

    new = {t.name: mask_for(ws, frame, t) for t in objects if t.is_located or t.name not in kept}
    for target in objects:
        given = target.model_dump(exclude_defaults=True)
        prompts[target.name] = given if target.name in new else prompts.get(target.name, {}) | given
    named, notes = with_identities(ws, frame, picture, new)
    prompts |= {n: prompts[old] | {"name": n} for n in named for old in new if named[n] is new[old]}
    # A thing that was merely found gives way when the director names it.
    kept = {n: old for n, old in kept.items() if n in prompts or all(overlap(old, m) < 0.5 for m in new.values())}
    if not (masks := kept | named):
        raise InputError("That would leave no mask. Give at least one object.")
    found = _others(ws, picture, masks, objects)
    if not found and any(target.alike or target.path for target in objects):
        notes.append("No further things were found.")
    return _saved(ws, frame, picture, masks | _numbered(found, masks), prompts, notes)


def mask_for(ws: Workspace, keyframe: Artifact, target: Target) -> np.ndarray:
    """The mask that `segment` gives a target, without saving anything."""
    if not target.is_located:
        raise InputError(f"Give {target.name} a box, or both x and y.")
    if not all(0 <= n <= GRID for n in (target.x or 0, target.y or 0)):
        raise InputError(f"{target.name}'s point is outside the picture. Give x and y from 0 to {GRID}.")
    picture = picture_of(ws, keyframe)
    encoded = encode_picture(picture, ws.services.segmenter)
    include, exclude = _in_pixels(target.include, encoded), _in_pixels(target.exclude, encoded)
    if target.box:
        mask, where = (
            object_in(encoded, target.box.in_pixels(size_of(encoded.picture)), include, exclude),
            "in that box",
        )
    elif target.text and None in (target.x, target.y):
        mask, where = object_named(encoded, target.text, include, exclude), f"like {target.text!r}"
    else:
        spot = target.include[0] if target.x is None or target.y is None else Spot(x=target.x, y=target.y)
        mask = object_at(encoded, _in_pixels([spot], encoded)[0], include, exclude)
        where = f"at {on_grid(spot.x / GRID, spot.y / GRID)}"
    if mask is None:
        raise InputError(f"There is nothing {where} for {target.name}, only background. Point at the object itself.")
    return at_size(mask, size_of(picture))


def masks_of(ws: Workspace, masks: Artifact) -> Masks:
    return {name: read_picture(ws.path(file)) > 0 for name, file in masks.files.items()}


def shapes_of(masks: Artifact) -> dict[str, Shape]:
    return {name: Shape(**shape) for name, shape in masks.data["shapes"].items()}


def _saved(
    ws: Workspace, frame: Artifact, picture: np.ndarray, masks: Masks, prompts: dict[str, Any], notes: list[str]
) -> Result:
    for (name, mask), (other, second) in combinations([item for item in masks.items() if item[0] in prompts], 2):
        if overlap(mask, second) > 0.8:
            raise InputError(f"{name} and {other} are one and the same thing. Point at each again, or forget one.")
    masks = {name: mask for name, mask in zip(masks, apart(list(masks.values())), strict=True) if mask.any()}
    shapes = {name: shape_of(mask) for name, mask in masks.items()}
    artifact = ws.add(
        f"masks:{frame.data['state']}",
        [frame.slot],
        {name: ws.store(encode(mask.astype(np.uint8) * 255), "mask.png") for name, mask in masks.items()},
        state=frame.data["state"],
        shapes={name: vars(shape) for name, shape in shapes.items()},
        prompts={name: prompts[name] for name in masks if name in prompts},
        others=[name for name in masks if name not in prompts],
    )
    lines = [
        f"{name}: centre {on_grid(shape.x, shape.y)}, {shape.area / picture[..., 0].size:.1%} of the frame."
        for name, shape in shapes.items()
    ]
    if artifact.data["others"]:
        lines.append(f"In the picture, oN marks {OTHER}N.")
    labelled = {name if name in prompts else "o" + name.removeprefix(OTHER): mask for name, mask in masks.items()}
    overlay = Picture(path=ws.store(encode(with_masks(picture, labelled), ".jpg"), "masks.jpg"), caption=artifact.id)
    return Result("\n".join([f"{artifact.id}, on {frame.id}:", *lines, *notes]), artifact, [overlay])


def _others(ws: Workspace, picture: np.ndarray, masks: Masks, targets: list[Target]) -> list[np.ndarray]:
    if not any(target.alike or target.path for target in targets):
        return []
    storyboard = ws.latest("storyboard")
    upright = (storyboard.data["view"] if storyboard else ws.options.view) == "side"
    encoded = encode_picture(picture, ws.services.segmenter)
    masks = {name: at_size(mask, size_of(encoded.picture)) for name, mask in masks.items()}
    search = Search(encoded, list(masks.values()))
    for target in targets:
        if target.alike:
            search.like(masks[target.name])
        if target.path:
            search.in_the_way(masks[target.name], _in_pixels(target.path, encoded), upright)
    return [at_size(mask, size_of(picture)) for mask in search.found]


def _numbered(found: list[np.ndarray], named: Masks) -> Masks:
    """Free names, given from left to right."""
    names = (name for n in range(1, len(found) + len(named) + 1) if (name := f"{OTHER}{n}") not in named)
    return dict(zip(names, sorted(found, key=lambda mask: shape_of(mask).x), strict=False))


def _in_pixels(spots: list[Spot], encoded: Encoded) -> list[Point]:
    width, height = size_of(encoded.picture)
    return [(spot.x / GRID * width, spot.y / GRID * height) for spot in spots]
