"""Giving the sketch of a filled hole real texture, from the patches around it that look most like it."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..masks import depth_in, distance_from, radius_of

SIDE = 9
"""Of a patch, in cells."""
CORE = np.hypot(*np.ogrid[-4:5, -4:5]) < 3.7
"""The cells that a patch settles. The rest overlap its neighbours."""
SOURCES = 3000
"""The most patches that are compared."""
AFAR = np.array([1.5, 1.5, 1.5, 4.5, 4.5], np.float32)
"""The weights of the sketch's colours and roughness, beside 1 for the colours of a known cell."""
AWAY = np.array([30, 7])
"""The cost of a squared cell of distance, down and across. Focus and perspective change with height."""
MARK = 4
"""The most that a patch may change a colour, for each level of roughness."""
WEAR = 1.5
"""Each use of a patch makes it this much dearer, so that none is seen to repeat."""


def shrunk(picture: np.ndarray, cell: int) -> np.ndarray:
    """The mean of each square of `cell` pixels."""
    below, beside = (-side % cell for side in picture.shape[:2])
    whole = cv2.copyMakeBorder(picture.astype(np.float32), 0, below, 0, beside, cv2.BORDER_REPLICATE)
    return cv2.blur(whole, (cell, cell), anchor=(0, 0))[::cell, ::cell].copy()


def texture_for(sketch: np.ndarray, piece: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """What to add to the colours of `sketch` in `piece` of `hole`. Its channels are colours and then roughness."""
    cell = max(round(np.sqrt(radius_of(piece)) / 2), 1)
    side = SIDE * cell
    sketch = np.pad(sketch, [(side, side), (side, side), (0, 0)], "edge")
    wanted, unknown = shrunk(np.pad(piece, side), cell) > 0, shrunk(np.pad(hole, side, constant_values=1), cell) > 0
    colours, steps = sketch[..., :3], np.linspace(-1, 1, side, dtype=np.float32)
    planes = np.linalg.qr(np.dstack([*np.meshgrid(steps, steps), np.ones((side, side), np.float32)]).reshape(-1, 3))[0]

    # Each pixel is mostly of the patch whose middle is nearest. The seams are narrow, since a blend is a blur.
    window = np.exp(-8 * np.add.outer(steps**2, steps**2))[..., None]
    texture, weights = np.zeros_like(colours), np.full_like(colours[..., :1], 1e-12)
    for corners in _matches(shrunk(sketch, cell), wanted, unknown):
        source, target = (np.s_[row : row + side, column : column + side] for row, column in cell * corners)
        # The sketch keeps its own tone and shading.
        change = (colours[source] - colours[target]).reshape(-1, 3)
        change -= planes @ (planes.T @ change)
        # Plain ground gets no marks.
        strength = min(MARK * (0.2 + sketch[target][..., 3:].mean()) / (np.mean((change**2) ** 2) ** 0.25 + 1e-3), 1)
        texture[target] += window * strength * change.reshape(side, side, 3)
        weights[target] += window
    return (texture / weights)[side:-side, side:-side] * np.clip(depth_in(piece) / 3, 0, 1)[..., None]


def _matches(sketch: np.ndarray, wanted: np.ndarray, unknown: np.ndarray) -> list[np.ndarray]:
    """The corners of patches, each with that of the place that it covers, from the hole's edge inward.

    A patch should go on from the cells that are known or covered, and from afar look like the sketch.
    """
    sources = np.argwhere(~sliding_window_view(unknown, CORE.shape).any((2, 3)))
    sources = np.random.default_rng(0).permutation(sources)[:SOURCES]
    if not len(sources):
        return []
    # Only a patch's detail is copied, so its tone matters less.
    sketch[..., :3] -= 0.6 * cv2.blur(sketch[..., :3], (SIDE, SIDE))
    colours, trust = sketch[..., :3].copy(), (~unknown).astype(np.float32)
    afar = sliding_window_view(cv2.blur(sketch, (3, 3)) * AFAR, CORE.shape, (0, 1))[..., 1::3, 1::3]
    looks, close = afar[*sources.T], sliding_window_view(colours, CORE.shape, (0, 1))[*sources.T]
    # The weighted squared differences are multiplied out, so that one product compares every source.
    offered = np.hstack([part.reshape(len(sources), -1) for part in (looks, close, (close**2).sum(1))])
    lengths, wear = (looks**2).sum((1, 2, 3)), np.ones(len(sources))
    matches, waiting = [], np.where(wanted, distance_from(~wanted), np.inf)
    while np.isfinite(waiting.min()):
        row, column = target = np.subtract(np.unravel_index(waiting.argmin(), waiting.shape), SIDE // 2)
        place = np.s_[row : row + SIDE, column : column + SIDE]
        seen, weight, look = colours[place].transpose(2, 0, 1), trust[place], afar[row, column]
        costs = offered @ np.concatenate([-2 * look, -2 * weight * seen, weight], axis=None) + lengths
        costs += (look**2).sum() + (weight * seen**2).sum() + (sources - target) ** 2 @ AWAY
        best = (costs * wear).argmin()
        wear[np.maximum(*abs(sources - sources[best]).T) < 3] *= WEAR
        seen[:, weight == 0] = close[best][:, weight == 0]
        weight[weight == 0], waiting[place][CORE] = 0.35, np.inf
        matches.append(np.array([sources[best], target]))
    return matches
