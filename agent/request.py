"""What a user brings to a turn, checked before any folder is made."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..prompts import prompt
from ..tools.arguments import on_grid
from ..tools.arrows import Arrow, in_frame, parse_arrow, set_arrows
from ..tools.errors import InputError
from ..tools.keyframes import add_keyframe
from ..tools.motion.primitives import primitive_named
from ..tools.options import MAX_OBJECTS, Options, Size, size_like
from ..tools.segment import Target, segment
from ..tools.vision.drawn_arrows import drawn_arrows
from ..tools.vision.images import middle_box, open_photo, size_of
from ..tools.workspace import Picture, Workspace
from .settings import load_settings


@dataclass(frozen=True)
class Request:
    text: str = ""
    photo: np.ndarray | None = None
    arrows: list[Arrow] | None = None
    """As fractions of the frame. None keeps the run's arrows; a list replaces them."""
    objects: list[Target] | None = None
    """What the user picked in the first keyframe. None keeps its masks; a list replaces them."""


def read_request(text: str, image: Path | bytes | None, arrows: Sequence[str], options: Options) -> Request:
    """A request from what a person types. Arrows are in pixels of `image`; without any, those drawn on it count."""
    parsed = [parse_arrow(arrow) for arrow in arrows]
    if parsed and image is None:
        raise InputError("An arrow needs a photo to lie on. Add --image FILE.")
    photo = None if image is None else open_photo(image)
    if photo is not None and not parsed:
        photo, parsed = drawn_arrows(photo, load_settings().segmenter, options.size)
    placed = [] if photo is None else placed_arrows(parsed, size_of(photo), options)
    return Request(text.encode(errors="replace").decode().strip(), photo, placed or None)


def placed_arrows(arrows: list[Arrow], photo: Size, options: Options) -> list[Arrow]:
    """Arrows in a photo's pixels, as fractions of the frame."""
    if len(arrows) > MAX_OBJECTS:
        raise InputError(f"That is {len(arrows)} arrows; the limit is {MAX_OBJECTS} objects.")
    for motion in filter(None, (arrow.motion for arrow in arrows)):
        primitive_named(motion)
    return [in_frame(arrow, photo, middle_box(photo, options.size or size_like(photo))) for arrow in arrows]


def take_in(ws: Workspace, request: Request) -> tuple[str, list[Picture]]:
    """Put the photo and arrows into the workspace. Returns what the director is told and shown."""
    photo = picked = None
    if request.photo is not None:
        ws.slots.clear()
        shape = size_of(request.photo)
        photo = add_keyframe(ws, 0, request.photo, ws.options.size or size_like(shape), photo=shape)
    if request.arrows is not None:
        set_arrows(ws, request.arrows)
    if request.objects is not None:
        ws.slots.pop("masks:0", None)
        picked = segment(ws, ws.need("keyframe:0", "generate_image").id, request.objects) if request.objects else None
    text = prompt(
        "request",
        text=request.text,
        photo=photo and photo.id,
        arrows=[{"points": [on_grid(*p) for p in a.points], "motion": a.motion} for a in request.arrows or []],
        picked=picked and picked.text,
        view=ws.options.view,
    )
    pictures = [Picture(path=photo.files["image"], caption=photo.id)] if photo else []
    return text, pictures + (picked.pictures if picked else [])
