"""Motion that repeats: pendulum, spring and orbit."""

from typing import Any

import numpy as np

from ..curves import shares_of
from .law import FREE, Keys, Parameter, Primitive, Schedule, Values, steady

PERIOD = Parameter("seconds for one full cycle", 0, 1, low=1e-3)
DAMPING = Parameter("how fast the swing dies away, per second", 0, -1, low=0)
DYING = 3.5
"""Damping times seconds, for a swing of which a thirtieth is left at the end."""


def _periods(keys: Keys) -> np.ndarray:
    """A column of periods to try. Two states are the ends of one swing."""
    if "period" in keys.held or len(keys.t) == 2:
        return np.array([[keys.held.get("period", 2.0)]])
    return 1 / np.arange(0.2, max(8, min(len(keys.t) / 2, 40)), 0.04)[:, None]


def _regressed(wave: np.ndarray, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `wave`, the centre and the factor that bring it closest to the states."""
    mean = wave.mean(axis=1, keepdims=True)
    spread = (np.abs(wave - mean) ** 2).sum(axis=1, keepdims=True) + 1e-9
    factor = (np.conj(wave - mean) * keys.z).sum(axis=1, keepdims=True) / spread
    return keys.z.mean() - factor * mean, factor


def _wave(t: np.ndarray, p: Values) -> np.ndarray:
    return np.exp(-p["damping"] * t) * np.cos(2 * np.pi * t / p["period"] + p["phase"])


def _spring_guesses(keys: Keys) -> Values:
    dampings = [keys.held["damping"]] if "damping" in keys.held else [0.1, 1, 3]
    grid = np.meshgrid(_periods(keys), dampings, [0, -np.pi / 2, -np.pi / 4, np.pi / 4])
    p = {name: axis.reshape(-1, 1) for name, axis in zip(("period", "damping", "phase"), grid, strict=True)}
    centre, reach = _regressed(_wave(keys.t, p), keys)
    return p | {"x": np.real(centre), "y": np.imag(centre), "dx": np.real(reach), "dy": np.imag(reach)}


def _swing_priors(p: Values, reach: np.ndarray, t: np.ndarray) -> list[Any]:
    """It was most likely let go from rest, swings about as far as the states show, and is no faster than they need.

    A few key states are likely to be its landmarks: turning points and middles.
    """
    count = t.shape[1]
    cycles = (1 / p["period"] - 0.5) / (0.02 if count == 2 else 1.3)
    landmarks = np.sin(2 * (2 * np.pi * t[:, 1:] / p["period"] + p["phase"])) / 0.4 * (2 < count < 7)
    return [np.sin(p["phase"]) / 0.25, (np.abs(reach) - 0.5) / 0.3, p["damping"], cycles, landmarks]


def _there_and_back(arrow: np.ndarray, seconds: float, period: float) -> Schedule:
    """An arrow spans the swing. An odd number of swings fills the clip, so that it ends at the head."""
    swing = seconds / (2 * int(seconds / period) + 1)
    return np.arccos(1 - 2 * shares_of(arrow)) / np.pi * swing, {"period": 2 * swing, "damping": 0.0}


def _spring_schedule(arrow: np.ndarray, seconds: float) -> Schedule:
    """It dies away about the head, where it is when the clip ends. A bend in the arrow is its first swing."""
    period = seconds / (max(int(seconds / 1.2), 1) + 0.25)
    times = np.r_[np.linspace(0, period / 3, len(arrow) - 1), seconds]
    return times, {"period": period, "damping": DYING / seconds}


SPRING = Primitive(
    "Oscillates along a line and dies away: springs, bobbing and wobbling objects.",
    {"x": FREE, "y": FREE, "dx": FREE, "dy": FREE, "phase": FREE, "period": PERIOD, "damping": DAMPING},
    lambda t, p, keys: p["x"] + 1j * p["y"] + (p["dx"] + 1j * p["dy"]) * _wave(t, p),
    _spring_guesses,
    _spring_schedule,
    lambda p, t, keys: _swing_priors(p, p["dx"] + 1j * p["dy"], t),
    goes_on=lambda p, velocity: True,
)


def _angle(t: np.ndarray, p: Values) -> np.ndarray:
    """From straight down, clockwise. The third harmonic is a wide swing's first departure from a cosine."""
    wide = p["arc"] / p["length"] * np.exp(-p["damping"] * t)
    cycle = 2 * np.pi * t / p["period"] + p["phase"]
    return -wide * (np.cos(cycle) + wide**2 / 192 * (np.cos(cycle) - np.cos(3 * cycle)))


def _pendulum(t: np.ndarray, p: Values, keys: Keys) -> np.ndarray:
    return p["x"] + 1j * p["y"] + 1j * p["length"] * (np.exp(1j * _angle(t, p)) - 1)


def _pendulum_guesses(keys: Keys) -> Values:
    line = _spring_guesses(keys)
    sag = max(np.ptp(np.imag(keys.z)), 0.02)
    length = np.array([keys.held["length"]] if "length" in keys.held else [1.2, (0.25 + sag**2) / (2 * sag)])
    arc = length * np.arcsin(np.clip(line["dx"] / length, -1, 1))
    p = {name: line[name] for name in ("x", "period", "damping", "phase")} | {"y": 0.0, "length": length, "arc": arc}
    # It hangs as low as brings its mean height to the states'.
    heights = np.imag(_pendulum(keys.t, {name: np.asarray(value)[..., None] for name, value in p.items()}, keys))
    return p | {"y": np.imag(keys.z).mean() - heights.mean(axis=-1)}


def _pendulum_schedule(arrow: np.ndarray, seconds: float) -> Schedule:
    rise = (arrow[0] - arrow[-1]).imag / abs(arrow[0] - arrow[-1] or 1)
    if len(arrow) > 2 or abs(rise) < 0.05:
        return _there_and_back(arrow, seconds, 2.0)
    # A lower head is reached as the swing dies away; a higher one, a quarter cycle after a push.
    cycles = int(seconds / 2) + (0.25 if rise > 0 else 0.5)
    return np.array([0, seconds]), {"period": seconds / cycles}


def _hangs_straight(p: Values, bend: float, keys: Keys) -> tuple[int, str] | None:
    advice = "is straight above or below the start, but a pendulum swings sideways. Move it aside, or use `spring`"
    return (1, advice) if np.ptp(np.real(keys.z)) < 0.2 < np.ptp(np.imag(keys.z)) else None


PENDULUM = Primitive(
    "Swings on a string, and turns with it. Give a turning point, the lowest point and the next turning point. "
    "A thin string follows its bob by itself. Mask a thick rod together with its bob, and take centres from masks.",
    {
        "x": FREE,
        "y": FREE,
        "arc": FREE,
        "phase": FREE,
        "length": Parameter("of the string", 1, 0, low=0.01),
        "period": PERIOD,
        "damping": DAMPING,
    },
    _pendulum,
    _pendulum_guesses,
    _pendulum_schedule,
    lambda p, t, keys: [*_swing_priors(p, p["arc"], t), np.log(p["length"] / 1.2)],
    goes_on=lambda p, velocity: True,
    turn=_angle,
    fault=_hangs_straight,
    passive=True,
)


def _orbit(t: np.ndarray, p: Values, keys: Keys) -> np.ndarray:
    arm = p["radius"] * np.exp(1j * (p["phase"] + np.sign(p["way"]) * 2 * np.pi * t / p["period"]))
    return p["x"] + arm.real + 1j * (p["y"] + p["tilt"] * arm.imag)


def _orbit_guesses(keys: Keys) -> Values:
    over_the_top = 1.0 if keys.z[-1].real >= 0 else -1.0
    periods, paths = np.meshgrid(_periods(keys), [over_the_top] if len(keys.t) == 2 else [1.0, -1.0])
    period = periods.reshape(-1, 1)
    path = paths.reshape(-1, 1)
    centre, arm = _regressed(np.exp(2j * np.pi * path * keys.t / period), keys)
    circle = {"x": np.real(centre), "y": np.imag(centre), "radius": np.abs(arm), "phase": np.angle(arm), "tilt": 1.0}
    return circle | {"period": period, "way": path}


def _orbit_priors(p: Values, t: np.ndarray, keys: Keys) -> list[Any]:
    return [(p["tilt"] - 1) / 0.2, (p["radius"] - 0.5) / 2, (1 / p["period"] - 0.5) / (0.1 if len(keys.t) == 2 else 1)]


ORBIT = Primitive(
    "Circles a centre at a steady rate. Two states are half a turn apart; give three to set the circle.",
    {
        "x": FREE,
        "y": FREE,
        "phase": FREE,
        "way": FREE,
        "radius": Parameter("of the circle", 1, 0, low=0),
        "tilt": Parameter("its height over its width; below 1 when it is seen at a slant", low=0, high=4),
        "period": PERIOD,
    },
    _orbit,
    _orbit_guesses,
    steady,
    _orbit_priors,
    goes_on=lambda p, velocity: True,
)
