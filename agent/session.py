"""An open run: its turns, and going on with one that was cut short. Every interface works through this."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from ..tools.errors import InputError, PhyrprError
from ..tools.refine_video import why_no_refinement
from ..tools.workspace import Workspace
from . import cast as casting
from .graph import builder, skip
from .outcome import Outcome, outcome_of
from .request import Request, take_in
from .run_folder import adopt_edited_plan, locked, open_run, publish
from .settings import AUTOPILOT, Settings
from .state import Context, State, open_calls
from .trace import Event, Goal, Listener, Noted, Progress, Said, Trace, TurnEnded, TurnStarted, Undone, total_cost

CONFIG: RunnableConfig = {"configurable": {"thread_id": "run"}}
REPEATED_ON_RESUME = {"refine", "budget", "max_steps"}

Approver = Callable[[Workspace], bool | str]
"""Asked before refinement. Answers True, or the reason why not."""


@dataclass
class Session:
    ws: Workspace
    settings: Settings
    trace: Trace
    graph: CompiledStateGraph[State, Context, State, State]
    approver: Approver | None = None
    before_request: Callable[[], None] = lambda: None
    """Called ahead of every request to a model; it may wait, to keep to a rate limit."""
    stopping: threading.Event = field(default_factory=threading.Event)

    def turn(self, request: Request, goal: Goal = "run", by_rule: bool = False, **refine_arguments: Any) -> Outcome:
        """Work on one request. `by_rule` gives it to the autopilot, whoever else could direct."""
        if edited := adopt_edited_plan(self.ws):
            self.trace.emit(Noted(text=f"plan.json was edited by hand, and is now {edited.id}."))
        before = dict(self.ws.slots)
        message, pictures = take_in(self.ws, request)
        if goal == "refine":
            self.ws.slots.pop("refined", None)
        started = TurnStarted(
            goal=goal,
            text=request.text,
            director=AUTOPILOT if by_rule or goal == "refine" else self.settings.director,
            slots_before=before,
            slots=self.ws.slots,
            message=message,
            pictures=pictures,
            settings=self.settings.model_dump(include=REPEATED_ON_RESUME) | {"refine_arguments": refine_arguments},
        )
        self.trace.emit(started)
        return self._drive(started, self.settings)

    def resume(self) -> Outcome:
        """Go on with the last turn, with what is left of its budgets."""
        if not (turns := self.trace.turns()):
            raise InputError(f"{self.ws.root} stopped before its request was saved. Run it again in a new folder.")
        repeated = REPEATED_ON_RESUME - self.settings.model_fields_set
        return self._drive(turns[-1], self.settings.model_copy(update={k: turns[-1].settings[k] for k in repeated}))

    def undo(self) -> bool:
        """Restore what was current before the last turn that changed anything. The spend and the trace stay."""
        undone = {event.turn for event in self.trace.events if isinstance(event, Undone)}
        adopt_edited_plan(self.ws)
        for number, turn in reversed(list(enumerate(self.trace.turns(), 1))):
            if number not in undone and turn.slots_before != self.ws.slots:
                self.ws.slots = dict(turn.slots_before)
                publish(self.ws)
                self.trace.emit(Undone(turn=number))
                return True
        return False

    def stop(self) -> None:
        """From another thread: end the turn at its next event, as Ctrl-C would."""
        self.stopping.set()

    def _stop_if_asked(self, event: Event) -> None:
        if self.stopping.is_set() and isinstance(event, Progress | Said):
            self.stopping.clear()
            raise KeyboardInterrupt

    def _drive(self, turn: TurnStarted, settings: Settings) -> Outcome:
        settings = settings.model_copy(update={"model": turn.director})
        context = casting.cast(
            self.ws, settings, self.trace, turn.text, turn.settings["refine_arguments"], self.before_request
        )
        self.stopping.clear()
        context.ask_before_refining = self.approver is not None
        try:
            ending = self._run_graph(self._start(turn, context), context)
        except PhyrprError as error:
            return self._end(context, str(error), error.exit_code)
        except KeyboardInterrupt:
            self._end(context, f"Interrupted. Go on with: phyrpr resume {self.ws.root}", 130)
            raise
        return self._end(context, *ending)

    def _start(self, turn: TurnStarted, context: Context) -> Any:
        """The graph's input: the turn's first state, or None to go on from its checkpoint."""
        saved, number = self.graph.get_state(CONFIG), len(self.trace.turns())
        if saved.values.get("turn") == number:
            if saved.next:
                return None
            # The turn had ended, perhaps on a budget that has since been raised. Its counts stand.
            stopped = saved.values["ending"]["exit_code"] == 3 and saved.values["messages"][-1].name != "finish"
            return {"ending": None, "slots": self.ws.slots} if stopped else None
        unanswered = skip(open_calls(saved.values.get("messages", [])), context, "The user interrupted.")
        shown = {"pictures": [picture.model_dump() for picture in turn.pictures]}
        messages = [*unanswered, HumanMessage(turn.message or "Go on.", additional_kwargs=shown)]
        return State(
            messages=messages,
            slots=turn.slots,
            accepted=self.ws.accepted,
            turn=number,
            goal=turn.goal,
            steps=0,
            rejected={},
            ending=None,
        )

    def _run_graph(self, start: Any, context: Context) -> tuple[str, int]:
        while True:
            for state in self.graph.stream(start, CONFIG, context=context, stream_mode="values", durability="sync"):
                if state.get("slots", self.ws.slots) != self.ws.slots and not state.get("ending"):
                    self.ws.slots = dict(state["slots"])
                    publish(self.ws)
            state = cast(State, self.graph.get_state(CONFIG).values)
            if ending := state["ending"]:
                return ending["summary"], ending["exit_code"]
            start = Command(resume=not self.approver or self.approver(context.workspace(state)) or "No reason given.")

    def _end(self, context: Context, summary: str, exit_code: int) -> Outcome:
        publish(self.ws)
        outcome = outcome_of(self.ws, summary, exit_code)
        outcome.cost = total_cost(self.trace.this_turn())
        if outcome.status == "draft" and self.trace.turns()[-1].goal != "chat":
            context.base.slots = self.ws.slots
            outcome.why_draft = why_no_refinement(context.base)
        relative = {"run": Path(), "video": outcome.video and Path(outcome.video.name)}
        self.trace.emit(TurnEnded(outcome=outcome.model_copy(update=relative)))
        return outcome


@contextmanager
def open_session(folder: Path, settings: Settings, listener: Listener | None = None) -> Iterator[Session]:
    with locked(folder), closing(sqlite3.connect(folder / "checkpoints.sqlite", check_same_thread=False)) as database:
        trace = Trace(folder)
        trace.listeners += [listener] if listener else []
        # A copied run folder is not trusted, so its checkpoints may name no class but LangChain's own.
        saver = SqliteSaver(database, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        session = Session(open_run(folder), settings, trace, builder.compile(checkpointer=saver))
        trace.listeners.append(session._stop_if_asked)
        yield session
