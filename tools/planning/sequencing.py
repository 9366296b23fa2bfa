"""When each motion happens: its start and end, its turn in a sequence, what it waits for, and its pace in the clip."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..motion.anchored import Flow, Flutter, Hinge, Mesh, Spin, Sway, Swing, Warp, start_of
from ..motion.base import time_scaled
from ..motion.matter import Particles
from ..motion.plan import Fitted, Fixed, Layer, Plan, Simulated, State, tempo_of
from ..motion.segments import usual_gravity, with_known_gravity
from ..motion.solver import Solution, retimed, solve
from ..motion.tracks import centres, in_sight
from ..spec.motions import (
    Aim,
    AlongArrow,
    Anchored,
    Deforming,
    Keyframed,
    Launch,
    MatterMotion,
    Motion,
    Pouring,
    Push,
    Shattering,
    Splashing,
    Trajectory,
    is_simulated,
)
from ..spec.scene import ObjectSpec
from .matter import from_pose
from .motions import with_motion

LAST_ARRIVAL = 0.92
"""The share of the clip by which a sequence is over."""
SAMPLES_A_SECOND = 40
RELEASE = 0.6
"""The share of its first swing at which an attached object is let go, while it still has speed."""
AT_REST = 0.88
"""The share of the clip by which the last body should have stopped."""
DRAG, DRAG_IN_A_CROWD = 0.35, 0.6
"""Per second. It reins in the fastest body, so that friction can be light enough to let the slow ones travel."""
CROWD = 6
LONGEST = 8.0
"""In a longer clip, objects are not kept moving to fill it."""
SEEN = 0.02
"""In frame heights a second: a slower creep is not seen as motion."""
TOO_SOON, SLOWEST = 0.6, 2.0
"""An event under gravity that is over by this share of the clip is slowed, by at most this factor."""


def timed(plan: Plan, layer: Layer, motion: Motion, start: float | None, end: float | None) -> Layer:
    """The layer's motion from `start` until `end`. What is None stays as near as it can to how it was planned."""
    if start is None and end is None:
        return layer
    first = start_of(layer.warp) if layer.warp else layer.start.t
    start = first if start is None else start
    if isinstance(layer.motion, Simulated) or isinstance(layer.matter, Particles):
        return delayed(layer, max(start - first, 0))
    if end is not None and end <= start:
        raise InputError(f"{layer.name} would end at {end:g} s, and start only at {start:g} s.")
    if warp := layer.warp:
        warp = _delayed_warp(warp, start - first)
        if isinstance(warp, Hinge | Mesh):
            warp = warp.replace(during=(start, end or min(warp.during[1], plan.seconds)))
        return layer.replace(warp=warp.replace(end=end))
    if isinstance(layer.motion, Fixed):
        raise InputError(f"{layer.name} has no motion to start or end. Give it milestones.")
    last = layer.states[-1].t
    if end is None:
        fits = min(last + start - first, max(last, LAST_ARRIVAL * plan.seconds))
        end = last if isinstance(motion, Keyframed) else fits if fits > start else plan.seconds
    if end <= start:
        raise InputError(f"{layer.name} would start at {start:g} s, after its last milestone.")
    factor = (end - start) / (last - first)
    return delayed(layer.replace(motion=time_scaled(layer.motion, factor)), start - first * factor)


def delayed(layer: Layer, seconds: float) -> Layer:
    layer = layer.model_copy(deep=True)
    for state in [] if layer.stays_anchored else layer.states:
        state.t = max(round(state.t + seconds, 4), 0.0)
    if isinstance(layer.motion, Fitted) and layer.motion.release is not None:
        layer.motion.release = round(layer.motion.release + seconds, 4)
    layer.warp = layer.warp and _delayed_warp(layer.warp, seconds)
    return layer


def _delayed_warp(warp: Warp, seconds: float) -> Warp:
    end = {"end": warp.end and warp.end + seconds}
    if isinstance(warp, Hinge | Sway | Mesh):
        return warp.replace(**end | {"during": tuple(max(round(t + seconds, 4), 0.0) for t in warp.during)})
    return warp.replace(**end | {"t": max(round(warp.t + seconds, 4), 0.0)})


