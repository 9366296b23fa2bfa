"""The part of a photo that the video shows, and carrying marks and planned motion from one frame to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from pydantic import BaseModel

from ..tools.motion.matter import crosses_the_frame
from ..tools.motion.segments import usual_gravity
from ..tools.render.sprites import image_in
from ..tools.spec.arguments import GRID, Spot, Target
from ..tools.spec.arrows import Arrow
from ..tools.spec.edits import HandEdits
from ..tools.spec.motions import MOTIONS
from ..tools.vision.images import PixelBox, Size, cropped_to, encode, middle_box, read_image, resized, size_of
from ..tools.vision.masks import Point, bounding_box
from ..tools.vision.segmentation.sam import encode_image
from ..tools.vision.segmentation.whole_object import object_at
from ..tools.workspace.accessors import (
    add_keyframe,
    add_masks,
    arrows_of,
    image_of,
    masks_of,
    plan_of,
    set_arrows,
    shown_of,
)
from ..tools.workspace.artifacts import Keyframe, Masks, PlanVersion, Role, SceneSetup, Storyboard
from ..tools.workspace.files import read_record
from ..tools.workspace.store import Workspace
from .settings import load_settings

SLIVER = 0.9
"""A crop that keeps this share of the photo is not worth looking for the movers."""
ROOM = 0.02
"""Around them, as a share of the photo's shorter side."""
TARGET = 0.2
"""The same around the head of an added object's arrow, for what it lands in or hits, if there is room."""
LOSSLESS_AREA = 2_500_000
"""In pixels. A larger photo is kept as a JPEG, and is shrunk enough in any frame to hide that."""
POSITIONS = {"position", "centre", "start", "end", "pivot", "tip", "grip", "base", "target", "spout", "inside"}
POSITIONS |= {"points", "pins", "edge", "ends", "stream", "stain", "cut", "arrow"}
LENGTHS = {
    "gravity",
    "slowing",
    "wind",
    "velocity",
    "vy",
    "speed",
    "radius",
    "tyre",
    "reach",
    "brush",
    "outline",
    "focal",
}
"""The fields that are in frame heights, as those of `POSITIONS` are in fractions of the frame."""
M = TypeVar("M", bound=BaseModel)
LENGTH_POWERS = {name: one.length for kind in MOTIONS.values() for name, one in kind.parameters.items()}


class Marked(BaseModel):
    target: Target
    mask: str
    role: Role | None = None


class PhotoMarks(BaseModel):
    """All that was marked on the whole photo, which a frame may show only in part."""

    objects: dict[str, list[tuple[str, Marked]]] = {}
    """Each as it was marked in one keyframe after another."""
    shown: dict[str, str] = {}
    """The mask that the frame was given, for each object that reaches into it."""
    clean_plate: tuple[str, str] | None = None
    """The keyframe for which the user gave one, and its id."""

    @property
    def outside(self) -> list[str]:
        return [name for name in self.objects if name not in self.shown]


def photo_marks(ws: Workspace, frame: Keyframe) -> PhotoMarks:
    return read_record(ws.path(frame.marks), PhotoMarks.model_validate_json) if frame.marks else PhotoMarks()


def is_in_frame(point: Sequence[float]) -> bool:
    return all(0 <= n <= 1 for n in point)


def spot_at(point: Sequence[float]) -> Spot:
    return Spot(x=round(point[0] * GRID, 1), y=round(point[1] * GRID, 1))


def shown_box(photo: np.ndarray, size: Size, arrows: list[Arrow], masks: dict[str, np.ndarray]) -> PixelBox:
    whole = size_of(photo)
    middle = np.reshape(middle_box(whole, size), (2, 2))
    arrows = [arrow for arrow in arrows if arrow.box or not crosses_the_frame(arrow.like)]
    cuts_deep = np.prod(middle[1] - middle[0]) < SLIVER * np.prod(whole)
    positions = [arrow.points[0] for arrow in arrows if not arrow.addition]
    for arrow in arrows if cuts_deep else ():
        corners = _extent(photo, arrow, masks) + ROOM * min(whole) * np.array([[-1], [1]])
        # A point outside the image is meant to be out of sight.
        way = [point for point in arrow.points if 0 <= point[0] <= whole[0] and 0 <= point[1] <= whole[1]]
        # The box of added particles stays where it is.
        way = arrow.points[:1] if arrow.addition and arrow.box else way
        positions += [corner + point - arrow.points[0] for point in way for corner in corners]
    if not positions:
        return middle_box(whole, size)
    heads = [arrow.points[-1] for arrow in arrows if arrow.addition and cuts_deep and not arrow.box]
    targets = [np.add(head, side * TARGET * min(whole)) for head in heads for side in (-1, 1)]
    roomy = np.clip(np.array(positions + targets), 0, whole)
    fits = (np.ptp(roomy, axis=0) + 2 <= middle[1] - middle[0]).all()
    return box_holding(roomy if fits else roomy[: len(positions)], whole, size)


