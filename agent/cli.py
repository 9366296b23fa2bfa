"""The command line. Each command imports what it needs when it runs, so that help and usage errors are quick."""

import atexit
import gc
import json
import os
import sys
from collections import Counter
from functools import partial
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option, confirm
from typer.core import TyperGroup

from .flags import (
    AsJson,
    Budget,
    Director,
    Fps,
    Horizon,
    Image,
    Out,
    PerMinute,
    Preset,
    Ray,
    RowBudget,
    RunFolder,
    Seconds,
    Seed,
    Size,
    View,
    reported,
)

if TYPE_CHECKING:
    from ..tools.checks.video.report import VideoReport
    from .terminal import Terminal


SUMMARIES = {
    "passed": ("Passed: the video follows the plan.", "green"),
    "failed": ("Failed: the video does not follow the plan.", "red"),
    "unchecked": ("Unchecked: no fault was found, but not everything could be measured.", "yellow"),
}
EXIT_CODES = {"passed": 0, "failed": 3, "unchecked": 4}


def run(
    prompt: Annotated[str, Argument(help="What should happen.", show_default=False)] = "",
    image: Image = None,
    arrow: Annotated[
        list[str] | None,
        Option(
            help="In the photo's pixels, from the object to its goal. Repeatable.",
            metavar="'[MOTION:]X,Y,X,Y... [key=value ...]'",
        ),
    ] = None,
    view: View = None,
    horizon: Horizon = None,
    background: Annotated[Path | None, Option(help="Your own picture of the empty scene.", metavar="FILE")] = None,
    size: Size = None,
    seconds: Seconds = None,
    fps: Fps = None,
    seed: Seed = None,
    budget: Budget = None,
    model: Director = None,
    refine: Annotated[
        str | None,
        Option(help="Default: ComfyUI or a GPU, or else omni under Gemini.", metavar="PRESET|comfyui|omni|local|none"),
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Make a video from a prompt, or from a photo and arrows."""
    with reported(as_json) as terminal:
        from . import api

        outcome = api.run(
            prompt,
            image=image,
            arrows=arrow or [],
            view=view,
            horizon=horizon,
            background=background,
            size=size,
            seconds=seconds,
            fps=fps,
            seed=seed,
            budget=budget,
            model=model,
            refine=refine,
            out=out,
            on_event=terminal.show,
        )
        terminal.conclude(outcome)


def resume(run: RunFolder, budget: Budget = None, model: Director = None, as_json: AsJson = False) -> None:
    """Go on with a run that was stopped. Nothing that was paid for is asked again."""
    with reported(as_json) as terminal:
        from . import api

        terminal.conclude(api.resume(run, budget=budget, model=model, on_event=terminal.show))


def refine(
    folder: Annotated[Path, Argument(help="A run folder, or an input folder of Time-to-Move (TTM).")],
    preset: Annotated[
        str | None,
        Option(help="Such as fast, paper, small, comfyui or omni. Default: what the hardware allows.", metavar="NAME"),
    ] = None,
    video_model: Annotated[str | None, Option(help="Replaces the preset's model.", metavar="ID_OR_DIR")] = None,
    prompt: Annotated[str | None, Option(help="Default: the folder's own.", metavar="TEXT")] = None,
    seed: Seed = None,
    budget: Budget = None,
    force: Annotated[bool, Option("--force", help="Refine a draft that failed a check.")] = False,
    out: Annotated[
        Path | None, Option(help="For a TTM folder's video. Default: runs/ and its name.", metavar="DIR")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Finish a draft with a video model: on a GPU, on ComfyUI, or with Gemini Omni and a key."""
    with reported(as_json) as terminal:
        from . import api

        outcome = api.refine(
            folder,
            preset=preset,
            video_model=video_model,
            prompt=prompt,
            seed=seed,
            budget=budget,
            force=force,
            out=out,
            on_event=terminal.show,
        )
        terminal.conclude(outcome)


def keep(run: RunFolder, as_json: AsJson = False) -> None:
    """Make the best rejected attempt the run's video, although it failed a check."""
    with reported(as_json) as terminal:
        from . import api

        terminal.conclude(api.keep(run))


def render(
    run: RunFolder,
    seconds: Annotated[
        float | None, Option(help="A new length: the same motion, slower or faster.", metavar="S")
    ] = None,
    out: Annotated[Path | None, Option(help="Render in a copy of the run, made here.", metavar="DIR")] = None,
    as_json: AsJson = False,
) -> None:
    """Render plan.json again, with your edits. Loads no model."""
    with reported(as_json) as terminal:
        from . import api

        terminal.conclude(api.render(run, seconds=seconds, out=out))


def export(
    run: RunFolder,
    format: Annotated[str, Option(help="The tool to export for.", metavar="ttm|wan-move|comfyui")],
    out: Annotated[Path, Option(help="A new or empty folder.", metavar="DIR")],
) -> None:
    """Write the plan as inputs for Time-to-Move or Wan-Move, or as a ComfyUI workflow."""
    with reported() as terminal:
        from . import api

        for file in api.export(run, format, out, partial(terminal.err.print, markup=False)):
            terminal.say(str(file))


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
        from ..tools.errors import InputError
        from .api import read_options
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
    budget: Budget = None,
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


def trace(run: RunFolder) -> None:
    """Print a run's tree of decisions: each reason, step, verdict and retry."""
    with reported() as terminal:
        from .record.run_folder import open_run
        from .record.trace import read_trace
        from .report.decisions import turns_of
        from .report.page import write_report
        from .terminal import plain, quoted, tree_of

        folder = open_run(run).root
        turns = turns_of(read_trace(folder))
        for turn in turns:
            terminal.out.print(tree_of(turn), "", sep="\n", soft_wrap=False)
        if not turns:
            terminal.out.print("Nothing has been asked of this run yet.")
        report = folder / "report.html"
        # A run that was killed has no report yet, or one that lacks its last steps.
        if not (turns and turns[-1].outcome and report.exists()):
            write_report(folder)
        terminal.out.print(plain(f"With pictures and video: {quoted(report)}", "bold"))


def studio(
    folder: Annotated[Path, Argument(help="A folder of runs, or one run to open.")] = Path("runs"),
    port: Annotated[int | None, Option(help="Default: 8765, or a free one.", min=0, max=65535, metavar="N")] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    model: Director = None,
    budget: Budget = None,
    refine: Annotated[str | None, Option(help="Default: what the hardware allows.", metavar="PRESET|none")] = None,
    size: Size = None,
    seconds: Seconds = None,
    fps: Fps = None,
) -> None:
    """Open the studio in a browser: drop a photo, drag arrows and see the draft."""
    with reported() as terminal:
        from contextlib import nullcontext
        from urllib.parse import quote

        from ..tools.errors import InputError
        from ..tools.refiners.selection import check_refinement
        from .api import read_options
        from .settings import load_settings
        from .studio.runs import Runs
        from .studio.server import Studio, in_a_browser
        from .terminal import plain, quoted

        folder = folder.resolve()
        page = ""
        if folder.is_file():
            raise InputError(f"{folder} is a file. Give a folder of runs, and drop your photo on the page.")
        if (folder / "run.json").exists():
            folder, page = folder.parent, f"#{quote(folder.name)}"
        settings = load_settings(model=model, budget=budget, refine=refine)
        check_refinement(options := read_options(size=size, seconds=seconds, fps=fps), settings.services())
        server = Studio(Runs(folder, settings, options), port)
        terminal.out.print(plain(f"The studio is at {server.address}{page}", "bold"))
        terminal.out.print(plain(f"Runs are saved in {quoted(folder)}. Ctrl-C stops it."))
        with in_a_browser(server.address + page) if browser else nullcontext():
            server.serve_forever()


def check(
    run: RunFolder,
    videos: Annotated[list[Path], Argument(help="Of any size and frame rate. Several are ranked.", metavar="VIDEO...")],
    pictures: Annotated[
        Path | None,
        Option(help="Where to save a picture of each fault, and each video with its paths drawn on.", metavar="DIR"),
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Hold every object to its planned place and time, even one that moves by itself.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure videos against a run's plan. Exits 0 if the best one passes, 3 if it fails, and 4 if it is unchecked."""
    with reported(as_json) as terminal:
        from . import checking

        reports = checking.rank(run, videos, pictures, strict=strict)
        terminal.exit_code = EXIT_CODES[reports[0].status]
        if as_json:
            ranking = [_as_data(report) for report in reports]
            given = {"run": str(run.absolute()), "cost": 0.0, "exit_code": terminal.exit_code}
            print(json.dumps(ranking[0] | given | ({"ranking": ranking} if len(reports) > 1 else {})))
        elif len(reports) == 1:
            _show(terminal, reports[0])
        else:
            _show_ranking(terminal, reports)


def _as_data(report: "VideoReport") -> dict[str, object]:
    from ..tools.checks.video.refined import tracks_of

    return {
        "status": report.status,
        "summary": SUMMARIES[report.status][0],
        "findings": [check.model_dump() for check in report.findings],
        "adherence": report.adherence,
        "events": [event.model_dump() for event in report.events],
        "passed": [check.model_dump() for check in report.checks if check.status == "passed"],
        "track_error": report.track_error,
        "coverage": report.coverage,
        "drift": report.drift,
        "tracks": tracks_of(report),
        "video": str(report.video.absolute()),
        "with_paths": report.with_paths,
    }


def _show(terminal: "Terminal", report: "VideoReport") -> None:
    from ..tools.workspace.verdict import adherence_text
    from .terminal import quoted

    for check in report.checks:
        terminal.say(str(check), SUMMARIES[check.status][1])
        if check.picture:
            terminal.say(f"  See {quoted(Path(check.picture))}")
    terminal.say(adherence_text(report.adherence, report.events))
    if report.with_paths:
        terminal.say(f"The paths are drawn in {quoted(Path(report.with_paths))}")
    terminal.say(SUMMARIES[report.status][0], "bold")


def _show_ranking(terminal: "Terminal", reports: list["VideoReport"]) -> None:
    from .terminal import quoted

    for place, report in enumerate(reports, 1):
        terminal.say(f"{place}. {quoted(report.video)}", "bold")
        _show(terminal, report)
        terminal.say("")
    best = reports[0]
    verdict = "The best is" if best.status == "passed" else "None passed. The nearest is"
    terminal.say(f"{verdict} {quoted(best.video)}", "bold")


def doctor(
    live: Annotated[bool, Option("--live", help="Also try each model and the GPU. It names the cost first.")] = False,
) -> None:
    """Say what this machine can do, and what would let it do more. Calls no model without --live."""
    with reported() as terminal:
        from .doctor import examine

        for finding in examine():
            _say(terminal, *finding)
        if live:
            _try_live(terminal)


def _try_live(terminal: "Terminal") -> None:
    from .doctor import probes
    from .record.trace import Trace, total_cost
    from .settings import load_settings
    from .terminal import dollars

    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (trace := Trace(Path(folder))).listeners.append(terminal.show)
        if not (tries := list(probes(load_settings(), trace))):
            return terminal.fail("There is nothing to try: no model directs, and there is no GPU.", 2)
        costs = ", ".join(f"{one.subject} {dollars(one.dollars)}" for one in tries)
        terminal.say(f"\nThe tries should cost at most {dollars(sum(one.dollars or 0 for one in tries))}: {costs}.")
        if sys.stdin.isatty() and not confirm("Go ahead?"):
            return None
        for probe in tries:
            worked, text = probe.result()
            _say(terminal, probe.subject, worked, text)
            terminal.exit_code |= not worked
        return terminal.say(f"Cost: {dollars(total_cost(trace.events))}")


def _say(terminal: "Terminal", subject: str, ready: bool, text: str) -> None:
    terminal.stop()
    terminal.say(f"{'ok ' if ready else '-- '} {subject:<12}{text}", "" if ready else "yellow")


def batch(
    file: Annotated[Path, Argument(help="CSV or JSON Lines, with the columns prompt, image and arrows.")],
    out: Annotated[Path | None, Option(help="Default: runs/ and the file's name.", metavar="DIR")] = None,
    view: View = None,
    size: Size = None,
    seconds: Seconds = None,
    fps: Fps = None,
    seed: Seed = None,
    budget: RowBudget = None,
    model: Director = None,
    refine: Preset = None,
    ray: Ray = None,
    per_minute: PerMinute = None,
) -> None:
    """Make a video for each row of a sheet. Run it again to do what is left; nothing is paid for twice."""
    with reported() as terminal:
        from .batch.rows import RESULTS
        from .batch.running import batch
        from .terminal import plain, progress_bar, quoted

        out = out or Path("runs") / file.stem
        with progress_bar(terminal) as (on_event, on_stage):
            outcome = batch(
                file,
                out,
                view=view,
                size=size,
                seconds=seconds,
                fps=fps,
                seed=seed,
                budget=budget,
                model=model,
                refine=refine,
                ray=ray,
                per_minute=per_minute,
                on_event=on_event,
                on_stage=on_stage,
            )
        counts = Counter(result.status for result in outcome.results)
        if counts["draft"] and outcome.why_drafts:
            way_on = "To refine them, run the batch again in this folder, with a GPU and refinement on."
            terminal.err.print(plain(f"These are drafts, because {outcome.why_drafts}. {way_on}"))
        terminal.out.print(plain(", ".join(f"{count} {status}" for status, count in sorted(counts.items())) + "."))
        terminal.out.print(plain(f"Results: {quoted(out / RESULTS)}", "bold"))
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
