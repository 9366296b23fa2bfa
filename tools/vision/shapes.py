"""Position, size, rotation and roundness, measured from masks."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..motion.physics.colliders import RING, circle_through, has_corners
from .edges import DISTINCT
from .masks import (
    area,
    bounding_box,
    connected_components,
    contours_of,
    dilate,
    disc,
    erode,
    fraction_inside,
    radius_of,
    union,
    window_around,
)

POLAR = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
HARMONICS = np.arange(1, 9)
ROUND = 0.05
"""A shape whose harmonics are weaker than this shows no turn."""
SAME_FORM = 0.8
"""Two shapes that agree less at every turn differ by more than a turn."""
Circle = tuple[float, float, float]
"""The centre's column and row, and the radius."""
MOST = 0.62
"""The share of a disc, and of its rim, that a mask must hold."""


@dataclass(frozen=True)
class Shape:
    x: float
    y: float
    """The centre, as fractions of the frame."""
    area: float
    """In pixels."""
    harmonics: list[float]
    """How its mass varies around the centre: Fourier terms, real and imaginary in turn, the same at any size."""


def shape_of(mask: np.ndarray) -> Shape:
    left, top, right, bottom = bounding_box(mask)
    part = mask[top:bottom, left:right].astype(np.uint8)
    height, width = mask.shape
    m = cv2.moments(part)
    step = max(1, min(part.shape) // 48)
    x, y = m["m10"] / m["m00"], m["m01"] / m["m00"]
    coarse = cv2.blur(np.pad(part, step).astype(np.float32), (step | 1, step | 1))[::step, ::step]
    rows, columns = np.nonzero(coarse)
    z = (columns - 1) * step - x + 1j * ((rows - 1) * step - y)
    weights = coarse[rows, columns] * abs(z) ** 2
    harmonics = np.exp(1j * np.outer(HARMONICS, np.angle(z))) @ weights / max(weights.sum(), 1)
    return Shape((left + x + 0.5) / width, (top + y + 0.5) / height, m["m00"], harmonics.view(float).round(4).tolist())


def turn_between(before: Shape, after: Shape) -> float:
    """The turn, in degrees clockwise, that lays one shape on the other: the smallest, if symmetry allows several.

    It is 0 for round shapes, and for a shape that has changed its form.
    """
    a, b = (np.array(shape.harmonics).view(complex) for shape in (before, after))
    if min(np.linalg.norm(a), np.linalg.norm(b)) < ROUND + 2 / min(before.area, after.area) ** 0.75:
        return 0.0
    turns = np.arange(-1800, 1800) / 10
    fits = np.real(np.exp(1j * np.outer(np.radians(turns), HARMONICS)) @ (a * b.conj()))
    fits /= np.linalg.norm(a) * np.linalg.norm(b)
    peaks = (fits >= np.roll(fits, 1)) & (fits >= np.roll(fits, -1)) & (fits > max(SAME_FORM, fits.max() - 0.015))
    return float(min(turns[peaks], key=abs, default=0.0))


def outline_of(mask: np.ndarray) -> list[tuple[float, float]]:
    """A polygon around the shape's centre, in frame heights."""
    contour = contours_of(mask, cv2.CHAIN_APPROX_NONE)[0]
    shape = shape_of(mask)
    height, width = mask.shape
    corners = cv2.approxPolyDP(contour, max(0.7, 0.004 * cv2.arcLength(contour, True)), True).reshape(-1, 2)
    around = (corners + 0.5 - (shape.x * width, shape.y * height)) / height
    return [(round(float(x), 4), round(float(y), 4)) for x, y in around]


def collider_outline(mask: np.ndarray, is_ball: bool = False) -> list[tuple[float, float]]:
    """A round object's is a circle of its area, since the true circles of balls that touch overlap in a photo."""
    if not ((circle := circle_of(mask)) or is_ball):
        return outline_of(mask)
    shape = shape_of(mask)
    height, width = mask.shape
    ring = np.sqrt(shape.area / np.pi) * RING
    if circle and shape.area < 0.82 * np.pi * circle[2] ** 2:  # Much of it is hidden, or outside the frame.
        column, row, radius = circle
        ring = complex(column + 0.5 - shape.x * width, row + 0.5 - shape.y * height) + radius * RING
    return [(round(point.real / height, 4), round(point.imag / height, 4)) for point in ring.tolist()]


def distance_to(mask: np.ndarray, point: tuple[float, float], within: float) -> float:
    """How far a point, in fractions of the frame, is from a mask: in frame heights, or infinity if beyond `within`."""
    height, width = mask.shape
    reach = within * len(mask) + 1
    x, y = point[0] * width, point[1] * height
    left, top, right, bottom = (max(0, int(edge)) for edge in (x - reach, y - reach, x + reach + 1, y + reach + 1))
    rows, columns = np.nonzero(mask[top:bottom, left:right])
    gaps = np.maximum(np.abs([columns + left + 0.5 - x, rows + top + 0.5 - y]) - 0.5, 0)
    distance = float(np.hypot(*gaps).min(initial=np.inf)) / height
    return distance if distance <= within else math.inf


def likeness(a: np.ndarray, b: np.ndarray, zoom: float = 1.0) -> float:
    """The best IoU of two shapes laid centre on centre, with `b` turned freely and scaled by up to `zoom`."""
    if not (a.any() and b.any()):
        return 0.0
    reach = 1.2 * max(*a[window_around(a, 0)].shape, *b[window_around(b, 0)].shape)
    a, b = _rays(a, reach), _rays(b, reach * np.clip(radius_of(b) / radius_of(a), 1 / zoom, zoom))
    # A rotation shifts the rays, so one correlation gives the overlap at each.
    radii = np.arange(a.shape[1])
    shared = np.fft.irfft((np.fft.rfft(a, axis=0).conj() * np.fft.rfft(b, axis=0)) @ radii, len(a))
    return float((shared / ((a * a + b * b).sum(0) @ radii - shared)).max())


def _rays(mask: np.ndarray, reach: float) -> np.ndarray:
    """The mask along rays from its centre: a row for each direction, clockwise."""
    part = mask[window_around(mask, 0)].astype(np.uint8)
    m = cv2.moments(part)
    return cv2.warpPolar(part.astype(np.float32), (96, 120), (m["m10"] / m["m00"], m["m01"] / m["m00"]), reach, POLAR)


def circle_of(mask: np.ndarray) -> Circle | None:
    """The circle that most of the outline follows, and that holds all the mask.

    The rest of it may be hidden by a neighbour or cut by the frame.
    """
    contours = contours_of(mask, cv2.CHAIN_APPROX_NONE)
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
    is_followed = near(on).mean() > np.clip(0.45 + 4.5 / radius, 0.55, 0.9)
    if is_followed and inside and area(mask) > 0.7 * np.pi * radius**2:
        return centre.real, centre.imag, radius + 0.5
    return None


def balls_among(image: np.ndarray, masks: list[np.ndarray]) -> list[bool]:
    """As `is_ball`, but many round objects of one size are a set, and go by the majority."""
    balls = np.array([is_ball(image, mask) for mask in masks])
    radii = np.array([radius_of(mask) for mask in masks])
    compact = radii > [0.85 * cv2.minEnclosingCircle(np.vstack(contours_of(mask)))[1] for mask in masks]
    sets = (abs(np.log(radii / radii[:, None])) < 0.1) & compact & compact[:, None]
    return [
        bool(balls[alike].mean() > 0.5 if alike.sum() > 5 else ball) for ball, alike in zip(balls, sets, strict=True)
    ]


def is_ball(image: np.ndarray, mask: np.ndarray) -> bool:
    """A ball is round and shaded. Wheels, plates, coins and pucks are evenly lit, or have a ring inside their rim."""
    if not (circle := circle_of(mask)):
        return False
    polar = cv2.warpPolar(image, (32, 96), circle[:2], circle[2], POLAR).astype(np.float32)
    steps = polar[:, 20:29] - polar[:, 17:26]
    # A ring is the same change of colour nearly all the way round, give or take a little perspective.
    if max(np.percentile(cv2.dilate(way, np.ones((1, 3))), 20, axis=0).max() for way in (steps, -steps)) > 30:
        return False
    light = np.log(polar.mean(-1) + 10)
    rim = np.median(light[:, 17:20].mean(1) - light[:, 26:29].mean(1))
    lopsided = np.median(abs(light[:48, 17:28] - light[48:, 17:28]))
    return bool(rim > 0.04 or lopsided > 0.12)


def with_caps(image: np.ndarray, masks: list[np.ndarray], others: list[np.ndarray]) -> list[np.ndarray]:
    """Each mask that is most of a disc gets the rest, if that is in no mask and ends where the disc does."""
    masks = [mask.copy() for mask in masks]
    taken = union([*masks, *others])
    for mask in filter(np.any, masks):
        centre, radius = cv2.minEnclosingCircle(contours_of(mask)[0])
        whole = disc(mask.shape, tuple(np.round(centre)), radius + 0.5)
        slack = 1 + round(radius / 12)
        rim = dilate(whole, 1) & ~whole
        if min(fraction_inside(whole, mask), fraction_inside(rim, dilate(mask, slack + 1))) < MOST:
            continue
        for core in connected_components(erode(whole & ~taken, slack), area(whole) / 100):
            beyond = image[dilate(core, 3 * slack + 2) & ~dilate(whole, slack) & ~dilate(taken, 1)]
            # The ground behind a dent, and an object in front of the ball, both run on.
            runs_on = np.linalg.norm(beyond - np.median(image[core], axis=0), axis=-1) < DISTINCT
            if runs_on.sum() < 0.15 * len(beyond):
                mask |= dilate(core, 3 * slack) & whole & ~taken
    return masks


def is_prone(mask: np.ndarray) -> bool:
    """Whether it is long and does not stand on end, as a fish or a pencil."""
    _, sides, _ = cv2.minAreaRect(np.vstack(contours_of(mask)))
    left, top, right, bottom = bounding_box(mask)
    return max(sides) > 3.5 * min(sides) and right - left > (bottom - top) / 2
