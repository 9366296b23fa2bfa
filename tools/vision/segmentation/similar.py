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
from .clicks import ZOOM
from .outlines import around, outlined, tidied
from .sam import Encoded
from .whole_object import object_at

FAINTER = 0.75
"""The share of a known object's contrast that the outline of another must have."""
COVERED = 0.35
"""The share of a cell from which it counts as a mask's."""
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
    blur = 0.35 * thickness
    scores = resemblance_to(encoded, example, blur)
    spent = on_cells(encoded, union(taken)) > COVERED
    while misses < PATIENCE and len(found) < most:
        _, score, _, (column, row) = cv2.minMaxLoc(np.where(spent, -1, scores))
        if score < SIMILAR:
            break
        point = middle_of(encoded, column, row)
        spent[row, column] = True
        misses = misses + 1
        twin = twin_at(encoded, point, example, [*taken, *found])
        spent |= on_cells(encoded, disc(example.shape, point, 0.7 * thickness) if twin is None else twin) > COVERED
        if twin is not None:
            found.append(twin)
            scores = np.maximum(scores, resemblance_to(encoded, twin, blur))
            misses = 0
    return found


def twin_at(encoded: Encoded, point: Point, example: np.ndarray, taken: list[np.ndarray]) -> np.ndarray | None:
    image = encoded.picture
    left, top, right, bottom = bounding_box(example)
    x, y = point
    half = max(right - left, bottom - top) / 2
    predictions = encoded.at_point(point, around(encoded, (x - half, y - half, x + half, y + half)))
    pieces = [largest_component(prediction.mask, point) for prediction in predictions]
    fits = [likeness(example, piece, ZOOM) for piece in pieces]
    if max(fits) < SAME_SHAPE - 0.25:
        return None
    box = bounding_box(pieces[np.argmax(fits)])
    mask = tidied(image, outlined(encoded, box))
    fit = likeness(largest_component(example), largest_component(mask), ZOOM)
    if fit < SAME_SHAPE or not is_new(mask, taken):
        return None
    if not outline_in(image, mask).is_clear(outline_in(image, example), share=FAINTER):
        return None
    if fit > EXACT_SHAPE:
        # A wheel is exactly like a ball.
        return None if _is_set_in(encoded, mask, point, taken) else mask
    # A twin is only roughly alike where another hides some of it. The gap between two bottles is no such object.
    neighbours = (one for one in taken if (dilate(mask, 4) & one).any())
    if fit < VERY_SAME_SHAPE and all(look_of(encoded, mask) @ look_of(encoded, one) < ALIKE for one in neighbours):
        return None
    # It may lack a part, such as the white of a striped ball, or be one, as a wheel is of a car.
    whole = object_at(encoded, deepest(mask)[0])
    if whole is None or not is_new(whole, taken):
        return mask
    return whole if likeness(example, whole, ZOOM) > SAME_SHAPE else None


def _is_set_in(encoded: Encoded, mask: np.ndarray, point: Point, taken: list[np.ndarray]) -> bool:
    """Whether a click on it also reads as a new object, a few times its size, that is not made of its like."""
    whole = largest_component(max((one.mask for one in encoded.at_point(point)), key=area), point)
    if not 3 < area(whole) / area(mask) < 12 or not is_new(whole, taken):
        return False
    spot = deepest(whole & ~mask)[0]
    return all(likeness(mask, largest_component(one.mask, spot), ZOOM) < SAME_SHAPE for one in encoded.at_point(spot))
