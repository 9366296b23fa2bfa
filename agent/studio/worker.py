"""One run in the studio: the edits from its page, and the jobs that work on it outside any request."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from ...tools.errors import InputError, PhyrprError
from ...tools.vision.segmentation.sam import encode_image
from ...tools.workspace.accessors import image_of
from ...tools.workspace.artifacts import Draft
from ...tools.workspace.store import Workspace
from ..record.outcome import Interrupted
from ..record.run_folder import open_run
from ..record.trace import Decided, Event, Noted, Progress, Said, stop_at
from ..settings import Settings
from ..wording import in_page_words
from . import jobs
from .marking import select
from .pending import current_marks, discard, save, undrafted, waiting

if TYPE_CHECKING:
    from ..session import Session

Job = Callable[["Session"], object]
SEGMENTER = threading.RLock()
"""Held while SAM loads or looks at a photo, so that it does each only once."""
VIDEO_MODEL = threading.Lock()
"""Held by the one run that is refining."""


@cache
def import_session() -> None:
    """Never while SAM loads: two threads that import the same libraries can see them half made."""
    with SEGMENTER:
        import_module("..session", __package__)


@dataclass
class Status:
    """What is happening now, which no file records."""

    busy: bool = False
    finished: int = 0
    """How often it has stopped being busy, which a page may have been too slow to see."""
    preparing: bool = False
    queued: bool = False
    """Whether it waits for a command that is working on the run."""
    stopping: bool = False
    progress: dict[str, Any] | None = None
    note: str = ""
    """The job's last, such as that it will try again."""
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
    job: Job | None = None
    refining: bool = False
    has_newer_edit: bool = False
    """Whether one was saved since a job last took the marks."""

    @property
    def is_drafting(self) -> bool:
        return self.job == self._take_in_marks

    def workspace(self) -> Workspace:
        return replace(open_run(self.folder), services=self.settings.services())

    def prepare(self) -> None:
        """Have SAM and the detector look at the photo, ahead of the first click."""
        if not VIDEO_MODEL.locked():
            self.status.preparing = True
            # If it fails, the click that needs it says why.
            with SEGMENTER, suppress(PhyrprError):
                ws = current_marks(self.workspace())
                _ = encode_image(image_of(ws, ws.frame), ws.services.segmenter).detections
            self.status.preparing = False

    def edit(self, change: Callable[..., str | None], **arguments: Any) -> dict[str, Any]:
        """Make one change to the run's marks, save it, and have it drafted. Says which object to select."""
        with SEGMENTER, self.lock:
            saved = self.workspace()
            can_wait = change is select and bool(saved.current(Draft)) and not undrafted(saved)
            ws = replace(current_marks(saved), turn=None, only_selects=can_wait)
            before = ws.asked()
            name = change(ws, **arguments)
            if ws.asked() != before:
                save(ws)
                self.has_newer_edit = True
                if not can_wait:
                    self.draft()
            return {"name": name}

    def draft(self) -> None:
        with self.lock:
            # Changes that come during a job share the next one, and stop a draft that they have outdated.
            if self._take_in_marks not in self.jobs:
                self._queue(self._take_in_marks)

    def say(self, text: str) -> None:
        self._queue(partial(self._take_in_marks, text=text))

    def refine(self, force: bool, **arguments: Any) -> None:
        def job(session: "Session") -> None:
            if not self._claim_video_model():
                raise InputError("Another run is being refined. Wait for it to end.")
            session.refine(force, **arguments)

        self.start(job)

    def undo(self) -> None:
        self._finish_drafting()
        with self.lock:
            # Marks that no turn has seen can go even while a command holds the run.
            if (edited := waiting(ws := self.workspace())) and not edited.turn:
                return discard(ws)
        self.move(jobs.undo)

    def move(self, job: Callable[..., object], **arguments: Any) -> None:
        """Go to another version, now. The marks that wait belong to the one that is left."""
        self._finish_drafting()
        import_session()
        with self.lock:
            self._refuse_if_busy()
            with self._opened() as session:
                job(session, **arguments)
                discard(session.ws)
            self.status.error = None

    def stop(self) -> None:
        """Takes no lock, since an edit that waits for SAM holds it."""
        self.jobs.clear()
        self.status.stopping = self.status.busy
        self.answer(False)

    def answer(self, yes: bool) -> None:
        if self.status.question:
            self.answers.put(yes)

    def start(self, job: Job) -> None:
        with self.lock:
            self._refuse_if_busy()
            self._queue(job)

    def _queue(self, job: Job) -> None:
        with self.lock:
            self.jobs.append(job)
            if not self.status.busy:
                self.status.busy = True
                self.thread = threading.Thread(target=self._work, daemon=True)
                self.thread.start()

    @property
    def _is_outdated(self) -> bool:
        """Whether a newer edit has come since the draft that is being made took its marks."""
        return self.is_drafting and self.has_newer_edit and self._take_in_marks in self.jobs

    def _take_in_marks(self, session: "Session", text: str = "") -> None:
        with self.lock:
            with suppress(ValueError):
                self.jobs.remove(self._take_in_marks)
            self.has_newer_edit = False
            edited = jobs.claim_edits(session, has_words=bool(text))
        try:
            if edited or text:
                jobs.take_turn(session, edited, text)
        except Interrupted:
            if not self._is_outdated:
                raise
            # The next draft has these edits too, so this one leaves no version behind.
            jobs.drop_last_turn(session)

    def _finish_drafting(self) -> None:
        """A draft is soon made, and can then be redone. Other work is the user's to stop."""
        with self.lock:
            if any(job not in (None, self._take_in_marks) for job in (self.job, *self.jobs)):
                self._refuse_if_busy()
        while (thread := self.thread) and thread.is_alive():
            if self.status.queued:
                self.stop()
            thread.join(0.1)

    def _refuse_if_busy(self) -> None:
        if self.status.busy:
            raise InputError("This run is still working. Wait, or press Stop.")

    def _next_job(self) -> Job | None:
        with self.lock:
            self.job = None
            with suppress(IndexError):
                self.job = self.jobs.popleft()
                self.status.error = None
            vars(self.status).update(progress=None, said="", note="", stopping=False, busy=bool(self.job))
            self.status.finished += not self.job
            return self.job

    def _work(self) -> None:
        while job := self._next_job():
            try:
                self._do(job)
            except KeyboardInterrupt:
                pass  # Stopped, which the trace records.
            except (PhyrprError, OSError) as error:
                self.status.error = in_page_words(jobs.in_words(error))
            except Exception as error:
                logging.getLogger(__name__).exception("A job failed in %s", self.folder)
                self.status.error = f"PhyRPR has a bug: {error!r}. The terminal has the details."
            finally:
                if self.refining:
                    self.refining = False
                    VIDEO_MODEL.release()

    def _do(self, job: Job) -> None:
        import_session()
        while not self.status.stopping and self._is_held():
            self.status.queued = True
        self.status.queued = False
        if not self.status.stopping:
            with self._opened() as session:
                try:
                    job(session)
                finally:
                    with self.lock:
                        jobs.settle(session)

    def _is_held(self) -> bool:
        if (lock := self.folder / ".lock").is_symlink():
            return False  # Opening the run refuses it.
        with suppress(Timeout), FileLock(lock).acquire(timeout=0.2):
            return False
        return True

    def _opened(self) -> AbstractContextManager["Session"]:
        """The folder is locked only during a job, so that commands can work on it in between."""
        from ..session import open_session

        return open_session(self.folder, self.settings, self._watch, approver=self._ask)

    def _watch(self, event: Event) -> None:
        if self.status.stopping or self._is_outdated:
            stop_at(event)
        match event:
            case Progress():
                self.status.progress = event.model_dump(include={"what", "done", "total"})
            case Noted() if self.job:
                self.status.note = in_page_words(event.text)
            case Said():
                self.status.said += event.text
            case Decided():
                self.status.said = self.status.note = ""

    def _ask(self, question: str) -> bool | str:
        self.answers = queue.SimpleQueue()
        self.status.question = question
        yes, self.status.question = not self.status.stopping and self.answers.get(), None
        return (self._claim_video_model() or "Another run is being refined.") if yes else "Not now."

    def _claim_video_model(self) -> bool:
        self.refining = self.refining or VIDEO_MODEL.acquire(blocking=False)
        return self.refining
