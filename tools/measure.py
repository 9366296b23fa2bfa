"""The measurements that each kind of artifact gets. They are free and repeatable, and come before any critic."""

from collections.abc import Callable

from .measure_pictures import measure_keyframe, measure_masks
from .measure_plan import measure_plan
from .measure_video import measure_video
from .verdict import Check
from .workspace import Artifact, Workspace

MEASUREMENTS: dict[str, Callable[[Workspace, Artifact], list[Check]]] = {
    "keyframe": measure_keyframe,
    "masks": measure_masks,
    "plan": measure_plan,
    "refined": measure_video,
}


def measure(ws: Workspace, artifact: Artifact) -> list[Check]:
    return MEASUREMENTS[artifact.kind](ws, artifact) if artifact.kind in MEASUREMENTS else []
