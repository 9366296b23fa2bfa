"""A director's milestones for an attached or deforming motion, as the fields of that motion."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import InputError
from ..motion.base import Pair
from .motions import ANCHORED, POSES, Milestone


def honoured(milestones: list[Milestone], centre: Pair, law: str | None) -> list[Milestone]:
    """What an attached or deforming motion can keep to. Only one of `POSES` has more than a start and an end."""
    own = {"scale"} if POSES.get(law or "") == "scale" else {"x", "y", *["rotation"] * (law in (None, *ANCHORED))}
    milestones = [Milestone(**one.model_dump(include={"t", "state", *own})) for one in milestones]
    sets_out, furthest = _stroke_of(milestones, centre)
    return milestones if law in POSES else milestones[:sets_out] + milestones[furthest : furthest + 1]


def _stroke_of(milestones: list[Milestone], centre: Pair) -> tuple[int, int]:
    """The first milestone by which it has moved, and the furthest. If it never moves, both are the last."""
    reach = [math.dist(one.position(centre), centre) for one in milestones]
    # As far as they move a point at a tenth of the frame from the centre.
    changes = [0.1 * (math.radians(abs(one.rotation or 0)) + abs((one.scale or 1) - 1)) for one in milestones]
    if not (progress := np.add(reach, changes)).any():
        return len(milestones) - 1, len(milestones) - 1
    return int((progress >= 0.1 * progress.max()).argmax()), int(progress.argmax())


def from_milestones(milestones: list[Milestone], centre: Pair, law: str | None, strict: bool) -> dict[str, Any]:
    """It is dragged to its furthest milestone, from the time of the last one before it sets out."""
    if not milestones:
        return {"points": [centre, centre]}
    if strict:
        _check_milestones(milestones, honoured(milestones, centre, law), law or "what is attached")
    sets_out, furthest = _stroke_of(milestones, centre)
    if strict and milestones[sets_out].t == 0:
        raise InputError("at 0 s it is as the photo shows it, so give its first change a later time")
    start = milestones[sets_out - 1].t if sets_out else 0.0
    stop = milestones[furthest]
    fields: dict[str, Any] = {"points": [centre, stop.position(centre)]}
    fields |= {"turn": stop.rotation} if stop.rotation else {}
    if law == "spin":
        return fields | {"start": start, "end": stop.t}
    if law not in POSES or not give_poses(milestones):
        return fields | {"at": [start, stop.t]}
    fields |= {"scale": stop.scale} if POSES[law] == "scale" else {}
    return fields | {"at": [0.0, milestones[-1].t], "milestones": milestones}


def give_poses(milestones: list[Milestone]) -> bool:
    """And not only times."""
    return any(one != Milestone(t=one.t) for one in milestones)


def _check_milestones(given: list[Milestone], kept: list[Milestone], law: str) -> None:
    if any(before.t >= one.t for before, one in pairwise(given)):
        raise InputError("its milestones' times must increase")
    if len(kept) < len(given):
        raise InputError(
            f"{law} is set going once, so give it one milestone. For several poses at set times, use hinge "
            "(with rotation, of any number of turns), bend or dent (x and y), or inflate (scale)"
        )
    for one, used in zip(given, kept, strict=True):
        if unused := [key for key, value in one if value != getattr(used, key)]:
            raise InputError(f"a milestone of {law} takes no {unused[0]}. Leave that out")
