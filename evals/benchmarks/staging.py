"""What the benchmarks start from: labelled photos, and workspaces, plans and drafts made of an image and its masks."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import cv2
import numpy as np
import psutil

from ... import agent
from ...agent.record.outcome import Outcome
from ...agent.settings import AUTOPILOT
from ...tools.errors import InputError, PhyrprError
from ...tools.motion import Plan, Solution, solve
from ...tools.motion.base import View
from ...tools.motion.tracks import ROTATION, SCALE, X, Y
from ...tools.registry import call_tool
from ...tools.vision.images import encode, open_photo, size_of
from ...tools.vision.masks import dilate
from ...tools.vision.matting.inpaint import inpaint
from ...tools.vision.shapes import outline_of, shape_of
from ...tools.workspace.accessors import add_keyframe, add_masks
from ...tools.workspace.files import write_whole
from ...tools.workspace.options import Options
from ...tools.workspace.store import Workspace

COMMAND = "-m", "phyrpr.agent.cli"
Drawing = tuple[np.ndarray, list[np.ndarray]]
"""An image, and the mask of each object in it."""
Move = Callable[[np.ndarray], np.ndarray]
"""From times to rows of [right, down, degrees] since the start, and perhaps growth. Distances are fractions."""


def listed_cases(data: Path, name: str) -> tuple[Path, list[dict[str, Any]]]:
    """The folder that holds cases.json, which is `data` or its folder `name`, and those cases."""
    for folder in (data, data / name):
        if (folder / "cases.json").exists():
            return folder, json.loads((folder / "cases.json").read_bytes())
    raise InputError(f"Give --data DIR: a folder with cases.json, or one that holds such a folder named {name}.")


def labelled_photo(data: Path, name: str) -> Drawing:
    photo, labels = (open_photo(data / f"photos/{name}{suffix}.png") for suffix in ("", ".mask"))
    return photo, [labels[..., 0] == label for label in np.unique(labels)[1:]]


def as_jpeg(picture: np.ndarray, quality: int = 85) -> np.ndarray:
    saved = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB))


def draft_of(photo: np.ndarray, arrows: list[str], folder: Path, **options: Any) -> Outcome:
    """A keyless run, in `folder`/run, at the photo's own size."""
    write_whole(image := folder / "photo.png", encode(photo))
    size = photo.shape[1] // 2 * 2, photo.shape[0] // 2 * 2
    return agent.run(
        image=image, arrows=arrows, size=size, model=AUTOPILOT, refine="none", out=folder / "run", **options
    )


def run_python(*arguments: object) -> float:
    """In a new process, which must succeed. Returns its peak memory in megabytes."""
    peak = 0
    with TemporaryFile("w+", errors="replace") as log:
        child = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.01)
        if child.returncode:
            log.seek(0)
            raise PhyrprError(f"Exit {child.returncode}: {' '.join(log.read().split())[-200:]}")
    return peak / 1e6


def workspace(
    folder: Path,
    picture: np.ndarray,
    masks: dict[str, np.ndarray],
    view: View,
    times: Sequence[float] = (0,),
    events: Sequence[dict[str, Any]] = (),
    **options: Any,
) -> Workspace:
    """With the first keyframe, a storyboard and exact masks, so that no model is needed."""
    ws = Workspace(folder, Options(view=view, **options))
    add_keyframe(ws, 0, picture, size_of(picture), photo=size_of(picture))
    states = [{"t": t, "description": "A moment."} for t in times]
    call_tool(ws, "write_storyboard", {"states": states, "objects": list(masks), "view": view, "events": list(events)})
    add_masks(ws, 0, masks)
    return ws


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
