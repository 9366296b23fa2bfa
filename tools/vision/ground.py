"""The ground in an image: its horizon, and where a shelf or a table ends.

Each kind of evidence scores every row that the horizon might lie on. Lengths are in frame heights.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ..motion.curves import distance_to_segment
from ..spec.scene import Ledge
from .images import lab_of, size_of, zoomed
from .masks import Point, Window

ROWS = 0.5 - np.sinh(np.linspace(-0.45, 2.3, 276))
"""The candidates: close together within the image, and further apart far above it."""
AREA = 640 * 480
SHORTEST, MOST_LINES, SEEDS = 0.035, 200, 40
LEVEL, PLUMB = np.radians([2.5, 4])
"""Lines nearer than this to level or upright are the image's own directions, and meet nowhere."""
CROOKED = np.radians(1.2)
PER_LENGTH = 8.0
"""The log-odds that a frame height of agreeing line is worth."""
LIKE_GROUND = 12
"""In CIELAB units."""
NOISE = 0.002
"""The contrast that even a blurred image has."""
Thing = tuple[float, float]
"""The row of its foot, and its height."""
LEDGE_WIDTH = 400
"""A ledge is looked for at this width."""
WINDOW = 5
"""In those pixels."""
LEDGE_CONTRAST = 22.0
"""In CIELAB units. A smaller step is grain, a stain or soft shade."""


def scores_from_lines(image: np.ndarray) -> np.ndarray:
    """For each of `ROWS`, the log-odds that the lines meet in one or two points on it, against their being parallel."""
    middles, steps = _segments(image)
    if len(steps) < 2:
        return np.zeros(len(ROWS))
    rows = np.r_[ROWS, -1e4][:, None]
    lengths = np.abs(steps)
    seeds = middles[:SEEDS] + steps[:SEEDS] * (rows - np.imag(middles[:SEEDS])) / np.imag(steps[:SEEDS])
    rays = (seeds[..., None] - middles).astype(np.complex64)
    errors = np.imag(rays * np.conj(steps / lengths).astype(np.complex64)) / (np.abs(rays) + 1e-9)
    agreement = np.exp(-0.5 * (errors / np.hypot(CROOKED, 0.002 / lengths)) ** 2) * (np.abs(rays) > lengths / 2)
    # Ground lines lie below their horizon. Those above it may be a roof's slope.
    agreement *= lengths * np.where(np.imag(middles) > rows, 1, 0.5)[:, None]
    first = agreement[np.arange(len(rows)), agreement.sum(axis=2).argmax(axis=1)]
    second = np.maximum(agreement - first[:, None], 0).sum(axis=2).max(axis=1)
    support = first.sum(axis=1) + 0.5 * second
    return PER_LENGTH * (support[:-1] - support[-1])


