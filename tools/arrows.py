"""The user's arrows: read from text, and kept in the workspace as fractions of the frame."""

import math
import re

from pydantic import BaseModel

from .errors import InputError
from .options import Size
from .workspace import Artifact, Workspace

Point = tuple[float, float]


class Arrow(BaseModel):
    points: list[Point]
    """From the tail, which is on the object, to the head."""
    motion: str | None = None
    """A primitive's name."""

    def __str__(self) -> str:
        return (f"{self.motion}:" if self.motion else "") + ",".join(f"{n:g}" for p in self.points for n in p)


def parse_arrow(text: str) -> Arrow:
    """Read `[MOTION:]X,Y,X,Y[,X,Y...]`."""
    motion, _, numbers = text.rpartition(":")
    try:
        values = [float(word) for word in re.split(r"\s*[,;\s]\s*", numbers.strip())]
    except ValueError:
        values = []
    if len(values) < 4 or len(values) % 2 or not all(map(math.isfinite, values)):
        raise InputError(f"The arrow {text!r} is not [MOTION:]X,Y,X,Y in pixels, such as 400,265,150,265.")
    points = list(zip(values[::2], values[1::2], strict=True))
    if len(set(points)) == 1:
        raise InputError(f"The arrow {text!r} has no length. Put its head where the object should go.")
    return Arrow(points=points, motion=motion.strip().lower() or None)


def in_frame(arrow: Arrow, photo: Size, shown: tuple[float, float, float, float]) -> Arrow:
    """An arrow in the photo's pixels as fractions of the frame, which shows the box `shown` of that photo."""
    left, top, right, bottom = shown
    for x, y in arrow.points:
        if not (0 <= x <= photo[0] and 0 <= y <= photo[1]):
            raise InputError(f"The arrow {arrow} leaves the picture, which is {photo[0]}x{photo[1]} pixels.")
    points = [((x - left) / (right - left), (y - top) / (bottom - top)) for x, y in arrow.points]
    # The default size crops a sliver, in which an arrow may still end.
    if not all(0 <= n <= 1 for n in points[0]) or not all(-0.03 <= n <= 1.03 for point in points for n in point):
        raise InputError(
            f"The arrow {arrow} lies in a part of the photo that the video's size crops off: it shows x from {left:g} "
            f"to {right:g} and y from {top:g} to {bottom:g}. Give a --size of the photo's shape."
        )
    return Arrow(points=points, motion=arrow.motion)


def set_arrows(ws: Workspace, arrows: list[Arrow]) -> Artifact:
    """Replace the run's arrows, given as fractions of the frame."""
    return ws.add("arrows", arrows=[arrow.model_dump() for arrow in arrows])


def arrows_of(ws: Workspace) -> list[Arrow]:
    artifact = ws.latest("arrows")
    return [Arrow(**arrow) for arrow in artifact.data["arrows"]] if artifact else []
