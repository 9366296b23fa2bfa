"""What the user asked of a run's video. Saved with the run."""

import math
import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Size = tuple[int, int]
View = Literal["top", "side"]

DEFAULT_SIZE: Size = (832, 480)
MAX_SIDE = 4096
MAX_OBJECTS = 100


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    view: View | None = None
    size: Size | None = None
    seconds: float = Field(default=5.0, ge=0.25, le=120)
    fps: int = Field(default=16, ge=1, le=120)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @field_validator("size", mode="before")
    @classmethod
    def _read_size(cls, size: object) -> object:
        if not isinstance(size, str):
            return size
        if not (match := re.fullmatch(r"\s*(\d+)\s*[xX*\u00d7]\s*(\d+)\s*", size)):
            raise ValueError(f"{size!r} is not WIDTHxHEIGHT, such as 832x480")
        return int(match[1]), int(match[2])

    @field_validator("size")
    @classmethod
    def _check_size(cls, size: Size | None) -> Size | None:
        if size and not all(32 <= side <= MAX_SIDE and side % 2 == 0 for side in size):
            raise ValueError(f"{size[0]}x{size[1]} must have even sides from 32 to {MAX_SIDE}")
        return size


def size_like(shape: Size, area: int = math.prod(DEFAULT_SIZE), multiple: int = 32) -> Size:
    """The size of about `area` pixels, with sides divisible by `multiple`, that is closest to `shape` in form."""
    aspect = shape[0] / shape[1]
    across, down = math.sqrt(area * aspect) / multiple, math.sqrt(area / aspect) / multiple
    sizes = [
        (min(max(1, w) * multiple, MAX_SIDE), min(max(1, h) * multiple, MAX_SIDE))
        for w in (math.floor(across), math.ceil(across))
        for h in (math.floor(down), math.ceil(down))
    ]
    # A wrong shape crops the photo, so it counts for more than a wrong area.
    return min(sizes, key=lambda s: 4 * abs(math.log(s[0] / s[1] / aspect)) + abs(math.log(s[0] * s[1] / area)))


def frame_count(seconds: float, fps: int) -> int:
    """Frames at both ends of the clip: 5 seconds at 16 fps is 81."""
    return max(1, round(seconds * fps)) + 1
