"""The things that the user did not point at: those like an object, and those in its way."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np

from ..images import size_of
from ..masks import (
    Point,
    area,
    box_of,
    contours_of,
    deepest,
    disc,
    distance_from,
    grown,
    inner_distance,
    main_piece,
    overlap,
    share_in,
)
from ..shapes import likeness
from .edges import CLEAR, is_plain_ground, outline_in, steepness
from .sam import Encoded, Guess
from .whole_object import FIRM, around, surest, tidied, whole_from

MOST = 60
"""Things to find, at most."""
PATIENCE = 6
"""Prompts in a row that may find nothing before a search ends."""
SIMILAR, SAME_STUFF = 0.3, 0.15
"""The cosines between SAM's features from which a place is worth a prompt, and is more of a known floor or wall."""
SAME_SHAPE, VERY_SAME_SHAPE, EXACT_SHAPE, ZOOM = 0.72, 0.9, 0.95, 1.35
"""The IoUs of things that are alike, once one is turned freely and scaled by up to ZOOM."""


@dataclass
class BystanderSearch:
    """Finds things in one picture, each once."""

    encoded: Encoded
    known: list[np.ndarray]
    found: list[np.ndarray] = field(default_factory=list)
    examples: list[np.ndarray] = field(default_factory=list)

    @property
    def taken(self) -> np.ndarray:
        return np.logical_or.reduce([*self.known, *self.found])

    def like(self, example: np.ndarray) -> None:
        """Add the things that look like `example`: similar to SAM's eye, of its shape, and about its size."""
        if any(likeness(example, done) > VERY_SAME_SHAPE for done in self.examples):
            return
        self.examples.append(example)
        cells, thickness = self.encoded.cells, deepest(example)[1]
        across, down = np.divide(size_of(example), len(cells))

        def on_cells(mask: np.ndarray) -> np.ndarray:
            return cv2.resize(mask.astype(np.float32), cells.shape[:2], interpolation=cv2.INTER_AREA)

        def similarity(mask: np.ndarray) -> np.ndarray:
            mean = np.tensordot(on_cells(mask) ** 2, cells, 2)
            blur = [max(0.35 * thickness / cell, 0.3) for cell in (across, down)]
            return cv2.GaussianBlur(cells @ (mean / np.linalg.norm(mean)), (0, 0), blur[0], sigmaY=blur[1])

        scores, spent, misses = similarity(example), on_cells(self.taken) > 0.3, 0
        before = len(self.found)
        while misses < PATIENCE and len(self.found) < MOST:
            _, score, _, (column, row) = cv2.minMaxLoc(np.where(spent, -1, scores))
            if score < SIMILAR:
                break
            point = (column + 0.5) * across, (row + 0.5) * down
            spent[row, column], twin = True, self._twin_at(point, example)
            spent |= on_cells(disc(example.shape, point, 0.7 * thickness) if twin is None else twin) > 0.3
            misses += 1
            if twin is not None:
                self.found.append(twin)
                scores, misses = np.maximum(scores, similarity(twin)), 0
        self._join_parts(self.found[before:], cv2.resize(scores, size_of(example)) > 1.5 * SIMILAR)

    def in_the_way(self, mover: np.ndarray, path: list[Point], upright: bool) -> None:
        """Add what `mover` would hit along `path`, what lies further on from those, and the things like any of them.

        When the picture is `upright`, seen from the side, things that rest on those are added too.
        """
        picture, size = self.encoded.picture, math.sqrt(area(mover))
        way, beyond = _ways(mover, path, upright)
        edges = steepness(picture) > 0.5 * min(CLEAR, outline_in(picture, mover).contrast)
        struck = [mask for mask in self.known + self.found if mask is not mover and (mask & way).any()]
        way |= _above(mover) & upright
        cleared, misses = np.zeros_like(mover), 0
        while misses < PATIENCE and len(self.found) < MOST:
            for thing in struck:
                self.like(thing)
                self.like(mover)
                way |= beyond | (_above(self.taken) & upright)
            # What SAM has not yet accounted for, and is not blank, is asked about at its middle.
            spot, depth = deepest(_touching(way & ~cleared & ~grown(self.taken, 3), edges))
            if depth < max(2, 0.06 * size):
                break
            mask = whole_from(self.encoded, spot, guesses := self.encoded.at_point(spot))
            if mask is not None and self._is_new(mask) and self._is_body(mask, mover):
                self.found.append(mask)
                struck, misses = [mask], 0
            else:
                cleared |= grown(surest(guesses).mask if mask is None else mask, 2) & self._stuff_at(spot)
                cleared |= disc(mover.shape, spot, min(depth, 0.3 * size))
                struck, misses = [], misses + 1

    def _twin_at(self, point: Point, example: np.ndarray) -> np.ndarray | None:
        picture, (left, top, right, bottom) = self.encoded.picture, box_of(example)
        (x, y), half = point, max(right - left, bottom - top) / 2
        guesses = self.encoded.at_point(point, around(self.encoded, (x - half, y - half, x + half, y + half)))
        pieces = [piece for guess in guesses if not _is_cut(piece := main_piece(guess.mask, point), guess)]
        fits = [likeness(example, piece, ZOOM) for piece in pieces]
        if max(fits, default=0) < SAME_SHAPE - 0.25:
            return None
        mask = tidied(picture, guess := self._outlined(pieces[np.argmax(fits)]))
        # With a box, SAM will cut any shape out of a plain surface, but then without conviction.
        needed = SAME_SHAPE if guess.firmness > FIRM else VERY_SAME_SHAPE
        if not self._is_new(mask) or (fit := likeness(main_piece(example), main_piece(mask), ZOOM)) < needed:
            return None
        # Any two discs are roughly alike, however they differ in size.
        too_large = area(mask) > 1.15 * ZOOM**2 * area(example)
        if too_large or not outline_in(picture, mask).is_clear(outline_in(picture, example), share=0.6):
            return None
        return mask if fit > EXACT_SHAPE else self._completed(mask, example)

    def _completed(self, mask: np.ndarray, example: np.ndarray) -> np.ndarray:
        """A rough likeness may lack a part, such as the white of a striped ball, or hold a bit of a neighbour."""
        picture, middle = self.encoded.picture, deepest(mask)[0]
        box = box_of(laid := _laid_on(example, mask))
        lacking, depth = deepest(laid & ~mask & ~self.taken)
        holding = [middle, lacking] if depth > 2.5 else [middle]
        again = tidied(picture, self.encoded.in_box(box, around(self.encoded, box), *holding))
        closer = likeness(example, again, ZOOM) > max(VERY_SAME_SHAPE, likeness(example, mask, ZOOM))
        if closer and overlap(again, mask) > 0.6 and self._is_new(again):
            return again
        whole = whole_from(self.encoded, middle, self.encoded.at_point(middle))
        return whole if whole is not None and overlap(whole, mask) > 0.6 and self._is_new(whole) else mask

    def _join_parts(self, twins: list[np.ndarray], thinglike: np.ndarray) -> None:
        """Replace each twin that is only a part, as a wheel is like a ball, with the thing that it belongs to."""
        thinglike &= ~grown(self.taken, 3)
        for twin in twins:
            reach = round(0.4 * math.sqrt(area(twin)))
            near = distance_from(twin) < reach
            if share_in(near & ~twin, thinglike) < 0.25:
                continue
            spot = deepest(thinglike & (distance_from(twin) < 3 * reach))[0]
            whole = whole_from(self.encoded, spot, guesses := self.encoded.at_point(spot))
            thinglike &= ~surest(guesses).mask
            if whole is not None and share_in(twin, whole) > 0.8 and not self._holds_known(whole):
                self.found = [*(mask for mask in self.found if share_in(mask, whole) < 0.5), whole]
                thinglike &= ~whole

    def _is_body(self, mask: np.ndarray, mover: np.ndarray) -> bool:
        """False for scenery: a shelf, a painted mark, a shadow, a gap between things, or something out of focus."""
        picture, (left, top, right, bottom) = self.encoded.picture, box_of(mask)
        outline, known = outline_in(picture, mask), outline_in(picture, mover)
        if likeness(mover, mask, ZOOM) > VERY_SAME_SHAPE:
            return outline.is_clear(known, share=0.6)
        if right - left > 0.5 * mask.shape[1] or bottom - top > 0.8 * mask.shape[0]:
            return False
        if not outline.is_clear(known) or is_plain_ground(picture, mask):
            return False
        # SAM is less sure of one thing in a stack, where a stark edge makes up for it.
        guess = self._outlined(mask)
        return guess.score > (0.85 if guess.firmness > FIRM and outline.contrast > 2 * CLEAR else 0.92)

    def _is_new(self, mask: np.ndarray) -> bool:
        return share_in(mask, self.taken) < 0.25 and not self._holds_known(mask)

    def _holds_known(self, mask: np.ndarray) -> bool:
        solid = main_piece(mask)
        return any(share_in(known, solid) > 0.5 for known in self.known)

    def _outlined(self, mask: np.ndarray) -> Guess:
        return self.encoded.in_box(box_of(mask), around(self.encoded, box_of(mask)))

    def _stuff_at(self, point: Point) -> np.ndarray:
        """Where the picture is the same stuff as at `point`. SAM's mask of a floor often covers what lies on it."""
        cells, size = self.encoded.cells, size_of(self.encoded.picture)
        column, row = (np.divide(point, size) * len(cells)).astype(int)
        return cv2.resize(cells @ cells[row, column], size) > SAME_STUFF


