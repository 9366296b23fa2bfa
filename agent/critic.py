"""A model's opinion of a keyframe or a video. It starts from a fresh context, so the director cannot sway it."""

import re

from langchain_core.messages import HumanMessage
from pydantic import BaseModel, Field, ValidationError

from ..prompts import prompt
from ..tools.verdict import Check
from ..tools.workspace import Artifact, Workspace
from .media import Block, picture_block, text_block, video_block
from .models import Model


class Opinion(BaseModel):
    reason: str = Field(default="", description="What you see, and what is wrong if anything is")
    passed: bool
    advice: str = Field(default="", description="If it failed, what to try")


def criticise(model: Model, ws: Workspace, artifact: Artifact) -> Check | None:
    request = " Then: ".join(turn.text for turn in model.trace.turns() if turn.text) or "motion along arrows"
    states = storyboard.data["states"] if (storyboard := ws.latest("storyboard")) else []
    if artifact.kind == "keyframe":
        state, sources = artifact.data["state"], [ws.get(source) for source in filter(None, artifact.inputs.values())]
        description = states[state]["description"] if state < len(states) else ""
        instruction = artifact.data["instruction"]
        text = prompt(
            "critic_keyframe", request=request, description=description, edited=sources, instruction=instruction
        )
        shown = [picture_block(ws, keyframe.files["image"]) for keyframe in [*sources, artifact]]
    elif "video" in artifact.files:
        text = prompt("critic_video", request=request, states=states, draft=artifact.kind == "draft")
        shown = [video_block(ws, artifact.files["video"])]
    else:
        return None
    return _check(ws.cached(["critic", artifact.id], lambda: _ask(model, [*shown, text_block(text)])))


def _ask(model: Model, content: list[Block]) -> str:
    schema = {"type": "json_schema", "json_schema": {"name": "opinion", "schema": Opinion.model_json_schema()}}
    return model.ask([HumanMessage([*content])], response_format=schema).text


def _check(answer: str) -> Check:
    try:
        opinion = Opinion.model_validate_json(re.sub(r"^```\w*|```$", "", answer.strip()))
    except ValidationError:
        return Check(name="critic", status="unchecked", detail="Its answer could not be read.")
    status = "passed" if opinion.passed else "failed"
    return Check(name="critic", status=status, detail=opinion.reason, advice="" if opinion.passed else opinion.advice)
