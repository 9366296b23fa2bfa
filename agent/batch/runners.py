"""Running jobs in this process, or on a cluster."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ...tools.errors import InputError
from ..record.trace import Listener
from ..settings import Settings
from .jobs import Ended, Hooks, Job, RateLimit, Runner, described
from .stages import why_no_refinement_here

REQUESTS_PER_MINUTE = 60


@dataclass
class LocalRunner:
    """Takes every job through one stage before the next, so that each model is loaded once."""

    limit: RateLimit
    on_event: Listener

    def why_no_gpu(self, settings: Settings) -> str | None:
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
