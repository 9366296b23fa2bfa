"""An open run: its turns, and going on with one that was cut short. Every interface works through this."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START
from langgraph.types import Command, StateSnapshot

from ..tools.errors import InputError, PhyrprError
from ..tools.files import remove_scratch
from ..tools.plans import plan_of
from ..tools.workspace import Workspace
from .cast import cast
from .editing import render_plan
from .graph import loop
from .outcome import Interrupted, Outcome
from .report import write_report
from .request import Request
from .run_folder import adopt_edited_plan, locked, open_run, publish
from .settings import AUTOPILOT, Settings
from .state import Context, Ending
from .trace import Event, Goal, Listener, Noted, Progress, Said, Trace, TurnEnded, TurnStarted, Undone
from .turns import REPEATED_ON_RESUME, begin_turn, end_turn, first_state

Approver = Callable[[Workspace], bool | str]
"""Asked before refinement. Answers True, or the reason why not."""


@dataclass
class Session:
    ws: Workspace
    settings: Settings
    trace: Trace
    saver: SqliteSaver
    approver: Approver | None = None
    before_request: Callable[[], None] = lambda: None
    """Called ahead of every request to a model; it may wait, to keep to a rate limit."""
    cast: Callable[..., Context] = cast
    """Chooses who directs, paints and criticises."""
    stopping: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.ws.services = self.settings.services()
        self.trace.listeners.append(self._stop_if_asked)

    def turn(self, request: Request, goal: Goal = "run", by_rule: bool = False, **refine_arguments: Any) -> Outcome:
        """Work on one request. `by_rule` gives it to the autopilot, whoever else could direct."""
        settings = self.settings.model_copy(update={"model": AUTOPILOT} if by_rule or goal == "refine" else {})
        turn = begin_turn(self.ws, self.trace, settings, request, goal, refine_arguments)
        return self._drive(turn, settings)

    def refine(self, force: bool = False, **arguments: Any) -> Outcome:
        """Have the video model finish the draft. `force` is the user's override of its failed checks."""
        if force and (source := self.ws.current("draft") or self.ws.current("plan")):
            self.ws.accepted += [artifact for artifact, _ in self.ws.faults(source)]
        return self.turn(Request(), "refine", **arguments)

    def resume(self) -> Outcome:
        """Go on with the last turn, with what is left of its budgets."""
        if not (turns := self.trace.turns()):
            raise InputError(f"{self.ws.root} stopped before its request was saved. Give the same command again.")
        if turns[-1] not in self.trace.changes():
            raise InputError("The last turn was undone, so there is nothing to go on with.")
        remove_scratch(self.ws.root)
        adopt_edited_plan(self.ws, self.trace)
        finished = any(isinstance(event, TurnEnded) and not event.outcome.exit_code for event in self.trace.this_turn())
        if finished and self.ws.current("plan") and not self.ws.current("draft"):
            return render_plan(self.ws, self.trace)
        if not finished and turns[-1].settings.get("own_video_model") and not self.settings.video_model:
            # Its path is not saved, since the run may have come from another machine.
            raise InputError(f"Name the video model again: phyrpr refine {self.ws.root} --video-model ID_OR_DIR")
        if not finished and self.settings.model == AUTOPILOT != turns[-1].director:
            return self.turn(Request(turns[-1].text), turns[-1].goal)
        repeated = {name: turns[-1].settings[name] for name in REPEATED_ON_RESUME - self.settings.model_fields_set}
        # A model's turn may pass to another model, as when the first has been retired.
        replaced = self.settings.model and AUTOPILOT not in (turns[-1].director, self.settings.model)
        turn = turns[-1].model_copy(update={"director": self.settings.model} if replaced else {})
        return self._drive(turn, self.settings.model_copy(update=repeated))

    def undo(self) -> TurnStarted | Noted | None:
        """Take back the last change, and return the event that began it. The spend and the trace stay."""
        adopt_edited_plan(self.ws, self.trace)
        for event in reversed(self.trace.changes()):
            if event.slots_before is not None and event.slots_before != self.ws.slots:
                self.ws.slots = dict(event.slots_before)
                if plan := self.ws.latest("plan"):
                    restored = plan_of(self.ws, plan)
                    view = self.ws.options.view and restored.scene.view
                    self.ws.options = self.ws.options.model_copy(update={"view": view, "seconds": restored.seconds})
                publish(self.ws)
                if isinstance(event, Noted):
                    self.trace.emit(Noted(text=f"Undone: {event.text}", undoes=event.at))
                else:
                    self.trace.emit(Undone(turn=self.trace.turns().index(event) + 1))
                write_report(self.ws.root)
                return event
        return None

    def stop(self) -> None:
        """From another thread: end the turn at its next event, as Ctrl-C would."""
        self.stopping.set()

    def _stop_if_asked(self, event: Event) -> None:
        if self.stopping.is_set() and isinstance(event, Progress | Said):
            self.stopping.clear()
            raise KeyboardInterrupt

    def _drive(self, turn: TurnStarted, settings: Settings) -> Outcome:
        self.stopping.clear()
        context = self.cast(self.ws, settings, self.trace, turn, self.before_request)
        self.ws.services = context.base.services
        try:
            ending = self._run_graph(context)
        except PhyrprError as error:
            ending = Ending(summary=str(error), exit_code=error.exit_code)
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            raise PhyrprError(f"The run could not be saved: {cause}. Mend that, then resume {self.ws.root}.") from error
        except sqlite3.DatabaseError:
            checkpoints = self.ws.root / "checkpoints.sqlite"
            raise InputError(f"{checkpoints} is damaged. Delete it, and the last turn starts afresh.") from None
        except KeyboardInterrupt:
            raise Interrupted(end_turn(self.ws, self.trace, Ending(summary="Interrupted.", exit_code=130))) from None
        except Exception as bug:
            end_turn(self.ws, self.trace, Ending(summary=f"An unexpected {type(bug).__name__}.", exit_code=1))
            raise
        return end_turn(self.ws, self.trace, ending)

    def _run_graph(self, context: Context) -> Ending:
        graph = loop(lambda: nullcontext(context)).add_edge(START, "direct").compile(checkpointer=self.saver)
        number = len(self.trace.turns())
        config: RunnableConfig = {"configurable": {"thread_id": str(number)}}
        # Only the last turn can be resumed, so earlier checkpoints would only fill the disk.
        self.saver.setup()
        self.saver.delete_thread(str(number - 1))
        start = self._way_in(graph.get_state(config))
        while True:
            for state in graph.stream(start, config, stream_mode="values", durability="sync"):
                if state.get("slots", self.ws.slots) != self.ws.slots and not state.get("ending"):
                    self.ws.slots = dict(state["slots"])
                    publish(self.ws)
            if ending := graph.get_state(config).values["ending"]:
                return ending
            answer = self.approver(self.ws) if self.approver else "Nobody was there to ask."
            start = Command(resume=answer or "No reason was given.")

    def _way_in(self, saved: StateSnapshot) -> Any:
        """The graph's input: the turn's first state, or what lets it go on from its checkpoint."""
        if not saved.values.get("turn"):
            # A turn whose goal is refinement was approved by being asked for.
            asks = self.approver is not None and self.trace.turns()[-1].goal != "refine"
            return first_state(self.ws, self.trace, ask_before_refining=asks)
        if ending := saved.values["ending"]:
            # Unless it ended by choice, perhaps its budget has been raised since. Its counts stand.
            chose_to = not ending["exit_code"] or saved.values["messages"][-1].name == "finish"
            return None if chose_to else {"ending": None, "slots": self.ws.slots}
        plan = self.ws.latest("plan")
        edited_since = plan and plan.data.get("edited_by_hand") and plan.id != saved.values["slots"].get("plan")
        return Command(update={"slots": self.ws.slots}) if edited_since else None


@contextmanager
def open_session(folder: Path, settings: Settings, listener: Listener | None = None) -> Iterator[Session]:
    with locked(folder), closing(sqlite3.connect(folder / "checkpoints.sqlite", check_same_thread=False)) as database:
        trace = Trace(folder)
        trace.listeners += [listener] if listener else []
        # A copied run folder is not trusted, so its checkpoints may name no class but LangChain's own.
        saver = SqliteSaver(database, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        yield Session(open_run(folder), settings, trace, saver)
