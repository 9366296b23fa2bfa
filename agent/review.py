"""A verdict: measurements first, and then a critic, whose context is fresh so that the director cannot sway it."""

import json
import math
from collections.abc import Callable
from itertools import islice

from langchain_core.messages import HumanMessage
from langchain_core.utils.json import parse_json_markdown
from pydantic import BaseModel, ConfigDict, Field

from ..prompts import prompt
from ..tools.checks.findings import advise
from ..tools.checks.measure import measure
from ..tools.checks.video.refined import unvouched
from ..tools.errors import PhyrprError
from ..tools.refiners.selection import maker_of
from ..tools.render.overlays import sheet
from ..tools.render.video import read_video
from ..tools.vision.images import encode
from ..tools.workspace.artifacts import Artifact, Keyframe, PlanVersion, Refined, Storyboard, Video
from ..tools.workspace.store import MAX_ATTEMPTS, Workspace
from ..tools.workspace.verdict import ADHERENCE, Check, adherence_of, failures
from .llm.clients import VIDEO_FPS, Block, Model, image_block, picture_block, text_block, video_block
from .record.trace import Event, Reviewed
from .report.decisions import turns_in_force
from .settings import is_gemini

Critic = Callable[[Workspace, Artifact], Check | None]
FRAME_AREA = 448 * 256
MOST_PICTURES = 48
"""In one request. A longer video's frames are put several to an image."""
LARGEST_VIDEO = 12_000_000
"""Bytes. Gemini takes 20 MB in a request, and base64 adds a third."""


def verdict_for(ws: Workspace, artifact: Artifact, critic: Critic | None) -> list[Check]:
    if (checks := ws.verdict(artifact.id)) is None:
        checks = measure(ws, artifact)
        if isinstance(artifact, Refined):
            advise(checks, maker_of(artifact).controls)
        if critic and not failures(checks) and (opinion := critic(ws, artifact)):
            checks.append(opinion)
        if isinstance(artifact, Refined):
            checks += unvouched(checks)
        ws.save_verdict(artifact.id, checks)
    return checks


def verdict_text(event: Reviewed) -> str:
    """What the director is told."""
    lines = [str(check) for check in event.checks if check.status != "passed" or check.name == "critic"]
    if passed := sorted({check.name for check in event.checks if check.status == "passed"} - {"critic", ADHERENCE}):
        lines.append(f"Passed: {', '.join(passed)}.")
    if adherence := adherence_of(event.checks):
        lines.append(adherence.detail)
    if event.kept:
        lines.append(f"All {MAX_ATTEMPTS} attempts are spent. {event.kept}, the best, is kept; go on with it.")
    elif failures(event.checks):
        lines.append(f"{event.artifact} is rejected. That was attempt {event.attempt} of {MAX_ATTEMPTS}.")
    return "".join(f"\n{line}" for line in lines)


class Opinion(BaseModel):
    model_config = ConfigDict(json_schema_extra={"required": ["reason", "passed"]})

    reason: str = Field(default="", description="What you see; if anything is wrong, what, where and by how much")
    passed: bool
    advice: str = Field(default="", description="If it failed, what to try")
    t: float = Field(default=0, allow_inf_nan=False, description="If a video failed, the second that shows it best")


def criticise(model: Model, ws: Workspace, artifact: Artifact) -> Check | None:
    """A critic that fails, or whose answer cannot be read, leaves the artifact unchecked."""
    if not isinstance(artifact, Keyframe | Video):
        return None
    try:
        answer = ws.cached(["critic", artifact.id], lambda: _ask(model, _question(model, ws, artifact)))
    except PhyrprError as error:
        return Check(name="critic", status="unchecked", detail=f"It gave no answer. {error}")
    try:
        opinion = Opinion.model_validate(parse_json_markdown(answer, parser=json.loads))
    except ValueError:
        return Check(name="critic", status="unchecked", detail="Its answer could not be read.")
    if opinion.passed:
        return Check(name="critic", status="passed", detail=opinion.reason)
    if not opinion.reason.strip(". \n"):
        # A retry would cost money, and have nothing to aim at.
        return Check(name="critic", status="unchecked", detail="It objected, and gave no reason.")
    check = Check(name="critic", status="failed", detail=f"{opinion.reason.rstrip('. ')}.", advice=opinion.advice)
    if isinstance(artifact, Keyframe):
        return check.replace(picture=artifact.image)
    t, frame = min(read_video(ws.path(artifact.video), 4 * FRAME_AREA), key=lambda f: abs(f[0] - opinion.t))
    image = ws.store(encode(sheet([(f"{t:.2f} s", frame)]), ".jpg"), "fault.jpg")
    return check.replace(picture=image, t=t)


def request_in_force(events: list[Event]) -> str:
    """All that the user has asked for and still wants."""
    turns = turns_in_force(events)
    kept = [turn for turn in turns[:-1] if not (turn.outcome and turn.outcome.rolled_back)]
    return " Then: ".join(filter(None, (turn.request.text for turn in kept + turns[-1:])))


def _question(model: Model, ws: Workspace, artifact: Keyframe | Video) -> list[Block]:
    request = request_in_force(model.trace.events)
    states = storyboard.states if (storyboard := ws.latest(Storyboard)) else []
    if isinstance(artifact, Video):
        motions = plan.motions if (plan := ws.latest(PlanVersion)) else []
        arrows = [motion.object for motion in motions if motion.arrow]
        text = prompt("critic_video", request=request, states=states, arrows=arrows, draft=artifact.kind == "draft")
        return [*video_blocks(model, ws, artifact.video, artifact.fps), text_block(text)]
    state = artifact.state
    source = ws.source(artifact, Keyframe)
    text = prompt(
        "critic_keyframe",
        request=request,
        description=states[state].description if state < len(states) else "",
        edited=source is not None,
        instruction=artifact.instruction,
        changes=artifact.changes,
    )
    return [*(picture_block(ws, one.image) for one in (source, artifact) if one), text_block(text)]


def video_blocks(model: Model, ws: Workspace, name: str, fps: float) -> list[Block]:
    """At 8 frames a second or more: as a video for Gemini, and as frames with their times for other models."""
    if is_gemini(model.id) and ws.path(name).stat().st_size <= LARGEST_VIDEO:
        return [video_block(ws, name)]
    stride = max(1, int(fps // VIDEO_FPS))
    frames = [(f"{t:.2f} s", frame) for t, frame in islice(read_video(ws.path(name), FRAME_AREA), 0, None, stride)]
    blocks = []
    together = math.ceil(len(frames) / MOST_PICTURES)
    for first in range(0, len(frames), together):
        group = frames[first : first + together]
        image = group[0][1] if together == 1 else sheet(group)
        blocks += [text_block(", ".join(t for t, _ in group)), image_block(encode(image, ".jpg"), "image/jpeg")]
    return blocks


def _ask(model: Model, content: list[Block]) -> str:
    schema = {"type": "json_schema", "json_schema": {"name": "opinion", "schema": Opinion.model_json_schema()}}
    return model.ask([HumanMessage([*content])], response_format=schema).text
