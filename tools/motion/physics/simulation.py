"""Contacts, by pymunk. Planned layers take part as bodies that nothing can deflect, until they are released."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pymunk

from ..appearance import LayerImages
from ..curves import as_rows, dot, velocity
from ..plan import Container, Fitted, Fixed, Layer, Material, Plan, Simulated, Surface, tempo_of
from ..tracks import OPACITY, ROTATION, SOFTEST_IMPACT, Contact, Track, X, Y, centres, interpolated
from ..warps import carried_tracks, deformation_of
from .colliders import Collider, collider_of, ends_of, offsets_of, supporters
from .containers import capture_radius, is_within, surfaces_of, walls_of
from .rigid_bodies import Joint, Solid, joint_of, solids_of, turns_in_the_picture

UNIT = 1000
"""Pymunk's units in a frame height. Its tolerances suit lengths in pixels."""
TICK = 1 / 120
STRIDE = 0.02
"""The share of the thinnest body's half-width that anything may travel in one step."""
ROLLING = 0.025
"""The coefficient of rolling resistance."""
SETTLING = 0.014
"""In frame heights. A body under gravity that never moves further has only bedded down, and is shown still."""
AIR = 1.5
"""How fast the wind takes a middling body with it, per second."""
CONTENTS = 5.0
"""How fast a body is slowed once it has touched the inside of a container, per second. It would swirl round in one,
but in a plane it could only run up the far side and out."""
SKID = 1.5
"""How hard a body that brakes does so, per second, in proportion to the speed of its collision."""
PHYSICS = Layer.model_fields.keys() - LayerImages.model_fields.keys() | {"name", "visible", "warp"}
_last_run: dict[str, tuple[np.ndarray, list[Contact]]] = {}


@dataclass
class Participant:
    layer: Layer
    solid: Solid
    planned: np.ndarray
    """Its rows at each tick, were nothing simulated."""
    body: pymunk.Body
    joint: Joint | None

    @property
    def collider(self) -> Collider:
        return self.solid.collider

    @cached_property
    def free_from(self) -> float:
        return self.joint.free_from if self.joint else self.layer.free_from


def simulate(plan: Plan, tracks: dict[str, Track], gravity: float) -> tuple[dict[str, Track], list[Contact]]:
    """The tracks of the bodies that physics moves, and their impacts. `tracks` are the layers' planned ones."""
    # A break is chaotic, so even the order of the bodies would change it. The order of drawing must not.
    plan = plan.replace(layers=sorted(plan.layers, key=lambda layer: layer.name))
    held = {one.name: deformation_of(one, plan) for one in plan.layers if _meets_others(one)}
    tracks = tracks | carried_tracks(plan, held)
    world = World(plan, tracks, gravity if plan.scene.view == "side" else 0.0)
    # Planning, the checks and the renderer solve the same plan in turn, with and without its images.
    key = plan.model_dump_json(include={"seconds": True, "aspect": True, "scene": True, "layers": {"__all__": PHYSICS}})
    poses, contacts = _last_run.get(key) or (world.run(), world.contacts)
    _last_run.clear()
    _last_run[key] = poses, contacts
    moved = {}
    for actor, pose in zip(world.actors, poses.swapaxes(0, 1), strict=True):
        shift = pose - pose[0]
        furthest = np.max(np.hypot(shift[:, 0], shift[:, 1]) / UNIT + np.abs(shift[:, 2]) * actor.collider.reach)
        if actor.free_from < plan.seconds and (not actor.layer.loose or furthest > (SETTLING if world.gravity else 0)):
            moved[actor.layer.name] = _track(plan, actor, world.times[: len(pose)], pose, tracks[actor.layer.name])
    return moved, [contact for contact in contacts if {contact.name, contact.other} & set(moved)]


def _meets_others(layer: Layer) -> bool:
    return layer.solid and layer.stays_anchored and turns_in_the_picture(layer.warp)


def _track(plan: Plan, actor: Participant, times: np.ndarray, pose: np.ndarray, planned: Track) -> Track:
    change = (pose - pose[0]) * (1 / UNIT / plan.aspect, 1 / UNIT, 180 / np.pi)
    rows = actor.planned[0, [X, Y, ROTATION]] + change
    swing = offsets_of(actor.layer, actor.planned[0]) * (1 - np.exp(1j * pose[:, 2]))
    rows[:, :2] += as_rows(swing) / (plan.aspect, 1)

    def track(t: np.ndarray) -> np.ndarray:
        result = planned(t)
        free = t > actor.free_from
        result[np.flatnonzero(free)[:, None], [X, Y, ROTATION]] = interpolated(t[free], times, rows)
        if actor.joint:  # The solver lets a joint give a little in a blow.
            arm = centres(actor.planned[0], plan.aspect) - actor.joint.pivot
            turn = np.exp(1j * np.radians(result[:, ROTATION] - actor.planned[0, ROTATION]))
            result[:, :2] = as_rows(actor.joint.pivot + arm * turn) / (plan.aspect, 1)
        return result

    return track


