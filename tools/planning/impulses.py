"""What an arrow sets off: a collision with what lies in its path, a topple, or a fall over an edge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..motion.arrow_paths import path_of, through
from ..motion.curves import as_complex, distances
from ..motion.laws.travel import eased_schedule
from ..motion.physics.colliders import TOUCH, Collider, collider_of, penetration, supporters
from ..motion.plan import Fitted, Layer, Plan, Simulated, tempo_of
from ..motion.segments import THROW_GRAVITY, fit_layer, usual_gravity
from ..motion.solver import solve
from ..motion.tracks import X, Y
from ..spec.scene import Footing, Ledge
from .contacts import GRAZE, LEVEL, PredictedContact, is_level, predict_contacts, runs_along, side_by_side, with_passing
from .sequencing import drawn_out, is_crowded, still_spreading
from .supports import with_floors

WIND_UP = 0.08
"""The share of the clip for which a striker waits, so that the scene is seen before it changes."""
BREAK = 1.4
"""How much harder a crowd is struck."""
GENTLER = (0.85, 0.7, 0.55)
SHOVE = 2.4
"""How many times as long a shove takes as a run-up."""
SLENDER = 2.2
"""An object that is this many times as tall as wide topples when it is struck."""
PLAIN_SHAPE = 0.8
"""The share of its hull that such an object fills. One with limbs is alive or on legs, and stays up."""
LIFTED = np.radians(12)
"""An arrow that climbs more steeply than this, and by over half the object's height, lifts it off."""
TIPPED = 25.0
"""Degrees."""


@dataclass(frozen=True)
class Impulse:
    """An arrow on a layer."""

    points: list[tuple[float, float]]
    plain: bool
    """Whether it names no motion."""
    pace: float = 1.0
    hit: bool | None = None
    """Whether it strikes what is in its path. Left out, only what it is aimed at."""
    rolls: bool = False
    """Whether it names a roll, which keeps its timing but ends where its surface does."""
    thrown: bool = False
    """Whether it is a throw whose timing is left open."""
    misses: tuple[str, ...] = ()
    """What lies in its path at first, but will have gone."""


def with_impulses(plan: Plan, impulses: dict[str, Impulse], footings: Mapping[str, Footing]) -> Plan:
    """Let go of each layer where it strikes something or leaves its surface, and give the bodies floors."""
    hits = {name: impulse.hit for name, impulse in impulses.items()}
    untimed = [name for name, impulse in impulses.items() if impulse.plain and impulse.pace == 1]
    result = _kept_in_view(with_passing(plan, hits), impulses, footings, untimed)
    free = [name for name in untimed if result.layer(name).motion != plan.layer(name).motion]
    return drawn_out(result, free) if plan.scene.gravity is None else result


def _kept_in_view(
    plan: Plan, impulses: dict[str, Impulse], footings: Mapping[str, Footing], untimed: list[str]
) -> Plan:
    """A collision that sends a body out at the side is made gentler, if that moves the same bodies."""
    usual = _played_out(plan, impulses, footings)
    if not (untimed and plan.scene.view == "side" and any(layer.loose for layer in usual.layers)):
        return usual
    moved, lost = _moved_and_lost(usual)
    for pace in GENTLER if lost else ():
        gentler = _played_out(plan, impulses | {name: replace(impulses[name], pace=pace) for name in untimed}, footings)
        if _moved_and_lost(gentler) == (moved, set()):
            return gentler
    return usual


def _moved_and_lost(plan: Plan) -> tuple[set[str], set[str]]:
    """The loose bodies that move, and those of them that end beside the frame."""
    solution = solve(plan)
    moved = {layer.name for layer in plan.layers if layer.loose and solution.moves(layer.name)}
    ends = solution.at(plan.seconds)
    return moved, {name for name in moved if not 0 < ends[name][0, X] < 1 and ends[name][0, Y] < 1}


