"""Undoing the shift, zoom and crop that an image model adds to an edit, so that none of it is read as motion."""

from functools import lru_cache

import cv2
import numpy as np

from ..options import Size
from .images import resized, size_of
from .light import relit

SIDE = 400
"""The longer side at which landmarks are found. Distances below are in its pixels."""
AGREEMENT = 1.0
NEGLIGIBLE = 0.2
CELLS = 8
FEWEST_CELLS = 6
LARGEST_WARP = 0.45
"""No edit stretches or shears a picture by more than this."""


def drift_of(edit: np.ndarray, reference: np.ndarray, moving: np.ndarray | None = None) -> np.ndarray | None:
    """The 2x3 matrix that takes a point of `edit` to its place in `reference`, both as fractions of the frame.

    None if the two share too few landmarks to tell. `moving` marks the things in `reference` that are no landmarks.
    """
    zoom = SIDE / max(size_of(reference))
    size = max(8, round(reference.shape[1] * zoom)), max(8, round(reference.shape[0] * zoom))
    found, wanted = _matches(resized(edit, size), resized(reference, size))
    if moving is not None:
        near = cv2.dilate(resized(moving.astype(np.uint8) * 255, size), np.ones((9, 9), np.uint8))
        keep = near[wanted[:, 1].astype(int), wanted[:, 0].astype(int)] == 0
        found, wanted = found[keep], wanted[keep]
    if len(found) < FEWEST_CELLS:
        return None
    # One busy object can hold most of the landmarks, so each part of the frame has the same say.
    voters = _first_of_each(cells := _cells(wanted, size), 3)
    matrix, _ = cv2.estimateAffine2D(found[voters], wanted[voters], ransacReprojThreshold=1.5 * AGREEMENT)
    still = np.linalg.norm(found - wanted, axis=1) < AGREEMENT
    unmoved = np.eye(2, 3) if _widespread(cells[still]) else None
    if matrix is None:
        return unmoved
    for _ in range(3):
        agree = np.linalg.norm(found @ matrix[:, :2].T + matrix[:, 2] - wanted, axis=1) < AGREEMENT
        if not _widespread(cells[agree]):
            return unmoved
        matrix = _least_warp(found[agree], wanted[agree])
    travel = np.linalg.norm(found[agree] @ matrix[:, :2].T + matrix[:, 2] - found[agree], axis=1)
    # Landmarks that stood still, and that the drift does not explain, show that an object moved and not the frame.
    if travel.max() < NEGLIGIBLE or _widespread(cells[still & ~agree]):
        return np.eye(2, 3)
    if np.abs(matrix[:, :2] - np.eye(2)).max() > LARGEST_WARP:
        return unmoved
    return matrix * (*size, 1) / np.reshape(size, (2, 1))


def aligned(edit: np.ndarray, drift: np.ndarray, source: np.ndarray) -> np.ndarray:
    """`edit` in the frame and at the size of `source`, which fills whatever the edit cropped off."""
    size = size_of(source)
    if np.array_equal(drift, np.eye(2, 3)):
        return resized(edit, size)
    # Shrunk first, since a warp does not average the pixels that it passes over.
    edit = resized(edit, (round(size[0] * drift[0, 0]), round(size[1] * drift[1, 1])))
    matrix = _in_pixels(drift, size_of(edit), size)
    warped = cv2.warpAffine(edit, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    unseen = ~seen_part(drift, size)
    if unseen.any():
        warped[unseen] = relit(source, warped, unseen)[unseen]
    return warped


def seen_part(drift: np.ndarray, size: Size) -> np.ndarray:
    """The pixels of the first keyframe that an edit with this drift shows."""
    everything = np.ones(size[::-1], np.uint8)
    return cv2.warpAffine(everything, _in_pixels(drift, size, size), size, flags=cv2.INTER_NEAREST) > 0


def _in_pixels(drift: np.ndarray, source: Size, target: Size) -> np.ndarray:
    matrix = drift * np.reshape(target, (2, 1)) / (*source, 1)
    # OpenCV counts from pixel centres, fractions from their corners.
    matrix[:, 2] += matrix[:, :2] @ (0.5, 0.5) - 0.5
    return matrix


def _matches(edit: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Landmarks that both pictures show, the surest first."""
    greys = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (relit(edit, reference), reference))
    (found, looks), (wanted, known) = (_landmarks(grey.tobytes(), size_of(grey)) for grey in greys)
    pairs = cv2.BFMatcher().knnMatch(looks, known, k=2) if min(len(found), len(wanted)) > 1 else []
    clear = sorted((a for a, b in pairs if a.distance < 0.75 * b.distance), key=lambda match: match.distance)
    return found[[match.queryIdx for match in clear]], wanted[[match.trainIdx for match in clear]]


@lru_cache(maxsize=4)
def _landmarks(grey: bytes, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Places and descriptors, from all over the frame: the grain of a plain table counts as much as what is on it."""
    sift = cv2.SIFT.create(0, 3, 0.002, 10, 1.6, True)
    points, looks = sift.detectAndCompute(np.frombuffer(grey, np.uint8).reshape(size[::-1]), None)
    if not points:
        return np.zeros((0, 2)), np.zeros((0, 128))
    order = np.argsort([-point.response for point in points])
    places = np.array([point.pt for point in points])[order] + 0.5
    kept = _first_of_each(_cells(places, size), 20)
    return places[kept], looks[order][kept]


def _cells(places: np.ndarray, size: Size) -> np.ndarray:
    return (places / size * CELLS).astype(int) @ (1, CELLS)


def _first_of_each(cells: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([np.flatnonzero(cells == cell)[:count] for cell in np.unique(cells)])


def _widespread(cells: np.ndarray) -> bool:
    cells = np.unique(cells)
    return len(cells) >= FEWEST_CELLS and max(np.ptp(cells % CELLS), np.ptp(cells // CELLS)) >= CELLS // 2


def _least_warp(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The affine map that fits. Where landmarks lie along one line, it is held close to a plain zoom."""
    here, there = found - found.mean(axis=0), wanted - wanted.mean(axis=0)
    zoom, stiffness = np.sum(here * there) / np.sum(here * here), 500 * np.eye(2)
    linear = np.linalg.solve(here.T @ here + stiffness, here.T @ there + stiffness * zoom).T
    return np.column_stack([linear, wanted.mean(axis=0) - linear @ found.mean(axis=0)])
