"""One motion of a sequence, planned from where the last one left its object, and fitted into its time."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..motion.anchored import Hinge, Spin, Sway, Swing, Warp, start_of
from ..motion.ground_poses import ground_pose_of
from ..motion.plan import Fixed, Layer, Plan, State
from ..motion.solver import retimed, solve
from ..motion.tracks import SCALE
from ..spec.motions import (
    AlongArrow,
    Anchored,
    Deforming,
    Keyframed,
    MatterMotion,
    Motion,
    Pouring,
    Shattering,
    Splashing,
    Trajectory,
)
from ..spec.scene import ObjectSpec
from .ground_motion import over_the_ground
from .motions import with_motion
from .sequencing import LAST_ARRIVAL, arrival_of, delayed, timed

Leg = Trajectory | Keyframed | Anchored | Shattering | Pouring | Deforming
"""What is planned here. A launch or a push is left to physics."""
RELEASE = 0.6
"""The share of its first swing at which an attached object is let go, while it still has speed."""
STROKE = 0.4
"""The share of the clip that a later turn of a hinge, or change of a mesh, takes at most."""
MOMENT = 0.01
"""Seconds."""


@dataclass(frozen=True)
class Slot:
    """The time that a motion has, in seconds of the clip."""

    start: float
    own_end: float | None
    """If it was given."""
    end: float | None
    """That, or else when the next motion was asked to start."""
    share: float
    """When an even share of the time that is left would be over."""
    next: Motion | None


def leg_of(plan: Plan, one: ObjectSpec, number: int, pose: State, origins: list[float], goes_on: Warp | None) -> Layer:
    """Each motion's times count from its origin. Of one with which an earlier warp `goes_on`, only they are planned."""
    origin = origins[number]
    motion = _spelt_out(one, number, pose, origin)
    slot = _slot_of(plan, motion, one.motions[number + 1 :], pose.t, origins[number:])
    is_placed = not is_first_in_perspective(plan, one, number)
    if goes_on and not isinstance(motion, Keyframed):
        during = (motion.at[0], motion.at[-1]) if motion.at else (0, STROKE * plan.seconds / motion.pace)
        leg = plan.layer(one.name).replace(warp=goes_on.replace(during=during, end=None))
    elif _repeats(motion) and (span := (slot.end or slot.share) - pose.t) > 0:
        leg = _from_pose(plan.replace(seconds=span), one, motion.replace(start=None, end=None), pose, origin, is_placed)
    else:
        leg = _from_pose(plan, one, motion, pose, origin, is_placed)
    if isinstance(motion, Keyframed) and motion.approximate_times:
        leg = retimed(plan.with_layer(leg), [one.name]).layer(one.name)
    if isinstance(motion, Keyframed) or motion.at:
        leg = delayed(leg, origin)
        if _first_time(leg, motion, origin) < pose.t - 1e-4:
            raise overlap(one, pose)
    if isinstance(motion, Anchored):
        return _attached(plan, leg, motion, slot)
    if isinstance(motion, Keyframed) or motion.at:
        return timed(plan, leg, motion, None, slot.own_end)
    return timed(plan, leg, motion, slot.start, slot.end or _usual_end(plan, leg, motion, slot))


def overlap(one: ObjectSpec, pose: State) -> InputError:
    return InputError(f"{one.name}'s motions overlap: one is under way until {pose.t:g} s. Give later times.")


def is_a_wait(motion: Motion) -> bool:
    return isinstance(motion, Keyframed) and motion.primitives == ["hold"] and not motion.milestones


def _spelt_out(one: ObjectSpec, number: int, pose: State, origin: float) -> Leg:
    """With where a wait is, and when a warp sets out for its first milestone."""
    motion = one.motions[number]
    assert isinstance(motion, Leg)
    if is_a_wait(motion):
        # A last wait has nothing to wait for, and must not hold up what comes after its object.
        end = motion.end or (None if one.motions[number + 1 :] else pose.t - origin + MOMENT)
        return Trajectory(points=[(pose.x, pose.y)] * 2, law="hold", end=end)
    if isinstance(motion, Anchored | Deforming) and motion.milestones:
        start = max(pose.t - origin, 0)
        if start >= motion.milestones[-1].t or start > motion.milestones[0].t + MOMENT:
            raise overlap(one, pose)
        return motion.replace(at=[start, motion.milestones[-1].t])
    return motion


