"""A few frames that stand for a video."""

import numpy as np

from ..vision.images import encode
from ..workspace.store import Workspace
from ..workspace.tool import Picture
from .overlays import sheet

FRAMES_SHOWN = 9


def spread(frames: int) -> list[int]:
    """The frames of a video that stand for it on a sheet."""
    return sorted({round(n * (frames - 1) / (FRAMES_SHOWN - 1)) for n in range(FRAMES_SHOWN)})


def contact_sheet(ws: Workspace, caption: str, frames: list[tuple[str, np.ndarray]]) -> Picture:
    return Picture(path=ws.store(encode(sheet(frames), ".jpg"), "frames.jpg"), caption=caption)
