"""Arrows that the user drew on the photo: read, tied to their objects, and painted out."""

import math

import cv2
import numpy as np

from ..images import cropped_to, middle_box, resized, size_of
from ..masks import Point, deepest, disc, grown, holds
from ..matting.inpainting import filled
from ..segmentation.sam import Encoded, encode_picture
from ..segmentation.whole_object import object_at
from ..sizes import Size, size_like
from .ink import inked_arrows
from .strokes import Stroke

WORKING_SIDE = 1280
SET_BACKS = (0, 0.04, 0.08)
"""How far behind an arrow's tail its object is looked for, as shares of the frame's shorter side."""


def drawn_arrows(photo: np.ndarray, segmenter: str, size: Size | None = None) -> tuple[np.ndarray, list[list[Point]]]:
    """The photo without the arrows drawn on it, and those arrows in its pixels, from left to right.

    An arrow is the user's if it starts at an object and leaves it. One that starts on bare ground, like a road
    marking, or lies wholly on one thing, like a sign, is part of the scene. `size` is the video's.
    """
    zoom = min(1, WORKING_SIDE / max(size_of(photo)))
    small = resized(photo, (max(1, round(photo.shape[1] * zoom)), max(1, round(photo.shape[0] * zoom))))
    if not (strokes := inked_arrows(small)):
        return photo, []
    # SAM sees the very picture that will be the first keyframe, so the run need not encode it again.
    clean, size = without(photo, strokes), size or size_like(size_of(photo))
    encoded, (left, top, right, _) = (
        encode_picture(cropped_to(clean, size), segmenter),
        middle_box(size_of(photo), size),
    )
    scale, users, arrows = encoded.picture.shape[1] / (right - left), [], []
    for stroke in sorted(strokes, key=lambda stroke: stroke.points[0, 0]):
        if (tail := _on_object(encoded, ((stroke.points + 0.5) / zoom - (left, top)) * scale)) is not None:
            corners = cv2.approxPolyDP(stroke.points.astype(np.float32), max(1.5, stroke.width / 3), False)[1:, 0]
            points = np.clip([np.add(np.divide(tail, scale), (left, top)), *(corners + 0.5) / zoom], 0, size_of(photo))
            users.append(stroke)
            arrows.append([(x, y) for x, y in points.round(1).tolist()])
    return clean if len(users) == len(strokes) else without(photo, users), arrows


def _on_object(encoded: Encoded, points: np.ndarray) -> Point | None:
    """A point of the object that an arrow starts from, close to its tail."""
    side, tail = min(size_of(encoded.picture)), points[0]
    onward = points[max(1, len(points) // 6)] - tail
    for set_back in SET_BACKS:
        x, y = tail - onward / max(math.hypot(*onward), 1e-6) * set_back * side
        if not (0 <= x < encoded.picture.shape[1] and 0 <= y < encoded.picture.shape[0]):
            break
        if (mask := object_at(encoded, (x, y))) is not None:
            if holds(mask, points[-1]) and np.mean([holds(mask, point) for point in points]) > 0.9:
                return None
            return (x, y) if holds(mask, (x, y)) else deepest(mask & disc(mask.shape, (x, y), 0.04 * side))[0]
    return None


def without(photo: np.ndarray, strokes: list[Stroke]) -> np.ndarray:
    """The photo with the strokes painted out. They may have been found in a smaller copy of it."""
    if not strokes:
        return photo
    # The margin takes in soft edges, JPEG's ringing, and the outline or shadow that markup tools add.
    hole = np.logical_or.reduce([grown(stroke.mask, 3 + round(0.4 * stroke.width)) for stroke in strokes])
    patched = resized(filled(resized(photo, size_of(hole)), hole, margin=0), size_of(photo))
    return cv2.copyTo(patched, resized(hole.view(np.uint8), size_of(photo)), photo.copy())
