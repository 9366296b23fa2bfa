"""SAM's outline in a box, tidied, and told from background. SAM outlines whatever it is asked about."""

import math
from functools import cached_property

import cv2
import numpy as np

from ..edges import outline_in
from ..images import Box, Size, size_of
from ..masks import (
    area,
    at_size,
    contours_of,
    dilate,
    disc,
    fraction_inside,
    inside,
    iou,
    joined_to,
    largest_component,
    near_to,
    radius_of,
    rim_of,
    solidity,
    strongest_channel,
    window_around,
)
from ..shapes import circle_of
from .detector import label_of
from .sam import Encoded, MaskPrediction, encode_image
from .wholeness import affinity_of, backbone_name

Reading = tuple[np.ndarray, float]
"""A mask and its score."""


class Probe:
    """The models, asked in an image's own pixels. Positions are x + iy."""

    def __init__(self, picture: np.ndarray, segmenter: str, size: Size | None = None) -> None:
        """With a `size`, questions and answers are in the pixels of a copy of that size."""
        self.picture = picture
        self.segmenter = segmenter
        self.size = size or size_of(picture)

    def at(self, spot: complex) -> list[Reading]:
        return [self._read(one) for one in self._encoded.at_point((spot.real * self._zoom, spot.imag * self._zoom))]

    def in_box(self, box: Box, spot: complex) -> Reading:
        left, top, right, bottom, x, y = (n * self._zoom for n in (*box, spot.real, spot.imag))
        return self._read(self._encoded.in_box((left, top, right, bottom), None, (x, y)))

    def is_isolated(self, mask: np.ndarray) -> bool:
        return is_isolated(self._encoded, at_size(mask, size_of(self._encoded.picture)))

    def label_of(self, mask: np.ndarray, certain: bool = False) -> str | None:
        return label_of(self._encoded.detections, at_size(mask, size_of(self._encoded.picture)), certain)

    def affinity_of(self, one: np.ndarray, other: np.ndarray) -> float:
        return 0.0 if backbone_name() == "none" else affinity_of(self._encoded.affinities, one, other)

    @cached_property
    def _encoded(self) -> Encoded:
        return encode_image(self.picture, self.segmenter)

    @property
    def _zoom(self) -> float:
        return len(self._encoded.picture) / self.size[1]

    def _read(self, prediction: MaskPrediction) -> Reading:
        return at_size(prediction.mask, self.size), prediction.score


BELIEVED = 0.5
"""The score from which SAM's guess is believed."""
FEW_CELLS = 0.035
"""A radius, as a share of the image's side: six of the cells in which SAM answers."""
FIRM = 0.9
"""The stability_score of a real outline. SAM draws a whole firmly even when it scores it low."""
ON_THE_FRAME = 0.33
"""Background has more than this share of its outline on the image's edge."""
LARGE = 0.12
"""The share of the image from which a region with objects on it is a surface, such as a table's cloth."""
SAME_COLOUR = 16


def outlined(encoded: Encoded, box: Box) -> MaskPrediction:
    return encoded.in_box(box, around(encoded, box))


def around(encoded: Encoded, box: Box) -> Box:
    """As much of the image as SAM needs to see to outline what is in `box`."""
    margin = max(0.8 * math.sqrt(abs((box[2] - box[0]) * (box[3] - box[1]))), 0.05 * max(encoded.picture.shape))
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def surest(predictions: list[MaskPrediction]) -> MaskPrediction:
    return max(predictions, key=lambda prediction: prediction.score)


def believed(predictions: list[MaskPrediction]) -> list[MaskPrediction]:
    """Those that SAM scores nearly as high as its best."""
    least = max(BELIEVED, surest(predictions).score - 0.2)
    return [prediction for prediction in predictions if prediction.score > least]


