"""What bodies are made of, and the floors and pivots that hold them up."""

from collections.abc import Collection, Mapping

import numpy as np

from ..errors import InputError
from ..motion.laws.primitives import LAWS
from ..motion.physics.colliders import (
    TOUCH,
    Collider,
    bases_of,
    collider_of,
    disc,
    level_under,
    offsets_of,
    penetration,
    supporters,
)
from ..motion.physics.rigid_bodies import turns_in_the_picture
from ..motion.plan import Fitted, Fixed, Layer, Material, Plan, Simulated, Surface
from ..motion.segments import fit_layer
from ..motion.tracks import Y
from ..spec.scene import Footing, Ledge

SMALLEST_RACK = 6
FOOT = 0.003
"""In frame heights. A floor lies this far above the lowest point of a mask, which gives the body a flat foot."""
TILT = 0.3
"""The sine of the angle at which a seesaw meets the ground, if nothing shows where that is."""
FOOTING = 0.5
"""The share of its breadth that the lowest twentieth of an object has, if it stands and does not hang."""

FLOOR = Material(restitution=0.5, friction=1.0)
BALL = Material(restitution=0.6, friction=0.4)
BLOCK = Material(restitution=0.05, friction=0.35)
RACKED = Material(restitution=0.96, friction=0.05)


def usual_materials(plan: Plan) -> dict[str, Material]:
    """From the side, objects are taken for balls or for wood; from the top, for pucks or, in a rack, billiard balls."""
    colliders = {layer.name: collider_of(plan, layer) for layer in plan.layers}
    if plan.scene.view == "side":
        return {name: BALL if collider.radius else BLOCK for name, collider in colliders.items()}
    discs = [collider for collider in colliders.values() if collider.radius]
    racked = sum(any(a is not b and penetration(a, b)[0] > -TOUCH for b in discs) for a in discs) >= SMALLEST_RACK
    return {name: RACKED if racked and collider.radius else Material() for name, collider in colliders.items()}


def with_floors(plan: Plan, footings: Mapping[str, Footing] = {}, strikes: Mapping[str, str] = {}) -> Plan:
    """Put a surface under each body that physics may move and that has none yet. `strikes` says who will hit whom."""
    if plan.scene.view != "side":
        return plan
    colliders = {layer.name: collider_of(plan, layer) for layer in plan.layers if layer.solid}
    bare = [name for name, one in colliders.items() if np.isnan(level_under(plan, plan.layer(name), np.r_[one.centre]))]
    floors: list[Surface] = []
    footing: dict[str, list[Surface]] = {}
    for name in sorted(bare, key=lambda name: -colliders[name].base):
        if below := supporters(name, colliders):
            footing[name] = next((footing[other] for other in below if other in footing), [])
        elif (level := footings.get(name, Footing()).level) is not None:
            footing[name] = _surfaces(level, Ledge(), floors)
        elif _is_dropped(plan.layer(name), name in strikes):
            footing[name] = [floor for floor in floors if floor.start[1] > colliders[name].base + FOOT]
        else:
            lowest = lowest_collider(plan, plan.layer(name))
            ledges = footings.get(name, Footing())
            ledge = ledges.start if lowest.centre == colliders[name].centre else ledges.landing
            level = lowest.base - (0 if lowest.radius else min(FOOT, 0.05 * lowest.breadth(1j)))
            footing[name] = _surfaces(level, ledge, floors)
    for name, other in strikes.items():
        if footing.get(name) and footing.get(other):
            footing[name] = _landing(plan, plan.layer(name), footing[name], footing[other])
    for layer in plan.layers:
        for floor in footing.get(layer.name, []) if layer.free_from < np.inf else ():
            floor.under += [] if layer.name in floor.under else [layer.name]
    plan = plan.with_scene(surfaces=plan.scene.surfaces + [floor for floor in floors if floor.under])
    unsteady = [layer.name for layer in plan.layers if _would_tip(plan, layer, colliders)]
    return plan.replace(layers=[one.replace(balanced=True) if one.name in unsteady else one for one in plan.layers])


