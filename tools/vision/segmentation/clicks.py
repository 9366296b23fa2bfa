"""From a click to the whole object, by SAM alone.

SAM's best guess at a point is often a part, such as the number on a ball, and its largest is often a group, such as
the rack. What tells them apart is a second point: a plain spot of the ball gives the whole ball, while no spot of
the rack gives the rack.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from ..images import size_of
from ..masks import (
    Point,
    area,
    bounding_box,
    contours_of,
    deepest,
    dilate,
    disc,
    fraction_inside,
    inside,
    iou,
    largest_component,
)
from ..shapes import circle_of, likeness
from .outlines import FIRM, LARGE, around, is_background, is_surface, outline_in, outlined, sharpest_in, surest, tidied
from .sam import Encoded, MaskPrediction
from .wholeness import backbone_name, kin_of, leak_of

SURE = 0.5
"""The score from which SAM's guess is believed."""
TWIN = 0.85
"""The likeness from which two neighbours are a group, not the parts of one object."""
CONFIRMED = 0.88
"""The sureness from which an outline from a box overrules a smaller one from a click."""
GROWTH = 1.08
SECOND_LOOKS = 3
DWARFS = 50
"""In areas of the clicked object."""
LEAKY = 0.4
"""The leak from which a mask may be a part."""
SEALED = 0.35
"""By how much less a whole leaks than its part."""
SURE_WHOLE = 0.85
"""Of SAM's outline of a whole, from its box."""
TIGHT, PLAUSIBLE = 0.1, 0.6
"""A whole that leaks less than this needs only so sure an outline. SAM is seldom sure of a tail or a wing."""
LEAST_GAIN = 1.15
SIBLING, SIBLING_ZOOM = 0.8, 1.35
"""The likeness from which a neighbour is another of its kind, once it is scaled by up to this much."""


def whole_from(encoded: Encoded, point: Point, predictions: list[MaskPrediction]) -> np.ndarray | None:
    """The whole object that SAM's `predictions` at `point` are about, or None if they are about background."""
    chosen = surest(predictions)
    best = largest_component(chosen.mask, point)
    if is_background(chosen.mask) or is_surface(chosen.mask):
        return None
    sureness = chosen.score
    asked = np.zeros_like(best)
    leads = predictions
    believed = _believed(predictions)
    for looks_left in range(SECOND_LOOKS, -1, -1):
        for prediction in believed:
            piece = _larger(prediction, best, point)
            if piece is None or is_surface(prediction.mask):
                continue
            if area(piece) < LARGE * piece.size or prediction.score > SURE:
                best = piece
                sureness = max(sureness, prediction.score)
        larger = [
            (prediction, piece) for prediction in leads if (piece := _larger(prediction, best, point)) is not None
        ]
        larger = [(prediction, piece) for prediction, piece in larger if deepest(piece & ~best & ~asked)[1] > 1.5]
        larger = [
            (prediction, piece)
            for prediction, piece in larger
            if prediction.stability_score > FIRM or area(piece) > 1.25 * area(best)
        ]
        if not (larger and looks_left):
            break
        prediction, piece = max(
            larger, key=lambda pair: (pair[0].stability_score > FIRM, pair[0].stability_score > 0.6, -area(pair[1]))
        )
        spot, depth = deepest(piece & ~best & ~asked)
        seen = encoded.at_point(spot, around(encoded, bounding_box(piece)))
        there = largest_component(surest(seen).mask, spot)
        asked |= disc(best.shape, spot, depth) | there
        believed = _believed(seen) + ([prediction] if prediction.stability_score > FIRM else [])
        leads = [lead for lead in [*leads, *seen] if lead.stability_score > 0.6]
    best = _confirmed(encoded, best, predictions, point)
    mask = tidied(encoded.picture, boxed_again(encoded, best))
    if not mask.any() or iou(largest_component(mask), best) < 0.6:
        mask = best
    if sureness > 0.9 or (outline := outline_in(encoded.picture, mask)).is_clear(share=1.2 - sureness):
        return mask
    # A thumbnail that has been enlarged has no sharp edge anywhere.
    return mask if outline.is_clear(sharpest_in(encoded.picture), share=1.2 - sureness) else None


def boxed_again(encoded: Encoded, mask: np.ndarray) -> MaskPrediction:
    """SAM's outline from the mask's box. One that wavers may be cut short by that box, and gets a roomier one."""
    prediction = outlined(encoded, box := bounding_box(mask))
    if prediction.stability_score > FIRM and fraction_inside(mask, prediction.mask) > 0.9:
        return prediction
    room = 0.12 * math.sqrt(area(mask))
    wider = encoded.in_box((box[0] - room, box[1] - room, box[2] + room, box[3] + room))
    sure = wider.stability_score > FIRM and wider.score > max(0.93, prediction.score - 0.02)
    return (
        wider
        if sure and fraction_inside(mask, wider.mask) > 0.9 and area(wider.mask) < 1.6 * area(mask)
        else prediction
    )


