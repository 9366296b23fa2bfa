"""Sprites: small images at the video's resolution, their morphs and turning spheres, and laying them on a frame."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ..motion.appearance import Patch, Timed
from ..vision.images import Size, as_bytes, read_image, resized, size_of
from ..vision.masks import Window, connected_components, depth_in, dilate, distance_from, smoothed
from ..vision.shapes import circle_of
from ..workspace.files import inside

SHARP = 1.2
"""A sweep of fewer pixels is not blurred."""
MOST_DOUBLINGS = 4
FAINTEST_MARK = 5
"""Levels. A ball with no mark shows no turn, and turning it would only turn its shading."""
HEADROOM = 0.6
"""Paint is stored darker by this much, since taking the shading off makes it brighter."""
SEAM = 0.3
"""Radians over which the near side gives way to the far one."""
FOLD = np.radians(60)
"""From a ball's middle. Beyond it the paint is folded back, since stretching it to the rim would smear it."""
DEPTHS = 1024
FIRST_TURN = 0.2
"""Radians over which the photo's ball gives way to the modelled one."""

DIRECTIONS = np.stack([np.cos(turn := np.arange(32) * np.pi / 16), np.sin(turn)])


@dataclass(frozen=True)
class Sprite:
    pixels: np.ndarray
    """RGBA with the colours multiplied by alpha, or grey for a shadow."""
    box: np.ndarray
    """[left, top, width, height] in pixels, from the object's centre."""

    @cached_property
    def hull(self) -> np.ndarray:
        """Its outermost points in every direction, from the object's centre."""
        alpha = self.pixels[..., 3]
        points = cv2.convexHull(cv2.findNonZero((alpha >= alpha.max() / 2).astype(np.uint8))).reshape(-1, 2)
        points = (points + 0.5) / size_of(alpha) * self.box[2:] + self.box[:2]
        return points[(points @ DIRECTIONS).argmax(0)]


@dataclass(frozen=True)
class Placed:
    """A sprite in the scene, before the camera."""

    sprite: Sprite
    centre: np.ndarray = field(default_factory=lambda: np.zeros(2))
    linear: np.ndarray = field(default_factory=lambda: np.eye(2))
    opacity: float = 1.0
    sweep: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The change of x, y and radians while the shutter is open."""


def image_in(folder: Path, name: str, channels: int) -> np.ndarray:
    """An image that a plan names, as grey, RGB or RGBA, in whichever of these it was saved."""
    image = read_image(inside(folder, name))
    image = cv2.convertScaleAbs(image, alpha=255 / 65535) if image.dtype == np.uint16 else image
    kinds = {1: "GRAY", 3: "RGB", 4: "RGBA"}
    saved = kinds[image.shape[2] if image.ndim == 3 else 1]
    wanted = kinds[channels]
    return image if saved == wanted else cv2.cvtColor(image, getattr(cv2, f"COLOR_{saved}2{wanted}"))


def load_sprite(folder: Path, patch: Patch, size: Size, channels: int = 4) -> Sprite:
    pixels = image_in(folder, patch.image, channels)
    extent = np.multiply(patch.size, size)
    pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA) if channels == 4 else pixels
    if (extent < 0.8 * np.array(size_of(pixels))).all():
        pixels = resized(pixels, (max(2, round(extent[0])), max(2, round(extent[1]))))
    return Sprite(pixels, np.array([*(-extent * patch.anchor), *extent]))


def between(keys: Sequence[Timed], times: np.ndarray) -> np.ndarray:
    """Where each time falls among the keys: 1.25 is a quarter of the way from the second to the third."""
    return np.interp(times, [key.t for key in keys], np.arange(len(keys)))


class Morph:
    """The shapes between two sprites. Both are stretched over one box, where their outlines are blended as depths."""

    def __init__(self, first: Sprite, last: Sprite) -> None:
        self.ends = first, last
        width, height = np.maximum(size_of(first.pixels), size_of(last.pixels))
        self.fields = [self._field(sprite, (int(width), int(height))) for sprite in self.ends]

    def at(self, share: float) -> Sprite:
        (first, depth), (last, final_depth) = self.fields
        pixels = cv2.addWeighted(first, 1 - share, last, share, 0)
        pixels[..., 3] = cv2.addWeighted(depth, 255 * (1 - share), final_depth, 255 * share, 127.5, dtype=cv2.CV_8U)
        box = self.ends[0].box * (1 - share) + self.ends[1].box * share
        return Sprite(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA), box)

    @staticmethod
    def _field(sprite: Sprite, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """The colours, spread over the whole box, and each pixel's depth inside the outline."""
        pixels = cv2.resize(sprite.pixels, size)
        alpha = pixels[..., 3] / np.float32(255)
        straight = cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA)
        colours = np.where(alpha[..., None] > 0.5, straight, as_bytes(smoothed(straight, alpha > 0.9, 1)))
        depth = depth_in(np.pad(alpha > 0.5, 1))[1:-1, 1:-1]
        return colours, np.where((alpha > 0.02) & (alpha < 0.98), alpha - 0.5, depth).astype(np.float32)


