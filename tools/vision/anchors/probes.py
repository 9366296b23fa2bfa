"""What the anchor finders share: the segmenter in an image's own pixels, and the geometry of masks."""

from functools import cached_property

import cv2
import numpy as np

from ..images import Box, Size, size_of
from ..masks import at_size, radius_of
from ..segmentation.labels import label_of
from ..segmentation.sam import Encoded, MaskPrediction, encode_image
from ..segmentation.wholeness import affinity_of, backbone_name

LONG_CUT, PLAIN_GAP = 0.4, 0.15
"""In a mask's radii: the length of a cut, and its distance from the frame, from which it catches the eye."""
Reading = tuple[np.ndarray, float]
"""A mask and its score."""


class Probe:
    def __init__(self, picture: np.ndarray, segmenter: str, size: Size | None = None) -> None:
        """With a `size`, questions and answers are in the pixels of a copy of that size."""
        self.picture = picture
        self.segmenter = segmenter
        self.size = size or size_of(picture)

    def resized(self, size: Size) -> "Probe":
        return Probe(self.picture, self.segmenter, size)

    def at(self, spot: complex) -> list[Reading]:
        return [
            self._read(prediction)
            for prediction in self._encoded.at_point((spot.real * self._zoom, spot.imag * self._zoom))
        ]

    def in_box(self, box: Box, spot: complex) -> Reading:
        left, top, right, bottom, x, y = (n * self._zoom for n in (*box, spot.real, spot.imag))
        return self._read(self._encoded.in_box((left, top, right, bottom), None, (x, y)))

    def label_of(self, mask: np.ndarray, certain: bool = False) -> str | None:
        return label_of(self._encoded.detections, at_size(mask, size_of(self._encoded.picture)), certain)

    def affinity_of(self, one: np.ndarray, other: np.ndarray) -> float:
        return 0.0 if backbone_name() == "none" else affinity_of(self._encoded.affinities, one, other)

    @cached_property
    def _encoded(self) -> Encoded:
        return encode_image(self.picture, self.segmenter)

    @property
    def _zoom(self) -> float:
        return len(self._encoded.picture) / self.size[1]

    def _read(self, prediction: MaskPrediction) -> Reading:
        return at_size(prediction.mask, self.size), prediction.score


def sampled(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """At a table of places; 0 outside the image."""
    x, y = (np.real(positions) - 0.5).astype(np.float32), (np.imag(positions) - 0.5).astype(np.float32)
    return cv2.remap(image.astype(np.float32, copy=False), x, y, cv2.INTER_LINEAR)


def bares_a_cut(mask: np.ndarray, way: np.ndarray) -> bool:
    """Whether moving a mask along a way would show the straight edge at which the frame cuts it."""
    steps = way - way[0]
    radius = radius_of(mask)
    # SAM's masks may stop just short of the frame.
    rim = 2 + max(mask.shape) // 100
    edges = {1: mask[:, :rim].any(1), -1: mask[:, -rim:].any(1), 1j: mask[:rim].any(0), -1j: mask[-rim:].any(0)}
    return any(
        edge.sum() > LONG_CUT * radius and np.real(steps / inward).max() > PLAIN_GAP * radius
        for inward, edge in edges.items()
    )


def slopes_of(image: np.ndarray, blur: float = 1.0) -> np.ndarray:
    """The gradient of whichever colour changes most, in levels a pixel, as two channels."""
    soft = cv2.GaussianBlur(image, (0, 0), blur)
    across, down = (cv2.Scharr(soft, cv2.CV_32F, x, 1 - x, scale=1 / 32) for x in (1, 0))
    strongest = (across**2 + down**2).argmax(-1)[..., None]
    return np.concatenate([np.take_along_axis(one, strongest, -1) for one in (across, down)], axis=-1)


def edginess(slopes: np.ndarray, positions: np.ndarray, ways: np.ndarray | complex) -> np.ndarray:
    """How clearly an edge runs through each place in its unit direction: up to 1, and negative if one crosses it."""
    slope = sampled(slopes, positions) @ np.array([1, 1j]) / ways
    return (np.abs(np.imag(slope)) - 2 * np.abs(np.real(slope))) / (np.abs(slope) + 2)
