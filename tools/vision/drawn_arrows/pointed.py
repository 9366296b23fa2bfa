"""The ink of an arrow whose course someone has pointed out, though its shape could not be read."""

import math
from itertools import product

import cv2
import numpy as np

from ..masks import distance_from, inner_distance
from .ink import CONTRAST, WIDEST
from .strokes import Stroke

ASTRAY = 0.025
"""How far the points may be from the ink, as a share of the picture's longer side."""
INKED = 0.7
"""The share of the course along which there must be ink."""


def stroke_along(picture: np.ndarray, points: np.ndarray) -> Stroke | None:
    """The line of one colour, opaque or not, that runs along `points` and no further. They are in pixels."""
    side, course = max(picture.shape[:2]), np.zeros(picture.shape[:2], np.uint8)
    cv2.polylines(course, [points.round().astype(np.int32)], False, (1,))
    near, head = distance_from(course > 0) < ASTRAY * side, np.zeros_like(course)
    near |= cv2.circle(head, points[-1].round().astype(int).tolist(), round(WIDEST * side), (1,), cv2.FILLED) > 0
    ground = cv2.medianBlur(picture, 2 * round(WIDEST * side / 2) + 3).astype(np.float32)
    change = picture - ground
    strength = np.linalg.norm(change, axis=2)
    if not (marked := picture[near & (strength > CONTRAST)]).size:
        return None
    bins, counts = np.unique(marked // 32, axis=0, return_counts=True)
    best, most = None, 0.0
    for colour in [*(bins[np.argsort(-counts)[:4]] * 32 + 16), *product((0, 255), repeat=3)]:
        toward = np.float32(colour) - ground
        gain = (change * toward).sum(2) / (distance := np.linalg.norm(toward, axis=2) + 1)
        tinted = (gain > 0.6 * CONTRAST) & (gain > 0.9 * strength) & (gain > 0.25 * distance)
        count, pieces, boxes, _ = cv2.connectedComponentsWithStats(tinted.view(np.uint8))
        whole, within = (np.bincount(pieces[part], minlength=count) for part in (tinted, tinted & near))
        # What goes on far beyond the course is part of the scene, and short flecks alone are its texture.
        own, long = (
            (within > 0.7 * whole) & (whole >= 12),
            np.hypot(*boxes[:, 2:4].T) > 0.4 * math.hypot(*np.ptp(points, 0)),
        )
        ink, inked = own[pieces], np.mean(distance_from((own & long)[pieces])[course > 0] < ASTRAY * side)
        if inked > INKED and (amount := inked * gain[ink].sum()) > most:
            best, most = ink, amount
    if best is None:
        return None
    return Stroke(points, np.empty((0, 2)), 3 * float(np.median(inner_distance(best)[best])), best)
