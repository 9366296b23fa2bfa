"""A run as the page needs it. Everything here is read from the run folder, so a reload loses nothing."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np

from ...tools.errors import InputError
from ...tools.workspace.arguments import GRID
from ...tools.workspace.artifacts import Keyframe, Masks, Storyboard
from ...tools.workspace.store import Workspace
from ..record.outcome import outcome_of
from ..record.run_folder import open_run, record_of
from ..record.trace import read_trace, total_cost
from ..report.motion import css_colour, motion_of
from ..report.page import render
from ..report.story import Decision, Turn, money, turns_of
from .sketch import Marked, Sketch, history_of, mask_at, middle_of, owner_of, sketch_in, waiting

Json = dict[str, Any]


def file_url(folder: Path, path: str, small: bool = False) -> str:
    return f"/api/runs/{quote(folder.name, safe='')}/files/{quote(path)}{'?small=true' if small else ''}"


def run_view(ws: Workspace) -> Json:
    events = read_trace(ws.root)
    turns, photo, motion = turns_of(events), ws.current(Keyframe), motion_of(ws)
    used, fresh = sketch_in(ws), waiting(ws, history_of(ws))
    source = partial(file_url, ws.root)
    return {
        "photo": photo and {"url": source(photo.detail), "size": photo.size},
        "sketch": _sketch_view(ws, fresh or used),
        "outdated": bool(fresh and _moving_parts(ws, fresh) != _moving_parts(ws, used)),
        "can_undo": bool(fresh) or bool(record_of(ws.root).past),
        "video": motion
        and {
            "id": (best := motion.clips[-1].artifact).id,
            "kind": best.kind,
            "url": source(best.video),
            "player": render("player.html", source, motion=motion),
        },
        "findings": [finding.model_dump() for finding in outcome_of(ws, "").findings],
        "turns": [_turn_view(turn) for turn in turns],
        "cost": None if (cost := total_cost(events)) == 0 else money(cost),
    }


def trace_view(folder: Path, first: int) -> list[str]:
    """The HTML of each turn from number `first` on."""
    source, turns = partial(file_url, folder), turns_of(read_trace(folder))[first - 1 :]
    return [render("turn.html", source, turn=turn, open=False, small=False, folded=True) for turn in turns]


def card_of(folder: Path) -> Json:
    """A run in the list of runs."""
    card = {"name": folder.name, "changed": (folder / "run.json").stat().st_mtime, "picture": None, "title": ""}
    try:
        ws, turns = open_run(folder), turns_of(read_trace(folder))
        photo = ws.latest(Keyframe)
    except (InputError, ValueError):
        return card | {"status": "damaged"}
    return card | {
        "picture": photo and file_url(folder, photo.image, small=True),
        "title": next((turn.request.text for turn in turns if turn.request.text), ""),
        "status": turns[-1].status if turns else "new",
    }


def _sketch_view(ws: Workspace, sketch: Sketch) -> Json:
    masks, storyboard = ws.current(Masks), ws.latest(Storyboard)
    return {
        "objects": [_object_view(ws, marked) | {"colour": css_colour(n)} for n, marked in enumerate(sketch.objects)],
        "others": [_outline(mask_at(ws, masks.files[name])) for name in masks.others] if masks else [],
        "arrows": [arrow.model_dump() | {"owner": owner_of(ws, sketch, arrow)} for arrow in sketch.arrows],
        "view": sketch.view or (storyboard.view if storyboard else "top"),
    }


def _object_view(ws: Workspace, marked: Marked) -> Json:
    mask, target = mask_at(ws, marked.mask), marked.target
    clicks = {"include": target.include, "exclude": target.exclude}
    return {
        "name": target.name,
        "outline": _outline(mask),
        "middle": middle_of(mask),
        "corrections": [{"kind": kind, "at": (p.x / GRID, p.y / GRID)} for kind in clicks for p in clicks[kind]],
    }


def _outline(mask: np.ndarray) -> str:
    """An SVG path, in the keyframe's pixels."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)
    return "".join("M" + " ".join(f"{x + 0.5} {y + 0.5}" for x, y in ring[:, 0]) + "z" for ring in contours)


def _moving_parts(ws: Workspace, sketch: Sketch) -> tuple[object, ...]:
    """What a draft depends on. Merely clicking on another object changes none of it."""
    owners = {owner_of(ws, sketch, arrow) for arrow in sketch.arrows}
    return sketch.arrows, sketch.view, [target for target in sketch.targets if target.name in owners]


def _turn_view(turn: Turn) -> Json:
    decisions = [part for part in turn.parts if isinstance(part, Decision)]
    summary = turn.outcome.summary if turn.outcome else ""
    return {
        "text": turn.request.text,
        "title": turn.title,
        "status": turn.status,
        "undone": turn.undone,
        "reasons": [decision.reason for decision in decisions if decision.reason not in ("", summary)],
        "summary": summary,
        "steps": [step.status for step in turn.steps],
    }