class World:
    def __init__(self, plan: Plan, tracks: dict[str, Track], gravity: float) -> None:
        self.plan = plan
        self.tracks = tracks
        self.gravity = gravity
        self.times = np.arange(int(np.ceil(plan.seconds / TICK)) + 1) * TICK
        self.now = 0.0
        self.contacts = list[Contact]()
        self.space = pymunk.Space()
        self.space.gravity = (0, gravity * UNIT)
        self.space.iterations = 20 if gravity else 10
        self.space.sleep_time_threshold = 0.5
        self.space.idle_speed_threshold = 1e-3 * UNIT
        self.space.damping = np.exp(-plan.scene.drag) if plan.scene.view == "top" else 1.0
        self.space.on_collision(begin=self._begin, separate=self._separate)
        layers = plan.layers
        surfaces = surfaces_of(plan)
        colliders = {layer.name: collider_of(plan, layer) for layer in layers}
        self.resting = {name: below for name in colliders if gravity and (below := supporters(name, colliders))}
        solids, self.tangled = solids_of(plan, surfaces)
        self.owners: dict[pymunk.Shape, tuple[Hashable, Layer | Surface]] = {}
        self.actors = [self._actor(layer, solids[layer.name]) for layer in layers]
        self.linings = {surfaces.index(wall): one for one in plan.scene.containers for wall in walls_of(one)}
        self.contained: dict[str, Container] = {}
        self.friction: dict[str, list[tuple[pymunk.Constraint, float]]] = {}
        """For each body, its joints with the ground, and the force of each at a unit of deceleration."""
        for number, surface in enumerate(surfaces):
            start, end = (_vector(point) for point in ends_of(plan, surface))
            self.space.add(line := _made_of(pymunk.Segment(self.space.static_body, start, end, 0), surface))
            self.owners[line] = number, surface

    def _actor(self, layer: Layer, solid: Solid) -> Participant:
        body = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        body.position = _vector(solid.collider.centre)
        polygons = [pymunk.Poly(body, [_vector(corner) for corner in piece]) for piece in solid.pieces]
        shapes = polygons or [pymunk.Circle(body, (solid.collider.radius or 0) * UNIT)]
        self.space.add(body, *(_made_of(shape, layer.material) for shape in shapes))
        self.owners |= dict.fromkeys(shapes, (layer.name, layer))
        planned = self.tracks[layer.name](self.times)
        planned[:, OPACITY] *= layer.is_shown(self.times)
        return Participant(layer, solid, planned, body, joint_of(self.plan, layer))

    def run(self) -> np.ndarray:
        """Each body's x, y and angle at each tick, until all is at rest."""
        poses = np.zeros((len(self.times), len(self.actors), 3))
        poses[0] = [(*actor.body.position, 0) for actor in self.actors]
        goals = [self._goals(actor) for actor in self.actors]
        busy = max((np.flatnonzero(np.diff(goal, axis=0).any(axis=1)).max(initial=0) for goal in goals), default=0)
        busy = max(busy, max(actor.free_from for actor in self.actors if actor.free_from < np.inf) / TICK) + 1
        thinnest = min(-dot(a.collider.normals[:, None], a.collider.corners).min(axis=1).max() for a in self.actors)
        stride = STRIDE * max(thinnest, 0.01) * UNIT
        bodies = [actor.body for actor in self.actors]
        is_driven = [bool(actor.layer.laws) or _meets_others(actor.layer) for actor in self.actors]
        waiting = {n: actor for n, actor in enumerate(self.actors) if is_driven[n] or actor.free_from < np.inf}
        speed = 0.0
        for tick in range(len(self.times) - 1):
            self.now = tick * TICK
            for n, actor in list(waiting.items()):
                if actor.free_from < self.now + TICK / 2:
                    self._release(waiting.pop(n))
                elif is_driven[n]:
                    vx, vy, actor.body.angular_velocity = ((goals[n][tick + 1] - poses[tick, n]) / TICK).tolist()
                    actor.body.velocity = vx, vy
                speed = max(speed, math.hypot(*actor.body.velocity))
            for actor in self.actors if self.plan.scene.wind or self.contained else ():
                self._drag(actor)
            steps = min(max(math.ceil(1.3 * speed * TICK / stride), 8 if self.gravity else 2), 64)
            for _ in range(steps):
                self.space.step(TICK / steps)
                self.now += TICK / steps
            poses[tick + 1] = [(*body.position, body.angle) for body in bodies]
            step = poses[tick + 1] - poses[tick]
            in_sight = poses[tick + 1, :, 1] < 2 * UNIT
            speed = np.hypot(step[:, 0], step[:, 1])[in_sight].max(initial=0) / TICK
            if self.plan.scene.pockets:
                self._capture(poses[tick + 1])
            if self.resting:
                self._wake_the_unsupported(poses[tick + 1] - poses[0])
            if tick > busy and not step[in_sight].any():
                return poses[: tick + 2]
        return poses

    def _goals(self, actor: Participant) -> np.ndarray:
        """A planned body's poses at each tick."""
        turned = np.radians(actor.planned[:, ROTATION] - actor.planned[0, ROTATION])
        positions = centres(actor.planned, self.plan.aspect) + offsets_of(actor.layer, actor.planned)
        return np.column_stack([as_rows(positions) * UNIT, turned])

    def _release(self, actor: Participant) -> None:
        body = actor.body
        collider = actor.collider
        ground = self.space.static_body
        touching = list[pymunk.Arbiter]()
        body.each_arbiter(touching.append)
        body.body_type = pymunk.Body.DYNAMIC
        body.mass = mass = actor.solid.mass
        if actor.layer.concave:
            body.moment = mass * actor.solid.gyration * UNIT**2
        else:
            body.moment = pymunk.moment_for_poly(mass, [_vector(corner) for corner in collider.corners])
        # The ground's friction, as joints that hold the body still with a limited force.
        arm = collider.reach * UNIT
        if actor.joint:
            self._pin(actor, actor.joint)
        elif self.plan.scene.view == "top":
            joints = pymunk.PivotJoint(ground, body, (0, 0), (0, 0)), pymunk.GearJoint(ground, body, 0, 1)
            self.friction[actor.layer.name] = [(joints[0], UNIT * mass), (joints[1], UNIT * mass * arm * 2 / 3)]
            slowing = self.plan.scene.slowing if actor.layer.slowing is None else actor.layer.slowing
            self._brake(joints[0], slowing * UNIT * mass)
            self._brake(joints[1], slowing * UNIT * mass * arm * 2 / 3)
        elif collider.radius:
            self._brake(pymunk.GearJoint(ground, body, 0, 1), ROLLING * mass * self.gravity * UNIT * arm)
        if actor.layer.loose:
            # Chipmunk corrupts its memory if a body is put to sleep in the middle of a contact.
            if not touching:
                body.sleep()
            return
        speed, body.angular_velocity = self._launch(actor)
        if actor.joint:  # Its spin is about the pivot.
            speed += 1j * body.angular_velocity * (collider.centre - actor.joint.pivot)
        body.velocity = _vector(speed)

    def _launch(self, actor: Participant) -> tuple[complex, float]:
        """Its velocity at its release, and its spin in radians a second."""
        motion = actor.layer.motion
        if isinstance(motion, Fixed):
            return 0j, np.radians(actor.joint.swing.push) if actor.joint and actor.joint.swing else 0
        if isinstance(motion, Fitted) and not motion.velocity:
            track = self.tracks[actor.layer.name]
            side = 1 if actor.free_from <= motion.states[0].t else -1
            speed = velocity(lambda t: centres(track(t), self.plan.aspect), actor.free_from, side)
            return speed, velocity(lambda t: np.radians(track(t)[:, ROTATION]), actor.free_from, side).real
        share = 1 / actor.solid.mass if isinstance(motion, Simulated) and motion.by_mass else 1
        return share * complex(*motion.velocity or (0, 0)), share * np.radians(motion.spin)

    def _pin(self, actor: Participant, joint: Joint) -> None:
        self.space.add(pymunk.PivotJoint(self.space.static_body, actor.body, _vector(joint.pivot)))
        gyration = actor.body.moment / actor.body.mass / UNIT**2
        pull = _vector(joint.pull(actor.collider.centre, gyration, self.gravity))

        def step(body: pymunk.Body, gravity: object, damping: float, seconds: float) -> None:
            pymunk.Body.update_velocity(body, pull, math.exp(-2 * joint.damping * seconds), seconds)

        actor.body.velocity_func = step

    def _drag(self, actor: Participant) -> None:
        """A tick's worth of the wind or, in a container, of what it holds."""
        body = actor.body
        container = self.contained.get(actor.layer.name)
        wind = self.plan.scene.wind
        if body.body_type != pymunk.Body.DYNAMIC:
            return
        if container and is_within(self.plan, container, complex(*body.position) / UNIT + 0.5j * actor.collider.reach):
            if not body.is_sleeping:
                kept = math.exp(-CONTENTS * TICK)
                body.velocity = body.velocity.x * kept, max(body.velocity.y, body.velocity.y * kept)
                body.angular_velocity *= kept
        elif wind:
            gained = -math.expm1(-AIR * actor.solid.breadth / actor.solid.mass * TICK)
            body.velocity = body.velocity.interpolate_to(_vector(complex(*wind)), gained)

    def _brake(self, joint: pymunk.Constraint, force: float) -> None:
        joint.max_bias = 0
        joint.max_force = force
        self.space.add(joint)

    def _capture(self, poses: np.ndarray) -> None:
        """Stop each body that is over a pocket, and let nothing meet it."""
        for actor, (x, y, _) in zip(self.actors, poses.tolist(), strict=True):
            for pocket in self.plan.scene.pockets if actor.body.velocity != (0, 0) else ():
                if abs(complex(x, y) / UNIT - self.plan.point(*pocket.centre)) < capture_radius(pocket, actor.collider):
                    actor.body.velocity = 0, 0
                    actor.body.angular_velocity = 0
                    for shape in actor.body.shapes:
                        shape.sensor = True

    def _skid(self, layer: Layer, speed: float) -> None:
        for joint, force in self.friction.get(layer.name, []) if layer.brakes else ():
            joint.max_force = max(joint.max_force, SKID * tempo_of(self.plan) * speed * force)

    def _wake_the_unsupported(self, shifts: np.ndarray) -> None:
        gone = np.hypot(shifts[:, 0], shifts[:, 1]) > SETTLING * UNIT / 4
        names = {actor.layer.name for actor, moved in zip(self.actors, gone, strict=True) if moved}
        for actor in self.actors:
            if names.intersection(self.resting.get(actor.layer.name, ())) and actor.layer.free_from <= self.now:
                actor.body.activate()

    def _begin(self, arbiter: pymunk.Arbiter, space: pymunk.Space, data: object) -> None:
        first, second = arbiter.shapes
        normal = arbiter.normal
        if isinstance(self.owners[first][1], Surface):
            first, second, normal = second, first, -normal
        name, layer = self.owners[first]
        key, other = self.owners[second]
        assert isinstance(layer, Layer)
        tick = min(round(self.now / TICK), len(self.times) - 1)
        a = first.body
        b = second.body
        unseen = any(actor.planned[tick, OPACITY] == 0 for actor in self.actors if actor.body in (a, b))
        tangled = frozenset([name, key]) in self.tangled
        if unseen or tangled or first.sensor or second.sensor or not layer.collides(other):
            arbiter.process_collision = False
            return
        if isinstance(key, int) and key in self.linings:
            self.contained[layer.name] = self.linings[key]
        point = arbiter.contact_point_set.points[0].point_a
        assert a and b
        speed = (a.velocity_at_world_point(point) - b.velocity_at_world_point(point)).dot(normal) / UNIT
        if speed > SOFTEST_IMPACT and pymunk.Body.DYNAMIC in (a.body_type, b.body_type):
            struck = other.name if isinstance(other, Layer) else None
            self.contacts.append(contact := Contact(self.now, layer.name, struck, (-normal.x, -normal.y), speed))
            if struck:
                self._skid(layer, speed)
                self._skid(self.plan.layer(struck), speed)
                self.contacts.append(replace(contact, name=struck, other=layer.name, normal=(normal.x, normal.y)))

    def _separate(self, arbiter: pymunk.Arbiter, space: pymunk.Space, data: object) -> None:
        if self.tangled:
            self.tangled.discard(frozenset(self.owners[shape][0] for shape in arbiter.shapes))


def _vector(point: complex) -> tuple[float, float]:
    return point.real * UNIT, point.imag * UNIT


def _made_of(shape: pymunk.Shape, material: Material) -> pymunk.Shape:
    # Pymunk multiplies the two bodies' values; with roots, a pair of one material has that material's.
    shape.elasticity = material.restitution**0.5
    shape.friction = material.friction**0.5
    return shape
