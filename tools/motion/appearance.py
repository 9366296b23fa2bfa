"""The parts of a plan that say how objects look. They name images, and hold no pixels."""

from itertools import pairwise
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field, field_validator

from .anchored import Flow, Warp, Wheel
from .base import TIME, Pair, Part, Seconds

Extent = Annotated[float, Field(gt=0, le=20)]


class Timed(Part):
    t: Seconds = 0.0


T = TypeVar("T", bound=Timed)


def _in_order(keys: list[T]) -> list[T]:
    if any(a.t >= b.t for a, b in pairwise(keys)):
        raise ValueError(f"the times must increase, but are {[key.t for key in keys]}")
    return keys


Timeline = Annotated[list[T], Field(min_length=1), AfterValidator(_in_order)]
"""Each entry is reached at its time, by a steady change from the one before."""


class Background(Timed):
    image: str


class Patch(Part):
    """A small image that goes with an object."""

    image: str
    size: tuple[Extent, Extent]
    """As fractions of the frame."""
    anchor: Pair = (0.5, 0.5)
    """The object's centre, as fractions of the image."""


class Appearance(Patch, Timed):
    """A cut-out, as the object looks with no rotation."""

    scale: float = Field(default=1.0, gt=0)
    """The layer's scale at which the cut-out has its own size."""


class Ground(Patch):
    """The photo around an object, with its shadow and reflections. It fades away as the object leaves."""

    centre: Pair
    """Where the object lies in the photo."""


class Tether(Patch):
    """The string or spring that holds an object, as it lies in the photo. It turns and stretches to follow it."""

    centre: Pair
    """Where the object lies in the photo."""
    ends: tuple[Pair, Pair]
    """On the object, and away from it."""
    pivot: Pair | None = None
    """What it swings about, if that is above the frame."""

    @field_validator("ends")
    @classmethod
    def _apart(cls, ends: tuple[Pair, Pair]) -> tuple[Pair, Pair]:
        if ends[0] == ends[1]:
            raise ValueError("its two ends must differ")
        return ends


class Shadow(Part):
    cast: Patch | None = None
    """A grey image of the light that the object lets through to the ground."""
    turns: bool = True
    """Whether that image turns with the object, seen from above. A round object's does not."""
    darkness: float = Field(default=0.45, ge=0, le=1)
    """Of the soft shadow that a side view shows instead, when there is no image or the object flies or topples."""
    floor: float | None = None
    """The y at which the photo shows its shadow far below it. Used unless it falls, or there are surfaces."""


class Level(Timed):
    height: float = Field(ge=0, le=1)
    """As a share of the cut-out's."""


class Liquid(Part):
    levels: Timeline[Level]
    spout: Pair | None = None
    """Where a stream falls from while the level rises."""


class LayerImages(Part):
    """All of a layer but its physics."""

    name: str
    visible: Annotated[Pair | None, TIME] = None
    """When it is shown. Left out, always."""
    fade: Seconds = Field(default=0.0, ge=0)
    """The seconds it takes to come into view and to go out of it."""
    appearances: Timeline[Appearance]
    ground: Ground | None = None
    shadow: Shadow | None = None
    reflection: Patch | None = None
    """Its mirror image in the water or the floor beneath it."""
    tether: Tether | None = None
    ball: bool = False
    """Whether it turns as a sphere, under a light that stays put."""
    squash: float = Field(default=0.0, ge=0, le=0.6)
    """The share of its height that it loses in a hard impact."""
    shutter: float = Field(default=1 / 80, ge=0, le=0.2)
    """Seconds of motion blur."""
    liquid: Liquid | None = None
    behind: list[str] = []
    """Masks of the whole frame, white on the fixed objects that hide it."""
    warp: Warp | None = None
    """How an anchored object turns, bends or streams. Its motion is then `fixed`, unless this has an `end`."""
    wheels: list[Wheel] = []
    """They turn as it travels."""

    @field_validator("visible")
    @classmethod
    def _forward(cls, visible: Pair | None) -> Pair | None:
        if visible and visible[0] > visible[1]:
            raise ValueError(f"it starts at {visible[0]:g} s, after it ends at {visible[1]:g} s")
        return visible

    @property
    def flows(self) -> bool:
        return isinstance(self.warp, Flow)

    def pictures(self) -> list[str]:
        patches = (*self.appearances, self.ground, self.shadow and self.shadow.cast, self.reflection, self.tether)
        return [patch.image for patch in patches if patch] + self.behind
