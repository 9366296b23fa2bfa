"""Where every layer is at any time. The renderer, the checks and the exports all read this."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .camera import camera_at
from .laws.primitives import PRIMITIVES, Parameters
from .physics.forms import bases_of, level_under
from .plan import Fitted, Fixed, Layer, Plan, Simulated
from .stretches import Bend, Planned, fit_layer
from .tracks import OPACITY, ROTATION, SCALE, Contact, Track, X, Y, centres, still
from .warps.deformation import Deformation
from .warps.solving import carried_tracks, deformations_of

__all__ = ["OPACITY", "ROTATION", "SCALE", "Bend", "Contact", "Solution", "X", "Y", "solve"]

USUAL_CLIP = 5.0
USUAL_GRAVITY = 2.0
"""In frame heights per second squared: a fall through the frame takes a second, slow enough to be seen."""
STEEPEST_GROUND = np.radians(35)
"""A thing that travels up the picture more steeply than this is being lifted, not going away."""


@dataclass(frozen=True)
class Solution:
    plan: Plan
    tracks: dict[str, Track]
    parameters: dict[str, Parameters]
    """What the fit found for each layer; for a simulated one, the gravity that it is under."""
    contacts: tuple[Contact, ...] = ()
    """In order of time. An impact between two layers is listed once for each."""
    bends: dict[str, Bend] = field(default_factory=dict)
    """For each fitted layer."""
    warps: dict[str, Deformation] = field(default_factory=dict)
    """For each layer that is held somewhere: where any point of it is. Its track is that of its centre."""

    def at(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """Each layer's rows of [x, y, scale, rotation, opacity] at `times`, in the scene."""
        t = _instants(times)
        states = {name: track(t) for name, track in self.tracks.items()}
        for layer in self.plan.layers:
            if layer.visible:
                states[layer.name][:, OPACITY] *= (layer.visible[0] <= t) & (t <= layer.visible[1])
        return states

    def moves(self, name: str) -> bool:
        rows = self.tracks[name](np.linspace(0, self.plan.seconds, 41))
        struck = any(contact.name == name for contact in self.contacts)
        return bool(np.ptp(rows, axis=0).any()) or struck or name in self.warps

    def ground(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """The y of the ground under each layer at `times`: NaN where there is none, as in a top view."""
        t = _instants(times)
        if self.plan.scene.view == "top":
            return {name: np.full(len(t), np.nan) for name in self.tracks}
        return {layer.name: self._ground(layer, self.tracks[layer.name](t)) for layer in self.plan.layers}

    def _ground(self, layer: Layer, rows: np.ndarray) -> np.ndarray:
        plan, motion = self.plan, layer.motion
        level = level_under(plan, layer, centres(rows, plan.aspect))
        if isinstance(motion, Fixed):
            return np.where(np.isnan(level), bases_of(plan, layer, rows), level)
        if isinstance(motion, Simulated) or motion.release is not None or np.isfinite(level).any():
            return level
        laws = [PRIMITIVES[name] for name in motion.primitives]
        keys = self.tracks[layer.name](np.array([state.t for state in motion.states]))
        steps = np.diff(centres(keys, plan.aspect))
        shallow = np.abs(np.imag(steps)) <= np.tan(STEEPEST_GROUND) * np.abs(np.real(steps)) + 0.01
        if all(law.grounded and (law.passive or shallow.all()) for law in laws):
            return bases_of(plan, layer, rows)
        if any(law.falls or law.grounded for law in laws):
            lowest = bases_of(plan, layer, keys[1:] if laws[0].impacts else keys).max()
            return np.maximum(lowest, bases_of(plan, layer, rows))
        return level

    def camera(self, times: ArrayLike) -> np.ndarray:
        """Rows of [x, y, zoom] at `times`."""
        return camera_at(self.plan, self.tracks, _instants(times))

    def on_screen(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """As `at`, but as the camera sees it."""
        states, camera = self.at(times), self.camera(times)
        for rows in states.values():
            rows[:, :2] = 0.5 + (rows[:, :2] - camera[:, :2]) * camera[:, 2:]
            rows[:, SCALE] *= camera[:, 2]
        return states


def solve(plan: Plan, contacts: bool = True) -> Solution:
    """Fit the planned layers and simulate the rest. Without `contacts`, each layer only does what is planned for it."""
    planned, gravity = _planned(plan)
    tracks = {one.name: planned[one.name].track if one.name in planned else still(one.start) for one in plan.layers}
    parameters = {name: dict(planned[name].parameters) if name in planned else {} for name in tracks}
    impacts = [
        contact
        for name, one in planned.items()
        for contact in one.contacts
        if contact.t <= min(plan.seconds, plan.layer(name).free_from if contacts else np.inf)
    ]
    if contacts and any(layer.free_from < plan.seconds for layer in plan.layers):
        from .physics.simulation import simulate

        simulated, struck = simulate(plan, tracks, gravity)
        tracks, impacts = tracks | simulated, impacts + struck
        for name in simulated if plan.scene.view == "side" else ():
            parameters[name] = {"gravity": gravity} | parameters[name]
    bends = {name: one.bend for name, one in planned.items()}
    tracks |= carried_tracks(plan, warps := deformations_of(plan))
    return Solution(plan, tracks, parameters, tuple(sorted(impacts, key=lambda contact: contact.t)), bends, warps)


def retimed(plan: Plan, names: list[str]) -> Plan:
    """With the times of these layers' key states moved to where their laws put them."""
    motions = {}
    for layer in map(plan.layer, names):
        if isinstance(motion := layer.motion, Fitted):
            planned = fit_layer(plan, layer, plan.scene.gravity, approximate=True)
            if planned.bend.fault:
                raise InputError(planned.bend.fault)
            states = [
                one.model_copy(update={"t": round(t, 5)}) for one, t in zip(motion.states, planned.times, strict=True)
            ]
            motions[layer.name] = motion.model_copy(update={"states": states})
    return plan.with_motions(motions)


def tempo_of(plan: Plan) -> float:
    """How much faster than usual things must happen to fit the clip. A long clip is not slowed to fill it."""
    return USUAL_CLIP / min(plan.seconds, 1.2 * USUAL_CLIP)


def usual_gravity(plan: Plan) -> float:
    return USUAL_GRAVITY * tempo_of(plan) ** 2 if plan.scene.gravity is None else plan.scene.gravity


def _planned(plan: Plan) -> tuple[dict[str, Planned], float]:
    """The fitted layers and the scene's gravity. A fall of two states cannot tell gravity, so it takes the others'."""
    motions = {layer.name: layer.motion for layer in plan.layers if isinstance(layer.motion, Fitted)}
    given = plan.scene.gravity
    planned = {name: fit_layer(plan, plan.layer(name), given) for name in motions}
    found = {name: one.parameters["gravity"] for name, one in planned.items() if "gravity" in one.parameters}
    if given is not None or not found:
        return planned, usual_gravity(plan)
    best = max(found, key=lambda name: (len(motions[name].states), found[name]))
    for name in found:
        if name != best and len(motions[name].states) == 2:
            planned[name] = fit_layer(plan, plan.layer(name), found[best])
    return planned, found[best]


def _instants(times: ArrayLike) -> np.ndarray:
    return np.atleast_1d(np.asarray(times, dtype=float))
