"""The view and the horizon, from a photo and its arrows."""

from collections.abc import Mapping
from functools import partial
from typing import get_args

import numpy as np

from ..motion.appearance import Appearance, Background
from ..motion.arrow_paths import along_arrow, path_of
from ..motion.base import View
from ..motion.laws.primitives import PRIMITIVES
from ..motion.matter import crosses_the_frame
from ..motion.physics.colliders import Collider, collider_of, supporters
from ..motion.plan import Fixed, Layer, Plan, Scene, State
from ..planning.contacts import predict_contacts, runs_along, with_passing
from ..planning.impulses import edge_ahead, topples
from ..spec.arrows import Arrow
from ..spec.motions import Trajectory, motion_named
from ..spec.scene import Ledge, SceneSpec
from ..vision.ground import (
    LEDGE_WIDTH,
    ROWS,
    Thing,
    grain_change,
    ground_runs_on,
    ledge_in,
    scores_from_lines,
    scores_from_sizes,
)
from ..vision.images import resized, size_of
from ..vision.masks import Point, bounding_box
from ..vision.matting.shadows import casts_a_shadow
from ..vision.segmentation.detector import FLYING, SELF_PROPELLED
from ..vision.shapes import collider_outline, is_prone, shape_of
from ..workspace.accessors import (
    NamedMasks,
    arrows_of,
    entering,
    image_of,
    masks_of,
    object_at_tail,
    roles_of,
    store_mask,
)
from ..workspace.artifacts import Keyframe, Masks
from ..workspace.store import Workspace
from .selection import detections_in, labels_of
from .vessels import vessel_under

EVIDENT = 2.0
"""The log-odds from which lines and sizes are believed."""
OF_A_SIZE = {"person": 0.12, "car": 0.15, "cow": 0.15, "sheep": 0.15, "horse": 0.15, "chair": 0.2}
"""Kinds whose heights differ little, and by what share."""
SURE = 0.8
GRAIN, GUESS = 2.0, -0.2
"""Ground whose grain changes by this factor is seen at a slant. Its horizon is then taken to be at this row."""
SLOPE = 0.02
"""In frame heights. An arrow that climbs or sinks by less is level."""
MOST_CHANGE = 5.0
"""Of size, under a horizon that was only estimated. Near it, a small error would make a great one."""
DOUBT = 0.03
"""In frame heights. An arrow that passes an estimated horizon by more has left the ground."""
STEEP = np.radians(60)
"""An arrow that climbs more steeply may as well lift an object as send it away."""
KEPT = "Nothing in the picture shows its horizon, so objects keep their size. Give --horizon Y, or scale= on an arrow."


NamedArrows = Mapping[str, Arrow]


def with_view(ws: Workspace, spec: SceneSpec) -> None:
    if spec.view:
        return
    drawn = arrows_of(ws)
    arrows = {one.name: drawn[one.arrow - 1] for one in spec.objects if one.arrow}
    masks = ws.current(Masks)
    seen = [ws.need(Keyframe).image, masks and masks.id, {name: one.model_dump() for name, one in arrows.items()}]
    view, reason = ws.cached(
        ["view and reason", *seen, roles_of(ws)], partial(_likeliest_view, ws, spec, arrows, masks)
    )
    others = " or ".join(name for name in get_args(View) if name != view)
    spec.view = view
    spec.record(None, "view", view, reason, f"It can be set to {others}.")


