"""The objects that look like a known one: the rest of a rack, a row or a pile."""

import cv2
import numpy as np

from ..edges import outline_in
from ..images import size_of
from ..masks import (
    Point,
    area,
    bounding_box,
    coverage,
    deepest,
    dilate,
    disc,
    fraction_inside,
    largest_component,
    rim_of,
    union,
)
from ..shapes import likeness
from .clicks import ZOOM, completed
from .outlines import FIRM, around, is_background, outlined, tidied
from .sam import Encoded, MaskPrediction
from .whole_object import object_at

SURE = 0.8
"""SAM is less sure than this of an outline that is only a part."""
PATIENCE = 5
"""Prompts in a row that may find nothing before a search ends."""
SIMILAR, ALIKE = 0.3, 0.7
"""The resemblances from which a place is worth a prompt, and from which two objects are of one kind."""
SAME_SHAPE, VERY_SAME_SHAPE, EXACT_SHAPE = 0.72, 0.9, 0.95
"""The IoUs of objects that are alike, once one is turned freely and scaled by up to ZOOM."""


def on_cells(encoded: Encoded, mask: np.ndarray) -> np.ndarray:
    """The share of each of SAM's cells that the mask covers."""
    return coverage(mask, size_of(encoded.cells))


def middle_of(encoded: Encoded, column: int, row: int) -> Point:
    across, down = np.divide(size_of(encoded.picture), size_of(encoded.cells))
    return (column + 0.5) * across, (row + 0.5) * down


def look_of(encoded: Encoded, mask: np.ndarray) -> np.ndarray:
    """A unit vector. Its cosine with another's, their resemblance, is high for objects that stand out alike."""
    mean = np.tensordot(on_cells(encoded, mask) ** 2, encoded.cells, 2)
    return mean / max(np.linalg.norm(mean), 1e-9)


def resemblance_to(encoded: Encoded, mask: np.ndarray, blur: float) -> np.ndarray:
    """For each cell. The `blur`, in pixels, favours the middles of objects."""
    across, down = np.maximum(blur * np.divide(size_of(encoded.cells), size_of(mask)), 0.3)
    return cv2.GaussianBlur(encoded.cells @ look_of(encoded, mask), (0, 0), across, sigmaY=down)


def saliency_of(encoded: Encoded) -> np.ndarray:
    """For each cell, how unlike it is to all of the image's border, which is mostly background."""
    return 1 - (encoded.cells @ rim_of(encoded.cells).T).max(axis=2)


def is_new(mask: np.ndarray, taken: list[np.ndarray]) -> bool:
    solid = largest_component(mask)
    return fraction_inside(mask, union(taken)) < 0.25 and all(fraction_inside(one, solid) <= 0.5 for one in taken)


def twins_of(encoded: Encoded, example: np.ndarray, taken: list[np.ndarray], most: int) -> list[np.ndarray]:
    """What is similar to SAM's eye, of the example's shape and about its size, and none of `taken`."""
    thickness = deepest(example)[1]
    found = list[np.ndarray]()
    misses = 0
    scores = resemblance_to(encoded, example, 0.35 * thickness)
    spent = on_cells(encoded, union(taken)) > 0.3
    while misses < PATIENCE and len(found) < most:
        _, score, _, (column, row) = cv2.minMaxLoc(np.where(spent, -1, scores))
        if score < SIMILAR:
            break
        point = middle_of(encoded, column, row)
        spent[row, column] = True
        misses = misses + 1
        twin = twin_at(encoded, point, example, [*taken, *found])
        spent |= on_cells(encoded, disc(example.shape, point, 0.7 * thickness) if twin is None else twin) > 0.3
        if twin is not None:
            found.append(twin)
            scores = np.maximum(scores, resemblance_to(encoded, twin, 0.35 * thickness))
            misses = 0
    return found


def twin_at(encoded: Encoded, point: Point, example: np.ndarray, taken: list[np.ndarray]) -> np.ndarray | None:
    image = encoded.picture
    left, top, right, bottom = bounding_box(example)
    x, y = point
    half = max(right - left, bottom - top) / 2
    predictions = encoded.at_point(point, around(encoded, (x - half, y - half, x + half, y + half)))
    pieces = [
        piece
        for prediction in predictions
        if not _is_cut(piece := largest_component(prediction.mask, point), prediction)
    ]
    fits = [likeness(example, piece, ZOOM) for piece in pieces]
    if max(fits, default=0) < SAME_SHAPE - 0.25:
        return None
    box = bounding_box(pieces[np.argmax(fits)])
    mask = tidied(image, prediction := outlined(encoded, box))
    # With a box, SAM will cut any shape out of a plain surface, but then without conviction.
    needed = SAME_SHAPE if prediction.stability_score > FIRM else VERY_SAME_SHAPE
    if not is_new(mask, taken) or (fit := likeness(largest_component(example), largest_component(mask), ZOOM)) < needed:
        return None
    # Any two discs are roughly alike, however they differ in size.
    too_large = area(mask) > 1.15 * ZOOM**2 * area(example)
    if too_large or not outline_in(image, mask).is_clear(outline_in(image, example), share=0.6):
        return None
    if fit > EXACT_SHAPE and prediction.confidence > SURE:
        # A wheel is exactly like a ball.
        is_a_part = _is_set_in(encoded, mask, point, taken) or area(completed(encoded, mask, point)) > 2 * area(mask)
        return None if is_a_part else mask
    # A twin is only roughly alike where another hides some of it. The gap between two bottles is no such object.
    neighbours = (one for one in taken if (dilate(mask, 4) & one).any())
    if fit < VERY_SAME_SHAPE and all(look_of(encoded, mask) @ look_of(encoded, one) < ALIKE for one in neighbours):
        return None
    # It may lack a part, such as the white of a striped ball, or be one, as a wheel is of a car.
    whole = object_at(encoded, deepest(mask)[0])
    if whole is None or fraction_inside(mask, whole) < 0.6 or not is_new(whole, taken):
        return mask
    return whole if likeness(example, whole, ZOOM) > SAME_SHAPE else None


def _is_set_in(encoded: Encoded, mask: np.ndarray, point: Point, taken: list[np.ndarray]) -> bool:
    """Whether a click on it also reads as a new object, a few times its size, that is not made of its like."""
    whole = largest_component(max((one.mask for one in encoded.at_point(point)), key=area), point)
    if not 3 < area(whole) / area(mask) < 12 or is_background(whole) or not is_new(whole, taken):
        return False
    spot = deepest(whole & ~mask)[0]
    return all(likeness(mask, largest_component(one.mask, spot), ZOOM) < SAME_SHAPE for one in encoded.at_point(spot))


def _is_cut(mask: np.ndarray, prediction: MaskPrediction) -> bool:
    """Whether the mask reaches an edge of the guess's window beyond which the image goes on."""
    edges = zip(bounding_box(mask), prediction.window, (0, 0, *size_of(mask)), strict=True)
    return any(abs(edge - limit) < 3 and limit != end for edge, limit, end in edges)
