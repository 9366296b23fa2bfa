"""What an evaluation asks of chat models: a prompt made explicit, and the judge's verdict on a video."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from ..agent.batch.jobs import Hooks, Work
from ..agent.llm.clients import Block, image_block, text_block
from ..agent.record.run_folder import open_run
from ..agent.record.trace import ModelCalled, Trace
from ..agent.settings import Settings
from ..prompts import prompt
from ..tools.errors import PhyrprError
from ..tools.render.overlays import with_paths
from ..tools.vision.images import encode
from ..tools.workspace.accessors import arrows_of, image_of
from ..tools.workspace.artifacts import Keyframe
from ..tools.workspace.files import write_whole
from ..tools.workspace.store import Workspace
from .clips import RUN, ClipRecord, Trial
from .methods import Contender
from .scenarios.scenario import Scenario

if TYPE_CHECKING:
    from ..agent.llm.clients import Model


Score = Annotated[int, Field(ge=1, le=5)]


class Verdict(BaseModel):
    seen: str = Field(description="What happens in the video, and its faults")
    physical_plausibility: Score
    trajectory_compliance: Score
    temporal_consistency: Score
    semantic_alignment: Score


class Rewritten(BaseModel):
    prompt: str
    seconds: float
    cost: float | None


def model_for(role: str, model_id: str, settings: Settings, folder: Path, hooks: Hooks) -> "Model":
    """Its calls are recorded in the scenario's own trace, apart from the runs'."""
    from ..agent.llm.clients import Model

    trace = Trace(folder)
    trace.listeners.append(hooks.on_event)
    return Model(role, model_id, settings, trace, hooks.before_request)


def rewriting_left(method: Contender, scenario: Scenario, settings: Settings, folder: Path) -> Work | None:
    return None if (folder / f"{method.name}.json").exists() else partial(_rewrite, method, scenario, settings)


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
        answer = ws.cached(["judge", model.id, content], lambda: _ask(model, content, response_format=schema))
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


def first_frame(folder: Path) -> bytes:
    """As a PNG, with the scenario's arrows drawn on it."""
    ws = open_run(folder / RUN)
    paths = {f"arrow {number}": np.array(arrow.points) for number, arrow in enumerate(arrows_of(ws), 1)}
    return encode(with_paths(image_of(ws, ws.need(Keyframe)), paths))


def _rewrite(method: Contender, scenario: Scenario, settings: Settings, folder: Path, hooks: Hooks) -> None:
    model = model_for("enhancer", settings.director, settings, folder, hooks)
    pictured = method.comparison != "t2v"
    scene = [image_block(first_frame(folder), "image/png")] if pictured else []
    question = prompt("enhance", request=scenario.prompt, pictured=pictured, arrows=scenario.arrows)
    if not (answer := _ask(model, [*scene, text_block(question)]).strip()):
        raise PhyrprError(f"{model.id} sent no prompt.")
    call = [event for event in model.trace.events if isinstance(event, ModelCalled)][-1]
    rewritten = Rewritten(prompt=answer, seconds=call.seconds, cost=call.cost)
    write_whole(folder / f"{method.name}.json", rewritten.model_dump_json(indent=1))


def _ask(model: "Model", content: list[Block], **options: Any) -> str:
    from langchain_core.messages import HumanMessage

    return model.ask([HumanMessage([*content])], **options).text
