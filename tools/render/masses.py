"""Drawing shards, particles and liquid. Dots are drawn in batches, since there may be thousands."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..motion.appearance import Liquid
from ..motion.base import View
from ..motion.curves import as_rows
from ..motion.matter import PUDDLE, Mass, Particles, Pieces, Pool, Pour, Shards, Splash, puddle_of
from ..motion.plan import Layer, Plan
from ..motion.warps.deformation import Deformation
from ..motion.warps.mesh import melted_away
from ..vision.images import Size, as_bytes, size_of
from ..vision.masks import Window, window_around
from .poses import rotation_by
from .sprites import Placed, Sprite, image_in, stamp, visibility_of

SUBPIXEL = 3
"""Bits."""
EXPOSURE = 1 / 50
"""Seconds."""
LEVELS = 4
"""Of opacity, among dots."""
COARSE = 4
"""Smoke is drawn at this fraction of the size."""
STRENGTH = {"rain": 0.6, "snow": 0.95, "bubbles": 0.8}
SPRAY = 0.8
"""The opacity of a splash's drops, which are white with air."""
RIPPLING = 2.0
"""Seconds."""
RIPPLE = np.cos(_turns := np.arange(64) * np.pi / 32) + 1.5j * PUDDLE * np.sin(_turns)
RING = np.exp(2j * np.pi * np.arange(14) / 14)
FALL_SECONDS = 0.3
"""How long a stream takes from the spout to the bottom of the liquid."""


