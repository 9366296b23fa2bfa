"""The `generate_image` and `edit_image` tools (Eq. 2), and the user's photo as the first keyframe."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ..prompts import prompt
from .arguments import KeyframeId
from .errors import InputError
from .options import DEFAULT_SIZE, Size
from .storyboard import states_of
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


def generate_image(
    ws: Workspace,
    description: Annotated[str, Field(description="The whole scene at state 0: objects, setting, light and viewpoint")],
) -> Result:
    """Draw the first keyframe, when the user gave no photo. Leave room in the picture for the motion to come."""
    if (first := ws.latest("keyframe:0")) and first.data.get("photo"):
        raise InputError(f"The user's photo, {first.id}, is the first keyframe. Do not draw another.")
    size = ws.options.size or DEFAULT_SIZE
    drawn = _draw(ws, "keyframe:0", prompt("generate_image", description=description), [], size)
    return _shown(add_keyframe(ws, 0, drawn, size, instruction=description))


def edit_image(
    ws: Workspace,
    source: KeyframeId,
    state: Annotated[int, Field(description="The number of the storyboard state to show, from 1")],
    instruction: Annotated[str, Field(description="What to change, in terms of things visible in the source")],
) -> Result:
    """Edit an earlier keyframe into the keyframe of a later state. The camera and the background stay as they are."""
    before, last = ws.named(source, "keyframe"), len(states_of(ws)) - 1
    if not before.data["state"] < state <= last:
        raise InputError(f"state must be later than {source}'s, {before.data['state']}, and at most {last}.")
    size = size_of(picture_of(ws, before))
    # Sent at a size that the model draws, and stretched back, so that the edit has no reason to crop.
    sent = encode(resized(picture_of(ws, before, "detail"), NATIVE_SIZES[_ratio_for(size)]))
    drawn = _draw(ws, f"keyframe:{state}", prompt("edit_image", instruction=instruction), [sent], size)
    return _shown(add_keyframe(ws, state, resized(drawn, size), size, before, instruction=instruction))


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


def _ratio_for(size: Size) -> str:
    return min(NATIVE_SIZES, key=lambda r: abs(math.log(NATIVE_SIZES[r][0] / NATIVE_SIZES[r][1] * size[1] / size[0])))


def _draw(ws: Workspace, slot: str, text: str, sources: list[bytes], size: Size) -> np.ndarray:
    if (draw := ws.services.draw) is None:
        raise InputError("There is no image model. Give later states to fit_primitive as positions instead.")

    def drawn() -> str:
        picture = open_photo(draw(text, sources, _ratio_for(size)), "The image model's answer")
        return ws.store(encode(picture), "drawn.png")

    key = ["draw", slot, ws.attempt(slot), text, [ws.store(source, "sent.png") for source in sources]]
    return read_picture(ws.path(ws.cached(key, drawn)))


def _shown(keyframe: Artifact) -> Result:
    caption = f"{keyframe.id}, state {keyframe.data['state']}"
    return Result(f"Drew {caption}.", keyframe, [Picture(path=keyframe.files["image"], caption=caption)])
