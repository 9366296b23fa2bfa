"""Options and error handling that the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

if TYPE_CHECKING:
    from .terminal import Terminal


RunFolder = Annotated[Path, Argument(help="A run folder.", metavar="RUN")]
AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Seed = Annotated[int | None, Option(help="For the video model. Default: 0.", metavar="N")]
Budget = Annotated[float | None, Option(help="The most to spend on models. Default: 3.", metavar="USD")]
Director = Annotated[str | None, Option(help="A Gemini id, provider:name, or autopilot.", metavar="ID|autopilot")]
Image = Annotated[Path | None, Option(help="A photo to be the first frame.", metavar="FILE")]
View = Annotated[
    str | None, Option(help="How the picture looks at the scene. Default: auto.", metavar="auto|top|side|ground")
]
Size = Annotated[str | None, Option(help="Default: the photo's shape, near 832x480.", metavar="WxH")]
Seconds = Annotated[float | None, Option(help="Default: 5.", metavar="S")]
Fps = Annotated[int | None, Option(help="Default: 16.", metavar="N")]
Out = Annotated[Path | None, Option(help="The run folder. Default: a new one in runs/.", metavar="DIR")]
Ray = Annotated[
    str | None, Option(help="Join this Ray cluster: HOST:PORT, ray://HOST:PORT or auto.", metavar="ADDRESS")
]
PerMinute = Annotated[float | None, Option(help="Model requests, for the whole batch. Default: 60.", metavar="N")]
RowBudget = Annotated[float | None, Option(help="The most to spend on each video. Default: 3.", metavar="USD")]
Preset = Annotated[str | None, Option(help="Default: what the hardware allows.", metavar="PRESET|none")]


@contextmanager
def reported(as_json: bool = False) -> Iterator["Terminal"]:
    """Show progress, and turn each known failure into one line and its exit code."""
    from ..tools.errors import PhyrprError
    from .record.outcome import Interrupted
    from .terminal import Terminal

    terminal = Terminal(as_json)
    try:
        yield terminal
    except PhyrprError as error:
        terminal.fail(str(error), error.exit_code)
    except OSError as error:
        terminal.fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 1)
    except Interrupted as stop:
        terminal.conclude(stop.outcome)
    except KeyboardInterrupt as stop:
        terminal.fail(f"Interrupted. {stop}".strip(), 130)
    finally:
        terminal.stop()
    raise Exit(terminal.exit_code)
