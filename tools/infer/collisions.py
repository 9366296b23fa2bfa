"""What nobody said about collisions: which bodies need their true outline, and which break when they are hit."""

from contextlib import suppress

import numpy as np
import shapely

from ..errors import InputError
from ..motion.physics.colliders import TOUCH, hollow_depth
from ..motion.solver import solve
from ..planning.compile import compile_plan
from ..spec.motions import Shattering
from ..spec.scene import Inference, ObjectSpec, SceneSpec


def with_concave_colliders(spec: SceneSpec) -> None:
    """A mover that is smaller than a body's hollows would rebound from the air over them."""
    if spec.view == "ground":
        return
    radii = {one.name: float(np.hypot(*np.transpose(one.outline)).max()) for one in spec.objects if one.motions}
    for one in spec.objects:
        # What a mover starts inside of is more likely behind it than around it.
        smallest = min((radii[other.name] for other in _movers_outside(spec, one)), default=np.inf)
        if smallest < np.inf and len(one.outline) > 2 and hollow_depth(one.outline) > max(smallest, TOUCH):
            one.material = {"concave": True} | one.material


def _movers_outside(spec: SceneSpec, body: ObjectSpec) -> list[ObjectSpec]:
    """The others that start outside its convex hull."""
    hull = shapely.MultiPoint(body.outline).convex_hull
    x, y = body.rest.x, body.rest.y
    movers = (one for one in spec.objects if one.motions and one is not body)
    return [one for one in movers if not shapely.contains_xy(hull, (one.rest.x - x) * spec.aspect, one.rest.y - y)]


def with_breaks_on_impact(spec: SceneSpec) -> None:
    """What is to shatter where it stands, at no given time, does so when another object hits it, if one does."""
    waiting = {one.name for one in spec.planned if shatters_untimed(one)}
    if not waiting or not any(one.motions and one.name not in waiting for one in spec.objects):
        return
    trial = spec.replace(objects=[_loose(one) if one.name in waiting else one for one in spec.objects])
    trial.events = [event for event in spec.events if not (event.kind == "breaks" and event.object in waiting)]
    strikers = {}
    with suppress(InputError):  # The spec's own compilation reports it.
        strikers = {hit.name: hit.other for hit in reversed(solve(compile_plan(trial)).contacts) if hit.other}
    for number, one in enumerate(spec.objects):
        if one.name in waiting and one.name in strikers:
            spec.objects[number] = _loose(one).replace(breaks=one.motion)
            inference = Inference(
                object=one.name,
                field="motion",
                value="a break on impact",
                reason=f"{strikers[one.name]} hits it",
                alternative="Give it at= to choose the time.",
            )
            spec.inferences.append(inference)


def shatters_untimed(one: ObjectSpec) -> bool:
    asked = one.motion
    if not (isinstance(asked, Shattering) and asked.law == "shatter" and len(set(asked.points)) == 1):
        return False
    return asked.start is None and asked.pace == 1 and not (asked.at or asked.end or asked.after)


def _loose(one: ObjectSpec) -> ObjectSpec:
    return one.replace(role="loose", motions=[])
