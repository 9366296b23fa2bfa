"""Arrows that have consequences: a strike on what lies in the way, or a push over an edge."""

from dataclasses import dataclass, replace

import numpy as np

from ...motion.along_arrow import through, way_of
from ...motion.curves import distances
from ...motion.physics.forms import TOUCH, Form, form_of, overlap, supporters
from ...motion.plan import Fitted, Layer, Plan, Simulated
from ...motion.solving import solve, tempo_of, usual_gravity
from ...motion.tracks import OPACITY, centres
from .edges import cut_back, edge_ahead, is_cramped, over_the_edge
from .floors import LedgeFinder, with_floors
from .pacing import is_crowded, still_spreading

GRAZE = 0.006
"""In frame heights. An arrow that brings a thing no deeper into another than this passes it by."""
WIND_UP = 0.08
"""The share of the clip for which a striker waits, so that the scene is seen before it changes."""
BREAK = 1.4
"""How much harder a crowd is struck."""
SLENDER = 2.2
"""A thing that is this many times as tall as wide topples when it is struck."""
LEVEL = np.radians(25)
"""An arrow that is flatter than this runs along the surface."""


@dataclass(frozen=True)
class Order:
    """An arrow on a layer."""

    points: list[tuple[float, float]]
    plain: bool
    """Whether it names no motion."""
    pace: float = 1.0
    misses: tuple[str, ...] = ()
    """What lies in its way at first, but will have gone."""


def with_consequences(plan: Plan, orders: dict[str, Order], ledges: LedgeFinder) -> Plan:
    """Let go of each ordered layer where it strikes something or leaves its surface, and give the bodies floors."""
    result = _let_go(plan, orders, ledges)
    if not any(result.layer(name).free_from < np.inf for name in orders):
        return result
    solution = solve(result)
    # What an arrow was to strike, another may have knocked away. It then goes on.
    struck = {contact.name for contact in solution.contacts if contact.other}
    missed = [name for name in orders if name not in struck and result.layer(name).free_from < np.inf]
    for name in sorted(missed, key=lambda name: result.layer(name).free_from):
        if hit := _first_hit(result, name, orders[name].misses):
            order = replace(orders[name], misses=(*orders[name].misses, hit[1]))
            return with_consequences(plan, orders | {name: order}, ledges)
    # A long row of dominoes outlasts the clip unless it falls faster.
    topples = any(isinstance(result.layer(name).motion, Simulated) for name in orders)
    if topples and plan.scene.gravity is None and not any(layer.falls for layer in plan.layers):
        for factor in (2, 4, 8, 16):
            if not still_spreading(solution):
                break
            result = _let_go(plan.with_scene(gravity=round(factor * usual_gravity(plan), 3)), orders, ledges)
            solution = solve(result)
    return result


def _let_go(plan: Plan, orders: dict[str, Order], ledges: LedgeFinder) -> Plan:
    forms = {layer.name: form_of(plan, layer) for layer in plan.layers if layer.solid}
    motions, strikers, corners = {}, {}, {}
    for name, order in orders.items():
        layer, hit = plan.layer(name), _first_hit(plan, name, order.misses)
        way, stands = way_of(layer.start, order.points, plan.aspect), order.plain and plan.scene.view == "side"
        if name not in forms:
            continue
        below = [forms[other] for other in supporters(name, forms)] if stands else []
        # A body that is driven on through others would crush them against any that cannot give way.
        all_yield = all(other.loose or not layer.collides(other) for other in plan.layers if other is not layer)
        may_fall = stands and ((not hit and _level(way[:2])) if below else (not hit or all_yield))
        if may_fall and (edge := edge_ahead(plan, layer, way, below, ledges)) is not None:
            cramped = not below and not plan.scene.surfaces and is_cramped(plan, layer, edge)
            motions[name] = over_the_edge(plan, layer, edge, order.pace, cramped)
            corners |= {name: edge} if cramped else {}
        elif stands and _topples(name, forms, way):
            motions[name] = _toppled(plan, layer, forms[name], way, order.pace)
        elif stands and hit and all_yield and _level(way) and _stands_by(forms[name], forms[hit[1]], below):
            motions[name] = _shove(plan, layer, way, order.pace)
        elif hit:
            strikers[name] = hit[1]
            # Two things on arrows meet only because of their timing, which must then stay.
            if order.plain and hit[1] not in orders:
                motions[name] = _run_up(plan, layer, way, order.pace * (BREAK if is_crowded(plan) else 1))
    plan, releases = plan.with_motions(motions), {}
    for name in strikers:
        motion, hit = plan.layer(name).motion, _first_hit(plan, name, orders[name].misses)
        if hit and isinstance(motion, Fitted) and motion.primitives != ["hold"]:
            releases[name] = motion.model_copy(update={"release": max(hit[0], motion.states[0].t)})
    plan = with_floors(plan.with_motions(releases), ledges, {name: strikers[name] for name in releases})
    for name, edge in corners.items():
        plan = cut_back(plan, plan.layer(name), edge)
    return plan


