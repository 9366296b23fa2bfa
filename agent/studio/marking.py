"""The page's edits of objects: their masks, their arrows and their roles. Places are fractions of the frame.

An edit's signature is the body of its request, and what it returns is the object to select.
"""

import math
from itertools import count
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from ...tools.errors import InputError
from ...tools.infer.selection import mask_for
from ...tools.motion.plan import MAX_OBJECTS
from ...tools.spec.arguments import GRID, SOLIDS, Like, Region, Target
from ...tools.spec.arrows import FARTHEST, Arrow
from ...tools.spec.motions import ANCHORED, Anchored, Timing, Trajectory, motion_named
from ...tools.vision.images import Box, encode, size_of
from ...tools.vision.masks import Point, bounding_box, contains, fraction_inside, inner_distance, iou
from ...tools.vision.shapes import shape_of
from ...tools.workspace.accessors import USUAL_SIZE, arrows_of, set_arrows, shown_of, store_mask
from ...tools.workspace.artifacts import Role
from ..framing import is_in_frame, photo_marks, spot_at
from .pending import Edited, arrows_by_owner, mask_at, masks_in, owner_of

Fraction = Annotated[float, Field(ge=0, le=1)]
Place = Annotated[float, Field(ge=-FARTHEST, le=FARTHEST)]
Correction = Literal["include", "exclude"]
SAME = 0.5
"""Masks that overlap by more than this are of the same object."""
SAME_SPOT = 0.015 * GRID
KEYS = {"points": "path", "motion": "motion", "at": "timing", "scale": "end size", "turn": "end turn"}
KEYS |= {"pivot": "pivot", "hit": "collisions", "goal": "goal", "colour": "colour", "count": "count", "size": "size"}
WELL_INSIDE = 2
"""In pixels."""
LARGEST = 0.5
"""Of a cut-out when it is dropped, in frames."""
RISING = ("sparks", "bubbles", "smoke")
NOTHING_THERE = "There is only background there. Start on the object, or draw a box around it."


def select(ws: Edited, point: tuple[Fraction, Fraction]) -> str:
    """The name of the object at `point`, which is masked if it is new."""
    known = masks_in(ws, [name for name in ws.masks.files if ws.roles.get(name) != "dismissed"])
    if name := _under(known, point):
        return name
    target = Target(name=_new_name(ws), **dict(spot_at(point)))
    mask = _mask_for(ws, target, NOTHING_THERE)
    # It may be a known one, clicked just outside its edge.
    if name := next((name for name, old in known.items() if iou(old, mask) > SAME), None):
        return name
    return _put(ws, target, mask, f"Select {target.name}")


def correct(ws: Edited, name: str, point: tuple[Fraction, Fraction], kind: Correction) -> str:
    """Add the part at `point` to a mask, or cut it out."""
    old = claim_mask(ws, name)
    target = ws.masks.prompts[name]
    adding = kind == "include"
    spot = spot_at(point)
    label = f"{'Add to' if adding else 'Cut from'} {name}"
    if _holds(old, point) == adding:
        raise InputError(f"That is {'part of' if adding else 'outside'} {name} already.")
    nothing = f"No part was found there to {'add' if adding else 'cut'}. Drag to brush it instead."
    if target.mask:
        # A brushed mask stays as it is but for that part.
        around = _region(tuple(np.divide(bounding_box(old), size_of(old) * 2)))
        part = Target(name=name, **dict(spot)) if adding else Target(name=name, box=around, exclude=[spot])
        found = _mask_for(ws, part, nothing)
        return _put(ws, Target(name=name), old | found if adding else old & found, label)
    opposite = "exclude" if adding else "include"
    # A click where an opposite one was made takes that one back.
    kept = [other for other in getattr(target, opposite) if math.hypot(other.x - spot.x, other.y - spot.y) > SAME_SPOT]
    target = target.model_copy(update={opposite: kept, kind: [*getattr(target, kind), spot]})
    if _holds(mask := _mask_for(ws, target, nothing), point) != adding:
        raise InputError(nothing)
    return _put(ws, target, mask, label)


