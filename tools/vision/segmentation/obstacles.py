"""The objects that the user did not point at: what lies in an object's path, and which of it may be struck."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np

from ..edges import outline_in
from ..masks import (
    Point,
    area,
    bounding_box,
    contains,
    contours_of,
    deepest,
    dilate,
    disc,
    fraction_inside,
    inner_distance,
    is_in_frame,
    largest_component,
    near_to,
    runs_out,
    solidity,
    union,
    window_around,
)
from ..shapes import circle_of, likeness
from .clicks import ZOOM
from .detector import FIXTURES, SELF_PROPELLED, VEHICLES, label_of
from .outlines import foreground_of, is_background, is_plain_ground, outlined, surest
from .sam import Encoded
from .similar import (
    ALIKE,
    COVERED,
    FAINTER,
    VERY_SAME_SHAPE,
    is_new,
    look_of,
    middle_of,
    on_cells,
    resemblance_to,
    saliency_of,
    twin_at,
    twins_of,
)
from .whole_object import REACH, object_at

MOST = 60
"""Objects to find, at most."""
MISSES = 3
"""Prompts in a row that may find no body before a way is taken to be clear."""
WORTH_ASKING, RELATED, KINDRED = 0.2, 0.15, 0.45
"""Resemblances to the mover. Objects in the foreground resemble each other, and scenery does not."""
FAINT = 0.3
"""SAM's score for a click below which nothing is there."""
SIZES = (0.1, 10)
"""Of a body's area over the mover's."""
REGULAR = 0.8
"""An object that fills this share of its hull may be one of a set, as balls, blocks and bottles are."""
SAME_DEPTH, AIMED_DEPTH = 0.15, 0.3
"""How far apart the bases of objects that stand side by side may be, as a share of the taller one's height.

More is allowed where the arrow ends on the object."""


@dataclass(frozen=True)
class Evidence:
    """What shows that an object in the way may be struck."""

    whole: bool
    """It has a firm, sharp outline of its own, which a shadow, a marking or a patch of ground has not."""
    apart: bool
    """It is no part of the mover, and not carried by it."""
    loose: bool
    """It is no fixture, nor an unlike object that goes on beyond the frame."""
    level: bool
    """It is at the mover's depth."""
    steers: bool
    """It is a person, an animal or a vehicle. A street is full of those, and they keep out of each other's way."""
    avoided: bool
    """The mover is a person or an animal, and walks round what its arrow does not end on."""
    twin: bool
    under_the_head: bool
    resemblance: float
    size: float

    @property
    def is_thing(self) -> bool:
        return self.whole and self.apart and self.resemblance > RELATED

    @property
    def is_body(self) -> bool:
        meant = self.twin or self.under_the_head or (self.resemblance > KINDRED and not (self.steers or self.avoided))
        is_free = self.twin or (self.loose and self.level)
        return self.is_thing and meant and is_free and SIZES[0] < self.size < SIZES[1]