def _likeliest_view(ws: Workspace, spec: SceneSpec, arrows: NamedArrows, masks: Masks | None) -> tuple[View, str]:
    for one in spec.objects:
        if isinstance(one.motion, Trajectory) and vessel_under(ws, one.name, one.motion):
            return "side", f"{one.name} comes down into a container"
    aside = {name for name, role in roles_of(ws).items() if role not in ("loose", "fixed")}
    aside = (aside | set(masks.survey.passed if masks else ())) - set(arrows)
    bodies = {name: mask for name, mask in masks_of(ws, masks).items() if name not in aside}
    for name, arrow in arrows.items():
        if entry := entering(ws, arrow):
            bodies[name] = entry[0]
    # Snow falls alike in any view, so the other arrows decide.
    deciding = {name: one for name, one in arrows.items() if not crosses_the_frame(one.like)}
    view = view_for(image_of(ws, ws.need(Keyframe)), deciding or arrows, bodies)
    arrows = {name: one for name, one in arrows.items() if not (one.like and one.motion == "particles")}
    if any(map(may_go_into_depth, arrows.values())):
        grounded = {name: one for name, one in arrows.items() if not (name in bodies and swims(ws, bodies[name]))}
        if goes_into_depth(ws, grounded, bodies, view):
            return "ground", "an arrow slopes over ground that shows its horizon"
    return view, "something falls, swings or topples" if view == "side" else "nothing shows gravity or depth at work"


def swims(ws: Workspace, mask: np.ndarray) -> bool:
    """Long, prone and with no shadow, it stands on no ground: it is in water or air, or is seen from above."""
    return is_prone(mask) and labels_of(ws, {"": mask}).get("") not in SELF_PROPELLED and not has_a_shadow(ws, mask)


def has_a_shadow(ws: Workspace, mask: np.ndarray) -> bool:
    keyframe = ws.need(Keyframe)
    key = ["shadow", keyframe.image, store_mask(ws, mask)]
    return ws.cached(key, lambda: casts_a_shadow(image_of(ws, keyframe), mask))


def with_horizon(ws: Workspace, spec: SceneSpec) -> None:
    """And with which arrows lift their objects, in the ground view."""
    drawn = arrows_of(ws)
    travellers = [one for one in spec.objects if one.arrow and not one.anchored]
    arrows = {one.name: drawn[(one.arrow or 0) - 1] for one in travellers}
    edited = spec.edits.plan.get("scene", {})
    if edited.get("view", spec.view) != "ground":
        if ws.options.horizon is not None:
            ws.services.note(f"The {spec.view} view has no horizon, so --horizon is not used. Try --view ground.")
        elif (
            spec.view == "top"
            and spec.was_inferred("view")
            and any(map(may_go_into_depth, arrows.values()))
            and horizon_of(ws, arrows, masks_of(ws, ws.current(Masks))) is None
        ):
            ws.services.note(KEPT)
        spec.horizon = None
        return
    masks = masks_of(ws, ws.current(Masks))
    if spec.horizon is None and "horizon" not in edited:
        spec.horizon = horizon_of(ws, arrows, masks)
        if spec.horizon is not None:
            value = f"at {spec.horizon:.0%} of the frame's height"
            reason = "the ground's lines, the sizes of like objects or its grain point there"
            spec.record(None, "horizon", value, reason, "It can be given.")
        elif not (arrows and all(one.scale or one.addition for one in arrows.values())):
            ws.services.note(KEPT)
    for name in sorted(lifted(ws, arrows, masks, edited.get("horizon", spec.horizon))):
        if isinstance(motion := spec.object(name).motion, Trajectory):
            motion.airborne = True
            reason = "it flies, jumps or leaves the ground that is in view"
            spec.record(name, "path", "through the air", reason, "Give its arrow a scale to send it into depth.")


def ledge_under(image: np.ndarray, plan: Plan, collider: Collider) -> Ledge:
    return ledge_in(image, *collider.sides(plan.aspect), collider.base)


def view_for(image: np.ndarray, arrows: NamedArrows, masks: NamedMasks) -> View:
    """`side` if gravity would play a part. `masks` are those of the arrows' objects and of all that may be struck."""
    if any(arrow.motion and motion_named(arrow.motion).needs_gravity for arrow in arrows.values()):
        return "side"
    if any(_has_a_raised_goal(arrow, masks) for arrow in arrows.values()):
        return "top"
    arrows = {name: arrow for name, arrow in arrows.items() if name in masks and _slides_or_rolls(arrow)}
    plan = with_passing(_outlined(image, arrows, masks), {name: arrow.collides for name, arrow in arrows.items()})
    if image.shape[1] > LEDGE_WIDTH:  # Once, and not for each arrow.
        image = resized(image, (LEDGE_WIDTH, max(round(LEDGE_WIDTH / plan.aspect), 1)))
    return "side" if any(_sets_falling(image, plan, plan.layer(name), one) for name, one in arrows.items()) else "top"


