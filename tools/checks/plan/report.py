"""The physical checks of a plan."""

from collections.abc import Collection, Mapping
from itertools import combinations

from ...motion import Solution
from ...motion.plan import Fitted
from ...workspace.verdict import Check
from ..faults import with_passes
from .attachments import can_stretch, is_held, off_its_pivot, stretching
from .bodies import Body, bodies_of, footprints_of
from .physics import against_its_law, gaining_energy, jumping, out_of_frame, too_quick
from .solidity import hovering, through_a_surface, through_a_wall, through_each_other

CHECKS = ("surfaces", "overlaps", "support", "law", "energy", "jumps", "in frame", "pace", "pivot", "stretch")
MOST_LISTED = 3
"""Of each kind. One cause can spoil a whole stack of things."""


def check_plan(solution: Solution, heads: Mapping[str, complex] = {}, in_view: Collection[str] = ()) -> list[Check]:
    """`heads` are where the user's arrows take objects. The storyboard keeps those of `in_view` in the frame."""
    bodies, found = bodies_of(solution), []
    footprints = footprints_of(solution, bodies)
    for body, footprint in zip(bodies, footprints, strict=True):
        found += [off_its_pivot(body, solution), stretching(body, solution)]
        if body.layer.warp:
            continue
        parameters = solution.parameters[body.name]
        found += [
            through_a_surface(footprint) or through_a_wall(body),
            hovering(body, bodies, parameters.get("gravity"), heads.get(body.name)),
            gaining_energy(footprint, footprints) or against_its_law(body, solution.bends.get(body.name)),
            out_of_frame(body, body.name in in_view and body.name not in heads),
        ]
        planned = isinstance(body.layer.motion, Fitted) and body.layer.free_from > solution.plan.seconds
        found.append(jumping(body) or (too_quick([body], parameters.get("period")) if planned else None))
    if simulated := [body for body in bodies if body.layer.free_from <= solution.plan.seconds]:
        found.append(too_quick(simulated))
    found += [through_each_other(one, other) for one, other in combinations(footprints, 2)]
    listed = [fault for name in CHECKS for fault in [one for one in found if one and one.name == name][:MOST_LISTED]]
    if not bodies:
        return [Check(name="layers", status="unchecked", detail="The plan has none, so nothing moves.")]
    return with_passes(_measured(solution, bodies), listed)


def _measured(solution: Solution, bodies: list[Body]) -> list[str]:
    """The checks that had something to look at."""
    scene, moving = solution.plan.scene, [body.layer for body in bodies if body.moves and not body.layer.warp]
    fitted = any(isinstance(layer.motion, Fitted) for layer in moving)
    applies = dict.fromkeys(["law", "energy", "jumps", "in frame"], fitted) | {
        "surfaces": any(layer.collides(surface) for layer in moving for surface in scene.surfaces)
        or bool(moving and scene.containers),
        "overlaps": any(layer.collides(body.layer) for layer in moving for body in bodies if body.layer is not layer),
        "support": scene.view == "side" and scene.gravity != 0,
        "pace": bool(moving),
        "pivot": any(is_held(body.layer) for body in bodies),
        "stretch": any(can_stretch(body.layer) for body in bodies),
    }
    return [name for name in CHECKS if applies[name]]
