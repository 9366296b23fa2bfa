"""Undoing the shift, zoom and crop that an image model adds to an edit, so that none of it is read as motion."""

from functools import lru_cache

import cv2
import numpy as np

from .colour import relit
from .images import Size, resized, size_of, zoomed
from .masks import distance_from

SIDE = 400
"""The longer side at which landmarks are found. Distances below are in its pixels."""
AGREEMENT = 1.0
NEGLIGIBLE = 0.2
CELLS = 8
FEWEST_CELLS = 6
LARGEST_WARP = 0.45
"""No edit stretches or shears an image by more than this."""
SHADING = 61
"""What is wider than this is light, not an edge."""
STIFFNESS = 3e5 * np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 4, -3], [0, 0, -3, 4]])
"""Holds a fit of edges near no shift, and near the same zoom on both axes."""


def drift_of(edit: np.ndarray, reference: np.ndarray, moving: np.ndarray | None = None) -> np.ndarray | None:
    """The 2x3 matrix that takes a point of `edit` to its place in `reference`, both as fractions of the frame.

    None if the two share too little to tell. `moving` marks the objects in `reference` that are no landmarks.
    """
    reference = zoomed(reference, SIDE / max(size_of(reference)), least=CELLS)
    size = size_of(reference)
    free = np.ones(size[::-1], bool)
    greys = [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (relit(resized(edit, size), reference), reference)]
    if moving is not None:
        free = cv2.dilate(resized(moving.astype(np.uint8) * 255, size), np.ones((9, 9), np.uint8)) == 0
    matrix = _by_landmarks(greys[0], greys[1], free)
    if matrix is not None:
        return matrix * (*size, 1) / np.reshape(size, (2, 1))
    # The edges of a plain scene may be its objects' own, unless those are known.
    return None if moving is None else _by_edges(greys[0], greys[1], free)


def _by_landmarks(edit: np.ndarray, reference: np.ndarray, free: np.ndarray) -> np.ndarray | None:
    """The drift in pixels."""
    size = size_of(reference)
    found, wanted = _matches(edit, reference)
    keep = free[wanted[:, 1].astype(int), wanted[:, 0].astype(int)]
    found = found[keep]
    wanted = wanted[keep]
    if len(found) < FEWEST_CELLS:
        return None
    # One busy object can hold most of the landmarks, so each part of the frame has the same say.
    voters = _first_of_each(cells := _cells(wanted, size), 3)
    matrix, _ = cv2.estimateAffine2D(found[voters], wanted[voters], ransacReprojThreshold=1.5 * AGREEMENT)
    still = np.linalg.norm(found - wanted, axis=1) < AGREEMENT
    unmoved = np.eye(2, 3) if _widespread(cells[still]) else None
    if matrix is None:
        return unmoved
    agree = still
    for _ in range(3):
        agree = np.linalg.norm(found @ matrix[:, :2].T + matrix[:, 2] - wanted, axis=1) < AGREEMENT
        if not _widespread(cells[agree]):
            return unmoved
        matrix = _least_warp(found[agree], wanted[agree])
    travel = np.linalg.norm(found[agree] @ matrix[:, :2].T + matrix[:, 2] - found[agree], axis=1)
    # Landmarks that stood still, and that the drift does not explain, show that an object moved and not the frame.
    if travel.max() < NEGLIGIBLE or _widespread(cells[still & ~agree]):
        return np.eye(2, 3)
    return unmoved if np.abs(matrix[:, :2] - np.eye(2)).max() > LARGEST_WARP else matrix


def _by_edges(edit: np.ndarray, reference: np.ndarray, free: np.ndarray) -> np.ndarray | None:
    """For a plain scene, whose long edges have no landmarks: the least shift and zoom that lay them over each other."""
    size = np.array(size_of(reference))
    edges = [one - cv2.blur(one, (SHADING, SHADING)) for one in (edit.astype(np.float32), reference.astype(np.float32))]
    room = distance_from(~free)

    def misses(warp: np.ndarray) -> np.ndarray:
        """At the steep pixels. A warp is a shift across and down, and a stretch of each axis."""
        matrix = np.column_stack([np.diag(1 + warp[2:]), (warp[:2] - warp[2:] / 2) * size + warp[2:] / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return (still - cv2.warpAffine(moved, matrix, size_of(moved), None, flags, cv2.BORDER_REPLICATE))[steep]

    warp = np.zeros(4)
    for blur in (12, 6, 3, 1.5):
        moved, still = (cv2.GaussianBlur(one, (0, 0), blur) for one in edges)
        slopes = np.dstack(np.gradient(still)[::-1])
        steep = (room > SHADING / 2 + blur) & (np.linalg.norm(slopes, axis=2) > 3 / blur)
        slopes = slopes[steep]
        positions = np.argwhere(steep)[:, ::-1] + 0.5
        terms = np.hstack([slopes * size, slopes * (positions - size / 2)])
        for _ in range(6):
            miss = misses(warp)
            weighted = terms / (1 + (miss[:, None] / 10) ** 2)
            warp += np.linalg.solve(weighted.T @ terms + STIFFNESS, weighted.T @ miss - STIFFNESS @ warp)
    # Along a lone horizon nothing holds the fit, so an axis is warped only if the edges need it.
    choices = [warp * axes for axes in [(0, 0, 0, 0), (0, 1, 0, 1), (1, 0, 1, 0), (1, 1, 1, 1)]]
    matched = [positions[np.abs(misses(one)) < np.linalg.norm(slopes, axis=1) * AGREEMENT + 3] for one in choices]
    best = next(n for n, one in enumerate(matched) if len(one) >= 0.9 * max(map(len, matched)))
    shift = choices[best][:2]
    zoom = 1 + choices[best][2:]
    agreed = len(matched[best]) > len(positions) / 2 and _widespread(_cells(matched[best], size_of(reference)))
    if not agreed or np.abs(choices[best]).max() > LARGEST_WARP / 2:
        return None
    return np.column_stack([np.diag(1 / zoom), 0.5 - (0.5 + shift) / zoom])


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
    """Landmarks that both images show, the surest first."""
    (found, looks), (wanted, known) = (_landmarks(grey.tobytes(), size_of(grey)) for grey in (edit, reference))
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
    positions = np.array([point.pt for point in points])[order] + 0.5
    kept = _first_of_each(_cells(positions, size), 20)
    return positions[kept], looks[order][kept]


def _cells(positions: np.ndarray, size: Size) -> np.ndarray:
    return (positions / size * CELLS).astype(int) @ (1, CELLS)


def _first_of_each(cells: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([np.flatnonzero(cells == cell)[:count] for cell in np.unique(cells)])


def _widespread(cells: np.ndarray) -> bool:
    cells = np.unique(cells)
    return len(cells) >= FEWEST_CELLS and max(np.ptp(cells % CELLS), np.ptp(cells // CELLS)) >= CELLS // 2


def _least_warp(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The affine map that fits. Where landmarks lie along one line, it is held close to a plain zoom."""
    here = found - found.mean(axis=0)
    there = wanted - wanted.mean(axis=0)
    zoom = np.sum(here * there) / np.sum(here * here)
    stiffness = 500 * np.eye(2)
    linear = np.linalg.solve(here.T @ here + stiffness, here.T @ there + stiffness * zoom).T
    return np.column_stack([linear, wanted.mean(axis=0) - linear @ found.mean(axis=0)])
