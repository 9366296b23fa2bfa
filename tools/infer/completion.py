"""Completing a spec: each guess in its turn, since the later ones depend on the earlier."""

import math
from functools import partial

import numpy as np

from ..errors import InputError
from ..motion.base import Pair
from ..planning.compile import own_motions
from ..spec.arguments import on_grid
from ..spec.arrows import Arrow
from ..spec.motions import Anchored, Deforming, Keyframed, Launch, Trajectory
from ..spec.scene import ObjectSpec, SceneSpec
from ..vision.masks import bounding_box
from ..vision.segmentation.detector import SELF_PROPELLED
from ..workspace.accessors import object_at_tail, read_mask
from ..workspace.artifacts import Masks
from ..workspace.store import Workspace
from .anchors import with_anchors, with_other_readings
from .collisions import with_concave_colliders, with_masses_of_added, with_waits_for_impact
from .footings import with_footings, with_ledges
from .matter import with_matter
from .selection import labels_of, located_in, refuse_outdated
from .tethers import with_string_lengths
from .vessels import with_containers
from .view import swims, with_horizon, with_view

AT_THE_HEAD = 0.05
"""In frame heights."""


def infer(ws: Workspace, asked: SceneSpec) -> SceneSpec:
    """The spec with all that nobody set, and that its motion depends on, filled in."""
    spec = asked.model_copy(deep=True)
    refuse_outdated(ws)
    with_view(ws, spec)
    with_containers(ws, spec)
    _with_pivots_in_the_photo(spec)
    with_anchors(ws, spec)
    with_matter(ws, spec)
    with_other_readings(ws, spec)
    with_horizon(ws, spec)
    _with_labels(ws, spec)
    _with_headings(ws, spec)
    _with_goals(ws, spec)
    with_concave_colliders(spec)
    with_masses_of_added(spec)
    side = spec.edits.plan.get("scene", {}).get("view", spec.view) == "side"
    laws = [getattr(one.motion, "law", None) or getattr(one.motion, "primitives", None) for one in spec.objects]
    if side or "pendulum" in laws or ["pendulum"] in laws:
        plan = own_motions(spec)
        with_string_lengths(ws, spec, plan)
        if side:
            with_footings(ws, spec, plan)
            with_ledges(ws, spec, plan)
    with_waits_for_impact(spec)
    return spec


def _with_pivots_in_the_photo(spec: SceneSpec) -> None:
    """An anchor is found on the photo. After a travel it may have been given there, or where the object has gone."""
    for one in spec.objects:
        rest = position = one.rest.x, one.rest.y
        for motion in one.motions:
            if isinstance(motion, Trajectory):
                position = tuple(np.add(rest, motion.points[-1]) - motion.points[0])
            for milestone in motion.milestones if isinstance(motion, Keyframed) else ():
                position = milestone.position(position)
            if isinstance(motion, Anchored | Deforming) and position != rest:
                back = partial(_in_the_photo, rest, position)
                if motion.pivot and back(motion.pivot) != motion.pivot:
                    motion.pivot = back(motion.pivot)
                    value = f"{on_grid(*motion.pivot)} in the photo"
                    spec.record(one.name, "pivot", value, "the given one lies nearer to where it has travelled")
                if isinstance(motion, Anchored) and not one.arrow:
                    motion.points = [rest, *map(back, motion.points[1:])]


def _in_the_photo(rest: Pair, position: Pair, point: Pair) -> Pair:
    if math.dist(point, rest) <= math.dist(point, position):
        return point
    return point[0] - position[0] + rest[0], point[1] - position[1] + rest[1]


def _with_labels(ws: Workspace, spec: SceneSpec) -> None:
    """They say who steers over the ground, and who brakes in a collision."""
    masks = ws.current(Masks)
    may_collide = spec.view == "top" and len(spec.objects) > 1 and masks and masks.by_model
    if not (spec.view == "ground" or may_collide):
        return
    labels = labels_of(ws, {one.name: read_mask(ws, one.mask) for one in spec.objects if 0 in one.poses and one.mask})
    for one in spec.objects:
        one.label = labels.get(one.name)
        one.self_propelled = one.label in SELF_PROPELLED


def _with_headings(ws: Workspace, spec: SceneSpec) -> None:
    """From the top, a long object that flies or swims goes nose first along a path."""
    for one in located_in(ws, spec) if spec.view == "top" else ():
        motion = one.motion
        if not (isinstance(motion, Trajectory) and len(motion.points) > 2 and motion.faces_its_way is None):
            continue
        mask = read_mask(ws, one.mask)
        if spec.was_inferred("view") and _is_seen_side_on(ws, mask):
            motion.faces_its_way = False
        elif motion.is_plain and swims(ws, mask):
            motion.faces_its_way = True
            alternative = "Give its arrow turn=0 to keep it as it lies."
            spec.record(one.name, "motion", "nose first", "it is long, and stands on no ground", alternative)


def _is_seen_side_on(ws: Workspace, mask: np.ndarray) -> bool:
    """The detector knows vehicles and animals from the side, where turning along a path would tip them.

    A frisbee that looks long is seen edge on.
    """
    left, top, right, bottom = bounding_box(mask)
    return right - left > bottom - top and labels_of(ws, {"": mask}).get("") in {"frisbee", *SELF_PROPELLED}


def _with_goals(ws: Workspace, spec: SceneSpec) -> None:
    """What each arrow with a goal hits, and then the events that the motions imply."""
    for one in spec.objects:
        for motion in one.motions:
            if isinstance(motion, Launch) and motion.goal:
                motion.struck = _pointed_at(ws, spec, one, motion.points)
                struck = spec.object(motion.struck)
                struck.role = "loose" if struck.role == "obstacle" else struck.role
            spec.events += [event for event in motion.implied_events(one.name) if event not in spec.events]


def _pointed_at(ws: Workspace, spec: SceneSpec, striker: ObjectSpec, points: list[Pair]) -> str:
    """The loose object at an arrow's head, or else the first along it."""
    masks = {
        one.name: read_mask(ws, one.mask) for one in spec.objects if one.role in ("loose", "obstacle") and one.mask
    }
    along = np.linspace(points[0], points[-1], 40).tolist()
    for x, y in [points[-1], *along]:
        if name := object_at_tail(masks, Arrow(points=[(x, y), (x + 1, y)]), AT_THE_HEAD):
            return name
    raise InputError(f"The arrow on {striker.name} has a goal=, but no object lies at its head to be sent there.")
