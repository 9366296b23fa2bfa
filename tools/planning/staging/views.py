"""What `--view auto` makes of a photo and its arrows."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ...motion.along_arrow import along_arrow, way_of
from ...motion.laws.primitives import PRIMITIVES
from ...motion.looks import Appearance, Background
from ...motion.physics.forms import form_of, supporters
from ...motion.plan import Fixed, Layer, Plan, Scene, State, View
from ...vision.shapes import outline_of, shape_of
from ...vision.surfaces import ledge_in
from ...workspace.accessors import masks_of, picture_of
from ...workspace.arrows import Arrow
from ...workspace.artifacts import Keyframe, Masks
from ...workspace.store import Workspace
from ..perspective import goes_into_depth
from ..roles import roles_of
from .containers import vessel_under
from .edges import edge_ahead
from .floors import LedgeFinder, ledge_under
from .meetings import meetings_of, runs_along, with_passing
from .strikes import topples

UNDER_GRAVITY = {"pendulum", "spring", *(name for name, law in PRIMITIVES.items() if law.falls)}


def auto_view(ws: Workspace, arrows: Mapping[str, Arrow], masks: Masks | None) -> View:
    """`arrows` are by the name of their object."""
    if any(vessel_under(ws, name, arrow) for name, arrow in arrows.items()):
        return "side"
    aside = {name for name, role in roles_of(ws).items() if role not in ("loose", "fixed")}
    aside = (aside | set(masks.survey.passed if masks else ())) - set(arrows)
    bodies = {name: mask for name, mask in masks_of(ws, masks).items() if name not in aside}
    view = view_for(picture_of(ws, ws.need(Keyframe)), arrows, bodies)
    return "ground" if goes_into_depth(ws, arrows, bodies, view) else view


def view_for(picture: np.ndarray, arrows: Mapping[str, Arrow], masks: Mapping[str, np.ndarray]) -> View:
    """`side` if gravity would play a part. `masks` are those of the arrows' objects and of all that may be struck."""
    if any(arrow.motion in UNDER_GRAVITY for arrow in arrows.values()):
        return "side"
    arrows = {name: arrow for name, arrow in arrows.items() if name in masks and _travels(arrow)}
    plan = with_passing(_outlined(picture, arrows, masks), {name: arrow.hit for name, arrow in arrows.items()})
    falling = (
        _sets_falling(plan, plan.layer(name), arrow, partial(ledge_in, picture)) for name, arrow in arrows.items()
    )
    return "side" if any(falling) else "top"


def _travels(arrow: Arrow) -> bool:
    return arrow.motion in (None, "linear", "path", "roll") and len(set(arrow.points)) > 1


def _sets_falling(plan: Plan, layer: Layer, arrow: Arrow, ledges: LedgeFinder) -> bool:
    """Whether it goes over an edge, topples, or strikes things that stand."""
    way, form = way_of(layer.start, arrow.points, plan.aspect), form_of(plan, layer)
    others = {other.name: form_of(plan, other) for other in plan.layers if other is not layer and layer.collides(other)}
    if topples(plan, layer, list(others.values()), way) or edge_ahead(plan, layer, way, [], ledges) is not None:
        return True
    if not (meetings := meetings_of(plan, layer.name)):
        return False
    angular = {name: one for name, one in (others | {layer.name: form}).items() if not one.radius}
    # In a rack, a ball that another partly hides has corners.
    angular = angular if 3 * len(angular) > len(others) else {}
    if any(supporters(name, angular) for name in angular):
        return True
    edge = ledge_under(plan, form, ledges)[bool((way[-1] - way[0]).real > 0)]
    stands = layer.name in angular or meetings[0].other in angular or edge is not None
    return stands and runs_along(way[[0, -1]], form, others[meetings[0].other])


def _outlined(picture: np.ndarray, arrows: Mapping[str, Arrow], masks: Mapping[str, np.ndarray]) -> Plan:
    """A plan of outlines alone, seen from the side."""
    aspect = picture.shape[1] / picture.shape[0]
    plan = Plan(seconds=5, aspect=aspect, scene=Scene(view="side"), backgrounds=[Background(image="")])
    for name, mask in masks.items():
        start = State(x=(shape := shape_of(mask)).x, y=shape.y)
        motion = along_arrow(start, arrows[name].points, None, aspect, 5) if name in arrows else Fixed(state=start)
        looks = [Appearance(image="", size=(1, 1))]
        plan.layers.append(Layer(name=name, appearances=looks, outline=outline_of(mask), motion=motion))
    return plan
