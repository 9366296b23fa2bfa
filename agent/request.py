"""What a user brings to a turn, checked before any folder is made."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from ..prompts import prompt
from ..tools.errors import InputError, explain
from ..tools.motion.plan import MAX_OBJECTS
from ..tools.segment import segment
from ..tools.spec.arguments import Target, on_grid
from ..tools.spec.arrows import Arrow, in_frame, parse_arrows
from ..tools.spec.motions import motion_named
from ..tools.vision.drawn_arrows import drawn_arrows
from ..tools.vision.images import DEFAULT_SIZE, PixelBox, cropped_to, encode, open_photo, size_like, size_of
from ..tools.vision.user_images import read_user_background, read_user_cutout, read_user_mask
from ..tools.workspace.accessors import add_keyframe, set_arrows, shown_of, store_mask
from ..tools.workspace.artifacts import CleanPlate, Keyframe, PlanVersion, Storyboard
from ..tools.workspace.options import Options, frame_count
from ..tools.workspace.store import Workspace
from ..tools.workspace.stretch import stretch
from ..tools.workspace.tool import Picture
from .framing import shown_box
from .settings import AUTOPILOT, Settings, is_gemini, load_settings

FURTHEST_HORIZON = 100_000
MOST_PIXELS = 20e9
"""In all of a video's frames: a minute of 4K at 40 fps, which takes some minutes to draw."""


@dataclass(frozen=True)
class Request:
    text: str = ""
    photo: np.ndarray | None = None
    arrows: list[Arrow] | None = None
    """As fractions of the frame. None keeps the run's arrows; a list replaces them."""
    objects: list[Target] | None = None
    """What the user picked in the first keyframe. None keeps its masks; a list replaces them."""
    options: Options | None = None
    """None keeps the run's."""
    seconds: float | None = None
    """A new length, to which all that the run already has is stretched."""
    shown: PixelBox | None = None
    """The part of the photo that the frame shows. None is the middle."""
    background: np.ndarray | None = None
    """The user's image of the empty scene, of the photo's size."""
    masks: dict[str, np.ndarray] = field(default_factory=dict)
    """What the arrows' `mask=` name, of the photo's size, and the RGBA cut-outs that their `image=` name."""


def read_options(earlier: Options | None = None, /, **given: Any) -> Options:
    """The `earlier` ones with these changes. None is the default."""
    given = dict(earlier or {}) | given
    try:
        options = Options(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"--{explain(error)}.") from None
    if abs(options.horizon or 0) > FURTHEST_HORIZON:
        raise InputError(f"--horizon {options.horizon:g} is too far off. Give a y within {FURTHEST_HORIZON} pixels.")
    if (pixels := math.prod(options.size or DEFAULT_SIZE) * frame_count(options.seconds, options.fps)) > MOST_PIXELS:
        raise InputError(
            f"--size, --seconds and --fps come to {pixels / 1e9:.0f} billion pixels, and the limit is "
            f"{MOST_PIXELS / 1e9:.0f}. Lower one of them."
        )
    return options


def check_directable(request: Request, settings: Settings) -> None:
    if settings.director == AUTOPILOT and not request.arrows:
        raise InputError(
            "With no model to read a prompt, there is nothing to follow. Either set GEMINI_API_KEY so that Gemini "
            "directs, or give a photo and an arrow: --image FILE --arrow X,Y,X,Y."
        )
    if is_gemini(settings.director) and not settings.api_key:
        raise InputError(f"The model {settings.director} needs a key. Set GEMINI_API_KEY, or use --model autopilot.")
    if not (request.text or request.arrows):
        raise InputError("Say what should happen: give a prompt, or --image FILE with --arrow X,Y,X,Y.")


def planned_in_words(ws: Workspace) -> bool:
    """Whether a director has asked for more than the arrows say."""
    storyboard = ws.latest(Storyboard)
    requests = plan.motions if (plan := ws.latest(PlanVersion)) else []
    return bool(storyboard and (storyboard.states[1:] or storyboard.events)) or not all(one.arrow for one in requests)


