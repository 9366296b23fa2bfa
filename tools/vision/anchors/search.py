"""An object's anchor, for each kind of motion, and all that moves with it.

With no motion named, it is attached if its arrow is a push across the way to a base: the far end of a stem, a cord or
a thread, or where the frame cuts it. What stands on its base sways, and what hangs from it swings.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ...motion.curves import dot
from ..edges import steepness
from ..masks import (
    area,
    bounding_box,
    box_mask,
    centre_of,
    cuts_of,
    deepest,
    dilate,
    largest_component,
    nearest,
    positions_in,
    radius_of,
    runs_out,
    union,
    window_around,
)
from ..segmentation.detector import FLYING, SELF_PROPELLED
from ..segmentation.outlines import Probe
from .cloth import hung_side, pinned_side, softness_of, with_room
from .rotors import rotor_of, slant_of
from .stems import PLAIN, Stem, base_of, bears_its_head, is_same, stems_of, thread_of, wholes_of, with_free_end

DOWN, UP = 1j, -1j
PLUMB = 15
"""Degrees within which what hangs at rest is below its anchor. What stands may lean twice as far."""
POKE = 0.6
"""An arrow that is longer than this share of the way to an object's base carries the object off."""
NUDGE = 1.25
"""In the object's radii. So short a level arrow is as likely a push on what hangs as a slide."""
LONG_CUT, PLAIN_GAP = 0.4, 0.15
"""In a mask's radii: the length of a cut, and its distance from the frame, from which it catches the eye."""
ONE_SURFACE = 0.25
"""The affinity that the patches of a floor or a table have with each other."""
CLUTTER = 5
"""Levels a pixel."""
FRUIT = {"apple", "orange"}
HEAVIEST = 3
"""A head's weight, in its stem's."""


@dataclass(frozen=True)
class Subject:
    picture: np.ndarray
    mask: np.ndarray
    way: np.ndarray
    """From the point that is gripped to where it is pulled."""
    pivot: complex | None
    box: np.ndarray | None
    """A mask of where the user said that it is."""
    probe: Probe | None
    """None if the mask is to be taken as it is."""
    may_strike: bool = False
    """Whether there are loose objects that it could hit."""

    @property
    def grip(self) -> complex:
        return complex(self.way[0])

    @property
    def pull(self) -> complex:
        return complex(self.way[-1] - self.way[0])

    def stems(self, toward: complex, named: bool = True) -> list[Stem]:
        """A pivot only tells the side on which to look, so that what moves is the same wherever on the stem it is."""
        if self.pivot is not None and abs(np.angle((side := self.pivot - self.grip) / toward, deg=True)) > 3 * PLUMB:
            toward = np.exp(1j * np.angle(side))
        return stems_of(self.picture, self.mask, self.grip, toward, self.probe, named)

    def thread(self, toward: complex, spread: float) -> Stem | None:
        if self.pivot is None:
            return thread_of(self.picture, self.mask, toward, spread)
        return thread_of(self.picture, self.mask, self.pivot - centre_of(self.mask), PLUMB / 3)

    def widened(self) -> "Subject":
        """A click on something thin often gives only a piece of it: a flag's stripe, or half a ring."""
        if not self.probe or self.box is not None or deepest(self.mask)[1] > 0.6 * radius_of(self.mask):
            return self
        wholes = (one for one in wholes_of(self.mask, self.grip, self.probe) if area(one) > 1.2 * area(self.mask))
        return replace(self, mask=self.mask | next(wholes, self.mask))

    def short_of_the_pivot(self, mask: np.ndarray) -> np.ndarray:
        """The part of a mask on the grip's side of a given pivot."""
        kept = mask.copy()
        if self.pivot is not None:
            kept[mask] = dot(self.grip - self.pivot, positions_in(mask) - self.pivot) >= 0
        return kept

    def without_its_holder(self) -> "Subject":
        """A mask that lies mostly beyond a given pivot includes what it hangs from."""
        if not self.probe or self.pivot is None or self.pivot.imag >= self.grip.imag:
            return self
        hanging = self.short_of_the_pivot(self.mask)
        if not 0 < area(hanging) < area(self.mask) / 2:
            return self
        return replace(self, mask=largest_component(hanging, (self.grip.real, self.grip.imag)) & hanging)

    def is_poked(self, base: complex) -> bool:
        """Whether the arrow is straight, short beside the way to a base, and mostly across that way."""
        pull = self.pull / (self.grip - base or 1)
        return len(self.way) == 2 and abs(pull.real) < abs(pull.imag) and abs(pull) < POKE


