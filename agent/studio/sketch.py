"""What the user has marked on the photo. Each change is saved in `sketch.json`, and the next turn takes it in."""

import math
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from ...tools.errors import InputError
from ...tools.motion.plan import View
from ...tools.motion.warps.names import check_motion
from ...tools.planning.selection import mask_for
from ...tools.vision.images import read_picture, size_of
from ...tools.vision.masks import Point, area, deepest, holds, overlap
from ...tools.vision.segmentation.sam import encode_picture
from ...tools.workspace.accessors import arrows_of, picture_of, store_mask
from ...tools.workspace.arguments import GRID
from ...tools.workspace.arrows import Arrow, object_at_tail
from ...tools.workspace.artifacts import Keyframe, Masks
from ...tools.workspace.files import write_whole
from ...tools.workspace.object_requests import Target
from ...tools.workspace.store import Workspace
from ..request import Request

Correction = Literal["include", "exclude"]
SAME = 0.5
"""A new mask that overlaps an old one by more than this is the same object, clicked just outside its edge."""
SAME_SPOT = 0.015 * GRID


class Marked(BaseModel):
    target: Target
    mask: str


class Sketch(BaseModel):
    keyframe: str | None
    objects: list[Marked]
    arrows: list[Arrow]
    view: View | None
    turn: int | None = None
    """The turn that took it in."""

    @property
    def targets(self) -> list[Target]:
        return [marked.target for marked in self.objects]


HISTORY = TypeAdapter(list[Sketch])


def history_of(ws: Workspace) -> list[Sketch]:
    path = ws.path("sketch.json")
    try:
        return HISTORY.validate_json(path.read_bytes()) if path.exists() else []
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it: it holds only marks that no draft has used yet.") from None


def save_history(ws: Workspace, history: list[Sketch]) -> None:
    write_whole(ws.path("sketch.json"), HISTORY.dump_json(history))


def waiting(ws: Workspace, history: list[Sketch]) -> Sketch | None:
    """The marks that no turn has taken in yet."""
    last = history[-1] if history else None
    return last if last and last.turn is None and last.keyframe == ws.slots.get("keyframe:0") else None


def sketch_in(ws: Workspace) -> Sketch:
    """The marks as the run itself has them, whoever made them."""
    masks = ws.current(Masks)
    names = list(masks.prompts) if masks else []
    objects = [Marked(target=_target(ws, masks, name), mask=masks.files[name]) for name in names if masks]
    return Sketch(keyframe=ws.slots.get("keyframe:0"), objects=objects, arrows=arrows_of(ws), view=ws.options.view)


def request_for(ws: Workspace, sketch: Sketch, text: str) -> Request:
    """Only what differs from the run, so that nothing else is redone."""
    now = sketch_in(ws)
    return Request(
        text,
        arrows=None if sketch.arrows == now.arrows else sketch.arrows,
        objects=None if sketch.targets == now.targets else sketch.targets,
        options=None if sketch.view == now.view else ws.options.model_copy(update={"view": sketch.view}),
    )


def owner_of(ws: Workspace, sketch: Sketch, arrow: Arrow) -> str | None:
    return object_at_tail(_masks(ws, sketch), arrow)


def mask_at(ws: Workspace, path: str) -> np.ndarray:
    return _read_mask(ws.path(path))


def look_at_photo(ws: Workspace) -> None:
    """The slow part of masking, which is done once for a photo."""
    encode_picture(picture_of(ws, ws.need(Keyframe)), ws.services.segmenter)


def select(ws: Workspace, sketch: Sketch, point: Point) -> str:
    """The name of the object at `point`, which is masked if it is new."""
    if name := _under(ws, sketch, point):
        return name
    taken = {target.name for target in sketch.targets}
    name = next(name for n in count(1) if (name := f"object{n}") not in taken)
    look_at_photo(ws)
    try:
        new = _masked(ws, Target.model_validate({"name": name} | _on_grid(point)))
    except InputError:
        raise InputError("There is only background there. Start on the object that should move.") from None
    for known, mask in _masks(ws, sketch).items():
        if overlap(mask, mask_at(ws, new.mask)) > SAME:
            return known
    sketch.objects.append(new)
    return name


