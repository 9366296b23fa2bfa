"""Laws of motion (Eq. 5). Each takes key times and positions, and returns a path and the parameters it found."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import InputError

Path = Callable[[np.ndarray], np.ndarray]
Parameters = dict[str, float]
Law = Callable[[np.ndarray, np.ndarray, Parameters], tuple[Path, Parameters]]


@dataclass(frozen=True)
class Primitive:
    summary: str
    law: Law
    spins: bool = False
    """Whether the object turns with the distance it covers."""


def polyline(times: np.ndarray, points: np.ndarray) -> Path:
    return lambda t: np.stack([np.interp(t, times, column) for column in points.T], axis=-1)


def linear(times: np.ndarray, points: np.ndarray, held: Parameters) -> tuple[Path, Parameters]:
    ease, span = held.get("ease", 0.0), times[-1] - times[0]

    def eased(t: np.ndarray) -> np.ndarray:
        u = np.clip((t - times[0]) / span, 0, 1)
        return u + ease * (u * u * (3 - 2 * u) - u)

    line = polyline(eased(times), points)
    return lambda t: line(eased(t)), {"ease": ease}


def drifting(times: np.ndarray, points: np.ndarray, held: Parameters) -> tuple[Path, Parameters]:
    drag = held.get("drag", 2.0)

    def run(t: np.ndarray) -> np.ndarray:
        t = np.clip(t, times[0], times[-1]) - times[0]
        return t + np.expm1(-drag * t) / drag

    line = polyline(run(times), points)
    return lambda t: line(run(t)), {"drag": drag}


def roll(times: np.ndarray, points: np.ndarray, held: Parameters) -> tuple[Path, Parameters]:
    def run(t: np.ndarray) -> np.ndarray:
        return 1 - (1 - np.clip((t - times[0]) / (times[-1] - times[0]), 0, 1)) ** 2

    line = polyline(run(times), points)
    return lambda t: line(run(t)), {}


def ballistic(times: np.ndarray, points: np.ndarray, held: Parameters) -> tuple[Path, Parameters]:
    span, (across, down) = times[-1] - times[0], points[-1] - points[0]
    if len(times) > 2:
        fitted = 2 * np.polyfit(times, points[:, 1], 2)[0]
    else:
        fitted = max(2 * abs(down), 2 * abs(across)) / span**2
    gravity = held.get("gravity", float(fitted))

    def fall(t: np.ndarray) -> np.ndarray:
        return np.outer(gravity / 2 * (np.clip(t, times[0], times[-1]) - times[0]) ** 2, [0, 1])

    line = polyline(times, points - fall(times))
    return lambda t: line(t) + fall(t), {"gravity": gravity}


def bounce(times: np.ndarray, points: np.ndarray, held: Parameters) -> tuple[Path, Parameters]:
    """Dropped from the first state onto the level of the lowest one."""
    restitution, floor, span = held.get("restitution", 0.72), points[:, 1].max(), times[-1] - times[0]
    height = floor - points[0, 1]
    if height <= 0:
        raise InputError("A bounce needs a later state that is lower than the first. Add one on the floor.")
    contact = times[points[:, 1].argmax()] - times[0]
    drop = contact if contact < span else span * (1 - restitution) / (1 + restitution)
    gravity = 2 * height / drop**2
    flights = 2 * drop * restitution ** np.arange(60)
    starts = np.cumsum(flights) - flights - drop
    across, _ = roll(times, points, {})

    def path(t: np.ndarray) -> np.ndarray:
        since = np.maximum(t - times[0], 0)
        hop = np.searchsorted(starts, since, side="right") - 1
        aloft = since - starts[hop]
        return np.stack([across(t)[:, 0], floor - np.maximum(gravity / 2 * aloft * (flights[hop] - aloft), 0)], -1)

    return path, {"gravity": gravity, "restitution": restitution}


PRIMITIVES = {
    "linear": Primitive("Straight lines at a steady speed: things that are driven, pushed or carried.", linear),
    "drifting": Primitive("From rest toward a steady speed: rising, sinking or wind-borne things.", drifting),
    "ballistic": Primitive("Free flight under gravity: throws and falls.", ballistic),
    "bounce": Primitive("Falls and rebounds from a floor, lower each time, down to rest.", bounce, spins=True),
    "roll": Primitive("Rolls and slows by friction; the spin follows the distance.", roll, spins=True),
}


def primitive_named(name: str) -> Primitive:
    if name not in PRIMITIVES:
        raise InputError(f"{name!r} is not a motion. Choose from: {', '.join(PRIMITIVES)}.")
    return PRIMITIVES[name]
