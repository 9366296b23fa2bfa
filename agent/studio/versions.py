"""Every video that a run has made, kept or not, and bringing one back."""

from dataclasses import dataclass

from ...tools.errors import InputError
from ...tools.workspace.artifacts import Video
from ...tools.workspace.options import Options
from ...tools.workspace.store import Workspace
from ...tools.workspace.verdict import failures
from ..record.history import adopt_edited_plan, commit, undo, unfinished_turn
from ..record.run_folder import Version, record_of
from ..record.trace import Event, Noted, ToolCalled, Trace, TurnStarted
from ..report.page import write_report


@dataclass(frozen=True)
class Take:
    """A draft or a refined video, with the change that it was made for."""

    id: str
    label: str
    at: float
    options: Options | None
    version: Version | None
    """The first version of the run that had it. None for an attempt that was not kept."""


def takes_of(ws: Workspace, events: list[Event]) -> list[Take]:
    """The newest first."""
    record, takes, turn = record_of(ws.root), {}, None
    versions = [*record.past, record, *reversed(record.future)]
    for event in events:
        if isinstance(event, TurnStarted):
            turn = event
        elif isinstance(event, ToolCalled) and event.artifact and "video" in event.files:
            version = next((version for version in versions if event.artifact in version.slots.values()), None)
            label = (version and version.label) or (turn.title if turn else "Render the plan")
            takes[event.artifact] = Take(event.artifact, label, event.at, turn and turn.options, version)
    return list(takes.values())[::-1]


def bring_back(ws: Workspace, trace: Trace, video_id: str) -> None:
    """Make that video the run's again, as a new version. Whoever chooses one that failed a check accepts its faults."""
    adopt_edited_plan(ws, trace)
    if not (take := next((take for take in takes_of(ws, trace.events) if take.id == video_id), None)):
        raise InputError(f"This run has no video {video_id!r}.")
    lineage = ws.lineage(video := ws.get(video_id, Video))
    if not ws.path(video.video).is_file():
        raise InputError(f"The file of {video_id} has been deleted, so it cannot be brought back.")
    if unfinished_turn(ws, trace):
        undo(ws, trace)
    followed = {name: value for artifact in lineage for name, value in artifact.options.items()}
    ws.options = take.version.options if take.version else (take.options or ws.options).model_copy(update=followed)
    ws.slots = (take.version.slots if take.version else {}) | {artifact.slot: artifact.id for artifact in lineage}
    if ws.slots.get("refined") != video_id:
        ws.slots.pop("refined", None)
    ws.accepted = [*{*ws.accepted, *(check.artifact for check in failures(ws.checks(lineage)) if check.artifact)}]
    commit(ws, f"Bring back {video_id}")
    trace.emit(Noted(text=f"{video_id} was brought back."))
    write_report(ws.root)
