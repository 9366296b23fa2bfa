"""The warp that takes a gripped point of a held object where it is pulled. Places are x + iy, in frame heights."""

import math
from dataclasses import dataclass, field

import numpy as np

from ...errors import InputError
from ..anchored import Axis, Flow, Flutter, Hinge, Spin, Sway, Swing
from ..base import Pair
from ..curves import distances, simplified
from ..projection import Projection
from .bending import JOINTS, LINKS, bent, stiffness_for, under_a_push
from .deformation import fractions, mean_rate_of, opened, squeezed, swing_angles, to_point

WAIT = 0.15
"""Seconds for which the photo is seen before a push."""
PLUMB = 12
"""Degrees. An object that seems to hang less askew than this is at rest, and heavier on one side than it looks."""
STRAIN = 0.2
"""The most by which bending should stretch a leaf."""
RUN_DOWN = 0.3
"""The share of its time in which a spin that has an end slows to rest."""
SLIGHTEST = 0.5
"""Degrees."""


@dataclass(frozen=True)
class Drag:
    path: np.ndarray
    """From the gripped point on."""
    aspect: float
    seconds: float
    during: Pair | None = None
    values: dict[str, float] = field(default_factory=dict)
    """Those that were given, by name."""
    pace: float = 1.0
    """It hurries whatever is not timed or given."""

    @property
    def grip(self) -> complex:
        return complex(self.path[0])

    @property
    def head(self) -> complex:
        return complex(self.path[-1])

    @property
    def velocity(self) -> complex:
        """Its way is covered in a second, unless it is timed."""
        return (self.head - self.grip) / self.duration

    @property
    def duration(self) -> float:
        return self.during[1] - self.during[0] if self.during else 1 / self.pace


def hinge_for(drag: Drag, pivot: complex, axis: Axis | None, lens: Projection) -> Hinge:
    """Without an `axis`, the one about which the grip comes nearest to the head."""
    during = drag.during or (WAIT, round(max(min(0.6 / drag.pace, 1) * drag.seconds, 2 * WAIT), 3))
    at = fractions(pivot, drag.aspect)
    if "turn" in drag.values:
        return Hinge(pivot=at, axis=axis or "view", turn=drag.values["turn"], during=during)
    arms = drag.path - pivot
    flat = Hinge(pivot=at, turn=round(_swept(arms), 2), during=during)
    # A hand draws an arc as a straight arrow, so the plain turn gets some leeway.
    fits = [(abs(abs(arms[-1]) - abs(arms[0])) - 0.2 * abs(drag.head - drag.grip), flat)]
    turns = np.arange(-170, 171)
    for other in ("upright", "level"):
        facing = Hinge(pivot=at, axis=other, turn=0, during=during)
        misses = np.abs(opened(drag.path[:1], facing, np.radians(turns), lens) - drag.head)
        fits.append((misses.min(), facing.replace(turn=float(turns[misses.argmin()]))))
        shutting = [facing.replace(ajar=float(ajar), turn=-float(ajar)) for ajar in range(-75, 76, 3)]
        fits += [
            (abs(opened(drag.path[:1], one, np.radians([one.turn]), lens)[0] - drag.head) + 0.01, one)
            for one in shutting
        ]
    _, hinge = min((fit for fit in fits if axis in (None, fit[1].axis)), key=lambda fit: fit[0])
    _must_turn(hinge.turn)
    return hinge


def angles_along(hinge: Hinge, path: np.ndarray, lens: Projection) -> np.ndarray:
    """The degrees that bring the first point of a path nearest to each."""
    if hinge.axis == "view":
        return np.r_[0, _sweeps(path - to_point(hinge.pivot, lens.aspect)).cumsum()]
    # Toward the viewer and away look much alike, so it keeps to its side.
    turns = np.sign(hinge.turn) * np.arange(171)
    return turns[np.abs(opened(path[:1], hinge, np.radians(turns), lens) - path[:, None]).argmin(axis=1)]


def swing_for(drag: Drag, pivot: complex, centre: complex) -> Swing:
    """It is pushed just hard enough to turn back at the head, or merely let go if that takes it far enough."""
    lean = float(np.angle((centre - pivot) / 1j, deg=True))
    turn = _turn_to_the_head(drag, pivot)
    _must_turn(turn)
    lean = lean * (abs(lean) > PLUMB)
    # It turns back a quarter of a period after the push.
    usual = 4 * drag.duration if drag.during else min(max(3.0 * math.sqrt(abs(centre - pivot)), 1.0), 2.4) / drag.pace
    period = drag.values.get("period", usual)
    swing = Swing(
        pivot=fractions(pivot, drag.aspect),
        lean=round(lean, 2) + 0.0,
        t=drag.during[0] if drag.during else WAIT,
        period=round(period, 3),
        damping=drag.values.get("damping", 0.25),
    )
    low = 0.0
    high = 720 / period
    for _ in range(14):
        swing.push = round(math.copysign((low + high) / 2, turn), 2)
        reached = (np.sign(turn) * (np.degrees(swing_angles(swing, period)[1]) - lean)).max()
        low, high = (abs(swing.push), high) if reached < abs(turn) else (low, abs(swing.push))
    return swing


