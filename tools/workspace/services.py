"""What the agent hands to tools, so that they need know no chat model and no terminal."""

import ipaddress
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from ..errors import PhyrprError

Draw = Callable[[str, list[bytes], str], bytes]
"""An image model: an instruction, PNG images to edit and an aspect ratio such as "16:9" give an image file."""

Progress = Callable[[str, int, int], None]
"""Told what is being done, how many parts are finished, and of how many."""


class CannotRefineError(PhyrprError):
    """A refiner found out only by trying that it cannot run. The message follows the word "because"."""


@dataclass(frozen=True)
class ClipOrder:
    """One clip from a hosted video model."""

    words: str
    seconds: int
    ratio: str
    dollars: float
    ends: list[bytes]
    """The first frame and perhaps the last, as PNG files."""
    video: Callable[[], bytes] | None = None
    """Makes the MP4 file to redraw."""
    resolution: str = "720p"


@dataclass
class OmniAccess:
    """Gemini Omni, and what this turn has learnt about it."""

    by_default: bool
    film: Callable[[ClipOrder, Path], bytes | None] | None = None
    """Gives a video file, or None where uploaded video is barred. The path keeps the job, which is paid for once."""
    refusal: str | None = None
    takes_video: bool = True


@dataclass(frozen=True, eq=False)
class ComfyAccess:
    """The ComfyUI servers that may be used, in order of preference. Each new one asks them afresh what they have."""

    urls: tuple[str, ...] = field(repr=False)
    key: str | None = field(default=None, repr=False)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass
class Services:
    draw: Draw | None = None
    progress: Progress = lambda what, done, total: None
    note: Callable[[str], None] = lambda text: None
    """Tells the user something, in the trace."""
    segmenter: str = "facebook/sam2.1-hiera-tiny"
    refine: str = "auto"
    """A preset's or a refiner's name, `auto` to follow the hardware, or `none`."""
    video_model: str | None = None
    omni: OmniAccess | None = None
    """None without a key."""
    comfy: ComfyAccess | None = None
    review: bool = True
    """Whether the windows of a long clip are checked and retried."""
