"""Turning the paint of a ball under shading and highlights that stay put."""

import cv2
import numpy as np

from ..vision.circles import circle_of
from ..vision.images import size_of
from ..vision.regions import as_bytes, grown, smoothed
from .sprites import Sprite

HEADROOM = 0.6
"""Paint is stored darker by this much, since taking the shading off makes it brighter."""
FIRST_TURN = 0.35
"""Radians over which the photo's ball gives way to the modelled one."""


class Globe:
    def __init__(self, sprite: Sprite, tumbles: bool) -> None:
        """`tumbles` says that it will turn its rim to the front, where the photo's rim is too thin to be stretched."""
        # Padded, since a neighbour may have hidden a part of it.
        pad, zoom = len(sprite.pixels) // 10 * tumbles, sprite.box[2:] / size_of(sprite.pixels)
        pixels = np.pad(sprite.pixels, ((pad, pad), (pad, pad), (0, 0)))
        self.sprite, alpha = Sprite(pixels, sprite.box + pad * np.outer([-1, 2], zoom).ravel()), pixels[..., 3]
        moments = cv2.moments(alpha)
        weight = max(moments["m00"], 1)
        self.centre = np.array([moments["m10"], moments["m01"]]) / weight
        self.radii = np.maximum(2 * np.sqrt(np.array([moments["mu20"], moments["mu02"]]) / weight), 1)
        if circle := tumbles and alpha.max() > 127 and circle_of(alpha > 127):
            self.centre, self.radii = np.array(circle[:2]), np.full(2, circle[2])
        flat = (np.dstack(np.indices(alpha.shape)[::-1]) - self.centre) / self.radii
        out = np.linalg.norm(flat, axis=-1, keepdims=True)
        self.normals = np.dstack([flat / np.maximum(out, 1), np.sqrt(np.maximum(1 - out**2, 0))]).astype(np.float32)

        colours = cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA)[..., :3]
        face = (alpha > 250) & (out[..., 0] < 0.95)
        glints = _glints(colours, face, float(self.radii.mean()))
        matt = np.where((face & ~glints)[..., None], colours, smoothed(colours, face & ~glints, 1))
        shading = _shading(matt, self.normals, face & ~glints)[..., None]
        cover = np.clip((1 - out) * circle[2] + 0.5, 0, 1) if circle else alpha[..., None] / 255
        inward = flat * (1 - (0.16 if tumbles else 0.03) * np.minimum(out, 1) ** 2) * self.radii + self.centre
        paint = as_bytes(np.dstack([HEADROOM * matt / shading, np.full(alpha.shape, 255 * HEADROOM)]))
        self.paint = cv2.remap(paint, inward.astype(np.float32), None, cv2.INTER_LINEAR)  # type: ignore
        shine = np.clip((colours - matt) / np.maximum(255 - matt, 1), 0, 1).min(-1, keepdims=True) * glints[..., None]
        self.light = as_bytes(np.dstack([255 * cover * (1 - shine) * shading] * 3 + [255 * cover]))
        self.shine = as_bytes(np.dstack([255 * cover * shine] * 3 + [np.zeros(alpha.shape)]))

    def turned(self, turn: np.ndarray) -> Sprite:
        """The far side is the near side, mirrored."""
        angle = np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1))
        if angle < 1e-3:
            return self.sprite
        places = cv2.transform(self.normals, np.column_stack([turn.T[:2] * self.radii[:, None], self.centre]))
        paint = cv2.remap(self.paint, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore
        pixels = cv2.add(cv2.multiply(paint, self.light, scale=1 / 255 / HEADROOM), self.shine)
        if (share := angle / FIRST_TURN) < 1:
            pixels = cv2.addWeighted(self.sprite.pixels, 1 - share, pixels, share, 0)
        return Sprite(pixels, self.sprite.box)


def _glints(colours: np.ndarray, face: np.ndarray, radius: float) -> np.ndarray:
    """Small pale spots. Wide ones, such as the circle around a pool ball's number, are paint."""

    def disc(share: float) -> np.ndarray:
        return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(1, round(share * radius)) + 1,) * 2)

    pale = colours.min(-1) * face
    white = (pale > 0.62 * pale.max()).astype(np.uint8)
    painted = cv2.morphologyEx(cv2.morphologyEx(white, cv2.MORPH_CLOSE, disc(0.13)), cv2.MORPH_OPEN, disc(0.19))
    spots = (cv2.morphologyEx(pale, cv2.MORPH_TOPHAT, disc(0.22)) > 22) & (cv2.dilate(painted, disc(0.14)) == 0)
    return grown(spots, 1) & face


def _shading(colours: np.ndarray, normals: np.ndarray, face: np.ndarray) -> np.ndarray:
    """Light that varies with the normal, fitted to neighbouring pixels. The edges of paint are outliers."""
    light, gap = np.log(colours.max(-1) + 10), max(1, len(face) // 24)
    pairs = [(np.s_[gap::gap, ::gap], np.s_[:-gap:gap, ::gap]), (np.s_[::gap, gap::gap], np.s_[::gap, :-gap:gap])]
    known = np.dstack([normals, light])
    steps = np.vstack([(known[a] - known[b])[face[a] & face[b]] for a, b in pairs])
    lamp = np.zeros(3)
    for _ in range(6):
        weighted = steps[:, :3].T / (1 + ((steps[:, 3] - steps[:, :3] @ lamp) / 0.03) ** 2) ** 2
        lamp = np.linalg.solve(weighted @ steps[:, :3] + 1e-3 * np.eye(3), weighted @ steps[:, 3])
    return np.maximum(np.exp(normals @ lamp - np.linalg.norm(lamp)), 0.4)
