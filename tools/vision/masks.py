"""Measuring, growing and spreading over boolean masks, in pixels."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import cv2
import numpy as np

from .images import Size, size_of


def positions_in(mask: np.ndarray) -> np.ndarray:
    near = window_around(mask, 0)
    rows, columns = np.nonzero(mask[near])
    return columns + (near[1].start + 0.5) + 1j * (rows + (near[0].start + 0.5))


def centre_of(mask: np.ndarray) -> complex:
    return complex(positions_in(mask).mean())


def nearest(positions: np.ndarray, position: complex) -> complex:
    return complex(positions[np.abs(positions - position).argmin()])


def joined_to(mask: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """The pieces of a mask that hold some of `seed`."""
    joined = np.zeros(mask.shape, bool)
    if mask.any():
        near = window_around(mask, 0)
        _, labels = cv2.connectedComponents(mask[near].astype(np.uint8))
        joined[near] = np.isin(labels, np.unique(labels[(seed & mask)[near]]))
    return joined


def cuts_of(mask: np.ndarray) -> list[np.ndarray]:
    """The places of each stretch along which the frame cuts a mask, the longest first."""
    rim = mask.copy()
    rim[2:-2, 2:-2] = False
    return sorted((positions_in(piece) for piece in connected_components(rim, 2)), key=len, reverse=True)


Point = tuple[float, float]
Window = tuple[slice, slice]


def area(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


def iou(a: np.ndarray, b: np.ndarray) -> float:
    """Intersection over union."""
    return area(a & b) / max(area(a | b), 1)


def union(masks: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(np.logical_or, masks)


def fraction_inside(part: np.ndarray, whole: np.ndarray) -> float:
    return area(part & whole) / max(area(part), 1)


def strongest_channel(values: np.ndarray) -> np.ndarray:
    """As `max(-1)`, which NumPy takes ten times as long over."""
    return reduce(np.maximum, cv2.split(values))


def mean_channel(colours: np.ndarray) -> np.ndarray:
    """As `mean(-1)` of three channels of floats, and as much faster."""
    return cv2.transform(colours, np.full((1, 3), 1 / 3)).reshape(colours.shape[:2])


def bounding_box(mask: np.ndarray) -> tuple[int, int, int, int]:
    left, top, width, height = cv2.boundingRect(np.asarray(mask, bool).view(np.uint8))
    return left, top, left + width, top + height


def is_in_frame(position: complex, image: np.ndarray) -> bool:
    return 0 <= position.real < image.shape[1] and 0 <= position.imag < len(image)


def runs_out(mask: np.ndarray) -> bool:
    """Whether it reaches the frame. SAM's masks may stop just short."""
    left, top, right, bottom = bounding_box(mask)
    return min(left, top, mask.shape[1] - right, mask.shape[0] - bottom) < 3


def contains(mask: np.ndarray, point: Point) -> bool:
    return bool(mask[min(max(int(point[1]), 0), mask.shape[0] - 1), min(max(int(point[0]), 0), mask.shape[1] - 1)])


def disc(shape: tuple[int, ...], centre: Point, radius: float) -> np.ndarray:
    canvas = np.zeros(shape[:2], np.uint8)
    return cv2.circle(canvas, (int(centre[0]), int(centre[1])), round(radius), (1,), cv2.FILLED) > 0


def box_mask(shape: tuple[int, ...], box: Sequence[float]) -> np.ndarray:
    left, top, right, bottom = np.maximum(box, 0).round().astype(int)
    canvas = np.zeros(shape[:2], bool)
    canvas[top:bottom, left:right] = True
    return canvas


