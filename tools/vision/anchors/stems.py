"""The stems, cords and threads that may carry an object, and where each ends."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..edges import DISTINCT, edginess, sampled, slopes_of, steepness
from ..masks import (
    area,
    bounding_box,
    centre_of,
    close_gaps,
    connected_components,
    cuts_of,
    dilate,
    disc,
    distance_from,
    erode,
    fraction_inside,
    hull_of,
    inner_distance,
    is_in_frame,
    joined_to,
    near_to,
    nearest,
    positions_in,
    radius_of,
    runs_out,
    window_around,
)
from ..matting.strings import string_from
from ..segmentation.outlines import BELIEVED, Probe

SLENDER = 0.36
"""A stem is thinner than this share of what it carries, and of its own length."""
LARGEST = 4
"""A stem with its leaves, in the areas of what it carries."""
FAINTEST = 0.2
"""The lowest score at which the segmenter is believed. It is seldom sure of a thin object."""
TRACE = 0.1
"""The edginess without which the segmenter is not asked for a stem that nobody named. Real stems have 0.4 or more."""
PLAIN = 3.0
"""Levels a pixel. Among twigs or leaves some line always leads away, so a thread is believed only against less."""


@dataclass(frozen=True)
class Stem:
    whole: np.ndarray
    """All that moves: the head, the stem and its leaves, but no vase."""
    head: np.ndarray
    shaft: np.ndarray
    base: complex
    neck: complex
    """Where the stem meets the head."""
    confidence: float = 1.0

    @property
    def arm(self) -> complex:
        """From the head's centre to the base."""
        return self.base - centre_of(self.head)

    @property
    def length(self) -> float:
        """In its head's radii."""
        return abs(self.neck - self.base) / radius_of(self.head)

    def lean(self, way: complex) -> float:
        """Degrees between its arm and a direction."""
        return abs(float(np.angle(self.arm / way, deg=True)))


def stems_of(
    image: np.ndarray, mask: np.ndarray, grip: complex, toward: complex, probe: Probe | None, named: bool = True
) -> list[Stem]:
    """The stem in a mask, or else those that leave it, the best first. `toward` is the likeliest way to a base.

    Unless the user `named` a motion that needs one, it is looked for only where edges lead that way.
    """
    head = _head_of(mask, grip)
    own = _stem_in(mask, head, toward)
    if probe is None:
        return [own] if own else []
    head = head if own else mask

    def stems_at(spot: complex, known: np.ndarray = mask) -> list[Stem]:
        wholes = ((_with_stem(known, reading, spot), score) for reading, score in probe.at(spot))
        stems = ((_stem_in(whole, head, toward), score) for whole, score in wholes if whole is not None)
        stems = (replace(stem, confidence=score) for stem, score in stems if stem)
        stems = (stem for stem in stems if area(stem.shaft) < SLENDER * abs(stem.base - stem.neck) ** 2)
        # To the side, what ends within the frame is mostly a leaf.
        return [stem for stem in stems if stem.lean(toward) < 40 or runs_out(stem.shaft)]

    def worth(stem: Stem) -> float:
        return (1.2 + (stem.arm / toward).real / abs(stem.arm)) * min(stem.length, 4) * stem.confidence

    def continued(stem: Stem) -> list[Stem]:
        """To the frame. A reading may stop at a knot or a leaf, or where the stem goes out of focus."""
        onward = stem.base + 0.1 * (stem.base - stem.neck)
        longer = stems_at(onward, stem.whole) if is_in_frame(onward, mask) else []
        return [one for one in longer if runs_out(one.shaft)]

    if own and own.length > 1:
        return [max(continued(own), key=worth, default=own)]
    found = [stem for spot in _leads_from(image, head, toward, named) for stem in stems_at(spot)]
    # A lead is often on a stem's edge. Asked again in its middle, the segmenter is surer, and gives its whole width.
    for stem in sorted(found, key=worth)[-2:]:
        found += stems_at(_middle(stem))
    if best := max(found, key=worth, default=None):
        found += continued(best)
    stems = list[Stem]()
    for stem in sorted(found, key=worth, reverse=True):
        if stem.confidence > FAINTEST and stem.length > 1 and not any(is_same(stem, other) for other in stems):
            # Its other readings bring the leaves.
            whole = np.any([one.whole for one in found if is_same(stem, one)], axis=0)
            stems.append(replace(stem, whole=close_gaps(whole & ~head, round(radius_of(head) / 25)) | head))
    return stems or ([own] if own else [])