def _has_a_raised_goal(arrow: Arrow, masks: NamedMasks) -> bool:
    """Whether what it hits is to stop higher than it lies, as nothing could when seen from the side."""
    if not arrow.goal:
        return False
    struck = object_at_tail(dict(masks), Arrow(points=arrow.points[::-1]))
    level = shape_of(masks[struck]).y if struck else min(y for _, y in arrow.points)
    return arrow.goal[1] < level - 2 * SLOPE


def _slides_or_rolls(arrow: Arrow) -> bool:
    return arrow.motion in (None, "linear", "path", "roll") and len(set(arrow.points)) > 1


def _sets_falling(image: np.ndarray, plan: Plan, layer: Layer, arrow: Arrow) -> bool:
    """Whether it goes over an edge, topples, or strikes objects that stand."""
    path = path_of(layer.start, arrow.points, plan.aspect)
    collider = collider_of(plan, layer)
    others = {
        other.name: collider_of(plan, other) for other in plan.layers if other is not layer and layer.collides(other)
    }
    ledge = ledge_under(image, plan, collider)
    if topples(plan, layer, list(others.values()), path) or edge_ahead(plan, layer, path, [], ledge) is not None:
        return True
    if not (contacts := predict_contacts(plan, layer.name)):
        return False
    angular = {name: one for name, one in (others | {layer.name: collider}).items() if not one.radius}
    # In a rack, a ball that another partly hides has corners.
    angular = angular if 3 * len(angular) > len(others) else {}
    if any(supporters(name, angular) for name in angular):
        return True
    edge = ledge[bool((path[-1] - path[0]).real > 0)]
    stands = layer.name in angular or contacts[0].other in angular or edge is not None
    return stands and runs_along(path[[0, -1]], collider, others[contacts[0].other])


def _outlined(image: np.ndarray, arrows: Mapping[str, Arrow], masks: Mapping[str, np.ndarray]) -> Plan:
    """A plan of outlines alone, seen from the side."""
    aspect = image.shape[1] / image.shape[0]
    plan = Plan(seconds=5, aspect=aspect, scene=Scene(view="side"), backgrounds=[Background(image="")])
    for name, mask in masks.items():
        start = State(x=(shape := shape_of(mask)).x, y=shape.y)
        motion = along_arrow(start, arrows[name].points, None, aspect, 5) if name in arrows else Fixed(state=start)
        looks = [Appearance(image="", size=(1, 1))]
        plan.layers.append(Layer(name=name, appearances=looks, outline=collider_outline(mask), motion=motion))
    return plan


def horizon_of(ws: Workspace, arrows: NamedArrows, masks: NamedMasks) -> float | None:
    """As a fraction of the frame's height. None if the image does not show it."""
    keyframe = ws.need(Keyframe)
    arrows = {name: one for name, one in arrows.items() if name in masks}
    image = image_of(ws, keyframe)
    lines = ws.cached(["horizon", keyframe.image], lambda: scores_from_lines(image).round(2).tolist())
    scores = lines + sum(scores_from_sizes(_whole(ws, kind), spread) for kind, spread in OF_A_SIZE.items())
    if scores.max() > EVIDENT:
        horizon = float(ROWS[scores.argmax()])
        spans = [_rows_of(arrow, masks[name], horizon) for name, arrow in arrows.items() if may_go_into_depth(arrow)]
        clear = [(MOST_CHANGE * top - low) / (MOST_CHANGE - 1) for top, low in spans if top > horizon - DOUBT]
        return round(min([horizon, *clear]), 4)
    paths = (_way_of_its_foot(arrow, masks[name], 1) for name, arrow in arrows.items())
    return GUESS if any(grain_change(image, *path) > GRAIN for path in paths) else None


