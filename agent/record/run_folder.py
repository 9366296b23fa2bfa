"""A run on disk: its lock, its line of versions in `run.json`, and the copies of the present one."""

import json
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from ...tools.errors import InputError
from ...tools.motion.plan import Plan, read_plan
from ...tools.workspace.accessors import add_plan, plan_of
from ...tools.workspace.artifacts import Draft, Keyframe, PlanVersion, Refined
from ...tools.workspace.files import claim_folder, unused_name, write_whole
from ...tools.workspace.options import Options
from ...tools.workspace.store import Workspace, digest_of, is_copy
from .outcome import best_video
from .trace import (
    Event,
    ModelCalled,
    Noted,
    Trace,
    TurnEnded,
    TurnStarted,
    Undone,
    last_outcome,
    read_trace,
    turns_in,
    undone_turns,
)

FORMAT = 3
NOTHING, FAULTY, DRAFTED, REFINED = range(4)


class Version(BaseModel):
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
    write_whole(folder / "run.json", record.model_copy(update={"format": FORMAT}).model_dump_json(indent=1))


def create_run(folder: Path | None, options: Options, runs: Path = Path("runs")) -> Path:
    """Start a run in `folder`, which must be new or empty, or else in a new folder under `runs`."""
    if folder is None:
        folder = _new_folder(runs)
    elif not _came_to_nothing(folder):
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


def _came_to_nothing(folder: Path) -> bool:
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


def commit(ws: Workspace, label: str, turn: int | None = None, amend: bool = False) -> None:
    """Make the workspace the run's present version. A turn makes one version, however often it commits."""
    record = record_of(ws.root)
    if (ws.options, ws.slots, ws.accepted) != (record.options, record.slots, record.accepted):
        past = record.past if amend or (turn and turn == record.turn) else [*record.past, Version(**dict(record))]
        state = {"options": ws.options, "slots": dict(ws.slots), "accepted": list(ws.accepted)}
        record = Record(**state, label=label, turn=turn, past=past, plan_copy=record.plan_copy)
    publish(ws, record)


def restore(ws: Workspace, version: Version | Workspace | None = None) -> None:
    """Go to a version. Left out, that drops whatever was not committed."""
    version = version or record_of(ws.root)
    ws.options = version.options
    ws.slots = dict(version.slots)
    ws.accepted = list(version.accepted)


def may_replace(ws: Workspace, turn: int, ended: bool) -> bool:
    """Whether what a turn has made so far, or has failed with, may take the place of the run's present version."""
    saved = open_run(ws.root)
    old = _worth(saved)
    new = _worth(ws) if ws.current(Draft) else NOTHING
    if old == NOTHING or record_of(ws.root).turn == turn:
        return True
    return ended and new >= old and (old == FAULTY or ws.slots["draft"] == saved.slots["draft"])


def unfinished_turn(ws: Workspace, events: list[Event]) -> int | None:
    """The last turn, if it failed or was stopped without changing the run, and has not been dropped."""
    number = len(turns_in(events))
    outcome = last_outcome(events)
    record = record_of(ws.root)
    settled = {0, *undone_turns(events), *(version.turn for version in (record, *record.past))}
    return number if number not in settled and (not outcome or outcome.rolled_back) else None


def undo(ws: Workspace, trace: Trace) -> Version | None:
    """Take back the last change, or drop an unfinished turn, and return it. The spend and the trace stay."""
    try:
        adopt_edited_plan(ws, trace)
    except InputError:
        if not is_edited(ws, record_of(ws.root)):
            raise
        return _set_aside_edit(ws)
    record = record_of(ws.root)
    if number := unfinished_turn(ws, trace.events):
        trace.emit(Undone(turn=number))
        return Version(options=ws.options, label=f"{trace.turns()[-1].title} (unfinished)", turn=number)
    if not record.past:
        return None
    _move(ws, record, record.past[-1], record.past[:-1], [*record.future, Version(**dict(record))])
    trace.emit(Undone(turn=record.turn) if record.turn else Noted(text=f"Undone: {record.label}"))
    return record


def redo(ws: Workspace, trace: Trace) -> Version | None:
    """Bring back the change that was last undone, and return it."""
    adopt_edited_plan(ws, trace)
    if not (record := record_of(ws.root)).future:
        return None
    if number := unfinished_turn(ws, trace.events):
        trace.emit(Undone(turn=number))
    _move(ws, record, version := record.future[-1], [*record.past, Version(**dict(record))], record.future[:-1])
    trace.emit(Undone(turn=version.turn, redone=True) if version.turn else Noted(text=f"Redone: {version.label}"))
    return version


