"""Whether arrows lead into depth, and where the horizon is."""

from collections.abc import Mapping

import numpy as np

from ..motion.laws.primitives import PRIMITIVES
from ..motion.plan import View
from ..vision.horizon import ROWS, Thing, grain_change, ground_runs_on, scores_from_lines, scores_from_sizes
from ..vision.images import size_of
from ..vision.masks import Point, box_of
from ..vision.shapes import shape_of
from ..workspace.accessors import given_horizon, picture_of
from ..workspace.arrows import Arrow
from ..workspace.artifacts import Keyframe, SceneSetup
from ..workspace.store import Workspace
from .kinds import FLYING, STEERING, detections_in, kinds_of

NamedArrows = Mapping[str, Arrow]
NamedMasks = Mapping[str, np.ndarray]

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
"""An arrow that climbs more steeply may as well lift a thing as send it away."""
KEPT = "Nothing in the picture shows its horizon, so things keep their size. Give --horizon Y, or scale= on an arrow."


def horizon_of(ws: Workspace, arrows: NamedArrows, masks: NamedMasks) -> float | None:
    """The user's, the director's, or the picture's own, as a fraction of the frame's height."""
    for given in (given_horizon(ws), (ws.current(SceneSetup) or SceneSetup()).horizon):
        if given is not None:
            return given
    keyframe, arrows = ws.need(Keyframe), {name: one for name, one in arrows.items() if name in masks}
    picture = picture_of(ws, keyframe)
    lines = ws.cached(["horizon", keyframe.image], lambda: scores_from_lines(picture).round(2).tolist())
    scores = lines + sum(scores_from_sizes(_whole(ws, kind), spread) for kind, spread in OF_A_SIZE.items())
    if scores.max() > EVIDENT:
        horizon = float(ROWS[scores.argmax()])
        spans = [_rows_of(arrow, masks[name], horizon) for name, arrow in arrows.items() if may_go_into_depth(arrow)]
        clear = [(MOST_CHANGE * top - low) / (MOST_CHANGE - 1) for top, low in spans if top > horizon - DOUBT]
        return round(min([horizon, *clear]), 4)
    ways = (_way_of_its_foot(arrow, masks[name], 1) for name, arrow in arrows.items())
    return GUESS if any(grain_change(picture, *way) > GRAIN for way in ways) else None


def goes_into_depth(ws: Workspace, arrows: NamedArrows, masks: NamedMasks, otherwise: View = "top") -> bool:
    """Whether some arrow takes a thing nearer or further, over ground that the picture gives evidence of.

    Where the view would be `otherwise` from the side, that is only so of people, animals and vehicles that just travel.
    """
    sloping = {name: arrow for name, arrow in arrows.items() if name in masks and may_go_into_depth(arrow)}
    if otherwise == "side" and sloping:
        kinds = kinds_of(ws, {name: masks[name] for name in arrows if name in masks})
        if not all(kinds.get(name) in STEERING and _travels(one) and not one.hit for name, one in arrows.items()):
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
    """The things that their arrows take through the air, at one depth."""

    kinds = kinds_of(ws, {name: masks[name] for name in arrows if name in masks})

    def is_lifted(name: str, arrow: Arrow) -> bool:
        flies = kinds.get(name) in FLYING and may_go_into_depth(arrow) and arrow.motion != "roll"
        if _jumps(arrow) or (flies and (arrow.points[-1][1] < arrow.points[0][1] or not ws.options.asked_view)):
            return True
        if horizon is None or ws.options.asked_view or not may_go_into_depth(arrow):
            return False
        (top, low), picture = _rows_of(arrow, masks[name], horizon), picture_of(ws, ws.need(Keyframe))
        if top <= horizon:
            return True
        across, up = np.subtract(arrow.points[0], arrow.points[-1]) * size_of(picture)
        if arrow.motion == "roll" or up < np.tan(STEEP) * abs(across):
            return False
        return not ground_runs_on(picture, *_way_of_its_foot(arrow, masks[name], (top - horizon) / (low - horizon)))

    return {name for name, arrow in arrows.items() if name in masks and is_lifted(name, arrow)}


def _whole(ws: Workspace, kind: str) -> list[Thing]:
    """The things of a kind that were surely recognised, and that the frame does not cut."""
    boxes = [one.box for one in detections_in(ws) if one.label == kind and one.score > SURE]
    spans = np.reshape(boxes, (-1, 4))[:, [1, 3]] / ws.need(Keyframe).size[1]
    return [(foot, foot - top) for top, foot in spans.tolist() if top > 0.01 and foot < 0.99]


def _jumps(arrow: Arrow) -> bool:
    """Whether it goes up and comes down again."""
    rows = np.array(arrow.points)[:, 1]
    up, down = rows[0] - rows.min(), rows[-1] - rows.min()
    return bool(arrow.motion != "roll" and min(up, down) > max(SLOPE, 0.3 * max(up, down)))


def _rows_of(arrow: Arrow, mask: np.ndarray, horizon: float) -> tuple[float, float]:
    """The highest and the lowest that the tail's point reaches or, if that is near the horizon, the thing's centre."""
    rows, centre = np.array(arrow.points)[:, 1], shape_of(mask).y
    if rows[0] < (centre + horizon) / 2:
        rows += centre - rows[0]
    return float(rows.min()), float(rows.max())


def _way_of_its_foot(arrow: Arrow, mask: np.ndarray, scale: float) -> tuple[Point, Point]:
    """The ground just before it at the tail, and at the head, where it has this scale."""
    (x, y), (to_x, to_y) = arrow.points[0], arrow.points[-1]
    drop = box_of(mask)[3] / len(mask) + SLOPE - y
    return (x, y + drop), (to_x, to_y + drop * scale)