@dataclass(frozen=True)
class FoundAnchor:
    motion: str
    mask: np.ndarray
    pivot: complex
    end: complex = 0j
    """The tip of a stem, or the other end of a pinned edge."""
    measures: dict[str, float] = field(default_factory=dict)


def find_anchor(motion: str | None, subject: Subject) -> FoundAnchor | None:
    """None for an object that moves freely. With no `motion`, an anchor is found only on strong evidence."""
    image = subject.picture
    mask = subject.mask
    pivot = subject.pivot
    probe = subject.probe
    match motion:
        case "sway":
            length = np.ptp(np.imag(positions_in(mask)))
            is_bare = deepest(mask)[1] < length / 12 and not stems_of(image, mask, subject.grip, DOWN, None)
            if probe and is_bare:
                subject = replace(subject, mask=with_free_end(mask, UP, length**2, probe))
            stems = (stem for stem in subject.stems(DOWN) if _may_bend(stem, subject))
            stem = next(stems, None) or (probe and subject.thread(DOWN, 40))
            return _swaying(subject, stem if stem and _reaches_below(stem) else None)
        case "pendulum":
            subject = subject.widened().without_its_holder()
            thread = subject.thread(UP, 75)
            # A fitted law cannot give way in a blow, but a body on its string can.
            if pivot is None and not (thread and subject.may_strike) and _spans_the_swing(subject, thread):
                return None
            stems = [stem for stem in subject.stems(UP) if pivot is not None or stem.lean(UP) < 2 * PLUMB]
            if thread:
                # A straight line may leave a chain early.
                stems.insert(int(bool(stems) and stems[0].length > thread.length), thread)
            return _hanging(subject, stems)
        case "hinge":
            return FoundAnchor(motion, mask, hung_side(mask, subject.grip) if pivot is None else pivot)
        case "spin":
            rotor, hub = rotor_of(mask, pivot, subject.box, probe)
            return FoundAnchor(motion, rotor, hub, measures=slant_of(rotor, hub))
        case "flutter":
            cloth = subject.widened().mask
            if probe and area(cloth) > area(mask):
                # A doubtful reading is ragged, and SAM's outline from its box is not.
                cloth = mask | probe.in_box(bounding_box(cloth), subject.grip)[0]
            return FoundAnchor(motion, cloth, *pinned_side(image, cloth, np.exp(1j * np.angle(subject.pull)), pivot))
        case "flow":
            region = with_room(image, mask) if probe else mask
            return FoundAnchor(motion, region, centre_of(mask), measures={"softness": softness_of(image, mask)})
    evident = probe and (_poked(subject, probe) or _on_a_cable(subject, probe))
    return evident or (None if pivot is None else find_anchor("hinge", subject))


def _may_bend(stem: Stem, subject: Subject) -> bool:
    """What leads away from the pivot, or lies level and along the arrow, is a blade of grass beside the object."""
    if subject.pivot is not None:
        return stem.lean(subject.pivot - centre_of(stem.head) or DOWN) < 4 * PLUMB
    return stem.lean(DOWN) < 4 * PLUMB or 2 * PLUMB < stem.lean(subject.pull or 1) < 180 - 2 * PLUMB


def _reaches_below(stem: Stem) -> bool:
    """An upright one that ends above its object's own foot is a leaf or a seam beside it."""
    return stem.lean(DOWN) > 4 * PLUMB or stem.base.imag > bounding_box(stem.head)[3]


