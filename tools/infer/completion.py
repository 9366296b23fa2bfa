"""Completing a spec: each guess in its turn, since the later ones depend on the earlier."""

import numpy as np

from ..errors import InputError
from ..motion.base import Pair
from ..planning.compile import own_motions
from ..spec.arrows import Arrow
from ..spec.motions import Keyframed, Launch, Motion, Trajectory
from ..spec.scene import Inference, ObjectSpec, SceneSpec
from ..vision.masks import bounding_box
from ..vision.segmentation.detector import FLYING, SELF_PROPELLED
from ..vision.shapes import circle_of
from ..workspace.accessors import object_at_tail, read_mask
from ..workspace.artifacts import Masks
from ..workspace.store import Workspace
from .anchors import with_anchors, with_other_readings, with_string_lengths
from .collisions import with_concave_colliders, with_waits_for_impact
from .footings import with_footings, with_ledges
from .matter import with_matter
from .selection import labels_of, located_in, refuse_outdated
from .vessels import with_containers
from .view import has_a_shadow, swims, with_horizon, with_view

AT_THE_HEAD = 0.05
"""In frame heights."""


def infer(ws: Workspace, asked: SceneSpec) -> SceneSpec:
    """The spec with all that nobody set filled in."""
    spec = asked.model_copy(deep=True)
    refuse_outdated(ws)
    with_view(ws, spec)
    with_containers(ws, spec)
    with_anchors(ws, spec)
    with_matter(ws, spec)
    with_other_readings(ws, spec)
    with_horizon(ws, spec)
    _with_labels(ws, spec)
    _without_rolling(ws, spec)
    _with_flight(ws, spec)
    _with_goals(ws, spec)
    with_concave_colliders(spec)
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


def _without_rolling(ws: Workspace, spec: SceneSpec) -> None:
    """A far car and a curled-up dog are round and shaded, but no balls."""
    masks = {one.name: read_mask(ws, one.mask) for one in located_in(ws, spec)}
    labels = labels_of(ws, {name: mask for name, mask in masks.items() if circle_of(mask)}, certain=True)
    for one in spec.objects:
        steers = labels.get(one.name) in SELF_PROPELLED or (one.self_propelled and spec.view == "ground")
        if steers and one.look.ball is None and getattr(one.motion, "law", None) != "roll":
            one.look = one.look.replace(ball=False)


def _with_flight(ws: Workspace, spec: SceneSpec) -> None:
    """What flies or swims has no shadow on the ground, and a long one goes nose first along a path."""
    for one in located_in(ws, spec):
        motion = one.motion
        mask = read_mask(ws, one.mask)
        if spec.view == "top":
            if not (isinstance(motion, Trajectory) and len(motion.points) > 2 and motion.faces_its_way is None):
                continue
            if spec.was_inferred("view") and _is_seen_side_on(ws, mask):
                motion.faces_its_way = False
            elif motion.is_plain and swims(ws, mask):
                motion.faces_its_way = True
                reason = "it is long, and stands on no ground"
                alternative = "Give its arrow turn=0 to keep it as it lies."
                spec.inferences.append(
                    Inference(
                        object=one.name, field="motion", value="nose first", reason=reason, alternative=alternative
                    )
                )
        elif one.look.shadow and _stays_aloft(motion, labels_of(ws, {"": mask}).get("")) and not has_a_shadow(ws, mask):
            one.look = one.look.model_copy(update={"shadow": False})


def _is_seen_side_on(ws: Workspace, mask: np.ndarray) -> bool:
    """The detector knows vehicles and animals from the side, where turning along a path would tip them.

    A frisbee that looks long is seen edge on.
    """
    left, top, right, bottom = bounding_box(mask)
    return right - left > bottom - top and labels_of(ws, {"": mask}).get("") in {"frisbee", *SELF_PROPELLED}


def _stays_aloft(motion: Motion | None, label: str | None) -> bool:
    """Whether it may be in the air, and nothing brings it down."""
    if label in SELF_PROPELLED or not isinstance(motion, Trajectory | Keyframed) or motion.release:
        return False
    laws = [motion.law or "linear"] if isinstance(motion, Trajectory) else motion.primitives
    # With no law named, it may be fitted with one that falls.
    return set(laws) <= {"linear", "path", "drifting", "hold"} and (bool(laws) or label in FLYING)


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
