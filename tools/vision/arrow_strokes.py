"""Arrow shapes in one flat colour: first each head, by its outline, then its shaft, by walking back along it.

The walk keeps its heading, so shafts may curve, loop, cross and pass under each other. Positions are x + iy.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import product

import cv2
import numpy as np

from .edges import sampled
from .images import size_of
from .masks import (
    area,
    contours_of,
    dilate,
    disc,
    fraction_inside,
    inner_distance,
    inside,
    joined_to,
    near_to,
    nearest,
    positions_in,
    strongest_channel,
)

TURNS = np.exp(1j * np.radians(np.arange(-48, 49, 4)))
"""How far a shaft may bend from one step to the next."""
MOST = 12
"""Of the colours that are tried. The search ends after three times as many lines in a row that are no arrow."""
CONTRAST = 50
"""Grey levels between ink and what lies beside it."""
TOLERANCES = (75, 25)
"""How far a pixel may be from the ink. JPEG needs the wider; an object of nearly the ink's colour, the narrower."""
SHORTEST, WIDEST, GAP = 0.05, 0.07, 0.006
"""An arrow's least length, its head's greatest width, and half the gap that a hand leaves, in longer sides."""
CROWDED = 4.5
"""Outlines side by side. A lone line has two, and a texture many."""
INKED = 0.3
"""The depth into the ink, in pixels, from which a position is on it."""


@dataclass(frozen=True)
class Head:
    tip: complex
    barbs: np.ndarray
    neck: complex
    """Where the shaft joins it."""
    backward: complex
    """The unit vector from the tip toward the shaft."""
    outline: np.ndarray

    @property
    def length(self) -> float:
        return float(np.real((self.barbs - self.tip) / self.backward).max())


@dataclass(frozen=True)
class Stroke:
    points: np.ndarray
    """The middle of the shaft, from the tail to the tip, as columns and rows."""
    width: float
    mask: np.ndarray


@dataclass
class Ink:
    """The pixels of one colour that stand out, and the arrows that have been found in them."""

    mask: np.ndarray
    unlike: np.ndarray
    """Each pixel's distance from that colour."""
    strokes: list[Stroke] = field(default_factory=list)

    @cached_property
    def depth(self) -> np.ndarray:
        return inner_distance(self.mask)


