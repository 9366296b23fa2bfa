"""The director that needs no model: it turns arrows into tool calls, and answers verdicts by rule.

It keeps nothing between steps. It makes the first artifact that is missing or stale, so only what changed is redone.
For a failed verdict each rule offers calls, the likeliest first, and the first not yet made in this turn is taken.
"""

from collections.abc import Iterator
from itertools import chain, count
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from ..tools.checks.plan.arrows import is_judged_by_events
from ..tools.checks.video.refined import why_no_retry
from ..tools.infer.selection import outdated
from ..tools.motion import solve
from ..tools.motion.arrow_paths import course_of
from ..tools.motion.laws.primitives import PRIMITIVES
from ..tools.refiners.selection import maker_of, why_no_refinement
from ..tools.render.summary import summary_of
from ..tools.spec.arguments import Target
from ..tools.spec.arrows import Arrow
from ..tools.spec.motions import Anchored, MatterMotion, Riding, motion_named
from ..tools.spec.requests import MotionRequest, without_unused
from ..tools.workspace.accessors import arrows_of, masks_of, object_at_tail, plan_of
from ..tools.workspace.artifacts import Arrows, Draft, Keyframe, Masks, PlanVersion, Refined, Storyboard
from ..tools.workspace.store import MAX_ATTEMPTS, A, Workspace
from ..tools.workspace.verdict import Check, failures
from .framing import spot_at
from .request import planned_in_words
from .steps import GraphState

Step = tuple[str, str, dict[str, Any]]
"""The reason, the tool and its arguments."""
BOX_ZOOMS = (1.0, 1.12, 0.9)
"""Of the box that the check offers."""
NUDGES = ((15, 0), (-8, 13), (-8, -13))
"""Where it offers none, the point is tried a little to each side, in the director's units."""
PACES = {"pace": (0.6, 0.35, 0.2), "jumps": (0.6, 0.35, 0.2), "overlaps": (1.7, 0.6, 2.8), "arrow": (1.5, 0.6, 2.2)}
PACES |= {"whole": (0.6, 0.35), "strikes": (1.7,), "falls": (1.7,)}
PACES |= dict.fromkeys(["moves", "events", "arrives", "trace", "calm", "pivot"], ())
"""For each fault of a plan or a draft. Objects that meet by chance miss if one is early; a weak blow falls short."""
OTHER_PACES = (0.7, 1.5, 0.45)
ON = 0.004
"""In frame heights. A tail that is further from a mask than this may be meant for the object beside it."""
NO_PROSE = "The autopilot follows arrows and does not read prose."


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
    paced = [one for one in arrowed if without_unused(one.replace(pace=2), arrows[(one.arrow or 0) - 1]).pace == 2]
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
    in_view = storyboard is not None and (storyboard.view == view or (not view and planned_in_words(ws)))
    if arrows and in_view and ws.current(PlanVersion):
        return None
    if not photo or not (arrows or (plan and storyboard and ws.latest(Arrows))):
        return _give_up(f"{NO_PROSE} Give it a photo and an arrow, or set GEMINI_API_KEY.")
    owners = _names(ws, arrows, masks)
    names = list(dict.fromkeys(owners))
    if not (storyboard and in_view and _lists(ws, storyboard, names)):
        return "Each arrow moves one object.", "write_storyboard", _storyboard(ws, names, text)
    if targets := _targets(ws, photo, masks, {name: _leading(name, owners, arrows) for name in names}):
        reason = "Find the object at each arrow's tail, and what is in its way."
        return reason, "segment", {"keyframe": photo.id, "objects": targets}
    if ws.current(PlanVersion):
        return None
    motions = [{"object": name, "arrow": _own_arrows(name, owners, arrows)[0] + 1} for name in names]
    return "Carry each object along its arrow.", "fit_primitive", {"motions": motions}


def _storyboard(ws: Workspace, names: list[str], text: str) -> dict[str, Any]:
    """What a model planned for the objects that have no arrow stands."""
    before = ws.current(Storyboard) or Storyboard(states=[], objects=[])
    arguments = {"states": [{"t": 0, "description": "The photo."}], "objects": names or before.objects}
    if before.states and planned_in_words(ws):
        events = [event for event in before.events if not {event.object, event.other} & {*names}]
        arguments = {
            "states": [state.model_dump() for state in before.states],
            "objects": list(dict.fromkeys([*before.objects, *names])),
            "view": ws.options.asked_view or before.view,
            "events": [
                one.model_dump(exclude={"position"}) | (dict(spot_at(one.position)) if one.position else {})
                for one in events
            ],
        }
    return arguments | {"video_prompt": text or before.prompt}


