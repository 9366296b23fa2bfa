"""Changes to a sketch's video: its length, rate, view and camera."""

from typing import Any

import numpy as np

from ...tools.errors import InputError
from ...tools.motion.base import time_scaled
from ...tools.motion.plan import CameraState
from ...tools.workspace.store import Workspace
from ..api import read_options
from ..framing import to_photo
from .sketch import Sketch

NAMES = {"seconds": "length", "fps": "frame rate"}


def set_options(ws: Workspace, sketch: Sketch, changes: dict[str, Any]) -> None:
    """A `horizon` is a fraction of the frame's height. A new length stretches every time."""
    if changes.get("horizon") is not None:
        changes["horizon"] = round(float(to_photo(sketch.frame(ws), np.array((0, changes["horizon"])))[1]), 1)
    before = sketch.options.seconds
    sketch.options = read_options(**dict(sketch.options) | changes)
    factor = sketch.options.seconds / before
    sketch.camera = [time_scaled(shot, factor) for shot in sketch.camera]
    sketch.arrows = [time_scaled(arrow, factor) for arrow in sketch.arrows]
    sketch.label = f"Change the {' and '.join(NAMES.get(name, name) for name in changes)}"


def set_camera(sketch: Sketch, shots: list[CameraState]) -> None:
    if unknown := {shot.follow for shot in shots if shot.follow} - {marked.name for marked in sketch.objects}:
        raise InputError(f"The camera cannot follow {min(unknown)!r}, since there is no such object.")
    sketch.camera, sketch.label = shots, "Change the camera"
