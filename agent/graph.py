"""The loop, wired: direct > [approve] > act (one call) > review, and round again until the turn ends."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NotRequired

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph

from ..tools.registry import TOOLS
from ..tools.workspace.options import Options
from .record.run_folder import create_run, locked, open_run
from .record.trace import Trace
from .request import read_request
from .settings import load_settings
from .steps import Context, GraphState, Update, act, approve, direct, open_calls, review
from .turns import assign_roles, begin_turn, end_turn, first_state


class Thread(GraphState):
    arrows: NotRequired[list[str]]
    """In pixels of the photo that is attached to the same message."""


def begin(state: Thread) -> Update:
    if not (folder := _folder()).exists():
        create_run(folder, Options())
    message = state["messages"][-1]
    photos = [base64.b64decode(str(data)) for block in message.content_blocks if (data := dict(block).get("base64"))]
    with locked(folder):
        ws = open_run(folder)
        trace = Trace(folder)
        request = read_request(message.text, photos[-1] if photos else None, state.get("arrows", []), ws.options)
        begin_turn(ws, trace, load_settings(), request, "chat", {})
        return {**first_state(ws, trace, ask_before_refining=True, message_id=message.id), "arrows": []}


@contextmanager
def lend() -> Iterator[Context]:
    with locked(folder := _folder()):
        trace = Trace(folder)
        yield assign_roles(open_run(folder), load_settings(), trace, trace.turns()[-1])


def end(state: GraphState) -> Update:
    assert state["ending"]
    with lend() as context:
        outcome = end_turn(context.workspace(state), context.trace, state["ending"])
    return {"messages": [AIMessage(f"{outcome.summary}\n\n{outcome.status}: {outcome.video or outcome.run}")]}


def _folder() -> Path:
    return Path("runs") / re.sub(r"[^\w-]", "-", str(get_config().get("configurable", {})["thread_id"]))


Lend = Callable[[], AbstractContextManager[Context]]
"""Lends each step its context."""


def loop(lend: Lend, schema: type[GraphState] = GraphState, then: str = END) -> StateGraph:
    """The graph without its path in. It goes to `then` when the turn ends."""

    def node(step: Callable[[GraphState, Context], Update]) -> Callable:
        def run(state: GraphState) -> Update:
            with lend() as context:
                return step(state, context)

        return run

    def next_step(state: GraphState) -> str:
        calls = open_calls(state["messages"])
        if state["ending"] or not calls:
            return then if state["ending"] else "direct"
        tool = TOOLS.get(calls[0]["name"])
        return "approve" if tool and tool.needs_approval and state["ask_before_refining"] else "act"

    def after_act(state: GraphState) -> str:
        answer = state["messages"][-1]
        return "review" if isinstance(answer, ToolMessage) and answer.artifact["to_review"] else next_step(state)

    def after_approve(state: GraphState) -> str:
        return "act" if open_calls(state["messages"]) else "direct"

    builder = StateGraph(schema)
    onward = ["direct", "approve", "act", then]
    for step in (direct, approve, act, review):
        builder.add_node(step.__name__, node(step))
    builder.add_conditional_edges("direct", next_step, onward)
    builder.add_conditional_edges("approve", after_approve, ["act", "direct"])
    builder.add_conditional_edges("act", after_act, ["review", *onward])
    builder.add_conditional_edges("review", next_step, onward)
    return builder


graph = (
    loop(lend, Thread, then="end_turn")
    .add_node("begin_turn", begin)
    .add_node("end_turn", end)
    .add_edge(START, "begin_turn")
    .add_edge("begin_turn", "direct")
    .compile(name="phyrpr")
)
"""For a LangGraph server, which brings its own checkpointer."""
