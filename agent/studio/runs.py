"""The folder of runs that the studio serves, and their names. Nothing outside a run folder in it can be named."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...tools.errors import InputError
from ...tools.motion.base import Model
from ...tools.spec.arrows import Arrow
from ...tools.workspace.artifacts import Keyframe, Masks
from ...tools.workspace.files import inside, write_whole
from ...tools.workspace.options import Options
from ..framing import keep_photo
from ..record.history import commit
from ..record.outcome import best_video
from ..record.run_folder import create_run, open_run
from ..record.trace import read_trace
from ..report.decisions import turns_in_force
from ..request import add_photo, read_request
from ..settings import Settings, load_settings
from .marking import set_arrow
from .pending import Edited
from .worker import SEGMENTER, Worker

FILE = "names.json"


class Names(Model):
    """They are no part of the run's history, so an undo leaves them."""

    title: str = ""
    photo: str = ""
    """The name of the file that was uploaded."""


def names_of(folder: Path) -> Names:
    try:
        return Names.model_validate_json(inside(folder, FILE).read_bytes())
    except (OSError, ValueError, InputError):
        return Names()


def save_names(folder: Path, names: Names) -> None:
    write_whole(inside(folder, FILE), names.model_dump_json())


def file_url(folder: Path, path: str, small: bool = False) -> str:
    return f"/api/runs/{quote(folder.name, safe='')}/files/{quote(path)}{'?small=true' if small else ''}"


def card_of(folder: Path, search: str) -> dict[str, Any] | None:
    """A run in the list of runs, as it stands after any undo. None if it lacks a word of `search`."""
    names = names_of(folder)
    card = {"name": folder.name, "title": names.title, "changed": (folder / "run.json").stat().st_mtime}
    words = [folder.name, names.title, names.photo]
    try:
        ws = open_run(folder)
        turns = turns_in_force(read_trace(folder))
        said = [turn.request.text for turn in turns if turn.request.text]
        photo, masks, video = ws.latest(Keyframe), ws.latest(Masks), best_video(ws)
        words += [*said, *masks.files, *masks.survey.kinds.values()] if masks else said
        card |= {
            "picture": photo and file_url(folder, photo.image, small=True),
            "about": said[0] if said else names.photo,
            "status": ("failed" if ws.faults(video) else video.kind) if video else turns[-1].status if turns else "new",
        }
    except (InputError, ValueError):
        card |= {"picture": None, "about": names.photo, "status": "damaged"}
    text = " ".join(words).casefold()
    return card if all(word in text for word in search.casefold().split()) else None


def _draw(ws: Edited, arrows: list[Arrow]) -> None:
    for arrow in arrows:
        set_arrow(ws, arrow=arrow)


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

    def start(self, photo: bytes | None, name: str = "") -> Worker:
        """A new run. A photo that cannot be read leaves no folder behind."""
        with SEGMENTER:
            try:
                request = read_request("", photo, [], self.options)
            except InputError as error:
                raise InputError(str(error).replace("The picture", name or "The file", 1)) from None
        worker = self.worker(create_run(None, self.options, self.folder).name)
        if (picture := request.photo) is not None:
            ws = worker.workspace()
            add_photo(ws, picture, shown=request.shown, source=keep_photo(ws, picture))
            commit(ws, "The photo", amend=True)
            save_names(worker.folder, Names(photo=name[:200]))
        if request.arrows:
            try:
                worker.edit(_draw, arrows=request.arrows)
            except InputError as error:
                worker.status.error = f"The arrows drawn on the photo were left out. {error}"
        return worker

    def use_comfyui(self, address: str) -> None:
        """For every run, until the studio stops. The key is sent only to the server that it was set for."""
        try:
            given = load_settings(comfyui_url=address if "://" in address else f"http://{address}").comfyui_url
        except InputError:
            raise InputError("That is not a ComfyUI's address. Give one such as http://127.0.0.1:8188.") from None
        usual = load_settings()
        key = usual.comfyui_key if given.rstrip("/") == usual.comfyui_url.rstrip("/") else None
        settings = self.settings.replace(comfyui_url=given, comfyui_key=key)
        if not settings.services().comfy:
            raise InputError(f"The studio was started with refinement set to {settings.refine}, which rules that out.")
        self.settings = settings
        for worker in list(self.workers.values()):
            worker.settings = settings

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
