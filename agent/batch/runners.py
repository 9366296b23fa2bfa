"""Running jobs in this process, or on a cluster."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from ...tools.errors import InputError
from ..record.run_folder import lock_on
from ..record.trace import Event, Listener, Progress
from ..settings import Settings
from .jobs import Ended, Hooks, Job, RateLimit, Runner, Stage, described, why_no_refinement_here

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
            due = [(job, job.stages[index]) for job in jobs if index < len(job.stages)]
            at_once = due[0][1].at_once
            if at_once > 1:
                yield from _in_threads(due, hooks, at_once)
            else:
                yield from (_work(job, stage, hooks) for job, stage in due)


def _work(job: Job, stage: Stage, hooks: Hooks) -> Ended:
    try:
        if work := stage.work_left(job.folder):
            work(job.folder, hooks)
    except Exception as error:
        return Ended(job, stage, described(error))
    return Ended(job, stage)


def _in_threads(due: list[tuple[Job, Stage]], hooks: Hooks, count: int) -> Iterator[Ended]:
    stopping = threading.Event()

    def on_event(event: Event) -> None:
        # Ctrl-C reaches only the main thread, and each of the others has a job to cancel.
        if stopping.is_set() and isinstance(event, Progress):
            raise KeyboardInterrupt
        hooks.on_event(event)

    pool = ThreadPoolExecutor(count)
    try:
        futures = [pool.submit(_work, job, stage, replace(hooks, on_event=on_event)) for job, stage in due]
        yield from (future.result() for future in as_completed(futures))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def open_runner(out: Path, ray: str | None, per_minute: float | None, on_event: Listener) -> Iterator[Runner]:
    """A runner for the batch in `out`, which nobody else may work on meanwhile. `ray` is a cluster's address."""
    per_minute = REQUESTS_PER_MINUTE if per_minute is None else per_minute
    if not per_minute > 0:
        raise InputError(f"--per-minute must be more than 0, not {per_minute:g}.")
    if ray is not None and not find_spec("ray"):
        raise InputError('--ray needs Ray. Install it with: pip install ".[ray]" in PhyRPR\'s clone.')
    with ExitStack() as stack:
        if ray is None:
            runner = LocalRunner(RateLimit(per_minute), on_event)
        else:
            from .cluster import ClusterRunner, joined

            stack.enter_context(joined(ray))
            runner = ClusterRunner(per_minute)
        try:
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock_on(out))
        except OSError as error:
            raise InputError(f"The folder {out} cannot be made: {error.strerror}.") from None
        yield runner
