"""Videos with a planted fault, and sound ones, for the video checks.

They are drawn by `scenes`, with its own shading and shadows, and never by the renderer that the checks
read. Every one, faulty or sound, is worn by noise, compression, a change of light or small deformations.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...tools.checks.video.report import check_video
from ...tools.motion import Plan, Solution, solve
from ...tools.motion.tracks import ROTATION, SCALE, X, Y
from ...tools.render.video import encode_video
from ...tools.vision.images import Size, encode, size_of
from ...tools.vision.masks import dilate
from ...tools.vision.matting.inpaint import inpaint
from ...tools.vision.shapes import outline_of, shape_of
from ...tools.workspace.files import write_whole
from ...tools.workspace.verdict import Check
from ..scenes import DrawnScene, Thing, draw, random_stage
from . import as_jpeg

Move = Callable[[np.ndarray], np.ndarray]
"""From times to rows of [right, down, degrees] since the start, and perhaps growth. Distances are fractions."""

FAULTS = ("path", "timing", "frozen", "slowed", "copy", "vanished", "camera", "return")
WEAR = ("noise", "compression", "relighting", "deformation", "all wear")
SIZES = ((416, 240), (320, 320), (480, 272))
SECONDS = 3.0


def plan_of_masks(picture: np.ndarray, masks: dict[str, np.ndarray], folder: Path, seconds: float) -> dict[str, Any]:
    """A plan, as plain data, in which each mask is a layer that stays put. Its images are saved in `folder`."""
    size = np.array(size_of(picture))
    layers = []
    hole = dilate(np.any(list(masks.values()), axis=0), 3)
    write_whole(folder / "background.png", encode(inpaint(picture, hole)))
    for name, mask in masks.items():
        left, top, *extent = cv2.boundingRect(mask.astype(np.uint8))
        shape = shape_of(mask)
        cut_out = np.dstack([picture, 255 * mask.astype(np.uint8)])[top : top + extent[1], left : left + extent[0]]
        write_whole(folder / f"{name}.png", encode(cut_out))
        anchor = (size * (shape.x, shape.y) - (left, top)) / extent
        look = {"image": f"{name}.png", "size": tuple(extent / size), "anchor": tuple(anchor)}
        motion = {"kind": "fixed", "state": {"x": shape.x, "y": shape.y}}
        layers.append({"name": name, "appearances": [look], "outline": outline_of(mask), "motion": motion})
    backgrounds = [{"image": "background.png"}]
    return {"seconds": seconds, "aspect": size[0] / size[1], "backgrounds": backgrounds, "layers": layers}


def moving(plan: dict[str, Any], moves: dict[str, Move]) -> Solution:
    """The plan with these layers carried along any path, lawful or not."""
    still = solve(Plan.model_validate(plan))

    def track(name: str) -> Callable[[np.ndarray], np.ndarray]:
        def rows(t: np.ndarray) -> np.ndarray:
            states = still.tracks[name](t).copy()
            steps = moves[name](t)
            states[:, [X, Y, ROTATION, SCALE][: steps.shape[1]]] += steps
            return states

        return rows

    return replace(still, tracks=still.tracks | {name: track(name) for name in moves})


@dataclass
class MovingScene:
    """A stage whose last objects move, and the plan that says how."""

    stage: DrawnScene
    moves: list[Move]
    solution: Solution


def moving_scene(seed: int, folder: Path, size: Size | None = None) -> MovingScene:
    rng = np.random.default_rng([seed, 2])
    size = size or SIZES[rng.integers(len(SIZES))]
    stage = random_stage(seed, 3, ("top", "side")[rng.integers(2)], size)
    count = rng.integers(1, len(stage.things) + 1)
    picture, masks = draw(stage)
    names = [f"{thing.kind}{n}" for n, thing in enumerate(stage.things[-count:], 1)]
    moves = [_move(rng, stage, thing) for thing in stage.things[-count:]]
    plan = plan_of_masks(picture, dict(zip(names, masks[-count:], strict=True)), folder, SECONDS)
    if rng.random() < 0.2:
        plan["camera"] = [{"t": 0}, {"t": SECONDS, "x": rng.uniform(0.45, 0.55), "zoom": rng.uniform(1.12, 1.25)}]
    return MovingScene(stage, moves, moving(plan, dict(zip(names, moves, strict=True))))


def _move(rng: np.random.Generator, stage: DrawnScene, thing: Thing) -> Move:
    """A slide, a throw, hops or a swing, across about half of the frame."""
    across = np.sign(0.5 - thing.x) * rng.uniform(0.3, 0.45)
    down = 0 if stage.view == "side" else rng.uniform(0.2, 0.8) - thing.y
    rise = rng.uniform(0.5, 0.85) * (thing.y - 0.15)
    turn = rng.uniform(-1, 1) * (500 if thing.kind == "ball" else 120)
    style = rng.integers(4)
    lasts = rng.uniform(0.75, 1) * SECONDS

    def move(t: np.ndarray) -> np.ndarray:
        u = np.clip(t / lasts, 0, 1)
        along = (1 - (1 - u) ** 2, u, u, np.sin(2.1 * u) ** 2)[style]
        height = (0, 4 * u * (1 - u), abs(np.sin(3 * np.pi * u)) * (1 - 0.8 * u), 0.3 * np.sin(np.pi * along))[style]
        return np.column_stack([across * along, down * along - rise * height, turn * along])

    return move


def filmed(scene: MovingScene, fault: str | None = None, wear: str = "") -> bytes:
    """The scene as a video file. A fault in an object strikes the one in front."""
    rng = np.random.default_rng([scene.stage.seed, 3])
    width, height = scene.stage.size
    fps = int(rng.choice([10, 12, 16]))
    onset = rng.uniform(1.2, 2)
    strength = rng.random()
    side = rng.choice([-1, 1])
    times = np.arange(round(SECONDS * fps) + 1) / fps
    last = scene.stage.things[-1]
    clock = {
        "timing": np.maximum(times - 0.4 - 0.5 * strength, 0),
        "frozen": np.minimum(times, (onset - 0.9) * (strength > 0.5)),
        "slowed": times * (0.4 + 0.3 * strength),
        "return": times * np.clip((onset + 0.5 - times) / 0.5, 0, 1),
    }.get(fault or "", times)
    moves = np.stack([move(clock) for move in scene.moves], 1)
    cameras = scene.solution.camera(times)
    if fault == "path":
        way = 1 if last.y + moves[:, -1, 1].mean() < 0.5 else -1
        moves[:, -1, 1] += way * (0.1 + 0.15 * strength) * np.sin(np.pi * times / SECONDS / (1.5 + side / 2))
    if fault == "camera":
        pan = side * (0.06 + 0.08 * strength)
        zoom = 0.12 + 0.12 * strength
        cameras += np.outer(times / SECONDS, [(pan * height / width, 0, 0), (0, pan, 0), (0, 0, zoom)][rng.integers(3)])
    if wear in ("deformation", "all wear"):
        moves[..., 1] += 0.012 * np.sin(5 * times)[:, None]

    def frame(t: float, offsets: np.ndarray, camera: np.ndarray) -> np.ndarray:
        still = scene.stage.things[: -len(offsets)]
        movers = scene.stage.things[-len(offsets) :]
        movers = [
            replace(thing, x=thing.x + right, y=thing.y + down, rotation=thing.rotation + turn)
            for thing, (right, down, turn) in zip(movers, offsets, strict=True)
        ]
        shown = movers[:-1] if fault == "vanished" and t > onset else movers
        picture = draw(replace(scene.stage, things=(*still, *shown)))[0]
        if fault == "copy":
            doubled = draw(replace(scene.stage, things=(*still, last, *movers)))[0]
            solid = min(1, 0.5 + strength)
            picture = cv2.addWeighted(doubled, solid, picture, 1 - solid, 0)
        shift = (0.5 - camera[2] * camera[:2]) * (width, height)
        view = np.column_stack([camera[2] * np.eye(2), shift + (camera[2] - 1) / 2])
        picture = cv2.warpAffine(picture, view, (width, height), borderMode=cv2.BORDER_REFLECT)
        return _degraded(picture, wear, t / SECONDS, np.random.default_rng([scene.stage.seed, 4]))

    return encode_video(map(frame, times, moves, cameras), (width, height), fps)


def _degraded(picture: np.ndarray, wear: str, progress: float, rng: np.random.Generator) -> np.ndarray:
    """`rng` starts alike for each frame, so that the wear is steady."""
    height, width = picture.shape[:2]
    if wear in ("deformation", "all wear"):
        bends = rng.normal(0, 0.005 * height, (2, 6, 10, 2)).astype(np.float32)
        bend = cv2.resize(
            bends[0] * np.float32(np.sin(4 * progress)) + bends[1] * np.float32(progress), (width, height)
        )
        grid = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
        across, down = cv2.split(grid + bend)
        picture = cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    if wear in ("relighting", "all wear"):
        light = rng.uniform(-0.25, 0.2) + rng.uniform(-0.06, 0.06, 3) + rng.uniform(-0.08, 0.08, (2, 2, 1))
        gain = cv2.resize((1 + light * (0.3 + 0.7 * progress)).astype(np.float32), (width, height))
        picture = cv2.multiply(picture, gain, dtype=cv2.CV_8U)
    if wear in ("noise", "all wear"):
        grain = np.random.default_rng(round(progress * 1e6)).standard_normal(picture.shape, np.float32)
        picture = cv2.add(picture, grain * np.float32(rng.uniform(3, 9)), dtype=cv2.CV_8U)
    if wear in ("compression", "all wear"):
        picture = as_jpeg(picture, int(rng.integers(20, 50)))
    return picture


def video_case(folder: Path, kind: str, seed: int) -> list[Check]:
    scene = moving_scene(seed, folder)
    (video := folder / "video.mp4").write_bytes(filmed(scene, kind, WEAR[seed % len(WEAR)]))
    return check_video(scene.solution, folder, video).checks
