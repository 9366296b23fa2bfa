"""A turn as a graph: its roles, its two ends, and between them direct > [approve] > act > review, round and round."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NotRequired

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph

from ..tools.checks.video.refined import best_attempt
from ..tools.errors import InputError
from ..tools.refiners.omni import MODEL as OMNI_MODEL
from ..tools.refiners.selection import why_no_refinement
from ..tools.registry import TOOLS
from ..tools.workspace.artifacts import Draft, Keyframe, Refined
from ..tools.workspace.options import Options
from ..tools.workspace.store import Workspace
from .autopilot import autopilot
from .director import model_director, recap_of
from .framing import is_padded
from .llm.clients import Model
from .llm.omni import film
from .llm.painters import KLEIN, local_painter, paint, why_no_local_painter
from .record.history import commit, may_replace, restore
from .record.outcome import Outcome, best_video, outcome_of, place_of
from .record.run_folder import create_run, locked, open_run
from .record.trace import Goal, Noted, Progress, Reviewed, ToolCalled, Trace, TurnEnded, TurnStarted, total_cost
from .report.page import write_report
from .request import Request, read_request, take_in
from .rerender import adopt_and_measure, redraw_missing
from .review import criticise
from .settings import AUTOPILOT, Settings, is_gemini, load_settings
from .steps import Context, Ending, GraphState, Update, act, approve, direct, open_calls, review

REPEATED_ON_RESUME = {"refine", "budget", "max_steps", "review"}
PADDED = "The photo is padded, as no crop of this shape holds all that moves. For a crop, give a shorter arrow or box=."


def assign_roles(
    ws: Workspace,
    settings: Settings,
    trace: Trace,
    turn: TurnStarted,
    before_request: Callable[[], None] = lambda: None,
) -> Context:
    settings = settings.replace(model=turn.director)
    services = settings.services()
    services.progress = lambda what, done, total: trace.emit(Progress(what=what, done=done, total=total))
    services.note = partial(_note_once, trace)
    ws = replace(ws, services=services)
    model = partial(Model, settings=settings, trace=trace, before_request=before_request)
    if services.omni:
        services.omni.film = partial(film, model("refiner", OMNI_MODEL))
    if settings.director == AUTOPILOT:
        return Context(ws, settings, trace, partial(autopilot, text=turn.text, refine_arguments=turn.refine_arguments))
    director = model("director", settings.director)
    painter = settings.painter or KLEIN
    if is_gemini(painter):
        services.draw = partial(paint, model("painter", painter), services)
    elif settings.image_model or not why_no_local_painter(painter):
        services.draw = local_painter(painter, ws.options.seed, ws.root)
    critic = model("critic", settings.director)
    return Context(ws, settings, trace, partial(model_director, director), partial(criticise, critic))


def _note_once(trace: Trace, text: str) -> None:
    if not any(isinstance(event, Noted) and event.text == text for event in trace.this_turn()):
        trace.emit(Noted(text=text))


def begin_turn(
    ws: Workspace, trace: Trace, settings: Settings, request: Request, goal: Goal, refine_arguments: dict[str, Any]
) -> TurnStarted:
    adopt_and_measure(ws, trace)
    redraw_missing(ws)
    before = dict(ws.slots)
    message, images = take_in(ws, request)
    if goal == "refine":
        ws.slots.pop("refined", None)
    recap, earlier_pictures = recap_of(ws, trace.events, before)
    turn = TurnStarted(
        goal=goal,
        text=request.text,
        director=settings.director,
        slots_before=before,
        slots=ws.slots,
        options=ws.options if request.options or request.seconds else None,
        message=f"{recap}\n\n{message}".strip() or "Go on.",
        pictures=[*(old for old in earlier_pictures if old.path not in {new.path for new in images}), *images],
        settings=settings.model_dump(include=REPEATED_ON_RESUME)
        | {"own_video_model": goal == "refine" and bool(settings.video_model)},
        refine_arguments=refine_arguments,
    )
    trace.emit(turn)
    if request.photo is not None and is_padded(ws.need(Keyframe)):
        trace.emit(Noted(text=PADDED))
    return turn


def first_state(ws: Workspace, trace: Trace, ask_before_refining: bool, message_id: str | None = None) -> GraphState:
    turn = trace.turns()[-1]
    shown = {"opens_turn": True, "pictures": [image.model_dump() for image in turn.pictures]}
    return GraphState(
        messages=[HumanMessage(turn.message, additional_kwargs=shown, id=message_id)],
        slots=turn.slots,
        accepted=ws.accepted,
        turn=len(trace.turns()),
        goal=turn.goal,
        ask_before_refining=ask_before_refining,
        steps=0,
        rejected={},
        seconds=ws.options.seconds,
        ending=None,
    )


def keep_progress(ws: Workspace, trace: Trace, ending: Ending | None = None) -> bool:
    """Commit the turn if it has succeeded, or if there is no better result to protect. Says whether it did."""
    turn = trace.turns()[-1]
    number = len(trace.turns())
    ws = replace(ws, slots=dict(ws.slots))
    if (refined := ws.latest(Refined)) and turn.settings["review"] and ws.verdict(refined.id) is None:
        del ws.slots["refined"]
    if not (ending and not ending["exit_code"]) and not may_replace(ws, number, ended=ending is not None):
        return False
    if ending and ending.get("chosen") and ending["exit_code"] == InputError.exit_code and not ws.current(Draft):
        # Arrows that were refused would have every later turn refused too.
        ws.slots.pop("arrows", None)
        if ws.slots.get("keyframe:0") == turn.slots_before.get("keyframe:0") and "arrows" in turn.slots_before:
            ws.slots["arrows"] = turn.slots_before["arrows"]
    commit(ws, turn.title, number)
    return True


def end_turn(ws: Workspace, trace: Trace, ending: Ending) -> Outcome:
    """Keep the turn whole, or leave the run as it was. Afterwards `ws` is the run's present version."""
    turn = trace.turns()[-1]
    attempts = [one.artifact for one in trace.this_turn() if isinstance(one, Reviewed) and one.slot == "refined"]
    if (last := ws.current(Refined)) and last.id in attempts and ws.faults(last):
        ws.slots[last.slot] = best_attempt(ws, attempts) or last.id
    made = dict(ws.slots)
    outcome = outcome_of(ws, ending["summary"], ending["exit_code"], turn.slots_before.values())
    attempt = (ws.current(Refined) or ws.current(Draft)) if outcome.exit_code else None
    outcome.rolled_back = not keep_progress(ws, trace, {**ending, "exit_code": outcome.exit_code})
    outcome.resumable = bool(ending["exit_code"]) and not ending.get("chosen")
    restore(ws)
    video = best_video(ws)
    outcome.video = video and place_of(ws, video)
    outcome.cost = total_cost(trace.this_turn())
    outcome.total_cost = total_cost(trace.events)
    calls = [one for one in trace.this_turn() if isinstance(one, ToolCalled) and one.call.name == Refined.maker]
    outcome.attempts = sum(call.status == "done" for call in calls)
    outcome.refining_seconds = round(sum(call.seconds for call in calls), 1)
    outcome.attempt = ws.root / attempt.video if attempt and attempt != video else None
    if outcome.status == "draft" and turn.goal != "chat":
        outcome.why_draft = why_no_refinement(ws)
        outcome.refinable = True
    relative = {name: path.relative_to(ws.root) for name, path in outcome if isinstance(path, Path)}
    trace.emit(TurnEnded(outcome=outcome.model_copy(update=relative), slots=made))
    write_report(ws.root)
    return outcome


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
def _thread_context() -> Iterator[Context]:
    with locked(folder := _folder()):
        trace = Trace(folder)
        yield assign_roles(open_run(folder), load_settings(), trace, trace.turns()[-1])


