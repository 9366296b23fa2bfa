"""Where every layer is at any time. The renderer, the checks and the exports all read this."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from .fitting import fit
from .plan import Fitted, Layer, Plan
from .primitives import PRIMITIVES, Parameters

X, Y, SCALE, ROTATION, OPACITY = range(5)
Track = Callable[[np.ndarray], np.ndarray]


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


@dataclass(frozen=True)
class Bend:
    """How far a layer's laws were bent to pass through its key states."""

    share: float
    """The largest correction, as a share of the motion's extent."""
    state: int
    """The index of the state that needed it."""
    lawful: tuple[float, float]
    """Where the law alone puts that state."""
    fault: str | None = None
    """Why no physical fit exists, and what would work."""


@dataclass(frozen=True)
class Solution:
    plan: Plan
    tracks: dict[str, Track]
    parameters: dict[str, Parameters]
    """What the fit found for each layer."""
    contacts: tuple[Contact, ...] = ()
    bends: dict[str, Bend] = field(default_factory=dict)
    """For each fitted layer."""

    def at(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """Each layer's rows of [x, y, scale, rotation, opacity] at `times`, in the scene."""
        t = np.atleast_1d(np.asarray(times, dtype=float))
        states = {name: track(t) for name, track in self.tracks.items()}
        for layer in self.plan.layers:
            if layer.visible:
                states[layer.name][:, OPACITY] *= (layer.visible[0] <= t) & (t <= layer.visible[1])
        return states

    def ground(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """The y of the ground under each layer at `times`: NaN where there is none, as in a top view."""
        return {name: np.full(len(rows), np.nan) for name, rows in self.at(times).items()}

    def camera(self, times: ArrayLike) -> np.ndarray:
        """Rows of [x, y, zoom] at `times`."""
        keys = np.array(sorted((c.t, c.x, c.y, c.zoom) for c in self.plan.camera) or [(0, 0.5, 0.5, 1)])
        return _interpolated(np.atleast_1d(np.asarray(times, dtype=float)), keys)

    def on_screen(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """As `at`, but as the camera sees it."""
        states, camera = self.at(times), self.camera(times)
        for rows in states.values():
            rows[:, :2] = 0.5 + (rows[:, :2] - camera[:, :2]) * camera[:, 2:]
            rows[:, SCALE] *= camera[:, 2]
        return states


def solve(plan: Plan) -> Solution:
    tracks, parameters = {}, {}
    for layer in plan.layers:
        if isinstance(motion := layer.motion, Fitted):
            tracks[layer.name], parameters[layer.name] = _fitted(plan, layer, motion)
        else:
            state = motion.state
            row = [state.x, state.y, state.s, state.r, state.alpha]
            tracks[layer.name], parameters[layer.name] = lambda t, row=row: np.tile(row, (len(t), 1)), {}
    return Solution(plan, tracks, parameters)


def _interpolated(t: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(t, keys[:, 0], column) for column in keys[:, 1:].T], axis=-1)


def _fitted(plan: Plan, layer: Layer, motion: Fitted) -> tuple[Track, Parameters]:
    keys = np.array([(k.t, k.x * plan.aspect, k.y, k.s, k.r, k.alpha) for k in motion.states])
    names = motion.primitives * (len(keys) - 1) if len(motion.primitives) == 1 else motion.primitives
    held = ({} if plan.scene.gravity is None else {"gravity": plan.scene.gravity}) | motion.parameters
    radius = float(np.linalg.norm(layer.outline, axis=1).mean()) if layer.outline else np.inf
    pieces, found, first = [], {}, 0
    for name, stretches in groupby(names):
        run = keys[first : (first := first + len(list(stretches))) + 1]
        piece = fit(name, run[:, 0], run[:, 1:3], held)
        pieces.append((run[0, 0], run[-1, 0], piece, PRIMITIVES[name].spins and plan.scene.view == "side"))
        found |= piece.parameters

    def track(t: np.ndarray) -> np.ndarray:
        rows = _interpolated(t, keys)
        for start, end, piece, spins in pieces:
            rows[t >= start, :2] = piece.at(t[t >= start])
            if spins:
                rows[:, ROTATION] += np.degrees((piece.at(np.clip(t, start, end)) - piece.at(start))[:, X] / radius)
        rows[:, X] /= plan.aspect
        return rows

    return track, found
