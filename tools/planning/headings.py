"""Which objects turn with their path, and how they face in the photo."""

import cv2
import numpy as np

from ..motion.physics.colliders import collider_of
from ..motion.plan import Fitted, Layer, Plan

LONG = 1.6
"""Length over breadth."""
ALONG = np.radians(50)
"""A long object that sets out within this of its axis is going nose first."""
UPRIGHT = np.radians(20)
BEND, REVERSAL = np.radians([15, 120])


def with_headings(plan: Plan, asked: dict[str, bool | None], from_above: bool) -> Plan:
    """`asked` says of each layer whether it faces its way. None leaves that to its shape and the way's.

    Unless the image is known to be taken `from_above`, a long object that is upright in it may be someone standing.
    """
    motions = {}
    for layer in (plan.layer(name) for name, faces in asked.items() if faces is not False):
        if not isinstance(motion := layer.motion, Fitted):
            continue
        steps = np.diff([plan.point(state.x, state.y) for state in motion.states])
        if not len(steps := steps[steps != 0]):
            continue
        nose = _nose(plan, layer, steps[0])
        turns = np.abs(np.angle(steps[1:] / steps[:-1]))
        steers = plan.scene.view == "top" and motion.primitives == ["path"] and turns.sum() > BEND
        may_stand = nose is not None and not from_above and abs(nose.real) < np.sin(UPRIGHT)
        if asked[layer.name] or (steers and turns.max() < REVERSAL and nose and not may_stand):
            motions[layer.name] = motion.model_copy(update={"facing": round(np.angle(nose or steps[0], deg=True), 1)})
    return plan.with_motions(motions)


def _nose(plan: Plan, layer: Layer, step: complex) -> complex | None:
    """The direction of the end of a long object that leads when it takes this step, if one does."""
    corners = collider_of(plan, layer).corners
    moments = cv2.moments(np.column_stack([np.real(corners), np.imag(corners)]).astype(np.float32) * 1000)
    stretch = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    spread = moments["mu20"] + moments["mu02"]
    axis = np.exp(0.5j * np.angle(stretch))
    lead = np.cos(np.angle(step / axis))
    is_long = spread + abs(stretch) > LONG**2 * (spread - abs(stretch))
    return complex(axis * np.sign(lead)) if is_long and abs(lead) > np.cos(ALONG) else None
