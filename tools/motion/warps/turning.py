"""Rigid things on a pivot: hinges, pendulums and rotors."""

import math
from collections.abc import Callable

import numpy as np

from .deformation import Deformation, place, progress
from .kinds import Hinge, Spin, Swing

FOCAL_LENGTH = 1.5
STEPS_A_PERIOD = 200


def hinged(hinge: Hinge, aspect: float) -> Deformation:
    pivot = place(hinge.pivot, aspect)

    def turn(t: np.ndarray) -> np.ndarray:
        return np.radians(hinge.turn) * progress(t, *hinge.during)

    if hinge.axis == "view":
        return _about(pivot, turn, aspect)
    return Deformation(aspect, lambda points, t: opened(points, hinge, turn(t), aspect))


def opened(points: np.ndarray, hinge: Hinge, angles: np.ndarray, aspect: float) -> np.ndarray:
    """Where the points of a flat thing are seen after turns about an upright or level axis."""
    across, eye, ajar = 1 if hinge.axis == "upright" else 1j, complex(aspect / 2, 0.5), np.radians(hinge.ajar)
    seen, axis = (points - eye) / across, ((place(hinge.pivot, aspect) - eye) / across).real
    arm = (np.real(seen) - axis) / (np.cos(ajar) + np.real(seen) * np.sin(ajar) / FOCAL_LENGTH)
    along = np.imag(seen) * (1 - arm * np.sin(ajar) / FOCAL_LENGTH)
    distance = np.maximum(1 - arm * np.sin(ajar + angles) / FOCAL_LENGTH, 0.2)
    return eye + across * (axis + arm * np.cos(ajar + angles) + 1j * along) / distance


def swung(swing: Swing, aspect: float, seconds: float) -> Deformation:
    times, angles = swing_angles(swing, seconds + 1)
    return _about(place(swing.pivot, aspect), lambda t: np.interp(t, times, angles - angles[0]), aspect)


def swing_angles(swing: Swing, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Times from its release, and its angles from straight down. Verlet's steps add no energy."""
    step, pull = swing.period / STEPS_A_PERIOD, (2 * math.pi / swing.period) ** 2
    angles, rate, kept = [math.radians(swing.lean)], math.radians(swing.push), math.exp(-swing.damping * step)
    for _ in range(math.ceil(seconds / step)):
        rate = rate * kept - pull * math.sin(angles[-1]) * step / 2
        angles.append(angles[-1] + rate * step)
        rate = (rate - pull * math.sin(angles[-1]) * step / 2) * kept
    return swing.t + step * np.arange(len(angles)), np.array(angles)


def spun(spin: Spin, aspect: float) -> Deformation:
    pivot = place(spin.pivot, aspect)

    def turn(t: np.ndarray) -> np.ndarray:
        return np.radians(spin.rate) * np.maximum(t, 0)

    def move(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        face_on = squeezed(points - pivot, 1 / spin.tilt, spin.long_axis)
        return pivot + squeezed(face_on * np.exp(1j * turn(t)), spin.tilt, spin.long_axis)

    return Deformation(aspect, move, turn)


def squeezed(arms: np.ndarray, factor: float, long_axis: float) -> np.ndarray:
    """Scaled across an axis that is given in degrees."""
    axis = np.exp(1j * np.radians(long_axis))
    return axis * (np.real(arms / axis) + 1j * factor * np.imag(arms / axis))


def _about(pivot: complex, turn: Callable[[np.ndarray], np.ndarray], aspect: float) -> Deformation:
    return Deformation(aspect, lambda points, t: pivot + (points - pivot) * np.exp(1j * turn(t)), turn)
