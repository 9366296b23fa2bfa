"""`results.csv`: one line for each row of the sheet, read from the run folders."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path

from ...tools.errors import InputError
from ..record.trace import Decided, Event, Reviewed, ToolCalled, last_outcome, read_trace, total_cost
from .sheets import write_sheet

NAME = "results.csv"


@dataclass(frozen=True)
class RowResult:
    row: int
    prompt: str
    image: str
    arrows: str
    status: str = "waiting"
    """`refined`, `draft` or `failed`; `waiting` until the row's turn has come."""
    run: str = ""
    video: str = ""
    seconds: float | None = None
    cost: float | None = None
    exit_code: int | None = None
    message: str = ""


HEADER = [column.name for column in fields(RowResult)]


def updated(result: RowResult, folder: Path, fault: str) -> RowResult:
    try:
        events = read_trace(folder)
    except InputError as error:
        events, fault = [], str(error)
    if events:
        video = f"{folder.name}/video.mp4" if (folder / "video.mp4").exists() else ""
        result = replace(result, run=folder.name, video=video, seconds=seconds_of(events), cost=total_cost(events))
    if fault or not (outcome := last_outcome(events)):
        return replace(result, status="failed", exit_code=1, message=fault or result.message)
    failed = [f"{finding.artifact}: {finding}" for finding in outcome.findings if finding.status == "failed"]
    message = " ".join([outcome.summary, *failed]) if outcome.exit_code else ""
    return replace(result, status=outcome.status, exit_code=outcome.exit_code, message=message)


def seconds_of(events: Iterable[Event]) -> float:
    """Time spent at work, without the pauses between one sitting and the next."""
    return round(sum(event.seconds for event in events if isinstance(event, Decided | ToolCalled | Reviewed)), 2)


def check_ours(out: Path, sheet: Path) -> None:
    path = out / NAME
    if path.is_file() and (path.samefile(sheet) or ",".join(HEADER).encode() not in path.read_bytes()[:200]):
        raise InputError(f"{path} is there already, and would be overwritten. Move it, or choose another folder.")


def write_results(out: Path, results: Iterable[RowResult]) -> None:
    write_sheet(out / NAME, HEADER, (astuple(result) for result in results))
