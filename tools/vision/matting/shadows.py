"""Finding cast shadows, as hollows in the image's brightness that reach an object's foot; and reflections.

A hollow is filled only to the level at which it would spill, so a dark wall or stripe that runs on is never lightened.
A shadow is given as darkness, the logarithm of the light that is lost.
"""

import cv2
import numpy as np

from ..edges import outline_in
from ..images import resized, size_of
from ..masks import (
    area,
    bounding_box,
    centre_of,
    connected_components,
    contours_of,
    dilate,
    distance_from,
    erode,
    fraction_inside,
    hull_of,
    inside,
    mean_channel,
    radius_of,
    reconstruct,
    smoothed,
    window_around,
)

NEAR, FAR = 1.5, 4.0
"""How far from its object a soft shadow and a deep one are looked for, in the object's radii."""
CELLS = 10
"""To a radius."""
BLACK = 10
"""Added before dividing by a colour, so that noise in the dark is not read as contrast."""
HUE = 0.1
"""The difference in log colour at which two grounds stop being the same."""
FAINT, DEEP = 0.008, 0.25
"""Less darkness than the first is the ground's own unevenness. Under more than the second, the ground is lost."""
EDGE = 0.25
"""The step in log colour, from one cell to the next, that no soft shadow makes."""
BUSY = 0.15
"""The share of edges in the ground from which a soft shadow cannot be told from its pattern, and hardly shows."""
SEEN = 0.05
"""The darkness from which a soft shadow shows."""
MIRRORED = 0.85
"""The correlation with an object's mirror image from which the ground reflects it. Stains and rocks reach 0.8."""


