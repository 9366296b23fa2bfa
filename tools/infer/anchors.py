"""Whether an object is attached, where, and what moves with it; and the other reading of a doubtful arrow."""

from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..motion.curves import distance_to_segment
from ..motion.laws.primitives import check_values
from ..motion.warps.deformation import fractions, to_point
from ..motion.warps.from_drag import Drag, bending_strain
from ..planning.motions import drag_of
from ..planning.sequencing import CROWD
from ..spec.arguments import GRID, Like, Target, on_grid
from ..spec.motions import ANCHORED, Anchor, Anchored, Deforming, Motion, Trajectory
from ..spec.scene import Inference, ObjectSpec, SceneSpec
from ..vision.anchors.cloth import is_one_of_many_specks
from ..vision.anchors.search import Subject, bares_a_cut, find_anchor, is_a_nudge
from ..vision.images import resized, size_of
from ..vision.masks import (
    at_size,
    bounding_box,
    box_mask,
    centre_of,
    dilate,
    fraction_inside,
    positions_in,
    radius_of,
    union,
)
from ..vision.segmentation.detector import FLYING, SELF_PROPELLED
from ..vision.segmentation.outlines import Probe
from ..vision.segmentation.sam import working_size
from ..vision.shapes import outline_of, shape_of
from ..workspace.accessors import arrows_of, image_of, photo_window, read_mask, store_mask
from ..workspace.artifacts import Keyframe, Masks
from ..workspace.store import Workspace
from .selection import as_typed, labels_of, located_in
from .view import has_a_shadow


def with_anchors(ws: Workspace, spec: SceneSpec) -> None:
    """Give each attached motion its anchor. An arrow becomes such a motion only on evidence."""
    for one in spec.objects:
        with blaming(one.name):
            one.motions = [_anchored(ws, spec, one, motion) for motion in one.motions]
    # What moves with an attached object, as its string does, is no obstacle.
    wholes = [
        dilate(read_mask(ws, anchor.mask), 2)
        for one in spec.objects
        if one.anchored and (anchor := one.anchored.anchor)
    ]
    obstacles = [one for one in spec.objects if one.role == "obstacle"]
    parts = {one.name for one in obstacles for whole in wholes if fraction_inside(read_mask(ws, one.mask), whole) > 0.5}
    spec.objects = [one for one in spec.objects if one.name not in parts]


def _anchored(ws: Workspace, spec: SceneSpec, one: ObjectSpec, motion: Motion) -> Motion:
    asked = motion if isinstance(motion, Anchored) else _as_anchored(one, motion)
    if asked is None:
        return motion
    masks = ws.current(Masks)
    if not masks or one.name not in masks.files:
        if asked is motion:
            raise InputError("segment it in the first keyframe")
        return motion
    if asked.pivot and asked.law == "flow":
        raise InputError("what flows has no pivot")
    drag = drag_of(asked, spec.aspect, spec.seconds)
    if not (found := _search(ws, masks, one.name, asked, drag)):
        if asked is motion:
            raise InputError("it does not hang at rest. Give its pivot, or the milestones of its swing")
        return motion
    law = found["motion"]
    other = "linear" if len(asked.points) == 2 else "path"
    if law == "bend":
        spec.inferences.append(motion_inferred(ws, one, law, "it trails a cord", other, "carry it off instead"))
        return Deforming(law=law, **asked.model_dump(include={"points", "pace"}))
    check_values(law, ANCHORED[law], asked.parameters)
    if asked.axis and law != "hinge":
        raise InputError(f"only a hinge has an axis, and this is a {law}")
    if asked.hit and law not in ("hinge", "pendulum"):
        raise InputError(f"{law} collides with nothing, so leave hit out")
    if asked.law is None:
        reason = f"it is attached at {on_grid(*found['pivot'])} of {GRID}"
        spec.inferences.append(motion_inferred(ws, one, law, reason, other, "carry it along instead"))
    return asked.replace(law=law, anchor=_anchor(ws, one, found, drag))


def _as_anchored(one: ObjectSpec, motion: Motion) -> Anchored | None:
    """An arrow that might be a push on an attached object."""
    if not isinstance(motion, Trajectory) or motion.scale is not None or motion.faces_its_way is not None:
        return None
    is_plain = motion.is_plain and motion.hit is None and not motion.parameters
    if not (is_plain or (motion.law == "pendulum" and not motion.parameters)):
        return None
    shared = motion.model_dump(include=Anchored.model_fields.keys() - {"kind", "parameters"})
    return Anchored(**shared, parameters={} if motion.turn is None else {"turn": motion.turn})


