"""Giving a filled hole the grain of the ground around it."""

import cv2
import numpy as np

from ..images import as_bytes
from ..masks import depth_in, window_around

TILE = 16
FINE = 4
"""The blur, in pixels, that parts grain from shading."""
LINE = 30
"""Levels between two sides of a tile at which it holds a line or a mark, and not grain alone."""


def with_grain(picture: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Each plain tile of the hole takes its fine detail from a plain tile of like colour outside.

    That is looked for at the same height first, since focus and perspective change with height.
    """
    near, result = window_around(hole, 8 * TILE), picture.copy()
    seen, hole, tile = picture[near].astype(np.float32), hole[near], np.ones((TILE, TILE))
    if min(hole.shape) < 2 * TILE:
        return result
    shading = cv2.GaussianBlur(seen, (0, 0), FINE)
    detail, soft = seen - shading, cv2.GaussianBlur(seen, (0, 0), 2.5)
    lined = cv2.morphologyEx(soft, cv2.MORPH_GRADIENT, np.ones((7, 7))).max(-1) / LINE
    plain = np.clip(3 - 3 * cv2.dilate(lined, np.ones((7, 7))), 0, 1)
    # All of these are indexed by a tile's top left corner.
    colours = cv2.blur(shading, tile.shape, anchor=(0, 0))
    spoilt = cv2.dilate((hole | (plain == 0)).astype(np.uint8), tile, anchor=(0, 0))[:-TILE, :-TILE]
    sources = 2 * np.argwhere(spoilt[::2, ::2] == 0)
    if not len(sources):
        return result
    strongest = cv2.dilate(abs(detail).max(-1), tile, anchor=(0, 0))
    rng, window = np.random.default_rng(0), np.outer(*[np.sin(np.pi * (np.arange(TILE) + 0.5) / TILE)] * 2)[..., None]
    # The tiles overlap by half, under windows whose squares add up to 1, which keeps the grain's strength.
    grain, half = np.zeros(np.add(seen.shape, (2 * TILE, 2 * TILE, 0)), np.float32), TILE // 2
    wanted = cv2.dilate(np.pad(hole, ((half, 0), (half, 0))).astype(np.uint8), tile, anchor=(0, 0))[::half, ::half]
    for corner in half * np.argwhere(wanted) - half:
        row, column = corner.clip(0)
        level = np.searchsorted(sources[:, 0], row) + rng.normal(0, 1, 200) * rng.choice([60, 400, 3000], 200)
        rows, columns = sources[level.astype(int).clip(0, len(sources) - 1)].T
        costs = abs(colours[rows, columns] - colours[row, column]).max(-1) + 0.6 * abs(rows - row)
        like = (costs + 0.02 * abs(columns - column) + rng.uniform(0, 8, 200)).argsort()[:12]
        # One of the quieter ones, so that no speck is copied.
        best = like[strongest[rows[like], columns[like]].argsort()[4]]
        if abs(colours[rows[best], columns[best]] - colours[row, column]).max() < 2 * LINE:
            top, left = corner + TILE
            grain[top : top + TILE, left : left + TILE] += window * detail[rows[best] :, columns[best] :][:TILE, :TILE]
    share = (plain * np.clip(depth_in(hole) / 3, 0, 1))[..., None]
    result[near] = as_bytes(seen + share * (grain[TILE:-TILE, TILE:-TILE] - detail))
    return result
