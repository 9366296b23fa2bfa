"""The `chat` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .shared import Budget, Director, Fps, Image, Out, Seconds, Size, View, reported


def chat(
    run: Annotated[Path | None, Argument(help="A run to go on with.", show_default=False)] = None,
    latest: Annotated[bool, Option("--continue", "-c", help="Go on with the latest run in runs/.")] = False,
    image: Image = None,
    view: View = None,
    size: Size = None,
    seconds: Seconds = None,
    fps: Fps = None,
    model: Director = None,
    budget: Budget = None,
    out: Out = None,
) -> None:
    """Make and change a video by talking."""
    with reported():
        from ...tools.errors import InputError
        from ..api.running import read_options
        from ..settings import load_settings

        if latest and not run:
            if not (traces := list(Path("runs").glob("*/trace.jsonl"))):
                raise InputError("There is no earlier run in runs/. Start one with: phyrpr chat")
            run = max(traces, key=lambda trace: trace.stat().st_mtime).parent
        if run and (view or size or seconds or fps or out):
            raise InputError("--view, --size, --seconds, --fps and --out are for a new chat. In the chat, use /view.")
        options = read_options(view=view, size=size, seconds=seconds, fps=fps)
        settings = load_settings(model=model, budget=budget)
        from ..chat import loop

        loop.chat(run, out, options, settings, image)


COMMANDS = [chat]