@dataclass
class ObstacleSearch:
    """Finds objects in one image, each once."""

    encoded: Encoded
    known: list[np.ndarray]
    staying: list[Point] = field(default_factory=list)
    """On what the user said must stay."""
    is_added: bool = False
    """Whether the mover is not in the image. Its mask then shows background, whose like is no use to look for."""
    found: list[np.ndarray] = field(default_factory=list)
    """The bodies."""
    examples: list[np.ndarray] = field(default_factory=list)

    @property
    def taken(self) -> list[np.ndarray]:
        return [*self.known, *self.found]

    def like(self, example: np.ndarray) -> None:
        if all(likeness(example, done) <= VERY_SAME_SHAPE for done in self.examples):
            self.examples.append(example)
            twins = twins_of(self.encoded, example, self.taken, MOST - len(self.found))
            self.found += [twin for twin in twins if not self._stays(twin)]

    def in_the_way(
        self, mover: np.ndarray, path: list[Point], upright: bool, hit: bool | None = None
    ) -> list[np.ndarray]:
        """Add what `mover` would strike along `path`, and what the blow may reach. Returns the objects that it passes.

        In an image that may be `upright`, a blow also reaches what rests on those. `hit` is the user's word.
        """
        way, beyond = _ways(mover, path)
        # An added object was put there to meet what is in its path, unless its arrow ends on one object.
        is_aimed = any(contains(mask, path[-1]) for mask in self.taken if mask is not mover)
        is_open = self.is_added and hit is None and not is_aimed
        hit = True if is_open else hit
        swept = window_around(way, 0)
        struck = [
            mask for mask in self.taken if hit is not False and mask is not mover and mask[swept][way[swept]].any()
        ]
        reach = way | (_above(mover) | _toppled(mover, beyond)) & upright
        thickness = deepest(mover)[1]
        blur = 0.15 * thickness
        spent = np.zeros_like(mover)
        # Where the mover stands out from a plain backdrop, so would its like.
        foreground = self.encoded.derived(foreground_of)
        worth_a_look = near_to(foreground, 4) | (bool(hit) or fraction_inside(mover, foreground) < 0.5)
        scores = saliency_of(self.encoded) if self.is_added else resemblance_to(self.encoded, mover, blur)
        passed = list[np.ndarray]()
        misses = 0
        heads = [path[-1]] * is_in_frame(complex(*path[-1]), mover)
        while misses < MISSES + 2 * bool(hit or self.found) and len(self.found) < MOST:
            for obj in struck:
                if solidity(obj) > REGULAR:
                    self.like(obj)
                scores = np.maximum(scores, resemblance_to(self.encoded, obj, blur))
                reach |= beyond | _above(union(self.taken)) & upright
            free = ~(spent | dilate(union(self.taken), 2))
            struck = []
            open_cells = on_cells(self.encoded, reach & free & worth_a_look) > COVERED
            _, score, _, cell = cv2.minMaxLoc(np.where(open_cells, scores, -1))
            if heads and contains(free, heads[0]):
                point = self._off_the_ground(heads.pop(), free)
            elif score > (-1 if hit and not self.found else WORTH_ASKING):
                point = middle_of(self.encoded, *cell)
            else:
                break
            misses = misses + 1
            spent |= disc(mover.shape, point, max(0.5 * thickness, len(mover) / len(self.encoded.cells)))
            if not (hit or self._stands_out(point, mover)):
                continue
            mask = self._thing_at(point, mover)
            if mask is None or self._stays(mask):
                continue
            if not is_new(mask, [*self.taken, *passed]):
                # A small object that reaches into a body is the rest of it, and must not be left in the air.
                self.found = [
                    body | mask if fraction_inside(mask, body) > 0.25 and area(mask) < area(body) / 2 else body
                    for body in self.found
                ]
                continue
            evidence = self._evidence(mask, mover, path)
            met = bool((mask & way).any())
            spent |= mask
            forced = hit and met and ((evidence.whole and evidence.apart) or evidence.under_the_head)
            reached = met or evidence.twin or (bool(self.found) and contains(reach, point))
            if forced or (hit is not False and evidence.is_body and reached):
                self.found.append(mask)
                hit = None if is_open and evidence.under_the_head else hit
                struck, misses = ([], misses) if evidence.steers and not evidence.twin else ([mask], 0)
            elif evidence.is_thing and met:
                passed.append(mask)
        return [mask for mask in passed if is_new(mask, self.taken)]

    def _off_the_ground(self, head: Point, free: np.ndarray) -> Point:
        """An arrow may end just beside its object, which then shows as a gap in the ground."""
        ground = surest(self.encoded.at_point(head)).mask
        spot, depth = deepest(disc(free.shape, head, 2 * REACH * min(free.shape)) & free & ~ground)
        return spot if depth > 2 and is_background(ground) else head

    def _stands_out(self, point: Point, mover: np.ndarray) -> bool:
        """Whether one click shows a new object in the foreground. Most points fail, and need no more of any model."""
        for prediction in self.encoded.at_point(point):
            piece = largest_component(prediction.mask, point)
            if prediction.score > FAINT and not is_background(prediction.mask) and piece.any():
                is_known = fraction_inside(piece, union(self.known)) > 0.5
                if not is_known and self._resemblance(piece, mover) > RELATED:
                    return True
        return False

    def _resemblance(self, mask: np.ndarray, mover: np.ndarray) -> float:
        return max(float(look_of(self.encoded, mask) @ look_of(self.encoded, body)) for body in [mover, *self.found])

    def _thing_at(self, point: Point, mover: np.ndarray) -> np.ndarray | None:
        """A twin is looked for first: knowing its shape, SAM tells it from its neighbours and from what it lies on."""
        twin = twin_at(self.encoded, point, mover, self.taken) if solidity(mover) > REGULAR else None
        is_twin = twin is not None and likeness(mover, twin, ZOOM) > VERY_SAME_SHAPE
        return twin if is_twin else object_at(self.encoded, point)

    def _stays(self, mask: np.ndarray) -> bool:
        return any(contains(mask, point) for point in self.staying)

    def _evidence(self, mask: np.ndarray, mover: np.ndarray, path: list[Point]) -> Evidence:
        encoded = self.encoded
        image = self.encoded.picture
        box = bounding_box(mask)
        twin = likeness(mover, mask, ZOOM) > VERY_SAME_SHAPE
        under_the_head = contains(dilate(mask, 3), path[-1])
        prediction = outlined(encoded, box)
        clear = outline_in(image, mask).is_clear(outline_in(image, mover), share=FAINTER)
        resemblance = self._resemblance(mask, mover)
        # SAM is less sure of one block in a stack, and of stripes and thin limbs. Resemblance makes up for it.
        alike = resemblance > ALIKE
        firm = prediction.score > 0.9 - 0.1 * alike and prediction.stability_score > 0.85
        kind = label_of(encoded.detections, mask, certain=True)
        steers = label_of(encoded.detections, mask) in SELF_PROPELLED
        # Shelves, kerbs and hedges have good outlines too.
        scenery = is_plain_ground(image, mask) or (box[2] - box[0] > mask.shape[1] / 2 and not under_the_head)
        rim = dilate(mask, 3) & ~mask
        # The gap between two objects borrows their outlines.
        scenery |= fraction_inside(rim, union(self.taken)) > 0.3 and not under_the_head
        return Evidence(
            whole=bool(kind) or (clear and (twin or (firm and not scenery))),
            loose=kind not in FIXTURES and (resemblance > KINDRED or not runs_out(mask)),
            apart=twin or under_the_head or fraction_inside(rim, mover) < 0.04,
            level=_is_level(mask, mover, path, under_the_head, steers)
            or any(_stands_with(mask, one) for one in self.found),
            steers=steers,
            avoided=label_of(encoded.detections, mover, certain=True) in SELF_PROPELLED - VEHICLES,
            twin=twin,
            under_the_head=under_the_head,
            resemblance=resemblance,
            size=area(mask) / area(mover),
        )


