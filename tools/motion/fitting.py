"""Fitting one primitive through key states."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .primitives import Parameters, Path, primitive_named


@dataclass(frozen=True)
class Fit:
    path: Path
    parameters: Parameters

    def at(self, times: ArrayLike) -> np.ndarray:
        """Positions at `times`, shaped (N, 2)."""
        return self.path(np.atleast_1d(np.asarray(times, dtype=float)))


def fit(primitive: str, times: ArrayLike, positions: ArrayLike, parameters: Parameters | None = None) -> Fit:
    """Fit a law of motion through (x, y) positions, with y down and the same unit on both axes."""
    t, points = np.asarray(times, dtype=float), np.asarray(positions, dtype=float)
    if t.ndim != 1 or len(t) < 2 or points.shape != (len(t), 2):
        raise InputError(f"A fit needs two or more times and an (x, y) for each, not {t.shape} and {points.shape}.")
    if not (np.isfinite(points).all() and np.isfinite(t).all() and (np.diff(t) > 0).all()):
        raise InputError("A fit needs finite positions and increasing times.")
    return Fit(*primitive_named(primitive).law(t, points, parameters or {}))
