"""What the user asked of a run's video. Saved with the run."""

import re

from pydantic import Field, field_validator

from ..motion.base import Part, View
from ..vision.images import MAX_SIDE, Size


class Options(Part):
    view: View | None = None
    """None is `auto`."""
    horizon: float | None = None
    """The y of the ground's vanishing line, in the photo's pixels."""
    size: Size | None = None
    seconds: float = Field(default=5.0, ge=0.25, le=120)
    fps: int = Field(default=16, ge=1, le=120)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @property
    def asked_view(self) -> View | None:
        """Only a ground has a horizon."""
        return self.view or (None if self.horizon is None else "ground")

    @field_validator("view", mode="before")
    @classmethod
    def _read_view(cls, view: object) -> object:
        return None if (view := view.strip().lower() if isinstance(view, str) else view) == "auto" else view

    @field_validator("size", mode="before")
    @classmethod
    def _read_size(cls, size: object) -> object:
        if not isinstance(size, str):
            return size
        if not (match := re.fullmatch(r"\s*(\d+)\s*[xX*,\u00d7]\s*(\d+)\s*", size)):
            raise ValueError(f"{size!r} is not WIDTHxHEIGHT, such as 832x480")
        return int(match[1]), int(match[2])

    @field_validator("size")
    @classmethod
    def _check_size(cls, size: Size | None) -> Size | None:
        if size and not all(32 <= side <= MAX_SIDE and side % 2 == 0 for side in size):
            raise ValueError(f"{size[0]}x{size[1]} must have even sides from 32 to {MAX_SIDE}")
        return size


def frame_count(seconds: float, fps: int) -> int:
    """Frames at both ends of the clip: 5 seconds at 16 fps is 81."""
    return max(1, round(seconds * fps)) + 1
