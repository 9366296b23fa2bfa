"""The objects of a run that are not in its photo, and so have no mask."""

import numpy as np

from ..errors import InputError
from ..motion.appearance import Appearance
from ..motion.base import Pair
from ..motion.plan import State
from ..spec.additions import Addition
from ..spec.arrows import Arrow
from ..spec.requests import MotionRequest
from ..vision.images import Size, encode, read_image, resized, size_of
from ..vision.shapes import shape_of
from ..vision.user_images import drawn, placed_mask
from .accessors import arrows_of
from .artifacts import Keyframe, SceneSetup
from .store import Workspace

USUAL_SIZE = 0.14
LEAF = 0.075, 0.045
"""In frame heights."""
LARGEST = 3
"""In frames."""


def additions_of(ws: Workspace, requests: list[MotionRequest]) -> dict[str, Addition]:
    """The scene's, and those of the arrows that the requests follow."""
    arrows = dict(enumerate(arrows_of(ws), 1))
    followed = {one.object: arrows.get(one.arrow or 0) for one in requests}
    added = {name: arrow.addition for name, arrow in followed.items() if arrow and arrow.addition}
    return (ws.current(SceneSetup) or SceneSetup()).additions | added


def cutout_of(ws: Workspace, addition: Addition, frame: Size | None = None) -> np.ndarray:
    """RGBA, in the pixels of the run's frame or of another."""
    frame = frame or ws.need(Keyframe).size
    usual = np.multiply(LEAF if addition.like == "leaves" else (USUAL_SIZE, USUAL_SIZE), frame[1])
    extent = np.multiply(addition.size, frame) if addition.size and addition.is_solid else usual
    if (extent > LARGEST * np.array(frame)).any():
        raise InputError(f"An added object is over {LARGEST} times the size of the frame. Give it a smaller size.")
    image = read_image(ws.path(addition.image)) if addition.image else None
    if image is not None:
        extent = np.multiply(size_of(image), (extent / size_of(image)).min())
    width, height = np.maximum(extent.round(), 4).astype(int).tolist()
    cutout = (
        drawn(addition.like or "", (width, height), addition.colour)
        if image is None
        else resized(image, (width, height))
    )
    if not (cutout[..., 3] > 127).any():
        raise InputError("Nothing of an added cut-out is left at its size. Give it a larger size.")
    return cutout


def silhouette_of(ws: Workspace, addition: Addition) -> tuple[np.ndarray, State]:
    """Its mask on a canvas of its own, and its pose in the frame."""
    mask = cutout_of(ws, addition)[..., 3] > 127
    shape = shape_of(mask)
    x, y = addition.centre + np.subtract((shape.x, shape.y), 0.5) * size_of(mask) / ws.need(Keyframe).size
    return mask, State(x=round(x, 5), y=round(y, 5))


def appearance_of(ws: Workspace, addition: Addition) -> Appearance:
    cutout = cutout_of(ws, addition)
    shape = shape_of(cutout[..., 3] > 127)
    width, height = np.divide(size_of(cutout), ws.need(Keyframe).size).round(6).tolist()
    anchor: Pair = round(shape.x, 6), round(shape.y, 6)
    return Appearance(image=ws.store(encode(cutout), "cutout.png"), size=(width, height), anchor=anchor)


def entering(ws: Workspace, arrow: Arrow) -> tuple[np.ndarray, list[Pair]] | None:
    """The mask of an arrow's added solid where it is first in view, and the rest of its path."""
    if not (arrow.addition and arrow.addition.is_solid):
        return None
    frame = ws.need(Keyframe).size
    cutout = cutout_of(ws, arrow.addition)
    for number in range(1, len(arrow.points)):
        for x, y in np.linspace(arrow.points[number - 1], arrow.points[number], 100).tolist():
            if 0 < x < 1 and 0 < y < 1 and (mask := placed_mask(cutout, np.multiply((x, y), frame), frame)).any():
                return mask, [(x, y), *arrow.points[number:]]
    return None
