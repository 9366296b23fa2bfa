"""The stem, cord or thread that carries an object, where that ends, and what hangs below."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..edges import edginess, sampled, slopes_of, steepness
from ..images import Size, resized, size_of
from ..masks import (
    area,
    at_size,
    bounding_box,
    box_mask,
    centre_of,
    close_gaps,
    connected_components,
    cuts_of,
    dilate,
    disc,
    distance_from,
    erode,
    fraction_inside,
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
from ..segmentation.outlines import Probe
from ..segmentation.sam import working_size

SLENDER = 0.36
"""A stem is thinner than this share of what it carries."""
BULKIEST = 0.3
FAINTEST = 0.2
"""The lowest score at which the segmenter is believed. It is seldom sure of a thin object."""
PROBES = 5
TRACE = 0.1
"""The edginess without which the segmenter is not asked for a stem that nobody named. Real stems have 0.4 or more."""
UNLIKE = 35
"""Levels by which a vase or a branch differs from what is beside the stem."""
SURE_PENDANT = 0.85
PLAIN = 3.0
"""Levels a pixel. Among twigs or leaves some line always leads away, so a thread is believed only against less."""

ONE_SURFACE = 0.3
"""The affinity that the patches of a floor or a table have with each other."""


@dataclass(frozen=True)
class Stalk:
    whole: np.ndarray
    """All that bends, without its vase."""
    head: np.ndarray
    base: complex
    neck: complex
    """Where the stem meets the head."""
    confidence: float = 1.0
    leaves: np.ndarray | bool = False
    """More that seems to grow on the stem."""

    def enlarged(self, size: Size) -> "Stalk":
        zoom = size[1] / len(self.whole)
        whole, head, leaves = (at_size(mask, size) for mask in (self.whole, self.head, self.whole | self.leaves))
        return Stalk(whole, head, zoom * self.base, zoom * self.neck, self.confidence, leaves)

    @property
    def length(self) -> float:
        """Of the stem, in its head's radii."""
        return abs(self.neck - self.base) / radius_of(self.head)

    @property
    def single(self) -> bool:
        """Whether it stands on one stem, and not on legs."""
        along = np.real((positions_in(self.whole) - self.neck) / (self.base - self.neck))
        crossed = []
        for share in (0.15, 0.35, 0.55, 0.75, 0.92):
            band = np.zeros_like(self.whole)
            band[self.whole] = np.abs(along - share) * abs(self.base - self.neck) < 1.5
            crossed.append(len(list(connected_components(band))))
        return crossed.count(1) > 2

    @property
    def bulk(self) -> float:
        """The mean width of the stem and its leaves, over its length."""
        return area(self.whole & ~self.head) / abs(self.neck - self.base) ** 2


def stalk_of(
    image: np.ndarray, mask: np.ndarray, grip: complex, toward: complex, probe: Probe | None, plumb: bool = False
) -> Stalk | None:
    """The stem in a mask, or else one that leaves it. `toward` is the likeliest unit direction to its base.

    With `plumb`, one is looked for only above and below, which is quicker.
    """
    if (small := working_size(image)) != (size := size_of(image)) and (less := at_size(mask, small)).any():
        zoom = size[1] / small[1]
        stalk = _search(resized(image, small), less, grip / zoom, toward, probe and probe.resized(small), plumb)
        return stalk and stalk.enlarged(size)
    return _search(image, mask, grip, toward, probe, plumb)