def brush(
    ws: Edited,
    points: Annotated[list[tuple[Place, Place]], Field(min_length=1, max_length=20_000)],
    radius: Annotated[float, Field(gt=0, le=0.5)],
    kind: Correction,
    name: str | None = None,
) -> str:
    """Paint on a mask, or with no `name` paint a new object. `radius` is in frame heights."""
    width, height = ws.frame.size
    line = np.round(np.multiply([points[0], *points], (width, height)) - 0.5).astype(np.int32)
    thickness = max(1, round(2 * radius * height))
    painted = cv2.polylines(np.zeros((height, width), np.uint8), [line], False, (1,), thickness) > 0
    old = claim_mask(ws, name) if name else np.zeros_like(painted)
    if np.array_equal(mask := old | painted if kind == "include" else old & ~painted, old):
        raise InputError("That stroke changed no mask. Select the object, and brush over its edge.")
    name = name or _new_name(ws)
    return _put(ws, Target(name=name), mask, f"Brush {name}")


def box(ws: Edited, corners: tuple[Fraction, Fraction, Fraction, Fraction]) -> str:
    """Mask what a box is drawn around, in place of the mask that it had."""
    target = Target(name=_new_name(ws), box=_region(corners))
    mask = _mask_for(ws, target, "There is only background in that box. Use Add to brush the object instead.")
    picked = masks_in(ws, [*ws.masks.prompts])
    shares = {name: max(fraction_inside(mask, old), fraction_inside(old, mask)) for name, old in picked.items()}
    if shares and shares[nearest := max(shares, key=shares.__getitem__)] > SAME:
        target.name = nearest
    return _put(ws, target, mask, f"Box {target.name}")


def forget(ws: Edited, name: str) -> None:
    set_arrow(ws, name)
    _remove(ws, name)
    ws.label = f"Remove {name}"


def set_role(ws: Edited, name: str, role: Role | None = None) -> None:
    claim_mask(ws, name)
    if role in ("loose", "fixed", "dismissed"):
        set_arrow(ws, name)
    if role == "dismissed":
        _stop_following(ws, name)
    ws.roles.pop(name, None)
    ws.roles.update({name: role} if role else {})
    ws.label = f"Dismiss {name}" if role == "dismissed" else f"Set {name} to {role or 'automatic'}"


def set_arrow(ws: Edited, name: str | None = None, arrow: Arrow | None = None) -> str | None:
    """Take `name`'s arrow away, and give `arrow` to the object at its tail."""
    arrows = arrows_by_owner(ws)
    if name and name in arrows and name not in ws.masks.files:
        # It is an added object's, or one more on an object that bends.
        owner = arrow and checked(ws, arrow, arrows[name]) and name
    else:
        if name:
            claim_mask(ws, name)
        if owner := arrow and select(ws, checked(ws, arrow).points[0]):
            claim_mask(ws, owner)
    if name and owner != name and owner in arrows:
        raise InputError(f"{owner} has an arrow already. Delete that one first, or drag from {owner} to replace it.")
    ws.label = f"{_change_in_words(arrows.get(owner or ''), arrow)} {owner or name}"
    if name != owner:
        arrows = {key: other for key, other in arrows.items() if name not in (key, owner_of(key))}
    if arrow and owner:
        arrows[owner] = arrow
        if ws.roles.get(owner) not in ("front", "behind"):
            ws.roles.pop(owner, None)
    attach(ws, arrows)
    return owner


def add_like(ws: Edited, like: Like) -> str:
    if like in SOLIDS:
        width, height = ws.frame.size
        arrow = Arrow(points=_default_path((0.2, 0.3)), like=like, size=(USUAL_SIZE * height / width, USUAL_SIZE))
    elif like == "water":
        arrow = Arrow(points=[(0.45, 0.05), (0.5, 0.7)], motion="pour", like=like)
    else:
        points = [(0.5, 0.7), (0.55, 0.3)] if like in RISING else [(0.5, 0.2), (0.55, 0.6)]
        arrow = Arrow(points=points, motion="particles", like=like)
    return _append(ws, arrow, f"Add {like}")


