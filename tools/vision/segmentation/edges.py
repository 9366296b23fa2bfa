"""What the pixels say about a mask. SAM outlines whatever it is asked about, shadows and blurs included."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..masks import box_of, inner_distance

CLEAR = 13
"""Grey levels per pixel across an edge that is plain to see."""
IN_FOCUS = 1.6
"""How many times steeper such an edge is than a blurred copy of it."""
SAME_COLOUR = 16


@dataclass(frozen=True)
class Outline:
    contrast: float
    """The steepness that three quarters of it reach."""
    focus: float

    def is_clear(self, like: "Outline | None" = None, share: float = 1.0) -> bool:
        """Whether it is a thing's edge. In a dim or soft picture, a known thing's outline lowers the bar."""
        contrast, focus = (
            (min(CLEAR, 0.7 * like.contrast), min(IN_FOCUS, 0.8 * like.focus)) if like else (CLEAR, IN_FOCUS)
        )
        return self.contrast >= share * contrast and self.focus >= focus


def steepness(picture: np.ndarray, blur: float = 0.8) -> np.ndarray:
    """Grey levels per pixel, in the channel that changes most."""
    smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), blur)
    red, green, blue = cv2.split(cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)))
    return np.maximum(np.maximum(red, green), blue) / 8


def outline_in(picture: np.ndarray, mask: np.ndarray) -> Outline:
    left, top, right, bottom = box_of(mask)
    rim = np.zeros_like(mask)
    rim[top:bottom, left:right] = mask[top:bottom, left:right] & (inner_distance(mask[top:bottom, left:right]) < 1.1)
    rim[:3] = rim[-3:] = rim[:, :3] = rim[:, -3:] = False
    near = np.s_[max(top - 12, 0) : bottom + 12, max(left - 12, 0) : right + 12]
    if not rim.any():
        return Outline(0, 0)
    fine, coarse = (cv2.dilate(steepness(picture[near], blur), np.ones((5, 5)))[rim[near]] for blur in (0.8, 3))
    return Outline(float(np.percentile(fine, 25)), float(np.median(fine / np.maximum(coarse, 0.01))))


def sharpest_in(picture: np.ndarray) -> Outline:
    """What the picture's steepest edges are like."""
    fine, coarse = (cv2.dilate(steepness(picture, blur), np.ones((5, 5))) for blur in (0.8, 3))
    steepest = fine >= np.percentile(fine, 99)
    return Outline(
        float(np.median(fine[steepest])), float(np.median(fine[steepest] / np.maximum(coarse[steepest], 0.01)))
    )


def is_plain_ground(picture: np.ndarray, mask: np.ndarray) -> bool:
    """Whether the mask is one flat colour that also runs out of the picture, as paint on a floor or a skirting does."""
    pixels = picture[mask].astype(np.int16)
    colour, frame = np.median(pixels, axis=0), np.vstack([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    flat = np.mean(abs(pixels - colour).max(1) < SAME_COLOUR) > 0.62
    return bool(flat and np.mean(abs(frame - colour).max(1) < SAME_COLOUR) > 0.004)
