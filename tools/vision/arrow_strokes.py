"""Arrow shapes in one flat colour: first each head, by its outline, then its shaft, by walking back along it.

The walk keeps its heading, so shafts may curve, loop, cross and pass under each other.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from .masks import area, dilate, disc, distance_from, fraction_inside, inner_distance, inside, joined_to

TURNS = np.radians(np.linspace(-48, 48, 25))
"""How far a shaft may bend from one step to the next."""
LEAP = 0.05
"""The longest break in a shaft, as a share of the image's longer side."""
MOST_NOTCHES = 30
"""An outline with more is texture."""
MOST_PIECES = 8
"""Of ink that one arrow may be broken into."""
INKS = 12
"""How many colours are tried."""
CONTRAST = 50
"""Grey levels between ink and what lies beside it."""
TOLERANCES = (90, 45, 15)
"""How far a pixel may be from the ink. JPEG needs the widest; an object of nearly the ink's colour, the narrowest."""
SHORTEST, WIDEST, GAP = 0.05, 0.07, 0.012
"""An arrow's least length, its head's greatest width, and the gap that a hand leaves, as shares of the longer side."""


@dataclass(frozen=True)
class Head:
    tip: np.ndarray
    barbs: np.ndarray
    neck: np.ndarray
    """Where the shaft joins it."""
    backward: complex
    """The unit vector from the tip toward the shaft."""
    outline: np.ndarray

    @property
    def length(self) -> float:
        return float(((self.barbs - self.tip) @ (self.backward.real, self.backward.imag)).max())


@dataclass(frozen=True)
class Stroke:
    points: np.ndarray
    """The middle of the shaft, from the tail to the tip, as columns and rows."""
    barbs: np.ndarray
    width: float
    mask: np.ndarray


def heads_on(contour: np.ndarray, width: float) -> Iterator[Head]:
    """A head is a stretch of outline between two notches, one on each side of a shaft about `width` wide."""
    notches = _notches(contour, max(3, round(0.8 * width)))
    for start in notches if len(notches) <= MOST_NOTCHES else []:
        counts = (notches - start) % len(contour)
        necks = np.hypot(*(contour[notches] - contour[start]).T)
        for count in counts[(counts > np.maximum(3.5 * necks, 20)) & (necks < 4 * width + 8)]:
            if head := _as_head(contour.take(range(start, start + count + 1), axis=0, mode="wrap"), width):
                yield head