def _first_hit(plan: Plan, name: str, misses: tuple[str, ...]) -> tuple[float, str] | None:
    """The last moment before a layer, as planned, runs into another; and that other."""
    layer, times = plan.layer(name), np.linspace(0, plan.seconds, 601)
    others = [other for other in plan.layers if other.name not in (name, *misses) and layer.collides(other)]
    rows, hits = solve(plan, contacts=False).at(times) if others else {}, []
    for other in others:
        mine, theirs = rows[name], rows[other.name]
        a, b = form_of(plan, layer), form_of(plan, other)
        apart = centres(theirs, plan.aspect) - centres(mine, plan.aspect)
        near = (np.abs(apart) < a.reach + b.reach + TOUCH) & (mine[:, OPACITY] * theirs[:, OPACITY] > 0)
        # A thing that slides along what it rests on, or carries, does not strike it.
        at_first, normal = overlap(a, b)
        stacked = plan.scene.view == "side" and at_first > -TOUCH and abs(normal.imag) > 0.7
        at_first, touched = max(at_first, 0) + TOUCH * stacked, None
        for n in np.flatnonzero(near & np.r_[False, np.diff(apart) != 0]):
            depth = overlap(form_of(plan, layer, mine[n]), form_of(plan, other, theirs[n]))[0] - at_first
            touched = None if depth <= 0 else touched or n
            if touched and depth > GRAZE:
                hits.append((round(float(times[max(touched - 2, 0)]), 4), other.name))
                break
    return min(hits, default=None)


def _level(way: np.ndarray) -> bool:
    steps = np.diff(way)
    return bool((np.abs(np.imag(steps)) <= np.tan(LEVEL) * np.abs(np.real(steps))).all())


def _stands_by(form: Form, struck: Form, below: list[Form]) -> bool:
    """Whether a thing that cannot roll is in the same pile or on the same ground as what it hits, not flying at it."""
    return not form.radius and (bool(below) or form.base > struck.base - 0.5 * form.breadth(1j))


def _topples(name: str, forms: dict[str, Form], way: np.ndarray) -> bool:
    """Whether a slender thing is pushed sideways at something that it would reach, sliding or falling."""
    form, across = forms[name], (way[-1] - way[0]).real
    height = form.breadth(1j)
    climbs = way[0].imag - np.imag(way).min() > np.tan(LEVEL) * abs(across)
    if height < SLENDER * form.breadth(1) or climbs or abs(across) < (way[-1] - way[0]).imag or not across:
        return False
    fallen = Form(
        form.centre + np.sign(across) * height / 2,
        np.real(form.corners) * height / form.breadth(1) + 1j * np.imag(form.corners),
    )
    return any(
        overlap(fallen, other)[0] > GRAZE and abs(other.base - form.base) < height / 4
        for key, other in forms.items()
        if key != name
    )


def _toppled(plan: Plan, layer: Layer, form: Form, way: np.ndarray, pace: float) -> Simulated:
    """Set turning about its leading foot: always enough to go over, and harder for a longer arrow."""
    side, height = np.sign((way[-1] - way[0]).real), form.breadth(1j)
    arm = form.centre - complex(form.centre.real + side * form.breadth(1) / 2, form.base)
    just_over = np.sqrt(1.5 * usual_gravity(plan) * (abs(arm) + arm.imag)) / abs(arm)
    extra = np.sqrt(usual_gravity(plan) / height) * (0.2 + 0.35 * np.tanh(distances(way)[-1] / height / 2)) * pace
    spin = side * (1.3 * just_over + extra)
    velocity = 1j * spin * arm
    return Simulated(
        state=layer.start.model_copy(update={"t": round(WIND_UP * plan.seconds, 4)}),
        velocity=(round(velocity.real, 4), round(velocity.imag, 4)),
        spin=round(float(np.degrees(spin)), 2),
    )


def _speed(plan: Plan, way: np.ndarray, pace: float) -> float:
    """Harder for a longer arrow, but never so fast that the run-up is lost between frames."""
    return float(0.7 + 1.9 * np.tanh(0.85 * distances(way)[-1])) * tempo_of(plan) * pace


def _run_up(plan: Plan, layer: Layer, way: np.ndarray, pace: float) -> Fitted:
    """Along the arrow at a steady speed."""
    times = WIND_UP * plan.seconds + distances(way) / _speed(plan, way, pace)
    return through(layer.start, way, "linear" if len(way) == 2 else "path", (times, {}), plan.aspect)


def _shove(plan: Plan, layer: Layer, way: np.ndarray, pace: float) -> Fitted:
    """Friction would swallow a blow on a thing that stands, so it is driven on to the head, and let go there."""
    motion = _run_up(plan, layer, np.array([way[0], complex(way[-1].real, way[0].imag)]), pace)
    return motion.model_copy(update={"release": motion.states[-1].t})
