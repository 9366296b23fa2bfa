"""Several motions of one object, each planned from where the last one left it, and joined into one."""

from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..motion.anchored import Hinge, Mesh, Spin, Sway, Swing, Warp, start_of
from ..motion.curves import REVERSAL
from ..motion.ground_poses import ground_pose_of
from ..motion.plan import Fitted, Fixed, Layer, Plan, State
from ..motion.projection import projection_of
from ..motion.solver import retimed, solve
from ..motion.tracks import SCALE, key_points
from ..spec.motions import (
    POSES,
    Aim,
    AlongArrow,
    Anchored,
    Deforming,
    Keyframed,
    Launch,
    MatterMotion,
    Motion,
    Push,
    Shattering,
    Splashing,
    Trajectory,
    is_simulated,
)
from ..spec.scene import ObjectSpec
from .ground_motion import over_the_ground, with_headings
from .motions import with_motion
from .sequencing import LAST_ARRIVAL, arrival_of, delayed, timed
from .warp_keys import with_later_motion

SAMPLES_A_SECOND = 40
RELEASE = 0.6
"""The share of its first swing at which an attached object is let go, while it still has speed."""
STROKE = 0.4
"""The share of the clip that a later turn of a hinge, or change of a mesh, takes at most."""
MOMENT = 0.01
"""Seconds."""
ALOFT = 1e-3
"""In frame heights."""


def chained(plan: Plan, one: ObjectSpec) -> Layer:
    """An object's motions as one. All but the last are solved here, and kept as samples."""
    layer = plan.layer(one.name)
    states = [layer.start]
    nose = None
    # The first motion's wait delays the whole sequence, later.
    arrivals = [arrival_of(plan, plan.layer(later.after)) if later.after else 0 for later in one.motions[1:]]
    awaited = one.motions[0].after
    delay = arrival_of(plan, plan.layer(awaited)) if awaited and any(arrivals) else 0
    origins = [0, *(max(arrival - delay, 0) for arrival in arrivals)]
    for number, (motion, origin) in enumerate(zip(one.motions, origins, strict=True)):
        is_last = number == len(one.motions) - 1
        with blaming(one.name):
            _check_link(motion, not is_last)
        start = max(origin + (motion.start or 0), states[-1].t)
        if start >= plan.seconds and number and not is_simulated(motion):
            raise InputError(f"{one.name}'s earlier motions last until the video ends. Give them an earlier end.")
        if motion.start and not motion.after and motion.start < states[-1].t - MOMENT:
            raise _overlap(one, states[-1])
        if start > states[-1].t:
            states.append(states[-1].replace(t=start))
        if isinstance(motion, Push):
            return _sampled(layer, states, release=start, velocity=motion.velocity, spin=motion.spin)
        if isinstance(motion, Launch):
            return _sampled(layer, states, release=start)
        goes_on = layer.warp if isinstance(motion, Anchored | Deforming) else None
        leg = _leg(plan, one, number, states[-1], origins, goes_on)
        if arrival_of(plan, leg) <= states[-1].t:
            raise _overlap(one, states[-1])
        if isinstance(goes_on, Hinge | Mesh):
            moved = _with_moved_tail(one, motion, states[-1])
            assert isinstance(leg.warp, Hinge | Mesh) and isinstance(moved, Anchored | Deforming)
            with blaming(one.name):
                warp = with_later_motion(plan, goes_on, moved, leg.warp.during)
            leg = leg.replace(warp=warp.replace(end=leg.warp.end), outline=layer.outline)
        said = getattr(motion, "faces_its_way", False)
        if turns := said or (said is None and nose is not None and not _reverses(plan, leg, nose)):
            leg, nose = _facing(plan, leg, nose)
        # A heading and a depth are the whole layer's, so a motion that has its own is sampled too.
        is_own = turns or _is_in_perspective(plan, motion)
        if is_last and isinstance(own := leg.motion, Fitted) and not is_own:
            primitives = ["sampled"] * (len(states) - 1) + own.segments
            return layer.replace(
                motion=own.replace(states=states + own.states[1:], primitives=primitives),
                matter=leg.matter or layer.matter,
            )
        first, *later = _samples(plan, leg, states[-1], motion)
        if _is_first_in_perspective(plan, one, number):  # Only a fall can tell that the photo shows it in the air.
            states = [state.replace(floor=first.floor) for state in states]
            plan = plan.with_motions({one.name: Fixed(state=states[0])})
        states += later
        layer = layer.replace(warp=leg.warp, outline=leg.outline) if leg.warp else layer
        layer = layer.replace(matter=leg.matter or layer.matter)
    if layer.warp and all(map(_keeps_its_place, one.motions)):
        return layer.replace(warp=layer.warp.replace(end=None), solid=False)
    return _sampled(layer, states, release=states[-1].t if is_simulated(one.motions[-1]) else None)


