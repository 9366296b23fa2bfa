"""Each kind of motion on a real photo, from its arrow to its draft, through every interface."""

import contextlib
import io
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anyio
import typer

from ... import agent
from ...agent.chat import answer
from ...agent.conversation import Conversation, Screen
from ...agent.record.run_folder import create_run
from ...agent.request import read_options
from ...agent.session import open_session
from ...agent.settings import AUTOPILOT, load_settings
from ...tools.errors import InputError
from ...tools.spec.arrows import parse_arrows
from ...tools.vision.images import open_photo, size_of
from . import studio
from .interfaces import timed

FEATURES = {
    "a plain move": ("monkey", "371,236,371,110,371,236"),
    "a fall": ("shelf_ball", "257,122,110,122"),
    "into depth": ("grass_ball", "roll:477,327,200,90"),
    "heading": ("car_above", "525,292,420,170,280,130,130,220"),
    "times and size": ("apple", "355,245,550,245 at=1,3 scale=0.6"),
    "into a glass": ("cocktail", "ballistic:170,315,364,290"),
    "sway": ("rose", "sway:352,169,410,180"),
    "swing": ("ornament", "pendulum:497,221,560,215"),
    "spin": ("turbine", "spin:285,157,265,200 pivot=243,135 box=168,22,316,205"),
    "flutter": ("laundry", "flutter:400,170,540,170"),
    "flow": ("incense", "flow:252,336,260,100"),
}
"""A photo of `field`, and an arrow on it."""
WARM_UP = "tile_ball", "468,317,300,317"


@dataclass(frozen=True)
class Job:
    photo: Path
    arrow: str
    shape: dict[str, Any]
    """The video's size and seconds."""


def main(data: Path | None = None, size: str | None = None, seconds: float = 5, only: str = "") -> None:
    """Seconds on the clock for each kind of motion through each interface. All but the command have the models loaded.

    The command encodes its photo, and the others find it encoded.
    """
    if data is None:
        raise InputError("Give --data DIR: a folder that holds the photos of `field`.")
    interfaces = {"command": _command, "python": _python, "chat": _chat, "studio": _studio, "mcp": _mcp}
    shape = {"size": size, "seconds": seconds}
    folder = (data / "field").resolve()
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ.update(PHYRPR_MODEL=AUTOPILOT, PHYRPR_REFINE="none", PHYRPR_CACHE_DIR=scratch)
        _python(Job(folder / f"{WARM_UP[0]}.jpg", WARM_UP[1], {}))
        print(f"{'':16}" + "".join(f"{name:>9}" for name in interfaces))
        for feature, (name, arrow) in FEATURES.items():
            if only in feature:
                job = Job(folder / f"{name}.jpg", arrow, shape)
                print(f"{feature:16}" + "".join(f"{time_of(job):9.2f}" for time_of in interfaces.values()), flush=True)


def _command(job: Job) -> float:
    flags = [f"--{name}={value}" for name, value in job.shape.items() if value]
    line = [sys.executable, "-m", "phyrpr.agent.cli", "run", "--image", job.photo, "--arrow", job.arrow, *flags]
    return timed(partial(subprocess.run, line, check=True, capture_output=True))


def _python(job: Job) -> float:
    return timed(partial(agent.run, image=job.photo, arrows=[job.arrow], **job.shape))


def _chat(job: Job) -> float:
    folder = create_run(None, read_options(**job.shape))
    with open_session(folder, load_settings()) as session, contextlib.redirect_stdout(io.StringIO()):
        chat = Conversation(session, Screen(session.ws))
        chat.photo = open_photo(job.photo)
        seconds = timed(partial(answer, chat, f"/arrow {job.arrow}"))
        _require((folder / "video.mp4").exists(), "chat")
    return seconds


def _studio(job: Job) -> float:
    width, height = size_of(open_photo(job.photo))
    arrow = parse_arrows(job.arrow)[0].mapped(lambda point: (point[0] / width, point[1] / height))
    with studio.serving(read_options(**job.shape)) as (runs, client):
        name = studio.opened(runs, client, job.photo.read_bytes())
        started = time.perf_counter()
        if arrow.box:
            client.post(f"/api/runs/{name}/box", json={"corners": arrow.box}).raise_for_status()
        fault = studio.drag(client, f"/api/runs/{name}", None, arrow.model_dump(mode="json", exclude={"box"}))
        seconds = time.perf_counter() - started
        if worker := runs.worker(name).thread:
            worker.join()
    _require(not fault, f"the studio ({fault})")
    return seconds


def _mcp(job: Job) -> float:
    from mcp import Client

    from ...agent.mcp_server import server_for

    async def ask() -> float:
        async with Client(server_for(Path(), load_settings())) as client:
            started = time.perf_counter()
            made = await client.call_tool("make_draft", {"image": str(job.photo), "arrows": [job.arrow], **job.shape})
            _require(not made.is_error, "MCP")
            return time.perf_counter() - started

    return anyio.run(ask)


def _require(made: bool, interface: str) -> None:
    if not made:
        raise RuntimeError(f"No sound draft came from {interface}.")


if __name__ == "__main__":
    typer.run(main)
