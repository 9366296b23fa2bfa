"""The `finish` tool."""

from typing import Annotated

from pydantic import Field

from .workspace.store import Workspace
from .workspace.tool import Result, tool


@tool()
def finish(
    ws: Workspace,
    summary: Annotated[str, Field(description="For the user: what was made, and anything that is still wrong")],
    gave_up: Annotated[bool, Field(description="True if the request cannot be met")] = False,
) -> Result:
    """End the turn."""
    return Result(summary, ends="gave_up" if gave_up else "done")
