"""The things that the user did not point at: those like an object, and those in its way."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np

from .edges import CLEAR, is_plain_ground, outline_in, steepness
from .images import size_of
from .masks import Point, area, box_of, contours_of, deepest, disc, inner_distance, main_piece, share_in
from .regions import grown
from .sam import Encoded, Guess
from .shapes import likeness
from .whole_object import FIRM, around, surest, whole_from

SAME_STUFF = 0.15
MOST = 60
"""Things to find, at most."""
SIMILAR = 0.3
"""The cosine between SAM's features from which a place is worth a prompt."""
SAME_SHAPE, ZOOM = 0.72, 1.35
"""The IoU of two things that are alike, once one is turned and scaled by up to ZOOM."""
SAME_SHAPE_IF_SOFT = 0.92
PATIENCE = 6
"""Prompts in a row that may find nothing before a search ends."""


@dataclass
class Search:
    """Finds things in one picture, each once."""

    encoded: Encoded
    known: list[np.ndarray]
    found: list[np.ndarray] = field(default_factory=list)

    @property
    def taken(self) -> np.ndarray:
        return np.logical_or.reduce([*self.known, *self.found])

    def like(self, example: np.ndarray) -> None:
        """Add the things that look like `example`: similar to SAM's eye, and of its shape and about its size."""
        cells = self.encoded.cells
        left, top, right, bottom = box_of(example)
        half, (width, height) = max(right - left, bottom - top) / 2, size_of(self.encoded.picture)
        thickness = deepest(example)[1]
        spread = [max(0.35 * thickness * len(cells) / side, 0.3) for side in (width, height)]

        def on_cells(mask: np.ndarray) -> np.ndarray:
            return cv2.resize(mask.astype(np.float32), cells.shape[1::-1], interpolation=cv2.INTER_AREA)

        def similarity(mask: np.ndarray) -> np.ndarray:
            mean = np.tensordot(on_cells(mask) ** 2, cells, 2)
            return cv2.GaussianBlur(cells @ (mean / np.linalg.norm(mean)), (0, 0), spread[0], sigmaY=spread[1])

        scores, spent, misses = similarity(example), on_cells(self.taken) > 0.3, 0
        while misses < PATIENCE and len(self.found) < MOST:
            _, score, _, (column, row) = cv2.minMaxLoc(np.where(spent, -1, scores))
            if score < SIMILAR:
                break
            x, y = (column + 0.5) * width / len(cells), (row + 0.5) * height / len(cells)
            mask = self._twin_at((x, y), example, half)
            spent[row, column] = True
            spent |= on_cells(disc(example.shape, (x, y), 0.7 * thickness) if mask is None else mask) > 0.3
            misses += 1
            if mask is not None:
                self.found.append(mask)
                scores, misses = np.maximum(scores, similarity(mask)), 0

    def in_the_way(self, mover: np.ndarray, path: list[Point], upright: bool) -> None:
        """Add what `mover` would hit along `path`, what those would hit further on, and the things like any of them.

        When the picture is `upright`, seen from the side, things that rest on those are added too.
        """
        size, steps = math.sqrt(area(mover)), np.subtract(path, path[0])
        heading = _heading(steps)
        left, top, right, bottom = box_of(mover)
        toppling = max(0, (bottom - top) - (right - left)) if upright else 0
        core = inner_distance(mover) > 0.15 * deepest(mover)[1]
        open_ = _swept(core, np.vstack([steps, steps[-1] + heading * toppling]))
        beyond = _swept(core, np.array([steps[-1], steps[-1] + heading * max(mover.shape)]))
        cleared, searched, misses = np.zeros_like(mover), [], 0
        involved = [mask for mask in self.known + self.found if mask is not mover and (mask & open_).any()]
        edges = steepness(self.encoded.picture) > 0.5 * min(CLEAR, outline_in(self.encoded.picture, mover).contrast)
        waiting = [mover] if upright else []
        while misses < PATIENCE and len(self.found) < MOST:
            for thing in involved:
                open_ |= beyond
                for example in (thing, mover):
                    if all(likeness(example, done, ZOOM) < SAME_SHAPE for done in searched):
                        searched.append(example)
                        self.like(example)
            for thing in (waiting + involved) if upright else []:
                open_ |= _above(thing)
            involved, waiting = [], []
            unseen = open_ & ~cleared & ~grown(self.taken, 3)
            spot, depth = deepest(_touching(unseen, edges))
            if depth < max(2, 0.06 * size):
                break
            guesses = self.encoded.at_point(spot)
            mask = whole_from(self.encoded, spot, guesses)
            if mask is not None and self._is_new(mask) and self._is_body(mask, mover):
                self.found.append(mask)
                involved, misses = [mask], 0
            else:
                cleared |= grown(surest(guesses).mask if mask is None else mask, 2) & self._similar_to(spot)
                cleared |= disc(mover.shape, spot, min(depth, 0.3 * size))
                misses += 1

    def _twin_at(self, point: Point, example: np.ndarray, half: float) -> np.ndarray | None:
        (x, y), picture = point, self.encoded.picture
        guesses = self.encoded.at_point(point, around(self.encoded, (x - half, y - half, x + half, y + half)))
        pieces = [main_piece(guess.mask, point) for guess in guesses]
        pieces = [piece for piece in pieces if not _is_cut(piece, guesses[0].window)] or [np.zeros_like(example)]
        fit, piece = max(((likeness(example, piece, ZOOM), piece) for piece in pieces), key=lambda pair: pair[0])
        if fit < SAME_SHAPE - 0.25:
            return None
        mask = main_piece((guess := self._outlined(piece)).mask)
        needed = SAME_SHAPE if guess.firmness > FIRM else SAME_SHAPE_IF_SOFT
        if not self._is_new(mask) or likeness(example, mask, ZOOM) < needed:
            return None
        return mask if outline_in(picture, mask).is_clear(outline_in(picture, example), share=0.6) else None

    def _outlined(self, mask: np.ndarray) -> Guess:
        return self.encoded.in_box(box_of(mask), within=around(self.encoded, box_of(mask)))

    def _similar_to(self, point: Point) -> np.ndarray:
        """Where the picture is the same stuff as at `point`. SAM's mask of a floor often covers what lies on it."""
        cells, size = self.encoded.cells, size_of(self.encoded.picture)
        column, row = (np.divide(point, size) * len(cells)).astype(int)
        return cv2.resize(cells @ cells[row, column], size) > SAME_STUFF

    def _is_body(self, mask: np.ndarray, mover: np.ndarray) -> bool:
        """False for scenery: a shelf, a painted mark, a shadow, a gap between things, or something out of focus."""
        picture, (left, top, right, bottom) = self.encoded.picture, box_of(mask)
        if right - left > 0.5 * mask.shape[1] or bottom - top > 0.8 * mask.shape[0]:
            return False
        outline, known = outline_in(picture, mask), outline_in(picture, mover)
        if likeness(mover, mask, ZOOM) > 0.85:
            return outline.is_clear(known, share=0.6)
        return outline.is_clear(known) and not is_plain_ground(picture, mask) and self._outlined(mask).score > 0.92

    def _is_new(self, mask: np.ndarray) -> bool:
        return share_in(mask, self.taken) < 0.25 and all(share_in(known, mask) < 0.5 for known in self.known)


