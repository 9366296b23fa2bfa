"""How a layer stands on the ground that a picture shows in perspective: how deep, how high and on what footprint."""

from dataclasses import dataclass

import numpy as np

from .curves import as_rows
from .laws.primitives import PRIMITIVES
from .part import Pair
from .physics.forms import RING, form_of
from .plan import Fitted, Layer, Plan, State
from .projection import FARTHEST, Projection, projection_of

SMALLEST = 0.05
"""A thing that would shrink to less than this has left the ground: it is rising past the horizon."""
LEAST_LEVER = 0.15
"""A centre at eye level keeps to one row however far it goes, so a move off that row would say too much. It is taken
to be below the horizon by at least this share of what its foot is."""


@dataclass(frozen=True)
class Stance:
    projection: Projection
    centre: complex
    """In the picture, at the start."""
    rise: float
    """The height of its centre over its foot, in the picture's units at the start."""
    lever: float
    """How far up the picture its centre would go to reach the horizon."""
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
        place = self.projection.on_ground(np.array(1j * floor))
        return float(self.projection.depth_over(point.imag, float(np.imag(place))))

    def floor_under(self, point: complex, depth: float) -> float:
        place = self.projection.from_picture(np.array(point), depth)[0]
        return round(float(np.imag(self.projection.to_picture(place, 0)[0])), 5)

    def scale_at(self, y: np.ndarray | float) -> np.ndarray:
        """When it has gone along the ground until its centre is at `y`."""
        return 1 + np.subtract(y, self.centre.imag) / self.lever

    def to_ground(self, points: np.ndarray) -> np.ndarray:
        """The places under its centre when that is seen at these points."""
        return self.projection.from_picture(points, self.depth / np.maximum(self.scale_at(np.imag(points)), SMALLEST))[
            0
        ]

    def to_picture(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where its centre is seen over these places, and at what depths."""
        points = self.centre + np.array([0, 1j * self.lever])
        (start, nearer), heights = self.projection.from_picture(points, self.depth / np.array([1, 2]))
        slope = np.diff(heights) / (nearer - start).imag  # 0 unless its lever was lengthened.
        return self.projection.to_picture(places, heights[0] + slope * np.imag(places - start))

    def footprint(self, depth: float) -> list[Pair]:
        across, along = self.spread.real, self.spread.imag
        corners = across * RING if self.round else across * np.array([-1, 1, 1, -1]) + along * 1j * np.r_[-1, -1, 1, 1]
        return [(x, y) for x, y in as_rows(corners * depth).tolist()]


def stance_of(plan: Plan, layer: Layer) -> Stance:
    """A picture does not show how deep a thing is. It is taken to be as deep as it is wide or tall, if that is less."""
    projection, start = projection_of(plan), layer.start
    form, centre = form_of(plan, layer, np.array([start.x, start.y, 1, start.r, 1])), plan.point(start.x, start.y)
    drop, across = form.base - centre.imag, form.breadth(1) / 2
    along = min(across, drop)
    rise = drop if form.radius else min((drop - along * projection.sin) / projection.cos, 2 * drop)
    lever = max(centre.imag - projection.horizon, LEAST_LEVER * (form.base - projection.horizon), 1e-3)
    return Stance(projection, centre, rise, lever, complex(across, along), bool(form.radius), start.floor)


def keeps_to_the_ground(plan: Plan, layer: Layer) -> bool:
    """Whether its planned motion is along the ground, and not through the air."""
    if not isinstance(motion := layer.motion, Fitted):
        return True
    if not all(PRIMITIVES[name].grounded for name in motion.primitives) or floors_given(motion.states):
        return False
    stance = stance_of(plan, layer)
    return stance.depth < FARTHEST and all(stance.scale_at(state.y) > SMALLEST for state in motion.states)


def floors_given(states: list[State]) -> bool:
    return any(state.floor is not None for state in states)
