"""Lifting objects out of a picture, with their shadows, in such a way that putting them back gives the picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from .background import RIM, filled
from .regions import Window, as_bytes, depth_in, distance_from, grown, radius_of, smoothed, window_around
from .shadows import BLACK, shadow_below, shadows_of

NOISE = 3
"""Levels of change too small to see."""


@dataclass(frozen=True)
class Piece:
    """A small picture, and where it lies in the whole."""

    pixels: np.ndarray
    window: Window


@dataclass(frozen=True)
class Lifted:
    cutout: Piece
    ground: Piece
    """What lies around the object and under its edge in the picture, shadow and all, as RGBA."""
    shadow: Piece | None
    """The share of light that the object leaves on any ground, as grey."""


def lift(
    picture: np.ndarray, masks: list[np.ndarray], side: bool, empty: np.ndarray | None = None
) -> tuple[np.ndarray, list[Lifted]]:
    """The empty background, and each object's parts. `masks` run from back to front.

    `side` says that the view is from the side, and `empty` is the scene as an image model drew it without them.
    """
    things = np.any(masks, axis=0)
    darkness, deep = shadows_of(picture, masks, empty)
    away = np.stack([distance_from(mask) for mask in masks])
    owner = away.argmin(0)
    crowded = [bool((gaps[things & ~mask] < 0.25 * radius_of(mask)).any()) for mask, gaps in zip(masks, away, strict=True)]
    for number, mask in enumerate(masks):
        if side and not crowded[number] and not deep[grown(mask, RIM)].any():
            below = shadow_below(picture, mask, things)
            owner[below > darkness.mean(-1)] = number
            darkness = np.maximum(darkness, below[..., None])

    lit = as_bytes((picture + np.float32(BLACK)) * np.exp(darkness) - BLACK)
    hole = _hole(things, deep, float(np.median([radius_of(mask) for mask in masks])))
    background = filled(lit, hole, 0) if empty is None else _pasted(lit, empty, hole)

    lost = np.log((_grey(background) + 1) / (_grey(picture) + 1))
    lost = smoothed(lost[..., None], ~grown(things, 2), 1.5)[..., 0].clip(0, 3)
    ground, cutouts = picture.copy(), []
    for mask in reversed(masks):
        cutouts.insert(0, _peeled(ground, mask, things & ~mask, background * np.exp(-lost)[..., None]))
    changed = grown(hole | (cv2.absdiff(picture, background).max(-1) > 0), 1)
    return background, [
        Lifted(
            cutouts[number],
            _ground(ground, changed & (owner == number) | mask, radius_of(mask)),
            _shadow(lost, deep & (owner == number), mask, side, crowded[number]),
        )
        for number, mask in enumerate(masks)
    ]


def cut_out(picture: np.ndarray, mask: np.ndarray) -> Piece:
    """The object alone, as RGBA with a soft edge that holds none of the background's colour."""
    return _peeled(picture.copy(), mask, np.zeros_like(mask), picture)


def _grey(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _hole(things: np.ndarray, deep: np.ndarray, radius: float) -> np.ndarray:
    """All that cannot be kept: the objects, their deep shadows, and the narrow gaps between them."""
    hole = (distance_from(things) <= RIM) | (distance_from(deep) <= RIM + radius / 10)
    return hole | (distance_from(distance_from(hole) > radius / 4) > radius / 4)


def _pasted(picture: np.ndarray, empty: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """`picture` with the hole taken from `empty`, whose colours are shifted to leave no seam."""
    shift = smoothed(picture - empty.astype(np.float32), grown(hole, 6) & ~hole, 4)
    return np.where(hole[..., None], as_bytes(empty + shift), picture)


def _peeled(picture: np.ndarray, mask: np.ndarray, others: np.ndarray, behind: np.ndarray) -> Piece:
    """Take the object off `picture`, leaving there just what gives the same colours when it is laid back on."""
    near = window_around(mask, RIM + 2)
    seen, depth = picture[near].astype(np.float32), cv2.GaussianBlur(depth_in(mask[near]), (0, 0), 0.8)
    thin = mask[near] & (cv2.dilate(depth, np.ones((5, 5))) < 1.5)
    inner, outer = smoothed(seen, (depth >= 1.5) | thin, 1), smoothed(seen, depth < -1.5, 1)
    contrast = ((inner - outer) ** 2).sum(-1)
    # Where the object is much like its surroundings, the colours say little and the mask decides.
    doubt = 30**2
    alpha = (((seen - outer) * (inner - outer)).sum(-1) + doubt * np.clip(depth + 0.5, 0, 1)) / (contrast + doubt)
    alpha = np.clip(alpha, np.clip(depth - 0.7, 0, 1), np.clip(depth + 1.7, 0, 1)) * ~others[near]
    alpha = (as_bytes(255 * np.clip((alpha - 0.08) / 0.8, 0, 1)) / np.float32(255))[..., None]

    clear = np.maximum(1 - alpha, 1e-3)
    under = np.where(alpha < 1, as_bytes((seen - alpha * inner) / clear), as_bytes(behind[near]))
    colour = np.where(alpha > 0, (seen - (1 - alpha) * under) / np.maximum(alpha, 1e-3), inner)
    picture[near] = under
    return Piece(as_bytes(np.dstack([colour, 255 * alpha])), near)


def _ground(ground: np.ndarray, own: np.ndarray, radius: float) -> Piece:
    feather = 2 + round(radius / 5)
    near = window_around(own, feather)
    return Piece(np.dstack([ground[near], as_bytes(255 * (1 - distance_from(own[near]) / feather))]), near)


def even_shadow(mask: np.ndarray, darkness: float = 0.25) -> Piece | None:
    """A shadow all round, as under a light overhead."""
    return _as_light(darkness * np.exp(-distance_from(mask) / (0.3 * radius_of(mask))))


def _shadow(lost: np.ndarray, deep: np.ndarray, mask: np.ndarray, side: bool, crowded: bool) -> Piece | None:
    """What is measured holds some of the ground's own pattern, and that must not travel."""
    radius = radius_of(mask)
    if side and (crowded or not deep.any()):
        return None
    if crowded:
        # Its own shadow cannot be told from its neighbours'.
        return even_shadow(mask, min(1.5 * float(np.median(lost[grown(mask, RIM) & ~mask])), 0.35))
    near, shade = window_around(mask | deep, round(1.5 * radius)), np.zeros_like(lost)
    if deep.any():
        around = np.clip(1.5 - distance_from(deep[near]) / (0.3 * radius), 0, 1)
        shade[near] = cv2.GaussianBlur(lost[near] * around, (0, 0), 1 + radius / 30)
    else:
        around = np.clip(1.2 - distance_from(mask[near]) / radius, 0, 1)
        shade[near] = cv2.stackBlur(lost[near], (2 * round(radius / 2) + 1,) * 2) * around
    return _as_light(shade)


def _as_light(darkness: np.ndarray) -> Piece | None:
    light = as_bytes(255 * np.exp(-darkness) + NOISE)
    if light.min() == 255:
        return None
    near = window_around(light < 255, 1)
    return Piece(light[near], near)
