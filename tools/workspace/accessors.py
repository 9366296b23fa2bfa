"""Artifacts to and from the images, masks, added objects and plans that their files hold."""

import math
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...prompts import prompt
from ..errors import InputError
from ..motion.appearance import Appearance, Patch
from ..motion.base import Pair
from ..motion.events import events_in
from ..motion.plan import Plan, State, read_plan
from ..motion.solver import Solution, solve
from ..spec.arguments import Addition, Target
from ..spec.arrows import Arrow
from ..spec.requests import MotionRequest
from ..vision.images import PixelBox, Size, cropped_to, encode, middle_box, read_image, resized, size_of
from ..vision.masks import Window
from ..vision.matting.matte import Matte
from ..vision.shapes import distance_to, shape_of
from ..vision.user_images import drawn, placed_mask
from .artifacts import Arrows, Artifact, EventRecord, Keyframe, Masks, PlanVersion, Role, Roles, SceneSetup, Storyboard
from .files import read_record
from .store import Workspace

NamedMasks = dict[str, np.ndarray]
DETAIL_AREA = 1280 * 720
USUAL_SIZE = 0.14
LEAF = 0.075, 0.045
"""In frame heights."""
LARGEST = 3
"""In frames."""


def add_keyframe(ws: Workspace, state: int, picture: np.ndarray, size: Size, **fields: Any) -> Keyframe:
    image, detail = store_keyframe_images(ws, picture, size, fields.get("shown"))
    return ws.add(Keyframe(state=state, image=image, detail=detail, size=size, **fields))


def store_keyframe_images(ws: Workspace, picture: np.ndarray, size: Size, shown: PixelBox | None) -> list[str]:
    zoom = max(1.0, min(math.sqrt(DETAIL_AREA / math.prod(size)), *np.divide(size_of(picture), size)))
    sizes = size, (round(size[0] * zoom), round(size[1] * zoom))
    return [ws.store(encode(cropped_to(picture, at, shown)), "keyframe.png") for at in sizes]


def image_of(ws: Workspace, keyframe: Keyframe, detail: bool = False) -> np.ndarray:
    return read_image(ws.path(keyframe.detail if detail else keyframe.image))


def shown_of(keyframe: Keyframe) -> PixelBox:
    """The box, in the pixels that the user types, that the frame shows."""
    return keyframe.shown or middle_box(keyframe.photo or keyframe.size, keyframe.size)


def photo_window(keyframe: Keyframe, size: Size) -> Window:
    """The part of a frame of that size that is not padding."""
    low, high = np.reshape(shown_of(keyframe), (2, 2))
    corners = (np.array([(0, 0), keyframe.photo or keyframe.size]) - low) / (high - low)
    left, top, right, bottom = (corners.clip(0, 1) * size).round().astype(int).ravel().tolist()
    return np.s_[top:bottom, left:right]


def given_horizon(ws: Workspace) -> float | None:
    """The user's horizon, as a fraction of the frame's height."""
    _, top, _, bottom = shown_of(ws.need(Keyframe))
    if ws.options.horizon is None:
        return None
    # A plan holds none further off, and it would look the same.
    return float(np.clip((ws.options.horizon - top) / (bottom - top), -1000, 1000))


def keyframes_until(ws: Workspace, artifact: Keyframe | Masks) -> list[Keyframe]:
    """The first keyframe, and each edit that led from it to this one or to these masks' own."""
    return [one for one in ws.lineage(artifact) if isinstance(one, Keyframe)]


def changes_until(ws: Workspace, keyframe: Keyframe) -> set[str]:
    """All that was meant to change its look on the way from the first keyframe to this one."""
    return {name for step in keyframes_until(ws, keyframe) for name in step.changes}


def store_mask(ws: Workspace, mask: np.ndarray) -> str:
    return ws.store(encode(mask.astype(np.uint8) * 255), "mask.png")


def read_mask(ws: Workspace, file: str) -> np.ndarray:
    return read_image(ws.path(file)) > 0


def add_masks(
    ws: Workspace, state: int, masks: NamedMasks, prompts: Mapping[str, Target] | None = None, **fields: Any
) -> Masks:
    """Those that have no prompt count as found. Without `prompts`, all were asked for."""
    prompts = {name: Target(name=name) for name in masks} if prompts is None else prompts
    keyframe = ws.need(Keyframe, state)
    files = {name: store_mask(ws, mask) for name, mask in masks.items()}
    shapes = {name: shape_of(mask) for name, mask in masks.items() if mask.any()}
    prompts = {name: prompts[name] for name in masks if name in prompts}
    inputs: dict[str, str | None] = {keyframe.slot: keyframe.id}
    return ws.add(Masks(inputs=inputs, state=state, masks=files, shapes=shapes, prompts=prompts, **fields))


def masks_of(ws: Workspace, masks: Masks | None) -> NamedMasks:
    return {name: read_mask(ws, file) for name, file in masks.masks.items()} if masks else {}


def set_arrows(ws: Workspace, arrows: list[Arrow]) -> Arrows:
    """Replace the run's arrows, given as fractions of the frame."""
    return ws.add(Arrows(arrows=arrows))


def arrows_of(ws: Workspace) -> list[Arrow]:
    return artifact.arrows if (artifact := ws.current(Arrows)) else []


def prompt_of(ws: Workspace) -> str:
    """What a video model is told."""
    if (storyboard := ws.latest(Storyboard)) and storyboard.prompt:
        return storyboard.prompt
    moves = (version := ws.latest(PlanVersion)) and plan_of(ws, version).camera
    return prompt("neutral_video", camera="smoothly moving" if moves else "fixed")


