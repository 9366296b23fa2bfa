"""The motion that an arrow asks for."""

import numpy as np

from .plan import Fitted, State

ARRIVAL = 0.8
"""The share of the clip that the journey takes, so that the object is seen at rest."""


def along_arrow(centre: tuple[float, float], arrow: np.ndarray, primitive: str | None, seconds: float) -> Fitted:
    """Carry the point under the arrow's tail through its other points."""
    steps = np.linalg.norm(np.diff(arrow, axis=0), axis=1)
    arrow, steps = arrow[np.r_[True, steps > 0]], steps[steps > 0]
    times = np.r_[0, np.cumsum(steps)] / steps.sum() * seconds * ARRIVAL
    places = arrow - arrow[0] + centre
    states = [State(t=round(t, 4), x=round(x, 5), y=round(y, 5)) for t, (x, y) in zip(times, places, strict=True)]
    return Fitted(states=states, primitives=[primitive or "linear"], parameters={} if primitive else {"ease": 1.0})