def _segments(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middles of the slanting lines and the steps from end to end, as x + iy, longest first."""
    small = _at_working_size(image)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    green = cv2.cvtColor(small, cv2.COLOR_RGB2Lab)[..., 1]
    ends, verges = (_ends(one) for one in (grey, cv2.convertScaleAbs(green, alpha=2, beta=-128)))
    # Grass is often as light as the road beside it, so edges of colour alone count too.
    if len(ends):
        verges = verges[distance_to_segment(verges.mean(axis=1)[:, None], *ends.T).min(axis=1) > 0.01]
    ends = np.concatenate([ends, verges])
    middles = ends.mean(axis=1)
    steps = ends[:, 1] - ends[:, 0]
    slant = np.arctan2(np.abs(np.imag(steps)), np.abs(np.real(steps)))
    kept = np.flatnonzero((slant > LEVEL) & (slant < np.pi / 2 - PLUMB))
    kept = kept[np.argsort(-np.abs(steps[kept]))][:MOST_LINES]
    return middles[kept], steps[kept]


def _ends(channel: np.ndarray) -> np.ndarray:
    found = cv2.createLineSegmentDetector().detect(channel)[0]
    ends = np.reshape([] if found is None else found, (-1, 2, 2)) @ (1, 1j) / len(channel)
    return ends[np.abs(ends[:, 1] - ends[:, 0]) > SHORTEST]


def _at_working_size(image: np.ndarray) -> np.ndarray:
    return zoomed(image, (AREA / image[..., 0].size) ** 0.5)


def scores_from_sizes(objects: Sequence[Thing], spread: float) -> np.ndarray:
    """The log-odds for objects of one kind, whose true heights differ by the share `spread`, against their being at
    one distance. On level ground, an object's height goes as the distance of its foot below the horizon."""
    if len(objects) < 2:
        return np.zeros(len(ROWS))
    feet, heights = np.array(objects).T
    below = np.vstack([feet - ROWS[:, None], np.ones(len(feet))])
    sizes = np.log(heights / np.maximum(below, 1e-6))
    # Some are children, seated or half hidden, so each has a chance of saying nothing.
    fits = np.log(0.1 + np.exp(-0.5 * ((sizes[:, :, None] - sizes[:, None]) / spread) ** 2) * (below > 0)[:, None])
    support = np.logaddexp.reduce(fits.sum(axis=2), axis=1)
    return support[:-1] - support[-1]


def grain_change(image: np.ndarray, start: Point, end: Point) -> float:
    """How many times finer or blurrier one stretch of ground is at one of two points than at the other.

    Ground that is seen at a slant changes so with distance. This is 1 if the two are not on like ground.
    """
    small = _at_working_size(image)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
    way = np.linspace(start, end, 9)
    detail = np.abs(grey - cv2.GaussianBlur(grey, (0, 0), 1.5)) / (cv2.blur(grey, (15, 15)) + 20)
    alike = _like_ground(small, way)
    bands = [_around(small, point, 1) for point in way]
    if min(alike[band].mean() for band in bands) < 0.6:
        return 1.0
    first, last = (float(np.median(detail[band][alike[band]])) + NOISE for band in (bands[0], bands[-1]))
    return max(first / last, last / first)


def ground_runs_on(image: np.ndarray, start: Point, end: Point) -> bool:
    """Whether what lies at `start` also lies at `end`, and reaches toward the viewer as a wall behind would not."""
    small = _at_working_size(image)
    alike = _like_ground(small, np.add(start, np.outer(np.linspace(-0.06, 0.06, 9), (1, 0))))
    return all(alike[_around(small, point, 0.1)].mean() > 0.3 for point in np.array([end, (start[0], 0.96)]))


def _like_ground(image: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The pixels of the colour that these points mostly have, in light or in shade."""
    lab = cv2.cvtColor(cv2.blur(image, (15, 15)), cv2.COLOR_RGB2Lab).astype(np.float32)
    columns, rows = (np.clip(samples, 0, 0.999) * size_of(image)).astype(int).T
    return np.linalg.norm((lab - np.median(lab[rows, columns], axis=0)) * (0.25, 1, 1), axis=-1) < LIKE_GROUND


def _around(image: np.ndarray, point: np.ndarray, reach: float) -> Window:
    """A low strip at a point, out to this share of the width on either side."""
    middle = np.clip(point, 0, 0.999) * size_of(image)
    half = np.multiply((reach, 1 / 30), size_of(image))
    (left, top), (right, bottom) = np.maximum([middle - half, middle + half], 0).astype(int)
    return np.s_[top:bottom, left:right]


def ledge_in(image: np.ndarray, left: float, right: float, base: float) -> Ledge:
    """What lies under an object with these sides and this base, which are fractions of the frame.

    An end is a corner: one even colour runs from under it to there and stops for good, with one plain wall above
    it, beyond it and below that. A shadow, a rug or a neighbour fails this, and in doubt the ground is taken to run on.
    """
    height = max(round(LEDGE_WIDTH * image.shape[0] / image.shape[1]), 1)
    small = cv2.resize(image, (LEDGE_WIDTH, height), interpolation=cv2.INTER_AREA)
    lab = lab_of(small)
    row = round(base * height)
    depth = max(round(0.035 * height), 3)
    if not 2 * depth <= row <= height - depth - 1:
        return Ledge()
    first, last = (int(np.clip(round(x * LEDGE_WIDTH), 0, LEDGE_WIDTH - 1)) for x in (left, right))
    start = _end(lab[:, ::-1], row, depth, LEDGE_WIDTH - 1 - last, LEDGE_WIDTH - 1 - first)
    end = _end(lab, row, depth, first, last)
    if start is not None and end is not None and start + end - LEDGE_WIDTH < 1.3 * (last - first):
        return Ledge()  # No wider than the object itself: its own shadow or reflection.
    below = np.median(lab[row + 1 : row + 1 + depth], axis=0)
    if start is None and end is not None and not _runs_on(below, first, last, end):
        return Ledge()
    if (
        end is None
        and start is not None
        and not _runs_on(below[::-1], LEDGE_WIDTH - 1 - last, LEDGE_WIDTH - 1 - first, start)
    ):
        return Ledge()
    beside = np.r_[: LEDGE_WIDTH - (start or LEDGE_WIDTH), end or LEDGE_WIDTH : LEDGE_WIDTH]
    floor = _floor(lab[row + depth :], beside) if len(beside) else None
    return Ledge(start and 1 - start / LEDGE_WIDTH, end and end / LEDGE_WIDTH, floor and (row + depth + floor) / height)


def _runs_on(below: np.ndarray, first: int, last: int, end: int) -> bool:
    """Whether a surface with only its right `end` in view is seen for an object's width to the left of that object."""
    surface = np.median(below[first : min(last, end) + 1], axis=0)
    onward = below[max(2 * first - last, 0) : first + 1]
    return bool((np.linalg.norm(onward - surface, axis=-1) < LEDGE_CONTRAST).mean() > 0.5)


def _floor(lab: np.ndarray, beside: np.ndarray) -> float | None:
    """The row of a floor: halfway down from the foot of the wall, a level edge that runs on `beside` the ledge too."""
    edges = np.linalg.norm(lab[4:] - lab[:-4], axis=-1) > LEDGE_CONTRAST / 2
    level = np.flatnonzero((edges.mean(axis=1) > 0.6) & (edges[:, beside].mean(axis=1) > 0.6))
    return (level[-1] + len(lab)) / 2 if len(level) else None


def _end(lab: np.ndarray, row: int, depth: int, first: int, last: int) -> int | None:
    """The column at which the surface under columns `first` to `last` of `row` ends, going right."""

    def gap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.linalg.norm(a - b, axis=-1)

    def colour(part: np.ndarray) -> np.ndarray:
        return np.median(part.reshape(-1, 3), axis=0)

    below = np.median(lab[row + 1 : row + 1 + depth], axis=0)
    above = lab[row - 2 * depth : row - depth]
    steps = WINDOW + np.flatnonzero(gap(below[WINDOW:], below[:-WINDOW]) >= LEDGE_CONTRAST)
    for column in steps[(steps >= max((first + last) // 2, 3 * WINDOW)) & (steps < LEDGE_WIDTH - WINDOW)].tolist():
        span = np.s_[min(first, column - WINDOW) : column]
        beyond = np.s_[column : column + 6 * WINDOW]
        surface = colour(below[span])
        wall = colour(above[:, beyond])
        under, over = ((gap(part, surface) < LEDGE_CONTRAST).mean() for part in (below[span], above[:, span]))
        # A painted ring, seen from above, goes on up beside the object. A shelf has a top.
        inward = above[:, max(first - 3 * WINDOW, 0) : first + 1]
        level = under > 0.7 and over < 0.35 and (gap(inward, surface) < LEDGE_CONTRAST).mean() < 0.7
        gone = (gap(below[column:], surface) > LEDGE_CONTRAST).mean() > 0.8 and gap(surface, wall) > LEDGE_CONTRAST
        corner = gap(colour(above[:, column - 3 * WINDOW : column - WINDOW]), wall) < LEDGE_CONTRAST / 2
        drop = lab[row - 2 * depth : row + 3 * depth, beyond]
        if level and gone and corner and (gap(drop, wall) < 0.6 * LEDGE_CONTRAST).mean() > 0.85:
            return column
    return None
