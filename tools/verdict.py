"""What a review says about an artifact."""

from typing import Literal

from pydantic import BaseModel


class Check(BaseModel):
    name: str
    status: Literal["passed", "failed", "unchecked"]
    detail: str = ""
    """What, where and by how much; or why it could not be checked."""
    advice: str = ""
    """What to try next."""
    object: str | None = None
    picture: str | None = None
    """A picture in the run folder that shows the fault."""
    t: float | None = None
    """When the fault shows, in seconds."""
    box: dict[str, float] | None = None
    """For a mask, the box to try next, as `segment` takes it."""

    def __str__(self) -> str:
        return " ".join(filter(None, [f"{self.name} {self.status}:", self.detail, self.advice]))


def failures(checks: list[Check]) -> list[Check]:
    return [check for check in checks if check.status == "failed"]
