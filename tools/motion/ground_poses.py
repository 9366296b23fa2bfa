"""Where a layer is over a ground in perspective: its depth and footprint, and the upright plane of a flight."""

from dataclasses import dataclass

import numpy as np

from .base import Pair
from .curves import Curve, as_rows, dot, gentle_slopes, spline
from .physics.colliders import RING, collider_of
from .plan import Fitted, Layer, Plan, State
from .projection import FARTHEST, Projection, projection_of
from .tracks import key_points

SMALLEST = 0.05
"""An object that would shrink to less than this has left the ground: it is rising past the horizon."""
LEAST_LEVER = 0.15
"""A centre at eye level keeps to one row however far it goes, so a move off that row would say too much. It is taken
to be below the horizon by at least this share of what its foot is."""
STEEP = np.radians(25)
"""A fall that is nearer than this to straight down is a drop, and no throw toward the viewer."""
ASIDE, EARLY = 0.01, 0.3
"""How far a state is expected to be off the plane, in frame heights, and off a steady pace, as a share of the way."""


@dataclass(frozen=True)
class GroundPose:
    projection: Projection
    centre: complex
    """In the image, at the start."""
    rise: float
    """The height of its centre over its foot, in the image's units at the start."""
    lever: float
    """How far up the image its centre would go to reach the horizon. Negative if that is down."""
    spread: complex
    """Half of its footprint's width and depth, in the same units."""
    round: bool
    floor: float | None

    def resting_depth(self, y: float) -> float:
        """Its depth if, at the size that it starts with, it stands with its centre at `y`."""
        return float(self.projection.depth_at(y + self.rise / self.projection.cos))

    @property
    def depth(self) -> float:
        return self.resting_depth(self.centre.imag) if self.floor is None else self.depth_above(self.centre, self.floor)

    def depth_above(self, point: complex, floor: float) -> float:
        position = self.projection.on_ground(np.array(1j * floor))
        return float(self.projection.depth_over(point.imag, float(np.imag(position))))

    def floor_under(self, point: complex, depth: float) -> float:
        position = self.projection.from_picture(np.array(point), depth)[0]
        return round(float(np.imag(self.projection.to_picture(position, 0)[0])), 5)

    def scale_at(self, y: np.ndarray | float) -> np.ndarray:
        """When it has gone along the ground until its centre is at `y`."""
        return 1 + np.subtract(y, self.centre.imag) / self.lever

    def to_ground(self, points: np.ndarray) -> np.ndarray:
        """The positions under its centre when that is seen at these points."""
        depths = self.depth / np.maximum(self.scale_at(np.imag(points)), SMALLEST)
        return self.projection.from_picture(points, depths)[0]

    def to_picture(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where its centre is seen over these positions, and at what depths."""
        points = self.centre + np.array([0, 1j * self.lever])
        (start, nearer), heights = self.projection.from_picture(points, self.depth / np.array([1, 2]))
        slope = np.diff(heights) / (nearer - start).imag  # 0 unless its lever was lengthened.
        return self.projection.to_picture(positions, heights[0] + slope * np.imag(positions - start))

    def footprint(self, depth: float) -> list[Pair]:
        across = self.spread.real
        along = self.spread.imag
        corners = across * RING if self.round else across * np.array([-1, 1, 1, -1]) + along * 1j * np.r_[-1, -1, 1, 1]
        return [(x, y) for x, y in as_rows(corners * depth).tolist()]


def ground_pose_of(plan: Plan, layer: Layer) -> GroundPose:
    """An image does not show how deep an object is. That is taken to be its width or its height, if that is less."""
    projection = projection_of(plan)
    start = layer.start
    collider = collider_of(plan, layer, np.array([start.x, start.y, 1, start.r, 1]))
    centre = plan.point(start.x, start.y)
    drop = collider.base - centre.imag
    across = collider.breadth(1) / 2
    along = min(across, drop)
    rise = drop if collider.radius else min((drop - along * projection.sin) / projection.cos, 2 * drop)
    lever = centre.imag - projection.horizon
    if not (layer.above_horizon and lever < 0):
        lever = max(lever, LEAST_LEVER * (collider.base - projection.horizon), 1e-3)
    return GroundPose(projection, centre, rise, lever, complex(across, along), bool(collider.radius), start.floor)


def keeps_to_the_ground(plan: Plan, layer: Layer) -> bool:
    """Whether its planned motion is along the ground, and not through the air."""
    if not isinstance(motion := layer.motion, Fitted):
        return True
    if not all(law.grounded for law in layer.laws) or floors_given(motion.states):
        return False
    pose = ground_pose_of(plan, layer)
    return pose.depth < FARTHEST and all(pose.scale_at(state.y) > SMALLEST for state in motion.states)


def floors_given(states: list[State]) -> bool:
    return any(state.floor is not None for state in states)


@dataclass(frozen=True)
class Upright:
    """A layer's key states in space."""

    pose: GroundPose
    layer: Layer
    """As the plane shows it."""
    depths: np.ndarray
    positions: np.ndarray
    heading: complex | None
    """Of the plane along the ground. None if the plane is the image's own, as it is for what keeps its depth."""

    @property
    def rest(self) -> float:
        """The height of its centre when it lies on the ground."""
        return self.pose.rise * float(self.depths[0])

    def in_space(self, points: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions and heights of points of the plane, which it reaches at `t`."""
        if self.heading is None:
            return self.pose.projection.from_picture(points, self.depths[0])
        # Drawn states are never quite in one plane, and each must be met.
        times = np.array([state.t for state in self.layer.states])
        offsets = dot(1j * self.heading, self.positions - self.positions[0])
        aside = spline(times, offsets, gentle_slopes(times, offsets))(t)
        return self.positions[0] + self.heading * (np.real(points) + 1j * aside), -np.imag(points)


def upright_of(plan: Plan, layer: Layer) -> Upright:
    pose = ground_pose_of(plan, layer)
    states = layer.states
    projection = pose.projection
    points = key_points(plan, layer)
    if not (layer.falls or floors_given(states[1:])):
        depths = np.full(len(states), pose.depth)
        return Upright(pose, layer, depths, projection.from_picture(points, depths)[0], None)
    ends = np.array(_end_depths(pose, layer, points))
    first, last = projection.from_picture(points[[0, -1]], ends)[0].tolist()
    shares = [(state.t - states[0].t) / (states[-1].t - states[0].t) for state in states]

    def depth_of(number: int) -> float:
        point = complex(points[number])
        if (floor := states[number].floor) is not None:
            return pose.depth_above(point, floor)
        if _stands(layer, number):
            return float(projection.depth_at(point.imag, pose.rise * ends[0]))
        return _depth_on_the_way(pose, point, shares[number], first, last, ends[0])

    depths = np.array([ends[0], *map(depth_of, range(1, len(states) - 1)), ends[1]])
    positions, heights = projection.from_picture(points, depths)
    heading = (last - first) / abs(last - first) if abs(last - first) > 1e-6 else 1 + 0j
    heading *= -1 if heading.real < 0 else 1
    flat = [
        state.replace(x=along / plan.aspect, y=-height)
        for state, along, height in zip(states, dot(heading, positions - first).tolist(), heights.tolist(), strict=True)
    ]
    seen = layer.replace(motion=layer.motion.replace(states=flat, facing=None), outline=[])
    return Upright(pose, seen, depths, positions, heading)


def _stands(layer: Layer, number: int) -> bool:
    """Whether a state with no `floor` is on the ground for certain: it is of a roll, or was sampled there."""
    beside = layer.motion.segments[max(number - 1, 0) : number + 1] if isinstance(layer.motion, Fitted) else []
    return "roll" in beside or ("sampled" in beside and floors_given(layer.states))


def _end_depths(pose: GroundPose, layer: Layer, points: np.ndarray) -> tuple[float, float]:
    """Where nothing says otherwise it starts on the ground and lands on it, or failing that, keeps its depth."""
    states = layer.states
    start = pose.depth
    head = complex(points[-1])
    step = complex(points[-1] - points[0])
    if (floor := states[-1].floor) is not None:
        end = pose.depth_above(head, floor)
        return start if start < FARTHEST else end, end
    if not (layer.falls or _stands(layer, len(states) - 1)):
        given = max(n for n, state in enumerate(states) if state.floor is not None)
        return start, pose.depth_above(complex(points[given]), states[given].floor or 0)
    dropped = abs(step.real) < np.tan(STEEP) * step.imag and states[1].y >= states[0].y and not _stands(layer, 0)
    if pose.floor is None and (dropped or start == FARTHEST):
        return pose.resting_depth(head.imag), pose.resting_depth(head.imag)
    end = float(pose.projection.depth_at(head.imag, pose.rise * start))
    return start, end if end < min(start / SMALLEST, FARTHEST) else start


def _depth_on_the_way(
    pose: GroundPose, point: complex, share: float, first: complex, last: complex, start: float
) -> float:
    """Where its line of sight crosses the plane. Seen along the plane it does so everywhere, and the time decides."""
    shares = np.union1d(np.linspace(0, 1, 1001), [share])
    path = first + shares * (last - first)
    depths = pose.projection.depth_over(point.imag, np.imag(path))
    positions, heights = pose.projection.from_picture(np.full(len(path), point), depths)
    misses = np.hypot(np.abs(positions - path), np.maximum(pose.rise * start - heights, 0)) / depths
    return float(depths[np.hypot(misses / ASIDE, (shares - share) / EARLY).argmin()])


def rebounding(height: float, speed: float, gravity: float, restitution: float) -> Curve:
    """The height at each time since an object was let go, at this height and upward speed."""
    gravity = max(gravity, 1e-9)
    kept = min(restitution, 0.98)
    impact = np.sqrt(speed**2 + 2 * gravity * max(height, 0))
    launches = impact * kept ** np.arange(200)
    starts = (speed - impact) / gravity + np.r_[0, np.cumsum(2 * launches[:-1] / gravity)]

    def curve(t: np.ndarray) -> np.ndarray:
        hop = np.maximum(np.searchsorted(starts, t, side="right") - 1, 0)
        return np.maximum((t - starts[hop]) * (launches[hop] - gravity * (t - starts[hop]) / 2), 0)

    return curve