class MassPainter:
    def __init__(self, plan: Plan, layer: Layer, mass: Mass, sprite: Sprite, folder: Path, size: Size) -> None:
        self.matter = layer.matter
        self.mass = mass
        self.sprite = sprite
        self.size = size
        self.shards = _cut_up(sprite, mass, size[1]) if isinstance(layer.matter, Shards) else []
        into = layer.matter.into if isinstance(layer.matter, Pour) else None
        fronts = (visibility_of(one.image, folder, size) for one in plan.scene.containers if one.name == into)
        self.visibility = next(fronts, None)
        # A liquid is lit by the scene. In daylight's colours it would be grey paint in a warm or a dim room.
        scene = image_in(folder, plan.backgrounds[0].image, 3)[::8, ::8].reshape(-1, 3)
        self.light = 0.3 + 0.7 * np.minimum(np.quantile(scene, 0.9, axis=0) / 200, 1)

    def around(self, body: list[Placed], t: float) -> list[Placed]:
        """With the layer's own `body`, from back to front."""
        if t <= self.mass.start and not isinstance(self.matter, Pour):
            return body
        pieces = self.mass.at(t)
        matter = self.matter
        if isinstance(matter, Shards):
            return body + self._sprites(self.shards, pieces, np.ones(len(self.shards)))
        if isinstance(matter, Particles):
            if matter.are_sprites:
                # A leaf turns over as it goes.
                flips = 0.6 + 0.4 * np.cos(1.7 * pieces.rotations)
                return body + self._sprites([self.sprite] * matter.count, pieces, flips)
            return body + self._particles(matter, pieces, t)
        assert matter
        # The paler it is, the more shows through it.
        opacity = 0.36 + 0.56 * min((np.ptp(matter.colour) + 255 - max(matter.colour)) / 200, 1) ** 2
        opacity = max(opacity, SPRAY) if isinstance(matter, Splash) else opacity
        colour = matter.colour * self.light
        pools = self.mass.pools(t)
        wet = self._dots(pieces, t)
        _fill(wet, [pool for pool in pools if pool.where == "container"], self.size[1])
        front = _liquid(wet, colour, opacity, self.visibility)
        if isinstance(matter, Pour) and matter.clear:
            held = _fill(np.zeros_like(wet), [pool for pool in pools if pool.where == "vessel"], self.size[1])
            # The photo shows it already, until the vessel tips.
            shown = 0.6 * float(np.clip((t - 0.6 * self.mass.start) / (0.4 * self.mass.start + 1e-6), 0, 1))
            front = [replace(one, opacity=shown) for one in _liquid(held, colour, opacity)] + front
        puddles = _fill(np.zeros_like(wet), [pool for pool in pools if pool.where == "ground"], self.size[1])
        if self.mass.ripples:
            body = self._afloat(body, t - self.mass.start, *self.mass.ripples, colour)
        return _liquid(puddles, colour, opacity) + body + front

    def _afloat(self, body: list[Placed], t: float, centre: complex, reach: float, colour: np.ndarray) -> list[Placed]:
        """The layer `t` after it lands in open water: it bobs among ripples, and is faint below the surface."""
        height = self.size[1]
        ripples = np.zeros(self.size[::-1], np.uint8)
        for age in (age for age in t - np.array([0, 0.3, 0.65]) if 0 < age < RIPPLING):
            ring = centre + (reach + (reach + 0.08) * np.sqrt(age)) * RIPPLE
            ring = (as_rows(ring) * height * 2**SUBPIXEL).astype(np.int32)
            cv2.polylines(ripples, [ring], True, (255 * (1 - age / RIPPLING),), 2, cv2.LINE_AA, SUBPIXEL)
        placed = _liquid(ripples, colour, 0.5)
        dip = np.array([0, 0.4 * reach * height * np.exp(-2 * t) * np.sin(7 * t)])
        for laid in filter(None, (stamp(replace(one, centre=one.centre + dip), self.size) for one in body)):
            depths = np.r_[laid.window[0]] / height - centre.imag
            shown = np.clip(0.8 - depths / (0.2 * reach), 0.52, 1)
            placed.append(_in_window(as_bytes(laid.pixels * shown[:, None, None]), laid.window))
        return placed

    def _sprites(self, sprites: list[Sprite], pieces: Pieces, widths: np.ndarray) -> list[Placed]:
        linear = rotation_by(pieces.rotations) * pieces.sizes[:, None, None]
        linear[..., 1] *= widths[:, None]
        rows = zip(sprites, as_rows(pieces.positions) * self.size[1], linear, pieces.opacities.tolist(), strict=True)
        return [Placed(*row) for row in rows if row[-1] > 0]

    def _particles(self, matter: Particles, pieces: Pieces, t: float) -> list[Placed]:
        alpha = self._smoke(pieces) if matter.like == "smoke" else self._dots(pieces, t, matter.like == "bubbles")
        colour = np.divide(cv2.mean(self.sprite.pixels)[:3], cv2.mean(self.sprite.pixels)[3] or 1)
        if matter.like == "sparks":
            alpha = cv2.addWeighted(alpha, 1, cv2.blur(cv2.blur(alpha, (7, 7)), (7, 7)), 1.2, 0)
        levels = np.arange(256.0)[:, None] * STRENGTH.get(matter.like or "", 1)
        # A spark's core is white hot.
        heat = (levels / 255) ** 3 * 0.7 * (matter.like == "sparks")
        return _coloured(alpha, as_bytes(np.hstack([levels * (colour + (1 - colour) * heat), levels])))

    def _dots(self, pieces: Pieces, t: float, hollow: bool = False) -> np.ndarray:
        """Their cover of the frame, each streaked over the exposure."""
        height = self.size[1]
        cover = np.zeros(self.size[::-1], np.uint8)
        shown = pieces.opacities > 0.5 / LEVELS
        if not shown.any():
            return cover
        now = pieces.positions[shown]
        before = self.mass.at(t - EXPOSURE).positions[shown]
        # One that has just been born again was somewhere else.
        before = np.where(np.abs(before - now) < 0.1, before, now)
        widths = 2 * pieces.sizes[shown] * height
        lines = now[:, None] + pieces.sizes[shown, None] * RING if hollow else np.column_stack([before, now])
        lines = (as_rows(lines).clip(-2, 9) * height * 2**SUBPIXEL).astype(np.int32)
        thickness = np.maximum(np.round(widths / 12 if hollow else widths), 1).astype(int)
        levels = np.ceil(pieces.opacities[shown] * np.clip(widths, 0.6, 1) * LEVELS - 0.5).astype(int).clip(1)
        batches = levels * 1000 + thickness
        for batch in np.unique(batches).tolist():
            level, width = divmod(batch, 1000)
            cv2.polylines(cover, lines[batches == batch], hollow, (255 * level // LEVELS,), width, shift=SUBPIXEL)  # pyright: ignore[reportCallIssue, reportArgumentType]
        return cv2.GaussianBlur(cover, (3, 3), 0)

    def _smoke(self, pieces: Pieces) -> np.ndarray:
        width, height = (side // COARSE + 1 for side in self.size)
        x, y = (as_rows(pieces.positions) * self.size[1] / COARSE).T
        radii = pieces.sizes * self.size[1] / COARSE
        octaves = np.round(1.5 * np.log2(np.maximum(radii, 1)))
        density = np.zeros((height, width), np.float32)
        for octave in np.unique(octaves):
            chosen = (octaves == octave) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
            cells = y[chosen].astype(int) * width + x[chosen].astype(int)
            counts = np.bincount(cells, (pieces.opacities * radii)[chosen], width * height).astype(np.float32)
            density += cv2.GaussianBlur(counts.reshape(height, width), (0, 0), 2 ** (octave / 1.5))
        return cv2.resize(as_bytes(215 * density / (density + 1.4)), self.size)


def molten(
    layer: Layer, deformation: Deformation, pixels: np.ndarray, t: float, view: View, size: Size
) -> list[Placed]:
    """The puddle of a layer that melts, in the colour of its `pixels`."""
    centre, area = melted_away(layer, deformation, t)
    puddle = Pool("ground", puddle_of(centre, area * (1 if view == "top" else PUDDLE), view, 0))
    solid = pixels[::3, ::3][pixels[::3, ::3, 3] > 200]
    if area < 1e-5 or not len(solid):
        return []
    # The more vivid and the lit parts are its colour. The rest is shade and glare.
    colour = np.average(
        solid[:, :3], axis=0, weights=(np.ptp(solid[:, :3], axis=1) + 20.0) * (solid[:, :3].max(1) + 1.0)
    )
    return _liquid(_fill(np.zeros(size[::-1], np.uint8), [puddle], size[1]), colour, opacity=0.97)


def _cut_up(sprite: Sprite, mass: Mass, height: int) -> list[Sprite]:
    """Each about its own centre, with a pale edge where it broke."""
    assert mass.origins is not None
    zoom = size_of(sprite.pixels) / sprite.box[2:]
    shards = []
    for cell, origin in zip(mass.cells, as_rows(mass.origins) * height, strict=True):
        corners = np.round(((as_rows(cell) * height - sprite.box[:2]) * zoom - 0.5) * 2**SUBPIXEL).astype(np.int32)
        kept = cv2.fillConvexPoly(np.zeros(sprite.pixels.shape[:2], np.uint8), corners, (255,), shift=SUBPIXEL)
        left, top, across, down = cv2.boundingRect(np.minimum(kept, sprite.pixels[..., 3]))
        window = np.s_[top : top + max(down, 1), left : left + max(across, 1)]
        edge = cv2.polylines(np.zeros_like(kept), [corners], True, (70,), shift=SUBPIXEL)[window][..., None] / 255
        pixels = sprite.pixels[window] * (kept[window][..., None] / 255)
        pixels = np.pad(as_bytes(pixels + (pixels[..., 3:] - pixels) * edge), ((1, 1), (1, 1), (0, 0)))
        corner = sprite.box[:2] + np.array([left - 1, top - 1]) / zoom - origin
        shards.append(Sprite(pixels, np.array([*corner, *(size_of(pixels) / zoom)])))
    return shards


def _fill(cover: np.ndarray, pools: list[Pool], height: int) -> np.ndarray:
    for pool in pools:
        corners = ((as_rows(pool.corners) * height - 0.5) * 2**SUBPIXEL).astype(np.int32)
        cv2.fillPoly(cover, [corners], (255,), cv2.LINE_AA, SUBPIXEL)
    return cover


def _in_window(pixels: np.ndarray, window: Window) -> Placed:
    return Placed(Sprite(pixels, np.array([window[1].start, window[0].start, *size_of(pixels)], float)))


def _coloured(alpha: np.ndarray, table: np.ndarray) -> list[Placed]:
    """`table` has the RGBA for each level of `alpha`."""
    window = window_around(alpha > 0, 0)
    pixels = table.view(np.uint32).take(alpha[window][..., None]).view(np.uint8)
    return [_in_window(pixels, window)] if pixels.size else []


def _liquid(cover: np.ndarray, colour: np.ndarray, opacity: float, visible: np.ndarray | None = None) -> list[Placed]:
    """Lit on its upper left and dark at its far rim, and of `opacity` between."""
    if not cover.any():
        return []
    window = window_around(cover > 0, 0)
    wet = cover[window].astype(np.float32) / 255
    swell = cv2.GaussianBlur(wet, (0, 0), max(len(cover) / 260, 1), borderType=cv2.BORDER_CONSTANT)
    slope = cv2.Sobel(swell, cv2.CV_32F, 0, 1) + 0.7 * cv2.Sobel(swell, cv2.CV_32F, 1, 0)
    glint = np.clip(slope * len(cover) / 700, 0, 0.85)[..., None]
    shade = np.clip(1 + slope * len(cover) / 1400, 0.55, 1)[..., None]
    alpha = wet[..., None] * (opacity + (1 - opacity) * np.maximum(glint, 1.6 * (1 - shade)))
    alpha = alpha if visible is None else alpha * (visible[window][..., None] / 255) ** 0.4
    colours = colour.astype(np.float32) * shade
    pixels = as_bytes(np.dstack([(colours + (255 - colours) * glint) * alpha, 255 * alpha]))
    return [_in_window(pixels, window)]


class LiquidSprite:
    def __init__(self, full: Sprite, liquid: Liquid, size: Size) -> None:
        self.full = full
        self.spout = None if liquid.spout is None else np.multiply(liquid.spout, size)
        self.times, self.heights = np.array([(level.t, level.height) for level in liquid.levels]).T
        wet = full.pixels[..., 3] >= full.pixels[..., 3].max() / 2
        columns = np.flatnonzero(wet.any(0))
        self.rows = np.arange(len(wet), dtype=np.float32)[:, None]
        top, bottom = (
            np.interp(np.arange(wet.shape[1]), columns, edge[columns]).astype(np.float32)
            for edge in (wet.argmax(0), len(wet) - wet[::-1].argmax(0))
        )
        # The surface keeps its curve as it sinks. What dips further than a surface does is the container's shoulder.
        self.top = cv2.blur(np.minimum(top, top.min() + 0.12 * len(columns))[None], (7, 1))[0]
        self.bottom, self.depth, self.width = bottom, float((bottom - self.top).max()), len(columns)
        self.colour = np.median(full.pixels[wet][:, :3], axis=0)

    def body(self, t: float) -> Sprite:
        """Pressed toward the bottom, so that the look of the surface moves with the level."""
        if (height := float(np.interp(t, self.times, self.heights))) >= 1:
            return self.full
        surface = self.top + np.float32((1 - height) * self.depth)
        below = self.rows - surface
        cap = np.minimum(0.25 * self.width, (self.bottom - surface) / 2)
        pressed = np.maximum(below - cap, 0) * (surface - self.top) / np.maximum(self.bottom - surface - cap, 1)
        rows = np.clip(self.top + below + pressed, self.top + 1.5, self.bottom - 1.5).astype(np.float32)
        columns = np.broadcast_to(np.arange(rows.shape[1], dtype=np.float32), rows.shape).copy()
        pixels = cv2.cvtColor(cv2.remap(self.full.pixels, columns, rows, cv2.INTER_LINEAR), cv2.COLOR_mRGBA2RGBA)
        found = np.minimum(pixels[..., 3], self.full.pixels[..., 3])
        pixels[..., 3] = found * np.clip(below + 1, 0, 1) * min(height * self.depth, 1)
        return Sprite(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA), self.full.box)

    def stream(self, t: float, centre: np.ndarray) -> Sprite | None:
        """It arrives as the level starts to rise, and its tail lands as the level stops."""
        if self.spout is None:
            return None
        zoom = self.full.box[2:] / size_of(self.full.pixels)
        x, top = self.spout - centre
        column = int(np.clip((x - self.full.box[0]) / zoom[0], 0, len(self.top) - 1))
        level = self.top[column] + (1 - np.interp(t, self.times, self.heights)) * self.depth + 0.1 * self.width
        length = round(self.full.box[1] + min(level, self.bottom[column]) * zoom[1] - top)
        if length < 2:
            return None
        age = FALL_SECONDS * np.sqrt(np.linspace(0, 1, length))
        poured = t - age
        ahead = np.interp(poured + FALL_SECONDS + [[-0.02], [0.02]], self.times, self.heights)
        fastest = (np.diff(self.heights) / np.diff(self.times)).max(initial=1e-9)
        flow = np.sqrt(np.clip((ahead[1] - ahead[0]) / 0.04 / fastest, 0, 1)) * (poured > 0)
        if not flow.any():
            return None
        thickest = max(1.5, 0.04 * self.width * zoom[0])
        half = (thickest * flow * (1 - 0.45 * age / FALL_SECONDS) * (1 + 0.08 * np.sin(70 * poured)))[:, None]
        reach = int(1.5 * thickest + 2)
        across = np.arange(-reach, reach + 1) - (thickest * age * np.sin(23 * poured))[:, None]
        alpha = np.clip(np.minimum(half - abs(across) + 0.5, 2 * half), 0, 1)[..., None]
        bulge = np.clip(across / np.maximum(half, 0.5), -1, 1)[..., None]
        colours = np.minimum(self.colour * (1 - 0.22 * bulge**2) + 60 * np.exp(-(((bulge + 0.35) / 0.25) ** 2)), 255)
        box = np.array([x - reach - 0.5, top, 2 * reach + 1, length])
        return Sprite(as_bytes(np.dstack([colours * alpha, 255 * alpha])), box)