def _names(ws: Workspace, arrows: list[Arrow], masks: Masks | None) -> list[str]:
    """The object at each arrow's tail: one that has a mask, or a new name."""
    pixels, prompts = (masks_of(ws, masks), masks.prompts) if masks else ({}, {})
    chosen = {name: mask for name, mask in pixels.items() if name in prompts}
    unused = (name for n in count(1) if (name := f"object{n}") not in pixels)
    return [
        (f"{arrow.like or 'image'}{number}" if arrow.addition else None)
        or object_at_tail(pixels, arrow, ON)
        or next((name for name, prompt in prompts.items() if prompt.path[:1] == [spot_at(arrow.points[0])]), None)
        or object_at_tail(chosen, arrow, 2 * ON)
        or next(unused)
        for number, arrow in enumerate(arrows, 1)
    ]


def _own_arrows(name: str, owners: list[str], arrows: list[Arrow]) -> list[int]:
    """Their indices. A rider's arrow does not count where it was selected as one with its carrier."""
    own = [index for index, owner in enumerate(owners) if owner == name]
    return [index for index in own if arrows[index].motion != "ride"] or own


def _leading(name: str, owners: list[str], arrows: list[Arrow]) -> Arrow:
    """An object with several arrows bends, and so has no way to search."""
    first, *more = _own_arrows(name, owners, arrows)
    return arrows[first].replace(motion="bend") if more else arrows[first]


def _lists(ws: Workspace, storyboard: Storyboard, names: list[str]) -> bool:
    """Whether a storyboard will do. A model's may move other objects too."""
    listed = set(storyboard.objects)
    return listed >= set(names) if planned_in_words(ws) or not names else listed == set(names)


def _targets(ws: Workspace, photo: Keyframe, masks: Masks | None, arrows: dict[str, Arrow]) -> list[dict[str, Any]]:
    """New objects, and known ones whose path has not been searched."""
    width, height = photo.size
    targets = []
    for name, arrow in arrows.items():
        if arrow.addition:
            searched = masks and masks.survey.added.get(name) == arrow
            targets += [{"name": name, "path": [dict(spot_at(arrow.points[0]))]}] * (not searched)
            continue
        if arrow.motion and issubclass(motion_named(arrow.motion).type, MatterMotion | Riding):
            course = arrow.points[:1]
        elif arrow.pivot or (arrow.motion and motion_named(arrow.motion).type is Anchored):
            course = arrow.points if arrow.hit or arrow.motion == "pendulum" else arrow.points[:1]
        else:
            law = arrow.motion if arrow.motion in PRIMITIVES else None
            course = course_of(arrow.points, law, width / height, ws.options.seconds)
        path = [dict(spot_at(point)) for point in course]
        search = {"name": name, "path": path} | ({"alike": True} if arrow.motion == "particles" else {})
        if not masks or name not in masks.files or name in outdated(ws, masks):
            targets.append(search | dict(spot_at(arrow.points[0])))
        elif not ws.rejected.get(masks.slot):
            searched = [dict(spot) for spot in masks.prompts.get(name, Target(name=name)).path]
            targets += [search] * (searched != path or bool(arrow.collides) != (name in masks.survey.forced))
    return targets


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
    done = "Followed the arrows." if arrows_of(ws) else "Planned the same motion again."
    return [done if sound else "The draft failed its review.", *summary_of(ws), *stopped]


def _end_of_refining(ws: Workspace) -> Step:
    if (refined := ws.current(Refined)) and not ws.faults(refined):
        return _finish("Refined the draft.")
    reason = why_no_refinement(ws) or why_no_retry(ws) or "every attempt failed its checks"
    return _give_up(f"It stays a draft, because {reason}.")


def _finish(summary: str) -> Step:
    return "Nothing is left to do.", "finish", {"summary": summary}


def _give_up(summary: str) -> Step:
    return "", "finish", {"summary": summary, "gave_up": True}