def arrival_of(plan: Plan, layer: Layer) -> float:
    """At its last key state or its head. A launched body arrives when it first hits something, or else lies still."""
    if layer.stays_anchored and (warp := layer.warp):
        if isinstance(warp, Hinge | Sway | Mesh):
            return warp.end or warp.during[1]
        if isinstance(warp, Swing):
            return warp.end or warp.t + warp.period / 4
        if warp.end is None:
            raise InputError(f"{layer.name} goes on for ever, so nothing can wait for it. Give it an end.")
        return warp.end
    if isinstance(layer.motion, Fitted) and not layer.motion.velocity:
        return layer.motion.states[-1].t
    solution = solve(plan)
    times = np.linspace(0, plan.seconds, 201)
    moving = times[1:][np.abs(np.diff(solution.at(times)[layer.name], axis=0)).max(axis=1) > 1e-5]
    hits = (hit.t for hit in solution.contacts if hit.name == layer.name and hit.other)
    return next(hits, float(moving.max(initial=0)))


def waiting_order(plan: Plan, after: Mapping[str, str]) -> list[str]:
    if unknown := sorted(set(after.values()) - set(plan.names)):
        raise InputError(f"Nothing can wait for {unknown[0]}, which has no motion. There are: {', '.join(plan.names)}.")
    try:
        return list(TopologicalSorter({name: [other] for name, other in after.items()}).static_order())
    except CycleError as error:
        raise InputError(f"{' and '.join(error.args[1][1:])} would wait for ever. Leave out one `after`.") from None


def sequenced(plan: Plan, after: Mapping[str, str], known: Mapping[str, float] = {}) -> Plan:
    """With each layer of `after` delayed until the one that it names arrives. If that overruns the clip, all hurry.

    `known` are arrivals that the plan cannot tell yet.
    """
    order = waiting_order(plan, after)
    ends: dict[str, float] = {}
    for name in order:
        layer = plan.layer(name)
        endless = layer.stays_anchored and name not in after.values() and isinstance(layer.warp, Spin | Flutter | Flow)
        own = 0.1 * plan.seconds if endless else known.get(name) or arrival_of(plan, layer)
        delay = ends[after[name]] if name in after else 0
        plan = plan.with_layer(delayed(layer, delay))
        ends[name] = own + delay
    if (end := max(ends.values(), default=0)) <= plan.seconds:
        return plan
    factor = LAST_ARRIVAL * plan.seconds / end
    if any(plan.layer(name).free_from < np.inf for name in order):
        # They share their gravity and their friction with the rest of the scene.
        order = plan.names
        plan = plan.replace(scene=time_scaled(with_known_gravity(plan).scene, factor).replace(slowdown=1.0))
    for layer in map(plan.layer, order):
        plan = plan.with_layer(time_scaled(layer, factor).replace(visible=layer.visible))
    return plan


def chained(plan: Plan, one: ObjectSpec) -> Layer:
    """An object's motions as one. All but the last are solved here, and kept as samples."""
    layer = plan.layer(one.name)
    states = [layer.start]
    origins = [0, *(arrival_of(plan, plan.layer(later.after)) if later.after else 0 for later in one.motions[1:])]
    for number, (motion, origin) in enumerate(zip(one.motions, origins, strict=True)):
        is_last = number == len(one.motions) - 1
        with blaming(one.name):
            _check_link(motion, not is_last)
        start = max(origin + (motion.start or 0), states[-1].t)
        if start > states[-1].t:
            states.append(states[-1].replace(t=start))
        if isinstance(motion, Push):
            return _sampled(layer, states, release=start, velocity=motion.velocity, spin=motion.spin)
        if isinstance(motion, Launch):
            return _sampled(layer, states, release=start)
        leg = _leg(plan, one, number, states[-1], origins)
        if is_last and isinstance(own := leg.motion, Fitted):
            primitives = ["sampled"] * (len(states) - 1) + own.segments
            return layer.replace(
                motion=own.replace(states=states + own.states[1:], primitives=primitives), matter=leg.matter
            )
        states += _samples(plan, leg, states[-1])
        if leg.warp:
            layer = layer.replace(warp=leg.warp, outline=leg.outline)
    last = one.motions[-1]
    return _sampled(layer, states, release=states[-1].t if isinstance(last, Anchored) and last.release else None)


def is_chain(one: ObjectSpec) -> bool:
    return len(one.motions) > 1 or bool(one.anchored and one.anchored.release)


