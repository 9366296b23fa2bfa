"""Seeded images of our own, with exact masks: shaded objects with soft shadows, on a table or in a room."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel

from ..tools.motion.base import View
from ..tools.vision.images import Size
from ..tools.vision.masks import Point

Kind = Literal["ball", "puck", "block", "domino", "bottle", "car"]
Colour = tuple[int, int, int]

KINDS: tuple[Kind, ...] = ("ball", "puck", "block", "domino", "bottle", "car")
COLOURS: tuple[Colour, ...] = (
    (205, 40, 35),
    (30, 80, 190),
    (240, 190, 30),
    (235, 110, 25),
    (120, 45, 160),
    (20, 160, 170),
    (225, 90, 160),
    (45, 45, 50),
)
HALF_SIZES: dict[Kind, tuple[float, float]] = {
    "ball": (1, 1),
    "puck": (1, 1),
    "block": (1, 1),
    "domino": (0.2, 1),
    "bottle": (0.36, 1),
    "car": (1, 0.45),
}
"""Half the width and height of each kind, in radii."""
FLOOR = 0.86
"""In a side view, the y at which objects stand."""
OVERSAMPLING = 4
LIGHT = np.array([-0.45, -0.6, 0.66])


@dataclass(frozen=True)
class Thing:
    kind: Kind
    x: float
    y: float
    """Its middle, as fractions of the frame."""
    radius: float
    """Half its longer side, in frame heights."""
    colour: Colour = COLOURS[0]
    rotation: float = 0.0
    """Degrees clockwise."""


class Prop(BaseModel, extra="forbid"):
    """A flat shape drawn over the scene: a string, a shelf, a glass. Its lengths are pixels."""

    colour: Colour
    opacity: float = 1.0
    polygon: list[Point] = []
    line: list[Point] = []
    width: float = 1.0
    oval: tuple[float, float, float, float] | None = None
    """Its middle, half its width and half its height."""


@dataclass(frozen=True)
class DrawnScene:
    things: tuple[Thing, ...]
    view: View = "top"
    size: Size = (832, 480)
    seed: int = 0
    """Chooses the backdrop."""
    props: tuple[Prop, ...] = ()

    def moved(self, index: int, **changes: object) -> "DrawnScene":
        """The same scene with one object changed, as a sound edit would draw it."""
        things = [replace(thing, **changes) if n == index else thing for n, thing in enumerate(self.things)]
        return replace(self, things=tuple(things))


def standing(kind: Kind, x: float, radius: float, colour: Colour = COLOURS[0], on: float = FLOOR) -> Thing:
    return Thing(kind, x, on - radius * HALF_SIZES[kind][1], radius, colour)


def random_stage(
    seed: int,
    count: int = 3,
    view: View | None = None,
    size: Size = (832, 480),
    radii: tuple[float, float] = (0.06, 0.13),
) -> DrawnScene:
    """Up to `count` objects that do not touch, each in its own colour while colours last."""
    rng = np.random.default_rng(seed)
    aspect = size[0] / size[1]
    things = []
    view = view or ("side" if seed % 2 else "top")
    colours = rng.permutation(len(COLOURS))
    for _ in range(200 * count):
        kind = KINDS[rng.integers(len(KINDS))]
        radius = rng.uniform(*radii)
        colour = COLOURS[colours[len(things) % len(COLOURS)]]
        margin = min(0.5, 1.45 * radius)
        x, y = rng.uniform(margin / aspect, 1 - margin / aspect), rng.uniform(margin, 1 - margin)
        thing = Thing(kind, x, y, radius, colour, rng.uniform(-90, 90))
        thing = standing(kind, x, radius, colour) if view == "side" else thing
        if all(np.hypot((x - o.x) * aspect, thing.y - o.y) > 1.45 * (radius + o.radius) for o in things):
            things.append(thing)
        if len(things) == count:
            break
    return DrawnScene(tuple(things), view, size, seed)


def draw(stage: DrawnScene) -> tuple[np.ndarray, list[np.ndarray]]:
    """The RGB image, and the visible pixels of each object. Later objects cover earlier ones."""
    image = _backdrop(stage.view, stage.size, stage.seed).copy()
    sprites = [_sprite(thing, stage.size) for thing in stage.things]
    masks = []
    for thing, (near, _, alpha) in zip(stage.things, sprites, strict=True):
        _cast_shadow(image, stage, thing, near, alpha)
    for near, colour, alpha in sprites:
        image[near] += alpha[..., None] * (colour - image[near])
        mask = np.zeros(image.shape[:2], bool)
        mask[near] = alpha > 0.5
        masks = [*(earlier & ~mask for earlier in masks), mask]
    image = image.clip(0, 255).round()
    for prop in stage.props:
        _paint(image, prop, stage.size)
    return image.clip(0, 255).round().astype(np.uint8), masks


@lru_cache(maxsize=8)
def _backdrop(view: View, size: Size, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, 1])
    width, height = size

    def noise(across: int, down: int) -> np.ndarray:
        cells = rng.normal(size=(down, across)).astype(np.float32)
        return cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC)[..., None]

    grounds = np.array([(176, 140, 98), (52, 128, 84), (196, 200, 206), (150, 146, 138), (205, 185, 150)])
    grain = 1 + 0.035 * noise(9, 110) + 0.03 * noise(7, 5) + 0.02 * noise(width // 3, height // 3)
    image = grounds[rng.integers(len(grounds))] * grain
    if view == "side":
        wall = rng.uniform(175, 220, 3) * (1 + 0.02 * noise(8, 5) + 0.012 * noise(60, 36))
        horizon = round((FLOOR - 0.13) * height)
        image[:horizon] = wall[:horizon]
        image[horizon - height // 24 : horizon] = 228 * grain[horizon - height // 24 : horizon] ** 0.3
    rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    return (image * (1 - 0.07 * (rows**2 + (columns + 0.3) ** 2))[..., None]).astype(np.float32)


def _sprite(thing: Thing, size: Size) -> tuple[tuple[slice, slice], np.ndarray, np.ndarray]:
    """Where in the frame the object lies, and its colour and coverage there."""
    radius = thing.radius * size[1]
    centre = np.multiply((thing.x, thing.y), size)
    (left, top), (right, bottom) = np.clip([centre - 1.5 * radius - 2, centre + 1.5 * radius + 3], 0, size).astype(int)
    rows, columns = np.mgrid[top:bottom, left:right] + 0.5
    x, y = (columns - centre[0]) / radius, (rows - centre[1]) / radius
    cos = np.cos(np.radians(thing.rotation))
    sin = np.sin(np.radians(thing.rotation))
    outside, paint = _form(thing.kind, x * cos + y * sin, y * cos - x * sin, np.array(thing.colour, float))
    if thing.kind == "ball":
        normal = np.dstack([x, y, np.sqrt(np.maximum(1 - x**2 - y**2, 0))])
        shine = 190 * np.clip(normal @ ((LIGHT + np.array([0, 0, 1])) / 1.822), 0, 1) ** 90
        colour = paint * (0.42 + 0.68 * np.maximum(normal @ LIGHT, 0))[..., None] + shine[..., None]
    else:
        rim = np.exp(np.minimum(outside, 0) / 0.07)
        colour = paint * (0.97 - 0.07 * (x + y) - rim * (0.14 + 0.2 * np.tanh(2 * (x + y))))[..., None]
    return np.s_[top:bottom, left:right], colour, np.clip(0.5 - outside * radius, 0, 1)


def _form(kind: Kind, u: np.ndarray, v: np.ndarray, colour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distance outside the shape, in radii, and its paint, at the points (u, v) of its own frame."""

    def disc(x: float, y: float, radius: float) -> np.ndarray:
        return np.hypot(u - x, v - y) - radius

    def box(x: float, y: float, across: float, down: float, corner: float) -> np.ndarray:
        dx, dy = abs(u - x) - across + corner, abs(v - y) - down + corner
        return np.hypot(np.maximum(dx, 0), np.maximum(dy, 0)) + np.minimum(np.maximum(dx, dy), 0) - corner

    white = (238, 235, 225)
    black = (28, 28, 30)
    steel = (140, 143, 148)
    match kind:
        case "ball":
            shape = disc(0, 0, 1)
            marks = [(disc(0.15, -0.1, 0.42), white), (box(0.15, -0.1, 0.06, 0.22, 0.03), black)]
        case "puck":
            shape = disc(0, 0, 1)
            marks = [(-disc(0, 0, 0.72), steel), (box(0, 0, 0.42, 0.1, 0.1), white)]
        case "block":
            shape = box(0, 0, 1, 1, 0.1)
            marks = [(abs(box(0, 0, 0.55, 0.55, 0.1)) - 0.06, white)]
        case "domino":
            shape = box(0, 0, 0.2, 1, 0.04)
            marks = [(disc(0, side, 0.08), white) for side in (-0.5, 0.5)]
        case "bottle":
            shape = np.minimum(box(0, 0.3, 0.36, 0.7, 0.18), box(0, -0.6, 0.14, 0.4, 0.04))
            marks = [(abs(v - 0.35) - 0.25, white), (v + 0.85, steel)]
        case "car":
            wheels = np.minimum(disc(-0.58, 0.24, 0.21), disc(0.58, 0.24, 0.21))
            shape = np.minimum.reduce([box(0, 0.07, 1, 0.2, 0.1), box(-0.1, -0.2, 0.52, 0.25, 0.16), wheels])
            marks = [(box(-0.1, -0.25, 0.4, 0.12, 0.08), (70, 95, 115)), (wheels, black), (wheels + 0.12, steel)]
    paint = np.broadcast_to(colour, (*u.shape, 3))
    for distance, ink in marks:
        paint = paint + np.clip(0.5 - distance / 0.03, 0, 1)[..., None] * (ink - paint)
    return shape, paint


