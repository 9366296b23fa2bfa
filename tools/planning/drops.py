"""The motions that end in a container."""

from collections.abc import Mapping

import numpy as np

from ..motion.arrow_paths import path_of, through
from ..motion.physics.colliders import collider_of
from ..motion.physics.containers import ends_at, entered_by, entry_of, inside_of
from ..motion.plan import Container, Fitted, Layer, Plan
from ..motion.segments import fit_layer, usual_gravity
from ..motion.solver import solve
from ..motion.tracks import centres
from ..spec.motions import Trajectory
from .impulses import WIND_UP
from .supports import surfaces_without, with_floors

SLOPES = 1.0, 2.0
"""A lob comes down as steeply as the frame has room for, within these. A flatter one would skim out again."""
LOB_GRAVITY = 0.4
"""As a share of the usual, so that the flight fills a good part of the clip."""
REBOUND = 0.9
"""The restitution of a ball that bounces in. A duller one would have to be thrown out of the frame."""


def bound_for(plan: Plan, arrows: Mapping[str, Trajectory]) -> dict[str, Container]:
    """The container that each arrow ends in, or just over."""
    bound = {}
    for name, arrow in arrows.items():
        for container in plan.scene.containers if arrow.hit is None else ():
            at_the_head = ends_at(plan, container, plan.layer(name), arrow.points[-1])
            if name in container.catches or (at_the_head and not container.catches):
                bound[name] = container
    return bound


def dropped_in(plan: Plan, bound: Mapping[str, Container], arrows: Mapping[str, Trajectory]) -> Plan:
    """Each object that is `bound` for a container is let go in it, and meets only the others that are."""
    if not plan.scene.containers:
        return plan
    plan = plan.with_motions({name: _into(plan, plan.layer(name), one, arrows[name]) for name, one in bound.items()})
    for name, container in bound.items():
        plan.layer(name).passes = [other for other in plan.names if bound.get(other) != container]
    # What falls through a hoop comes back to the ground that it was thrown from.
    thrown_up = any(one.bottomless and plan.layer(name).start.y > one.inside[0][1] for name, one in bound.items())
    plan = with_floors(plan) if thrown_up else plan
    for layer in (layer for layer in plan.layers if layer.free_from < plan.seconds and not layer.loose):
        plan = _unfloored(plan, layer)
    return plan


def _unfloored(plan: Plan, layer: Layer) -> Plan:
    """Without the floors that were only guessed for a body, if they keep it from the bottom of a container."""
    surfaces = surfaces_without(plan, {layer.name})
    if surfaces == plan.scene.surfaces:
        return plan
    trial = plan.with_scene(surfaces=surfaces)
    container = entered_by(trial, layer, solve(trial).tracks[layer.name])
    floors = [one.start[1] for one in plan.scene.surfaces if layer.name in one.under]
    return trial if container and min(floors) < max(y for _, y in container.inside) else plan


def _into(plan: Plan, layer: Layer, container: Container, arrow: Trajectory) -> Fitted:
    """A motion that goes in by itself is kept. A throw that would not, or only skims in, is lobbed."""
    motion = layer.motion
    assert isinstance(motion, Fitted)
    times = np.linspace(0, min(motion.states[-1].t, plan.seconds), 400)
    path = centres(fit_layer(plan, layer, plan.scene.gravity).track(times), plan.aspect)
    entry = entry_of(plan, container, path)
    drawn = len(arrow.points) > 2 or arrow.at
    if layer.falls and not (drawn and entry is not None):
        return _lob(plan, layer, container, path_of(layer.start, arrow.points, plan.aspect)[-1], arrow)
    return motion.replace(release=round(float(times[-1 if entry is None else entry]), 4))


def _lob(plan: Plan, layer: Layer, container: Container, head: complex, arrow: Trajectory) -> Fitted:
    """The lowest throw that comes down steeply into the mouth, clear of the rim. A bounce meets the ground first."""
    collider = collider_of(plan, layer)
    inside = inside_of(plan, container)
    lips = inside[[0, -1]]
    middle = lips.mean()
    here = plan.point(layer.start.x, layer.start.y)
    room = max(abs(lips[1] - lips[0]) / 2 - 1.5 * collider.reach, 0) / 2
    goal = complex(np.clip(head.real, middle.real - room, middle.real + room), middle.imag - collider.reach)
    # Each point has the root of how far gravity alone would have taken it by then, which is in proportion to its time.
    path = np.array([here, goal])
    roots = np.sqrt([0, _least_fall(collider.reach, here, goal, lips)])
    if arrow.law == "bounce":
        floor = max(here.imag, np.imag(inside).max() - collider.reach)
        path, roots = _off_the_floor(collider.reach, here, floor, goal, lips)
    gravity = plan.scene.gravity or LOB_GRAVITY * usual_gravity(plan) or 1.0
    waits = WIND_UP * plan.seconds
    flies = float(roots[-1] * np.sqrt(2 / gravity))
    if arrow.at:
        waits = arrow.at[0]
        flies = arrow.at[-1] - arrow.at[0]
    elif plan.scene.gravity is None:
        flies = min(flies, 0.55 * plan.seconds)
    held = {"gravity": 2 * (roots[-1] / flies) ** 2} | ({"rests": 0.0} if arrow.law == "bounce" else {"drag": 0.0})
    schedule = waits + flies * roots / roots[-1], held
    motion = through(layer.start, path, arrow.law or "ballistic", schedule, plan.aspect)
    if arrow.turn is not None:
        motion.states[-1].r = arrow.turn
    return motion.replace(release=motion.states[-1].t)


def _least_fall(radius: float, start: complex, goal: complex, lips: np.ndarray) -> float:
    """Flights are told apart by how far gravity alone would take a body in their time."""
    step = goal - start
    in_frame = sum(max(end.imag - radius, 0) ** 0.5 for end in (start, goal)) ** 2
    gentle, steep = (slope * abs(step.real) - step.imag for slope in SLOPES)
    least = max(abs(step.imag), float(np.clip(in_frame, gentle, steep)), 1e-3)
    return next((one for one in least * np.linspace(1, 3, 21) if _clears(radius, start, step, one, lips)), least)


def _off_the_floor(
    radius: float, start: complex, floor: float, goal: complex, lips: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The start, landing, second apex and end of a bounce that keeps its speed across, and the roots of their falls."""
    height = floor - start.imag
    across = (goal - start).real

    def roots_landing_at(share: float) -> np.ndarray:
        second = np.sqrt(_least_fall(radius, complex(start.real + share * across, floor), goal, lips))
        rise = min((second**2 + floor - goal.imag) / (2 * second), 0.9 * second)
        apex = max((rise / REBOUND) ** 2, height)
        first = np.sqrt(apex - height) + np.sqrt(apex)
        return np.array([0, first, first + rise, first + second])

    roots = roots_landing_at(0.5)
    for _ in range(3):
        roots = roots_landing_at(roots[1] / roots[-1])
    rows = np.array([start.imag, floor, floor - (roots[2] - roots[1]) ** 2, goal.imag])
    return start.real + across * roots / roots[-1] + 1j * rows, roots


def _clears(radius: float, start: complex, step: complex, fall: float, lips: np.ndarray) -> bool:
    """Whether its descent misses the rim. It may rise in front of the container."""
    share = np.linspace(0, 1.2, 80)
    path = start + step * share + 1j * fall * share * (share - 1)
    descent = path[np.imag(path).argmin() :]
    return bool(np.abs(descent[:, None] - lips).min() > min(radius, 0.4 * np.ptp(np.real(lips))))
