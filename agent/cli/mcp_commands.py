"""The `mcp` command."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument

from .shared import Budget, reported


def mcp(
    folder: Annotated[Path, Argument(help="Runs are made in its runs/, and nowhere else.")] = Path(),
    budget: Budget = None,
) -> None:
    """Let an agent direct: serve the tools over standard input and output."""
    with reported():
        from ...tools.errors import SetupError
        from ..settings import load_settings

        if not find_spec("mcp"):
            raise SetupError('This needs the mcp extra. In a clone: pip install ".[mcp]"')
        if not folder.is_dir():
            raise SetupError(f"There is no folder {folder}.")
        from ..mcp.server import serve

        serve(folder, load_settings(budget=budget))


COMMANDS = [mcp]
