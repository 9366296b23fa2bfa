"""Scoring a scenario's videos: by its rules, against the plan, by a model as the judge, and by others.

The others are VBench, through its own command; Physics-IQ, which takes submissions; and a blind user study.
"""

import hashlib
import json
import math
import os
import random
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import BaseModel, Field

from ..agent.batch.jobs import Hooks, Work
from ..agent.batch.sheets import SheetLine, read_sheet, write_sheet
from ..agent.llm.clients import image_block, text_block
from ..agent.record.run_folder import open_run
from ..agent.settings import Settings
from ..prompts import prompt
from ..tools.checks.video.report import check_video
from ..tools.errors import InputError, PhyrprError
from ..tools.motion import solve
from ..tools.workspace.accessors import plan_of
from ..tools.workspace.artifacts import Keyframe, PlanVersion
from ..tools.workspace.files import inside, write_whole
from ..tools.workspace.options import frame_count
from ..tools.workspace.store import Workspace
from .clips import RUN, Entry, Trial, clips_in, first_frame, page, read_record, resampled, trials_in
from .methods import Contender, ask, model_for, own_clips
from .scenarios import Scenario
from .scenarios.rules import apply_rules, track_colours

if TYPE_CHECKING:
    from ..agent.llm.clients import Model

QUALITY = ["aesthetic_quality", "imaging_quality"]
TEMPORAL = ["subject_consistency", "background_consistency", "motion_smoothness", "temporal_flickering"]
IQ_SECONDS, IQ_FPS = 5, 16
IQ_FOLDER = "physics-iq"
SCALES = ["text_alignment", "physical_plausibility", "visual_quality"]
Score = Annotated[int, Field(ge=1, le=5)]
STUDY, RATINGS, KEY = "study", "ratings", "study-key.json"


def measuring_left(scenario: Scenario, methods: Collection[str], folder: Path) -> Work | None:
    for name, clip, video in own_clips(folder):
        entry = Entry(folder, name)
        if name in methods and not (entry.clip() and entry.video.read_bytes() == video.read_bytes()):
            entry.save(clip, video)
    return None if all(clip.measured for _, clip in clips_in(folder)) else partial(_measure, scenario)


def _measure(scenario: Scenario, folder: Path, hooks: Hooks) -> None:
    for entry, clip in clips_in(folder):
        if clip.measured:
            continue
        if scenario.checks:
            clip.checks = apply_rules(scenario.checks, track_colours(scenario.scene, scenario.things, entry.video))
        if clip.run and (plan := (ws := open_run(inside(folder, clip.run))).current(PlanVersion)):
            report = check_video(solve(plan_of(ws, plan)), ws.root, entry.video)
            clip.track_error = report.track_error
            clip.followed = report.coverage
            clip.drift = report.drift
        clip.measured = True
        entry.save(clip)


class Verdict(BaseModel):
    seen: str = Field(description="What happens in the video, and its faults")
    physical_plausibility: Score
    trajectory_compliance: Score
    temporal_consistency: Score
    semantic_alignment: Score


def judging_left(judge_id: str, settings: Settings, folder: Path) -> Work | None:
    done = all(clip.judge == judge_id for _, clip in clips_in(folder))
    return None if done else partial(_judge, judge_id, settings)


def _judge(judge_id: str, settings: Settings, folder: Path, hooks: Hooks) -> None:
    from langchain_core.utils.json import parse_json_markdown

    model = model_for("judge", judge_id, settings, folder, hooks)
    for entry, clip in clips_in(folder):
        if clip.judge == judge_id:
            continue
        answer = _answer_of(model, folder, entry.video)
        try:
            verdict = Verdict.model_validate(parse_json_markdown(answer, parser=json.loads))
            clip.verdict = verdict.model_dump(exclude={"seen"})
            clip.reason = verdict.seen
        except ValueError:
            clip.verdict = None
            clip.reason = answer
        clip.judge = model.id
        entry.save(clip)


def _answer_of(model: "Model", folder: Path, video: Path) -> str:
    """The request holds nothing but the scenario and the video. Two methods with one video get one verdict."""
    from ..agent.llm.errors import BlockedError
    from ..agent.review import video_blocks

    ws = Workspace(folder)
    trial = Trial.model_validate_json((folder / "trial.json").read_bytes())
    scenario = trial.scenario
    schema = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": Verdict.model_json_schema()}}
    question = prompt("judge", request=scenario.prompt, expect=scenario.expect, arrows=scenario.arrows)
    scene = [image_block(first_frame(folder), "image/png")] if scenario.arrows else []
    shown = video_blocks(model, ws, video.relative_to(folder).as_posix(), trial.options.fps)
    content = [*scene, *shown, text_block(question)]
    try:
        return ws.cached(["judge", model.id, content], lambda: ask(model, content, response_format=schema))
    except BlockedError as refusal:
        return str(refusal)


def find_vbench(command: str) -> Path:
    if not (found := shutil.which(command)):
        raise InputError(f"{command} is not a program. Install vbench in an environment of its own, and give its path.")
    return Path(found).absolute()


