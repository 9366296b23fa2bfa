"""The plan's motion for what a director asks of one object."""

import math
from itertools import pairwise

import numpy as np

from ..errors import InputError
from ..motion.along_arrow import along_arrow, scaled_about_tail, with_end_pose
from ..motion.curves import as_complex, extent_of, shares_of
from ..motion.laws.primitives import check_parameters, primitive_named
from ..motion.plan import Fitted, Fixed, Simulated, State
from ..vision.shapes import Shape, turn_between
from ..workspace.arguments import GRID
from ..workspace.arrows import Arrow
from ..workspace.motion_requests import Milestone, MotionRequest

CLEAR_TURN = 8
"""Degrees. Less may be a mask's jitter."""
LEAVING_PACE = 0.6
"""A fall out of the frame is slowed, or most of the clip would show nothing."""


Sightings = dict[int, tuple[float, Shape]]
"""The time and shape of an object in each storyboard state in which it is segmented."""


def motion_for(
    asked: MotionRequest, seen: Sightings, arrow: Arrow | None, aspect: float, seconds: float
) -> Fitted | Simulated | Fixed:
    """An aimed body comes back loose, and one on an arrow as if nothing were in its way: both need the whole plan."""
    (appears, shape), held = seen[min(seen)], {parameter.name: parameter.value for parameter in asked.parameters}
    start = State(t=appears, x=round(shape.x, 5), y=round(shape.y, 5))
    if arrow:
        if arrow.scale and arrow.motion != "hold":
            way = as_complex(np.multiply(arrow.points, (aspect, 1)))
            scales = arrow.scale ** (shares_of(way) if extent_of(way) else np.linspace(0, 1, len(way)))
            arrow = arrow.model_copy(update={"points": scaled_about_tail(start, arrow.points, scales)})
        return arrow_motion(asked, start, arrow, aspect, seconds)
    pivot = asked.pivot and (asked.pivot.x / GRID, asked.pivot.y / GRID)
    if push := asked.push:
        velocity = (push.vx / GRID * aspect, push.vy / GRID)
        state = start.model_copy(update={"t": max(push.t, appears)})
        return Simulated(state=state, velocity=velocity, spin=push.spin, by_mass=push.by_mass, pivot=pivot)
    if asked.aim or asked.stays == "loose":
        return Simulated(state=start, pivot=pivot)
    milestones = milestones_of(asked, seen)
    if asked.stays or (len(milestones) == 1 and set(asked.primitives) <= {"hold"}):
        return Fixed(state=start if asked.stays else _state(asked.object, milestones[0], seen, start))
    if len(milestones) == 1:
        raise InputError(f"{asked.object} has one state only. Segment it in a later keyframe, or give milestones.")
    if milestones[-1].t > seconds:
        raise InputError(
            f"{asked.object}'s last milestone is at {milestones[-1].t:g} s, but the video ends at {seconds:g} s."
        )
    states = [start]
    for milestone in milestones:
        states.append(_state(asked.object, milestone, seen, states[-1]))
    if asked.primitives == ["pendulum"]:
        states[1:], held = _unturned(states[1:], milestones), _string(states[1:], aspect) | held
    release = states[-1].t if asked.release else None
    return Fitted(states=states[1:], primitives=asked.primitives or ["linear"], parameters=held, release=release)


def arrow_motion(asked: MotionRequest, start: State, arrow: Arrow, aspect: float, seconds: float) -> Fitted:
    held = {parameter.name: parameter.value for parameter in asked.parameters}
    primitive = arrow.motion or next(iter(asked.primitives), None)
    check_parameters([primitive or "linear"], held)
    if arrow.at and arrow.at[-1] > seconds:
        raise InputError(
            f"An arrow's at= ends at {arrow.at[-1]:g} s, but the video ends at {seconds:g} s. "
            "Give earlier times, or more --seconds."
        )
    leaves = primitive and primitive_named(primitive).falls and not all(0 <= n <= 1 for n in arrow.points[-1])
    pace = asked.pace * (LEAVING_PACE if leaves else 1)
    motion = along_arrow(start, arrow.points, primitive, aspect, seconds, pace, held, arrow.at)
    return with_end_pose(motion, aspect, arrow.scale, None if arrow.turn == "path" else arrow.turn)


def _unturned(states: list[State], milestones: list[Milestone]) -> list[State]:
    """A pendulum's law turns it, so the turn that was measured must not be added again."""
    return [
        state.model_copy(update={"r": asked.rotation or 0.0}) for state, asked in zip(states, milestones, strict=True)
    ]


def _string(states: list[State], aspect: float) -> dict[str, float]:
    """A shallow arc says little about a pendulum's length, but how far it is seen to turn says much."""
    left, right = min(states, key=lambda state: state.x), max(states, key=lambda state: state.x)
    if (turn := left.r - right.r) < CLEAR_TURN:
        return {}
    chord = math.hypot((right.x - left.x) * aspect, right.y - left.y)
    return {"length": round(chord / 2 / math.sin(math.radians(turn) / 2), 4)}


def milestones_of(asked: MotionRequest, seen: Sightings) -> list[Milestone]:
    measured = [Milestone(t=t, state=number) for number, (t, _) in sorted(seen.items())]
    milestones = asked.milestones or measured
    return [measured[0], *milestones] if milestones[0].t > measured[0].t else milestones


def _state(name: str, milestone: Milestone, seen: Sightings, before: State) -> State:
    x, y, scale, rotation, _ = before.row()
    if milestone.state is not None:
        if milestone.state not in seen:
            raise InputError(f"{name} is not segmented in state {milestone.state}. Segment it there, or give x and y.")
        shapes = [shape for state, (_, shape) in sorted(seen.items()) if state <= milestone.state]
        x, y, scale = shapes[-1].x, shapes[-1].y, math.sqrt(shapes[-1].area / shapes[0].area)
        # Summed from state to state, so that a symmetric thing can turn further than its symmetry.
        rotation = sum(turn_between(*pair) for pair in pairwise(shapes))
    return State(
        t=milestone.t,
        x=round(x if milestone.x is None else milestone.x / GRID, 5),
        y=round(y if milestone.y is None else milestone.y / GRID, 5),
        s=milestone.scale or round(scale, 3),
        r=round(rotation, 1) if milestone.rotation is None else milestone.rotation,
        alpha=milestone.opacity,
        floor=None if milestone.floor is None else milestone.floor / GRID,
    )
