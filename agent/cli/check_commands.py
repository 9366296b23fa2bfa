"""`check`: measure a video, made anywhere, against a run's plan."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from .shared import AsJson, RunFolder, reported

if TYPE_CHECKING:
    from ...tools.checks.video.report import VideoReport
    from ..report.terminal import Terminal

SUMMARIES = {
    "passed": ("Passed: the video follows the plan.", "green"),
    "failed": ("Failed: the video does not follow the plan.", "red"),
    "unchecked": ("Unchecked: no fault was found, but not everything could be measured.", "yellow"),
}


def check(
    run: RunFolder,
    video: Annotated[Path, Argument(help="A video of any size and frame rate.")],
    pictures: Annotated[
        Path | None, Option(help="Where to save a picture of each fault. Default: a temporary folder.", metavar="DIR")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure a video against a run's plan. Exits 3 if it fails. The run is left as it is."""
    with reported(as_json) as terminal:
        from ..api import checking

        report = checking.check(run, video, pictures)
        terminal.exit_code = 3 if report.status == "failed" else 0
        if as_json:
            given = {"run": str(run.absolute()), "video": str(video.absolute()), "exit_code": terminal.exit_code}
            print(json.dumps(_as_data(report) | given))
        else:
            _show(terminal, report)


def _as_data(report: "VideoReport") -> dict[str, object]:
    from ...tools.checks.video.measure import tracks_of

    return {
        "status": report.status,
        "summary": SUMMARIES[report.status][0],
        "findings": [check.model_dump() for check in report.checks if check.status != "passed"],
        "passed": [check.model_dump() for check in report.checks if check.status == "passed"],
        "track_error": report.track_error,
        "coverage": report.coverage,
        "drift": report.drift,
        "tracks": tracks_of(report),
        "cost": 0.0,
    }


def _show(terminal: "Terminal", report: "VideoReport") -> None:
    from ..report.terminal import quoted

    for check in report.checks:
        terminal.say(str(check), SUMMARIES[check.status][1])
        if check.picture:
            terminal.say(f"  See {quoted(Path(check.picture))}")
    terminal.say(SUMMARIES[report.status][0], "bold")


COMMANDS = [check]