def box_holding(positions: np.ndarray, photo: Size, size: Size) -> PixelBox:
    """The box of the video's form nearest to the photo's middle that holds them. It overhangs the photo if it must."""
    low = np.floor(positions.min(0))
    high = np.ceil(positions.max(0))
    left, top, right, bottom = middle_box(photo, size)
    extent = np.array([right - left, bottom - top])
    if (high - low > extent).any():
        extent = np.ceil(np.multiply(size, ((high - low) / size).max()))
    start = np.clip((photo - extent) // 2, high - extent, low)
    left, top = start.astype(int).tolist()
    right, bottom = (start + extent).astype(int).tolist()
    return left, top, right, bottom


def _extent(photo: np.ndarray, arrow: Arrow, masks: dict[str, np.ndarray]) -> np.ndarray:
    """Two corners of a box around what an arrow moves."""
    if arrow.box:
        return np.reshape(arrow.box, (2, 2))
    if arrow.addition:
        return arrow.points[0] + max(arrow.size or [0]) / 2 * np.array([[-1], [1]])
    if arrow.mask:
        mask = masks[arrow.mask]
    else:
        encoded = encode_image(photo, load_settings().segmenter)
        zoom = len(encoded.picture) / len(photo)
        tail, *more = ((x * zoom, y * zoom) for x, y in (arrow.points[0], *arrow.include))
        mask = object_at(encoded, tail, more)
    if mask is None or not mask.any():
        return np.array([arrow.points[0]] * 2)
    return np.reshape(bounding_box(mask), (2, 2)) * len(photo) / len(mask)


def keep_photo(ws: Workspace, photo: np.ndarray) -> str:
    """Its pixels only: the uploaded file may say where it was taken."""
    suffix = ".png" if photo[..., 0].size <= LOSSLESS_AREA else ".jpg"
    return ws.store(encode(photo, suffix), f"photo{suffix}")


def photo_size(frame: Keyframe) -> Size:
    return frame.photo or frame.size


def photo_of(ws: Workspace, frame: Keyframe) -> np.ndarray:
    """A run that was not started in the studio has only what its first frame shows."""
    if frame.source:
        return read_image(ws.path(frame.source))
    width, height = photo_size(frame)
    left, top, right, bottom = shown_of(frame)
    shown = resized(image_of(ws, frame, detail=True), (right - left, bottom - top))
    return cropped_to(shown, (width, height), (-left, -top, width - left, height - top))


def to_photo(frame: Keyframe, positions: np.ndarray) -> np.ndarray:
    """From fractions of the frame to the photo's pixels."""
    low, high = np.reshape(shown_of(frame), (2, 2))
    return low + positions * (high - low)


def to_frame(frame: Keyframe, positions: np.ndarray) -> np.ndarray:
    low, high = np.reshape(shown_of(frame), (2, 2))
    return (positions - low) / (high - low)


@dataclass(frozen=True)
class Reframing:
    old: Keyframe
    shown: PixelBox
    """The part of the photo that the new frame shows."""
    size: Size

    def place(self, point: Point) -> Point:
        low, high = np.reshape(self.shown, (2, 2))
        x, y = ((to_photo(self.old, np.array(point)) - low) / (high - low)).tolist()
        return x, y

    def picture(self, picture: np.ndarray) -> np.ndarray:
        """One of the old frame, which is black where only the new frame reaches."""
        start, end = np.multiply([self.place((0, 0)), self.place((1, 1))], self.size)
        zoom = (end - start) / size_of(picture)
        matrix = np.column_stack([np.diag(zoom), start + zoom / 2 - 0.5])
        return cv2.warpAffine(picture, matrix, self.size)

    def mask(self, mask: np.ndarray) -> np.ndarray:
        return self.picture(mask.astype(np.uint8) * 255) > 127

    def over(self, picture: np.ndarray, backdrop: np.ndarray | int) -> np.ndarray:
        """An image of the old frame, with the new frame's `backdrop` where it does not reach."""
        known = self.picture(np.full(picture.shape[:2], 255, np.uint8)) == 255
        return np.where(known[..., None] if picture.ndim == 3 else known, self.picture(picture), backdrop)

    def moved(self, asked: M, unit: float = GRID) -> M:
        """A storyboard, a scene, a request or hand edits, with its positions, lengths and speeds in the new frame.

        `unit` is what a bare `x` or `y` reaches at the frame's far edge.
        """
        return type(asked).model_validate(self._moved("", asked.model_dump(mode="json"), unit))

    def _moved(self, name: str, value: Any, unit: float) -> Any:
        match name, value:
            # A camera's moves are of the frame, whatever that shows.
            case ("camera", list()) | (_, None | str() | bool()):
                return value
            case "parameters", {"name": held, "value": number}:
                return value | {"value": self._moved(name, {held: number}, unit)[held]}
            case "parameters", dict():
                return {held: number * self._zoom[1] ** LENGTH_POWERS.get(held, 0) for held, number in value.items()}
            case "wheels", {"centre": centre}:
                return self._moved("", value, unit) | {"centre": self._moved("radius", centre, unit)}
            case _, dict():
                return {key: self._moved(key, inner, unit) for key, inner in value.items()}
            case _, [] | [dict() | list(), *_]:
                return [self._moved(name, inner, unit) for inner in value]
            case _, [x, y] if name in POSITIONS:
                return self.place((x, y))
            case _ if name in LENGTHS:
                return np.multiply(value, self._zoom[1]).tolist()
            case "box", [left, top, right, bottom]:
                return *self.place((left, top)), *self.place((right, bottom))
            case "size", list():
                return (self._zoom * value).tolist()
            case "ledge", list():
                return [self._moved("x", end, unit) for end in value]
            case "horizon", _:
                return self.place((0, value))[1]
            case "vx", _:
                return value * self._zoom[0]
            case "x" | "spout_x", _:
                return unit * self.place((value / unit, 0))[0]
            case "y" | "floor" | "spout_y", _ if value or name != "spout_y":
                return unit * self.place((0, value / unit))[1]
        return value

    @property
    def _zoom(self) -> np.ndarray:
        """A length in the new frame's width and height, for each in the old one's."""
        return np.subtract(self.place((1, 1)), self.place((0, 0)))


def carry_over(old: Workspace, ws: Workspace, new: Keyframe) -> None:
    """Make `new` the first keyframe. What a director asked for keeps its place in the photo, to be planned again."""
    change = Reframing(first := old.need(Keyframe), shown_of(new), new.size)
    setup = old.latest(SceneSetup) or SceneSetup()
    version = old.latest(PlanVersion)
    ws.slots = {new.slot: new.id}
    if version and _has_a_given_launch(version) and (plan := plan_of(old, version)).scene.view == "side":
        # The usual gravity is in frame heights, so the same push would otherwise land elsewhere.
        setup = setup.replace(gravity=usual_gravity(plan))
    ws.add(change.moved(setup))
    arrows = set_arrows(ws, [arrow.mapped(change.place) for arrow in arrows_of(old)])
    if storyboard := old.latest(Storyboard):
        is_current = storyboard.arrows == old.slots.get("arrows")
        ws.add(change.moved(storyboard).replace(inputs={}, arrows=arrows.id if is_current else None))
    for later in (keyframe for keyframe in old.all_current(Keyframe) if keyframe.state):
        picture = change.over(image_of(old, later), image_of(ws, new))
        source = old.source(later, Keyframe) or first
        said = later.model_dump(include={"instruction", "changes"})
        add_keyframe(ws, later.state, picture, new.size, inputs={source.slot: ws.slots[source.slot]}, **said)
        if masks := masks_of(old, old.current(Masks, later.state)):
            add_masks(ws, later.state, {name: change.mask(mask) for name, mask in masks.items()})


def _has_a_given_launch(version: PlanVersion) -> bool:
    """Whether a director or a hand edit says how fast something sets out."""
    typed = [*version.edits.layers.values(), *(layer.model_dump() for layer in version.edits.added)]
    is_pushed = any(request.push or request.aim for request in version.motions)
    return is_pushed or any(layer.get("motion", {}).get("velocity") for layer in typed)


def carry_plan(old: Workspace, ws: Workspace, arrows: list[Arrow]) -> None:
    """Once the new frame has its masks, add a stale plan that holds the requests and the hand edits."""
    version = old.latest(PlanVersion)
    if not version or (version.edits == HandEdits() and all(request.arrow for request in version.motions)):
        return
    change = Reframing(first := old.need(Keyframe), shown_of(new := ws.need(Keyframe)), new.size)
    edits = change.moved(version.edits, unit=1)

    def carried(file: str, is_mask: bool = True) -> str:
        picture = image_in(ws.root, file, 1 if is_mask else 3)
        return ws.store(encode(change.over(picture, 0 if is_mask else image_of(ws, new))), "edited.png")

    for part in edits.plan.get("backgrounds", []):
        part["image"] = carried(part["image"], is_mask=False)
    for part in (*edits.plan.get("occluders", []), *edits.plan.get("scene", {}).get("containers", [])):
        part["image"] = carried(part["image"])
    for files in (*(one.get("behind", []) for one in edits.layers.values()), *(one.behind for one in edits.added)):
        files[:] = map(carried, files)
    # An edit lapses once its object's arrow changes, and rounding must not pass for a change.
    set_arrows(ws, [next((one for one in arrows if _is_same(one, moved)), moved) for moved in arrows_of(ws)])
    motions = [change.moved(request) for request in version.motions]
    ws.add(PlanVersion(plan=version.plan, motions=motions, edits=edits, inputs={**ws.slots, "earlier frame": first.id}))


def _is_same(one: Arrow, other: Arrow) -> bool:
    def rounded(point: Point) -> Point:
        return round(point[0], 5), round(point[1], 5)

    return one.mapped(rounded) == other.mapped(rounded)


def is_padded(keyframe: Keyframe) -> bool:
    left, top, right, bottom = shown_of(keyframe)
    width, height = photo_size(keyframe)
    return right - left > width + 1 or bottom - top > height + 1
