"""Each feature's time from a photo to its draft, through the command, Python, chat, the studio and MCP."""

import contextlib
import io
import json
import math
import os
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import anyio
import httpx
import numpy as np
from typer import Option

from ... import agent
from ...agent.chat import Conversation
from ...agent.record.run_folder import create_run
from ...agent.record.trace import last_outcome, read_trace
from ...agent.request import read_options
from ...agent.session import open_session
from ...agent.settings import AUTOPILOT, load_settings
from ...agent.studio.runs import Runs
from ...agent.studio.server import Studio
from ...agent.terminal import Screen
from ...tools.errors import PhyrprError
from ...tools.spec.arrows import Arrow, in_frame, parse_arrows, typed
from ...tools.spec.motions import MOTIONS
from ...tools.vision.images import Size, encode, middle_box, resized, size_like, size_of
from ...tools.vision.user_images import drawn
from ..scenes import COLOURS, FLOOR, DrawnScene, Thing, draw, random_stage, standing
from . import Row, Rows, Timer, chosen
from .everyday import PhotoCase, cases_in

Timers = dict[str, Timer]

FEATURES = {
    "goal": "{tail},{head} goal={beyond}",
    "topple": "topple:{tail},{head}",
    "shatter": "shatter:{tail},{head}",
    "pour": "pour:{tail},{head} colour=blue",
    "melt": "melt:{tail},{below}",
    "bend": "bend:{tail},{near}",
    "particles": "particles:{tail},{head} like=snow",
    "image": "{head},{tail} image=cutout.png size={side}",
}
"""Their arrows. Any other motion may be asked for too, and is given a short one."""
CROWDS = {"move": (3, (0.06, 0.11)), "crowd": (30, (0.025, 0.035))}
"""Plain arrows on so many drawn objects, with these radii."""
SIZES = {
    "small": (320 * 192, 320 * 192, 2),
    "usual": (None, 832 * 480, 5),
    "large": (48e6, 1280 * 720, 5),
    "long": (None, 832 * 480, 50),
}
"""The pixels of the photo, if it is resized; those of the video; and its seconds."""
EDITS = ("click", "preview", "changed arrow", "render", "check")
COMMAND = "-m", "phyrpr.agent.cli"
BARE_SAM = """
import sys, numpy, torch, transformers
from PIL import Image
model = transformers.Sam2Model.from_pretrained(sys.argv[1], local_files_only=True)
pixels = torch.tensor(numpy.array(Image.open(sys.argv[2]).convert("RGB").resize((1024, 1024)))) / 255
with torch.inference_mode():
    model.get_image_embeddings(pixels.permute(2, 0, 1)[None])
"""


@dataclass(frozen=True)
class Job:
    feature: str
    size_name: str
    photo: Path
    photo_size: Size
    arrows: list[Arrow]
    shape: dict[str, Any]
    """The video's size and seconds."""
    edits: bool = False

    @property
    def typed(self) -> list[str]:
        return [typed(arrow) for arrow in self.arrows]

    @property
    def changed_arrow(self) -> Arrow:
        """The first, a little longer."""
        tail, head = np.array(self.arrows[0].points)
        return self.arrows[0].model_copy(update={"points": [tuple(tail), tuple(head + (head - tail) / 20)]})


def interfaces(
    data: Path | None = None,
    feature: Annotated[
        list[str] | None, Option(help=f"Default: {', '.join(FEATURES)}. Or move, crowd, a motion.")
    ] = None,
    interface: Annotated[list[str] | None, Option(help="Default: command, python, chat, studio, mcp.")] = None,
    size: Annotated[list[str] | None, Option(help="Default: small, large. Or usual, long.")] = None,
    photos: Annotated[int, Option(min=1, help="For each feature and size.")] = 1,
    edits: Annotated[bool, Option(help=f"Also time: {', '.join(EDITS)}.")] = False,
    seed: int = 9000,
) -> Rows:
    """Seconds on the clock from a photo to its draft, so use an idle machine. Options can be repeated.

    The photos are drawn, or with --data, are everyday ones for all but goal and crowd. The command starts a process,
    and the others have the models loaded. The first interface encodes each photo, and the others find that on disk.
    """
    features = chosen(feature or [*FEATURES], FEATURES | CROWDS | MOTIONS, "feature")
    ways = chosen(interface or ["command", "python", "chat", "studio", "mcp"], INTERFACES, "interface")
    sizes = chosen(size or ["small", "large"], SIZES, "size")
    cases = cycle(cases_in(data.resolve())) if data else None
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ.update(PHYRPR_MODEL=AUTOPILOT, PHYRPR_REFINE="none", PHYRPR_CACHE_DIR=scratch, PHYRPR_CACHE_MB="9GB")
        wanted = enumerate(product(sizes, features, range(photos)), seed + 1)
        jobs = [replace(job_for(name, scale, n, cases), edits=edits) for n, (scale, name, _) in wanted]
        # What is done once on a machine, or once in a process, is timed apart.
        first = replace(job_for("move", "usual", seed), size_name="the first", edits=edits)
        # Interface by interface, so that none finds in memory what SAM has just told another.
        for way, job in product(ways, [first, *jobs]):
            yield timed(way, job)


