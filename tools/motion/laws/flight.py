"""Motion through the air: ballistic, bounce and drifting."""

from typing import Any

import numpy as np

from .law import ARRIVAL, FREE, Keys, Parameter, Primitive, Schedule, Values, steady

GRAVITY = Parameter("downward acceleration", 1, -2, low=0)
LONGEST_FALL = 6.0
"""In a clip of more seconds than this, an arrow's fall is not slowed further: it would float."""
LIVELY = 0.74
"""The restitution of a ball of which nothing is known."""


def _coasted(t: np.ndarray, drag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far a unit of starting speed, and a unit of acceleration, carry a body against linear drag."""
    drag = np.maximum(drag, 1e-5)
    coast = -np.expm1(-drag * t) / drag
    return coast, (t - coast) / drag


def _ballistic(t: np.ndarray, p: Values, keys: Keys) -> np.ndarray:
    coast, fall = _coasted(t, p["drag"])
    return (p["vx"] + 1j * p["vy"]) * coast + 1j * p["gravity"] * fall


def _natural_gravity(keys: Keys) -> float:
    """For two states: a drop from rest, a throw that just gets there, or one at 45 degrees."""
    return 2 * max(abs(keys.z[-1].real), abs(keys.z[-1].imag))


def _ballistic_guesses(keys: Keys) -> Values:
    gravity = 2 * np.polyfit(keys.t, np.imag(keys.z), 2)[0] if len(keys.t) > 2 else _natural_gravity(keys)
    gravity = keys.held.get("gravity", max(gravity, 0))
    return {"vx": keys.z[-1].real, "vy": keys.z[-1].imag - gravity / 2, "gravity": gravity, "drag": 0.0}


def _ballistic_priors(p: Values, t: np.ndarray, keys: Keys) -> list[Any]:
    priors = [p["drag"] / (0.05 if keys.approximate else 0.5)]
    if len(keys.t) == 2:
        priors.append((p["gravity"] - _natural_gravity(keys)) / 4)
    if keys.approximate:
        priors.append((p["vy"] + p["gravity"] * t[:, keys.peaks]) / 0.2)
    return priors


BALLISTIC = Primitive(
    "Free flight under gravity: throws and falls. It stops where it lands, at its last state.",
    {"vx": FREE, "vy": FREE, "gravity": GRAVITY, "drag": Parameter("air resistance, per second", 0, -1, low=0)},
    _ballistic,
    _ballistic_guesses,
    lambda arrow, seconds: steady(arrow, 0.45 * min(seconds, LONGEST_FALL)),
    _ballistic_priors,
    goes_on=lambda p, velocity: velocity.imag < -0.2,
    passive=True,
    falls=True,
)


def _drifting(t: np.ndarray, p: Values, keys: Keys) -> np.ndarray:
    coast, pull = _coasted(t, p["drag"])
    return (p["vx"] + 1j * p["vy"]) * coast + (p["wind"] - 1j * p["rise"]) * p["drag"] * pull


def _drifting_guesses(keys: Keys) -> Values:
    drag = np.array([keys.held["drag"]] if "drag" in keys.held else [0.5, 1, 3, 8, 20])
    settled = keys.z[-1] / (drag * _coasted(np.ones(1), drag)[1])
    return {"vx": 0.0, "vy": 0.0, "wind": settled.real, "rise": -settled.imag, "drag": drag}


DRIFTING = Primitive(
    "Tends toward a steady speed against drag: rising, sinking or wind-borne objects.",
    {
        "vx": FREE,
        "vy": FREE,
        "wind": Parameter("the steady speed to the right", 1, -1),
        "rise": Parameter("the steady speed upward", 1, -1),
        "drag": Parameter("how quickly that speed is reached, per second", 0, -1, low=1e-3),
    },
    _drifting,
    _drifting_guesses,
    steady,
    lambda p, t, keys: [p["vx"], p["vy"], np.log(p["drag"] / 4)],
    goes_on=lambda p, velocity: velocity.imag <= 0,
)


def _hops(p: Values) -> tuple[Any, Any, Any]:
    """The speed of the first impact, the restitution, and how long all the hops after it take."""
    gravity = np.maximum(p["gravity"], 1e-9)
    kept = np.clip(p["restitution"], 1e-3, 1 - 1e-6)
    impact = np.maximum(p["floor"] / p["fall"] + gravity * p["fall"] / 2, 1e-9)
    return impact, kept, 2 * impact * kept / gravity / (1 - kept)


def _bounce(t: np.ndarray, p: Values, keys: Keys) -> np.ndarray:
    impact, kept, hopping = _hops(p)
    falling = t < p["fall"]
    # The hops' lengths are a geometric series, so the one under way has a closed form.
    shrink = kept ** np.floor(np.log(np.clip(1 - (t - p["fall"]) / hopping, 1e-9, 1)) / np.log(kept))
    begin = np.where(falling, 0, p["fall"] + hopping * (1 - shrink))
    flight = np.where(falling, p["fall"], hopping * (1 - kept) * shrink)
    aloft = np.minimum(t - begin, flight)
    left = flight - aloft
    height = left * np.where(falling, impact - p["gravity"] * left / 2, p["gravity"] * aloft / 2)

    def rolled(t: np.ndarray) -> np.ndarray:
        t = np.minimum(t, 1 / np.maximum(p["grip"], 1e-9))
        return t - p["grip"] * t**2 / 2

    # Friction acts only at a contact, so each flight is a chord of the steadily slowing roll.
    chord = rolled(begin) + (rolled(begin + flight) - rolled(begin)) * aloft / flight
    return p["vx"] * (chord + rolled(t) - rolled(begin + aloft)) + 1j * (p["floor"] - height)


def _landings(keys: Keys) -> tuple[float, np.ndarray]:
    """The floor's level, and the later states that are on it."""
    y = np.imag(keys.z)
    floor = y[1:].max()
    return floor, 1 + np.flatnonzero(y[1:] >= floor - 0.12 * np.ptp(y))


def _rests(keys: Keys) -> bool:
    """With nothing else to go by, it has just rolled to rest at the last state."""
    return bool(keys.held.get("rests", len(keys.t) == 2))


def _bounce_guesses(keys: Keys) -> Values:
    floor, landings = _landings(keys)
    fall = keys.t[landings[0]] * np.array([1, 0.75, 0.55, 0.4, 0.3, 0.2, 0.12])[:, None, None]
    # With its apex `top` above the start, a throw takes `fall` to land under this gravity. A negative top is a drop.
    top = max(-np.imag(keys.z).min(), -floor, 0) + np.array([0, 0.03, 0.1, 0.25])
    thrown = (np.sqrt(top) + np.sqrt(top + floor)) ** 2
    gravity = 2 * np.r_[thrown, abs(floor) * np.array([0.04, 0.1, 0.2, 0.4, 0.6, 0.8])]
    grip = 1.0 if _rests(keys) else 0.2
    return {
        "rests": float(_rests(keys)),
        "vx": keys.z[-1].real / (1 - grip / 2),
        "grip": grip,
        "floor": floor,
        "fall": fall,
        "gravity": gravity[:, None] / fall**2,
        "restitution": np.linspace(0.2, 0.95, 26),
    }


def _bounce_timings(keys: Keys) -> list[np.ndarray]:
    """A fall takes the root of its height. One that ends on the floor after the first may hide a further hop."""
    falls = np.sqrt(np.maximum(np.abs(np.diff(np.imag(keys.z))), 0.02))
    may_hide = np.isin(np.arange(1, len(keys.t)), _landings(keys)[1][1:])
    ends = [np.r_[0, np.cumsum(falls * (1 + hidden * may_hide))] for hidden in (0, 2 * LIVELY)]
    return [times / times[-1] for times in ends]


def _bounce_priors(p: Values, t: np.ndarray, keys: Keys) -> list[Any]:
    floor, landings = _landings(keys)
    impact, _, hopping = _hops(p)
    launch = impact - p["gravity"] * p["fall"]
    priors = [(p["floor"] - floor) / 0.02, (p["restitution"] - LIVELY) / 0.2, p["rests"] - _rests(keys)]
    late = p["fall"] + hopping - 0.92
    gripping = p["grip"] - 1
    if not _rests(keys):
        priors.append((p["grip"] - 0.3) / 1)
    elif len(keys.t) == 2 and not {"gravity", "restitution"} <= keys.held.keys():
        priors += [late / 0.05, gripping / 0.02]
    else:
        priors += [np.maximum(late, 0) / 0.01, np.minimum(gripping, 0) / 0.001]
    if len(keys.t) == 2:
        # It is dropped, or tossed just enough to get there.
        top = launch**2 / (2 * p["gravity"] + 1e-9)
        wanted = max(0.25 * abs(keys.z[-1].real) - floor, 0)
        start = (top - wanted - 0.1 * (floor < 0)) / 0.02 if wanted or floor < 0 else launch / impact / 0.05
        return [*priors, start]
    priors.append(np.log(p["fall"] / t[:, landings[:1]]) / (0.2 if len(landings) > 1 else 3))
    if floor > 0.1 and 1 not in keys.peaks:
        priors.append(launch / impact / (0.08 if keys.approximate else 0.3))
    if 1 in keys.peaks and _rests(keys):
        # It rises above its start only before it first lands.
        priors.append(np.maximum(t[:, 1:2] - p["fall"], 0) / 0.002)
    peaks = t[:, keys.peaks]
    return [*priors, np.imag(_bounce(peaks + 1e-4, p, keys) - _bounce(peaks, p, keys)) / 1e-4 / impact / 0.03]


def _bounce_impacts(p: Values) -> tuple[np.ndarray, np.ndarray]:
    impact, kept, hopping = _hops(p)
    shrink = kept ** np.arange(200)
    shrink = shrink[shrink > 0.02]
    return p["fall"] + hopping * (1 - shrink), impact * shrink


def _gains_height(p: Values, bend: float, keys: Keys) -> tuple[int, str] | None:
    """Only a ball that is moving at the start can rebound above that, and only exact times can show that it is."""
    floor, landings = _landings(keys)
    y = np.imag(keys.z)
    for state in range(landings[0] + 1, len(y)):
        landed = landings[landings < state][-1]
        before = [k for k in (0, *keys.peaks) if k < landed and y[k] < floor - 0.12 * np.ptp(y)]
        hits = np.count_nonzero(_bounce_impacts(p)[0] < keys.t[state])
        thrown = not keys.approximate and bend < 0.05 and p["restitution"] < 0.98 and hits <= (landings < state).sum()
        if before and y[state] < y[before[-1]] - 0.03 and not (thrown and before == [0]):
            gain = (floor - y[state]) / (floor - y[before[-1]])
            return state, (
                f"is {gain:.2g} times as high above the floor as the peak before it, but a bounce only loses height. "
                f"Put it at about {LIVELY**2:.0%} of that peak's height, or use `path` for what jumps by itself"
            )
    return None


def _bounce_schedule(arrow: np.ndarray, seconds: float) -> Schedule:
    """Drawn hops do not end at rest, so they fill the clip, to be at the head when it ends."""
    return steady(arrow, seconds if len(arrow) > 2 else (1 + ARRIVAL) / 2 * min(seconds, LONGEST_FALL))


BOUNCE = Primitive(
    "Falls and rebounds from a floor, lower each time. The lowest state is on the floor.",
    {
        "vx": FREE,
        "grip": Parameter(low=0, high=20),
        "floor": FREE,
        "fall": Parameter(low=1e-3),
        "gravity": GRAVITY,
        "restitution": Parameter("share of the speed kept in a rebound", low=0, high=1),
        "rests": Parameter("1 if it has come to rest by the last state; otherwise it goes on", low=0, high=1),
    },
    _bounce,
    _bounce_guesses,
    _bounce_schedule,
    _bounce_priors,
    timings=_bounce_timings,
    goes_on=lambda p, velocity: True,
    impacts=_bounce_impacts,
    fault=_gains_height,
    passive=True,
    falls=True,
    spins=True,
)
