"""Measuring a video, made anywhere, against a run's plan. No model is loaded, and the run is left as it is."""

import tempfile
from functools import cache
from pathlib import Path

from ...tools.checks.video.report import VideoReport, check_video
from ...tools.errors import InputError
from ...tools.motion import read_plan, solve
from ...tools.workspace.files import write_whole


def check(run: str | Path, video: str | Path, pictures: str | Path | None = None) -> VideoReport:
    """Measure `video` against the run's `plan.json`. Each fault's picture goes in `pictures`, or a temporary folder."""
    run, video = Path(run), Path(video)
    if not (run / "plan.json").is_file():
        raise InputError(f"{run} has no plan.json. Give a run folder that has a draft, and then the video.")
    if not video.is_file():
        raise InputError(f"There is no video file {video}.")
    if pictures and Path(pictures).is_file():
        raise InputError(f"{pictures} is a file. Give a folder for the pictures.")
    folder = cache(lambda: Path(pictures or tempfile.mkdtemp(prefix="phyrpr-check-")).absolute())

    def keep(content: bytes, name: str) -> str:
        write_whole(path := folder() / f"{video.stem[:40]}-{name}", content)
        return str(path)

    return check_video(solve(read_plan((run / "plan.json").read_bytes())), run, video, keep)
