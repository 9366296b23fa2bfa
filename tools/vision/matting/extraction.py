"""Layer extraction: objects and their shadows, matted so that putting them back gives the image."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...motion.curves import distance_to_segment
from ..edges import DISTINCT
from ..images import as_bytes
from ..masks import (
    Window,
    area,
    close_gaps,
    connected_components,
    contours_of,
    depth_in,
    dilate,
    distance_from,
    fraction_inside,
    inner_distance,
    joined_to,
    mean_channel,
    opened,
    positions_in,
    radius_of,
    rim_of,
    smoothed,
    strongest_channel,
    window_around,
)
from .inpaint import RIM, inpaint
from .matte import Matte, completed, continued, padded, trimmed
from .shadows import BLACK, FAINT, level_of, reflection_of, shadow_below, shadows_of

NOISE = 3
"""Levels of change too small to see."""
FRINGE = 8
"""Pixels."""
DOUBT = 30
"""Levels of contrast across an edge under which its mask says more of its opacity than its colours do."""


@dataclass(frozen=True)
class Lifted:
    cutout: Matte
    ground: Matte | None = None
    """What lies around the object and under its edge in the image, shadow and all, as RGBA."""
    shadow: Matte | None = None
    """The share of light that the object leaves on any ground, as grey."""
    floor: float | None = None
    """The y, from 0 to 1, of its shadow on a floor far below it."""
    reflection: Matte | None = None


@dataclass(frozen=True)
class ExcludedRegions:
    """What a person cut from the masks, so that it stays."""

    parts: list[np.ndarray]
    """For each mask, what is known to be cut from it."""
    doubtful: np.ndarray
    """Where more may have been."""
    pointed: np.ndarray
    """What was pointed at beside the objects. It stays, with any dark patch that it touches."""


def extract_layers(
    image: np.ndarray,
    masks: list[np.ndarray],
    side: bool,
    empty: np.ndarray | None = None,
    offcuts: ExcludedRegions | None = None,
    neighbours: np.ndarray | None = None,
) -> tuple[np.ndarray, list[Lifted]]:
    """The empty background, and each object's parts. `masks` run from back to front.

    `side` says that the view is from the side, and `empty` is an image of the scene without them.
    `neighbours` marks other objects, which are no shadows however dark they are.
    """
    # An offcut shares its object's shadow and would smear into the hole, so it is lifted too, and then put back.
    wholes = [mask | part for mask, part in zip(masks, offcuts.parts, strict=True)] if offcuts else masks
    moving = np.any(masks, axis=0)
    objects = np.any(wholes, axis=0)
    darkness, deep = shadows_of(image, wholes, empty, offcuts and offcuts.doubtful)
    kept = np.zeros(objects.shape, bool) if neighbours is None else neighbours
    if offcuts and offcuts.pointed.any():
        deep &= ~joined_to(deep, dilate(offcuts.pointed, 3))
        kept = kept | offcuts.pointed
    if kept.any():
        darkness *= ~kept[..., None]
        deep = opened(deep & ~kept, 1) if (deep & kept).any() else deep
    owner = _nearest(masks)
    crowded = [bool((dilate(mask, round(radius_of(mask) / 4)) & moving & ~mask).any()) for mask in masks]
    floors = {}
    for number, mask in enumerate(masks):
        if side and not crowded[number] and not deep[dilate(mask, RIM)].any():
            below = shadow_below(image, mask, objects)
            if floor := level_of(below):
                floors[number] = floor
                owner[below > mean_channel(darkness)] = number
                darkness = np.maximum(darkness, below[..., None])

    # A dark object's reflection was taken for its shadow, and goes along as that.
    reflections = [reflection_of(image, mask) & ~objects for mask in masks]
    reflections = [one & (fraction_inside(one, deep) < 0.5) for one in reflections]
    # What continues below a cut is the rest of the object, as a body is below a boxed head.
    reflections = [one & (not (offcuts and (one & offcuts.doubtful).any())) for one in reflections]
    for number, reflection in enumerate(reflections):
        owner[reflection] = number
    reflected = np.any(reflections, axis=0)

    lit = as_bytes((image + np.float32(BLACK)) * np.exp(darkness) - BLACK)
    rim = min(max(round(max(objects.shape) / 170), 2), RIM)
    _remove_halo(lit, objects, rim)
    removed = np.logical_or(objects, reflected)
    hole = _hole(lit, removed, rim, deep, mean_channel(darkness))
    hole &= ~kept | dilate(removed, rim)
    background = inpaint(lit, hole, 0) if empty is None else _pasted(lit, empty, hole)

    lost = np.log((_grey(background) + 1) / (_grey(image) + 1))
    lost = smoothed((lost * ~reflected)[..., None], ~dilate(objects, 1), 1)[..., 0].clip(0, 3)
    shaded = background * np.exp(-lost)[..., None]
    ground = image.copy()
    cutouts = [_peeled(ground, mask, objects & ~mask, shaded) for mask in reversed(masks)][::-1]
    if (staying := objects & ~moving).any():
        offcut = _peeled(image.copy(), staying, moving, image)
        alpha = offcut.pixels[..., 3:] / 255
        background[offcut.window] = as_bytes(alpha * offcut.pixels[..., :3] + (1 - alpha) * background[offcut.window])
    changed = dilate(hole | (strongest_channel(cv2.absdiff(image, background)) > 0), 1)
    return background, [
        Lifted(
            cutouts[number],
            _ground(ground, changed & (owner == number) | mask, radius_of(mask)),
            _shadow(lost, deep & (owner == number), mask, cutouts[number], side, crowded[number]),
            floors.get(number),
            _reflection(ground, background, reflections[number]),
        )
        for number, mask in enumerate(masks)
    ]


def cut_out(image: np.ndarray, mask: np.ndarray) -> Matte:
    """The object alone, as RGBA with a soft edge that holds none of the background's colour."""
    return _peeled(image.copy(), mask, np.zeros_like(mask), image)


