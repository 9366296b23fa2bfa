"""Argument types that the tools share. Directors count from 0 to 1000 across the frame, as they were trained to."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from ..motion.base import Box, Colour, Pair, Part
from ..motion.matter import ParticleKind

GRID = 1000
COLOURS = {
    "red": (205, 45, 40),
    "orange": (240, 135, 30),
    "yellow": (240, 210, 50),
    "green": (60, 160, 70),
    "blue": (45, 100, 205),
    "purple": (125, 65, 170),
    "pink": (240, 140, 175),
    "brown": (105, 65, 35),
    "black": (28, 28, 30),
    "grey": (140, 140, 140),
    "white": (245, 245, 242),
}
SOLIDS = ("ball", "box")

Name = Annotated[str, Field(min_length=1, max_length=40)]
KeyframeId = Annotated[str, Field(description="Such as keyframe-1")]


class Arguments(Part):
    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, given: object) -> object:
        """Many models send null for what they mean to leave out."""
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class Region(Arguments):
    left: float
    top: float
    right: float
    bottom: float

    def in_pixels(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Clipped to the frame, and never empty."""
        (left, right), (top, bottom) = (
            sorted(min(max(round(n / GRID * side), 0), side - 1) for n in ends)
            for ends, side in [((self.left, self.right), size[0]), ((self.top, self.bottom), size[1])]
        )
        return left, top, right + 1, bottom + 1


def on_grid(x: float, y: float) -> str:
    """A point of the frame, in the director's units."""
    return f"({x * GRID:.0f}, {y * GRID:.0f})"


class Spot(Arguments):
    x: float
    y: float

    @property
    def fractions(self) -> tuple[float, float]:
        return self.x / GRID, self.y / GRID


class Target(Arguments):
    name: Name
    box: Region | None = Field(default=None, description="Tight around the whole object. Better than a point")
    x: float | None = Field(default=None, description="Or a point on it")
    y: float | None = None
    text: str | None = Field(default=None, description="Or what it is, if the segmenter reads text")
    include: list[Spot] = Field(default=[], description="Points on what a mask missed")
    exclude: list[Spot] = Field(default=[], description="Points on what it wrongly held")
    alike: bool = Field(default=False, description="Also mask the objects like it")
    path: list[Spot] = Field(default=[], description="Its way, starting on it. Also masks what it would hit")
    flows: bool = Field(default=False, description="For smoke, steam, water and fire")
    mask: SkipJsonSchema[str | None] = None
    """A file of the run folder, of the keyframe's size, that is white on the object. Only a person has one to give."""
    from_arrow: SkipJsonSchema[bool] = False
    """Whether it was an arrow's keys that said what it is."""

    @property
    def is_exact(self) -> bool:
        """Whether someone gave or mended its mask, so that no search or check may overrule it."""
        return bool(self.from_arrow or self.mask or self.include or self.exclude or self.flows)

    @property
    def is_click(self) -> bool:
        """Whether one point is all that says what it is."""
        return not (self.is_exact or self.box or self.text or self.flows)

    @property
    def is_located(self) -> bool:
        return bool(self.mask or self.box or self.text or self.include) or None not in (self.x, self.y)


Like = Literal["ball", "box", "water", ParticleKind]


def _by_name(colour: object) -> object:
    if isinstance(colour, str) and colour not in COLOURS:
        raise ValueError(f"{colour!r} is not a colour. Give R,G,B or one of: {', '.join(COLOURS)}")
    return COLOURS[colour] if isinstance(colour, str) else colour


NamedColour = Annotated[Colour, BeforeValidator(_by_name)]


class Addition(Part):
    """In fractions of the frame."""

    like: Like | None = None
    image: str | None = None
    """The run's file of a cut-out."""
    centre: Pair
    size: Pair | None = None
    box: Box | None = None
    """The region of particles."""
    colour: Colour | None = None

    @property
    def is_solid(self) -> bool:
        return self.like is None or self.like in SOLIDS
