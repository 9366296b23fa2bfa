"""The CPU time and memory that drafts take: to composite objects, and in a batch."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import av
import numpy as np
import psutil
from typer import Option

from ...agent.batch.running import batch as run_batch
from ...agent.batch.sheets import write_sheet
from ...agent.settings import AUTOPILOT
from ...tools.errors import PhyrprError
from ...tools.motion import Solution, solve
from ...tools.motion.base import View
from ...tools.registry import call_tool
from ...tools.render.compositor import render_frames
from ...tools.vision.images import Size, encode, size_of
from ...tools.workspace.accessors import plan_of
from ...tools.workspace.artifacts import PlanVersion
from ..scenes import draw, random_stage
from . import Row, Rows, Timer, draft_of, workspace

FPS, SMALL, LARGE, TINY = 16, (832, 480), (1280, 720), (320, 192)
TIMES = np.arange(5 * FPS + 1) / FPS
CAMERA = [{"t": 0}, {"t": 5, "x": 600, "y": 450, "zoom": 1.5}]
BATCH_PHOTOS = 3


def drafts(processes: bool = True) -> Rows:
    """The CPU time of a frame, beside x264's on the same frames: of compositing, and then of `phyrpr render` whole."""
    for size in (SMALL, LARGE):
        yield _compositing("rolling", size, 3)
        yield _compositing("bouncing", size, 3, "side")
        yield _compositing("in perspective", size, 3, "ground", horizon=-600)
    yield _compositing("rolling", (512, 512), 16)
    yield _compositing("with a camera", SMALL, 3, camera=CAMERA)
    stage = random_stage(7, 3, "top")
    tails = [np.multiply((thing.x, thing.y), SMALL).round() for thing in stage.things]
    arrows = [f"{x},{y},{x},{SMALL[1] / 2 + 150 * np.sign(SMALL[1] / 2 - y)}" for x, y in tails]
    for seconds in (5, 50) if processes else ():
        with TemporaryDirectory() as folder:
            run = draft_of(draw(stage)[0], arrows, Path(folder), seconds=seconds).run
            with Timer() as timer:
                peak = _peak_of_render(run)
        frames = seconds * FPS + 1
        yield {"case": f"phyrpr render, {seconds} s", "ms": 1000 * timer.cpu / frames, "x264": None, "peak MB": peak}


def _peak_of_render(run: Path) -> float:
    """The megabytes of `phyrpr render`, in a new process."""
    child = psutil.Popen([sys.executable, "-m", "phyrpr.agent.cli", "render", run], stdout=DEVNULL)
    peak = 0
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, child.memory_info().rss)
        time.sleep(0.01)
    if child.returncode:
        raise PhyrprError(f"phyrpr render ended with exit {child.returncode}.")
    return peak / 1e6


def _compositing(name: str, size: Size, count: int, view: View = "top", **scene: Any) -> Row:
    """Balls, and one turning block in every three objects, that are all on the move. Loading their images counts."""
    radius = 0.1 if count < 10 else 0.055
    stage = random_stage(0, count, "top", size, (0.9 * radius, 1.1 * radius))
    things = [replace(thing, kind="block" if n % 3 == 2 else "ball") for n, thing in enumerate(stage.things)]
    rng = np.random.default_rng(0)
    motions = {}
    for number, thing in enumerate(things):
        spots = enumerate(rng.uniform(150, 850, (5, 2)).tolist(), 1)
        milestones = [{"t": t, "x": x, "y": y, "rotation": 90 * t * (thing.kind == "block")} for t, (x, y) in spots]
        landing = {"t": 1.5, "x": 1000 * thing.x, "y": 1000 * (1 - radius) - 30}
        bouncing = {"primitives": ["bounce"], "milestones": [landing], "look": {"squash": 0.3}}
        motions[f"thing{number}"] = bouncing if view == "side" else {"primitives": ["linear"], "milestones": milestones}
    picture, masks = draw(replace(stage, things=tuple(things), view="side" if view == "side" else "top"))
    with TemporaryDirectory() as folder:
        ws = workspace(Path(folder), picture, dict(zip(motions, masks, strict=True)), view)
        call_tool(ws, "set_scene", scene)
        call_tool(ws, "fit_primitive", {"motions": [{"object": one} | motion for one, motion in motions.items()]})
        solution = solve(plan_of(ws, ws.need(PlanVersion)))
        frames = [frame for frame, _ in render_frames(solution, ws.root, size, TIMES)]
        ours = _least_ms(partial(_draw, solution, ws.root, size))
    case = f"{count} {name}, {size[0]}x{size[1]}"
    return {"case": case, "ms": ours, "x264": _least_ms(partial(_x264, frames)), "peak MB": None}


def _draw(solution: Solution, folder: Path, size: Size) -> None:
    for _ in render_frames(solution, folder, size, TIMES):
        pass


def _least_ms(work: Callable[[], None]) -> float:
    """For each frame, in the best of three runs."""
    timers = [Timer() for _ in range(3)]
    for timer in timers:
        with timer:
            work()
    return 1000 * min(timer.cpu for timer in timers) / len(TIMES)


def _x264(frames: list[np.ndarray]) -> None:
    """PyAV's plainest use, so that a change to our own writer cannot move the yardstick."""
    with av.open(BytesIO(), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=FPS, options={"crf": "18", "preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = *size_of(frames[0]), "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def batch(rows: Annotated[int, Option(min=10)] = 100) -> Rows:
    """A batch's time and memory, against one a tenth as long. The first loads the models and encodes the images."""
    width, height = TINY
    with TemporaryDirectory() as scratch:
        short = []
        for number in range(rows // 10):
            stage = random_stage(seed := number % BATCH_PHOTOS, 1, "top", TINY)
            Path(scratch, f"{seed}.png").write_bytes(encode(draw(stage)[0]))
            x, y = round(stage.things[0].x * width), round(stage.things[0].y * height)
            head = (x + width // 2) % width * 0.7 + 48, 40 + number * 37 % 113
            short.append([f"{seed}.png", f"{x},{y},{head[0]:.0f},{head[1]}"])
        # The long batch is the short one ten times over, so that each row is as much work.
        for name, sheet in {"first": short, "short": short, "long": short * 10, "short again": short}.items():
            write_sheet(Path(scratch, "rows.csv"), ["image", "arrows"], sheet)
            yield {"case": name, "rows": len(sheet)} | _timed_batch(Path(scratch, "rows.csv"), Path(scratch, name))


def _timed_batch(sheet: Path, out: Path) -> Row:
    process = psutil.Process()
    memory = []

    def watch(event: object) -> None:
        memory.append(process.memory_info().rss / 1e6)

    with Timer() as timer:
        outcome = run_batch(sheet, out, model=AUTOPILOT, refine="none", size=TINY, seconds=1, on_event=watch)
    made = sum(result.status == "draft" for result in outcome.results)
    return {"drafts": made, "CPU s": timer.cpu, "wall s": timer.wall, "peak MB": max(memory)}
