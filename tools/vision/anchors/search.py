"""An object's anchor, for each kind of motion, and all that moves with it."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..masks import (
    area,
    bounding_box,
    centre_of,
    cuts_of,
    deepest,
    inner_distance,
    nearest,
    positions_in,
    radius_of,
    runs_out,
)
from ..segmentation.detector import FLYING, SELF_PROPELLED
from ..segmentation.outlines import Probe
from .cloth import hung_side, pinned_side, softness_of, with_its_stripes, with_room
from .rotors import hub_of, rotor_of, slant_of
from .stems import (
    Stalk,
    base_of,
    hangs_in_clutter,
    is_in_the_air,
    is_rooted,
    stalk_of,
    thread_of,
    with_its_head,
    with_pendants,
)

LONG_CUT, PLAIN_GAP = 0.4, 0.15
"""In a mask's radii: the length of a cut, and its distance from the frame, from which it catches the eye."""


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


DOWN, UP = 1j, -1j
POKE = 0.6
"""An arrow that is longer than this share of the way to an object's base carries the object off."""
NUDGE = 1.25
"""In the object's radii. So short a level arrow is as likely a push on what hangs as a slide."""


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


@dataclass(frozen=True)
class FoundAnchor:
    motion: str
    mask: np.ndarray
    pivot: complex
    end: complex = 0j
    """The tip of a stem, or the other end of a pinned edge."""
    measures: dict[str, float] = field(default_factory=dict)


def find_anchor(motion: str | None, subject: Subject) -> FoundAnchor | None:
    """None for an object that moves freely. With no `motion`, a hold is found only on strong evidence."""
    mask = subject.mask
    pivot = subject.pivot
    match motion:
        case "sway":
            if subject.probe and not stalk_of(subject.picture, mask, subject.grip, DOWN, None):
                subject = replace(subject, mask=with_its_head(mask, subject.probe))
            return _swaying(subject, _stalk(subject, DOWN))
        case "pendulum":
            return _hanging(subject)
        case "hinge":
            return FoundAnchor(motion, mask, hung_side(mask, subject.grip) if pivot is None else pivot)
        case "spin":
            hub = hub_of(mask) if pivot is None else pivot
            rotor = rotor_of(mask, hub, subject.box, subject.probe) if subject.probe else mask
            return FoundAnchor(
                motion, rotor, hub, measures=dict(zip(("tilt", "long_axis"), slant_of(rotor, hub), strict=True))
            )
        case "flutter":
            if subject.probe and subject.box is None:
                mask = with_its_stripes(mask, subject.probe)
            return FoundAnchor(
                motion, mask, *pinned_side(subject.picture, mask, np.exp(1j * np.angle(subject.pull)), pivot)
            )
        case "flow":
            region = with_room(subject.picture, mask) if subject.probe else mask
            return FoundAnchor(
                motion, region, centre_of(mask), measures={"softness": softness_of(subject.picture, mask)}
            )
    return _evident(subject) or (None if pivot is None else find_anchor("hinge", subject))


def _stalk(subject: Subject, toward: complex, plumb: bool = False) -> Stalk | None:
    """A pivot only tells the side on which to look, so that what moves is the same wherever on the stem it is put."""
    if subject.pivot is not None and abs(np.angle((side := subject.pivot - subject.grip) / toward)) > np.pi / 4:
        toward = np.exp(1j * np.angle(side))
    return stalk_of(subject.picture, subject.mask, subject.grip, toward, subject.probe, plumb)


def _likely(subject: Subject, toward: complex, spread: float) -> tuple[complex, float]:
    """Which way its thread runs, and within how many degrees."""
    return (toward, spread) if subject.pivot is None else (subject.pivot - centre_of(subject.mask), 4)


