"""The autopilot's rules: from a failed verdict to a different call that aims at its cause.

Each rule offers calls, the likeliest first, and the first that has not been made in this turn is taken. So a retry
that fails its review, or that its tool refuses, is followed by the next.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from langchain_core.messages import AIMessage

from ..tools.arguments import GRID
from ..tools.refine_retries import next_refinement
from ..tools.verdict import Check, failures
from ..tools.workspace import MAX_ATTEMPTS, Artifact, Workspace
from .state import State

Step = tuple[str, str, dict[str, Any]]
"""The reason, the tool and its arguments."""

BOX_REACHES = (0.06, 0.15, 0.3)
"""From a point to the sides of the boxes to try around it, in frame heights."""
PACES = {"pace": (0.6, 0.35, 0.2), "jumps": (0.6, 0.35, 0.2), "overlaps": (1.7, 0.6, 2.8), "arrow": (1.5, 0.6, 2.2)}
"""For each fault of a plan. Things that meet by chance miss each other if one is early; a weak blow falls short."""
OTHER_PACES = (0.7, 1.5, 0.45)


def retry(ws: Workspace, state: State) -> Step | None:
    """The call that answers what failed in this turn. None if nothing did, or if no rule is left."""
    replies = (message for message in state["messages"] if isinstance(message, AIMessage))
    made = [(call["name"], call["args"]) for reply in replies for call in reply.tool_calls]
    offers = chain(_other_prompts(ws), _refits(ws), _refinements(ws, made))
    return next((step for step in offers if step[1:] not in made), None)


def _other_prompts(ws: Workspace) -> Iterator[Step]:
    masks, faults = _failed(ws, "masks:0")
    faults = [fault for fault in faults if masks and fault.object in masks.data["prompts"]]
    if not (masks and faults):
        return
    keyframe = ws.need("keyframe:0", "generate_image")
    for attempt in range(len(BOX_REACHES) + 1):
        targets = []
        for fault in faults:
            asked = masks.data["prompts"][fault.object]
            boxes = [*filter(None, [fault.box]), *_boxes_around(asked, keyframe.data["size"])]
            kept = {key: asked[key] for key in ("name", "alike", "path") if key in asked}
            targets += [kept | {"box": box} for box in boxes[attempt : attempt + 1]]
        if targets:
            # What was found from the wrong mask is looked for again.
            arguments = {"keyframe": keyframe.id, "objects": targets, "forget": _found_from(masks, targets)}
            yield f"{faults[0].detail} Ask with another box.", "segment", arguments


def _boxes_around(target: dict[str, Any], size: list[int]) -> Iterator[dict[str, float]]:
    if (point := target if "x" in target else next(iter(target.get("path", [])), None)) is None:
        return
    for reach in BOX_REACHES:
        across, down, x, y = reach * GRID * size[1] / size[0], reach * GRID, point["x"], point["y"]
        yield {"left": round(x - across), "top": round(y - down), "right": round(x + across), "bottom": round(y + down)}


def _found_from(masks: Artifact, targets: list[dict[str, Any]]) -> list[str]:
    searchers = {name for name, asked in masks.data["prompts"].items() if asked.get("alike") or asked.get("path")}
    return masks.data["others"] if searchers <= {target["name"] for target in targets} else []


def _refits(ws: Workspace) -> Iterator[Step]:
    """The arrows fix the paths, so what is left to change is the pace."""
    plan, faults = _failed(ws, "plan")
    if not plan or plan.data.get("edited_by_hand"):
        return
    by_hand = plan.data.get("by_hand", [])
    arrowed = [motion for motion in plan.data["motions"] if motion.get("arrow") and motion["object"] not in by_hand]
    faults = [fault for fault in faults if fault.object not in by_hand]
    if not (arrowed and faults):
        return
    fault = faults[0]
    culprits = [motion for motion in arrowed if motion["object"] == fault.object] or arrowed
    for pace in PACES.get(fault.name.split()[0], OTHER_PACES):
        motions = [motion | {"pace": pace} for motion in culprits]
        yield f"{fault.detail} Refit at {pace:g} times the pace.", "fit_primitive", {"motions": motions}


def _refinements(ws: Workspace, made: list[tuple[str, dict[str, Any]]]) -> Iterator[Step]:
    # If more were asked for than were rejected, the last was refused, and another seed would be refused too.
    asked = sum(name == "refine_video" for name, _ in made)
    if asked == len(ws.rejected.get("refined", [])) > 0 and (found := next_refinement(ws)):
        yield found[0], "refine_video", found[1]


def _failed(ws: Workspace, slot: str) -> tuple[Artifact | None, list[Check]]:
    """A slot's artifact and its faults, if it was rejected in this turn and attempts are left."""
    artifact, rejected = ws.current(slot), ws.rejected.get(slot, [])
    if artifact and artifact.id in rejected and artifact.id not in ws.accepted and len(rejected) < MAX_ATTEMPTS:
        return artifact, failures(ws.verdict(artifact.id) or [])
    return None, []
