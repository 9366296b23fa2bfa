"""The detector's label for a mask, and what follows from each of COCO's classes."""

from collections.abc import Iterable
from itertools import permutations

import numpy as np
import shapely

from ..masks import bounding_box
from .detector import Detection

CERTAIN = 0.95
"""The detector's score from which its word is taken. Below that, a curling stone is a clock."""
SAME_OBJECT, SAME_BOX = 0.4, 0.7
"""The IoUs of two boxes."""
FLYING = {"bird", "kite", "airplane", "frisbee"}
VEHICLES = {"bicycle", "car", "motorcycle", "bus", "train", "truck", "boat"}
SELF_PROPELLED = {"person", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", *VEHICLES}
"""They find their own way over the ground, round whatever is in it."""
VESSELS = {"cup", "bowl", "vase", "wine glass"}
FIXTURES = {"traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "couch", "bed", "dining table"}
FIXTURES |= {"toilet", "sink", "oven", "refrigerator"}
FURNITURE = {"dining table", "bed", "couch", "bench", "chair"}
"""Scenery, where it runs out of the image."""
SADDLED = {"horse", "elephant", "bicycle", "motorcycle", "boat"}
"""Ridden with the feet off the ground."""
FITTED = {"surfboard", "skateboard", "snowboard", "skis", "backpack", "tie"}
"""These and their person go together, whichever was pointed at."""
HELD = {"handbag", "umbrella", "tennis racket", "baseball bat", "baseball glove"}
"""These go with their person, but can be moved alone."""
LUGGAGE = {"backpack", "handbag", "suitcase"}
"""These and the mount that they lie on go together, whichever was pointed at."""
LARGEST_MOUNT = 12
"""In its rider's areas. A passenger does not take the ferry along."""


def label_of(detections: Iterable[Detection], mask: np.ndarray, certain: bool = False) -> str | None:
    """The likeliest class of a mask's object; with `certain`, only one that the mask is surely the whole of."""
    least_score, least_iou = (CERTAIN, SAME_BOX) if certain else (0, SAME_OBJECT)
    own = shapely.box(*bounding_box(mask))
    boxes = ((one.label, shapely.box(*one.box)) for one in detections if one.score > least_score)
    return next((label for label, box in boxes if (box & own).area > least_iou * (box | own).area), None)


def _is_mounted(load: Detection, mount: Detection) -> bool:
    """A person or a bag that stands on the ground in front of it reaches as low as it does."""
    left, top, right, bottom = mount.box
    its_left, _, its_right, its_bottom = load.box
    lies_on = left < (its_left + its_right) / 2 < right and top < its_bottom < bottom - 0.08 * (bottom - top)
    return mount.label in SADDLED and lies_on


def goes_with(other: Detection, mover: Detection) -> bool:
    if "person" not in (other.label, mover.label):
        return any(load.label in LUGGAGE and _is_mounted(load, mount) for load, mount in permutations((other, mover)))
    person, thing = (mover, other) if mover.label == "person" else (other, mover)
    left, top, right, bottom = person.box
    its_left, its_top, its_right, its_bottom = thing.box
    size = (its_right - its_left) * (its_bottom - its_top) / ((right - left) * (bottom - top))
    if thing.label in SADDLED:
        return _is_mounted(person, thing) and size > 0.3 and (person is other or size < LARGEST_MOUNT)
    return size < 2.5 and (thing.label in FITTED or (thing.label in HELD and person is mover))
