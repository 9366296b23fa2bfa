"""First guesses at a launch, from geometry alone: ghost balls, mirror images and parabolas. Points are x + iy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations, product

import numpy as np

from ..motion.curves import dot
from ..motion.ground import flattened, on_the_ground
from ..motion.physics.colliders import TOUCH, collider_of, ends_of, level_under, supporters
from ..motion.physics.containers import inside_of, surfaces_of
from ..motion.plan import Event, Layer, Plan, Simulated, Surface, tempo_of
from ..motion.segments import usual_gravity
from .impulses import LIFTED, tipping_spin
from .sequencing import is_crowded

SPEEDS = np.geomspace(0.12, 4, 9)
"""Frame heights a second, at the usual tempo."""
THINNEST_CUT = np.cos(np.radians(80))
ARRIVAL_SPEED = 0.2
"""What a body should have left when it gets to a target at which it need not stop."""
MOST_REBOUNDS = 2
FIRM = 1.3
"""The speed of a blow whose strength the events leave open."""
TUMBLE = 90
"""Degrees a second, of what goes over an edge."""
BREAK = 4
"""How much harder a crowd of bodies is hit, since they share the blow."""


@dataclass(frozen=True)
class Shot:
    velocity: complex
    spin: float = 0.0
    delay: float = 0.0
    aimed: bool = False
    """Whether it was worked out for a target, and so is worth refining."""


@dataclass
class Leg:
    """One body's part in a chain of collisions."""

    layer: Layer
    rebounds: int = 0


def first_shots(plan: Plan, name: str, events: list[Event], direction: complex | None, pace: float = 1) -> list[Shot]:
    """The likeliest first. `direction` is where an arrow points."""
    if any(event.kind == "topples" and event.object == name for event in events[:1]):
        return _harder(_tippings(plan, plan.layer(name), events, direction), pace)
    flat = flattened(plan)
    legs, target, stops = _chain(plan, flat, name, events)
    start = _centre(flat, legs[0].layer)
    nearest = _centre(flat, legs[1].layer) if legs[1:] else target
    if plan.scene.view == "side":
        path = None if nearest is None else nearest - start
        return _from_the_side(plan, legs[0], events, path, direction, pace)
    toward = direction if nearest is None else nearest - start
    aimed = [] if target is None else _shots_through(flat, legs, target, stops, direction)
    headings = [np.exp(1j * np.angle(toward))] if toward else np.exp(2j * np.pi * np.array([0, 0.5, 0.3, 0.8]))
    sweep = [Shot(complex(heading * speed)) for heading in headings for speed in SPEEDS[1:] * tempo_of(plan)]
    is_a_break = is_crowded(plan) and events[-1].kind == "touches"
    return _harder(aimed + _fan(flat, legs) + sweep, pace * (BREAK if is_a_break else 1))


def timed_shots(plan: Plan, layer: Layer, target: complex, rebound: bool) -> Iterator[Shot]:
    """To be at a target when the plan ends: straight there, and then off each surface, the nearest first."""
    centre = collider_of(plan, layer).centre
    span = plan.seconds - layer.start.t
    slowing = plan.scene.slowing
    images = [_mirror_image(plan, layer, one, target)[0] - centre for one in filter(layer.collides, surfaces_of(plan))]
    for path in ([] if rebound else [target - centre]) + sorted(images, key=abs):
        if plan.scene.view == "top":
            stops = 2 * abs(path) < slowing * span**2
            speed = math.sqrt(2 * slowing * abs(path)) if stops else abs(path) / span + slowing * span / 2
            yield Shot(speed * np.exp(1j * np.angle(path)))
        else:
            lob = path / span - 0.5j * usual_gravity(plan) * span
            shares = (0.5, 0.1, -0.3) if path in images else (1,)
            yield from (Shot(complex(lob.real, share * lob.imag)) for share in shares)


def _harder(shots: list[Shot], factor: float) -> list[Shot]:
    return [replace(shot, velocity=factor * shot.velocity, spin=factor * shot.spin) for shot in shots]


