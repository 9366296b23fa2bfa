"""Jobs on a Ray cluster: CPU stages as tasks, and GPU stages on one long-lived actor per GPU.

Work runs on a copy of its folder. Only this process writes the real one, so work that is tried again after a
worker has died still ends in one result.
"""

import itertools
import logging
import os
import re
import socket
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray.exceptions import RayError

from ...tools.errors import InputError
from ...tools.refiners.injection import LOCAL
from ...tools.refiners.selection import JOURNALS, refiner_for
from ...tools.workspace.files import inside, write_whole
from ..record.trace import Event, ModelCalled, Progress, ToolCalled
from ..settings import Settings
from ..wording import error_text
from .jobs import Ended, Hooks, Job, RateLimit, Runner, Stage, Work, blank_workspace

MAX_TRIES = 3
POLL_SECONDS = 1.0
ADDRESS = re.compile(r"(?:ray://)?(?P<host>[\w.-]+|\[[\da-fA-F:]+\]):(?P<port>\d{1,5})")
CONNECT_SECONDS = 10
Archive = dict[str, bytes]
TRANSIENT = (".lock", ".part", "-shm")


class Hub(RateLimit):
    """What the workers share: the rate limit, and a place to leave paid results until they are collected."""

    def __init__(self, per_minute: float) -> None:
        super().__init__(per_minute)
        self.archives: dict[int, Archive] = {}

    def leave(self, task_id: int, archive: Archive) -> None:
        self.archives[task_id] = archive

    def collect(self) -> dict[int, Archive]:
        archives = self.archives
        self.archives = {}
        return archives


def work_on_copy(work: Work, archive: Archive, hub: Any, task_id: int) -> tuple[Archive, str]:
    """The folder afterwards, and the fault if there was one."""
    with TemporaryDirectory(prefix="phyrpr-") as scratch:
        folder = Path(scratch) / "run"
        paid = False
        fault = ""
        journals: list[bytes] = []

        def keep_what_was_paid_for(event: Event) -> None:
            nonlocal paid
            if isinstance(event, ModelCalled) or (isinstance(event, ToolCalled) and "video" in event.files):
                paid = True
            elif isinstance(event, Progress):
                # The next step has begun, so the paid one is in the checkpoint; or a hosted job has got its id.
                now = [file.read_bytes() for file in sorted(file for name in JOURNALS for file in folder.glob(name))]
                if not (paid or now != journals):
                    return
                paid = False
                journals[:] = now
                ray.get(hub.leave.remote(task_id, pack(folder)))

        unpack(archive, folder)
        try:
            work(folder, Hooks(lambda: time.sleep(ray.get(hub.reserve.remote())), keep_what_was_paid_for))
        except Exception as error:
            fault = error_text(error)
        return pack(folder), fault


class GpuWorker:
    """Its process outlives each job, and so does the video model that it has loaded."""

    def run(self, work: Work, archive: Archive, hub: Any, task_id: int) -> tuple[Archive, str]:
        return work_on_copy(work, archive, hub, task_id)


@dataclass(frozen=True)
class Task:
    job: Job
    index: int = 0
    tries: int = 0
    task_id: int = 0
    actor: Any = None

    @property
    def stage(self) -> Stage:
        return self.job.stages[self.index]


