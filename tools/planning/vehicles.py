"""The wheels of things that travel across the picture."""

from typing import Any

from ..motion.attachments import Wheel
from ..motion.plan import Fitted, Layer
from ..motion.warps.deformation import fractions
from ..vision.attached.places import centre_of
from ..vision.attached.wheels import wheels_in
from ..workspace.accessors import picture_of, read_mask
from ..workspace.artifacts import Keyframe, Masks
from ..workspace.store import Workspace


def wheels_of(ws: Workspace, layer: Layer, masks: Masks) -> list[Wheel]:
    if layer.loose or layer.falls or (isinstance(layer.motion, Fitted) and len({s.x for s in layer.states}) == 1):
        return []
    keyframe, file = ws.need(Keyframe, masks.state), masks.files[layer.name]

    def find() -> list[dict[str, Any]]:
        mask = read_mask(ws, file)
        return [
            Wheel(
                centre=fractions((ring.centre - centre_of(mask)) / len(mask), 1),
                radius=round(min(1.05 * ring.radius, 0.85 * ring.to_ground) / len(mask), 5),
                tyre=round(max(ring.to_ground, ring.radius) / len(mask), 5),
                tilt=ring.tilt,
            ).model_dump()
            for ring in wheels_in(picture_of(ws, keyframe), mask)
        ]

    return [Wheel(**wheel) for wheel in ws.cached(["wheels", keyframe.image, file], find)]
