"""Balls: telling them from discs, and turning their paint under shading and highlights that stay put."""

import cv2
import numpy as np

from ..vision.regions import as_bytes, grown, radius_of, smoothed
from .sprites import Sprite

HEADROOM = 0.6
"""Paint is stored darker by this much, since taking the shading off makes it brighter."""
FIRST_TURN = 0.35
"""Radians over which the photo's ball gives way to the modelled one."""


def is_round(mask: np.ndarray) -> bool:
    _, radius = cv2.minEnclosingCircle(cv2.findNonZero(mask.astype(np.uint8)))
    return radius > 4 and radius_of(mask) > 0.91 * radius


def is_ball(picture: np.ndarray, mask: np.ndarray) -> bool:
    """A ball is round and shaded. Wheels, plates, coins and pucks are evenly lit, or have a ring inside their rim."""
    if not is_round(mask):
        return False
    centre = np.argwhere(mask).mean(0)[::-1]
    polar = cv2.warpPolar(picture, (32, 96), tuple(centre), radius_of(mask), cv2.INTER_LINEAR).astype(np.float32)
    steps = abs(polar[:, 16:29] - polar[:, 13:26]).max(-1)
    if np.percentile(cv2.dilate(steps, np.ones((1, 3))), 25, axis=0).max() > 24:
        return False
    light = np.log(polar.max(-1) + 10)
    slopes = np.hypot(light[:, 20:28] - light[:, 12:20], (light - np.roll(light, 6, axis=0))[:, 16:24])
    return bool(np.median(slopes) > 0.02)


class Globe:
    def __init__(self, sprite: Sprite, tumbles: bool) -> None:
        """`tumbles` says that it will turn its rim to the front, where the photo's rim is too thin to be stretched."""
        self.sprite, alpha = sprite, sprite.pixels[..., 3]
        moments = cv2.moments(alpha)
        weight = max(moments["m00"], 1)
        self.centre = np.array([moments["m10"], moments["m01"]]) / weight
        self.radii = np.maximum(2 * np.sqrt(np.array([moments["mu20"], moments["mu02"]]) / weight), 1)
        flat = (np.dstack(np.indices(alpha.shape)[::-1]) - self.centre) / self.radii
        out = np.linalg.norm(flat, axis=-1, keepdims=True)
        self.normals = np.dstack([flat / np.maximum(out, 1), np.sqrt(np.maximum(1 - out**2, 0))]).astype(np.float32)

        colours = cv2.cvtColor(sprite.pixels, cv2.COLOR_mRGBA2RGBA)[..., :3]
        face = (alpha > 250) & (out[..., 0] < 0.95)
        glints = _glints(colours, face, float(self.radii.mean()))
        matt = np.where((face & ~glints)[..., None], colours, smoothed(colours, face & ~glints, 1))
        shading, cover = _shading(matt, self.normals, face & ~glints)[..., None], alpha[..., None] / 255
        inward = flat * (1 - (0.16 if tumbles else 0.03) * np.minimum(out, 1) ** 2) * self.radii + self.centre
        paint = as_bytes(np.dstack([HEADROOM * matt / shading, np.full(alpha.shape, 255)]))
        self.paint = cv2.remap(paint, inward.astype(np.float32), None, cv2.INTER_LINEAR)  # type: ignore
        shine = np.clip((colours - matt) / np.maximum(255 - matt, 1), 0, 1).min(-1, keepdims=True) * glints[..., None]
        self.light = as_bytes(np.dstack([255 * cover * (1 - shine) * shading] * 3 + [HEADROOM * alpha]))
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
        cv2.mixChannels([self.sprite.pixels], [pixels], [3, 3])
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