def end(state: GraphState) -> Update:
    assert state["ending"]
    with _thread_context() as context:
        outcome = end_turn(context.workspace(state), context.trace, state["ending"])
    return {"messages": [AIMessage(f"{outcome.summary}\n\n{outcome.status}: {outcome.video or outcome.run}")]}


def _folder() -> Path:
    return Path("runs") / re.sub(r"[^\w-]", "-", str(get_config().get("configurable", {})["thread_id"]))


def loop(
    open_context: Callable[[], AbstractContextManager[Context]], schema: type[GraphState] = GraphState, then: str = END
) -> StateGraph:
    """The graph without its path in. It goes to `then` when the turn ends."""

    def run(step: Callable[[GraphState, Context], Update], state: GraphState) -> Update:
        with open_context() as context:
            return step(state, context)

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
        builder.add_node(step.__name__, partial(run, step))
    builder.add_conditional_edges("direct", next_step, onward)
    builder.add_conditional_edges("approve", after_approve, ["act", "direct"])
    builder.add_conditional_edges("act", after_act, ["review", *onward])
    builder.add_conditional_edges("review", next_step, onward)
    return builder


graph = (
    loop(_thread_context, Thread, then="end_turn")
    .add_node("begin_turn", begin)
    .add_node("end_turn", end)
    .add_edge(START, "begin_turn")
    .add_edge("begin_turn", "direct")
    .compile(name="phyrpr")
)
"""For a LangGraph server, which brings its own checkpointer."""
