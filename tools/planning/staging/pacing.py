"""Making an event fill the clip, and end within it."""

import numpy as np

from ...motion.plan import Plan
from ...motion.solving import Solution, solve, tempo_of
from ...motion.tracks import centres, in_sight

AT_REST = 0.88
"""The share of the clip by which the last body should have stopped."""
DRAG, DRAG_IN_A_CROWD = 0.35, 0.6
"""Per second. It reins in the fastest body, so that friction can be light enough to let the slow ones travel."""
CROWD = 6
LONGEST = 8.0
"""In a longer clip, things are not kept moving to fill it."""


def paced(plan: Plan) -> Plan:
    """With the ground's friction set so that a scatter seen from the top comes to rest near the end."""
    starts = [layer.free_from for layer in plan.layers if not layer.loose and layer.free_from < plan.seconds]
    if plan.scene.view != "top" or not any(layer.free_from < plan.seconds for layer in plan.layers):
        return plan
    start, end = min(starts, default=0.0), AT_REST * min(plan.seconds, LONGEST)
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


def is_crowded(plan: Plan) -> bool:
    """Whether a blow will be shared among many bodies seen from the top, as in a break, so that most get little."""
    return plan.scene.view == "top" and sum(layer.loose for layer in plan.layers) >= CROWD


def still_spreading(solution: Solution) -> bool:
    """Whether things are still being hit for the first time when all should soon be at rest."""
    first_hits = {contact.name: contact.t for contact in reversed(solution.contacts)}
    return max(first_hits.values(), default=0) > 0.75 * solution.plan.seconds


def _last_move(solution: Solution) -> float:
    plan = solution.plan
    times = np.linspace(0, plan.seconds, 101)
    rows = solution.at(times)
    free = [rows[one.name] for one in plan.layers if one.free_from < plan.seconds]
    # What has left the frame does not fill the clip.
    steps = [np.diff(centres(one, plan.aspect)) * in_sight(one[1:]) for one in free]
    return float(times[1:][np.abs(steps).max(axis=0) > 1e-5].max(initial=0))
