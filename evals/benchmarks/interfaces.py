"""Each feature's time through the command line, Python, chat and the studio, on small and large inputs."""

import contextlib
import io
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from ... import agent
from ...agent.chat import answer
from ...agent.conversation import Conversation, Screen
from ...agent.record.trace import Decided, Reviewed, ToolCalled
from ...agent.request import read_options
from ...agent.session import open_session
from ...agent.settings import AUTOPILOT, load_settings
from ...tools.vision.images import Size, encode, resized
from ...tools.vision.segmentation.sam import encoding_meanwhile
from ..scenes import draw, random_stage
from . import studio

Timings = Iterator[tuple[str, float]]
TURNS = 50


@dataclass(frozen=True)
class Case:
    name: str
    photo: Size = (832, 480)
    size: str = "832x480"
    seconds: float = 5
    objects: int = 3


CASES = [
    Case("small", (320, 192), "320x192", 2, 1),
    Case("usual"),
    Case("48 MP, 720p", (9248, 5200), "1280x720"),
    Case("50 s", seconds=50),
    Case("30 objects", objects=30),
]


def main(data: Path | None = None, seed: int = 9000) -> None:
    """Time each feature through each interface."""
    table: dict[str, dict[str, float]] = {}
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ.update(PHYRPR_MODEL=AUTOPILOT, PHYRPR_REFINE="none", PHYRPR_CACHE_DIR=scratch)
        # The models are traced here, so that no case pays for that.
        with encoding_meanwhile(draw(random_stage(0))[0], load_settings().segmenter):
            pass
        for number, case in enumerate(CASES):
            (folder := Path(str(number))).mkdir()
            arrows = _scene(case, seed + number, folder / "photo.jpg")
            for timings in (_command_line, _python, _chat, _studio):
                for feature, seconds in timings(case, folder, arrows):
                    table.setdefault(feature, {})[case.name] = seconds
    print(f"{'seconds':34}" + "".join(f"{case.name:>13}" for case in CASES))
    for feature, row in table.items():
        print(f"{feature:34}" + "".join(f"{row[c.name]:13.3f}" if c.name in row else " " * 13 for c in CASES))


def _scene(case: Case, seed: int, file: Path) -> list[list[float]]:
    """Write a photo, and give an arrow for each object in it. All point the same way, so none meets another."""
    radii = (0.06, 0.11) if case.objects < 10 else (0.025, 0.035)
    stage = random_stage(seed, case.objects, "top", radii=radii)
    file.write_bytes(encode(resized(draw(stage)[0], case.photo), ".jpg"))
    width, height = case.photo
    return [[t.x * width, t.y * height, (t.x + 0.5 * radii[0]) * width, t.y * height] for t in stage.things]


def _typed(arrow: list[float], shorter: float = 0) -> str:
    x, y, head_x, head_y = arrow
    return f"{x:.0f},{y:.0f},{head_x - shorter * (head_x - x):.1f},{head_y:.0f}"


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _command_line(case: Case, folder: Path, arrows: list[list[float]]) -> Timings:
    def command(*words: object, exits: int = 0) -> float:
        line = [sys.executable, "-m", "phyrpr.agent.cli", *map(str, words)]
        started = time.perf_counter()
        if (done := subprocess.run(line, capture_output=True, text=True)).returncode != exits:
            raise RuntimeError(f"{case.name}: {words[0]} exited {done.returncode}. {done.stdout} {done.stderr}")
        return time.perf_counter() - started

    run = folder / "by-command"
    flags = [word for arrow in arrows for word in ("--arrow", _typed(arrow))]
    shape = ["--size", case.size, "--seconds", case.seconds]
    yield "command: --help", command("--help")
    yield "command: a usage error", command("run", "--fps", "many", exits=2)
    yield "command: run", command("run", "--image", folder / "photo.jpg", *flags, *shape, "--out", run)
    yield "command: render", command("render", run)
    yield "command: check", command("check", run, run / "video.mp4")
    yield "command: export", command("export", run, "--format", "ttm", "--out", folder / "ttm")
    yield "command: trace", command("trace", run)


def _python(case: Case, folder: Path, arrows: list[list[float]]) -> Timings:
    run = folder / "run"
    image = folder / "photo.jpg"
    typed = [_typed(arrow) for arrow in arrows]
    making = partial(agent.run, image=image, arrows=typed, size=case.size, seconds=case.seconds, out=run)
    yield "python: run, with SAM loaded", timed(making)
    yield "python: render", timed(lambda: agent.render(run))
    yield "python: check", timed(lambda: agent.check(run, run / "video.mp4"))
    yield "python: export", timed(lambda: agent.export(run, "wan-move", folder / "wan-move"))


def _chat(case: Case, folder: Path, arrows: list[list[float]]) -> Timings:
    turns = TURNS if case.name == "usual" else 2
    with open_session(folder / "run", load_settings()) as session, contextlib.redirect_stdout(io.StringIO()):
        chat = Conversation(session, Screen(session.ws))
        times = [timed(partial(answer, chat, f"/arrow {_typed(arrows[0], (n + 1) / 100)}")) for n in range(turns)]
        steps = [event for event in session.trace.this_turn() if isinstance(event, Decided | ToolCalled | Reviewed)]
        working = sum(step.seconds for step in steps if not isinstance(step, Decided))
        undoing = timed(lambda: answer(chat, "/undo"))
    yield "chat: a changed arrow", statistics.median(times[:5])
    if turns == TURNS:
        yield f"chat: the same, near turn {TURNS}", statistics.median(times[-5:])
    yield "chat: /undo", undoing
    yield "agent: own time a step", (times[-1] - working) / len(steps)


def _studio(case: Case, folder: Path, arrows: list[list[float]]) -> Timings:
    point = (arrows[0][0] / case.photo[0], arrows[0][1] / case.photo[1])
    options = read_options(size=case.size, seconds=case.seconds)
    for what, seconds in studio.latencies([((folder / "photo.jpg").read_bytes(), point)], options).items():
        yield f"studio: {what}", statistics.median(wall for wall, _ in seconds)


if __name__ == "__main__":
    typer.run(main)
