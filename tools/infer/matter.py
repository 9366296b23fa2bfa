"""What the motions of matter need of the photo: where a mesh is held, what a vessel holds, and what carries what."""

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ..errors import InputError, blaming
from ..motion.base import Colour, Pair
from ..motion.curves import as_complex, as_rows
from ..motion.matter import KINDS
from ..motion.warps.deformation import fractions, to_point
from ..planning.matter import STEP, pin_sites
from ..spec.arguments import GRID, on_grid
from ..spec.motions import Anchor, Anchored, Deforming, Drifting, Pouring, Riding, Splashing, Trajectory
from ..spec.scene import ObjectSpec, SceneSpec
from ..vision.images import lab_of, size_of
from ..vision.masks import area, bounding_box, dilate, disc, fraction_inside, hull_of, largest_component
from ..vision.segmentation.detector import SELF_PROPELLED
from ..vision.vessels import Vessel, looks_clear, vessel_of
from ..workspace.accessors import image_of, read_mask
from ..workspace.artifacts import Keyframe
from ..workspace.store import Workspace
from .anchors import with_anchors
from .selection import labels_of
from .vessels import container_of, vessel_under

ON_THE_EDGE = 0.008
VIVID = 70
"""The spread of red, green and blue from which what shows through a glass is a drink, and not the room."""
TOUCHING = 0.04
AERATION = 0.5
SHALLOW = 2.8
"""The width over the depth from which a vessel is a plate, and a liquid lies on it as a puddle."""
SLENDER = 4
"""A candle is at least this many times as tall as it is wide."""
OTHER_MATERIAL, CANDLESTICK = 40, 10
"""The distance in Lab from which two parts are of different materials, and from which a candle's are."""


def with_matter(ws: Workspace, spec: SceneSpec) -> None:
    asked = [(one, motion) for one in spec.objects for motion in one.motions]
    for one, motion in asked:
        with blaming(one.name):
            match motion:
                case Deforming():
                    _with_pins(ws, spec, one, motion)
                case Pouring():
                    _with_vessels(ws, spec, one, motion)
                case Drifting() if not one.addition:
                    _with_similar(spec, one, motion)
                case Riding():
                    _with_carrier(spec, one, motion)
                case Splashing() if not motion.colour:
                    motion.colour = _spray_at(image_of(ws, ws.need(Keyframe)), motion.points[-1])
                case _:
                    pass


def _spray_at(image: np.ndarray, head: Pair) -> Colour:
    """The liquid's own colour, paler for the air in it."""
    point = tuple(np.clip(head, 0, 1) * size_of(image))
    liquid = np.median(image[disc(image.shape[:2], point, max(STEP * len(image), 2))], axis=0)
    red, green, blue = (liquid + AERATION * (255 - liquid)).round().astype(int).tolist()
    return red, green, blue


def _with_pins(ws: Workspace, spec: SceneSpec, one: ObjectSpec, motion: Deforming) -> None:
    centre = one.rest.x, one.rest.y
    lowest = one.rest.y + max(y for _, y in one.outline)
    base = motion.pivot or (one.rest.x, round(lowest, 5))
    if motion.law == "melt" and not (motion.pivot or one.addition):
        base = _holder(ws, spec, one, motion) or base
    anchor = Anchor(mask=one.mask, pivot=base, end=base, centre=centre, outline=one.outline, measures={})
    alone = motion.law == "bend" and not motion.others
    if alone and not one.addition:
        anchor = _held_as_a_stem(ws, spec, one, motion) or anchor
    motion.anchor = anchor
    held = _held_sites(one, motion, anchor, spec.aspect) if motion.law == "bend" else []
    # One point would be a pivot, so each `hold:` clamps a patch.
    clamps = [to_point(pin, spec.aspect) + 2 * STEP * 1j**turn for pin in motion.pins for turn in range(4)]
    motion.pins += [fractions(point, spec.aspect) for point in clamps + held]
    motion.pins += [motion.pivot] if motion.pivot and motion.law in ("bend", "dent") else []
    if motion.others and not motion.pins:
        alternative = "If they are on different objects, give each box=."
        spec.record(one.name, "motion", "a bend", "several arrows start on it", alternative)
    if alone and not motion.pivot and not any(guess.object == one.name for guess in spec.inferences):
        value = f"bend, held at {on_grid(*np.mean(motion.pins, axis=0))} of {GRID}"
        alternative = "To hold it elsewhere, give its pivot."
        spec.record(one.name, "motion", value, "it stands or is attached there", alternative)


