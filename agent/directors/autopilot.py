"""The director that needs no model: it turns arrows into tool calls, and answers verdicts by rule.

It keeps nothing between steps. Each rule looks at the workspace and makes the first object that is missing or stale, so
that after a change of arrows only that change is redone.
"""

from itertools import count
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from ...tools.checks.video.refined import why_no_retry
from ...tools.infer.selection import outdated
from ...tools.motion.arrow_paths import course_of
from ...tools.motion.laws.primitives import PRIMITIVES
from ...tools.refiners.selection import why_no_refinement
from ...tools.render.summary import summary_of
from ...tools.spec.arguments import GRID, Spot, Target
from ...tools.spec.arrows import Arrow
from ...tools.spec.motions import Anchored, MatterMotion, Riding, motion_named
from ...tools.workspace.accessors import arrows_of, masks_of, object_at_tail
from ...tools.workspace.artifacts import Arrows, Draft, Keyframe, Masks, PlanVersion, Refined, Storyboard
from ...tools.workspace.store import MAX_ATTEMPTS, Workspace
from ..state import GraphState
from .retries import Step, retry

ON = 0.004
"""In frame heights. A tail that is further from a mask than this may be meant for the object beside it."""
NO_PROSE = "The autopilot follows arrows and does not read prose."


def autopilot(ws: Workspace, state: GraphState, text: str, refine_arguments: dict[str, Any]) -> AIMessage:
    reason, tool, arguments = _next_step(ws, state, text, refine_arguments)
    earlier = [call for message in state["messages"] if isinstance(message, AIMessage) for call in message.tool_calls]
    if earlier and tool != "finish" and (earlier[-1]["name"], earlier[-1]["args"]) == (tool, arguments):
        reason, tool, arguments = _give_up(f"Calling {tool} changed nothing. Try other arrows.")
    call = {"id": f"auto-{state['turn']}-{state['steps']}", "name": tool, "args": arguments}
    return AIMessage(reason, tool_calls=[call])


def _next_step(ws: Workspace, state: GraphState, text: str, refine_arguments: dict[str, Any]) -> Step:
    if step := retry(ws, state):
        reason, tool, arguments = step
        return reason, tool, refine_arguments | arguments if tool == "refine_video" else arguments
    last = state["messages"][-1]
    if isinstance(last, ToolMessage) and last.status == "error":
        return _give_up(last.artifact.get("for_user") or last.text)
    if state["goal"] == "refine":
        return _draft(ws) or _refine(ws, refine_arguments) or _end_of_refining(ws)
    step = _plan(ws, text) or _draft(ws) or (_refine(ws, {}) if state["goal"] != "chat" else None)
    return step or _finish(" ".join([*_summary(ws), *[NO_PROSE] * bool(text)]))


def _plan(ws: Workspace, text: str) -> Step | None:
    arrows = arrows_of(ws)
    photo = ws.latest(Keyframe)
    plan = ws.latest(PlanVersion)
    storyboard = ws.current(Storyboard)
    masks = ws.current(Masks)
    view = ws.options.asked_view
    # A model's view stands, unless the user has asked for another.
    in_view = storyboard is not None and (storyboard.view == view or (not view and len(storyboard.states) > 1))
    if arrows and in_view and ws.current(PlanVersion):
        return None
    if not photo or not (arrows or (plan and storyboard and ws.latest(Arrows))):
        return _give_up(f"{NO_PROSE} Give it a photo and an arrow, or set GEMINI_API_KEY.")
    owners = _names(ws, arrows, masks)
    names = list(dict.fromkeys(owners))
    if not (storyboard and in_view and _lists(storyboard, names)):
        before = storyboard or Storyboard(states=[], objects=[])
        states = [{"t": 0, "description": "The photo."}]
        objects = names or before.objects
        arguments = {"states": states, "objects": objects, "video_prompt": text or before.prompt}
        return "Each arrow moves one object.", "write_storyboard", arguments
    if targets := _targets(ws, photo, masks, {name: _leading(name, owners, arrows) for name in names}):
        reason = "Find the object at each arrow's tail, and what is in its way."
        return reason, "segment", {"keyframe": photo.id, "objects": targets}
    if ws.current(PlanVersion):
        return None
    motions = [{"object": name, "arrow": owners.index(name) + 1} for name in names]
    return "Carry each object along its arrow.", "fit_primitive", {"motions": motions}