def _would_tip(plan: Plan, layer: Layer, colliders: dict[str, Collider]) -> bool:
    """Whether a body that stands alone in the photo would fall over by its own weight, or at the least touch."""
    collider = colliders.get(layer.name)
    if not (collider and isinstance(layer.motion, Simulated) and layer.loose) or layer.motion.pivot or collider.radius:
        return False
    stands = abs(level_under(plan, layer, np.r_[collider.centre])[0] - collider.base) < TOUCH
    leans = any(other is not collider and penetration(collider, other)[0] > -TOUCH for other in colliders.values())
    foot = np.real(collider.foot.corners)
    return stands and not leans and min(-foot.min(), foot.max()) < collider.stance[1].real


def surfaces_without(plan: Plan, names: set[str]) -> list[Surface]:
    """Those that held up only these layers are gone."""
    kept = [one for one in plan.scene.surfaces if not one.under or set(one.under) - names]
    return [one.replace(under=[name for name in one.under if name not in names]) for one in kept]


def off_the_front(plan: Plan, name: str, drop: float) -> Plan:
    """With a layer that goes down by `drop` passing in front of the shelf that it stands on, and of those below.

    The lowest surface is the floor, unless the layer stands on that.
    """
    layer = plan.layer(name)
    collider = collider_of(plan, layer)
    centre = np.r_[collider.centre]
    levels = [level_under(plan.with_scene(surfaces=[one]), layer, centre)[0] for one in plan.scene.surfaces]
    floor = max(np.fmax.reduce(levels, initial=0), collider.base + 2 * TOUCH)
    surfaces = []
    for surface, level in zip(plan.scene.surfaces, levels, strict=True):
        if not level < min(floor, collider.centre.imag + drop):
            surfaces.append(surface)
        elif others := [other for other in surface.under or plan.names if other != name]:
            surfaces.append(surface.replace(under=others))
    return plan.with_scene(surfaces=surfaces)


def _is_dropped(layer: Layer, strikes: bool) -> bool:
    """What is let go from rest, or comes off its anchor, was not standing on anything."""
    if isinstance(motion := layer.motion, Simulated):
        return motion.velocity == (0, 0) and not (motion.spin or motion.pivot)
    let_fall = isinstance(motion, Fitted) and motion.velocity == (0, 0) and not motion.spin
    cut_loose = layer.laws[-1:] == [LAWS["pendulum"]] and not strikes
    return (let_fall or cut_loose or layer.warp is not None) and layer.free_from < np.inf


def _driven_rows(plan: Plan, layer: Layer) -> np.ndarray:
    """A planned body's track until it is let go."""
    return fit_layer(plan, layer, plan.scene.gravity).track(np.linspace(0, min(layer.free_from, plan.seconds), 60))


def lowest_collider(plan: Plan, layer: Layer) -> Collider:
    """The lowest that a body is meant to go: in its plan, or where a fall would have landed."""
    start = collider_of(plan, layer)
    if not layer.laws:
        return start
    rows = np.vstack([_driven_rows(plan, layer), *(state.row() for state in layer.states if layer.falls)])
    lowest = collider_of(plan, layer, rows[(rows[:, Y] + np.imag(offsets_of(layer, rows))).argmax()])
    return lowest if lowest.centre.imag > start.centre.imag + FOOT / 2 else start


def _surfaces(level: float, ledge: Ledge, floors: list[Surface]) -> list[Surface]:
    """The surface at a level and any floor below that, taken from `floors` or added to them."""
    found = []
    for (left, right), y in [(ledge.ends, level), *([(Ledge().ends, ledge.floor)] if ledge.floor else [])]:
        new = Surface(start=(round(left, 4), round(y, 4)), end=(round(right, 4), round(y, 4)), **dict(FLOOR))
        ends = np.array([new.start, new.end])
        found.append(next((one for one in floors if np.abs(ends - [one.start, one.end]).max() < FOOT / 2), new))
        floors += [new] if found[-1] is new else []
    return found


