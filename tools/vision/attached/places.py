"""What the finders share."""

import cv2
import numpy as np

from ..masks import contours_of, pieces_of


def places_in(mask: np.ndarray) -> np.ndarray:
    return np.argwhere(mask) @ [1j, 1] + (0.5 + 0.5j)


def centre_of(mask: np.ndarray) -> complex:
    return complex(places_in(mask).mean())


def nearest(places: np.ndarray, place: complex) -> complex:
    return complex(places[np.abs(places - place).argmin()])


def outline_places(mask: np.ndarray) -> np.ndarray:
    return np.vstack(contours_of(mask))[:, 0] @ [1, 1j] + (0.5 + 0.5j)


def sampled(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    """At a table of places; 0 outside the picture."""
    x, y = (np.real(places) - 0.5).astype(np.float32), (np.imag(places) - 0.5).astype(np.float32)
    return cv2.remap(picture.astype(np.float32, copy=False), x, y, cv2.INTER_LINEAR)


def joined_to(mask: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """The pieces of a mask that hold some of `seed`."""
    _, labels = cv2.connectedComponents(mask.astype(np.uint8))
    return np.isin(labels, np.unique(labels[seed & mask]))


def cuts_of(mask: np.ndarray) -> list[np.ndarray]:
    """The places of each stretch along which the frame cuts a mask, the longest first."""
    rim = mask.copy()
    rim[2:-2, 2:-2] = False
    return sorted((places_in(piece) for piece in pieces_of(rim, 2)), key=len, reverse=True)


def slopes_of(picture: np.ndarray, blur: float = 1.0) -> np.ndarray:
    """The gradient of whichever colour changes most, in levels a pixel, as two channels."""
    soft = cv2.GaussianBlur(picture, (0, 0), blur)
    across, down = (cv2.Scharr(soft, cv2.CV_32F, x, 1 - x, scale=1 / 32) for x in (1, 0))
    strongest = (across**2 + down**2).argmax(-1)[..., None]
    return np.concatenate([np.take_along_axis(one, strongest, -1) for one in (across, down)], axis=-1)


def edginess(slopes: np.ndarray, places: np.ndarray, ways: np.ndarray | complex) -> np.ndarray:
    """How clearly an edge runs through each place in its unit direction: up to 1, and negative if one crosses it."""
    slope = sampled(slopes, places) @ np.array([1, 1j]) / ways
    return (np.abs(np.imag(slope)) - 2 * np.abs(np.real(slope))) / (np.abs(slope) + 2)
