"""Keeping a thing facing its way."""

import numpy as np

from .curves import distances
from .physics.forms import form_of
from .plan import Fitted, Layer, Plan
from .tracks import ROTATION, Track, centres

SAMPLES = 400


def facing_its_way(plan: Plan, layer: Layer, track: Track) -> Track:
    """`track`, turned along the chord from its rear to its front, as a car is. So a corner is taken, not snapped to."""
    if not isinstance(layer.motion, Fitted) or layer.motion.facing is None:
        return track
    times, facing = np.linspace(0, plan.seconds, SAMPLES), np.radians(layer.motion.facing)
    places = centres(track(times), plan.aspect)
    along, half = distances(places), 0.6 * form_of(plan, layer).reach
    # It is taken to have come from straight behind, so that it starts as it is in the photo.
    rear = np.interp(along - half, along, places) + np.exp(1j * facing) * np.minimum(along - half, 0)
    front = np.interp(along + np.minimum(along, half), along, places)
    turns = np.degrees(np.unwrap(np.angle((front - rear) * np.exp(-1j * facing)))).round(6)

    def turned(t: np.ndarray) -> np.ndarray:
        rows = track(t)
        rows[:, ROTATION] += np.interp(t, times, turns)
        return rows

    return turned
