"""A hinge or a mesh that goes through several poses: by a returning arrow, by milestones, or by a later motion.

A pose is a hinge's degrees, the logarithm of a mesh's size, or where its handle is.
"""

import math

import numpy as np

from ..errors import InputError
from ..motion.anchored import Handle, Hinge, Mesh
from ..motion.curves import dot, reversals, shares_of
from ..motion.plan import Plan
from ..motion.warps.deformation import fractions, hinge_projection
from ..motion.warps.from_drag import angles_along
from ..spec.motions import Anchored, Deforming
from .matter import SWELL

Keys = list[tuple[float, complex]]
"""Times, each with the pose then."""


def with_keys(plan: Plan, warp: Hinge | Mesh, motion: Anchored | Deforming) -> Hinge | Mesh:
    """`warp` was planned for the motion's first stroke, and lasts as long as all of it should."""
    rest = _keys_of(plan, warp)[0]
    if motion.milestones:
        return _keyed(plan, warp, [rest, *_at_milestones(plan, warp, motion, warp.during, rest[1])])
    path = plan.points(motion.points)
    turns = reversals(path)
    if len(path) < 3 or not (np.ptp(path) and (turns or motion.at)) or (isinstance(warp, Mesh) and warp.handles):
        return warp
    if isinstance(warp, Hinge) and "turn" not in motion.parameters:
        poses = angles_along(warp, path, hinge_projection(plan))
    else:
        # Its first stroke makes the whole change.
        stroke = path[turns[0]] - path[0] if turns else 0
        shares = dot(stroke, path - path[0]) / abs(stroke) ** 2 if stroke else shares_of(path)
        poses = _keys_of(plan, warp)[-1][1] * shares
    times = motion.at or np.interp(shares_of(path), (0, 1), warp.during).tolist()
    stops = range(len(path)) if motion.at else [0, *turns, -1]
    return _keyed(plan, warp, [(times[stop], poses[stop]) for stop in stops])


def with_later_motion(
    plan: Plan, warp: Hinge | Mesh, motion: Anchored | Deforming, during: tuple[float, float]
) -> Hinge | Mesh:
    """`warp`, and then a later motion of its kind."""
    keys = _keys_of(plan, warp)
    pose = keys[-1][1]
    keys += [(during[0], pose)] * (during[0] > keys[-1][0] + 1e-3)
    if motion.milestones:
        return _keyed(plan, warp, keys + _at_milestones(plan, warp, motion, during, pose))
    if isinstance(motion, Anchored) and "turn" in motion.parameters:
        pose += motion.parameters["turn"]
    elif isinstance(motion, Deforming) and motion.law in ("inflate", "deflate"):
        pose = _next_size(motion, pose.real)
    else:
        pose = _pose_at(plan, warp, motion, motion.points[-1])
    return _keyed(plan, warp, [*keys, (during[1], pose)])


def _next_size(motion: Deforming, size: float) -> float:
    """Its scale counts from the size by then. With none, it undoes the change so far or else goes further."""
    sign = 1 if motion.law == "inflate" else -1
    if not (scale := motion.scale or motion.parameters.get("scale")):
        return 0 if sign * size < 0 else size + sign * math.log(SWELL)
    if sign * math.log(scale) <= 0:
        raise InputError("scale counts from its size by then, so inflate needs one over 1, and deflate one under 1")
    return size + math.log(scale)


def _at_milestones(
    plan: Plan, warp: Hinge | Mesh, motion: Anchored | Deforming, during: tuple[float, float], pose: complex
) -> Keys:
    delay = during[1] - motion.milestones[-1].t
    keys = []
    position = motion.points[0]
    for stop in motion.milestones:
        position = stop.position(motion.points[0] if stop.state == 0 else position)
        if stop.rotation is not None:
            pose = stop.rotation
        elif stop.scale:
            pose = math.log(stop.scale)
        elif stop.state == 0:
            pose = _keys_of(plan, warp)[0][1]
        elif stop.x is not None or stop.y is not None:
            pose = _pose_at(plan, warp, motion, position)
        if (t := stop.t + delay) > during[0] + 1e-3:
            keys.append((t, pose))
    return keys


def _pose_at(plan: Plan, warp: Hinge | Mesh, motion: Anchored | Deforming, point: tuple[float, float]) -> complex:
    """The one that takes the motion's tail to a point."""
    path = plan.points([motion.points[0], point])
    if isinstance(warp, Hinge):
        return angles_along(warp, path, hinge_projection(plan))[-1]
    return plan.point(*warp.handles[0].points[0]) + path[1] - path[0]


def _keys_of(plan: Plan, warp: Hinge | Mesh) -> Keys:
    if isinstance(warp, Mesh) and warp.handles:
        poses = plan.points(warp.handles[0].points)
        shares = warp.handles[0].shares or shares_of(poses)
    else:
        shares, amounts = np.transpose([(0, 0), *(warp.keys or [(1, 1)])])
        poses = amounts * (warp.turn if isinstance(warp, Hinge) else math.log(warp.height))
    return list(zip(np.interp(np.array(shares), (0, 1), warp.during).tolist(), poses.tolist(), strict=True))


def _keyed(plan: Plan, warp: Hinge | Mesh, keys: Keys) -> Hinge | Mesh:
    if not (sets_out := next((n for n, (_, pose) in enumerate(keys) if pose != keys[0][1]), 0)):
        raise InputError("its milestones all leave it as it is")
    keys = keys[sets_out - 1 :]
    times, poses = map(np.array, zip(*keys, strict=True))
    if np.diff(times).min() <= 0:
        raise InputError("its motions leave each other no time. Give each an end")
    shares = ((times - times[0]) / np.ptp(times)).round(5).tolist()
    warp = warp.replace(during=(round(keys[0][0], 4), round(keys[-1][0], 4)))
    if isinstance(warp, Mesh) and warp.handles:
        return warp.replace(handles=[Handle(points=[fractions(z, plan.aspect) for z in poses], shares=shares)])
    poses = np.real(poses)
    if isinstance(warp, Hinge):
        warp = warp.replace(turn=round(float(furthest := poses[np.abs(poses).argmax()]), 2))
    elif (furthest := poses.max()) > 0.01:
        warp = warp.replace(width=round(math.exp(furthest), 4), height=round(math.exp(furthest), 4))
    else:
        furthest = math.log(warp.height)
    amounts = (poses / furthest).round(5).tolist()
    return warp.replace(keys=list(zip(shares, amounts, strict=True))[1:] if len(keys) > 2 else [])
