"""The motion of objects that are held somewhere: where each of their points is at any time."""

from functools import partial

import numpy as np

from ..anchored import Flow, Flutter, Hinge, Mesh, Spin, Sway, Swing, Warp, start_of
from ..curves import as_rows
from ..plan import Layer, Plan
from ..tracks import ROTATION, SCALE, Track, centres
from .bending import fluttered, streamed, swayed
from .deformation import Deformation, hinge_projection, hinged, progress, spun, swung, to_point
from .mesh import meshed

SETTLING = 0.5
"""The seconds before its end in which a swinging or bending object comes to rest."""
LEVEL = 0.8
"""A spin whose ellipse is flatter than this is a turntable's."""


def deformations_of(plan: Plan) -> dict[str, Deformation]:
    return {one.name: deformation_of(one, plan) for one in plan.layers if one.warp}


def deformation_of(layer: Layer, plan: Plan) -> Deformation:
    """Its warp, from its start to its end."""
    warp = layer.warp
    assert warp
    endless = _endless(warp, layer, plan)
    if (end := warp.end) and layer.stays_anchored and isinstance(warp, Swing | Sway | Flutter):

        def left(t: np.ndarray) -> np.ndarray:
            return 1 - progress(t, max(end - SETTLING, (start_of(warp) + end) / 2), end)

        return Deformation(
            plan.aspect, lambda z, t: z + (endless.move(z, t) - z) * left(t), lambda t: endless.turn(t) * left(t)
        )
    clock = partial(running_time, warp)
    return Deformation(plan.aspect, lambda z, t: endless.move(z, clock(t)), lambda t: endless.turn(clock(t)))


def running_time(warp: Warp, t: np.ndarray) -> np.ndarray:
    """It stops at the warp's end. A spin or a flow counts from its start."""
    return np.clip(t, warp.t, warp.end) - warp.t if isinstance(warp, Spin | Flow) else np.minimum(t, warp.end or np.inf)


def riding(deformation: Deformation, layer: Layer, track: Track) -> Deformation:
    """For a layer that also travels: its track places and turns it, and its warp only changes its shape."""
    rest = np.array([to_point((layer.start.x, layer.start.y), deformation.aspect)])
    # The track holds what an attached motion does to the centre. A mesh moves the centre by itself.
    in_track = not isinstance(layer.warp, Mesh)

    def turn(t: np.ndarray) -> np.ndarray:
        return np.radians(track(t.ravel())[:, ROTATION] - layer.start.r).reshape(t.shape)

    def move(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        rows = track(t.ravel())
        arms = deformation.move(points, t) - (deformation.move(rest, t) if in_track else rest)
        rotation = np.exp(1j * (turn(t) - in_track * deformation.turn(t.ravel()).reshape(t.shape)))
        return centres(rows, deformation.aspect)[:, None] + arms * rotation * rows[:, SCALE, None]

    return Deformation(deformation.aspect, move, turn)


def _endless(warp: Warp, layer: Layer, plan: Plan) -> Deformation:
    aspect = plan.aspect
    match warp:
        case Hinge():
            return hinged(warp, hinge_projection(plan))
        case Swing():
            return swung(warp, aspect, plan.seconds)
        case Spin():
            return spun(warp, aspect, plan.seconds)
        case Sway():
            return swayed(warp, aspect)
        case Flutter():
            return fluttered(warp, aspect)
        case Flow():
            return streamed(warp, aspect)
        case Mesh():
            return meshed(warp, layer, aspect)


def carried_tracks(plan: Plan, warps: dict[str, Deformation]) -> dict[str, Track]:
    """The tracks of the warped layers' centres, in the image. A flow's region stays where it is."""
    layers = (plan.layer(name) for name in warps)
    return {one.name: _track(one, warps[one.name]) for one in layers if one.stays_anchored and not one.flows}


def ridden(plan: Plan, layer: Layer, tracks: dict[str, Track], warps: dict[str, Deformation]) -> Track:
    """The track of a layer that keeps its place on another."""
    carrier = plan.layer(layer.rides or "")
    centre = plan.point(layer.start.x, layer.start.y)
    # On a turntable that is seen at a slant, only its foot goes round.
    upright = isinstance(carrier.warp, Spin) and carrier.warp.tilt < LEVEL
    foot = centre + 1j * max((y for _, y in layer.outline), default=0) * upright

    def track(t: np.ndarray) -> np.ndarray:
        rows = np.tile(layer.start.row(), (len(t), 1))
        under = tracks[carrier.name](t)
        turn = (under[:, ROTATION] - carrier.start.r) * (not upright)
        scale = under[:, SCALE] / carrier.start.s
        if warp := warps.get(carrier.name):
            positions = warp.move(np.array([foot]), t[:, None])[:, 0] + centre - foot
        else:
            arm = centre - plan.point(carrier.start.x, carrier.start.y)
            positions = centres(under, plan.aspect) + arm * scale * np.exp(1j * np.radians(turn))
        rows[:, :2] = as_rows(positions) / (plan.aspect, 1)
        rows[:, SCALE] *= scale
        rows[:, ROTATION] += turn
        return rows

    return track


def _track(layer: Layer, deformation: Deformation) -> Track:
    def track(t: np.ndarray) -> np.ndarray:
        rows = np.tile(layer.start.row(), (len(t), 1))
        rows[:, :2] = deformation.at(rows[:1, :2], t).reshape(-1, 2)
        rows[:, ROTATION] += np.degrees(deformation.turn(t))
        return rows

    return track
