"""The commands that show runs: `trace` and `studio`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .shared import Budget, Director, Fps, RunFolder, Seconds, Size, reported


def trace(run: RunFolder) -> None:
    """Print a run's tree of decisions: each reason, step, verdict and retry."""
    with reported() as terminal:
        from ..record.run_folder import open_run
        from ..record.trace import read_trace
        from ..report import write_report
        from ..report.story import turns_of
        from ..report.terminal import plain, quoted
        from ..report.tree import tree_of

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

        from ...tools.errors import InputError
        from ...tools.refiners.choosing import check_refinement
        from ..api.running import read_options
        from ..report.terminal import plain, quoted
        from ..settings import load_settings
        from ..studio.runs import Runs
        from ..studio.server import Studio, in_a_browser

        folder, page = folder.resolve(), ""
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


COMMANDS = [trace, studio]
