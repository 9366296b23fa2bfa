"""What each object stands on, and what its shards land on: the ground, a ledge, a pedestal or nothing."""

from typing import NamedTuple

import cv2
import numpy as np

from ..motion.anchored import Sway, Swing
from ..motion.matter import Shards
from ..motion.physics.colliders import TOUCH, bases_of, collider_of, level_under
from ..motion.plan import Plan
from ..motion.solver import solve
from ..motion.tracks import Y
from ..planning.supports import lowest_collider
from ..spec.motions import Launch, Push
from ..spec.scene import Footing, Ledge, ObjectSpec, SceneSpec
from ..vision.ground import ledge_in
from ..vision.images import lab_of
from ..vision.masks import bounding_box, contains, radius_of
from ..vision.matting.shadows import level_of, shadow_below
from ..vision.segmentation.outlines import Probe
from ..workspace.accessors import image_of, masks_of, read_mask
from ..workspace.artifacts import Keyframe, Masks
from ..workspace.store import Workspace
from .collisions import may_await_impact
from .matter import TOUCHING
from .view import ledge_under

USUAL_FLOOR = 0.9
"""The y of a floor that an event needs, and that nothing shows."""
SMOOTH, SHADED = 2.0, 4.0
"""Levels of lightness: the fine detail of a sky or a blurred backdrop, and the least shadow under what stands."""


def with_footings(ws: Workspace, spec: SceneSpec, plan: Plan) -> None:
    image = image_of(ws, ws.need(Keyframe))
    for one in spec.objects:
        start = collider_of(plan, plan.layer(one.name))
        lowest = lowest_collider(plan, plan.layer(one.name))
        ledge = ledge_under(image, plan, start)
        one.footing = Footing(ledge, ledge if lowest.centre == start.centre else ledge_under(image, plan, lowest))
        if one.addition and isinstance(one.motion, Launch | Push):
            # It is in no photo, so nothing says that it stands. The photo's own objects show where the floor is.
            lands = any(event.object == one.name and event.kind in ("bounces", "rests") for event in spec.events)
            level = max(_bases(ws, spec), default=USUAL_FLOOR if lands else 0)
            if level > start.base + start.reach:
                one.footing = Footing(level=level)
    _with_pedestal(ws, spec, plan, image)


def _with_pedestal(ws: Workspace, spec: SceneSpec, plan: Plan, image: np.ndarray) -> None:
    """What is hit falls off the object that it stands on, even if that shows no corner against a plain wall."""
    waiting = [one for one in spec.objects if one.mask and (one.role in ("loose", "obstacle") or may_await_impact(one))]
    if not waiting or len(spec.objects) < 2:
        return
    colliders = {one.name: collider_of(plan, plan.layer(one.name)) for one in spec.objects}
    lowest = max((colliders[one.name] for one in waiting), key=lambda collider: collider.base)
    standing = [one for one in spec.objects if abs(colliders[one.name].base - lowest.base) < TOUCH]
    if any(one.footing.start != Ledge() for one in standing):
        return
    ledge = _pedestal_under(ws, image, *lowest.sides(plan.aspect), lowest.base)
    for one in (one for one in standing if ledge.ends[0] < one.rest.x < ledge.ends[1]):
        one.footing = one.footing._replace(start=ledge)


def _bases(ws: Workspace, spec: SceneSpec) -> list[float]:
    masks = masks_of(ws, ws.current(Masks))
    names = masks.keys() & {*spec.names, *(container.name for container in spec.containers)}
    return [bounding_box(masks[name])[3] / len(masks[name]) for name in names]


class Surroundings(NamedTuple):
    """What the photo shows around an object's foot."""

    shade: bool = True
    detail: bool = True
    far_edge: bool = True
    """Whether an edge, such as a smooth table's, passes behind it."""

    @property
    def in_the_air(self) -> bool:
        return not (self.shade or self.detail)


