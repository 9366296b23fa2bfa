"""What the studio does with an open session."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...tools.errors import InputError
from ...tools.workspace.artifacts import Keyframe, Masks, PlanVersion, Refined
from ..framing import restore_images
from ..record.history import adopt_edited_plan, commit, recover_from_copies, unfinished_turn
from ..record.run_folder import record_of, save_record
from ..record.trace import Decided, ToolCalled
from ..report.page import write_report
from ..request import Request, take_in
from ..rerender import redraw_missing
from .intake import has_motion, staged
from .sketch import save, sketch_in, waiting

if TYPE_CHECKING:
    from ..session import Session


def take_in_marks(session: "Session", lock: AbstractContextManager, text: str) -> None:
    """Make the waiting marks a version of the run: by a turn, if there are words or there is a motion to draw."""
    ws, number = session.ws, len(session.trace.turns()) + 1
    adopt_edited_plan(ws, session.trace)
    with lock:
        if not (sketch := waiting(ws)):
            if not text:
                return
        elif text or has_motion(ws, sketch):
            save(ws, sketch.model_copy(update={"turn": number}))
        else:
            if unfinished_turn(ws, session.trace):
                session.undo()
            take_in(ws, staged(ws, sketch))
            commit(ws, sketch.label)
            write_report(ws.root)
            return save(ws, None)
    request = staged(ws, sketch, text) if sketch else Request(text)
    session.turn(_introducing_objects(session, request) if text else request, "chat", by_rule=not text)
    if sketch and not text and (record := record_of(ws.root)).turn == number:
        save_record(ws.root, record.model_copy(update={"label": sketch.label}))


def settle(session: "Session") -> None:
    """Forget marks that a turn has taken in. Those of a turn that failed stay, to be changed or tried again."""
    sketch = waiting(session.ws)
    begun = sketch and sketch.turn and sketch.turn <= len(session.trace.turns())
    if not sketch or (begun and sketch.turn != unfinished_turn(session.ws, session.trace)):
        save(session.ws, None)


def resume(session: "Session") -> None:
    """The user has asked for it again, so a limit that stopped the turn is granted once more."""
    from ..llm.prices import budgeted

    events, settings = session.trace.this_turn(), session.settings
    spent, steps = budgeted(events), sum(isinstance(event, Decided) for event in events)
    limits: dict[str, float] = {"max_steps": steps + settings.max_steps}
    if spent >= settings.budget:
        limits["budget"] = spent + settings.budget
    session.settings = settings.model_copy(update=limits)
    session.resume()


def undo(session: "Session") -> None:
    sketch = waiting(session.ws)
    never_begun = sketch and sketch.turn and sketch.turn > len(session.trace.turns())
    if not never_begun and not session.undo():
        raise InputError("There is nothing to undo.")


def redo(session: "Session") -> None:
    if not session.redo():
        raise InputError("There is nothing to redo.")


def repair(session: "Session") -> None:
    ws = session.ws
    recover_from_copies(ws)
    if frame := ws.latest(Keyframe):
        restore_images(ws, frame)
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


def _introducing_objects(session: "Session", request: Request) -> Request:
    """A director knows only the masks that a tool has reported."""
    masks = session.ws.current(Masks)
    if not masks or any(isinstance(event, ToolCalled) and event.artifact == masks.id for event in session.trace.events):
        return request
    return replace(request, objects=[marked.target for marked in sketch_in(session.ws).objects])
