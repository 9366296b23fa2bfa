"""Filling the holes that objects leave in a picture.

First the colours, lines and roughness around a hole are carried across it. That sketch is smooth, so patches of the
picture that look like it then give it their texture.
"""

import math

import cv2
import numpy as np

from ..images import as_bytes
from ..masks import area, grown, pieces_of, radius_of, smoothed, window_around
from .lines import carried_across
from .patches import shrunk, texture_for

RIM = 4
"""Pixels beyond a mask that still hold some of the object's colour, through blur, sharpening and compression."""
CELLS = 7000
"""A larger hole is worked out at a lower resolution, so that each costs about the same."""


def filled(picture: np.ndarray, hole: np.ndarray, margin: int = RIM) -> np.ndarray:
    """`picture` with new pixels in `hole` and a margin around it, and only there."""
    picture, hole = picture.copy(), grown(hole, margin)
    for piece in pieces_of(hole):
        near = window_around(piece, 40 + round(radius_of(piece)))
        if not hole[near].all():
            picture[near][piece[near]] = _fill(picture[near], piece[near], hole[near])[piece[near]]
            hole &= ~piece
    return picture


def _fill(picture: np.ndarray, piece: np.ndarray, hole: np.ndarray) -> np.ndarray:
    soft, cell = smoothed(picture, ~hole, 1), math.ceil(math.sqrt(area(piece) / CELLS))
    slopes = np.dstack([abs(cv2.Sobel(soft, -1, *way)).mean(-1) for way in [(1, 0), (0, 1)]])
    # The hole is to be as rough as the median around it, which leaves out lone edges. So a patch with one is too rough.
    usual = [cv2.medianBlur(one, 15) for one in cv2.split(as_bytes(smoothed(slopes, ~grown(hole, 2), 0.5)))]
    colours = np.where(hole[..., None], soft, picture)
    around = shrunk(np.dstack([colours, 0.45 * np.dstack(usual)]), cell)
    carried = carried_across(around, shrunk(piece, cell) > 0, shrunk(hole, cell) > 0)
    sketch, lined = (cv2.resize(one, None, fx=cell, fy=cell)[: len(hole), : hole.shape[1]] for one in carried)
    sketch = np.where(piece[..., None], sketch, np.dstack([colours, 0.3 * slopes]))
    return as_bytes(sketch[..., :3] + texture_for(sketch, piece, hole) * (1 - lined)[..., None])