def _cast_shadow(
    image: np.ndarray, stage: DrawnScene, thing: Thing, near: tuple[slice, slice], alpha: np.ndarray
) -> None:
    width, height = stage.size
    radius = thing.radius * stage.size[1]
    if stage.view == "top":
        cover = np.zeros((height, width), np.float32)
        cover[near] = alpha
        cover = cv2.warpAffine(cover, np.array([[1, 0, 0.12 * radius], [0, 1, 0.16 * radius]]), stage.size)
        shadow = 0.42 * cv2.blur(cv2.blur(cover, spread := (1 + round(0.22 * radius),) * 2), spread)
    else:
        across, down = HALF_SIZES[thing.kind]
        faded = 1 + 4 * max(0, FLOOR - thing.y - down * thing.radius)
        rows, columns = np.ogrid[:height, :width]
        x = (columns - thing.x * width - 0.15 * radius) / (1.15 * across * radius * faded**0.5)
        shadow = 0.5 / faded * np.exp(-(x**4) - ((rows - FLOOR * height) / (0.16 * radius)) ** 2)
    image *= 1 - shadow[..., None]


def _paint(image: np.ndarray, prop: Prop, size: Size) -> None:
    def fine(lengths: object) -> np.ndarray:
        return np.round(np.array(lengths) * OVERSAMPLING).astype(np.int32)

    shape = np.zeros(fine(size[::-1]), np.uint8)
    if prop.oval:
        cv2.ellipse(shape, fine(prop.oval[:2]).tolist(), fine(prop.oval[2:]).tolist(), 0, 0, 360, 255, cv2.FILLED)
    if prop.polygon:
        cv2.fillPoly(shape, [fine(prop.polygon)], 255)
    if prop.line:
        cv2.polylines(shape, [fine(prop.line)], False, 255, int(fine(prop.width)))
    cover = cv2.resize(shape, size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    # A blurred outline serves as the shape's height, which is lit from the upper left.
    down, across = np.gradient(cv2.GaussianBlur(cover, (0, 0), 6))
    lit = np.multiply.outer(0.97 + 2 * across + 2.5 * down, prop.colour)
    image += (prop.opacity * cover)[..., None] * (lit - image)