def _search(ws: Workspace, masks: Masks, name: str, asked: Anchored, drag: Drag) -> dict[str, Any] | None:
    keyframe = ws.need(Keyframe)
    target = masks.prompts.get(name, Target(name=name))
    exact = bool(target.mask or target.exclude or (name in masks.prompts and not target.is_located))
    may_collide = bool(set(masks.others) - masks.survey.passed.keys()) and asked.hit is not False
    # What was named as an object of its own is never taken along as a stem or a string.
    theirs = [masks.files[other] for other in masks.prompts if other != name]

    def find() -> dict[str, Any] | None:
        image = image_of(ws, keyframe)
        mask = read_mask(ws, masks.files[name])
        size = size_of(image) if exact else working_size(image)
        height = size[1]
        # In a padded frame, it is the photo's edge that cuts an object.
        window = photo_window(keyframe, size)
        rows, columns = window = window if at_size(mask, size)[window].any() else np.s_[0:, 0:]
        origin = complex(columns.start, rows.start)
        picture = resized(image, size)[window]
        photo = image if size_of(picture) == size else image[photo_window(keyframe, size_of(image))]
        probe = None if exact else Probe(photo, ws.services.segmenter, size_of(picture))
        box = box_mask(size[::-1], target.box.in_pixels(size))[window] if target.box else None
        pivot = None if asked.pivot is None else to_point(asked.pivot, drag.aspect) * height - origin
        whole = at_size(mask, size).copy()
        subject = Subject(picture, whole[window].copy(), drag.path * height - origin, pivot, box, probe, may_collide)
        if not (anchor := find_anchor(asked.law, subject)):
            return None
        whole[window] = anchor.mask
        whole = at_size(whole, size_of(mask)) & ~union([np.zeros_like(mask), *(read_mask(ws, file) for file in theirs)])
        points = {"pivot": anchor.pivot, "end": anchor.end}
        ends = {key: fractions((point + origin) / height, drag.aspect) for key, point in points.items()}
        return {"motion": anchor.motion, "mask": store_mask(ws, whole), "measures": anchor.measures} | ends

    path = [fractions(z, 1) for z in drag.path]
    key = [keyframe.image, masks.files[name], target.model_dump(), asked.law, path, asked.pivot, may_collide, theirs]
    return ws.cached(["anchor", *key], find)


def _anchor(ws: Workspace, one: ObjectSpec, found: dict[str, Any], drag: Drag) -> Anchor:
    """With all that its warp needs to know of its mask."""
    mask = read_mask(ws, found["mask"])
    positions = positions_in(mask) / len(mask)
    pivot = to_point(found["pivot"], drag.aspect)
    end = to_point(found["end"], drag.aspect)
    measures = dict(found["measures"])
    match found["motion"]:
        case "spin":
            measures["radius"] = float(np.abs(positions - pivot).max())
        case "sway":
            measures.setdefault("strain", bending_strain(drag.grip, pivot, end, positions))
        case "flutter":
            measures["reach"] = float(distance_to_segment(positions, pivot, end).max())
        case "flow":
            measures["size"] = radius_of(mask) / len(mask)
    shape = shape_of(mask)
    shift = to_point((shape.x - one.rest.x, shape.y - one.rest.y), drag.aspect)
    return Anchor(
        mask=found["mask"],
        pivot=found["pivot"],
        end=found["end"],
        centre=fractions(centre_of(mask) / len(mask), drag.aspect),
        outline=[fractions(complex(*corner) + shift, 1) for corner in outline_of(mask)],
        measures=measures,
    )


def motion_inferred(
    ws: Workspace, one: ObjectSpec, value: str, reason: str, other: str, aim: str, like: Like | None = None
) -> Inference:
    """The record of a guess at a motion. The motion `other` would achieve `aim` instead."""
    inference = Inference(object=one.name, field="motion", value=value, reason=reason)
    if not one.arrow:
        inference.alternative = f"To {aim}, ask for {other}."
        return inference
    arrow = arrows_of(ws)[one.arrow - 1]
    inference.other_arrow = arrow.replace(motion=other, pivot=None, like=like)
    inference.alternative = f"To {aim}, give the arrow as {as_typed(ws, inference.other_arrow)}"
    return inference


def with_other_readings(ws: Workspace, spec: SceneSpec) -> None:
    """Of each object that is carried off, although it may be attached."""
    # An offer to swing each one of a crowd would bury the rest of the summary.
    is_a_crowd = sum(bool(one.arrow) for one in spec.objects) >= CROWD
    for one in located_in(ws, spec):
        motion = one.motion
        if not (one.arrow and isinstance(motion, Trajectory) and motion.is_plain and motion.hit is None):
            continue
        mask = read_mask(ws, one.mask)
        path = np.multiply(motion.points, size_of(mask)) @ [1, 1j]
        if is_one_of_many_specks(image_of(ws, ws.need(Keyframe)), mask):
            reason = "its arrow is on that one of many specks"
            spec.inferences.append(motion_inferred(ws, one, "a slide", reason, "particles", "let it snow", "snow"))
        elif bares_a_cut(mask[photo_window(ws.need(Keyframe), size_of(mask))], path):
            reason = "its arrow takes it away from the frame, and what the frame hid of it is made up"
            spec.inferences.append(motion_inferred(ws, one, "a slide", reason, "bend", "keep it at the frame"))
        elif not is_a_crowd and is_a_nudge(mask, path) and _may_hang(ws, mask):
            reason = "nothing shows that it hangs"
            spec.inferences.append(motion_inferred(ws, one, "a slide", reason, "pendulum", "swing it"))


def _may_hang(ws: Workspace, mask: np.ndarray) -> bool:
    """Whether the frame has room for what it would hang from, and nothing says that it stands or steers."""
    _, top, _, bottom = bounding_box(mask)
    if top < (bottom - top) / 3 or labels_of(ws, {"": mask}).get("") in SELF_PROPELLED | FLYING:
        return False
    return not has_a_shadow(ws, mask)
