"""The command line. Each command imports what it needs when it runs, so that help and usage errors are quick."""

import atexit
import gc
import os
from collections import Counter
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Context, Option
from typer.core import TyperGroup

from . import flags
from .flags import reported


def run(
    context: Context,
    prompt: Annotated[str, Argument(help="What should happen.", show_default=False)] = "",
    image: flags.Image = None,
    arrows: Annotated[
        list[str] | None,
        Option(
            "--arrow",
            help="In the photo's pixels, from the object to its goal. Repeatable.",
            metavar="'[MOTION:]X,Y,X,Y... [key=value ...]'",
        ),
    ] = None,
    view: flags.View = None,
    horizon: Annotated[
        float | None, Option(help="The ground's vanishing line, in the photo's pixels.", metavar="Y")
    ] = None,
    background: Annotated[Path | None, Option(help="Your own picture of the empty scene.", metavar="FILE")] = None,
    size: flags.Size = None,
    seconds: flags.Seconds = None,
    fps: flags.Fps = None,
    seed: flags.Seed = None,
    budget: flags.Budget = None,
    model: flags.Director = None,
    refine: Annotated[
        str | None,
        Option(help="Default: ComfyUI or a GPU, or else omni under Gemini.", metavar="PRESET|comfyui|omni|local|none"),
    ] = None,
    out: flags.Out = None,
    as_json: flags.AsJson = False,
) -> None:
    """Make a video from a prompt, or from a photo and arrows."""
    _call_api(context, watched=True)


def resume(
    context: Context,
    folder: flags.RunFolder,
    budget: flags.Budget = None,
    model: flags.Director = None,
    as_json: flags.AsJson = False,
) -> None:
    """Go on with a run that was stopped. Nothing that was paid for is asked again."""
    _call_api(context, watched=True)


def refine(
    context: Context,
    folder: Annotated[Path, Argument(help="A run folder, or an input folder of Time-to-Move (TTM).")],
    preset: Annotated[
        str | None,
        Option(help="Such as fast, paper, small, comfyui or omni. Default: what the hardware allows.", metavar="NAME"),
    ] = None,
    video_model: Annotated[str | None, Option(help="Replaces the preset's model.", metavar="ID_OR_DIR")] = None,
    prompt: Annotated[str | None, Option(help="Default: the folder's own.", metavar="TEXT")] = None,
    seed: flags.Seed = None,
    budget: flags.Budget = None,
    force: Annotated[bool, Option("--force", help="Refine a draft that failed a check.")] = False,
    out: Annotated[
        Path | None, Option(help="For a TTM folder's video. Default: runs/ and its name.", metavar="DIR")
    ] = None,
    as_json: flags.AsJson = False,
) -> None:
    """Finish a draft with a video model: on a GPU, on ComfyUI, or with Gemini Omni and a key."""
    _call_api(context, watched=True)


def keep(context: Context, folder: flags.RunFolder, as_json: flags.AsJson = False) -> None:
    """Make the best rejected attempt the run's video, although it failed a check."""
    _call_api(context)


def render(
    context: Context,
    folder: flags.RunFolder,
    seconds: Annotated[
        float | None, Option(help="A new length: the same motion, slower or faster.", metavar="S")
    ] = None,
    fps: Annotated[int | None, Option(help="A new frame rate.", metavar="N")] = None,
    out: Annotated[Path | None, Option(help="Render in a copy of the run, made here.", metavar="DIR")] = None,
    as_json: flags.AsJson = False,
) -> None:
    """Render plan.json again, with your edits. Loads no model."""
    _call_api(context)


def _call_api(context: Context, watched: bool = False) -> None:
    """Call the function that has the command's name and parameters. If it is `watched`, its events are shown."""
    given = {name: value for name, value in context.params.items() if value is not None}
    with reported(given.pop("as_json")) as terminal:
        from . import api

        given |= {"on_event": terminal.show} if watched else {}
        terminal.conclude(getattr(api, str(context.command.name))(**given))


def export(
    run: flags.RunFolder,
    format: Annotated[str, Option(help="The tool to export for.", metavar="ttm|wan-move|comfyui")],
    out: Annotated[Path, Option(help="A new or empty folder.", metavar="DIR")],
) -> None:
    """Write the plan as inputs for Time-to-Move or Wan-Move, or as a ComfyUI workflow."""
    with reported() as terminal:
        from . import api

        for file in api.export(run, format, out, terminal.warn):
            terminal.say(str(file))


def chat(
    run: Annotated[Path | None, Argument(help="A run to go on with.", show_default=False)] = None,
    latest: Annotated[bool, Option("--continue", "-c", help="Go on with the latest run in runs/.")] = False,
    image: flags.Image = None,
    view: flags.View = None,
    size: flags.Size = None,
    seconds: flags.Seconds = None,
    fps: flags.Fps = None,
    model: flags.Director = None,
    budget: flags.Budget = None,
    out: flags.Out = None,
) -> None:
    """Make and change a video by talking."""
    with reported():
        from ..tools.errors import InputError
        from .request import read_options
        from .settings import load_settings

        if latest and not run:
            if not (traces := list(Path("runs").glob("*/trace.jsonl"))):
                raise InputError("There is no earlier run in runs/. Start one with: phyrpr chat")
            run = max(traces, key=lambda trace: trace.stat().st_mtime).parent
        if run and (view or size or seconds or fps or out):
            raise InputError("--view, --size, --seconds, --fps and --out are for a new chat. In the chat, use /view.")
        options = read_options(view=view, size=size, seconds=seconds, fps=fps)
        settings = load_settings(model=model, budget=budget)
        from .chat import chat

        chat(run, out, options, settings, image)