def _names(ws: Workspace, arrows: list[Arrow], masks: Masks | None) -> list[str]:
    """The object at each arrow's tail: one that has a mask, or a new name."""
    pixels, prompts = (masks_of(ws, masks), masks.prompts) if masks else ({}, {})
    chosen = {name: mask for name, mask in pixels.items() if name in prompts}
    unused = (name for n in count(1) if (name := f"object{n}") not in pixels)
    return [
        (f"{arrow.like or 'image'}{number}" if arrow.addition else None)
        or object_at_tail(pixels, arrow, ON)
        or next((name for name, prompt in prompts.items() if prompt.path[:1] == [Spot(**_spot(arrow.points[0]))]), None)
        or object_at_tail(chosen, arrow, 2 * ON)
        or next(unused)
        for number, arrow in enumerate(arrows, 1)
    ]


def _leading(name: str, owners: list[str], arrows: list[Arrow]) -> Arrow:
    """An object with several arrows bends, and so has no way to search."""
    arrow = arrows[owners.index(name)]
    return arrow if owners.count(name) == 1 else arrow.model_copy(update={"motion": "bend"})


def _lists(storyboard: Storyboard, names: list[str]) -> bool:
    """Whether a storyboard will do. One with later states is a model's, and may move other objects too."""
    listed = set(storyboard.objects)
    return listed >= set(names) if len(storyboard.states) > 1 or not names else listed == set(names)


def _targets(ws: Workspace, photo: Keyframe, masks: Masks | None, arrows: dict[str, Arrow]) -> list[dict[str, Any]]:
    """New objects, and known ones whose way has not been searched."""
    width, height = photo.size
    targets = []
    for name, arrow in arrows.items():
        if arrow.addition:
            searched = masks and masks.survey.added.get(name) == arrow
            targets += [{"name": name, "path": [_spot(arrow.points[0])]}] * (not searched)
            continue
        if arrow.motion and issubclass(motion_named(arrow.motion).type, MatterMotion | Riding):
            course = arrow.points[:1]
        elif arrow.pivot or (arrow.motion and motion_named(arrow.motion).type is Anchored):
            course = arrow.points if arrow.hit or arrow.motion == "pendulum" else arrow.points[:1]
        else:
            law = arrow.motion if arrow.motion in PRIMITIVES else None
            course = course_of(arrow.points, law, width / height, ws.options.seconds)
        path = [_spot(point) for point in course]
        search = {"name": name, "path": path} | ({"alike": True} if arrow.motion == "particles" else {})
        if not masks or name not in masks.files or name in outdated(ws, masks):
            targets.append(search | _spot(arrow.points[0]))
        elif not ws.rejected.get(masks.slot):
            searched = [dict(spot) for spot in masks.prompts.get(name, Target(name=name)).path]
            targets += [search] * (searched != path or bool(arrow.collides) != (name in masks.survey.forced))
    return targets


def _spot(point: tuple[float, float]) -> dict[str, float]:
    return {"x": round(point[0] * GRID, 1), "y": round(point[1] * GRID, 1)}


def _draft(ws: Workspace) -> Step | None:
    return None if ws.current(Draft) else ("Render the plan.", "render_coarse", {})


def _refine(ws: Workspace, arguments: dict[str, Any]) -> Step | None:
    draft = ws.current(Draft)
    spent = len(ws.rejected.get("refined", [])) >= MAX_ATTEMPTS
    if not draft or ws.faults(draft) or spent or ws.current(Refined) or why_no_refinement(ws):
        return None
    return "The draft is sound, so refine it.", "refine_video", arguments


def _summary(ws: Workspace) -> list[str]:
    sound = not ((draft := ws.current(Draft)) and ws.faults(draft))
    stopped = [f"Refining stopped, because {reason}."] if (reason := why_no_retry(ws)) else []
    return ["Followed the arrows." if sound else "The draft failed its review.", *summary_of(ws), *stopped]


def _end_of_refining(ws: Workspace) -> Step:
    if (refined := ws.current(Refined)) and not ws.faults(refined):
        return _finish("Refined the draft.")
    reason = why_no_refinement(ws) or why_no_retry(ws) or "every attempt failed its checks"
    return _give_up(f"It stays a draft, because {reason}.")


def _finish(summary: str) -> Step:
    return "Nothing is left to do.", "finish", {"summary": summary}


def _give_up(summary: str) -> Step:
    return "", "finish", {"summary": summary, "gave_up": True}
