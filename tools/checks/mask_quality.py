"""Whether a mask holds one whole object: not nothing, a part, two objects or the whole frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..spec.arguments import GRID, Region
from ..vision.colour import SAME, Comparison, Palette, colours_of, distances, palette_of
from ..vision.images import size_of
from ..vision.masks import (
    bounding_box,
    box_mask,
    dilate,
    distance_from,
    inner_distance,
    joined_to,
    opened,
    rim_of,
    solidity,
)
from ..workspace.verdict import Check
from .edited_objects import Search, misplaced
from .findings import where

FEWEST_PIXELS = 6
EDGE = 6.0
"""The least step in colour that is an edge, in the units of `colours_of`."""
SHORTEST_CUT = 0.04
"""As a share of the outline."""
DOUBTFUL = 0.76
"""The confidence under which a clicked mask is not trusted."""
USERS_WAY = "An arrow can say what moves with box=, with=, without= or mask=."
PICTURE_SIDE = 160
"""An object is looked at in about this many pixels, so that a large one is no slower and a soft one has edges."""


@dataclass(frozen=True)
class Prompt:
    """How a mask was asked for, in pixels."""

    box: tuple[int, int, int, int] | None = None
    point: tuple[float, float] | None = None
    confidence: float | None = None
    """What the models made of it: 1 for a click on an object that the detector knows."""


def fault_in_mask(name: str, image: np.ndarray, mask: np.ndarray, others: np.ndarray, prompt: Prompt) -> Check | None:
    """`others` marks the other objects in the image."""
    rim = rim_of(mask).mean()
    if mask.sum() < FEWEST_PIXELS:
        return _fault(name, f"is empty: it has {mask.sum()} pixels.", mask, None)
    if mask.mean() > 0.97 or rim > 0.7:
        detail = f"is the background: it covers {mask.mean():.0%} of the frame and {rim:.0%} of its edge."
        return _fault(name, detail, mask, None)
    if prompt.confidence == 1:
        return None
    view = _Crop(image, mask, others, prompt)
    if view.outline.any() and view.soft.sum() > 0.9 * view.outline.sum():
        return _fault(name, f"is empty: it lies on bare background at {where(mask)}, with no edge.", mask, None)
    # The models know a fluffy outline from a cut, as colours alone do not.
    is_trusted = prompt.confidence is not None and prompt.confidence >= DOUBTFUL
    if (whole := None if is_trusted else view.beyond_a_cut()) is None:
        whole = view.rest_of_the_box() if prompt.box else view.enclosing_thing()
    if whole is not None:
        return _only_a_part(name, mask, view.restored(whole))
    own = _boxed(mask, prompt.box) if prompt.box else _lobe(mask, prompt.point)
    if own is not None:
        return _merged(name, mask, own)
    if prompt.confidence is None or is_trusted:
        return None
    if prompt.box:
        detail = (
            f"is only a part: {prompt.confidence:.0%} of its object. If the rest is to stay, exclude a point on it."
        )
    else:
        detail = f"may be a part of an object, or several: the segmenter is only {prompt.confidence:.0%} sure of it."
    return _fault(name, detail, mask, None)


def fault_against_first(comparison: Comparison, one: Search, mask: np.ndarray, others: np.ndarray) -> Check | None:
    """A later keyframe's mask, beside what the first keyframe's mask leads one to expect. All are working copies."""
    size = mask.sum() / one.mask.sum()
    under = max(one.after, key=lambda sighting: (sighting.mask & mask).sum(), default=None)
    if under is None or not mask.any():
        return None
    seen = under.mask & ~others
    if not (seen & mask).any() and one.palette.likeness(comparison.colours[1][mask]) < 0.4:
        seen = min(one.after, key=lambda s: one.miss(s.mask) if one.places else -s.whole).mask
        return _fault(one.name, f"is on something else, at {where(mask)}; the object is at {where(seen)}.", mask, seen)
    if under.room == 1 and size < 0.65 and (seen & mask).any() and seen.sum() > 1.5 * mask.sum():
        return _only_a_part(one.name, mask, seen | mask)
    if 1.15 < size < 4 and (own := _without_neighbour(comparison, one, mask)) is not None:
        return _merged(one.name, mask, own)
    if one.places and one.miss(mask) > one.leeway:
        return misplaced(one, mask, "If that is its look-alike, segment the right one. If not, edit this state again.")
    return None


def _without_neighbour(comparison: Comparison, one: Search, mask: np.ndarray) -> np.ndarray | None:
    """The object in a mask that has grown, if it grew by a lump of other colours or by a second of its kind."""
    own = mask & ~dilate(opened(mask & ~_matching(one.palette, comparison.colours[1]), 1), 1)
    if own.sum() < 0.87 * mask.sum() and 0.8 < own.sum() / one.mask.sum() < 1.25:
        return own
    if mask.sum() > 1.3 * one.mask.sum() and solidity(mask) < solidity(one.mask) - 0.08:
        points = np.argwhere(mask)[:, ::-1]
        distance = np.linalg.norm(points - (one.places[0] if one.places else points[0]), axis=1)
        own = mask.copy()
        own[mask] = distance <= np.sort(distance)[one.mask.sum()]
        return own
    return None


class _Crop:
    """The part of an image around one mask."""

    def __init__(self, picture: np.ndarray, mask: np.ndarray, others: np.ndarray, prompt: Prompt) -> None:
        corners = np.reshape([*bounding_box(mask), *(prompt.box or ())], (-1, 2))
        reach = 2 * (corners[1] - corners[0]).max() + 4
        self.frame = size_of(mask)
        low, high = np.clip([corners.min(axis=0) - reach, corners.max(axis=0) + reach], 0, self.frame).astype(int)
        self.window = np.s_[low[1] : high[1], low[0] : high[0]]
        zoom = min(1, PICTURE_SIDE / 2 / np.sqrt(mask.sum()))

        def cropped(values: np.ndarray) -> np.ndarray:
            size = tuple(np.maximum((high - low) * zoom, 1).astype(int))
            return cv2.resize(values[self.window].astype(np.uint8), size, interpolation=cv2.INTER_AREA)

        self.colours = colours_of(cv2.GaussianBlur(cropped(picture), (3, 3), 0))
        self.mask = cropped(mask) > 0
        self.others = cropped(others) > 0
        self.box = cropped(box_mask(mask.shape, prompt.box)) > 0 if prompt.box else self.mask
        self.outline = dilate(self.mask, 1) & ~self.mask
        steps = cv2.morphologyEx(self.colours, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        self.soft = self.outline & (np.linalg.norm(steps, axis=2) < EDGE)
        self.border = np.ones_like(self.mask)
        self.border[1:-1, 1:-1] = False

    def foreground(self, shades: tuple[float, ...] = (1,)) -> np.ndarray:
        """What differs from the main colours at the border, in each of these shades."""
        around = palette_of(self.colours[self.border])
        main = around.colours[around.counts > 0.1 * around.counts.sum()]
        shaded = np.concatenate([main * shade for shade in shades])
        apart = distances(self.colours.reshape(-1, 3), shaded).min(axis=1, initial=np.inf)
        return (apart.reshape(self.mask.shape) > SAME / 2) & ~self.others

    def beyond_a_cut(self) -> np.ndarray | None:
        """The whole object, if the outline runs through its colours where there is no edge."""
        if self.soft.sum() < SHORTEST_CUT * self.outline.sum():
            return None
        unshaded = self.foreground(shades=(1, 0.85, 0.7))
        beyond = opened(unshaded & ~self.mask, 2)
        cut = self.soft & beyond & _matching(palette_of(self.colours[self.mask]), self.colours)
        rest = joined_to(beyond, cut)
        bounded = 0.35 * self.mask.sum() < rest.sum() < 5 * self.mask.sum() and rest[self.border].mean() < 0.1
        return rest | self.mask if bounded and cut.sum() >= SHORTEST_CUT * self.outline.sum() else None

    def rest_of_the_box(self) -> np.ndarray | None:
        """The object that the box was drawn around, if the mask spans much less of it."""
        if box_mask(self.mask.shape, bounding_box(self.mask)).sum() > 0.6 * self.box.sum():
            return None
        whole = joined_to(self.foreground() & self.box | self.mask, self.mask)
        return whole if whole.sum() > 1.5 * self.mask.sum() else None

    def enclosing_thing(self) -> np.ndarray | None:
        """The small object that the mask is a marking on, as a number is on a ball. A plate under a ball is larger."""
        whole = joined_to(self.foreground() | self.mask, self.mask)
        enclosed = whole[dilate(self.mask, 4) & ~dilate(self.mask, 2)].mean() > 0.9
        small = 1.7 * self.mask.sum() < whole.sum() < 10 * self.mask.sum() and self.restored(whole).mean() < 0.05
        return whole if enclosed and small and not whole[self.border].any() and solidity(whole) > 0.9 else None

    def restored(self, patch: np.ndarray) -> np.ndarray:
        full = np.zeros(self.frame[::-1], bool)
        full[self.window] = cv2.resize(patch.astype(np.uint8), size_of(full[self.window])) > 0
        return full


def _boxed(mask: np.ndarray, box: tuple[int, int, int, int]) -> np.ndarray | None:
    """The part of the mask in its box, if much of it lies well outside."""
    slack = 0.1 * np.tile(np.subtract(box[2:], box[:2]), 2) * (-1, -1, 1, 1)
    own = mask & box_mask(mask.shape, box)
    return own if own.any() and (mask & ~box_mask(mask.shape, tuple(box + slack))).sum() > 0.12 * mask.sum() else None


def _lobe(mask: np.ndarray, point: tuple[float, float] | None) -> np.ndarray | None:
    """The lump at `point`, if the mask is two plain lumps that barely touch."""
    depth = inner_distance(mask)
    for neck in np.array([0.1, 0.2, 0.3, 0.45]) * depth.max():
        count, cores = cv2.connectedComponents((depth > neck).astype(np.uint8))
        deep = [cores == label for label in range(1, count) if depth[cores == label].max() > 2 * neck]
        if len(deep) != 2:
            continue
        first, second = map(distance_from, deep)
        lobes = [mask & (first < second), mask & (first >= second)]
        if all(lobe.sum() > 0.15 * mask.sum() and solidity(lobe) > 0.73 for lobe in lobes):
            return min(
                lobes, key=lambda lobe: np.linalg.norm(np.argwhere(lobe) - (point or (0, 0))[::-1], axis=1).min()
            )
    return None


def _only_a_part(name: str, mask: np.ndarray, whole: np.ndarray) -> Check:
    return _fault(name, f"is only a part: {mask.sum() / whole.sum():.0%} of the object at {where(whole)}.", mask, whole)


def _merged(name: str, mask: np.ndarray, own: np.ndarray) -> Check:
    extra = mask & ~own
    return _fault(
        name, f"takes in a neighbour at {where(extra)}, which is {extra.sum() / mask.sum():.0%} of it.", mask, own
    )


def _fault(name: str, detail: str, mask: np.ndarray, better: np.ndarray | None) -> Check:
    box = None
    marks = {name: mask}
    advice = "Segment it again, with a tight box around the object."
    if better is not None:
        edges = bounding_box(better) / np.tile(size_of(mask), 2) * GRID
        box = dict(zip(Region.model_fields, edges.round().tolist(), strict=True))
        marks = {"try": box_mask(mask.shape, bounding_box(better)), **marks}
        advice = f"Segment it again with a tight box, such as {', '.join(f'{k} {v:.0f}' for k, v in box.items())}."
    advice = f"{advice} If it is right as it is, add an include point on it, which vouches for it. {USERS_WAY}"
    return Check(name="mask", object=name, detail=f"The mask of {name} {detail}", advice=advice, box=box, marks=marks)


def _matching(palette: Palette, colours: np.ndarray) -> np.ndarray:
    return palette.labels(colours.reshape(-1, 3)).reshape(colours.shape[:2]) >= 0
