"""A failed check that knows what to point at in its picture."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..arguments import on_grid
from ..verdict import Check
from ..vision.shapes import shape_of


class Fault(Check):
    status: Literal["passed", "failed", "unchecked"] = "failed"
    marks: dict[str, Any] = Field(default={}, exclude=True)
    """What to outline, by its caption: masks in a keyframe, or polygons in a plan."""


def with_passes(names: Iterable[str], found: Iterable[Check]) -> list[Check]:
    """What was found, and a pass for each other check that was made."""
    found = list(found)
    return [*found, *(Check(name=name, status="passed") for name in names if name not in {c.name for c in found})]


def marks_of(check: Check) -> dict[str, Any]:
    return check.marks if isinstance(check, Fault) else {}


def plain(checks: list[Check]) -> list[Check]:
    """Without their marks, once their pictures are drawn."""
    return [Check(**check.model_dump()) for check in checks]


def where(mask: np.ndarray) -> str:
    shape = shape_of(mask)
    return on_grid(shape.x, shape.y)


def rim_of(mask: np.ndarray) -> np.ndarray:
    """Its values along the frame's edge."""
    return np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]]
