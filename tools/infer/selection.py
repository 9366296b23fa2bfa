"""Which object a request means: its mask, and its name from one keyframe to the next.

An arrow's `mask=`, `box=`, `with=` and `without=` bind every director.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..errors import InputError
from ..motion.base import Pair
from ..spec.arguments import GRID, Region, Spot, Target, on_grid
from ..spec.arrows import Arrow, typed
from ..spec.scene import ObjectSpec, SceneSpec
from ..vision.anchors.cloth import flowing_region
from ..vision.colour import ALIKE, colours_of, palette_of, relit
from ..vision.images import size_of
from ..vision.masks import Point, area, at_size
from ..vision.segmentation.appendages import with_appendages
from ..vision.segmentation.clicks import holds, wholeness_of, with_load
from ..vision.segmentation.detector import Detection, detect, detector_name, label_of
from ..vision.segmentation.outlines import snapped
from ..vision.segmentation.sam import Encoded, encode_image
from ..vision.segmentation.whole_object import (
    REACH,
    confidence_of,
    object_at,
    object_boxed,
    object_in,
    object_named,
    whole_around,
)
from ..vision.shapes import distance_to, shape_of
from ..workspace.accessors import (
    NamedMasks,
    arrows_of,
    changes_until,
    image_of,
    masks_of,
    object_at_tail,
    read_mask,
    shown_of,
)
from ..workspace.artifacts import Keyframe, Masks, Storyboard
from ..workspace.store import Workspace

NEAR_THE_TAIL = 0.01
"""In frame heights."""
SELECTION = {"mask", "box", "include", "exclude"}
"""The fields in which an arrow and a target say what moves."""
UNLIKE = 2.0
"""What it costs to take one object for another that it does not resemble, in frame heights of travel."""
DECISIVE = 0.7
"""The director's names stand unless others cost less than this share of theirs."""


def mask_for(ws: Workspace, keyframe: Keyframe, target: Target) -> np.ndarray:
    """The mask that `segment` gives a target, without saving anything."""
    if not target.is_located:
        raise InputError(f"Give {target.name} a box, or both x and y.")
    if not all(0 <= n <= GRID for n in (target.x or 0, target.y or 0)):
        raise InputError(f"{target.name}'s point is outside the picture. Give x and y from 0 to {GRID}.")
    if target.mask:
        return _from_file(ws, target.mask, keyframe)
    image = image_of(ws, keyframe)
    encoded = encode_image(image, ws.services.segmenter)
    include = in_pixels(target.include, encoded)
    exclude = in_pixels(target.exclude, encoded)
    box = target.box and target.box.in_pixels(size_of(encoded.picture))
    has_point = target.x is not None and target.y is not None
    spot = target.include[0] if include and not has_point else Spot(x=target.x or 0, y=target.y or 0)
    (point,) = in_pixels([spot], encoded)
    where = "in that box" if box else f"at {on_grid(spot.x / GRID, spot.y / GRID)}"
    if target.flows and not (include or exclude or target.text):
        mask = flowing_region(encoded, point, box)
    elif box and target.from_arrow:
        mask = object_boxed(encoded, box, point, include, exclude)
    elif box:
        mask = object_in(encoded, box, include, exclude)
    elif target.text and not has_point:
        mask = object_named(encoded, target.text, include, exclude)
        where = f"like {target.text!r}"
    else:
        mask = object_at(encoded, point, include, exclude)
        if mask is not None and not exclude:
            mask = with_load(encoded, mask, point) if target.path[1:] else mask
            mask = with_appendages(encoded, mask, point)
    if mask is None:
        message = f"There is nothing {where} for {target.name}, only background. Point at the object itself."
        raise InputError(message, _at_a_tail(ws, target))
    mask = at_size(mask, size_of(image))
    return mask if include or exclude or target.flows else snapped(image, mask)


