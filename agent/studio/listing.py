"""What runs are called, and finding them."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from ...tools.errors import InputError
from ...tools.workspace.artifacts import Keyframe, Masks
from ...tools.workspace.files import inside, write_whole
from ..record.run_folder import open_run
from ..record.trace import best_video, read_trace
from ..report.decisions import turns_of

FILE = "names.json"


class Names(BaseModel):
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
        turns = [turn for turn in turns_of(read_trace(folder)) if not turn.undone]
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