@dataclass(frozen=True)
class Stamp:
    """A sprite as it falls on the frame."""

    pixels: np.ndarray
    window: Window

    @cached_property
    def _alpha(self) -> np.ndarray:
        """A grey stamp is a shadow: black, and as opaque as the share of light that is lost."""
        return self.pixels if self.pixels.ndim == 2 else cv2.extractChannel(self.pixels, 3)

    def cover(self, image: np.ndarray) -> None:
        near = image[self.window]
        cv2.multiply(near, cv2.cvtColor(~self._alpha, cv2.COLOR_GRAY2RGB), dst=near, scale=1 / 255)
        if self.pixels.ndim == 3:
            cv2.add(near, cv2.cvtColor(self.pixels, cv2.COLOR_RGBA2RGB), dst=near)

    def mark(self, mask: np.ndarray, label: int) -> None:
        np.copyto(mask[self.window], label, where=self._alpha > 127)

    def occluded(self, visibility: np.ndarray) -> "Stamp":
        """`visibility` is the share of each pixel of the frame that is left in view."""
        clear = visibility[self.window]
        clear = clear if self.pixels.ndim == 2 else cv2.merge([clear] * 4)
        return Stamp(cv2.multiply(self.pixels, clear, scale=1 / 255), self.window)


def stamp(placed: Placed, size: Size) -> Stamp | None:
    """The sprite under Eq. 6, with its motion blur. None if nothing of it is in the frame."""
    if placed.opacity < 1 / 255:
        return None
    # Points are x + iy, since NumPy takes longer over numbers this few than OpenCV takes over the pixels.
    pixels = placed.sprite.pixels
    rows, columns = pixels.shape[:2]
    left, top, width, height = placed.sprite.box.tolist()
    x_axis, y_axis = (complex(*axis) for axis in placed.linear.T.tolist())
    centre = complex(*placed.centre.tolist())
    corner = centre + x_axis * left + y_axis * top
    across = x_axis * width
    down = y_axis * height
    whole = complex(round(corner.real), round(corner.imag))
    # What lies on whole pixels, but for the rounding in the plan, stays exactly as in the photo.
    if is_aligned := max(abs(across - columns), abs(down - 1j * rows), abs(corner - whole)) < 0.08:
        corner, across, down = whole, complex(columns), 1j * rows
    dx, dy, turn = placed.sweep
    arc = abs(turn) * max(abs(across), abs(down)) / 2
    is_blurred = (length := math.hypot(dx, dy) + arc) > SHARP
    blur = complex(abs(dx) + arc + 2, abs(dy) + arc + 2) / 2 * is_blurred
    middle = corner + (across + down) / 2
    half = complex(abs(across.real) + abs(down.real), abs(across.imag) + abs(down.imag)) / 2 + blur
    # What is just outside the frame is blurred into it.
    pad = min(math.ceil(max(blur.real, blur.imag)), max(size))
    x0, x1 = max(math.floor(middle.real - half.real), -pad), min(math.ceil(middle.real + half.real), size[0] + pad)
    y0, y1 = max(math.floor(middle.imag - half.imag), -pad), min(math.ceil(middle.imag + half.imag), size[1] + pad)
    window = np.s_[max(y0, 0) : min(y1, size[1]), max(x0, 0) : min(x1, size[0])]
    if any(side.start >= side.stop for side in window):
        return None
    # OpenCV counts from pixel centres, the plan from their corners.
    origin = complex(x0 + 0.5, y0 + 0.5)
    matrix = _matrix(across / columns, down / rows, corner + (across / columns + down / rows) / 2 - origin)
    if is_blurred:
        pixels = _swept(pixels, matrix, (x1 - x0, y1 - y0), centre - origin, placed.sweep, length)
    elif is_aligned:
        pixels = pixels[y0 - int(corner.imag) :, x0 - int(corner.real) :]
    else:
        pixels = cv2.warpAffine(pixels, matrix, (x1 - x0, y1 - y0))
    pixels = pixels[window[0].start - y0 : window[0].stop - y0, window[1].start - x0 : window[1].stop - x0]
    return Stamp(pixels if placed.opacity >= 1 else cv2.convertScaleAbs(pixels, alpha=placed.opacity), window)


