"""How objects travel: over a ground in perspective, and facing along their paths."""

import cv2
import numpy as np

from ..motion.arrow_paths import scaled_about_tail, with_end_pose
from ..motion.curves import REVERSAL
from ..motion.ground import flattened, flights_of, on_the_ground, raised
from ..motion.ground_poses import LEAST_LEVER, SMALLEST, ground_pose_of, keeps_to_the_ground
from ..motion.physics.colliders import collider_of
from ..motion.plan import Fitted, Layer, Plan
from ..motion.projection import FARTHEST
from ..motion.solver import retimed, solve
from ..motion.tracks import SCALE, Y, key_points
from ..spec.arguments import GRID
from ..spec.motions import Keyframed, Trajectory
from ..spec.scene import ObjectSpec
from .motions import arrow_motion

HEADROOM = 0.08
LONG = 1.6
"""Length over breadth."""
ALONG = np.radians(50)
"""A long object that sets out within this of its axis is going nose first."""
UPRIGHT = np.radians(20)
BEND = np.radians(15)


def over_the_ground(plan: Plan, objects: list[ObjectSpec]) -> Plan:
    for one in objects if plan.scene.view == "ground" else ():
        layer = plan.layer(one.name)
        if not isinstance(motion := layer.motion, Fitted) or one.motion is None or layer.warp:
            continue
        if not isinstance(arrow := one.motion, Trajectory):
            plan = plan.with_motions({one.name: _sized_as_seen(plan, one, motion)})
        elif layer.falls:
            plan = _thrown(plan, layer, motion, arrow)
        elif arrow.airborne:
            plan = plan.with_motions({one.name: _at_one_depth(plan, layer, motion)})
        elif keeps_to_the_ground(plan, layer) and len(set(arrow.points)) > 1:
            plan = plan.with_motions({one.name: _driven(plan, layer, arrow)})
    return plan


def recedes_downward(plan: Plan, layer: Layer, one: ObjectSpec) -> bool:
    """A centre that is above the horizon sinks toward it as it goes away. A hand-drawn arrow means down as nearer."""
    if plan.scene.view != "ground" or (horizon := plan.scene.horizon) is None or one.arrow:
        return False
    poses = list(one.poses.values())
    milestones = [stop for motion in one.motions if isinstance(motion, Keyframed) for stop in motion.milestones]
    rows = [pose.y for pose in poses] + [stop.position((0, layer.start.y))[1] for stop in milestones]
    rows += [motion.points[-1][1] for motion in one.motions if isinstance(motion, Trajectory)]
    foot = collider_of(plan, layer).base - horizon
    is_tall = 0 < LEAST_LEVER * foot < horizon - layer.start.y
    grows = any(pose.s > 1 for pose in poses) or any((stop.scale or 1) > 1 for stop in milestones)
    return is_tall and not grows and layer.start.y + 1 / GRID < max(rows) < horizon


def _sized_as_seen(plan: Plan, one: ObjectSpec, motion: Fitted) -> Fitted:
    """A size that was given or measured in the image has the perspective in it already."""
    given = {stop.t for stop in getattr(one.motion, "milestones", []) if stop.scale}
    sized = [state.s != 1 or state.t in given for state in motion.states]
    if not any(sized):
        return motion
    seen = solve(plan, contacts=False).at([state.t for state in motion.states])[one.name][:, SCALE].tolist()
    states = zip(motion.states, seen, sized, strict=True)
    return _changed(motion, [{"s": round(state.s**2 / scale, 4)} if said else {} for state, scale, said in states])


def _at_one_depth(plan: Plan, layer: Layer, motion: Fitted) -> Fitted:
    pose = ground_pose_of(plan, layer)
    return _changed(motion, [{"floor": pose.floor_under(pose.centre, pose.depth)}] * (pose.depth < FARTHEST))


