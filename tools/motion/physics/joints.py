"""Bodies on pivots: a seesaw, and a hanging thing that may hit something."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..attachments import Hinge, Swing, Warp
from ..plan import Layer, Plan, Simulated
from ..tracks import ROTATION, Track
from ..warps.deformation import Deformation
from ..warps.turning import turned_about

BEARING = 0.25
"""The damping of a pivot, per second, as a swing's."""


@dataclass(frozen=True)
class Joint:
    pivot: complex
    free_from: float
    damping: float
    swing: Swing | None = None
    """If it hangs, with a period of its own that need not fit the scene's gravity."""

    def pull(self, centre: complex, gyration: float) -> complex:
        """The gravity that gives a swing its period and its lean. `gyration` is the moment of a unit of its mass."""
        assert self.swing
        arm, rate = centre - self.pivot, 2 * math.pi / self.swing.period
        return rate**2 * (gyration + abs(arm) ** 2) / arm.conjugate() * np.exp(-1j * math.radians(self.swing.lean))


def turns_in_the_picture(warp: Warp | None) -> bool:
    """Whether it moves as a rigid body of the picture's plane, and so can meet others."""
    return isinstance(warp, Swing) or (isinstance(warp, Hinge) and warp.axis == "view")


def joint_of(plan: Plan, layer: Layer) -> Joint | None:
    if isinstance(swing := layer.warp, Swing) and layer.solid:
        pivot = plan.point(*swing.pivot)
        hangs = abs(pivot - plan.point(layer.start.x, layer.start.y)) > 1e-3
        return Joint(pivot, swing.t, swing.damping, swing) if hangs else None
    if isinstance(layer.motion, Simulated) and layer.motion.pivot:
        return Joint(plan.point(*layer.motion.pivot), layer.free_from, BEARING)
    return None


def struck_swings(plan: Plan, tracks: dict[str, Track], struck: set[str]) -> dict[str, Deformation]:
    """The warps of the hanging things that met something, from their simulated tracks."""

    def turn_of(layer: Layer) -> Callable[[np.ndarray], np.ndarray]:
        return lambda t: np.radians(tracks[layer.name](t.ravel())[:, ROTATION] - layer.start.r).reshape(t.shape)

    joints = {layer.name: joint_of(plan, layer) for layer in plan.layers if layer.name in struck}
    return {
        name: turned_about(joint.pivot, turn_of(plan.layer(name)), plan.aspect)
        for name, joint in joints.items()
        if joint and joint.swing
    }
