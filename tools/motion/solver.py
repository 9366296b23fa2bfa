"""Where every layer is at any time. The renderer, the checks and the exports all read this."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .anchored import Hinge, start_of
from .base import time_scaled
from .camera import camera_at
from .ground import InSpace, as_seen, flattened, flights_of, in_space
from .ground_poses import keeps_to_the_ground, upright_of
from .laws.primitives import Parameters
from .matter import Mass, Particles, crosses_the_frame
from .physics.colliders import bases_of, level_under
from .physics.containers import stay_in, sunk
from .physics.rigid_bodies import joint_of
from .plan import Fitted, Fixed, Layer, Plan, Simulated
from .projection import projection_of
from .segments import Bend, Planned, fit_layer, fit_layers, usual_gravity
from .tracks import OPACITY, ROTATION, SCALE, Contact, Track, Y, centres, still
from .warps import carried_tracks, deformations_of, ridden, riding
from .warps.deformation import Deformation, turned_about

NEARER = 0.08
"""By this share of an object's half height, another must stand lower in the image to be nearer."""
STEEPEST_GROUND = np.radians(35)
"""An object that travels up the image more steeply than this is being lifted, not going away."""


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
    in_space: dict[str, InSpace] = field(default_factory=dict)
    from_above: "Solution | None" = None
    """In the ground view: the same motion on the ground itself, where contacts happen."""

    def at(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """Each layer's rows of [x, y, scale, rotation, opacity] at `times`, in the image."""
        t = _instants(times)
        states = {name: track(t) for name, track in self.tracks.items()}
        for layer in self.plan.layers:
            states[layer.name][:, OPACITY] *= layer.is_shown(t)
        return states

    @cached_property
    def masses(self) -> dict[str, Mass]:
        """For each layer that has matter. Planning solves a plan many times, and needs none of these."""
        if not any(layer.matter for layer in self.plan.layers):
            return {}
        from .masses import masses_of

        usual = usual_gravity(self.plan)
        gravities = {name: one.get("gravity", usual) for name, one in self.parameters.items()}
        return masses_of(self.plan, self.tracks, self.warps, gravities)

    def moves(self, name: str) -> bool:
        rows = self.tracks[name](np.linspace(0, self.plan.seconds, 41))
        struck = any(contact.name == name for contact in self.contacts)
        warp = self.plan.layer(name).warp
        changes = struck or self.plan.layer(name).matter
        return bool(np.ptp(rows, axis=0).any() or changes or (warp and start_of(warp) < self.plan.seconds))

    def depths(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """Each layer's distance from the camera at `times`. It is 1 throughout in a top or a side view."""
        t = _instants(times)
        return {name: self.in_space[name].depth(t) if self.in_space else np.ones(len(t)) for name in self.tracks}

    def places(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """The position on the ground under each layer at `times`, as x + iy with y toward the viewer."""
        t = _instants(times)
        projection = projection_of(self.plan)
        return {
            name: projection.from_picture(centres(self.tracks[name](t), self.plan.aspect), depths)[0]
            for name, depths in self.depths(t).items()
        }

    def order(self, times: ArrayLike) -> np.ndarray:
        """For each time, the layers' numbers from back to front: by depth on a ground, and otherwise as listed."""
        nearness = np.zeros((len(self.tracks), len(_instants(times))))
        if self.in_space:
            nearness = np.imag([*self.places(times).values()]).round(6)
            # A lid or a lever stands on no ground, and closes over what holds it.
            hinged = [isinstance(one.warp, Hinge) for one in self.plan.layers]
            fixed = [isinstance(one.motion, Fixed) and not one.warp for one in self.plan.layers]
            nearness[hinged] = np.maximum(nearness[hinged], nearness[fixed].max(initial=-np.inf))
            nearness[[one.flows for one in self.plan.layers]] = -np.inf
            # The arrow of snow or rain gives only its direction.
            matter = [one.matter for one in self.plan.layers]
            nearness[[isinstance(one, Particles) and crosses_the_frame(one.like) for one in matter]] = np.inf
        return np.argsort(nearness.T, axis=1, kind="stable")

    def occlusions(self, times: ArrayLike) -> dict[str, dict[str, np.ndarray]]:
        """For each layer, the masks of the whole frame that may hide it, and whether each does so at each time.

        Scenery hides what travels further away, a container's front what is inside, and a layer's `behind` always.
        """
        t = _instants(times)
        grounds = self.ground(t) if self.plan.occluders else {}
        found = {}
        for layer in self.plan.layers:
            hides = found[layer.name] = {}
            if grounds and not layer.warp and self.moves(layer.name):
                rows = self.tracks[layer.name](t)
                level = np.fmax(grounds[layer.name], bases := bases_of(self.plan, layer, rows))
                hides |= {one.image: one.floor > level + NEARER * (bases - rows[:, Y]) for one in self.plan.occluders}
            for container in self.plan.scene.containers:
                if stay := stay_in(self.plan, container, layer, self.tracks[layer.name]):
                    hides[container.image] = (stay[0] <= t) & (t < stay[1])
            hides |= dict.fromkeys(layer.behind, np.ones(len(t), bool))
        return found

    def ground(self, times: ArrayLike) -> dict[str, np.ndarray]:
        """The y of the ground under each layer at `times`: NaN where there is none, as in a top view."""
        t = _instants(times)
        return {layer.name: self._ground(layer, t) for layer in self.plan.layers}

    def _ground(self, layer: Layer, t: np.ndarray) -> np.ndarray:
        plan = self.plan
        motion = layer.motion
        if plan.scene.view == "top":
            return np.full(len(t), np.nan)
        rows = self.tracks[layer.name](t)
        if self.in_space:
            return bases_of(plan, layer, rows) + self.in_space[layer.name].lift(t)
        level = level_under(plan, layer, centres(rows, plan.aspect))
        if isinstance(motion, Fixed):
            return np.where(np.isnan(level), bases_of(plan, layer, rows), level)
        if isinstance(motion, Simulated) or motion.release is not None or np.isfinite(level).any():
            return level
        laws = layer.laws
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
        states = self.at(times)
        camera = self.camera(times)
        for rows in states.values():
            rows[:, :2] = 0.5 + (rows[:, :2] - camera[:, :2]) * camera[:, 2:]
            rows[:, SCALE] *= camera[:, 2]
        return states


def solve(plan: Plan, contacts: bool = True) -> Solution:
    """Fit the planned layers and simulate the rest. Without `contacts`, each layer only does what is planned for it."""
    solution = (_in_perspective if plan.scene.view == "ground" else _in_one_plane)(plan, contacts)
    warps = deformations_of(plan)
    for layer in map(plan.layer, {hit.name for hit in solution.contacts}):
        if (joint := joint_of(plan, layer)) and joint.swing:
            warps[layer.name] = _swing_along(plan, layer, joint.pivot, solution.tracks[layer.name])
    tracks = solution.tracks | carried_tracks(plan, warps)
    for layer in plan.layers:
        if layer.warp and not layer.stays_anchored:
            warps[layer.name] = riding(warps[layer.name], layer, tracks[layer.name])
    tracks |= {one.name: ridden(plan, one, tracks, warps) for one in plan.layers if one.rides}
    return replace(solution, tracks=tracks, warps=warps)


def _swing_along(plan: Plan, layer: Layer, pivot: complex, track: Track) -> Deformation:
    """The warp of a pendulum that collides, from its simulated track."""

    def turn(t: np.ndarray) -> np.ndarray:
        return np.radians(track(t.ravel())[:, ROTATION] - layer.start.r).reshape(t.shape)

    return turned_about(pivot, turn, plan.aspect)


def _in_perspective(plan: Plan, contacts: bool) -> Solution:
    flights = flights_of(plan)
    flat = _in_one_plane(flattened(plan, flights), contacts)
    seen = {one.name: in_space(plan, one, flat.tracks[one.name], flights.get(one.name)) for one in plan.layers}
    flown = {name: flight.planned for name, flight in flights.items()}
    bends = flat.bends | {name: one.bend for name, one in flown.items()}
    return Solution(
        plan,
        {name: one.track for name, one in seen.items()},
        flat.parameters | {name: dict(one.parameters) for name, one in flown.items()},
        _in_order([*flat.contacts, *_planned_contacts(plan, flown)]),
        {name: as_seen(plan, plan.layer(name), bend, flights.get(name)) for name, bend in bends.items()},
        in_space=seen,
        from_above=flat,
    )


def _in_one_plane(plan: Plan, contacts: bool) -> Solution:
    planned, gravity = fit_layers(plan)
    tracks = _planned_tracks(plan, planned)
    parameters = {name: dict(planned[name].parameters) if name in planned else {} for name in tracks}
    impacts = _planned_contacts(plan, planned, contacts)
    if contacts and any(layer.free_from < plan.seconds for layer in plan.layers):
        simulated, struck = _simulated(plan, tracks, gravity)
        tracks = tracks | simulated
        impacts = impacts + struck
        for name in simulated if plan.scene.view == "side" else ():
            parameters[name] = {"gravity": gravity} | parameters[name]
    if contacts and plan.scene.pockets:
        tracks = {layer.name: sunk(plan, layer, tracks[layer.name]) for layer in plan.layers}
    bends = {name: one.bend for name, one in planned.items()}
    return Solution(plan, tracks, parameters, _in_order(impacts), bends)


def _planned_tracks(plan: Plan, planned: dict[str, Planned]) -> dict[str, Track]:
    return {one.name: planned[one.name].track if one.name in planned else still(one.start) for one in plan.layers}


def _simulated(plan: Plan, tracks: dict[str, Track], gravity: float) -> tuple[dict[str, Track], list[Contact]]:
    from .physics.simulation import simulate

    if (factor := plan.scene.slowdown) == 1:
        return simulate(plan, tracks, gravity)
    first = time_scaled(plan, 1 / factor)
    planned, gravity = fit_layers(first)
    moved, contacts = simulate(first, _planned_tracks(first, planned), gravity)
    slowed = {name: (lambda t, track=track: track(t / factor)) for name, track in moved.items()}
    return slowed, [replace(one, t=one.t * factor, speed=one.speed / factor) for one in contacts]


def _planned_contacts(plan: Plan, planned: dict[str, Planned], until_release: bool = True) -> list[Contact]:
    ends = {name: min(plan.seconds, plan.layer(name).free_from if until_release else np.inf) for name in planned}
    return [contact for name, one in planned.items() for contact in one.contacts if contact.t <= ends[name]]


def _in_order(contacts: list[Contact]) -> tuple[Contact, ...]:
    return tuple(sorted(contacts, key=lambda contact: contact.t))


def retimed(plan: Plan, names: list[str]) -> Plan:
    """With the times of these layers' key states moved to where their laws put them."""
    motions = {}
    for layer in map(plan.layer, names):
        if isinstance(motion := layer.motion, Fitted):
            planned = fit_layer(*_in_its_plane(plan, layer), plan.scene.gravity, approximate=True)
            if planned.bend.fault:
                raise InputError(planned.bend.fault)
            states = [one.replace(t=round(t, 5)) for one, t in zip(motion.states, planned.times, strict=True)]
            if plan.scene.view == "ground" and layer.falls:
                # The depths of its states were judged by their old times, and must not follow the new ones.
                floors = (
                    np.imag(projection_of(plan).to_picture(upright_of(plan, layer).positions, 0)[0]).round(5).tolist()
                )
                states = [one.replace(floor=floor) for one, floor in zip(states, floors, strict=True)]
            motions[layer.name] = motion.replace(states=states)
    return plan.with_motions(motions)


def with_restitution(plan: Plan, name: str) -> Plan:
    """With a layer's `bounce` held to its material's restitution. A duller one falls as before, and settles sooner."""
    layer = plan.layer(name)
    if not (isinstance(motion := layer.motion, Fitted) and "bounce" in motion.primitives):
        return plan
    fitted = solve(plan, contacts=False).parameters[name]
    held = {"restitution": layer.material.restitution}
    if held["restitution"] < fitted["restitution"] and plan.scene.gravity is None:
        held["gravity"] = round(fitted["gravity"], 4)
    return plan.with_motions({name: motion.replace(parameters=motion.parameters | held)})


def _in_its_plane(plan: Plan, layer: Layer) -> tuple[Plan, Layer]:
    if plan.scene.view == "ground" and not keeps_to_the_ground(plan, layer):
        return plan.with_scene(view="side"), upright_of(plan, layer).layer
    flat = flattened(plan.replace(layers=[layer]))
    return flat, flat.layers[0]


def _instants(times: ArrayLike) -> np.ndarray:
    return np.atleast_1d(np.asarray(times, dtype=float))
