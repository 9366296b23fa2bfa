"""`trace.jsonl`: the one record of what happened, as typed events, and how each turn ended."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ...tools.errors import InputError
from ...tools.motion.base import Model
from ...tools.workspace.options import Options
from ...tools.workspace.tool import Picture
from ...tools.workspace.verdict import Check
from .outcome import Outcome

Goal = Literal["run", "chat", "refine"]


class Stamped(Model):
    at: float = Field(default_factory=time.time)


class TurnStarted(Stamped):
    type: Literal["turn_started"] = "turn_started"
    goal: Goal
    text: str
    director: str
    slots_before: dict[str, str]
    slots: dict[str, str]
    """With the user's photo and arrows in place."""
    options: Options | None = None
    """If the turn changes them."""
    message: str = ""
    """What the director was told."""
    pictures: list[Picture] = []
    settings: dict[str, Any] = {}
    """The choices that a resume repeats."""
    refine_arguments: dict[str, Any] = {}

    @property
    def title(self) -> str:
        if self.text or self.goal == "refine":
            return self.text or "Refine the draft"
        before = self.slots_before.get("arrows")
        now = self.slots.get("arrows")
        if self.options and before == now:
            return "Change the options"
        return "Follow the changed arrows" if before and before != now else "Follow the arrows"


class Call(BaseModel):
    id: str
    name: str
    arguments: dict[str, Any]


RENDER_COMMAND = Call(id="render", name="render_coarse", arguments={})
"""A rendering that no director asked for."""


class Decided(Stamped):
    type: Literal["decided"] = "decided"
    reason: str
    calls: list[Call]
    seconds: float


class ModelCalled(Stamped):
    type: Literal["model_called"] = "model_called"
    role: str
    model: str
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    """US dollars; None when the price or the usage is not known."""
    seconds: float


class ToolCalled(Stamped):
    type: Literal["tool_called"] = "tool_called"
    call: Call
    status: Literal["done", "mistake", "skipped"]
    text: str
    artifact: str | None = None
    files: dict[str, str] = {}
    pictures: list[Picture] = []
    seconds: float = 0.0


class Reviewed(Stamped):
    type: Literal["reviewed"] = "reviewed"
    artifact: str
    slot: str
    attempt: int
    checks: list[Check]
    kept: str | None = None
    """The best attempt, once all are spent."""
    seconds: float


class Noted(Stamped):
    """Something that the user should know, such as a wait before a retry."""

    type: Literal["noted"] = "noted"
    text: str
    transient: bool = False
    """Whether it is news only while the turn runs."""


class Undone(Stamped):
    type: Literal["undone"] = "undone"
    turn: int
    """Which turn, counted from 1."""
    redone: bool = False
    """Whether this brings it back instead."""


class TurnEnded(Stamped):
    type: Literal["turn_ended"] = "turn_ended"
    outcome: Outcome
    slots: dict[str, str] = {}
    """What the turn made, whether or not that was kept."""


class Progress(Stamped):
    """Shown as it happens, and not saved."""

    type: Literal["progress"] = "progress"
    what: str
    done: int = 0
    total: int = 0

    def __str__(self) -> str:
        return f"{self.what} {self.done}/{self.total}" if self.total else self.what


class Said(Stamped):
    """The next piece of the director's words, as they stream. Not saved: `Decided` has them whole."""

    type: Literal["said"] = "said"
    text: str


Event = TurnStarted | Decided | ModelCalled | ToolCalled | Reviewed | Noted | Undone | TurnEnded | Progress | Said
Listener = Callable[[Event], None]
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def read_trace(folder: Path) -> list[Event]:
    """The saved events. A last line that was cut short is left out."""
    path = folder / "trace.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        return [EVENT.validate_json(line) for line in lines if line.strip()]
    except ValidationError:
        raise InputError(f"{path} is damaged: it has a line that is not an event.") from None


class Trace:
    """Appends events and tells listeners. Its holder must have the run folder's lock."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "trace.jsonl"
        self.events = read_trace(folder)
        self.listeners: list[Listener] = []
        if self.path.exists():
            os.truncate(self.path, self.path.read_bytes().rfind(b"\n") + 1)

    def emit(self, event: Event) -> None:
        if not isinstance(event, Progress | Said):
            self.save(event)
        for listener in self.listeners:
            listener(event)

    def save(self, event: Event) -> None:
        """Without telling the listeners."""
        with self.path.open("ab") as file:
            file.write(event.model_dump_json().encode() + b"\n")
        self.events.append(event)

    def turns(self) -> list[TurnStarted]:
        return turns_in(self.events)

    def this_turn(self) -> list[Event]:
        starts = (n for n in reversed(range(len(self.events))) if isinstance(self.events[n], TurnStarted))
        return self.events[next(starts, 0) :]


def turns_in(events: list[Event]) -> list[TurnStarted]:
    return [event for event in events if isinstance(event, TurnStarted)]


def total_cost(events: list[Event]) -> float | None:
    """None if any call's cost is unknown: unknown is not zero."""
    each = [event.cost for event in events if isinstance(event, ModelCalled)]
    return None if None in each else round(sum(filter(None, each)), 6)


def undone_turns(events: list[Event]) -> set[int]:
    last = {event.turn: event for event in events if isinstance(event, Undone)}
    return {turn for turn, event in last.items() if not event.redone}


def last_outcome(events: list[Event]) -> Outcome | None:
    """How the last turn ended, or None if it has not."""
    marks = [event for event in events if isinstance(event, TurnStarted | TurnEnded)]
    return marks[-1].outcome if marks and isinstance(marks[-1], TurnEnded) else None


def stop_at(event: Event) -> None:
    """For a listener that wants the turn to end as Ctrl-C would. Saved events pass, so the record stays whole."""
    if isinstance(event, Progress | Said):
        raise KeyboardInterrupt
