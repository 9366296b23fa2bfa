"""The agent: a graph that directs the tools, measures each result and retries what failed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import export, keep, refine, render, resume, run
    from .checking import check, rank

__all__ = ["check", "export", "keep", "rank", "refine", "render", "resume", "run"]


def __getattr__(name: str) -> Any:
    # Late, so that the command line starts without loading what it may not need.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(".checking" if name in ("check", "rank") else ".api", __name__), name)