class ClusterRunner(Runner):
    def __init__(self, per_minute: float) -> None:
        # On the head node, so that it does not die with a worker.
        hub = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.001}, max_restarts=-1, max_task_retries=-1)
        self.hub: Any = hub(Hub).remote(per_minute)
        self.cpu_worker: Any = ray.remote(num_cpus=1, max_retries=0)(work_on_copy)
        self.gpu_worker: Any = ray.remote(num_cpus=0, num_gpus=1)(GpuWorker)
        self.idle: list[Any] = []
        self.waiting: dict[bool, deque[Task]] = {False: deque(), True: deque()}
        """By whether a GPU is needed."""
        self.running: dict[Any, Task] = {}
        self.task_ids = itertools.count()

    def why_no_gpu(self, settings: Settings) -> str | None:
        if settings.refine == "none" or refiner_for(blank_workspace(settings)) is not LOCAL:
            return super().why_no_gpu(settings)
        return None if ray.cluster_resources().get("GPU", 0) >= 1 else "the cluster has no GPU"

    def run(self, jobs: Sequence[Job]) -> Iterator[Ended]:
        for job in jobs:
            self._queue(Task(job))
        while self.running or any(self.waiting.values()):
            yield from self._start()
            if self.running:
                finished, _ = ray.wait(list(self.running), timeout=POLL_SECONDS)
                self._collect()
                for result in finished:
                    yield from self._finish(result)

    def _queue(self, task: Task) -> None:
        if task.index < len(task.job.stages):
            self.waiting[task.stage.gpu].append(task)

    def _start(self) -> Iterator[Ended]:
        """Only as much as can run at once is sent, so memory does not grow with the batch."""
        resources = ray.cluster_resources()
        for gpu, waiting in self.waiting.items():
            room = int(resources.get("GPU", 0)) if gpu else max(1, int(resources.get("CPU", 0)))
            while waiting and (not room or sum(other.stage.gpu == gpu for other in self.running.values()) < room):
                # Earlier stages first: jobs at one stage use one model.
                waiting.remove(task := min(waiting, key=lambda other: other.index) if gpu else waiting[0])
                try:
                    if not (work := task.stage.work_left(task.job.folder)):
                        yield self._end(task)
                    elif not room:
                        yield self._end(task, "The cluster has no GPU left. Run the batch again once it has.")
                    else:
                        self._send(task, work)
                except Exception as error:
                    yield self._end(task, error_text(error))

    def _send(self, task: Task, work: Work) -> None:
        actor = (self.idle.pop() if self.idle else self.gpu_worker.remote()) if task.stage.gpu else None
        task = replace(task, tries=task.tries + 1, task_id=next(self.task_ids), actor=actor)
        result = (actor.run if actor else self.cpu_worker).remote(work, pack(task.job.folder), self.hub, task.task_id)
        self.running[result] = task

    def _collect(self) -> None:
        archives: Any = ray.get(self.hub.collect.remote())
        for task in self.running.values():
            if task.task_id in archives:
                unpack(archives[task.task_id], task.job.folder)

    def _finish(self, result: Any) -> Iterator[Ended]:
        task = self.running.pop(result)
        try:
            archive, fault = ray.get(result)
        except RayError as error:
            if task.tries < MAX_TRIES:
                self.waiting[task.stage.gpu].appendleft(task)
            else:
                yield self._end(task, f"Its worker failed {MAX_TRIES} times. {str(error).strip().splitlines()[-1]}")
            return
        self.idle += [task.actor] if task.actor else []
        unpack(archive, task.job.folder)
        yield self._end(task, fault)

    def _end(self, task: Task, fault: str = "") -> Ended:
        self._queue(Task(task.job, task.index + 1))
        return Ended(task.job, task.stage, fault)


@contextmanager
def joined(address: str) -> Iterator[None]:
    # Ray reads this variable in place of `auto`, so it must pass the same test.
    address = (os.environ.get("RAY_ADDRESS") or address) if address == "auto" else address
    parts = ADDRESS.fullmatch(address)
    if address != "auto" and not (parts and int(parts["port"]) < 2**16):
        raise InputError(
            f"{address!r} is not the address of a running Ray cluster, and a batch never starts one. "
            "Give HOST:PORT, ray://HOST:PORT or auto, or leave out --ray to work in this process."
        )
    try:
        if parts:
            # Ray itself would go on trying for minutes.
            socket.create_connection((parts["host"].strip("[]"), int(parts["port"])), CONNECT_SECONDS).close()
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"The Ray cluster at {address} cannot be joined: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def pack(folder: Path) -> Archive:
    return {name: (folder / name).read_bytes() for name in _names(folder)}


def unpack(archive: Archive, folder: Path) -> None:
    """Bring `folder` up to date with a later state of itself."""
    # SQLite would replay a log that its database has outgrown.
    for name in _names(folder):
        if name.endswith("-wal") and name not in archive:
            (folder / name).unlink()
    # The records go last, so that they never name a file that has not arrived.
    for name in sorted(archive, key=lambda name: (name.endswith("trace.jsonl"), -name.count("/"))):
        path = inside(folder, name)
        if not path.exists() or path.read_bytes() != archive[name]:
            write_whole(path, archive[name])


def _names(folder: Path) -> list[str]:
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    return [path.relative_to(folder).as_posix() for path in files if not path.name.endswith(TRANSIENT)]
