"""A run on disk: `run.json`, the lock, and the top-level copies of the current artifacts. Needs no model."""

import itertools
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from ..tools.errors import InputError
from ..tools.files import claim_folder, write_whole
from ..tools.motion import Plan, read_plan
from ..tools.options import Options
from ..tools.plans import add_plan, plan_of
from ..tools.workspace import Artifact, Workspace
from .outcome import best_video
from .trace import ModelCalled, Noted, Trace, TurnEnded, read_trace

FORMAT = 1


class Record(BaseModel):
    """`run.json`: the run as it was last published."""

    format: int = FORMAT
    options: Options
    slots: dict[str, str] = {}
    accepted: list[str] = []


def create_run(folder: Path | None, options: Options, runs: Path = Path("runs")) -> Path:
    """Start a run in `folder`, which must be new or empty, or else in a new folder under `runs`."""
    if folder is None:
        folder = _new_folder(runs)
    elif not _came_to_nothing(folder):
        claim_folder(folder)
    write_whole(folder / "run.json", Record(options=options).model_dump_json(indent=1))
    return folder


def open_run(folder: Path) -> Workspace:
    """The run as it was last published. To change it, hold `locked` from before this call."""
    record = _record(folder)
    return Workspace(folder.absolute(), record.options, slots=record.slots, accepted=record.accepted)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    _record(folder)
    if link := next((path for path in folder.iterdir() if path.is_symlink()), None):
        raise InputError(f"{link} is a link, and could lead out of the run folder. Replace it by the file itself.")
    try:
        lock = FileLock(folder / ".lock", thread_local=False).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is working on {folder}. Wait for it to end.") from None
    with lock:
        yield


def publish(ws: Workspace) -> None:
    """Bring the top-level files up to date."""
    draft = ws.current("draft")
    copies: dict[str, tuple[Artifact | None, str]] = {
        "first_frame.png": (ws.latest("keyframe:0"), "image"),
        "coarse.mp4": (draft, "video"),
        "mask.mp4": (draft, "mask"),
        "tracks.csv": (draft, "tracks"),
        "video.mp4": (best_video(ws), "video"),
    }
    if _edited_plan(ws) is None:
        copies["plan.json"] = ws.latest("plan"), "plan"
    for name, (artifact, role) in copies.items():
        copy = ws.root / name
        if artifact is None:
            copy.unlink(missing_ok=True)
        elif (content := ws.path(artifact.files[role]).read_bytes()) != (copy.exists() and copy.read_bytes()):
            write_whole(copy, content)
    _save(ws)


def edited_plan(ws: Workspace) -> Plan | None:
    """`plan.json`, if it is not as it was published. Raises if it has a mistake."""
    if (content := _edited_plan(ws)) is None:
        return None
    plan = read_plan(content)
    if missing := [name for name in plan.pictures() if not ws.path(name).is_file()]:
        raise InputError(f"plan.json names the picture {missing[0]}, which is not in {ws.root}.")
    return plan


def adopt_edited_plan(ws: Workspace, trace: Trace) -> None:
    """If `plan.json` was edited by hand, make that the plan's next version."""
    if not (plan := edited_plan(ws)) or not (version := ws.latest("plan")):
        return
    if plan != plan_of(ws, version):
        before = dict(ws.slots)
        ws.options = ws.options.model_copy(update={"seconds": plan.seconds})
        version = add_plan(ws, plan, list(version.inputs), **version.data | {"edited_by_hand": True})
        trace.emit(Noted(text=f"plan.json was edited by hand, and is now {version.id}.", slots_before=before))
    _save(ws)
    write_whole(ws.root / "plan.json", ws.path(version.files["plan"]).read_bytes())


def _edited_plan(ws: Workspace) -> bytes | None:
    copy, published = ws.root / "plan.json", _record(ws.root).slots.get("plan")
    if not (published and copy.exists()):
        return None
    ours = {published, ws.slots.get("plan", published)}
    content = copy.read_bytes()
    return None if content in [ws.path(ws.get(plan).files["plan"]).read_bytes() for plan in ours] else content


def _save(ws: Workspace) -> None:
    record = Record(options=ws.options, slots=ws.slots, accepted=ws.accepted)
    write_whole(ws.root / "run.json", record.model_dump_json(indent=1))


def _record(folder: Path) -> Record:
    try:
        content = json.loads((folder / "run.json").read_bytes())
        if content["format"] > FORMAT:
            raise InputError(f"{folder} was saved by a newer PhyRPR (format {content['format']}). Upgrade to open it.")
        return Record.model_validate(content)
    except OSError:
        raise InputError(f"{folder} is not a run folder: it has no run.json.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / 'run.json'} is damaged.") from None


def _came_to_nothing(folder: Path) -> bool:
    """Whether `folder` holds a run that never began, or that was refused before anything was planned or paid."""
    try:
        _record(folder)
    except InputError:
        return False
    with locked(folder):
        slots, events = _record(folder).slots, read_trace(folder)
    if not events:
        return not slots
    refused = isinstance(events[-1], TurnEnded) and events[-1].outcome.exit_code == InputError.exit_code
    return refused and "plan" not in slots and not any(isinstance(event, ModelCalled) for event in events)


def _new_folder(parent: Path) -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for number in itertools.count(1):
        try:
            (folder := parent / (stamp if number == 1 else f"{stamp}-{number}")).mkdir(parents=True)
            return folder
        except FileExistsError:
            continue
    raise AssertionError