def tidied(image: np.ndarray, prediction: MaskPrediction, speck: float = 0.15) -> np.ndarray:
    """The guess's mask without specks, and with holes only where the background shows, as in a handle.

    A speck is a piece under that share of the largest.
    """
    pieces = contours_of(mask := prediction.mask)
    solid = inside([p for p in pieces if cv2.contourArea(p) >= speck * cv2.contourArea(pieces[0])], mask.shape)
    holes = [hole for hole in contours_of(solid & ~mask) if cv2.contourArea(hole) > max(20, 0.004 * area(solid))]
    behind = image[dilate(solid, 8) & ~dilate(solid, 3)] if holes and prediction.stability_score > FIRM else []
    for hole in (inside([hole], mask.shape) & ~mask for hole in holes if len(behind)):
        if np.mean(abs(behind - np.median(image[hole], axis=0)).max(1) < 1.5 * SAME_COLOUR) > 0.2:
            solid &= ~hole
    return solid


def snapped(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The disc that the image's edges show there, if any. SAM has so few cells on a small ball that it is square."""
    radius = radius_of(mask)
    if not 3 < radius < FEW_CELLS * math.sqrt(mask.size) or circle_of(mask):
        return mask
    rows, columns = near = window_around(mask, round(radius))
    zoom = 30 / radius
    enlarged = cv2.resize(image[near], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    discs = []
    for channel in cv2.split(enlarged):
        found = cv2.HoughCircles(channel, cv2.HOUGH_GRADIENT_ALT, 1, 30, None, 100, 0.85, 22, 36)
        for x, y, size in [] if found is None else found[0] / zoom:
            discs.append(disc(mask.shape, (columns.start + x, rows.start + y), size))
    candidates = [mask, *(one for one in discs if iou(one, mask) > 0.7)]
    return max(candidates, key=lambda one: outline_in(image, one).contrast)


def foreground_of(image: np.ndarray) -> np.ndarray:
    """What stands out from a plain backdrop that fills most of the image. With no such backdrop, everything."""
    soft = cv2.blur(image, (3, 3))
    backdrop = np.median(soft[::8, ::8], axis=(0, 1))
    unlike = strongest_channel(cv2.absdiff(soft, np.append(backdrop, 0))) > 2 * SAME_COLOUR
    return unlike if max(unlike.mean(), rim_of(unlike).mean()) < 0.25 else np.ones_like(unlike)


def is_isolated(encoded: Encoded, mask: np.ndarray) -> bool:
    """Whether a small object has only a plain backdrop round it, and its shadow. It is then whole, and on no stem."""
    foreground = encoded.derived(foreground_of)
    if mask.mean() > 0.03 or fraction_inside(mask, foreground) < 0.5:
        return False
    return not (joined_to(foreground, mask) & ~near_to(mask, 3 + 0.45 * radius_of(mask))).any()


def is_background(mask: np.ndarray) -> bool:
    """Walls, floors and sky run out of the image."""
    top, bottom, left, right = (area(edge.max(0)) for edge in (mask[:3], mask[-3:], mask.T[:3], mask.T[-3:]))
    outline = sum(cv2.arcLength(cv2.convexHull(piece), True) for piece in contours_of(mask)[:1])
    # Half of a small object may lie beyond one edge.
    cut_once = sum(map(bool, (top, bottom, left, right))) == 1 and area(mask) < LARGE / 2 * mask.size
    return bool(left and right) or top + bottom + left + right > (0.42 if cut_once else ON_THE_FRAME) * outline


def is_surface(mask: np.ndarray) -> bool:
    if area(mask) < LARGE * mask.size:
        return False
    # An object's mask has pinholes too, so only a hole of some size is an object.
    smallest = 5e-5 * mask.size
    holes = [hole for hole in contours_of(largest_component(mask) & ~mask) if cv2.contourArea(hole) > smallest]
    return len(holes) >= 2 and solidity(mask) > 0.6


def is_plain_ground(image: np.ndarray, mask: np.ndarray) -> bool:
    """Whether the mask is one flat colour that also runs out of the image, as paint on a floor or a skirting does."""
    pixels = image[mask].astype(np.int16)
    colour = np.median(pixels, axis=0)
    flat = np.mean(abs(pixels - colour).max(1) < SAME_COLOUR) > 0.62
    return bool(flat and np.mean(abs(rim_of(image) - colour).max(1) < SAME_COLOUR) > 0.004)
