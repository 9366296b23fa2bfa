"""Trajectories on the screen, for other tools: `tracks.csv`, and points spread over a warped layer."""

import csv
import io

import cv2
import numpy as np

from ..motion import Solution
from ..motion.curves import as_rows
from ..motion.plan import Layer
from ..vision.images import Size
from .poses import camera_transforms, poses_of

POINTS = 14
"""More than a rigid object needs, since a bend must show."""
SIDE = 512


def as_text_cell(text: str) -> str:
    """Keep a spreadsheet from reading `text` as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def tracks_csv(solution: Solution, size: Size, times: np.ndarray) -> str:
    lenses = np.array(camera_transforms(solution, size, times))
    states = {}
    for name, poses in poses_of(solution, size, times).items():
        centre = poses.centre * lenses[:, :1] + lenses[:, 1:]
        scale = poses.scale * lenses[:, 0]
        rows = np.column_stack([centre, scale, np.degrees(poses.rotation), poses.opacity])
        states[as_text_cell(name)] = rows.round(3) + 0.0
    for name, mass in solution.masses.items():
        centres = np.array([mass.centre(t) or np.nan for t in times.tolist()], complex)
        centre = as_rows(centres) * size[1] * lenses[:, :1] + lenses[:, 1:]
        shown = ~np.isnan(centres)
        rows = np.column_stack([np.where(shown[:, None], centre, 0), lenses[:, 0], 0 * times, shown])
        states[as_text_cell(f"{name}:matter")] = rows.round(3) + 0.0
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["frame", "t", "object", "x", "y", "scale", "rotation", "opacity"])
    for frame, t in enumerate(times):
        writer.writerows([frame, round(t, 4), name, *rows[frame]] for name, rows in states.items())
    return text.getvalue()


def bent_points(solution: Solution, layer: Layer, size: Size, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On the screen, for each frame: points spread over it, and whether each of those is still on it."""
    plan = solution.plan
    camera = solution.camera(times)[:, None]
    outline = np.array(layer.outline or [(0, 0)]) / (plan.aspect, 1) + (layer.start.x, layer.start.y)
    region = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [(outline * SIDE).astype(np.int32)], (1,))
    warp = solution.warps[layer.name]
    points = warp.at((_spread(region) + 0.5) / SIDE, times)
    columns, rows = np.moveaxis((points * SIDE).astype(int).clip(0, SIDE - 1), -1, 0)
    on_it = np.cumprod(region[rows, columns], axis=0) > 0 if layer.flows else np.ones(rows.shape, bool)
    return (0.5 + (points - camera[..., :2]) * camera[..., 2:]) * size, on_it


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
