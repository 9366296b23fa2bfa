"""A plan in perspective as it would be seen from straight above, where contacts are solved, and the way back.

Seen from the top or the side, a plan is flat already, and goes both ways unchanged.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .base import Pair
from .curves import as_rows, velocity
from .ground_poses import Upright, ground_pose_of, keeps_to_the_ground, rebounding, upright_of
from .plan import Fitted, Fixed, Layer, Plan, Simulated, State
from .projection import FARTHEST, projection_of
from .segments import Bend, Planned, fit_layers, with_heading
from .tracks import OPACITY, ROTATION, SCALE, Track, centres, interpolated, key_points

TRACE_STATES = 61
FLOOR_RESTITUTION = 0.5


@dataclass(frozen=True)
class Flight:
    """A layer's fitted motion through the air."""

    plane: Upright
    planned: Planned
    gravity: float
    aspect: float

    def at(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its planned positions, and its heights. Once it is let go it falls and rebounds, whatever it hits."""
        positions, heights = self._planned(t)
        layer = self.plane.layer
        rest = self.plane.rest
        if (free := t > layer.free_from).any():
            height = float(self._planned(np.array([layer.free_from]))[1][0]) - rest
            speed = velocity(lambda t: self._planned(t)[1], layer.free_from, -1).real
            kept = (layer.material.restitution * FLOOR_RESTITUTION) ** 0.5
            heights[free] = rest + rebounding(height, speed, self.gravity, kept)(t[free] - layer.free_from)
        return positions, heights

    def _planned(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.plane.in_space(centres(self.planned.track(t), self.aspect), t)


@dataclass(frozen=True)
class InSpace:
    """A layer's motion as the image shows it, with its depth."""

    track: Track
    depth: Track
    lift: Track
    """How far above its position on the ground it is seen, in frame heights. NaN if that ground is out of sight."""


def flights_of(plan: Plan) -> dict[str, Flight]:
    planes = {one.name: upright_of(plan, one) for one in plan.layers if not keeps_to_the_ground(plan, one)}
    side = plan.replace(layers=[plane.layer for plane in planes.values()]).with_scene(view="side")
    planned, gravity = fit_layers(side)
    gravities = {name: one.parameters.get("gravity", gravity) for name, one in planned.items()}
    return {name: Flight(planes[name], one, gravities[name], plan.aspect) for name, one in planned.items()}


def flattened(plan: Plan, flights: dict[str, Flight] | None = None) -> Plan:
    """Each layer is its footprint. One in the air is its trace on the ground, and is met only once it is low enough."""
    if plan.scene.view != "ground":
        return plan
    flights = flights_of(plan) if flights is None else flights
    layers = []
    projection = projection_of(plan)
    poses = {layer.name: ground_pose_of(plan, layer) for layer in plan.layers}
    tops = {
        name: float(projection.from_picture(np.array(one.centre), one.depth)[1]) + one.rise * one.depth
        for name, one in poses.items()
        if name not in flights and one.depth < FARTHEST
    }
    for layer in plan.layers:
        pose = poses[layer.name]
        if flight := flights.get(layer.name):
            depth = float(flight.plane.depths[0])
            changes = _trace(plan, layer, flight, max(tops.values(), default=0))
        else:
            positions = pose.to_ground(key_points(plan, layer))
            motion = _with_states(layer.motion, _moved(plan, layer.states, positions, r=0.0))
            depth = pose.depth
            changes = {"motion": motion, "solid": layer.solid and pose.depth < FARTHEST}
        layers.append(layer.replace(**changes | {"outline": layer.outline and pose.footprint(depth)}))
    ground = partial(on_the_ground, plan)
    surfaces = [one.replace(start=ground(one.start), end=ground(one.end)) for one in plan.scene.surfaces]
    pockets = [
        one.replace(centre=ground(one.centre), radius=min(one.radius * float(projection.depth_at(one.centre[1])), 1))
        for one in plan.scene.pockets
    ]
    return plan.replace(layers=layers).with_scene(view="top", walls=False, surfaces=surfaces, pockets=pockets)


def raised(plan: Plan, flat: Plan) -> Plan:
    """`plan`, with the changes that were made to the motions of its flattened form."""
    if plan.scene.view != "ground":
        return flat
    layers = []
    for layer, before, after in zip(plan.layers, flattened(plan).layers, flat.layers, strict=True):
        motion = layer.motion
        changed = after.motion
        if isinstance(motion, Fitted) and isinstance(changed, Fitted) and changed.states == before.states:
            motion = motion.replace(release=changed.release)
        elif changed != before.motion and keeps_to_the_ground(plan, layer):
            points = ground_pose_of(plan, layer).to_picture(key_points(plan, after))[0].round(6)
            motion = _with_states(changed, _moved(plan, after.states, points, r=layer.start.r, floor=layer.start.floor))
        layers.append(layer.replace(motion=motion, passes=after.passes))
    return plan.replace(layers=layers)


def on_the_ground(plan: Plan, point: Pair, layer: Layer | None = None) -> Pair:
    """A point of the image in the flattened plan: one on the ground, or the centre of a `layer` that stands on it."""
    if plan.scene.view != "ground":
        return point
    seen = np.array(plan.point(*point))
    position = complex(ground_pose_of(plan, layer).to_ground(seen) if layer else projection_of(plan).on_ground(seen))
    return position.real / plan.aspect, position.imag


def in_space(plan: Plan, layer: Layer, flat: Track, flight: Flight | None) -> InSpace:
    """From a layer's track in the flattened plan. Its turn there is about the upright, and is left out."""
    pose = ground_pose_of(plan, layer)
    projection = projection_of(plan)
    times = np.array([state.t for state in layer.states])
    poses = np.array([state.row() for state in layer.states])
    start = float(flight.plane.depths[0]) if flight else pose.depth

    def seen(t: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        positions = centres(flat(t), plan.aspect)
        if not flight:
            return *pose.to_picture(positions), np.zeros(len(t))
        planned, heights = flight.at(t)
        positions = np.where(t > layer.free_from, positions, planned)
        (points, depths), beneath = (projection.to_picture(positions, one) for one in (heights, flight.plane.rest))
        return points, depths, np.maximum(np.imag(beneath[0] - points), 0)

    def track(t: np.ndarray) -> np.ndarray:
        points, depths, _ = seen(t)
        rows = interpolated(t, times, poses)
        rows[:, :2] = as_rows(points) / (plan.aspect, 1)
        rows[:, SCALE] *= start / depths
        if plan.scene.pockets and not flight:
            rows[:, OPACITY] = flat(t)[:, OPACITY]
        if flight:
            rows[:, ROTATION] = flight.planned.track(t)[:, ROTATION]
        return rows.round(12)

    return InSpace(
        track if flight and flight.plane.heading is None else with_heading(plan, layer, track),
        lambda t: seen(t)[1],
        lambda t: seen(t)[2] if start < FARTHEST else np.full(len(t), np.nan),
    )


def as_seen(plan: Plan, layer: Layer, bend: Bend, flight: Flight | None) -> Bend:
    """A bend that was measured in the plane where a layer was fitted, with its point in the image."""
    point = plan.points([bend.lawful])
    if flight:
        seen = projection_of(plan).to_picture(*flight.plane.in_space(point, np.array([layer.states[bend.state].t])))[0]
    else:
        seen = ground_pose_of(plan, layer).to_picture(point)[0]
    return replace(bend, lawful=(float(seen[0].real / plan.aspect), float(seen[0].imag)))


def _trace(plan: Plan, layer: Layer, flight: Flight, tallest: float) -> dict[str, object]:
    assert isinstance(layer.motion, Fitted)
    start = layer.start.t
    clip = np.linspace(0, plan.seconds, 201)
    times = np.linspace(start, max(min(layer.free_from, plan.seconds), start + 1e-3), TRACE_STATES)
    states = _moved(plan, [State(t=t, x=0, y=0) for t in times.tolist()], flight.at(times)[0])
    low_from = float(clip[flight.at(clip)[1] - flight.plane.rest > 0.8 * tallest].max(initial=0))
    shown, hidden = layer.visible or (0, plan.seconds)
    return {
        "motion": Fitted(states=states, primitives=["linear"], release=layer.motion.release),
        "visible": (max(shown, low_from), hidden),
        "solid": layer.solid and low_from < hidden,
    }


def _moved(plan: Plan, states: list[State], points: np.ndarray, **more: float | None) -> list[State]:
    pairs = zip(states, points.tolist(), strict=True)
    return [state.replace(x=point.real / plan.aspect, y=point.imag, **more) for state, point in pairs]


def _with_states(motion: Fitted | Simulated | Fixed, states: list[State]) -> Fitted | Simulated | Fixed:
    return motion.replace(**{"states": states, "facing": None} if isinstance(motion, Fitted) else {"state": states[0]})
