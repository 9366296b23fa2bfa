"""One thing waiting for another."""

from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..errors import InputError
from ..motion.plan import Fitted, Fixed, Plan, Simulated
from ..motion.solving import solve

LAST_ARRIVAL = 0.92
"""The share of the clip by which a sequence is over."""


def in_turn(plan: Plan, after: dict[str, str]) -> Plan:
    """With each layer of `after` starting when the one that it names stops. If that overruns the clip, all hurry."""
    if unknown := sorted(set(after.values()) - set(plan.names)):
        raise InputError(f"Nothing can wait for {unknown[0]}, which has no motion. There are: {', '.join(plan.names)}.")
    try:
        order = list(TopologicalSorter({name: [other] for name, other in after.items()}).static_order())
    except CycleError as error:
        raise InputError(f"{' and '.join(error.args[1][1:])} would wait for ever. Leave out one `after`.") from None
    ends: dict[str, float] = {}
    for name in order:
        layer, stops = plan.layer(name), _stops(plan, name)
        delay = max(ends[after[name]] - layer.start.t, 0) if name in after else 0
        plan, ends[name] = plan.with_motions({name: _timed(layer.motion, delay)}), stops + delay
    if (end := max(ends.values(), default=0)) <= plan.seconds:
        return plan
    return plan.with_motions(
        {one: _timed(plan.layer(one).motion, 0, LAST_ARRIVAL * plan.seconds / end) for one in order}
    )


def _stops(plan: Plan, name: str) -> float:
    """At its last key state, or for a launched body, when it first hits something or else lies still."""
    if isinstance(motion := plan.layer(name).motion, Fitted):
        return motion.states[-1].t
    solution, times = solve(plan), np.linspace(0, plan.seconds, 201)
    moving = times[1:][np.abs(np.diff(solution.at(times)[name], axis=0)).max(axis=1) > 1e-5]
    return next((hit.t for hit in solution.contacts if hit.name == name and hit.other), float(moving.max(initial=0)))


def _timed(motion: Fitted | Simulated | Fixed, delay: float, factor: float = 1.0) -> Fitted | Simulated | Fixed:
    motion = motion.model_copy(deep=True)
    for state in motion.states if isinstance(motion, Fitted) else [motion.state]:
        state.t = round(state.t * factor + delay, 4)
    if isinstance(motion, Fitted):
        motion.release = motion.release and round(motion.release * factor + delay, 4)
        motion.parameters |= {key: value * factor for key, value in motion.parameters.items() if key == "period"}
    return motion
