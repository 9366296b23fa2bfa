"""A mesh that follows its handles as rigidly as possible (Sorkine and Alexa 2007), and changes its size."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import shapely

from ..anchored import Handle, Mesh
from ..base import Pair
from ..curves import as_complex, as_rows, shares_of, through_keys
from ..matter import area_of
from ..plan import Layer
from .deformation import Deformation, amount_of, progress, to_point

NODES = 260
KEYS = 24
"""The moments at which it is solved. It moves in straight lines between them."""
ROUNDS = 30
FIRM = 1e4
"""The weight of a handle or a pin, where a thick edge has 1."""
GRIPPED = 12
NEIGHBOURS = 8
THINNEST = 0.6
"""No level of what melts thins to less than this share of what the whole does."""
SPREAD = 0.2
"""The share of its width that a level gains as it melts away."""
SAG = 0.6
"""The share of their height by which the sides of what has melted lie lower than its middle."""
FILM = 0.4
"""The depth of its puddle, as a share of its own thickness."""
Move = Callable[[np.ndarray, np.ndarray], np.ndarray]


def meshed(mesh: Mesh, layer: Layer, aspect: float) -> Deformation:
    centre = to_point((layer.start.x, layer.start.y), aspect)
    outline = centre + as_complex(np.array(layer.outline or [(0, 0)], float))
    # It sinks toward the ground, however it has turned by then.
    turn = np.exp(1j * _turn_of(layer, mesh))
    upright = _resized(mesh if turn == 1 else mesh.replace(base=None), centre + (outline - centre) * turn, aspect)

    def resized(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        return centre + (upright(centre + (points - centre) * turn, t) - centre) / turn

    if not mesh.handles or len(outline) < 3:
        return Deformation(aspect, resized)
    nodes, positions, rotations = _solved(mesh.model_dump_json(), tuple(map(tuple, as_rows(outline).tolist())), aspect)
    times = np.linspace(*mesh.during, KEYS + 1)

    def move(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        near, weights = _nearest(nodes, points)
        key = np.interp(t.ravel(), times, np.arange(KEYS + 1))
        share = (key % 1)[:, None]
        moved, turned = (
            one[key.astype(int)] * (1 - share) + one[np.ceil(key).astype(int)] * share for one in (positions, rotations)
        )
        bent = ((moved[:, near] + turned[:, near] * (points[:, None] - nodes[near])) * weights).sum(-1)
        return bent + resized(points, t) - points

    turns = np.unwrap(np.angle(rotations.mean(axis=1)))
    return Deformation(aspect, move, lambda t: np.interp(t, times, turns))


def handle_at(handle: Handle, during: Pair, t: np.ndarray, aspect: float) -> np.ndarray:
    path = as_complex(np.multiply(handle.points, (aspect, 1)))
    share = progress(t, *during)
    if handle.shares:
        return through_keys(np.interp(t, during, (0, 1)), np.array(handle.shares), path)
    return np.interp(share, shares_of(path), path) if np.ptp(path) else np.full(len(t), path[0])


def _goals(mesh: Mesh, times: np.ndarray, aspect: float) -> np.ndarray:
    """For each time and handle. Those of a free object go by arcs: along their chords they would buckle it."""
    goals = np.array([handle_at(handle, mesh.during, times, aspect) for handle in mesh.handles]).T
    if mesh.pins or any(handle.shares or len(handle.points) > 2 for handle in mesh.handles):
        return goals
    still = goals[0] == goals[-1]
    if still.sum() > 1:
        return goals
    centres = goals[:, still if still.any() else ~still].mean(axis=1, keepdims=True)
    first, last = (goals - centres)[[0, -1]]
    turn = np.angle(np.vdot(first, last))
    share = progress(times, *mesh.during)[:, None]
    return centres + np.exp(1j * turn * share) * (first + share * (last * np.exp(-1j * turn) - first))


def _resized(mesh: Mesh, outline: np.ndarray, aspect: float) -> Move:
    base = _base_of(mesh, outline, aspect)
    height = max(base.imag - float(np.imag(outline).min()), 1e-6)
    half = max(float(np.abs(np.real(outline - base))[np.imag(outline) <= base.imag].max(initial=0)), 1e-6)

    def scaled(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        share = amount_of(mesh, t)
        arms = points - base
        return base + np.real(arms) * mesh.width**share + 1j * np.imag(arms) * mesh.height**share

    def melted(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Its levels thin from the base up, and its sides sag. What is below the base holds it, and stays."""
        levels = np.linspace(0, 1, 41)
        softness = np.exp(-(((levels - 0.1) / 0.38) ** 2))
        strengths = np.r_[0, np.geomspace(0.01, 1e4, 80)]
        thinnest = THINNEST * min(mesh.height, 1)
        heights = np.trapezoid(thinnest + (1 - thinnest) / (1 + strengths[:, None] * softness), levels)
        wanted = 1 + amount_of(mesh, t.ravel()) * (mesh.height - 1)
        across = np.real(points - base)
        level = np.imag(base - points) / height
        rows = []
        for left, strength in zip(wanted, np.interp(-wanted, -heights, strengths), strict=True):
            thinning = thinnest + (1 - thinnest) / (1 + strength * softness)
            risen = np.r_[0, np.cumsum(thinning[1:] + thinning[:-1])] / 80
            sagged = 1 - SAG * (1 - left) ** 2 * np.minimum((across / half) ** 2, 1)
            up = np.interp(level, levels, risen) * sagged + level - level.clip(0, 1)
            spread = 1 + SPREAD * np.interp(level, levels, 1 - thinning, left=0)
            rows.append(base + across * spread - 1j * up * height)
        return np.array(rows)

    return melted if mesh.melts else scaled


