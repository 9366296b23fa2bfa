"""Makes the README's animation: nine keyless runs, each from a drawn picture and an arrow or two.

python examples/gallery.py docs/pictures/demo.gif
"""

# pyright: reportMissingImports=false

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import attached_scenes
import numpy as np
from PIL import Image

from phyrpr.agent import run
from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw, standing
from phyrpr.tools.render.video import read_video
from phyrpr.tools.vision.images import open_photo, resized

SIZE, TILE, FPS = (720, 480), (240, 160), 12


def pictures() -> list[tuple[np.ndarray, str]]:
    rack = [
        Thing(
            "ball", (430 + 43 * row) / 720, (240 + 50 * (place - row / 2)) / 480, 0.05, COLOURS[(2 * row + place) % 7]
        )
        for row in range(4)
        for place in range(row + 1)
    ]
    table = DrawnScene((Thing("ball", 130 / 720, 248 / 480, 0.05, (235, 232, 220)), *rack), "top", SIZE, 3)
    row = DrawnScene(
        tuple(standing("domino", (150 + 95 * n) / 720, 0.16, COLOURS[n]) for n in range(5)), "side", SIZE, 16
    )
    bottle = DrawnScene((standing("bottle", 0.3, 0.2, COLOURS[5]),), "side", SIZE, 16)
    block = DrawnScene((standing("block", 0.5, 0.17, COLOURS[2]),), "side", SIZE, 5)
    ball = open_photo(Path(__file__).with_name("ball.jpg"))
    flower, flag, car = (make(SIZE) for make in (attached_scenes.flower, attached_scenes.flag, attached_scenes.car))
    return [
        (ball, "bounce:150,118,690,369"),
        (draw(table)[0], "130,248,430,242"),
        (draw(row)[0], "-40,385,150,385 like=ball size=56 colour=black"),
        (ball, "shatter:150,118,480,369"),
        (draw(bottle)[0], "pour:216,330,460,420 colour=purple"),
        (draw(block)[0], "melt:360,260,360,385"),
        (flower.picture, flower.arrow),
        (flag.picture, flag.arrow),
        (car.picture, f"{car.arrow}; particles:300,40,340,240 like=snow count=250"),
    ]


def clip(picture: np.ndarray, arrow: str) -> np.ndarray:
    with TemporaryDirectory() as folder:
        Image.fromarray(picture).save(photo := Path(folder, "photo.png"))
        made = run(
            image=photo, arrows=[arrow], size=SIZE, fps=FPS, model="autopilot", refine="none", out=f"{folder}/run"
        )
        if made.exit_code or not made.video:
            raise SystemExit(f"{arrow}: {made.summary}")
        return np.array([resized(frame, TILE) for _, frame in read_video(made.video)])


if __name__ == "__main__":
    clips = [clip(*one) for one in pictures()]
    rows = [np.concatenate(clips[first : first + 3], axis=2) for first in range(0, len(clips), 3)]
    grid = np.concatenate(rows, axis=1)
    # One palette and no dithering, so that what stands still costs nothing.
    palette = Image.fromarray(np.concatenate(grid[::15])).quantize(255, kmeans=5)
    first, *later = (Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE) for frame in grid)
    first.save(sys.argv[1], save_all=True, append_images=later, duration=1000 / FPS, loop=0, optimize=True)
