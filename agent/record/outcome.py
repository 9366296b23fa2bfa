"""How a turn came out: its video, its findings and its cost."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from ...tools.checks.findings import Remedy, remedy_for
from ...tools.motion.base import Model
from ...tools.workspace.accessors import arrows_of
from ...tools.workspace.artifacts import Draft, EventRecord, PlanVersion, Refined, Video
from ...tools.workspace.store import Workspace, is_copy
from ...tools.workspace.verdict import Check, EventTime, adherence_of


class Finding(Check):
    remedy: Remedy | None = None
    """What a person can do about it. Each interface puts that into its own words, as the advice."""


class Outcome(Model):
    status: Literal["refined", "draft", "failed"]
    run: Path
    video: Path | None
    attempt: Path | None = None
    """A video that this turn made, and that was not good enough to become `video`."""
    rolled_back: bool = False
    """Whether the turn failed, and left the run as it was."""
    resumable: bool = False
    """Whether something cut the turn short that a resume may get past."""
    findings: list[Finding] = []
    """Every check that failed or could not be made."""
    events: list[EventRecord] = []
    """What the plan should make happen: when each does, or why it does not."""
    adherence: float | None = None
    """How well the refined video or attempt does what was asked, from 0 to 1."""
    video_events: list[EventTime] = []
    """When the plan and that video have each event."""
    cost: float | None = 0.0
    """US dollars spent in this turn; None when not known."""
    total_cost: float | None = 0.0
    """The same over all of the run's turns."""
    attempts: int = 0
    """How often this turn refined the draft."""
    refining_seconds: float = 0.0
    """What those took in all."""
    summary: str = ""
    why_draft: str | None = None
    refinable: bool = False
    """Whether a GPU machine could finish this draft."""
    exit_code: int = 0

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "failed"]


class Interrupted(KeyboardInterrupt):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def best_video(ws: Workspace) -> Video | None:
    """The last draft, even if a change is waiting to be drawn; or its refined video, unless that failed a check."""
    draft = ws.latest(Draft)
    refined = ws.latest(Refined)
    return refined if draft and refined and draft.id in refined.inputs.values() and not ws.faults(refined) else draft


def outcome_of(ws: Workspace, summary: str, exit_code: int = 0, inherited: Collection[str] = ()) -> Outcome:
    """Judge the workspace. A refined video that failed counts against it, unless it is among the `inherited` ids."""
    video = best_video(ws)
    refined = ws.current(Refined)
    judged = refined if refined and (refined == video or refined.id not in inherited) else ws.current(Draft)
    exit_code = exit_code or (3 if judged and ws.faults(judged) else 0)
    note = adherence_of(ws.checks([judged] if judged else []))
    checks = ws.checks(ws.lineage(judged) if judged else ws.all_current())
    return Outcome(
        status="failed" if exit_code or not video else "refined" if isinstance(video, Refined) else "draft",
        run=ws.root,
        video=video and place_of(ws, video),
        findings=[_finding(ws, check) for check in checks if check.status != "passed"],
        events=plan.events if (plan := ws.current(PlanVersion)) else [],
        adherence=note.score if note else None,
        video_events=note.events if note else [],
        summary=summary,
        exit_code=exit_code,
    )


def _finding(ws: Workspace, check: Check) -> Finding:
    remedy = remedy_for(check)
    checked = ws.get(check.artifact or "")
    if isinstance(checked, PlanVersion) and checked.edited_by_hand:
        remedy = None  # Its advice names the fields of plan.json already.
    elif remedy in ("mask", "pivot", "retime", "change_path") and not arrows_of(ws):
        remedy = "reword"
    return Finding(**dict(check), remedy=remedy)


def place_of(ws: Workspace, video: Video) -> Path:
    """`video.mp4`, unless the user has put a file of their own there."""
    return ws.root / ("video.mp4" if is_copy(ws.root / "video.mp4", video.video) else video.video)