def _search(
    image: np.ndarray, mask: np.ndarray, grip: complex, toward: complex, probe: Probe | None, plumb: bool
) -> Stalk | None:
    own = _divided(image, mask, grip, toward)
    if probe is None or (own and own.length > 1):
        return own
    head = own.head if own else mask
    predictions = list[np.ndarray]()

    def stalks_at(spot: complex) -> list[Stalk]:
        readings = probe.at(spot)
        predictions.extend(prediction for prediction, _ in readings)
        wholes = ((_with_stem(mask, prediction, spot), score) for prediction, score in readings)
        stalks = (_divided(image, whole, grip, toward, score, head) for whole, score in wholes if whole is not None)
        return [stalk for stalk in stalks if stalk and stalk.bulk < BULKIEST]

    found = [stalk for spot in leads_from(image, head, toward, plumb) for stalk in stalks_at(spot)]
    # A lead is often on a stem's edge. Asked again in its middle, the segmenter is surer, and gives its whole width.
    for stalk in sorted(found, key=lambda stalk: -_worth(stalk, toward))[:2]:
        found += stalks_at(_middle(stalk))
    best = max((one for one in found if one.confidence > FAINTEST), key=lambda one: _worth(one, toward), default=None)
    if best is None:
        return own
    stem = best.whole & ~head
    plants = [
        prediction
        for prediction in predictions
        if fraction_inside(stem, prediction) > 0.6 and area(prediction) < 4 * area(best.whole)
    ]
    leafy = [_divided(image, joined_to(one | best.whole, head), grip, toward, known_head=head) for one in plants]
    alike = [one.whole for one in leafy if one and abs(one.base - best.base) < 0.25 * abs(best.base - best.neck)]
    return replace(best, leaves=close_gaps(np.any([stem, *alike], axis=0) & ~head, round(radius_of(head) / 25)))


def _middle(stalk: Stalk) -> complex:
    depth = inner_distance(stem := close_gaps(stalk.whole & ~stalk.head, round(radius_of(stalk.head) / 8)))
    positions = positions_in(stem)
    return complex(positions[(depth[stem] - 0.1 * np.abs(positions - (stalk.base + stalk.neck) / 2)).argmax()])


def _with_stem(mask: np.ndarray, prediction: np.ndarray, spot: complex) -> np.ndarray | None:
    """The mask, joined to the piece of a guess at a spot. None if that is far off, huge, or a pole that runs past."""
    stem = joined_to(prediction & ~dilate(mask, 1), _around(spot, mask))
    centre = centre_of(mask)
    radius = radius_of(mask)
    if not 0 < area(stem) < 4 * area(mask) or (gap := distance_from(stem)[mask].min()) > 0.3 * radius + 2:
        return None
    back = -np.exp(1j * np.angle(spot - centre))
    if (
        np.real((positions_in(prediction) - centre) / back).max()
        > np.real((positions_in(mask) - centre) / back).max() + radius / 2
    ):
        return None
    return mask | stem | (dilate(stem, int(gap) + 1) & dilate(mask, int(gap) + 1))


def with_its_head(mask: np.ndarray, probe: Probe) -> np.ndarray:
    """A mask that holds only a stem, with the bloom at its top."""
    positions = positions_in(mask)
    centre = centre_of(mask)
    length = np.abs(positions - centre).max()
    if inner_distance(mask).max() > 0.15 * length:
        return mask
    tip = complex(positions[np.imag(positions).argmin()])
    spot = tip + 0.2 * (tip - centre)
    readings = probe.at(spot) if is_in_frame(spot, mask) else []
    heads = [prediction for prediction, score in readings if score > 0.4 and area(prediction) < 4 * length**2]
    head = max((one for one in heads if (dilate(one, 3) & mask).any()), key=area, default=mask)
    return mask | head | (dilate(head, 2) & dilate(mask, 2))


def is_rooted(image: np.ndarray, stalk: Stalk) -> bool:
    """Whether its stem leaves the frame or goes into something, and does not end in the open as a leg does."""
    way = np.exp(1j * np.angle(stalk.base - stalk.neck))
    height = len(image)
    beyond = stalk.base + way * (np.arange(4, 0.03 * height + 5) + 1j * np.arange(-5, 6)[:, None])
    if not is_in_frame(beyond[5, -1], image):
        return True
    stem = stalk.whole & ~stalk.head & disc(image.shape, (stalk.base.real, stalk.base.imag), 0.08 * height)
    beside = np.median(image[dilate(stem, 8) & ~dilate(stalk.whole, 3)], axis=0)
    return bool((np.abs(sampled(image, beyond) - beside).max(-1) > UNLIKE).mean() > 0.6)


