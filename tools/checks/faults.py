"""A failed check that knows what to point at in its picture."""

from collections.abc import Iterable
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import Field

from ..arguments import on_grid
from ..verdict import Check
from ..vision.shapes import shape_of


class Fault(Check):
    status: Literal["passed", "failed", "unchecked"] = "failed"
    marks: dict[str, Any] = Field(default={}, exclude=True)
    """Masks to outline, by their captions."""


def with_passes(names: Iterable[str], found: Iterable[Check]) -> list[Check]:
    """What was found, and a pass for each other check that was made."""
    found = list(found)
    return [*found, *(Check(name=name, status="passed") for name in names if name not in {c.name for c in found})]


def where(mask: np.ndarray) -> str:
    shape = shape_of(mask)
    return on_grid(shape.x, shape.y)


def disc(like: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    """A mask of the same size as `like`. The centre and the radius are in its pixels."""
    canvas = np.zeros(like.shape[:2], np.uint8)
    return cv2.circle(canvas, tuple(np.clip(centre, -1e4, 1e4).astype(int)), round(radius), (1,), cv2.FILLED) > 0
