"""Measuring videos, made anywhere, against a run's plan. The run is left as it is."""

import hashlib
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...tools.checks.video.report import VideoReport, check_video
from ...tools.errors import InputError, PhyrprError
from ...tools.motion import read_plan, solve
from ...tools.refiners.exports import FRAMES
from ...tools.vision.segmentation.feature_cache import HEX, cache_folder
from ...tools.workspace.files import unused_name, write_whole
from ...tools.workspace.options import Options, frame_count
from ..record.run_folder import record_of
from ..settings import load_settings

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
    stems = Counter(file.stem[:40] for file in files)
    reports = []
    for number, file in enumerate(files, 1):
        stem = file.stem[:40] if stems[file.stem[:40]] == 1 else f"{number}-{file.stem[:40]}"
        reports.append(measure(solution, run, file, partial(keep, stem)))
    return sorted(reports, key=lambda report: report.rank)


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