def _matrix(x_axis: complex, y_axis: complex, shift: complex) -> np.ndarray:
    return np.array([[x_axis.real, y_axis.real, shift.real], [x_axis.imag, y_axis.imag, shift.imag]])


def _swept(
    pixels: np.ndarray, matrix: np.ndarray, size: Size, pivot: complex, sweep: tuple[float, float, float], length: float
) -> np.ndarray:
    """The mean of 2^n evenly spaced exposures, for the price of n: each pass adds a shifted copy of all before."""
    shift = complex(*sweep[:2])
    doublings = min(math.ceil(math.log2(length / SHARP)), MOST_DOUBLINGS)

    def onward(start: float, share: float) -> np.ndarray:
        turn = cmath.rect(1, sweep[2] * share)
        return _matrix(turn, 1j * turn, (pivot + shift * start) * (1 - turn) + shift * share)

    opening = onward(0, 0.5 / 2**doublings - 0.5)
    pixels = cv2.warpAffine(pixels, opening @ np.concatenate([matrix, [[0, 0, 1]]]), size)
    for share in (2**n / 2**doublings for n in range(doublings)):
        cv2.addWeighted(pixels, 0.5, cv2.warpAffine(pixels, onward(-share / 2, share), size), 0.5, 0, dst=pixels)
    return pixels


def visibility_of(occluder: str, folder: Path, size: Size) -> np.ndarray:
    """How much of each pixel a mask of the whole frame leaves in view."""
    return cv2.bitwise_not(cv2.GaussianBlur(resized(image_in(folder, occluder, 1), size), (0, 0), 0.6))


class SphereSprite:
    def __init__(self, sprite: Sprite, tumbles: bool) -> None:
        """`tumbles` says that it will turn its rim to the front, where the photo's rim is too thin to be stretched."""
        # Padded, since a neighbour may have hidden a part of it.
        pad = len(sprite.pixels) // 10 * tumbles
        zoom = sprite.box[2:] / size_of(sprite.pixels)
        pixels = np.pad(sprite.pixels, ((pad, pad), (pad, pad), (0, 0)))
        self.sprite = Sprite(pixels, sprite.box + pad * np.outer([-1, 2], zoom).ravel())
        alpha = pixels[..., 3]
        moments = cv2.moments(alpha)
        weight = max(moments["m00"], 1)
        self.centre = np.array([moments["m10"], moments["m01"]]) / weight
        self.radii = np.maximum(2 * np.sqrt(np.array([moments["mu20"], moments["mu02"]]) / weight), 1)
        if circle := tumbles and alpha.max() > 127 and circle_of(alpha > 127):
            self.centre = np.array(circle[:2])
            self.radii = np.full(2, circle[2])
        flat = (np.indices(alpha.shape[::-1]).T - self.centre) / self.radii
        out = np.linalg.norm(flat, axis=-1, keepdims=True)
        self.normals = np.dstack([flat / np.maximum(out, 1), np.sqrt(np.maximum(1 - out**2, 0))]).astype(np.float32)

        colours = cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA)[..., :3]
        face = (alpha > 250) & (out[..., 0] < 0.95)
        shine = _shine(colours, face, float(self.radii.mean()))[..., None]
        seen = face & (shine[..., 0] < 0.3)
        matt = (colours - 255 * shine) / (1 - shine)
        matt = np.where(seen[..., None], matt, smoothed(matt, seen, 1)).clip(0, 255)
        inner = seen & (out[..., 0] < 0.75)
        radius = float(self.radii.mean())
        marks = np.abs(matt - smoothed(matt, seen, max(radius / 12, 1))).max(-1)[inner]
        # On a small ball the shading itself is steep.
        self.is_plain = bool(inner.any() and np.quantile(marks, 0.98) < FAINTEST_MARK + 180 / radius)
        shading = _shading(matt, self.normals, face)
        cover = np.clip((1 - out) * circle[2] + 0.5, 0, 1) if circle else alpha[..., None] / 255
        self.paint = as_bytes(np.dstack([HEADROOM * matt / shading, np.full(alpha.shape, 255 * HEADROOM)]))
        # The rim is foreshortened and mirrors the ground, so its paint comes from further in.
        angles = np.arccos(np.linspace(0, 0.9999, DEPTHS + 1))
        folded = np.minimum(angles, FOLD - 0.6 * (angles - FOLD))
        seen_at = folded if tumbles else angles * (1 - 0.15 * (2 * angles / np.pi) ** 6)
        self.inward = (np.sin(seen_at) / np.sin(angles)).astype(np.float32)
        if tumbles:
            # The dark rim and the broad sheen that show a sphere's form turn away with the paint, so they are put back.
            shading *= 0.85 + 0.15 * np.sqrt(self.normals[..., 2:])
            shine = np.maximum(shine, 0.2 * np.exp(-((flat + 0.22) ** 2).sum(-1, keepdims=True) / 0.12))
        self.light = as_bytes(np.dstack([255 * cover * (1 - shine) * shading, 255 * cover]))
        self.shine = as_bytes(np.dstack([255 * cover * shine] * 3 + [np.zeros(alpha.shape)]))

    def turned(self, turn: np.ndarray) -> Sprite:
        """The far side is the near side, turned half round. A mirror image would show a number backward."""
        angle = np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1))
        if angle < 1e-3 or self.is_plain:
            return self.sprite
        normals = cv2.transform(self.normals, turn.T)
        flat = normals[..., :2] * self.inward.take((DEPTHS * np.abs(normals[..., 2:])).astype(int), mode="clip")
        near, far = (self._paint_at(flat, side) for side in (1, -1))
        facing = np.clip(0.5 + normals[..., 2] / SEAM, 0, 1)
        facing = np.maximum(facing, np.float32(1 - angle / SEAM))
        paint = cv2.blendLinear(near, far, facing, 1 - facing) if facing.min() < 1 and turn[2, 2] < 0.9999 else near
        pixels = cv2.add(cv2.multiply(paint, self.light, scale=1 / 255 / HEADROOM), self.shine)
        if (share := angle / FIRST_TURN) < 1:
            pixels = cv2.addWeighted(self.sprite.pixels, 1 - share, pixels, share, 0)
        return Sprite(pixels, self.sprite.box)

    def _paint_at(self, flat: np.ndarray, side: int) -> np.ndarray:
        positions = cv2.transform(flat, np.column_stack([np.diag(self.radii * (side, 1)), self.centre]))
        return cv2.remap(self.paint, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore


def _shine(colours: np.ndarray, face: np.ndarray, radius: float) -> np.ndarray:
    """How much white the highlights add, from 0 to 1. They are small pale spots; wide white ones are paint."""
    pale = colours.min(-1)
    painted = ~face
    white = face & (pale > 0.66 * colours.max(-1)) & (pale > 110)
    for piece in connected_components(dilate(white, 1)):
        painted |= piece & (piece.sum() > 0.13 * radius**2)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(1, round(0.28 * radius)) + 1,) * 2)
    around = cv2.morphologyEx(np.where(painted, 255, pale), cv2.MORPH_OPEN, disc)
    added = np.maximum(pale - around.astype(np.float32), 0)
    sure = np.clip(added / 30 - 1, 0, 1) * np.clip(distance_from(painted) / (0.06 * radius + 1) - 0.5, 0, 1)
    return np.minimum(sure * added / (256.0 - around), 0.9)


