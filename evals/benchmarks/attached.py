"""The cost of drawing things that sway, swing, turn, flutter and flow, in CPU time beside x264's on the same frames."""

import tempfile
from pathlib import Path

import numpy as np
import typer

from ...tools.render.compositor import render_frames
from ...tools.vision.images import encode, resized
from .drafts import FPS, _least, _x264
from .held_scenes import SCENES, fitted, staged_with

SIZES = ((768, 512), (1152, 768))
SHOWN = (0, 0.7, 1.3, 2, 3)
"""Seconds."""


def main(strip: Path | None = None) -> None:
    """Time each motion of a held thing beside x264. `strip` is a JPEG file for some frames of each."""
    rows, times = [], np.arange(5 * FPS) / FPS
    print(f"{'':20}{'ms a frame':>11}{'x264':>7}{'ratio':>7}  (target 1.5)")
    for size in SIZES:
        for name, draw in SCENES.items():
            with tempfile.TemporaryDirectory() as scratch:
                solution = fitted(ws := staged_with(draw(size), Path(scratch)))
                frames = [picture for picture, _ in render_frames(solution, ws.root, size, times)]
                ours = _least(lambda: sum(1 for _ in render_frames(solution, ws.root, size, times)), 2)  # noqa: B023
                x264 = _least(lambda: _x264(frames), 1)  # noqa: B023
            ours, x264 = (1000 * spent / len(times) for spent in (ours, x264))
            print(f"{f'{name}, {size[0]}x{size[1]}':20}{ours:11.2f}{x264:7.2f}{ours / x264:7.2f}")
            rows.append(np.hstack([resized(frames[round(t * FPS)], (216, 144)) for t in SHOWN]))
    if strip:
        strip.write_bytes(encode(np.vstack(rows[: len(SCENES)]), ".jpg"))


if __name__ == "__main__":
    typer.run(main)
