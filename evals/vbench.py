"""VBench, through its own command. It pins an old transformers, so it lives in an environment of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from ..tools.errors import InputError, PhyrprError
from .clips import Entry, clips_in, trials_in

QUALITY = ["aesthetic_quality", "imaging_quality"]
TEMPORAL = ["subject_consistency", "background_consistency", "motion_smoothness", "temporal_flickering"]


def find_vbench(command: str) -> Path:
    if not (found := shutil.which(command)):
        raise InputError(f"{command} is not a program. Install vbench in an environment of its own, and give its path.")
    return Path(found).absolute()


def score_with_vbench(out: Path, program: Path) -> None:
    """Add the scores that the videos still lack, from 0 to 100."""
    for dimension in QUALITY + TEMPORAL:
        clips = [pair for folder in trials_in(out) for pair in clips_in(folder) if dimension not in pair[1].vbench]
        scores = _scores([entry for entry, _ in clips], dimension, program) if clips else {}
        for number, (entry, clip) in enumerate(clips):
            if number in scores:
                clip.vbench[dimension] = scores[number] * (1 if dimension == "imaging_quality" else 100)
                entry.save(clip)


def _scores(entries: list[Entry], dimension: str, program: Path) -> dict[int, float]:
    with TemporaryDirectory() as scratch:
        # VBench passes its paths through a shell, so it gets none of the user's choosing.
        Path(scratch, "videos").mkdir()
        for number, entry in enumerate(entries):
            shutil.copyfile(entry.video, Path(scratch, "videos", f"{number}.mp4"))
        arguments = ["--videos_path", "videos", "--dimension", dimension, "--mode=custom_input", "--output_path", "out"]
        # It also starts whichever `python` comes first, which must be its own.
        environment = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
        done = subprocess.run([program, "evaluate", *arguments], cwd=scratch, env=environment, capture_output=True)
        try:
            (results,) = Path(scratch, "out").glob("*_eval_results.json")
            videos = json.loads(results.read_bytes())[dimension][1]
            return {int(Path(video["video_path"]).stem): float(video["video_results"]) for video in videos}
        except (ValueError, LookupError, TypeError):
            said = "\n".join(done.stderr.decode(errors="replace").splitlines()[-20:])
            raise PhyrprError(f"VBench gave no scores for {dimension}. It said:\n{said}") from None
