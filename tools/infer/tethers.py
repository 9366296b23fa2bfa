"""The string or spring that holds an object."""

from typing import Any

import numpy as np

from ..motion.appearance import Tether
from ..motion.physics.colliders import collider_of
from ..motion.plan import Fitted, Layer, Plan, Simulated
from ..motion.tracks import key_points
from ..spec.motions import Keyframed, Trajectory
from ..spec.scene import SceneSpec
from ..vision.images import encode, read_image, size_of
from ..vision.matting.strings import untied
from ..workspace.accessors import patch_of, read_mask
from ..workspace.artifacts import Keyframe, Masks
from ..workspace.store import Workspace


def tether_of(ws: Workspace, plan: Plan, name: str, image: str) -> tuple[str, Tether | None]:
    """`image` without an object's tether, and that tether. A pendulum's is looked for above, a spring's on its path."""
    layer = plan.layer(name)
    motion = layer.motion
    masks = ws.current(Masks)
    if not (masks and name in masks.files and (fans := _directions(plan, layer))):
        return image, None

    def compute() -> tuple[str, dict[str, Any] | None]:
        mask = read_mask(ws, masks.files[name])
        shape = masks.shapes[name]
        angles = np.radians(np.concatenate([np.arange(*fan, 0.2) for fan in fans]))
        if not (found := untied(read_image(ws.path(image)), mask, angles)):
            return image, None
        empty, string, ends = found
        return ws.store(encode(empty), "untied.png"), patch_of(ws, string, mask, "tether").model_dump() | {
            "centre": [round(shape.x, 6), round(shape.y, 6)],
            "ends": ((np.array([(end.real, end.imag) for end in ends]) + 0.5) / size_of(mask)).round(5).tolist(),
        }

    image, fields = ws.cached(["untie", image, masks.files[name], fans], compute)
    tether = Tether(**fields) if fields else None
    if tether and isinstance(motion, Simulated):
        tether.pivot = motion.pivot
    elif tether and isinstance(motion, Fitted) and "pendulum" in motion.primitives and tether.ends[1][1] < 0.01:
        # It hangs from above the frame: over the middle of its swing, if the string slants enough to tell.
        path = _path(plan, layer)
        arm = np.subtract(tether.ends[1], tether.centre)
        shown = plan.point(*arm)
        middle = (np.real(path).min() + np.real(path).max()) / 2
        longer = middle / shown.real if abs(shown.real) > 0.05 * abs(shown) else 1.2 / abs(shown)
        x, y = (tether.centre + arm * max(longer, 1)).round(5).tolist()
        tether.pivot = x, y
    return image, tether


def _directions(plan: Plan, layer: Layer) -> list[tuple[int, int]]:
    """The ranges of degrees in which a tether could run. What is pinned outside itself hangs from that point."""
    motion = layer.motion
    if layer.resizes:
        return [(-180, 180)]
    if isinstance(motion, Simulated) and motion.pivot:
        arm = plan.point(*motion.pivot) - plan.point(layer.start.x, layer.start.y)
        heading = round(float(np.angle(arm, deg=True)))
        return [(heading - 4, heading + 4)] if abs(arm) > 1.5 * collider_of(plan, layer).reach else []
    if not isinstance(motion, Fitted) or motion.release is not None:
        return []
    path = _path(plan, layer)
    heading = round(float(np.angle(path[abs(path).argmax()], deg=True)))
    laws = set(motion.primitives) - {"hold"}
    if laws == {"spring"}:
        return [(heading - 15, heading + 15), (heading + 165, heading + 195)]
    return [(-180, 0)] if laws == {"pendulum"} else []


def _path(plan: Plan, layer: Layer) -> np.ndarray:
    points = key_points(plan, layer)
    return points - points[0]


def with_string_lengths(ws: Workspace, spec: SceneSpec, plan: Plan) -> None:
    """Two states do not tell a pendulum's length, but its string does. `plan` has each object's own motion."""
    for one in spec.planned:
        layer = plan.layer(one.name)
        motion = layer.motion
        if not (isinstance(one.motion, Trajectory | Keyframed) and isinstance(motion, Fitted)):
            continue
        is_open = motion.segments == ["pendulum"] and "length" not in motion.parameters
        if is_open and (tether := tether_of(ws, plan, one.name, ws.need(Keyframe).image)[1]):
            length = abs(plan.point(*(tether.pivot or tether.ends[1])) - plan.point(*tether.centre))
            if length > 0.6 * abs(_path(plan, layer)[-1]):
                one.motion.parameters = one.motion.parameters | {"length": round(length, 4)}