def _is_level(mask: np.ndarray, mover: np.ndarray, path: list[Point], under_the_head: bool, steers: bool) -> bool:
    """Whether the two stand side by side, at first or once the mover is there. A ball may also fly at it."""
    steps = np.concatenate([np.linspace(a, b, 60) for a, b in pairwise(np.subtract(path, path[0]))])
    left, top, right, bottom = bounding_box(mask)
    middle, radius = deepest(mover)
    misses = np.hypot(*(steps + middle - ((left + right) / 2, (top + bottom) / 2)).T)
    step = min(_step_between(mask, mover), _step_between(mask, mover, steps[misses.argmin(), 1]))
    if not circle_of(mover):
        return bool(step < (AIMED_DEPTH if under_the_head and not steers else SAME_DEPTH))
    return bool(step < SAME_DEPTH or misses.min() < radius or under_the_head or circle_of(mask))


def _stands_with(mask: np.ndarray, body: np.ndarray) -> bool:
    return _step_between(mask, body) < SAME_DEPTH or bool((_above(body) & mask).any())


def _step_between(mask: np.ndarray, other: np.ndarray, lowered: float = 0) -> float:
    _, top, _, base = bounding_box(mask)
    _, other_top, _, other_base = bounding_box(other)
    return abs(base - other_base - lowered) / max(base - top, other_base - other_top)


def _ways(mover: np.ndarray, path: list[Point]) -> tuple[np.ndarray, np.ndarray]:
    """What the mover covers along its path, and from there straight on. It is shrunk, so as not to graze the floor."""
    steps = np.subtract(path, path[0])
    last = next((steps[-1] - step for step in steps[::-1] if (step != steps[-1]).any()), np.zeros(2))
    heading = last / max(math.hypot(*last), 1e-9)
    hull = cv2.convexHull(np.vstack(contours_of(inner_distance(mover) > 0.15 * deepest(mover)[1])))

    def swept(*steps: np.ndarray) -> np.ndarray:
        canvas = np.zeros(mover.shape, np.uint8)
        for a, b in pairwise(np.clip(steps, -1e4, 1e4).round().astype(np.int32)):
            cv2.fillConvexPoly(canvas, cv2.convexHull(np.vstack([hull + a, hull + b])), (1,))
        return canvas > 0

    return swept(*steps, steps[-1]), swept(steps[-1], steps[-1] + heading * sum(mover.shape))


def _toppled(mover: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """The part of what lies `beyond` its path that a tall object would fall on."""
    left, top, right, bottom = bounding_box(mover)
    reach = (bottom - top) - (right - left)
    columns = np.flatnonzero(beyond.any(axis=0))
    if reach <= 0 or not len(columns):
        return np.zeros_like(mover)
    start = columns[np.abs(columns - (left + right) / 2).argmin()]
    return beyond & (np.abs(np.arange(mover.shape[1]) - start) < bottom - top)


def _above(mask: np.ndarray) -> np.ndarray:
    """Where something that rests on the mask would show."""
    rise = math.ceil(0.025 * len(mask))
    return np.pad(mask[rise:], ((0, rise), (0, 0))) & ~mask
