"""The coarse video and its occupancy mask (Eq. 6 and 7). Only the pixels near each object are touched."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ..files import inside
from ..motion import Solution
from ..motion.looks import Appearance
from ..options import Size
from ..vision.images import read_picture, resized, size_of

Frame = tuple[np.ndarray, np.ndarray]
"""An RGB picture, and a grey mask that is white on the objects."""


def render_frames(solution: Solution, folder: Path, size: Size, times: np.ndarray) -> Iterator[Frame]:
    """Draw the plan at `times`. `folder` holds the pictures that it names."""
    plan, states = solution.plan, solution.on_screen(times)
    background = resized(read_picture(inside(folder, plan.backgrounds[0].image)), size)
    sprites = {layer.name: _premultiplied(folder, layer.appearances[0]) for layer in plan.layers}
    for index in range(len(times)):
        picture, mask = background.copy(), np.zeros(background.shape[:2], np.uint8)
        for layer in plan.layers:
            _draw(picture, mask, sprites[layer.name], layer.appearances[0], states[layer.name][index])
        yield picture, mask


def _premultiplied(folder: Path, appearance: Appearance) -> np.ndarray:
    return cv2.cvtColor(read_picture(inside(folder, appearance.image)), cv2.COLOR_RGBA2mRGBA)


def _draw(picture: np.ndarray, mask: np.ndarray, sprite: np.ndarray, look: Appearance, state: np.ndarray) -> None:
    x, y, scale, rotation, opacity = state
    frame, own = np.array(size_of(picture)), np.array(size_of(sprite))
    cos, sin = np.cos(np.radians(rotation)), np.sin(np.radians(rotation))
    linear = np.array([[cos, -sin], [sin, cos]]) * (scale * frame * look.size / own)
    origin = frame * (x, y) - linear @ (own * look.anchor)
    corners = origin + (own * np.array([[0, 0], [1, 0], [0, 1], [1, 1]])) @ linear.T
    low, high = np.clip([np.floor(corners.min(0)), np.ceil(corners.max(0))], 0, frame).astype(int)
    if opacity <= 0 or (high <= low).any():
        return
    # OpenCV counts from pixel centres, the plan from their corners.
    matrix = np.column_stack([linear, origin - low + linear @ (0.5, 0.5) - 0.5])
    warped = cv2.convertScaleAbs(cv2.warpAffine(sprite, matrix, tuple(high - low)), alpha=opacity)
    near = np.s_[low[1] : high[1], low[0] : high[0]]
    clear = cv2.cvtColor(255 - warped[..., 3], cv2.COLOR_GRAY2RGB)
    picture[near] = cv2.add(cv2.multiply(picture[near], clear, scale=1 / 255), warped[..., :3])
    mask[near] |= (warped[..., 3] > 127).astype(np.uint8) * 255
