"""`run.json` as format 1 saved it. That kept its history in the trace."""

import json
from pathlib import Path
from typing import Any

from ...tools.workspace.accessors import plan_of
from ...tools.workspace.artifacts import PlanVersion
from ...tools.workspace.store import Workspace
from .trace import TurnStarted


def from_format_1(folder: Path, saved: dict[str, Any]) -> dict[str, Any]:
    trace = folder / "trace.jsonl"
    events = (
        [json.loads(line) for line in trace.read_bytes().split(b"\n")[:-1] if line.strip()] if trace.exists() else []
    )
    turns = [event for event in events if event["type"] == "turn_started"]
    undone = {turns[event["turn"] - 1]["at"] if event["type"] == "undone" else event.get("undoes") for event in events}
    changes = [event for event in events if event.get("slots_before") is not None and event["at"] not in undone]
    states = [*(change["slots_before"] for change in changes), saved["slots"]]
    versions = [_version(folder, saved, states[0])]
    for change, slots in zip(changes, states[1:], strict=True):
        if slots != versions[-1]["slots"]:
            turn = turns.index(change) + 1 if change in turns else None
            label = TurnStarted(**change).title if turn else change["text"]
            versions.append(_version(folder, saved, slots) | {"label": label, "turn": turn})
    return versions[-1] | {"options": saved["options"], "past": versions[:-1], "plan_copy": saved["slots"].get("plan")}


def _version(folder: Path, saved: dict[str, Any], slots: dict[str, str]) -> dict[str, Any]:
    options, ws = saved["options"], Workspace(folder, slots=slots)
    if version := ws.latest(PlanVersion):
        plan = plan_of(ws, version)
        options = options | {"seconds": plan.seconds, "view": options["view"] and plan.scene.view}
    return {"options": options, "slots": slots, "accepted": saved["accepted"]}