def _driven(plan: Plan, layer: Layer, arrow: Trajectory) -> Fitted:
    """Timed along the ground, with the point under the tail kept to the arrow as the object shrinks or grows."""
    pose = ground_pose_of(plan, layer)
    start = layer.start
    rows = np.array(arrow.points)[:, 1]
    leverage = 1 + (rows[0] - start.y) / pose.lever
    scales = 1 + (rows - rows[0]) / pose.lever / max(leverage, 1e-9)
    if arrow.scale:
        scales = arrow.scale ** np.linspace(0, 1, len(rows)) if len(rows) == 2 else np.ones(len(rows))
    # A tail near the horizon, as on a head, would leave the size to a pixel or two. The centre then leads.
    if not arrow.scale and (leverage < 0.5 or scales.min() < SMALLEST):
        scales = np.ones(len(rows))
    path = np.array(scaled_about_tail(start, arrow.points, scales)) - arrow.points[0] + (start.x, start.y)
    points = [on_the_ground(plan, (x, y), layer) for x, y in path.tolist()]
    alone = plan.replace(layers=[layer])
    flat = flattened(alone)
    along = arrow.replace(points=points, scale=None, turn=None)
    motion = arrow_motion(along, flat.layers[0].start, plan.aspect, plan.seconds)
    motion = raised(alone, flat.with_motions({layer.name: motion})).layers[0].motion
    assert isinstance(motion, Fitted)
    own = arrow.scale and arrow.scale / float(pose.scale_at(motion.states[-1].y))
    return with_end_pose(motion, plan.aspect, own, arrow.turn)


def _thrown(plan: Plan, layer: Layer, motion: Fitted, arrow: Trajectory) -> Plan:
    """`scale=` says how far away its head is. If that is in the air, it is let go there to fall."""
    pose = ground_pose_of(plan, layer)
    head = plan.point(motion.states[-1].x, motion.states[-1].y)
    if arrow.scale and plan.scene.horizon is not None:
        # As far away as it can be with neither end below the ground.
        landing = float(pose.projection.depth_at(head.imag + pose.rise * arrow.scale / pose.projection.cos))
        depth = min(pose.depth, landing * arrow.scale)
        floors = [pose.floor_under(pose.centre, depth), pose.floor_under(head, depth / arrow.scale)]
        motion = _changed(motion, [{"s": 1.0}] * len(motion.states))
        motion.states[0].floor, motion.states[-1].floor = floors
    plan = plan.with_motions({layer.name: motion})
    if not arrow.at and len(motion.states) > 2:
        plan = retimed(plan, [layer.name])
    if len(motion.states) == 2 and plan.scene.gravity is None and "gravity" not in motion.parameters:
        plan = _lobbed_in_view(plan, layer.name, motion)
    flight = flights_of(plan)[layer.name]
    end = motion.states[-1].t
    height = flight.at(np.array([end]))[1][0] - flight.plane.rest
    hangs = height > collider_of(plan, layer).reach * flight.plane.depths[0]
    if hangs and motion.primitives[-1] == "ballistic" and flight.plane.depths[0] < FARTHEST:
        return plan.with_motions({layer.name: plan.layer(layer.name).motion.replace(release=end)})
    return plan


def _lobbed_in_view(plan: Plan, name: str, motion: Fitted) -> Plan:
    """A far throw that is left to itself goes high over the frame. Less gravity makes it flatter."""
    times = np.linspace(motion.states[0].t, motion.states[-1].t, 40)
    ceiling = min(HEADROOM, *(state.y for state in motion.states)) - 0.02
    for _ in range(8):
        solution = solve(plan, contacts=False)
        if solution.at(times)[name][:, Y].min() > ceiling:
            break
        parameters = motion.parameters | {"gravity": round(0.75 * solution.parameters[name]["gravity"], 4)}
        plan = plan.with_motions({name: motion.replace(parameters=parameters)})
    return plan


def _changed(motion: Fitted, changes: list[dict[str, float]]) -> Fitted:
    """With changes to its first states."""
    states = [state.replace(**change) for state, change in zip(motion.states, changes, strict=False)]
    return motion.replace(states=states + motion.states[len(states) :])


def with_headings(plan: Plan, asked: dict[str, bool | None], from_above: bool) -> Plan:
    """`asked` says of each layer whether it faces its path. None leaves that to its shape and the path's.

    Unless the image is known to be taken `from_above`, a long object that is upright in it may be someone standing.
    """
    motions = {}
    for layer in (plan.layer(name) for name, faces in asked.items() if faces is not False):
        if not isinstance(motion := layer.motion, Fitted):
            continue
        steps = np.diff(key_points(plan, layer))
        if not len(steps := steps[steps != 0]):
            continue
        nose = _nose(plan, layer, steps[0])
        turns = np.abs(np.angle(steps[1:] / steps[:-1]))
        steers = plan.scene.view == "top" and motion.primitives == ["path"] and turns.sum() > BEND
        may_stand = nose is not None and not from_above and abs(nose.real) < np.sin(UPRIGHT)
        if asked[layer.name] or (steers and turns.max() < REVERSAL and nose and not may_stand):
            motions[layer.name] = motion.replace(facing=round(np.angle(nose or steps[0], deg=True), 1))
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