def _played_out(plan: Plan, impulses: dict[str, Impulse], footings: Mapping[str, Footing]) -> Plan:
    result = _let_go(plan, impulses, footings)
    if not any(result.layer(name).free_from < np.inf for name in impulses):
        return result
    solution = solve(result)
    # What an arrow was to strike, another may have knocked away. It then goes on.
    struck = {contact.name for contact in solution.contacts if contact.other}
    missed = [name for name in impulses if name not in struck and result.layer(name).free_from < np.inf]
    for name in sorted(missed, key=lambda name: result.layer(name).free_from):
        if hit := _first_hit(result, name, impulses[name].misses):
            impulse = replace(impulses[name], misses=(*impulses[name].misses, hit.other))
            return _played_out(plan, impulses | {name: impulse}, footings)
    # A long row of dominoes outlasts the clip unless it falls faster.
    topples = any(isinstance(result.layer(name).motion, Simulated) for name in impulses)
    if topples and plan.scene.gravity is None and not any(layer.falls for layer in plan.layers):
        for factor in (2, 4, 8, 16):
            if not still_spreading(solution):
                break
            result = _let_go(plan.with_scene(gravity=round(factor * usual_gravity(plan), 3)), impulses, footings)
            solution = solve(result)
    return result


def _let_go(plan: Plan, impulses: dict[str, Impulse], footings: Mapping[str, Footing]) -> Plan:
    colliders = {layer.name: collider_of(plan, layer) for layer in plan.layers if layer.solid}
    motions = {}
    strikers = {}
    corners = {}
    for name, impulse in impulses.items():
        if name not in colliders:
            continue
        layer = plan.layer(name)
        hit = _first_hit(plan, name, impulse.misses)
        path = path_of(layer.start, impulse.points, plan.aspect)
        stands = impulse.plain and plan.scene.view == "side"
        is_borne = stands or (impulse.rolls and plan.scene.view == "side")
        others = [other for other in plan.layers if other is not layer and layer.collides(other)]
        met = {other.name: colliders[other.name] for other in others}
        below = [colliders[other] for other in supporters(name, colliders) if other in met] if is_borne else []
        # A body that is driven on through others would crush them against any that cannot give way.
        all_yield = all(other.loose for other in others)
        may_fall = is_borne and ((not hit and is_level(path[:2])) if below else (not hit or all_yield))
        edge = edge_ahead(plan, layer, path, below, footings[name].start) if may_fall else None
        if edge is not None and impulse.rolls and not hit:
            motions[name] = _rolled_off(plan, layer, edge)
        elif edge is not None and stands:
            cramped = not below and not plan.scene.surfaces and is_cramped(plan, layer, edge)
            motions[name] = over_the_edge(plan, layer, edge, impulse.pace, cramped)
            corners |= {name: edge} if cramped else {}
        elif stands and topples(plan, layer, list(met.values()), path):
            side = np.sign((path[-1] - path[0]).real)
            velocity, spin = tipping_spin(plan, colliders[name], side, distances(path)[-1], impulse.pace)
            start = layer.start.replace(t=round(WIND_UP * plan.seconds, 4))
            motions[name] = Simulated(state=start, velocity=(velocity.real, velocity.imag), spin=spin)
        elif stands and hit and all_yield and _stands_by(path, colliders[name], colliders[hit.other], below):
            motions[name] = _shove(plan, layer, path, impulse.pace, let_go=bool(below))
        elif hit:
            strikers[name] = hit.other
            # Two objects on arrows meet only because of their timing, which must then stay.
            if impulse.plain and hit.other not in impulses:
                motions[name] = _run_up(plan, layer, path, impulse.pace * (BREAK if is_crowded(plan) else 1))
            elif impulse.thrown and hit.other not in impulses and plan.scene.gravity is None:
                motions[name] = _thrown_briskly(plan, layer, impulse.pace)
    plan = plan.with_motions(motions)
    releases = {}
    for name in strikers:
        motion = plan.layer(name).motion
        hit = _first_hit(plan, name, impulses[name].misses)
        if hit and isinstance(motion, Fitted) and motion.primitives != ["hold"]:
            releases[name] = motion.replace(release=max(hit.t, motion.states[0].t))
    plan = with_floors(plan.with_motions(releases), footings, {name: strikers[name] for name in releases})
    for name, edge in corners.items():
        plan = cut_back(plan, plan.layer(name), edge)
    return plan


