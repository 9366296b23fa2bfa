"""The folder of runs that the studio serves. Nothing outside a run folder in it can be named."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from ...tools.errors import InputError
from ...tools.workspace.options import Options
from ..record.history import commit
from ..record.run_folder import create_run
from ..request import Request, read_request, take_in
from ..settings import Settings
from .sketch import draw_arrows
from .worker import SEGMENTER, Worker


class NoSuchRunError(InputError):
    pass


@dataclass
class Runs:
    folder: Path
    settings: Settings
    options: Options
    """For new runs."""
    workers: dict[str, Worker] = field(default_factory=dict)
    closing: threading.Event = field(default_factory=threading.Event)

    def newest_first(self) -> list[Path]:
        records = [record for record in self.folder.glob("*/run.json") if self._holds(record.parent)]
        return [record.parent for record in sorted(records, key=lambda r: r.stat().st_mtime, reverse=True)]

    def worker(self, name: str) -> Worker:
        if Path(name).name != name or not self._holds(self.folder / name):
            raise NoSuchRunError(f"There is no run {name!r} in {self.folder}.")
        return self.workers.setdefault(name, Worker(self.folder / name, self.settings))

    def start(self, photo: bytes | None) -> Worker:
        """A new run. A photo that cannot be read leaves no folder behind."""
        with SEGMENTER:
            request = read_request("", photo, [], self.options)
        worker = self.worker(create_run(None, self.options, self.folder).name)
        take_in(ws := worker.workspace(), Request(photo=request.photo, shown=request.shown))
        commit(ws, "The photo", amend=True)
        if request.arrows:
            try:
                with worker.editing() as (ws, sketch):
                    draw_arrows(ws, sketch, request.arrows)
            except InputError as error:
                worker.status.error = f"The arrows drawn on the photo were left out. {error}"
        return worker

    def close(self) -> None:
        """Stop every job, so that each is recorded as stopped and can be resumed."""
        self.closing.set()
        for worker in list(self.workers.values()):
            worker.stop()
        for worker in list(self.workers.values()):
            if worker.thread:
                worker.thread.join(timeout=5)

    def _holds(self, run: Path) -> bool:
        try:
            return run.resolve().parent == self.folder.resolve() and (run / "run.json").is_file()
        except (OSError, ValueError):
            return False