def _swaying(subject: Subject, stalk: Stalk | None) -> FoundAnchor:
    mask = subject.mask
    base = subject.pivot
    if stalk:
        base = stalk.base if base is None else base
        load = min(area(stalk.head) / area(stalk.whole & ~stalk.head), 3)
        mask = stalk.whole | stalk.leaves if subject.probe else mask
        if ((stalk.neck - base) / (centre_of(stalk.head) - base)).real > 0.2:
            return FoundAnchor("sway", mask, base, stalk.neck, {"load": load})
    elif subject.probe and (thread := thread_of(subject.picture, mask, *_likely(subject, DOWN, 40))):
        neck = nearest(positions_in(thread[0]), centre_of(mask))
        return FoundAnchor("sway", mask | thread[0], thread[1] if base is None else base, neck, {"load": 3})
    elif subject.probe and base is None and _is_a_head(mask):
        # Its stem is hidden, so it nods as one piece, on a neck just below it.
        neck = nearest(positions_in(mask), complex(centre_of(mask).real, bounding_box(mask)[3]))
        return FoundAnchor("sway", mask, neck + 0.04 * len(mask) * DOWN, neck, {"load": 3, "strain": 0})
    base = base_of(subject.picture, mask, centre_of(mask), DOWN) if base is None else base
    way = np.exp(1j * np.angle(centre_of(stalk.head if stalk else mask) - base))
    return FoundAnchor("sway", mask, base, base + way * max(0.8 * np.real((positions_in(mask) - base) / way).max(), 2))


