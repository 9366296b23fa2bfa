"""The parts that SAM leaves off an object: a tail, an antenna, a leg or a head.

Such a part's features are nearer to some of the object's than to any of the background's. So are those of a gap between
two legs, which is why its colours and DINOv2 must agree.
"""

import cv2
import numpy as np

from ..images import size_of
from ..masks import (
    Point,
    area,
    bounding_box,
    connected_components,
    coverage,
    dilate,
    distance_from,
    fraction_inside,
    joined_to,
    opened,
)
from ..shapes import circle_of
from .clicks import SAME, STEADY, wholeness_of
from .outlines import around, believed, is_isolated
from .sam import Encoded
from .similar import on_cells, resemblance_to
from .whole_object import known_beside
from .wholeness import PATCHES, backbone_name, patches_of

AFAR = 5
"""Cells. The background is looked for further away than this, or a part would be its own nearest match."""
PROTRUDES = 1.25
"""Cells. Nearer to the object than this, every cell has some of its features."""
LARGEST = 0.5
"""As a share of its object. What is alike and larger is a neighbour of the same kind."""
STANDS_OUT = 0.15
"""How much more a part resembles its object than its surroundings do."""
AGREED = 0.75
"""The share of a part that DINOv2 must take for the object's."""


def with_appendages(encoded: Encoded, mask: np.ndarray, click: Point) -> np.ndarray:
    # What covers only a few cells has no features of its own.
    is_tiny = on_cells(encoded, mask).sum() < 4
    if backbone_name() == "none" or is_tiny or circle_of(mask) or is_isolated(encoded, mask):
        return mask
    mask = _fullest_reading(encoded, mask, click)
    cells = encoded.cells.reshape(-1, encoded.cells.shape[-1])
    margins = _margins(cells @ cells.T, mask, size_of(encoded.cells))
    away = distance_from(mask) * len(encoded.cells) / len(mask)
    leads = joined_to((away < 1) | (margins > 0), mask) & (margins > 0) & (away > 0.5)
    whole = mask
    for lead in connected_components(joined_to(leads, away > PROTRUDES)):
        if area(lead) > LARGEST * area(mask):
            continue
        y, x = divmod(int(np.where(lead, margins, -1).argmax()), mask.shape[1])
        box = bounding_box(mask | lead)
        reading = encoded.in_box(box, around(encoded, box), (x, y)).mask
        part = joined_to(opened(reading & ~mask, 1), lead)
        if (part & (away < 0.5)).any() and _belongs(encoded, part, mask):
            whole = whole | part | (reading & dilate(part, 2))
    return whole


def _fullest_reading(encoded: Encoded, mask: np.ndarray, click: Point) -> np.ndarray:
    """SAM may be a little surer of a mushroom's cap than of the mushroom, or of a bag than of it and its handles."""
    for reading in believed(encoded.at_point(click)):
        whole = joined_to(mask | opened(reading.mask, 1), mask)
        is_fuller = 1.03 < area(whole) / area(mask) < 2 and fraction_inside(mask, reading.mask) > SAME
        if is_fuller and reading.stability_score > STEADY and wholeness_of(encoded, whole) > 0:
            return whole
    return mask


def _belongs(encoded: Encoded, part: np.ndarray, mask: np.ndarray) -> bool:
    """DINOv2 is asked last, since most photos do not need it."""
    cell = len(mask) // len(encoded.cells)
    free = ~dilate(part | mask, 3)
    if area(part) > LARGEST * area(mask) or not (ring := dilate(part, cell) & free).any():
        return False
    resemblance = cv2.resize(resemblance_to(encoded, mask, 0), size_of(mask))
    if resemblance[part].mean() - resemblance[ring].mean() < STANDS_OUT:
        return False
    own, ground = (_colour_distances(encoded.picture, part, one) for one in (mask, dilate(part, 3 * cell) & free))
    if np.median(ground - own) < -1 or any(fraction_inside(part, one) > 0.5 for one in known_beside(encoded, mask)):
        return False
    return fraction_inside(part, _margins(encoded.affinities, mask, (PATCHES, PATCHES)) > 0) > AGREED


def _margins(similarities: np.ndarray, mask: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """For each pixel, how much more its cell is like the object than like the background."""
    cover = coverage(mask, grid)
    own = patches_of(mask, grid).ravel()
    clear = ~dilate(cover > 0, 1).ravel()
    rows, columns = np.indices(cover.shape, np.int16).reshape(2, -1)
    afar = (rows[:, None] - rows[clear]) ** 2 + (columns[:, None] - columns[clear]) ** 2 > AFAR**2
    margins = similarities[:, own].max(1) - similarities[:, clear].max(1, where=afar, initial=-1)
    return cv2.resize(margins.reshape(cover.shape), size_of(mask))


def _colour_distances(image: np.ndarray, part: np.ndarray, region: np.ndarray) -> np.ndarray:
    """For a sample of a part's pixels, the distance to the nearest twentieth of a region's."""
    ours, theirs = (image[one][:: 1 + area(one) // 300].astype(np.int16) for one in (part, region))
    return np.quantile(abs(ours[:, None] - theirs).sum(2), 0.05, axis=1)
