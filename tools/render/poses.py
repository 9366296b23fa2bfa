"""How each layer stands in each frame, with squash, blur and rolling. Numbers only."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..motion import Solution
from ..motion.plan import Layer
from ..motion.projection import projection_of
from ..motion.tracks import OPACITY, ROTATION, SCALE, centres
from ..vision.images import Size

CameraTransform = tuple[float, float, float]
"""The camera, as the zoom and then the shift in pixels that take the scene to the screen."""
HARD_IMPACT = 1.5
"""Frame heights a second."""
IMPACT_SECONDS = 0.04
"""Half the time that a squash shows. Real ones are briefer, and would fall between two frames."""
STEPS_PER_SECOND = 48
"""For what depends on the way that an object has come, and so must not depend on the frame rate."""
LEAVING = 0.25
"""How far an object moves, in its radii, until nothing is left of its place in the photo."""


@dataclass(frozen=True)
class Poses:
    """One row for each frame. Lengths are pixels of the scene, before the camera."""

    centre: np.ndarray
    scale: np.ndarray
    rotation: np.ndarray
    """Radians."""
    squash: np.ndarray
    """2x2 matrices of determinant 1."""
    opacity: np.ndarray
    sweep: np.ndarray
    """The change of [x, y, rotation] while the shutter is open."""
    ground: np.ndarray
    at_home: np.ndarray
    """1 while it is as in the photo, falling to 0 as it leaves."""
    roll: np.ndarray | None
    """For a ball, 3x3 matrices: its turn in space, with z toward the viewer."""


def poses_of(solution: Solution, size: Size, times: np.ndarray) -> dict[str, Poses]:
    plan = solution.plan
    grounds = solution.ground(times)
    steps = np.arange(np.ceil(times.max(initial=0) * STEPS_PER_SECOND) + 1) / STEPS_PER_SECOND
    states = solution.at(times)
    history = solution.at(steps)
    shutters = {}
    poses = {}
    step = np.maximum(times * STEPS_PER_SECOND, 0).astype(int)
    for layer in plan.layers:
        if layer.shutter not in shutters:
            # The shutter cannot open before the photo, so the first frame is sharp.
            half = np.minimum(layer.shutter / 2, np.maximum(times, 0))
            shutters[layer.shutter] = solution.at(times - half), solution.at(times + half)
        rows = states[layer.name]
        past = history[layer.name]
        radius = _radius(layer, size)
        opening, closing = (ends[layer.name] for ends in shutters[layer.shutter])
        squash, dip = _squash(solution, layer, times)
        ground = grounds[layer.name]
        floor = layer.shadow and layer.shadow.floor
        if layer.resizes:
            ground = np.full(len(times), -np.inf)  # It stands where it stood, though its centre sinks.
        elif solution.in_space:
            # What is on the ground has its shadow at its own foot, wherever its outline says that is.
            ground = np.where(solution.in_space[layer.name].lift(times) < 1e-3, -np.inf, ground)
        elif floor and not (layer.falls or plan.scene.surfaces):
            ground = np.fmax(ground, floor)
        left = np.maximum.accumulate(_departure(layer, past, size))[step]
        poses[layer.name] = Poses(
            centre=rows[:, :2] * size + dip * radius * rows[:, SCALE, None],
            scale=rows[:, SCALE],
            rotation=np.radians(rows[:, ROTATION]),
            squash=squash,
            opacity=rows[:, OPACITY] * _faded(layer, times, plan.seconds),
            sweep=(closing - opening)[:, [0, 1, ROTATION]] * (*size, np.pi / 180),
            ground=ground * size[1],
            at_home=np.clip(1 - np.maximum(left, _departure(layer, rows, size)), 0, 1).round(2),
            roll=_rolled(solution, layer, times, steps, radius / size[1]) if layer.ball else None,
        )
    return poses


def camera_transforms(solution: Solution, size: Size, times: np.ndarray) -> list[CameraTransform]:
    shots = solution.camera(times).tolist()
    return [(zoom, (0.5 - x * zoom) * size[0], (0.5 - y * zoom) * size[1]) for x, y, zoom in shots]


def rotation_by(angle: np.ndarray | float) -> np.ndarray:
    """The 2x2 matrix that turns clockwise on the screen, for an angle or for each in a row."""
    cos = np.cos(angle)
    sin = np.sin(angle)
    return np.array([[cos, sin], [-sin, cos]]).T


def _radius(layer: Layer, size: Size) -> float:
    if len(layer.outline) > 2 and (area := cv2.contourArea(np.array(layer.outline, np.float32))):
        return float(np.sqrt(area / np.pi)) * size[1]
    return float(np.sqrt(np.prod(np.multiply(layer.appearances[0].size, size)))) / 2


def _faded(layer: Layer, times: np.ndarray, seconds: float) -> np.ndarray | float:
    if not (layer.visible and layer.fade):
        return 1.0
    start, end = layer.visible
    since = times - start if start > 0 else np.inf
    until = end - times if end < seconds else np.inf
    return np.clip(np.minimum(since, until) / layer.fade, 0, 1)


def _departure(layer: Layer, rows: np.ndarray, size: Size) -> np.ndarray:
    if not layer.ground:
        return np.ones(len(rows))
    moved = np.linalg.norm((rows[:, :2] - layer.ground.centre) * size, axis=1) / _radius(layer, size)
    changed = abs(np.radians(rows[:, ROTATION])) + abs(rows[:, SCALE] - 1)
    return (moved + changed) / LEAVING + 1 - rows[:, OPACITY]


def _squash(solution: Solution, layer: Layer, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The deformation, and the shift in radii that keeps the flattened side on what it hit."""
    matrices = np.tile(np.eye(2), (len(times), 1, 1))
    dip = np.zeros((len(times), 2))
    strongest = np.zeros(len(times))
    for contact in solution.contacts:
        if contact.name != layer.name or not layer.squash:
            continue
        since = (times - contact.t) / IMPACT_SECONDS
        normal = np.array(contact.normal)
        shape = np.exp(-(since**2)) - 0.35 * np.exp(-((abs(since) - 2.8) ** 2) / 1.5)
        amount = layer.squash * min(contact.speed / HARD_IMPACT, 1) * shape * (abs(since) < 6) * (times > 0)
        here = abs(amount) > strongest
        along = np.outer(normal, normal)
        height = 1 - amount[here, None, None]
        matrices[here] = along * height + (np.eye(2) - along) / height
        dip[here] = -np.maximum(amount[here, None], 0) * normal
        strongest[here] = abs(amount[here])
    return matrices, dip


