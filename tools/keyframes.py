"""The `generate_image` and `edit_image` tools (Eq. 2), and the user's photo as the first keyframe."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ..prompts import prompt
from .arguments import KeyframeId
from .errors import InputError
from .options import DEFAULT_SIZE, Size
from .storyboard import states_of
from .vision.alignment import aligned, drift_of
from .vision.images import cropped_to, encode, open_photo, read_picture, resized, size_of
from .workspace import Artifact, Picture, Result, Workspace

NATIVE_SIZES: dict[str, Size] = {
    "1:1": (1024, 1024),
    "16:9": (1376, 768),
    "9:16": (768, 1376),
    "4:3": (1200, 896),
    "3:4": (896, 1200),
    "3:2": (1264, 848),
    "2:3": (848, 1264),
    "5:4": (1152, 928),
    "4:5": (928, 1152),
    "21:9": (1584, 672),
}
"""What the image model draws for each aspect ratio."""
DETAIL_AREA = 1280 * 720
"""A sharper copy of each keyframe is kept at this area, for video models that work larger than the run."""
BACKGROUND = "background"


def generate_image(
    ws: Workspace,
    description: Annotated[str, Field(description="The whole scene at state 0: objects, setting, light and viewpoint")],
) -> Result:
    """Draw the first keyframe, when the user gave no photo. Leave room in the picture for the motion to come."""
    if (first := ws.latest("keyframe:0")) and first.data.get("photo"):
        raise InputError(f"The user's photo, {first.id}, is the first keyframe. Do not draw another.")
    size, key = ws.options.size or DEFAULT_SIZE, ["keyframe:0", ws.attempt("keyframe:0")]
    drawn = _draw(ws, key, prompt("generate_image", description=description), [], size)
    return _shown(add_keyframe(ws, 0, read_picture(ws.path(drawn)), size, instruction=description))


def edit_image(
    ws: Workspace,
    source: KeyframeId,
    state: Annotated[int, Field(description="The number of the storyboard state to show, from 1")],
    instruction: Annotated[str, Field(description="What to change, in terms of things visible in the source")],
    changes: Annotated[
        Sequence[str],
        Field(
            description="The objects that are meant to change shape or colour, break up or go out of sight, and "
            f"'{BACKGROUND}' if the light or the setting is meant to change. Not objects that only move or turn"
        ),
    ] = (),
) -> Result:
    """Edit an earlier keyframe into the keyframe of a later state. The camera and the background stay as they are."""
    before, last = ws.named(source, "keyframe"), len(states_of(ws)) - 1
    if not before.data["state"] < state <= last:
        raise InputError(f"state must be later than {source}'s, {before.data['state']}, and at most {last}.")
    objects = ws.need("storyboard", "write_storyboard").data["objects"]
    if unknown := set(changes) - {*objects, BACKGROUND}:
        raise InputError(f"changes lists {sorted(unknown)}. Choose from: {', '.join(objects)}, {BACKGROUND}.")
    slot, changes = f"keyframe:{state}", sorted(set(changes))
    key, text = [slot, ws.attempt(slot)], prompt("edit_image", instruction=instruction, changes=changes)
    drawn = _only_declared_wrongly(ws, slot, before, instruction, changes) or _redraw(ws, before, text, key)
    picture, drift = _aligned(ws, drawn, before)
    data = {"instruction": instruction, "changes": changes, "drawn": drawn, "drift": drift}
    return _shown(add_keyframe(ws, state, picture, tuple(before.data["size"]), before, **data))


def edited(ws: Workspace, keyframe: Artifact, text: str, key: Any) -> np.ndarray:
    """The image model's edit of a keyframe, aligned, at the size of its `detail`. Paid for once for each `key`."""
    return _aligned(ws, _redraw(ws, keyframe, text, key), keyframe)[0]


