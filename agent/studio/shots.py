"""The page's edits of the video: its length, view, camera and frame.

Marks belong to the whole photo, so a frame only decides which of them show.
"""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ...tools.errors import InputError
from ...tools.motion.base import Part, View
from ...tools.motion.plan import CameraState
from ...tools.motion.solver import solve
from ...tools.spec.arguments import Spot, Target
from ...tools.spec.edits import HandEdits
from ...tools.vision.images import Box, PixelBox, Size, encode, read_image, size_of
from ...tools.vision.masks import bounding_box, deepest
from ...tools.workspace.accessors import add_keyframe, image_of, plan_of
from ...tools.workspace.artifacts import CleanPlate, Keyframe, Masks, PlanVersion, Roles, SceneSetup, Storyboard
from ...tools.workspace.store import Workspace
from ...tools.workspace.stretch import stretch
from .. import framing
from ..framing import Marked, PhotoMarks, Reframing, is_in_frame, photo_size, spot_at, to_photo
from ..record.run_folder import open_run
from ..request import planned_in_words, read_options
from .marking import Place, attach, set_mask, set_role
from .pending import Edited, arrows_by_owner, mask_at, owner_of

SMALLEST_CROP = 16
NAMES = {"seconds": "length", "fps": "frame rate"}
Versions = list[tuple[str, Marked]]
"""An object as it was marked in each keyframe, the oldest first."""


class OptionChanges(Part):
    """What is left out stays. Null is `automatic`."""

    view: View | None = None
    horizon: Place | None = None
    seconds: float = 0
    fps: int = 0


def set_options(ws: Edited, changes: dict[str, Any]) -> None:
    """A `horizon` is a fraction of the frame's height. A new length stretches every time."""
    if changes.get("horizon") is not None:
        changes["horizon"] = round(float(to_photo(ws.frame, np.array((0, changes["horizon"])))[1]), 1)
    options = read_options(ws.options, **changes)
    stretch(ws, options.seconds)
    ws.options = options
    ws.label = f"Change the {' and '.join(NAMES.get(name, name) for name in changes)}"


def set_camera(ws: Edited, camera: Annotated[list[CameraState], Field(max_length=100)]) -> None:
    if unknown := {shot.follow for shot in camera if shot.follow} - ws.masks.prompts.keys():
        raise InputError(f"The camera cannot follow {min(unknown)!r}, since there is no such object.")
    ws.scene.camera = camera
    ws.label = "Change the camera"


def reframe(ws: Edited, size: Size | None = None, crop: tuple[Place, Place, Place, Place] | None = None) -> None:
    """`crop` is in fractions of the present frame. Left out, it is chosen to keep each mover and its path."""
    old = ws.frame
    size = size or old.size
    ws.options = read_options(ws.options, size=size)
    saved = open_run(ws.root)
    edits = plan.edits if (plan := saved.latest(PlanVersion)) else HandEdits()
    # What a director's search found has no arrow to find it again, and an edited layer must keep its name.
    for name in ws.masks.others:
        if planned_in_words(saved) or name in (*edits.layers, *edits.deleted):
            set_role(ws, name, "loose")
    marks = _updated_marks(ws)
    change = Reframing(old, _shown(old, crop, size) if crop else _crop_around_movers(ws, saved, marks, size), size)
    arrows = {name: arrow.mapped(change.place) for name, arrow in arrows_by_owner(ws).items()}
    needed = {shot.follow for shot in ws.scene.camera} | _needed_by_words(saved)
    ws.add(Masks(state=0, masks={}, shapes={}, prompts={}))
    for versions in marks.objects.values():
        _show(ws, versions, change)
    marks.shown = dict(ws.masks.files)
    ws.add(Roles(roles={name: role for name in marks.shown if (role := marks.objects[name][-1][1].role)}))
    for name, arrow in arrows.items():
        if not arrow.addition and not (owner_of(name) in marks.shown and is_in_frame(arrow.points[0])):
            raise InputError(f"That crop leaves out the start of the arrow on {name}. Keep it in, or delete the arrow.")
    if name := next((name for name in marks.outside if name in needed), None):
        raise InputError(f"That leaves out {name}, which the camera or the motion needs. Keep it in, or remove it.")
    attach(ws, arrows)
    # Later frames refer to these two by their ids.
    on_disk = Workspace(ws.root)
    photo = framing.photo_of(ws, old)
    files = {
        "source": old.source or framing.keep_photo(ws, photo),
        "marks": ws.store(marks.model_dump_json().encode(), "marks.json"),
    }
    new = add_keyframe(on_disk, 0, photo, size, photo=size_of(photo), shown=change.shown, **files)
    if marks.clean_plate:
        keyframe, plate = marks.clean_plate
        empty = read_image(ws.path(ws.get(plate, CleanPlate).image))
        empty = replace(change, old=ws.get(keyframe, Keyframe)).over(empty, image_of(ws, new))
        on_disk.add(CleanPlate(image=ws.store(encode(empty), "empty.png")))
    ws.slots |= on_disk.slots
    ws.framed_from.append(old.id)
    ws.label = "Change the crop" if crop else f"Change the size to {size[0]}x{size[1]}"


