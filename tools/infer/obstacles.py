"""The other objects that take part: similar instances, obstacles in an object's path, and neighbours."""

import numpy as np

from ..spec.arguments import GRID, Spot, Target
from ..spec.arrows import Arrow
from ..spec.motions import Launch, Trajectory, motion_named
from ..vision.images import size_of
from ..vision.masks import at_size, dilate, opened
from ..vision.segmentation.detector import label_of
from ..vision.segmentation.obstacles import ObstacleSearch
from ..vision.segmentation.sam import encode_image
from ..vision.segmentation.similar import is_new
from ..vision.segmentation.whole_object import known_beside
from ..vision.shapes import shape_of, with_caps
from ..workspace.accessors import (
    NamedMasks,
    arrows_of,
    entering,
    image_of,
    masks_of,
    object_at_tail,
)
from ..workspace.artifacts import Keyframe, Masks, ObstacleSurvey, Storyboard
from ..workspace.store import Workspace
from .selection import in_pixels

OTHER = "other"


def with_others(
    ws: Workspace,
    image: np.ndarray,
    masks: NamedMasks,
    prompts: dict[str, Target],
    asked: list[Target],
    was: ObstacleSurvey,
) -> tuple[NamedMasks, ObstacleSurvey]:
    """The masks, with those found for the targets that are `asked` for now. `prompts` are all the named objects'."""
    named = {name: mask for name, mask in masks.items() if name in prompts}
    hits = {object_at_tail(named, arrow): arrow.collides for arrow in arrows_of(ws.aside)}
    if any(target.name in was.forced and target.path and not hits.get(target.name) for target in asked):
        # What was a body only on the user's word is one no longer.
        masks = named
        asked = list(prompts.values())
    asked = [target for target in asked if target.name in masks and (target.alike or target.path)]
    searched = [target.name for target in asked if target.path]
    doubtful = {name: mover for name, mover in was.passed.items() if name in masks and name not in prompts}
    bodies = {name: mask for name, mask in masks.items() if name not in doubtful}
    aside = [(masks[name], mover) for name, mover in doubtful.items() if mover not in searched]
    found, passed = _search(ws, image, bodies, [one for one in asked if one.alike or one.path[1:]], prompts, hits)
    masks = bodies | _numbered(found, bodies)
    movers = {}
    for mask, mover in [*aside, *passed]:
        if is_new(mask, list(masks.values())):
            (name,) = new = _numbered([mask], masks)
            masks = masks | new
            movers[name] = mover
    forced = [name for name in prompts if (hits.get(name) if name in searched else name in was.forced)]
    labels = _kinds(ws, image, masks) if found or passed else was.kinds
    return masks, ObstacleSurvey(passed=movers, forced=forced, kinds=labels)


def with_added_paths(
    ws: Workspace,
    image: np.ndarray,
    masks: NamedMasks,
    prompts: dict[str, Target],
    arrows: dict[str, Arrow],
    survey: ObstacleSurvey,
    earlier: Masks | None,
) -> tuple[NamedMasks, ObstacleSurvey]:
    """The masks, with what lies in the path of each added object. Such an object has no mask of its own."""
    for name, arrow in arrows.items():
        if (entry := entering(ws, arrow)) and motion_named(arrow.motion or "linear").type in (Trajectory, Launch):
            mask, path = entry
            target = Target(name=name, path=[Spot(x=x * GRID, y=y * GRID) for x, y in path])
            bodies = masks | {name: mask}
            found, _ = _search(ws, image, bodies, [target], prompts, {name: arrow.collides}, is_added=True)
            masks = masks | _numbered(found, masks)
    return masks, survey.model_copy(update={"added": (earlier.survey.added if earlier else {}) | arrows})


def _search(
    ws: Workspace,
    image: np.ndarray,
    bodies: NamedMasks,
    targets: list[Target],
    prompts: dict[str, Target],
    hits: dict[str | None, bool | None],
    is_added: bool = False,
) -> tuple[list[np.ndarray], list[tuple[np.ndarray, str]]]:
    """The new bodies; and the objects that are passed, each with whose path it is in."""
    if not targets:
        return [], []
    encoded = encode_image(image, ws.services.segmenter)
    # The view `auto` is settled only once the objects are known.
    storyboard = ws.aside.latest(Storyboard)
    upright = (ws.options.view or (storyboard and storyboard.view)) in (None, "side")

    small = {name: at_size(mask, size_of(encoded.picture)) for name, mask in bodies.items()}
    staying = in_pixels([spot for target in prompts.values() for spot in target.exclude], encoded)
    search = ObstacleSearch(encoded, list(small.values()), staying, is_added)
    passed = []
    for target in targets:
        if target.alike:
            search.like(small[target.name])
        if len(target.path) > 1:
            objects = search.in_the_way(
                small[target.name], in_pixels(target.path, encoded), upright, hits.get(target.name)
            )
            passed += [(at_size(obj, size_of(image)), target.name) for obj in objects]
    found = [at_size(mask, size_of(image)) for mask in search.found]
    return with_caps(image, found, [*bodies.values(), *(obj for obj, _ in passed)]), passed


def _kinds(ws: Workspace, image: np.ndarray, masks: NamedMasks) -> dict[str, str]:
    encoded = encode_image(image, ws.services.segmenter)
    size = size_of(encoded.picture)
    labels = {name: label_of(encoded.detections, at_size(mask, size), certain=True) for name, mask in masks.items()}
    return {name: kind.removeprefix("sports ") for name, kind in labels.items() if kind}


def _numbered(found: list[np.ndarray], named: NamedMasks) -> NamedMasks:
    """Free names, given from left to right."""
    names = (name for n in range(1, len(found) + len(named) + 1) if (name := f"{OTHER}{n}") not in named)
    return dict(zip(names, sorted(found, key=lambda mask: shape_of(mask).x), strict=False))


def neighbours_of(ws: Workspace, keyframe: Keyframe, masks: Masks, movers: list[str]) -> np.ndarray:
    """A mask of the objects that stay beside these: those that were segmented, and those that the detector knows."""
    pixels = masks_of(ws, masks)
    moving = np.logical_or.reduce([pixels[name] for name in movers])
    found = [pixels[name] for name in masks.prompts if name not in movers]
    # Masks that were put into the workspace ready-made need no model, and get none.
    if any(target.is_located and not target.mask for target in masks.prompts.values()):
        encoded = encode_image(image_of(ws, keyframe), ws.services.segmenter)
        beside = known_beside(encoded, at_size(moving, size_of(encoded.picture)))
        found += [at_size(mask, size_of(moving)) for mask in beside]
    return opened(np.logical_or.reduce([np.zeros_like(moving), *found]) & ~dilate(moving, 2), 2)
