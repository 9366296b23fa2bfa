"""A job is a folder and the stages that fill it, each of which goes on where it stopped."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...tools.refiners.selection import refiner_named, why_no_refinement
from ...tools.workspace.artifacts import Draft, Refined
from ...tools.workspace.options import Options
from ...tools.workspace.store import MAX_ATTEMPTS, Workspace
from ..record.history import commit
from ..record.run_folder import create_run, locked, open_run
from ..record.trace import Event, Listener, Noted, Reviewed, last_outcome, read_trace, stop_at, turns_in
from ..request import check_directable, read_request
from ..rerender import redraw_missing
from ..session import Session, open_session
from ..settings import Settings
from ..wording import error_text
from .rows import Row


@dataclass(frozen=True)
class Hooks:
    """What a runner hands to work."""

    before_request: Callable[[], None]
    on_event: Listener


Work = Callable[[Path, Hooks], None]
"""Fills a folder, and touches no file outside it. It may be pickled, and run on a copy on another machine."""


@dataclass(frozen=True)
class Stage:
    name: str
    work_left: Callable[[Path], Work | None]
    """Looks at the job's folder, on the machine that holds it. None when there is nothing to do."""
    gpu: bool = False
    at_once: int = 1
    """How many jobs one process may have in this stage, if other machines do its work."""


@dataclass(frozen=True)
class Job:
    folder: Path
    stages: Sequence[Stage]


@dataclass(frozen=True)
class Ended:
    """One stage of one job is over, whether or not it had work to do."""

    job: Job
    stage: Stage
    fault: str = ""


@dataclass
class RateLimit:
    per_minute: float
    next_free: float = 0.0

    def reserve(self) -> float:
        """Take the next free moment. Returns the seconds until then."""
        now = time.monotonic()
        start = max(now, self.next_free)
        self.next_free = start + 60 / self.per_minute
        return start - now


def planning_left(row: Row, settings: Settings, folder: Path) -> Work | None:
    events = read_trace(folder)
    outcome = last_outcome(events)
    if len(turns_in(events)) > 1 or (outcome and not outcome.exit_code):
        return None if (folder / "video.mp4").exists() else _restore
    return partial(_plan, row, row.files(), settings.replace(refine="none"))


def refining_left(settings: Settings, folder: Path, force: bool = False, refiner: str = "") -> Work | None:
    """`force` overrides the draft's failed checks. `refiner` is what the setting came to, if that is settled."""
    if not (events := read_trace(folder)) or not (draft := (ws := open_run(folder)).current(Draft)):
        return None
    outcome = last_outcome(events)
    turn = turns_in(events)[-1]
    refined = ws.current(Refined)
    if not force and ws.faults(draft):
        return None
    if turn.goal == "refine":
        same = settings.refine in ("auto", "local", turn.settings["refine"], refined and refined.preset)
        attempts = sum(isinstance(e, Reviewed) and e.slot == "refined" for e in events[events.index(turn) :])
        richer = attempts < MAX_ATTEMPTS and settings.budget > turn.settings["budget"]
        done = same and outcome and (not richer if outcome.exit_code == 3 else not outcome.exit_code and refined)
    else:
        done = not outcome or refined or (not force and outcome.exit_code)
    return None if done else partial(_refine, settings, force, refiner)


def blank_workspace(settings: Settings, options: Options | None = None) -> Workspace:
    """For asking which refiner these settings choose, and whether it can run, before there is a run."""
    return Workspace(Path(), options or Options(), settings.services())


def _plan(row: Row, files: dict[str, bytes], settings: Settings, folder: Path, hooks: Hooks) -> None:
    if turns_in(read_trace(folder)):
        with _session(folder, settings, hooks) as session:
            session.resume()
        return
    request = read_request(
        row.prompt, files.get(str(row.image)), row.arrows, row.options, files.get(str(row.background)), files
    )
    check_directable(request, settings)
    with _session(create_run(folder, row.options), settings, hooks) as session:
        session.turn(request)


def _restore(folder: Path, hooks: Hooks) -> None:
    with locked(folder):
        redraw_missing(ws := open_run(folder))
        commit(ws, "Drop a video whose file is gone")


def _refine(settings: Settings, force: bool, refiner: str, folder: Path, hooks: Hooks) -> None:
    with _session(folder, settings, hooks) as session:
        outcome = last_outcome(session.trace.events)
        turn = session.trace.turns()[-1]
        same_side = refiner_named(turn.settings["refine"]) is refiner_named(refiner or settings.refine)
        if turn.goal == "refine" and same_side and (not outcome or outcome.exit_code in (1, 130)):
            session.resume()
        else:
            session.ws.need(Draft)
            session.refine(force, refiner)


def _session(folder: Path, settings: Settings, hooks: Hooks) -> AbstractContextManager[Session]:
    return open_session(folder, settings, hooks.on_event, before_request=hooks.before_request)


@dataclass
class Runner:
    """Takes every job through one stage before the next, in this process, so that each model is loaded once."""

    per_minute: float
    on_event: Listener

    def why_no_gpu(self, settings: Settings) -> str | None:
        return why_no_refinement(blank_workspace(settings))

    def run(self, jobs: Sequence[Job]) -> Iterator[Ended]:
        """Each job's stages, in order. A fault stops neither the other jobs nor the job's later stages."""
        limit = RateLimit(self.per_minute)
        hooks = Hooks(lambda: time.sleep(limit.reserve()), self.on_event)
        for index in range(max((len(job.stages) for job in jobs), default=0)):
            due = [(job, job.stages[index]) for job in jobs if index < len(job.stages)]
            if (at_once := due[0][1].at_once) > 1:
                yield from _in_threads(due, hooks, at_once)
            else:
                yield from (_work(job, stage, hooks) for job, stage in due)


def _work(job: Job, stage: Stage, hooks: Hooks) -> Ended:
    def on_event(event: Event) -> None:
        hooks.on_event(event.replace(text=f"{job.folder.name}: {event.text}") if isinstance(event, Noted) else event)

    try:
        if work := stage.work_left(job.folder):
            work(job.folder, replace(hooks, on_event=on_event))
    except Exception as error:
        return Ended(job, stage, error_text(error))
    return Ended(job, stage)


def _in_threads(due: list[tuple[Job, Stage]], hooks: Hooks, count: int) -> Iterator[Ended]:
    stopping = threading.Event()

    def on_event(event: Event) -> None:
        # Ctrl-C reaches only the main thread, and each of the others has a job to cancel.
        if stopping.is_set():
            stop_at(event)
        hooks.on_event(event)

    pool = ThreadPoolExecutor(count)
    try:
        futures = [pool.submit(_work, job, stage, replace(hooks, on_event=on_event)) for job, stage in due]
        yield from (future.result() for future in as_completed(futures))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