def base_of(image: np.ndarray, mask: np.ndarray, head: complex, toward: complex) -> complex:
    """Its far end: best where the frame cuts it or it meets something, since a leaf's tip ends in the open."""
    if cuts := [complex(cut.mean()) for cut in cuts_of(mask)]:
        return max(cuts, key=lambda cut: ((cut - head) / toward).real)
    beside = dilate(mask, 7) & ~dilate(mask, 2)
    positions = positions_in(mask)
    unlike = beside.copy()
    unlike[beside] = np.abs(image[beside] - np.median(image[beside], axis=0)).max(-1) > UNLIKE
    meets = cv2.blur(unlike.astype(np.float32), (15, 15)) / (cv2.blur(beside.astype(np.float32), (15, 15)) + 0.1)
    arms = (positions - head) / toward
    reach = np.real(arms) - 0.5 * np.abs(np.imag(arms))
    best = positions[(reach + 0.5 * np.abs(arms) * meets[mask]).argmax()]
    return complex(positions[np.abs(positions - best) < 4].mean())


def _divided(
    image: np.ndarray,
    mask: np.ndarray,
    grip: complex,
    toward: complex,
    confidence: float = 1.0,
    known_head: np.ndarray | None = None,
) -> Stalk | None:
    """A mask as a head on a stem, if it is that."""
    depth = inner_distance(mask)
    if known_head is None:
        lumps = list(connected_components(depth > SLENDER * depth.max()))
        core = min(lumps, key=lambda lump: abs(nearest(positions_in(lump), grip) - grip))
    else:
        core = known_head & (depth > SLENDER * depth[known_head].max())
    thin = SLENDER * depth[core].max()
    head = mask & near_to(joined_to(depth > thin, core), 1.6 * thin + 1)
    if not (rest := mask & ~head).any():
        return None
    centre = centre_of(head)
    lumps = (depth > thin) & ~head
    base = base_of(image, rest, centre, toward)
    if lumps.any() and abs((foot := nearest(positions_in(lumps), base)) - base) < 2 * thin:
        vase = near_to(joined_to(lumps, _around(foot, mask)), 1.2 * thin + 1)
        mask = joined_to(mask & ~vase, head)
        if not (mouth := mask & ~head & dilate(vase, 2)).any():
            return None
        base = centre_of(mouth)
    stem = joined_to(mask & ~head, _around(base, mask))
    if not (joint := stem & dilate(head, 2)).any():
        return None
    stalk = Stalk(mask, head, base, centre_of(joint), confidence)
    return stalk if stalk.length > 0.6 and abs(base - stalk.neck) > 5 * np.quantile(depth[stem], 0.8) else None


def _worth(stalk: Stalk, toward: complex) -> float:
    """Long, sure, and the likely way."""
    arm = stalk.base - centre_of(stalk.head)
    likely = 1.2 + (arm / toward).real / abs(arm)
    return likely * min(stalk.length, 4) ** 0.7 * (0.1 + stalk.confidence)


def leads_from(image: np.ndarray, head: np.ndarray, toward: complex, plumb: bool) -> list[complex]:
    """Places just outside a head through which edges run away from it."""
    centre = centre_of(head)
    radius = radius_of(head)
    ways = np.exp(1j * np.radians(np.arange(0, 360, 2)))[:, None]
    steps = np.arange(3 * radius)
    rim = (steps * (sampled(head, centre + ways * steps) > 0.5)).max(1, keepdims=True)
    rays = centre + ways * (rim + 3 + np.linspace(0, radius, 24))
    rows, columns = near = window_around(head, round(radius) + 12)
    clear = np.maximum(edginess(slopes_of(image[near]), rays - complex(columns.start, rows.start), ways), -0.2).mean(1)
    is_below = np.imag(ways[:, 0]) > 0
    traces = np.where(np.abs(np.real(ways[:, 0])) < 0.5, clear, 0)
    is_promising = np.where(is_below, traces[is_below].max(), traces[~is_below].max()) > TRACE
    # A stem has two sides, and its middle lies between them.
    clear = cv2.GaussianBlur(np.tile(clear, 3)[None], (0, 0), 2.5)[0, len(clear) : 2 * len(clear)]
    clear = (clear + 0.2) * (1.5 + np.real(ways[:, 0] / toward))
    peaks = np.flatnonzero((clear >= np.roll(clear, 1)) & (clear > np.roll(clear, -1)))
    peaks = peaks[np.abs(np.real(ways[peaks, 0])) < (0.5 if plumb else 2)]
    likeliest = np.real(ways[:, 0] / toward).argmax()
    ranked = dict.fromkeys([likeliest, *peaks[np.argsort(-clear[peaks])]])
    spots = {ray: complex(rays[ray, 10]) for ray in ranked}
    seen = [ray for ray, spot in spots.items() if is_in_frame(spot, head)]
    return [spots[ray] for ray in seen[: 3 if plumb else PROBES] if is_promising[ray] or not plumb]


