"""The CPU time to solve and draw five seconds of shards, particles, liquid and meshes."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import typer

from ...tools.motion import Plan, solve
from ...tools.motion.anchored import Handle, Mesh
from ...tools.motion.appearance import Appearance, Background
from ...tools.motion.matter import Particles, Pour, Shards, Splash
from ...tools.motion.plan import Fitted, Fixed, Layer, Scene, State
from ...tools.render.compositor import render_frames
from ...tools.vision.images import encode
from ...tools.vision.user_images import drawn

SIZE = (832, 480)
TIMES = np.arange(81) / 16
START = State(x=0.4, y=0.3)
STILL: dict[str, Any] = {"motion": Fixed(state=START)}
FALL = Fitted(states=[START, State(t=0.7, x=0.5, y=0.75)], primitives=["ballistic"])
TIP = Fitted(states=[START, State(t=3, x=0.4, y=0.3, r=110)], primitives=["linear"])
INSIDE = [(0.32, 0.15), (0.33, 0.45), (0.47, 0.45), (0.48, 0.15)]
ARROW = ((0.4, 0.2), (0.5, 0.7))


def cases() -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {"no matter": {"motion": FALL}}
    for count in (40, 400):
        found[f"{count} shards"] = {"motion": FALL, "matter": Shards(count=count)}
        leaves = Particles(like="leaves", count=count, arrow=ARROW, travel=1, size=0.25)
        found[f"{count} leaves"] = {"matter": leaves}
    for like in ("snow", "rain", "bubbles", "sparks", "smoke", "sand"):
        box = (0, 0, 1, 1) if like in ("snow", "rain", "bubbles") else None
        for count in (2000, 20_000):
            found[f"{count} {like}"] = {"matter": Particles(like=like, count=count, arrow=ARROW, travel=1, box=box)}
    return found | {
        "pour": {"motion": TIP, "matter": Pour(inside=INSIDE, target=(0.6, 0.85), clear=True)},
        "splash": {"motion": FALL, "matter": Splash()},
        "bend": {"warp": Mesh(during=(0, 5), handles=[Handle(points=[(0.4, 0.2), (0.46, 0.22)])], pins=[(0.4, 0.45)])},
        "melt": {"warp": Mesh(during=(0, 5), melts=True, height=0.3)},
    }


def main() -> None:
    """At 832x480 and 16 frames a second, without encoding."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "box.png").write_bytes(encode(drawn("box", (144, 144), None)))
        (folder / "wall.png").write_bytes(encode(np.full((*SIZE[::-1], 3), 90, np.uint8)))
        for name, fields in cases().items():
            layer = Layer(
                name="box",
                appearances=[Appearance(image="box.png", size=(144 / SIZE[0], 144 / SIZE[1]))],
                outline=[(-0.15, -0.15), (0.15, -0.15), (0.15, 0.15), (-0.15, 0.15)],
                **STILL | fields,
            )
            backgrounds = [Background(image="wall.png")]
            plan = Plan(
                seconds=5, aspect=SIZE[0] / SIZE[1], scene=Scene(view="side"), backgrounds=backgrounds, layers=[layer]
            )
            start = time.process_time()
            for _ in render_frames(solve(plan), folder, SIZE, TIMES):
                pass
            print(f"{name}: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    typer.run(main)
