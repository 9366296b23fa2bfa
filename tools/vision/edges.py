"""The edges in an image: how steep they are, which way they run, and whether a mask's outline is one."""

from dataclasses import dataclass

import cv2
import numpy as np

from .masks import erode, strongest_channel, window_around

CLEAR = 13
"""Grey levels per pixel across an edge that is plain to see."""
DISTINCT = 40
"""Levels by which the colours of two surfaces plainly differ."""
IN_FOCUS = 1.6
"""How many times steeper such an edge is than a blurred copy of it."""


def sampled(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """At a table of positions; 0 outside the image. Only the part that they span is converted to floats."""
    x, y = (np.real(positions) - 0.5).astype(np.float32), (np.imag(positions) - 0.5).astype(np.float32)
    if image.dtype != np.float32:
        left = int(np.clip(x.min(), 0, image.shape[1] - 1))
        top = int(np.clip(y.min(), 0, len(image) - 1))
        image = image[top : max(int(y.max()), top) + 2, left : max(int(x.max()), left) + 2].astype(np.float32)
        x -= left
        y -= top
    return cv2.remap(image, x, y, cv2.INTER_LINEAR)


def slopes_of(image: np.ndarray, blur: float = 1.0) -> np.ndarray:
    """The gradient of whichever colour changes most, in levels a pixel, as two channels."""
    soft = cv2.GaussianBlur(image, (0, 0), blur)
    across, down = (cv2.Scharr(soft, cv2.CV_32F, x, 1 - x, scale=1 / 32) for x in (1, 0))
    strongest = (across**2 + down**2).argmax(-1)[..., None]
    return np.concatenate([np.take_along_axis(one, strongest, -1) for one in (across, down)], axis=-1)


def edginess(slopes: np.ndarray, positions: np.ndarray, ways: np.ndarray | complex) -> np.ndarray:
    """How clearly an edge runs through each place in its unit direction: up to 1, and negative if one crosses it."""
    slope = sampled(slopes, positions) @ np.array([1, 1j]) / ways
    return (np.abs(np.imag(slope)) - 2 * np.abs(np.real(slope))) / (np.abs(slope) + 2)


@dataclass(frozen=True)
class Outline:
    contrast: float
    """The steepness that three quarters of it reach."""
    focus: float

    def is_clear(self, like: "Outline | None" = None, share: float = 1.0) -> bool:
        """Whether it is an object's edge. In a dim or soft image, a known object's outline lowers the bar."""
        contrast, focus = (
            (min(CLEAR, 0.7 * like.contrast), min(IN_FOCUS, 0.8 * like.focus)) if like else (CLEAR, IN_FOCUS)
        )
        return self.contrast >= share * contrast and self.focus >= focus


def steepness(image: np.ndarray, blur: float = 0.8) -> np.ndarray:
    """Grey levels per pixel, in the channel that changes most."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), blur)
    return strongest_channel(cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))) / 8


def outline_in(image: np.ndarray, mask: np.ndarray) -> Outline:
    rim = mask & ~erode(mask, 1)
    rim[:3] = rim[-3:] = rim[:, :3] = rim[:, -3:] = False
    near = window_around(mask, 12)
    if not rim.any():
        return Outline(0, 0)
    contrast, focus = (values[rim[near]] for values in _contrast_and_focus(image[near]))
    return Outline(float(np.percentile(contrast, 25)), float(np.median(focus)))


def sharpest_in(image: np.ndarray) -> Outline:
    """What the image's steepest edges are like."""
    contrast, focus = _contrast_and_focus(image)
    steepest = contrast >= np.percentile(contrast, 99)
    return Outline(float(np.median(contrast[steepest])), float(np.median(focus[steepest])))


def _contrast_and_focus(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    fine, coarse = (cv2.dilate(steepness(image, blur), np.ones((5, 5))) for blur in (0.8, 3))
    return fine, fine / np.maximum(coarse, 0.01)