def _around(position: complex, like: np.ndarray) -> np.ndarray:
    return disc(like.shape, (position.real, position.imag), 5)


def with_pendants(mask: np.ndarray, grip: complex, probe: Probe) -> np.ndarray:
    """With the legs, clapper or tassel below it. What ends in the air can hang from nothing else."""
    left, top, right, bottom = bounding_box(mask)
    whole = mask
    for wider, lower in [(0.15, 0.4), (0.25, 0.7), (0.35, 1.0)]:
        aside = wider * (right - left)
        floor = min(bottom + lower * (bottom - top), len(mask) - 1)
        prediction, score = probe.in_box((left - aside, top - 3, right + aside, floor), grip)
        if score > SURE_PENDANT and fraction_inside(mask, prediction) > 0.9 and area(prediction) < 2.5 * area(mask):
            ending = [
                one for one in connected_components(prediction & ~mask, 20) if bounding_box(one)[3] < len(mask) - 3
            ]
            whole = np.any([whole, *ending], axis=0)
            whole &= joined_to(dilate(whole, 5), mask)
    positions = positions_in(whole)
    below = complex(positions[np.imag(positions) > np.imag(positions).max() - 3].mean()) + 5j
    for prediction, score in probe.at(below) if below.imag < len(mask) else []:
        if score > 0.5 and 0 < area(prediction) < 0.15 * area(whole) and bounding_box(prediction)[3] < len(mask) - 3:
            whole = joined_to(whole | prediction | (dilate(prediction, 2) & dilate(whole, 2)), mask)
    return whole


def thread_of(image: np.ndarray, mask: np.ndarray, toward: complex, spread: float) -> tuple[np.ndarray, complex] | None:
    """A straight thread too thin for the segmenter, within `spread` degrees of a direction: its mask and far end."""
    fan = np.angle(toward) + np.radians(np.arange(-spread, spread, 0.3))
    if not (found := string_from(image, mask, fan)):
        return None
    band, (_, far) = found
    beside = dilate(band, 10) & ~dilate(band, 2) & ~dilate(mask, 4)
    if not beside.any() or np.quantile(steepness(image, 1)[beside], 0.7) > PLAIN:
        return None
    return band & erode(band | mask, 1), far


def is_in_the_air(image: np.ndarray, mask: np.ndarray) -> bool:
    """Whether all is plain beneath it. Otherwise it may stand on something, with a seam of the wall behind it."""
    left, top, right, bottom = bounding_box(mask)
    beneath = steepness(image, 1)[bottom + 4 : bottom + 4 + (bottom - top) // 2, left:right]
    return beneath.size > 0 and bool(np.quantile(beneath, 0.97) < PLAIN)


def hangs_in_clutter(image: np.ndarray, mask: np.ndarray, probe: Probe) -> bool:
    """Whether it is upright, with the same clutter beneath it as above and no one surface to stand on.

    So is an ornament in a tree, or one lantern of many, whose thread cannot be told from the rest.
    """
    left, top, right, bottom = bounding_box(mask)
    reach = (bottom - top) // 2
    around = dilate(mask, reach) & ~dilate(mask, 4)
    # What fills the frame is the subject of a close-up, with too little above it to tell by.
    if bottom - top < 0.9 * (right - left) or top < reach or runs_out(mask) or probe.label_of(mask, certain=True):
        return False
    if not around.any() or np.quantile(steepness(image, 2)[around], 0.75) < 2 * PLAIN:
        return False
    above, beneath = (
        box_mask(mask.shape, (left - reach / 2, row, right + reach / 2, row + reach)) for row in (top - reach, bottom)
    )
    coherence = probe.affinity_of(beneath, beneath)
    return coherence < ONE_SURFACE and probe.affinity_of(above, beneath) > 0.15 * coherence
