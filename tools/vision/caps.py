"""Giving a ball back a cap of another colour, which a segmenter often takes for a thing of its own."""

import cv2
import numpy as np

from .masks import area, contours_of, disc, grown, pieces_of, reached, share_in, window_around

MOST = 0.62
"""The share of a disc, and of its rim, that a mask must hold."""
ALIKE = 45
"""The distance in colour within which a cap and what lies beyond it are one surface."""


def with_caps(picture: np.ndarray, masks: list[np.ndarray], others: list[np.ndarray]) -> list[np.ndarray]:
    """Each mask that is most of a disc gets the rest, if that is in no mask and ends where the disc does."""
    masks, taken = [mask.copy() for mask in masks], np.any([*masks, *others], axis=0)
    for mask in filter(np.any, masks):
        near = window_around(mask, round(np.sqrt(area(mask)) / 2) + 5)
        for cap in _caps(picture[near], mask[near], taken[near]):
            mask[near] |= cap
            taken[near] |= cap
    return masks


def _caps(picture: np.ndarray, mask: np.ndarray, taken: np.ndarray) -> list[np.ndarray]:
    (x, y), radius = cv2.minEnclosingCircle(contours_of(mask)[0])
    whole, slack = disc(mask.shape, (round(x), round(y)), radius), 1 + round(radius / 12)
    rim = whole & grown(~whole, 1)
    if radius < 6 or min(share_in(whole, mask), share_in(rim, grown(mask, slack))) < MOST:
        return []
    free, caps = whole & ~taken, []
    for core in pieces_of(~grown(~free, slack), 0.01 * area(whole)):
        cap = grown(core, slack + 1) & free
        unlike = _difference(picture, core)
        beyond = grown(cap, 2 * slack + 1) & ~grown(whole, slack) & ~grown(taken, 1)
        # The ground behind a dent, and a thing in front of the ball, both run on.
        if beyond.any() and share_in(beyond, unlike < ALIKE) < 0.15:
            # The disc was drawn round the mask alone, so the cap reaches a little beyond it.
            fringe = (unlike < _difference(picture, beyond)) & grown(cap, 2 * slack) & ~taken
            caps.append(reached((cap | fringe).astype(np.uint8), core) > 0)
    return caps


def _difference(picture: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Of each pixel from the usual colour in `sample`."""
    return np.linalg.norm(picture - np.median(picture[sample], axis=0), axis=-1)
