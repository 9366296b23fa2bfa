"""What nobody said about collisions: which bodies need their true outline, and which wait to be hit."""

from statistics import median

import numpy as np
import shapely

from ..errors import InputError
from ..motion.events import events_in
from ..motion.physics.colliders import TOUCH, hollow_depth
from ..motion.plan import Event
from ..motion.solver import Solution, solve
from ..motion.tracks import ROTATION
from ..planning.compile import compile_plan
from ..planning.matter import IMPACT
from ..spec.motions import Launch, Shattering
from ..spec.scene import ObjectSpec, SceneSpec

STRIKER = 0.5
"""The least mass of an added object, as a share of what it is to knock over."""


def with_concave_colliders(spec: SceneSpec) -> None:
    """A mover that is smaller than a body's hollows would rebound from the air over them."""
    if spec.view == "ground":
        return
    radii = {one.name: float(np.hypot(*np.transpose(one.outline)).max()) for one in spec.objects if one.motions}
    for one in spec.objects:
        # What a mover starts inside of is more likely behind it than around it.
        smallest = min((radii[other.name] for other in _movers_outside(spec, one)), default=np.inf)
        is_open = "concave" not in one.material and smallest < np.inf and len(one.outline) > 2
        if is_open and hollow_depth(one.outline) > max(smallest, TOUCH):
            one.material = {"concave": True} | one.material
            reason = "a mover fits into its hollows"
            spec.record(one.name, "collider", "concave", reason, "Its material's concave overrules that.")


def with_masses_of_added(spec: SceneSpec) -> None:
    """By its size alone, an added ball would have to fly like a bullet to knock a larger object over."""
    areas = {one.name: shapely.MultiPoint(one.outline).convex_hull.area for one in spec.objects}
    toppled = {event.object for event in spec.events if event.kind == "topples"}
    for event in spec.events:
        if event.kind != "touches" or event.other not in toppled or not {event.object, event.other} <= areas.keys():
            continue
        one, struck = spec.object(event.object), spec.object(event.other)
        is_open = one.addition and "mass" not in one.material | struck.material
        if is_open and one.motions and areas[one.name] < STRIKER * areas[struck.name]:
            mass = round(STRIKER * areas[struck.name] / median(areas.values()), 3)
            one.material = one.material | {"mass": mass}
            reason = f"it must knock {struck.name} over"
            spec.record(one.name, "mass", f"{mass:g}", reason, "Its material's mass overrules that.")


def _movers_outside(spec: SceneSpec, body: ObjectSpec) -> list[ObjectSpec]:
    """The others that start outside its convex hull."""
    hull = shapely.MultiPoint(body.outline).convex_hull
    x, y = body.rest.x, body.rest.y
    movers = (one for one in spec.objects if one.motions and one is not body)
    return [one for one in movers if not shapely.contains_xy(hull, (one.rest.x - x) * spec.aspect, one.rest.y - y)]


def with_waits_for_impact(spec: SceneSpec) -> None:
    """What is to break or topple where it stands, at no given time, waits for another object that would hit it."""
    waiting = {one.name for one in spec.planned if may_await_impact(one)}
    if not waiting or not any(one.motions and one.name not in waiting for one in spec.objects):
        return
    trial = spec.replace(objects=[_loose(one) if one.name in waiting else one for one in spec.objects])
    trial.events = [one for one in spec.events if not (one.kind in ("breaks", "topples") and one.object in waiting)]
    try:
        solution = solve(compile_plan(trial))
    except InputError:  # The spec's own compilation reports it.
        return
    hits = {hit.name: hit for hit in reversed(solution.contacts) if hit.other and hit.name in waiting}
    for name, hit in hits.items():
        one = spec.object(name)
        if isinstance(one.motion, Launch):
            # A blow that does not knock it over, or not that way, only sets off its own fall.
            pushed = one.replace(motions=[one.motion.replace(start=round(hit.t, 3))])
            struck = _loose(one) if _is_knocked_over(solution, name, one.motion) else pushed
            value, alternative = "a fall on impact", "Give the other arrow hit=no to let it fall at once."
        elif isinstance(one.motion, Shattering) and one.motion.law == "cut":
            struck = one.replace(motions=[one.motion.replace(at=[0, round(hit.t + IMPACT, 3)])])
            value, alternative = "a cut on impact", "Give it at= to choose the time."
        else:
            struck = _loose(one).replace(breaks=one.motion)
            value, alternative = "a break on impact", "Give it at= to choose the time."
        spec.objects[spec.names.index(name)] = struck
        spec.record(name, "motion", value, f"{hit.other} hits it", alternative)


def may_await_impact(one: ObjectSpec) -> bool:
    asked = one.motion
    if not isinstance(asked, Shattering | Launch) or asked.start is not None or asked.after or asked.pace != 1:
        return False
    if isinstance(asked, Launch):
        return asked.law == "topple" and not asked.goal
    return (asked.law == "cut" or len(set(asked.points)) == 1) and not (asked.at or asked.end)


def _is_knocked_over(solution: Solution, name: str, asked: Launch) -> bool:
    """Toward its arrow's head, if it has one."""
    (fall,) = events_in(solution, [Event(kind="topples", object=name)])
    side = asked.points[-1][0] - asked.points[0][0] if asked.points else 0
    return fall.t is not None and solution.at(fall.t)[name][0, ROTATION] * side >= 0


def _loose(one: ObjectSpec) -> ObjectSpec:
    return one.replace(role="loose", motions=[])
