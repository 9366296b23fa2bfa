"""From a click, a box or a name to the mask of the whole object, with the user's corrections."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ..images import Box
from ..masks import (
    Point,
    area,
    bounding_box,
    box_mask,
    close_gaps,
    contains,
    deepest,
    dilate,
    disc,
    fraction_inside,
    iou,
    largest_component,
    opened,
    runs_out,
    union,
)
from ..shapes import circle_of, shape_of
from .clicks import completed, holds, is_backdrop, whole_from, wholeness_of
from .detector import CERTAIN, FURNITURE, SUPPORTS, Detection, goes_with, label_of
from .outlines import around, believed, is_background, is_isolated, is_surface, outlined, surest, tidied
from .sam import Encoded

REACH = 0.025
"""How far outside an object a click still counts, as a share of the image's shorter side."""
LENIENCE = 0.45
"""How much less sure SAM may be of a detected object than of a click's own mask, which is often a crisp part."""
SPANNED = 0.4
"""The share of its box that an object still spans once a part is excluded."""
DETECTED = 0.75
"""The detector's score from which an object is believed."""


def object_at(
    encoded: Encoded, point: Point, include: Sequence[Point] = (), exclude: Sequence[Point] = ()
) -> np.ndarray | None:
    """The mask of the object at or just beside `point` and of what rides on it, or None for background.

    `include` and `exclude` correct it: points on what it should also hold, and on what it should not.
    """
    mask = _whole_at(encoded, point, exclude)
    if mask is None:
        ground = surest(encoded.at_point(point)).mask
        if (mask := _beside(encoded, point, ground)) is not None:
            point = deepest(mask)[0]
        elif is_surface(ground) and not runs_out(ground):
            # The holes in a face or a sign are its own features.
            mask = completed(encoded, tidied(encoded.picture, outlined(encoded, bounding_box(ground))), point)
    return _corrected(encoded, mask, [point, *include], exclude) if include or exclude else mask


def object_in(
    encoded: Encoded, box: Box, include: Sequence[Point] = (), exclude: Sequence[Point] = ()
) -> np.ndarray | None:
    """The mask of the object in a tight box, or None if only background is there."""
    boxed = tidied(encoded.picture, outlined(encoded, box))
    mask = _corrected(encoded, boxed, include, exclude)
    within = box_mask(boxed.shape, box)
    # A point in the box adds nothing beyond it.
    return mask & (within | boxed) if mask is not None and all(contains(within, one) for one in include) else mask


def object_boxed(
    encoded: Encoded, box: Box, tail: Point, include: Sequence[Point] = (), exclude: Sequence[Point] = ()
) -> np.ndarray | None:
    """What a person's box holds: the object that fills it and the one at `tail`, and nothing outside it."""
    within = box_mask(encoded.picture.shape, box)
    mask = tidied(encoded.picture, outlined(encoded, box))
    clicked = _whole_at(encoded, tail, exclude)
    if clicked is not None and (fraction_inside(clicked, within) > 0.9 or not contains(mask, tail)):
        mask = mask | clicked
    return _corrected(encoded, mask & within, include, exclude)


def object_named(
    encoded: Encoded, text: str, include: Sequence[Point] = (), exclude: Sequence[Point] = ()
) -> np.ndarray | None:
    """The one object that `text` names. Among several, it is the one under a point of `include`."""
    named = encoded.by_name(text)
    meant = [mask for mask in named if any(contains(mask, point) for point in include)][:1] or named
    if len(meant) > 1:
        positions = ", ".join(f"({shape.x * 1000:.0f}, {shape.y * 1000:.0f})" for shape in map(shape_of, meant[:12]))
        raise InputError(f"{text!r} fits {len(meant)} objects, at {positions}. Give the x and y of the one you mean.")
    return _corrected(encoded, meant[0], include, exclude) if meant else None


