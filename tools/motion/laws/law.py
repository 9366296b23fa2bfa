"""What defines a primitive.

A law works in units in which the first key state is at time 0 and position 0, the last is at time 1, and the states'
extent is 1, so that no size or duration is special to it. Its parameters come as columns, one row for each candidate,
and it must broadcast over them: the fit tries many candidates at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..curves import Curve, route, shares_of

Values = dict[str, Any]
"""Parameters by name: numbers, or arrays that broadcast."""

CUSHION = math.radians(50)
"""A rolling object that turns by more than this at a key state has hit something."""


@dataclass(frozen=True)
class Parameter:
    meaning: str = ""
    """For the director and the docs. One without a meaning is the law's own affair."""
    length: int = 0
    time: int = 0
    """The powers of length and time in its unit."""
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Keys:
    t: np.ndarray
    z: np.ndarray
    held: Values = field(default_factory=dict)
    approximate: bool = False
    """Whether the times are rough."""

    @cached_property
    def smooth(self) -> tuple[np.ndarray, Curve]:
        return route(self.z)

    @cached_property
    def cornered(self) -> tuple[np.ndarray, Curve]:
        return route(self.z, CUSHION)

    @cached_property
    def peaks(self) -> np.ndarray:
        """The states that are clearly higher than both of their neighbours."""
        y = np.imag(self.z)
        return 1 + np.flatnonzero(y[1:-1] < np.minimum(y[:-2], y[2:]) - 0.1 * np.ptp(y))


Schedule = tuple[np.ndarray, dict[str, float]]


@dataclass(frozen=True)
class Primitive:
    summary: str
    parameters: dict[str, Parameter]
    position: Callable[[np.ndarray, Values, Keys], np.ndarray]
    """Where the object is at each time."""
    guesses: Callable[[Keys], Values]
    """Where the search starts: every parameter, as arrays that broadcast into a grid."""
    schedule: Callable[[np.ndarray, float], Schedule]
    """For an arrow, given its points and the clip's seconds: the time at each point, and values to hold."""
    priors: Callable[[Values, np.ndarray, Keys], list[Any]] | None = None
    """How unusual the values are, in standard deviations. This decides what the states leave open.

    Left out, nothing is fitted: the guess stands."""
    timings: Callable[[Keys], list[np.ndarray]] = lambda keys: []
    """Other times to start from when the states' own are rough."""
    goes_on: Callable[[Values, complex], bool] = lambda values, velocity: False
    """Whether the motion continues after its last state, given its velocity there."""
    impacts: Callable[[Values], tuple[np.ndarray, np.ndarray]] | None = None
    """The times and speeds at which it hits its floor."""
    turn: Callable[[np.ndarray, Values], np.ndarray] | None = None
    """How the law itself turns the object, in radians clockwise."""
    fault: Callable[[Values, float, Keys], tuple[int, str] | None] | None = None
    """Given the best fit and its bend: the state that no such motion reaches, if any, and what would work."""
    passive: bool = False
    """Nothing drives it, so it cannot gain energy."""
    falls: bool = False
    """It is free under gravity."""
    spins: bool = False
    """Seen from the side, a round object turns with the distance that it covers."""
    grounded: bool = False
    """The object stays on the ground, so going up the image is going away."""

    @property
    def meanings(self) -> dict[str, str]:
        return {name: parameter.meaning for name, parameter in self.parameters.items() if parameter.meaning}


FREE = Parameter()
ARRIVAL = 0.8
"""The share of the clip that an arrow's journey takes, so that the object is seen at rest."""


def steady(arrow: np.ndarray, seconds: float) -> Schedule:
    return shares_of(arrow) * seconds, {}
