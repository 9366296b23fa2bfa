"""The measurements of a run's keyframes and masks."""

import cv2
import numpy as np

from ..render.image_model import BACKGROUND
from ..render.overlays import sheet, with_masks
from ..spec.arguments import GRID, Target
from ..vision.alignment import seen_part
from ..vision.colour import NEIGHBOURS, Comparison, working_copy
from ..vision.images import encode, resized, size_of
from ..vision.masks import rim_of
from ..workspace.accessors import changes_until, image_of, keyframes_until, masks_of
from ..workspace.artifacts import Keyframe, Masks, Storyboard
from ..workspace.store import Workspace
from ..workspace.verdict import Check, failures
from .edited_objects import Intent, Search, check_objects, search
from .findings import where, with_passes
from .mask_quality import Prompt, fault_against_first, fault_in_mask

LEAST_SEEN = 0.7
LEAST_CHANGE = 1e-4
"""As a share of the frame: a patch of 6 by 6 pixels in an image of the default size."""
NEW_LIGHT = 0.2
"""A change of exposure or colour by this share is no accident."""
REDRAWN_SHARE = 0.3


def check_framing(drift: np.ndarray, image: np.ndarray) -> Check:
    seen = seen_part(drift, size_of(image))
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
    before, after = (resized(working_copy(image), (8, 6)) + 10.0 for image in (source, edit))
    relighting = np.abs(np.log(after / before)).max()
    if largest >= LEAST_CHANGE * changed.size or relighting > (NEW_LIGHT / 4 if light_changes else NEW_LIGHT):
        return Check(name="changed", status="passed")
    return Check(
        name="changed",
        detail=f"The edit changed nothing: {changed.mean():.2%} of the picture differs from its source.",
        advice="Say what must be gone from where, and where it must be now, by objects that are visible. "
        "A state that looks like the last one needs no keyframe.",
    )


def check_background(comparison: Comparison, objects: np.ndarray | None) -> Check:
    """`objects` marks where the moving objects were and are. With None, as much as they might cover is allowed for."""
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


def measure_keyframe(ws: Workspace, keyframe: Keyframe) -> list[Check]:
    """Objects are known by the first keyframe's masks. Until it has some, they wait for this keyframe's masks."""
    if (source := ws.source(keyframe, Keyframe)) is None:
        return []
    image = image_of(ws, keyframe)
    drift = keyframe.drift
    checks = [check_change(image_of(ws, source), image, BACKGROUND in keyframe.changes)]
    if not failures(checks):
        checks += _against_first(ws, keyframe, *_compared(ws, keyframe))
    if drift:
        checks.append(check_framing(np.array(drift), image))
    else:
        detail = "It shares too little with the first keyframe to be aligned, so it is taken as it came."
        checks.append(Check(name="framing", status="unchecked", detail=detail))
    return _illustrated(ws, checks, [source, keyframe])


def measure_masks(ws: Workspace, artifact: Masks) -> list[Check]:
    keyframe = keyframes_until(ws, artifact)[-1]
    masks = masks_of(ws, artifact)
    image = image_of(ws, keyframe)
    prompts = artifact.prompts
    comparison, searches = _compared(ws, keyframe) if ws.source(keyframe, Keyframe) else (None, {})
    # A mask that someone gave, or corrected point by point, is the one that they want.
    checks = []
    guessed = {name: target for name, target in prompts.items() if not target.is_exact}
    for name, target in guessed.items():
        others = np.any([np.zeros_like(masks[name]), *(masks[other] for other in masks if other != name)], axis=0)
        fault = fault_in_mask(name, image, masks[name], others, _prompt(target, image, artifact.confidence.get(name)))
        if comparison and (one := searches.get(name)) and not fault:
            fault = fault_against_first(comparison, one, working_copy(masks[name]), working_copy(others))
        checks += [fault] if fault else []
    checks = with_passes(["mask"] * bool(guessed), checks)
    earlier = ws.verdict(keyframe.id) or []
    if comparison and not failures(earlier) and not any(check.name == "objects" for check in earlier):
        late = _against_first(ws, keyframe, comparison, searches)
        for check in failures(late):
            check.detail = f"{keyframe.id} is at fault, not its masks. {check.detail}"
        checks += late
        if not comparison.masks:
            detail = (
                "Nothing is segmented in the first keyframe to compare with, as is right if all first appears here."
            )
            checks.append(Check(name="objects", status="unchecked", detail=detail))
    return _illustrated(ws, checks, [keyframe])


def _compared(ws: Workspace, keyframe: Keyframe) -> tuple[Comparison, dict[str, Search | None]]:
    """An edit beside the first keyframe, and the search in it for each object that is meant to keep its look."""
    first = keyframes_until(ws, keyframe)[0]
    known = ws.current(Masks)
    masks = masks_of(ws, known) if known and not ws.faults(known) else {}
    comparison = Comparison(image_of(ws, first), image_of(ws, keyframe), masks)
    changing = changes_until(ws, keyframe)
    intents = _intents(ws, keyframe.state)
    steady = [name for name in intents if name in masks and name not in changing]
    return comparison, {name: search(comparison, name, intents[name]) for name in steady}


def _against_first(
    ws: Workspace, keyframe: Keyframe, comparison: Comparison, searches: dict[str, Search | None]
) -> list[Check]:
    changing = changes_until(ws, keyframe)
    newcomers = _intents(ws, 0).keys() - comparison.masks.keys()
    objects = check_objects(comparison, searches, len(newcomers))
    seen = [sighting.mask for one in searches.values() if one for sighting in one.after if sighting.size < 5]
    all_known = searches and all(searches.values()) and not (changing - {BACKGROUND} or newcomers)
    background = check_background(comparison, np.any([comparison.objects, *seen], axis=0) if all_known else None)
    if BACKGROUND not in changing:
        return [background] if background.status == "failed" else [background, *objects]
    if failures(objects) and (background.status == "failed" or comparison.changed[~comparison.objects].mean() > 0.15):
        detail = "They could not be followed through the change of background."
        return [Check(name="objects", status="unchecked", detail=detail)]
    return objects


def _intents(ws: Workspace, state: int) -> dict[str, Intent]:
    if (storyboard := ws.latest(Storyboard)) is None:
        return {}
    positions = [{at.object: (at.x / GRID, at.y / GRID) for at in one.centres} for one in ws.need(Storyboard).states]
    now = positions[state] if state < len(positions) else {}
    return {
        name: Intent(now.get(name), positions[0].get(name), name not in now and any(name in then for then in positions))
        for name in storyboard.objects
    }


def _prompt(target: Target, image: np.ndarray, confidence: float | None) -> Prompt:
    width, height = size = size_of(image)
    if target.box:
        return Prompt(box=target.box.in_pixels(size), confidence=confidence)
    point = None if target.x is None or target.y is None else (target.x / GRID * width, target.y / GRID * height)
    return Prompt(point=point, confidence=confidence)


def _illustrated(ws: Workspace, checks: list[Check], keyframes: list[Keyframe]) -> list[Check]:
    """Give each failure an image: the keyframes side by side, with the fault outlined on the last."""
    for check in failures(checks):
        *earlier, (caption, image) = [(keyframe.id, image_of(ws, keyframe)) for keyframe in keyframes]
        marks = {text: resized(m.astype(np.uint8) * 255, size_of(image)) > 127 for text, m in check.marks.items()}
        marked = with_masks(image, {text: mask for text, mask in marks.items() if mask.any()})
        check.picture = ws.store(encode(sheet([*earlier, (caption, marked)]), ".jpg"), "fault.jpg")
    return checks
