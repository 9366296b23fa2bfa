"""Contacts, by pymunk. Planned layers take part as bodies that nothing can deflect, until they are released."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from statistics import median

import numpy as np
import pymunk

from ..curves import as_rows, dot, velocity
from ..plan import Fitted, Layer, Material, Plan, Simulated, Surface
from ..tracks import OPACITY, ROTATION, SOFTEST_IMPACT, Contact, Track, X, Y, centres, interpolated
from .forms import Form, ends_of, form_of, offsets_of, supporters, trimmed_apart, trimmed_to

UNIT = 1000
"""Pymunk's units in a frame height. Its tolerances suit lengths in pixels."""
TICK = 1 / 120
STRIDE = 0.02
"""The share of the thinnest body's half-width that anything may travel in one step."""
ROLLING = 0.025
"""The coefficient of rolling resistance."""
SETTLING = 0.014
"""In frame heights. A body under gravity that never moves further has only bedded down, and is shown still."""
CORNERS = [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]
WALLS = [Surface(start=start, end=end) for start, end in pairwise(CORNERS)]


@dataclass
class Participant:
    layer: Layer
    form: Form
    planned: np.ndarray
    """Its rows at each tick, were nothing simulated."""
    body: pymunk.Body
    shape: pymunk.Shape
    mass: float


def surfaces_of(plan: Plan) -> list[Surface]:
    return plan.scene.surfaces + (WALLS if plan.scene.view == "top" and plan.scene.walls else [])


def simulate(plan: Plan, tracks: dict[str, Track], gravity: float) -> tuple[dict[str, Track], list[Contact]]:
    """The tracks of the bodies that physics moves, and their impacts. `tracks` are the layers' planned ones."""
    # A break is chaotic, so even the order of the bodies would change it. The order of drawing must not.
    plan = plan.model_copy(update={"layers": sorted(plan.layers, key=lambda layer: layer.name)})
    world = World(plan, tracks, gravity if plan.scene.view == "side" else 0.0)
    poses = world.run()
    moved = {}
    for actor, pose in zip(world.actors, poses.swapaxes(0, 1), strict=True):
        shift = pose - pose[0]
        furthest = np.max(np.hypot(shift[:, 0], shift[:, 1]) / UNIT + np.abs(shift[:, 2]) * actor.form.reach)
        if actor.layer.free_from < plan.seconds and (
            not actor.layer.loose or furthest > (SETTLING if world.gravity else 0)
        ):
            moved[actor.layer.name] = _track(plan, actor, world.times[: len(pose)], pose, tracks[actor.layer.name])
    return moved, [contact for contact in world.contacts if {contact.name, contact.other} & set(moved)]


def _track(plan: Plan, actor: Participant, times: np.ndarray, pose: np.ndarray, planned: Track) -> Track:
    change = (pose - pose[0]) * (1 / UNIT / plan.aspect, 1 / UNIT, 180 / np.pi)
    rows = actor.planned[0, [X, Y, ROTATION]] + change
    swing = offsets_of(actor.layer, actor.planned[0]) * (1 - np.exp(1j * pose[:, 2]))
    rows[:, :2] += as_rows(swing) / (plan.aspect, 1)

    def track(t: np.ndarray) -> np.ndarray:
        result, free = planned(t), t > actor.layer.free_from
        result[np.flatnonzero(free)[:, None], [X, Y, ROTATION]] = interpolated(t[free], times, rows)
        return result

    return track