def goes_into_depth(ws: Workspace, arrows: NamedArrows, masks: NamedMasks, otherwise: View = "top") -> bool:
    """Whether some arrow takes an object nearer or further, over ground that the image gives evidence of.

    Where the view would be `otherwise` from the side, that is only so of people, animals and vehicles that just travel.
    """
    sloping = {name: arrow for name, arrow in arrows.items() if name in masks and may_go_into_depth(arrow)}
    if otherwise == "side" and sloping:
        labels = labels_of(ws, {name: masks[name] for name in arrows if name in masks})
        if not all(
            labels.get(name) in SELF_PROPELLED and _travels(one) and not one.hit for name, one in arrows.items()
        ):
            return False
    if not sloping or (horizon := horizon_of(ws, sloping, masks)) is None:
        return False
    return bool(sloping.keys() - lifted(ws, sloping, masks, horizon))


def may_go_into_depth(arrow: Arrow) -> bool:
    slopes = np.ptp([y for _, y in arrow.points]) > SLOPE
    return bool(_travels(arrow) and slopes and arrow.motion != "hold" and arrow.scale is None and not _jumps(arrow))


def _travels(arrow: Arrow) -> bool:
    return arrow.motion is None or (arrow.motion in PRIMITIVES and PRIMITIVES[arrow.motion].grounded)


def lifted(ws: Workspace, arrows: NamedArrows, masks: NamedMasks, horizon: float | None) -> set[str]:
    """The objects that their arrows take through the air, at one depth."""

    labels = labels_of(ws, {name: masks[name] for name in arrows if name in masks})

    def is_lifted(name: str, arrow: Arrow) -> bool:
        flies = labels.get(name) in FLYING and may_go_into_depth(arrow) and arrow.motion != "roll"
        if _jumps(arrow) or (flies and (arrow.points[-1][1] < arrow.points[0][1] or not ws.options.asked_view)):
            return True
        if horizon is None or ws.options.asked_view or not may_go_into_depth(arrow):
            return False
        top, low = _rows_of(arrow, masks[name], horizon)
        image = image_of(ws, ws.need(Keyframe))
        if top <= horizon:
            return True
        across, up = np.subtract(arrow.points[0], arrow.points[-1]) * size_of(image)
        if arrow.motion == "roll" or up < np.tan(STEEP) * abs(across):
            return False
        return not ground_runs_on(image, *_way_of_its_foot(arrow, masks[name], (top - horizon) / (low - horizon)))

    return {name for name, arrow in arrows.items() if name in masks and is_lifted(name, arrow)}


def _whole(ws: Workspace, kind: str) -> list[Thing]:
    """The objects of a kind that were surely recognised, and that the frame does not cut."""
    boxes = [one.box for one in detections_in(ws) if one.label == kind and one.score > SURE]
    spans = np.reshape(boxes, (-1, 4))[:, [1, 3]] / ws.need(Keyframe).size[1]
    return [(foot, foot - top) for top, foot in spans.tolist() if top > 0.01 and foot < 0.99]


def _jumps(arrow: Arrow) -> bool:
    """Whether it goes up and comes down again."""
    rows = np.array(arrow.points)[:, 1]
    up = rows[0] - rows.min()
    down = rows[-1] - rows.min()
    return bool(arrow.motion != "roll" and min(up, down) > max(SLOPE, 0.3 * max(up, down)))


def _rows_of(arrow: Arrow, mask: np.ndarray, horizon: float) -> tuple[float, float]:
    """The highest and the lowest that the tail's point reaches or, if that is near the horizon, the object's centre."""
    rows = np.array(arrow.points)[:, 1]
    centre = shape_of(mask).y
    if rows[0] < (centre + horizon) / 2:
        rows += centre - rows[0]
    return float(rows.min()), float(rows.max())


def _way_of_its_foot(arrow: Arrow, mask: np.ndarray, scale: float) -> tuple[Point, Point]:
    """The ground just before it at the tail, and at the head, where it has this scale."""
    x, y = arrow.points[0]
    to_x, to_y = arrow.points[-1]
    drop = bounding_box(mask)[3] / len(mask) + SLOPE - y
    return (x, y + drop), (to_x, to_y + drop * scale)
