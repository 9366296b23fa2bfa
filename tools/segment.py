"""The `segment` tool (Eq. 3)."""

from itertools import combinations
from typing import Annotated

import numpy as np
from pydantic import Field

from .errors import InputError
from .infer.obstacles import OTHER, with_added_paths, with_others
from .infer.selection import (
    as_the_arrow_says,
    check_corrections,
    confidence_in,
    mask_for,
    owners,
    says_the_same,
    starts_at,
    with_identities,
)
from .motion.plan import MAX_OBJECTS
from .render.overlays import with_masks
from .spec.arguments import KeyframeId, Target, on_grid
from .spec.arrows import Arrow
from .vision.images import encode
from .vision.masks import area, iou, make_disjoint
from .workspace.accessors import NamedMasks, add_masks, arrows_of, image_of, masks_of, object_at_tail
from .workspace.artifacts import Keyframe, Masks, ObstacleSurvey
from .workspace.store import Workspace
from .workspace.tool import Picture, Result, tool


@tool()
def segment(
    ws: Workspace,
    keyframe: KeyframeId,
    objects: Annotated[
        list[Target], Field(max_length=MAX_OBJECTS, description="One with no box or point keeps its mask")
    ],
    forget: Annotated[list[str] | None, Field(description="Names whose masks to drop")] = None,
) -> Result:
    """Mask and measure objects in a keyframe. Other masks there are kept."""
    frame = ws.named(keyframe, Keyframe)
    picture = image_of(ws, frame)
    earlier = ws.current(Masks, frame.state)
    ws.attempt(Masks, frame.state)
    if len({target.name for target in objects}) < len(objects):
        raise InputError("Two objects have one name. Give each its own.")
    arrows = arrows_of(ws.aside) if frame.state == 0 else []
    added = {one.name: arrow for one in objects for arrow in arrows if arrow.addition and starts_at(one, arrow)}
    objects = [target for target in objects if target.name not in added]
    kept = {name: mask for name, mask in masks_of(ws, earlier).items() if name not in (forget or [])}
    prompts = {name: target for name, target in (earlier.prompts if earlier else {}).items() if name in kept}
    for target in objects:
        old = target if target.is_located else prompts.get(target.name, target)
        prompts[target.name] = Target(**old.model_dump() | target.model_dump(exclude_defaults=True))
    fresh = [target.name for target in objects if target.is_located or target.name not in kept]
    new, said = _new_masks(ws, frame, prompts, fresh, kept)
    prompts |= said
    again = _again(new, prompts, arrows)
    new = {name: mask for name, mask in new.items() if name not in again}
    prompts = {name: target for name, target in prompts.items() if name in kept or name in new}
    named, notes = with_identities(ws.aside, frame, picture, new)
    notes += [f"{name} is {first}, which has several arrows. Fit it with one." for name, first in again.items()]
    prompts |= {n: prompts[old].replace(name=n) for n in named for old in new if named[n] is new[old]}
    # An object that was merely found gives way when the director names it.
    kept = {n: old for n, old in kept.items() if n in prompts or all(iou(old, m) < 0.5 for m in new.values())}
    if not ((masks := kept | named) or added):
        raise InputError("That would leave no mask. Give at least one object.")
    for name, other in combinations([name for name in masks if name in prompts], 2):
        if iou(masks[name], masks[other]) > 0.8:
            raise InputError(
                f"{name} and {other} are one and the same object. Give each a box of its own, or leave one out."
            )
    known = set(masks)
    masks, survey = with_others(ws, picture, masks, prompts, objects, earlier.survey if earlier else ObstacleSurvey())
    masks, survey = with_added_paths(ws, picture, masks, prompts, added, survey, earlier)
    if masks.keys() <= known and any(target.alike or target.path for target in objects):
        notes.append("No further objects were found.")
    notes += [
        f"{name} is in {mover}'s way, but may be scenery or at another depth, so it is passed. To strike it, "
        "segment it under a name."
        for name, mover in survey.passed.items()
    ]
    masks = _trimmed(masks, prompts)
    masks = _disjoint(masks, [name for name in masks if name in prompts and prompts[name].is_exact])
    notes += [f"{name} is what its arrow says moves, however you point at it." for name in said]
    before = earlier.confidence if earlier else {}
    confidence = {name: before[name] for name in before if name in kept.keys() - named}
    chosen = [mask for name, mask in masks.items() if name in prompts]
    measured = {name: confidence_in(ws, picture, one, prompts[name], earlier, chosen) for name, one in named.items()}
    confidence |= {name: value for name, value in measured.items() if value is not None}
    made = add_masks(ws, frame.state, masks, prompts, survey=survey, confidence=confidence)
    lines = [
        f"{name}: centre {on_grid(shape.x, shape.y)}, {shape.area / picture[..., 0].size:.1%} of the frame."
        for name, shape in made.shapes.items()
    ]
    lines += [f"In the picture, oN marks {OTHER}N."] * any(name not in prompts for name in masks)
    labelled = {name if name in prompts else "o" + name.removeprefix(OTHER): mask for name, mask in masks.items()}
    overlay = Picture(path=ws.store(encode(with_masks(picture, labelled), ".jpg"), "masks.jpg"), caption=made.id)
    return Result("\n".join([f"{made.id}, on {frame.id}:", *lines, *notes]), made, [overlay])


