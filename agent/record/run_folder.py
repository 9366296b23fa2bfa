"""A run on disk: `run.json` and the lock."""

import json
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...tools.errors import InputError
from ...tools.motion.base import Model
from ...tools.workspace.accessors import plan_of
from ...tools.workspace.artifacts import PlanVersion
from ...tools.workspace.files import claim_folder, unused_name, write_whole
from ...tools.workspace.options import Options
from ...tools.workspace.store import Workspace
from .trace import ModelCalled, TurnEnded, TurnStarted, read_trace

FORMAT = 3


class Version(Model):
    """All that undo takes back."""

    options: Options
    slots: dict[str, str] = {}
    accepted: list[str] = []
    label: str = ""
    """The change that led to it."""
    turn: int | None = None
    """The number of that change, if it was a turn."""


class Record(Version):
    """`run.json`: the run's present version, and its history."""

    format: int = FORMAT
    past: list[Version] = []
    future: list[Version] = []
    """What redo brings back, the nearest last."""
    plan_copy: str | None = None
    """The plan that `plan.json` was last written from."""


def save_record(folder: Path, record: Record) -> None:
    write_whole(folder / "run.json", record.replace(format=FORMAT).model_dump_json(indent=1))


def create_run(folder: Path | None, options: Options, runs: Path = Path("runs")) -> Path:
    """Start a run in `folder`, which must be new or empty, or else in a new folder under `runs`."""
    if folder is None:
        folder = _new_folder(runs)
    elif not _is_reusable(folder):
        claim_folder(folder)
    save_record(folder, Record(options=options))
    return folder


def open_run(folder: Path) -> Workspace:
    """The run at its last good result. To change it, hold `locked` from before this call."""
    record = record_of(folder)
    return Workspace(folder.absolute(), record.options, slots=record.slots, accepted=record.accepted)


def locked(folder: Path) -> AbstractContextManager:
    record_of(folder)
    if link := next((path for path in folder.iterdir() if path.is_symlink()), None):
        raise InputError(f"{link} is a link, and could lead out of the run folder. Replace it by the file itself.")
    return lock_on(folder)


def lock_on(folder: Path) -> AbstractContextManager:
    """Held from now until its block ends."""
    try:
        return FileLock(folder / ".lock", thread_local=False).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is working on {folder}. Wait for it to end.") from None


def record_of(folder: Path) -> Record:
    try:
        content = json.loads((folder / "run.json").read_bytes())
        if content["format"] > FORMAT:
            raise InputError(f"{folder} was saved by a newer PhyRPR (format {content['format']}). Upgrade to open it.")
        return Record.model_validate(from_format_1(folder, content) if content["format"] == 1 else content)
    except OSError:
        raise InputError(f"{folder} is not a run folder: it has no run.json.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / 'run.json'} is damaged.") from None


def _is_reusable(folder: Path) -> bool:
    """Whether `folder` holds a run that never began, or that was refused before anything was planned or paid."""
    try:
        record_of(folder)
    except InputError:
        return False
    with locked(folder):
        slots = record_of(folder).slots
        events = read_trace(folder)
    if not events:
        return not slots
    refused = isinstance(events[-1], TurnEnded) and events[-1].outcome.exit_code == InputError.exit_code
    return refused and "plan" not in slots and not any(isinstance(event, ModelCalled) for event in events)


def _new_folder(parent: Path) -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        # Another process may take the name first.
        with suppress(FileExistsError):
            (folder := unused_name(parent / stamp)).mkdir()
            return folder


def from_format_1(folder: Path, saved: dict[str, Any]) -> dict[str, Any]:
    trace = folder / "trace.jsonl"
    events = (
        [json.loads(line) for line in trace.read_bytes().split(b"\n")[:-1] if line.strip()] if trace.exists() else []
    )
    turns = [event for event in events if event["type"] == "turn_started"]
    undone = {turns[event["turn"] - 1]["at"] if event["type"] == "undone" else event.get("undoes") for event in events}
    changes = [event for event in events if event.get("slots_before") is not None and event["at"] not in undone]
    states = [*(change["slots_before"] for change in changes), saved["slots"]]
    versions = [_version(folder, saved, states[0])]
    for change, slots in zip(changes, states[1:], strict=True):
        if slots != versions[-1]["slots"]:
            turn = turns.index(change) + 1 if change in turns else None
            label = TurnStarted(**change).title if turn else change["text"]
            versions.append(_version(folder, saved, slots) | {"label": label, "turn": turn})
    return versions[-1] | {"options": saved["options"], "past": versions[:-1], "plan_copy": saved["slots"].get("plan")}


def _version(folder: Path, saved: dict[str, Any], slots: dict[str, str]) -> dict[str, Any]:
    options = saved["options"]
    ws = Workspace(folder, slots=slots)
    if version := ws.latest(PlanVersion):
        plan = plan_of(ws, version)
        options = options | {"seconds": plan.seconds, "view": options["view"] and plan.scene.view}
    return {"options": options, "slots": slots, "accepted": saved["accepted"]}
