"""DETR's boxes around everyday objects. SAM knows outlines, but not where one object ends and the next begins."""

import hashlib
import math
import os
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from ..images import Box, resized, size_of
from .networks import IMAGENET, Model, Network, cached_features, from_hub, pixels_of, whole_model

DETR = "facebook/detr-resnet-50"
AREA = 640 * 480
"""Pixels that it is shown."""
LEAST_SCORE = 0.5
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
    zoom = math.sqrt(AREA / math.prod(size := size_of(image)))
    network = load_detector(name)
    shown = resized(image, (max(32, round(size[0] * zoom)), max(32, round(size[1] * zoom))))
    key = repr([name, network.constants["fingerprint"], shown.shape, hashlib.sha256(shown.tobytes()).hexdigest()])
    scores, boxes = cached_features(key, lambda: network.run("look", pixels_of(shown, *IMAGENET)))
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]).clip(0, 1) * np.tile(
        size, 2
    )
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
