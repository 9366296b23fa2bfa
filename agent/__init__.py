"""The agent: a graph that directs the tools, measures each result and retries what failed."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import run

__all__ = ["run"]


def __getattr__(name: str) -> Any:
    # Late, so that the command line starts without loading what it may not need.
    if name not in __all__:
        raise AttributeError(name)
    from . import api

    return getattr(api, name)
