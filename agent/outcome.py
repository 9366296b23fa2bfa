"""How a turn ended."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ..tools.verdict import Check
from ..tools.workspace import Artifact, Workspace


class Finding(Check):
    artifact: str | None = None


class Outcome(BaseModel):
    status: Literal["refined", "draft", "failed"]
    run: Path
    video: Path | None
    findings: list[Finding] = []
    """Every check that failed or could not be made."""
    cost: float | None = 0.0
    """US dollars spent in this turn; None when not known."""
    summary: str = ""
    why_draft: str | None = None
    refinable: bool = False
    """Whether a GPU machine could finish this draft."""
    exit_code: int = 0


class Interrupted(KeyboardInterrupt):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def best_video(ws: Workspace) -> Artifact | None:
    return ws.current("refined") or ws.current("draft")


def outcome_of(ws: Workspace, summary: str, exit_code: int = 0, judged: bool = True) -> Outcome:
    """Judge the workspace. `exit_code` is non-zero if the turn was cut short. If `judged`, a failed check fails it."""
    video = best_video(ws)
    findings = [
        Finding(artifact=artifact.id, **check.model_dump())
        for artifact in (ws.lineage(video) if video else ws.all_current())
        for check in ws.verdict(artifact.id) or []
        if check.status != "passed"
    ]
    exit_code = exit_code or (3 if judged and video and ws.faults(video) else 0)
    return Outcome(
        status="failed" if exit_code or not video else "refined" if video.kind == "refined" else "draft",
        run=ws.root,
        video=ws.root / "video.mp4" if video else None,
        findings=findings,
        summary=summary,
        exit_code=exit_code,
    )
