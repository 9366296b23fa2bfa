"""What people add to a photo: masks and backgrounds in the many forms in which they are saved, and objects."""

from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from ..motion.base import Colour
from ..motion.matter import WATER
from .colour import relit
from .images import Size, as_bytes, open_channels, open_photo, resized, size_of
from .masks import Point, contains, rim_of
from .matting.inpaint import inpaint

NEAR_TONE = 0.2
"""A pixel has one of a mask's two tones if it is within this share of their distance. JPEG rings by less."""
LEAST_IN_TONE = 0.5
"""Of the pixels on each side of a mask. The rest may be a feathered edge."""
SURROUND = 0.75
"""The side of a mask that holds this share of the frame's border is the background."""
LEAST_CORRELATION = 0.25
"""Between the detail of two images of one scene."""
PLAIN = 1.5
"""Grey levels. An image with less detail than this has none to compare."""
SAME_COLOUR = 12
"""Grey levels."""
COMPARED_WIDTH = 96
LIGHT = np.array([-0.4, -0.6, 0.69])


def read_user_mask(source: Path | bytes, name: str, photo: np.ndarray, tail: Point, may_surround: bool) -> np.ndarray:
    """The side of a mask that the arrow's tail is on, at the photo's size. Fog or water `may_surround` the rest."""
    colours, alpha = open_channels(source, name)
    _check_shape(colours, photo, name)
    x, y = np.multiply(tail, size_of(colours)) / size_of(photo)
    if alpha is not None and alpha.min() < alpha.max() / 2:
        mask = alpha > alpha.max() / 2
        if _is_textured(colours, mask) and not _is_same_scene(open_photo(source), photo, mask):
            raise InputError(f"{name} is cut from another picture than this photo.")
    else:
        mask = _opaque_mask(colours, photo, (x, y), name)
    mask = mask if contains(mask, (x, y)) else ~mask
    # The tail may lie just off the object.
    if _surrounds(mask) and not may_surround:
        mask = ~mask
    return resized(255 * mask.astype(np.uint8), size_of(photo)) > 127


def read_user_cutout(source: Path | bytes, name: str) -> np.ndarray:
    """RGBA. An image with no transparency is a rectangle."""
    colours, alpha = open_channels(source, name)
    colours = (colours >> 8).astype(np.uint8) if colours.dtype == np.uint16 else colours
    if alpha is not None and alpha.max() < 128:
        raise InputError(f"{name} is transparent all over. Give a cut-out that is opaque on the object.")
    return np.dstack([colours, np.full(colours.shape[:2], 255, np.uint8) if alpha is None else alpha])


def read_user_background(source: Path | bytes, photo: np.ndarray) -> np.ndarray:
    """At the photo's size, and inpainted where it is transparent."""
    name = "The background" if isinstance(source, bytes) else f"The background {source}"
    colours, alpha = open_channels(source, name)
    _check_shape(colours, photo, name)
    background = resized(open_photo(source), size_of(photo))
    opaque = np.ones(photo.shape[:2], bool) if alpha is None else resized(alpha, size_of(photo)) > 250
    if opaque.mean() < 0.5:
        raise InputError(f"{name} is mostly transparent. Give the scene without its objects, not the objects.")
    if _is_black_and_white(background) and not _is_black_and_white(photo):
        raise InputError(f"{name} looks like a mask. Give the scene without its objects; a mask goes in mask=.")
    if not _is_same_scene(background, photo, opaque):
        raise InputError(f"{name} shows another scene than the photo. Give the same view without its objects.")
    return background if opaque.all() else inpaint(background, ~opaque)


def _check_shape(image: np.ndarray, photo: np.ndarray, name: str) -> None:
    width, height = size_of(image)
    if abs(width * photo.shape[0] / photo.shape[1] - height) > max(1, 0.01 * height):
        raise InputError(
            "{} is {}x{}, which is not the shape of the photo, {}x{}.".format(name, width, height, *size_of(photo))
        )


def _opaque_mask(colours: np.ndarray, photo: np.ndarray, tail: Point, name: str) -> np.ndarray:
    codes = colours.astype(np.int64) @ (1 << 32, 1 << 16, 1)
    values, counts = np.unique(codes, return_counts=True)
    if len(values) == 1:
        raise InputError(f"{name} is all of one colour. Make it white on what moves, and black elsewhere.")
    if colours.dtype == np.uint8 and cv2.absdiff(resized(colours, size_of(photo)), photo).mean() < 2:
        raise InputError(f"{name} is the photo itself. Give a mask, or a cut-out with a transparent background.")
    background = values[counts.argmax()]
    if _is_label_map(codes, values):
        at_tail = codes[min(int(tail[1]), len(codes) - 1), min(int(tail[0]), codes.shape[1] - 1)]
        return codes != background if at_tail == background else codes == at_tail
    distances = np.abs(colours.astype(np.float32) - colours[codes == background][0]).max(axis=2)
    mask = distances > distances.max() / 2
    tone = np.median(colours[mask], axis=0)
    tolerance = NEAR_TONE * distances.max()
    in_tone = (np.abs(colours[mask] - tone).max(axis=1) < tolerance).mean()
    between = (distances[~mask] > tolerance).sum() / mask.sum()
    if in_tone < LEAST_IN_TONE or between > 1 or _is_textured(colours, ~mask & (distances < tolerance)):
        raise InputError(f"{name} looks like a photo. Give a mask of two colours, or a cut-out with transparency.")
    return mask