def add_plan(ws: Workspace, plan: Plan, **fields: Any) -> PlanVersion:
    content = plan.to_json().encode()
    events = [
        EventRecord(kind=one.event.kind, object=one.event.object, text=str(one.event), t=one.t, reason=one.reason)
        for one in (events_in(_solved(content)) if plan.events else [])
    ]
    return ws.add(PlanVersion(plan=ws.store(content, "plan.json"), events=events, **fields))


def plan_of(ws: Workspace, artifact: Artifact) -> Plan:
    """The plan that `artifact` is, or that it was made from."""
    return read_record(_plan_file(ws, artifact), read_plan)


def solution_of(ws: Workspace, artifact: Artifact) -> Solution:
    """Of that plan. The tools, the checks and the summary share one, so it must not be changed."""
    return _solved(read_record(_plan_file(ws, artifact), bytes))


def _plan_file(ws: Workspace, artifact: Artifact) -> Path:
    return ws.path(next(one for one in ws.lineage(artifact) if isinstance(one, PlanVersion)).plan)


@lru_cache(maxsize=2)
def _solved(plan: bytes) -> Solution:
    return solve(read_plan(plan))


def object_at_tail(masks: dict[str, np.ndarray], arrow: Arrow, within: float = 0.03) -> str | None:
    """`within` is in frame heights."""
    if arrow.addition:
        return None
    gaps = {name: distance_to(mask, arrow.points[0], within) for name, mask in masks.items()}
    return min((name for name in gaps if gaps[name] <= within), key=gaps.__getitem__, default=None)


def roles_of(ws: Workspace) -> dict[str, Role]:
    """Of the objects that still have a mask."""
    given = ws.current(Roles)
    masks = ws.current(Masks)
    return {name: role for name, role in given.roles.items() if name in masks.files} if given and masks else {}


def patch_of(ws: Workspace, piece: Matte, mask: np.ndarray, kind: str) -> Patch:
    shape = shape_of(mask)
    width, height = size_of(mask)
    across, down = size_of(piece.pixels)
    left, top = piece.window[1].start, piece.window[0].start
    return Patch(
        image=ws.store(encode(piece.pixels), f"{kind}.png"),
        size=(round(across / width, 6), round(down / height, 6)),
        anchor=(round((shape.x * width - left) / across, 6), round((shape.y * height - top) / down, 6)),
    )


def additions_of(ws: Workspace, requests: list[MotionRequest]) -> dict[str, Addition]:
    """The scene's, and those of the arrows that the requests follow."""
    arrows = dict(enumerate(arrows_of(ws), 1))
    followed = {one.object: arrows.get(one.arrow or 0) for one in requests}
    added = {name: arrow.addition for name, arrow in followed.items() if arrow and arrow.addition}
    return (ws.current(SceneSetup) or SceneSetup()).additions | added


def cutout_of(ws: Workspace, addition: Addition, frame: Size | None = None) -> np.ndarray:
    """RGBA, in the pixels of the run's frame or of another."""
    frame = frame or ws.need(Keyframe).size
    usual = np.multiply(LEAF if addition.like == "leaves" else (USUAL_SIZE, USUAL_SIZE), frame[1])
    extent = np.multiply(addition.size, frame) if addition.size and addition.is_solid else usual
    if (extent > LARGEST * np.array(frame)).any():
        raise InputError(f"An added object is over {LARGEST} times the size of the frame. Give it a smaller size.")
    image = read_image(ws.path(addition.image)) if addition.image else None
    if image is not None:
        extent = np.multiply(size_of(image), (extent / size_of(image)).min())
    size = max(round(extent[0]), 4), max(round(extent[1]), 4)
    cutout = drawn(addition.like or "", size, addition.colour) if image is None else resized(image, size)
    if not (cutout[..., 3] > 127).any():
        raise InputError("Nothing of an added cut-out is left at its size. Give it a larger size.")
    return cutout


def silhouette_of(ws: Workspace, addition: Addition) -> tuple[np.ndarray, State]:
    """Its mask on a canvas of its own, and its pose in the frame."""
    mask = cutout_of(ws, addition)[..., 3] > 127
    shape = shape_of(mask)
    x, y = addition.centre + np.subtract((shape.x, shape.y), 0.5) * size_of(mask) / ws.need(Keyframe).size
    return mask, State(x=round(x, 5), y=round(y, 5))


def appearance_of(ws: Workspace, addition: Addition) -> Appearance:
    cutout = cutout_of(ws, addition)
    shape = shape_of(cutout[..., 3] > 127)
    width, height = np.divide(size_of(cutout), ws.need(Keyframe).size).round(6).tolist()
    anchor: Pair = round(shape.x, 6), round(shape.y, 6)
    return Appearance(image=ws.store(encode(cutout), "cutout.png"), size=(width, height), anchor=anchor)


def entering(ws: Workspace, arrow: Arrow) -> tuple[np.ndarray, list[Pair]] | None:
    """The mask of an arrow's added solid where it is first in view, and the rest of its path."""
    if not (arrow.addition and arrow.addition.is_solid):
        return None
    frame = ws.need(Keyframe).size
    cutout = cutout_of(ws, arrow.addition)
    for number in range(1, len(arrow.points)):
        for x, y in np.linspace(arrow.points[number - 1], arrow.points[number], 100).tolist():
            if 0 < x < 1 and 0 < y < 1 and (mask := placed_mask(cutout, np.multiply((x, y), frame), frame)).any():
                return mask, [(x, y), *arrow.points[number:]]
    return None
