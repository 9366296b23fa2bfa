"""The director that needs no model: it turns arrows into tool calls, and answers verdicts by rule."""

from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from ..tools.arguments import GRID
from ..tools.arrows import arrows_of
from ..tools.refine_video import why_no_refinement
from ..tools.segment import masks_of
from ..tools.vision.shapes import distance_to
from ..tools.workspace import MAX_ATTEMPTS, Workspace
from .state import State

Step = tuple[str, str, dict[str, Any]]
"""The reason, the tool and its arguments."""

NEAR = 0.02
"""How close an arrow's tail must be to an object, in frame heights."""
NO_PROSE = "The autopilot follows arrows and does not read prose."


def autopilot(ws: Workspace, state: State, text: str, refine_arguments: dict[str, Any]) -> AIMessage:
    last = state["messages"][-1]
    if isinstance(last, ToolMessage) and last.status == "error":
        reason, tool, arguments = _give_up(last.text)
    elif state["goal"] == "refine":
        reason, tool, arguments = _draft(ws) or _refine(ws, refine_arguments) or _finish("Refined the draft.")
    else:
        summary = f"Followed the arrows. {NO_PROSE if text else ''}".strip()
        refinement = None if state["goal"] == "chat" else _refine
        step = _plan(ws, text) or _draft(ws) or (refinement and refinement(ws, {}))
        reason, tool, arguments = step or _finish(summary)
    call = {"id": f"auto-{state['turn']}-{state['steps']}", "name": tool, "args": arguments}
    return AIMessage(reason, tool_calls=[call])


def _plan(ws: Workspace, text: str) -> Step | None:
    arrows, photo = arrows_of(ws), ws.latest("keyframe:0")
    if not (arrows and photo):
        return _give_up(f"{NO_PROSE} Give it a photo and an arrow, or set GEMINI_API_KEY.")
    if ws.current("plan"):
        return None
    masks = masks_of(ws, found) if (found := ws.current("masks:0")) else {}
    owners = [_object_at(masks, arrow.points[0]) for arrow in arrows]
    names = [owner or f"object{len(masks) + owners[:n].count(None) + 1}" for n, owner in enumerate(owners)]
    storyboard = ws.current("storyboard")
    if not storyboard or not set(names) <= set(storyboard.data["objects"]):
        states = [{"t": 0, "description": "The photo."}]
        arguments = {"states": states, "objects": names, "view": ws.options.view or "top", "video_prompt": text}
        return "Each arrow moves one object.", "write_storyboard", arguments
    if None in owners:
        tails = [(name, arrow.points[0]) for name, owner, arrow in zip(names, owners, arrows, strict=True) if not owner]
        targets = [{"name": name, "x": round(x * GRID, 1), "y": round(y * GRID, 1)} for name, (x, y) in tails]
        return "Find the object at each arrow's tail.", "segment", {"keyframe": photo.id, "objects": targets}
    if len(set(names)) < len(names):
        return _give_up("Two arrows start on one object. Give it one arrow, with more points if its path bends.")
    motions = [{"object": name, "arrow": number} for number, name in enumerate(names, 1)]
    return "Carry each object along its arrow.", "fit_primitive", {"motions": motions}


def _draft(ws: Workspace) -> Step | None:
    return None if ws.current("draft") else ("Render the plan.", "render_coarse", {})


def _refine(ws: Workspace, arguments: dict[str, Any]) -> Step | None:
    draft, refined, failed = ws.current("draft"), ws.current("refined"), len(ws.rejected.get("refined", []))
    if not draft or ws.faults(draft) or failed >= MAX_ATTEMPTS or why_no_refinement(ws):
        return None
    if not refined:
        return "The draft is sound, so refine it.", "refine_video", arguments
    if ws.faults(refined):
        longer = {"min_sigma": round(0.8 - 0.1 * failed, 2), "seed": refined.data["seed"] + 1}
        return "The video strayed: hold it to the draft for longer.", "refine_video", arguments | longer
    return None


def _object_at(masks: dict[str, Any], point: tuple[float, float]) -> str | None:
    gaps = {name: distance_to(mask, point) for name, mask in masks.items()}
    return min((name for name in gaps if gaps[name] <= NEAR), key=gaps.__getitem__, default=None)


def _finish(summary: str) -> Step:
    return "Nothing is left to do.", "finish", {"summary": summary}


def _give_up(summary: str) -> Step:
    return "No rule covers this.", "finish", {"summary": summary, "gave_up": True}
