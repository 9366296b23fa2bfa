"""What every warp comes down to, and the rigid ones: hinges, pendulums and rotors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..anchored import Change, Hinge, Spin, Swing
from ..base import Pair
from ..curves import as_complex, eased, through_keys
from ..plan import Plan
from ..projection import Projection, projection_of

STEPS_A_PERIOD = 200


@dataclass(frozen=True)
class Deformation:
    aspect: float
    move: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """From a row of places in the photo and a column of times, to where they are then; as x + iy in frame heights."""
    turn: Callable[[np.ndarray], np.ndarray] = np.zeros_like
    """Of the object as a whole, in radians clockwise."""

    def at(self, points: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Where points of the photo are at `times`, shaped (times, points, 2). All are fractions of the frame."""
        positions = as_complex(np.reshape(points, (-1, 2)) * (self.aspect, 1.0))
        moved = self.move(positions, np.reshape(times, (-1, 1)).astype(float))
        return np.stack([np.real(moved) / self.aspect, np.imag(moved)], axis=-1)


def to_point(point: Pair, aspect: float) -> complex:
    return complex(point[0] * aspect, point[1])


def fractions(z: complex, aspect: float) -> Pair:
    return round(float(z.real) / aspect, 5), round(float(z.imag), 5)


def progress(t: np.ndarray, start: float, end: float) -> np.ndarray:
    """From 0 to 1, starting and stopping gently."""
    share = np.clip((t - start) / (end - start), 0, 1)
    return share**2 * (3 - 2 * share)


def amount_of(change: Change, t: np.ndarray) -> np.ndarray:
    """The share of its turn or its change of size."""
    shares, amounts = np.array([(0, 0), *(change.keys or [(1, 1)])], float).T
    return through_keys(np.interp(t, change.during, (0, 1)), shares, amounts)


def hinged(hinge: Hinge, lens: Projection) -> Deformation:
    pivot = to_point(hinge.pivot, lens.aspect)
    aspect = lens.aspect

    def turn(t: np.ndarray) -> np.ndarray:
        return np.radians(hinge.turn) * amount_of(hinge, t)

    if hinge.axis == "view":
        return turned_about(pivot, turn, aspect)
    return Deformation(aspect, lambda points, t: opened(points, hinge, turn(t), lens))


def opened(points: np.ndarray, hinge: Hinge, angles: np.ndarray, lens: Projection) -> np.ndarray:
    """Where the points of a flat object are seen after turns about an upright or level axis."""
    upright = hinge.axis == "upright"

    def in_space(seen: np.ndarray, depth: float) -> tuple[np.ndarray, np.ndarray]:
        """Across the axis, with the imaginary part toward the viewer; and along it."""
        positions, heights = lens.from_picture(seen, depth)
        return (positions, heights) if upright else (1j * np.imag(positions) - heights, np.real(positions))

    axis, _ = in_space(np.array(to_point(hinge.pivot, lens.aspect)), 1)
    eye, eye_along = in_space(points, 0)
    ray, ray_along = in_space(points, 1)
    leaf = np.exp(1j * np.radians(hinge.ajar))
    depths = np.imag((axis - eye) / leaf) / np.imag((ray - eye) / leaf)
    across = axis + (eye + (ray - eye) * depths - axis) * np.exp(1j * angles)
    along = eye_along + (ray_along - eye_along) * depths
    return lens.to_picture(*((across, along) if upright else (along + 1j * np.imag(across), -np.real(across))))[0]


def hinge_projection(plan: Plan) -> Projection:
    """A door needs perspective, so where the scene has none it is seen from a level camera."""
    if plan.scene.view == "ground" and plan.scene.horizon is not None:
        return projection_of(plan)
    return Projection(plan.aspect, 0.0, 1.0, plan.scene.focal)


def swung(swing: Swing, aspect: float, seconds: float) -> Deformation:
    times, angles = swing_angles(swing, seconds + 1)
    return turned_about(to_point(swing.pivot, aspect), lambda t: np.interp(t, times, angles - angles[0]), aspect)


def swing_angles(swing: Swing, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Times from its release, and its angles from straight down. Verlet's steps add no energy."""
    step = swing.period / STEPS_A_PERIOD
    pull = (2 * math.pi / swing.period) ** 2
    angles = [math.radians(swing.lean)]
    rate = math.radians(swing.push)
    kept = math.exp(-swing.damping * step)
    for _ in range(math.ceil(seconds / step)):
        rate = rate * kept - pull * math.sin(angles[-1]) * step / 2
        angles.append(angles[-1] + rate * step)
        rate = (rate - pull * math.sin(angles[-1]) * step / 2) * kept
    return swing.t + step * np.arange(len(angles)), np.array(angles)


def mean_rate_of(ease_in: float, ease_out: float) -> float:
    """As a share of the full rate."""
    return 1 - min(ease_in + ease_out, 1) / 2


def spun(spin: Spin, aspect: float, seconds: float) -> Deformation:
    pivot = to_point(spin.pivot, aspect)
    span = max((spin.end or seconds) - spin.t, 1e-9)
    whole = np.radians(spin.rate) * span * mean_rate_of(spin.ease_in, spin.ease_out)

    def turn(t: np.ndarray) -> np.ndarray:
        # A shutter is still open just after the last frame.
        beyond = np.radians(spin.rate) * np.maximum(t - span, 0) * (not spin.ease_out)
        return whole * eased(t / span, spin.ease_in, spin.ease_out) + beyond

    def move(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        face_on = squeezed(points - pivot, 1 / spin.tilt, spin.long_axis)
        return pivot + squeezed(face_on * np.exp(1j * turn(t)), spin.tilt, spin.long_axis)

    return Deformation(aspect, move, turn)


def squeezed(arms: np.ndarray, factor: float, long_axis: float) -> np.ndarray:
    """Scaled across an axis that is given in degrees."""
    axis = np.exp(1j * np.radians(long_axis))
    return axis * (np.real(arms / axis) + 1j * factor * np.imag(arms / axis))


def turned_about(pivot: complex, turn: Callable[[np.ndarray], np.ndarray], aspect: float) -> Deformation:
    return Deformation(aspect, lambda points, t: pivot + (points - pivot) * np.exp(1j * turn(t)), turn)