def is_same(stem: Stem, other: Stem) -> bool:
    return abs(stem.base - other.base) < abs(stem.base - stem.neck) / 3


def _leads_from(image: np.ndarray, head: np.ndarray, toward: complex, named: bool) -> list[complex]:
    """Positions just outside a head through which edges run away from it."""
    centre = centre_of(head)
    radius = radius_of(head)
    turns = np.exp(1j * np.radians(np.arange(0, 360, 2)))
    ways = toward * turns[:, None]
    steps = np.arange(3 * radius)
    rim = (steps * (sampled(hull_of(head), centre + ways * steps) > 0.5)).max(1, keepdims=True)
    rays = centre + ways * (rim + 3 + np.linspace(0, radius, 24))
    rows, columns = near = window_around(head, round(radius) + 12)
    clear = edginess(slopes_of(image[near]), rays - complex(columns.start, rows.start), ways).clip(-0.2).mean(1)
    ahead = np.real(turns) > np.cos(np.radians(30))
    if not named and clear[ahead].max() < TRACE:
        return []
    # A stem has two sides, and its middle lies between them.
    clear = cv2.GaussianBlur(np.tile(clear, 3)[None], (0, 0), 2.5)[0, len(clear) : 2 * len(clear)]
    peaks = np.flatnonzero((clear >= np.roll(clear, 1)) & (clear > np.roll(clear, -1)))
    peaks = peaks[np.argsort(-clear[peaks])]
    spots = rays[[0, *peaks[ahead[peaks]][:2], *peaks[~ahead[peaks]][: 2 * named]], 10].tolist()
    return [spot for spot in spots if is_in_frame(spot, head)]


def _with_stem(mask: np.ndarray, reading: np.ndarray, spot: complex) -> np.ndarray | None:
    """The mask, joined to the piece of a reading at a spot. None if that is far off, huge, or a pole that runs past."""
    stem = joined_to(reading & ~dilate(mask, 1), _around(spot, mask))
    radius = radius_of(mask)
    near = window_around(mask, round(radius))
    if (
        not 0 < area(stem) < LARGEST * area(mask)
        or (gap := distance_from(stem[near])[mask[near]].min()) > radius / 3 + 2
    ):
        return None
    way = np.exp(1j * np.angle(spot - centre_of(mask)))
    if np.real(positions_in(reading) / way).min() < np.real(positions_in(mask) / way).min() - radius / 2:
        return None
    return mask | stem | (dilate(stem, int(gap) + 1) & dilate(mask, int(gap) + 1))


def _middle(stem: Stem) -> complex:
    depth = inner_distance(shaft := close_gaps(stem.shaft, round(radius_of(stem.head) / 8)))
    positions = positions_in(shaft)
    return complex(positions[(depth[shaft] - 0.1 * np.abs(positions - (stem.base + stem.neck) / 2)).argmax()])


def _head_of(mask: np.ndarray, grip: complex) -> np.ndarray:
    """The thick part of a mask that is nearest the grip."""
    depth = inner_distance(mask)
    lumps = connected_components(depth > SLENDER * depth.max())
    core = min(lumps, key=lambda lump: abs(nearest(positions_in(lump), grip) - grip))
    thin = SLENDER * depth[core].max()
    return mask & near_to(joined_to(depth > thin, core), 1.5 * thin + 2)


def _stem_in(mask: np.ndarray, head: np.ndarray, toward: complex) -> Stem | None:
    """A mask as a head on a slender stem, if it is that. A second lump at the stem's base is a vase."""
    if not (rest := mask & ~head).any():
        return None
    depth = inner_distance(mask)
    thin = SLENDER * depth[head].max()
    base = base_of(rest, centre_of(head), toward)
    lumps = (depth > thin) & rest
    if lumps.any() and abs((foot := nearest(positions_in(lumps), base)) - base) < 2 * thin:
        vase = near_to(joined_to(lumps, _around(foot, mask)), 1.2 * thin + 1)
        mask = joined_to(mask & ~vase, head)
        if not (mouth := mask & rest & dilate(vase, 2)).any():
            return None
        base = centre_of(mouth)
    shaft = joined_to(mask & rest, _around(base, mask))
    if not (joint := shaft & dilate(head, 2)).any():
        return None
    stem = Stem(mask, head, shaft, base, centre_of(joint))
    return stem if 2 * np.quantile(depth[shaft], 0.8) < SLENDER * abs(base - stem.neck) else None