def _slot_of(plan: Plan, motion: Leg, following: list[Motion], start: float, origins: list[float]) -> Slot:
    own_end = motion.end and origins[0] + motion.end
    share = start + (LAST_ARRIVAL * plan.seconds - start) / (1 + len(following))
    if not following:
        return Slot(start, own_end, own_end, share, None)
    next_start = _given_start(following[0], origins[1])
    if following[0].after and (next_start or 0) <= start:
        next_start = None  # What it waits for has arrived already.
    return Slot(start, own_end, own_end or next_start, share, following[0])


def _given_start(motion: Motion, origin: float) -> float | None:
    if motion.after:
        return origin + (motion.start or 0)
    return motion.at[0] if isinstance(motion, AlongArrow) and motion.at else motion.start


def _repeats(motion: Leg) -> bool:
    """It then fills the time that it is planned for, and would be a blur if that were shortened."""
    return isinstance(motion, Trajectory) and motion.law in ("spring", "pendulum")


def _first_time(leg: Layer, motion: Leg, origin: float) -> float:
    """The first of those that it was given."""
    if isinstance(motion, MatterMotion) and motion.at:
        return origin + motion.at[0]
    return start_of(leg.warp) if leg.warp else leg.states[1].t


def _usual_end(plan: Plan, leg: Layer, motion: Leg, slot: Slot) -> float:
    if not isinstance(motion, Trajectory):
        # Matter is hurried to fit its share, but not slowed to fill it.
        return min(slot.start + arrival_of(plan, leg), slot.share if slot.share > slot.start else np.inf)
    if "period" in motion.parameters:
        return slot.share if slot.next or motion.release else plan.seconds
    if _repeats(motion):
        return slot.share
    # A slow one leaves some time for those that follow.
    latest = (slot.share + plan.seconds) / 2 if slot.next else plan.seconds
    return min(slot.start + (slot.share - slot.start) / motion.pace, latest)


def _attached(plan: Plan, leg: Layer, motion: Anchored, slot: Slot) -> Layer:
    """With its warp ended where the next motion, or physics, takes over."""
    assert leg.warp
    start = None if motion.at else max(slot.start, start_of(leg.warp))
    end = slot.own_end
    if isinstance(leg.warp, Hinge) and start is not None:
        end = end or _end_of_a_turn(plan, start, float(np.ptp(leg.warp.during)), motion.pace, slot)
    elif isinstance(leg.warp, Spin) and slot.next:
        end = slot.end or slot.share
    leg = timed(plan, leg, motion, start, end)
    warp = leg.warp
    assert warp
    if motion.release and isinstance(warp, Hinge | Sway | Swing):
        end = slot.end or start_of(warp) + RELEASE * (arrival_of(plan, leg) - start_of(warp))
    elif isinstance(warp, Hinge):
        end = max(slot.end or 0, warp.during[1])
    else:
        end = slot.end or (slot.share if slot.next or motion.release else plan.seconds)
    if end <= start_of(warp):
        raise InputError(
            f"{leg.name}'s {motion.law} would start at {start_of(warp):g} s, too late. Give earlier times."
        )
    return leg.replace(warp=warp.replace(end=end))


def _end_of_a_turn(plan: Plan, start: float, usual: float, pace: float, slot: Slot) -> float | None:
    """A hinge is hurried to fit its share, but not slowed to fill it."""
    deadline = getattr(slot.next, "end", None)
    share = min(slot.share, (slot.start + deadline) / 2) if deadline else slot.share
    latest = slot.end or min(start + (share - slot.start) / min(pace, 1), (share + plan.seconds) / 2)
    return min(start + usual, latest, plan.seconds) if latest > start else None