def _check_link(motion: Motion, followed: bool) -> None:
    if followed and is_simulated(motion):
        raise InputError("physics decides what follows a launch or a release, so that must be its last motion")
    if followed and (isinstance(motion, Shattering | Pouring | Splashing) or getattr(motion, "law", "") == "melt"):
        raise InputError("nothing follows breaking, pouring, a splash or melting, so that must be its last motion")
    if isinstance(motion, Aim) or (isinstance(motion, Push) and (motion.by_mass or motion.pivot)):
        raise InputError("aim, by_mass and a pinned push are for an object's only motion. Use launch or push")
    if isinstance(motion, Anchored) and motion.law == "flow":
        raise InputError("what flows stays where it is, and has no other motion")


def _leg(plan: Plan, one: ObjectSpec, number: int, pose: State, origins: list[float]) -> Layer:
    """One motion of a sequence, in its own span of time. Each motion's times count from its origin."""
    motion, *following = one.motions[number:]
    origin = origins[number]
    assert isinstance(motion, AlongArrow | Keyframed)
    leg = _from_pose(plan, one, motion, pose, origin)
    if isinstance(motion, Keyframed) and motion.approximate_times:
        leg = retimed(plan.with_layer(leg), [one.name]).layer(one.name)
    is_matter = isinstance(motion, MatterMotion)
    has_times = isinstance(motion, Keyframed) or motion.at
    if has_times:
        leg = delayed(leg, origin)
        begins = (
            origin + motion.at[0] if is_matter and motion.at else start_of(leg.warp) if leg.warp else leg.states[1].t
        )
        if begins < pose.t:
            raise InputError(f"{one.name}'s motions overlap: one is under way until {pose.t:g} s. Give later times.")
    own_end = motion.end and origin + motion.end
    end = own_end or (_given_start(following[0], origins[number + 1]) if following else None)
    share = pose.t + (LAST_ARRIVAL * plan.seconds - pose.t) / (1 + len(following))
    if isinstance(motion, Anchored) and leg.warp:
        leg = timed(plan, leg, motion, None if motion.at else max(pose.t, start_of(leg.warp)), own_end)
        warp = leg.warp
        assert warp
        if motion.release and isinstance(warp, Hinge | Sway | Swing):
            share = start_of(warp) + RELEASE * (arrival_of(plan, leg) - start_of(warp))
        elif isinstance(warp, Hinge):
            share = warp.during[1]
        elif not (following or motion.release):
            share = plan.seconds
        return leg.replace(warp=warp.replace(end=end or share))
    if has_times:
        return timed(plan, leg, motion, None, own_end)
    if is_matter:  # It is hurried to fit its share, but not slowed to fill it.
        share = min(pose.t + arrival_of(plan, leg), share if share > pose.t else np.inf)
    elif isinstance(motion, Trajectory) and "period" not in getattr(leg.motion, "parameters", {}):
        # A slow one leaves some time for those that follow.
        latest = (share + plan.seconds) / 2 if following else plan.seconds
        share = min(pose.t + (share - pose.t) / motion.pace, latest)
    return timed(plan, leg, motion, pose.t, end or share)


def _from_pose(plan: Plan, one: ObjectSpec, motion: Motion, pose: State, origin: float) -> Layer:
    """A warp is planned on the photo, and any other motion from where the object has come to."""
    still = plan.layer(one.name)
    is_matter = isinstance(motion, MatterMotion)
    start = pose.replace(t=0.0 if is_matter else max(pose.t - origin, 0))
    if not isinstance(motion, Anchored | Deforming):
        still = still.replace(motion=Fixed(state=start))
    leg = with_motion(
        plan, still, one, from_pose(one, motion, pose) if isinstance(motion, MatterMotion | Splashing) else motion
    )
    if isinstance(leg.motion, Fixed) and not leg.warp:
        raise InputError(f"{one.name} has a motion with no later milestone. Give it one, or leave it out.")
    if plan.scene.view == "ground" and leg.falls and not is_matter:
        raise InputError(f"In the ground view a flight must be {one.name}'s only motion. Give it milestones instead.")
    for state in leg.states if isinstance(motion, Trajectory) else ():
        state.s *= pose.s
        state.r += pose.r
    return leg


def _given_start(motion: Motion, origin: float) -> float | None:
    if motion.after:
        return origin + (motion.start or 0)
    return motion.at[0] if isinstance(motion, AlongArrow) and motion.at else motion.start


