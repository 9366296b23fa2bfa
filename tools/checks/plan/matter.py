"""Whether a mass or a mesh does what its arrow asks. A mass is judged by where it is and which way it goes."""

import numpy as np

from ...motion import Solution
from ...motion.anchored import Mesh
from ...motion.arrow_paths import path_of
from ...motion.curves import as_complex, dot
from ...motion.matter import Particles, Pour, Shards
from ...motion.plan import Layer
from ...motion.tracks import centres
from ...spec.arguments import on_grid
from ...spec.arrows import Arrow
from .samples import of_the_height

TOLERANCE = 0.04
"""In frame heights."""
MOMENT = 0.02
"""Seconds."""


def matter_fault(arrow: Arrow, layer: Layer, solution: Solution) -> str | None:
    plan = solution.plan
    tail = plan.point(*arrow.points[0])
    head = plan.point(*arrow.points[-1])
    words = f"the arrow's head, {on_grid(*arrow.points[-1])}"
    if isinstance(layer.warp, Mesh) and layer.warp.handles:
        end = as_complex(solution.warps[layer.name].at(arrow.points[0], plan.seconds) * (plan.aspect, 1)).item()
        miss = abs(end - head)
        return f"ends {of_the_height(miss)} from {words}" if miss > TOLERANCE and layer.warp.height == 1 else None
    if not layer.matter:
        return None
    mass = solution.masses[layer.name]
    if mass.start >= plan.seconds:
        return "has not broken, spilt or splashed when the video ends"
    if isinstance(layer.matter, Shards) and not layer.matter.cut:
        where = centres(solution.tracks[layer.name](np.array([mass.start])), plan.aspect)[0]
        miss = abs(where - path_of(layer.start, arrow.points, plan.aspect)[-1])
        return f"breaks {of_the_height(miss)} from {words}" if miss > TOLERANCE else None
    if isinstance(layer.matter, Pour):
        landed = [pool for pool in mass.pools(plan.seconds) if pool.where != "vessel"]
        return None if landed else f"has poured nothing onto {words} when the video ends"
    if isinstance(layer.matter, Particles) and layer.matter.count:
        times = np.linspace(mass.start, plan.seconds, 9)[1:].tolist()
        pairs = [(mass.at(t - MOMENT), mass.at(t)) for t in times]
        steps = np.concatenate([(now.positions - before.positions)[now.opacities > 0] for before, now in pairs])
        steps = steps[steps != 0]
        head = plan.point(*layer.matter.arrow[1]) if head == tail else head
        if not len(steps) or np.median(dot(head - tail, steps)) <= 0:
            return "has no particles that go the arrow's way"
    return None
