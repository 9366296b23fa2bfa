"""Smoke, steam, water and fire: a stream along a line, with eddies that it carries along."""

import numpy as np

from ..attachments import Flow
from ..curves import distance_to_segment
from .deformation import Deformation, place, progress

CYCLE = 1.3
"""Seconds for which a copy of the texture drifts, from fading in to having faded out."""
FURTHEST = 0.22
"""In frame heights. A copy drifts no further than this, so a fast stream renews itself sooner."""
_random = np.random.default_rng(7)
WAVE_NUMBERS = 2 * np.pi / np.geomspace(0.55, 0.14, 7) * np.exp(2.4j * np.arange(7))
"""Of the eddies. They point every way and share no period, so nothing repeats."""
PHASES, CHURN = _random.uniform(0, 2 * np.pi, 7), _random.uniform(0.5, 1.6, 7) * (-1) ** np.arange(7)


class Stream:
    """A flow at some places, as x + iy in frame heights."""

    def __init__(self, flow: Flow, aspect: float, points: np.ndarray) -> None:
        self.flow, self.velocity = flow, _velocity(flow, aspect, points)
        self.cycle = min(CYCLE, FURTHEST / flow.speed)
        self.waves = np.exp(1j * (np.real(points[:, None] * WAVE_NUMBERS.conj()) + PHASES)).astype(np.complex64)
        self.rates = np.real(self.velocity.mean() * WAVE_NUMBERS.conj()) + CHURN

    def eddies(self, t: float) -> np.ndarray:
        """How far they have moved each place. Each moves it across its own direction, and so compresses nothing."""
        heights = 1j * WAVE_NUMBERS / np.abs(WAVE_NUMBERS) ** 2
        heights *= 2.2 * self.flow.swirl / np.abs(heights).sum() * progress(np.array(t), 0, 1)
        return np.imag(self.waves * np.exp(-1j * self.rates * t)) @ heights

    def copies(self, t: float, drifting: np.ndarray, swirling: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """How far each of two copies of the texture has drifted at each place, and the first one's share there.

        Each starts afresh while the other hides it, at a time that differs from place to place. `drifting`
        and `swirling` are the shares of the stream and of its eddies that each place has room for.
        """
        lag = np.real(self.waves[:, :3] @ np.exp(-0.3j * CHURN[:3] * t))
        phase, eddies, shifts = t / self.cycle + 0.13 * lag * (1 - np.exp(-t / self.cycle)), self.eddies(t), []
        for birth in (np.round(phase), np.floor(phase) + 0.5):
            # No two copies start from quite the same place, or the picture would return with each.
            age, aside = t / self.cycle - birth + 0.2 * np.sin(9.1 * birth**2), 0.08j * np.sin(15.3 * birth**2)
            shifts.append(self.velocity * self.cycle * (drifting * age + swirling * aside) + swirling * eddies)
        return shifts, np.abs(2 * (phase % 1) - 1)


def streamed(flow: Flow, aspect: float) -> Deformation:
    """Where the stream takes things, if they never left its region."""

    def move(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        moved = points + np.zeros_like(t)
        for _ in range(steps := 16):
            moved = moved + _velocity(flow, aspect, moved) * t / steps
        return moved

    return Deformation(aspect, move)


def _velocity(flow: Flow, aspect: float, points: np.ndarray) -> np.ndarray:
    """Along the nearest stretches of its line."""
    line = np.array([place(point, aspect) for point in flow.stream])
    nearness = (distance_to_segment(points[..., None], line[:-1], line[1:]) + 0.03) ** -3
    heading = (nearness * np.diff(line)).sum(-1)
    return flow.speed * np.exp(1j * np.angle(heading))