def stroke_from(head: Head, depth: np.ndarray, unlike: np.ndarray, width: float) -> Stroke | None:
    """The arrow that ends in `head`, if a smooth shaft leads there.

    `depth` is each pixel's distance into the ink, and `unlike` its distance from the ink's colour.
    """
    shaft = _shaft(depth, head, max(width, 2.5))
    # The walk may have gone on along something of nearly the same colour.
    off = sampled(unlike, shaft)
    true = np.where(off < np.median(off[: len(off) // 2 + 1]) + max(12, 100 / width), 1, -0.3)
    shaft = shaft[: true.cumsum().argmax() + 1]
    radii = sampled(depth, shaft)
    if np.count_nonzero(inked := radii > 0.3) < 5 or inked.mean() < 0.7:
        return None
    steps = np.flatnonzero(inked)
    radii = radii[inked]
    swelling = np.percentile(abs(radii - np.polyval(np.polyfit(steps, radii, 1), steps)), 80)
    reach = np.hypot(*(shaft - head.tip).T)
    thickness = 2 * float(np.median(radii))
    if reach.max() < max(1.6 * head.length, 5 * thickness) or swelling > 0.3 + 0.1 * thickness:
        return None
    if abs(np.angle(complex(*shaft[np.argmax(reach > 1.3 * head.length)] - head.tip) / head.backward)) > 0.55:
        return None
    line = np.vstack([shaft[::-1], head.tip])
    pen = round(2 * np.percentile(radii, 85)) + 2
    covered = cv2.polylines(np.zeros(depth.shape, np.uint8), [line.round().astype(np.int32)], False, (1,), pen)
    mask = (depth > 0) & ((covered > 0) | inside([head.outline], depth.shape))
    pixels = np.argwhere(mask)[:, ::-1]
    tip, *barbs = (pixels[np.hypot(*(pixels - corner).T).argmin()] for corner in (head.tip, *head.barbs))
    return Stroke(np.vstack([shaft[::-1], tip]), np.array(barbs), thickness, mask)


def sampled(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    return map_coordinates(image, points.reshape(-1, 2).T[::-1], float, order=1).reshape(points.shape[:-1])


def _notches(contour: np.ndarray, step: int) -> np.ndarray:
    """Where the outline turns sharply inward."""
    from scipy.ndimage import maximum_filter1d

    z = contour @ (1, 1j)
    turn = np.angle((np.roll(z, -step) - z) * np.conj(z - np.roll(z, step))) + np.linspace(0, 1e-6, len(z))
    return np.flatnonzero((turn == maximum_filter1d(turn, 2 * step + 1, mode="wrap")) & (turn > math.radians(45)))


def _as_head(outline: np.ndarray, width: float) -> Head | None:
    """The outline as a head, if its hull is a triangle whose barbs lie to both sides of the neck, behind its tip."""
    hull = cv2.convexHull(outline).astype(np.float32)
    if cv2.contourArea(hull) < 25:
        return None
    size, triangle = cv2.minEnclosingTriangle(hull)
    if triangle is None or cv2.contourArea(hull) < 0.7 * size:
        return None
    # The outline passes a barb, the tip and the other barb, in that order.
    corners = outline[np.sort([np.hypot(*(outline - corner).T).argmin() for corner in triangle.reshape(3, 2)])]
    tip = corners[1].astype(float)
    neck = (outline[0] + outline[-1]) / 2
    first, second, to_neck = (complex(*point - tip) for point in (corners[0], corners[2], neck))
    shorter, longer = sorted([abs(first), abs(second)])
    if shorter < max(0.4 * longer, 1.3 * math.dist(outline[0], outline[-1]), 1.5 * width, 7):
        return None
    if not 25 < abs(np.angle(first / second, deg=True)) < 130:
        return None
    backward = first / abs(first) + second / abs(second)
    head = Head(tip, corners[::2], neck, backward / abs(backward), outline)
    to_neck /= head.backward
    return head if to_neck.real < 1.2 * head.length + 2 and abs(to_neck.imag) < abs(first - second) / 4 + 1 else None


def _shaft(depth: np.ndarray, head: Head, step: float) -> np.ndarray:
    """The points from the neck to where the ink ends, or widens into something else."""
    points = [head.neck]
    heading = float(np.angle(head.backward))
    ahead = np.linspace(0.5, 2.5, 7)[:, None, None] * step
    widest = 1.5 * step + 1
    for _ in range(round(4 * sum(depth.shape) / step)):
        rays = np.column_stack([np.cos(heading + TURNS), np.sin(heading + TURNS)])
        along = np.minimum(sampled(depth, points[-1] + ahead * rays), 0.75 * step)
        best = int((along.sum(0) * np.cos(TURNS) ** 0.5).argmax())
        if along[:2, best].min() > 0.3:
            heading += TURNS[best]
            points.append(points[-1] + 0.7 * step * rays[best])
        elif len(points) > 3 and len(leap := _leap(depth, points, step)):
            heading = float(np.angle(complex(*leap[-1] - points[-1])))
            points += list(leap)
        else:
            break
        if len(points) > 6 and sampled(depth, np.array(points[-4:])).min() > widest:
            break
    return np.array(points)


def _leap(depth: np.ndarray, points: list[np.ndarray], step: float) -> np.ndarray:
    """The points across a break, if the same thin line goes on beyond it."""
    headings = np.angle(complex(*points[-2] - points[max(-len(points), -8)])) + TURNS / 3
    distances = np.arange(step, LEAP * max(depth.shape) + 4 * step + 8)
    run = round(2 * step + 8)
    positions = points[-2] + distances[:, None, None] * np.column_stack([np.cos(headings), np.sin(headings)])
    depths = sampled(depth, positions)
    thin = (depths > 0.2 * step) & (depths < step)
    on_line = np.asarray(np.lib.stride_tricks.sliding_window_view(thin, run, axis=0).all(-1))
    if not on_line.any():
        return np.empty((0, 2))
    distance = on_line.any(1).argmax()
    rays = np.flatnonzero(on_line[distance])
    return np.linspace(points[-1], positions[distance + run // 2, rays[len(rays) // 2]], 4)[1:]


def inked_arrows(image: np.ndarray) -> list[Stroke]:
    side = max(image.shape[:2])
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    standing_out = _largest(cv2.absdiff(image, cv2.medianBlur(image, 2 * round(WIDEST * side) + 3)))
    found: list[Stroke] = []
    for colour in _inks(image[standing_out > 0.6 * CONTRAST], SHORTEST * side):
        unlike = _largest(cv2.absdiff(image, np.array([*colour, 0.0])))
        nearer = (unlike < standing_out) & (standing_out > 0.3 * CONTRAST)
        for tolerance in TOLERANCES:
            ink = nearer & (unlike < tolerance)
            found += _alone([stroke for stroke in _strokes(ink, unlike, side) if _is_ink(stroke, grey, unlike)], ink)
    return _distinct(found)


def _largest(channels: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(channels)
    return cv2.max(cv2.max(red, green), blue)


def _inks(pixels: np.ndarray, least: float) -> list[np.ndarray]:
    """The colours that are far more common among `pixels` than the colours next to them."""
    from scipy.ndimage import maximum_filter, uniform_filter

    if len(pixels) < least:
        return []
    bins = np.ravel_multi_index(tuple((pixels // 8).T), (32, 32, 32))
    counts = np.bincount(bins, minlength=32**3).reshape(32, 32, 32).astype(np.float32)
    near, wider = (size**3 * uniform_filter(counts, size, mode="constant") for size in (3, 7))
    peaks = np.flatnonzero((counts > 0) & (counts == maximum_filter(counts, 3)) & (near > least))
    peaked = (counts * near / (wider + 1)).ravel()
    inks = [np.median(pixels[bins == peak], axis=0) for peak in peaks[np.argsort(-peaked[peaks])][:INKS]]
    # JPEG smears a thin line's colour into no peak at all, so the vivid colours that people pick are tried too.
    for corner in product((0, 255), repeat=3):
        vivid = pixels[cv2.inRange(pixels[None], np.subtract(corner, 95.0), np.add(corner, 95.0))[0] > 0]
        if len(vivid) > 3 * least and all(abs(ink - np.median(vivid, axis=0)).max() > 25 for ink in inks):
            inks.append(np.median(vivid, axis=0))
    return inks


def _strokes(ink: np.ndarray, unlike: np.ndarray, side: int) -> Iterator[Stroke]:
    depth = None
    gap = max(1, round(GAP * side / 2))
    margin = round(WIDEST * side)
    for contour in cv2.findContours(ink.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        left, top, across, down = cv2.boundingRect(contour)
        if math.hypot(across, down) < max(12, 0.6 * SHORTEST * side) or not _has_contrast(contour, unlike):
            continue
        corner = max(left - margin, 0), max(top - margin, 0)
        window = np.s_[corner[1] : top + down + margin, corner[0] : left + across + margin]
        piece = ink[window] & inside([contour - corner], ink[window].shape)
        width = 2 * area(piece) / cv2.arcLength(contour, True)
        heads = list(heads_on(contour.reshape(-1, 2), width))
        # Thickening joins a head that was drawn apart from its shaft. In a texture it would join everything.
        joined = joined_to(dilate(ink[window], gap), piece)
        if cv2.connectedComponents((joined & ink[window]).view(np.uint8))[0] <= MOST_PIECES:
            heads += list(heads_on(_outline(joined) + corner, width + 2 * gap))
        for head in (one for one in heads if _is_clear(one, ink)):
            depth = inner_distance(ink) if depth is None else depth
            if stroke := stroke_from(head, depth, unlike, width):
                yield stroke


def _is_clear(head: Head, ink: np.ndarray) -> bool:
    """Whether little other ink lies ahead of its tip. It spares walking back along every twig of a texture."""
    reach = head.length
    x, y = head.tip - (0.75 * reach + 2) * np.array([head.backward.real, head.backward.imag])
    ahead = ink[
        max(round(y - reach / 2), 0) : max(round(y + reach / 2), 0),
        max(round(x - reach / 2), 0) : max(round(x + reach / 2), 0),
    ]
    return area(ahead) < 0.2 * reach**2


def _has_contrast(contour: np.ndarray, unlike: np.ndarray) -> bool:
    """A line has quite another colour nearly all around it, as no edge or texture has."""
    return bool(np.mean(_along(unlike, contour.reshape(-1, 2)[::3], -3.5) > CONTRAST) > 0.72)


def _along(image: np.ndarray, points: np.ndarray, aside: float = 0) -> np.ndarray:
    """The image's values on a line, or at a distance to its left."""
    way = np.gradient(points, axis=0)
    return sampled(image, points + aside * way[:, ::-1] * (1, -1) / (np.hypot(*way.T)[:, None] + 1e-6))


def _outline(mask: np.ndarray) -> np.ndarray:
    """Every point on the outline of a mask that is one piece."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return max(contours, key=len).reshape(-1, 2)


def _is_ink(stroke: Stroke, grey: np.ndarray, unlike: np.ndarray) -> bool:
    """Light and wear vary whatever is part of the scene. Ink is the same all along the shaft and both barbs."""
    shaft = stroke.points[:-1]
    tip = stroke.points[-1]
    beside = stroke.width / 2 + 3
    side = max(grey.shape)
    length = cv2.arcLength(stroke.points.astype(np.float32), False)
    if length < max(SHORTEST * side, 40) or area(stroke.mask) < (SHORTEST * side) ** 2 / 5:
        return False
    sides = np.minimum(_along(unlike, shaft, beside), _along(unlike, shaft, -beside))
    variation = np.percentile(abs(_along(grey, shaft) - np.median(_along(grey, shaft))), 70)
    # No pixel of a hairline is wholly ink, so a long one may vary more.
    hairline = stroke.width < 3.5 and length > 0.2 * side
    if np.percentile(sides, 35) < CONTRAST or variation > np.median(sides) / (14 if hairline else 35):
        return False
    near = dilate(stroke.mask, 2)
    barbs = [np.linspace(tip, barb, 12)[1:-1] for barb in stroke.barbs]
    if np.median(_along(unlike, shaft)) > 12 + 50 / stroke.width:
        return False
    closest = cv2.erode(unlike, np.ones((5, 5)))
    if max(np.percentile(_along(closest, barb), 75) for barb in barbs) > np.median(_along(unlike, shaft)) + 25:
        return False
    outside = [max(np.median(_along(unlike, barb, way * (beside + 1))) for way in (1, -1)) for barb in barbs]
    return bool(
        min(_along(near.astype(np.float32), barb).mean() for barb in barbs) > 0.8
        and min(outside) > CONTRAST
        and np.percentile(unlike[dilate(near, round(beside) + 2) & ~near], 20) > CONTRAST
    )


def _alone(strokes: list[Stroke], ink: np.ndarray) -> Iterator[Stroke]:
    """Those with little other ink beside them. Lettering is full of arrow shapes, but never has them alone."""
    reach = SHORTEST * max(ink.shape)
    for stroke in strokes:
        ink = ink & ~dilate(stroke.mask, 3)
    for stroke in strokes:
        stubby = math.dist(stroke.points[0], stroke.points[-1]) < 12 * stroke.width
        beside = distance_from(stroke.mask) < max(reach, 8 * stroke.width * stubby)
        if not stubby:
            beside &= ~disc(ink.shape, stroke.points[0], reach)  # Its object may be of its colour.
        if area(ink & beside) < (0.15 if stubby else 0.4) * area(stroke.mask):
            yield stroke


def _distinct(strokes: list[Stroke]) -> list[Stroke]:
    """The fullest reading of each arrow."""
    kept: list[Stroke] = []
    for stroke in sorted(strokes, key=lambda stroke: -area(stroke.mask)):
        if all(fraction_inside(stroke.mask, dilate(other.mask, 3)) < 0.5 for other in kept):
            kept.append(stroke)
    return kept