def confidence_of(encoded: Encoded, mask: np.ndarray) -> float:
    """How far the models agree that a mask is one whole object: 1 if the detector knows it.

    Otherwise it is SAM's word, a little more or less by how the mask leaks.
    """
    middle = deepest(mask)[0]
    if (known := known_at(encoded, middle)) and iou(with_riders(encoded, known), mask) > 0.7:
        return 1.0
    if is_isolated(encoded, mask):
        return 0.95
    clicked = max(prediction.score * iou(prediction.mask, mask) for prediction in encoded.at_point(middle))
    boxed = outlined(encoded, bounding_box(mask))
    # A guess that wavers only within its outline is not firm, yet may be right. Scores from a box run a tenth high.
    outline = boxed.score * iou(boxed.mask, mask) - 0.1
    # One of several like objects leaks too, so a leak counts for less than its absence.
    by_leak = max(0.1 * wholeness_of(encoded, mask), -0.05)
    return min(0.99, round(float(max(clicked, boxed.confidence, outline)) + by_leak, 2))


def whole_around(encoded: Encoded, mask: np.ndarray, taken: Sequence[np.ndarray] = ()) -> np.ndarray | None:
    """The object of which a boxed mask is evidently only a part, if there is one, less what is `taken`."""
    if label_of(encoded.detections, mask, certain=True):
        return None
    whole = mask | completed(encoded, mask, deepest(mask)[0]) & ~union([mask, *taken])
    return whole if area(whole) > 1.5 * area(mask) else None


def _whole_at(encoded: Encoded, point: Point, without: Sequence[Point] = ()) -> np.ndarray | None:
    known = known_at(encoded, point)
    predictions = encoded.at_point(point)
    if known and ((is_doubtful := known.detection.score < CERTAIN) or known.detection.label in SUPPORTS):
        # It may be what lies behind the object, or round it.
        is_unlike = is_doubtful and all(iou(one.mask, known.mask) < 0.3 for one in predictions)
        is_behind = any(is_backdrop(known.mask, one.mask) for one in believed(predictions))
        known = None if is_unlike or is_behind else known
    if known is None or known.confidence < 1 - LENIENCE:
        mask = whole_from(encoded, point)
        if known is None or (mask is not None and _overrules(encoded, mask, known)):
            return mask
    # The detector's box may cut off a wing or a tail that the click takes in.
    if (clicked := surest(predictions)).score > 0.8 and iou(clicked.mask, known.mask) > 0.7:
        known = replace(known, mask=known.mask | tidied(encoded.picture, clicked))
    mask = with_riders(encoded, known, without)
    # Short of certain, a badge is a clock. Where the click agrees with a certain box, no third model is needed.
    in_doubt = known.detection.score < CERTAIN or any(
        one.stability_score > 0.6 and holds(one.mask, mask) for one in predictions
    )
    return completed(encoded, mask, point) if in_doubt and not without else mask


def _overrules(encoded: Encoded, mask: np.ndarray, known: "KnownThing") -> bool:
    """Whether a click's own mask is far surer than a detected object's, and is no part of that, as a face is."""
    is_surer = outlined(encoded, bounding_box(mask)).confidence > known.confidence + LENIENCE
    return is_surer and not (holds(known.mask, mask) and wholeness_of(encoded, mask) < 0)


def _beside(encoded: Encoded, point: Point, ground: np.ndarray) -> np.ndarray | None:
    """The object in a gap of the `ground` on which a point lies, if that is within reach."""
    reach = REACH * min(ground.shape)
    gaps = disc(ground.shape, point, 2 * reach) & ~ground
    if not (gap := largest_component(gaps, point) & gaps).any():
        return None
    mask = _whole_at(encoded, deepest(gap)[0])
    return mask if mask is not None and (mask & disc(ground.shape, point, reach)).any() else None


def _corrected(
    encoded: Encoded, mask: np.ndarray | None, include: Sequence[Point], exclude: Sequence[Point]
) -> np.ndarray | None:
    """Add what lies at each point of `include`, and take away what lies at each of `exclude`."""
    mask = np.zeros(encoded.picture.shape[:2], bool) if mask is None else mask
    for point in include:
        if not contains(mask, point):
            more = _whole_at(encoded, point, exclude)
            if more is None or not contains(more, point) or any(contains(more, other) for other in exclude):
                more = _part_at(encoded, point, exclude, None)
                more &= not is_background(more)
            mask = mask | more
    for point in exclude:
        if contains(mask, point):
            part = _part_at(encoded, point, include, around(encoded, bounding_box(mask)), None if include else mask)
            mask = mask & ~part
            # Two outlines of one part never quite agree, which would leave a thread of it.
            mask &= ~dilate(part, 4) | opened(mask, 2)
    return mask if mask.any() else None