def add_cutout(ws: Edited, cutout: np.ndarray, centre: Point) -> str:
    """It has its own size in the photo's pixels, unless that would hide the scene."""
    left, top, right, bottom = shown_of(ws.frame)
    size = np.divide(size_of(cutout), (right - left, bottom - top))
    width, height = (size * min(1, LARGEST / size.max())).tolist()
    arrow = Arrow(points=_default_path(centre), image=ws.store(encode(cutout), "added.png"), size=(width, height))
    return _append(ws, arrow, "Add a cut-out")


def add_pull(ws: Edited, name: str) -> str:
    """One more arrow on an object that bends. It starts on the part that is furthest from the others."""
    mask = claim_mask(ws, name)
    own = [arrow for key, arrow in arrows_by_owner(ws).items() if owner_of(key) == name]
    if not own or own[0].motion != "bend":
        raise InputError(f"Give {name} an arrow with the motion Bend first.")
    inside = _well_inside(mask, 2 * WELL_INSIDE)
    gaps = [np.hypot(*(inside - np.multiply(arrow.points[0], size_of(mask))).T) for arrow in own]
    x, y = (inside[np.min(gaps, axis=0).argmax()] / size_of(mask)).tolist()
    return _append(ws, Arrow(points=[(x, y), (x, y)], motion="hold"), f"Hold another point of {name}")


def checked(ws: Edited, arrow: Arrow, old: Arrow | None = None) -> Arrow:
    if (arrow.image, arrow.like) != ((old.image, old.like) if old else (None, None)):
        raise InputError("An arrow cannot change what its object is. Add a new one from the menu over the photo.")
    if not arrow.addition and not is_in_frame(arrow.points[0]):
        raise InputError("An arrow must start in the picture, on the object that should move.")
    if np.abs([*arrow.points, arrow.pivot or (0, 0), arrow.goal or (0, 0)]).max() > FARTHEST:
        raise InputError(f"That leads over {FARTHEST} frames away from the picture.")
    if arrow.at and arrow.at[-1] > ws.options.seconds:
        raise InputError(f"The video ends at {ws.options.seconds:g} s. Give an earlier time, or make it longer.")
    if not arrow.addition and (arrow.mask or arrow.box or arrow.include or arrow.exclude):
        raise InputError("In the studio, it is the object's mask that says what moves.")
    optional = set(KEYS) - {"points", "motion", "size", *["colour"] * bool(arrow.like)}
    if unused := arrow.model_dump(include=optional, exclude_none=True).keys() - keys_of(arrow.motion, bool(arrow.goal)):
        what = "An arrow with a goal" if arrow.goal and not arrow.motion else f"The motion {arrow.motion}"
        raise InputError(f"{what} takes no {KEYS[min(unused)]}.")
    return arrow


def keys_of(motion: str | None, has_goal: bool = False) -> set[str]:
    """What an arrow with this motion honours besides its points. The page offers no more."""
    if not motion:
        return {"goal"} if has_goal else {"goal", "pivot", *_fields(Trajectory)}
    kind = motion_named(motion)
    keys = (_fields(kind.type) - {"goal"}) | (kind.parameters.keys() & {"turn", "count"})
    if kind.type is Anchored:
        keys -= {"hit"} if motion != "hinge" else set()
        keys -= {"pivot"} if motion == "flow" else set()
    return keys | {"pivot"} if kind.type is Trajectory and motion in ANCHORED else keys


def claim_mask(ws: Edited, name: str) -> np.ndarray:
    """An object's mask. One that was only found becomes the user's, so that no later search drops it."""
    if not (file := ws.masks.files.get(name)):
        raise InputError(f"There is no object {name!r}. Click an object first.")
    ws.masks.prompts.setdefault(name, Target(name=name, mask=file))
    ws.masks.survey.passed.pop(name, None)
    return mask_at(ws.path(file))


def set_mask(ws: Edited, target: Target, mask: np.ndarray) -> None:
    """If the target has nothing to find it by, the mask is exact."""
    ws.masks.masks[target.name] = file = store_mask(ws, mask)
    ws.masks.shapes[target.name] = shape_of(mask)
    ws.masks.prompts[target.name] = target if target.is_located else Target(name=target.name, mask=file)


