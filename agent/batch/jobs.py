"""A job is a folder and the stages that fill it. A runner does the work, here or elsewhere."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from ...tools.errors import InputError, PhyrprError
from ..settings import Settings
from ..trace import Listener

REQUESTS_PER_MINUTE = 60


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


class Runner(Protocol):
    def why_no_gpu(self, settings: Settings) -> str | None: ...

    def run(self, jobs: Sequence[Job]) -> Iterator[Ended]:
        """Each job's stages, in order. A fault stops neither the other jobs nor the job's later stages."""
        ...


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


@dataclass
class LocalRunner:
    """Takes every job through one stage before the next, so that each model is loaded once."""

    limit: RateLimit
    on_event: Listener

    def why_no_gpu(self, settings: Settings) -> str | None:
        from .stages import why_no_refinement_here

        return why_no_refinement_here(settings)

    def run(self, jobs: Sequence[Job]) -> Iterator[Ended]:
        hooks = Hooks(lambda: time.sleep(self.limit.reserve()), self.on_event)
        for index in range(max((len(job.stages) for job in jobs), default=0)):
            for job in (job for job in jobs if index < len(job.stages)):
                stage, fault = job.stages[index], ""
                try:
                    if work := stage.work_left(job.folder):
                        work(job.folder, hooks)
                except Exception as error:
                    fault = described(error)
                yield Ended(job, stage, fault)


def described(error: Exception) -> str:
    return str(error) if isinstance(error, PhyrprError) else f"{type(error).__name__}: {error}"


@contextmanager
def open_runner(out: Path, ray: str | None, per_minute: float | None, on_event: Listener) -> Iterator[Runner]:
    """A runner for the batch in `out`, which nobody else may work on meanwhile. `ray` is a cluster's address."""
    per_minute = REQUESTS_PER_MINUTE if per_minute is None else per_minute
    if not per_minute > 0:
        raise InputError(f"--per-minute must be more than 0, not {per_minute:g}.")
    if ray is None:
        with _locked(out):
            yield LocalRunner(RateLimit(per_minute), on_event)
        return
    from .joining import joined

    with joined(ray), _locked(out):
        from .cluster import ClusterRunner

        yield ClusterRunner(per_minute)


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is working on {out}. Wait for it to end.") from None
    except OSError as error:
        raise InputError(f"The folder {out} cannot be made: {error.strerror}.") from None
    with lock:
        yield