def _landing(plan: Plan, striker: Layer, own: list[Surface], struck: list[Surface]) -> list[Surface]:
    """A striker that comes through the air lands on the floor of what it hits, not on one at its own level."""
    level = struck[0].start[1]
    height = collider_of(plan, striker).breadth(1j)
    if striker.falls:
        return struck if bases_of(plan, striker, _driven_rows(plan, striker)).max() < level + FOOT else own
    if level < own[0].start[1] + 0.25 * height:
        return own
    return struck if (own[0].start[0], own[0].end[0]) == Ledge().ends else own + struck


def with_pivots(plan: Plan, hits: Mapping[str, bool | None], found: Collection[str]) -> Plan:
    """`hits` is each arrow's `hit`. The `found` layers are those that nobody named, which are hit only on evidence."""
    if plan.scene.view == "ground":
        for layer in (one for one in plan.layers if isinstance(one.motion, Simulated) and one.motion.pivot):
            raise InputError(f"{layer.name} can be pinned only in the side or top view. Write the storyboard so.")
        for name in (name for name, hit in hits.items() if hit):
            raise InputError(f"{name} is attached, and hits others only in the side or top view. Choose one of those.")
        return plan
    plan = plan.model_copy(deep=True)
    for layer in plan.layers:
        if isinstance(layer.motion, Simulated) and layer.motion.pivot:
            _mount(plan, layer, plan.point(*layer.motion.pivot))
        elif layer.stays_anchored and turns_in_the_picture(layer.warp) and (hit := hits.get(layer.name)) is not False:
            others = [other for other in plan.layers if other.solid and not isinstance(other.motion, Fixed)]
            met = [one.name for one in others if hit or one.name not in found or _stands(plan, one, layer)]
            if met:
                layer.solid = layer.concave = True
                layer.passes = [name for name in plan.names if name not in met or name in layer.passes]
    return plan


def _stands(plan: Plan, layer: Layer, swinging: Layer) -> bool:
    """Whether it has a flat foot, no higher than the swing goes. What is beside a hanging object often hangs too."""
    collider = collider_of(plan, layer)
    if plan.scene.view != "side" or collider.radius or collider.base < collider_of(plan, swinging).base + TOUCH:
        return False
    return collider.foot.breadth(1) > FOOTING * collider.breadth(1)


def _mount(plan: Plan, layer: Layer, pivot: complex) -> None:
    """What lies at its pivot is its stand, which stays. Its ends, and what falls on it, get a floor."""
    collider = collider_of(plan, layer)
    stands = []
    for other in (other for other in plan.layers if other is not layer and (other.loose or other.free_from == np.inf)):
        theirs = collider_of(plan, other)
        if penetration(disc(pivot, 2 * TOUCH), theirs)[0] > 0 and theirs.centre.imag > pivot.imag:
            other.motion = Fixed(state=other.start) if other.loose else other.motion
            layer.passes = [*layer.passes, other.name]
            stands = [*stands, theirs.base]
    if plan.scene.view != "side" or np.isfinite(level_under(plan, layer, np.r_[pivot])[0]):
        return
    arms = collider.points - pivot
    hangs = (collider.centre - pivot).imag > collider.reach / 2
    drop = np.abs(arms).max() + TOUCH if hangs else TILT * np.abs(arms).max()
    level = round(max(collider.base, *(stands or [pivot.imag + drop])), 4)
    over = [one.name for one in plan.layers if abs((collider_of(plan, one).centre - pivot).real) < np.abs(arms).max()]
    over = [name for name in over if collider_of(plan, plan.layer(name)).base < level + TOUCH and not hangs]
    left, right = Ledge().ends
    under = over or [layer.name]
    plan.scene.surfaces.append(Surface(start=(left, level), end=(right, level), under=under, **dict(FLOOR)))
