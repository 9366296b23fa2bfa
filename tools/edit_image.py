"""The `edit_image` tool (Eq. 2)."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from ..prompts import prompt
from .errors import InputError
from .render.image_model import BACKGROUND, keyframe_result, realigned, redraw, why_no_drawing
from .spec.arguments import KeyframeId
from .workspace.accessors import add_keyframe
from .workspace.artifacts import Keyframe, Storyboard
from .workspace.store import Workspace
from .workspace.tool import Result, tool


@tool(paid=True, why_unusable=why_no_drawing)
def edit_image(
    ws: Workspace,
    source: KeyframeId,
    state: Annotated[int, Field(description="The number of the storyboard state to show, from 1")],
    instruction: Annotated[str, Field(description="What to change, in terms of objects visible in the source")],
    changes: Annotated[
        Sequence[str],
        Field(
            description="The objects that are meant to change shape or colour, break up or go out of sight, and "
            f"'{BACKGROUND}' if the light or the setting is meant to change. Not objects that only move or turn"
        ),
    ] = (),
) -> Result:
    """Edit an earlier keyframe into the keyframe of a later state. The camera and the background stay as they are."""
    storyboard = ws.aside.need(Storyboard)
    before = ws.named(source, Keyframe)
    last = len(storyboard.states) - 1
    if not before.state < state <= last:
        raise InputError(f"state must be later than {source}'s, {before.state}, and at most {last}.")
    if unknown := set(changes) - {*storyboard.objects, BACKGROUND}:
        raise InputError(
            f"changes lists {sorted(unknown)}. Choose from: {', '.join(storyboard.objects)}, {BACKGROUND}."
        )
    slot = f"keyframe:{state}"
    changes = sorted(set(changes))
    key = [slot, ws.attempt(Keyframe, state)]
    text = prompt("edit_image", instruction=instruction, changes=changes)
    drawn = _only_declared_wrongly(ws, slot, before, instruction, changes) or redraw(ws, before, text, key)
    picture, drift = realigned(ws, drawn, before)
    made = add_keyframe(
        ws, state, picture, before.size, instruction=instruction, changes=changes, drawn=drawn, drift=drift
    )
    return keyframe_result(made)


def _only_declared_wrongly(ws: Workspace, slot: str, source: Keyframe, instruction: str, changes: list[str]) -> str:
    """The earlier drawing that this call asks for again with other `changes`. It is measured anew, not paid for."""
    for earlier in (ws.get(one, Keyframe) for one in [ws.slots.get(slot), *reversed(ws.rejected.get(slot, []))] if one):
        if earlier.inputs == {source.slot: source.id} and earlier.instruction == instruction:
            return earlier.drawn if earlier.changes != changes else ""
    return ""
