"""When each motion happens: its start and end, what it waits for, and its pace in the clip."""

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..errors import InputError
from ..motion.anchored import Flow, Flutter, Hinge, Mesh, Spin, Sway, Swing, Warp, start_of
from ..motion.base import time_scaled
from ..motion.events import events_in
from ..motion.matter import Particles
from ..motion.plan import Event, Fitted, Fixed, Layer, Plan, Simulated, tempo_of
from ..motion.segments import usual_gravity, with_known_gravity
from ..motion.solver import Solution, solve
from ..motion.tracks import centres, in_sight
from ..motion.warps.deformation import mean_rate_of
from ..spec.motions import Keyframed, Motion

LAST_ARRIVAL = 0.92
"""The share of the clip by which a sequence is over."""
BRIEFEST = 0.1
"""The least share of the clip for which the last motion of a sequence is seen."""
FOR_EVER = "{} goes on for ever, so nothing can wait for it. Give it an end."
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
    parameters = getattr(motion, "parameters", {})
    if isinstance(layer.warp, Spin) and "turn" in parameters and motion.after:
        end = end or plan.seconds  # So it is hurried after its wait, and not cut short.
    if start is None and end is None:
        return layer
    has_end = end is not None
    first = start_of(layer.warp) if layer.warp else layer.start.t
    start = first if start is None else start
    if isinstance(layer.motion, Simulated) or isinstance(layer.matter, Particles):
        return delayed(layer, max(start - first, 0))
    if end is not None and end <= start:
        detail = f"{layer.name} would end at {end:g} s, and start only at {start:g} s"
        raise InputError(f"{detail}. An object's motions come one after another, and never overlap.")
    if warp := layer.warp:
        warp = _delayed_warp(warp, start - first)
        if isinstance(warp, Hinge | Mesh):
            warp = warp.replace(during=(start, end or min(warp.during[1], plan.seconds)))
        if isinstance(warp, Spin) and "turn" in parameters and "rate" not in parameters:
            rate = parameters["turn"] / ((end or plan.seconds) - start) / mean_rate_of(warp.ease_in, warp.ease_out)
            warp = warp.replace(rate=round(rate, 3))
        return layer.replace(warp=warp.replace(end=end))
    if isinstance(layer.motion, Fixed):
        raise InputError(f"{layer.name} has no motion to start or end. Give it milestones.")
    last = layer.states[-1].t
    if end is None:
        fits = min(last + start - first, max(last, LAST_ARRIVAL * plan.seconds))
        end = last if isinstance(motion, Keyframed) else fits if fits > start else plan.seconds
    if end <= start:
        raise InputError(f"{layer.name} would start at {start:g} s, after its last milestone.")
    given = {key: value for key, value in parameters.items() if key in layer.motion.parameters}
    # A period that was given sets its pace, and its end only stops it.
    is_paced = "period" in given and not isinstance(motion, Keyframed)
    factor = 1 if is_paced else (end - start) / (last - first)
    scaled = time_scaled(layer.motion, factor)
    scaled = scaled.replace(parameters=scaled.parameters | given)
    law = layer.laws[-1]
    goes_on = law.priors and not (law.falls or law.grounded)
    if (is_paced and has_end) or (goes_on and getattr(motion, "end", None)):
        scaled = scaled.replace(**{"until" if scaled.release is None else "release": end - start + first * factor})
    return delayed(layer.replace(motion=scaled), start - first * factor)


def delayed(layer: Layer, seconds: float) -> Layer:
    layer = layer.model_copy(deep=True)
    for state in [] if layer.stays_anchored else layer.states:
        state.t = max(round(state.t + seconds, 4), 0.0)
    if isinstance(layer.motion, Fitted) and layer.motion.release is not None:
        layer.motion.release = round(layer.motion.release + seconds, 4)
    if isinstance(layer.motion, Fitted) and layer.motion.until is not None:
        layer.motion.until = round(layer.motion.until + seconds, 4)
    layer.warp = layer.warp and _delayed_warp(layer.warp, seconds)
    return layer


