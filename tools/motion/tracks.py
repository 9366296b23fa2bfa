"""What planned and simulated motion both come down to."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .plan import Layer, Plan, State

SOFTEST_IMPACT = 0.03
X, Y, SCALE, ROTATION, OPACITY = range(5)
Track = Callable[[np.ndarray], np.ndarray]
"""From times to rows of [x, y, scale, rotation, opacity]."""


@dataclass(frozen=True)
class Contact:
    """An impact of the layer `name` on the layer `other`, or on a surface if that is None."""

    t: float
    name: str
    other: str | None
    normal: tuple[float, float]
    """The unit direction in which `name` is pushed."""
    speed: float
    """Of the approach along the normal, in frame heights a second."""


def still(state: State) -> Track:
    return lambda t: np.tile(state.row(), (len(t), 1))


def interpolated(t: np.ndarray, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(t, times, column) for column in rows.T], axis=-1)


def centres(rows: np.ndarray, aspect: float) -> np.ndarray:
    """A track's positions as x + iy, in frame heights."""
    return rows[..., X] * aspect + 1j * rows[..., Y]


def key_points(plan: Plan, layer: Layer) -> np.ndarray:
    """The centres of a layer's key states."""
    return plan.points([(state.x, state.y) for state in layer.states])


def beyond_the_frame(points: np.ndarray, aspect: float) -> np.ndarray:
    """How far outside the frame each point is; negative inside."""
    x = np.real(points)
    y = np.imag(points)
    return np.max([-x, x - aspect, -y, y - 1], axis=0)


def in_sight(rows: np.ndarray) -> np.ndarray:
    """Whether each row's centre is in the frame, or only just outside it."""
    return beyond_the_frame(centres(rows, 1), 1) < 0.05
