"""The other things that take part: those like an object, and those in its way."""

import numpy as np

from ...vision.caps import with_caps
from ...vision.images import size_of
from ...vision.masks import Point, at_size
from ...vision.segmentation.bystanders import BystanderSearch, kind_of
from ...vision.segmentation.sam import encode_picture
from ...vision.segmentation.twins import is_new
from ...vision.shapes import shape_of
from ...workspace.accessors import NamedMasks, arrows_of
from ...workspace.arguments import GRID
from ...workspace.arrows import object_at_tail
from ...workspace.artifacts import Storyboard, Survey
from ...workspace.object_requests import Spot, Target
from ...workspace.store import Workspace
from ..kinds import STEERING

OTHER = "other"


def with_others(
    ws: Workspace, picture: np.ndarray, masks: NamedMasks, prompts: dict[str, Target], asked: list[Target], was: Survey
) -> tuple[NamedMasks, Survey]:
    """The masks, with those found for the targets that are `asked` for now. `prompts` are all the named objects'."""
    named = {name: mask for name, mask in masks.items() if name in prompts}
    hits = {object_at_tail(named, arrow): arrow.hit for arrow in arrows_of(ws.aside)}
    if any(target.name in was.forced and target.path and not hits.get(target.name) for target in asked):
        # What was a body only on the user's word is one no longer.
        masks, asked = named, list(prompts.values())
    asked = [target for target in asked if target.name in masks and (target.alike or target.path)]
    searched = [target.name for target in asked if target.path]
    doubtful = {name: mover for name, mover in was.passed.items() if name in masks and name not in prompts}
    bodies = {name: mask for name, mask in masks.items() if name not in doubtful}
    aside = [(masks[name], mover) for name, mover in doubtful.items() if mover not in searched]
    found, passed = _search(ws, picture, bodies, [one for one in asked if one.alike or one.path[1:]], prompts, hits)
    masks, movers = bodies | _numbered(found, bodies), {}
    for mask, mover in [*aside, *passed]:
        if is_new(mask, list(masks.values())):
            (name,) = new = _numbered([mask], masks)
            masks, movers[name] = masks | new, mover
    forced = [name for name in prompts if (hits.get(name) if name in searched else name in was.forced)]
    kinds = _kinds(ws, picture, masks) if found or passed else was.kinds
    return masks, Survey(passed=movers, forced=forced, kinds=kinds)


def _search(
    ws: Workspace,
    picture: np.ndarray,
    bodies: NamedMasks,
    targets: list[Target],
    prompts: dict[str, Target],
    hits: dict[str | None, bool | None],
) -> tuple[list[np.ndarray], list[tuple[np.ndarray, str]]]:
    """The new bodies; and the things that are passed, each with whose way it is in."""
    if not targets:
        return [], []
    storyboard, encoded = ws.latest(Storyboard), encode_picture(picture, ws.services.segmenter)
    # The view `auto` is settled only once the things are known.
    upright = ws.options.view is None or (storyboard.view if storyboard else ws.options.view) == "side"
    width, height = size_of(encoded.picture)

    def in_pixels(spots: list[Spot]) -> list[Point]:
        return [(spot.x / GRID * width, spot.y / GRID * height) for spot in spots]

    small = {name: at_size(mask, (width, height)) for name, mask in bodies.items()}
    staying = in_pixels([spot for target in prompts.values() for spot in target.exclude])
    search, passed = BystanderSearch(encoded, list(small.values()), staying, STEERING), []
    for target in targets:
        if target.alike:
            search.like(small[target.name])
        if len(target.path) > 1:
            things = search.in_the_way(small[target.name], in_pixels(target.path), upright, hits.get(target.name))
            passed += [(at_size(thing, size_of(picture)), target.name) for thing in things]
    found = [at_size(mask, size_of(picture)) for mask in search.found]
    return with_caps(picture, found, [*bodies.values(), *(thing for thing, _ in passed)]), passed


def _kinds(ws: Workspace, picture: np.ndarray, masks: NamedMasks) -> dict[str, str]:
    encoded = encode_picture(picture, ws.services.segmenter)
    kinds = {name: kind_of(encoded, at_size(mask, size_of(encoded.picture))) for name, mask in masks.items()}
    return {name: kind.removeprefix("sports ") for name, kind in kinds.items() if kind}


def _numbered(found: list[np.ndarray], named: NamedMasks) -> NamedMasks:
    """Free names, given from left to right."""
    names = (name for n in range(1, len(found) + len(named) + 1) if (name := f"{OTHER}{n}") not in named)
    return dict(zip(names, sorted(found, key=lambda mask: shape_of(mask).x), strict=False))