def _delayed_warp(warp: Warp, seconds: float) -> Warp:
    end = {"end": warp.end and warp.end + seconds}
    if isinstance(warp, Hinge | Sway | Mesh):
        return warp.replace(**end | {"during": tuple(max(round(t + seconds, 4), 0.0) for t in warp.during)})
    return warp.replace(**end | {"t": max(round(warp.t + seconds, 4), 0.0)})


def arrival_of(plan: Plan, layer: Layer) -> float:
    """At its last key state or its head. A launched body arrives when it first hits something, or else lies still."""
    if isinstance(particles := layer.matter, Particles) and particles.like:
        if not particles.lasts:
            raise InputError(FOR_EVER.format(layer.name))
        return layer.start.t + particles.lasts
    if layer.stays_anchored and (warp := layer.warp):
        if isinstance(warp, Hinge | Sway | Mesh):
            return warp.end or warp.during[1]
        if isinstance(warp, Swing):
            return warp.end or warp.t + warp.period / 4
        if warp.end is None:
            raise InputError(FOR_EVER.format(layer.name))
        return warp.end
    if isinstance(layer.motion, Fitted) and not layer.motion.velocity:
        return layer.motion.until or layer.motion.states[-1].t
    solution = solve(plan)
    times = np.linspace(0, plan.seconds, 201)
    moving = times[1:][np.abs(np.diff(solution.at(times)[layer.name], axis=0)).max(axis=1) > 1e-5]
    hits = (hit.t for hit in solution.contacts if hit.name == layer.name and hit.other)
    return next(hits, float(moving.max(initial=0)))


def _touched_at(plan: Plan, name: str, other: str) -> float:
    """When a launched body comes to a layer that it cannot hit, such as a vessel that waits for it to tip."""
    layer = plan.layer(name)
    if layer.solid or plan.layer(other).free_from == np.inf:
        return np.inf
    still = plan.with_layer(layer.replace(motion=Fixed(state=layer.start.replace(t=0)), warp=None, matter=None))
    (touch,) = events_in(solve(still), [Event(kind="touches", object=other, other=name)])
    return touch.t or np.inf


def waiting_order(plan: Plan, after: Mapping[str, Collection[str]]) -> list[str]:
    if unknown := sorted(set().union(*after.values()) - set(plan.names)):
        raise InputError(f"Nothing can wait for {unknown[0]}, which has no motion. There are: {', '.join(plan.names)}.")
    try:
        return list(TopologicalSorter(after).static_order())
    except CycleError as error:
        raise InputError(f"{' and '.join(error.args[1][1:])} would wait for ever. Leave out one `after`.") from None


def sequenced(plan: Plan, after: Mapping[str, str], given: Collection[str], known: Mapping[str, float] = {}) -> Plan:
    """With each layer of `after` delayed until the one that it names arrives. If that overruns the clip, all hurry.

    The layers whose times were `given` keep them if what waits can hurry alone.
    `known` are arrivals that the plan cannot tell yet.
    """
    order = waiting_order(plan, {name: [other] for name, other in after.items()})
    ends: dict[str, float] = {}
    for name in order:
        layer = plan.layer(name)
        streams = layer.stays_anchored and isinstance(layer.warp, Spin | Flutter | Flow) and not layer.warp.end
        endless = (streams or isinstance(layer.matter, Particles)) and name not in after.values()
        own = BRIEFEST * plan.seconds if endless else known.get(name) or arrival_of(plan, layer)
        delay = min(ends[after[name]], _touched_at(plan, name, after[name])) if name in after else 0
        left = LAST_ARRIVAL * plan.seconds - delay
        may_hurry = after.get(name) in given and name not in given and layer.free_from == np.inf
        if may_hurry and own + delay > plan.seconds and left > BRIEFEST * plan.seconds:
            layer = time_scaled(layer, left / own).replace(visible=layer.visible)
            own = left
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
