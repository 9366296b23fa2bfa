"""Small pictures at the video's resolution, and the morph from one to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ..motion.looks import Patch, Timed
from ..vision.images import as_bytes, read_picture, resized, size_of
from ..vision.masks import depth_in, smoothed
from ..vision.sizes import Size
from ..workspace.files import inside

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


def picture_in(folder: Path, name: str, channels: int) -> np.ndarray:
    """A picture that a plan names, as grey, RGB or RGBA, in whichever of these it was saved."""
    picture = read_picture(inside(folder, name))
    picture = cv2.convertScaleAbs(picture, alpha=255 / 65535) if picture.dtype == np.uint16 else picture
    kinds = {1: "GRAY", 3: "RGB", 4: "RGBA"}
    saved, wanted = kinds[picture.shape[2] if picture.ndim == 3 else 1], kinds[channels]
    return picture if saved == wanted else cv2.cvtColor(picture, getattr(cv2, f"COLOR_{saved}2{wanted}"))


def load_sprite(folder: Path, patch: Patch, size: Size, channels: int = 4) -> Sprite:
    pixels, extent = picture_in(folder, patch.image, channels), np.multiply(patch.size, size)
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
