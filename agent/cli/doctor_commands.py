"""The `doctor` command."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option, confirm

from .shared import reported

if TYPE_CHECKING:
    from ..report.terminal import Terminal


def doctor(
    live: Annotated[bool, Option("--live", help="Also try each model and the GPU. It names the cost first.")] = False,
) -> None:
    """Say what this machine can do, and what would let it do more. Calls no model without --live."""
    with reported() as terminal:
        from ..doctor import examine

        for finding in examine():
            _say(terminal, *finding)
        if live:
            _try_live(terminal)


def _try_live(terminal: "Terminal") -> None:
    from ..probes import probes
    from ..record.trace import Trace, total_cost
    from ..report.terminal import dollars
    from ..settings import load_settings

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


COMMANDS = [doctor]
