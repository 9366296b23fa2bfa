"""Artifacts as format 1 saved them, read as today's. Their files are left as they are."""

import json
from pathlib import Path
from typing import Any

from ..motion.plan import Plan, read_plan
from ..spec.edits import HandEdits
from .files import inside, read_record

Json = dict[str, Any]


def upgraded(root: Path, saved: Json) -> Json:
    if "data" not in saved:
        return saved
    fields = {"id": saved["id"], "inputs": saved["inputs"]} | saved["data"] | saved["files"]
    match saved["slot"].partition(":")[0]:
        case "masks":
            return saved | saved["data"] | {"masks": saved["files"]}
        case "draft":
            return fields | {"options": {"fps": fields["fps"]}}
        case "plan":
            plan = _plan(root, saved)
            return fields | {"options": {"seconds": plan.seconds, "horizon": None}, "edits": _edits(root, saved, plan)}
    return fields


def _plan(root: Path, saved: Json) -> Plan:
    return read_record(inside(root, saved["files"]["plan"]), read_plan)


def _edits(root: Path, saved: Json, plan: Plan) -> HandEdits:
    """Format 1 kept a digest of each part as it was made. The first plan with that digest has the part unedited."""
    numbers = range(1, int(saved["id"].removeprefix("plan-")) + 1)
    versions = [read_record(root / f"artifacts/plan-{number}.json", json.loads) for number in numbers]
    made = {
        part: _plan(root, next(one for one in versions if one["data"]["made"].get(part) == digests))
        for part, digests in saved["data"]["made"].items()
    }
    scene = made.pop("")
    backdrop = made.pop("\n")
    layers = [origin.layer(name) for name, origin in made.items()]
    return HandEdits().after(scene.replace(backgrounds=backdrop.backgrounds, layers=layers), plan)
