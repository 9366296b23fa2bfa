"""SAM's outline in a box, tidied and tested against the pixels. SAM outlines whatever it is asked about."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..images import Box
from ..masks import (
    area,
    bounding_box,
    contours_of,
    dilate,
    hull_of,
    inner_distance,
    inside,
    largest_component,
    runs_out,
)
from .sam import Encoded, MaskPrediction

BELIEVED = 0.5
"""The score from which SAM's guess is believed."""
FIRM = 0.9
"""The stability_score of a real outline. SAM draws a whole firmly even when it scores it low."""
ON_THE_FRAME = 0.33
"""Background has more than this share of its outline on the image's edge."""
LARGE = 0.12
"""The share of the image from which a region with objects on it is a surface, such as a table's cloth."""
CLEAR = 13
"""Grey levels per pixel across an edge that is plain to see."""
IN_FOCUS = 1.6
"""How many times steeper such an edge is than a blurred copy of it."""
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
    # An object's mask has pinholes too, so within the frame only a hole of some size is an object.
    smallest = (5e-5 if runs_out(mask) else 4e-4) * mask.size
    holes = [hole for hole in contours_of(largest_component(mask) & ~mask) if cv2.contourArea(hole) > smallest]
    return len(holes) >= 2 and area(mask) > 0.6 * area(hull_of(mask))


@dataclass(frozen=True)
class Outline:
    contrast: float
    """The steepness that three quarters of it reach."""
    focus: float

    def is_clear(self, like: "Outline | None" = None, share: float = 1.0) -> bool:
        """Whether it is an object's edge. In a dim or soft image, a known object's outline lowers the bar."""
        contrast, focus = (
            (min(CLEAR, 0.7 * like.contrast), min(IN_FOCUS, 0.8 * like.focus)) if like else (CLEAR, IN_FOCUS)
        )
        return self.contrast >= share * contrast and self.focus >= focus


def steepness(image: np.ndarray, blur: float = 0.8) -> np.ndarray:
    """Grey levels per pixel, in the channel that changes most."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), blur)
    red, green, blue = cv2.split(cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)))
    return np.maximum(np.maximum(red, green), blue) / 8


def outline_in(image: np.ndarray, mask: np.ndarray) -> Outline:
    left, top, right, bottom = bounding_box(mask)
    rim = np.zeros_like(mask)
    rim[top:bottom, left:right] = mask[top:bottom, left:right] & (inner_distance(mask[top:bottom, left:right]) < 1.1)
    rim[:3] = rim[-3:] = rim[:, :3] = rim[:, -3:] = False
    near = np.s_[max(top - 12, 0) : bottom + 12, max(left - 12, 0) : right + 12]
    if not rim.any():
        return Outline(0, 0)
    fine, coarse = (cv2.dilate(steepness(image[near], blur), np.ones((5, 5)))[rim[near]] for blur in (0.8, 3))
    return Outline(float(np.percentile(fine, 25)), float(np.median(fine / np.maximum(coarse, 0.01))))


def sharpest_in(image: np.ndarray) -> Outline:
    """What the image's steepest edges are like."""
    fine, coarse = (cv2.dilate(steepness(image, blur), np.ones((5, 5))) for blur in (0.8, 3))
    steepest = fine >= np.percentile(fine, 99)
    return Outline(
        float(np.median(fine[steepest])), float(np.median(fine[steepest] / np.maximum(coarse[steepest], 0.01)))
    )


def is_plain_ground(image: np.ndarray, mask: np.ndarray) -> bool:
    """Whether the mask is one flat colour that also runs out of the image, as paint on a floor or a skirting does."""
    pixels = image[mask].astype(np.int16)
    colour = np.median(pixels, axis=0)
    frame = np.vstack([image[0], image[-1], image[:, 0], image[:, -1]])
    flat = np.mean(abs(pixels - colour).max(1) < SAME_COLOUR) > 0.62
    return bool(flat and np.mean(abs(frame - colour).max(1) < SAME_COLOUR) > 0.004)
