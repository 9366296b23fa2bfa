"""The motion that an arrow asks for, where nothing is in its path."""

from itertools import pairwise

import numpy as np

from ..errors import InputError
from .base import Pair
from .curves import as_complex, distance_to_segment, extent_of, shares_of, simplified
from .laws.fit import fit_law
from .laws.law import ARRIVAL, Schedule
from .laws.primitives import Parameters, primitive_named
from .plan import Fitted, State
from .tracks import centres

WOBBLE = 0.01
"""A drawn arrow's wobble that is smaller than this share of its extent is the hand's, and is not followed."""
LAW_WOBBLE = 0.08
CONTACT = 0.005
"""Seconds on the ground between two hops."""
FIRST_HOP = 0.8
"""The most of a bouncing object's way that its first hop may take."""


def path_of(start: State, arrow: list[Pair], aspect: float, wobble: float = WOBBLE) -> np.ndarray:
    """The points that an object's centre passes as the point under the arrow's tail follows it, in frame heights."""
    points = _moved_to(start, arrow, aspect)
    return simplified(points, wobble * extent_of(points))


def _moved_to(start: State, arrow: list[Pair], aspect: float) -> np.ndarray:
    return as_complex((np.array(arrow) - arrow[0] + (start.x, start.y)) * (aspect, 1))


def along_arrow(
    start: State,
    arrow: list[Pair],
    primitive: str | None,
    aspect: float,
    seconds: float,
    pace: float = 1.0,
    held: Parameters | None = None,
    at: list[float] | None = None,
) -> Fitted:
    """`at` is the time at each of the arrow's points, if the user gave it."""
    path = path_of(start, arrow, aspect)
    name = primitive or ("linear" if len(arrow if at else path) == 2 else "path")
    law = primitive_named(name)
    if name == "hold":
        first, *_, last = at or (start.t, seconds)
        return through(start, path[[0, 0]], name, (np.array([first, last]), {}), aspect)
    if not extent_of(path) and law.priors:
        raise InputError(f"An arrow with the motion {name} needs a length. Put its head where the object should go.")
    if at or not extent_of(path):
        timed = _on_time(start, arrow, name, aspect, at or [0, ARRIVAL * seconds], held or {})
        return _with_landings(timed if held else _with_apexes(timed, aspect))
    if law.priors and not law.grounded:
        # A hand cannot draw a law exactly, so only the arrow's landmarks are kept.
        path = path_of(start, arrow, aspect, LAW_WOBBLE)
        if name == "ballistic" and _landings(np.imag(path)):
            # Once it is known to hop, a lower hop is no wobble.
            path = path_of(start, arrow, aspect, LAW_WOBBLE / 2)
            return _with_landings(_hops(start, path, aspect, min(ARRIVAL / pace, 1) * seconds, held or {}))
        if not law.impacts and len(path) > 3 and name != "orbit":
            path = path[[0, distance_to_segment(path, path[0], path[-1]).argmax(), -1]]
        # A bounce that is drawn with no landing on the way finds its own hops, after any apex that was drawn.
        if law.impacts and path[0] != path[-1] and not _landings(np.imag(path)):
            path = _first_hop(path)
            held = {"rests": 1.0} | (held or {}) if len(path) > 2 else held
    times, parameters = law.schedule(path, seconds)
    if held and "period" in held and (len(path) == 2 or "period" in parameters):
        times = _in_step(times, parameters.get("period") or 2 * times[-1], held["period"], seconds)
    parameters |= held or {}
    if "period" not in parameters and times[-1] <= seconds:
        times = times * min(1 / pace, seconds / times[-1])
    if law.priors and len(path) > 2:
        times = fit_law(law, times, path, parameters, approximate=True).times
    return through(start, path, name, (times, parameters), aspect)


def _in_step(times: np.ndarray, usual: float, period: float, seconds: float) -> np.ndarray:
    """The times at which a law is in the same phases with another period. The last is as late as the clip allows."""
    cycles = times / usual
    cycles[-1] += max(np.floor(seconds / period - cycles[-1]), np.floor(cycles[-2] - cycles[-1]) + 1)
    return cycles * period


def _landings(y: np.ndarray) -> list[int]:
    """The inner points that lie below both of their neighbours."""
    return (1 + np.flatnonzero(y[1:-1] > np.maximum(y[:-2], y[2:]))).tolist()


def _first_hop(path: np.ndarray) -> np.ndarray:
    """Its ends, and any apex between them, which is moved back if the hop would leave no room for the others."""
    start, apex, end = path[[0, np.imag(path).argmin(), -1]]
    rise = (start - apex).imag
    fall = (end - apex).imag
    if min(rise, fall) < WOBBLE:
        return path[[0, -1]]
    way = (end - start).real
    furthest = FIRST_HOP / (1 + np.sqrt(fall / rise))
    share = np.clip((apex - start).real / (way or 1), furthest / 3, furthest)
    return np.array([start, complex(start.real + share * way, apex.imag), end])


