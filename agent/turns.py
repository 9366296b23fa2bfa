"""The two ends of a turn: taking a request in, and recording how it came out."""

from typing import Any

from langchain_core.messages import HumanMessage

from phyrpr_refine import PRESETS

from ..tools.refine_video import clip_of, why_no_refinement
from ..tools.workspace import Workspace
from .closing import close_turn
from .outcome import Outcome, outcome_of
from .recap import standing
from .request import Request, take_in
from .run_folder import adopt_edited_plan
from .settings import Settings
from .state import Ending, State
from .trace import Goal, Trace, TurnStarted, total_cost

REPEATED_ON_RESUME = {"refine", "budget", "max_steps", "review"}


def begin_turn(
    ws: Workspace, trace: Trace, settings: Settings, request: Request, goal: Goal, refine_arguments: dict[str, Any]
) -> TurnStarted:
    adopt_edited_plan(ws, trace)
    before = dict(ws.slots)
    message, pictures = take_in(ws, request)
    if goal == "refine":
        ws.slots.pop("refined", None)
    recap, earlier_pictures = standing(ws, trace.events, before)
    turn = TurnStarted(
        goal=goal,
        text=request.text,
        director=settings.director,
        slots_before=before,
        slots=ws.slots,
        message=f"{recap}\n\n{message}".strip() or "Go on.",
        pictures=[*(old for old in earlier_pictures if old.path not in {new.path for new in pictures}), *pictures],
        settings=settings.model_dump(include=REPEATED_ON_RESUME)
        | {"own_video_model": goal == "refine" and bool(settings.video_model)},
        refine_arguments=refine_arguments,
    )
    trace.emit(turn)
    return turn


def first_state(ws: Workspace, trace: Trace, ask_before_refining: bool, message_id: str | None = None) -> State:
    turn = trace.turns()[-1]
    shown = {"opens_turn": True, "pictures": [picture.model_dump() for picture in turn.pictures]}
    return State(
        messages=[HumanMessage(turn.message, additional_kwargs=shown, id=message_id)],
        slots=turn.slots,
        accepted=ws.accepted,
        turn=len(trace.turns()),
        goal=turn.goal,
        ask_before_refining=ask_before_refining,
        steps=0,
        rejected={},
        ending=None,
    )


def end_turn(ws: Workspace, trace: Trace, ending: Ending) -> Outcome:
    turn = trace.turns()[-1]
    if turn.goal == "refine" and "refined" in turn.slots_before:
        # A try that made nothing must not take the last refined video's place.
        ws.slots.setdefault("refined", turn.slots_before["refined"])
    outcome = outcome_of(ws, **ending)
    outcome.cost = total_cost(trace.this_turn())
    if outcome.status == "draft" and turn.goal != "chat":
        outcome.why_draft = why_no_refinement(ws)
        outcome.refinable = clip_of(ws).seconds <= PRESETS["fast"].backbone.max_seconds
    close_turn(ws, trace, outcome)
    return outcome
