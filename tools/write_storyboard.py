"""The `write_storyboard` tool (Eq. 1)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from .errors import InputError
from .motion.base import View
from .motion.plan import Event, EventKind
from .spec.arguments import GRID, Arguments, Name
from .workspace.artifacts import Arrows, KeyState, Storyboard
from .workspace.store import Workspace
from .workspace.tool import Result, tool


class EventRequest(Arguments):
    object: Name
    kind: EventKind
    other: Name | None = Field(default=None, description="What it touches or enters")
    x: float | None = Field(default=None, description="Where its centre reaches, bounces or rests")
    y: float | None = None

    def event(self) -> Event:
        if (self.x is None) != (self.y is None):
            raise InputError(f"{self.object} {self.kind}: give both x and y.")
        position = None if self.x is None or self.y is None else (self.x / GRID, self.y / GRID)
        return Event(kind=self.kind, object=self.object, other=self.other, position=position)


@tool()
def write_storyboard(
    ws: Workspace,
    objects: Annotated[list[Name], Field(min_length=1, description="A short name for each object that moves")],
    view: Annotated[
        View | None, Field(description="top: from above. side: with gravity. ground: objects go into depth")
    ] = None,
    events: Annotated[Sequence[EventRequest], Field(max_length=40, description="What must happen, in order")] = (),
    states: Annotated[Sequence[KeyState], Field(max_length=12, description="Numbered from 0, in order")] = (),
    video_prompt: Annotated[str, Field(description="The scene and its motion, briefly")] = "",
) -> Result:
    """Record what was asked: its events and, where places or looks matter, key states."""
    states = list(states) or [KeyState(t=0, description="The first frame.")]
    times = [state.t for state in states]
    if times[0] != 0 or any(a >= b for a, b in pairwise(times)) or times[-1] > ws.options.seconds:
        raise InputError(f"Times must start at 0, increase, and end by {ws.options.seconds:g} s. They are {times}.")
    if unknown := {place.object for state in states for place in state.centres} - set(objects):
        raise InputError(f"{sorted(unknown)} have centres but are not among the objects, {objects}.")
    if unknown := {event.object for event in events} - set(objects):
        raise InputError(f"{sorted(unknown)} have events but are not among the objects, {objects}.")
    asked = ws.options.asked_view
    if asked and view not in (None, asked):
        raise InputError(f"The user asked for the view {asked!r}. Use that.")
    if not (view or asked or ws.latest(Arrows)):
        raise InputError("Give the view. Only the user's arrows let it be inferred.")
    if (view or asked) == "top" and (falling := [one for one in events if one.kind in ("falls", "topples")]):
        raise InputError(f"{falling[0].object} {falling[0].kind}, which needs gravity. Give the view side.")
    storyboard = Storyboard(
        states=states,
        objects=objects,
        view=view or asked,
        events=[one.event() for one in events],
        arrows=ws.slots.get("arrows"),
        prompt=video_prompt,
    )
    storyboard = ws.add(storyboard)
    return Result(f"Recorded states 0 to {len(states) - 1}, for {', '.join(objects)}.", storyboard)
