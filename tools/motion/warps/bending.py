"""What a push or moving air does: a stem sways, cloth flutters, and smoke or water streams."""

from functools import lru_cache

import numpy as np

from ..anchored import Flow, Flutter, Sway
from ..curves import distance_to_segment, dot
from .deformation import Deformation, progress, to_point

LINKS = 24
JOINTS = np.arange(LINKS) / LINKS
SPRINGS = LINKS * np.r_[2.0, np.ones(LINKS - 1)]
"""The joint at the base stands for half a link's length of beam."""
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
CYCLE = 1.3
"""Seconds for which a copy of the texture drifts, from fading in to having faded out."""
FURTHEST = 0.22
"""In frame heights. A copy drifts no further than this, so a fast stream renews itself sooner."""
_random = np.random.default_rng(7)
WAVE_NUMBERS = 2 * np.pi / np.geomspace(0.55, 0.14, 7) * np.exp(2.4j * np.arange(7))
"""Of the eddies. They point every way and share no period, so nothing repeats."""


def swayed(sway: Sway, aspect: float) -> Deformation:
    base, tip, grip = (to_point(point, aspect) for point in (sway.pivot, sway.tip, sway.grip))
    pushed = np.radians(sway.bend) * under_a_push(((grip - base) / (tip - base)).real)
    frequencies, shapes = modes(sway.load)
    frequencies = frequencies * np.sqrt(sway.stiffness)
    shares = np.linalg.solve(shapes, pushed)
    ratio = min(sway.damping / frequencies[0], 0.999)

    def bends(t: np.ndarray) -> np.ndarray:
        cycle = frequencies * np.maximum(t - sway.during[1], 0) * sway.let_go
        ringing = np.sqrt(1 - ratio**2)
        left = np.exp(-ratio * cycle) * (np.cos(ringing * cycle) + ratio / ringing * np.sin(ringing * cycle))
        return progress(t, *sway.during) * (left * shares) @ shapes.T

    return Deformation(
        aspect,
        lambda points, t: bent(points, base, tip, bends(t), sway.shear),
        lambda t: (1 - sway.shear) * bends(t[:, None]).sum(1),
    )


@lru_cache
def modes(load: float) -> tuple[np.ndarray, np.ndarray]:
    """A unit beam's angular frequencies, the lowest first, and each mode's bend at each joint, as columns."""
    levers = np.maximum(np.r_[JOINTS + 0.5 / LINKS, 1][:, None] - JOINTS, 0) / np.sqrt(SPRINGS)
    inertia, shapes = np.linalg.eigh(levers.T * np.r_[np.full(LINKS, 1 / LINKS), load] @ levers)
    return inertia[::-1] ** -0.5, shapes[:, ::-1] / np.sqrt(SPRINGS)[:, None]


def stiffness_for(period: float, load: float) -> float:
    return float((2 * np.pi / period / modes(load)[0][0]) ** 2)


def under_a_push(station: float) -> np.ndarray:
    """Each joint's share of the bend, for a push at this share of the length."""
    bends = np.maximum(max(station, 0.1) - JOINTS, 0) / SPRINGS
    return bends / bends.sum()


def bent(points: np.ndarray, base: complex, tip: complex, bends: np.ndarray, shear: float = 0.0) -> np.ndarray:
    """For each row of `bends`, the points as they ride on the nearest cross-section."""
    angles = np.cumsum(bends, axis=1)
    local = (points - base) / (tip - base)
    links = np.exp(1j * angles) / LINKS
    origin = np.zeros((len(bends), 1))
    joints = np.hstack([origin, np.cumsum(links, axis=1)])
    sections = np.hstack([origin, (angles[:, 1:] + angles[:, :-1]) / 2, angles[:, -1:]])
    station = np.clip(np.real(local), 0, 1)
    link = np.minimum(station * LINKS, LINKS - 1).astype(int)
    share = station * LINKS - link
    turn = (1 - shear) * (sections[:, link] * (1 - share) + sections[:, link + 1] * share)
    return base + (tip - base) * (joints[:, link] + links[:, link] * share + (local - station) * np.exp(1j * turn))


def fluttered(flutter: Flutter, aspect: float) -> Deformation:
    start, end = (to_point(point, aspect) for point in flutter.edge)
    wind = complex(*flutter.wind)
    along = np.exp(1j * np.angle(end - start))
    strength = float(np.tanh(abs(wind) / BREEZE))
    tempo = 0.55 + 0.6 * strength
    heading = np.exp(1j * np.angle(wind))

    def move(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        pin = np.clip(dot(along, points - start), 0, abs(end - start))
        arm = points - start - along * pin
        out = np.minimum(np.abs(arm) / flutter.reach, 1.5)
        across = dot(along, points - start) / flutter.reach
        risen = strength * progress(t, flutter.t, flutter.t + RISE)
        clock = 2 * np.pi * tempo * (t - flutter.t)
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


PHASES, CHURN = _random.uniform(0, 2 * np.pi, 7), _random.uniform(0.5, 1.6, 7) * (-1) ** np.arange(7)


class Stream:
    """A flow at some places, as x + iy in frame heights."""

    def __init__(self, flow: Flow, aspect: float, points: np.ndarray) -> None:
        self.flow = flow
        self.velocity = _velocity(flow, aspect, points)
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
        phase = t / self.cycle + 0.13 * lag * (1 - np.exp(-t / self.cycle))
        eddies = self.eddies(t)
        shifts = []
        for birth in (np.round(phase), np.floor(phase) + 0.5):
            # No two copies start from quite the same place, or the image would return with each.
            age = t / self.cycle - birth + 0.2 * np.sin(9.1 * birth**2)
            aside = 0.08j * np.sin(15.3 * birth**2)
            shifts.append(self.velocity * self.cycle * (drifting * age + swirling * aside) + swirling * eddies)
        return shifts, np.abs(2 * (phase % 1) - 1)


def streamed(flow: Flow, aspect: float) -> Deformation:
    """Where the stream takes objects, if they never left its region."""

    def move(points: np.ndarray, t: np.ndarray) -> np.ndarray:
        moved = points + np.zeros_like(t)
        for _ in range(steps := 16):
            moved = moved + _velocity(flow, aspect, moved) * t / steps
        return moved

    return Deformation(aspect, move)


def _velocity(flow: Flow, aspect: float, points: np.ndarray) -> np.ndarray:
    """Along the nearest stretches of its line."""
    line = np.array([to_point(point, aspect) for point in flow.stream])
    nearness = (distance_to_segment(points[..., None], line[:-1], line[1:]) + 0.03) ** -3
    heading = (nearness * np.diff(line)).sum(-1)
    return flow.speed * np.exp(1j * np.angle(heading))
