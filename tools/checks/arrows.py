"""Whether a plan does what the user's arrows ask."""

import numpy as np

from ..arguments import on_grid
from ..arrows import Arrow
from ..motion import Solution
from ..verdict import Check
from ..vision.shapes import distance_to

TOLERANCE = 0.04
"""In frame heights."""


def check_arrow(number: int, arrow: Arrow, masks: dict[str, np.ndarray], solution: Solution) -> Check:
    plan, name = solution.plan, f"arrow {number}"
    paths = solution.at(np.linspace(0, plan.seconds, 400))
    gaps = {thing: distance_to(masks[thing], arrow.points[0]) for thing in paths if thing in masks}
    thing = min(gaps, key=gaps.__getitem__, default=None)
    if thing is None or gaps[thing] > TOLERANCE:
        detail = f"Nothing in the plan lies at its tail, {on_grid(*arrow.points[0])}."
        return Check(name=name, status="failed", detail=detail, advice=f"Segment that object and fit arrow={number}.")
    tail = paths[thing][:, :2] - paths[thing][0, :2] + arrow.points[0]
    miss = np.linalg.norm((tail[-1] - arrow.points[-1]) * (plan.aspect, 1))
    if miss <= TOLERANCE:
        return Check(name=name, status="passed", object=thing)
    detail = f"{thing} ends {miss:.0%} of the frame's height from the arrow's head, {on_grid(*arrow.points[-1])}."
    return Check(name=name, status="failed", detail=detail, advice=f"Fit it with arrow={number}.", object=thing)
