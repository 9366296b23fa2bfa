"""Telling a part from a whole. DINOv2 gives the patches of one object like features, so a part's leak to the rest."""

import hashlib
import os
from functools import cache, partial
from typing import Any

import cv2
import numpy as np

from ..images import Size, resized
from ..masks import coverage, reconstruct
from .detector import detector_name
from .networks import IMAGENET, Model, Network, cached_features, from_hub, pixels_of, whole_model

DINO = "facebook/dinov2-small"
PATCHES = 28
"""Along each side of the image."""
SIDE = 14 * PATCHES
UNRELATED = 0.2
"""The cosine up to which two patches have no affinity."""
KIN = 0.3
"""Of the affinity that a mask's patches have with each other."""


def backbone_name() -> str:
    """Whoever does without the detector wants SAM alone."""
    return os.environ.get("PHYRPR_BACKBONE") or ("none" if detector_name() == "none" else DINO)


def affinities_in(image: np.ndarray) -> np.ndarray:
    """Of each patch with every other."""
    network = load_backbone(name := backbone_name())
    shown = resized(image, (SIDE, SIDE))
    key = repr([name, network.constants["fingerprint"], hashlib.sha256(shown.tobytes()).hexdigest()])
    (features,) = cached_features(key, lambda: network.run("look", pixels_of(shown, *IMAGENET)))
    features = features - features.mean(0)
    features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-9)
    return np.maximum(features @ features.T - UNRELATED, 0)


def leak_of(affinities: np.ndarray, mask: np.ndarray, into: np.ndarray | None = None) -> float:
    """The share of a mask's affinity that goes outside it, or only `into` another. Patches on its rim do not count."""
    own = patches_of(mask)
    beyond = cv2.dilate(own.view(np.uint8), np.ones((3, 3))) == 0
    beyond &= True if into is None else patches_of(into)
    received = affinities[own.ravel()].sum(0)
    leaked = received[beyond.ravel()].sum()
    return float(leaked / max(leaked + received[own.ravel()].sum(), 1e-9))


def kin_of(affinities: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A mask's patches, and those joined to them that it leaks to."""
    own = patches_of(mask)
    received = affinities[own.ravel()].mean(0).reshape(own.shape)
    return reconstruct((own | (received > KIN * received[own].mean())).view(np.uint8), own) > 0


def affinity_of(affinities: np.ndarray, one: np.ndarray, other: np.ndarray) -> float:
    """The mean, between the patches of two masks."""
    return float(affinities[patches_of(one).ravel()][:, patches_of(other).ravel()].mean())


def patches_of(mask: np.ndarray, grid: Size = (PATCHES, PATCHES)) -> np.ndarray:
    cover = coverage(mask, grid)
    return cover >= min(0.5, cover.max())


@cache
def load_backbone(name: str) -> Network:
    return Network(name, partial(from_hub, "backbone", name, partial(_dino, name)))


def _dino(name: str, **options: Any) -> Model:
    import transformers

    dino = whole_model(transformers.Dinov2Model, name, **options)
    # The first token stands for the whole image.
    methods = {"look": lambda pixels: [dino(pixels).last_hidden_state[0, 1:]]}
    examples = {"look": {"pixels": np.zeros((1, 3, SIDE, SIDE), np.float32)}}
    return Model(dino, methods, {"fingerprint": dino.layernorm.bias.tolist()}, examples)
