"""The user's arrows: all that one can say, and its place in the frame."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..errors import InputError
from ..vision.images import Box
from ..vision.masks import Point
from ..vision.shapes import distance_to
from ..vision.sizes import Size

FARTHEST = 20
"""In frames. A point may lie outside the picture, but one this far off is a slip."""


class Arrow(BaseModel):
    """In the photo's pixels as it is typed, and as fractions of the frame in a run."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    points: list[Point] = Field(min_length=2)
    """From the tail, which is on the object, to the head."""
    motion: str | None = None
    hit: bool | None = None
    """Whether it strikes what is in its way. Left out, only on evidence."""
    mask: str | None = None
    """A picture that is white on what moves: the user's file as it is typed, and the run's own copy in a run."""
    box: tuple[float, float, float, float] | None = None
    include: list[Point] = []
    """On more that goes along."""
    exclude: list[Point] = []
    """On parts that stay."""
    at: list[float] | None = None
    """The time at each point, in seconds."""
    scale: float | None = Field(default=None, ge=0.01, le=100)
    """The size at the head."""
    turn: float | Literal["path"] | None = None
    """Degrees clockwise at the head, or keep facing the way."""
    pivot: Point | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.at is not None and len(self.at) != len(self.points):
            raise ValueError(f"at= needs a time for each of its {len(self.points)} points, and has {len(self.at)}")
        if self.at and (self.at[0] < 0 or any(a >= b for a, b in pairwise(self.at))):
            raise ValueError("the times of at= must be 0 or more, and increase")
        if self.box and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise ValueError("box= must be LEFT,TOP,RIGHT,BOTTOM")
        if self.mask and (self.box or self.include or self.exclude):
            raise ValueError("mask= says exactly what moves, so leave out box=, with= and without=")
        if len(set(self.points)) == 1 and self.motion != "hold" and self.scale is None and self.turn is None:
            raise ValueError("it has no length. Put its head where the object should go")
        return self

    @property
    def is_plain(self) -> bool:
        """Whether it says only where, and leaves how and when open."""
        return all(key is None for key in (self.motion, self.at, self.scale, self.turn))

    def mapped(self, move: Callable[[Point], Point]) -> "Arrow":
        """With every place in it moved."""
        places = {name: [move(point) for point in getattr(self, name)] for name in ("points", "include", "exclude")}
        box = self.box and (*move(self.box[:2]), *move(self.box[2:]))
        return self.model_copy(update=places | {"box": box, "pivot": self.pivot and move(self.pivot)})


def in_frame(arrow: Arrow, photo: Size, shown: Box) -> Arrow:
    """An arrow in the photo's pixels as fractions of the frame, which shows the box `shown` of that photo."""
    (left, top, right, bottom), (width, height) = shown, photo
    for x, y in [arrow.points[0], *arrow.include, *arrow.exclude]:
        if not (0 <= x <= width and 0 <= y <= height):
            raise InputError(f"The point {x:g},{y:g} must be on an object, but the picture is {width}x{height} pixels.")
    placed = arrow.mapped(lambda point: ((point[0] - left) / (right - left), (point[1] - top) / (bottom - top)))
    if not all(0 <= n <= 1 for n in placed.points[0]):
        raise InputError(
            "An arrow starts in a part of the photo that the video's size crops off: it shows x from "
            f"{left:g} to {right:g} and y from {top:g} to {bottom:g}. Give a --size of the photo's shape."
        )
    if np.abs([*placed.points, placed.pivot or (0, 0)]).max() > FARTHEST:
        raise InputError(
            f"An arrow leads over {FARTHEST} frames away from the picture, which is {width}x{height} pixels."
        )
    return placed


def object_at_tail(masks: dict[str, np.ndarray], arrow: Arrow, within: float = 0.03) -> str | None:
    """`within` is in frame heights."""
    gaps = {name: distance_to(mask, arrow.points[0], within) for name, mask in masks.items()}
    return min((name for name in gaps if gaps[name] <= within), key=gaps.__getitem__, default=None)
