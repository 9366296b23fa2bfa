"""The everyday objects in an image by DETR, the label of a mask, and what follows from each of COCO's classes."""

import hashlib
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from itertools import permutations
from typing import Any

import numpy as np
import shapely

from ..images import Box, size_of, zoomed
from ..masks import bounding_box
from .networks import IMAGENET, Model, Network, cached_features, from_hub, pixels_of, whole_model

DETR = "facebook/detr-resnet-50"
AREA = 640 * 480
"""Pixels that it is shown."""
LEAST_SCORE = 0.5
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
SUPPORTS = {"dining table", "bed", "couch", "bench", "sink"}
"""A small object within their outline lies on them, and is no part of them."""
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
STAGES = {rf"layer{n + 1}\.(\d+)\.": rf"encoder.stages.{n}.layers.\1." for n in range(4)}
BLOCK = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"} | {
    f"{old}{n + 1}": f"layer.{n}.{new}"
    for n in range(3)
    for old, new in [("conv", "convolution"), ("bn", "normalization")]
}
FROM_TIMM = {stage + old: place + new for stage, place in STAGES.items() for old, new in BLOCK.items()} | {
    r"model\.conv1": "model.embedder.embedder.convolution",
    r"model\.bn1": "model.embedder.embedder.normalization",
}
"""The published weights name their ResNet's layers as timm does. Renamed, they need neither timm nor torchvision."""


@dataclass(frozen=True)
class Detection:
    label: str
    """One of COCO's 80 kinds, such as `horse`."""
    score: float
    box: Box


def detect(image: np.ndarray) -> list[Detection]:
    """The surest first, in the image's pixels."""
    if (name := detector_name()) == "none":
        return []
    size = size_of(image)
    network = load_detector(name)
    shown = zoomed(image, math.sqrt(AREA / math.prod(size)), least=32)
    key = repr([name, network.constants["fingerprint"], shown.shape, hashlib.sha256(shown.tobytes()).hexdigest()])
    scores, boxes = cached_features(key, lambda: network.run("look", pixels_of(shown, *IMAGENET)))
    middles, sides = np.hsplit(boxes, 2)
    corners = np.hstack([middles - sides / 2, middles + sides / 2]).clip(0, 1) * np.tile(size, 2)
    labels = network.constants["labels"]
    found = [
        Detection(labels[str(row.argmax())], float(row.max()), tuple(box.tolist()))
        for row, box in zip(scores, corners, strict=True)
        if row.max() > LEAST_SCORE
    ]
    return sorted(found, key=lambda one: -one.score)


def detector_name() -> str:
    return os.environ.get("PHYRPR_DETECTOR") or DETR


@cache
def load_detector(name: str) -> Network:
    return Network(name, partial(from_hub, "detector", name, partial(_detr, name)))


def _detr(name: str, **options: Any) -> Model:
    import transformers

    config: Any = transformers.DetrConfig.from_pretrained(name, **options)
    if config.backbone_config.model_type == "timm_backbone":
        config.backbone_config = transformers.ResNetConfig.from_dict({"out_features": ["stage4"]})
    detr = whole_model(transformers.DetrForObjectDetection, name, config=config, key_mapping=FROM_TIMM, **options)

    def look(pixels: Any) -> tuple[Any, Any]:
        seen = detr(pixels)
        # The last class is "nothing".
        return seen.logits[0].softmax(-1)[:, :-1], seen.pred_boxes[0]

    labels = {str(number): label for number, label in config.id2label.items()}
    constants = {"labels": labels, "fingerprint": detr.class_labels_classifier.bias.tolist()}
    examples = {"look": {"pixels": np.zeros((1, 3, 96, 128), np.float32)}}
    return Model(detr, {"look": look}, constants, examples, {"pixels": [2, 3]})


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
    person, obj = (mover, other) if mover.label == "person" else (other, mover)
    left, top, right, bottom = person.box
    its_left, its_top, its_right, its_bottom = obj.box
    size = (its_right - its_left) * (its_bottom - its_top) / ((right - left) * (bottom - top))
    if obj.label in SADDLED:
        return _is_mounted(person, obj) and (person is other or size < LARGEST_MOUNT)
    return obj.label in FITTED or (obj.label in HELD and person is mover)
