"""Motion through the air over a ground in perspective. It is fitted in an upright plane, as if seen from the side."""

from dataclasses import dataclass

import numpy as np

from .curves import Curve, dot, gentle_slopes, spline
from .plan import Fitted, Layer, Plan, State
from .projection import FARTHEST
from .stances import SMALLEST, Stance, floors_given, stance_of

STEEP = np.radians(25)
"""A fall that is nearer than this to straight down is a drop, and no throw toward the viewer."""
ASIDE, EARLY = 0.01, 0.3
"""How far a state is expected to be off the plane, in frame heights, and off a steady pace, as a share of the way."""


@dataclass(frozen=True)
class Upright:
    """A layer's key states in space."""

    stance: Stance
    layer: Layer
    """As the plane shows it."""
    depths: np.ndarray
    places: np.ndarray
    heading: complex | None
    """Of the plane along the ground. None if the plane is the picture's own, as it is for what keeps its depth."""

    @property
    def rest(self) -> float:
        """The height of its centre when it lies on the ground."""
        return self.stance.rise * float(self.depths[0])

    def in_space(self, points: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places and heights of points of the plane, which it reaches at `t`."""
        if self.heading is None:
            return self.stance.projection.from_picture(points, self.depths[0])
        return self.places[0] + self.heading * (np.real(points) + 1j * self._aside()(t)), -np.imag(points)

    def _aside(self) -> Curve:
        """Drawn states are never quite in one plane, and each must be met."""
        assert isinstance(self.layer.motion, Fitted) and self.heading
        times = np.array([state.t for state in self.layer.motion.states])
        offsets = dot(1j * self.heading, self.places - self.places[0])
        return spline(times, offsets, gentle_slopes(times, offsets))


def upright_of(plan: Plan, layer: Layer) -> Upright:
    motion, stance = layer.motion, stance_of(plan, layer)
    assert isinstance(motion, Fitted)
    states, projection = motion.states, stance.projection
    points = np.array([plan.point(state.x, state.y) for state in states])
    if not (layer.falls or floors_given(states[1:])):
        depths = np.full(len(states), stance.depth)
        return Upright(stance, layer, depths, projection.from_picture(points, depths)[0], None)
    ends = np.array(_end_depths(stance, states, points, layer.falls))
    first, last = projection.from_picture(points[[0, -1]], ends)[0].tolist()
    shares = [(state.t - states[0].t) / (states[-1].t - states[0].t) for state in states]
    between = [
        _depth_on_the_way(stance, point, share, first, last, ends[0])
        if state.floor is None
        else stance.depth_above(point, state.floor)
        for state, point, share in list(zip(states, points.tolist(), shares, strict=True))[1:-1]
    ]
    depths = np.array([ends[0], *between, ends[1]])
    places, heights = projection.from_picture(points, depths)
    heading = (last - first) / abs(last - first) if abs(last - first) > 1e-6 else 1 + 0j
    heading *= -1 if heading.real < 0 else 1
    flat = [
        state.model_copy(update={"x": along / plan.aspect, "y": -height})
        for state, along, height in zip(states, dot(heading, places - first).tolist(), heights.tolist(), strict=True)
    ]
    seen = {"motion": motion.model_copy(update={"states": flat, "facing": None}), "outline": []}
    return Upright(stance, layer.model_copy(update=seen), depths, places, heading)


def _end_depths(stance: Stance, states: list[State], points: np.ndarray, falls: bool) -> tuple[float, float]:
    """Where nothing says otherwise it starts on the ground and lands on it, or failing that, keeps its depth."""
    start, head, step = stance.depth, complex(points[-1]), complex(points[-1] - points[0])
    if (floor := states[-1].floor) is not None:
        end = stance.depth_above(head, floor)
        return start if start < FARTHEST else end, end
    if not falls:
        given = max(n for n, state in enumerate(states) if state.floor is not None)
        return start, stance.depth_above(complex(points[given]), states[given].floor or 0)
    dropped = abs(step.real) < np.tan(STEEP) * step.imag and states[1].y >= states[0].y
    if stance.floor is None and (dropped or start == FARTHEST):
        return stance.resting_depth(head.imag), stance.resting_depth(head.imag)
    end = float(stance.projection.depth_at(head.imag, stance.rise * start))
    return start, end if end < min(start / SMALLEST, FARTHEST) else start


def _depth_on_the_way(
    stance: Stance, point: complex, share: float, first: complex, last: complex, start: float
) -> float:
    """Where its line of sight crosses the plane. Seen along the plane it does so everywhere, and the time decides."""
    shares = np.union1d(np.linspace(0, 1, 1001), [share])
    way = first + shares * (last - first)
    depths = stance.projection.depth_over(point.imag, np.imag(way))
    places, heights = stance.projection.from_picture(np.full(len(way), point), depths)
    misses = np.hypot(np.abs(places - way), np.maximum(stance.rise * start - heights, 0)) / depths
    return float(depths[np.hypot(misses / ASIDE, (shares - share) / EARLY).argmin()])


def rebounding(height: float, speed: float, gravity: float, restitution: float) -> Curve:
    """The height at each time since a thing was let go, at this height and upward speed."""
    gravity, kept = max(gravity, 1e-9), min(restitution, 0.98)
    impact = np.sqrt(speed**2 + 2 * gravity * max(height, 0))
    launches = impact * kept ** np.arange(200)
    starts = (speed - impact) / gravity + np.r_[0, np.cumsum(2 * launches[:-1] / gravity)]

    def curve(t: np.ndarray) -> np.ndarray:
        hop = np.maximum(np.searchsorted(starts, t, side="right") - 1, 0)
        return np.maximum((t - starts[hop]) * (launches[hop] - gravity * (t - starts[hop]) / 2), 0)

    return curve