def _samples(plan: Plan, leg: Layer, pose: State) -> list[State]:
    """The states of a motion, after `pose`."""
    end = arrival_of(plan, leg)
    times = np.linspace(pose.t, end, 2 + int(SAMPLES_A_SECOND * max(end - pose.t, 0)))
    if isinstance(leg.warp, Mesh):
        return [pose.replace(t=end)]
    alone = plan.replace(layers=[leg]).with_scene(view="top" if plan.scene.view == "top" else "side")
    rows = solve(alone, contacts=False).tracks[leg.name](times)
    if leg.warp:
        rows += np.subtract(pose.row(), leg.start.row())
    states = np.column_stack([times, rows])[1:].round(5).tolist()
    return [State(t=t, x=x, y=y, s=s, r=r, alpha=alpha) for t, x, y, s, r, alpha in states]


def _sampled(layer: Layer, states: list[State], **release: Any) -> Layer:
    return layer.replace(motion=Fitted(states=states, primitives=["sampled"], **release))


def paced(plan: Plan) -> Plan:
    """With the ground's friction set so that a scatter seen from the top comes to rest near the end."""
    starts = [layer.free_from for layer in plan.layers if not layer.loose and layer.free_from < plan.seconds]
    if plan.scene.view == "side" or not any(layer.free_from < plan.seconds for layer in plan.layers):
        return plan
    start = min(starts, default=0.0)
    end = AT_REST * min(plan.seconds, LONGEST)
    if start > 0.7 * end:
        return plan  # It cannot be brought to rest in time, and would only be smothered.
    drag = DRAG_IN_A_CROWD if is_crowded(plan) else DRAG
    plan, slowing = plan.with_scene(drag=round(drag * tempo_of(plan), 4)), 0.12 * tempo_of(plan) ** 2
    for _ in range(4):
        lasts = (_last_move(solve(plan.with_scene(slowing=slowing))) - start) / (end - start)
        if lasts <= 0 or 0.85 < lasts < 1.08:
            break
        # One that still moves at the end would have gone on for an unknown time.
        slowing *= 2 if lasts * (end - start) + start >= plan.seconds - 1e-6 else max(lasts**1.5, 0.25)
    return plan.with_scene(slowing=round(slowing, 4))


def with_usual_friction(plan: Plan) -> Plan:
    """For a search, which needs it fixed: enough that a shot across the frame can still come to rest in the clip."""
    if plan.scene.view == "side":
        return plan
    return plan.with_scene(drag=round(DRAG * tempo_of(plan), 4), slowing=round(0.2 * tempo_of(plan) ** 2, 4))


def drawn_out(plan: Plan, free: list[str]) -> Plan:
    """In slow motion, if a fall would leave much of the clip empty. Only the timing of the `free` layers may change."""
    moving = [layer for layer in plan.layers if not (layer.loose or isinstance(layer.motion, Fixed))]
    if plan.scene.view != "side" or not moving or any(one.name not in free for one in moving):
        return plan
    length = min(plan.seconds, LONGEST)
    last = _last_move(solve(plan), SEEN * tempo_of(plan))
    if not 0 < last < TOO_SOON * length:
        return plan
    factor = min(AT_REST * length / last, SLOWEST)
    motions = {layer.name: time_scaled(layer.motion, factor) for layer in moving}
    for layer in (one for one in moving if isinstance(one.motion, Simulated)):
        # The wait before a launch is dead time, and is not drawn out.
        motions[layer.name] = motions[layer.name].replace(state=layer.start)
    return plan.with_motions(motions).with_scene(gravity=round(usual_gravity(plan) / factor**2, 4))


def is_crowded(plan: Plan) -> bool:
    """Whether a blow will be shared among many bodies seen from the top, as in a break, so that most get little."""
    return plan.scene.view != "side" and sum(layer.loose for layer in plan.layers) >= CROWD


def still_spreading(solution: Solution) -> bool:
    """Whether objects are still being hit for the first time when all should soon be at rest."""
    first_hits = {contact.name: contact.t for contact in reversed(solution.contacts)}
    return max(first_hits.values(), default=0) > 0.75 * solution.plan.seconds


def _last_move(solution: Solution, speed: float = 2e-4) -> float:
    plan = solution.plan
    times = np.linspace(0, plan.seconds, 101)
    rows = solution.at(times)
    free = [rows[one.name] for one in plan.layers if one.free_from < plan.seconds or plan.scene.view == "side"]
    # What has left the frame does not fill the clip.
    steps = [np.diff(centres(one, plan.aspect)) * in_sight(one[1:]) for one in free]
    return float(times[1:][np.abs(steps).max(axis=0) > speed * times[1]].max(initial=0))
