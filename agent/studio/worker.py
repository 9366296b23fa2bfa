"""One run in the studio: the edits to its sketch, and the jobs that work on it outside any request."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...tools.errors import InputError, PhyrprError
from ...tools.refiners.choosing import refinement_cost
from ...tools.workspace.artifacts import Keyframe
from ...tools.workspace.store import Workspace
from ..record.run_folder import open_run
from ..record.trace import Decided, Event, Progress, Said
from ..request import Request
from ..settings import Settings
from .sketch import Sketch, history_of, look_at_photo, request_for, save_history, sketch_in, waiting

if TYPE_CHECKING:
    from ..session import Session

Job = Callable[["Session"], object]
SEGMENTER = threading.RLock()
"""Held while SAM loads or looks at a photo, so that it does each only once."""
VIDEO_MODEL = threading.Lock()
"""Held by the one run that is refining."""


@dataclass
class Status:
    """What is happening now, which no file records."""

    busy: bool = False
    preparing: bool = False
    progress: dict[str, Any] | None = None
    said: str = ""
    question: str | None = None
    error: str | None = None


@dataclass
class Worker:
    folder: Path
    settings: Settings
    status: Status = field(default_factory=Status)
    jobs: deque[Job] = field(default_factory=deque)
    answers: queue.SimpleQueue[bool] = field(default_factory=queue.SimpleQueue)
    lock: threading.RLock = field(default_factory=threading.RLock)
    """Guards `jobs`, `status.busy` and `sketch.json`."""
    thread: threading.Thread | None = None
    session: "Session | None" = None
    stopped: bool = False
    refining: bool = False

    def workspace(self) -> Workspace:
        return replace(open_run(self.folder), services=self.settings.services())

    def prepare(self) -> None:
        """Have SAM look at the photo, ahead of the first click."""
        if not VIDEO_MODEL.locked():
            self.status.preparing = True
            # If it fails, the click that needs it says why.
            with SEGMENTER, suppress(PhyrprError):
                look_at_photo(self.workspace())
            self.status.preparing = False

    @contextmanager
    def editing(self, redraft: bool = True) -> Iterator[tuple[Workspace, Sketch]]:
        """Yield the sketch to change. It is saved if all goes well, and then its draft is made."""
        with SEGMENTER, self.lock:
            if not (ws := self.workspace()).current(Keyframe):
                raise InputError("This run has no picture to mark yet.")
            history = history_of(ws)
            before = waiting(ws, history) or sketch_in(ws)
            yield ws, (sketch := before.model_copy(deep=True))
            if sketch != before:
                save_history(ws, [*history, sketch])
                if redraft and sketch.arrows:
                    self.draft()

    def draft(self) -> None:
        with self.lock:
            # Changes that come during a job share the next one.
            if self._follow_arrows not in self.jobs:
                self._submit(self._follow_arrows)

    def say(self, text: str) -> None:
        self._submit(lambda session: self._turn(session, text), when_idle=True)

    def resume(self) -> None:
        self._submit(lambda session: session.resume(), when_idle=True)

    def refine(self, prompt: str, force: bool) -> None:
        def job(session: "Session") -> None:
            if not self._claim_video_model():
                raise InputError("Another run is being refined. Wait for it to end.")
            session.refine(force, prompt=prompt)

        self._submit(job, when_idle=True)

    def undo(self) -> None:
        with self.lock:
            self._refuse_if_busy()
            history = history_of(ws := self.workspace())
            if waiting(ws, history):
                save_history(ws, history[:-1])
            else:
                self._submit(self._undo_turn)

    def stop(self) -> None:
        with self.lock:
            self.jobs.clear()
            self.stopped = True
            self.answer(False)

    def answer(self, yes: bool) -> None:
        if self.status.question:
            self.answers.put(yes)

    def _follow_arrows(self, session: "Session") -> None:
        self._turn(session, "")

    def _turn(self, session: "Session", text: str) -> None:
        ws, history, number = session.ws, history_of(session.ws), len(session.trace.turns()) + 1
        sketch = waiting(ws, history)
        if not (text or (sketch and sketch.arrows)):
            return
        ws.services = self.settings.services()
        try:
            session.turn(request_for(ws, sketch, text) if sketch else Request(text), "chat", by_rule=not text)
        finally:
            if sketch and len(session.trace.turns()) == number:
                with self.lock:
                    latest = history_of(ws)
                    latest[len(history) - 1].turn = number
                    save_history(ws, latest)

    def _undo_turn(self, session: "Session") -> None:
        if not (change := session.undo()):
            raise InputError("There is nothing to undo.")
        if not (undone := change.turn):
            return
        ws, change = session.ws, session.trace.turns()[undone - 1]
        with self.lock:
            if (history := history_of(ws)) and history[-1].turn == undone:
                # Marks made before the undone change come back, as they were before that turn took them in.
                history[-1].turn = None
                save_history(ws, history if change.text else history[:-1])

    def _refuse_if_busy(self) -> None:
        if self.status.busy:
            raise InputError("This run is still working. Wait, or press Stop.")

    def _submit(self, job: Job, when_idle: bool = False) -> None:
        with self.lock:
            if when_idle:
                self._refuse_if_busy()
            self.jobs.append(job)
            if not self.status.busy:
                self.status.busy = True
                self.thread = threading.Thread(target=self._work, daemon=True)
                self.thread.start()

    def _work(self) -> None:
        while True:
            with self.lock:
                self.status.progress, self.status.said, self.stopped = None, "", False
                if not self.jobs:
                    self.status.busy = False
                    return
                job, self.status.error = self.jobs.popleft(), None
            try:
                self._do(job)
            except KeyboardInterrupt:
                pass  # Stopped, which the trace records.
            except (PhyrprError, OSError) as error:
                self.status.error = str(error)
            except Exception as error:
                logging.getLogger(__name__).exception("A job failed in %s", self.folder)
                self.status.error = f"PhyRPR has a bug: {error!r}. The terminal has the details."
            finally:
                if self.refining:
                    self.refining = False
                    VIDEO_MODEL.release()

    def _do(self, job: Job) -> None:
        with SEGMENTER:
            from ..session import open_session

        # The folder is locked only during a job, so that commands can work on it in between.
        with open_session(self.folder, self.settings, self._watch) as self.session:
            self.session.approver = self._ask
            job(self.session)

    def _watch(self, event: Event) -> None:
        if self.stopped and self.session:
            self.session.stop()
        match event:
            case Progress():
                self.status.progress = event.model_dump(include={"what", "done", "total"})
            case Said():
                self.status.said += event.text
            case Decided():
                self.status.said = ""

    def _ask(self, ws: Workspace) -> bool | str:
        self.answers = queue.SimpleQueue()
        self.status.question = f"Refine the draft? {refinement_cost(ws)}"
        yes, self.status.question = not self.stopped and self.answers.get(), None
        return (self._claim_video_model() or "Another run is being refined.") if yes else "Not now."

    def _claim_video_model(self) -> bool:
        self.refining = self.refining or VIDEO_MODEL.acquire(blocking=False)
        return self.refining