def _rolled(solution: Solution, layer: Layer, times: np.ndarray, steps: np.ndarray, radius: float) -> np.ndarray:
    """A ball rolls over the ground without slipping. Its rotation is a spin about the view, as a side view's is."""
    plan = solution.plan
    projection = projection_of(solution.plan)
    t = np.r_[steps, times]
    rows = solution.tracks[layer.name](t)
    depths = solution.in_space[layer.name].depth(t) if solution.in_space else 1.0
    positions = projection.from_picture(centres(rows, plan.aspect), depths)[0] * (plan.scene.view != "side")
    radii = radius * rows[:, SCALE] * depths
    spins = np.radians(rows[:, ROTATION])

    def turns(start: np.ndarray, end: np.ndarray, spun: np.ndarray) -> np.ndarray:
        way = (positions[end] - positions[start]) / radii[end]
        axes = np.column_stack([-way.imag, way.real * projection.sin, way.real * projection.cos + spins[end] - spun])
        angle = np.linalg.norm(axes, axis=1)[:, None, None]
        cross = np.cross(np.eye(3), axes[:, None])
        return np.eye(3) + np.sinc(angle / np.pi) * cross + np.sinc(angle / 2 / np.pi) ** 2 / 2 * cross @ cross

    past = np.arange(len(steps))
    step = np.maximum(times * STEPS_PER_SECOND, 0).astype(int)
    so_far = turns(np.maximum(past - 1, 0), past, np.r_[0, spins[past[:-1]]])
    for number in range(1, len(so_far)):
        so_far[number] = so_far[number] @ so_far[number - 1]
    return turns(step, len(steps) + np.arange(len(times)), spins[step]) @ so_far[step]