def _shading(colours: np.ndarray, normals: np.ndarray, face: np.ndarray) -> np.ndarray:
    """RGB light that varies with the normal, fitted to neighbouring pixels. The edges of paint are outliers."""
    light = np.log(colours.max(-1) + 10)
    gap = max(1, len(face) // 24)
    pairs = [(np.s_[gap::gap, ::gap], np.s_[:-gap:gap, ::gap]), (np.s_[::gap, gap::gap], np.s_[::gap, :-gap:gap])]
    known = np.dstack([normals, light])
    steps = np.vstack([(known[a] - known[b])[face[a] & face[b]] for a, b in pairs])
    lamp = np.zeros(3)
    for _ in range(6):
        weighted = steps[:, :3].T / (1 + ((steps[:, 3] - steps[:, :3] @ lamp) / 0.03) ** 2) ** 2
        lamp = np.linalg.solve(weighted @ steps[:, :3] + 1e-3 * np.eye(3), weighted @ steps[:, 3])
    # What is left over the commonest paint is light too. Taken for paint, it would dim the ball at every turn.
    rest = light - normals @ lamp
    hue = (colours + 10) / (colours.max(-1, keepdims=True) + 10)
    usual = np.median(hue[face], axis=0) if face.any() else 1.0
    common = face & (abs(hue - usual).max(-1) < 0.25) & (abs(rest - np.median(rest[face] if face.any() else 0)) < 0.7)
    # So is a cast over that paint, such as the green that a lawn throws on a white ball.
    cast = smoothed((hue + 0.05) / (usual + 0.05), common, max(len(face) / 40, 1))
    # The weak channels of a vivid paint are too noisy to tell.
    cast = cast.clip(0.6, 1) ** np.minimum(2 * np.asarray(usual), 1)
    light = normals @ lamp + smoothed(rest[..., None], common, max(len(face) / 14, 1))[..., 0]
    return np.exp(light - np.quantile(light, 0.98)).clip(0.25, 1)[..., None] * cast
