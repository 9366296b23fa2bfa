"""What hangs from a hanging thing, and the thread that it hangs by."""

import numpy as np

from ..masks import area, box_of, grown, pieces_of, share_in
from ..matting.strings import string_from
from .places import joined_to, places_in, slopes_of
from .probes import Probe

SURE = 0.85
PLAIN = 3.0
"""Levels a pixel. Among twigs or leaves some line always leads away, so a thread is believed only against less."""


def with_pendants(mask: np.ndarray, grip: complex, probe: Probe) -> np.ndarray:
    """With the legs, clapper or tassel below it. What ends in the air can hang from nothing else."""
    (left, top, right, bottom), whole = box_of(mask), mask
    for wider, lower in [(0.15, 0.4), (0.25, 0.7), (0.35, 1.0)]:
        aside, floor = wider * (right - left), min(bottom + lower * (bottom - top), len(mask) - 1)
        guess, score = probe.in_box((left - aside, top - 3, right + aside, floor), grip)
        if score > SURE and share_in(mask, guess) > 0.9 and area(guess) < 2.5 * area(mask):
            ending = [one for one in pieces_of(guess & ~mask, 20) if box_of(one)[3] < len(mask) - 3]
            whole = np.any([whole, *ending], axis=0)
            whole &= joined_to(grown(whole, 5), mask)
    places = places_in(whole)
    below = complex(places[np.imag(places) > np.imag(places).max() - 3].mean()) + 5j
    for guess, score in probe.at(below) if below.imag < len(mask) else []:
        if score > 0.5 and 0 < area(guess) < 0.15 * area(whole) and box_of(guess)[3] < len(mask) - 3:
            whole = joined_to(whole | guess | (grown(guess, 2) & grown(whole, 2)), mask)
    return whole


def thread_of(
    picture: np.ndarray, mask: np.ndarray, toward: complex, spread: float
) -> tuple[np.ndarray, complex] | None:
    """A straight thread too thin for the segmenter, within `spread` degrees of a direction: its mask and far end."""
    fan = np.angle(toward) + np.radians(np.arange(-spread, spread, 0.3))
    if not (found := string_from(picture, mask, fan)):
        return None
    band, (_, far) = found
    beside = grown(band, 10) & ~grown(band, 2) & ~grown(mask, 4)
    if not beside.any() or np.quantile(np.linalg.norm(slopes_of(picture)[beside], axis=-1), 0.7) > PLAIN:
        return None
    return band & ~grown(~(band | mask), 1), far


def is_in_the_air(picture: np.ndarray, mask: np.ndarray) -> bool:
    """Whether all is plain beneath it. Otherwise it may stand on something, with a seam of the wall behind it."""
    left, top, right, bottom = box_of(mask)
    beneath = slopes_of(picture)[bottom + 4 : bottom + 4 + (bottom - top) // 2, left:right]
    return beneath.size > 0 and bool(np.quantile(np.linalg.norm(beneath, axis=-1), 0.97) < PLAIN)
