"""Points on a warped layer, for tools that follow points."""

import cv2
import numpy as np

from ..motion import Solution
from ..motion.plan import Layer
from ..vision.sizes import Size

POINTS = 14
"""More than a rigid thing needs, since a bend must show."""
SIDE = 512


def bent_points(solution: Solution, layer: Layer, size: Size, times: np.ndarray) -> tuple[np.ndarray, ...]:
    """On the screen, for each frame: its outline, points spread over it, and whether each of those is still on it."""
    plan, camera = solution.plan, solution.camera(times)[:, None]
    outline = np.array(layer.outline or [(0, 0)]) / (plan.aspect, 1) + (layer.start.x, layer.start.y)
    region = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [(outline * SIDE).astype(np.int32)], (1,))
    warp = solution.warps[layer.name]
    points = warp.at((_spread(region) + 0.5) / SIDE, times)
    rims = np.tile(outline, (len(times), 1, 1)) if layer.flows else warp.at(outline, times)
    columns, rows = np.moveaxis((points * SIDE).astype(int).clip(0, SIDE - 1), -1, 0)
    on_it = np.cumprod(region[rows, columns], axis=0) > 0 if layer.flows else np.ones(rows.shape, bool)
    return *((0.5 + (one - camera[..., :2]) * camera[..., 2:]) * size for one in (rims, points)), on_it


def _spread(region: np.ndarray) -> np.ndarray:
    """Each as far as can be from those before, but off the rim: in the middle of a stem, or well inside a bloom."""
    depth = cv2.distanceTransform(region, cv2.DIST_L2, 3)
    inner = np.argwhere((region > 0) & ((depth >= 6) | (depth >= cv2.dilate(depth, np.ones((7, 7))))))[:, ::-1]
    if not len(inner):
        return np.empty((0, 2))
    chosen = [int(depth[inner[:, 1], inner[:, 0]].argmax())]
    gaps = np.full(len(inner), np.inf)
    for _ in range(POINTS - 1):
        gaps = np.minimum(gaps, np.linalg.norm(inner - inner[chosen[-1]], axis=1))
        chosen.append(int(gaps.argmax()))
    return inner[list(dict.fromkeys(chosen))]
