"""What is asked of each object now, and where each has been seen."""

from dataclasses import replace

from ..errors import InputError
from ..workspace.accessors import arrows_of, masks_of
from ..workspace.arguments import GRID
from ..workspace.arrows import object_at_tail
from ..workspace.artifacts import Keyframe, Masks, PlanVersion, Storyboard
from ..workspace.motion_requests import Look, MotionRequest
from ..workspace.store import Workspace
from .motions import Sightings


def sightings_in(ws: Workspace) -> dict[str, Sightings]:
    times, seen = [state.t for state in ws.need(Storyboard).states], dict[str, Sightings]()
    for masks in ws.all_current(Masks):
        if (state := masks.state) < len(times):
            for name, shape in masks.shapes.items():
                seen.setdefault(name, {})[state] = times[state], shape
    # A state that has no keyframe is taken at the storyboard's word. One that has a keyframe must be measured.
    for number, state in enumerate(ws.need(Storyboard).states):
        for place in state.centres if not ws.aside.current(Keyframe, number) else ():
            if earlier := [n for n in seen.get(place.object, {}) if n < number]:
                last = seen[place.object][max(earlier)][1]
                seen[place.object][number] = state.t, replace(last, x=place.x / GRID, y=place.y / GRID)
    return seen


def requests_with(ws: Workspace, motions: list[MotionRequest], seen: dict[str, Sightings]) -> dict[str, MotionRequest]:
    """This call's motions, and the earlier ones that still apply."""
    arrows, earlier, masks = arrows_of(ws), ws.latest(PlanVersion), ws.current(Masks)
    for motion in motions:
        if motion.object not in seen:
            raise InputError(
                f"{motion.object} has no mask. Call segment first. Segmented: {', '.join(seen) or 'none'}."
            )
        if motion.arrow is not None and not 1 <= motion.arrow <= len(arrows):
            raise InputError(f"There is no arrow {motion.arrow}. The user gave {len(arrows)}, numbered from 1.")
    if len({motion.object for motion in motions}) < len(motions):
        raise InputError("An object has two motions. Give it one, with a primitive for each stretch.")
    kept = [motion for motion in earlier.motions if motion.object in seen] if earlier else []
    # Arrows may since have been moved, deleted or renumbered: an object follows the one that is on it now.
    pixels = masks_of(ws, masks) if masks and any(motion.arrow for motion in kept) else {}
    numbers = {object_at_tail(pixels, arrow): number for number, arrow in enumerate(arrows, 1)}
    numbers = {name: number for name, number in numbers.items() if number not in [one.arrow for one in motions]}
    kept = [
        motion.model_copy(update={"arrow": numbers[motion.object]}) if motion.arrow else motion
        for motion in kept
        if not motion.arrow or motion.object in numbers
    ]
    return {motion.object: motion for motion in kept + motions}


def bystanders_of(ws: Workspace, asked: dict[str, MotionRequest], arrowed: bool) -> list[str]:
    """What may be hit though nobody gave it a motion: the others that were found, and for an arrow, any mask."""
    if not (masks := ws.current(Masks)):
        return []
    hiding = {name for motion in asked.values() for name in (motion.look or Look()).behind}
    return [
        name
        for name in (masks.files if arrowed else masks.others)
        if name not in {*asked, *hiding, *masks.survey.passed}
    ]