def is_chain(one: ObjectSpec) -> bool:
    return len(one.motions) > 1 or bool(one.anchored and one.anchored.release)


def _overlap(one: ObjectSpec, pose: State) -> InputError:
    return InputError(f"{one.name}'s motions overlap: one is under way until {pose.t:g} s. Give later times.")


def _keeps_its_place(motion: Motion) -> bool:
    """Whether a warp alone can show it."""
    return _is_a_wait(motion) or (getattr(motion, "law", None) in POSES and not is_simulated(motion))


def _is_a_wait(motion: Motion) -> bool:
    return isinstance(motion, Keyframed) and motion.primitives == ["hold"] and not motion.milestones


def _check_link(motion: Motion, followed: bool) -> None:
    if followed and is_simulated(motion):
        raise InputError("physics decides what follows a launch or a release, so that must be its last motion")
    if followed and (isinstance(motion, Shattering | Splashing) or getattr(motion, "law", "") == "melt"):
        raise InputError("nothing follows breaking, a splash or melting, so that must be its last motion")
    if isinstance(motion, Aim) or (isinstance(motion, Push) and (motion.by_mass or motion.pivot)):
        raise InputError("aim, by_mass and a pinned push are for an object's only motion. Use launch or push")
    if isinstance(motion, Anchored) and motion.law == "flow":
        raise InputError("what flows stays where it is, and has no other motion")


