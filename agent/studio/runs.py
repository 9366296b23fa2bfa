"""The folder of runs that the studio serves. Nothing outside a run folder in it can be named."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from ...tools.errors import InputError
from ...tools.options import Options
from ..request import Request, read_request, take_in
from ..run_folder import create_run, publish
from ..settings import Settings
from .desk import SEGMENTER, Desk
from .sketch import draw_arrows


class NoSuchRunError(InputError):
    pass


@dataclass
class Runs:
    folder: Path
    settings: Settings
    options: Options
    """For new runs."""
    desks: dict[str, Desk] = field(default_factory=dict)
    closing: threading.Event = field(default_factory=threading.Event)

    def newest_first(self) -> list[Path]:
        records = [record for record in self.folder.glob("*/run.json") if self._holds(record.parent)]
        return [record.parent for record in sorted(records, key=lambda r: r.stat().st_mtime, reverse=True)]

    def desk(self, name: str) -> Desk:
        if Path(name).name != name or not self._holds(self.folder / name):
            raise NoSuchRunError(f"There is no run {name!r} in {self.folder}.")
        return self.desks.setdefault(name, Desk(self.folder / name, self.settings))

    def start(self, photo: bytes | None) -> Desk:
        """A new run. A photo that cannot be read leaves no folder behind."""
        with SEGMENTER:
            request = read_request("", photo, [], self.options)
        desk = self.desk(create_run(None, self.options, self.folder).name)
        take_in(ws := desk.workspace(), Request(photo=request.photo))
        publish(ws)
        if request.arrows:
            try:
                with desk.editing() as (ws, sketch):
                    draw_arrows(ws, sketch, request.arrows)
            except InputError as error:
                desk.status.error = f"The arrows drawn on the photo were left out. {error}"
        return desk

    def close(self) -> None:
        """Stop every job, so that each is recorded as stopped and can be resumed."""
        self.closing.set()
        for desk in list(self.desks.values()):
            desk.stop()
        for desk in list(self.desks.values()):
            if desk.worker:
                desk.worker.join(timeout=5)

    def _holds(self, run: Path) -> bool:
        try:
            return run.resolve().parent == self.folder.resolve() and (run / "run.json").is_file()
        except (OSError, ValueError):
            return False
