"""What a director is told of earlier turns: recent words, and how things now stand. It does not grow with the chat."""

import json

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from ..prompts import prompt
from ..tools.arguments import on_grid
from ..tools.arrows import arrows_of
from ..tools.verdict import failures
from ..tools.workspace import Picture, Workspace
from .trace import Event, ToolCalled, TurnEnded, TurnStarted, Undone

TURNS_RECALLED = 8


def exchanges(events: list[Event]) -> list[list[str]]:
    """What was asked and answered in each turn."""
    found: list[list[str]] = []
    for event in events:
        match event:
            case TurnStarted():
                found.append([event.text or "(No words: a photo, arrows or a command.)", "(Cut short.)"])
            case TurnEnded() if found and event.outcome.summary:
                found[-1][1] = event.outcome.summary
            case Undone():
                found[event.turn - 1][1] += " (Undone since.)"
    return found


def earlier_words(events: list[Event]) -> list[AnyMessage]:
    """The first exchange and the latest ones, before the present turn."""
    earlier = exchanges(events)[:-1]
    recalled = earlier[:1] + earlier[1:][1 - TURNS_RECALLED :]
    return [message for asked, answered in recalled for message in (HumanMessage(asked), AIMessage(answered))]


def standing(ws: Workspace, events: list[Event], before: dict[str, str]) -> tuple[str, list[Picture]]:
    """The artifacts that the turn inherits, each with the call that made it, and the pictures worth seeing again."""
    made = {event.artifact: event for event in events if isinstance(event, ToolCalled)}
    inherited = [ws.get(artifact) for slot, artifact in ws.slots.items() if before.get(slot) == artifact]
    items = [
        {
            "id": artifact.id,
            "stale": ws.why_stale(artifact),
            "edited": artifact.data.get("edited_by_hand"),
            "call": (event := made.get(artifact.id)) and f"{event.call.name} {json.dumps(event.call.arguments)}",
            "result": event and event.text,
            "faults": failures(ws.verdict(artifact.id) or []),
            "state": artifact.data.get("state"),
        }
        for artifact in inherited
        if artifact.kind != "arrows"
    ]
    pictures = [Picture(path=a.files["image"], caption=a.id) for a in inherited if a.slot == "keyframe:0"]
    pictures += [p for a in inherited if a.kind == "draft" and a.id in made for p in made[a.id].pictures]
    arrows = (
        [" to ".join(on_grid(*point) for point in arrow.points) for arrow in arrows_of(ws)]
        if any(a.kind == "arrows" for a in inherited)
        else []
    )
    return (prompt("standing", artifacts=items, arrows=arrows) if inherited else ""), pictures