def surroundings_of(image: np.ndarray, mask: np.ndarray) -> Surroundings:
    """Sky, a wall or a blurred backdrop has none of the signs of ground."""
    left, top, right, bottom = bounding_box(mask)
    depth = max(round(0.4 * radius_of(mask)), 6)
    below = np.s_[bottom + 3 : bottom + 3 + depth]
    if below.stop >= len(mask):
        return Surroundings()
    light = lab_of(image)[..., 0]
    detail = np.abs(light - cv2.GaussianBlur(light, (0, 0), 2))
    foot = np.flatnonzero(mask[max(bottom - depth // 2, 0) : bottom].any(axis=0))
    sides = (np.array([[left - 2 * depth], [right + depth]]) + np.arange(depth)).clip(0, mask.shape[1] - 1)
    under = np.quantile(light[below][:3, foot].mean(axis=0), 0.2)
    around = np.median(light[below][:3, sides], axis=(0, 2)).min()
    return Surroundings(
        shade=bool(under <= around - SHADED),
        # A pole or a stem is too thin to count.
        detail=bool(np.quantile(detail[below, max(foot[0] - depth, 0) : foot[-1] + depth], 0.8) >= SMOOTH),
        far_edge=bool(min(np.quantile(detail[top : below.stop, side], 0.99) for side in sides) > SMOOTH),
    )


def with_ledges(ws: Workspace, spec: SceneSpec, plan: Plan) -> None:
    """What the photo shows under each object where it breaks. `plan` has each object's own motion."""
    for one in spec.objects:
        layer = plan.layer(one.name)
        if not (one.breaks or isinstance(layer.matter, Shards)):
            continue
        is_on_a_given_surface = np.isfinite(level_under(plan, layer, np.r_[collider_of(plan, layer).centre])[0])
        if not is_on_a_given_surface:
            # Where physics will take it is not known yet, and its shards then land as it would have.
            row = solve(plan, contacts=False).tracks[one.name](np.array([0 if one.breaks else layer.breaks_at]))[0]
            one.footing = one.footing._replace(shards=_shards_ledge(ws, plan, one, row, _bounces(spec, one)))


def _bounces(spec: SceneSpec, one: ObjectSpec) -> bool:
    laws = [law for motion in one.motions for law in getattr(motion, "primitives", [getattr(motion, "law", None)])]
    return "bounce" in laws or any((event.kind, event.object) == ("bounces", one.name) for event in spec.events)


def _shards_ledge(ws: Workspace, plan: Plan, one: ObjectSpec, row: np.ndarray, has_a_floor: bool) -> Ledge:
    layer = plan.layer(one.name)
    level = float(bases_of(plan, layer, np.array([row, layer.start.row()])).max())
    if level > 1 - TOUCHING:
        return Ledge()
    image = image_of(ws, ws.need(Keyframe))
    if row[Y] < layer.start.y + TOUCHING and one.mask:
        mask = read_mask(ws, one.mask)
        hangs = isinstance(layer.warp, Swing | Sway) and layer.warp.pivot[1] < layer.start.y
        if hangs or not (has_a_floor or any(surroundings_of(image, mask))):
            return Ledge(0, 0, level_of(shadow_below(image, mask, mask)))
    sides = collider_of(plan, layer, row).sides(plan.aspect)
    ledge = ledge_in(image, *sides, level)
    return ledge if ledge != Ledge() else _pedestal_under(ws, image, *sides, level)


def _pedestal_under(ws: Workspace, image: np.ndarray, left: float, right: float, level: float) -> Ledge:
    """The widest object whose top is just under these sides. It stands on a floor of its own, if that is in view."""
    segmented = ws.current(Masks)
    if level > 1 - TOUCHING or not (segmented and segmented.by_model):
        return Ledge()
    probe = Probe(image, ws.services.segmenter)
    # SAM is unsure of a point near an edge, and the base may lie on the top's far edge.
    spots = [np.multiply(((left + right) / 2, level + depth), probe.size) for depth in (TOUCHING / 2, TOUCHING)]
    seen = [(mask, score) for spot in spots for mask, score in probe.at(complex(*spot)) if contains(mask, tuple(spot))]
    sure = [_sides(mask) for mask, score in seen if score > 0.8 and _is_pedestal(mask, right - left, level)]
    if not sure:
        return Ledge()
    start, _, end, _ = max(sure, key=lambda box: box[2] - box[0])
    # SAM may be sure only of a lid or a table's top.
    boxes = [_sides(mask) for mask, _ in seen]
    bottom = max(box[3] for box in boxes if max(abs(box[0] - start), abs(box[2] - end)) < TOUCHING)
    start, end, bottom = (n if abs(n - 0.5) < 0.5 - TOUCHING / 2 else None for n in (start, end, bottom))
    return Ledge(start, end, bottom) if start or end else Ledge()


def _is_pedestal(mask: np.ndarray, width: float, level: float) -> bool:
    """It has its full width at the top, while a rug or a road widens toward the camera."""
    left, top, right, _ = _sides(mask)
    at_the_top = mask[: round((level + TOUCHING) * len(mask)) + 1].any(axis=0).mean()
    return right - left > width and level - top < 0.3 * (right - left) and at_the_top > 0.9 * (right - left)


def _sides(mask: np.ndarray) -> list[float]:
    return np.divide(bounding_box(mask), np.tile(mask.shape[::-1], 2)).round(4).tolist()
