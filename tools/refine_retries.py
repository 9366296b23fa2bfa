"""What to change after a refined video fails a check."""

from typing import Any

from phyrpr_refine import PRESETS

from .verdict import failures
from .workspace import MAX_ATTEMPTS, Artifact, Workspace

SLUGGISH = {"frozen", "slowed"}
"""Faults that the 4-step LoRAs are known for."""
STRAYED = SLUGGISH | {"path", "timing", "return", "turn", "size"}
SPILLED = {"copy", "camera", "vanished", "lingers"}
LOWEST_SIGMA, WIDEST = 0.5, 3


def next_refinement(ws: Workspace) -> tuple[str, dict[str, Any]] | None:
    """The reason for another attempt, and `refine_video`'s arguments. None if none is needed or allowed."""
    refined = ws.current("refined")
    if not refined or len(ws.rejected.get("refined", [])) >= MAX_ATTEMPTS or not (faults := _faults(ws, refined)):
        return None
    arguments = {name: refined.data[name] for name in ("prompt", "min_sigma", "widen")}
    changes = []
    if faults & STRAYED:
        arguments["min_sigma"] = min(arguments["min_sigma"], max(LOWEST_SIGMA, round(arguments["min_sigma"] - 0.1, 2)))
        changes.append("hold it to the draft for longer")
    if faults & SPILLED:
        arguments["widen"] = min(WIDEST, arguments["widen"] + 1)
        changes.append("hold more of the frame")
    if preset := stronger_preset(ws):
        changes.append(f"use the preset {preset}")
    reason = f"The video failed on {', '.join(sorted(faults))}: {', '.join([*changes, 'draw a new seed'])}."
    return reason, arguments | {"seed": refined.data["seed"] + 1}


def stronger_preset(ws: Workspace) -> str | None:
    """The preset that follows this turn's last failed attempt, if there was one."""
    if not (rejected := ws.rejected.get("refined")):
        return None
    failed = ws.get(rejected[-1])
    preset = PRESETS[failed.data["preset"]]
    while preset.stronger:
        preset = PRESETS[preset.stronger]
        if not (preset.distilled and _faults(ws, failed) & SLUGGISH):
            break
    return preset.name


def _faults(ws: Workspace, refined: Artifact) -> set[str]:
    return set() if refined.id in ws.accepted else {check.name for check in failures(ws.verdict(refined.id) or [])}