def _leg(plan: Plan, one: ObjectSpec, number: int, pose: State, origins: list[float], goes_on: Warp | None) -> Layer:
    """One motion of a sequence, in its own span of time. Each motion's times count from its origin.

    Of one with which an earlier warp `goes_on`, only that span is planned.
    """
    motion, *following = one.motions[number:]
    origin = origins[number]
    if isinstance(motion, Keyframed) and _is_a_wait(motion):
        # A last wait has nothing to wait for, and must not hold up what comes after its object.
        until = motion.end or (None if following else pose.t - origin + MOMENT)
        motion = Trajectory(points=[(pose.x, pose.y)] * 2, law="hold", end=until)
    assert isinstance(motion, AlongArrow | Keyframed)
    if isinstance(motion, Anchored | Deforming) and motion.milestones:
        if (begins := max(pose.t - origin, 0)) >= motion.milestones[-1].t or begins > motion.milestones[0].t + MOMENT:
            raise _overlap(one, pose)
        motion = motion.replace(at=[begins, motion.milestones[-1].t])
    own_end = motion.end and origin + motion.end
    end = own_end or (_given_start(following[0], origins[number + 1]) if following else None)
    if not own_end and following and following[0].after and (end or 0) <= pose.t:
        end = None  # What the next one waits for has arrived already.
    share = pose.t + (LAST_ARRIVAL * plan.seconds - pose.t) / (1 + len(following))
    # What repeats fills the time that it is planned for, and would be a blur if that were then shortened.
    repeats = isinstance(motion, Trajectory) and motion.law in ("spring", "pendulum")
    span = (end or share) - pose.t if repeats else 0
    is_placed = not _is_first_in_perspective(plan, one, number)
    if goes_on and isinstance(motion, AlongArrow):
        during = (motion.at[0], motion.at[-1]) if motion.at else (0, STROKE * plan.seconds / motion.pace)
        leg = plan.layer(one.name).replace(warp=goes_on.replace(during=during, end=None))
    elif span > 0:
        leg = _from_pose(plan.replace(seconds=span), one, motion.replace(start=None, end=None), pose, origin, is_placed)
    else:
        leg = _from_pose(plan, one, motion, pose, origin, is_placed)
    if isinstance(motion, Keyframed) and motion.approximate_times:
        leg = retimed(plan.with_layer(leg), [one.name]).layer(one.name)
    is_matter = isinstance(motion, MatterMotion)
    is_timed = isinstance(motion, Keyframed) or motion.at
    if is_timed:
        leg = delayed(leg, origin)
        begins = (
            origin + motion.at[0] if is_matter and motion.at else start_of(leg.warp) if leg.warp else leg.states[1].t
        )
        if begins < pose.t - 1e-4:
            raise _overlap(one, pose)
    if isinstance(motion, Anchored) and leg.warp:
        start = None if motion.at else max(pose.t, start_of(leg.warp))
        if isinstance(leg.warp, Hinge) and start is not None and not own_end:
            # It is hurried to fit its share, but not slowed to fill it.
            deadline = getattr(following[0], "end", None) if following else None
            share = min(share, (pose.t + deadline) / 2) if deadline else share
            latest = end or min(start + (share - pose.t) / min(motion.pace, 1), (share + plan.seconds) / 2)
            own_end = min(start + np.ptp(leg.warp.during), latest, plan.seconds) if latest > start else None
        if isinstance(leg.warp, Spin) and following and not motion.release:
            own_end = end or share
        leg = timed(plan, leg, motion, start, own_end)
        warp = leg.warp
        assert warp
        if motion.release and isinstance(warp, Hinge | Sway | Swing):
            share = start_of(warp) + RELEASE * (arrival_of(plan, leg) - start_of(warp))
        elif isinstance(warp, Hinge):
            share = warp.during[1]
            end = end and max(end, share)
        elif not (following or motion.release):
            share = plan.seconds
        if (end := end or share) <= start_of(warp):
            raise InputError(
                f"{one.name}'s {motion.law} would start at {start_of(warp):g} s, too late. Give earlier times."
            )
        return leg.replace(warp=warp.replace(end=end))
    if is_timed:
        return timed(plan, leg, motion, None, own_end)
    if is_matter:  # It is hurried to fit its share, but not slowed to fill it.
        share = min(pose.t + arrival_of(plan, leg), share if share > pose.t else np.inf)
    elif isinstance(motion, Trajectory) and "period" in motion.parameters:
        share = share if following or motion.release else plan.seconds
    elif isinstance(motion, Trajectory) and not repeats:
        # A slow one leaves some time for those that follow.
        latest = (share + plan.seconds) / 2 if following else plan.seconds
        share = min(pose.t + (share - pose.t) / motion.pace, latest)
    return timed(plan, leg, motion, pose.t, end or share)


def _from_pose(plan: Plan, one: ObjectSpec, motion: Motion, pose: State, origin: float, is_placed: bool) -> Layer:
    """A warp is planned on the photo, and any other motion from where the object has come to."""
    still = plan.layer(one.name)
    motion = _with_moved_tail(one, motion, pose)
    start = pose.replace(t=0.0 if isinstance(motion, MatterMotion) else max(pose.t - origin, 0))
    if not isinstance(motion, Anchored | Deforming):
        still = still.replace(motion=Fixed(state=start))
    leg = with_motion(plan, still, one, motion)
    if isinstance(leg.motion, Fixed) and not leg.warp:
        raise InputError(f"{one.name} has a motion with no toward and no later milestone. Give one, or leave it out.")
    if _is_in_perspective(plan, motion):
        leg = _over_the_ground(plan, one, motion, leg, pose, is_placed)
    for state in leg.states if isinstance(motion, Trajectory) else ():
        state.s *= pose.s
        state.r += pose.r
    return leg