def difference_matte(image: np.ndarray, empty: np.ndarray, window: Window, solid: np.ndarray | float = 0.0) -> Matte:
    """The RGBA that gives `image` when it is laid on `empty`. It is at least as opaque as `solid`, from 0 to 1."""
    difference = image[window] - empty[window].astype(np.float32)
    room = np.where(difference > 0, 255 - empty[window], empty[window]).clip(1, DISTINCT)
    alpha = np.ceil(255 * np.maximum(strongest_channel(abs(difference) / room), solid).clip(0, 1))[..., None]
    pixels = as_bytes(np.dstack([empty[window] + 255 * difference / np.maximum(alpha, 1), alpha]))
    return Matte(pixels, window)


def _nearest(masks: list[np.ndarray]) -> np.ndarray:
    """For each pixel, the number of the nearest mask."""
    numbers = np.full(masks[0].shape, -1, np.int16)
    for number, mask in enumerate(masks):
        numbers[mask] = number
    outside = (numbers < 0).view(np.uint8)
    _, seeds = cv2.distanceTransformWithLabels(outside, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return numbers[numbers >= 0][seeds - 1]


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _remove_halo(image: np.ndarray, objects: np.ndarray, rim: int) -> None:
    """Blur and sharpening tint the rings of pixels just beyond an object's `rim`, which would outline its hole."""
    near = window_around(objects, 3 * rim)
    rings = np.ceil(distance_from(objects[near]))
    if not (beyond := rings > 2 * rim).any():
        return
    excess = image[near] - smoothed(image[near], beyond, 1)
    for ring in (rings == distance for distance in range(rim + 1, 2 * rim + 1)):
        image[near][ring] = as_bytes(image[near][ring] - np.median(excess[ring], axis=0))


def _hole(lit: np.ndarray, objects: np.ndarray, rim: int, deep: np.ndarray, darkness: np.ndarray) -> np.ndarray:
    """All that cannot be kept: the objects with a rim, their deep or steep shadows, and the slits between."""
    shaded = darkness > 3 * FAINT
    hole = dilate(objects, rim) | dilate(objects, rim + 3) & shaded | dilate(deep, rim + 2 + round(radius_of(deep) / 8))
    for piece in connected_components(hole):
        near = window_around(piece, 2 * (reach := round(radius_of(piece) / 2) + 1))
        # A flat colour shows the least that is left of a shadow, and has no texture to lose.
        wider = distance_from(piece[near]) < reach
        if shaded[near][wider].any():
            hole[near] |= _flat_part(lit[near], ~dilate(hole[near], RIM), wider)
    return close_gaps(hole, rim)


def _flat_part(image: np.ndarray, known: np.ndarray, where: np.ndarray) -> np.ndarray:
    """`where` without its few marks and edges, if the rest of it is a flat colour; and else nothing."""
    detail = strongest_channel(abs(smoothed(image, known, 1) - smoothed(image, known, RIM)))
    judged = known & where
    if not judged.any() or np.median(detail[judged]) > 0.8:
        return np.zeros_like(where)
    unlike = strongest_channel(abs(image - np.median(image[judged], axis=0).astype(np.float32))) > DOUBT
    # What runs in from outside, such as a perch or the corner of a shelf, could not be made up again.
    scenery = joined_to(dilate(known & (unlike | (detail > 2 * NOISE)), 1), dilate(~where, RIM))
    return where & ~dilate(scenery, 2 * RIM)


def _pasted(image: np.ndarray, empty: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """`image` with the hole taken from `empty`, whose colours are shifted to leave no seam."""
    shift = smoothed(image - empty.astype(np.float32), dilate(hole, FRINGE) & ~hole, RIM)
    return np.where(hole[..., None], as_bytes(empty + shift), image)


def _peeled(image: np.ndarray, mask: np.ndarray, others: np.ndarray, behind: np.ndarray) -> Matte:
    """Take the object off `image`, leaving there just what gives the same colours when it is laid back on."""
    near = window_around(mask, RIM + 2)
    seen = image[near].astype(np.float32)
    depth = cv2.GaussianBlur(depth_in(mask[near]), (0, 0), 1)
    core = depth >= 1.5
    thin = mask[near] & ~dilate(core, 2)
    inner = smoothed(seen, core | thin, 1)
    outer = smoothed(seen, depth < -1.5, 1)
    contrast = mean_channel((inner - outer) ** 2)
    # Where the object is much like its surroundings, or meets another, the mask decides.
    doubt = np.where(dilate(others[near], 3), 255**2, DOUBT**2).astype(np.float32) / 3
    alpha = (mean_channel((seen - outer) * (inner - outer)) + doubt * np.clip(depth + 0.5, 0, 1)) / (contrast + doubt)
    # It is within a pixel or so of the mask's edge, and nearly clear or nearly opaque counts as wholly so.
    alpha = np.clip(alpha, np.clip(depth - 0.7, 0.6 * thin, 1), np.clip(depth + 1.7, mask[near], 1)) * ~others[near]
    alpha = (as_bytes(255 * (0.5 + (alpha - 0.5) / 0.8)) / np.float32(255))[..., None]

    # What the blend fails to explain is shared between the two, so that neither gets a rim.
    clear = 1 - alpha
    below = np.where(alpha < 1, outer, behind[near])
    unexplained = seen - alpha * inner - clear * below
    colour = as_bytes(inner + unexplained * alpha / (alpha**2 + clear**2))
    under = as_bytes(np.where(alpha < 1, (seen - alpha * colour) / np.maximum(clear, 1e-6), below))
    colour = np.where(alpha > 0, (seen - clear * under) / np.maximum(alpha, 1e-6), inner)
    image[near] = under
    return completed(Matte(as_bytes(np.dstack([colour, 255 * alpha])), near), mask)


def _ground(ground: np.ndarray, own: np.ndarray, radius: float) -> Matte:
    feather = 2 + round(radius / 5)
    near = window_around(own, feather)
    return Matte(np.dstack([ground[near], as_bytes(255 * (1 - distance_from(own[near]) / feather))]), near)


def _reflection(image: np.ndarray, background: np.ndarray, mask: np.ndarray) -> Matte | None:
    if not mask.any():
        return None
    matte = difference_matte(image, background, near := window_around(mask, RIM))
    matte.pixels[..., 3] = as_bytes(matte.pixels[..., 3] * (1 - distance_from(mask[near]) / RIM))
    return matte


def even_shadow(cutout: Matte, darkness: float = 0.25) -> Matte:
    """A shadow all round, as under a light overhead."""
    reach = max(0.7 * radius_of(cutout.pixels[..., 3] > 127), 1)
    wider = padded(cutout, round(reach))
    shade = darkness * np.clip(1 - distance_from(wider.pixels[..., 3] > 127) / reach, 0, 1) ** 2
    return Matte(as_bytes(255 * np.exp(-shade)), wider.window)


def _shadow(
    lost: np.ndarray, deep: np.ndarray, mask: np.ndarray, cutout: Matte, side: bool, crowded: bool
) -> Matte | None:
    """What is measured holds some of the ground's own pattern, and that must not travel."""
    radius = radius_of(mask)
    is_deep = area(deep) > 0.1 * area(mask)
    if side and (crowded or not is_deep):
        return None
    if crowded or (rim_of(mask).any() and not is_deep):
        # Its own shadow cannot be seen whole.
        return even_shadow(cutout, min(1.5 * float(np.quantile(lost[dilate(mask, RIM)], 0.75)), 1 / 3))
    if not is_deep and np.quantile(lost[dilate(mask, RIM) & ~mask], 0.75) < 3 * FAINT:
        # A few dark specks on its outline are what the mask missed of it.
        return None
    near = window_around(mask | deep & is_deep, round(2 * radius))
    if is_deep:
        around = np.clip(1.5 - 3 * distance_from(deep[near]) / radius, 0, 1)
        shade = cv2.blur(lost[near] * around, (1 + 2 * round(radius / 12), 3))
    else:
        around = np.clip(1.2 - distance_from(mask[near]) / radius, 0, 1)
        shade = cv2.stackBlur(lost[near], (2 * round(radius / 4) + 1,) * 2) * around
    # It fades toward the frame, or it would travel with a straight edge.
    shade *= np.minimum(inner_distance(np.ones(shade.shape, bool)) / (0.2 * radius), 1)
    light = as_bytes(255 * np.exp(-shade) + NOISE)
    return trimmed(Matte(light, near), light < 255) if light.min() < 255 else None


def taken_out(
    image: np.ndarray, mask: np.ndarray, pins: np.ndarray, door: bool, plate: np.ndarray | None
) -> tuple[np.ndarray, Matte]:
    """The image without the object, and the object, which gives the image when it is laid back on.

    `pins` are the ends of the line at which it is held. What is beside it there is what holds it, and is left whole.
    Behind a `door` that fills its rectangle is a dim room, and no more wall. A `plate` shows the scene empty.
    """
    empty = inpaint(image, mask, FRINGE) if plate is None else np.where(dilate(mask, FRINGE)[..., None], plate, image)
    # On a plain background, what differs from it just outside the mask is a tip or a hem that the mask missed.
    differs = strongest_channel(cv2.absdiff(image, empty)) > DOUBT / 2
    outer = dilate(mask, FRINGE) & ~dilate(mask, FRINGE - 3)
    odd, judged = (cv2.blur(part.astype(np.float32), (41,) * 2) for part in (differs & outer, outer))
    busy = odd > 0.15 * judged
    whole = joined_to(mask | (differs & ~busy), mask)
    fringe = dilate(mask, 2 * FRINGE)
    room = np.zeros(mask.shape)
    room[fringe] = 2 / 3 * distance_to_segment(positions_in(fringe), pins[0], pins[-1])
    margin = np.minimum(np.where(busy, 2, RIM + 1), room - 1)
    hole = mask | (distance_from(whole) <= margin) & (distance_from(mask) <= room)
    if door and plate is None and area(mask) > 0.85 * np.prod(cv2.minAreaRect(contours_of(mask)[0])[1]):
        empty = as_bytes(empty * (1 - 0.75 * np.minimum(distance_from(~mask) / 3, 1))[..., None])
    empty = np.where(hole[..., None], empty, image)
    window = window_around(hole, 1)
    solid = np.clip((distance_from(~mask[window]) - 1) / 1.5, 0, 1)
    return empty, continued(difference_matte(image, empty, window, solid), mask)


def soft_piece(image: np.ndarray, mask: np.ndarray) -> Matte:
    window = window_around(mask, 1)
    return Matte(np.dstack([image[window], as_bytes(255 * np.minimum(distance_from(~mask[window]) / 2, 1))]), window)
