"""The string, rod or spring that holds an object: finding it, and taking it out of the image."""

import cv2
import numpy as np

from ..edges import DISTINCT, sampled
from ..masks import centre_of, dilate, radius_of, strongest_channel, window_around
from .extraction import difference_matte
from .inpaint import inpaint
from .matte import Matte

MIDDLE = 0.5 + 0.5j
"""Of a pixel."""
THICKEST = 0.05
"""In frame heights."""
NARROWEST = 8
"""Pixels, however small the frame."""
FAINTEST = 8
"""Levels by which a string must differ from both its sides."""


def untied(
    image: np.ndarray, mask: np.ndarray, angles: np.ndarray
) -> tuple[np.ndarray, Matte, tuple[complex, complex]] | None:
    """The image without the string that leaves `mask` at one of `angles`, that string, and its near and far end.

    The string is RGBA, and gives the image when it is laid back on.
    """
    if not (found := string_from(image, mask, angles)):
        return None
    hole, ends = found
    empty = np.where(hole[..., None], inpaint(image, hole | dilate(mask, 3), 0), image)
    return empty, difference_matte(image, empty, window_around(hole, 1)), ends


def string_from(
    image: np.ndarray, mask: np.ndarray, angles: np.ndarray
) -> tuple[np.ndarray, tuple[complex, complex]] | None:
    """A band around the string that leaves `mask` at one of `angles`, and its near and far end."""
    if not (ends := _line_from(image, mask, angles)):
        return None
    near, far = ends
    widest = max(round(THICKEST * len(mask)), NARROWEST)
    way = (far - near) / abs(far - near)
    length, left, right = _extent(image, near, far, widest)
    positions = (np.add.outer(1j * np.arange(mask.shape[0]), np.arange(mask.shape[1])) - near) / way
    along = np.real(positions)
    aside = np.imag(positions)
    far = near + way * length
    off_frame = widest * (min(far.real, far.imag, mask.shape[1] - far.real) < 3)
    hole = (along > -widest / 2) & (along < length + 1 + off_frame) & (aside > -left) & (aside < right) & ~mask
    return hole, (near, far)


def _line_from(image: np.ndarray, mask: np.ndarray, angles: np.ndarray) -> tuple[complex, complex] | None:
    """The near and far end, in pixels, of the longest thin straight line that leaves `mask` at one of `angles`."""
    centre = centre_of(mask) - MIDDLE
    reach = np.arange(np.hypot(*mask.shape))
    rays = centre + np.exp(1j * angles)[:, None] * reach
    steep = abs(np.tan(angles)) > 0.5
    across = np.ones((1, round(THICKEST * len(mask) / 2) * 2 + 1))
    ridge = np.zeros(rays.shape)
    usual = 0.0
    for chosen, kernel in [(~steep, across.T), (steep, across)]:
        if chosen.any():
            ridge[chosen] = sampled(ridges := _ridges(image, kernel), rays[chosen] + MIDDLE)
            usual = np.median(ridges[::3, ::3])
    starts = (reach * (sampled(mask, rays + MIDDLE) > 0.5)).max(1, keepdims=True)
    # A place on a line earns 1 and any other costs 2, so a short break, as at a hook, does not end it.
    earned = np.clip(3 * ridge / (FAINTEST + 3 * usual) - 2, -2, 1 + ridge / 2000)
    totals = np.cumsum(earned * (reach > starts), axis=1)
    ray, end = np.unravel_index(totals.argmax(), totals.shape)
    if totals[ray, end] < max(0.7 * radius_of(mask), 0.04 * len(mask), NARROWEST):
        return None
    return complex(rays[ray, int(starts[ray, 0])]), complex(rays[ray, end])


def _extent(image: np.ndarray, near: complex, far: complex, widest: int) -> tuple[float, int, int]:
    """How far the string runs before it meets what it is tied to, and how far it reaches to each side."""
    length = abs(far - near)
    positions = near + (far - near) / length * (np.arange(length) + 1j * np.arange(-widest, widest + 1)[:, None])
    strip = sampled(image, positions + MIDDLE).astype(int)
    # Its sides are where the image stops changing, on the way out from its middle.
    change = np.quantile(abs(strip[3:] - strip[:-3]).max(-1), 0.6, axis=1)
    calm = change < max(0.2 * change.max(), 1.5 * change.min())
    left, right = (2 + int(np.append(side, True).argmax()) for side in (calm[: widest - 3][::-1], calm[widest + 1 :]))
    # A knob or a bar near its end shows on both sides at once.
    sides = strip[[widest - left, widest + right]]
    met = 5 + np.flatnonzero(abs(sides[:, 5:] - sides[:, :-5]).max(-1).min(0) > DISTINCT)
    return float(min(met[met > 0.8 * length], default=length)), left + 1, right + 1


def _ridges(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    soft = cv2.GaussianBlur(image, (0, 0), 0.7)
    light, dark = (
        strongest_channel(cv2.morphologyEx(soft, kind, kernel)) for kind in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)
    )
    return cv2.blur(np.maximum(light, dark), (3, 3)).astype(np.float32)
