"""Liquid as drops of equal volume in flight, and as level pools at rest. A volume is an area of the image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ..curves import as_complex, as_rows, velocity
from ..matter import Mass, Pieces, Pool, Pour, Splash, area_of, puddle_of
from ..physics.colliders import collider_of
from ..physics.containers import entered_by, entry_of, inside_of
from ..plan import Layer, Plan
from ..tracks import ROTATION, SCALE, Track, centres
from .particles import stopped, surfaces_under, swarm_of

DROPS = 600
STEPS = 240
"""Over the clip, for what depends on the past."""
EMPTYING = 0.5
"""The share of the time for which it tips that a vessel takes to empty, at the least."""
LEAST_FALL = 0.02
HIGHEST = 0.5
"""In frame heights, about the furthest that a splash flies up."""
TAP = 0.04
"""The volume that runs from a point onto the ground."""


@dataclass(frozen=True)
class Stream:
    """The drops of one pour, in the order in which they leave."""

    pour: Pour
    drop: float
    """The volume of each."""
    leaves: np.ndarray
    """When. Infinity for those that stay."""
    lands: np.ndarray
    origins: np.ndarray
    inside: Callable[[float], np.ndarray] | None

    def landed(self, t: float) -> float:
        return self.drop * int((self.lands <= t).sum())


def stream_of(plan: Plan, layer: Layer, pour: Pour, track: Track, gravity: float) -> Stream:
    times = np.linspace(0, plan.seconds, STEPS + 1)
    rest = plan.point(layer.start.x, layer.start.y)
    shares = (np.arange(DROPS) + 0.5) / DROPS
    wall = as_complex(np.reshape(pour.inside, (-1, 2)) * (plan.aspect, 1)) - rest

    def placed(row: np.ndarray) -> np.ndarray:
        return centres(row, plan.aspect) + wall * row[SCALE] * np.exp(1j * np.radians(row[ROTATION]))

    def inside(t: float) -> np.ndarray:
        return placed(track(np.array([t]))[0])

    if pour.inside:
        volume = pour.full * area_of(wall)
        rows = track(times)
        walls = [placed(row) for row in rows]
        lips = np.array([max(one[0], one[-1], key=lambda lip: lip.imag) for one in walls])
        gone = [0.0]
        tilts = np.maximum.accumulate(np.abs(rows[:, ROTATION] - layer.start.r))
        rate = min(2 / EMPTYING / (np.count_nonzero(np.diff(tilts) > 1e-6) or STEPS), 1)
        for corners, lip in zip(walls[1:], lips[1:], strict=True):
            spilt = 1 - _below(_polygon(corners), lip.imag).area / (pour.full * area_of(corners))
            gone.append(float(np.clip(spilt, gone[-1], gone[-1] + (1.15 - gone[-1]) * rate)))
        step = np.searchsorted(gone, shares).clip(1, STEPS)
        before, after = np.take(gone, [step - 1, step])
        leaves = times[step - 1] + times[1] * (shares - before) / np.maximum(after - before, 1e-12)
        leaves = np.where(shares <= gone[-1], leaves, np.inf)
        origins = np.interp(leaves.clip(0, plan.seconds), times, lips)
    else:
        volume = pour.full * (area_of(_room(plan, pour)) if pour.into else TAP)
        leaves = np.interp(shares, [0, 1], [layer.start.t, layer.states[-1].t])
        origins = np.full(DROPS, rest)
    target = np.imag(_room(plan, pour)).max() if pour.into else pour.target[1]
    flights = np.sqrt(2 * np.maximum(target - np.imag(origins), LEAST_FALL) / gravity)
    return Stream(pour, volume / DROPS, leaves, leaves + flights, origins, inside if pour.inside else None)


def poured(plan: Plan, layer: Layer, streams: dict[str, Stream], gravity: float) -> Mass:
    """`streams` are all the plan's, since they may share a container."""
    stream = streams[layer.name]
    pour = stream.pour
    room = _room(plan, pour)
    target = plan.point(*pour.target)
    if pour.into:
        target = complex(np.clip(target.real, *np.quantile(np.real(room), [0.3, 0.7])), np.imag(room).max())
    falls = np.isfinite(stream.leaves)
    leaves = np.where(falls, stream.leaves, 2 * plan.seconds)
    flights = np.where(falls, stream.lands, 3 * plan.seconds) - leaves
    # It leaves by the lip, and cannot run back under its vessel to a target that the lip has passed.
    side = np.sign(target.real - plan.point(layer.start.x, layer.start.y).real) * (not pour.into)
    goals = target + side * np.maximum(side * np.real(stream.origins - target) + LEAST_FALL, 0)
    middle = (target + complex(goals[falls].mean())) / 2 if falls.any() else target
    launches = (goals - stream.origins) / flights - 0.5j * gravity * flights
    flow = stream.drop / np.maximum(np.gradient(leaves), 1e-4)
    noise = swarm_of(DROPS, pour.seed).noise
    surfaces = surfaces_under(plan, layer)

    def at(t: float) -> Pieces:
        age = np.clip(t - leaves, 0, flights)
        positions = stream.origins + launches * age + 0.5j * gravity * age**2
        # It thins as it speeds up.
        radii = np.clip(0.09 * np.sqrt(flow / (np.abs(launches + 1j * gravity * age) + 0.2)) / 2, 0.0015, 0.016)
        positions += radii * age / flights * (0.25 * noise + 0.3 * np.sin(40 * leaves))
        flying = (t > stream.leaves) & (t < stream.lands)
        return Pieces(stopped(stream.origins, positions, surfaces), 0 * age, radii, flying * 1.0)

    def pools(t: float) -> list[Pool]:
        found = []
        if stream.inside and (held := stream.drop * int((stream.leaves >= t).sum())):
            found.append(Pool("vessel", _band(stream.inside(t), 0, held)))
        spilt = stream.landed(t)
        if pour.into:
            below = _volume_under(layer.name, streams, area_of(room), t)
            kept = float(np.clip(area_of(room) - below, 0, spilt))
            found += [Pool("container", _band(room, below, kept))] if kept else []
            spilt -= kept
        if spilt > 1e-12:
            found.append(Pool("ground", puddle_of(middle, spilt, plan.scene.view, pour.seed)))
        return found

    return Mass(float(leaves[0]), np.full(DROPS, stream.drop), at, pools)


