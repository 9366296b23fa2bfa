"""An open run: its turns, and going on with one that was cut short. Every interface works through this."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START
from langgraph.types import Command, StateSnapshot

from ..tools.errors import InputError, PhyrprError
from ..tools.refiners.injection import LOCAL
from ..tools.refiners.selection import refinement_cost, refiner_name, refiner_named, why_no_refinement
from ..tools.workspace.artifacts import Draft, PlanVersion
from ..tools.workspace.files import remove_scratch
from ..tools.workspace.store import Workspace
from .graph import REPEATED_ON_RESUME, assign_roles, begin_turn, end_turn, first_state, keep_progress, loop
from .record.history import adopt_edited_plan, commit, redo, restore, undo
from .record.outcome import Interrupted, Outcome, outcome_of
from .record.run_folder import Version, locked, open_run
from .record.trace import Goal, Listener, Trace, TurnEnded, TurnStarted, last_outcome, total_cost, undone_turns
from .report.page import write_report
from .request import Request
from .rerender import adopt_and_measure, redraw_missing, render_plan
from .settings import AUTOPILOT, NEVER_HOSTED, OUTSIDE, Settings
from .steps import Context, Ending

Approver = Callable[[str], bool | str]
"""Asked before refinement, with its cost. Answers True, or the reason why not."""


@dataclass
class Session:
    ws: Workspace
    settings: Settings
    trace: Trace
    saver: SqliteSaver
    approver: Approver | None = None
    before_request: Callable[[], None] = lambda: None
    """Called ahead of every request to a model; it may wait, to keep to a rate limit."""
    assign_roles: Callable[..., Context] = assign_roles
    """Chooses who directs, paints and criticises."""

    def __post_init__(self) -> None:
        self.ws.services = self.settings.services()

    def turn(
        self, request: Request, goal: Goal = "run", by_rule: bool = False, refiner: str = "", **refine_arguments: Any
    ) -> Outcome:
        """Work on one request. `by_rule` gives it to the autopilot, whoever else could direct."""
        settings = self.settings.model_copy(update={"model": AUTOPILOT} if by_rule or goal == "refine" else {})
        settings.refine = refiner or settings.refine
        try:
            return self._drive(begin_turn(self.ws, self.trace, settings, request, goal, refine_arguments), settings)
        finally:
            restore(self.ws)

    def refine(self, force: bool = False, refiner: str = "", **arguments: Any) -> Outcome:
        """Finish the draft. `force` overrides its failed checks; `refiner` is the preset of one that is on offer."""
        adopt_and_measure(self.ws, self.trace)
        if force and (source := self.ws.current(Draft) or self.ws.current(PlanVersion)):
            self.ws.accepted += [check.artifact for check in self.ws.faults(source) if check.artifact]
        if self._is_barred(refiner):
            raise InputError(f"Refinement is set to {self.settings.refine}, so nothing is sent to {refiner}.")
        # Chosen here, since the turn is the autopilot's, which sends nothing unasked.
        usual = refiner_name(self.ws) if self.settings.refine == "auto" else self.settings.refine
        return self.turn(Request(), "refine", refiner=refiner or usual, **arguments)

    def resume(self) -> Outcome:
        """Go on with the last turn, with what is left of its budgets."""
        if not (turns := self.trace.turns()):
            raise InputError(f"{self.ws.root} stopped before its request was saved. Give the same command again.")
        if len(turns) in undone_turns(self.trace.events):
            raise InputError("The last turn was undone, so there is nothing to go on with.")
        remove_scratch(self.ws.root)
        adopt_and_measure(self.ws, self.trace)
        if (ended := last_outcome(self.trace.events)) and not ended.exit_code:
            return self._finished_outcome(ended)
        if turns[-1].director == OUTSIDE and not self.settings.model:
            raise InputError("An outside agent was directing. Have it open the run again, or give another --model.")
        if turns[-1].settings.get("own_video_model") and not self.settings.video_model:
            # Its path is not saved, since the run may have come from another machine.
            raise InputError(f"Name the video model again: phyrpr refine {self.ws.root} --video-model ID_OR_DIR")
        repeated = {name: turns[-1].settings[name] for name in REPEATED_ON_RESUME - self.settings.model_fields_set}
        repeated["refine"] = self._refiner_on_resume(turns[-1].settings["refine"])
        # A model's turn may pass to another director, as when the first has been retired.
        replaced = self.settings.model and turns[-1].director != AUTOPILOT
        turn = turns[-1].model_copy(update={"director": self.settings.model} if replaced else {})
        if turn.director == AUTOPILOT != turns[-1].director:
            self.ws.slots = dict(turn.slots) if self.ws.slots == turn.slots_before else self.ws.slots
            return self.turn(Request(turn.text, options=turn.options), turn.goal, refiner=repeated["refine"])
        return self._drive(turn, self.settings.model_copy(update=repeated))

    def _refiner_on_resume(self, earlier: str) -> str:
        """Neither the turn's own setting nor the present one may be overruled in favour of a hosted refiner."""
        present = self.settings.refine
        if self._is_barred(earlier):
            raise InputError(
                f"That turn was refining with {earlier}, and refinement is now set to {present}. Unset that."
            )
        # A job on a server may be under way, or paid for already.
        if refiner_named(earlier) is not LOCAL or "refine" not in self.settings.model_fields_set:
            return earlier
        may_send = present == "auto" or self._is_hosted(present)
        return earlier if earlier in NEVER_HOSTED and may_send else present

    def _is_hosted(self, refiner: str) -> bool:
        return refiner_named(refiner).hosted(self.settings.replace(refine=refiner).services())

    def _is_barred(self, refiner: str) -> bool:
        if self.settings.refine == "none":
            return refiner_named(refiner) is not LOCAL
        return self.settings.refine in NEVER_HOSTED and self._is_hosted(refiner)

    def approval(self) -> bool | str:
        """True, or why the user will not have the draft refined. If it cannot be, the tool says why, unasked."""
        if not self.approver:
            return "Nobody was there to ask."
        return bool(why_no_refinement(self.ws)) or self.approver(f"Refine the draft? {refinement_cost(self.ws)}")

    def redraw(self, seconds: float | None = None) -> Outcome:
        """Draw the plan as it stands, with any hand edit, and stretched to `seconds` if that is given."""
        return render_plan(self.ws, self.trace, seconds)

    def undo(self) -> Version | None:
        version = undo(self.ws, self.trace)
        write_report(self.ws.root)
        return version

    def redo(self) -> Version | None:
        version = redo(self.ws, self.trace)
        write_report(self.ws.root)
        return version

    def keep(self) -> Outcome:
        """Take the last turn's video although it failed its review."""
        adopt_edited_plan(self.ws, self.trace)
        ends = [event for event in self.trace.this_turn() if isinstance(event, TurnEnded)]
        if not (ends and ends[-1].outcome.attempt) or len(self.trace.turns()) in undone_turns(self.trace.events):
            raise InputError("There is no rejected video to keep.")
        if self.ws.slots not in ((turn := self.trace.turns()[-1]).slots_before, ends[-1].slots):
            raise InputError("The plan was edited after that video was made. Resume the turn, to have both.")
        self.ws.slots, self.ws.options = dict(ends[-1].slots), turn.options or self.ws.options
        if plan := self.ws.latest(PlanVersion):
            self.ws.options = self.ws.options.replace(seconds=plan.options["seconds"])
        self.ws.accepted += [check.artifact for check in ends[-1].outcome.faults if check.artifact]
        return self._end(Ending(summary="Kept, with its faults.", exit_code=0))

    def _finished_outcome(self, ended: Outcome) -> Outcome:
        redraw_missing(self.ws)
        if self.ws.latest(PlanVersion) and not self.ws.current(Draft):
            return self.redraw()
        commit(self.ws, "", amend=True)
        return outcome_of(self.ws, ended.summary, inherited=self.ws.slots.values()).replace(
            cost=ended.cost, total_cost=total_cost(self.trace.events)
        )

    def _drive(self, turn: TurnStarted, settings: Settings) -> Outcome:
        self.ws.options = turn.options or self.ws.options
        context = self.assign_roles(self.ws, settings, self.trace, turn, self.before_request)
        # The autopilot refines, but a model that has already directed this run is its critic.
        if turn.goal == "refine" and self.settings.director in {one.director for one in self.trace.turns()}:
            seen_by = turn.replace(director=self.settings.director)
            context.critic = self.assign_roles(self.ws, settings, self.trace, seen_by, self.before_request).critic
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
            raise Interrupted(self._end(Ending(summary="Interrupted.", exit_code=130))) from None
        except Exception as bug:
            self._end(Ending(summary=f"An unexpected {type(bug).__name__}.", exit_code=1))
            raise
        return self._end(ending)

    def _end(self, ending: Ending) -> Outcome:
        outcome = end_turn(self.ws, self.trace, ending)
        # What a turn learnt, such as that the key has no billing, may not hold for the next.
        self.ws.services = self.settings.services()
        return outcome

    def _run_graph(self, context: Context) -> Ending:
        graph = loop(lambda: nullcontext(context)).add_edge(START, "direct").compile(checkpointer=self.saver)
        number = len(self.trace.turns())
        config: RunnableConfig = {"configurable": {"thread_id": str(number)}}
        # Only the last turn can be resumed, so earlier checkpoints would only fill the disk.
        self.saver.setup()
        # A kill still loses nothing, and no step waits for the disk.
        self.saver.conn.execute("PRAGMA synchronous = NORMAL")
        self.saver.delete_thread(str(number - 1))
        start = self._graph_input(graph.get_state(config))
        kept = None
        while True:
            state: Any
            for state in graph.stream(start, config, stream_mode="values", durability="sync"):
                if state.get("slots", kept) != kept:
                    kept = state["slots"]
                    restore(self.ws, context.workspace(state))
                    keep_progress(self.ws, self.trace)
            state = graph.get_state(config).values
            if ending := state["ending"]:
                restore(self.ws, context.workspace(state))
                return ending
            start = Command(resume=self.approval() or "No reason was given.")

    def _graph_input(self, saved: StateSnapshot) -> Any:
        """The graph's input: the turn's first state, or what lets it go on from its checkpoint."""
        turn = self.trace.turns()[-1]
        plan = self.ws.latest(PlanVersion)
        slots = saved.values.get("slots", turn.slots)
        # Ids count up, so this is a hand edit that was made after the turn stopped.
        edited = plan and plan.edited_by_hand and (len(plan.id), plan.id) > (len(old := slots.get("plan", "")), old)
        update = {"slots": slots | {"plan": plan.id}} if plan and edited else {}
        # A turn whose goal is refinement was approved by being asked for.
        asks = turn.goal == "chat" or (self.approver is not None and turn.goal != "refine")
        if not saved.values.get("turn"):
            return first_state(self.ws, self.trace, asks) | update
        asking = {"ask_before_refining": True} if asks and not saved.values["ask_before_refining"] else {}
        if ending := saved.values["ending"]:
            # Unless it ended by choice, perhaps its budget has been raised since. Its counts stand.
            return None if ending.get("chosen") and not update else {"ending": None} | update | asking
        return Command(update=update | asking) if update or asking else None


@contextmanager
def open_session(folder: Path, settings: Settings, listener: Listener | None = None, **hooks: Any) -> Iterator[Session]:
    """`hooks` are the session's `approver`, `before_request` and `assign_roles`."""
    with locked(folder), closing(sqlite3.connect(folder / "checkpoints.sqlite", check_same_thread=False)) as database:
        trace = Trace(folder)
        trace.listeners += [listener] if listener else []
        # A copied run folder is not trusted, so its checkpoints may name no class but LangChain's own.
        saver = SqliteSaver(database, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        yield Session(open_run(folder), settings, trace, saver, **hooks)
