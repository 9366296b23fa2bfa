"""The one projection: from the ground, and heights over it, to the image.

It is a pinhole camera that looks down at level ground. From straight above and from the side it is infinitely far
away, so that nothing changes its size. Positions on the ground are x + iy, with y toward the viewer, and lengths are
frame heights at a depth of 1. An object at twice the depth looks half the size.
"""

import math
from dataclasses import dataclass

import numpy as np

from .plan import Plan

NEAREST, FARTHEST = 0.02, 40.0
"""Depths. What is nearer has passed the camera, and what is further is at the horizon."""
USUAL_PITCH, LONG_LENS = math.radians(30), 1e7
"""For a ground whose horizon is not known: it is seen at a slant, but from so far that sizes are kept."""
Numbers = np.ndarray | float


@dataclass(frozen=True)
class Projection:
    aspect: float
    sin: float
    cos: float
    """Of the angle by which the camera looks down."""
    focal: float = math.inf
    row: float = 0.75
    """The y at which the ground is seen at a depth of 1. The ground has the same y there."""

    @property
    def horizon(self) -> float:
        return 0.5 - self.focal * self.sin / self.cos

    def to_picture(self, positions: np.ndarray, heights: Numbers) -> tuple[np.ndarray, np.ndarray]:
        """Where points are seen, as x + iy in frame heights, and their depths."""
        nearer = np.imag(positions) - self.row
        middle = self.aspect / 2
        depths = np.maximum(1 - (self.cos * nearer + self.sin * heights) / self.focal, NEAREST)
        down = self.row - 0.5 + self.sin * nearer - self.cos * heights
        return middle + 0.5j + (np.real(positions) - middle + 1j * down) / depths, depths

    def from_picture(self, points: np.ndarray, depths: Numbers) -> tuple[np.ndarray, np.ndarray]:
        """The positions and heights of what is seen at these points and depths."""
        middle = self.aspect / 2
        down = (np.imag(points) - 0.5) * depths - (self.row - 0.5)
        further = self.focal * (depths - 1) if self.focal < math.inf else 0
        y = self.row + self.sin * down - self.cos * further
        return middle + (np.real(points) - middle) * depths + 1j * y, -self.cos * down - self.sin * further

    def depth_at(self, y: Numbers, height: float = 0.0) -> np.ndarray:
        """Of a point at this height that is seen at `y`."""
        eye = self.row - self.horizon - height / self.cos
        below = np.subtract(y, self.horizon)
        return np.where(below * eye > 0, np.minimum(eye / np.where(below, below, 1), FARTHEST), FARTHEST)

    def depth_over(self, y: Numbers, position: Numbers) -> np.ndarray:
        """Of a point that is seen at `y`, straight over the ground whose own y is `position`."""
        ahead = self.cos * self.focal - self.sin * np.subtract(y, 0.5)
        away = self.cos * self.focal - self.sin * (self.row - 0.5) - np.subtract(position, self.row)
        return np.clip(away / np.where(ahead, ahead, 1e-9), NEAREST, FARTHEST)

    def on_ground(self, points: np.ndarray) -> np.ndarray:
        """The positions on the ground that are seen at these points."""
        return self.from_picture(points, self.depth_at(np.imag(points)))[0]


def projection_of(plan: Plan) -> Projection:
    scene = plan.scene
    if scene.view != "ground":
        return Projection(plan.aspect, *((0.0, 1.0) if scene.view == "side" else (1.0, 0.0)))
    if scene.horizon is None:
        return Projection(plan.aspect, math.sin(USUAL_PITCH), math.cos(USUAL_PITCH), LONG_LENS)
    pitch = math.atan2(0.5 - scene.horizon, scene.focal)
    return Projection(plan.aspect, math.sin(pitch), math.cos(pitch), scene.focal, max(0.75, scene.horizon + 0.3))
