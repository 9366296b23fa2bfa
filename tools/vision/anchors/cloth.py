"""What has no firm shape: cloth and the side by which it is pinned, and the region in which smoke or water flows."""

import cv2
import numpy as np

from ..edges import edginess, sampled, slopes_of, steepness
from ..images import Box
from ..masks import (
    Point,
    area,
    box_mask,
    centre_of,
    connected_components,
    contours_of,
    cuts_of,
    dilate,
    disc,
    distance_from,
    joined_to,
    positions_in,
    radius_of,
)
from ..segmentation.outlines import believed, surest
from ..segmentation.sam import Encoded

Side = tuple[complex, complex]
MANY_SPECKS = 200
ROOM = 0.09
"""How far beyond its mask a stream may reach, in frame heights."""
WISP_EDGE, SOLID_EDGE = 1.2, 12
"""Levels a pixel. The edges in smoke lie between these."""


def pinned_side(image: np.ndarray, mask: np.ndarray, wind: complex, pivot: complex | None) -> Side:
    """The side at the pivot. Without one: straight, on top or upwind, and best on a line or a pole that runs on."""
    hull = cv2.convexHull(np.vstack(contours_of(mask)))
    corners = cv2.approxPolyDP(hull, 0.012 * cv2.arcLength(hull, True), True)[:, 0] @ [1, 1j] + (0.5 + 0.5j)
    centre = centre_of(mask)
    slopes = slopes_of(image)
    near = dilate(mask, 4)
    size = np.sqrt(np.count_nonzero(mask))
    sides = list(zip(corners.tolist(), np.roll(corners, 1).tolist(), strict=True))
    cuts = np.concatenate([[np.inf], *cuts_of(mask)])

    def worth(side: Side) -> float:
        start, end = side
        line = np.linspace(start, end, 20)
        length = abs(end - start) + 1e-9
        if pivot is not None:
            return 0.15 * min(length, size) - float(np.abs(line - pivot).min())
        way = (end - start) / length
        outward = 1j * way * np.sign((((start + end) / 2 - centre) / way).imag)
        onward = np.linspace(4, 4 + 0.6 * size, 24) * way + 1j * way * np.arange(-6, 7)[:, None]
        runs_on = [edginess(slopes, beyond, way).mean(1).max() for beyond in (end + onward, start - onward)]
        cut = np.abs(cuts - line[10]).min() < 4
        placed = max(-outward.imag, -0.9 * (outward / wind).real * abs(wind))
        straight = float(sampled(near, line[None]).mean()) * min(length / size / 0.5, 1)
        return straight * (1 + placed + max(1.5 * max(runs_on), float(cut)))

    return max(sides, key=worth)


def hung_side(mask: np.ndarray, grip: complex) -> complex:
    """The middle of the side that is opposite a handle, or of where the frame cuts it."""
    cut = max((complex(cut.mean()) for cut in cuts_of(mask)), key=lambda cut: abs(cut - grip), default=grip)
    if abs(cut - grip) > 0.7 * np.abs(positions_in(mask) - grip).max():
        return cut
    corners = cv2.boxPoints(cv2.minAreaRect(np.vstack(contours_of(mask)))) @ [1, 1j] + (0.5 + 0.5j)
    arms = (corners + np.roll(corners, 1)) / 2 - corners.mean()
    offsets = np.real((grip - corners.mean()) * np.conj(arms)) / np.maximum(np.abs(arms), 1) ** 2
    # A lever is held at an end, wherever across its width it is gripped.
    thin = np.abs(arms) < 0.25 * np.abs(arms).max()
    return complex(corners.mean() + arms[(offsets + 9 * thin).argmin()])


def flowing_region(encoded: Encoded, point: Point, box: Box | None) -> np.ndarray:
    """The stuff in the box, or else at the point."""
    shape = encoded.picture.shape[:2]
    if box:
        within = box_mask(shape, box)
        mask = encoded.in_box(box).mask & within
        return mask if area(mask) > 0.1 * area(within) else within
    predictions = encoded.at_point(point)
    masks = [prediction.mask for prediction in believed(predictions) or [surest(predictions)]]
    return max(masks, key=area) | disc(shape, point, 0.01 * len(encoded.picture))


def with_room(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The mask, the puffs near it, and the plain background into which they may stray; but nothing solid."""
    slopes = steepness(image, 1.5)
    room = ROOM * len(mask)
    away = distance_from(mask)
    solid = joined_to((slopes > SOLID_EDGE) & dilate(~mask, 1), away > 4)
    puffs = [
        puff
        for puff in connected_components(dilate(slopes > WISP_EDGE, 4) & (away > 6), 0.01 * area(mask))
        if away[puff].min() < room and area(puff) < area(mask) and not (puff & solid).any()
    ]
    away = distance_from(np.any([mask, *puffs], axis=0))
    return mask | ((away < room) & (away < distance_from(solid) - 2))


def softness_of(image: np.ndarray, mask: np.ndarray) -> float:
    """1 for smoke, which curls freely, and less for a crisp texture such as ripples, which eddies would marble."""
    slope = np.median(steepness(image)[mask])
    return float(np.clip(2 / (slope * len(mask) / 512 + 1e-9), 0.4, 1) ** 2)


def is_one_of_many_specks(image: np.ndarray, mask: np.ndarray) -> bool:
    """As a snowflake is: small, white, and lighter than what is around it."""
    side = 4 * round(radius_of(mask)) + 1
    colour = np.median(image[mask], axis=0)
    if side > len(mask) / 12 or colour.min() < colour.max() / 2:
        return False
    light = cv2.morphologyEx(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.MORPH_TOPHAT, np.ones((side, side)))
    contrast = np.median(light[mask])
    count, _ = cv2.connectedComponents((light > contrast).view(np.uint8))
    return bool(contrast > 2 * SOLID_EDGE and count > MANY_SPECKS)
