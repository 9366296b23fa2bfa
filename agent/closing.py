"""Leaving a run folder up to date: its copies, its trace and its report."""

from pathlib import Path

from ..tools.workspace import Workspace
from .outcome import Outcome
from .report import write_report
from .run_folder import publish
from .trace import Trace, TurnEnded


def close_turn(ws: Workspace, trace: Trace, outcome: Outcome) -> None:
    publish(ws)
    relative = {"run": Path(), "video": outcome.video and Path(outcome.video.name)}
    trace.emit(TurnEnded(outcome=outcome.model_copy(update=relative)))
    write_report(ws.root)
