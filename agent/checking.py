"""Measuring videos, made anywhere, against a run's plan. The run is left as it is."""

import hashlib
import json
import re
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..tools.checks.video.refined import tracks_of
from ..tools.checks.video.report import VideoReport, check_video
from ..tools.errors import InputError, PhyrprError
from ..tools.motion import read_plan, solve
from ..tools.refiners.exports import FRAMES
from ..tools.vision.segmentation.networks import HEX, cache_folder
from ..tools.workspace.files import unused_name, write_whole
from ..tools.workspace.options import Options, frame_count
from ..tools.workspace.verdict import adherence_text
from .record.run_folder import record_of
from .settings import load_settings
from .wording import quoted

if TYPE_CHECKING:
    from .terminal import Terminal

SUMMARIES = {
    "passed": ("Passed: the video follows the plan.", "green"),
    "failed": ("Failed: the video does not follow the plan.", "red"),
    "unchecked": ("Unchecked: no fault was found, but not everything could be measured.", "yellow"),
}
EXIT_CODES = {"passed": 0, "failed": 3, "unchecked": 4}
LONGEST_STEM = 50
KEPT_SECONDS = 7 * 24 * 3600


def check(
    run: str | Path, video: str | Path, pictures: str | Path | None = None, *, strict: bool = False
) -> VideoReport:
    """Measure `video` against the run's `plan.json`.

    Each fault's image goes in `pictures`, with a copy of the video that shows the paths; or in the cache, for a week.
    `strict` holds every object to its planned place and time, even one that moves by itself.
    """
    return rank(run, [video], pictures, strict=strict)[0]


def rank(
    run: str | Path, videos: Iterable[str | Path], pictures: str | Path | None = None, *, strict: bool = False
) -> list[VideoReport]:
    """As `check`, for several videos. The best comes first."""
    run = Path(run)
    files = list(dict.fromkeys(map(Path, videos)))
    if not (run / "plan.json").is_file():
        raise InputError(f"{run} has no plan.json. Give a run folder that has a draft, and then the video.")
    if missing := next((file for file in files if not file.is_file()), None):
        raise InputError(f"There is no video file {missing}.")
    if pictures and Path(pictures).is_file():
        raise InputError(f"{pictures} is a file. Give a folder for the pictures.")
    solution = solve(read_plan((run / "plan.json").read_bytes()))
    options = record_of(run).options if (run / "run.json").exists() else Options()
    measure = partial(
        check_video,
        frame_counts=(frame_count(solution.plan.seconds, options.fps), FRAMES),
        segmenter=load_settings().segmenter,
        draw_paths=bool(pictures),
        strict=strict,
    )
    keep = partial(_saved, Path(pictures).absolute()) if pictures else _cached
    reports = [measure(solution, run, file, partial(keep, _stem_of(file, files))) for file in files]
    return sorted(reports, key=lambda report: report.rank)


def _stem_of(video: Path, videos: list[Path]) -> str:
    """What its images are named for: its stem, or the end of its path that tells it from those of the same stem."""
    alike = [file.absolute() for file in videos if file.stem == video.stem]
    parents = video.absolute().parents
    shared = next((one for one in parents if all(file.is_relative_to(one) for file in alike)), parents[-1])
    name = re.sub(r"\W+", "-", str(video.absolute().relative_to(shared))) if alike[1:] else video.stem
    return name[-LONGEST_STEM:]


def _saved(folder: Path, stem: str, content: bytes, name: str) -> str:
    path = folder / f"{stem}-{name}"
    if not (path.is_file() and path.read_bytes() == content):
        path = unused_name(path)
        write_whole(path, content)
    return str(path)


def _cached(stem: str, content: bytes, name: str) -> str:
    """Named by its content, so that a repeated check adds nothing, and no other check can take its place."""
    path = cache_folder("checks").absolute() / f"{stem}-{hashlib.sha256(content).hexdigest()[:12]}-{name}"
    try:
        write_whole(path, content)
    except (OSError, PhyrprError):
        return _saved(Path(tempfile.mkdtemp(prefix="phyrpr-check-")), stem, content, name)
    for old in path.parent.glob(f"*-{HEX * 12}-*.jpg"):
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - KEPT_SECONDS:
                old.unlink()
    return str(path)


def show_reports(terminal: "Terminal", run: Path, reports: list[VideoReport]) -> None:
    """They are ranked, and the best gives the exit code."""
    best = reports[0]
    terminal.exit_code = EXIT_CODES[best.status]
    if terminal.as_json:
        ranking = [_as_data(report) for report in reports]
        given = {"run": str(run.absolute()), "cost": 0.0, "exit_code": terminal.exit_code}
        return print(json.dumps(ranking[0] | given | ({"ranking": ranking} if len(reports) > 1 else {})))
    if len(reports) == 1:
        return _show(terminal, best)
    for place, report in enumerate(reports, 1):
        terminal.say(f"{place}. {quoted(report.video)}", "bold")
        _show(terminal, report)
        terminal.say("")
    verdict = "The best is" if best.status == "passed" else "None passed. The nearest is"
    terminal.say(f"{verdict} {quoted(best.video)}", "bold")


def _as_data(report: VideoReport) -> dict[str, object]:
    return {
        "status": report.status,
        "summary": SUMMARIES[report.status][0],
        "findings": [check.model_dump() for check in report.findings],
        "adherence": report.adherence,
        "events": [event.model_dump() for event in report.events],
        "passed": [check.model_dump() for check in report.checks if check.status == "passed"],
        "track_error": report.track_error,
        "coverage": report.coverage,
        "drift": report.drift,
        "tracks": tracks_of(report),
        "video": str(report.video.absolute()),
        "with_paths": report.with_paths,
    }


def _show(terminal: "Terminal", report: VideoReport) -> None:
    for check in report.checks:
        terminal.say(str(check), SUMMARIES[check.status][1])
        if check.picture:
            terminal.say(f"  See {quoted(Path(check.picture))}")
    terminal.say(adherence_text(report.adherence, report.events))
    if report.with_paths:
        terminal.say(f"The paths are drawn in {quoted(Path(report.with_paths))}")
    terminal.say(SUMMARIES[report.status][0], "bold")
