"""The director that is a multimodal model, and what it is told of earlier turns, which does not grow with the chat."""

import json
from collections.abc import Container
from functools import cache
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from ..prompts import prompt
from ..tools.refiners.selection import why_no_refinement
from ..tools.registry import TOOLS, schema_of
from ..tools.spec.arguments import on_grid
from ..tools.spec.motions import MOTIONS
from ..tools.workspace.accessors import arrows_of
from ..tools.workspace.artifacts import Keyframe, PlanVersion, SceneSetup, Storyboard
from ..tools.workspace.store import MAX_ATTEMPTS, Workspace
from ..tools.workspace.tool import Picture
from ..tools.workspace.verdict import failures
from .llm.clients import Model, picture_block, text_block
from .record.trace import Event, ToolCalled
from .report.decisions import turns_in_force
from .settings import is_gemini
from .steps import GraphState

TURNS_RECALLED = 8
NO_WORDS = "(No words: a photo, arrows or a command.)"
PICTURES_SHOWN = 12
KEYWORDS = ("type", "description", "enum", "default", "required")


def chat_history(events: list[Event]) -> list[AnyMessage]:
    """The first exchange and the latest ones, before the present turn."""
    earlier = turns_in_force(events)[:-1]
    recalled = earlier[:1] + earlier[1:][1 - TURNS_RECALLED :]
    return [
        message for one in recalled for message in (HumanMessage(one.request.text or NO_WORDS), AIMessage(one.answer))
    ]


def recap_of(ws: Workspace, events: list[Event], before: dict[str, str]) -> tuple[str, list[Picture]]:
    """The artifacts that the turn inherits, each with the call that made it, and the images worth seeing again."""
    made = {event.artifact: event for event in events if isinstance(event, ToolCalled)}
    # A new length makes these anew before the director's first call.
    timed = {kind.slot_at(0) for kind in (Storyboard, SceneSetup, PlanVersion)} & before.keys()
    carried = {new: before[slot] for slot, new in ws.slots.items() if slot in timed and new not in made}
    made |= {new: made[old] for new, old in carried.items() if old in made}
    inherited = [ws.get(one) for slot, one in ws.slots.items() if before.get(slot) == one or one in carried]
    items = [
        {
            "id": artifact.id,
            "stale": ws.why_stale(artifact),
            "edited": isinstance(artifact, PlanVersion) and artifact.edited_by_hand,
            "carried": carried.get(artifact.id, artifact.id) != artifact.id,
            "call": (event := made.get(artifact.id)) and f"{event.call.name} {json.dumps(event.call.arguments)}",
            "result": event and event.text,
            "faults": failures(ws.verdict(artifact.id) or []),
            "state": getattr(artifact, "state", None),
        }
        for artifact in inherited
        if artifact.kind != "arrows"
    ]
    images = [Picture(path=a.image, caption=a.id) for a in inherited if isinstance(a, Keyframe) and a.state == 0]
    images += [p for a in inherited if a.kind == "draft" and a.id in made for p in made[a.id].pictures]
    arrows = [" to ".join(on_grid(*point) for point in arrow.points) for arrow in arrows_of(ws)]
    arrows = arrows if before.get("arrows") == ws.slots.get("arrows") else []
    return (prompt("standing", artifacts=items, arrows=arrows) if inherited else ""), images


def tool_schemas(without: Container[str] = ()) -> list[dict[str, Any]]:
    return [{"type": "function", "function": plain_schema(schema_of(name))} for name in TOOLS if name not in without]


@cache
def plain_schema(arguments: type[BaseModel]) -> dict[str, Any]:
    function = convert_to_openai_tool(arguments)["function"]
    return function | {"parameters": _plain(function["parameters"])}


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Only keywords that every provider takes. An optional value need not admit null, and refusals give bounds."""
    if "anyOf" in schema:
        (choice,) = (choice for choice in schema["anyOf"] if choice["type"] != "null")
        schema = choice | schema
    plain = {word: schema[word] for word in KEYWORDS if schema.get(word)}
    if "items" in schema:
        plain["items"] = _plain(schema["items"])
    if "properties" in schema:
        plain["properties"] = {name: _plain(inner) for name, inner in schema["properties"].items()}
    return plain


def instructions(ws: Workspace, chat: bool, outside: bool = False) -> str:
    return prompt(
        "director",
        seconds=ws.options.seconds,
        motions=MOTIONS,
        attempts=MAX_ATTEMPTS,
        no_refinement=why_no_refinement(ws),
        can_draw=ws.services.draw is not None,
        chat=chat,
        outside=outside,
    )


def model_director(model: Model, ws: Workspace, state: GraphState) -> AIMessage:
    opening = max(n for n, message in enumerate(state["messages"]) if message.additional_kwargs.get("opens_turn"))
    this_turn = with_pictures(ws, state["messages"][opening:], inside_results=is_gemini(model.id))
    request = [SystemMessage(instructions(ws, state["goal"] == "chat")), *chat_history(model.trace.events), *this_turn]
    unusable = [name for name, tool in TOOLS.items() if tool.why_unusable(ws)]
    reply = model.ask(request, model.client.bind_tools(tool_schemas(unusable)), stream=state["goal"] == "chat")
    # Every call needs an answer, so one that could not be read goes on to be refused like any other mistake.
    reply.tool_calls += [
        ToolCall(id=call["id"] or f"unread-{n}", name=call["name"] or "", args={"not_valid_json": call["args"]})
        for n, call in enumerate(reply.invalid_tool_calls)
    ]
    reply.invalid_tool_calls = []
    return reply


def with_pictures(ws: Workspace, messages: list[AnyMessage], inside_results: bool) -> list[AnyMessage]:
    """Attach the user's images and the latest others.

    Gemini wants a tool's images inside its result. Other servers refuse that, and get them after the last result.
    """
    named = [(m.artifact if isinstance(m, ToolMessage) else m.additional_kwargs).get("pictures", []) for m in messages]
    shown = [*named[0], *[image for images in named[1:] for image in images][-PICTURES_SHOWN:]]
    request = []
    held = []
    for message, images, following in zip(messages, named, [*messages[1:], None], strict=True):
        blocks = [
            block
            for image in images
            if image in shown
            for block in (text_block(f"Picture: {image['caption']}"), picture_block(ws, image["path"]))
        ]
        if isinstance(message, ToolMessage) and not inside_results:
            held = [*held, *blocks]
            blocks = []
        request.append(message.model_copy(update={"content": [text_block(message.text), *blocks]} if blocks else {}))
        if held and not isinstance(following, ToolMessage):
            request.append(HumanMessage([*held]))
            held = []
    return request
