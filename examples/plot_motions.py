"""Draws docs/pictures/motions.png: each primitive fitted through a few key states."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from phyrpr.tools.motion import fit  # pyright: ignore[reportMissingImports]

KEYS = {
    "linear": [(0, 0.1, 0.8), (1, 0.5, 0.3), (2, 0.9, 0.5)],
    "drifting": [(0, 0.2, 0.9), (1, 0.3, 0.68), (2.5, 0.8, 0.2)],
    "ballistic": [(0, 0.1, 0.8), (0.8, 0.47, 0.25), (1.7, 0.9, 0.9)],
    "bounce": [(0, 0.08, 0.2), (0.55, 0.3, 0.9), (0.96, 0.46, 0.51), (2.43, 0.9, 0.9)],
    "roll": [(0, 0.1, 0.45), (2, 0.9, 0.65)],
    "pendulum": [(0, 0.1, 0.4), (0.5, 0.5, 0.7), (1, 0.86, 0.49), (4, 0.22, 0.59)],
    "spring": [(0, 0.5, 0.2), (0.25, 0.5, 0.55), (0.5, 0.5, 0.85), (2, 0.5, 0.36)],
    "orbit": [(0, 0.15, 0.55), (0.7, 0.5, 0.2), (2.1, 0.5, 0.9)],
    "path": [(0, 0.1, 0.8), (1, 0.35, 0.3), (2, 0.65, 0.75), (3, 0.9, 0.25)],
    "hold": [(0, 0.5, 0.55), (2, 0.5, 0.55)],
}
HELD = {"linear": {"ease_in": 0.4, "ease_out": 0.4}}
SIDE, SMOOTHING = 180, 3


def panel(name: str) -> Image.Image:
    """The path in the picture, with a dot every 1/40 of the time. One that goes nowhere sideways is drawn over time."""
    keys, side = np.array(KEYS[name]), SIDE * SMOOTHING
    law, over_time = fit(name, keys[:, 0], keys[:, 1:], HELD.get(name)), not np.ptp(keys[:, 1])
    image = Image.new("RGB", (side, side), "white")
    pen = ImageDraw.Draw(image)

    def points(times: np.ndarray) -> list[tuple[float, float]]:
        x, y = law.at(times).T
        return list(zip(side * (0.1 + 0.8 * times / keys[-1, 0] if over_time else x), side * y, strict=True))

    pen.line(points(np.linspace(0, keys[-1, 0], 400)), "#9db4cf", 4)
    for times, radius, colour in [(np.linspace(0, keys[-1, 0], 41), 6, "#27496d"), (keys[:, 0], 14, "#d9480f")]:
        for point in points(times):
            pen.circle(point, radius, colour)
    pen.text((20, 14), f"{name}{' (over time)' * over_time}", "black", ImageFont.load_default(44))
    pen.rectangle((0, 0, side - 1, side - 1), outline="#dddddd", width=3)
    return image.reduce(SMOOTHING)


if __name__ == "__main__":
    sheet = Image.new("RGB", (5 * SIDE, 2 * SIDE))
    for number, name in enumerate(KEYS):
        sheet.paste(panel(name), (number % 5 * SIDE, number // 5 * SIDE))
    sheet.quantize(64).save(Path(__file__).parents[1] / "docs/pictures/motions.png", optimize=True)
