"""Scoring a scenario's videos: by its rules, against the plan, and by a model as the judge."""

import json
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, Field

from ..agent.batch.jobs import Hooks, Work
from ..agent.llm.clients import image_block, text_block
from ..agent.record.run_folder import open_run
from ..agent.settings import Settings
from ..prompts import prompt
from ..tools.checks.video.report import check_video
from ..tools.motion import solve
from ..tools.workspace.accessors import plan_of
from ..tools.workspace.artifacts import PlanVersion
from ..tools.workspace.files import inside
from ..tools.workspace.store import Workspace
from .clips import ClipRecord, Entry, Trial, clips_in, first_frame
from .methods import ask, model_for, own_clips
from .scenarios.rules import apply_rules, watch
from .scenarios.scenario import Scenario

if TYPE_CHECKING:
    from ..agent.llm.clients import Model


def measuring_left(scenario: Scenario, methods: Collection[str], folder: Path) -> Work | None:
    for name, clip, video in own_clips(folder):
        entry = Entry(folder, name)
        if name in methods and not (entry.clip() and entry.video.read_bytes() == video.read_bytes()):
            entry.save(clip, video)
    return None if all(clip.measured for _, clip in clips_in(folder)) else partial(_measure_all, scenario)


def judging_left(judge_id: str, settings: Settings, folder: Path) -> Work | None:
    done = all(clip.judge == judge_id for _, clip in clips_in(folder))
    return None if done else partial(_judge_all, judge_id, settings)


def _measure_all(scenario: Scenario, folder: Path, hooks: Hooks) -> None:
    for entry, clip in clips_in(folder):
        if not clip.measured:
            _measure(scenario, entry, clip)
            entry.save(clip)


def _measure(scenario: Scenario, entry: Entry, clip: ClipRecord) -> None:
    clip.measured = True
    if scenario.checks:
        clip.checks = apply_rules(scenario.checks, watch(scenario, entry.video))
    if clip.run and (plan := (ws := open_run(inside(entry.folder, clip.run))).current(PlanVersion)):
        report = check_video(solve(plan_of(ws, plan)), ws.root, entry.video)
        clip.track_error = report.track_error
        clip.followed = report.coverage
        clip.drift = report.drift


def _judge_all(judge_id: str, settings: Settings, folder: Path, hooks: Hooks) -> None:
    trial = Trial.model_validate_json((folder / "trial.json").read_bytes())
    model = model_for("judge", judge_id, settings, folder, hooks)
    for entry, clip in clips_in(folder):
        if clip.judge != judge_id:
            judge(model, trial, folder, entry.video, clip)
            entry.save(clip)


Score = Annotated[int, Field(ge=1, le=5)]


class Verdict(BaseModel):
    seen: str = Field(description="What happens in the video, and its faults")
    physical_plausibility: Score
    trajectory_compliance: Score
    temporal_consistency: Score
    semantic_alignment: Score


def judge(model: "Model", trial: Trial, folder: Path, video: Path, clip: ClipRecord) -> None:
    """The request holds nothing but the scenario and the video. Two methods with one video get one verdict."""
    from langchain_core.utils.json import parse_json_markdown

    from ..agent.llm.errors import BlockedError
    from ..agent.review import video_blocks

    ws = Workspace(folder)
    scenario = trial.scenario
    schema = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": Verdict.model_json_schema()}}
    question = prompt("judge", request=scenario.prompt, expect=scenario.expect, arrows=scenario.arrows)
    scene = [image_block(first_frame(folder), "image/png")] if scenario.arrows else []
    shown = video_blocks(model, ws, video.relative_to(folder).as_posix(), trial.options.fps)
    content = [*scene, *shown, text_block(question)]
    try:
        answer = ws.cached(["judge", model.id, content], lambda: ask(model, content, response_format=schema))
    except BlockedError as refusal:
        answer = str(refusal)
    clip.judge = model.id
    try:
        verdict = Verdict.model_validate(parse_json_markdown(answer, parser=json.loads))
        clip.verdict = verdict.model_dump(exclude={"seen"})
        clip.reason = verdict.seen
    except ValueError:
        clip.verdict = None
        clip.reason = answer