def melted_away(layer: Layer, deformation: Deformation, t: float) -> tuple[complex, float]:
    """Where a melting layer's puddle lies, and its area on the ground: all that it has lost, or fills its holder."""
    mesh = layer.warp
    assert isinstance(mesh, Mesh)
    rim = shapely.get_coordinates(shapely.LinearRing(layer.outline).segmentize(0.01))
    rim = to_point((layer.start.x, layer.start.y), deformation.aspect) + as_complex(rim)
    whole, left = deformation.move(rim, np.array([[mesh.during[0]], [max(t, mesh.during[0])]]))
    base = _base_of(mesh, rim, deformation.aspect)
    base = deformation.move(np.array([base]), np.array([[mesh.during[0]]])).item()
    if _turn_of(layer, mesh):
        base = complex(np.real(whole).mean(), np.imag(whole).max())
    holder = whole[np.imag(whole) > base.imag + 0.1 * np.ptp(np.imag(whole))]
    room = np.pi * (0.6 * np.ptp(np.real(holder))) ** 2 if len(holder) else np.inf
    return base, min(max(area_of(whole) - area_of(left), 0) / FILM, room)


def _turn_of(layer: Layer, mesh: Mesh) -> float:
    """How far the layer's own motion has turned it when the mesh begins, in radians."""
    times, turns = np.transpose([(state.t, state.r - layer.start.r) for state in layer.states])
    return float(np.radians(np.interp(mesh.during[0], times, turns)))


def _base_of(mesh: Mesh, outline: np.ndarray, aspect: float) -> complex:
    return to_point(mesh.base, aspect) if mesh.base else complex(np.real(outline).mean(), np.imag(outline).max())


