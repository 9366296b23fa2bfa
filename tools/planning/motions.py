"""Each motion of the spec as a layer's own motion, before its timing and the rest of the scene are considered."""

import math
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..motion.arrow_paths import along_arrow, scaled_about_tail, with_end_pose
from ..motion.base import time_scaled
from ..motion.curves import as_complex, extent_of, reversals, shares_of
from ..motion.ground_poses import STEEP
from ..motion.laws.primitives import check_parameters, primitive_named
from ..motion.plan import Fitted, Fixed, Layer, Plan, Simulated, State
from ..motion.warps.deformation import hinge_projection
from ..motion.warps.from_drag import WAIT, Drag, flow_for, flutter_for, hinge_for, spin_for, sway_for, swing_for
from ..spec.arguments import GRID
from ..spec.motions import (
    Aim,
    AlongArrow,
    Anchored,
    Deforming,
    Drifting,
    Keyframed,
    Launch,
    Milestone,
    Motion,
    Pouring,
    Push,
    Riding,
    Shattering,
    Splashing,
    Timing,
    Trajectory,
)
from ..spec.scene import ObjectSpec
from .matter import OVER, deforming, drifting, pouring, riding, shattering, splashing
from .warp_keys import with_keys

NO_PAUSE = {"spin", "sway", "pendulum", "flutter", "flow", "pour", "cut", "particles"}
NO_RETURN = {"flutter", "pour", "cut", "particles", "melt"}
CLEAR_TURN = 8
"""Degrees. Less may be a mask's jitter."""
LEAVING_PACE = 0.6
"""A fall out of the frame is slowed, or most of the clip would show nothing."""
KEEPS_TO_THE_GROUND = (
    "in the ground view a launch or a push keeps to the ground. For a flight, give ballistic or bounce, with toward "
    "where it ends. For a topple, a fall off an edge or a collision in the air, give the storyboard the view side."
)


def with_motion(plan: Plan, layer: Layer, one: ObjectSpec, motion: Motion) -> Layer:
    """`layer` is still, in the pose and at the time from which the motion starts."""
    with blaming(one.name):
        if isinstance(motion, AlongArrow) and not isinstance(motion, Trajectory):
            _check_stroke(plan, motion)
        return layer.replace(**PLANNERS[type(motion)](plan, layer.start, one, motion))


def _check_stroke(plan: Plan, asked: AlongArrow) -> None:
    """Some motions are set going once, and take only a direction or a target from their arrow."""
    path = plan.points(asked.points)
    if asked.at and asked.law in NO_PAUSE and np.ptp(path) and not np.diff(path).all():
        raise InputError(f"{asked.law} cannot pause, so leave the repeated point out. hinge and bend can")
    if asked.law in NO_RETURN and reversals(path):
        raise InputError(f"{asked.law} goes one way, so its arrow cannot turn back")


def _trajectory(plan: Plan, start: State, one: ObjectSpec, arrow: Trajectory) -> dict[str, Any]:
    if arrow.scale and arrow.law != "hold":
        path = plan.points(arrow.points)
        scales = arrow.scale ** (shares_of(path) if extent_of(path) else np.linspace(0, 1, len(path)))
        arrow = arrow.replace(points=scaled_about_tail(start, arrow.points, scales))
    return {"motion": arrow_motion(arrow, start, plan.aspect, plan.seconds)}


def _splashing(plan: Plan, start: State, one: ObjectSpec, arrow: Splashing) -> dict[str, Any]:
    return splashing(plan, _trajectory(plan, start, one, arrow)["motion"], arrow)


def arrow_motion(arrow: Trajectory, start: State, aspect: float, seconds: float) -> Fitted:
    check_parameters([arrow.law or "linear"], arrow.parameters)
    law = primitive_named(arrow.law or "linear")
    if "period" in arrow.parameters:
        seconds = max((arrow.end or seconds) - (arrow.start or 0), arrow.parameters["period"])
    leaves = law.falls and not all(0 <= n <= 1 for n in arrow.points[-1])
    pace = arrow.pace * (LEAVING_PACE if leaves else 1)
    # What repeats fills the clip at any pace, and so is planned for a longer or a shorter one.
    clock = pace if "period" in law.parameters and not arrow.parameters else 1
    along = partial(along_arrow, start, arrow.points, arrow.law, aspect)
    motion = along(seconds * clock, pace / clock, arrow.parameters, arrow.at)
    if clock != 1 and "period" not in motion.parameters:
        clock = 1
        motion = along(seconds, pace)
    motion = with_end_pose(time_scaled(motion, 1 / clock), aspect, arrow.scale, arrow.turn)
    return motion.replace(release=motion.states[-1].t if arrow.release else None)