def _thrown_briskly(plan: Plan, layer: Layer, pace: float) -> Fitted:
    """The same arc in less time. The scene takes its gravity from the throw, and all that is hit would float."""
    motion = layer.motion
    assert isinstance(motion, Fitted)
    gravity = fit_layer(plan, layer, None).parameters.get("gravity", 0)
    share = np.sqrt(gravity / (THROW_GRAVITY * usual_gravity(plan))) / pace
    if not 0.2 < share < 1:
        return motion
    start = motion.states[0].t
    return motion.replace(states=[one.replace(t=round(start + (one.t - start) * share, 4)) for one in motion.states])


def _first_hit(plan: Plan, name: str, misses: tuple[str, ...]) -> PredictedContact | None:
    return next(iter(predict_contacts(plan, name, misses)), None)


def _stands_by(path: np.ndarray, collider: Collider, struck: Collider, below: list[Collider]) -> bool:
    """Whether an object that cannot roll is in one pile or on one ground with what it hits, not flying at it."""
    beside = side_by_side(collider, struck) or collider.base > struck.base - 0.5 * collider.breadth(1j)
    return not collider.radius and runs_along(path, collider, struck) and (bool(below) or beside)


def topples(plan: Plan, layer: Layer, others: list[Collider], path: np.ndarray) -> bool:
    """Whether a slender object is pushed sideways at something that it would reach, sliding or falling."""
    collider = collider_of(plan, layer)
    across = (path[-1] - path[0]).real
    height = collider.breadth(1j)
    if abs(Collider(0j, as_complex(np.array(layer.outline))).area) < PLAIN_SHAPE * collider.area:
        return False
    climbs = path[0].imag - np.imag(path).min() > np.tan(LEVEL) * abs(across)
    if height < SLENDER * collider.breadth(1) or climbs or abs(across) < (path[-1] - path[0]).imag or not across:
        return False
    corners = np.real(collider.corners) * height / collider.breadth(1) + 1j * np.imag(collider.corners)
    fallen = Collider(collider.centre + np.sign(across) * height / 2, corners)
    beside = [other for other in others if abs(other.base - collider.base) < height / 4]
    return any(penetration(fallen, other)[0] > GRAZE for other in beside)


def tipping_spin(plan: Plan, collider: Collider, side: float, push: float, pace: float = 1) -> tuple[complex, float]:
    """A turn about its leading foot: always enough to go over, and harder for a longer `push`. Velocity, and spin."""
    height = collider.breadth(1j)
    foot = np.real(collider.foot.points)
    arm = collider.centre - complex(foot.max() if side > 0 else foot.min(), collider.base)
    just_over = np.sqrt(1.5 * usual_gravity(plan) * (abs(arm) + arm.imag)) / abs(arm)
    extra = np.sqrt(usual_gravity(plan) / height) * (0.2 + 0.35 * np.tanh(push / height / 2)) * pace
    spin = side * (1.3 * just_over + extra)
    velocity = 1j * spin * arm
    return complex(round(velocity.real, 4), round(velocity.imag, 4)), round(float(np.degrees(spin)), 2)


def _speed(plan: Plan, path: np.ndarray, pace: float) -> float:
    """Harder for a longer arrow, but never so fast that the run-up is lost between frames."""
    return float(0.7 + 1.9 * np.tanh(0.85 * distances(path)[-1])) * tempo_of(plan) * pace


def _run_up(plan: Plan, layer: Layer, path: np.ndarray, pace: float) -> Fitted:
    """Along the arrow at a steady speed."""
    times = WIND_UP * plan.seconds + distances(path) / _speed(plan, path, pace)
    return through(layer.start, path, "linear" if len(path) == 2 else "path", (times, {}), plan.aspect)


def _shove(plan: Plan, layer: Layer, path: np.ndarray, pace: float, let_go: bool) -> Fitted:
    """Friction would swallow a blow on what stands, so it is driven on to the head. In a pile, it is let go."""
    path = np.array([path[0], complex(path[-1].real, path[0].imag)])
    times, easing = eased_schedule(path, SHOVE * distances(path)[-1] / _speed(plan, path, pace), 0, 0.5)
    motion = through(layer.start, path, "linear", (WIND_UP * plan.seconds + times, easing), plan.aspect)
    return motion.replace(release=motion.states[-1].t if let_go else None)


