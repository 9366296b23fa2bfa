"""The measurements of a run's keyframes and masks."""

import numpy as np

from ...planning.drawing import BACKGROUND
from ...render.overlays import sheet, with_masks
from ...vision.changes import Comparison, working_copy
from ...vision.images import encode, resized, size_of
from ...workspace.accessors import changes_until, keyframes_until, masks_of, picture_of
from ...workspace.arguments import GRID
from ...workspace.artifacts import Keyframe, Masks, Storyboard
from ...workspace.object_requests import Target
from ...workspace.store import Workspace
from ...workspace.verdict import Check, failures
from ..faults import with_passes
from .edits import check_background, check_change, check_framing
from .masks import Prompt, fault_against_first, fault_in_mask
from .objects import Search, Wish, check_objects, search


def measure_keyframe(ws: Workspace, keyframe: Keyframe) -> list[Check]:
    """Objects are known by the first keyframe's masks. Until it has some, they wait for this keyframe's masks."""
    if (source := ws.source(keyframe, Keyframe)) is None:
        return []
    picture, drift = picture_of(ws, keyframe), keyframe.drift
    checks = [check_change(picture_of(ws, source), picture, BACKGROUND in keyframe.changes)]
    if not failures(checks):
        checks += _against_first(ws, keyframe, *_compared(ws, keyframe))
    if drift:
        checks.append(check_framing(np.array(drift), picture))
    else:
        detail = "It shares too little with the first keyframe to be aligned, so it is taken as it came."
        checks.append(Check(name="framing", status="unchecked", detail=detail))
    return _illustrated(ws, checks, [source, keyframe])


def measure_masks(ws: Workspace, artifact: Masks) -> list[Check]:
    keyframe, masks = keyframes_until(ws, artifact)[-1], masks_of(ws, artifact)
    picture, prompts = picture_of(ws, keyframe), artifact.prompts
    comparison, searches = _compared(ws, keyframe) if ws.source(keyframe, Keyframe) else (None, {})
    # A mask that someone gave, or corrected point by point, is the one that they want.
    checks, guessed = [], {name: target for name, target in prompts.items() if not target.is_exact}
    for name, target in guessed.items():
        others = np.any([np.zeros_like(masks[name]), *(masks[other] for other in masks if other != name)], axis=0)
        fault = fault_in_mask(name, picture, masks[name], others, _prompt(target, picture, artifact.sureness.get(name)))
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
    first, known = keyframes_until(ws, keyframe)[0], ws.current(Masks)
    masks = masks_of(ws, known) if known and not ws.faults(known) else {}
    comparison = Comparison(picture_of(ws, first), picture_of(ws, keyframe), masks)
    changing, wishes = changes_until(ws, keyframe), _wishes(ws, keyframe.state)
    steady = [name for name in wishes if name in masks and name not in changing]
    return comparison, {name: search(comparison, name, wishes[name]) for name in steady}


def _against_first(
    ws: Workspace, keyframe: Keyframe, comparison: Comparison, searches: dict[str, Search | None]
) -> list[Check]:
    changing, newcomers = changes_until(ws, keyframe), _wishes(ws, 0).keys() - comparison.masks.keys()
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


def _wishes(ws: Workspace, state: int) -> dict[str, Wish]:
    if (storyboard := ws.latest(Storyboard)) is None:
        return {}
    places = [{at.object: (at.x / GRID, at.y / GRID) for at in one.centres} for one in ws.need(Storyboard).states]
    now = places[state] if state < len(places) else {}
    return {
        name: Wish(now.get(name), places[0].get(name), name not in now and any(name in then for then in places))
        for name in storyboard.objects
    }


def _prompt(target: Target, picture: np.ndarray, sureness: float | None) -> Prompt:
    width, height = size = size_of(picture)
    if target.box:
        return Prompt(box=target.box.in_pixels(size))
    point = None if target.x is None or target.y is None else (target.x / GRID * width, target.y / GRID * height)
    return Prompt(point=point, sureness=sureness)


def _illustrated(ws: Workspace, checks: list[Check], keyframes: list[Keyframe]) -> list[Check]:
    """Give each failure a picture: the keyframes side by side, with the fault outlined on the last."""
    for check in failures(checks):
        *earlier, (caption, picture) = [(keyframe.id, picture_of(ws, keyframe)) for keyframe in keyframes]
        marks = {text: resized(m.astype(np.uint8) * 255, size_of(picture)) > 127 for text, m in check.marks.items()}
        marked = with_masks(picture, {text: mask for text, mask in marks.items() if mask.any()})
        check.picture = ws.store(encode(sheet([*earlier, (caption, marked)]), ".jpg"), "fault.jpg")
    return checks