def timed(way: str, job: Job) -> Row:
    timers = defaultdict(Timer)
    fault = None
    try:
        INTERFACES[way](job, timers)
    except PhyrprError as error:
        fault = " ".join(str(error).split())
    row = {"group": f"{way}, {job.size_name}", "case": job.feature, "draft": timers["draft"].wall}
    later = {step: timers[step].wall if step in timers else None for step in EDITS if job.edits}
    return row | {"its CPU s": timers["draft"].cpu} | later | {"sound": not fault, "notes": fault}


def job_for(feature: str, size_name: str, seed: int, cases: Iterator[PhotoCase] | None = None) -> Job:
    """Its files are written in the current folder."""
    if cases and feature not in ("goal", "crowd"):
        case = next(cases)
        picture, ends = case.photo, np.divide([(case.tail, case.head)], size_of(case.photo))
    else:
        stage, ends = _scene(feature, seed)
        picture = draw(stage)[0]
    photo_area, video_area, seconds = SIZES[size_name]
    zoom = math.sqrt(photo_area / math.prod(size_of(picture))) if photo_area else 1
    width, height = (round(zoom * side) for side in size_of(picture))
    Path(f"{seed}.jpg").write_bytes(encode(resized(picture, (width, height)), ".jpg"))
    Path("cutout.png").write_bytes(encode(drawn("ball", (96, 96), None)))
    form = FEATURES.get(feature) or ("{tail},{head}" if feature in CROWDS else feature + ":{tail},{near}")
    arrows = []
    for tail, head in ends:
        points = {"tail": tail, "head": head, "near": 0.7 * tail + 0.3 * head, "below": np.add(tail, (0, 0.1))}
        points["beyond"] = head + (head - tail) * (1, -1)
        written = {name: f"{x * width:.1f},{y * height:.1f}" for name, (x, y) in points.items()}
        arrows += parse_arrows(form.format(**written, side=height / 8))
    shape = {"size": "{}x{}".format(*size_like((width, height), video_area)), "seconds": seconds}
    return Job(feature, size_name, Path(f"{seed}.jpg").resolve(), (width, height), arrows, shape)


def _scene(feature: str, seed: int) -> tuple[DrawnScene, np.ndarray]:
    """With the tail and the head of each arrow, as fractions of it."""
    if feature in CROWDS:
        count, radii = CROWDS[feature]
        stage = random_stage(seed, count, "top", radii=radii)
        # All point the same way, so none meets another.
        return stage, np.array([[(one.x, one.y), (one.x + radii[0] / 2, one.y)] for one in stage.things])
    x, y, radius = np.random.default_rng(seed).uniform((0.2, 0.4, 0.16), (0.35, 0.6, 0.22)).tolist()
    if feature == "goal":
        balls = Thing("ball", x, y, radius / 3), Thing("ball", x + 0.25, y + 0.05, radius / 3, COLOURS[1])
        return DrawnScene(balls, seed=seed), np.array([[(one.x, one.y) for one in balls]])
    bottle = standing("bottle", x, radius, COLOURS[seed % len(COLOURS)])
    return DrawnScene((bottle,), "side", seed=seed), np.array([[(x, bottle.y - radius / 5), (x + 0.3, FLOOR - 0.08)]])


def _command(job: Job, timers: Timers) -> None:
    run = job.photo.with_suffix("")
    flags = [f"--{name}={value}" for name, value in job.shape.items()] + [f"--arrow={one}" for one in job.typed]
    with timers["draft"]:
        _run_python(*COMMAND, "run", "--image", job.photo, *flags, "--out", run)
    if job.edits:
        with timers["render"]:
            _run_python(*COMMAND, "render", run)
        with timers["check"]:
            _run_python(*COMMAND, "check", run, run / "video.mp4")


def _bare_sam(job: Job, timers: Timers) -> None:
    """The yardstick for a cold start: a process that only loads SAM through transformers, and encodes the photo."""
    with timers["draft"]:
        _run_python("-c", BARE_SAM, load_settings().segmenter, job.photo)


def _run_python(*arguments: object) -> None:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise PhyrprError(f"Exit {done.returncode}: {(done.stdout + done.stderr)[-200:]}")


