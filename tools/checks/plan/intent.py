"""Whether a plan does what was asked: its events, its storyboard's positions, and anything at all."""

from collections.abc import Collection
from functools import partial

import numpy as np

from ...motion.anchored import start_of
from ...motion.events import TOGETHER, Tracks, gaps_between, measure_events, sampled_tracks
from ...motion.physics.colliders import collider_of
from ...motion.plan import Event, Simulated
from ...motion.solver import Solution
from ...spec.arguments import GRID
from ...workspace.artifacts import Centre, KeyState
from ...workspace.verdict import Check
from .samples import of_the_height

STRAYING = 0.1
"""In frame heights, beyond the object's own radius. A storyboard's positions are judged by eye."""
SLIGHTEST = 0.004
"""In frame heights. What moves by less is not seen to."""
LAUNCH_ADVICE = "Change its motion, or give its first mover launch: true; or mend the surfaces or the storyboard."
ADVICE_BY_KIND = {
    "breaks": "Give it shatter or cut, or have it launched or hit. ",
    "falls": "To drop it from where it is, give it push with 0, 0, and no surface under it. ",
}


def check_events(solution: Solution, edited: Collection[str] = (), searched: bool = False) -> list[Check]:
    """`edited` are the objects whose motion was set by hand, which no request binds."""
    events = [event for event in solution.plan.events if not {event.object, event.other} & set(edited)]
    tracks = sampled_tracks(solution)
    missed = [one for one in measure_events(tracks, events) if one.t is None]
    checks = []
    for one in list({str(one.event): one for one in missed}.values())[:2]:
        detail = f"{one.event} does not happen: {one.reason}."
        advice = LAUNCH_ADVICE
        if searched:
            detail = f"No launch was found. In the nearest, {detail}"
            advice = _in_the_way(solution, events) + "Add the surface that it needs, or ask for another target."
        advice = ADVICE_BY_KIND.get(one.event.kind, "") + advice
        checks.append(Check(name="events", object=one.event.object, detail=detail, advice=advice))
    return checks + _uncaused(tracks, events) or [Check(name="events", status="passed")] * bool(events)


def _in_the_way(solution: Solution, events: list[Event]) -> str:
    named = {name for event in events for name in (event.object, event.other)}
    met = (hit.other for hit in solution.contacts if hit.name in named and hit.other and hit.other not in named)
    blocker = next(met, None)
    return f"{blocker} is in the way; leave it out of the objects if it is at another depth. " if blocker else ""


def _uncaused(tracks: Tracks, events: list[Event]) -> list[Check]:
    """A body that is to be struck must lie still until something touches it."""
    plan = tracks.plan
    times = tracks.times
    checks = []
    for number, event in enumerate(events):
        name = event.other or ""
        if event.kind != "touches" or not {name, event.object} <= set(plan.names):
            continue
        layer = plan.layer(name)
        path = tracks.path(name)
        moved = np.abs(path - path[0]) > SLIGHTEST
        passive = isinstance(layer.motion, Simulated) or any(law.passive for law in layer.laws)
        has_own_cause = layer.brakes or plan.scene.wind or any(earlier.object == name for earlier in events[:number])
        if not (passive and moved.any()) or has_own_cause:
            continue
        first = int(moved.argmax())
        others = (other for other in plan.names if other != name)
        # A fast blow falls between two ticks of the simulation, so the track sets off a little early.
        by_then = times <= times[first] + TOGETHER
        touched = any((gaps_between(tracks, name, other)[0][by_then] <= STRAYING / 5).any() for other in others)
        # One that is in flight from the start is met on its path, and one that hangs in the air only falls.
        falls = plan.scene.view == "side" and layer.loose
        if not (touched or falls) and path[1] == path[0]:
            detail = f"{name} sets off at {times[first]:.2f} s, before {event.object} or anything else touches it."
            advice = f"Give {name} stays: loose or, if it is kicked, launch: true. It then leaves when it is touched."
            checks.append(Check(name="events", object=name, t=float(times[first]), detail=detail, advice=advice))
    return checks


def check_positions(solution: Solution, states: list[KeyState], free: Collection[str]) -> list[Check]:
    """Each object must come near its centres in the storyboard, in their order. Those in `free` need not."""
    centres = [(number, centre) for number, state in enumerate(states) for centre in state.centres if number]
    names = dict.fromkeys(centre.object for _, centre in centres if centre.object not in free)
    faults = [_astray(solution, name, [one for one in centres if one[1].object == name]) for name in names]
    return list(filter(None, faults))[:3] or [Check(name="positions", status="passed")] * bool(names)


def _astray(solution: Solution, name: str, asked: list[tuple[int, Centre]]) -> Check | None:
    plan = solution.plan
    fault = partial(Check, name="positions", object=name)
    if name not in plan.names:
        return fault(detail=f"{name} has centres in the storyboard, and no motion.", advice="Fit it.")
    layer = plan.layer(name)
    # All that is out of sight on one side is the same.
    margin = np.array([STRAYING / plan.aspect, STRAYING])
    path = plan.points(np.clip(solution.tracks[name](np.linspace(0, plan.seconds, 301))[:, :2], -margin, 1 + margin))
    allowed = STRAYING + (0 if layer.warp else collider_of(plan, layer).reach / 2)
    for number, centre in [] if layer.liquid or layer.flows or layer.matter else asked:
        gaps = np.abs(path - plan.points(np.clip(np.divide((centre.x, centre.y), GRID), -margin, 1 + margin)))
        if gaps.min() > allowed:
            target = f"({centre.x:.0f}, {centre.y:.0f}), where state {number} puts it"
            advice = "Change its motion. If the request has changed, write the storyboard again."
            return fault(detail=f"{name} stays {of_the_height(gaps.min())} from {target}.", advice=advice)
        path = path[(gaps <= allowed).argmax() :]
    return None


def check_motion(solution: Solution) -> list[Check]:
    """Fails a plan whose every frame would be its first."""
    plan = solution.plan
    times = np.linspace(0, plan.seconds, 101)
    if not plan.layers or len(plan.backgrounds) > 1 or np.ptp(solution.camera(times), axis=0).any():
        return []
    for layer, rows in zip(plan.layers, solution.at(times).values(), strict=True):
        reach = collider_of(plan, layer).reach
        spans = np.ptp(rows, axis=0) * (plan.aspect, 1, reach, np.radians(reach), 1)
        levels = {level.height for level in layer.liquid.levels} if layer.liquid else ()
        warps = layer.warp and start_of(layer.warp) < plan.seconds
        if layer.matter or spans.max() > SLIGHTEST or warps or len(layer.appearances) > 1 or len(levels) > 1:
            return []
    advice = "Give an object a motion. One that rests on a surface or on another object does not drop."
    return [Check(name="moves", detail="Nothing moves or changes.", advice=advice)]