def attach(ws: Edited, arrows: dict[str, Arrow]) -> None:
    """Set the arrows. One whose tail is off its object's mask is shifted onto it, which keeps its motion as it was."""
    masks = masks_in(ws, [*ws.masks.prompts])

    def attached(owner: str, arrow: Arrow) -> Arrow:
        if arrow.addition or _under(masks, arrow.points[0]) == owner:
            return arrow
        size = size_of(masks[owner])
        shifts = _well_inside(masks[owner], WELL_INSIDE) - np.multiply(arrow.points[0], size)
        shift = shifts[np.hypot(*shifts.T).argmin()] / size
        return arrow.replace(points=[(x, y) for x, y in (arrow.points + shift).tolist()])

    set_arrows(ws, [attached(owner_of(name), arrow) for name, arrow in arrows.items()])


def _put(ws: Edited, target: Target, mask: np.ndarray, label: str) -> str:
    """Give an object this mask, and remove those that it takes in."""
    if not mask.any():
        raise InputError(f"That would leave nothing of {target.name}. Remove it instead.")
    arrows = arrows_by_owner(ws)
    for other, old in masks_in(ws, [name for name in ws.masks.files if name != target.name]).items():
        if fraction_inside(old, mask) > SAME:
            if other in arrows:
                raise InputError(f"That would take in {other}, which has an arrow of its own. Remove {other} first.")
            _remove(ws, other)
    set_mask(ws, target, mask)
    if len(ws.masks.prompts) > MAX_OBJECTS:
        raise InputError(f"The limit is {MAX_OBJECTS} objects.")
    attach(ws, arrows)
    ws.label = label
    return target.name


def _remove(ws: Edited, name: str) -> None:
    for by_name in (ws.masks.masks, ws.masks.shapes, ws.masks.prompts, ws.masks.survey.passed, ws.roles):
        by_name.pop(name, None)
    _stop_following(ws, name)


def _stop_following(ws: Edited, name: str) -> None:
    ws.scene.camera = [shot for shot in ws.scene.camera if shot.follow != name]


def _append(ws: Edited, arrow: Arrow, label: str) -> str:
    _ = ws.frame  # It refuses a run that has no image.
    if len(arrows_of(ws)) >= MAX_OBJECTS:
        raise InputError(f"The limit is {MAX_OBJECTS} arrows.")
    set_arrows(ws, [*arrows_of(ws), arrow])
    ws.label = label
    return list(arrows_by_owner(ws))[-1]


def _default_path(tail: Point) -> list[Point]:
    return [tail, (tail[0] + (0.25 if tail[0] < 0.5 else -0.25), tail[1])]


def _change_in_words(old: Arrow | None, new: Arrow | None) -> str:
    if not (old and new):
        return "Draw the arrow on" if new else "Delete the arrow on"
    key = next((key for key in KEYS if getattr(old, key) != getattr(new, key)), "points")
    return f"Change the {KEYS[key]} of"


def _fields(kind: type[Timing]) -> set[str]:
    return kind.model_fields.keys() & (Arrow.model_fields.keys() - {"points", "motion"})


def _mask_for(ws: Edited, target: Target, if_nothing: str) -> np.ndarray:
    frame = ws.frame
    try:
        return mask_for(ws, frame, target)
    except InputError:
        ws.path(frame.image).stat()  # A missing image is another fault.
        raise InputError(if_nothing) from None


def _new_name(ws: Edited) -> str:
    taken = {*ws.masks.files, *photo_marks(ws, ws.frame).outside}
    return next(name for n in count(1) if (name := f"object{n}") not in taken)


def _well_inside(mask: np.ndarray, margin: float) -> np.ndarray:
    """The x and y of the pixels that are this far from its edge, or as far as any is."""
    depth = inner_distance(mask)
    return np.argwhere(depth >= min(margin, depth.max()))[:, ::-1] + 0.5


def _under(masks: dict[str, np.ndarray], point: Point) -> str | None:
    return next((name for name, mask in masks.items() if _holds(mask, point)), None)


def _holds(mask: np.ndarray, point: Point) -> bool:
    return contains(mask, tuple(np.multiply(point, size_of(mask))))


def _region(corners: Box) -> Region:
    return Region(**{edge: round(n * GRID, 1) for edge, n in zip(Region.model_fields, corners, strict=True)})
