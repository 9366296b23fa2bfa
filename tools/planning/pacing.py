"""Making what is simulated fill the clip, and end within it."""

import numpy as np

from ..motion.base import time_scaled
from ..motion.plan import Fixed, Plan, Simulated, tempo_of
from ..motion.segments import usual_gravity
from ..motion.solver import Solution, solve
from ..motion.tracks import centres, in_sight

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