def _with_moved_tail(one: ObjectSpec, motion: Motion, pose: State) -> Motion:
    """The tail's point has gone along with the object, and the head keeps its place in the frame."""
    if not isinstance(motion, Trajectory | MatterMotion):
        return motion
    points = np.array(motion.points)
    shift = np.subtract((pose.x, pose.y), (one.rest.x, one.rest.y)) * np.ptp(points, axis=0).any()
    if isinstance(motion, Deforming) or motion.law == "cut":
        # A mesh and a cut are given over the photo, and so are moved with it unless they start at its centre.
        points[1:] -= shift * (motion.points[0] == (one.rest.x, one.rest.y))
    else:
        points[(points == points[0]).all(axis=1).cumprod() > 0] += shift
    at_once = {"start": None if motion.at else 0.0} if isinstance(motion, MatterMotion | Splashing) else {}
    return motion.replace(points=[(x, y) for x, y in points.tolist()], **at_once)


def _is_in_perspective(plan: Plan, motion: Motion) -> bool:
    return plan.scene.view == "ground" and isinstance(motion, Trajectory | Keyframed)


def _is_first_in_perspective(plan: Plan, one: ObjectSpec, number: int) -> bool:
    return number == next((n for n, motion in enumerate(one.motions) if _is_in_perspective(plan, motion)), None)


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


def _facing(plan: Plan, leg: Layer, nose: float | None) -> tuple[Layer, float | None]:
    """The leg turned along its path, and the way that it faces in the photo, which its first such leg tells."""
    if nose is None:
        leg = with_headings(plan.with_layer(leg), {leg.name: True}, from_above=True).layer(leg.name)
        facing = getattr(leg.motion, "facing", None)
        return leg, None if facing is None else facing - leg.start.r
    return leg.replace(motion=leg.motion.replace(facing=nose + leg.start.r)), nose


def _reverses(plan: Plan, leg: Layer, nose: float) -> bool:
    step = np.diff(key_points(plan, leg)[[0, -1]])[0]
    return bool(abs(np.angle(step * np.exp(-1j * np.radians(nose + leg.start.r)))) > REVERSAL)


def _given_start(motion: Motion, origin: float) -> float | None:
    if motion.after:
        return origin + (motion.start or 0)
    return motion.at[0] if isinstance(motion, AlongArrow) and motion.at else motion.start


def _samples(plan: Plan, leg: Layer, pose: State, motion: Motion) -> list[State]:
    """The states of a motion, from `pose` on."""
    end = arrival_of(plan, leg)
    times = np.linspace(pose.t, end, 2 + int(SAMPLES_A_SECOND * max(end - pose.t, 0)))
    if isinstance(leg.warp, Mesh):
        return [pose, pose.replace(t=end)]
    if leg.warp and is_simulated(motion):  # It is let go at speed, and so does not settle first.
        leg = leg.replace(warp=leg.warp.replace(end=None))
    in_perspective = _is_in_perspective(plan, motion)
    view = "side" if plan.scene.view == "ground" and not in_perspective else plan.scene.view
    solution = solve(plan.replace(layers=[leg]).with_scene(view=view), contacts=False)
    rows = solution.tracks[leg.name](times)
    if leg.warp:
        rows += pose.row() - rows[0]
    floors = [pose.floor] * len(times)
    if in_perspective:
        depths = solution.depths(times)[leg.name]
        rows[:, SCALE] *= depths / depths[0]
        beneath = np.imag(projection_of(plan).to_picture(solution.places(times)[leg.name], 0)[0]).round(5)
        lifts = solution.in_space[leg.name].lift(times)
        floors = [None if lift <= ALOFT else floor for floor, lift in zip(beneath.tolist(), lifts, strict=True)]
    states = zip(np.column_stack([times, rows]).round(5).tolist(), floors, strict=True)
    return [State(t=t, x=x, y=y, s=s, r=r, alpha=alpha, floor=floor) for (t, x, y, s, r, alpha), floor in states]


def _sampled(layer: Layer, states: list[State], **release: Any) -> Layer:
    return layer.replace(motion=Fitted(states=states, primitives=["sampled"], **release))
