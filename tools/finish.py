"""The `finish` tool."""

from typing import Annotated

from pydantic import Field

from .workspace import Result, Workspace


def finish(
    ws: Workspace,
    summary: Annotated[str, Field(description="For the user: what was made, and anything that is still wrong")],
    gave_up: Annotated[bool, Field(description="True if the request cannot be met")] = False,
) -> Result:
    """End the turn."""
    return Result(summary)
