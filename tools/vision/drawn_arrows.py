"""Arrows that the user drew on the photo: read, tied to their objects, and painted out."""

import math
from itertools import product

import cv2
import numpy as np

from .arrow_strokes import CONTRAST, WIDEST, Stroke, backdrop_of, inked_arrows
from .images import Size, cropped_to, middle_box, resized, size_like, size_of, zoomed
from .masks import Point, contains, deepest, dilate, disc, fraction_inside, inner_distance, near_to, union
from .matting.inpaint import inpaint
from .segmentation.sam import Encoded, encode_image
from .segmentation.whole_object import object_at

WORKING_SIDE = 1280
SET_BACKS = (0, 0.04, 0.08)
"""How far behind an arrow's tail its object is looked for, as shares of the frame's shorter side."""
ASTRAY = 0.025
"""How far the points may be from the ink, as a share of the image's longer side."""
INKED = 0.7
"""The share of the course along which there must be ink."""


def drawn_arrows(photo: np.ndarray, segmenter: str, size: Size | None = None) -> tuple[np.ndarray, list[list[Point]]]:
    """The photo without the arrows drawn on it, and those arrows in its pixels, from left to right.

    An arrow is the user's if it starts at an object and leaves it. One that starts on bare ground, like a road
    marking, or lies wholly on one object, like a sign, is part of the scene. `size` is the video's.
    """
    zoom = min(1, WORKING_SIDE / max(size_of(photo)))
    if not (strokes := inked_arrows(zoomed(photo, zoom))):
        return photo, []
    # SAM sees the very image that will be the first keyframe, so the run need not encode it again.
    clean = without(photo, strokes)
    size = size or size_like(size_of(photo))
    encoded = encode_image(cropped_to(clean, size), segmenter)
    left, top, right, _ = middle_box(size_of(photo), size)
    scale = encoded.picture.shape[1] / (right - left)
    users = []
    arrows = []
    for stroke in sorted(strokes, key=lambda stroke: stroke.points[0, 0]):
        if (tail := _on_object(encoded, ((stroke.points + 0.5) / zoom - (left, top)) * scale)) is not None:
            corners = cv2.approxPolyDP(stroke.points.astype(np.float32), max(1.5, stroke.width / 3), False)[1:, 0]
            points = np.clip([np.add(np.divide(tail, scale), (left, top)), *(corners + 0.5) / zoom], 0, size_of(photo))
            users.append(stroke)
            arrows.append([(x, y) for x, y in points.round(1).tolist()])
    return clean if len(users) == len(strokes) else without(photo, users), arrows


def _on_object(encoded: Encoded, points: np.ndarray) -> Point | None:
    """A point of the object that an arrow starts from, close to its tail."""
    side = min(size_of(encoded.picture))
    tail = points[0]
    onward = points[max(1, len(points) // 6)] - tail
    for set_back in SET_BACKS:
        x, y = tail - onward / max(math.hypot(*onward), 1e-6) * set_back * side
        if not (0 <= x < encoded.picture.shape[1] and 0 <= y < encoded.picture.shape[0]):
            break
        if (mask := object_at(encoded, (x, y))) is not None:
            if contains(mask, points[-1]) and np.mean([contains(mask, point) for point in points]) > 0.9:
                return None
            return (x, y) if contains(mask, (x, y)) else deepest(mask & disc(mask.shape, (x, y), 0.04 * side))[0]
    return None


def without(photo: np.ndarray, strokes: list[Stroke]) -> np.ndarray:
    """The photo with the strokes painted out. They may have been found in a smaller copy of it."""
    if not strokes:
        return photo
    # The margin takes in soft edges, JPEG's ringing, and the outline or shadow that markup tools add.
    hole = union(dilate(stroke.mask, 3 + round(0.4 * stroke.width)) for stroke in strokes)
    patched = resized(inpaint(resized(photo, size_of(hole)), hole, margin=0), size_of(photo))
    return cv2.copyTo(patched, resized(hole.view(np.uint8), size_of(photo)), photo.copy())


def stroke_along(image: np.ndarray, points: np.ndarray) -> Stroke | None:
    """The line of one colour, opaque or not, that runs along `points` and no further. They are in pixels."""
    side = max(image.shape[:2])
    course = np.zeros(image.shape[:2], np.uint8)
    cv2.polylines(course, [points.round().astype(np.int32)], False, (1,))
    near = near_to(course > 0, ASTRAY * side) | disc(course.shape, points[-1], WIDEST * side)
    ground = backdrop_of(image).astype(np.float32)
    change = image - ground
    strength = np.linalg.norm(change, axis=2)
    if not (marked := image[near & (strength > CONTRAST)]).size:
        return None
    bins, counts = np.unique(marked // 32, axis=0, return_counts=True)
    best = None
    most = 0.0
    for colour in [*(bins[np.argsort(-counts)[:4]] * 32 + 16), *product((0, 255), repeat=3)]:
        toward = np.float32(colour) - ground
        gain = (change * toward).sum(2) / (distance := np.linalg.norm(toward, axis=2) + 1)
        tinted = (gain > 0.6 * CONTRAST) & (gain > 0.9 * strength) & (gain > 0.25 * distance)
        count, pieces, boxes, _ = cv2.connectedComponentsWithStats(tinted.view(np.uint8))
        whole, within = (np.bincount(pieces[part], minlength=count) for part in (tinted, tinted & near))
        # What goes on far beyond the course is part of the scene, and short flecks alone are its texture.
        own = (within > 0.7 * whole) & (whole >= 12)
        long = np.hypot(*boxes[:, 2:4].T) > 0.4 * math.hypot(*np.ptp(points, 0))
        ink = own[pieces]
        inked = fraction_inside(course > 0, near_to((own & long)[pieces], ASTRAY * side))
        if inked > INKED and (amount := inked * gain[ink].sum()) > most:
            best = ink
            most = amount
    if best is None:
        return None
    return Stroke(points, 3 * float(np.median(inner_distance(best)[best])), best)
