"""Particles that cross a region on a wind, or stream from a point. Each is born again once it is gone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..curves import as_complex
from ..matter import KINDS, Mass, Particles, Pieces
from ..physics.colliders import collider_of, ends_of
from ..plan import Layer, Plan, tempo_of

Segment = tuple[complex, complex]


def surfaces_under(plan: Plan, layer: Layer) -> list[Segment]:
    return [ends_of(plan, one) for one in plan.scene.surfaces if not one.under or layer.name in one.under]


def stopped(origins: np.ndarray, positions: np.ndarray, surfaces: list[Segment]) -> np.ndarray:
    """The positions, each held back at the first surface between it and its origin."""
    for start, end in surfaces:
        if start == end:
            continue
        before = (origins - start) / (end - start)
        after = (positions - start) / (end - start)
        crosses = np.imag(before) * np.imag(after) < 0
        share = np.imag(before) / np.where(crosses, np.imag(before - after), 1)
        along = np.real(before + share * (after - before))
        positions = np.where(crosses & (along >= 0) & (along <= 1), origins + share * (positions - origins), positions)
    return positions


FADE = 0.4
"""The seconds in which those that fill a region come into view. The first frame must be the photo."""
SOFT_EDGE = 0.04
"""In frame heights. They fade out over this at a box's edge."""
REPOSE = 0.6
"""The slope of a heap."""
GOLDEN = 0.618034


@dataclass(frozen=True)
class Swarm:
    """What is drawn by chance for each particle."""

    depth: np.ndarray
    """A nearer one is larger and faster. 1 is usual."""
    turn: np.ndarray
    """Its place in the order of births, from 0 to 1."""
    lane: np.ndarray
    phase: np.ndarray
    noise: np.ndarray

    def eddies(self, age: np.ndarray) -> np.ndarray:
        return np.sin(self.phase + 2.5 * age * self.depth) + 0.5j * np.sin(3 * self.phase + 1.7 * age)


def swarm_of(count: int, seed: int) -> Swarm:
    random = np.random.default_rng(seed)
    depth = 0.55 + 1.1 * random.random(count) ** 2.5
    turn = (np.arange(count) + random.random(count)) / max(count, 1)
    noise = as_complex(random.normal(size=(count, 2)).clip(-2.5, 2.5))
    return Swarm(depth, turn, random.random(count), 2 * np.pi * random.random(count), noise)


def drifting(plan: Plan, layer: Layer, particles: Particles, gravity: float) -> Mass:
    swarm = swarm_of(particles.count, particles.seed)
    at = (
        _crossing(plan, layer, particles, swarm)
        if particles.box or particles.are_sprites
        else _streaming(plan, layer, particles, swarm, gravity)
    )
    return Mass(layer.start.t, np.ones(particles.count), at)


def _crossing(plan: Plan, layer: Layer, particles: Particles, swarm: Swarm) -> Callable[[float], Pieces]:
    kind = KINDS[particles.like]
    left, top, right, bottom = particles.box or (0, 0, 1, 1)
    arrow = plan.point(*particles.arrow[1]) - plan.point(*particles.arrow[0])
    heading = arrow / abs(arrow)
    corners = np.array([plan.point(x, y) for x in (left, right) for y in (top, bottom)]) / heading
    sizes = kind.size * particles.size * (swarm.depth**0.5 if particles.are_sprites else swarm.depth)
    margin = kind.sway + sizes * (collider_of(plan, layer).reach if particles.are_sprites else 1)
    speeds = abs(arrow) / particles.travel * swarm.depth**0.6
    lives = (np.ptp(np.real(corners)) + 2 * margin) / speeds
    surfaces = surfaces_under(plan, layer)
    ends = (particles.lasts or np.inf) + FADE
    # An edge that lies on the frame's needs no fading.
    edges = np.where([left > 0, top > 0, right < 1, bottom < 1], [left, top, right, bottom], [-9, -9, 9, 9])

    def at(t: float) -> Pieces:
        since = t - layer.start.t
        cycle, age = np.divmod(since - swarm.turn * lives, lives)
        lane = np.imag(corners).min() + (swarm.lane + GOLDEN * cycle) % 1 * np.ptp(np.imag(corners))
        origins = heading * (np.real(corners).min() - margin + 1j * lane)
        clock = age / particles.travel * kind.travel
        positions = origins + heading * (speeds * age + 1j * kind.sway * swarm.eddies(clock))
        positions = stopped(origins, positions, surfaces)
        x = np.real(positions) / plan.aspect
        y = np.imag(positions)
        inside = np.min([x - edges[0], y - edges[1], edges[2] - x, edges[3] - y], axis=0)
        # A leaf is too large to appear from nowhere, so it blows in.
        begun = cycle >= 0 if particles.are_sprites else np.clip(min(since, ends - since) / FADE, 0, 1)
        opacities = np.clip(inside / SOFT_EDGE, 0, 1) * begun * (since - age <= (particles.lasts or np.inf))
        return Pieces(positions, swarm.phase + 2 * np.real(swarm.noise) * clock, sizes, opacities)

    return at


def _streaming(
    plan: Plan, layer: Layer, particles: Particles, swarm: Swarm, gravity: float
) -> Callable[[float], Pieces]:
    kind = KINDS[particles.like]
    tail, head = (plan.point(*end) for end in particles.arrow)
    size = kind.size * particles.size
    life = particles.travel
    lasts = particles.lasts or max(plan.seconds - layer.start.t, life)
    # Slower than usual, they keep to the same arc. Under the same gravity they would have to be shot upward.
    flight = min(life, kind.travel / tempo_of(plan))
    fall = 0.5j * gravity * kind.weight * flight**2 * (plan.scene.view != "top")
    surfaces = surfaces_under(plan, layer)
    heaps = particles.like == "sand"
    origins = tail + size * swarm.noise
    if heaps:
        # Each grain lands on top of those before it, and slides down their slope.
        radius = size * np.sqrt(1.2 * particles.count * swarm.turn / REPOSE)
        across = 2 * swarm.lane - 1
        goals = head - 1j * REPOSE * radius
        slides = radius * (across + 1j * REPOSE * np.abs(across))
        births = swarm.turn * (particles.lasts or max(0.9 * lasts - 1.5 * life, life))
    else:
        goals = head + (head - tail) * kind.spread * swarm.noise
        slides = 0
        births = swarm.turn * life

    def at(t: float) -> Pieces:
        since = t - layer.start.t
        age = since - births if heaps else (since - births) % life
        share = np.clip(age / life, 0, 1)
        positions = origins + (goals - origins) * share + fall * share * (share - 1)
        positions += slides * np.clip(2 * (age / life - 1), 0, 1)
        # Neighbours share their eddies, which makes a plume curl as one.
        curl = np.sin(7 * share - 4 * since / life) + 0.4 * swarm.eddies(share * kind.travel)
        positions += 1j * np.exp(1j * np.angle(head - tail)) * kind.sway * share * curl
        opacities = (since > births) * (since - age <= lasts) * (1.0 if heaps else np.minimum(2.5 * (1 - share), 1))
        sizes = size * swarm.depth**0.5 * (1 + kind.growth * share)
        return Pieces(stopped(origins, positions, surfaces), swarm.phase, sizes, opacities)

    return at