def _swaying(subject: Subject, stem: Stem | None) -> FoundAnchor:
    mask = stem.whole if stem and subject.probe else subject.mask
    centre = centre_of(stem.head if stem else mask)
    base = stem.base if stem and subject.pivot is None else subject.pivot
    if stem and base is not None and ((stem.neck - base) / (centre - base)).real > 0.2:
        load = min(area(stem.head) / max(area(stem.shaft), 1), HEAVIEST)
        return FoundAnchor("sway", mask, base, stem.neck, {"load": load})
    if subject.probe and base is None and _is_a_head(mask):
        # Its stem is hidden, so it nods as one piece, on a neck just below it.
        neck = nearest(positions_in(mask), complex(centre.real, bounding_box(mask)[3]))
        return FoundAnchor("sway", mask, neck + 0.04 * len(mask) * DOWN, neck, {"load": HEAVIEST, "strain": 0})
    base = base_of(mask, centre, DOWN) if base is None else base
    way = np.exp(1j * np.angle(centre - base))
    return FoundAnchor("sway", mask, base, base + way * max(0.8 * np.real((positions_in(mask) - base) / way).max(), 2))


def _is_a_head(mask: np.ndarray) -> bool:
    """Compact, and narrow beneath. A bush or a jelly stands on a broad base."""
    widths = mask[mask.any(axis=1)].sum(axis=1)
    is_compact = deepest(mask)[1] > 2 / 3 * radius_of(mask)
    return bool(is_compact and widths[-1 - len(widths) // 20] < 0.6 * widths.max() and not runs_out(mask))


def _hanging(subject: Subject, stems: list[Stem]) -> FoundAnchor:
    """From the first of `stems`, and from its mirror image if there is one: a pendant has two halves of chain."""
    mask = subject.mask
    if subject.probe and not _is_in_clutter(subject.picture, mask):
        mask = with_free_end(mask, DOWN, area(mask) / 8, subject.probe)
    if not stems:
        # It hangs by a short hidden loop.
        _, top, _, bottom = bounding_box(subject.mask)
        pivot = complex(centre_of(subject.mask).real, top - 0.4 * (bottom - top))
    else:
        first = stems[0]
        mirrored = replace(first, base=first.base - 2 * first.arm.real)
        cords = [first, *[one for one in stems if is_same(mirrored, one) and not is_same(first, one)][:1]]
        mask = union([mask, *(subject.short_of_the_pivot(cord.shaft) for cord in cords)])
        has_both = abs(nearest(positions_in(mask), mirrored.base) - mirrored.base) < abs(first.arm) / 6
        pivot = (first.base + mirrored.base) / 2 if has_both else first.base
    return FoundAnchor("pendulum", mask, pivot if subject.pivot is None else subject.pivot)


def _spans_the_swing(subject: Subject, thread: Stem | None) -> bool:
    """Whether the arrow draws the whole swing of a bob that is held out, which the pendulum's law then fits."""
    if thread is None:
        return len(subject.way) > 2 or abs(subject.pull) > np.ptp(np.imag(positions_in(subject.mask)))
    return thread.lean(UP) > 2 / 3 * PLUMB and subject.pull.real / thread.arm.real > 1.2


def _poked(subject: Subject, probe: Probe) -> FoundAnchor | None:
    """The models are asked as late as can be, since most objects are free."""
    image = subject.picture
    mask = subject.mask
    # No base above or below it could be further than this.
    if subject.is_poked(subject.grip + max(subject.grip.imag, len(mask) - subject.grip.imag) * DOWN):
        thread = subject.thread(UP, PLUMB / 3) if _is_in_the_air(image, mask) else None
        if thread and thread.length > 2 and subject.is_poked(thread.base):
            return _hanging(subject, [thread])
        whole = None if probe.is_isolated(mask) else subject.widened()
        stems = [*whole.stems(DOWN, named=False), *whole.stems(UP, named=False)] if whole else []
        plumb = [stem for stem in stems if stem.lean(DOWN) < 2 * PLUMB or _may_hang_from(stem)]
        bearing = [stem for stem in plumb if subject.is_poked(stem.base) and bears_its_head(image, stem)]
        if whole and bearing and probe.label_of(mask) not in SELF_PROPELLED | FLYING:
            stem = max(bearing, key=lambda stem: stem.confidence * stem.length**2)
            return _swaying(whole, stem) if stem.arm.imag > 0 else _hanging(whole, [stem, *stems])
    # A ragged outline may break one cut into several.
    cuts = cuts_of(mask)
    is_cut_once = cuts and len(cuts[0]) > 2 * sum(map(len, cuts[1:]))
    if is_cut_once and subject.is_poked(base := complex(cuts[0].mean())):
        is_a_neck = max(len(cuts[0]) / 3, deepest(mask)[1]) < 0.3 * abs(subject.grip - base)
        if is_a_neck or bares_a_cut(mask, subject.way):
            # The arrow says where the head goes, so it bends there and stays.
            return replace(_swaying(replace(subject, probe=None), None), measures={"stays": 1.0})
    if is_a_nudge(mask, subject.way) and not subject.may_strike and hangs_in_clutter(image, mask, probe):
        return _hanging(subject, [])
    return None


def _may_hang_from(stem: Stem) -> bool:
    """With no room beneath its head, it is more likely a spire, a neck or a flue on something that stands."""
    _, top, _, bottom = bounding_box(stem.head)
    return stem.lean(UP) < PLUMB and len(stem.head) - bottom > 0.3 * (bottom - top)


def _on_a_cable(subject: Subject, probe: Probe) -> FoundAnchor | None:
    """It trails a cord that leaves the frame, and that is long enough."""
    if subject.pivot is not None or not runs_out(subject.mask):
        return None
    for cord in stems_of(subject.picture, subject.mask, subject.grip, DOWN, None):
        is_slack = np.abs(subject.way - cord.base).max() < 1.1 * abs(subject.grip - cord.base)
        if is_slack and cord.length > 3 and probe.label_of(subject.mask) not in SELF_PROPELLED:
            return FoundAnchor("bend", subject.mask, cord.base)
    return None


def _is_in_the_air(image: np.ndarray, mask: np.ndarray) -> bool:
    """Whether all is plain beneath it. Otherwise it may stand on something, with a seam of the wall behind it."""
    left, top, right, bottom = bounding_box(mask)
    beneath = image[bottom + 3 : bottom + 3 + (bottom - top) // 2, left:right]
    return beneath.size > 0 and bool(np.quantile(steepness(beneath, 1), 0.97) < PLAIN)


def _is_in_clutter(image: np.ndarray, mask: np.ndarray) -> bool:
    near = window_around(mask, round(radius_of(mask)))
    around = ~dilate(mask[near], 4)
    return bool(around.any() and np.quantile(steepness(image[near], 2)[around], 0.75) > CLUTTER)


def hangs_in_clutter(image: np.ndarray, mask: np.ndarray, probe: Probe) -> bool:
    """Whether it is upright, with the same clutter beneath it as above and no one surface to stand on.

    So is an ornament or an apple in a tree, or one lantern of many, whose thread cannot be told from the rest.
    """
    left, top, right, bottom = bounding_box(mask)
    reach = (bottom - top) // 2
    # What fills the frame is the subject of a close-up, with too little above it to tell by.
    if bottom - top < 0.9 * (right - left) or top < reach:
        return False
    if not _is_in_clutter(image, mask) or probe.label_of(mask, certain=True) not in {None, *FRUIT}:
        return False
    above, beneath = (
        box_mask(mask.shape, (left - reach / 2, row, right + reach / 2, row + reach)) for row in (top - reach, bottom)
    )
    coherence = probe.affinity_of(beneath, beneath)
    return coherence < ONE_SURFACE and probe.affinity_of(above, beneath) > coherence / 8


def is_a_nudge(mask: np.ndarray, way: np.ndarray) -> bool:
    pull = way[-1] - way[0]
    is_level = abs(pull.imag) < abs(pull.real) / 3
    return bool(len(way) == 2 and is_level and abs(pull) < NUDGE * radius_of(mask) and not cuts_of(mask))


def bares_a_cut(mask: np.ndarray, way: np.ndarray) -> bool:
    """Whether moving a mask along a way would show the straight edge at which the frame cuts it."""
    steps = way - way[0]
    radius = radius_of(mask)
    # SAM's masks may stop just short of the frame.
    rim = 2 + max(mask.shape) // 100
    edges = {1: mask[:, :rim].any(1), -1: mask[:, -rim:].any(1), 1j: mask[:rim].any(0), -1j: mask[-rim:].any(0)}
    return any(
        edge.sum() > LONG_CUT * radius and np.real(steps / inward).max() > PLAIN_GAP * radius
        for inward, edge in edges.items()
    )