def adopt_edited_plan(ws: Workspace, trace: Trace) -> None:
    """If `plan.json` was edited by hand, make that the plan's next version."""
    if not (plan := edited_plan(ws)) or not (version := ws.latest(PlanVersion)):
        return
    # It was edited from an earlier plan if a turn ended meanwhile.
    source = ws.get(record_of(ws.root).plan_copy or version.id, PlanVersion)
    if plan != (before := plan_of(ws, source)):
        ws.options = ws.options.model_copy(update={"seconds": plan.seconds})
        edits = source.edits.after(before, plan)
        version = add_plan(
            ws,
            plan,
            inputs=source.inputs,
            motions=source.motions,
            edits=edits,
            inferences=source.inferences,
            edited_by_hand=True,
        )
        commit(ws, "The hand edit of plan.json")
        trace.emit(Noted(text=f"plan.json was edited by hand, and is now {version.id}."))
    # Its comments and layout are the user's.
    ws.store((ws.root / "plan.json").read_bytes(), "plan-as-typed.json")
    write_whole(ws.root / "plan.json", ws.path(version.plan).read_bytes())
    publish(ws, record_of(ws.root))


def _set_aside_edit(ws: Workspace) -> Version:
    """Undo a hand edit that cannot be read, and keep its text."""
    kept = (ws.root / "plan.json").rename(unused_name(ws.root / "plan-undone.json"))
    publish(ws, record_of(ws.root))
    return Version(options=ws.options, label=f"The faulty edit of plan.json, which is now {kept.name}")


def _move(ws: Workspace, record: Record, to: Version, past: list[Version], future: list[Version]) -> None:
    restore(ws, to)
    publish(ws, Record(**dict(to), past=past, future=future, plan_copy=record.plan_copy))


def _worth(ws: Workspace) -> int:
    video = best_video(ws)
    return NOTHING if not video else FAULTY if ws.faults(video) else REFINED if isinstance(video, Refined) else DRAFTED


def publish(ws: Workspace, record: Record) -> None:
    """Save the record, and bring the copies up to date. A file that the user changed or put there is left alone."""
    save_record(ws.root, record)
    first = ws.latest(Keyframe)
    draft = ws.latest(Draft)
    video = best_video(ws)
    copies = {
        "first_frame.png": first and first.image,
        "coarse.mp4": draft and draft.video,
        "mask.mp4": draft and draft.mask,
        "tracks.csv": draft and draft.tracks,
        "video.mp4": video and video.video,
    }
    for name, source in copies.items():
        if not (ws.root / name).exists() or not (is_copy(ws.root / name, source or "") or _is_the_users(ws, name)):
            try:
                _copy(ws, name, source)
            except PermissionError:
                # Windows does not replace a file that a player has open.
                ws.services.note(f"{name} is open in another program, and is out of date until the next change.")
    if not is_edited(ws, record):
        _copy(ws, "plan.json", (plan := ws.latest(PlanVersion)) and plan.plan)
        save_record(ws.root, record.model_copy(update={"plan_copy": plan and plan.id}))


def is_edited(ws: Workspace, record: Record) -> bool:
    """Whether `plan.json` is not as it was written."""
    copy = ws.root / "plan.json"
    ours = filter(None, [record.plan_copy, record.slots.get("plan")])
    return copy.exists() and not any(is_copy(copy, ws.get(plan, PlanVersion).plan) for plan in ours)


def edited_plan(ws: Workspace) -> Plan | None:
    """`plan.json`, if it was edited. Raises if it has a mistake."""
    if not (version := ws.latest(PlanVersion)) or not is_edited(ws, record_of(ws.root)):
        return None
    plan = read_plan((ws.root / "plan.json").read_bytes())
    before = plan_of(ws, version)
    if missing := [name for name in {*plan.pictures()} - {*before.pictures()} if not ws.path(name).is_file()]:
        raise InputError(f"plan.json names the picture {missing[0]}, which is not in {ws.root}.")
    if abs(plan.aspect / before.aspect - 1) > 1e-3:
        raise InputError(
            f"plan.json's aspect must stay {before.aspect:.4f}, its pictures'. For another, run with --size."
        )
    for names in [*(layer.passes for layer in plan.layers), *(surface.under for surface in plan.scene.surfaces)]:
        if unknown := set(names) - {*plan.names, *before.names}:
            raise InputError(
                f"plan.json names {min(unknown)!r} in `passes` or `under`, but its layers are {plan.names}."
            )
    return plan


def recover_from_copies(ws: Workspace) -> None:
    """Put back each missing or damaged file of a present artifact that still has its copy."""
    for file in (file for artifact in ws.slots.values() for file in ws.get(artifact).files.values()):
        for copy in [] if ws.is_intact(file) else ws.root.glob(f"*{Path(file).suffix}"):
            if is_copy(copy, file):
                write_whole(ws.path(file), copy.read_bytes())


def _is_the_users(ws: Workspace, name: str) -> bool:
    digest = digest_of(ws.root / name).encode()
    return not any(digest in artifact.read_bytes() for artifact in ws.root.glob("artifacts/*.json"))


def _copy(ws: Workspace, name: str, source: str | None) -> None:
    if source is None:
        (ws.root / name).unlink(missing_ok=True)
    elif not is_copy(ws.root / name, source) and ws.path(source).exists():
        write_whole(ws.root / name, ws.path(source).read_bytes())
