"""The parts of a plan that say how things look. They name pictures, and hold no pixels."""

from pydantic import Field

from .part import Pair, Part


class Background(Part):
    t: float = 0.0
    image: str


class Appearance(Part):
    """A cut-out, as the object looks at time `t` with scale 1 and no rotation."""

    t: float = 0.0
    image: str
    size: Pair
    anchor: Pair = (0.5, 0.5)
    """The object's centre, as fractions of the cut-out."""


class Drawn(Part):
    """All of a layer but its physics."""

    name: str
    visible: Pair | None = None
    """When it is shown. Left out, always."""
    appearances: list[Appearance] = Field(min_length=1)
