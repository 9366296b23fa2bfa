"""The measurements that each kind of artifact gets. They are free and repeatable, and come before any critic."""

from collections.abc import Callable

from .arrows import arrows_of
from .checks.arrows import check_arrow
from .measure_pictures import measure_keyframe, measure_masks
from .measure_video import measure_video
from .motion import solve
from .plans import plan_of
from .segment import masks_of
from .verdict import Check
from .workspace import Artifact, Workspace


def _plan(ws: Workspace, artifact: Artifact) -> list[Check]:
    if artifact.data.get("edited_by_hand"):
        return []
    masks, solution = masks_of(ws, ws.need("masks:0", "segment")), solve(plan_of(ws, artifact))
    return [check_arrow(number, arrow, masks, solution) for number, arrow in enumerate(arrows_of(ws), 1)]


MEASUREMENTS: dict[str, Callable[[Workspace, Artifact], list[Check]]] = {
    "keyframe": measure_keyframe,
    "masks": measure_masks,
    "plan": _plan,
    "refined": measure_video,
}


def measure(ws: Workspace, artifact: Artifact) -> list[Check]:
    return MEASUREMENTS[artifact.kind](ws, artifact) if artifact.kind in MEASUREMENTS else []
