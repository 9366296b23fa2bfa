"""What the studio does with an open session, such as bringing back any video that the run has made."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...tools.errors import InputError
from ...tools.workspace.accessors import arrows_of, store_keyframe_images
from ...tools.workspace.artifacts import Keyframe, Masks, PlanVersion, Refined, Video
from ...tools.workspace.store import Workspace
from ...tools.workspace.verdict import failures
from ..framing import photo_of
from ..llm.prices import budgeted
from ..record.history import adopt_edited_plan, commit, recover_from_copies, unfinished_turn
from ..record.run_folder import Record, Version, record_of, save_record
from ..record.trace import Decided, Noted, ToolCalled
from ..report.decisions import Step, Turn, turns_of
from ..report.page import write_report
from ..request import Request, take_in
from ..rerender import redraw_missing
from .pending import Edited, adopt, discard, save, unedited, waiting

if TYPE_CHECKING:
    from ..session import Session


def claim_edits(session: "Session", has_words: bool) -> Edited | None:
    """The waiting edits, for the next turn. With no words and no motion to draw, they become a version at once."""
    ws = session.ws
    adopt_edited_plan(ws, session.trace)
    if not (edited := waiting(ws)):
        return None
    if has_words or _has_motion(ws, edited):
        save(replace(edited, turn=len(session.trace.turns()) + 1))
        return edited
    if unfinished_turn(ws, session.trace.events):
        session.undo()
    take_in(ws, adopt(ws, edited))
    commit(ws, edited.label)
    write_report(ws.root)
    return discard(ws)


def take_turn(session: "Session", edited: Edited | None, text: str) -> None:
    request = adopt(session.ws, edited, text) if edited else Request(text)
    session.turn(_with_unreported_objects(session, request) if text else request, "chat", by_rule=not text)
    record = record_of(session.ws.root)
    if edited and not text and record.turn == len(session.trace.turns()):
        save_record(session.ws.root, record.replace(label=edited.label))


def drop_last_turn(session: "Session") -> None:
    is_kept = record_of(session.ws.root).turn == len(session.trace.turns())
    if is_kept or unfinished_turn(session.ws, session.trace.events):
        session.undo()


def _has_motion(ws: Workspace, edited: Edited) -> bool:
    """Whether there is a draft to make: of the arrows, or of what was planned in words or by hand."""
    plan = ws.latest(PlanVersion)
    return bool(arrows_of(edited) or (plan and (plan.edits.added or not all(one.arrow for one in plan.motions))))


def settle(session: "Session") -> None:
    """Forget edits that a turn has taken in. Those of a turn that failed stay, to be changed or tried again."""
    edited = waiting(session.ws)
    begun = edited and edited.turn and edited.turn <= len(session.trace.turns())
    if not edited or (begun and edited.turn != unfinished_turn(session.ws, session.trace.events)):
        discard(session.ws)


def resume(session: "Session") -> None:
    """The user has asked for it again, so a limit that stopped the turn is granted once more."""
    events, settings = session.trace.this_turn(), session.settings
    spent, steps = budgeted(events), sum(isinstance(event, Decided) for event in events)
    limits: dict[str, float] = {"max_steps": steps + settings.max_steps}
    if spent >= settings.budget:
        limits["budget"] = spent + settings.budget
    session.settings = settings.model_copy(update=limits)
    session.resume()


def undo(session: "Session") -> None:
    edited = waiting(session.ws)
    never_begun = edited and edited.turn and edited.turn > len(session.trace.turns())
    if not never_begun and not session.undo():
        raise InputError("There is nothing to undo.")


def redo(session: "Session") -> None:
    if not session.redo():
        raise InputError("There is nothing to redo.")


def repair(session: "Session") -> None:
    ws = session.ws
    recover_from_copies(ws)
    if frame := ws.latest(Keyframe):
        if frame.source and ws.path(frame.source).is_file():
            # Named by their content, its images come back under their names.
            store_keyframe_images(ws, photo_of(ws, frame), frame.size, frame.shown)
        if not all(ws.path(file).is_file() for file in frame.files.values()):
            raise InputError("The run's photo is missing, and it has no copy. Start a new run from the photo.")
    refined = ws.current(Refined)
    redraw_missing(ws)
    if ws.latest(PlanVersion):
        session.redraw()
    if refined and not ws.current(Refined):
        raise InputError("The refined video's file is missing, and the run has no copy. The draft is shown instead.")


def in_words(error: Exception) -> str:
    match error:
        case FileNotFoundError(filename=str(name)):
            return f"The run's file {Path(name).name} is missing."
        case OSError(strerror=str(cause)):
            return f"A file of the run cannot be used: {cause}."
    return str(error)


def _with_unreported_objects(session: "Session", request: Request) -> Request:
    """A director knows only the masks that a tool has reported."""
    masks = session.ws.current(Masks)
    if not masks or any(isinstance(event, ToolCalled) and event.artifact == masks.id for event in session.trace.events):
        return request
    return replace(request, objects=[*unedited(session.ws).masks.prompts.values()])


def videos_in(turns: list[Turn]) -> dict[str, tuple[Turn, Step]]:
    """Each draft and refined video that the run has made, by its id, the oldest first."""
    return {step.video: (turn, step) for turn in turns for step in turn.steps if step.video}


def version_with(record: Record, video_id: str) -> Version | None:
    """The first that had it. None for an attempt that was not kept."""
    return next(
        (one for one in (*record.past, record, *reversed(record.future)) if video_id in one.slots.values()), None
    )


def bring_back(session: "Session", video: str) -> None:
    """Make that video the run's again, as a new version. Whoever chooses one that failed a check accepts its faults."""
    ws = session.ws
    trace = session.trace
    adopt_edited_plan(ws, trace)
    if not (made := videos_in(turns_of(trace.events)).get(video)):
        raise InputError(f"This run has no video {video!r}.")
    lineage = ws.lineage(take := ws.get(video, Video))
    if not ws.path(take.video).is_file():
        raise InputError(f"The file of {video} has been deleted, so it cannot be brought back.")
    if unfinished_turn(ws, trace.events):
        session.undo()
    followed = {name: value for artifact in lineage for name, value in artifact.options.items()}
    version = version_with(record_of(ws.root), video)
    ws.options = version.options if version else (made[0].request.options or ws.options).model_copy(update=followed)
    ws.slots = (version.slots if version else {}) | {artifact.slot: artifact.id for artifact in lineage}
    if ws.slots.get("refined") != video:
        ws.slots.pop("refined", None)
    ws.accepted = [*{*ws.accepted, *(check.artifact for check in failures(ws.checks(lineage)) if check.artifact)}]
    commit(ws, f"Bring back {video}")
    trace.emit(Noted(text=f"{video} was brought back."))
    write_report(ws.root)
