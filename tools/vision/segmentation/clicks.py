"""From a click to the whole object.

SAM's best guess at a point is often a part, such as the number on a ball, and its largest is often a group, such as
the rack. Two tests tell them apart. A second point on the rest gives the whole ball, while no point gives the rack.
And a part's features leak to the rest of its object, which finds a wing's butterfly and a badge's wearer.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from ..edges import outline_in, sharpest_in
from ..images import size_of
from ..masks import (
    Point,
    area,
    bounding_box,
    box_mask,
    deepest,
    dilate,
    disc,
    fraction_inside,
    iou,
    joined_to,
    largest_component,
    radius_of,
    runs_out,
)
from ..shapes import circle_of, likeness
from .outlines import (
    BELIEVED,
    FIRM,
    LARGE,
    around,
    believed,
    is_background,
    is_isolated,
    is_surface,
    outlined,
    surest,
    tidied,
)
from .sam import Encoded
from .wholeness import PATCHES, backbone_name, kin_of, leak_of

SAME = 0.85
"""The IoU from which two of SAM's outlines are the same."""
STEADY = 0.8
"""The stability from which one of SAM's readings is an object's outline, however low its score."""
ZOOM = 1.35
"""How far two objects of a kind may differ in size."""
PROBES = 4
GROWTH = 1.1
DWARFS, DWARFS_A_BALL = 50, 10
"""In areas of the clicked object. The second is for a large backdrop."""
TIGHT = 0.15
"""A mask that leaks less is whole, however unsure SAM is of it. SAM is seldom sure of a tail or a wing."""
LEAKY = 0.45
"""A mask that leaks more is often a part."""
TWIN = 0.85
"""The likeness from which a neighbour is no part of the object."""


def whole_from(encoded: Encoded, point: Point) -> np.ndarray | None:
    """The whole object at a point, or None for background."""
    predictions = encoded.at_point(point)
    chosen = surest(predictions)
    if is_background(chosen.mask) or is_surface(chosen.mask):
        return None
    best = largest_component(chosen.mask, point)
    leads = sorted(predictions, key=lambda prediction: area(prediction.mask))
    # The largest gets two looks: the first may find only the inner disc of a puck, and the second is then on its rim.
    for lead in [*leads, leads[-1]]:
        if (piece := _larger(lead.mask, best, point)) is None:
            continue
        second_look = encoded.at_point(deepest(piece & ~best)[0], around(encoded, bounding_box(piece)))
        trusted = [lead] if lead.stability_score > FIRM or lead in believed(predictions) else []
        for prediction in [*trusted, *believed(second_look)]:
            if (piece := _larger(prediction.mask, best, point)) is not None:
                best = piece
    mask = tidied(encoded.picture, outlined(encoded, bounding_box(best)))
    mask = mask if fraction_inside(best, mask) > 0.5 else best
    whole = completed(encoded, mask, point)
    if whole is not mask or chosen.score > FIRM:
        return whole
    # A thumbnail that has been enlarged has no sharp edge anywhere.
    is_clear = outline_in(encoded.picture, mask).is_clear(encoded.derived(sharpest_in), share=1.2 - chosen.score)
    return mask if is_clear else None


def completed(encoded: Encoded, mask: np.ndarray, point: Point) -> np.ndarray:
    """The whole of which `mask` is a part, or else `mask`. One of a rack or a pile is no part of it."""
    if backbone_name() == "none" or is_isolated(encoded, mask) or leak_of(encoded.affinities, mask) < TIGHT:
        return mask
    predictions = encoded.at_point(point)
    wholes = list(_wholes(encoded, mask, point, [*(one.mask for one in predictions), _kin(encoded, mask)]))
    steady = [prediction.mask for prediction in predictions if prediction.stability_score > STEADY]

    # A gap in a basket's weave is small, round and one of many too, but SAM does not believe in it.
    is_believed = surest(predictions).score > BELIEVED

    def is_one_object(whole: np.ndarray) -> bool:
        is_tight = leak_of(encoded.affinities, whole) < TIGHT
        if is_tight and not is_believed:
            return True
        # What leaks only a little is no part of something that goes on beyond the frame.
        spills = runs_out(whole) and not runs_out(mask) and leak_of(encoded.affinities, mask) < LEAKY
        if spills or is_backdrop(whole, mask):
            return False
        # A flower's petals are alike too, but SAM holds steady on the flower and wavers on a rack.
        is_evident = is_tight and any(iou(whole, reading) > SAME for reading in steady)
        return is_evident or not (_only_touches(mask, whole) or _is_group(encoded, whole, mask))

    return min(filter(is_one_object, wholes), key=lambda whole: leak_of(encoded.affinities, whole), default=mask)


