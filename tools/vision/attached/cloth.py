"""All of a piece of cloth."""

import numpy as np

from ..masks import area, grown, main_piece, seamless
from ..segmentation.outlines import is_background
from .places import centre_of, places_in
from .probes import Probe

MOST_STRIPES = 13
IN_STEP = 0.15
"""How far the ends of two stripes may lie apart, as a share of their length."""


def with_its_stripes(mask: np.ndarray, probe: Probe) -> np.ndarray:
    """A click takes like shapes side by side for separate things, as stacked blocks are. On a flag they are one."""
    places, centre, whole = places_in(mask), centre_of(mask), mask
    along = np.exp(0.5j * np.angle(np.mean((places - centre) ** 2)))
    for across in (1j * along, -1j * along):
        stripe = mask
        for _ in range(MOST_STRIPES):
            if (stripe := _next_stripe(stripe, whole, across, probe)) is None:
                break
            whole = whole | stripe
    return mask if whole is mask else seamless(whole, 3)


def _next_stripe(stripe: np.ndarray, taken: np.ndarray, across: complex, probe: Probe) -> np.ndarray | None:
    """What borders it from end to end on one side, and goes no further."""
    centre = centre_of(stripe)

    def ends(mask: np.ndarray) -> np.ndarray:
        return np.quantile(np.imag((places_in(mask) - centre) / across), (0.02, 0.98))

    length, turned = np.ptp(ends(stripe)), (places_in(stripe) - centre) / across
    edge = np.real(turned[np.abs(np.imag(turned)) < 0.05 * length + 1]).max(initial=0)
    spot = centre + across * (edge + 3 + 0.3 * area(stripe) / (length + 1))
    if not (0 <= spot.real < stripe.shape[1] and 0 <= spot.imag < len(stripe)):
        return None
    for guess, score in sorted(probe.at(spot), key=lambda reading: -reading[1]):
        new = main_piece(guess & ~grown(taken, 1))
        if score > 0.3 and (border := new & grown(stripe, 4)).any() and not is_background(guess):
            in_step = max(np.abs(ends(part) - ends(stripe)).max() for part in (new, border)) < IN_STEP * length
            if in_step and area(new) > 0.3 * area(stripe):
                return new
    return None
