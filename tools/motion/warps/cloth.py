"""Cloth in a wind: it leans with the gusts, and waves run from its pinned edge to its free end, growing as they go."""

import numpy as np

from ..attachments import Flutter
from ..curves import dot
from .deformation import Deformation, place, progress

WAVES = np.array(
    [
        # Height and waves along the cloth and across it, all in its reach; beats a second; phase.
        (0.060, 0.65, 0.25, 0.83, 0.0),
        (0.026, 1.30, -0.70, 1.47, 2.1),
        (0.010, 2.40, 1.30, 2.39, 4.4),
    ]
)
"""No two beats have a common multiple within a clip, so it never repeats."""
BREEZE = 0.25
"""The wind for which `WAVES` holds, in frame heights a second."""
LEAN = 0.4
"""Radians, in a gale."""
RISE = 0.6
"""Seconds."""


def fluttered(flutter: Flutter, aspect: float) -> Deformation:
    start, end = (place(point, aspect) for point in flutter.edge)
    wind, along = complex(*flutter.wind), np.exp(1j * np.angle(end - start))
    strength = float(np.tanh(abs(wind) / BREEZE))
    tempo, heading = 0.55 + 0.6 * strength, np.exp(1j * np.angle(wind))

    def move(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        pin = np.clip(dot(along, points - start), 0, abs(end - start))
        arm = points - start - along * pin
        out, across = np.minimum(np.abs(arm) / flutter.reach, 1.5), dot(along, points - start) / flutter.reach
        risen, clock = strength * progress(t, flutter.t, flutter.t + RISE), 2 * np.pi * tempo * (t - flutter.t)
        gust = 0.65 + 0.22 * np.sin(0.31 * clock - 1.2 * out) + 0.13 * np.sin(0.53 * clock - 2 * out + 1)
        turn = LEAN * gust * (0.5 + 0.5 * out) * np.imag(heading * np.exp(-1j * np.angle(arm)))
        folds = 0.0
        for height, lengthwise, crosswise, beats, phase in WAVES:
            wave = 2 * np.pi * (lengthwise * out + crosswise * across) - beats * clock + phase
            turn = turn + 1.3 * height * np.sin(wave)
            # A fold toward the viewer shows as cloth drawn together.
            folds = folds + 0.45 * height * (np.cos(wave) - 1)
        return points + arm * (np.exp(risen * (folds + 1j * turn)) - 1)

    return Deformation(aspect, move)