def _ways(mover: np.ndarray, path: list[Point], upright: bool) -> tuple[np.ndarray, np.ndarray]:
    """What the mover covers along its path, and from there straight on. It is shrunk, so as not to graze the floor."""
    steps, (left, top, right, bottom) = np.subtract(path, path[0]), box_of(mover)
    last = next((steps[-1] - step for step in steps[::-1] if (step != steps[-1]).any()), np.zeros(2))
    heading, toppling = last / max(math.hypot(*last), 1e-9), max(0, (bottom - top) - (right - left)) * upright
    hull = cv2.convexHull(np.vstack(contours_of(inner_distance(mover) > 0.15 * deepest(mover)[1])))

    def swept(*steps: np.ndarray) -> np.ndarray:
        canvas = np.zeros(mover.shape, np.uint8)
        for a, b in pairwise(np.clip(steps, -1e4, 1e4).round().astype(np.int32)):
            cv2.fillConvexPoly(canvas, cv2.convexHull(np.vstack([hull + a, hull + b])), (1,))
        return canvas > 0

    return swept(*steps, steps[-1] + heading * toppling), swept(steps[-1], steps[-1] + heading * sum(mover.shape))


def _laid_on(example: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`example`, slid to cover as much of `mask` as it can."""
    left, top, right, bottom = box_of(example)
    shape, margin = example[top:bottom, left:right].astype(np.float32), max(right - left, bottom - top)
    left, top, right, bottom = box_of(mask)
    covered = cv2.matchTemplate(np.pad(mask[top:bottom, left:right], margin).astype(np.float32), shape, cv2.TM_CCORR)
    corner = np.add(cv2.minMaxLoc(covered)[3], (left - margin, top - margin))
    return cv2.warpAffine(shape, np.column_stack([np.eye(2), corner]), size_of(mask)) > 0.5


def _above(mask: np.ndarray) -> np.ndarray:
    """Where something that rests on the mask would show."""
    rise = math.ceil(0.025 * len(mask))
    return np.pad(mask[rise:], ((0, rise), (0, 0))) & ~mask


def _touching(mask: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The pieces of `mask` that hold more than a speck of `other`."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    return (np.bincount(labels[other & mask], minlength=count) > 8)[labels.astype(np.intp)]


def _is_cut(mask: np.ndarray, guess: Guess) -> bool:
    """Whether the mask reaches an edge of the guess's window beyond which the picture goes on."""
    edges = zip(box_of(mask), guess.window, (0, 0, *size_of(mask)), strict=True)
    return any(abs(edge - limit) < 3 and limit != end for edge, limit, end in edges)
