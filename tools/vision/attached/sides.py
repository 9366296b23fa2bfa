"""The side by which a cloth is pinned, or a door is hung."""

import cv2
import numpy as np

from ..masks import contours_of, grown
from .places import centre_of, cuts_of, edginess, places_in, sampled, slopes_of

Side = tuple[complex, complex]


def pinned_side(picture: np.ndarray, mask: np.ndarray, wind: complex, pivot: complex | None) -> Side:
    """The side at the pivot. Without one: straight, on top or upwind, and best on a line or a pole that runs on."""
    hull = cv2.convexHull(np.vstack(contours_of(mask)))
    corners = cv2.approxPolyDP(hull, 0.012 * cv2.arcLength(hull, True), True)[:, 0] @ [1, 1j] + (0.5 + 0.5j)
    centre, slopes, near = centre_of(mask), slopes_of(picture), grown(mask, 4)
    size, sides = (
        np.sqrt(np.count_nonzero(mask)),
        list(zip(corners.tolist(), np.roll(corners, 1).tolist(), strict=True)),
    )
    cuts = np.concatenate([[np.inf], *cuts_of(mask)])

    def worth(side: Side) -> float:
        start, end = side
        line, length = np.linspace(start, end, 20), abs(end - start) + 1e-9
        if pivot is not None:
            return 0.15 * min(length, size) - float(np.abs(line - pivot).min())
        way = (end - start) / length
        outward = 1j * way * np.sign((((start + end) / 2 - centre) / way).imag)
        onward = np.linspace(4, 4 + 0.6 * size, 24) * way + 1j * way * np.arange(-6, 7)[:, None]
        runs_on = [edginess(slopes, beyond, way).mean(1).max() for beyond in (end + onward, start - onward)]
        cut = np.abs(cuts - line[10]).min() < 4
        placed = max(-outward.imag, -0.9 * (outward / wind).real * abs(wind))
        straight = float(sampled(near, line[None]).mean()) * min(length / size / 0.5, 1)
        return straight * (1 + placed + max(1.5 * max(runs_on), float(cut)))

    return max(sides, key=worth)


def hung_side(mask: np.ndarray, grip: complex) -> complex:
    """The middle of the side that is opposite a handle, or of where the frame cuts it."""
    cut = max((complex(cut.mean()) for cut in cuts_of(mask)), key=lambda cut: abs(cut - grip), default=grip)
    if abs(cut - grip) > 0.7 * np.abs(places_in(mask) - grip).max():
        return cut
    corners = cv2.boxPoints(cv2.minAreaRect(np.vstack(contours_of(mask)))) @ [1, 1j] + (0.5 + 0.5j)
    arms = (corners + np.roll(corners, 1)) / 2 - corners.mean()
    offsets = np.real((grip - corners.mean()) * np.conj(arms)) / np.maximum(np.abs(arms), 1) ** 2
    # A lever is held at an end, wherever across its width it is gripped.
    thin = np.abs(arms) < 0.25 * np.abs(arms).max()
    return complex(corners.mean() + arms[(offsets + 9 * thin).argmin()])
