"""Whether a video keeps the props: the objects that the plan does not name, and so leaves in its background."""

from collections.abc import Iterator

import cv2
import numpy as np

from ...vision.masks import dilate
from ...workspace.verdict import Check
from ..findings import where
from .expected import THUMBNAIL
from .tracked import CHANGED, TrackedVideo

SURROUNDINGS, NEARBY = 11, 3
"""Pixels of a thumbnail. An object is what differs from the median of a square as wide as the first."""
BOLD, FAINT = 60, 20
"""Grey levels by which an object stands out, and by which bare background may."""
SMALLEST_PROP = 0.005
"""As a share of the frame."""
WHOLE, GONE = 0.75, 0.3
"""Shares of an object's contrast."""
MOVED = 0.07
"""The share of its contrast that turns up beside it, from which it has moved or been covered."""


def check_props(watched: TrackedVideo) -> Check | None:
    planned = watched.planned_thumbnails
    # A shadow or a reflection rightly goes with its object.
    stirred = dilate(np.ptp(planned, axis=0).max(2) > CHANGED, NEARBY)
    for prop, frame in dissolving(watched.thumbnails, ~stirred & (_contrast(planned[0]) > FAINT)):
        t = watched.times[frame]
        detail = f"What the first frame shows at {where(prop)} has faded away by {t:.2f} s. Nothing moved it or hid it."
        middle = (np.argwhere(prop).mean(0)[::-1] + 0.5) / THUMBNAIL * watched.expected.size
        return Check(name="vanished", detail=detail, t=t, marks={"planned": middle})
    return None


def dissolving(frames: np.ndarray, watch: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Each object that fades away for good and has enough of it in `watch`, and the frame in which it is gone.

    What moves off, or is covered, goes from one side and leaves something new beside it. What fades does neither.
    """
    lost = (_contrast(frames[0]) > BOLD) & (_contrast(frames[-1]) < FAINT)
    count, patches = cv2.connectedComponents(lost.astype(np.uint8))
    props = [prop for n in range(1, count) if ((prop := patches == n) & watch).mean() >= SMALLEST_PROP]
    contrasts = np.array([*map(_contrast, frames)] if props else [], np.int16)
    for prop in props:
        left = contrasts[:, prop].mean(1) / contrasts[0, prop].mean()
        start = np.flatnonzero(left > WHOLE).max()
        end = start + np.argmax(left[start:] < GONE)
        going = contrasts[start : end + 1]
        new = (going - going[0] - FAINT).clip(0)[:, dilate(prop, NEARBY)].sum(1).max()
        shares = going[:, prop] / going[0, prop].clip(1)
        half_there = (abs(shares - 0.5) < 0.25).mean(1).max()
        if new < MOVED * going[0, prop].sum() and half_there > 0.5:
            yield prop, int(end)


def _contrast(image: np.ndarray) -> np.ndarray:
    return cv2.absdiff(image, cv2.medianBlur(image, SURROUNDINGS)).max(2)
