"""Asking SAM for masks. An image is encoded once, however many prompts follow."""

import gc
import hashlib
import math
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar

import cv2
import numpy as np

from ..images import Box, Size, resized, size_of, trim
from ..masks import Point, area, box_mask
from .detector import Detection, detect, load_detector
from .networks import cached_features
from .segmenters import Answer, Cells, Segmenter, load
from .wholeness import affinities_in, load_backbone

T = TypeVar("T")
INCLUDE, TOP_LEFT, BOTTOM_RIGHT = 1, 2, 3
"""SAM's labels for the points of a prompt."""
WORKING_AREA = 500_000
"""Pixels. SAM's masks have less detail than this, so larger images would only cost time."""
PICTURES_KEPT = 8
ANSWER_BYTES = 48e6
"""Kept of SAM's answers on the latest image. A changed arrow asks most of what the one before it did."""
_encoded: dict[tuple[str, bytes], "Encoded"] = {}
_encoding = threading.Lock()


@dataclass(frozen=True, eq=False)
class MaskPrediction:
    logits: np.ndarray
    """Over the part `window` of the image; positive on the object."""
    window: tuple[int, int, int, int]
    shape: tuple[int, ...]
    score: float
    """The IoU that SAM expects of it."""

    @cached_property
    def mask(self) -> np.ndarray:
        left, top, right, bottom = self.window
        mask = np.zeros(self.shape, bool)
        mask[top:bottom, left:right] = self.logits > 0
        return mask

    @cached_property
    def stability_score(self) -> float:
        """Near 1 for a mask with a clear edge, which hardly changes with the threshold."""
        return np.count_nonzero(self.logits > 1) / max(np.count_nonzero(self.logits > -1), 1)

    @property
    def confidence(self) -> float:
        return self.score * self.stability_score


