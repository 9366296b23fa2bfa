"""A run as the page needs it. Everything here is read from the run folder, so a reload loses nothing."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from markdown_it import MarkdownIt
from pydantic import BaseModel

from ...tools.checks.findings import remedy_for
from ...tools.errors import InputError
from ...tools.infer.view import KEPT
from ...tools.motion.plan import Plan
from ...tools.refiners.comfyui import COMFYUI
from ...tools.refiners.refiner import Cost
from ...tools.refiners.selection import refiner_named, refiners_on_offer, why_no_refinement
from ...tools.vision.images import size_like
from ...tools.workspace.accessors import plan_of
from ...tools.workspace.artifacts import Draft, Keyframe, PlanVersion, Refined, Video
from ...tools.workspace.store import MAX_ATTEMPTS, Workspace
from ...tools.workspace.verdict import Check, adherence_of, failures
from ..framing import photo_marks, photo_size, to_frame
from ..llm.prices import budgeted
from ..record.history import unfinished_turn
from ..record.outcome import Finding, best_video, outcome_of
from ..record.run_folder import Record, record_of
from ..record.trace import Event, read_trace, total_cost
from ..report.decisions import Decision, Turn, turns_of
from ..report.page import Playback, motion_of, render
from ..settings import Settings
from ..wording import in_page_words, money
from .jobs import in_words, version_with, videos_in
from .object_views import Json, object_views
from .pending import Edited, undrafted, unedited, waiting
from .runs import file_url, names_of

# A model's words may hold no markup, link or image of their own.
MARKDOWN = MarkdownIt("zero", {"breaks": True}).enable(["emphasis", "backticks", "list", "fence", "newline", "heading"])
CHOICES = ("view", "horizon", "motion", "path", "container")
"""The guesses that the page can overrule. The report has the others too."""


def run_view(ws: Workspace, settings: Settings) -> Json:
    events = read_trace(ws.root)
    turns = turns_of(events)
    record = record_of(ws.root)
    fresh = waiting(ws)
    pending = undrafted(ws)
    edited = fresh or unedited(ws)
    frame = edited.latest(Keyframe)
    plan, motion, damage = _result(ws, frame)
    version = ws.current(PlanVersion)
    inferences = version.inferences if version else []
    last = turns[-1] if turns and not turns[-1].undone else None
    undo = (record.label or "The last change") if record.past else None
    try:
        objects = object_views(edited, plan, motion)
    except InputError:
        objects, damage = [], "A mask's file is missing or damaged."
    return {
        "title": names_of(ws.root).title,
        "photo": frame and _photo_view(ws, frame),
        "objects": objects,
        "outside": photo_marks(ws, frame).outside if frame and not damage else [],
        "events": [_worded(event, "text", "reason") for event in version.events] if version else [],
        "inferences": [_worded(one, "value", "reason") for one in inferences if one.field in CHOICES],
        "attempts": _attempts_view(ws, turns),
        "options": _options_view(edited, plan),
        "pending": pending and pending.label,
        "untried": bool(pending and not pending.turn),
        "outdated": bool(pending) or not ws.current(Draft),
        "damage": damage,
        "undo": fresh.label if fresh else turns[-1].request.title if unfinished_turn(ws, events) else undo,
        "redo": record.future[-1].label if record.future and not pending else None,
        "video": motion
        and {
            "id": (best := motion.clips[-1].artifact).id,
            "kind": best.kind,
            "rejected": best != best_video(ws),
            "url": file_url(ws.root, best.video),
            "player": render("player.html", partial(file_url, ws.root), motion=motion),
        },
        "findings": [_finding_view(check) for check in outcome_of(ws, "", inherited=ws.slots.values()).findings],
        "ending": last and _ending_view(last, record, settings, version, plan),
        "turns": [_turn_view(turn) for turn in turns],
        "cost": _price(events),
    }


def trace_view(folder: Path, first: int) -> list[str]:
    """The HTML of each turn from number `first` on."""
    source, turns = partial(file_url, folder), turns_of(read_trace(folder))[first - 1 :]
    return [render("turn.html", source, turn=turn, open=False, small=False, folded=True) for turn in turns]


def takes_view(ws: Workspace) -> list[Json]:
    """Every video whose file is still there, the newest first."""
    record = record_of(ws.root)
    best = best_video(ws)
    return [
        _verdict_view(video, ws.checks(ws.lineage(video)))
        | {
            "label": ((version := version_with(record, name)) and version.label) or turn.request.title,
            "at": step.result and step.result.at,
            "url": file_url(ws.root, video.video),
            "current": video == best and not ws.why_stale(video),
        }
        for name, (turn, step) in reversed(videos_in(turns_of(read_trace(ws.root))).items())
        if ws.path((video := ws.get(name, Video)).video).is_file()
    ]


def refinement_view(ws: Workspace, settings: Settings) -> Json:
    """What the user should know before agreeing."""
    if not (draft := ws.current(Draft)) or undrafted(ws):
        raise InputError("There is no draft of these marks to refine yet.")
    offers = refiners_on_offer(ws)
    faults = [in_page_words(check.detail) for check in ws.faults(draft)]
    return {
        "offers": [_offer(cost) for cost in offers],
        "budget": money(settings.budget),
        "attempts": MAX_ATTEMPTS,
        "obstacle": None if offers else why_no_refinement(ws),
        "comfyui": None if ws.services.refine == "none" else {"lacks": ws.services.comfy and COMFYUI.why_not(ws)},
        "faults": faults,
        "folder": str(ws.root),
        # The copy may lie anywhere, so the command names no path.
        "command": "phyrpr refine ." + " --force" * bool(faults),
    }


def _offer(cost: Cost) -> Json:
    label = refiner_named(cost.preset).label
    return {"refiner": cost.preset, "label": label, "dollars": cost.dollars, "hosted": cost.hosted, "cost": str(cost)}


def _result(ws: Workspace, frame: Keyframe | None) -> tuple[Plan | None, Playback | None, str | None]:
    """The plan and its videos, or else what is wrong with their files or the photo's."""
    try:
        for file in frame.files.values() if frame else []:
            ws.path(file).stat()
        plan, motion = (version := ws.current(PlanVersion)) and plan_of(ws, version), motion_of(ws)
        for clip in motion.clips if motion else []:
            ws.path(clip.artifact.video).stat()
    except (InputError, OSError) as error:
        return None, None, in_words(error)
    return plan, motion, None