def correct(ws: Workspace, sketch: Sketch, name: str, point: Point, correction: Correction) -> None:
    index = _index(sketch, name)
    target = sketch.objects[index].target.model_dump()
    # A click where an opposite one was made takes that one back.
    opposite, spot = "exclude" if correction == "include" else "include", _on_grid(point)
    target[opposite] = [
        old for old in target[opposite] if math.hypot(old["x"] - spot["x"], old["y"] - spot["y"]) > SAME_SPOT
    ]
    target[correction].append(spot)
    tails = [arrow for arrow in sketch.arrows if owner_of(ws, sketch, arrow) == name]
    sketch.objects[index] = _masked(ws, Target(**target))
    for arrow in tails:
        _attach(ws, sketch, arrow, name)


def forget(ws: Workspace, sketch: Sketch, name: str) -> None:
    sketch.arrows = [arrow for arrow in sketch.arrows if owner_of(ws, sketch, arrow) != name]
    del sketch.objects[_index(sketch, name)]


def draw_arrows(ws: Workspace, sketch: Sketch, arrows: list[Arrow]) -> None:
    """Replace the arrows. Each starts on an object, and a later one on the same object replaces the earlier."""
    owned: dict[str, Arrow] = {}
    for arrow in arrows:
        if len(set(arrow.points)) < 2 or not all(0 <= n <= 1 for n in arrow.points[0]):
            raise InputError("An arrow must start in the picture, and end where the object should go.")
        if arrow.motion:
            check_motion(arrow.motion)
        owned[name := select(ws, sketch, arrow.points[0])] = arrow
        _attach(ws, sketch, arrow, name)
    sketch.arrows = list(owned.values())


@lru_cache(maxsize=64)
def _read_mask(file: Path) -> np.ndarray:
    """A mask's file is named after its content, and so never changes."""
    return read_picture(file) > 0


def _masks(ws: Workspace, sketch: Sketch) -> dict[str, np.ndarray]:
    """The smallest first, since where two overlap that one is in front."""
    masks = [(marked.target.name, mask_at(ws, marked.mask)) for marked in sketch.objects]
    return dict(sorted(masks, key=lambda named: area(named[1])))


def _under(ws: Workspace, sketch: Sketch, point: Point) -> str | None:
    masks = _masks(ws, sketch).items()
    return next((name for name, mask in masks if holds(mask, tuple(np.multiply(point, size_of(mask))))), None)


def _attach(ws: Workspace, sketch: Sketch, arrow: Arrow, name: str) -> None:
    """If its tail is off the object's mask, shift the whole arrow onto it, which keeps the motion as it was."""
    if _under(ws, sketch, arrow.points[0]) != name:
        shift = np.subtract(middle_of(mask_at(ws, sketch.objects[_index(sketch, name)].mask)), arrow.points[0])
        arrow.points = [(x, y) for x, y in (arrow.points + shift).tolist()]


def _index(sketch: Sketch, name: str) -> int:
    names = [target.name for target in sketch.targets]
    if name not in names:
        raise InputError("Click an object first, to choose which mask to change.")
    return names.index(name)


def _masked(ws: Workspace, target: Target) -> Marked:
    mask = mask_for(ws, ws.need(Keyframe), target)
    return Marked(target=target, mask=store_mask(ws, mask))


def _target(ws: Workspace, masks: Masks, name: str) -> Target:
    target = Target(**masks.prompts[name].model_dump(exclude={"alike", "path"}))
    if target.is_located:
        return target
    return target.model_copy(update=_on_grid(middle_of(mask_at(ws, masks.files[name]))))


def middle_of(mask: np.ndarray) -> Point:
    (x, y), (width, height) = deepest(mask)[0], size_of(mask)
    return x / width, y / height


def _on_grid(point: Point) -> dict[str, float]:
    return {"x": round(point[0] * GRID, 1), "y": round(point[1] * GRID, 1)}