def confidence_in(
    ws: Workspace,
    image: np.ndarray,
    mask: np.ndarray,
    target: Target,
    earlier: Masks | None = None,
    named: Sequence[np.ndarray] = (),
) -> float | None:
    """That a mask is one whole object. For a director's box it is the share of its whole, if it is only a part.

    What is among the `named` masks is not missing from it.
    """
    if target.is_exact or not (target.is_click or target.box):
        return None
    # A blade or a stripe is enough for these, which find the rest of their rotor or cloth themselves.
    if any(starts_at(target, arrow) and arrow.motion in ("spin", "flutter") for arrow in arrows_of(ws.aside)):
        return None
    encoded = encode_image(image, ws.services.segmenter)
    mask = at_size(mask, size_of(encoded.picture))
    if target.is_click:
        confidence = confidence_of(encoded, mask)
        # SAM is sure of any crisp detail, so one from within a doubtful mask would pass as its remedy.
        if confidence < 1 and earlier and target.name in earlier.confidence:
            tried = at_size(read_mask(ws, earlier.files[target.name]), size_of(mask))
            if holds(tried, mask) and wholeness_of(encoded, mask) < 0:
                return min(confidence, earlier.confidence[target.name])
        return confidence
    whole = whole_around(encoded, mask, [at_size(one, size_of(mask)) for one in named])
    return None if whole is None else round(area(mask) / area(whole), 2)


def _from_file(ws: Workspace, file: str, keyframe: Keyframe) -> np.ndarray:
    if (mask := read_mask(ws, file)).shape[::-1] != tuple(keyframe.size):
        raise InputError(f"{file} is not a mask of {keyframe.id}.")
    if not mask.any():
        raise InputError("The mask is empty within the frame. Make it white on what moves.")
    return mask


def in_pixels(spots: list[Spot], encoded: Encoded) -> list[Point]:
    width, height = size_of(encoded.picture)
    return [(spot.x / GRID * width, spot.y / GRID * height) for spot in spots]


def _at_a_tail(ws: Workspace, target: Target) -> str:
    for number, arrow in enumerate(arrows_of(ws.aside), 1):
        if starts_at(target, arrow):
            flowing = as_typed(ws.aside, arrow.replace(motion="flow"))
            return (
                f"There is nothing but background at the tail of arrow {number}. Start it on the object to move, "
                f"or add box=LEFT,TOP,RIGHT,BOTTOM around that. For fog, smoke or water, give it as {flowing}, "
                "and for snow or rain begin it with particles: and add like=."
            )
    return ""


def selects(arrow: Arrow) -> bool:
    return not arrow.addition and (arrow.motion == "flow" or any(getattr(arrow, field) for field in SELECTION))


def as_the_arrow_says(target: Target, arrow: Arrow) -> Target:
    """The target with the arrow's word in place of its own way of pointing."""
    box = arrow.box and Region(**dict(zip(Region.model_fields, np.multiply(arrow.box, GRID).tolist(), strict=True)))
    tail, include, exclude = (
        [Spot(x=x * GRID, y=y * GRID) for x, y in points] for points in (arrow.points[:1], arrow.include, arrow.exclude)
    )
    said = {"mask": arrow.mask, "box": box, "include": include, "exclude": exclude, "from_arrow": True}
    return target.model_copy(update=dict(tail[0]) | said | {"text": None, "flows": arrow.motion == "flow"})


def starts_at(target: Target, arrow: Arrow) -> bool:
    """Whether the target's point, or the start of its path, is the arrow's tail."""
    points = [(spot.x, spot.y) for spot in [target, *target.path[:1]] if spot.x is not None and spot.y is not None]
    tail_x, tail_y = arrow.points[0]
    return any(abs(x - tail_x * GRID) <= 1 and abs(y - tail_y * GRID) <= 1 for x, y in points)


def owners(arrows: list[Arrow], targets: dict[str, Target], masks: NamedMasks) -> dict[str, Arrow]:
    """The arrows that say what moves, by the name of the object that each starts on."""
    pointed = {name: arrow for arrow in arrows for name, target in targets.items() if starts_at(target, arrow)}
    rest = {name: mask for name, mask in masks.items() if name not in pointed}
    held = {name: arrow for arrow in arrows if arrow not in pointed.values() and (name := object_at_tail(rest, arrow))}
    return {name: arrow for name, arrow in (held | pointed).items() if selects(arrow)}


def outdated(ws: Workspace, masks: Masks | None) -> list[str]:
    """The objects whose masks are not what the arrows now say: a key was added, changed or taken away."""
    if masks is None or not (arrows := arrows_of(ws.aside)):
        return []
    asked = {name: masks.prompts.get(name, Target(name=name)) for name in masks.files}
    said = owners(arrows, asked, masks_of(ws, masks)) if any(map(selects, arrows)) else {}
    return [
        name
        for name, target in asked.items()
        if (not says_the_same(target, said[name]) if name in said else target.from_arrow)
    ]


def says_the_same(target: Target, arrow: Arrow) -> bool:
    fields = {*SELECTION, "flows"}
    return target.model_dump(include=fields) == as_the_arrow_says(target, arrow).model_dump(include=fields)


