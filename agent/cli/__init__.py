"""The command line. Each command imports what it needs when it runs, so that help and usage errors are quick."""

import gc
import os
from importlib.metadata import entry_points

import typer

from . import (
    batch_commands,
    chat_commands,
    check_commands,
    doctor_commands,
    plan_commands,
    refine_commands,
    run_commands,
    view_commands,
)

app = typer.Typer(
    help="Video that moves as it should.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (
    run_commands,
    refine_commands,
    chat_commands,
    view_commands,
    plan_commands,
    check_commands,
    batch_commands,
    doctor_commands,
):
    for command in module.COMMANDS:
        app.command()(command)
for entry in entry_points(group="phyrpr.commands"):
    app.add_typer(entry.load(), name=entry.name)


def main() -> None:
    # Our matrices are small: a pool of BLAS threads only costs start-up time, and spins.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A command is mostly imports, whose objects all live on, so frequent collections would find nothing.
    gc.set_threshold(50_000)
    app(prog_name="phyrpr")
