"""The director that is an outside agent. The graph waits on its own thread while that agent thinks."""

from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue

from langchain_core.messages import AIMessage, ToolMessage

from ...tools.workspace.artifacts import PlanVersion
from ...tools.workspace.store import Workspace
from ...tools.workspace.tool import Picture
from ..state import GraphState

OUTSIDE = "mcp:agent"
UNASKED = "unasked-"
"""Begins the id of a call that is made on the agent's behalf."""


@dataclass(frozen=True)
class News:
    """What the director is told and shown before its next call."""

    text: str
    pictures: list[Picture]
    is_mistake: bool = False


def outside_director(
    tell: Callable[[News], None], calls: SimpleQueue[AIMessage | None], ws: Workspace, state: GraphState
) -> AIMessage:
    """None in place of a call stops the turn, as Ctrl-C would."""
    *earlier, last = state["messages"]
    # An outside agent makes one call at a time, and would spend one on asking for the draft of every sound plan.
    is_new_plan = isinstance(last, ToolMessage) and last.name == "fit_primitive" and last.status == "success"
    if is_new_plan and (plan := ws.current(PlanVersion)) and not ws.faults(plan):
        call = {"id": f"{UNASKED}{state['turn']}-{state['steps']}", "name": "render_coarse", "args": {}}
        return AIMessage("The plan is sound, so render it.", tool_calls=[call])
    was_unasked = isinstance(last, ToolMessage) and last.tool_call_id.startswith(UNASKED)
    answers = [earlier[-2], last] if was_unasked else [last]
    shown = [one.artifact if isinstance(one, ToolMessage) else one.additional_kwargs for one in answers]
    images = [Picture(**image) for one in shown for image in one.get("pictures", [])]
    text = "\n\n".join(one.text for one in answers)
    tell(News(text, images, isinstance(last, ToolMessage) and last.status == "error"))
    if (reply := calls.get()) is None:
        raise KeyboardInterrupt
    return reply