def _held_sites(one: ObjectSpec, bend: Deforming, anchor: Anchor, aspect: float) -> list[complex]:
    """Where the frame cuts it, and for a single arrow, round its pivot."""
    rim = pin_sites(anchor, aspect)
    x, y = np.real(rim), np.imag(rim)
    pinned = (np.min([x, aspect - x, y, 1 - y], axis=0) < ON_THE_EDGE) & (not one.addition)
    if not bend.others and (bend.pivot or not pinned.any()):
        gaps = np.abs(rim - to_point(anchor.pivot, aspect))
        pinned |= gaps <= gaps.min() + 0.2 * np.sqrt(shapely.Polygon(anchor.outline).area) + STEP
        if not bend.pivot:
            pinned |= _stays_with_the_trunk(rim, to_point(bend.points[0], aspect))
    return rim[pinned].tolist()


def _stays_with_the_trunk(rim: np.ndarray, tail: complex) -> np.ndarray:
    """A pull on a neck or a limb leaves the thickest part, and all beyond it, as they stand."""
    shape = shapely.make_valid(shapely.Polygon(as_rows(rim)), method="structure")
    centre, edge = as_complex(shapely.get_coordinates(shapely.maximum_inscribed_circle([shape])))
    reach = abs(centre - tail)
    return (np.abs(rim - tail) > reach) & (reach > 1.7 * abs(edge - centre))


