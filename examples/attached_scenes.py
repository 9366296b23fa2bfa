"""Drawn images of objects that are attached somewhere, each with its exact mask and an arrow."""

# pyright: reportMissingImports=false

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from phyrpr.tools.vision.images import Size, as_bytes

WIDTH, HEIGHT = 720, 480
"""The scenes' places and arrows are in the pixels of this size, whatever size they are drawn at."""
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class HeldScene:
    picture: np.ndarray
    mask: np.ndarray
    arrow: str


class Easel:
    def __init__(self, size: Size, top: Colour, bottom: Colour, ground: Colour, horizon: int = 420) -> None:
        self.size = size
        self.zoom = size[1] / HEIGHT
        sky = np.linspace(top, bottom, size[1])[:, None] + 3 * self.noise(10)[..., None]
        self.picture = as_bytes(sky)
        self.mask = np.zeros(size[::-1], np.uint8)
        self.shape(np.array([0, WIDTH, WIDTH, 0]) + 1j * np.array([horizon, horizon, HEIGHT, HEIGHT]), ground)

    def noise(self, cells: int) -> np.ndarray:
        coarse = np.random.default_rng(cells).normal(size=(cells, cells * 3 // 2))
        return cv2.resize(coarse, self.size, interpolation=cv2.INTER_CUBIC)

    def shape(self, corners: np.ndarray | list[complex], colour: Colour, moves: bool = False) -> None:
        points = [(np.array(corners, complex).view(float).reshape(-1, 2) * self.zoom * 16 - 8).astype(np.int32)]
        cv2.fillPoly(self.picture, points, colour, cv2.LINE_AA, 4)
        cv2.fillPoly(self.mask, points, (int(moves),), cv2.LINE_8, 4)

    def box(self, left: float, top: float, right: float, bottom: float, colour: Colour, moves: bool = False) -> None:
        self.shape([left + 1j * top, right + 1j * top, right + 1j * bottom, left + 1j * bottom], colour, moves)

    def oval(self, centre: complex, arm: complex, width: float, colour: Colour, moves: bool = False) -> None:
        turn = np.linspace(0, 2 * np.pi, 48)
        self.shape(centre + arm * (np.cos(turn) + 1j * width * np.sin(turn)), colour, moves)

    def scene(self, arrow: str) -> HeldScene:
        grain = np.random.default_rng(1).normal(0, 1.5, self.picture.shape)
        return HeldScene(as_bytes(self.picture + grain), self.mask > 0, arrow)


def flower(size: Size) -> HeldScene:
    easel = Easel(size, (225, 232, 238), (236, 230, 220), (170, 140, 110))
    green = (70, 130, 60)
    along = np.arange(21)
    spine = 360 + 10 * np.sin(along / 3.3) + 1j * (130 + 11 * along)
    easel.shape(np.r_[spine - 4, spine[::-1] + 4], green, True)
    easel.oval(386 + 245j, 30 - 18j, 0.3, green, True)
    for turn in np.exp(2j * np.pi * np.arange(11) / 11):
        easel.oval(360 + 115j + 30 * turn, 26 * turn, 0.45, (225, 70, 110), True)
    easel.oval(360 + 115j, 19, 1, (245, 195, 50), True)
    easel.shape([340 + 340j, 376 + 340j, 398 + 400j, 388 + 445j, 328 + 445j, 318 + 400j], (50, 90, 160))
    return easel.scene("sway:360,115,450,135")


def bauble(size: Size) -> HeldScene:
    easel = Easel(size, (30, 40, 70), (60, 70, 100), (40, 40, 50))
    easel.box(200, 28, 520, 42, (120, 85, 55))
    easel.box(359, 42, 361, 250, (220, 210, 180))
    easel.oval(360 + 295j, 52, 1, (210, 50, 45), True)
    easel.oval(360 + 295j, 51, 0.2, (245, 205, 90), True)
    return easel.scene("pendulum:360,295,450,280")


def flag(size: Size) -> HeldScene:
    easel = Easel(size, (110, 160, 220), (205, 225, 240), (95, 140, 80))
    along = np.linspace(0, 1, 30)
    hem = 230 + 290 * along + 1j * (80 + 25 * along + 8 * np.sin(7 * along))
    for number, colour in enumerate([(130, 60, 150), (245, 200, 70), (30, 110, 120)]):
        easel.shape(np.r_[hem + 56j * number, hem[::-1] + 56j * (number + 1)], colour, True)
    easel.box(221, 60, 230, 440, (70, 70, 75))
    return easel.scene("flutter:380,180,530,180")


def door(size: Size) -> HeldScene:
    easel = Easel(size, (215, 205, 185), (200, 190, 170), (130, 100, 75))
    easel.box(250, 70, 450, 420, (60, 50, 45))
    easel.box(262, 82, 438, 420, (60, 125, 150), True)
    for top, bottom in [(110, 230), (260, 395)]:
        easel.box(290, top, 405, bottom, (45, 100, 125), True)
    easel.oval(422 + 250j, 8, 1, (235, 200, 90), True)
    return easel.scene("hinge:422,250,330,251")


def rotor(size: Size) -> HeldScene:
    easel = Easel(size, (90, 140, 210), (235, 215, 190), (100, 135, 70))
    easel.shape([354 + 170j, 366 + 170j, 374 + 440j, 346 + 440j], (215, 215, 220))
    for turn in np.exp(2j * np.pi * (np.arange(3) / 3 - 0.23)):
        easel.shape(360 + 170j + turn * np.array([-5j, 35 - 15j, 145 - 2j, 145 + 2j, 7j]), (250, 250, 250), True)
    easel.oval(360 + 170j, 12, 1, (200, 60, 50), True)
    return easel.scene("spin:372,70,490,90 pivot=360,170")


def steam(size: Size) -> HeldScene:
    easel = Easel(size, (45, 40, 50), (70, 55, 55), (110, 80, 60))
    rows, columns = np.mgrid[: size[1], : size[0]] / easel.zoom
    risen = np.clip((335 - rows) / 335, 0, 1)
    aside = (columns - 360 - risen * (35 * np.sin(rows / 45) + 22 * easel.noise(7))) / (30 + 70 * risen)
    thick = np.exp(-(aside**2)) * np.minimum(8 * risen, 1)
    wisps = 0.55 + 0.3 * np.sin(7 * aside + 2 * easel.noise(12)) + 0.08 * easel.noise(40)
    easel.picture = as_bytes(easel.picture + 150 * (thick * wisps)[..., None])
    easel.mask = (thick > 0.08).astype(np.uint8)
    easel.shape([290 + 335j, 430 + 335j, 410 + 440j, 310 + 440j], (235, 235, 230))
    return easel.scene("flow:360,280,370,60")


def car(size: Size) -> HeldScene:
    easel = Easel(size, (150, 190, 230), (220, 230, 235), (105, 105, 110), 340)
    easel.shape(
        [110 + 365j, 110 + 305j, 160 + 295j, 195 + 245j, 300 + 245j, 345 + 295j, 410 + 310j, 410 + 365j],
        (200, 55, 45),
        True,
    )
    easel.shape([178 + 295j, 205 + 256j, 294 + 256j, 328 + 295j], (170, 210, 230), True)
    for hub in (175 + 365j, 345 + 365j):
        easel.oval(hub, 35, 1, (25, 25, 25), True)
        easel.oval(hub, 24, 1, (205, 205, 210), True)
        for turn in np.exp(2j * np.pi * np.arange(3) / 3):
            easel.oval(hub + 11 * turn, 9 * turn, 0.5, (50, 50, 55), True)
    return easel.scene("250,320,500,320")


SCENES: dict[str, Callable[[Size], HeldScene]] = {
    one.__name__: one for one in (flower, bauble, flag, door, rotor, steam, car)
}