def shadows_of(
    image: np.ndarray, masks: list[np.ndarray], empty: np.ndarray | None, doubtful: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The darkness, in each colour, of the objects' soft shadows, and a mask of their deep ones.

    `empty` is the scene without the objects, if there is an image of it. A dark patch that reaches into
    `doubtful` may be a part that a person cut off to stay.
    """
    objects = np.any(masks, axis=0)
    size = size_of(image)
    radius = float(np.median([radius_of(mask) for mask in masks]))
    colours = _log(image, grid := _grid(image, radius))
    unshaded = None if empty is None else _log(empty, grid)
    reach = radius * grid[0] / size[0]

    # What the frame cuts may run on, so there a shadow must end sooner.
    covered = _cells(objects, grid)
    limits = np.pad(np.full(np.subtract(grid[::-1], 2), FAR), 1, constant_values=0.5)
    far = distance_from(covered) > limits * reach
    level = colours + _hollows(colours, covered, far) if unshaded is None else unshaded
    lost = cv2.resize(smoothed(level, ~covered, 0.5), size) - cv2.GaussianBlur(_log(image, size), (0, 0), 2)
    dark = _opened((_shade(lost) > DEEP) & ~dilate(objects, 1)) > 0
    deep = np.zeros_like(objects)
    for piece in connected_components(dark, radius**2 / 30):
        # A shadow on the ground lies flat, as a part that was cut from its object seldom does.
        _, _, width, height = cv2.boundingRect(piece.view(np.uint8))
        in_doubt = doubtful is not None and bool(doubtful[piece].any()) and width <= 5 * height
        if any(_casts(mask, piece) for mask in masks) and not _is_an_object(image, piece, objects, in_doubt):
            deep |= piece

    # A crowd darkens more ground than one of its members does.
    covered = _cells(objects | deep, grid)
    edges = _edges(colours := np.where(covered[..., None], smoothed(colours, ~covered, 0.5), colours))
    reach = max([reach, *map(radius_of, connected_components(covered))])
    far = distance_from(covered) > NEAR * reach
    # A stripe that runs on under the object drains through it. So would a line between tiles, were it not closed.
    grounds = colours, cv2.morphologyEx(colours, cv2.MORPH_CLOSE, np.ones((3, 3)))
    lost = np.max([_hollows(ground, edges, far) for ground in grounds], axis=0)
    lost *= reconstruct((~covered & ~edges).astype(np.uint8), far)[..., None]
    lost = lost if unshaded is None else (unshaded - colours) * ~far[..., None]
    if unshaded is None and fraction_inside(~far & ~dilate(covered, 2), edges) > BUSY:
        return np.zeros(image.shape, np.float32), deep
    lost = smoothed(np.dstack([lost, _shade(lost)]), ~covered & ~edges, 0.5)
    # A soft shadow is broad. What is narrow is a mark on the ground.
    depth = reconstruct(_opened(np.maximum(lost[..., 3] - FAINT, 0)), covered)
    tint = cv2.blur(lost[..., :3], (3, 3)).clip(0)
    darkness = tint * (cv2.GaussianBlur(depth, (0, 0), 0.5) / np.maximum(mean_channel(tint), FAINT))[..., None]
    return cv2.resize(darkness, size), deep


def shadow_below(image: np.ndarray, mask: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """The darkness of a soft patch on the floor under an object in the air; zero if there is none."""
    grid = _grid(image, radius_of(mask))
    left, top, right, bottom = bounding_box(mask)
    x, y = np.meshgrid(*(np.linspace(0, side, cells) for side, cells in zip(size_of(image), grid, strict=True)))
    aside = abs(x - (left + right) / 2) / (right - left)
    low = y > bottom + (bottom - top) / CELLS
    colours = cv2.blur(_log(image, grid), (CELLS // 2, 1))
    # A floor's light and boards change with the row.
    levelled = colours - np.median(colours[:, aside[0] < FAR], axis=1, keepdims=True)
    lost = _hollows(levelled, _cells(objects, grid) | _edges(colours), (aside > 2) | ~low)
    depth = _shade(lost) * low
    patch = reconstruct(depth, depth == (depth * (aside < 1)).max())
    _, _, broad, tall = cv2.boundingRect((core := patch > patch.max() / 3).view(np.uint8))
    # A shadow on a floor is flat, oval and about as wide as its object. Anything else is an object that lies there.
    is_wide = 0.5 < broad * x[0, 1] / (right - left) < 3
    is_oval = 2 <= tall <= broad / 2.5 and area(core) > 0.6 * broad * tall
    # The floor's own pattern is blurred out. It also lets a hollow spill early, which leaves it too shallow.
    darkness = 1.5 * cv2.GaussianBlur(patch, (0, 0), 1)
    return cv2.resize(darkness * (is_wide and is_oval and 1.5 * patch.max() > SEEN), size_of(image))


def level_of(darkness: np.ndarray) -> float | None:
    """The y, from 0 to 1, of a shadow that `shadow_below` found."""
    return round((int(darkness.sum(1).argmax()) + 0.5) / len(darkness), 4) if darkness.any() else None


def casts_a_shadow(image: np.ndarray, mask: np.ndarray) -> bool:
    """At its foot, or on a floor below it."""
    darkness, deep = shadows_of(image, [mask], None)
    return bool(deep.any() or darkness.max() > SEEN or shadow_below(image, mask, mask).any())


def reflection_of(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A mask of an object's mirror image in the water or the polished floor that it stands on. Most are empty."""
    left, top, right, bottom = bounding_box(mask)
    reflection = np.zeros_like(mask)
    depth = min(bottom - top, len(mask) - bottom)
    columns = np.s_[max(2 * left - right, 0) : 2 * right - left]
    above = np.s_[bottom - depth : bottom, columns]
    below = np.s_[bottom : bottom + depth, columns]
    mirrored = mask[above][::-1]
    if area(mirrored) < 0.2 * area(mask):
        return reflection
    reflection[below] = mirrored
    ripple = radius_of(mask) / CELLS
    box = (1 + 2 * round(2 * ripple),) * 2
    core = erode(mirrored, round(2 * ripple))
    if core.any() and _is_in_a_mirror(cv2.blur(image[above], box)[::-1][core], cv2.blur(image[below], box)[core]):
        return dilate(reflection, 2) & ~mask
    # A reflection sets the ground off from the rest of its row as the object's own colours would.
    ground = np.median(image[below][:, ::3], axis=1, keepdims=True).astype(np.float32)
    seen = cv2.blur(image[below] - ground, box)
    expected = cv2.blur((image[above][::-1] - ground) * mirrored[..., None], box)
    agreement = mean_channel(seen * expected)
    agrees = 3 * agreement.sum() > MIRRORED * np.linalg.norm(seen) * np.linalg.norm(expected)
    if not agrees:
        return np.zeros_like(mask)
    # A like object below it agrees too, but is as sharp as it is.
    if outline_in(image, reflection).contrast > outline_in(image, mask).contrast / 2:
        return np.zeros_like(mask)
    shows = mean_channel(seen**2) > 0.1 * agreement[mirrored].mean()
    reflection[below] |= dilate(mirrored, round(3 * ripple)) & shows
    return reflection


def _is_in_a_mirror(own: np.ndarray, seen: np.ndarray) -> bool:
    """Whether pixels repeat an object's own, more dimly. A like object below it is as bright."""
    if np.log((own.mean() + BLACK) / (seen.mean() + BLACK)) < DEEP:
        return False
    pattern, repeated = (one.mean(1) - one.mean() for one in (own, seen))
    return bool(pattern @ repeated > MIRRORED * np.linalg.norm(pattern) * np.linalg.norm(repeated))


def _grid(image: np.ndarray, radius: float) -> tuple[int, int]:
    cell = max(radius / CELLS, max(size_of(image)) / 200, 1)
    return max(2, round(image.shape[1] / cell)), max(2, round(image.shape[0] / cell))


def _cells(mask: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    return cv2.resize(dilate(mask, 1).astype(np.float32), grid, interpolation=cv2.INTER_AREA) > 0


def _edges(colours: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, np.ones((2, 2))).max(-1) > EDGE


def _hollows(colours: np.ndarray, walls: np.ndarray, far: np.ndarray) -> np.ndarray:
    """In each colour, how far a cell must rise to spill over into `far`. Zero if `walls` shut it in."""
    depths = (colours.max() + 1 - colours) * ~walls[..., None]
    drained = reconstruct(depths, far[..., None])
    return (depths - drained) * (drained > 0)


def _opened(values: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(values.astype(np.float32), cv2.MORPH_OPEN, np.ones((3, 3)))


def _casts(mask: np.ndarray, piece: np.ndarray) -> bool:
    """Whether a dark patch is an object's shadow. In doubt it is not: better a shadow stays than an object goes."""
    left, top, right, bottom = bounding_box(mask)
    _, _, width, height = cv2.boundingRect(piece.view(np.uint8))
    if piece[-3:].any() and width < min((right - left) / 2, 1.5 * height):
        return False  # It is a post that the frame cuts.
    gap = 3 + round(radius_of(mask) / CELLS)
    near = window_around(mask, gap)
    contact = area(piece[near] & (distance_from(mask[near]) < gap)) / (gap - 2)
    # It comes out from under the object, lies low, and is not ragged, as the leaves or gravel in front of it are.
    if contact <= 0.5 * np.sqrt(area(piece)) or (lower := (centre_of(piece).imag - bottom) / (bottom - top)) < -0.3:
        return False
    return fraction_inside(hull_of(piece) & ~dilate(mask, 2), piece) > (0.8 if lower > 0.1 else 0.6)


def _is_an_object(image: np.ndarray, piece: np.ndarray, objects: np.ndarray, by_outline: bool) -> bool:
    """Whether a dark patch has a pattern of its own beside `objects`, or, `by_outline`, even just a sharp edge."""
    near = window_around(piece, 4)
    steps = cv2.morphologyEx(_log(image[near], size_of(piece[near])).mean(-1), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    solid = inside(contours_of(piece[near].copy()), steps.shape)
    judged = dilate(solid, 2) if by_outline else erode(solid, 4) & ~objects[:, near[1]].any(0)
    return area(judged & ~dilate(objects[near], 4) & (steps > 2 * EDGE)) > 0.12 * area(solid)


def _log(image: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """With a little grey mixed in, since the weak channel of a pure colour is only noise."""
    colours = resized(image.astype(np.float32), grid)
    return np.log(cv2.transform(colours, 0.76 * np.eye(3) + 0.08) + BLACK)


def _shade(lost: np.ndarray) -> np.ndarray:
    """The darkness, or zero where the hue changes. The deeper a shadow, the more the sky or the object may tint it."""
    depth = mean_channel(lost)
    tint = 3 * (mean_channel(lost * lost) - depth * depth)
    return depth * np.exp(-np.square(tint / np.square(HUE + 0.5 * depth.clip(0))))