def _keyframed(plan: Plan, start: State, one: ObjectSpec, asked: Keyframed) -> dict[str, Any]:
    milestones = milestones_of(one, asked, start)
    states = [start]
    for milestone in milestones:
        states.append(_state(one, milestone, states[-1]))
    del states[0]
    if len(states) == 1:
        if set(asked.primitives) - {"hold"}:
            raise InputError("it has one state only. Segment it in a later keyframe, or give milestones")
        return {"motion": Simulated(state=states[0], velocity=(0, 0)) if asked.release else Fixed(state=states[0])}
    parameters = asked.parameters
    if asked.primitives == ["pendulum"]:
        parameters = _string(states, plan.aspect) | parameters
        # The law turns it, so the turn that was measured must not be added again.
        states = [state.replace(r=stop.rotation or 0.0) for state, stop in zip(states, milestones, strict=True)]
    primitives = asked.primitives or ["linear"]
    if len(primitives) == 1 and len(states) > 2 and primitive_named(primitives[0]).priors:
        # A law cannot wait, and would take the wait for a part of its motion.
        waits = len(list(takewhile(lambda state: state.row() == states[0].row(), states[1:-1])))
        # What repeats comes back to where it began, so only a first milestone there is a wait.
        if primitives[0] in ("orbit", "spring", "pendulum"):
            waits = min(waits, int(bool(asked.milestones) and milestones[0] is not asked.milestones[0]))
        primitives = ["hold"] * waits + primitives * (len(states) - 1 - waits) if waits else primitives
    release = states[-1].t if asked.release else None
    return {"motion": Fitted(states=states, primitives=primitives, parameters=parameters, release=release)}


def milestones_of(one: ObjectSpec, asked: Keyframed, start: State) -> list[Milestone]:
    """From `start` on."""
    later = [Milestone(t=pose.t, state=number) for number, pose in sorted(one.poses.items()) if pose.t > start.t]
    first = Milestone(t=start.t, state=min(one.poses) if start == one.rest else None)
    milestones = asked.milestones or later
    return milestones if milestones and milestones[0].t <= start.t else [first, *milestones]


def _state(one: ObjectSpec, milestone: Milestone, before: State) -> State:
    if milestone.state is not None and milestone.state not in one.poses:
        raise InputError(f"it is not segmented in state {milestone.state}. Segment it there, or give x and y")
    pose = before if milestone.state is None else one.poses[milestone.state]
    x, y = milestone.position((pose.x, pose.y))
    if math.dist((x, y), (pose.x, pose.y)) < 1 / GRID:
        # A director knows where it is only to the nearest unit, and means a wait.
        x, y = pose.x, pose.y
    rotation = pose.r if milestone.rotation is None else milestone.rotation
    floor = None if milestone.floor is None else milestone.floor / GRID
    scale = milestone.scale or pose.s
    return State(t=milestone.t, x=round(x, 5), y=round(y, 5), s=scale, r=rotation, alpha=milestone.opacity, floor=floor)


def _string(states: list[State], aspect: float) -> dict[str, float]:
    """A shallow arc says little about a pendulum's length, but how far it is seen to turn says much."""
    left, right = min(states, key=lambda state: state.x), max(states, key=lambda state: state.x)
    if (turn := left.r - right.r) < CLEAR_TURN:
        return {}
    chord = math.hypot((right.x - left.x) * aspect, right.y - left.y)
    return {"length": round(chord / 2 / math.sin(math.radians(turn) / 2), 4)}


