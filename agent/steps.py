"""The graph's state and its steps: direct, approve, act on one call, review. They keep the rules, not the prompt."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, NotRequired, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage
from langgraph.graph.message import add_messages
from langgraph.types import interrupt

from ..prompts import prompt
from ..tools.checks.video.refined import best_attempt
from ..tools.errors import InputError
from ..tools.refiners.selection import why_no_refinement
from ..tools.registry import TOOLS, call_tool
from ..tools.workspace.artifacts import Draft, Refined
from ..tools.workspace.store import MAX_ATTEMPTS, Workspace
from ..tools.workspace.tool import Result
from ..tools.workspace.verdict import failures
from .llm.prices import budgeted
from .record.trace import Call, Decided, Goal, Progress, Reviewed, ToolCalled, Trace
from .review import Critic, verdict_for, verdict_text
from .settings import AUTOPILOT, Settings

Update = dict[str, Any]
MAX_SILENT_REPLIES = 3


class Ending(TypedDict):
    summary: str
    exit_code: int
    chosen: NotRequired[bool]
    """Whether the director ended the turn, and no limit did."""


class GraphState(TypedDict):
    """Ids and words only. Messages name their images, which are attached when a request is built."""

    messages: Annotated[list[AnyMessage], add_messages]
    slots: dict[str, str]
    accepted: list[str]
    turn: int
    goal: Goal
    ask_before_refining: bool
    steps: int
    """The director's replies in this turn."""
    rejected: dict[str, list[str]]
    seconds: NotRequired[float]
    """The video's length, if a tool has changed it."""
    ending: Ending | None


Director = Callable[[Workspace, GraphState], AIMessage]


@dataclass
class Context:
    base: Workspace
    settings: Settings
    trace: Trace
    director: Director
    critic: Critic | None = None

    def workspace(self, state: GraphState) -> Workspace:
        options = self.base.options.replace(seconds=state.get("seconds") or self.base.options.seconds)
        slots = dict(state["slots"])
        return replace(self.base, options=options, slots=slots, rejected=state["rejected"], accepted=state["accepted"])


def open_calls(messages: list[AnyMessage]) -> list[ToolCall]:
    """The calls of the last reply that have no answer yet."""
    for answered, message in enumerate(reversed(messages)):
        if not isinstance(message, ToolMessage):
            return message.tool_calls[answered:] if isinstance(message, AIMessage) else []
    return []


def direct(state: GraphState, context: Context) -> Update:
    steps = state["steps"]
    started = time.perf_counter()
    if steps >= context.settings.max_steps:
        return {"ending": Ending(summary=f"Stopped after {steps} steps. Raise PHYRPR_MAX_STEPS.", exit_code=3)}
    if ending := _over_budget(context):
        return {"ending": ending}
    ws = context.workspace(state)
    context.trace.emit(Progress(what="thinking"))
    reply = context.director(ws, state)
    reply.id = f"reply-{state['turn']}-{steps}"
    calls = [_traced(call) for call in reply.tool_calls]
    context.trace.emit(Decided(reason=reply.text, calls=calls, seconds=time.perf_counter() - started))
    update = {"messages": [reply], "steps": steps + 1}
    if calls:
        return update
    if state["goal"] == "chat" and reply.text:
        return update | {"ending": Ending(summary=reply.text, chosen=True, exit_code=0)}
    replies = [event for event in context.trace.this_turn() if isinstance(event, Decided)][-MAX_SILENT_REPLIES:]
    if len(replies) == MAX_SILENT_REPLIES and not any(event.calls for event in replies):
        said = f"It said: {reply.text}" if reply.text else "Its replies were empty or malformed."
        summary = f"The director stopped calling tools. {said} Reword the request, or choose another --model."
        return update | {"ending": Ending(summary=summary, exit_code=1)}
    return update | {"messages": [*([reply] if reply.text else []), HumanMessage(prompt("no_call"))]}


def approve(state: GraphState, context: Context) -> Update:
    """Ask the user before a tool that needs it. The answer is True, or the reason why not."""
    answer = interrupt({"tool": open_calls(state["messages"])[0]["name"]})
    return {} if answer is True else {"messages": _refuse(state, context, f"The user said no. {answer}")}


def act(state: GraphState, context: Context) -> Update:
    call = open_calls(state["messages"])[0]
    started = time.perf_counter()
    if (tool := TOOLS.get(call["name"])) and tool.paid and (ending := _over_budget(context)):
        return {"messages": _skip(open_calls(state["messages"]), context, ending["summary"]), "ending": ending}
    ws = context.workspace(state)
    context.trace.emit(Progress(what=call["name"]))
    try:
        _refuse_a_repeat(ws, call, context)
        result = call_tool(ws, call["name"], call["args"])
        ending = _ending_for(ws, state, result) if result.ends else None
    except InputError as mistake:
        return {"messages": _refuse(state, context, str(mistake), mistake.for_user)}
    made = result.artifact
    event = ToolCalled(
        call=_traced(call),
        status="done",
        text=result.text,
        artifact=made and made.id,
        files=made.files if made else {},
        pictures=result.pictures,
        seconds=time.perf_counter() - started,
    )
    answers = [_answer(event, context)]
    if ending:
        answers += _skip(open_calls(state["messages"])[1:], context, "The turn had ended.")
    return {"messages": answers, "slots": ws.slots, "ending": ending} | (
        {"seconds": result.seconds} if result.seconds else {}
    )


