"""`phyrpr eval`. It is imported for `phyrpr --help`, so each command imports what it needs when it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from ..agent.flags import Director, PerMinute, Ray, RowBudget, Seconds, Seed, Size, reported

if TYPE_CHECKING:
    from ..agent.terminal import Terminal

app = Typer(help="Compare methods, and run the benchmarks.", no_args_is_help=True, rich_markup_mode=None)

Folder = Annotated[Path, Argument(help="An evaluation's folder.")]
Scenarios = Annotated[Path | None, Option(help="TOML, or PhyGenBench's or Physics-IQ's prompts.", metavar="FILE")]
Only = Annotated[list[str] | None, Option(help="A scenario's name, kind or topic. Repeatable.", metavar="NAME")]
Methods = Annotated[list[str] | None, Option(help="Such as i2v, sdedit or phyrpr. Repeatable.", metavar="NAME")]
VBench = Annotated[str | None, Option(help="The vbench program of its own environment.", metavar="PATH")]
VideoModel = Annotated[str | None, Option(help="Replaces that method's video model.", metavar="ID_OR_DIR")]


@app.command()
def run(
    out: Annotated[Path, Option(help="The evaluation's folder.", metavar="DIR")] = Path("runs/eval"),
    scenarios: Scenarios = None,
    pictures: Annotated[Path | None, Option(help="Physics-IQ's switch-frames folder.", metavar="DIR")] = None,
    only: Only = None,
    method: Methods = None,
    model: Director = None,
    judge: Annotated[str | None, Option(help="Default: the director.", metavar="ID|none")] = None,
    vbench: VBench = None,
    refine: Annotated[str | None, Option(help="Default: paper.", metavar="PRESET|none")] = None,
    t2v_model: VideoModel = None,
    ltx_model: VideoModel = None,
    size: Size = None,
    seconds: Seconds = None,
    seed: Seed = None,
    budget: RowBudget = None,
    ray: Ray = None,
    per_minute: PerMinute = None,
) -> None:
    """Make, score and tabulate every method's videos. Run it again to do what is left."""
    with reported() as terminal:
        from ..agent.settings import load_settings
        from ..agent.terminal import progress_bar
        from ..tools.errors import InputError
        from .command import Evaluation, evaluate
        from .methods import methods_named
        from .scenarios import load_scenarios
        from .scoring import IQ_SECONDS, find_vbench

        asked = Evaluation(
            load_scenarios(scenarios, pictures, only or []),
            methods_named(method or []),
            load_settings(budget=budget, model=model, refine=refine),
            {"size": size, "seconds": seconds, "seed": seed},
            judge,
            {"t2v": t2v_model, "ltx_keyframes": ltx_model},
        )
        if any(one.submission and (not one.image or (seconds or IQ_SECONDS) < IQ_SECONDS) for one in asked.scenarios):
            raise InputError(
                f"Physics-IQ scores {IQ_SECONDS} s from its own frames. Give --pictures, and no --seconds."
            )
        program = find_vbench(vbench) if vbench else None
        with progress_bar(terminal) as (on_event, on_stage):
            faults = evaluate(asked, out, ray, per_minute, on_event, on_stage)
        _tabulate(terminal, out, program)
        if faults:
            terminal.fail(f"Stages that failed: {faults}. The same command tries them again.", 1)


@app.command()
def table(out: Folder, vbench: VBench = None) -> None:
    """Write the tables again, with the raters' sheets and VBench's scores."""
    with reported() as terminal:
        from .scoring import find_vbench

        _tabulate(terminal, out, find_vbench(vbench) if vbench else None)


@app.command()
def study(out: Folder, method: Methods = None) -> None:
    """Prepare blind, shuffled clips and a sheet for people to rate them on."""
    with reported() as terminal:
        from .methods import methods_named
        from .scoring import RATINGS, STUDY, make_study

        count = make_study(out, [one for one in methods_named(method or []) if method or one.name != "draft"])
        terminal.say(f"{count} clips. Give each rater a copy of {out / STUDY}, and nothing else.")
        terminal.say(f"Put their sheets in {out / RATINGS}, each under its own name. `phyrpr eval table` reads them.")


@app.command("list")
def list_scenarios(scenarios: Scenarios = None, only: Only = None) -> None:
    """Show the scenarios."""
    with reported() as terminal:
        from ..agent.terminal import plain
        from .scenarios import load_scenarios

        for one in load_scenarios(scenarios, only=only or []):
            terminal.out.print(plain(one.name, "bold") + plain(f" ({one.kind}, {one.topic}) {one.prompt}"))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []})
def bench(context: Context, name: Annotated[str, Argument()] = "--help") -> None:
    """Run a benchmark: bench NAME [--data DIR]."""
    with reported():
        from .benchmarks import run_benchmark

        run_benchmark(name, context.args, context.command_path)


def _tabulate(terminal: "Terminal", out: Path, vbench: Path | None) -> None:
    from ..agent.terminal import plain
    from ..agent.wording import quoted
    from .scoring import IQ_FOLDER, score_with_vbench, write_submissions
    from .table import COLUMNS, write_tables

    try:
        if vbench:
            with terminal.err.status("VBench"):
                score_with_vbench(out, vbench)
    finally:
        rows = write_tables(out)
    for row in (row for row in rows if row.videos):
        cells = [(column, cell) for column, cell in zip(COLUMNS, row.cells, strict=True) if cell.value]
        brief = [f"{column.group} {cell.value}" for column, cell in cells if column.name == "Overall"]
        brief += [f"checks passed {cell.value}%" for column, cell in cells if column.name == "Checks passed"]
        terminal.out.print(plain(f"{row.label}: {', '.join([f'{row.videos} videos', *brief])}"))
    for method, count in write_submissions(out).items():
        terminal.out.print(plain(f"For Physics-IQ, {count} videos: {quoted(out / IQ_FOLDER / method)}"))
    terminal.out.print(plain(f"Tables: {quoted(out / 'table.html')} and {quoted(out / 'table.md')}", "bold"))
