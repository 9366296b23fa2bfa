"""Measuring and spreading over parts of a picture."""

from collections.abc import Iterator

import cv2
import numpy as np

from .images import size_of

Window = tuple[slice, slice]


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1, 2 * pixels + 1))
    return cv2.dilate(mask.astype(np.uint8), disc) > 0


def radius_of(mask: np.ndarray) -> float:
    """Of the disc with the same area."""
    return float(np.sqrt(np.count_nonzero(mask) / np.pi))


def distance_from(mask: np.ndarray) -> np.ndarray:
    return np.minimum(cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5), sum(mask.shape))


def depth_in(mask: np.ndarray) -> np.ndarray:
    """How far each pixel's centre lies inside the mask's edge; negative outside it."""
    return np.where(mask, distance_from(~mask) - 0.5, 0.5 - distance_from(mask))


def pieces_of(mask: np.ndarray, smallest: float = 0) -> Iterator[np.ndarray]:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return (labels == number for number in range(1, count) if stats[number, cv2.CC_STAT_AREA] >= smallest)


def reached(heights: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Each pixel made only as high as the highest way to it from the seeds."""
    so_far = heights * seeds
    while not np.array_equal(further := np.minimum(cv2.dilate(so_far, np.ones((3, 3))), heights), so_far):
        so_far = further
    return so_far


def window_around(mask: np.ndarray, margin: int) -> Window:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    bottom, right = min(top + height + margin, mask.shape[0]), min(left + width + margin, mask.shape[1])
    return np.s_[max(top - margin, 0) : bottom, max(left - margin, 0) : right]


def smoothed(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """A weighted blur of (height, width, channels) that also spreads into places with no weight, however large."""
    weights = weights.astype(np.float32)
    total = cv2.GaussianBlur(values.astype(np.float32) * weights[..., None], (0, 0), sigma).reshape(values.shape)
    share = cv2.GaussianBlur(weights, (0, 0), sigma)
    if max(share.shape) < 3 or share.min() > 0.1:
        return total / np.maximum(share, 1e-12)[..., None]
    half = (share.shape[1] + 1) // 2, (share.shape[0] + 1) // 2
    coarse, coarse_share = (cv2.resize(x, half, interpolation=cv2.INTER_AREA) for x in (total, share))
    coarse = coarse.reshape(*coarse_share.shape, -1) / np.maximum(coarse_share, 1e-12)[..., None]
    wider = cv2.resize(smoothed(coarse, coarse_share, 0.8), size_of(share)).reshape(values.shape)
    lacking = np.maximum(0.1 - share, 0)[..., None]
    return (total + lacking * wider) / (share[..., None] + lacking)


def as_bytes(values: np.ndarray) -> np.ndarray:
    return np.clip(values + 0.5, 0, 255).astype(np.uint8)
