"""A new crop or size for a sketch. Marks belong to the whole photo, so a frame only decides which of them show."""

from dataclasses import replace

import numpy as np

from ...tools.errors import InputError
from ...tools.spec.arguments import GRID, Spot, Target
from ...tools.vision.images import Box, PixelBox, Size, encode, read_image, size_of
from ...tools.vision.masks import Point, bounding_box
from ...tools.workspace.accessors import image_of, store_mask
from ...tools.workspace.artifacts import CleanPlate, Keyframe
from ...tools.workspace.store import Workspace
from ..api import read_options
from ..framing import ROOM, Reframing, box_holding, photo_size, to_photo
from .marking import reattached
from .sketch import Marked, PhotoMarks, Sketch, arrows_by_owner, mask_at, middle_of, owner_of, photo_marks, spot_at

SMALLEST_CROP = 16
Versions = list[tuple[str, Marked]]
"""An object as it was marked in each keyframe, the oldest first."""


def reframe(ws: Workspace, sketch: Sketch, size: Size | None, crop: Box | None) -> None:
    """`crop` is in fractions of the present frame. Left out, it is chosen to keep each mover and its path."""
    old = sketch.frame(ws)
    size = size or old.size
    sketch.options = read_options(**dict(sketch.options) | {"size": size})
    marks = _brought_up_to_date(ws, sketch)
    shown = _shown(old, crop, size) if crop else _holding_the_movers(ws, sketch, marks, size)
    change = Reframing(old, shown, size)
    arrows = {name: arrow.mapped(change.place) for name, arrow in arrows_by_owner(ws, sketch).items()}
    framed = (_framed(ws, versions, change) for versions in marks.objects.values())
    sketch.objects = list(filter(None, framed))
    marks.shown = {marked.name: marked.mask for marked in sketch.objects}
    for name, arrow in arrows.items():
        if not arrow.addition and not (owner_of(name) in marks.shown and _is_in_frame(arrow.points[0])):
            raise InputError(f"That crop leaves out the start of the arrow on {name}. Keep it in, or delete the arrow.")
    for shot in sketch.camera:
        if shot.follow in marks.objects and shot.follow not in marks.shown:
            raise InputError(f"That leaves out {shot.follow}, which the camera follows. Change Camera first.")
    scratch = replace(ws, slots={})
    new = change.add_keyframe(scratch, marks=ws.store(marks.model_dump_json().encode(), "marks.json"))
    if marks.clean_plate:
        sketch.background = scratch.add(_framed_plate(ws, *marks.clean_plate, change, new)).id
    sketch.keyframe = new.id
    sketch.framed_from = [*sketch.framed_from, old.id]
    sketch.arrows = reattached(ws, sketch, arrows)
    sketch.label = "Change the crop" if crop else f"Change the size to {size[0]}x{size[1]}"


def _brought_up_to_date(ws: Workspace, sketch: Sketch) -> PhotoMarks:
    """The photo's marks, with all that was changed in the present frame."""
    frame = sketch.frame(ws)
    marks = photo_marks(ws, frame)
    for removed in marks.shown.keys() - {marked.name for marked in sketch.objects}:
        del marks.objects[removed]
    for marked in sketch.objects:
        versions = marks.objects.setdefault(marked.name, [])
        before = marks.shown.get(marked.name)
        if before == marked.mask:
            versions[-1][1].role = marked.role
            continue
        if not (before and (mask_at(ws, before) & mask_at(ws, marked.mask)).any()):
            versions.clear()  # Another object has taken its name.
        versions.append((frame.id, marked))
    if sketch.background and not marks.clean_plate:
        marks.clean_plate = frame.id, sketch.background
    return marks


