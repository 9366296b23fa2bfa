"""A solved plan's layers, sampled finely enough to measure. Points are x + iy, in frame heights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...motion import Solution
from ...motion.curves import as_complex
from ...motion.laws.law import Primitive
from ...motion.laws.primitives import LAWS
from ...motion.physics.colliders import Collider, collider_of
from ...motion.plan import Fitted, Layer, Plan
from ...motion.tracks import OPACITY, ROTATION, SCALE, beyond_the_frame, centres
from ...spec.arguments import on_grid
from ...workspace.verdict import Check

SAMPLES_A_SECOND = 80
SAMPLES = 240, 2400
"""The fewest and the most."""
MOST_CORNERS = 48


@dataclass(frozen=True)
class Body:
    solution: Solution
    layer: Layer
    times: np.ndarray
    rows: np.ndarray
    ground: np.ndarray
    pictured: "Body | None" = None
    """For a footprint on the ground, the body that the image shows."""

    @property
    def plan(self) -> Plan:
        return self.solution.plan

    @property
    def name(self) -> str:
        return self.layer.name

    @cached_property
    def path(self) -> np.ndarray:
        return centres(self.rows, self.plan.aspect)

    @cached_property
    def steps(self) -> np.ndarray:
        """From each sample to the next; the last is none."""
        return np.diff(self.path, append=self.path[-1])

    @cached_property
    def moves(self) -> bool:
        return bool(np.ptp(self.rows[:, :OPACITY], axis=0).any())

    @cached_property
    def shown(self) -> np.ndarray:
        return self.rows[:, OPACITY] > 0.5

    @cached_property
    def corners(self) -> np.ndarray:
        """Its outline at each sample."""
        outline = as_complex(np.array(self.layer.outline or [(0, 0)], dtype=float))
        turn = self.rows[:, SCALE] * np.exp(1j * np.radians(self.rows[:, ROTATION]))
        return self.path[:, None] + turn[:, None] * outline[:: 1 + len(outline) // MOST_CORNERS]

    @cached_property
    def reach(self) -> np.ndarray:
        return np.abs(self.corners[0] - self.path[0]).max() / self.rows[0, SCALE] * self.rows[:, SCALE]

    @cached_property
    def beyond_the_frame(self) -> np.ndarray:
        return beyond_the_frame((self.pictured or self).path, self.plan.aspect)

    @property
    def keeps_its_shape(self) -> bool:
        return len(self.layer.appearances) == 1

    def collider(self, sample: int) -> Collider:
        return collider_of(self.plan, self.layer, self.rows[sample])

    def laws(self, start: float, end: float) -> list[Primitive]:
        """The primitives of its planned segments that touch this time. The last segment goes on to the end."""
        if not isinstance(motion := self.layer.motion, Fitted) or start >= self.layer.free_from:
            return []
        knots = [state.t for state in motion.states[1:-1]]
        return [LAWS[name] for name in motion.segments[np.searchsorted(knots, start) : np.searchsorted(knots, end) + 1]]

    def at(self, sample: int) -> str:
        point = (self.pictured or self).path[sample]
        return f"at {self.times[sample]:.2f} s, at {on_grid(point.real / self.plan.aspect, point.imag)}"

    def fault(self, name: str, sample: int, detail: str, advice: str, other: "Body | None" = None) -> Check:
        marks = {body.name: (body.pictured or body).corners[sample] for body in (self, other) if body}
        t = round(float(self.times[sample]), 3)
        return Check(name=name, object=self.name, t=t, detail=f"{self.name} {detail}", advice=advice, marks=marks)


def bodies_of(solution: Solution) -> list[Body]:
    plan = solution.plan
    times = np.linspace(0, plan.seconds, 1 + int(np.clip(SAMPLES_A_SECOND * plan.seconds, *SAMPLES)))
    rows = solution.at(times)
    grounds = solution.ground(times)
    return [Body(solution, layer, times, rows[layer.name], grounds[layer.name]) for layer in plan.layers]


def intervals(flags: np.ndarray) -> list[tuple[int, int]]:
    """Each run of true samples: its first, and the one after its last."""
    return [(start, end) for start, end in np.flatnonzero(np.diff(np.r_[0, flags, 0])).reshape(-1, 2).tolist()]


def of_the_height(length: float) -> str:
    return f"{length:.0%} of the frame's height"