def review(state: GraphState, context: Context) -> Update:
    answer = state["messages"][-1]
    started = time.perf_counter()
    assert isinstance(answer, ToolMessage)
    ws = context.workspace(state)
    artifact = ws.get(answer.artifact["to_review"])
    context.trace.emit(Progress(what=f"reviewing {artifact.id}"))
    checks = verdict_for(ws, artifact, context.critic)
    earlier = state["rejected"].get(artifact.slot, [])
    rejected = [*earlier, artifact.id] if failures(checks) else earlier
    kept = None
    if failures(checks) and len(rejected) >= MAX_ATTEMPTS:
        # An attempt whose inputs have since changed could not be gone on with.
        usable = [
            one for one in rejected if not replace(ws, slots=ws.slots | {artifact.slot: one}).why_stale(ws.get(one))
        ]
        fewest_faults = min(reversed(usable), key=lambda one: len(failures(ws.verdict(one) or [])))
        kept = ws.slots[artifact.slot] = (isinstance(artifact, Refined) and best_attempt(ws, usable)) or fewest_faults
    seconds = time.perf_counter() - started
    event = Reviewed(
        artifact=artifact.id, slot=artifact.slot, attempt=len(earlier) + 1, checks=checks, kept=kept, seconds=seconds
    )
    context.trace.emit(event)
    seen = [image["path"] for image in answer.artifact["pictures"]]
    images = [
        {"path": check.picture, "caption": f"the failed {check.name} check"}
        for check in failures(checks)
        if check.picture and check.picture not in seen
    ]
    shown = answer.artifact | {"pictures": answer.artifact["pictures"] + images}
    messages = [answer.model_copy(update={"content": answer.text + verdict_text(event), "artifact": shown})]
    if failures(checks):
        messages += _skip(open_calls(state["messages"]), context, f"{artifact.id} failed its review.")
    return {"messages": messages, "slots": ws.slots, "rejected": state["rejected"] | {artifact.slot: rejected}}


def _skip(calls: list[ToolCall], context: Context, reason: str) -> list[ToolMessage]:
    """Every call must be answered, even one that never ran."""
    return [_answer(ToolCalled(call=_traced(c), status="skipped", text=f"Skipped. {reason}"), context) for c in calls]


def _refuse(state: GraphState, context: Context, text: str, for_user: str = "") -> list[ToolMessage]:
    call, *rest = open_calls(state["messages"])
    answer = _answer(ToolCalled(call=_traced(call), status="mistake", text=text), context)
    answer.artifact["for_user"] = for_user
    return [answer, *_skip(rest, context, f"{call['name']} failed.")]


def _answer(event: ToolCalled, context: Context) -> ToolMessage:
    context.trace.emit(event)
    images = [image.model_dump() for image in event.pictures]
    return ToolMessage(
        event.text,
        tool_call_id=event.call.id,
        name=event.call.name,
        status="success" if event.status == "done" else "error",
        artifact={"to_review": event.artifact if context.settings.review else None, "pictures": images},
    )


def _refuse_a_repeat(ws: Workspace, call: ToolCall, context: Context) -> None:
    """The same call on the same inputs would fail its review again."""
    if (tool := TOOLS.get(call["name"])) and tool.fresh_unless and tool.fresh_unless not in call["args"]:
        return
    rejected = {attempt for attempts in ws.rejected.values() for attempt in attempts}
    for event in context.trace.this_turn():
        if not (isinstance(event, ToolCalled) and event.artifact in rejected and event.artifact):
            continue
        same_inputs = all(ws.slots.get(slot) == source for slot, source in ws.get(event.artifact).inputs.items())
        if same_inputs and (event.call.name, event.call.arguments) == (call["name"], call["args"]):
            raise InputError(f"This very call made {event.artifact}, which was rejected. Change what caused that.")


def _traced(call: ToolCall) -> Call:
    return Call(id=call["id"] or "", name=call["name"], arguments=call["args"])


def _over_budget(context: Context) -> Ending | None:
    spent = budgeted(context.trace.this_turn())
    budget = context.settings.budget
    if spent < budget or context.settings.director == AUTOPILOT:
        return None
    return Ending(summary=f"Stopped: ${spent:.2f} of the ${budget:.2f} budget is spent. Raise --budget.", exit_code=3)


def _ending_for(ws: Workspace, state: GraphState, result: Result) -> Ending:
    """A run may end only with its video made, with its attempts spent, or by giving up in so many words."""
    if any(len(attempts) >= MAX_ATTEMPTS for attempts in state["rejected"].values()) and not ws.current(Draft):
        return Ending(summary=result.text, chosen=True, exit_code=3)
    if result.ends == "gave_up":
        failed_review = any(ws.faults(artifact) for artifact in ws.all_current())
        return Ending(summary=result.text, chosen=True, exit_code=3 if failed_review else 2)
    if state["goal"] != "chat":
        draft = ws.current(Draft)
        if not draft:
            raise InputError("There is no current draft. Call render_coarse first, or finish with gave_up.")
        if not (state["ask_before_refining"] or ws.current(Refined) or ws.faults(draft) or why_no_refinement(ws)):
            raise InputError("The draft is sound and can be refined here. Call refine_video first.")
    return Ending(summary=result.text, chosen=True, exit_code=0)