def _python(job: Job, timers: Timers) -> None:
    with timers["draft"]:
        outcome = agent.run(image=job.photo, arrows=job.typed, **job.shape)
    _require_draft(outcome.run)


def _chat(job: Job, timers: Timers) -> None:
    folder = create_run(None, read_options(**job.shape))
    with open_session(folder, load_settings()) as session, contextlib.redirect_stdout(io.StringIO()):
        chat = Conversation(session, Screen(session.ws))
        with timers["draft"]:
            chat.answer(str(job.photo))
            chat.answer(f"/arrow {'; '.join(job.typed)}")
        _require_draft(folder)
        if job.edits:
            with timers["changed arrow"]:
                chat.answer(f"/arrow {typed(job.changed_arrow)}")
            _require_draft(folder)


def _mcp(job: Job, timers: Timers) -> None:
    try:
        from mcp import Client

        from ...agent.mcp_server import server_for
    except ModuleNotFoundError:
        raise PhyrprError("The mcp extra is not installed.") from None

    async def ask() -> None:
        async with Client(server_for(Path(), load_settings())) as client:
            with timers["draft"]:
                made = await client.call_tool("make_draft", {"image": str(job.photo), "arrows": job.typed, **job.shape})
        if made.is_error:
            raise PhyrprError(getattr(made.content[0], "text", ""))
        _require_draft(max(Path().glob("runs/*/run.json"), key=os.path.getmtime).parent)

    anyio.run(ask)


def _require_draft(run: Path) -> None:
    if not (outcome := last_outcome(read_trace(run))) or outcome.exit_code:
        raise PhyrprError(outcome.summary if outcome else "No draft was made.")


def _studio(job: Job, timers: Timers) -> None:
    """The page's own requests, to a real studio. The browser's drawing is not included."""
    options = read_options(**job.shape)
    shown = middle_box(job.photo_size, options.size or job.photo_size)
    *arrows, changed = (in_frame(one, job.photo_size, shown) for one in [*job.arrows, job.changed_arrow])
    with _serving(runs := Runs(Path("runs").resolve(), load_settings(), options)) as client:

        def post(route: str, **request: Any) -> Any:
            if not (response := client.post(route, **request)).is_success:
                raise PhyrprError(response.json()["message"])
            return response.json()

        with timers["draft"]:
            worker = runs.worker(post("/api/photos", content=job.photo.read_bytes())["name"])
            run = f"/api/runs/{worker.folder.name}"
            first = arrows[0]
            x, y = first.points[0]
            stored = None
            if first.image:
                name = post(f"{run}/cutout", params={"x": x, "y": y}, content=Path(first.image).read_bytes())["name"]
                stored = client.get(run).json()["objects"][0]["arrow"]["image"]
            elif first.like:
                name = post(f"{run}/add", json={"like": first.like})["name"]
            else:
                worker.prepare()
                with timers["click"]:
                    name = post(f"{run}/select", json={"point": (x, y)})["name"]
                    client.get(run).raise_for_status()

            def change(arrow: Arrow, name: str | None) -> dict[str, Any]:
                return {"name": name, "arrow": arrow.model_dump(mode="json") | {"image": stored}}

            for arrow in arrows:
                post(f"{run}/arrow", json=change(arrow, name if arrow is first else None))
            _await_draft(client, run)
        if job.edits:
            with timers["preview"]:
                post(f"{run}/ghost", json=change(changed, name))
            with timers["changed arrow"]:
                post(f"{run}/arrow", json=change(changed, name))
                _await_draft(client, run)
        if worker.thread:
            worker.thread.join()
    _require_draft(worker.folder)


@contextlib.contextmanager
def _serving(runs: Runs) -> Iterator[httpx.Client]:
    studio = Studio(runs, port=0)
    (server := threading.Thread(target=studio.serve_forever, daemon=True)).start()
    try:
        with httpx.Client(base_url=studio.url, timeout=600, trust_env=False) as client:
            client.get(studio.address)
            yield client
    finally:
        studio.should_exit = True
        server.join()


def _await_draft(client: httpx.Client, run: str) -> None:
    """Follow the run's status as the page does, and fetch the video."""
    version = None
    with client.stream("GET", f"{run}/status") as stream:
        for status in (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")):
            if status["busy"] and status["version"] == version:
                continue
            version = status["version"]
            state = client.get(run).json()
            if not state["outdated"]:
                client.get(state["video"]["url"]).raise_for_status()
                return
            if not state["busy"]:
                raise PhyrprError(status["error"] or state["ending"]["summary"])


INTERFACES: dict[str, Callable[[Job, Timers], None]] = {
    "command": _command,
    "python": _python,
    "chat": _chat,
    "studio": _studio,
    "mcp": _mcp,
    "bare-sam": _bare_sam,
}