def read_request(
    text: str,
    image: Path | bytes | None,
    arrows: Sequence[str | Arrow],
    options: Options,
    background: Path | bytes | None = None,
    files: Mapping[str, bytes] = {},
) -> Request:
    """A request from what a person types. Arrows are in pixels of `image`; without any, those drawn on it count.

    `files` holds the arrows' masks, if they are not to be read from disk.
    """
    parsed = [arrow for text in arrows for arrow in (parse_arrows(text) if isinstance(text, str) else [text])]
    parsed = [arrow for number, arrow in enumerate(parsed) if arrow not in parsed[:number]]
    if (parsed or background) and image is None:
        raise InputError(f"{'An arrow' if parsed else '--background'} needs a photo. Add --image FILE.")
    text = text.encode(errors="replace").decode().strip()
    if image is None:
        return Request(text)
    photo = open_photo(image)
    empty = read_user_background(background, photo) if background else None
    if not parsed:
        photo, drawn = drawn_arrows(photo, load_settings().segmenter, options.size)
        parsed = [Arrow(points=points) for points in drawn]
    return replace(with_arrows(photo, parsed, options, files), text=text, background=empty)


def with_arrows(
    photo: np.ndarray,
    arrows: list[Arrow],
    options: Options,
    files: Mapping[str, bytes] = {},
    shown: PixelBox | None = None,
) -> Request:
    """A photo, framed around arrows that are in its pixels unless its frame is already `shown`."""
    size = size_of(photo)
    if len(arrows) > MAX_OBJECTS:
        raise InputError(f"That is {len(arrows)} arrows; the limit is {MAX_OBJECTS} objects.")
    named = []
    masks = {}
    for number, arrow in enumerate(arrows):
        # Mistakes are named before a model is loaded.
        if arrow.motion:
            motion_named(arrow.motion)
        in_frame(arrow, size, shown or (0, 0, *size))
        if file := arrow.mask or arrow.image:
            source = files.get(file) or Path(os.path.expanduser(file))  # noqa: PTH111
            key = f"{number}: {file}"  # One file may hold several objects.
            if arrow.mask:
                masks[key] = read_user_mask(source, f"The mask {file}", photo, arrow.points[0], arrow.motion == "flow")
                arrow = arrow.replace(mask=key)
            else:
                masks[key] = read_user_cutout(source, f"The image {file}")
                arrow = arrow.replace(image=key, size=arrow.size or size_of(masks[key]))
        named.append(arrow)
    shown = shown or shown_box(photo, options.size or size_like(size), named, masks)
    return Request(photo=photo, arrows=[in_frame(one, size, shown) for one in named] or None, shown=shown, masks=masks)


def take_in(ws: Workspace, request: Request) -> tuple[str, list[Picture]]:
    """Put the photo and arrows into the workspace. Returns what the director is told and shown."""
    photo = picked = None
    if request.seconds and request.seconds != ws.options.seconds:
        stretch(ws, request.seconds)
    ws.options = request.options or ws.options
    if request.photo is not None:
        ws.slots.clear()
        photo = add_photo(ws, request.photo, shown=request.shown)
    if request.background is not None:
        empty = cropped_to(request.background, (first := ws.need(Keyframe)).size, shown_of(first))
        ws.add(CleanPlate(image=ws.store(encode(empty), "empty.png")))
    if request.arrows is not None:
        files = {
            name: ws.store(encode(image), "added.png") if image.ndim == 3 else store_mask(ws, _framed_mask(ws, image))
            for name, image in request.masks.items()
        }
        set_arrows(ws, [one.with_files(lambda name: files.get(name, name)) for one in request.arrows])
    if request.objects is not None:
        ws.slots.pop("masks:0", None)
        picked = segment(ws, ws.need(Keyframe).id, request.objects) if request.objects else None
    text = prompt(
        "request",
        text=request.text,
        photo=photo and photo.id,
        arrows=[{"points": [on_grid(*p) for p in a.points], "motion": a.motion} for a in request.arrows or []],
        picked=picked and picked.text,
        view=ws.options.asked_view,
    )
    images = [Picture(path=photo.image, caption=photo.id)] if photo else []
    return text, images + (picked.pictures if picked else [])


def add_photo(ws: Workspace, photo: np.ndarray, **fields: Any) -> Keyframe:
    return add_keyframe(ws, 0, photo, ws.options.size or size_like(size_of(photo)), photo=size_of(photo), **fields)


def _framed_mask(ws: Workspace, mask: np.ndarray) -> np.ndarray:
    first = ws.need(Keyframe)
    left, top, right, bottom = shown_of(first)
    spare = max(0, -min(shown_of(first)) + 2)
    box = left + spare, top + spare, right + spare, bottom + spare
    return cropped_to(np.pad(255 * mask.astype(np.uint8), spare), first.size, box) > 127
