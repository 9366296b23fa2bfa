"""What the agent hands to tools, so that they need know no chat model and no terminal."""

from collections.abc import Callable
from dataclasses import dataclass

Draw = Callable[[str, list[bytes], str], bytes]
"""An image model: an instruction, PNG pictures to edit and an aspect ratio such as "16:9" give an image file."""

Progress = Callable[[str, int, int], None]
"""Told what is being done, how many parts are finished, and of how many."""


@dataclass
class Services:
    draw: Draw | None = None
    progress: Progress = lambda what, done, total: None
    note: Callable[[str], None] = lambda text: None
    """Tells the user something, in the trace."""
    segmenter: str = "facebook/sam2.1-hiera-tiny"
    refine: str = "auto"
    """A preset's name, `auto` to follow the hardware, or `none`."""
    video_model: str | None = None
