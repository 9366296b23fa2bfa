"""What the fixed things of a picture leave in view of a layer that is behind them."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..vision.images import resized
from ..vision.sizes import Size
from .sprites import picture_in


def uncovered_by(masks: Sequence[str], folder: Path, size: Size) -> np.ndarray | None:
    """How much of each pixel these masks of the whole frame leave in view. None if there are none."""
    hiding = [resized(picture_in(folder, name, 1), size) for name in masks]
    return ~cv2.GaussianBlur(np.max(hiding, axis=0), (0, 0), 0.6) if hiding else None