def add_keyframe(
    ws: Workspace, state: int, picture: np.ndarray, size: Size, source: Artifact | None = None, **data: Any
) -> Artifact:
    zoom = max(1.0, min(math.sqrt(DETAIL_AREA / math.prod(size)), *np.divide(size_of(picture), size)))
    detail = round(size[0] * zoom), round(size[1] * zoom)
    files = {
        role: ws.store(encode(cropped_to(picture, at)), "keyframe.png")
        for role, at in [("image", size), ("detail", detail)]
    }
    return ws.add(f"keyframe:{state}", [source.slot] if source else [], files, state=state, size=size, **data)


def picture_of(ws: Workspace, keyframe: Artifact, role: str = "image") -> np.ndarray:
    return read_picture(ws.path(keyframe.files[role]))


def source_of(ws: Workspace, keyframe: Artifact) -> Artifact | None:
    """The keyframe that this one was edited from."""
    return next((ws.get(source) for source in keyframe.inputs.values() if source), None)


def changes_until(ws: Workspace, keyframe: Artifact) -> set[str]:
    """All that was meant to change its look on the way from the first keyframe to this one."""
    return {name for step in ws.lineage(keyframe) for name in step.data.get("changes", [])}


def _only_declared_wrongly(ws: Workspace, slot: str, source: Artifact, instruction: str, changes: list[str]) -> str:
    """The earlier drawing that this call asks for again with other `changes`. It is measured anew, not paid for."""
    for earlier in map(ws.get, filter(None, [ws.slots.get(slot), *reversed(ws.rejected.get(slot, []))])):
        if earlier.inputs == {source.slot: source.id} and earlier.data.get("instruction") == instruction:
            return earlier.data["drawn"] if earlier.data["changes"] != changes else ""
    return ""


def _aligned(ws: Workspace, drawn: str, source: Artifact) -> tuple[np.ndarray, list[list[float]] | None]:
    """An edit in the first keyframe's frame, and the drift that was undone if it could be measured."""
    from .segment import masks_of  # That module imports this one.

    edit, detail = read_picture(ws.path(drawn)), picture_of(ws, source, "detail")
    # The first keyframe is best, since errors do not add up. The source serves if the scene has changed too much.
    for keyframe in {one.id: one for one in (ws.lineage(source)[0], source)}.values():
        masks = ws.current(f"masks:{keyframe.data['state']}")
        moving = np.any([*masks_of(ws, masks).values()], axis=0) if masks and masks.files else None
        if (drift := drift_of(edit, picture_of(ws, keyframe), moving)) is not None:
            return aligned(edit, drift, detail), drift.tolist()
    return resized(edit, size_of(detail)), None


def _ratio_for(size: Size) -> str:
    return min(NATIVE_SIZES, key=lambda r: abs(math.log(NATIVE_SIZES[r][0] / NATIVE_SIZES[r][1] * size[1] / size[0])))


def _redraw(ws: Workspace, keyframe: Artifact, text: str, key: Any) -> str:
    size = tuple(keyframe.data["size"])
    # Sent at a size that the model draws, and stretched back, so that the edit has no reason to crop.
    sent = resized(picture_of(ws, keyframe, "detail"), NATIVE_SIZES[_ratio_for(size)])
    return _draw(ws, key, text, [encode(sent)], size)


def _draw(ws: Workspace, key: Any, text: str, sources: list[bytes], size: Size) -> str:
    if (draw := ws.services.draw) is None:
        raise InputError("There is no image model. Give later states to fit_primitive as positions instead.")

    def drawn() -> str:
        picture = open_photo(draw(text, sources, _ratio_for(size)), "The image model's answer")
        return ws.store(encode(picture), "drawn.png")

    return ws.cached(["draw", key, text, [ws.store(source, "sent.png") for source in sources]], drawn)


def _shown(keyframe: Artifact) -> Result:
    caption = f"{keyframe.id}, state {keyframe.data['state']}"
    return Result(f"Drew {caption}.", keyframe, [Picture(path=keyframe.files["image"], caption=caption)])