def _confirmed(encoded: Encoded, part: np.ndarray, predictions: list[MaskPrediction], point: Point) -> np.ndarray:
    """A larger reading that the click left in doubt, if SAM is sure of it from a box.

    The boxes are those of its wavering guesses, and one with room above, for a load such as a basket's laundry.
    """
    left, top, right, bottom = bounding_box(part)
    margin = 0.1 * (right - left)
    wavering = [
        prediction.mask
        for prediction in predictions
        if prediction.stability_score > 0.5 and _larger(prediction, part, point) is not None
    ]
    boxed = [boxed_again(encoded, mask) for mask in wavering if area(mask) < LARGE * mask.size]
    loaded = outlined(encoded, (left - margin, top - 0.7 * (bottom - top), right + margin, bottom))
    for prediction in (prediction for prediction in [*boxed, loaded] if prediction.sureness > CONFIRMED):
        whole = inside(contours_of(tidied(encoded.picture, prediction)), part.shape)
        if fraction_inside(part, whole) < 0.9 or area(whole) < 1.2 * area(part):
            continue
        encloses = prediction is not loaded and fraction_inside(dilate(part, 4), whole) > 0.99
        if encloses or (area(whole) < 2.5 * area(part) and not _is_a_pair(whole, part)):
            return whole
    return part


def _larger(prediction: MaskPrediction, mask: np.ndarray, point: Point) -> np.ndarray | None:
    """The guess as one piece, if it could be a whole of which `mask` is a part."""
    piece = largest_component(prediction.mask, point)
    if area(piece) < GROWTH * area(mask) or fraction_inside(mask, piece) < 0.85:
        return None
    return None if is_background(piece) or is_backdrop(piece, mask) or _is_a_pair(piece, mask) else piece


def is_backdrop(whole: np.ndarray, part: np.ndarray) -> bool:
    """Whether a small object merely lies before it, as a ball does before a board."""
    left, top, right, bottom = bounding_box(whole)
    runs_out = min(left, top, whole.shape[1] - right, whole.shape[0] - bottom) < 3
    return area(whole) > DWARFS * area(part) > 0 and (runs_out or circle_of(part) is not None)


def _is_a_pair(whole: np.ndarray, part: np.ndarray) -> bool:
    rest = largest_component(whole & ~dilate(part, 2))
    return fraction_inside(part, rest) < 0.1 and likeness(part, rest, 1.2) > TWIN


def _believed(predictions: list[MaskPrediction]) -> list[MaskPrediction]:
    return [prediction for prediction in predictions if prediction.score > max(SURE, surest(predictions).score - 0.2)]


def completed(encoded: Encoded, mask: np.ndarray, point: Point) -> np.ndarray:
    """The whole of which `mask` is a part, or else `mask`. One of a rack or a pile is no part of it."""
    if backbone_name() == "none" or leak_of(encoded.affinities, mask) < LEAKY:
        return mask
    predictions = encoded.at_point(point)
    kin = cv2.resize(kin_of(encoded.affinities, mask).view(np.uint8), size_of(mask)) > 0
    wholes = list(_wholes(encoded, mask, point, [*(prediction.mask for prediction in predictions), kin]))
    # A gap in a basket's weave is small, round and one of many too, but SAM does not believe in it.
    if surest(predictions).score > SURE:
        wholes = [whole for whole in wholes if not (is_backdrop(whole, mask) or _is_group(encoded, whole, mask))]
    return min(wholes, key=lambda whole: leak_of(encoded.affinities, whole), default=mask)


def with_load(encoded: Encoded, mask: np.ndarray, point: Point) -> np.ndarray:
    """With the like objects that rest on it, and that would be left in the air."""
    if backbone_name() == "none":
        return mask
    piles = [prediction.mask for prediction in encoded.at_point(point) if _rests_on(prediction.mask, mask)]
    return next(_wholes(encoded, mask, point, piles), mask)


def _wholes(encoded: Encoded, part: np.ndarray, point: Point, regions: list[np.ndarray]) -> Iterator[np.ndarray]:
    """SAM's outline of each region, where it is sure of that, and that holds the part and leaks far less."""

    def holds(whole: np.ndarray) -> bool:
        larger = area(whole) > LEAST_GAIN * area(part) and fraction_inside(part, whole) > 0.7
        return larger and not is_background(whole)

    for region in filter(holds, (largest_component(region, point) for region in regions)):
        prediction = boxed_again(encoded, region)
        if prediction.sureness < PLAUSIBLE or not holds(whole := tidied(encoded.picture, prediction)):
            continue
        whole |= part
        leak = leak_of(encoded.affinities, whole)
        if leak < TIGHT or (prediction.sureness > SURE_WHOLE and leak < leak_of(encoded.affinities, part) - SEALED):
            yield whole


def _is_group(encoded: Encoded, whole: np.ndarray, part: np.ndarray) -> bool:
    """Whether the middle of the rest is another object of the part's shape and size."""
    spot = deepest(whole & ~dilate(part, 2))[0]
    predictions = encoded.at_point(spot, around(encoded, bounding_box(whole)))
    pieces = (largest_component(prediction.mask, spot) for prediction in predictions)
    apart = (piece for piece in pieces if piece.any() and fraction_inside(part, piece) < 0.2)
    return any(likeness(largest_component(part), piece, SIBLING_ZOOM) > SIBLING for piece in apart)


def _rests_on(pile: np.ndarray, base: np.ndarray) -> bool:
    left, top, right, bottom = bounding_box(base)
    its_left, its_top, its_right, its_bottom = bounding_box(pile)
    slack = 0.25 * min(right - left, bottom - top)
    within = left - slack < its_left and its_right < right + slack and its_bottom < bottom + slack
    return within and its_top < top - slack