def _from_pose(plan: Plan, one: ObjectSpec, motion: Motion, pose: State, origin: float, is_placed: bool) -> Layer:
    """A warp is planned on the photo, and any other motion from where the object has come to."""
    still = plan.layer(one.name)
    motion = with_moved_tail(one, motion, pose)
    start = pose.replace(t=0.0 if isinstance(motion, MatterMotion) else max(pose.t - origin, 0))
    if not isinstance(motion, Anchored | Deforming):
        still = still.replace(motion=Fixed(state=start))
    leg = with_motion(plan, still, one, motion)
    if isinstance(leg.motion, Fixed) and not leg.warp:
        raise InputError(f"{one.name} has a motion with no toward and no later milestone. Give one, or leave it out.")
    if is_in_perspective(plan, motion):
        leg = _over_the_ground(plan, one, motion, leg, pose, is_placed)
    for state in leg.states if isinstance(motion, Trajectory) else ():
        state.s *= pose.s
        state.r += pose.r
    return leg


def with_moved_tail(one: ObjectSpec, motion: Motion, pose: State) -> Motion:
    """The tail's point has gone along with the object, and the head keeps its place in the frame."""
    if not isinstance(motion, Trajectory | MatterMotion):
        return motion
    points = np.array(motion.points)
    shift = np.subtract((pose.x, pose.y), (one.rest.x, one.rest.y))
    if isinstance(motion, Deforming) or motion.law == "cut":
        # A mesh and a cut are given over the photo, and so are moved with it unless they start at its centre.
        shift *= motion.points[0] == (one.rest.x, one.rest.y)
        points[1:] -= shift * (points[1:] != points[0])
    elif np.ptp(points, axis=0).any() or (isinstance(motion, Trajectory) and motion.law != "hold"):
        leading = points[:-1]
        leading[(leading == points[0]).all(axis=1).cumprod() > 0] += shift
    if isinstance(motion, Deforming):
        motion = motion.replace(milestones=[stop.moved(*-shift) for stop in motion.milestones])
    at_once = {"start": None if motion.at else 0.0} if isinstance(motion, MatterMotion | Splashing) else {}
    return motion.replace(points=[(x, y) for x, y in points.tolist()], **at_once)


def is_in_perspective(plan: Plan, motion: Motion) -> bool:
    return plan.scene.view == "ground" and isinstance(motion, Trajectory | Keyframed)


def is_first_in_perspective(plan: Plan, one: ObjectSpec, number: int) -> bool:
    return number == next((n for n, motion in enumerate(one.motions) if is_in_perspective(plan, motion)), None)


def _over_the_ground(plan: Plan, one: ObjectSpec, motion: Motion, leg: Layer, pose: State, is_placed: bool) -> Layer:
    """As if the photo showed the object where this motion begins, at the size that its depth gives it there.

    It `is_placed` once an earlier motion has fixed that depth, and a steep fall is then no drop from the air.
    """
    first = ground_pose_of(plan, plan.layer(one.name))
    centre = plan.point(pose.x, pose.y)
    if pose.floor is not None:
        size = first.depth / first.depth_above(centre, pose.floor)
    elif first.floor is not None:
        size = first.depth / float(first.projection.depth_at(pose.y, first.rise * first.depth))
    else:
        size = float(first.scale_at(pose.y))
    leg = leg.replace(outline=[(x * size, y * size) for x, y in leg.outline])
    if leg.start.floor is None and (pose.floor is not None or (leg.falls and is_placed)):
        leg.start.floor = first.floor_under(centre, first.depth / size)
    if isinstance(motion, Trajectory):
        # What is aloft stays at its depth, unless it falls or rolls.
        for state in leg.states[1:] if leg.falls or motion.law == "roll" else ():
            state.floor = None
        return over_the_ground(plan.with_layer(leg), [one.replace(motions=[motion])]).layer(one.name)
    # A milestone's scale is as seen, and has the perspective in it already.
    seen = solve(plan.replace(layers=[leg]), contacts=False).at([state.t for state in leg.states])[one.name][:, SCALE]
    given = {stop.t for stop in getattr(motion, "milestones", []) if stop.scale}
    for state, scale in zip(leg.states, seen.tolist(), strict=True):
        state.s *= 1 if state.s == pose.s and state.t not in given else state.s / scale / size
    return leg
