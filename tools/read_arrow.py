"""The `read_arrow` tool."""

from typing import Annotated

import numpy as np
from pydantic import Field

from .errors import InputError
from .spec.arguments import GRID, Spot
from .spec.arrows import Arrow
from .vision.drawn_arrows import stroke_along, without
from .vision.images import encode
from .workspace.accessors import arrows_of, image_of, set_arrows
from .workspace.artifacts import Keyframe
from .workspace.store import Workspace
from .workspace.tool import Picture, Result, tool


@tool()
def read_arrow(
    ws: Workspace,
    points: Annotated[
        list[Spot],
        Field(min_length=2, max_length=50, description="From the object at its tail, along its shaft, to its tip"),
    ],
) -> Result:
    """Point out an arrow that the user drew on the photo and that still shows. It is painted out, and then binds."""
    ws = ws.aside  # The user's arrows and photo are made from nothing, so nothing makes them stale.
    if not (photo := ws.need(Keyframe)).photo:
        raise InputError("The user gave no photo, so there is no drawn arrow.")
    places = [(spot.x / GRID, spot.y / GRID) for spot in points]
    if not np.array_equal(places, np.clip(places, 0, 1)):
        raise InputError(f"A drawn arrow lies within the picture. Give x and y from 0 to {GRID}.")
    arrows = [*arrows_of(ws), Arrow(points=places)]
    if (stroke := stroke_along(image_of(ws, photo), np.multiply(places, photo.size))) is None:
        raise InputError("No drawn line runs along those points. Give more of them, each on the arrow's ink.")
    image, detail = (
        ws.store(encode(without(image_of(ws, photo, sharp), [stroke])), "keyframe.png") for sharp in (False, True)
    )
    clean = ws.add(photo.replace(image=image, detail=detail))
    text = f"That is now arrow {len(arrows)}. {clean.id} is the photo without it: use that from here on."
    return Result(text, set_arrows(ws, arrows), [Picture(path=image, caption=clean.id)])
