"""The one history of a run: a line of versions, and the copies of the present one at the top of its folder."""

from dataclasses import replace
from pathlib import Path

from ...tools.errors import InputError
from ...tools.motion.plan import Plan, read_plan
from ...tools.spec.edits import with_typed_restitution
from ...tools.workspace.accessors import add_plan, plan_of
from ...tools.workspace.artifacts import Draft, Keyframe, PlanVersion, Refined
from ...tools.workspace.files import unused_name, write_whole
from ...tools.workspace.store import Workspace, digest_of, is_copy
from .outcome import best_video
from .run_folder import Record, Version, record_of, save_record
from .trace import Event, Noted, Trace, Undone, last_outcome, turns_in, undone_turns

NOTHING, FAULTY, DRAFTED, REFINED = range(4)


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
    record = record_of(ws.root)
    saved = replace(ws, options=record.options, slots=record.slots, accepted=record.accepted)
    if record.turn == turn or (old := _quality(saved)) == NOTHING:
        return True
    new = _quality(ws) if ws.current(Draft) else NOTHING
    return ended and new >= old and (old == FAULTY or ws.slots["draft"] == saved.slots["draft"])


def unfinished_turn(ws: Workspace, events: list[Event]) -> int | None:
    """The last turn, if it failed or was stopped without changing the run, and has not been dropped."""
    number = len(turns_in(events))
    outcome = last_outcome(events)
    record = record_of(ws.root)
    settled = {0, *undone_turns(events), *(version.turn for version in (record, *record.past))}
    return number if number not in settled and (not outcome or outcome.rolled_back) else None


def undo(ws: Workspace, trace: Trace) -> Version | None:
    """Take back the last change, or drop an unfinished turn, and return it to be reported. The spend stays."""
    try:
        adopt_edited_plan(ws, trace)
    except InputError:
        if not is_edited(ws, record_of(ws.root)):
            raise
        # A hand edit that cannot be read is undone too, and its text is kept.
        kept = (ws.root / "plan.json").rename(unused_name(ws.root / "plan-undone.json"))
        publish(ws, record_of(ws.root))
        return Version(options=ws.options, label=f"The faulty edit of plan.json, which is now {kept.name}")
    record = record_of(ws.root)
    if number := unfinished_turn(ws, trace.events):
        trace.emit(Undone(turn=number))
        return Version(options=ws.options, label=f"{trace.turns()[-1].title} (unfinished)", turn=number)
    if not record.past:
        return None
    _move(ws, record, record.past[-1], record.past[:-1], [*record.future, Version(**dict(record))])
    trace.save(Undone(turn=record.turn) if record.turn else Noted(text=f"Undone: {record.label}"))
    return record


def redo(ws: Workspace, trace: Trace) -> Version | None:
    """Bring back the change that was last undone, and return it to be reported."""
    adopt_edited_plan(ws, trace)
    if not (record := record_of(ws.root)).future:
        return None
    if number := unfinished_turn(ws, trace.events):
        trace.emit(Undone(turn=number))
    _move(ws, record, version := record.future[-1], [*record.past, Version(**dict(record))], record.future[:-1])
    trace.save(Undone(turn=version.turn, redone=True) if version.turn else Noted(text=f"Redone: {version.label}"))
    return version


def adopt_edited_plan(ws: Workspace, trace: Trace) -> None:
    """If `plan.json` was edited by hand, make that the plan's next version."""
    if not (plan := edited_plan(ws)) or not (version := ws.latest(PlanVersion)):
        return
    # It was edited from an earlier plan if a turn ended meanwhile.
    source = ws.get(record_of(ws.root).plan_copy or version.id, PlanVersion)
    if plan != (before := plan_of(ws, source)):
        ws.options = ws.options.replace(seconds=plan.seconds)
        plan = with_typed_restitution(before, plan)
        kept = {name: getattr(source, name) for name in ("inputs", "motions", "inferences")}
        version = add_plan(ws, plan, edits=source.edits.after(before, plan), edited_by_hand=True, **kept)
        commit(ws, "The hand edit of plan.json")
        trace.emit(Noted(text=f"plan.json was edited by hand, and is now {version.id}."))
    # Its comments and layout are the user's.
    ws.store((ws.root / "plan.json").read_bytes(), "plan-as-typed.json")
    write_whole(ws.root / "plan.json", ws.path(version.plan).read_bytes())
    publish(ws, record_of(ws.root))


def _move(ws: Workspace, record: Record, to: Version, past: list[Version], future: list[Version]) -> None:
    restore(ws, to)
    publish(ws, Record(**dict(to), past=past, future=future, plan_copy=record.plan_copy))


def _quality(ws: Workspace) -> int:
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
        save_record(ws.root, record.replace(plan_copy=plan and plan.id))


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
    named = {name for one in plan.layers for name in one.passes}.union(*(one.under for one in plan.scene.surfaces))
    if unknown := named - {*plan.names, *before.names}:
        raise InputError(f"plan.json names {min(unknown)!r} in `passes` or `under`, but its layers are {plan.names}.")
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
