"""Round things: the circle that a mask is most of, and whether it is a ball or a disc."""

import cv2
import numpy as np

from ..motion.circles import circle_through, has_corners
from .masks import radius_of

Circle = tuple[float, float, float]
"""The centre's column and row, and the radius."""


def circle_of(mask: np.ndarray) -> Circle | None:
    """The circle that most of the outline follows, and that holds all the mask.

    The rest of it may be hidden by a neighbour or cut by the frame.
    """
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    # Specks do not count, but a second ball does.
    longest = max(map(len, contours))
    points = np.vstack([one for one in contours if len(one) > longest / 12]).reshape(-1, 2) @ [1, 1j]
    if len(points) < 24 or has_corners(points):
        return None

    def near(chosen: np.ndarray) -> np.ndarray:
        centre, radius = circle_through(points[chosen])
        return abs(abs(points - centre) - radius) < 0.6 + 0.035 * radius

    arcs = [np.roll(np.arange(len(points)), len(points) * n // 8)[: len(points) // 2] for n in range(8)]
    if (on := max(map(near, arcs), key=np.count_nonzero)).sum() < 3:
        return None
    centre, radius = circle_through(points[on])
    inside = abs(points - centre).max() < 1.25 * radius + 1
    # A few pixels of anything lie near a circle, so a small one must be more complete.
    if (
        near(on).mean() > np.clip(0.45 + 4.5 / radius, 0.55, 0.9)
        and inside
        and np.count_nonzero(mask) > 0.7 * np.pi * radius**2
    ):
        return centre.real, centre.imag, radius + 0.5
    return None


def balls_among(picture: np.ndarray, masks: list[np.ndarray]) -> list[bool]:
    """As `is_ball`, but many round things of one size are a set, and go by the majority."""
    balls, radii = np.array([is_ball(picture, mask) for mask in masks]), np.array([radius_of(mask) for mask in masks])
    compact = radii > [0.85 * cv2.minEnclosingCircle(cv2.findNonZero(mask.astype(np.uint8)))[1] for mask in masks]
    sets = (abs(np.log(radii / radii[:, None])) < 0.1) & compact & compact[:, None]
    return [
        bool(balls[alike].mean() > 0.5 if alike.sum() > 5 else ball) for ball, alike in zip(balls, sets, strict=True)
    ]


def is_ball(picture: np.ndarray, mask: np.ndarray) -> bool:
    """A ball is round and shaded. Wheels, plates, coins and pucks are evenly lit, or have a ring inside their rim."""
    if not (circle := circle_of(mask)):
        return False
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    polar = cv2.warpPolar(picture, (32, 96), circle[:2], circle[2], flags).astype(np.float32)
    steps = polar[:, 20:29] - polar[:, 17:26]
    # A ring is the same change of colour nearly all the way round, give or take a little perspective.
    if max(np.percentile(cv2.dilate(way, np.ones((1, 3))), 20, axis=0).max() for way in (steps, -steps)) > 30:
        return False
    light = np.log(polar.mean(-1) + 10)
    rim = np.median(light[:, 17:20].mean(1) - light[:, 26:29].mean(1))
    lopsided = np.median(abs(light[:48, 17:28] - light[48:, 17:28]))
    return bool(rim > 0.04 or lopsided > 0.12)