def _needed_by_words(ws: Workspace) -> set[str | None]:
    """The objects without which what a director planned could not be planned again."""
    requests = [one for one in plan.motions if not one.arrow] if (plan := ws.latest(PlanVersion)) else []
    events = storyboard.events if (storyboard := ws.latest(Storyboard)) else []
    return {
        *(name for one in requests for name in (one.object, one.after, *(one.look.behind if one.look else ()))),
        *(name for one in events for name in (one.object, one.other)),
        *(ws.latest(SceneSetup) or SceneSetup()).containers,
    }


def _updated_marks(ws: Edited) -> PhotoMarks:
    """The photo's marks, with all that was changed in the present frame."""
    marks = framing.photo_marks(ws, ws.frame)
    for removed in marks.shown.keys() - ws.masks.prompts.keys():
        del marks.objects[removed]
    for name, target in ws.masks.prompts.items():
        versions = marks.objects.setdefault(name, [])
        before = marks.shown.get(name)
        now = ws.masks.files[name]
        if before != now:
            if not (before and (mask_at(ws.path(before)) & mask_at(ws.path(now))).any()):
                versions.clear()  # Another object has taken its name.
            versions.append((ws.frame.id, Marked(target=target, mask=now)))
        versions[-1][1].role = ws.roles.get(name)
    if "background" in ws.slots and not marks.clean_plate:
        marks.clean_plate = ws.frame.id, ws.slots["background"]
    return marks


def _show(ws: Edited, versions: Versions, change: Reframing) -> None:
    """Mask what the new frame shows of an object. Each version holds for the part that its own frame showed."""
    mask = np.zeros(change.size[::-1], bool)
    from_earlier = False
    for keyframe, marked in versions:
        change = replace(change, old=ws.get(keyframe, Keyframe))
        own = mask_at(ws.path(marked.mask))
        mask &= ~change.mask(np.ones_like(own))
        from_earlier = mask.any()
        mask |= change.mask(own)
    if mask.any():
        last = versions[-1][1].target
        is_exact = from_earlier or last.mask or last.box or last.text
        set_mask(ws, Target(name=last.name) if is_exact else _moved_clicks(last, mask, change), mask)


def _moved_clicks(old: Target, mask: np.ndarray, change: Reframing) -> Target:
    def moved(spots: list[Spot]) -> list[Spot]:
        return [spot_at(point) for spot in spots if is_in_frame(point := change.place(spot.fractions))]

    clicked = moved([Spot(x=old.x, y=old.y)] if old.x is not None and old.y is not None else [])
    first = clicked[0] if clicked else spot_at(np.divide(deepest(mask)[0], size_of(mask)).tolist())
    return Target(name=old.name, x=first.x, y=first.y, include=moved(old.include), exclude=moved(old.exclude))


def _shown(frame: Keyframe, crop: Box, size: Size) -> PixelBox:
    """Of the video's form, whatever rounding has done to the crop's."""
    (left, top), (right, _) = to_photo(frame, np.reshape(crop, (2, 2))).round().astype(int).tolist()
    bottom = top + round((right - left) * size[1] / size[0])
    width, height = photo_size(frame)
    if min(min(right, width) - max(left, 0), min(bottom, height) - max(top, 0)) < SMALLEST_CROP:
        raise InputError(f"A crop must show at least {SMALLEST_CROP} pixels of the photo each way.")
    return left, top, right, bottom


def _crop_around_movers(ws: Edited, saved: Workspace, marks: PhotoMarks, size: Size) -> PixelBox:
    frame = ws.frame
    if abs(size[0] / size[1] * frame.size[1] / frame.size[0] - 1) < 0.01:
        return _shown(frame, (0, 0, 1, 1), size)
    needed = _needed_by_words(saved)
    paths = {name: np.zeros((1, 2)) for name in needed if name}
    if (version := saved.latest(PlanVersion)) and (planned_in := saved.latest(Keyframe)) and needed:
        tracks = solve(plan := plan_of(saved, version)).at(np.linspace(0, plan.seconds, 41))
        paths |= {name: _visible(planned_in, rows[:, :2].tolist()) for name, rows in tracks.items() if name in needed}
    paths |= {name: _visible(frame, arrow.points) for name, arrow in arrows_by_owner(ws).items()}
    shown = to_photo(frame, np.array([(0, 0), (1, 1)]))
    room = framing.ROOM * (shown[1] - shown[0]) * [[-1], [1]]
    places = []
    for name in paths.keys() & marks.objects.keys() or ws.masks.prompts:
        path = paths.get(name, np.zeros((1, 2)))
        places += [corner + point - path[0] for corner in _extent(ws, marks.objects[name]) + room for point in path]
    held = np.array(places) if places else shown.mean(axis=0, keepdims=True)
    return framing.box_holding(np.clip(held, 0, photo_size(frame)), photo_size(frame), size)


def _visible(frame: Keyframe, points: list[Any]) -> np.ndarray:
    """In the photo's pixels. A point outside the image is meant to be out of sight."""
    return to_photo(frame, np.array([points[0], *filter(is_in_frame, points)]))


def _extent(ws: Workspace, versions: Versions) -> np.ndarray:
    """Two corners of a box around all of an object, in the photo's pixels."""
    corners = []
    for keyframe, marked in versions:
        mask = mask_at(ws.path(marked.mask))
        corners.extend(to_photo(ws.get(keyframe, Keyframe), np.reshape(bounding_box(mask), (2, 2)) / size_of(mask)))
    return np.array([np.min(corners, axis=0), np.max(corners, axis=0)])
