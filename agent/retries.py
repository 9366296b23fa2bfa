"""The autopilot's rules: from a failed verdict or a tool's mistake to a different call that aims at the cause."""

from typing import Any

from ..tools.workspace import MAX_ATTEMPTS, Workspace
from .state import State

Step = tuple[str, str, dict[str, Any]]
"""The reason, the tool and its arguments."""


def retry(ws: Workspace, state: State) -> Step | None:
    """The call that answers what just failed. None if nothing did, or if no rule is left."""
    refined, failed = ws.current("refined"), len(ws.rejected.get("refined", []))
    if refined and 0 < failed < MAX_ATTEMPTS and ws.faults(refined):
        longer = {"min_sigma": round(0.8 - 0.1 * failed, 2), "seed": refined.data["seed"] + 1}
        return "The video strayed: hold it to the draft for longer.", "refine_video", longer
    return None