def _worded(part: BaseModel, *texts: str) -> Json:
    """As data, with these fields in the page's words."""
    return part.model_dump() | {name: in_page_words(getattr(part, name)) for name in texts}


def _attempts_view(ws: Workspace, turns: list[Turn]) -> Json | None:
    """Every attempt to refine the present draft, and what they cost together."""
    attempts = []
    calls: list[Event] = []
    for name, (_, step) in videos_in(turns).items():
        if step.call.name == Refined.maker and (video := ws.get(name, Video)).inputs.get("draft") == ws.slots.get(
            "draft"
        ):
            attempts.append(_verdict_view(video, ws.checks([video])) | {"cost": _price([*step.models])})
            calls += step.models
    return {"each": attempts, "cost": _price(calls)} if attempts else None


def _verdict_view(video: Video, checks: list[Check]) -> Json:
    note = adherence_of(checks)
    return {
        "id": video.id,
        "verdict": "failed" if failures(checks) else "passed" if checks else "unchecked",
        "findings": [_finding_view(check) for check in checks if check.status != "passed"],
        "adherence": note and note.score,
        "events": [in_page_words(str(event)) for event in note.events] if note else [],
    }


def _price(events: list[Event]) -> str | None:
    return None if (cost := total_cost(events)) == 0 else money(cost)


def _photo_view(ws: Workspace, frame: Keyframe) -> Json:
    box = to_frame(frame, np.array([(0, 0), photo_size(frame)])).ravel().tolist() if frame.source else (0, 0, 1, 1)
    return {
        "url": file_url(ws.root, frame.detail),
        "size": frame.size,
        "own_size": size_like(photo_size(frame), math.prod(frame.size)),
        "whole": {"url": file_url(ws.root, frame.source or frame.detail), "box": box},
    }


def _options_view(ws: Edited, plan: Plan | None) -> Json:
    given = ws.options.horizon
    horizon = given if given is None or not ws.latest(Keyframe) else to_frame(ws.frame, np.array((0, given)))[1]
    return ws.options.model_dump(include={"view", "seconds", "fps"}) | {
        "horizon": horizon,
        "camera": [shot.model_dump() for shot in ws.scene.camera],
        "planned": plan and plan.scene.model_dump(include={"view", "horizon"}),
    }


def _ending_view(
    turn: Turn, record: Record, settings: Settings, version: PlanVersion | None, plan: Plan | None
) -> Json | None:
    """How the last turn ended, unless the run has changed since."""
    if turn.number in (version.turn for version in record.past) and record.turn != turn.number:
        return None
    outcome = turn.outcome
    resumable = not outcome or outcome.resumable or turn.status == "stopped"
    made = {Path(one.files.get("video", "")): one.artifact for step in turn.steps if (one := step.result)}
    is_spent = turn.models and budgeted([*turn.models]) >= settings.budget
    summary = outcome.summary if outcome else ""
    # The page lists these apart, each with its other reading.
    for inference in version.inferences if version else []:
        summary = summary.replace(str(inference), "")
    # Where no depth was seen or asked for, the guess at the view says all that there is to say.
    notes = [note.text for note in turn.notes if note.text != KEPT or (plan and plan.scene.view == "ground")]
    return {
        "status": turn.status,
        "summary": in_page_words(summary.strip()),
        "in_chat": bool(turn.request.text),
        "notes": list(dict.fromkeys(map(in_page_words, notes))),
        "faults": [_finding_view(check) for check in outcome.faults] if outcome else [],
        "resumable": resumable,
        "more_budget": money(settings.budget) if resumable and is_spent else None,
        "rolled_back": bool(outcome and outcome.rolled_back),
        "attempts": outcome and outcome.attempts,
        "attempt": made.get(outcome.attempt) if outcome and outcome.attempt else None,
    }


def _finding_view(check: Check) -> Json:
    """Its advice is for a director. The page words the remedy."""
    facts = check.model_dump(include={"name", "status", "object", "t"})
    remedy = check.remedy if isinstance(check, Finding) else remedy_for(check)
    return facts | {"detail": in_page_words(check.detail), "remedy": remedy}


def _turn_view(turn: Turn) -> Json:
    decisions = [part for part in turn.parts if isinstance(part, Decision)]
    summary, text = turn.outcome.summary if turn.outcome else "", turn.request.text
    reasons = [decision.reason for decision in decisions if decision.reason not in ("", summary)]
    return {
        "text": text,
        "status": turn.status,
        "undone": turn.undone,
        "reasons": [MARKDOWN.render(reason) for reason in reasons if text],
        "notes": [in_page_words(note.text) for note in turn.notes if text and note.text not in turn.afterwards],
        "summary": text and MARKDOWN.render(in_page_words(summary) if turn.status == "failed" else summary),
        "afterwards": turn.afterwards,
        "steps": [step.status for step in turn.steps],
        "parts": len(turn.parts),
    }
