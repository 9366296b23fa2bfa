"""Whether an edit did something, and left the framing and the background alone."""

import cv2
import numpy as np

from ...vision.alignment import seen_part
from ...vision.changes import NEIGHBOURS, Comparison, working_copy
from ...vision.images import resized, size_of
from ...workspace.verdict import Check
from ..faults import rim_of, where

LEAST_SEEN = 0.7
LEAST_CHANGE = 1e-4
"""As a share of the frame: a patch of 6 by 6 pixels in a picture of the default size."""
NEW_LIGHT = 0.2
"""A change of exposure or colour by this share is no accident."""
REDRAWN_SHARE = 0.3


def check_framing(drift: np.ndarray, picture: np.ndarray) -> Check:
    seen = seen_part(drift, size_of(picture))
    if seen.mean() >= LEAST_SEEN:
        return Check(name="framing", status="passed")
    return Check(
        name="framing",
        detail=f"The edit came back cropped to {seen.mean():.0%} of the frame, around {where(seen)}.",
        advice="Edit again, and say that the camera neither moves nor zooms.",
        marks={"all that was drawn": seen},
    )


def check_change(source: np.ndarray, edit: np.ndarray, light_changes: bool) -> Check:
    """`light_changes` says that a change of light is what was asked for, so a slight one counts."""
    changed = Comparison(source, edit, {}).changed
    largest = cv2.connectedComponentsWithStats(changed.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA].max(initial=0)
    before, after = (resized(working_copy(picture), (8, 6)) + 10.0 for picture in (source, edit))
    relighting = np.abs(np.log(after / before)).max()
    if largest >= LEAST_CHANGE * changed.size or relighting > (NEW_LIGHT / 4 if light_changes else NEW_LIGHT):
        return Check(name="changed", status="passed")
    return Check(
        name="changed",
        detail=f"The edit changed nothing: {changed.mean():.2%} of the picture differs from its source.",
        advice="Say what must be gone from where, and where it must be now, by things that are visible. "
        "A state that looks like the last one needs no keyframe.",
    )


def check_background(comparison: Comparison, objects: np.ndarray | None) -> Check:
    """`objects` marks where the moving things were and are. With None, as much as they might cover is allowed for."""
    redrawn, patterned = comparison.redrawn()
    free = np.ones_like(redrawn)
    if objects is not None:
        near = cv2.dilate(objects.astype(np.uint8) * 255, NEIGHBOURS, iterations=6)
        free = cv2.resize(near, size_of(redrawn), interpolation=cv2.INTER_AREA) == 0
    if not free.any():
        return Check(name="background", status="unchecked", detail="The objects leave none of it to compare.")
    repainted = (cv2.morphologyEx((redrawn & free).astype(np.uint8), cv2.MORPH_CLOSE, NEIGHBOURS) > 0) & free
    share = repainted.sum() / max(free.sum(), 1)
    # In a plain scene few tiles can tell, so it is enough that nearly all of those do.
    telling = patterned & free
    every_pattern = objects is not None and (repainted & telling).sum() > max(0.7 * telling.sum(), 0.1 * free.size)
    widespread = share > (2 * REDRAWN_SHARE if objects is None else REDRAWN_SHARE) or every_pattern
    # A background reaches the frame's edge. A change that stays inside it, unless vast, is something that happened.
    if not (widespread and (rim_of(repainted).mean() > 0.15 or share > 1.5 * REDRAWN_SHARE)):
        return Check(name="background", status="passed")
    shown = cv2.resize(repainted.astype(np.uint8), size_of(comparison.before), interpolation=cv2.INTER_NEAREST) > 0
    return Check(
        name="background",
        detail=f"{share:.0%} of the background was repainted, around {where(shown)}.",
        advice="Edit again, and name what must stay as it is. If the change is meant, repeat the call with "
        "'background' in changes, which costs nothing.",
        marks={"repainted": shown},
    )
