"""The containers and pockets of a scene: declared, or found under an arrow's head."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..motion.plan import Container, Pocket
from ..motion.warps.deformation import fractions
from ..spec.motions import Trajectory
from ..spec.scene import SceneSpec
from ..vision.images import encode, size_of
from ..vision.masks import area, bounding_box, contains, deepest, fraction_inside
from ..vision.segmentation.detector import VESSELS
from ..vision.segmentation.outlines import Probe
from ..vision.shapes import shape_of
from ..vision.vessels import Vessel, cover_of, looks_clear, shows_its_inside, vessel_of
from ..workspace.accessors import image_of, masks_of, read_mask, roles_of, store_mask
from ..workspace.artifacts import Keyframe, Masks, SceneSetup
from ..workspace.store import Workspace
from .selection import detections_in, labels_of

SURE = 0.8
"""The detector's score from which an object is a vessel."""
THROWS = ("ballistic", "bounce")


def with_containers(ws: Workspace, spec: SceneSpec) -> None:
    """Their masks are then no bodies."""
    declared = (ws.current(SceneSetup) or SceneSetup()).containers
    thrown = [one for one in spec.objects if isinstance(one.motion, Trajectory)] if spec.view == "side" else []
    masks = masks_of(ws, ws.current(Masks)) if declared or thrown else {}
    named = {one.name for one in spec.objects if one.role in ("mover", "loose")}
    taken = set(declared)
    for name, said in declared.items():
        if name not in masks:
            raise InputError(f"The container {name} has no mask. Segment it in the first keyframe.")
        if name in named:
            raise InputError(f"{name} is a container, and stays where it is. Give it no motion, or stays: fixed.")
        if spec.view == "side":
            spec.containers.append(container_of(ws, name, vessel_of(masks[name]), **said))
        else:
            left, _, right, _ = bounding_box(masks[name])
            shape = shape_of(masks[name])
            pocket = Pocket(name=name, centre=(shape.x, shape.y), radius=(right - left) / 2 / len(masks[name]))
            spec.pockets = [*spec.pockets, pocket]
    for one in thrown:
        assert isinstance(one.motion, Trajectory)
        radius = min(np.hypot(*np.transpose(one.outline))) * ws.need(Keyframe).size[1] if one.addition else None
        if not (found := vessel_under(ws, one.name, one.motion, radius)):
            continue
        mask = read_mask(ws, found["mask"])
        parts = {other for other in masks if other != one.name and fraction_inside(masks[other], mask) > 0.6}
        if parts & {*declared, *roles_of(ws), *named}:
            continue
        vessel = vessel_of(mask)
        new = container_of(
            ws, found["kind"], vessel, looks_clear(image_of(ws, ws.need(Keyframe)), vessel, found["kind"])
        )
        same = next((old for old in spec.containers if old.catches and old.inside == new.inside), new)
        spec.containers += [new] * (same is new)
        same.catches.append(one.name)
        reason = "its arrow comes down at the mouth"
        spec.record(one.name, "container", f"the {found['kind']}", reason, "With hit set to no it stops in front.")
        taken |= parts
    spec.objects = [one for one in spec.objects if one.name not in taken]


def vessel_under(ws: Workspace, name: str, arrow: Trajectory, radius: float | None = None) -> dict[str, Any] | None:
    """The label and the mask's file of a vessel that an arrow throws its object at, or brings it down into.

    `radius` is that of what goes in, in pixels, if that is not the object's own mask.
    """
    motion = arrow.law
    masks = ws.current(Masks)
    keyframe = ws.need(Keyframe)
    points = np.multiply(arrow.points, keyframe.size)
    comes_down = motion in (None, "linear", "path") and points[-1, 1] > points[-2:][0, 1]
    in_frame = all(0 <= n < 1 for n in arrow.points[-1])
    file = masks.files.get(name) if masks else None
    if not (masks and (file or radius) and in_frame and (motion in THROWS or comes_down)):
        return None
    # Masks that were put into the workspace ready-made need no model, and get none.
    target = masks.prompts.get(name)
    if arrow.hit is not None or arrow.scale or (target and not (target.is_located or target.path)):
        return None

    def find() -> dict[str, Any] | None:
        mover = read_mask(ws, file) if file else np.zeros(keyframe.size[::-1], bool)
        reach = radius or deepest(mover)[1]
        path = points @ (1, 1j)
        for kind, mask in _candidates(ws, path[-1], reach):
            vessel = vessel_of(mask)
            # A ball would skim out of one that is shallower.
            has_room = fraction_inside(mover, vessel.mask) < 0.5 and np.ptp(np.imag(vessel.inside())) > reach
            if has_room and vessel.takes(path, reach, thrown=motion in THROWS):
                return {"kind": kind, "mask": store_mask(ws, mask)}
        return None

    return ws.cached(
        ["vessel", keyframe.image, file, points.tolist(), motion in THROWS, *[radius] * bool(radius)], find
    )


def _candidates(ws: Workspace, head: complex, radius: float) -> list[tuple[str, np.ndarray]]:
    """What the detector knows for a vessel; failing that, an object of no known kind whose dark inside shows."""
    probe = Probe(image := image_of(ws, ws.need(Keyframe)), ws.services.segmenter)
    for one in detections_in(ws):
        left, top, right, bottom = one.box
        if one.label in VESSELS and one.score > SURE and left < head.real < right and top - radius < head.imag < bottom:
            return [(one.label, probe.in_box(one.box, complex(left + right, top + bottom) / 2)[0])]
    masks = [mask for mask, score in probe.at(head) if score > 0.85 and 0 < area(mask) < mask.size / 3]
    masks = [mask for mask in masks if contains(mask, (head.real, head.imag))]
    masks = [mask for mask in sorted(masks, key=area, reverse=True) if shows_its_inside(image, vessel_of(mask))]
    return [("container", mask) for mask in masks if labels_of(ws, {"": mask}).get("", "cup") in VESSELS]


def container_of(ws: Workspace, name: str, vessel: Vessel, clear: bool, bottomless: bool = False) -> Container:
    image = image_of(ws, ws.need(Keyframe))
    width, height = size_of(vessel.mask)
    return Container(
        name=name,
        inside=[fractions(point / height, width / height) for point in vessel.inside(bottomless)],
        bottomless=bottomless,
        image=ws.store(encode(cover_of(image, vessel, clear)), "front.png"),
    )
