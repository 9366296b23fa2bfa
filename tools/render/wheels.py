"""A vehicle's sprite with its wheels turned."""

import cv2
import numpy as np

from ..motion.attachments import Wheel
from ..vision.images import size_of
from .poses import rotation_by
from .sprites import Sprite


def with_wheels_turned(sprite: Sprite, wheels: list[Wheel], travelled: float, height: int) -> Sprite:
    """`travelled` is to the right, in frame heights. `height` is the frame's, in pixels."""
    pixels, zoom = sprite.pixels.copy(), size_of(sprite.pixels) / sprite.box[2:]
    for wheel in wheels:
        centre = (np.multiply(wheel.centre, height) - sprite.box[:2]) * zoom - 0.5
        radii = np.array([wheel.tilt, 1]) * wheel.radius * height * zoom
        low = np.maximum(centre - radii - 1, 0).astype(int)
        right, bottom = np.clip(centre + radii + 3, 0, size_of(pixels)).astype(int)
        if not (near := pixels[low[1] : bottom, low[0] : right]).size:
            continue
        back = radii[:, None] * rotation_by(-travelled / wheel.tilt / (wheel.tyre or wheel.radius)) / radii
        matrix, flags = np.column_stack([back, centre + back @ (low - centre)]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        turned = cv2.warpAffine(sprite.pixels, matrix, size_of(near), flags=flags)
        rows, columns = np.ogrid[low[1] : bottom, low[0] : right]
        out = np.hypot((columns - centre[0]) / radii[0], (rows - centre[1]) / radii[1])
        share = np.clip((1 - out) * radii[1] / 1.5 + 0.5, 0, 1).astype(np.float32)
        near[:] = cv2.blendLinear(turned, near.copy(), share, 1 - share)
    return Sprite(pixels, sprite.box)
