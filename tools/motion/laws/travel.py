"""Motion along a path that the key states lay down: linear, path, roll and hold."""

from functools import partial
from typing import Any

import numpy as np

from ..curves import Curve, dot, eased, gentle_slopes, shares_of, spline
from .law import ARRIVAL, Keys, Parameter, Primitive, Schedule, Values, steady

EASING = {
    "ease_in": Parameter("share of the time spent speeding up from rest", low=0, high=1),
    "ease_out": Parameter("share of the time spent slowing to rest", low=0, high=1),
}


def eased_schedule(arrow: np.ndarray, seconds: float, ease_in: float, ease_out: float) -> Schedule:
    clock = np.linspace(0, 1, 400)
    times = np.interp(shares_of(arrow), eased(clock, ease_in, ease_out), clock) * seconds
    return times, {"ease_in": ease_in, "ease_out": ease_out}


def _linear(t: np.ndarray, p: Values, keys: Keys) -> np.ndarray:
    return np.interp(eased(t, **p), eased(keys.t, **p), keys.z)


def _path(t: np.ndarray, p: Values, keys: Keys) -> np.ndarray:
    along, position = keys.smooth
    knots = eased(keys.t, **p)
    return position(spline(knots, along, gentle_slopes(knots, along))(eased(t, **p)))


# These follow their key states, and have nothing to fit.
_eased = partial(
    Primitive,
    parameters=EASING,
    guesses=lambda keys: dict.fromkeys(EASING, 0.0),
    schedule=lambda arrow, seconds: eased_schedule(arrow, ARRIVAL * seconds, 0.3, 0.4),
    grounded=True,
)
_plain = partial(Primitive, parameters={}, guesses=lambda keys: {}, schedule=steady, grounded=True)
LINEAR = _eased("Straight lines at a steady speed: objects that are driven, pushed or carried.", position=_linear)
PATH = _eased(
    "A smooth curve through the states, with a smooth speed: objects that steer, swim or fly.", position=_path
)
SAMPLED = _plain(
    "Straight from each state to the next: an earlier motion of a sequence, as it was solved.",
    position=lambda t, p, keys: np.interp(t, keys.t, keys.z),
)
HOLD = _plain(
    "Stays where it is: a wait between two motions, or an object that only turns, grows or fades.",
    position=lambda t, p, keys: np.zeros(np.shape(t), complex),
)


def _track(keys: Keys) -> tuple[np.ndarray, Curve]:
    """What it rolls along. Going up a line and coming back is a slope; any other sharp turn is a cushion."""
    top = keys.z[np.argmin(np.imag(keys.z))]
    uphill = np.exp(1j * np.angle(top))
    if len(keys.peaks) == 1 and -top.imag > 0.05 and np.abs((keys.z / uphill).imag).max() < 0.05:
        return dot(uphill, keys.z), lambda s: s * uphill
    return keys.cornered


def _roll(t: np.ndarray, p: Values, keys: Keys) -> np.ndarray:
    slowing = p["friction"] - p["slope"]
    back = np.maximum(-p["slope"] - p["friction"], 0)
    out = np.minimum(t, p["speed"] / np.maximum(slowing, 1e-12) + 1e12 * (slowing <= 0))
    return _track(keys)[1](p["speed"] * out - slowing * out**2 / 2 - back * (t - out) ** 2 / 2)


def _roll_guesses(keys: Keys) -> Values:
    along = _track(keys)[0]
    if (np.diff(along) < 0).any():
        bend, speed, _ = np.polyfit(keys.t, along, 2)
        return {"speed": speed, "friction": 0.0, "slope": 2 * bend}
    rest = np.linspace(0.1, 1, 10)
    slowing = np.r_[2 / rest**2, np.linspace(-2, 1.5, 8)] * along[-1]
    speed = np.r_[2 / rest * along[-1], along[-1] + slowing[len(rest) :] / 2]
    return {"speed": speed, "friction": np.maximum(slowing, 0), "slope": np.maximum(-slowing, 0)}


def _roll_priors(p: Values, t: np.ndarray, keys: Keys) -> list[Any]:
    if keys.held.get("slope", 0) > 0:
        return [p["speed"], p["friction"]]
    left = p["speed"] - p["friction"] + p["slope"]
    return [p["slope"] / 2, left / (0.5 if len(keys.t) == 2 or keys.approximate else 10)]


ROLL = Primitive(
    "Rolls or slides, slowed by friction, on the level or a slope; it spins in the side view, and a ball in any view.",
    {
        "speed": Parameter("at the start", 1, -1, low=0),
        "friction": Parameter("how fast it slows", 1, -2, low=0),
        "slope": Parameter("acceleration from an incline; negative uphill", 1, -2),
    },
    _roll,
    _roll_guesses,
    lambda arrow, seconds: ((1 - np.sqrt(1 - shares_of(arrow))) * ARRIVAL * seconds, {}),
    _roll_priors,
    goes_on=lambda p, velocity: p["friction"] > abs(p["slope"]),
    passive=True,
    spins=True,
    grounded=True,
)