def score_with_vbench(out: Path, program: Path) -> None:
    """Add the scores that the videos still lack, from 0 to 100."""
    for dimension in QUALITY + TEMPORAL:
        clips = [pair for folder in trials_in(out) for pair in clips_in(folder) if dimension not in pair[1].vbench]
        scores = _vbench_scores([entry for entry, _ in clips], dimension, program) if clips else {}
        for number, (entry, clip) in enumerate(clips):
            if number in scores:
                clip.vbench[dimension] = scores[number] * (1 if dimension == "imaging_quality" else 100)
                entry.save(clip)


def _vbench_scores(entries: list[Entry], dimension: str, program: Path) -> dict[int, float]:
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


def write_submissions(out: Path) -> Counter[str]:
    """A folder for each method, of videos exactly five seconds long. Returns how many each holds."""
    # The given image is the last frame before the scored five seconds, so it is left out.
    times = np.arange(1, IQ_SECONDS * IQ_FPS + 1) / IQ_FPS
    written = Counter[str]()
    for folder, trial in trials_in(out).items():
        for entry, _ in clips_in(folder) if trial.scenario.submission else ():
            target = out / IQ_FOLDER / entry.method / str(trial.scenario.submission)
            if not target.exists() or target.stat().st_mtime < entry.video.stat().st_mtime:
                write_whole(target, resampled(entry.video, times, IQ_FPS))
            written[entry.method] += 1
    return written


class Shown(BaseModel):
    scenario: str
    methods: list[str]
    """More than one where their videos are the same."""


class Key(BaseModel):
    clips: list[Shown]
    """In the order of their numbers, from 1."""


def make_study(out: Path, methods: Sequence[Contender]) -> int:
    """Write the folder that raters get. The key stays outside it. Returns the number of clips."""
    if (out / KEY).exists():
        raise InputError(f"{out} has a study, whose ratings need its numbers. To begin again, move {KEY} away.")
    if any((out / RATINGS).glob("*.csv")):
        raise InputError(f"{out / RATINGS} holds the ratings of an earlier study. Move them away first.")
    trials = trials_in(out)
    names = {method.name for method in methods}
    alike = defaultdict(list)
    for entry, _ in (pair for folder in trials for pair in clips_in(folder) if pair[0].method in names):
        alike[entry.folder, hashlib.sha256(entry.video.read_bytes()).digest()].append(entry)
    if not (groups := list(alike.values())):
        raise InputError(f"{out} has no videos of {', '.join(sorted(names))}. Choose others with --method.")
    random.SystemRandom().shuffle(groups)
    items = []
    for number, (entry, *_) in enumerate(groups, 1):
        trial = trials[entry.folder]
        first = open_run(entry.folder / RUN).latest(Keyframe)
        # One size, rate and length for all, since any of them could give a method away.
        fps = trial.options.fps
        size = first and first.size
        times = np.arange(frame_count(trial.options.seconds, fps)) / fps
        write_whole(out / STUDY / f"{number}.mp4", resampled(entry.video, times, fps, size))
        if trial.scenario.arrows:
            write_whole(out / STUDY / f"{number}.png", first_frame(entry.folder))
        items.append((number, trial.scenario))
    write_whole(out / STUDY / "index.html", page("study.html", items=items))
    rows = [[number, scenario.prompt, "", "", ""] for number, scenario in items]
    write_sheet(out / STUDY / "sheet.csv", ["clip", "prompt", *SCALES], rows)
    (out / RATINGS).mkdir(exist_ok=True)
    shown = [Shown(scenario=group[0].folder.name, methods=[entry.method for entry in group]) for group in groups]
    write_whole(out / KEY, Key(clips=shown).model_dump_json(indent=1))
    return len(groups)


def read_ratings(out: Path) -> tuple[dict[tuple[str, str], dict[str, float]], int]:
    """The mean rating on each scale, by scenario and method; and the number of raters."""
    if not (key := read_record(out / KEY, Key)):
        return {}, 0
    given = defaultdict(lambda: defaultdict(list))
    raters = set()
    for path in sorted(path for path in (out / RATINGS).glob("*") if path.suffix.lower() == ".csv"):
        if path.name.startswith("."):
            continue
        lines = read_sheet(path, ["clip", *SCALES])
        rated = set()
        if missing := [name for name in ["clip", *SCALES] if lines and name not in lines[0].cells]:
            raise InputError(f"{path} has no column {missing[0]}. Keep the header of sheet.csv.")
        for line in lines:
            number = _number(path, line, "clip", len(key.clips))
            if number in rated or not number.is_integer() or line.surplus:
                raise InputError(f"{path}, line {line.number}: give each clip one line, with one cell for each scale.")
            rated.add(number)
            shown = key.clips[int(number) - 1]
            for scale in (scale for scale in SCALES if line.cells[scale]):
                raters.add(path)
                for method in shown.methods:
                    given[shown.scenario, method][scale].append(_number(path, line, scale, 10))
    means = {clip: {scale: float(np.mean(each)) for scale, each in scales.items()} for clip, scales in given.items()}
    return means, len(raters)


def _number(path: Path, line: SheetLine, column: str, most: int) -> float:
    try:
        value = float(line.cells[column].removesuffix(".mp4").replace(",", "."))
    except ValueError:
        value = math.nan
    if not 1 <= value <= most:
        raise InputError(f"{path}, line {line.number}: {column} is {line.cells[column]!r}. Give 1 to {most}.")
    return value
