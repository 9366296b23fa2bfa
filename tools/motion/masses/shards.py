"""A layer's shards: Voronoi cells of its outline, simulated by pymunk from the moment that it breaks."""

from dataclasses import dataclass

import numpy as np
import pymunk
import shapely

from ..curves import as_complex, as_rows, velocity
from ..matter import Mass, Pieces, Shards, area_of
from ..physics.colliders import bases_of, collider_of, level_under
from ..physics.simulation import TICK, UNIT
from ..plan import Fixed, Layer, Plan
from ..segments import USUAL_GRAVITY
from ..tracks import ROTATION, SCALE, Track, centres
from ..warps.deformation import Deformation
from .particles import Segment, surfaces_under

SUBSTEPS = 4
THICKNESS = 0.05
"""Of a surface, on the side away from the shards, so that none passes through it between two steps."""
SCATTER = 0.2
"""The share of the speed of the impact at which the pieces fly apart."""
SLIDING = 0.03
"""Seen from the top, the share of its speed that a shard keeps after a second."""
FAR = 20
LONGEST = 12.0
"""Seconds. What still moves then has fallen out of the frame."""


@dataclass(frozen=True)
class Shard:
    """Around the layer's centre, at scale 1."""

    cell: np.ndarray
    hull: np.ndarray
    centre: complex
    area: float


def shattered(plan: Plan, layer: Layer, shards: Shards, track: Track, warp: Deformation | None, gravity: float) -> Mass:
    start = layer.breaks_at
    random = np.random.default_rng(shards.seed)
    pieces = fractured(plan, layer, shards, random)
    row = track(np.array([start]))[0]
    turn = row[SCALE] * np.exp(1j * np.radians(row[ROTATION]))
    origins = np.array([one.centre for one in pieces])
    areas = np.array([one.area for one in pieces])
    positions = centres(row, plan.aspect) + origins * turn
    if warp:
        rest = plan.point(layer.start.x, layer.start.y)
        outline = as_complex(np.array(layer.outline))
        positions = warp.move(rest + origins, np.array([[start]]))[0]
        turn *= np.sqrt(area_of(warp.move(rest + outline, np.array([[start]]))[0]) / area_of(outline)) / abs(turn)
    # They are simulated on a clock that makes gravity the usual, so slow motion shows the same pieces land alike.
    pace = np.sqrt(gravity / USUAL_GRAVITY)
    speed = complex(velocity(lambda t: centres(track(t), plan.aspect), start, -1)) / pace
    velocities, spins = launched(origins * turn, areas, speed, plan.scene.view != "top", shards, random)

    space = _space(plan, layer, shards, row)
    bodies = []
    for piece, position, launch, spin in zip(pieces, positions, velocities, spins, strict=True):
        body = pymunk.Body()
        shape = pymunk.Poly(body, (as_rows((piece.hull - piece.centre) * turn) * UNIT).tolist())
        shape.mass = piece.area * UNIT
        shape.elasticity = random.uniform(0.15, 0.5)
        shape.friction = 0.8
        # They lie at different depths. In one plane they would stay stacked as they were.
        shape.filter = pymunk.ShapeFilter(group=1)
        space.add(body, shape)
        body.position = position.real * UNIT, position.imag * UNIT
        body.velocity = launch.real * UNIT, launch.imag * UNIT
        body.angular_velocity = spin
        bodies.append(body)
    poses = _run(space, bodies, min((plan.seconds - start) * pace, LONGEST))
    scatter = 0.3j * np.sqrt(areas.sum()) * abs(turn) if plan.scene.view == "ground" else 0
    depths = scatter * random.uniform(-1, 1, len(pieces))

    def at(t: float) -> Pieces:
        tick = float(np.clip((t - start) * pace / TICK, 0, len(poses) - 1))
        pose = poses[int(tick)] + tick % 1 * (poses[int(np.ceil(tick))] - poses[int(tick)])
        ones = np.ones(len(pose))
        positions = as_complex(pose[:, :2]) / UNIT - depths * np.expm1(-3 * tick * TICK)
        return Pieces(positions, pose[:, 2] + np.angle(turn), ones * abs(turn), ones * (t > start))

    return Mass(start, areas, at, cells=[one.cell for one in pieces], origins=origins)