def _from_the_side(
    plan: Plan, leg: Leg, events: list[Event], path: complex | None, direction: complex | None, pace: float
) -> list[Shot]:
    """Rolls and throws. `path` leads to the first target."""
    layer = leg.layer
    toward = path or direction
    speeds = SPEEDS * tempo_of(plan)
    sides = [np.sign(toward.real) or 1] if toward else _open_sides(plan, layer)
    rolls = [_rolling(plan, layer, side * speed) for side in sides for speed in speeds]
    throws = _throws(plan, leg, toward) if toward else []
    if events[-1].kind == "touches" or pace != 1:
        # Any nudge would touch. A blow must be seen, and a throw that was merely scaled would miss.
        wanted = pace * tempo_of(plan) * (FIRM if events[-1].kind == "touches" else FIRM / 2)
        rolls = sorted(rolls, key=partial(_unlike, wanted))
        throws = sorted(throws, key=partial(_unlike, wanted))
    if direction and -direction.imag > np.tan(LIFTED) * abs(direction.real):
        # The arrow's head is the apex.
        rise = math.sqrt(-2 * direction.imag / (usual_gravity(plan) or 1.0))
        lob = complex(direction.real, 2 * direction.imag) / rise
        return [Shot(pace * share * lob) for share in (1, 0.8, 1.25, 0.6, 1.6)] + throws + rolls
    if direction and isinstance(layer.motion, Simulated) and layer.motion.velocity == (0, 0):
        tumble = math.copysign(TUMBLE * tempo_of(plan), direction.real)
        throws = [replace(shot, spin=tumble) for shot in throws]
    enters = any(event.kind == "enters" and event.object == layer.name for event in events[:1])
    is_below = path is not None and -path.imag > 2 * collider_of(plan, layer).reach
    return throws + rolls if enters or is_below or not is_supported(plan, layer) else rolls + throws


def _unlike(speed: float, shot: Shot) -> float:
    return abs(abs(shot.velocity) - speed)


def _fan(plan: Plan, legs: list[Leg]) -> list[Shot]:
    """Firm shots across the whole width of the first body to be hit, in case the plain cut is blocked."""
    if len(legs) < 2:
        return []
    apart = _centre(plan, legs[1].layer) - _centre(plan, legs[0].layer)
    width = sum(collider_of(plan, leg.layer).reach for leg in legs[:2])
    angles = np.angle(apart) + np.linspace(-1, 1, 15) * math.asin(min(0.97 * width / (abs(apart) or 1), 1))
    speed = 2.5 * _speed_to_cover(plan, legs[0].layer, 2 * abs(apart), 0)
    return [Shot(complex(speed * np.exp(1j * angle))) for angle in angles]


def is_supported(plan: Plan, layer: Layer) -> bool:
    collider = collider_of(plan, layer)
    colliders = {one.name: collider_of(plan, one) for one in plan.layers}
    level = level_under(plan, layer, np.r_[collider.centre])[0]
    return bool(level - collider.base < 2 * TOUCH or supporters(layer.name, colliders))