def spin_for(drag: Drag, pivot: complex, radius: float, tilt: float, long_axis: float, stops: bool) -> Spin:
    """A `turn` is made over the whole clip. One that `stops` runs down, unless that is ruled out."""
    ease_in = drag.values.get("ease_in", 0)
    ease_out = drag.values.get("ease_out", RUN_DOWN * stops)
    arms = squeezed(drag.path - pivot, 1 / tilt, long_axis)
    if abs(arms[0]) < 0.15 * radius:  # From the hub, it is as if drawn over the top.
        rate = math.copysign(math.degrees(abs(drag.velocity) / radius), drag.velocity.real)
    elif len(arms) == 2:
        rate = math.degrees(((arms[1] - arms[0]) / arms[0]).imag) / drag.duration
    else:
        sweeps = _sweeps(arms)
        if np.abs(sweeps).sum() > 2 * abs(sweeps.sum()):
            raise InputError("spin turns one way, so its arrow cannot turn back. hinge can")
        rate = sweeps.sum() / drag.duration
    if "turn" in drag.values:
        rate = drag.values["turn"] / drag.seconds / mean_rate_of(ease_in, ease_out)
    rate = drag.values.get("rate", rate)
    _must_turn(rate)
    rate = min(max(round(rate, 2), -7200), 7200)
    start = drag.during[0] if drag.during else 0.0
    return Spin(
        pivot=fractions(pivot, drag.aspect),
        rate=rate,
        t=start,
        tilt=round(tilt, 3),
        long_axis=round(long_axis, 1),
        ease_in=ease_in,
        ease_out=ease_out,
    )


def bending_strain(grip: complex, pivot: complex, tip: complex, positions: np.ndarray) -> float:
    """How much a radian of bend stretches an object that covers these positions, where that is nearly the most."""
    shape = under_a_push(((grip - pivot) / (tip - pivot)).real)
    local = (positions - pivot) / (tip - pivot)
    return float(np.quantile(np.abs(np.imag(local)) * np.interp(np.real(local), JOINTS, shape * LINKS, 0, 0), 0.99))


def sway_for(drag: Drag, pivot: complex, tip: complex, strain: float, load: float = 0, stays: float = 0) -> Sway:
    turns = np.arange(-100, 100.1, 0.25)
    shape = under_a_push(((drag.grip - pivot) / (tip - pivot)).real)
    let_go = not stays
    bend = 0.0
    shear = 0.0
    for _ in range(3):
        shear = round(1 - STRAIN / max(strain * math.radians(abs(bend)), STRAIN), 2)
        reached = bent(drag.path[:1], pivot, tip, np.radians(turns)[:, None] * shape, shear)[:, 0]
        bend = drag.values.get("turn", float(turns[np.abs(reached - drag.head).argmin()]))
    _must_turn(bend)
    period = drag.values.get("period", min(max(1.8 * math.sqrt(abs(drag.grip - pivot)), 0.9), 1.7) / drag.pace)
    pushing = min(0.45 * period, 0.3 * drag.seconds) if let_go else 0.6 * drag.seconds
    return Sway(
        pivot=fractions(pivot, drag.aspect),
        tip=fractions(tip, drag.aspect),
        grip=fractions(drag.grip, drag.aspect),
        bend=min(max(bend, -120), 120),
        during=drag.during or (WAIT, round(WAIT + pushing, 3)),
        let_go=let_go,
        shear=shear,
        stiffness=round(stiffness_for(period, load := round(load, 2)), 5),
        load=load,
        damping=drag.values.get("damping", 0.55),
    )


def flutter_for(drag: Drag, start: complex, end: complex, reach: float) -> Flutter:
    wind = np.exp(1j * np.angle(drag.velocity)) * drag.values.get("speed", abs(drag.velocity))
    return Flutter(
        edge=(fractions(start, drag.aspect), fractions(end, drag.aspect)),
        reach=round(reach, 4),
        wind=fractions(wind, 1),
        t=drag.during[0] if drag.during else 0.0,
    )


def flow_for(drag: Drag, size: float, softness: float) -> Flow:
    """`size` is its region's. Smoke is slow, so an arrow that is not timed is covered in two seconds."""
    length = float(distances(drag.path)[-1])
    speed = drag.values.get("speed", length / drag.duration / (1 if drag.during else 2))
    return Flow(
        stream=[fractions(z, drag.aspect) for z in simplified(drag.path, 0.02 * length)],
        speed=min(max(round(float(speed), 4), 0.01), 5),
        swirl=drag.values.get("swirl", round(softness * min(0.15 * size, 0.03), 4)),
        t=drag.during[0] if drag.during else 0.0,
    )


def _turn_to_the_head(drag: Drag, pivot: complex) -> float:
    """A level arrow says how far aside it swings, and not that it stays level."""
    if "turn" in drag.values:
        return drag.values["turn"]
    arm = drag.grip - pivot
    step = drag.head - drag.grip
    aside = (step / arm).imag if arm else 0.0
    return math.degrees(math.asin(aside)) if abs(aside) < 0.5 and len(drag.path) == 2 else _swept(drag.path - pivot)


def _swept(arms: np.ndarray) -> float:
    return float(_sweeps(arms).sum())


def _sweeps(arms: np.ndarray) -> np.ndarray:
    return np.angle(arms[1:] * np.conj(arms[:-1]), deg=True)


def _must_turn(degrees: float) -> None:
    if abs(degrees) < SLIGHTEST:
        raise InputError("it is pulled straight toward or away from where it is held. Pull it aside, or give its pivot")
