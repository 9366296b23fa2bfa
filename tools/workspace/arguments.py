"""Argument types that the tools share. Directors count from 0 to 1000 across the frame, as they were trained to."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, model_validator

GRID = 1000

Across = Annotated[float, Field(description="0 at the left edge, 1000 at the right")]
Down = Annotated[float, Field(description="0 at the top edge, 1000 at the bottom")]
Name = Annotated[str, Field(min_length=1, max_length=40, description="The object's name in the storyboard")]
KeyframeId = Annotated[str, Field(description="A keyframe's id, such as keyframe-1")]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, given: object) -> object:
        """Many models send null for what they mean to leave out."""
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class Region(Arguments):
    left: Across
    top: Down
    right: Across
    bottom: Down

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