@lru_cache(maxsize=16)
def _solved(mesh_json: str, outline: tuple[Pair, ...], aspect: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes at rest, and their positions and rotations at each key."""
    mesh = Mesh.model_validate_json(mesh_json)
    nodes, depths, spacing = _nodes(outline)
    gaps = nodes[:, None] - nodes
    tails = np.array([to_point(handle.points[0], aspect) for handle in mesh.handles])
    reach = np.abs(tails[:, None] - nodes) ** 2
    thickness = depths[reach.argmin(axis=1)]
    # A thick part is stiffer, and so is the part that is gripped: a head keeps its shape, and its neck bends.
    gripped = np.exp(-((reach / (1.2 * thickness[:, None] + spacing) ** 2) ** 3)).max(axis=0) * (not mesh.dents)
    stiffness = ((depths + spacing) / (depths.max() + spacing)) ** 2 * (1 + GRIPPED * gripped)
    edges = np.minimum(stiffness[:, None], stiffness) * ((np.abs(gaps) < 1.5 * spacing) & (gaps != 0))
    starts, ends = np.nonzero(edges)
    rest = edges[starts, ends] * gaps[starts, ends]
    firsts = np.searchsorted(starts, np.arange(len(nodes)))

    # A handle grips the part around it. At a single node it would pull out a spike.
    grip = np.maximum(0.6 * thickness, 0.7 * spacing)
    grips = np.exp(-(reach - reach.min(axis=1, keepdims=True)) / grip[:, None] ** 2)
    grips /= grips.sum(axis=1, keepdims=True)
    pinned = np.zeros(len(nodes))
    for pin in mesh.pins:
        apart = np.abs(nodes - to_point(pin, aspect))
        pinned[apart <= apart.min() + spacing] = FIRM
    system = np.diag(edges.sum(axis=1) + pinned + 1e-9) - edges + FIRM * grips.T @ grips
    inverse = np.linalg.inv(system).astype(complex)

    times = np.linspace(*mesh.during, KEYS + 1)
    goals = _goals(mesh, times, aspect)
    positions = [nodes]
    rotations = [np.ones(len(nodes), complex)]
    near, weights = _nearest(nodes, tails)
    slip = np.zeros_like(tails)
    for goal in goals[1:]:
        moved = positions[-1]
        turns = rotations[-1] ** 2 / rotations[-2:][0]
        for _ in range(ROUNDS):
            pulls = np.add.reduceat(rest * (turns[starts] + turns[ends]) / 2, firsts)
            held = goal + slip - (grips @ turns) * (tails - grips @ nodes)
            moved = inverse @ (pulls + pinned * nodes + 1e-9 * moved + FIRM * held @ grips)
            turns = np.exp(1j * np.angle(np.add.reduceat((moved[starts] - moved[ends]) * np.conj(rest), firsts)))
            if mesh.dents:
                # What is gripped is itself crushed, so the pressed point is not carried rigidly with it.
                slip += (goal - ((moved[near] + turns[near] * (tails[:, None] - nodes[near])) * weights).sum(-1)) / 2
        positions.append(moved)
        rotations.append(turns)
    return nodes, np.array(positions), np.array(rotations)


def _nodes(outline: tuple[Pair, ...]) -> tuple[np.ndarray, np.ndarray, float]:
    """A grid over the outline and a little beyond, so that even a cable has width; each node's depth; the spacing."""
    shape = shapely.make_valid(shapely.Polygon(outline))
    spacing = max(np.sqrt(shape.area / NODES), shape.length / NODES)
    left, top, right, bottom = shape.buffer(spacing).bounds
    x, y = np.mgrid[left:right:spacing, top:bottom:spacing].reshape(2, -1)
    near = shapely.intersects_xy(shape.buffer(1.05 * spacing), x, y)
    x = x[near]
    y = y[near]
    depths = shapely.distance(shapely.LinearRing(outline), shapely.points(x, y)) * shapely.contains_xy(shape, x, y)
    nodes = x + 1j * y
    # A node is as thick as the widest disc that covers it.
    covered = np.abs(nodes[:, None] - nodes) <= depths + spacing
    return nodes, (covered * depths).max(axis=1), float(spacing)


def _nearest(nodes: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that carry each point, and their weights, which fall to 0 as another node takes over."""
    gaps = np.abs(points[:, None] - nodes)
    count = min(NEIGHBOURS, len(nodes) - 1)
    near = np.argpartition(gaps, count, axis=1)[:, : count + 1]
    gaps = np.take_along_axis(gaps, near, axis=1)
    weights = (gaps[:, -1:] - gaps + 1e-9) ** 2
    return near, weights / weights.sum(axis=1, keepdims=True)
