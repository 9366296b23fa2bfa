"""Where smoke, steam, water or fire is. It has no firm outline, and may run out of the picture as background does."""

import numpy as np

from ..images import Box
from ..masks import Point, area, disc, distance_from, grown
from ..segmentation.sam import Encoded
from .places import joined_to, slopes_of

ROOM = 0.09
"""How far beyond its mask a stream may reach, in frame heights."""
SOLID_EDGE = 9
"""Levels a pixel. Smoke has no edge as steep as this."""


def flowing_region(encoded: Encoded, point: Point, box: Box | None) -> np.ndarray:
    """The stuff in the box, or else at the point."""
    shape = encoded.picture.shape[:2]
    if box:
        within = np.zeros(shape, bool)
        within[round(box[1]) : round(box[3]), round(box[0]) : round(box[2])] = True
        mask = encoded.in_box(box).mask & within
        return mask if area(mask) > 0.1 * area(within) else within
    guesses = encoded.at_point(point)
    believed = [guess.mask for guess in guesses if guess.score > max(guess.score for guess in guesses) - 0.2]
    return max(believed, key=area) | disc(shape, point, 0.01 * len(encoded.picture))


def with_room(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The mask and the plain background around it, into which its wisps may stray, but nothing solid."""
    steep = (np.linalg.norm(slopes_of(picture, 1.5), axis=-1) > SOLID_EDGE) & grown(~mask, 1)
    away = distance_from(mask)
    solid = joined_to(steep, away > 4)
    return mask | ((away < ROOM * len(mask)) & (away < distance_from(solid) - 2))
