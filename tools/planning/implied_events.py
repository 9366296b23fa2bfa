"""The events that motions imply, for the objects of which no event was asked."""

import heapq
from functools import partial
from itertools import pairwise

from ..motion.events import Measured, Tracks, measure_events, sampled_tracks
from ..motion.physics.colliders import collider_of
from ..motion.plan import Event, Fitted, Layer
from ..motion.solver import Solution
from ..spec.scene import SceneSpec

MOST_WAYPOINTS = 4


def with_implied_events(solution: Solution, spec: SceneSpec) -> list[Event]:
    """The spec's own, and among them in order of time those that the plan's other movers make happen."""
    tracks = sampled_tracks(solution)
    asked = measure_events(tracks, spec.events)
    if any(one.t is None for one in asked):
        return spec.events
    spoken_of = {event.object for event in spec.events}
    movers = [solution.plan.layer(one.name) for one in spec.objects if one.motions and one.name not in spoken_of]
    implied = [
        one
        for layer in movers
        if not (layer.stays_anchored or (layer.matter and not layer.falls))
        for one in _happening(solution, tracks, layer)
    ]
    # The first of two that touch has said so.
    implied = [one for one in implied if not any(_is_mirror(one.event, other.event) for other in [*asked, *implied])]
    merged = heapq.merge(asked, sorted(implied, key=lambda one: one.t or 0), key=lambda one: one.t or 0)
    measured = measure_events(tracks, [one.event for one in merged])
    if any(one.t is None and one.event in spec.events for one in measured):
        return spec.events
    return [one.event for one in measured if one.t is not None]


def _is_mirror(event: Event, other: Event) -> bool:
    return (
        event.kind == other.kind == "touches"
        and (event.other, event.object) == (other.object, other.other)
        and other.object < event.object
    )


def _happening(solution: Solution, tracks: Tracks, layer: Layer) -> list[Measured]:
    plan = solution.plan
    event = partial(Event, object=layer.name)
    struck = next((hit.other for hit in solution.contacts if hit.name == layer.name and hit.other), None)
    candidates = [[event(kind="enters", other=one.name)] for one in (*plan.scene.containers, *plan.scene.pockets)]
    if struck:
        candidates.append([event(kind="touches", other=struck)])
    if plan.scene.view == "side" and layer.free_from < plan.seconds:
        candidates.append([event(kind="falls" if collider_of(plan, layer).radius or layer.falls else "topples")])
    if layer.falls and any(hit.name == layer.name and not hit.other for hit in solution.contacts):
        candidates.append([event(kind="bounces")])
    if isinstance(layer.motion, Fitted):
        stops = [(state.x, state.y) for state in layer.states if state.t <= min(layer.free_from, plan.seconds)]
        stops = [stop for before, stop in pairwise(stops) if stop != before and all(0 <= n <= 1 for n in stop)]
        stops = stops if len(stops) <= MOST_WAYPOINTS else stops[-1:]
        candidates.append([event(kind="reaches", position=stop) for stop in stops])
    candidates.append([event(kind="leaves")])
    return [one for events in candidates for one in measure_events(tracks, events) if one.t is not None]
