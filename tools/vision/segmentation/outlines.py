"""Asking SAM for the outline in a box, and tidying its answer."""

import math

import cv2
import numpy as np

from ..images import Box
from ..masks import area, contours_of, grown, hull_of, inside, main_piece
from .edges import SAME_COLOUR
from .sam import Encoded, Guess

FIRM = 0.9
"""The firmness of a real outline. SAM draws a whole firmly even when it scores it low."""
ON_THE_FRAME = 0.33
"""Background has more than this share of its outline on the picture's edge."""
LARGE = 0.12
"""The share of the picture from which a region with things on it is a surface, such as a table's cloth."""


def outlined(encoded: Encoded, box: Box) -> Guess:
    return encoded.in_box(box, around(encoded, box))


def around(encoded: Encoded, box: Box) -> Box:
    """As much of the picture as SAM needs to see to outline what is in `box`."""
    margin = max(0.8 * math.sqrt(abs((box[2] - box[0]) * (box[3] - box[1]))), 0.05 * max(encoded.picture.shape))
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def surest(guesses: list[Guess]) -> Guess:
    return max(guesses, key=lambda guess: guess.score)


def tidied(picture: np.ndarray, guess: Guess, speck: float = 0.15) -> np.ndarray:
    """The guess's mask without specks, and with holes only where the background shows, as in a handle.

    A speck is a piece under that share of the largest.
    """
    pieces = contours_of(mask := guess.mask)
    solid = inside([p for p in pieces if cv2.contourArea(p) >= speck * cv2.contourArea(pieces[0])], mask.shape)
    holes = [hole for hole in contours_of(solid & ~mask) if cv2.contourArea(hole) > max(20, 0.004 * area(solid))]
    behind = picture[grown(solid, 8) & ~grown(solid, 3)] if holes and guess.firmness > FIRM else []
    for hole in (inside([hole], mask.shape) & ~mask for hole in holes if len(behind)):
        if np.mean(abs(behind - np.median(picture[hole], axis=0)).max(1) < 1.5 * SAME_COLOUR) > 0.2:
            solid &= ~hole
    return solid


def is_background(mask: np.ndarray) -> bool:
    """Walls, floors and sky run out of the picture."""
    top, bottom, left, right = (area(edge.max(0)) for edge in (mask[:3], mask[-3:], mask.T[:3], mask.T[-3:]))
    outline = sum(cv2.arcLength(cv2.convexHull(piece), True) for piece in contours_of(mask)[:1])
    # Half of a small thing may lie beyond one edge.
    cut_once = sum(map(bool, (top, bottom, left, right))) == 1 and area(mask) < LARGE / 2 * mask.size
    return bool(left and right) or top + bottom + left + right > (0.42 if cut_once else ON_THE_FRAME) * outline


def is_surface(mask: np.ndarray) -> bool:
    if area(mask) < LARGE * mask.size:
        return False
    holes = [hole for hole in contours_of(main_piece(mask) & ~mask) if cv2.contourArea(hole) > 5e-5 * mask.size]
    return len(holes) >= 2 and area(mask) > 0.6 * area(hull_of(mask))
