"""The autopilot's rules: from a failed verdict to a different call that aims at its cause.

Each rule offers calls, the likeliest first, and the first that has not been made in this turn is taken. So a retry
that fails its review, or that its tool refuses, is followed by the next.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from langchain_core.messages import AIMessage

from ...tools.checks.plan.arrows import is_judged_by_events
from ...tools.checks.video.refined import why_no_retry
from ...tools.motion import solve
from ...tools.refiners.selection import maker_of
from ...tools.spec.requests import MotionRequest, without_unused
from ...tools.workspace.accessors import arrows_of, plan_of
from ...tools.workspace.artifacts import Draft, Keyframe, Masks, PlanVersion, Refined
from ...tools.workspace.store import MAX_ATTEMPTS, A, Workspace
from ...tools.workspace.verdict import Check, failures
from ..state import GraphState

Step = tuple[str, str, dict[str, Any]]
"""The reason, the tool and its arguments."""

BOX_ZOOMS = (1.0, 1.12, 0.9)
"""Of the box that the check offers."""
NUDGES = ((15, 0), (-8, 13), (-8, -13))
"""Where it offers none, the point is tried a little to each side, in the director's units."""
PACES = {"pace": (0.6, 0.35, 0.2), "jumps": (0.6, 0.35, 0.2), "overlaps": (1.7, 0.6, 2.8), "arrow": (1.5, 0.6, 2.2)}
PACES |= {
    "whole": (0.6, 0.35),
    "strikes": (1.7,),
    "falls": (1.7,),
    "moves": (),
    "events": (),
    "arrives": (),
    "trace": (),
    "calm": (),
}
"""For each fault of a plan or a draft. Objects that meet by chance miss if one is early; a weak blow falls short."""
OTHER_PACES = (0.7, 1.5, 0.45)


def retry(ws: Workspace, state: GraphState) -> Step | None:
    """The call that answers what failed in this turn. None if nothing did, or if no rule is left."""
    replies = (message for message in state["messages"] if isinstance(message, AIMessage))
    made = [(call["name"], call["args"]) for reply in replies for call in reply.tool_calls]
    offers = chain(_other_prompts(ws), _refits(ws), refinements(ws))
    return next((step for step in offers if step[1:] not in made), None)


def _other_prompts(ws: Workspace) -> Iterator[Step]:
    masks, faults = _failed(ws, Masks)
    faults = [fault for fault in faults if masks and fault.object in masks.prompts]
    if not (masks and faults):
        return
    keyframe = ws.need(Keyframe)
    for attempt in range(len(NUDGES)):
        targets = [
            _asked_anew(masks.prompts[str(fault.object)].model_dump(exclude_defaults=True), fault, attempt)
            for fault in faults
        ]
        if targets := [target for target in targets if target]:
            # What was found from the wrong mask is looked for again.
            arguments = {"keyframe": keyframe.id, "objects": targets, "forget": _found_from(masks, targets)}
            yield f"{faults[0].detail} Ask for it in another way.", "segment", arguments


def _asked_anew(asked: dict[str, Any], fault: Check, attempt: int) -> dict[str, Any]:
    kept = {key: asked[key] for key in ("name", "alike", "path") if key in asked}
    if box := fault.box:
        middles = [(box["left"] + box["right"]) / 2, (box["top"] + box["bottom"]) / 2] * 2
        edges = zip(box.items(), middles, strict=True)
        return kept | {"box": {key: round(mid + (edge - mid) * BOX_ZOOMS[attempt]) for (key, edge), mid in edges}}
    if point := next(iter(asked.get("path", [])), asked if "x" in asked else None):
        return kept | {"x": point["x"] + NUDGES[attempt][0], "y": point["y"] + NUDGES[attempt][1]}
    return {}


def _found_from(masks: Masks, targets: list[dict[str, Any]]) -> list[str]:
    searchers = {name for name, asked in masks.prompts.items() if asked.alike or asked.path}
    return masks.others if searchers <= {target["name"] for target in targets} else []


def _refits(ws: Workspace) -> Iterator[Step]:
    """The arrows fix the paths, so what is left to change is the pace, and then whether anything is struck."""
    plan, faults = _failed(ws, PlanVersion)
    if not plan and (faults := _failed(ws, Draft)[1]):
        plan = ws.current(PlanVersion)
    if not plan or plan.edited_by_hand:
        return
    arrowed = [motion for motion in plan.motions if motion.arrow and not plan.edits.moves(motion.object)]
    faults = [fault for fault in faults if not plan.edits.moves(fault.object or "")]
    if not (arrowed and faults):
        return
    fault = faults[0]
    strikers = _strikers(ws, plan, arrowed)
    arrows = arrows_of(ws)
    # A timed arrow has no pace.
    paced = [
        one
        for one in arrowed
        if without_unused(one.model_copy(update={"pace": 2}), arrows[(one.arrow or 0) - 1]).pace == 2
    ]
    culprits = [
        one for one in paced if one.object == fault.object or all(fault.object != other.object for other in arrowed)
    ]
    # The last attempt is kept for the simpler plan.
    if culprits and (not strikers or _attempts_left(ws) > 1):
        for pace in PACES.get(fault.name.split()[0], OTHER_PACES):
            yield f"{fault.detail} Refit at {pace:g} times the pace.", "fit_primitive", _changed(culprits, pace=pace)
    if strikers:
        yield f"{fault.detail} Carry it to the head instead.", "fit_primitive", _changed(strikers, pace=1, hit=False)


def _changed(motions: list[MotionRequest], **changes: Any) -> dict[str, Any]:
    return {"motions": [motion.model_dump(exclude_defaults=True) | changes for motion in motions]}


def _attempts_left(ws: Workspace) -> int:
    return MAX_ATTEMPTS - max(len(ws.rejected.get(kind.slot_at(0), [])) for kind in (PlanVersion, Draft))


def _strikers(ws: Workspace, version: PlanVersion, arrowed: list[MotionRequest]) -> list[MotionRequest]:
    """The motions that strike something though their arrows do not say so."""
    striking = {contact.name for contact in solve(plan_of(ws, version)).contacts if contact.other}
    unsaid = {
        number for number, arrow in enumerate(arrows_of(ws), 1) if arrow.hit is None and not is_judged_by_events(arrow)
    }
    return [one for one in arrowed if one.object in striking and one.arrow in unsaid and one.hit is None]


def _failed(ws: Workspace, kind: type[A]) -> tuple[A | None, list[Check]]:
    """A slot's artifact and its faults, if it was rejected in this turn and attempts are left."""
    artifact = ws.current(kind)
    rejected = ws.rejected.get(kind.slot_at(0), [])
    if artifact and artifact.id in rejected and artifact.id not in ws.accepted and len(rejected) < MAX_ATTEMPTS:
        return artifact, failures(ws.verdict(artifact.id) or [])
    return None, []


def refinements(ws: Workspace) -> Iterator[Step]:
    refined, failed = _failed(ws, Refined)
    if not refined or why_no_retry(ws):
        return
    faults = {check.name for check in failed}
    if answer := maker_of(refined).retry(refined, faults):
        changes, arguments = answer
        yield f"The video failed on {', '.join(sorted(faults))}: {', '.join(changes)}.", "refine_video", arguments