def edge_ahead(plan: Plan, layer: Layer, path: np.ndarray, below: list[Collider], ledge: Ledge) -> float | None:
    """The x at which a path leaves the colliders `below` an object, or with none, its surface."""
    collider = collider_of(plan, layer)
    across = (path[-1] - path[0]).real
    if not across or path[0].imag - np.imag(path).min() > max(0.5 * collider.breadth(1j), np.tan(LIFTED) * abs(across)):
        return None
    given = [
        (one.start[0], one.end[0])
        for one in plan.scene.surfaces
        if layer.collides(one) and max(abs(one.start[1] - collider.base), abs(one.end[1] - collider.base)) < 2 * TOUCH
    ]
    if below:
        ends = np.concatenate([np.real(one.points) for one in below])
    else:
        ends = np.array(given[0] if given else ledge.ends) * plan.aspect
    edge = float(ends.max() if across > 0 else ends.min())
    # The tail is seldom right on the centre, so a near miss counts.
    return edge if 0 < (edge - path[0].real) * np.sign(across) < abs(across) + 0.15 * collider.breadth(1) else None


def is_cramped(plan: Plan, layer: Layer, edge: float) -> bool:
    """Whether an object that tumbled outward from this edge would fall outside the frame."""
    collider = collider_of(plan, layer)
    return not plan.camera and (plan.aspect - edge if edge > collider.centre.real else edge) < 2.5 * collider.reach


def over_the_edge(plan: Plan, layer: Layer, edge: float, pace: float, cramped: bool) -> Fitted:
    """Pushed along, with whatever is in its path, until it overbalances.

    With no room beside the edge it is tipped off the front corner instead, to fall straight down where it is seen.
    """
    collider = collider_of(plan, layer)
    side = np.sign(edge - collider.centre.real)
    width = collider.breadth(1)
    start = plan.point(layer.start.x, layer.start.y)
    reach = abs(edge - start.real)
    stops = [0, max(reach - 0.2 * width, reach / 2), reach] if cramped else [0, reach + 0.3 * width]
    path = start + side * np.array(stops)
    seconds = min((0.9 + 2.5 * reach) / tempo_of(plan) / pace, 0.6 * plan.seconds)
    motion = through(layer.start, path, "linear", eased_schedule(path, seconds, 0.25, 0.4), plan.aspect)
    if cramped:
        motion.states[-1].r += float(side) * TIPPED
        return motion.replace(release=motion.states[-1].t)
    overbalanced = np.insert(path, 1, start + side * (reach + 0.12 * width))
    return motion.replace(release=round(float(eased_schedule(overbalanced, seconds, 0.25, 0.4)[0][1]), 4))


def _rolled_off(plan: Plan, layer: Layer, edge: float) -> Fitted:
    """Its own motion, until its centre is past the edge."""
    motion = layer.motion
    assert isinstance(motion, Fitted)
    times = np.linspace(motion.states[0].t, min(motion.states[-1].t, layer.free_from), 200)
    beyond = solve(plan.replace(layers=[layer])).at(times)[layer.name][:, X] * plan.aspect - edge
    past = times[beyond * beyond[0] < 0]
    return motion.replace(release=round(float(past[0]), 4)) if len(past) else motion


def cut_back(plan: Plan, layer: Layer, edge: float) -> Plan:
    """With the ledge ended early enough for an object that is tipped off its corner to drop past it."""
    collider = collider_of(plan, layer)
    end, inward = ("end", -1) if edge > collider.centre.real else ("start", 1)
    surfaces = [
        one.replace(**{end: (round((edge + inward * collider.reach) / plan.aspect, 4), one.start[1])})
        if one.under and abs(getattr(one, end)[0] * plan.aspect - edge) < TOUCH
        else one
        for one in plan.scene.surfaces
    ]
    return plan.with_scene(surfaces=surfaces)
