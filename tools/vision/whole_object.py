"""From a point to the whole object. SAM's own best guess is often a part, such as the number on a ball."""

import cv2
import numpy as np

from .sam import Encoded

LARGEST_SHARE = 0.4
AGREEMENT = 0.7


def object_at(encoded: Encoded, point: tuple[float, float]) -> np.ndarray | None:
    """The mask of the object under `point`, in pixels, or None if only background is there."""
    masks, _ = encoded.from_points(np.array([point]))
    for candidate in sorted(map(main_piece, masks[0]), key=np.count_nonzero, reverse=True):
        if 0 < candidate.mean() < LARGEST_SHARE and _sides_touched(candidate) < 2:
            # SAM scores a whole object low when the point is on a part, so ask again with its box.
            left, top, width, height = cv2.boundingRect(candidate.astype(np.uint8))
            boxed = main_piece(encoded.from_box((left, top, left + width, top + height)))
            if (boxed & candidate).sum() > AGREEMENT * (boxed | candidate).sum():
                return boxed
    return None


def main_piece(mask: np.ndarray) -> np.ndarray:
    """The largest connected piece of a mask, without its holes."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    piece = np.zeros(mask.shape, np.uint8)
    if contours:
        cv2.drawContours(piece, [max(contours, key=cv2.contourArea)], -1, (1,), cv2.FILLED)
    return piece > 0


def _sides_touched(mask: np.ndarray) -> int:
    return sum(bool(edge.any()) for edge in (mask[0], mask[-1], mask[:, 0], mask[:, -1]))
