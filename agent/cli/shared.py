"""Options and error handling that the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

if TYPE_CHECKING:
    from .terminal import Terminal

RunFolder = Annotated[Path, Argument(help="A run folder.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Seed = Annotated[int | None, Option(help="For the video model. Default: 0.", metavar="N")]
Budget = Annotated[float | None, Option(help="The most to spend on models. Default: 3.", metavar="USD")]


@contextmanager
def reported(as_json: bool = False) -> Iterator["Terminal"]:
    """Show progress, and turn each known failure into one line and its exit code."""
    from ...tools.errors import PhyrprError
    from .terminal import Terminal

    terminal = Terminal(as_json)
    try:
        yield terminal
    except PhyrprError as error:
        terminal.fail(str(error), error.exit_code)
    except OSError as error:
        terminal.fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 1)
    except KeyboardInterrupt:
        terminal.fail(terminal.last_summary or "Interrupted.", 130)
    finally:
        terminal.stop()
    raise Exit(terminal.exit_code)
