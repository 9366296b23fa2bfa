"""What the motions of matter need of the photo: where a mesh is held, what a vessel holds, and what carries what."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ..errors import InputError, blaming
from ..motion.base import Colour, Pair
from ..motion.curves import as_complex
from ..motion.warps.deformation import fractions, to_point
from ..spec.arguments import GRID, on_grid
from ..spec.motions import Anchor, Anchored, Deforming, Drifting, Pouring, Riding, Trajectory
from ..spec.scene import Inference, ObjectSpec, SceneSpec
from ..vision.masks import fraction_inside
from ..vision.vessels import Vessel, looks_clear, vessel_of
from ..workspace.accessors import image_of, read_mask
from ..workspace.artifacts import Keyframe
from ..workspace.store import Workspace
from .anchors import with_anchors
from .selection import labels_of
from .vessels import container_of, vessel_under

ON_THE_EDGE = 0.008
STEP = 0.02
"""In frame heights, between pins."""
DENT = 2.5
"""How far a dent reaches, as a multiple of its depth."""
VIVID = 70
"""The spread of red, green and blue from which what shows through a glass is a drink, and not the room."""
TOUCHING = 0.04


def with_matter(ws: Workspace, spec: SceneSpec) -> None:
    for one in list(spec.objects):
        with blaming(one.name):
            match motion := one.motion:
                case Deforming():
                    _with_pins(ws, spec, one, motion)
                case Pouring():
                    _with_vessels(ws, spec, one, motion)
                case Drifting() if not one.addition:
                    _with_similar(spec, one, motion)
                case Riding():
                    _with_carrier(spec, one, motion)
                case _:
                    pass


def _with_pins(ws: Workspace, spec: SceneSpec, one: ObjectSpec, motion: Deforming) -> None:
    centre = one.rest.x, one.rest.y
    lowest = one.rest.y + max(y for _, y in one.outline)
    base = motion.pivot or (one.rest.x, round(lowest, 5))
    anchor = Anchor(mask=one.mask, pivot=base, end=base, centre=centre, outline=one.outline, measures={})
    alone = motion.law == "bend" and not motion.others
    if alone and not one.addition:
        anchor = _held_as_a_stem(ws, spec, one, motion) or anchor
    motion.anchor = anchor
    rim = _rim(one, anchor.outline, spec.aspect)
    x, y = np.real(rim), np.imag(rim)
    pinned = (
        (np.min([x, spec.aspect - x, y, 1 - y], axis=0) < ON_THE_EDGE) & (motion.law == "bend") & (not one.addition)
    )
    tail = to_point(motion.points[0], spec.aspect)
    if motion.law == "dent":
        depth = abs(to_point(motion.points[-1], spec.aspect) - tail)
        pinned = np.abs(rim - tail) >= min(DENT * depth, 0.9 * np.abs(rim - tail).max())
    elif alone and (motion.pivot or not pinned.any()):
        gaps = np.abs(rim - to_point(anchor.pivot, spec.aspect))
        pinned |= gaps <= gaps.min() + 0.2 * np.sqrt(shapely.Polygon(anchor.outline).area) + STEP
    motion.pins += [fractions(point, spec.aspect) for point in rim[pinned].tolist()]
    motion.pins += [motion.pivot] if motion.pivot and motion.law in ("bend", "dent") else []
    if alone and not motion.pivot:
        value = f"bend, held at {on_grid(*np.mean(motion.pins, axis=0))} of {GRID}"
        reason = "it leaves the frame or is attached there"
        alternative = "To hold it elsewhere, give its pivot."
        spec.inferences.append(
            Inference(object=one.name, field="motion", value=value, reason=reason, alternative=alternative)
        )


def _held_as_a_stem(ws: Workspace, spec: SceneSpec, one: ObjectSpec, motion: Deforming) -> Anchor | None:
    """With its neck, stem or cable."""
    swaying = one.model_copy(update={"motions": [Anchored(points=motion.points, law="sway", pivot=motion.pivot)]})
    with_anchors(ws, spec.model_copy(update={"objects": [swaying], "inferences": []}))
    return swaying.anchored and swaying.anchored.anchor


def _rim(one: ObjectSpec, outline: list[Pair], aspect: float) -> np.ndarray:
    ring = shapely.get_coordinates(shapely.LinearRing(outline).segmentize(STEP))
    return to_point((one.rest.x, one.rest.y), aspect) + as_complex(ring)


def _with_vessels(ws: Workspace, spec: SceneSpec, one: ObjectSpec, motion: Pouring) -> None:
    image = image_of(ws, ws.need(Keyframe))
    if not one.addition:
        mask = read_mask(ws, one.mask)
        vessel = vessel_of(mask)
        motion.inside = [fractions(point / len(mask), spec.aspect) for point in vessel.inside()]
        motion.clear = looks_clear(image, vessel, labels_of(ws, {one.name: mask}).get(one.name, "cup"))
        motion.seen = _drink_in(image, vessel) if motion.clear else None
    elif one.addition.like != "water":
        raise InputError("only a vessel of the photo, or water, can be poured")
    head = shapely.Point(motion.points[-1])
    near = (other for other in spec.containers if shapely.Polygon(other.inside).distance(head) < TOUCHING)
    if container := next(near, None):
        motion.into = container.name
    elif found := vessel_under(ws, one.name, Trajectory(points=motion.points, law="ballistic"), radius=1.0):
        mask = read_mask(ws, found["mask"])
        vessel = vessel_of(mask)
        motion.into = f"{found['kind']} {len(spec.containers) + 1}"
        spec.containers.append(container_of(ws, motion.into, vessel, looks_clear(image, vessel, found["kind"])))
        parts = [other for other in spec.objects if other.role == "obstacle"]
        parts = {other.name for other in parts if fraction_inside(read_mask(ws, other.mask), mask) > 0.6}
        spec.objects = [other for other in spec.objects if other.name not in parts]


def _drink_in(image: np.ndarray, vessel: Vessel) -> Colour | None:
    red, green, blue = (
        np.median(image[vessel.front if vessel.front.any() else vessel.mask], axis=0).astype(int).tolist()
    )
    return (red, green, blue) if max(red, green, blue) - min(red, green, blue) > VIVID else None


def _with_similar(spec: SceneSpec, one: ObjectSpec, motion: Drifting) -> None:
    """What was found like it goes on the same wind, and shares the making of copies."""
    others = [other for other in spec.objects if other is not one and other.motions]
    if any(isinstance(other.motion, Trajectory) for other in others):
        return  # What was found may then be in that one's path.
    similar = [other for other in spec.objects if other.role == "obstacle"]
    count = round(motion.parameters.get("count", 24))
    for number, other in enumerate([one, *similar]):
        share = len(range(number, count, len(similar) + 1))
        other.motions = [motion.model_copy(update={"parameters": motion.parameters | {"count": share}})]
        other.role = "mover"


def _with_carrier(spec: SceneSpec, one: ObjectSpec, motion: Riding) -> None:
    def shape(other: ObjectSpec) -> BaseGeometry:
        return shapely.MultiPoint(np.add(other.outline, (other.rest.x * spec.aspect, other.rest.y))).convex_hull

    movers = [other for other in spec.objects if other.role != "fixed" and not isinstance(other.motion, Riding)]
    gaps = {other.name: (not other.motions, shape(other).distance(shape(one))) for other in movers}
    if not (touching := [name for name, (_, gap) in gaps.items() if gap < TOUCHING]):
        raise InputError("it touches nothing that moves, so nothing can carry it. Give that a motion too")
    motion.carrier = min(touching, key=gaps.__getitem__)
    reason = "it touches that"
    spec.inferences.append(
        Inference(object=one.name, field="motion", value=f"to ride on {motion.carrier}", reason=reason)
    )