def _push(plan: Plan, start: State, one: ObjectSpec, push: Push) -> dict[str, Any]:
    if plan.scene.view == "ground" and push.velocity == (0, 0) and not push.spin:
        raise InputError(f"it would not drop, since {KEEPS_TO_THE_GROUND.removesuffix('.')}")
    launch = push.model_dump(include={"velocity", "spin", "by_mass", "pivot"})
    return {"motion": Simulated(state=start, **launch)}


def _unsolved(plan: Plan, start: State, one: ObjectSpec, asked: Aim | Launch) -> dict[str, Any]:
    """Its launch needs the whole plan."""
    return {"motion": Simulated(state=start, velocity=(0, 0) if drop_of(plan, asked) else None)}


def drop_of(plan: Plan, motion: Motion | None) -> float:
    """How far it sends its object straight down, which is over the front edge of what that stands on. Or else 0."""
    match motion:
        case Launch(points=[tail, *_, head], goal=None, law=None) | Shattering(points=[tail, *_, head], law="shatter"):
            path = plan.point(*np.subtract(head, tail))
        case _:
            return 0
    return path.imag if plan.scene.view == "side" and abs(path.real) < np.tan(STEEP) * path.imag else 0


def _anchored(plan: Plan, start: State, one: ObjectSpec, asked: Anchored) -> dict[str, Any]:
    """It has the outline of all that moves, and is not solid unless it may meet something."""
    anchor = asked.anchor
    assert anchor and asked.law
    drag = drag_of(asked, plan.aspect, plan.seconds)
    pivot = plan.point(*anchor.pivot)
    end = plan.point(*anchor.end)
    match asked.law:
        case "hinge":
            warp = hinge_for(drag, pivot, asked.axis, hinge_projection(plan))
            if asked.at or reversals(plan.points(asked.points)):
                warp.during = (asked.at[0], asked.at[-1]) if asked.at else (WAIT, _there_and_back(plan, asked))
            warp = with_keys(plan, warp, asked)
        case "pendulum":
            warp = swing_for(drag, pivot, plan.point(*anchor.centre))
        case "spin":
            warp = spin_for(drag, pivot, **anchor.measures, stops=bool(asked.end) and not asked.release)
        case "sway":
            warp = sway_for(drag, pivot, end, **anchor.measures)
        case "flutter":
            warp = flutter_for(drag, pivot, end, **anchor.measures)
        case _:
            warp = flow_for(drag, **anchor.measures)
    return {"warp": warp, "outline": anchor.outline, "solid": False}


def _there_and_back(plan: Plan, asked: Anchored) -> float:
    return round(max(min(OVER / asked.pace, 1) * plan.seconds, 2 * WAIT), 3)


def _deforming(plan: Plan, start: State, one: ObjectSpec, asked: Deforming) -> dict[str, Any]:
    fields = deforming(plan, start, one, asked)
    return fields | {"warp": with_keys(plan, fields["warp"], asked)} if asked.law != "tint" else fields


def drag_of(asked: Anchored, aspect: float, seconds: float) -> Drag:
    """Of an arrow that comes back, the first stroke."""
    path = as_complex(np.multiply(asked.points, (aspect, 1)))
    if asked.law in ("hinge", "sway", "pendulum") and (turns := reversals(path)):
        path = path[: turns[0] + 1]
    if np.abs(path - path[0]).max() < 1e-4 and not ({"turn", "rate"} & asked.parameters.keys() or asked.milestones):
        advice = {"spin": "give it a rate", "hinge": "give it a turn, or toward"}
        raise InputError(advice.get(asked.law or "", "give toward"))
    during = (asked.at[0], asked.at[: len(path)][-1]) if asked.at else None
    return Drag(path, aspect, seconds, during, asked.parameters, asked.pace)


PLANNERS: dict[type[Timing], Callable[[Plan, State, ObjectSpec, Any], dict[str, Any]]] = {
    Trajectory: _trajectory,
    Keyframed: _keyframed,
    Push: _push,
    Aim: _unsolved,
    Launch: _unsolved,
    Anchored: _anchored,
    Splashing: _splashing,
    Shattering: shattering,
    Drifting: drifting,
    Pouring: pouring,
    Deforming: _deforming,
    Riding: riding,
}
"""Each gives the fields of the layer that it sets."""