def base_of(mask: np.ndarray, head: complex, toward: complex) -> complex:
    """Its far end: where the frame cuts it, or else what lies furthest and most squarely that way."""
    if cuts := [complex(cut.mean()) for cut in cuts_of(mask) or cuts_of(dilate(mask, len(mask) // 50))]:
        return nearest(positions_in(mask), max(cuts, key=lambda cut: ((cut - head) / toward).real))
    positions = positions_in(mask)
    arms = (positions - head) / toward
    return complex(positions[(2 * np.real(arms) - np.abs(np.imag(arms))).argmax()])


def _around(position: complex, like: np.ndarray) -> np.ndarray:
    return disc(like.shape, (position.real, position.imag), 5)


def thread_of(image: np.ndarray, mask: np.ndarray, toward: complex, spread: float) -> Stem | None:
    """A straight thread too thin for the segmenter, within `spread` degrees of a direction."""
    fan = np.angle(toward) + np.radians(np.arange(-spread, spread, 1 / 3))
    # Only the columns that the fan crosses are looked at.
    reach = np.hypot(*mask.shape) * np.cos(fan)
    left, _, right, _ = bounding_box(mask)
    left = max(int(left + min(reach.min(), 0) - len(mask) / 10), 0)
    columns = np.s_[:, left : int(right + max(reach.max(), 0) + len(mask) / 10)]
    if not (found := string_from(image[columns], mask[columns], fan)):
        return None
    band = np.zeros_like(mask)
    band[columns], (neck, base) = found
    near = window_around(band, 10)
    beside = (dilate(band, 10) & ~dilate(band | mask, 3))[near]
    if not beside.any() or np.quantile(steepness(image[near], 1)[beside], 0.7) > PLAIN:
        return None
    shaft = band & erode(band | mask, 1)
    return Stem(mask | shaft, mask, shaft, base + left, neck + left)


def bears_its_head(image: np.ndarray, stem: Stem) -> bool:
    """Whether it is thin and single, and leaves the frame or goes into something, as no leg does."""
    span = stem.base - stem.neck
    most = 2 if span.imag < 0 else 1  # A pendant hangs by both halves of its chain.

    def is_thin(mask: np.ndarray, share: float) -> bool:
        band = np.zeros_like(mask)
        band[mask] = np.abs(np.real((positions_in(mask) - stem.neck) / span) - share) * abs(span) < 1.5
        return 1 <= len([*connected_components(band)]) <= most

    is_mostly_thin = stem.length >= 2 and sum(is_thin(stem.whole, share) for share in np.arange(0.1, 1, 0.2)) >= 3
    reach = 0.03 * len(image)
    if runs_out(dilate(stem.shaft, round(2 * reach))):  # SAM's mask of a stem often fades before the frame.
        return is_mostly_thin or is_thin(stem.whole, 0.9)
    if not is_mostly_thin:
        return False
    beyond = stem.base + span / abs(span) * (3 + np.arange(reach) + 1j * np.arange(-5, 6)[:, None])
    foot = stem.shaft & disc(image.shape, (stem.base.real, stem.base.imag), 3 * reach)
    beside = np.median(image[dilate(foot, 8) & ~dilate(stem.head | stem.shaft, 3)], axis=0)
    return bool((np.abs(sampled(image, beyond) - beside).max(-1) > DISTINCT).mean() > 0.6)


def wholes_of(mask: np.ndarray, spot: complex, probe: Probe) -> list[np.ndarray]:
    """The readings that hold a mask, the surest first. A click often gives only one blade or stripe."""
    readings = sorted(probe.at(spot), key=lambda reading: -reading[1])
    return [one for one, _ in readings if fraction_inside(mask, one) > 2 / 3]


def with_free_end(mask: np.ndarray, way: complex, largest: float, probe: Probe) -> np.ndarray:
    """With what its end that points this way carries, up to an area: a bare stem's bloom, or a bell's clapper."""
    positions = positions_in(mask)
    along = np.real(positions / way)
    spot = complex(positions[along > along.max() - 3].mean()) + way * (3 + np.sqrt(largest) / 20)
    for reading, score in sorted(probe.at(spot) if is_in_frame(spot, mask) else [], key=lambda one: -area(one[0])):
        if score > BELIEVED and area(reading & ~mask) < largest and not runs_out(reading):
            return joined_to(mask | reading | (dilate(reading, 2) & dilate(mask, 2)), mask)
    return mask
