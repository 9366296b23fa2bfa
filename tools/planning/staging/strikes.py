"""Arrows that have consequences: a strike on what lies in the way, or a push over an edge."""

from dataclasses import dataclass, replace

import numpy as np

from ...motion.along_arrow import through, way_of
from ...motion.curves import as_complex, distances
from ...motion.laws.travel import eased_schedule
from ...motion.physics.forms import Form, form_of, overlap, supporters
from ...motion.plan import Fitted, Layer, Plan, Simulated
from ...motion.solving import solve, tempo_of, usual_gravity
from .edges import cut_back, edge_ahead, is_cramped, over_the_edge
from .floors import LedgeFinder, with_floors
from .meetings import GRAZE, LEVEL, Meeting, is_level, meetings_of, runs_along, side_by_side, with_passing
from .pacing import drawn_out, is_crowded, still_spreading

WIND_UP = 0.08
"""The share of the clip for which a striker waits, so that the scene is seen before it changes."""
BREAK = 1.4
"""How much harder a crowd is struck."""
SHOVE = 2.4
"""How many times as long a shove takes as a run-up."""
SLENDER = 2.2
"""A thing that is this many times as tall as wide topples when it is struck."""
PLAIN_SHAPE = 0.8
"""The share of its hull that such a thing fills. One with limbs is alive or on legs, and stays up."""


@dataclass(frozen=True)
class Order:
    """An arrow on a layer."""

    points: list[tuple[float, float]]
    plain: bool
    """Whether it names no motion."""
    pace: float = 1.0
    hit: bool | None = None
    """Whether it strikes what is in its way. Left out, only what it is aimed at."""
    misses: tuple[str, ...] = ()
    """What lies in its way at first, but will have gone."""


def with_consequences(plan: Plan, orders: dict[str, Order], ledges: LedgeFinder) -> Plan:
    """Let go of each ordered layer where it strikes something or leaves its surface, and give the bodies floors."""
    result = _played_out(with_passing(plan, {name: order.hit for name, order in orders.items()}), orders, ledges)
    free = [
        name for name, order in orders.items() if order.plain and result.layer(name).motion != plan.layer(name).motion
    ]
    free = [name for name in free if orders[name].pace == 1]
    return drawn_out(result, free) if plan.scene.gravity is None else result


def _played_out(plan: Plan, orders: dict[str, Order], ledges: LedgeFinder) -> Plan:
    result = _let_go(plan, orders, ledges)
    if not any(result.layer(name).free_from < np.inf for name in orders):
        return result
    solution = solve(result)
    # What an arrow was to strike, another may have knocked away. It then goes on.
    struck = {contact.name for contact in solution.contacts if contact.other}
    missed = [name for name in orders if name not in struck and result.layer(name).free_from < np.inf]
    for name in sorted(missed, key=lambda name: result.layer(name).free_from):
        if hit := _first_hit(result, name, orders[name].misses):
            order = replace(orders[name], misses=(*orders[name].misses, hit.other))
            return _played_out(plan, orders | {name: order}, ledges)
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
        met = {other.name: forms[other.name] for other in plan.layers if other is not layer and layer.collides(other)}
        below = [forms[other] for other in supporters(name, forms) if other in met] if stands else []
        # A body that is driven on through others would crush them against any that cannot give way.
        all_yield = all(other.loose or not layer.collides(other) for other in plan.layers if other is not layer)
        may_fall = stands and ((not hit and is_level(way[:2])) if below else (not hit or all_yield))
        if may_fall and (edge := edge_ahead(plan, layer, way, below, ledges)) is not None:
            cramped = not below and not plan.scene.surfaces and is_cramped(plan, layer, edge)
            motions[name] = over_the_edge(plan, layer, edge, order.pace, cramped)
            corners |= {name: edge} if cramped else {}
        elif stands and topples(plan, layer, list(met.values()), way):
            motions[name] = _toppled(plan, layer, forms[name], way, order.pace)
        elif stands and hit and all_yield and _stands_by(way, forms[name], forms[hit.other], below):
            motions[name] = _shove(plan, layer, way, order.pace, let_go=bool(below))
        elif hit:
            strikers[name] = hit.other
            # Two things on arrows meet only because of their timing, which must then stay.
            if order.plain and hit.other not in orders:
                motions[name] = _run_up(plan, layer, way, order.pace * (BREAK if is_crowded(plan) else 1))
    plan, releases = plan.with_motions(motions), {}
    for name in strikers:
        motion, hit = plan.layer(name).motion, _first_hit(plan, name, orders[name].misses)
        if hit and isinstance(motion, Fitted) and motion.primitives != ["hold"]:
            releases[name] = motion.model_copy(update={"release": max(hit.t, motion.states[0].t)})
    plan = with_floors(plan.with_motions(releases), ledges, {name: strikers[name] for name in releases})
    for name, edge in corners.items():
        plan = cut_back(plan, plan.layer(name), edge)
    return plan


def _first_hit(plan: Plan, name: str, misses: tuple[str, ...]) -> Meeting | None:
    return next(iter(meetings_of(plan, name, misses)), None)


def _stands_by(way: np.ndarray, form: Form, struck: Form, below: list[Form]) -> bool:
    """Whether a thing that cannot roll is in the same pile or on the same ground as what it hits, not flying at it."""
    beside = side_by_side(form, struck) or form.base > struck.base - 0.5 * form.breadth(1j)
    return not form.radius and runs_along(way, form, struck) and (bool(below) or beside)


def topples(plan: Plan, layer: Layer, others: list[Form], way: np.ndarray) -> bool:
    """Whether a slender thing is pushed sideways at something that it would reach, sliding or falling."""
    form, across = form_of(plan, layer), (way[-1] - way[0]).real
    height = form.breadth(1j)
    if abs(Form(0j, as_complex(np.array(layer.outline))).area) < PLAIN_SHAPE * form.area:
        return False
    climbs = way[0].imag - np.imag(way).min() > np.tan(LEVEL) * abs(across)
    if height < SLENDER * form.breadth(1) or climbs or abs(across) < (way[-1] - way[0]).imag or not across:
        return False
    fallen = Form(
        form.centre + np.sign(across) * height / 2,
        np.real(form.corners) * height / form.breadth(1) + 1j * np.imag(form.corners),
    )
    return any(overlap(fallen, other)[0] > GRAZE and abs(other.base - form.base) < height / 4 for other in others)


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


def _shove(plan: Plan, layer: Layer, way: np.ndarray, pace: float, let_go: bool) -> Fitted:
    """Friction would swallow a blow on a thing that stands, so it is driven on to the head. In a pile, it is let go."""
    way = np.array([way[0], complex(way[-1].real, way[0].imag)])
    times, easing = eased_schedule(way, SHOVE * distances(way)[-1] / _speed(plan, way, pace), 0, 0.5)
    motion = through(layer.start, way, "linear", (WIND_UP * plan.seconds + times, easing), plan.aspect)
    return motion.model_copy(update={"release": motion.states[-1].t if let_go else None})