@dataclass(frozen=True, eq=False)
class Encoded:
    """What SAM made of an image. Prompts and masks are in the pixels of `picture`, which may be a smaller copy."""

    picture: np.ndarray
    segmenter: Segmenter
    features: list[np.ndarray]
    """Shaped (1, channels, rows, columns), the last three from fine to coarse."""
    _answers: dict[tuple[Any, ...], Answer] = field(default_factory=dict, repr=False)
    _derived: dict[Any, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def cells(self) -> np.ndarray:
        """What sets each cell of a grid over the image apart, as unit vectors shaped (rows, columns, channels)."""
        cells = self.features[-1][0].transpose(1, 2, 0)
        cells = cells - cells.mean((0, 1))
        return np.ascontiguousarray(cells / np.linalg.norm(cells, axis=2, keepdims=True))

    @cached_property
    def detections(self) -> list[Detection]:
        """The everyday objects in the image, the surest first."""
        return detect(self.picture)

    @cached_property
    def affinities(self) -> np.ndarray:
        """Between the image's patches, for `wholeness`."""
        return affinities_in(self.picture)

    def derived(self, measure: Callable[[np.ndarray], T]) -> T:
        """A measure of the image, which is taken once."""
        if measure not in self._derived:
            self._derived[measure] = measure(self.picture)
        return self._derived[measure]

    def at_point(self, point: Point, within: Box | None = None) -> list[MaskPrediction]:
        """Three readings of one point: roughly a detail, a part and a whole."""
        return self._decode([point], [INCLUDE], within)[1:]

    def in_box(self, box: Box, within: Box | None = None, *holding: Point) -> MaskPrediction:
        """The reading with the most confident area in the box. SAM's surest often lacks the legs or the tail."""
        labels = [TOP_LEFT, BOTTOM_RIGHT, *[INCLUDE] * len(holding)]
        predictions = self._decode([box[:2], box[2:], *holding], labels, within)
        boxed = box_mask(self.picture.shape, box)
        return max(predictions, key=lambda one: one.confidence * (area(one.mask & boxed) - area(one.mask & ~boxed)))

    def by_name(self, text: str) -> list[np.ndarray]:
        """The masks of all that `text` names, the surest first."""
        named = self.segmenter.by_name(self.features, text)
        masks = (cv2.resize(logits, size_of(self.picture)) > 0 for logits in named)
        return [mask for mask in masks if mask.any()]

    def _decode(self, points: list[Point], labels: list[int], within: Box | None) -> list[MaskPrediction]:
        """The decoder's cost follows the area that it is shown, so a small `within` makes a prompt far cheaper."""
        size = np.array(size_of(self.picture))
        cells = np.array(self.features[-1].shape[:1:-1])
        corners = np.reshape(within or (0, 0, *size), (2, 2)) / size * cells
        first = np.floor(corners[0]).clip(0, cells - 1).astype(int)
        last = np.ceil(corners[1]).clip(first + 1, cells).astype(int)
        logits, scores = self._answer((*first.tolist(), *last.tolist()), np.divide(points, size), labels)

        # The cells' edges fall between pixels, so a plain resize would shift the mask.
        cell = size / cells
        start = np.floor(first * cell).astype(int)
        stop = np.ceil(last * size / cells).astype(int)
        detail = logits.shape[-1] / (last - first)[0]
        to_logits = np.column_stack([np.diag(detail / cell), ((start + 0.5) / cell - first) * detail - 0.5])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        window = (*start.tolist(), *stop.tolist())
        warp = partial(cv2.warpAffine, M=to_logits, dsize=(stop - start).tolist(), borderMode=cv2.BORDER_REPLICATE)
        return [
            MaskPrediction(warp(one, flags=flags), window, self.picture.shape[:2], float(score))
            for one, score in zip(logits, scores, strict=True)
        ]

    def _answer(self, cells: Cells, points: np.ndarray, labels: list[int]) -> Answer:
        key = cells, points.tobytes(), *labels
        answer = self._answers.pop(key, None) or self.segmenter.decode(self.features, cells, points, labels)
        self._answers[key] = answer
        trim(self._answers, ANSWER_BYTES, lambda one: one[0].nbytes)
        return answer


def working_size(image: np.ndarray) -> Size:
    zoom = min(1, math.sqrt(WORKING_AREA / math.prod(size_of(image))))
    return round(image.shape[1] * zoom), round(image.shape[0] * zoom)


def encode_image(image: np.ndarray, model_id: str) -> Encoded:
    key = (model_id, hashlib.sha256(image.tobytes() + repr(image.shape).encode()).digest())
    with _encoding:
        if (encoded := _encoded.pop(key, None)) is None:
            segmenter = load(model_id)
            small = resized(image, working_size(image))
            name = repr([key, segmenter.fingerprint, segmenter.input_size(*size_of(image))])
            levels = cached_features(name, lambda: segmenter.encode(image))
            # The same arrays, laid out in memory as the decoder reads them.
            features = [np.moveaxis(np.moveaxis(level, 1, -1).copy(), -1, 1) for level in levels]
            encoded = Encoded(small, segmenter, features)
        for earlier in _encoded.values():
            earlier._answers.clear()
        _encoded[key] = encoded
        trim(_encoded, PICTURES_KEPT, lambda _: 1)
    return encoded


@contextmanager
def encoding_meanwhile(image: np.ndarray, model_id: str) -> Iterator[None]:
    """Both models look at the image while the block runs, on the cores that it leaves idle."""
    load(model_id)
    with ThreadPoolExecutor(1) as pool:
        encoding = pool.submit(encode_image, image, model_id)
        yield
        # Opening the detector takes one core, so it is done while SAM still has the other.
        detect(resized(image, working_size(image)))
        encoding.result()


def release() -> None:
    """Give SAM's memory back, ahead of a video model."""
    if not load.cache_info().currsize:
        return
    _encoded.clear()
    load.cache_clear()
    load_detector.cache_clear()
    load_backbone.cache_clear()
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
