"""A sprite under its layer's warp: bent on a mesh of triangles, or with a texture that streams."""

import cv2
import numpy as np

from ..motion.anchored import Flow, Mesh
from ..motion.curves import as_complex
from ..motion.warps import running_time
from ..motion.warps.bending import Stream
from ..motion.warps.deformation import Deformation
from ..vision.images import Size, as_bytes, size_of
from ..vision.masks import distance_from, smoothed
from .sprites import Sprite

CELLS = 450
"""About as many as cover the sprite."""
SUBPIXEL = 4
"""Bits."""
FLOW_CELLS = 60
"""In the frame's height. A flow is worked out on this grid, and the pixels are looked up between."""
DABS = 120
"""Of a brush, along its line."""


class MeshSprite:
    """`centre` is where the sprite's centre lies in the photo, in pixels."""

    def __init__(self, sprite: Sprite, centre: np.ndarray, deformation: Deformation, size: Size) -> None:
        self.deformation = deformation
        self.size = size
        shown = sprite.pixels[..., 3] > 0
        cell = max(round(np.sqrt(shown.sum() / CELLS)), 3)
        padded = np.pad(shown, [(1, 1 + -(side + 2) % cell) for side in shown.shape])
        padded = cv2.dilate(padded.astype(np.uint8), np.ones((3, 3)))
        cells = np.argwhere(padded.reshape(len(padded) // cell, cell, -1, cell).any(axis=(1, 3)))[:, ::-1]
        halves = np.array([[(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]])
        self.sources = (cells[:, None, None] + halves).reshape(-1, 3, 2) * cell - 1.0
        corners, self.triangles = np.unique(self.sources.reshape(-1, 2), axis=0, return_inverse=True)
        self.rest = centre + sprite.box[:2] + corners * sprite.box[2:] / size_of(sprite.pixels)

    def affine(self, times: np.ndarray) -> np.ndarray | None:
        """The 2x2 part of the warp at each time, if it bends nothing."""
        points = self.rest[:: len(self.rest) // 16 + 1]
        moved = self.deformation.at(points / self.size, times) * self.size
        terms = np.column_stack([points, np.ones(len(points))])
        fitted = np.linalg.pinv(terms) @ moved
        return fitted[:, :2].swapaxes(1, 2) if np.abs(terms @ fitted - moved).max(initial=0) < 0.05 else None

    def at(self, t: float, pixels: np.ndarray) -> Sprite | None:
        """With its box counted from the corner of the scene. `pixels` are the sprite's, as they look now."""
        moved = self.deformation.at(self.rest / self.size, [t])[0] * self.size
        low = np.maximum(np.floor(moved.min(0)), 0)
        width, height = (np.minimum(np.ceil(moved.max(0)), self.size) - low).astype(int).tolist()
        if min(width, height) < 1:
            return None
        triangles = moved[self.triangles.reshape(-1, 3)] - low - 0.5
        terms = np.dstack([triangles, np.ones(triangles.shape[:2])])
        sound = np.abs(np.linalg.det(terms)) > 1e-3
        maps = np.linalg.solve(terms[sound], self.sources[sound] - 0.5)
        maps = np.concatenate([maps, [[(0, 0), (0, 0), (-9, -9)]]]).astype(np.float32)
        owners = np.full((height, width), -1, np.int32)
        for number, corners in enumerate(np.round(triangles[sound] * 2**SUBPIXEL).astype(np.int32)):
            cv2.fillConvexPoly(owners, corners, (number,), shift=SUBPIXEL)
        rows, columns = (axis.astype(np.float32) for axis in np.ogrid[:height, :width])
        x, y = (
            maps[:, 0, axis].take(owners) * columns
            + maps[:, 1, axis].take(owners) * rows
            + maps[:, 2, axis].take(owners)
            for axis in (0, 1)
        )
        pixels = cv2.remap(pixels, x, y, cv2.INTER_LINEAR)
        return Sprite(pixels, np.array([*low, width, height]))


class Tint:
    """A sprite that takes another colour, with its own light and shade. `centre` is as for a mesh."""

    def __init__(self, sprite: Sprite, centre: np.ndarray, mesh: Mesh, size: Size) -> None:
        assert mesh.tint
        self.pixels = sprite.pixels
        self.during = mesh.during
        alpha = sprite.pixels[..., 3:] / 255
        grey = cv2.cvtColor(sprite.pixels, cv2.COLOR_RGBA2GRAY)[..., None] / np.maximum(alpha, 0.01)
        usual = np.average(grey, weights=alpha)
        colours = np.multiply(mesh.tint, ((grey + 20) / (usual + 20)) ** 0.7) + 0.3 * np.maximum(grey - usual, 0)
        self.tinted = as_bytes(np.dstack([np.minimum(colours, 255) * alpha, 255 * alpha]))
        # Each pixel changes between two shares of the time.
        self.begins = np.zeros(alpha.shape[:2])
        self.takes = 1.0
        if not mesh.stain:
            return
        corner = centre + sprite.box[:2]
        pixels = as_complex(corner + (_grid(*size_of(alpha)) + 0.5) * sprite.box[2:] / size_of(alpha)) / size[1]
        line = as_complex(np.multiply(mesh.stain, size)) / size[1]
        if len(line) == 1:
            # A front soaks on unevenly.
            gaps = np.abs(pixels - line) * (1 + 0.06 * np.sin(60 * np.real(pixels)) * np.sin(47 * np.imag(pixels)))
            self.takes = 0.15
            self.begins = (1 - self.takes) * gaps / gaps[alpha[..., 0] > 0].max()
        else:
            shares = np.linspace(0, 1, DABS)
            dabs = np.interp(shares, np.linspace(0, 1, len(line)), line)
            self.takes = 1 / DABS
            self.begins += 1
            for share, dab in zip(shares[::-1], dabs[::-1], strict=True):
                self.begins[np.abs(pixels - dab) < mesh.brush / 2] = share * (1 - self.takes)

    def at(self, t: float) -> np.ndarray:
        share = np.clip((np.interp(t, self.during, (0, 1)) - self.begins) / self.takes, 0, 1).astype(np.float32)
        share = cv2.blur(share, (3, 3))
        return cv2.blendLinear(self.tinted, self.pixels, share, 1 - share)


class FlowSprite:
    """A sprite whose texture streams. It slows toward the rim, so that nothing is dragged in from outside."""

    def __init__(self, sprite: Sprite, centre: np.ndarray, flow: Flow, size: Size) -> None:
        width, height = np.maximum(sprite.box[2:].round(), 1).astype(int).tolist()
        self.box = sprite.box
        self.cell = max(size[1] // FLOW_CELLS, 2)
        self.height = size[1]
        self.pixels = cv2.cvtColor(cv2.resize(sprite.pixels, (width, height)), cv2.COLOR_mRGBA2RGBA)
        self.alpha = cv2.extractChannel(self.pixels, 3)
        self.pixels[self.alpha < 64] = as_bytes(smoothed(self.pixels, self.alpha >= 64, 1))[self.alpha < 64]
        self.pixels[..., 3] = 255
        self.places = (_grid(-(-width // self.cell) + 2, -(-height // self.cell) + 2) - 0.5) * self.cell - 0.5
        in_scene = (self.places + 0.5 + centre + sprite.box[:2]).reshape(-1, 2) @ [1, 1j] / size[1]
        self.stream = Stream(flow, size[0] / size[1], in_scene)
        room = distance_from(self.alpha < 255)

        def room_at(shift: np.ndarray) -> np.ndarray:
            source = self._shifted(shift).astype(np.float32)
            return cv2.remap(room, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).ravel()

        drift = self.stream.velocity * self.stream.cycle / 2
        steps = np.linspace(0, 2, 17)[:, None] * drift
        clear = np.cumprod([np.minimum(room_at(step), room_at(-step)) > 1 for step in steps], axis=0).mean(0)
        self.shares = self._eased(clear), self._eased(np.tanh(room_at(0 * drift) / (2 * flow.swirl * size[1] + 1)))

    def at(self, t: float) -> Sprite:
        shifts, share = self.stream.copies(float(running_time(self.stream.flow, np.array(t))), *self.shares)
        first, second = (_looked_up(self.pixels, self._shifted(-one), self.cell) for one in shifts)
        share = _enlarged(as_bytes(255 * share.reshape(self.places.shape[:2])), self.cell)
        share = cv2.multiply(share[shown := np.s_[: len(self.alpha), : self.alpha.shape[1]]], self.alpha, scale=1 / 255)
        first, second = (
            cv2.multiply(copy[shown], cv2.merge([weight] * 4), scale=1 / 255)
            for copy, weight in [(first, share), (second, self.alpha - share)]
        )
        return Sprite(cv2.add(first, second), self.box)

    def _shifted(self, shift: np.ndarray) -> np.ndarray:
        return self.places + shift.astype(complex).view(float).reshape(self.places.shape) * self.height

    def _eased(self, shares: np.ndarray) -> np.ndarray:
        grid = shares.reshape(self.places.shape[:2]).astype(np.float32)
        return np.minimum(grid, cv2.GaussianBlur(grid, (0, 0), 1.5)).ravel()


def _grid(columns: int, rows: int) -> np.ndarray:
    return np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).astype(float)


def _enlarged(values: np.ndarray, cell: int) -> np.ndarray:
    """From the middles of cells to pixels, without the outermost ring of cells."""
    return cv2.resize(values, None, fx=cell, fy=cell)[cell:-cell, cell:-cell]


def _looked_up(pixels: np.ndarray, sources: np.ndarray, cell: int) -> np.ndarray:
    sources = _enlarged(sources.astype(np.float32), cell)
    return cv2.remap(pixels, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
