"""How a director points at an object."""

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from .arguments import Across, Arguments, Down, Name, Region


class Spot(Arguments):
    x: Across
    y: Down


class Target(Arguments):
    name: Name
    box: Region | None = Field(
        default=None, description="A tight box around the whole object. More reliable than a point"
    )
    x: float | None = Field(default=None, description="Or a point on the object: 0 at the left edge, 1000 at the right")
    y: float | None = Field(default=None, description="0 at the top edge, 1000 at the bottom")
    text: str | None = Field(default=None, description="Or what it is, such as 'red cup', if the segmenter reads text")
    include: list[Spot] = Field(default=[], description="To correct a mask: points on parts that it missed")
    exclude: list[Spot] = Field(default=[], description="Points on what it wrongly held")
    alike: bool = Field(default=False, description="Also mask the things like it, such as the other balls")
    path: list[Spot] = Field(
        default=[], description="Its way, starting on it. Also masks the things that it would hit, and their like"
    )
    flows: bool = Field(default=False, description="True for smoke, steam, water and fire, which have no firm outline")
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
