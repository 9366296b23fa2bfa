"""Asking the segmenter in a picture's own pixels. It is loaded at the first question."""

from functools import cached_property

import numpy as np

from ..images import Box, size_of
from ..masks import at_size
from ..segmentation.bystanders import kind_of
from ..segmentation.sam import Encoded, Guess, encode_picture
from ..sizes import Size

Reading = tuple[np.ndarray, float]
"""A mask and its score."""


class Probe:
    def __init__(self, picture: np.ndarray, segmenter: str, size: Size | None = None) -> None:
        """With a `size`, questions and answers are in the pixels of a copy of that size."""
        self.picture, self.segmenter, self.size = picture, segmenter, size or size_of(picture)

    def resized(self, size: Size) -> "Probe":
        return Probe(self.picture, self.segmenter, size)

    def at(self, spot: complex) -> list[Reading]:
        return [self._read(guess) for guess in self._encoded.at_point((spot.real * self._zoom, spot.imag * self._zoom))]

    def in_box(self, box: Box, spot: complex) -> Reading:
        left, top, right, bottom, x, y = (n * self._zoom for n in (*box, spot.real, spot.imag))
        return self._read(self._encoded.in_box((left, top, right, bottom), None, (x, y)))

    def kind_of(self, mask: np.ndarray) -> str | None:
        return kind_of(self._encoded, at_size(mask, size_of(self._encoded.picture)))

    @cached_property
    def _encoded(self) -> Encoded:
        return encode_picture(self.picture, self.segmenter)

    @property
    def _zoom(self) -> float:
        return len(self._encoded.picture) / self.size[1]

    def _read(self, guess: Guess) -> Reading:
        return at_size(guess.mask, self.size), guess.score
