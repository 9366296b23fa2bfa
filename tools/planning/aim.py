"""Solving backward: the launch that brings a body to a place at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..motion.curves import dot, newton_step
from ..motion.physics.colliders import collider_of, ends_of, penetration
from ..motion.physics.simulation import surfaces_of
from ..motion.plan import Layer, Plan, Simulated, Surface
from ..motion.segments import usual_gravity
from ..motion.solver import Solution, solve
from ..motion.tracks import centres

NEAR_ENOUGH = 0.002
"""In frame heights."""
ROUNDS = 10


def aimed(plan: Plan, name: str, position: tuple[float, float], t: float, rebound: bool = False) -> Simulated:
    """Straight there if the way is clear and no `rebound` is asked for; otherwise off a surface or a wall."""
    layer = plan.layer(name)
    target = plan.point(*position)
    if not layer.start.t < t <= plan.seconds:
        raise InputError(f"{name} must arrive after {layer.start.t:g} s and by {plan.seconds:g} s, not at {t:g} s.")
    # The search leaves out the other simulated bodies, which would make it chaotic. A shot must clear them afterwards.
    rest = [one for one in plan.layers if one.name != name and one.free_from < np.inf]
    alone = plan.replace(layers=[one for one in plan.layers if one not in rest], seconds=t)
    alone = alone.with_scene(gravity=usual_gravity(plan))
    arrived = replace(collider_of(plan, layer), centre=target)
    obstacles = [collider_of(plan, one) for one in rest if one.loose and layer.collides(one)]
    obstacles = [collider for collider in obstacles if penetration(arrived, collider)[0] < -NEAR_ENOUGH]
    for guess in _guesses(alone, name, target, rebound):
        shot = _homed(alone, name, target, guess)
        if shot is None or (rebound and not any(contact.name == name for contact in shot.contacts)):
            continue
        path = [collider_of(plan, layer, row) for row in shot.at(np.linspace(0, t, 120))[name]]
        if all(
            penetration(one, collider)[0] <= max(penetration(path[0], collider)[0], 0)
            for collider in obstacles
            for one in path
        ):
            motion = shot.plan.layer(name).motion
            assert isinstance(motion, Simulated)
            return motion
    raise InputError(
        f"No launch brings {name} there at {t:g} s, straight or off one surface. "
        "Choose a place that it can reach with nothing in the way, or give it milestones."
    )


def mirror_image(plan: Plan, layer: Layer, surface: Surface, target: complex) -> tuple[complex, float]:
    """Where to head for in order to reach `target` off a surface, and the rebound's restitution."""
    collider = collider_of(plan, layer)
    start, end = ends_of(plan, surface)
    normal = 1j * np.exp(1j * np.angle(end - start))
    normal *= np.sign(dot(normal, collider.centre - start)) or 1
    kept = max((surface.restitution * layer.material.restitution) ** 0.5, 0.1)
    return complex(
        target - normal * (dot(normal, target - start) - collider.breadth(normal) / 2) * (1 + 1 / kept)
    ), kept


def _guesses(plan: Plan, name: str, target: complex, rebound: bool) -> Iterator[complex]:
    """Velocities toward the target, and toward its image in each surface, nearest first."""
    layer = plan.layer(name)
    collider = collider_of(plan, layer)
    span = plan.seconds - layer.start.t
    images = [mirror_image(plan, layer, one, target)[0] for one in filter(layer.collides, surfaces_of(plan))]
    for goal in ([] if rebound else [target]) + sorted(images, key=lambda image: abs(image - collider.centre)):
        path = goal - collider.centre
        if plan.scene.view == "top":
            slowing = plan.scene.slowing
            far = abs(path)
            stops = 2 * far < slowing * span**2
            yield np.exp(1j * np.angle(path)) * (
                np.sqrt(2 * slowing * far) if stops else far / span + slowing * span / 2
            )
        else:
            lob = path / span - 0.5j * usual_gravity(plan) * span
            yield from [lob] if goal == target else [complex(lob.real, share * lob.imag) for share in (0.5, 0.1, -0.3)]


def _homed(plan: Plan, name: str, target: complex, velocity: complex) -> Solution | None:
    """Newton's method on the simulation."""

    def shot(velocity: complex) -> tuple[Solution, complex]:
        motion = Simulated(state=plan.layer(name).start, velocity=(round(velocity.real, 5), round(velocity.imag, 5)))
        solution = solve(plan.with_motions({name: motion}))
        return solution, complex(centres(solution.at(plan.seconds)[name], plan.aspect)[0]) - target

    for _ in range(ROUNDS):
        solution, miss = shot(velocity)
        if abs(miss) < NEAR_ENOUGH:
            return solution
        nudge = 0.02 * abs(velocity) + 1e-3
        step = newton_step([(shot(velocity + nudge * axis)[1] - miss) / nudge for axis in (1, 1j)], miss, 1e-3)
        velocity += step * min(1, (0.5 * abs(velocity) + 0.05) / (abs(step) or 1))
    return None