def mcp(
    folder: Annotated[Path, Argument(help="Runs are made in its runs/, and nowhere else.")] = Path(),
    budget: flags.Budget = None,
) -> None:
    """Let an agent direct: serve the tools over standard input and output."""
    with reported():
        from ..tools.errors import SetupError
        from .settings import load_settings

        if not find_spec("mcp"):
            raise SetupError('This needs the mcp extra. In a clone: pip install ".[mcp]"')
        if not folder.is_dir():
            raise SetupError(f"There is no folder {folder}.")
        from .mcp_server import serve

        serve(folder, load_settings(budget=budget))


def trace(run: flags.RunFolder) -> None:
    """Print a run's tree of decisions: each reason, step, verdict and retry."""
    with reported() as terminal:
        terminal.show_trace(run)


def studio(
    folder: Annotated[Path, Argument(help="A folder of runs, or one run to open.")] = Path("runs"),
    port: Annotated[int | None, Option(help="Default: 8765, or a free one.", min=0, max=65535, metavar="N")] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    model: flags.Director = None,
    budget: flags.Budget = None,
    refine: flags.Preset = None,
    size: flags.Size = None,
    seconds: flags.Seconds = None,
    fps: flags.Fps = None,
) -> None:
    """Open the studio in a browser: drop a photo, drag arrows and see the draft."""
    with reported() as terminal:
        from .request import read_options
        from .settings import load_settings
        from .studio.server import serve

        settings = load_settings(model=model, budget=budget, refine=refine)
        serve(folder, settings, read_options(size=size, seconds=seconds, fps=fps), port, browser, terminal.say)


def check(
    run: flags.RunFolder,
    videos: Annotated[list[Path], Argument(help="Of any size and frame rate. Several are ranked.", metavar="VIDEO...")],
    pictures: Annotated[
        Path | None,
        Option(help="Where to save a picture of each fault, and each video with its paths drawn on.", metavar="DIR"),
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Hold every object to its planned place and time, even one that moves by itself.")
    ] = False,
    as_json: flags.AsJson = False,
) -> None:
    """Measure videos against a run's plan. Exits 0 if the best one passes, 3 if it fails, and 4 if it is unchecked."""
    with reported(as_json) as terminal:
        from .checking import rank, show_reports

        show_reports(terminal, run, rank(run, videos, pictures, strict=strict))


def doctor(
    live: Annotated[bool, Option("--live", help="Also try each model and the GPU. It names the cost first.")] = False,
) -> None:
    """Say what this machine can do, and what would let it do more. Calls no model without --live."""
    with reported() as terminal:
        from .doctor import show_findings

        show_findings(terminal, live)


def batch(
    context: Context,
    sheet: Annotated[
        Path, Argument(help="CSV or JSON Lines, with the columns prompt, image and arrows.", metavar="FILE")
    ],
    out: Annotated[Path | None, Option(help="Default: runs/ and the file's name.", metavar="DIR")] = None,
    view: flags.View = None,
    size: flags.Size = None,
    seconds: flags.Seconds = None,
    fps: flags.Fps = None,
    seed: flags.Seed = None,
    budget: flags.RowBudget = None,
    model: flags.Director = None,
    refine: flags.Preset = None,
    ray: flags.Ray = None,
    per_minute: flags.PerMinute = None,
) -> None:
    """Make a video for each row of a sheet. Run it again to do what is left; nothing is paid for twice."""
    with reported() as terminal:
        from .batch.rows import RESULTS
        from .batch.running import batch
        from .terminal import progress_bar
        from .wording import quoted

        out = out or Path("runs") / sheet.stem
        with progress_bar(terminal) as (on_event, on_stage):
            given: dict[str, Any] = context.params | {"out": out}
            outcome = batch(**given, on_event=on_event, on_stage=on_stage)
        counts = Counter(result.status for result in outcome.results)
        if counts["draft"] and outcome.why_drafts:
            hint = "To refine them, run the batch again in this folder, with a GPU and refinement on."
            terminal.warn(f"These are drafts, because {outcome.why_drafts}. {hint}")
        terminal.say(", ".join(f"{count} {status}" for status, count in sorted(counts.items())) + ".")
        terminal.say(f"Results: {quoted(out / RESULTS)}", "bold")
        terminal.exit_code = outcome.exit_code


UsageError: Any = typer.BadParameter.__mro__[1]
"""Typer does not export it."""


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """With `--json`, a usage error prints an object too."""
        as_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except UsageError as error:
            if as_json:
                from .terminal import failure_json

                print(failure_json(error.format_message(), error.exit_code))
            raise


app = typer.Typer(
    cls=Commands,
    help="Video that moves as it should.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (run, resume, refine, keep, chat, trace, studio, render, export, check, batch, mcp, doctor):
    app.command()(command)
for entry in entry_points(group="phyrpr.commands"):
    app.add_typer(entry.load(), name=entry.name)


def main() -> None:
    # Our matrices are small: a pool of BLAS threads only costs start-up time, and spins.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A command is mostly imports, whose objects all live on, so frequent collections would find nothing.
    gc.set_threshold(50_000)
    # Nor would the last one, at exit, which takes half a second over torch's objects.
    atexit.register(gc.freeze)
    app(prog_name="phyrpr")


if __name__ == "__main__":
    main()