def with_load(encoded: Encoded, mask: np.ndarray, point: Point) -> np.ndarray:
    """With the like objects that rest on it, and that would be left in the air."""
    if backbone_name() == "none":
        return mask
    piles = [prediction.mask for prediction in encoded.at_point(point) if _rests_on(prediction.mask, mask)]
    # A reading often stops short of the pile's top.
    left, _, right, bottom = bounding_box(mask)
    piles += [_kin(encoded, pile) & box_mask(mask.shape, (left, 0, right, bottom)) for pile in piles]
    # Like objects in a row into the distance are above one another too, but do not touch.
    loads = [joined_to(whole, mask) for whole in _wholes(encoded, mask, point, piles)]
    return min(loads, key=lambda one: leak_of(encoded.affinities, one), default=mask)


def wholeness_of(encoded: Encoded, mask: np.ndarray) -> int:
    """1 if it is evidently whole, -1 if it leaks as a part does, and else 0."""
    if is_isolated(encoded, mask):
        return 1
    # What is hardly larger than a patch has no features of its own.
    if backbone_name() == "none" or mask.mean() < 4 / PATCHES**2:
        return 0
    leak = leak_of(encoded.affinities, mask)
    return 1 if leak < TIGHT else -1 if leak > LEAKY else 0


def holds(whole: np.ndarray, part: np.ndarray) -> bool:
    """Whether one mask could be an object of which the other is a part."""
    return area(whole) > GROWTH * area(part) and fraction_inside(part, whole) > 0.75 and not is_background(whole)


def _larger(reading: np.ndarray, mask: np.ndarray, point: Point) -> np.ndarray | None:
    """The reading as one piece, if it could be a whole of which `mask` is a part."""
    piece = largest_component(reading, point)
    if not holds(piece, mask) or is_surface(reading) or is_backdrop(piece, mask):
        return None
    return None if _likeness(piece & ~dilate(mask, 2), mask) > TWIN else piece


def _kin(encoded: Encoded, mask: np.ndarray) -> np.ndarray:
    return cv2.resize(kin_of(encoded.affinities, mask).view(np.uint8), size_of(mask)) > 0


def _wholes(encoded: Encoded, part: np.ndarray, point: Point, regions: list[np.ndarray]) -> Iterator[np.ndarray]:
    """SAM's outline of each region, where that holds the part, and hardly leaks or is what the part leaks to."""
    for region in (largest_component(region, point) for region in regions):
        if not holds(region, part):
            continue
        prediction = outlined(encoded, bounding_box(region))
        whole = tidied(encoded.picture, prediction)
        if not holds(whole, part):
            continue
        whole |= part
        # One of several like objects leaks to the others, so there only the part's own leak tells.
        is_kin = prediction.confidence > STEADY and leak_of(encoded.affinities, part, into=whole) > TIGHT
        if (is_kin and area(whole) < DWARFS * area(part)) or leak_of(encoded.affinities, whole) < TIGHT:
            yield whole


def is_backdrop(whole: np.ndarray, part: np.ndarray) -> bool:
    """Whether a small object merely lies before it, as a ball does before a board."""
    times = area(whole) / max(area(part), 1)
    if times > DWARFS and runs_out(whole):
        return True
    return bool(part.any() and times > DWARFS_A_BALL and whole.mean() > LARGE and circle_of(part))


def _only_touches(part: np.ndarray, whole: np.ndarray) -> bool:
    """Whether a small object lies against a much larger one, as fruit by a bottle. A wheel is set into its car."""
    rim = dilate(part, 4) & ~dilate(part, 2)
    return area(whole) > 6 * area(part) and fraction_inside(rim, whole) < 1 / 3


def _is_group(encoded: Encoded, whole: np.ndarray, part: np.ndarray) -> bool:
    """Whether the rest holds an object of the part's shape and size. One point may fall between two of them."""
    rest = whole & ~dilate(part, 2)
    for _ in range(PROBES):
        spot = deepest(rest)[0]
        predictions = encoded.at_point(spot, around(encoded, bounding_box(whole)))
        if any(_likeness(largest_component(prediction.mask, spot), part) > TWIN for prediction in predictions):
            return True
        rest = rest & ~disc(rest.shape, spot, radius_of(part))
    return False


def _likeness(neighbour: np.ndarray, mask: np.ndarray) -> float:
    """0 for what holds the mask, and so is no neighbour."""
    return likeness(largest_component(mask), neighbour, ZOOM) if fraction_inside(mask, neighbour) < 0.2 else 0


def _rests_on(pile: np.ndarray, base: np.ndarray) -> bool:
    left, top, right, bottom = bounding_box(base)
    its_left, its_top, its_right, its_bottom = bounding_box(pile)
    slack = 0.25 * min(right - left, bottom - top)
    within = left - slack < its_left and its_right < right + slack and its_bottom < bottom + slack
    return within and its_top < top - slack