def _new_masks(
    ws: Workspace, frame: Keyframe, prompts: dict[str, Target], fresh: list[str], kept: NamedMasks
) -> tuple[NamedMasks, dict[str, Target]]:
    """The masks of the `fresh` names and of what an arrow now selects otherwise, and the targets that arrows gave."""
    arrows = arrows_of(ws.aside) if frame.state == 0 else []
    at_tails = owners(arrows, prompts, {})
    new = {name: mask_for(ws, frame, prompts[name]) for name in fresh if name not in at_tails}
    said = {}
    for name, arrow in owners(arrows, prompts, kept | new).items():
        if name in fresh or not says_the_same(prompts.get(name, Target(name=name)), arrow):
            said[name] = as_the_arrow_says(prompts.get(name, Target(name=name)), arrow)
            new[name] = mask_for(ws, frame, said[name])
            if not object_at_tail({name: new[name]}, arrow):
                raise InputError(
                    f"Arrow {arrows.index(arrow) + 1} must start on what its keys say moves. Move its tail."
                )
            check_corrections(arrows.index(arrow) + 1, arrow, new[name])
    return {name: new[name] for name in dict.fromkeys([*fresh, *said])}, said


def _again(masks: NamedMasks, prompts: dict[str, Target], arrows: list[Arrow]) -> dict[str, str]:
    """Where several arrows turn out to start on one object, the later names, each with the first."""
    tails = [(name, arrow) for name in masks for arrow in arrows if starts_at(prompts[name], arrow)]
    return {
        later: first
        for (first, _), (later, arrow) in combinations(tails, 2)
        if first != later
        and object_at_tail({first: masks[first]}, arrow, 0)
        and (arrow.motion in ("bend", "hold") or iou(masks[first], masks[later]) > 0.8)
    }


def _trimmed(masks: NamedMasks, prompts: dict[str, Target]) -> NamedMasks:
    """What was only found takes no pixel from a named object, unless it lies on that."""
    named = np.any([mask for name, mask in masks.items() if name in prompts], axis=0)
    return {
        name: mask if name in prompts or area(mask & named) > area(mask) / 2 else mask & ~named
        for name, mask in masks.items()
    }


def _disjoint(masks: NamedMasks, exact: list[str]) -> NamedMasks:
    """No pixel is in two of them, and an exact mask loses none to a guessed one."""
    given = dict(zip(exact, make_disjoint([masks[name] for name in exact]), strict=True))
    rest = {name: mask & ~np.any(list(given.values()), axis=0) for name, mask in masks.items() if name not in given}
    parted = given | dict(zip(rest, make_disjoint(list(rest.values())), strict=True))
    return {name: parted[name] for name in masks if parted[name].any()}