def _volume_under(name: str, streams: dict[str, Stream], room: float, t: float) -> float:
    """Of the heavier liquids in its container, and of the equally heavy ones that came first."""
    own = streams[name]
    beside = {other: one for other, one in streams.items() if one.pour.into == own.pour.into}
    rank = {other: (-one.pour.density, one.lands[0], other) for other, one in beside.items()}
    there = room * max(one.pour.level for one in beside.values()) * (own.pour.density <= 1)
    return there + sum(one.landed(t) for other, one in beside.items() if rank[other] < rank[name])


def splashed(plan: Plan, layer: Layer, splash: Splash, track: Track, gravity: float) -> Mass:
    """A crown of drops. Those that fall back are gone, and those that clear a container's rim lie beside it."""
    times = np.linspace(0, plan.seconds, 4 * STEPS)
    path = centres(track(times), plan.aspect)
    reach = collider_of(plan, layer).reach
    start = layer.states[-1].t
    centre = complex(np.interp(start, times, path)) + 0.25j * collider_of(plan, layer).breadth(1j)
    mouth = np.inf
    floor = centre.imag
    if container := entered_by(plan, layer, track):
        room = inside_of(plan, container)
        entry = entry_of(plan, container, path) or 0
        start = float(times[entry])
        centre = complex(path[entry].real, room[0].imag + 0.1 * np.ptp(np.imag(room)))
        mouth = abs(room[-1] - room[0]) / 2
        floor = float(np.imag(room).max())
    middle = inside_of(plan, container)[[0, -1]].mean().real if container else centre.real
    swarm = swarm_of(splash.count, splash.seed)
    impact = abs(velocity(lambda t: centres(track(t), plan.aspect), start, -1))
    speed = np.clip(0.7 * impact, *np.sqrt(gravity * np.minimum(reach * np.array([6, 12]), HIGHEST)))
    side = 2 * swarm.lane - 1
    launches = -1j * speed * (0.45 + 0.65 * swarm.turn) * np.exp(0.45j * side + 0.08j * np.real(swarm.noise))
    origins = centre + reach * side
    back = -2 * np.imag(launches) / gravity
    escapes = np.abs(np.real(origins + launches * back) - middle) > mouth
    # Some land nearer the viewer and some further away, which is lower and higher in the image.
    falls = np.maximum(floor - centre.imag + 0.3 * reach * np.imag(swarm.noise), 0)
    flights = np.where(escapes, back / 2 + np.sqrt(back**2 / 4 + 2 * falls / gravity), back)
    births = start + 0.15 * back * swarm.phase / (2 * np.pi)
    surfaces = surfaces_under(plan, layer)

    def at(t: float) -> Pieces:
        age = np.clip(t - births, 0, flights)
        positions = stopped(origins, origins + launches * age + 0.5j * gravity * age**2, surfaces)
        return Pieces(
            positions,
            0 * age,
            np.clip(0.1 * reach, 0.003, 0.007) * swarm.depth,
            1.0 * (age > 0) * (escapes | (age < flights)),
        )

    # What is let go is bound for a container, even if it does not fit.
    floats = not container and layer.free_from == np.inf
    return Mass(start, np.ones(splash.count), at, ripples=(centre, reach) if floats else None)


def _room(plan: Plan, pour: Pour) -> np.ndarray:
    return next((inside_of(plan, one) for one in plan.scene.containers if one.name == pour.into), np.zeros(0, complex))


def _polygon(corners: np.ndarray) -> BaseGeometry:
    return shapely.Polygon(as_rows(corners))


def _below(room: BaseGeometry, level: float, bottom: float = 99) -> BaseGeometry:
    return shapely.clip_by_rect(room, -99, level, 99, max(bottom, level + 1e-9))


def _band(corners: np.ndarray, below: float, volume: float) -> np.ndarray:
    """The part of a vessel that `volume` fills, when it lies on the volume `below`."""
    room = _polygon(corners)
    levels = np.linspace(np.imag(corners).max(), np.imag(corners).min(), 24)
    volumes = [_below(room, level).area for level in levels]
    top, bottom = np.interp([below + volume, below], volumes, levels)
    band = shapely.get_parts(_below(room, top, bottom))
    return as_complex(shapely.get_coordinates(max(band, key=shapely.area))) if len(band) else corners[:1]