def fractured(plan: Plan, layer: Layer, shards: Shards, random: np.random.Generator) -> list[Shard]:
    """They cover the outline, and do not overlap."""
    outline = shapely.make_valid(shapely.Polygon(layer.outline), method="structure", keep_collapsed=False)
    if shards.cut:
        ends = [plan.point(*end) - plan.point(layer.start.x, layer.start.y) for end in shards.cut]
        seeds = as_rows(ends[0] + 1e-3j * np.exp(1j * np.angle(ends[1] - ends[0])) * np.array([-1, 1]))
    else:
        triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(outline))
        chosen = random.choice(triangles, shards.count, p=shapely.area(triangles) / shapely.area(triangles).sum())
        corners = shapely.get_coordinates(chosen).reshape(-1, 4, 2)[:, :3]
        seeds = np.einsum("nk,nkd->nd", random.dirichlet(np.ones(3), shards.count), corners)
    around = outline.envelope.buffer(outline.length / 4, join_style="mitre")
    pieces = []
    for cell in shapely.get_parts(shapely.voronoi_polygons(shapely.MultiPoint(seeds), extend_to=around)):
        if (part := cell & outline).area > 0:
            centre = complex(part.centroid.x, part.centroid.y)
            pieces.append(Shard(_corners(cell & around), _corners(part.convex_hull), centre, part.area))
    return pieces


def launched(
    arms: np.ndarray, areas: np.ndarray, speed: complex, falls: bool, shards: Shards, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Velocities and spins. Together the pieces have the momentum of the whole."""
    reach = max(float(np.abs(arms).max()), 1e-3)
    burst = shards.burst * (SCATTER * abs(speed) + 0.5 * np.sqrt(USUAL_GRAVITY * reach))
    outward = arms / reach
    spins = burst / reach * np.real(outward)
    if shards.cut and not falls:
        spins = 0 * spins  # Seen from the top, the halves slide apart, and neither falls over.
    if not shards.cut:
        lightness = np.clip((areas.mean() / areas) ** 0.25, 0.5, 2)
        outward = lightness * (outward + 0.4 * as_complex(random.normal(size=(len(arms), 2))))
        spins = spins + burst / reach * lightness * random.normal(size=len(arms))
    return speed + burst * (outward - np.average(outward, weights=areas)), spins


def breaking_level(plan: Plan, layer: Layer, row: np.ndarray) -> tuple[float, bool]:
    """The y of what it breaks on in this pose, or else of what it stood on; and whether a surface is under it."""
    # On a ground, what is higher in the image has gone further away.
    rows = [row] if plan.scene.view == "ground" else [row, layer.start.row()]
    level = float(bases_of(plan, layer, np.array(rows)).max())
    below = level_under(plan, layer, centres(row[None], plan.aspect))[0]
    return level, bool(np.isfinite(below))


def _space(plan: Plan, layer: Layer, shards: Shards, row: np.ndarray) -> pymunk.Space:
    space = pymunk.Space()
    space.sleep_time_threshold = 0.2
    space.idle_speed_threshold = 0.01 * UNIT
    surfaces: list[Segment] = surfaces_under(plan, layer)
    if plan.scene.view == "top":
        space.damping = SLIDING
    else:
        space.gravity = (0, USUAL_GRAVITY * UNIT)
        space.damping = 0.6
        level, on_a_surface = breaking_level(plan, layer, row)
        if shards.ledge and on_a_surface:
            surfaces = [ends for ends in surfaces if np.abs(np.imag(ends) - level).max() > THICKNESS]
        if shards.ledge or not on_a_surface:
            left, right = shards.ledge or (-FAR, FAR)
            surfaces += [(plan.point(left, level), plan.point(right, level))] * (left < right)
        surfaces += [(plan.point(-FAR, y), plan.point(FAR, y)) for y in [shards.floor] if y]
    centre = complex(centres(row, plan.aspect))
    solids = []
    for start, end in surfaces:
        away = 1j * np.exp(1j * np.angle(end - start))
        away *= THICKNESS * (1 if ((start - centre) / away).real >= 0 else -1)
        solids.append(np.array([start, end, end + away, start + away]))
    fixed = [one for one in plan.layers if isinstance(one.motion, Fixed) and one is not layer and layer.collides(one)]
    for corners in [*solids, *(collider_of(plan, one).points for one in fixed)]:
        shape = pymunk.Poly(space.static_body, (as_rows(corners) * UNIT).tolist())
        shape.elasticity = shape.friction = 1.0
        space.add(shape)
    return space


def _run(space: pymunk.Space, bodies: list[pymunk.Body], seconds: float) -> np.ndarray:
    """Each body's x, y and angle at each tick, until all are at rest."""
    poses = [[(*body.position, body.angle) for body in bodies]]
    for _ in range(int(np.ceil(seconds / TICK))):
        for _ in range(SUBSTEPS):
            space.step(TICK / SUBSTEPS)
        poses.append([(*body.position, body.angle) for body in bodies])
        if poses[-1] == poses[-2]:
            break
    return np.array(poses)


def _corners(shape: shapely.Geometry) -> np.ndarray:
    return as_complex(shapely.get_coordinates(shape))[:-1]
