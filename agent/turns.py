"""The two ends of a turn: taking a request in and giving out the roles, and recording how it came out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.messages import HumanMessage

from ..tools.checks.video.refined import best_attempt
from ..tools.errors import InputError
from ..tools.refiners.omni import MODEL as OMNI_MODEL
from ..tools.refiners.selection import why_no_refinement
from ..tools.workspace.artifacts import Draft, Keyframe, Refined
from ..tools.workspace.store import Workspace
from .autopilot import autopilot
from .director import model_director, standing
from .framing import is_padded
from .llm.clients import Model
from .llm.omni import film
from .llm.painters import KLEIN, local_painter, paint, why_no_local_painter
from .record.outcome import Outcome, best_video, outcome_of, place_of
from .record.run_folder import commit, may_replace, restore
from .record.trace import Goal, Noted, Progress, Reviewed, ToolCalled, Trace, TurnEnded, TurnStarted, total_cost
from .report.page import write_report
from .request import Request, take_in
from .rerender import adopt_and_measure, redraw_missing
from .review import criticise
from .settings import AUTOPILOT, Settings, is_gemini
from .steps import Context, Ending, GraphState

REPEATED_ON_RESUME = {"refine", "budget", "max_steps", "review"}

PADDED = "The photo is padded, as no crop of this shape holds all that moves. For a crop, give a shorter arrow or box=."


def assign_roles(
    ws: Workspace,
    settings: Settings,
    trace: Trace,
    turn: TurnStarted,
    before_request: Callable[[], None] = lambda: None,
) -> Context:
    settings = settings.model_copy(update={"model": turn.director})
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
    recap, earlier_pictures = standing(ws, trace.events, before)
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
