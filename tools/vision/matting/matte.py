"""A small image within a larger one, and what is made up of an object beyond the frame that cuts it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..images import size_of
from ..masks import Window, connected_components, distance_from, positions_in, radius_of, rim_of, window_around
from ..shapes import Circle, circle_of
from .inpaint import outpaint

STRAIGHT, ROUNDED = 0.15, 0.4
"""The most that is made up of an anchored object and of a free one, in frame heights."""


@dataclass(frozen=True)
class Matte:
    pixels: np.ndarray
    window: Window
    """Where it lies in the whole."""


def trimmed(matte: Matte, shown: np.ndarray) -> Matte:
    near = window_around(shown, 2)
    rows, columns = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(matte.window, near, strict=True))
    return Matte(matte.pixels[near], (rows, columns))


def padded(matte: Matte, pad: int) -> Matte:
    rows, columns = (slice(side.start - pad, side.stop + pad) for side in matte.window)
    return Matte(np.pad(matte.pixels, ((pad, pad), (pad, pad), (0, 0))), (rows, columns))


def continued(cutout: Matte, mask: np.ndarray, length: float = STRAIGHT) -> Matte:
    """Drawn straight on where the frame cuts it, so that no edge swings into view. A mirror would show it twice."""
    pads = [round(length * len(mask)) * bool(rim.any()) for rim in (mask[:2], mask[-2:], mask[:, :2], mask[:, -2:])]
    rows, columns = cutout.window
    window = np.s_[rows.start - pads[0] : rows.stop + pads[1], columns.start - pads[2] : columns.stop + pads[3]]
    return Matte(cv2.copyMakeBorder(cutout.pixels, *pads, borderType=cv2.BORDER_REPLICATE), window)


def within_its_circle(cutout: Matte, mask: np.ndarray, hub: complex) -> Matte:
    """What is made up of a rotor comes into view, and so may reach no further from its hub than the rest does."""
    rows, columns = np.ogrid[cutout.window]
    too_far = np.abs(columns + 1j * rows - hub) > np.abs(positions_in(mask) - hub).max()
    return Matte(cutout.pixels * ~(too_far & _beyond(cutout, mask))[..., None], cutout.window)


def completed(cutout: Matte, mask: np.ndarray) -> Matte:
    """A free object with the part that the frame hides, so that no straight cut slides into view."""
    if not rim_of(mask).any():
        return cutout
    whole = _half_turned(cutout, mask, circle) if (circle := circle_of(mask)) else _rounded_off(cutout, mask)
    return trimmed(whole, whole.pixels[..., 3] > 0)


def _half_turned(cutout: Matte, mask: np.ndarray, circle: Circle) -> Matte:
    """A round object gets its missing part from its other side."""
    whole = padded(cutout, round(circle[2]))
    rows, columns = whole.window
    half_turn = cv2.getRotationMatrix2D((circle[0] - columns.start, circle[1] - rows.start), 180, 1)
    turned = cv2.warpAffine(whole.pixels, half_turn, size_of(whole.pixels))
    return Matte(np.where(_beyond(whole, mask)[..., None], turned, whole.pixels), whole.window)


def _rounded_off(cutout: Matte, mask: np.ndarray) -> Matte:
    """Each cut gets half an ellipse of the object's own texture."""
    whole = continued(cutout, mask, ROUNDED)
    pixels = whole.pixels
    beyond = _beyond(whole, mask)
    away = distance_from(~beyond)
    depth = distance_from(pixels[..., 3] < 128).clip(max=len(mask))
    for cut in connected_components(beyond & (pixels[..., 3] > 0)):
        widest = max(depth[cut].max(), 1)
        reach = min(1.2 * widest, ROUNDED * len(mask) - 2) * np.sqrt(1 - (1 - depth[cut] / widest) ** 2)
        pixels[cut, 3] = pixels[cut, 3] * np.clip(reach - away[cut], 0, 1)
    wanted = beyond & (pixels[..., 3] > 0)
    near = window_around(wanted, 40 + round(radius_of(wanted)))
    known = (~beyond & (depth > 2))[near]
    if wanted.any() and known.any():
        pixels[near][..., :3] = outpaint(pixels[near][..., :3], known, wanted[near])
    return whole


def _beyond(matte: Matte, frame: np.ndarray) -> np.ndarray:
    rows, columns = np.ogrid[matte.window]
    return (rows < 0) | (rows >= frame.shape[0]) | (columns < 0) | (columns >= frame.shape[1])