def check_corrections(number: int, arrow: Arrow, mask: np.ndarray) -> None:
    """Refuse a `with=` or a `without=` that the mask does not honour."""
    for key, points, wanted in [("with", arrow.include, True), ("without", arrow.exclude, False)]:
        for point in points:
            # A tail that is cut away leaves nothing to move.
            cuts_its_tail = not wanted and math.dist(point, arrow.points[0]) < NEAR_THE_TAIL
            if cuts_its_tail or (distance_to(mask, point, REACH if wanted else 0) < math.inf) != wanted:
                where = "on background, so it adds nothing" if wanted else "on the part that its tail holds"
                raise InputError(f"Arrow {number}'s {key}= is {where}. Move that point, or leave it out.")


def refuse_outdated(ws: Workspace) -> None:
    if names := outdated(ws, ws.current(Masks)):
        raise InputError(
            f"The user has changed what moves. Call segment first, with the x and y of its arrow's tail for: "
            f"{', '.join(names)}."
        )


def with_identities(
    ws: Workspace, frame: Keyframe, image: np.ndarray, masks: dict[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """New masks of a keyframe under the names that fit their looks and places best, and a line for each change."""
    state = frame.state
    last_seen = {}
    for earlier in ws.all_current(Masks):
        last_seen |= dict.fromkeys(earlier.files, earlier) if earlier.state < state else {}
    changing = changes_until(ws, frame)
    names = [name for name in masks if name in last_seen and name not in changing]
    if len(names) < 2:
        return masks, []
    from scipy.optimize import linear_sum_assignment

    states = ws.need(Storyboard).states if ws.latest(Storyboard) else []
    planned = {at.object: (at.x / GRID, at.y / GRID) for at in states[state].centres} if state < len(states) else {}
    centres = np.array([(shape.x, shape.y) for shape in (shape_of(masks[name]) for name in names)])
    aspect = image.shape[1] / image.shape[0]
    costs = np.zeros((len(names), len(names)))
    images = {}
    for row, name in enumerate(names):
        seen = last_seen[name]
        if seen.id not in images:
            before = image_of(ws, ws.need(Keyframe, seen.state))
            images[seen.id] = colours_of(before), colours_of(relit(image, before))
        then, now = images[seen.id]
        was = read_mask(ws, seen.masks[name])
        palette = palette_of(then[was])
        shape = shape_of(was)
        costs[row] = np.linalg.norm((centres - planned.get(name, (shape.x, shape.y))) * (aspect, 1), axis=1)
        costs[row] += [UNLIKE * (palette.likeness(now[masks[other]]) < ALIKE) for other in names]

    _, best = linear_sum_assignment(costs)
    wrong = np.flatnonzero(best != np.arange(len(names)))
    if not costs[wrong, best[wrong]].sum() < DECISIVE * costs[wrong, wrong].sum():
        return masks, []
    notes = [
        f"What you called {names[best[row]]} is {names[row]}, by its look and place. It was renamed." for row in wrong
    ]
    return masks | {names[row]: masks[names[best[row]]] for row in wrong}, notes


def located_in(ws: Workspace, spec: SceneSpec) -> list[ObjectSpec]:
    """The planned objects that were pointed at in the first keyframe. Ready-made masks need no model, and get none."""
    prompts = masks.prompts if (masks := ws.current(Masks)) else {}
    return [one for one in spec.planned if one.name in prompts and prompts[one.name].is_located]


def detections_in(ws: Workspace) -> list[Detection]:
    """Of the first keyframe."""
    keyframe = ws.need(Keyframe)
    key = ["detections", keyframe.image, detector_name()]
    return [Detection(**one) for one in ws.cached(key, lambda: [vars(one) for one in detect(image_of(ws, keyframe))])]


def labels_of(ws: Workspace, masks: NamedMasks, certain: bool = False) -> dict[str, str]:
    """For each mask that was recognised."""
    detections = detections_in(ws) if masks else []
    return {name: label for name, mask in masks.items() if (label := label_of(detections, mask, certain))}


def in_the_photo(ws: Workspace, point: Pair) -> Pair:
    """A fraction of the frame, in the photo's pixels."""
    left, top, right, bottom = shown_of(ws.need(Keyframe))
    return round(left + point[0] * (right - left)), round(top + point[1] * (bottom - top))


def as_typed(ws: Workspace, arrow: Arrow) -> str:
    return typed(arrow.mapped(partial(in_the_photo, ws)))