def _framed(ws: Workspace, versions: Versions, change: Reframing) -> Marked | None:
    """None if the new frame shows nothing of it. Each version holds for the part of the photo that its frame showed."""
    mask = np.zeros(change.size[::-1], bool)
    from_earlier = False
    for keyframe, marked in versions:
        since = replace(change, old=ws.get(keyframe, Keyframe))
        own = mask_at(ws, marked.mask)
        mask &= ~since.mask(np.ones_like(own))
        from_earlier = mask.any()
        mask |= since.mask(own)
    if not mask.any():
        return None
    keyframe, last = versions[-1]
    file = store_mask(ws, mask)
    if from_earlier or last.target.mask or last.target.box or last.target.text:
        return Marked(target=Target(name=last.name, mask=file), mask=file, role=last.role)
    target = _moved_clicks(last.target, mask, replace(change, old=ws.get(keyframe, Keyframe)))
    return Marked(target=target, mask=file, role=last.role)


def _moved_clicks(old: Target, mask: np.ndarray, change: Reframing) -> Target:
    def moved(spots: list[Spot]) -> list[Spot]:
        points = (change.place((spot.x / GRID, spot.y / GRID)) for spot in spots)
        return [Spot(**spot_at(point)) for point in points if _is_in_frame(point)]

    clicked = moved([Spot(x=old.x, y=old.y)] if old.x is not None and old.y is not None else [])
    first = clicked[0] if clicked else Spot(**spot_at(middle_of(mask)))
    return Target(name=old.name, x=first.x, y=first.y, include=moved(old.include), exclude=moved(old.exclude))


def _framed_plate(ws: Workspace, keyframe: str, plate: str, change: Reframing, new: Keyframe) -> CleanPlate:
    since = replace(change, old=ws.get(keyframe, Keyframe))
    empty = since.picture(read_image(ws.path(ws.get(plate, CleanPlate).image)))
    known = since.picture(np.full(since.old.size[::-1], 255, np.uint8))[..., None] == 255
    return CleanPlate(image=ws.store(encode(np.where(known, empty, image_of(ws, new))), "empty.png"))


def _shown(frame: Keyframe, crop: Box, size: Size) -> PixelBox:
    """Of the video's form, whatever rounding has done to the crop's."""
    (left, top), (right, _) = to_photo(frame, np.reshape(crop, (2, 2))).round().astype(int).tolist()
    bottom = top + round((right - left) * size[1] / size[0])
    width, height = photo_size(frame)
    if min(min(right, width) - max(left, 0), min(bottom, height) - max(top, 0)) < SMALLEST_CROP:
        raise InputError(f"A crop must show at least {SMALLEST_CROP} pixels of the photo each way.")
    return left, top, right, bottom


def _holding_the_movers(ws: Workspace, sketch: Sketch, marks: PhotoMarks, size: Size) -> PixelBox:
    frame = sketch.frame(ws)
    if abs(size[0] / size[1] * frame.size[1] / frame.size[0] - 1) < 0.01:
        return _shown(frame, (0, 0, 1, 1), size)
    arrows = {name: arrow for name, arrow in arrows_by_owner(ws, sketch).items() if name in marks.objects}
    shown = to_photo(frame, np.array([(0, 0), (1, 1)]))
    room = ROOM * (shown[1] - shown[0]) * [[-1], [1]]
    places = []
    for name in arrows or [marked.name for marked in sketch.objects]:
        corners = _extent(ws, marks.objects[name]) + room
        points = arrows[name].points if arrows else [(0, 0)]
        # A point outside the picture is meant to be out of sight.
        path = to_photo(frame, np.array([point for point in points if _is_in_frame(point)]))
        places += [corner + point - path[0] for point in path for corner in corners]
    held = np.array(places) if places else shown.mean(axis=0, keepdims=True)
    return box_holding(np.clip(held, 0, photo_size(frame)), photo_size(frame), size)


def _extent(ws: Workspace, versions: Versions) -> np.ndarray:
    """Two corners of a box around all of an object, in the photo's pixels."""
    corners = []
    for keyframe, marked in versions:
        mask = mask_at(ws, marked.mask)
        corners.extend(to_photo(ws.get(keyframe, Keyframe), np.reshape(bounding_box(mask), (2, 2)) / size_of(mask)))
    return np.array([np.min(corners, axis=0), np.max(corners, axis=0)])


def _is_in_frame(point: Point) -> bool:
    return all(0 <= n <= 1 for n in point)