def _holder(ws: Workspace, spec: SceneSpec, one: ObjectSpec, motion: Deforming) -> Pair | None:
    """The top of a candlestick or a cone: where the colour and the width of the rows change most, below the head."""
    mask = read_mask(ws, one.mask)
    lab = lab_of(image_of(ws, ws.need(Keyframe)))
    rows = np.flatnonzero(mask.any(axis=1))
    widths = mask[rows].sum(axis=1)
    if len(rows) < 20:
        return None
    traits = np.column_stack([[lab[row, mask[row]].mean(axis=0) for row in rows], 20 * np.log(widths + 2)])
    splits = np.arange(len(rows) // 4, 4 * len(rows) // 5)
    steps = np.array([traits[:n].mean(axis=0) - traits[n:].mean(axis=0) for n in splits])
    best = int(((steps**2).sum(axis=1) * splits * (len(rows) - splits)).argmax())
    split = splits[best]
    slender = split > SLENDER * np.median(widths[:split])
    x, y = np.divide((np.flatnonzero(mask[rows[split - 1]]).mean() + 0.5, rows[split]), size_of(mask)).round(5).tolist()
    differs = np.linalg.norm(steps[best, :3]) > (CANDLESTICK if slender else OTHER_MATERIAL)
    # With no arrow to say where its top ends, only a candle is taken to have a holder.
    if not (differs and (slender if len(set(motion.points)) == 1 else motion.points[-1][1] < y)):
        return None
    value = f"melt, down to {on_grid(x, y)} of {GRID}"
    alternative = "To melt it further down, give its pivot."
    spec.record(one.name, "motion", value, "what is below that looks like its holder", alternative)
    return x, y


def _held_as_a_stem(ws: Workspace, spec: SceneSpec, one: ObjectSpec, motion: Deforming) -> Anchor | None:
    """With its neck, stem or cable. A recognised animal is whole, and what touches it is no part of it."""
    swaying = one.replace(motions=[Anchored(points=motion.points, law="sway", pivot=motion.pivot)])
    with_anchors(ws, spec.replace(objects=[swaying], inferences=[]))
    if not (anchor := swaying.anchored and swaying.anchored.anchor):
        return None
    mask = read_mask(ws, one.mask)
    has_grown = area(read_mask(ws, anchor.mask)) > 1.05 * area(mask)
    return None if has_grown and labels_of(ws, {"": mask}).get("") in {"bird", *SELF_PROPELLED} else anchor


def _with_vessels(ws: Workspace, spec: SceneSpec, one: ObjectSpec, motion: Pouring) -> None:
    image = image_of(ws, ws.need(Keyframe))
    if not one.addition:
        mask = with_mouth(read_mask(ws, one.mask))
        vessel = vessel_of(mask)
        motion.inside = [fractions(point / len(mask), spec.aspect) for point in vessel.inside()]
        motion.clear = looks_clear(image, vessel, labels_of(ws, {one.name: mask}).get(one.name, "cup"))
        motion.seen = _drink_in(image, vessel, motion.clear)
    elif one.addition.like != "water":
        raise InputError("only a vessel of the photo, or water, can be poured")
    head = shapely.Point(motion.points[-1])
    near = (other for other in spec.containers if shapely.Polygon(other.inside).distance(head) < TOUCHING)
    if container := next(near, None):
        motion.into = container.name
    elif found := vessel_under(ws, one.name, Trajectory(points=motion.points, law="ballistic"), radius=1.0):
        mask = read_mask(ws, found["mask"])
        vessel = vessel_of(mask)
        if np.ptp(np.real(vessel.inside())) > SHALLOW * np.ptp(np.imag(vessel.inside())):
            return
        motion.into = f"{found['kind']} {len(spec.containers) + 1}"
        spec.containers.append(container_of(ws, motion.into, vessel, looks_clear(image, vessel, found["kind"])))
        parts = [other for other in spec.objects if other.role == "obstacle"]
        parts = {other.name for other in parts if fraction_inside(read_mask(ws, other.mask), mask) > 0.6}
        spec.objects = [other for other in spec.objects if other.name not in parts]


def with_mouth(mask: np.ndarray) -> np.ndarray:
    """A vessel's mask, completed where it holds only the wall: the far half of the rim mirrors the near half."""
    hollow = hull_of(mask) & ~mask
    left, _, right, _ = bounding_box(mask)
    middle = (left + right) // 2
    top = int(hull_of(mask)[:, middle].argmax())
    if not hollow[top, middle]:
        return mask
    hollow = largest_component(hollow, (middle, top))
    corners = np.argwhere(hollow)[:, ::-1]
    ends = corners[[corners[:, 0].argmin(), corners[:, 0].argmax()]]
    if hollow.sum() < 0.02 * mask.sum() or np.ptp(ends[:, 0]) < 0.6 * (right - left):
        return mask
    half_turn = cv2.getRotationMatrix2D(ends.mean(axis=0).tolist(), 180, 1)
    mouth = hollow | (cv2.warpAffine(hollow.astype(np.uint8), half_turn, size_of(mask)) > 0)
    return mask | dilate(hull_of(mouth), round(0.1 * np.ptp(ends[:, 0])))


def _drink_in(image: np.ndarray, vessel: Vessel, clear: bool) -> Colour | None:
    """What shows through the lower half of a glass, or in the mouth of a cup, if it is vivid or unlike the cup."""
    rows = np.arange(len(image))[:, None]
    bottom = np.imag(vessel.inside()).max()
    wall = vessel.front & (rows > (vessel.lip + bottom) / 2) & (rows <= bottom)
    mouth = vessel.mouth & vessel.mask & (rows >= vessel.lip)
    if not (wall.any() and (clear or mouth.sum() > 0.05 * vessel.mask.sum())):
        return None
    outside = np.median(image[wall], axis=0)
    drink = outside if clear else np.median(image[mouth], axis=0)
    red, green, blue = drink.astype(int).tolist()
    # The shade in an empty cup is neither coloured nor black.
    is_drink = (np.ptp(drink) > VIVID / 2 or drink.max() < VIVID) and np.abs(drink - outside).max() > VIVID / 3
    shows = np.ptp(drink) > VIVID if clear else is_drink
    return (red, green, blue) if shows else None


def _with_similar(spec: SceneSpec, one: ObjectSpec, motion: Drifting) -> None:
    """What was found like it goes on the same wind, and shares the making of copies."""
    others = [other for other in spec.objects if other is not one and other.motions]
    if any(isinstance(other.motion, Trajectory) for other in others):
        return  # What was found may then be in that one's path.
    similar = [other for other in spec.objects if other.role == "obstacle"]
    count = round(motion.parameters.get("count", KINDS[None].count))
    for number, other in enumerate([one, *similar]):
        share = len(range(number, count, len(similar) + 1))
        other.motions = [motion.replace(parameters=motion.parameters | {"count": share})]
        other.role = "mover"


def _with_carrier(spec: SceneSpec, one: ObjectSpec, motion: Riding) -> None:
    def shape(other: ObjectSpec) -> BaseGeometry:
        return shapely.MultiPoint(np.add(other.outline, (other.rest.x * spec.aspect, other.rest.y))).convex_hull

    movers = [other for other in spec.objects if other.role != "fixed" and not isinstance(other.motion, Riding)]
    gaps = {other.name: (not other.motions, shape(other).distance(shape(one))) for other in movers}
    if not (touching := [name for name, (_, gap) in gaps.items() if gap < TOUCHING]):
        raise InputError("it touches nothing that moves, so nothing can carry it. Give that a motion too")
    motion.carrier = min(touching, key=gaps.__getitem__)
    spec.record(one.name, "motion", f"to ride on {motion.carrier}", "it touches that")