def _centre(plan: Plan, layer: Layer) -> complex:
    """Where it is when it is launched or hit. A planned body is taken half way."""
    states = layer.states
    state = states[-1] if layer.free_from < np.inf else states[len(states) // 2]
    return collider_of(plan, layer, np.array(state.row())).centre


def _chain(plan: Plan, flat: Plan, name: str, events: list[Event]) -> tuple[list[Leg], complex | None, bool]:
    """The bodies that pass the motion on, where the last of them must get to, and whether it must stop there."""
    legs = [Leg(flat.layer(name))]
    for number, event in enumerate(events):
        mover = legs[-1].layer.name
        if event.kind == "touches" and mover in (event.object, event.other):
            other = str(event.other if event.object == mover else event.object)
            is_cue = number == 0 and event.other == name and other in legs[0].layer.passes
            if other not in flat.names or is_cue:
                continue
            if not any(later.object == other for later in events[number + 1 :]):
                return legs, _centre(flat, flat.layer(other)), False
            legs.append(Leg(flat.layer(other)))
        elif event.object == mover and event.kind == "bounces":
            legs[-1].rebounds += 1
        elif event.object == mover and (target := _target(plan, flat, event)) is not None:
            return legs, target, event.kind == "rests"
    return (legs[:-1], _centre(flat, legs[-1].layer), False) if legs[1:] else (legs, None, False)


def _target(plan: Plan, flat: Plan, event: Event) -> complex | None:
    if event.position:
        return flat.point(*on_the_ground(plan, event.position, plan.layer(event.object)))
    pockets = (flat.point(*one.centre) for one in flat.scene.pockets if one.name == event.other)
    mouths = (complex(inside_of(plan, one)[[0, -1]].mean()) for one in plan.scene.containers if one.name == event.other)
    return next(pockets, None) or next(mouths, None)


def _shots_through(plan: Plan, legs: list[Leg], target: complex, stops: bool, direction: complex | None) -> list[Shot]:
    """Worked backward from the target, for each choice of the surfaces to rebound from."""
    choices = []
    for leg in legs:
        surfaces = filter(leg.layer.collides, surfaces_of(plan))
        choices.append(list(permutations(surfaces, min(leg.rebounds, MOST_REBOUNDS))))
    velocities = (_backward(plan, legs, rebounds, target, stops) for rebounds in product(*choices))
    found = sorted(filter(None, velocities), key=lambda one: abs(np.angle(one / direction) if direction else one))[:4]
    return [Shot(velocity * boost, aimed=True) for boost in (1, 1.35) for velocity in found]


def _backward(
    plan: Plan, legs: list[Leg], rebounds: tuple[tuple[Surface, ...], ...], target: complex, stops: bool
) -> complex | None:
    speed = 0.0 if stops else ARRIVAL_SPEED * tempo_of(plan)
    leaving = None
    for number in reversed(range(len(legs))):
        layer = legs[number].layer
        collider = collider_of(plan, layer)
        centre = _centre(plan, layer)
        image = target
        kept = 1.0
        for surface in reversed(rebounds[number]):
            image, restitution = _mirror_image(plan, layer, surface, image)
            kept *= (1 + restitution) / 2
        if not (distance := abs(image - centre)):
            return None
        heading = (image - centre) / distance
        if leaving is not None:
            # Only the part of its speed along the line of centres is passed on.
            cut = 0.8 if rebounds[number] else float(dot(heading, leaving))
            if cut < THINNEST_CUT:
                return None
            speed /= cut * _transfer(plan, layer, legs[number + 1].layer)
        speed = _speed_to_cover(plan, layer, distance, speed) / kept
        leaving = heading
        if number:
            striker = collider_of(plan, legs[number - 1].layer)
            target = centre - heading * (collider.breadth(heading) + striker.breadth(heading)) / 2
    return speed * (leaving or 1)


def _mirror_image(plan: Plan, layer: Layer, surface: Surface, target: complex) -> tuple[complex, float]:
    """Where to head for in order to reach `target` off a surface, and the rebound's restitution."""
    collider = collider_of(plan, layer)
    start, end = ends_of(plan, surface)
    normal = 1j * np.exp(1j * np.angle(end - start))
    normal *= np.sign(dot(normal, collider.centre - start)) or 1
    kept = max((surface.restitution * layer.material.restitution) ** 0.5, 0.1)
    gap = dot(normal, target - start) - collider.breadth(normal) / 2
    return complex(target - normal * gap * (1 + 1 / kept)), kept


def _transfer(plan: Plan, striker: Layer, struck: Layer) -> float:
    """The share of a striker's speed that a full hit gives."""
    mine, theirs = (layer.mass or collider_of(plan, layer).area for layer in (striker, struck))
    share = 0.5 if (striker.mass is None) != (struck.mass is None) else mine / (mine + theirs)
    return (1 + (striker.material.restitution * struck.material.restitution) ** 0.5) * share


def _speed_to_cover(plan: Plan, layer: Layer, distance: float, arriving: float) -> float:
    """Under the ground's friction and drag, integrated backward."""
    slowing = plan.scene.slowing if layer.slowing is None else layer.slowing
    speed = arriving
    for _ in range(steps := 24):
        speed = math.sqrt(speed**2 + 2 * slowing * distance / steps) + plan.scene.drag * distance / steps
    return max(speed, distance / (0.6 * plan.seconds))


def _open_sides(plan: Plan, layer: Layer) -> list[int]:
    """Left and right, the one on which its surface ends sooner first."""
    x = layer.start.x
    base = collider_of(plan, layer).base
    under = [one for one in plan.scene.surfaces if layer.collides(one) and abs(one.start[1] - base) < 3 * TOUCH]
    ends = [end[0] - x for one in under for end in (one.start, one.end) if 0 < end[0] < 1]
    first = int(np.sign(min(ends, key=abs, default=0.5 - x))) or 1
    return [first, -first]


def _rolling(plan: Plan, layer: Layer, speed: float) -> Shot:
    radius = collider_of(plan, layer).radius
    return Shot(complex(speed), math.degrees(speed / radius) if radius else 0.0)


def _throws(plan: Plan, leg: Leg, path: complex) -> list[Shot]:
    """From flat to steep. One that must bounce first lands short."""
    gravity = usual_gravity(plan) or 1.0
    shots = []
    for share in (0.6, 0.4) if leg.rebounds else (1,):
        for slope in (1.2, 2.0, 0.6, 3.2):
            flight = math.sqrt(2 * max(slope * abs(path.real) * share - path.imag, abs(path.imag), 0.05) / gravity)
            velocity = complex(share * path.real, path.imag) / flight - 0.5j * gravity * flight
            shots.append(Shot(velocity, aimed=True))
    return shots


def _tippings(plan: Plan, layer: Layer, events: list[Event], direction: complex | None) -> list[Shot]:
    """Set turning about its leading foot, harder and harder."""
    collider = collider_of(plan, layer)
    others = (_centre(plan, plan.layer(one.other)) for one in events if one.other in set(plan.names) - {layer.name})
    side = (direction or next(others, plan.aspect / 2) - collider.centre).real or 1
    velocity, spin = tipping_spin(plan, collider, np.sign(side), collider.reach / 2)
    return [Shot(boost * velocity, boost * spin) for boost in 1.25 ** np.arange(9)]
