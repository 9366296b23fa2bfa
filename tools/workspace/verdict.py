"""What a review says about an artifact."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from ..motion.base import Model, is_none

ADHERENCE = "adherence"
"""The name of the note, in a refined video's verdict, that says how well it does what was asked."""


class EventTime(BaseModel):
    """One of a plan's events, and the seconds at which the plan and a video have it."""

    text: str
    kind: str
    object: str
    planned: float
    measured: float | None = None
    """None if it was not seen."""

    def __str__(self) -> str:
        seen = "not seen" if self.measured is None else f"at {self.measured:.2f} s"
        return f"{self.text} {seen} (planned {self.planned:.2f} s)"


class Check(Model):
    name: str
    status: Literal["passed", "failed", "unchecked"] = "failed"
    detail: str = ""
    """What, where and by how much; or why it could not be checked."""
    advice: str = ""
    """What to try next."""
    object: str | None = None
    picture: str | None = None
    """An image in the run folder that shows the fault."""
    t: float | None = None
    """When the fault shows, in seconds."""
    box: dict[str, float] | None = None
    """For a mask, the box to try next, as `segment` takes it."""
    artifact: str | None = None
    """In an outcome, what was checked."""
    score: float | None = Field(default=None, exclude_if=is_none)
    """How much of what was asked is there, from 0 to 1, if it measures that."""
    events: list[EventTime] = Field(default=[], exclude_if=lambda events: not events)
    marks: dict[str, Any] = Field(default={}, exclude=True)
    """What its image points at, by caption: masks in a keyframe, polygons in a plan, points in a video."""
    weight: float = Field(default=0.0, exclude=True)
    """Of several that are alike, the heaviest is reported."""

    def __str__(self) -> str:
        parts = [self.artifact and f"{self.artifact}:", f"{self.name} {self.status}:", self.detail, self.advice]
        return " ".join(filter(None, parts))


def adherence_of(checks: list[Check]) -> Check | None:
    return next((check for check in checks if check.name == ADHERENCE), None)


def adherence_text(adherence: float, events: list[EventTime]) -> str:
    return f"Adherence {adherence:.2f}{': ' * bool(events)}{'; '.join(map(str, events))}."


def failures(checks: list[Check]) -> list[Check]:
    return [check for check in checks if check.status == "failed"]