def _is_a_head(mask: np.ndarray) -> bool:
    """Compact, and narrow beneath. A bush or a jelly stands on a broad base."""
    _, top, _, bottom = bounding_box(mask)
    widths = mask.sum(axis=1)
    is_compact = deepest(mask)[1] > 0.7 * radius_of(mask)
    return bool(is_compact and widths[bottom - 1 - (bottom - top) // 20] < 0.6 * widths.max() and not runs_out(mask))


def _hanging(subject: Subject) -> FoundAnchor | None:
    """None where the arrow draws the whole swing of a bob that is held out, which the pendulum's law then fits."""
    pivot = subject.pivot
    centre = centre_of(subject.mask)
    thread = thread_of(subject.picture, subject.mask, *_likely(subject, UP, 75))
    # A fitted law cannot give way in a blow, but a body on its string can.
    if (
        pivot is None
        and not (thread and subject.may_strike)
        and _spans_the_swing(subject, thread and thread[1] - centre)
    ):
        return None
    positions = positions_in(subject.mask)
    # With nothing to be seen above it, it hangs by a short hidden loop.
    top = complex(centre.real, np.imag(positions).min() - 0.4 * np.ptp(np.imag(positions)))
    carrier = False
    if thread:
        carrier, top = thread
    elif (stalk := _stalk(subject, UP)) and (pivot is not None or _leans(stalk, UP) < 25):
        carrier = stalk.whole
        top = stalk.base
    mask = with_pendants(subject.mask, subject.grip, subject.probe) if subject.probe else subject.mask
    return FoundAnchor("pendulum", mask | carrier if subject.probe or thread else mask, top if pivot is None else pivot)


def _spans_the_swing(subject: Subject, string: complex | None) -> bool:
    if string is None:
        return len(subject.way) > 2 or abs(subject.pull) > np.ptp(np.imag(positions_in(subject.mask)))
    return abs(string.real) > 0.17 * abs(string) and subject.pull.real / string.real > 1.2


def _evident(subject: Subject) -> FoundAnchor | None:
    """A short push on what hangs, or across a long thin stem or a neck that the frame cuts; or a pull on a cable."""
    if not (probe := subject.probe):
        return None
    if len(subject.way) == 2:
        if poked := _poked_on_a_stem(subject, probe) or _poked_on_a_neck(subject):
            return poked
        is_idle = is_a_nudge(subject.mask, subject.way) and not subject.may_strike
        if is_idle and hangs_in_clutter(subject.picture, subject.mask, probe):
            return _hanging(subject)
    return _on_a_cable(subject, probe) if subject.pivot is None else None


def is_a_nudge(mask: np.ndarray, way: np.ndarray) -> bool:
    pull = way[-1] - way[0]
    is_level = abs(pull.imag) < 0.3 * abs(pull.real)
    return bool(len(way) == 2 and is_level and abs(pull) < NUDGE * radius_of(mask) and not cuts_of(mask))


def _on_a_cable(subject: Subject, probe: Probe) -> FoundAnchor | None:
    """It trails a cord that leaves the frame, and that is long enough. An upright one is a pole."""
    if not runs_out(subject.mask) or probe.label_of(subject.mask) in SELF_PROPELLED:
        return None
    cord = stalk_of(subject.picture, subject.mask, subject.grip, DOWN, None)
    if not cord or cord.length < 3 or runs_out(cord.head) or _leans(cord, DOWN) < 15:
        return None
    is_slack = np.abs(subject.way - cord.base).max() < 1.1 * abs(subject.grip - cord.base)
    return FoundAnchor("bend", subject.mask, cord.base) if is_slack else None


def _poked_on_a_stem(subject: Subject, probe: Probe) -> FoundAnchor | None:
    image = subject.picture
    mask = subject.mask
    grip = subject.grip
    radius = radius_of(subject.mask)
    furthest = grip + (len(mask) - grip.imag if grip.imag < len(mask) / 2 else -grip.imag) * 1j
    if not _pokes(subject, furthest, 0.6) or abs(subject.pull) > 5 * radius:
        return None
    thread = thread_of(image, mask, UP, 6)
    if thread and abs(thread[1] - grip) > 3 * radius and _pokes(subject, thread[1]) and is_in_the_air(image, mask):
        return FoundAnchor("pendulum", with_pendants(mask, grip, probe) | thread[0], thread[1])
    if probe.is_isolated(mask) or probe.label_of(mask) in SELF_PROPELLED | FLYING:
        return None
    stalks = [
        stalk
        for stalk in (_stalk(subject, toward, plumb=True) for toward in (DOWN, UP))
        if stalk and stalk.length > 1.5 and stalk.single and _pokes(subject, stalk.base) and is_rooted(image, stalk)
    ]
    if standing := [stalk for stalk in stalks if _leans(stalk, DOWN) < 30]:
        return _swaying(subject, standing[0])
    if not (cords := [stalk for stalk in stalks if _leans(stalk, UP) < 15]):
        return None
    # A pendant hangs by both halves of its chain.
    whole = np.any([with_pendants(mask, grip, probe), *(cord.whole for cord in cords)], axis=0)
    return FoundAnchor("pendulum", whole, complex(np.mean([cord.base for cord in cords])))


def _poked_on_a_neck(subject: Subject) -> FoundAnchor | None:
    """The arrow says where the head goes, so it bends there and stays."""
    if len(cuts := cuts_of(subject.mask)) != 1 or not _pokes(subject, base := complex(cuts[0].mean())):
        return None
    length = abs(subject.grip - base)
    slender = np.abs(cuts[0] - base).max() < 0.2 * length and inner_distance(subject.mask).max() < 0.3 * length
    if not (slender or bares_a_cut(subject.mask, subject.way)):
        return None
    return replace(_swaying(replace(subject, probe=None), None), measures={"stays": 1.0})


def _pokes(subject: Subject, base: complex, across: float = 0.7) -> bool:
    """Whether the pull is short beside the way to a base, and at least this share of it is across that way."""
    pull = subject.pull / (subject.grip - base or 1)
    return abs(pull) < POKE and abs(pull.imag) > across * abs(pull)


def _leans(stalk: Stalk, way: complex) -> float:
    """Degrees between a way and that from its head to its base."""
    return abs(float(np.angle((stalk.base - centre_of(stalk.head)) / way, deg=True)))