def _part_at(
    encoded: Encoded, point: Point, without: Sequence[Point], within: Box | None, boxed: np.ndarray | None = None
) -> np.ndarray:
    """Where no point says what stays of a `boxed` mask, the box does: what is left must still span it."""
    for prediction in sorted(encoded.at_point(point, within), key=lambda prediction: -prediction.score):
        piece = largest_component(prediction.mask, point) & prediction.mask
        spares = boxed is None or _span(boxed & ~dilate(piece, 4)) > SPANNED * _span(boxed)
        if spares and contains(piece, point) and not any(contains(piece, other) for other in without):
            return piece
    if boxed is not None:
        raise InputError(
            "An exclude point is on the object that fills the box, so little of it would be left. Move that point, "
            "or add an include point on what should stay."
        )
    return disc(encoded.picture.shape, point, 2)


def _span(mask: np.ndarray) -> int:
    """The area of the box round its largest piece."""
    left, top, right, bottom = bounding_box(largest_component(mask))
    return (right - left) * (bottom - top)


@dataclass(frozen=True, eq=False)
class KnownThing:
    detection: Detection
    mask: np.ndarray
    confidence: float
    """Of its outline."""


def known_at(encoded: Encoded, point: Point) -> KnownThing | None:
    """The detected object under a point. Of several, the one that SAM outlines best."""
    near = disc(encoded.picture.shape, point, 2)
    objects = [_outlined(encoded, one) for one in _detections_at(encoded, (*point, *point))]
    objects = [one for one in objects if (one.mask & near).any()]
    objects = [one for one in objects if not _is_scenery(one)]
    # The detector takes a rack of small balls for one ball.
    objects = [one for one in objects if one.detection.label != "sports ball" or circle_of(one.mask)]
    return max(objects, key=lambda one: one.confidence, default=None)


def known_beside(encoded: Encoded, mask: np.ndarray) -> list[np.ndarray]:
    """The masks of the other detected objects that touch a mask. Furniture takes shadows, and is left out."""
    rim = dilate(mask, 6) & ~mask
    detected = _detections_at(encoded, bounding_box(rim))
    touching = [one for one in detected if (rim & box_mask(mask.shape, one.box)).any()]
    others = [one for one in touching if one.label not in FURNITURE and not label_of([one], mask)]
    return [known.mask for known in (_outlined(encoded, one) for one in others) if not _is_scenery(known)]


def with_riders(encoded: Encoded, obj: KnownThing, without: Sequence[Point] = ()) -> np.ndarray:
    """Its mask with what rides on it, what it rides and what it carries, but for those under a point of `without`."""
    group = [obj]
    reach = max(2, round(0.02 * math.sqrt(area(obj.mask))))
    for member in group:
        for found in _detections_at(encoded, tuple(np.add(member.detection.box, (-reach, -reach, reach, reach)))):
            if any(found is one.detection for one in group) or not goes_with(found, member.detection):
                continue
            other = _outlined(encoded, found)
            touches = (dilate(member.mask, reach) & other.mask).any()
            if touches and not any(contains(other.mask, point) for point in without):
                group.append(other)
    if len(group) == 1:
        return obj.mask
    masks = [one.mask for one in group]
    seams = np.sum([dilate(mask, reach) for mask in masks], axis=0) > 1
    whole = union(masks)
    return whole | seams & close_gaps(whole, reach)


def _is_scenery(obj: KnownThing) -> bool:
    # However certain its label, what fills the frame has nowhere to move.
    if area(obj.mask) > 0.9 * obj.mask.size:
        return True
    return (obj.detection.label in FURNITURE or obj.detection.score < CERTAIN) and is_background(obj.mask)


def _detections_at(encoded: Encoded, box: Box) -> list[Detection]:
    def meets(other: Box) -> bool:
        return other[0] < box[2] and box[0] < other[2] and other[1] < box[3] and box[1] < other[3]

    return [one for one in encoded.detections if one.score > DETECTED and meets(one.box)]


def _outlined(encoded: Encoded, detection: Detection) -> KnownThing:
    prediction = outlined(encoded, detection.box)
    # A leg or a wing tip may show apart from its body, and the box says that it belongs.
    return KnownThing(detection, tidied(encoded.picture, prediction, speck=0.005), prediction.confidence)