def inked_arrows(image: np.ndarray) -> list[Stroke]:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    standing_out = strongest_channel(cv2.absdiff(image, backdrop_of(image)))
    standing_out *= standing_out > CONTRAST / 3
    channels = cv2.split(image)
    inks = []
    for colour in _colours(image[standing_out > CONTRAST // 2], SHORTEST * max(grey.shape)):
        unlike = reduce(cv2.max, map(cv2.absdiff, channels, colour))
        inks += [Ink((unlike < standing_out) & (unlike < tolerance), unlike) for tolerance in TOLERANCES]
    lines = [(score, contour, ink) for ink in inks for score, contour in _lines(ink)]
    misses = 0
    for _, contour, ink in sorted(lines, key=lambda line: -line[0]):
        strokes = [_stroke_from(head, width, ink, grey) for head, width in _heads_of(contour, ink.mask)]
        ink.strokes += filter(None, strokes)
        misses = 0 if any(strokes) else misses + 1
        if misses > 3 * MOST:
            break
    found = [stroke for ink in inks for stroke in _alone(ink.strokes, ink.mask)]
    # The fullest reading of each arrow is kept.
    kept: list[Stroke] = []
    for stroke in sorted(found, key=lambda stroke: -area(stroke.mask)):
        if all(fraction_inside(stroke.mask, dilate(other.mask, 3)) < 0.5 for other in kept):
            kept.append(stroke)
    return kept


def backdrop_of(image: np.ndarray) -> np.ndarray:
    """The image without whatever is as narrow as an arrow."""
    small = np.ascontiguousarray(image[::3, ::3])
    return cv2.resize(cv2.medianBlur(small, 2 * round(WIDEST * max(size_of(small))) + 1), size_of(image))


def _colours(pixels: np.ndarray, least: float) -> list[np.ndarray]:
    """The colours that are far more common among `pixels` than the colours next to them."""
    from scipy.ndimage import maximum_filter, uniform_filter

    if len(pixels) < least:
        return []
    bins = np.ravel_multi_index(tuple((pixels // 8).T), cube := (32,) * 3)
    counts = np.bincount(bins, minlength=np.prod(cube)).reshape(cube).astype(np.float32)
    near, wider = (size**3 * uniform_filter(counts, size, mode="constant") for size in (3, 7))
    peaks = np.flatnonzero((counts > 0) & (counts == maximum_filter(counts, 3)) & (near > least))
    peaked = (counts * near / (wider + 1)).ravel()
    inks = [np.median(pixels[bins == peak], axis=0) for peak in peaks[np.argsort(-peaked[peaks])][:MOST]]
    # JPEG smears a thin line's colour into no peak at all, so the vivid colours that people pick are tried too.
    for corner in product((0, 255), repeat=3):
        vivid = pixels[cv2.inRange(pixels[None], np.subtract(corner, 95.0), np.add(corner, 95.0))[0] > 0]
        if len(vivid) > 3 * least:
            colour = np.median(vivid, axis=0)
            inks += [colour] * all(abs(ink - colour).max() > CONTRAST / 2 for ink in inks)
    return inks


def _lines(ink: Ink) -> list[tuple[float, np.ndarray]]:
    """The long outlines that mostly have true ink on one side, contrast on the other, and few others near them.

    Each has a score, which is high if it is long and pure. All are tested at once, since a texture has thousands.
    """
    shortest = SHORTEST * max(ink.mask.shape)
    contours, _ = cv2.findContours(ink.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    lengths = np.fromiter(map(len, contours), int)
    if not (lengths > shortest).any():
        return []
    x, y = np.concatenate(contours)[:, 0].T
    cell = round(shortest / 2) + 1
    grid = [side // cell + 1 for side in ink.mask.shape]
    cells = y // cell * grid[1] + x // cell
    counts = np.bincount(cells, minlength=np.prod(grid)).reshape(grid)
    side_by_side = cv2.blur(3.0 * counts / cell, (3, 3)).ravel()[cells]
    closest, furthest = (extreme(ink.unlike, np.ones((7, 7)))[y, x] for extreme in (cv2.erode, cv2.dilate))
    is_line = (side_by_side < CROWDED) & (closest < CONTRAST / 3) & (furthest > CONTRAST)
    purity = is_line * furthest / (closest + 3.0) / side_by_side
    inked, scores = np.add.reduceat([is_line, purity], lengths.cumsum() - lengths, axis=1)
    kept = np.flatnonzero(inked > np.maximum(2 / 3 * lengths, shortest)).tolist()
    return [(scores[n], contours[n][:, 0]) for n in kept]


def _heads_of(contour: np.ndarray, ink: np.ndarray) -> list[tuple[Head, float]]:
    """The heads on a line, each with the line's width."""
    gap = max(1, round(GAP * max(ink.shape)))
    margin = round(WIDEST * max(ink.shape))
    left, top = corner = np.maximum(contour.min(0) - margin, 0)
    right, bottom = contour.max(0) + margin
    near = ink[top:bottom, left:right]
    piece = near & inside([contour - corner], near.shape)
    width = 2 * area(piece) / cv2.arcLength(contour, True)
    heads = list(_heads_on(contour, width))
    # Thickening joins a head that was drawn apart from its shaft.
    joined = joined_to(dilate(near, gap), piece)
    heads += _heads_on(contours_of(joined, cv2.CHAIN_APPROX_NONE)[0][:, 0] + corner, width + 2 * gap)
    return [(head, width) for head in heads]


def _heads_on(contour: np.ndarray, width: float) -> Iterator[Head]:
    """A head is a stretch of outline between two notches, one on each side of a shaft about `width` wide."""
    from scipy.ndimage import maximum_filter1d

    z = contour @ (1, 1j)
    step = max(3, round(0.8 * width))
    turn = np.angle((np.roll(z, -step) - z) * np.conj(z - np.roll(z, step))) + np.linspace(0, 1e-6, len(z))
    notches = np.flatnonzero((turn == maximum_filter1d(turn, 2 * step + 1, mode="wrap")) & (turn > np.pi / 4))
    for start in notches if len(notches) <= 2 * MOST else []:
        counts = (notches - start) % len(z)
        necks = abs(z[notches] - z[start])
        for count in counts[(counts > np.maximum(3.5 * necks, 20)) & (necks < 4 * (width + 2))]:
            if head := _as_head(contour.take(range(start, start + count + 1), axis=0, mode="wrap"), width):
                yield head


def _as_head(outline: np.ndarray, width: float) -> Head | None:
    """The outline as a head, if its hull is a triangle whose barbs lie to both sides of the neck, behind its tip."""
    hull = cv2.convexHull(outline).astype(np.float32)
    if cv2.contourArea(hull) < len(outline) / 2:
        return None
    size, triangle = cv2.minEnclosingTriangle(hull)
    if triangle is None or cv2.contourArea(hull) < 0.7 * size:
        return None
    # The outline passes a barb, the tip and the other barb, in that order.
    z = outline @ (1, 1j) + (0.5 + 0.5j)
    corners = z[np.sort(abs(z - (triangle.reshape(3, 1, 2) + 0.5) @ (1, 1j)).argmin(1))]
    first, second = barbs = corners[::2] - corners[1]
    if min(abs(barbs)) < max(0.4 * max(abs(barbs)), 1.3 * abs(z[0] - z[-1]), 1.5 * width, 7):
        return None
    if not 25 < abs(np.angle(first / second, deg=True)) < 130:
        return None
    backward = first / abs(first) + second / abs(second)
    head = Head(corners[1], corners[::2], (z[0] + z[-1]) / 2, backward / abs(backward), outline)
    to_neck = (head.neck - head.tip) / head.backward
    return head if abs(to_neck.imag) < abs(first - second) / 4 + 1 else None


def _shaft(depth: np.ndarray, head: Head, step: float) -> np.ndarray:
    """The points from the neck to where the ink ends, or widens into something else."""
    points = [head.neck]
    heading = head.backward
    ahead = np.arange(0.5, 3, 1 / 3)[:, None] * step
    for _ in range(round(3 * sum(depth.shape) / step)):
        along = np.minimum(sampled(depth, points[-1] + ahead * heading * TURNS), 0.75 * step)
        best = (along.sum(0) * np.sqrt(np.real(TURNS))).argmax()
        if along[:2, best].min() > INKED:
            heading *= TURNS[best]
            points.append(complex(points[-1] + 2 / 3 * step * heading))
        elif len(points) > 3 and (beyond := _across_a_break(depth, points, step)):
            heading = np.exp(1j * np.angle(beyond - points[-1]))
            points += list(np.linspace(points[-1], beyond, 4)[1:])
        else:
            break
        if len(points) > 6 and sampled(depth, np.array([points[-4:]])).min() > 1.5 * step + 1:
            break
    return np.array(points)


def _across_a_break(depth: np.ndarray, points: list[complex], step: float) -> complex | None:
    """Where the same thin line goes on, if it does."""
    headings = np.exp(1j * np.angle(points[-2] - points[-8:][0])) * TURNS ** (1 / 3)
    run = round(2 * step + 8)
    positions = points[-2] + np.arange(step, SHORTEST * max(depth.shape) + 2 * step + run)[:, None] * headings
    depths = sampled(depth, positions)
    thin = (depths > 0.2 * step) & (depths < step)
    on_line = np.asarray(np.lib.stride_tricks.sliding_window_view(thin, run, axis=0).all(-1))
    if not on_line.any():
        return None
    distance = on_line.any(1).argmax()
    rays = np.flatnonzero(on_line[distance])
    return complex(positions[distance + run // 2, rays[len(rays) // 2]])


def _stroke_from(head: Head, width: float, ink: Ink, grey: np.ndarray) -> Stroke | None:
    """The arrow that ends in `head`, if an even shaft of ink leads there."""
    depth = ink.depth
    unlike = ink.unlike
    side = max(depth.shape)
    shaft = _shaft(depth, head, max(width, 2.5))
    line = np.r_[shaft[::-1], head.tip]
    length = abs(np.diff(line)).sum()
    radii, greys = (sampled(values, shaft[None])[0] for values in (depth, grey))
    inked = radii[radii > INKED]
    reach = abs(shaft - head.tip)
    if len(inked) < 3 or length < max(SHORTEST * side, 40) or reach.max() < 2 * head.length:
        return None
    thickness = 2 * float(np.median(inked))
    kink = np.angle((shaft[np.argmax(reach > 1.5 * head.length)] - head.tip) / head.backward)
    if abs(kink) > 0.5:
        return None
    # Light and wear vary whatever is part of the scene. No pixel of a hairline is wholly ink, so it may vary more.
    hairline = thickness < 3.5 and length > 0.2 * side
    aside = 1j * np.exp(1j * np.angle(np.gradient(shaft))) * (thickness / 2 + 3)
    contrast = np.quantile(sampled(unlike, shaft + np.array([aside, -aside])).min(0), 1 / 3)
    variation = np.percentile(abs(greys - np.median(greys)), 75)
    if contrast < max(CONTRAST, variation * (14 if hairline else 35)):
        return None
    points = np.column_stack([np.real(line), np.imag(line)]) - 0.5
    pen = round(2 * np.percentile(radii, 85)) + 2
    covered = cv2.polylines(np.zeros(depth.shape, np.uint8), [points.round().astype(np.int32)], False, (1,), pen)
    mask = ink.mask & ((covered > 0) | inside([head.outline], depth.shape))
    tip, *barbs = (nearest(positions_in(mask), corner) for corner in (head.tip, *head.barbs))
    near = dilate(mask, 2)
    is_inked = sampled(near, np.linspace(tip, barbs, 12)).mean(0).min() > 0.93
    surround = unlike[dilate(mask, round(thickness / 2) + 7) & ~near]
    if not is_inked or np.percentile(surround, 20) < CONTRAST:
        return None
    points[-1] = tip.real - 0.5, tip.imag - 0.5
    return Stroke(points, thickness, mask)


def _alone(strokes: list[Stroke], ink: np.ndarray) -> Iterator[Stroke]:
    """Those with little other ink beside them. Lettering is full of arrow shapes, but never has them alone."""
    reach = SHORTEST * max(ink.shape)
    for stroke in strokes:
        ink = ink & ~dilate(stroke.mask, 3)
    for stroke in strokes:
        if np.hypot(*stroke.points[-1] - stroke.points[0]) < 12 * stroke.width:
            beside = 3 * area(ink & near_to(stroke.mask, max(reach, 8 * stroke.width)))
        else:  # Its object may be of its colour.
            beside = area(ink & near_to(stroke.mask, reach) & ~disc(ink.shape, stroke.points[0], reach))
        if beside < 0.4 * area(stroke.mask):
            yield stroke
