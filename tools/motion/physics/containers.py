"""What is in a container or a pocket, and when."""

from itertools import pairwise

import numpy as np
import shapely

from ..base import Pair
from ..curves import as_rows
from ..plan import Container, Layer, Plan, Pocket, Surface
from ..tracks import Track, centres
from .colliders import Collider, collider_of

LINING = {"restitution": 0.08, "friction": 1.0}
FRAME = [Surface(start=start, end=end) for start, end in pairwise([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])]
SAMPLES_A_SECOND = 120
SINKING = 0.3
"""The seconds that it takes to vanish into a pocket."""


def inside_of(plan: Plan, container: Container) -> np.ndarray:
    return plan.points(container.inside)


def walls_of(container: Container) -> list[Surface]:
    points = container.inside
    return [
        Surface(start=points[n], end=points[n + 1], under=container.catches, **LINING)
        for n in range(len(points) - 1)
        if points[n] != points[n + 1] and not (container.bottomless and n == len(points) // 2 - 1)
    ]


def surfaces_of(plan: Plan) -> list[Surface]:
    """The scene's, its containers' walls, and the frame's edges if bodies rebound from them."""
    walls = [wall for container in plan.scene.containers for wall in walls_of(container)]
    return plan.scene.surfaces + walls + (FRAME if plan.scene.view == "top" and plan.scene.walls else [])


def is_within(plan: Plan, container: Container, points: np.ndarray | complex) -> np.ndarray:
    room = shapely.Polygon(as_rows(inside_of(plan, container)))
    return np.asarray(shapely.intersects_xy(room, np.real(points), np.imag(points)))


def ends_at(plan: Plan, container: Container, layer: Layer, head: Pair) -> bool:
    """Whether an arrow's head is on a container, or so little above it that the layer would be in its mouth."""
    inside = inside_of(plan, container)
    point = plan.point(*head)
    reach = collider_of(plan, layer).reach
    slack = reach + 0.4 * abs(inside[-1] - inside[0])
    across = np.real(inside).min() - reach / 2 < point.real < np.real(inside).max() + reach / 2
    return bool(across and np.imag(inside).min() - slack < point.imag < np.imag(inside).max() + slack)


def entry_of(plan: Plan, container: Container, path: np.ndarray) -> int | None:
    """The last point of a path before it first comes down through the mouth."""
    left, right = inside_of(plan, container)[[0, -1]]
    local = (path - left) / ((right - left) or 1)
    across = np.real(local)
    down = np.imag(local)
    entries = np.flatnonzero((down[:-1] <= 0) & (down[1:] > 0) & (across[1:] > 0) & (across[1:] < 1))
    return int(entries[0]) if len(entries) else None


def stay_in(plan: Plan, container: Container, layer: Layer, track: Track) -> tuple[float, float] | None:
    """From when it is over the mouth that it will go in by, until it is out again. Infinity if it stays."""
    if container.catches and layer.name not in container.catches:
        return None
    times = np.linspace(0, plan.seconds, 2 + round(SAMPLES_A_SECOND * plan.seconds))
    path = centres(track(times), plan.aspect)
    inside = inside_of(plan, container)
    reach = collider_of(plan, layer).reach
    if (entry := entry_of(plan, container, path)) is None:
        return None
    x, y = np.real(path), np.imag(path)
    near = (x > np.real(inside).min() - reach) & (x < np.real(inside).max() + reach)
    near &= y < np.imag(inside).max() + 2 * reach
    coming = near[:entry] & (np.diff(y)[:entry] >= 0)
    first = np.flatnonzero(~coming).max(initial=-1) + 1
    gone = times[entry:][~near[entry:]]
    return float(times[first]), float(gone[0]) if len(gone) else np.inf


def entered_by(plan: Plan, layer: Layer, track: Track) -> Container | None:
    return next((one for one in plan.scene.containers if stay_in(plan, one, layer, track)), None)


def capture_radius(pocket: Pocket, collider: Collider) -> float:
    """A little more than the pocket's, since its jaws guide a ball in and we have none."""
    return pocket.radius + 0.5 * collider.reach


def sunk(plan: Plan, layer: Layer, track: Track) -> Track:
    """`track`, until it comes over a pocket. Then it slips to the middle and out of sight."""
    times = np.arange(int(SAMPLES_A_SECOND * plan.seconds) + 1) / SAMPLES_A_SECOND
    rows = track(times)
    collider = collider_of(plan, layer)
    path = centres(rows, plan.aspect)
    over = [np.abs(path - plan.point(*one.centre)) < capture_radius(one, collider) + 1e-3 for one in plan.scene.pockets]
    over = np.array(over) & (path != path[0]) & (times >= (layer.visible or (0,))[0]) & layer.solid
    if not over.any():
        return track
    first = int(over.any(axis=0).argmax())
    end = rows[first] * (0, 0, 0.7, 1, 0) + (*plan.scene.pockets[int(over[:, first].argmax())].centre, 0, 0, 0)

    def sinking(t: np.ndarray) -> np.ndarray:
        share = np.clip((t - times[first]) / SINKING, 0, 1)[:, None]
        # It gets to the middle sooner than it fades.
        eased = np.where(np.arange(5) < 2, 1 - (1 - share) ** 3, share**2)
        return np.where(share > 0, rows[first] + eased * (end - rows[first]), track(t))

    return sinking