class World:
    def __init__(self, plan: Plan, tracks: dict[str, Track], gravity: float) -> None:
        self.plan, self.tracks, self.gravity = plan, tracks, gravity
        self.times = np.arange(int(np.ceil(plan.seconds / TICK)) + 1) * TICK
        self.now, self.contacts = 0.0, list[Contact]()
        self.space = pymunk.Space()
        self.space.gravity, self.space.iterations = (0, gravity * UNIT), 20 if gravity else 10
        self.space.sleep_time_threshold, self.space.idle_speed_threshold = 0.5, 1e-3 * UNIT
        self.space.damping = np.exp(-plan.scene.drag) if plan.scene.view == "top" else 1.0
        self.space.on_collision(begin=self._begin, separate=self._separate)
        layers, surfaces = plan.layers, surfaces_of(plan)
        forms = {layer.name: form_of(plan, layer) for layer in layers}
        typical = median(form.area for form in forms.values())
        self.resting = {name: supporters(name, forms) if gravity else [] for name in forms}
        self.tangled: set[frozenset[Hashable]] = set()
        """Pairs that start deep in one another, and so do not collide until they have parted."""
        trimmed = self._trimmed(dict(forms), surfaces)
        self.actors = [
            self._actor(one, trimmed[one.name], one.mass or forms[one.name].area / typical) for one in layers
        ]
        self.owners: dict[pymunk.Shape, tuple[Hashable, Layer | Surface]] = {
            actor.shape: (actor.layer.name, actor.layer) for actor in self.actors
        }
        for number, surface in enumerate(surfaces):
            start, end = (_vector(point) for point in ends_of(plan, surface))
            self.space.add(line := _made_of(pymunk.Segment(self.space.static_body, start, end, 0), surface))
            self.owners[line] = number, surface

    def _trimmed(self, forms: dict[str, Form], surfaces: list[Surface]) -> dict[str, Form]:
        """Masks overlap where things only touch. Left so, they would push each other apart."""
        for layer in self.plan.layers:
            for number, surface in enumerate(surfaces):
                if layer.collides(surface):
                    if form := trimmed_to(forms[layer.name], *ends_of(self.plan, surface)):
                        forms[layer.name] = form
                    else:
                        self.tangled.add(frozenset([layer.name, number]))
        for a, b in combinations(self.plan.layers, 2):
            if a.collides(b):
                if pair := trimmed_apart(forms[a.name], forms[b.name]):
                    forms[a.name], forms[b.name] = pair
                else:
                    self.tangled.add(frozenset([a.name, b.name]))
        return forms

    def _actor(self, layer: Layer, form: Form, mass: float) -> Participant:
        body = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        body.position = _vector(form.centre)
        corners = [_vector(corner) for corner in form.corners]
        shape = pymunk.Circle(body, form.radius * UNIT) if form.radius else pymunk.Poly(body, corners)
        self.space.add(body, _made_of(shape, layer.material))
        planned = self.tracks[layer.name](self.times)
        if layer.visible:
            planned[:, OPACITY] *= (layer.visible[0] <= self.times) & (self.times <= layer.visible[1])
        return Participant(layer, form, planned, body, shape, mass)

    def run(self) -> np.ndarray:
        """Each body's x, y and angle at each tick, until all is at rest."""
        poses = np.zeros((len(self.times), len(self.actors), 3))
        poses[0] = [(*actor.body.position, 0) for actor in self.actors]
        goals = [self._goals(actor) for actor in self.actors]
        busy = max((np.flatnonzero(np.diff(goal, axis=0).any(axis=1)).max(initial=0) for goal in goals), default=0)
        busy = (
            max(busy, max(actor.layer.free_from for actor in self.actors if actor.layer.free_from < np.inf) / TICK) + 1
        )
        thinnest = min(-dot(a.form.normals()[:, None], a.form.corners).min(axis=1).max() for a in self.actors)
        stride, bodies = STRIDE * max(thinnest, 0.01) * UNIT, [actor.body for actor in self.actors]
        waiting, speed = dict(enumerate(self.actors)), 0.0
        for tick in range(len(self.times) - 1):
            self.now = tick * TICK
            for n, actor in list(waiting.items()):
                if actor.layer.free_from < self.now + TICK / 2:
                    self._let_go(waiting.pop(n))
                elif isinstance(actor.layer.motion, Fitted):
                    vx, vy, actor.body.angular_velocity = (goals[n][tick + 1] - poses[tick, n]) / TICK
                    actor.body.velocity = vx, vy
                speed = max(speed, np.hypot(*actor.body.velocity))
            steps = int(np.clip(np.ceil(1.3 * speed * TICK / stride), 8 if self.gravity else 2, 64))
            for _ in range(steps):
                self.space.step(TICK / steps)
                self.now += TICK / steps
            poses[tick + 1] = [(*body.position, body.angle) for body in bodies]
            step, in_sight = poses[tick + 1] - poses[tick], poses[tick + 1, :, 1] < 2 * UNIT
            speed = np.hypot(step[:, 0], step[:, 1])[in_sight].max(initial=0) / TICK
            if self.gravity:
                self._wake_the_unsupported(poses[tick + 1] - poses[0])
            if tick > busy and not step[in_sight].any():
                return poses[: tick + 2]
        return poses

    def _goals(self, actor: Participant) -> np.ndarray:
        """A planned body's poses at each tick."""
        turned = np.radians(actor.planned[:, ROTATION] - actor.planned[0, ROTATION])
        places = centres(actor.planned, self.plan.aspect) + offsets_of(actor.layer, actor.planned)
        return np.column_stack([as_rows(places) * UNIT, turned])

    def _let_go(self, actor: Participant) -> None:
        body, form, motion, ground = actor.body, actor.form, actor.layer.motion, self.space.static_body
        body.body_type = pymunk.Body.DYNAMIC
        body.mass = actor.mass
        corners = [_vector(corner) for corner in form.corners]
        body.moment = pymunk.moment_for_poly(actor.mass, corners)
        # The ground's friction, as joints that hold the body still with a limited force.
        slowing, arm = self.plan.scene.slowing * UNIT * actor.mass, form.reach * UNIT
        if self.plan.scene.view == "top":
            self._brake(pymunk.PivotJoint(ground, body, (0, 0), (0, 0)), slowing)
            self._brake(pymunk.GearJoint(ground, body, 0, 1), slowing * arm * 2 / 3)
        elif form.radius:
            self._brake(pymunk.GearJoint(ground, body, 0, 1), ROLLING * actor.mass * self.gravity * UNIT * arm)
        if isinstance(motion, Fitted):
            track, when = self.tracks[actor.layer.name], actor.layer.free_from
            side = 1 if when <= motion.states[0].t else -1
            body.velocity = _vector(velocity(lambda t: centres(track(t), self.plan.aspect), when, side))
            body.angular_velocity = velocity(lambda t: np.radians(track(t)[:, ROTATION]), when, side).real
        elif isinstance(motion, Simulated) and not actor.layer.loose:
            body.velocity, body.angular_velocity = _vector(complex(*motion.velocity or (0, 0))), np.radians(motion.spin)
        else:
            body.sleep()

    def _brake(self, joint: pymunk.Constraint, force: float) -> None:
        joint.max_bias, joint.max_force = 0, force
        self.space.add(joint)

    def _wake_the_unsupported(self, shifts: np.ndarray) -> None:
        gone = np.hypot(shifts[:, 0], shifts[:, 1]) > SETTLING * UNIT / 4
        names = {actor.layer.name for actor, moved in zip(self.actors, gone, strict=True) if moved}
        for actor in self.actors:
            if actor.layer.free_from <= self.now and names.intersection(self.resting[actor.layer.name]):
                actor.body.activate()

    def _begin(self, arbiter: pymunk.Arbiter, space: pymunk.Space, data: object) -> None:
        (first, second), normal = arbiter.shapes, arbiter.normal
        if isinstance(self.owners[first][1], Surface):
            first, second, normal = second, first, -normal
        (name, layer), (key, other) = self.owners[first], self.owners[second]
        assert isinstance(layer, Layer)
        tick = min(round(self.now / TICK), len(self.times) - 1)
        unseen = any(actor.planned[tick, OPACITY] == 0 for actor in self.actors if actor.shape in (first, second))
        if unseen or not layer.collides(other) or frozenset([name, key]) in self.tangled:
            arbiter.process_collision = False
            return
        a, b, point = first.body, second.body, arbiter.contact_point_set.points[0].point_a
        assert a and b
        speed = (a.velocity_at_world_point(point) - b.velocity_at_world_point(point)).dot(normal) / UNIT
        if speed > SOFTEST_IMPACT and pymunk.Body.DYNAMIC in (a.body_type, b.body_type):
            struck = other.name if isinstance(other, Layer) else None
            self.contacts.append(contact := Contact(self.now, layer.name, struck, (-normal.x, -normal.y), speed))
            if struck:
                self.contacts.append(replace(contact, name=struck, other=layer.name, normal=(normal.x, normal.y)))

    def _separate(self, arbiter: pymunk.Arbiter, space: pymunk.Space, data: object) -> None:
        if self.tangled:
            self.tangled.discard(frozenset(self.owners[shape][0] for shape in arbiter.shapes))


def _vector(point: complex) -> tuple[float, float]:
    return point.real * UNIT, point.imag * UNIT


def _made_of(shape: pymunk.Shape, material: Material) -> pymunk.Shape:
    # Pymunk multiplies the two bodies' values; with roots, a pair of one material has that material's.
    shape.elasticity, shape.friction = material.restitution**0.5, material.friction**0.5
    return shape