def inner_distance(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the outside of the mask or of the image."""
    depth = np.zeros(mask.shape, np.float32)
    near = window_around(mask, 0)
    depth[near] = cv2.distanceTransform(np.pad(mask[near], 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return depth


def deepest(mask: np.ndarray) -> tuple[Point, float]:
    """The point furthest inside a mask, and how far that is."""
    if not mask.any():
        return (0, 0), 0
    left, top, right, bottom = bounding_box(mask)
    _, depth, _, (x, y) = cv2.minMaxLoc(inner_distance(mask[top:bottom, left:right]))
    return (left + x + 0.5, top + y + 0.5), depth


def contours_of(mask: np.ndarray, method: int = cv2.CHAIN_APPROX_SIMPLE) -> list[np.ndarray]:
    """The outer contour of each connected piece, the largest first."""
    contours, _ = cv2.findContours(np.asarray(mask, bool).view(np.uint8), cv2.RETR_EXTERNAL, method)
    return sorted(contours, key=cv2.contourArea, reverse=True)


def inside(contours: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    return cv2.drawContours(np.zeros(shape[:2], np.uint8), contours, -1, (1,), cv2.FILLED) > 0


def largest_component(mask: np.ndarray, near: Point | None = None) -> np.ndarray:
    """One connected piece without its holes: the one at or nearest to `near`, or else the largest."""
    pieces = contours_of(mask)
    if near and pieces:
        pieces = [max(pieces, key=lambda piece: cv2.pointPolygonTest(piece, near, True))]
    return inside(pieces[:1], mask.shape)


def hull_of(mask: np.ndarray) -> np.ndarray:
    return inside([cv2.convexHull(np.vstack(contours_of(mask)))], mask.shape)


def solidity(mask: np.ndarray) -> float:
    """The share of its hull that it fills."""
    return area(mask) / area(hull_of(mask)) if mask.any() else 0.0


def at_size(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """With a smooth edge, however much larger."""
    if mask.shape[::-1] == size:
        return mask
    scaled = cv2.resize(cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.6), size)
    return scaled >= min(0.5, scaled.max())


def coverage(mask: np.ndarray, grid: Size) -> np.ndarray:
    """The share of each cell of a grid over the image that the mask covers."""

    def shares(length: int, part: slice, cells: int) -> np.ndarray:
        edges = np.arange(part.start, part.stop + 1) * cells / length - np.arange(cells)[:, None]
        return np.diff(edges.clip(0, 1)).astype(np.float32)

    rows, columns = near = window_around(mask, 0)
    return shares(mask.shape[0], rows, grid[1]) @ mask[near] @ shares(mask.shape[1], columns, grid[0]).T


def make_disjoint(masks: list[np.ndarray]) -> list[np.ndarray]:
    """The masks with each shared pixel given to the one whose own part is nearest.

    A mask that lies mostly within a larger one is an object in front of it, and keeps all its pixels.
    """
    masks = [mask.copy() for mask in masks]
    order = sorted(range(len(masks)), key=lambda n: area(masks[n]))
    boxes = [bounding_box(mask) for mask in masks]
    for rank, small in enumerate(order):
        left, top, right, bottom = boxes[small]
        near = np.s_[max(top - 8, 0) : bottom + 8, max(left - 8, 0) : right + 8]
        for large in order[rank + 1 :]:
            a = masks[small][near]
            b = masks[large][near]
            if not (shared := a & b).any():
                continue
            if area(shared) < area(a) / 2:
                to_a, to_b = (cv2.distanceTransform((~own | shared).view(np.uint8), cv2.DIST_L2, 3) for own in (a, b))
                a &= ~(shared & (to_b < to_a))
            b &= ~a
    return masks


def dilate(mask: np.ndarray, pixels: int) -> np.ndarray:
    if pixels > 12:
        # A kernel's cost grows with its area.
        return near_to(mask, pixels + 0.5)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1, 2 * pixels + 1))
    grown = np.zeros(mask.shape, bool)
    if mask.any():
        near = window_around(mask, pixels)
        grown[near] = cv2.dilate(mask[near].astype(np.uint8), disc) > 0
    return grown


def erode(mask: np.ndarray, pixels: int) -> np.ndarray:
    eroded = np.zeros(mask.shape, bool)
    near = window_around(mask, 1)
    eroded[near] = ~dilate(~mask[near], pixels)
    return eroded


def close_gaps(mask: np.ndarray, pixels: int) -> np.ndarray:
    """With the gaps of up to twice that width filled."""
    return erode(dilate(mask, pixels), pixels)


def opened(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Without its specks and threads."""
    return dilate(erode(mask, pixels), pixels)


def radius_of(mask: np.ndarray) -> float:
    """Of the disc with the same area."""
    return float(np.sqrt(np.count_nonzero(mask) / np.pi))


def distance_from(mask: np.ndarray) -> np.ndarray:
    return np.minimum(cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5), sum(mask.shape))


def near_to(mask: np.ndarray, pixels: float) -> np.ndarray:
    """Where the distance from a mask is less than `pixels`."""
    near = np.zeros(mask.shape, bool)
    window = window_around(mask, int(pixels) + 2)
    near[window] = distance_from(mask[window]) < pixels
    return near & mask.any()


def depth_in(mask: np.ndarray) -> np.ndarray:
    """How far each pixel's centre lies inside the mask's edge; negative outside it."""
    return np.where(mask, distance_from(~mask) - 0.5, 0.5 - distance_from(mask))


def connected_components(mask: np.ndarray, smallest: float = 0) -> Iterator[np.ndarray]:
    # Pieces are numbered by blocks of 2 x 2, so the window starts on even pixels to keep their order.
    left, top, right, bottom = bounding_box(mask)
    near = np.s_[top // 2 * 2 : bottom + 1, left // 2 * 2 : right + 1]
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask[near].astype(np.uint8))
    for number in range(1, count):
        if stats[number, cv2.CC_STAT_AREA] >= smallest:
            piece = np.zeros(mask.shape, bool)
            piece[near] = labels == number
            yield piece


def reconstruct(heights: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Each pixel made only as high as the highest way to it from the seeds."""
    so_far = heights * seeds
    while not np.array_equal(further := np.minimum(cv2.dilate(so_far, np.ones((3, 3))), heights), so_far):
        so_far = further
    return so_far


def window_around(mask: np.ndarray, margin: int) -> Window:
    left, top, right, bottom = bounding_box(mask)
    bottom, right = min(bottom + margin, mask.shape[0]), min(right + margin, mask.shape[1])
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


def rim_of(mask: np.ndarray) -> np.ndarray:
    """Its values along the frame's edge."""
    return np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]]