def _hops(start: State, path: np.ndarray, aspect: float, seconds: float, held: Parameters) -> Fitted:
    """Through the path's apexes and landings. A rise or a fall takes the root of its height."""
    rises = np.diff(np.imag(path)) < 0
    path = path[np.r_[True, rises[:-1] != rises[1:], True]]
    times = np.r_[0, np.cumsum(np.sqrt(np.maximum(np.abs(np.diff(np.imag(path))), WOBBLE)))]
    return through(start, path, "ballistic", (times / times[-1] * seconds, held), aspect)


def _with_apexes(motion: Fitted, aspect: float) -> Fitted:
    """No parabola passes three points on a slope, so they are landings, with a hop between each two."""
    path = np.array([complex(state.x * aspect, state.y) for state in motion.states])
    way = path[-1] - path[0]
    is_a_slope = LAW_WOBBLE * abs(way.real) <= abs(way.imag) < 2 * abs(way.real)
    is_straight = is_a_slope and distance_to_segment(path, path[0], path[-1]).max() < 3 * WOBBLE * abs(way)
    if not (is_straight and motion.segments.count("ballistic") > 1):
        return motion
    states = [motion.states[0]]
    segments = []
    for (before, after), step, law in zip(pairwise(motion.states), np.diff(path), motion.segments, strict=True):
        if law == "ballistic":
            top = (before.y + after.y) / 2 - 0.6 * abs(step)
            states.append(before.replace(t=(before.t + after.t) / 2, x=(before.x + after.x) / 2, y=top))
            segments.append(law)
        states.append(after)
        segments.append(law)
    return motion.replace(states=states, primitives=segments)


def _with_landings(motion: Fitted) -> Fitted:
    """One parabola cannot turn upward or keep level, so a throw lands at such points and takes off again."""
    states = list(motion.states)
    segments = list(motion.segments)
    y = np.array([state.y for state in states])
    is_level = np.ptp(y) < LAW_WOBBLE * abs(states[-1].x - states[0].x)
    for n in reversed(range(1, len(y) - 1) if is_level else _landings(y)):
        if segments[n - 1] == segments[n] == "ballistic":
            stay = min(CONTACT, (states[n + 1].t - states[n].t) / 2)
            states.insert(n + 1, states[n].replace(t=round(states[n].t + stay, 4)))
            segments.insert(n, "hold")
    return motion.replace(states=states, primitives=segments) if len(states) > len(y) else motion


def _on_time(start: State, arrow: list[Pair], name: str, aspect: float, at: list[float], held: Parameters) -> Fitted:
    """Every point at its time, with no easing. At a repeated point it waits."""
    path = _moved_to(start, arrow, aspect)[: len(at)]
    law = primitive_named(name)
    if not law.priors:
        return through(start, path, name, (np.array(at), held), aspect)
    moves = np.diff(path) != 0
    parameters = law.schedule(path[np.r_[True, moves]], float(np.diff(at)[moves].sum()))[1] | held
    motion = through(start, path, name, (np.array(at), parameters), aspect)
    return motion if moves.all() else motion.replace(primitives=np.where(moves, name, "hold").tolist())


def with_end_pose(motion: Fitted, aspect: float, scale: float | None, turn: float | None) -> Fitted:
    """Growing and turning with the distance that it covers, or with time if it covers none."""
    path = centres(np.array([state.row() for state in motion.states]), aspect)
    shares = shares_of(path if extent_of(path) else np.array([state.t for state in motion.states]))
    states = [
        state.replace(s=round((scale or 1) ** share, 4), r=round((turn or 0) * share, 2))
        for state, share in zip(motion.states, shares.tolist(), strict=True)
    ]
    return motion.replace(states=states)


def scaled_about_tail(start: State, arrow: list[Pair], scales: np.ndarray) -> list[Pair]:
    """The arrow that the centre must follow for the point under the tail to keep to `arrow`, at these scales."""
    points = np.array(arrow) + np.outer(scales - 1, np.subtract((start.x, start.y), arrow[0]))
    return [(x, y) for x, y in points.tolist()]


def course_of(arrow: list[Pair], primitive: str | None, aspect: float, seconds: float) -> list[Pair]:
    """Where the point under an arrow's tail goes, as a few points: a law need not keep to the arrow."""
    if primitive is None or primitive_named(primitive).grounded or len(set(arrow)) == 1:
        return arrow
    motion = along_arrow(State(x=arrow[0][0], y=arrow[0][1]), arrow, primitive, aspect, seconds)
    times = np.array([one.t for one in motion.states])
    rows = np.array([one.row() for one in motion.states])
    fit = fit_law(primitive_named(primitive), times, centres(rows, aspect), motion.parameters)
    path = simplified(fit.path(np.linspace(0, times[-1], 80)), 0.03 * fit.extent)
    return [arrow[0], *((z.real / aspect, z.imag) for z in path[1:].tolist())]


def through(start: State, path: np.ndarray, primitive: str, schedule: Schedule, aspect: float) -> Fitted:
    """One primitive through a path's points, as `schedule` times them."""
    times, parameters = schedule
    states = [
        start.replace(t=round(float(t), 4), x=round(z.real / aspect, 5), y=round(z.imag, 5))
        for t, z in zip(times, path.tolist(), strict=True)
    ]
    return Fitted(states=states, primitives=[primitive], parameters={k: round(v, 5) for k, v in parameters.items()})