def _heading(steps: np.ndarray) -> np.ndarray:
    last = next((steps[-1] - step for step in steps[::-1] if (step != steps[-1]).any()), np.zeros(2))
    return last / max(np.hypot(*last), 1e-9)


def _swept(mask: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """All that the mask's hull covers while it is moved by each of `steps` in turn."""
    hull, canvas = cv2.convexHull(np.vstack(contours_of(mask))), np.zeros(mask.shape, np.uint8)
    for a, b in pairwise(steps.round().astype(np.int32)):
        cv2.fillConvexPoly(canvas, cv2.convexHull(np.vstack([hull + a, hull + b])), (1,))
    return canvas > 0


def _above(mask: np.ndarray) -> np.ndarray:
    """Where something that rests on the mask would show."""
    rise = round(0.025 * mask.shape[0])
    lifted = np.zeros_like(mask)
    lifted[:-rise] = mask[rise:]
    return lifted & ~mask


def _touching(mask: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The pieces of `mask` that hold more than a speck of `other`."""
    _, labels = cv2.connectedComponents(mask.view(np.uint8))
    return (np.bincount(labels[other & mask], minlength=labels.max() + 1) > 8)[labels]


def _is_cut(mask: np.ndarray, window: tuple[int, int, int, int]) -> bool:
    """Whether the mask reaches an edge of the window beyond which the picture goes on."""
    frame = (0, 0, *mask.shape[::-1])
    return any(
        abs(edge - limit) < 3 and limit != end for edge, limit, end in zip(box_of(mask), window, frame, strict=True)
    )