def _is_label_map(codes: np.ndarray, values: np.ndarray) -> bool:
    """Whether each colour fills an area. Those of a smooth or noisy edge do not."""
    corner = codes[:-1, :-1]
    flat = (corner == codes[1:, :-1]) & (corner == codes[:-1, 1:]) & (corner == codes[1:, 1:])
    return flat.mean() > 0.8 and len(np.unique(corner[flat])) == len(values)


def _surrounds(mask: np.ndarray) -> bool:
    return mask.mean() > 0.5 and rim_of(mask).mean() > SURROUND


def _is_black_and_white(image: np.ndarray) -> bool:
    return bool(((image < 16) | (image > 239)).all(axis=2).mean() > 0.95 or image.max() < 32)


def _is_textured(colours: np.ndarray, where: np.ndarray) -> bool:
    pixels = colours[where][::7].astype(np.float32) * 255 / np.iinfo(colours.dtype).max
    return bool(np.median(np.abs(pixels - np.median(pixels, axis=0)).max(axis=1)) > 2)


def _is_same_scene(image: np.ndarray, photo: np.ndarray, where: np.ndarray) -> bool:
    """Under any light, and by medians and signs, so that the objects themselves are outvoted."""
    size = COMPARED_WIDTH, max(8, round(COMPARED_WIDTH * len(photo) / photo.shape[1]))
    image = resized(image, size)
    photo = resized(photo, size)
    known = cv2.erode(resized(255 * where.astype(np.uint8), size), np.ones((3, 3))) > 250
    if not known.any():
        return True
    if np.median(cv2.absdiff(image, photo).max(axis=2)[known]) < SAME_COLOUR:
        return True
    image = relit(image, photo, ~known, degree=1)
    own, other = (_detail(one)[known] for one in (image, photo))
    if max(np.median(np.abs(own)), np.median(np.abs(other))) < PLAIN:
        return bool(np.median(cv2.absdiff(image, photo).max(axis=2)[known]) < SAME_COLOUR / 2)
    return bool((np.sign(own) * np.sign(other)).mean() > LEAST_CORRELATION)


def _detail(image: np.ndarray) -> np.ndarray:
    grey = image.mean(axis=2)
    return cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 3)


USUAL_COLOURS: dict[str, Colour] = {
    "ball": (205, 45, 40),
    "box": (196, 150, 98),
    "water": WATER,
    "snow": (250, 250, 255),
    "rain": (205, 215, 228),
    "leaves": (214, 128, 42),
    "sparks": (255, 190, 80),
    "bubbles": (232, 244, 255),
    "smoke": (175, 175, 178),
    "sand": (206, 172, 112),
}


def drawn(like: str, size: Size, colour: Colour | None) -> np.ndarray:
    """RGBA. Particles that are drawn as dots get a plain disc, which gives them their colour."""
    paint = np.array(colour or USUAL_COLOURS[like], float)
    x, y = np.meshgrid(*((np.arange(side) + 0.5) / side * 2 - 1 for side in size))
    out = np.hypot(x, y)
    shade = np.ones(x.shape)
    shine = np.zeros(x.shape)
    if like == "ball":
        lit = np.dstack([x, y, np.sqrt(np.maximum(1 - out**2, 0))]) @ LIGHT
        # Without a mark it would not be seen to roll.
        shade = (0.42 + 0.62 * np.maximum(lit, 0)) * (1 - 0.3 * np.clip((0.14 - np.abs(x - 0.5 * y)) * 20, 0, 1))
        shine = 0.55 * np.maximum(lit, 0) ** 40
    elif like == "box":
        out = np.maximum(np.abs(x), np.abs(y))
        shade = (0.92 - 0.06 * x - 0.1 * y) * (1 - 0.18 * np.clip((out - 0.88) / 0.12, 0, 1) * np.sign(x + y))
    elif like == "leaves":
        out = np.maximum(np.abs(y) / np.maximum(np.cos(x * np.pi / 2) * (0.85 - 0.25 * x), 0.04), np.abs(x))
        shade = (0.9 + 0.12 * np.sign(y) + 0.05 * np.sin(14 * (x - np.abs(y)))) * (1 - 0.3 * np.exp(-200 * y**2))
    colours = paint * shade[..., None]
    alpha = np.clip((1 - out) * min(size) / 2 + 0.5, 0, 1)
    return as_bytes(np.dstack([colours + (255 - colours) * shine[..., None], 255 * alpha]))


def placed_mask(cutout: np.ndarray, centre: np.ndarray, frame: Size) -> np.ndarray:
    """What a cut-out covers of the frame, with its middle at `centre`, in pixels."""
    x, y = np.round(centre - np.divide(cutout.shape[1::-1], 2))
    return cv2.warpAffine(cutout[..., 3], np.array([[1.0, 0, x], [0, 1, y]]), frame) > 127
