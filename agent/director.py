"""The director that is a multimodal model."""

from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..prompts import prompt
from ..tools.motion import PRIMITIVES
from ..tools.refine_video import why_no_refinement
from ..tools.registry import TOOLS, schema_of
from ..tools.workspace import MAX_ATTEMPTS, Workspace
from .media import picture_block, text_block
from .models import Model
from .state import State


def tool_schemas() -> list[dict[str, Any]]:
    return [convert_to_openai_tool(schema_of(name)) for name in TOOLS]


def model_director(model: Model, ws: Workspace, state: State) -> AIMessage:
    instructions = prompt(
        "director",
        seconds=ws.options.seconds,
        primitives=PRIMITIVES,
        attempts=MAX_ATTEMPTS,
        no_refinement=why_no_refinement(ws),
        chat=state["goal"] == "chat",
    )
    history = [_with_pictures(ws, message) for message in state["messages"]]
    return model.ask([SystemMessage(instructions), *history], model.client.bind_tools(tool_schemas()))


def _with_pictures(ws: Workspace, message: AnyMessage) -> AnyMessage:
    holder = message.artifact if isinstance(message, ToolMessage) else message.additional_kwargs
    if not (pictures := holder.get("pictures")):
        return message
    blocks = [text_block(message.text)]
    for picture in pictures:
        blocks += [text_block(f"Picture: {picture['caption']}"), picture_block(ws, picture["path"])]
    return message.model_copy(update={"content": blocks})
