"""A layer's planned motion: its segments fitted together, with one gravity and no jump in speed but at a contact."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise

import numpy as np

from .base import time_scaled
from .curves import as_rows, distances, dot, velocity
from .laws.fit import Fit, fit_law
from .laws.primitives import LAWS, Parameters
from .physics.colliders import collider_of
from .plan import Fitted, Layer, Plan, tempo_of
from .tracks import ROTATION, SOFTEST_IMPACT, Contact, Track, centres, interpolated

USUAL_GRAVITY = 2.0
"""In frame heights per second squared: a fall through the frame takes a second, slow enough to be seen."""
THROW_GRAVITY = 0.6
"""For a throw that hits something, as a share of the usual, so that drops and shards can be seen."""
SMALL_MOTION = 0.15
"""In frame heights. A bend is judged against at least this, or a mask's jitter would count as one."""
SHARP_TURN = np.radians(70)
GRAZING = np.radians(10)
SAMPLES = 400


@dataclass(frozen=True)
class Bend:
    """How far a layer's laws were bent to pass through its key states."""

    share: float
    """The largest correction, as a share of the motion's extent."""
    state: int
    """The index of the state that needed it."""
    lawful: tuple[float, float]
    """Where the law alone puts that state."""
    fault: str | None = None
    """Why no physical fit exists, and what would work."""


@dataclass(frozen=True)
class Planned:
    track: Track
    times: list[float]
    parameters: Parameters
    contacts: list[Contact]
    bend: Bend


def usual_gravity(plan: Plan) -> float:
    return USUAL_GRAVITY * tempo_of(plan) ** 2 if plan.scene.gravity is None else plan.scene.gravity


def fit_layers(plan: Plan) -> tuple[dict[str, Planned], float]:
    """The fitted layers and the scene's gravity. A fall of two states cannot tell gravity, so it takes the others'."""
    motions = {layer.name: layer.motion for layer in plan.layers if isinstance(layer.motion, Fitted)}
    given = plan.scene.gravity
    planned = {name: fit_layer(plan, plan.layer(name), given) for name in motions}
    found = {name: one.parameters["gravity"] for name, one in planned.items() if "gravity" in one.parameters}
    if given is not None or not found:
        return planned, usual_gravity(plan)
    best = max(found, key=lambda name: (len(motions[name].states), found[name]))
    for name in found:
        if name != best and len(motions[name].states) == 2:
            planned[name] = fit_layer(plan, plan.layer(name), found[best])
    return planned, found[best]


def fit_layer(plan: Plan, layer: Layer, gravity: float | None, approximate: bool = False) -> Planned:
    motion = layer.motion
    assert isinstance(motion, Fitted)
    rows = np.array([state.row() for state in motion.states])
    points = centres(rows, plan.aspect)
    held = ({} if gravity is None else {"gravity": gravity}) | motion.parameters
    keys = tuple(zip([state.t for state in motion.states], points.tolist(), strict=True))
    fits = _fits(tuple(motion.segments), keys, frozenset(held.items()), approximate)
    times = np.concatenate([fits[0].times[:1], *(fit.times[1:] for fit in fits)])
    stops = [*(fit.times[-1] for fit in fits[:-1]), (motion.until or np.inf) if fits[-1].goes_on else times[-1]]
    collider = collider_of(plan, layer)
    side = plan.scene.view == "side"
    radius = (collider.radius or np.inf) if side and layer.outline else np.inf

    def path(t: np.ndarray) -> np.ndarray:
        positions = np.full(len(t), points[0])
        for fit, stop in zip(fits, stops, strict=True):
            begun = t > fit.times[0]
            positions[begun] = fit.path(np.minimum(t[begun], stop))
        return positions

    def track(t: np.ndarray) -> np.ndarray:
        t = np.minimum(t, motion.until or np.inf)
        result = interpolated(t, times, rows)
        result[:, :2] = as_rows(path(t)) / (plan.aspect, 1)
        for fit, stop in zip(fits, stops, strict=True):
            during = np.clip(t, fit.times[0], stop)
            result[:, ROTATION] += fit.turn(during)
            if fit.primitive.spins:
                moved = fit.path(during) - fit.path(fit.times[:1])
                rolled = np.sign(np.real(moved)) * np.abs(moved) if _on_incline(fit) else np.real(moved)
                result[:, ROTATION] += np.degrees(rolled / radius)
        return result

    contacts = [
        Contact(t, layer.name, None, (0.0, -1.0), speed)
        for fit, stop in zip(fits, stops, strict=True)
        for t, speed in fit.impacts
        if t <= stop + 1e-2 and speed > SOFTEST_IMPACT
    ]
    may_hit = [fit for fit in fits if fit.primitive.passive and (fit.primitive.falls or fit.primitive.grounded)]
    for t in (t for fit in may_hit if not fit.impacts for t in fit.times[1:]):
        before = velocity(path, t, -1)
        after = velocity(path, t, 1)
        normal = np.exp(1j * np.angle(after - before)) if after or before.imag <= 0 or not side else -1j
        if abs(after - before) > 0.3 * abs(before) and (speed := -dot(normal, before)) > SOFTEST_IMPACT:
            contacts.append(Contact(float(t), layer.name, None, (normal.real, normal.imag), float(speed)))
    parameters = {name: value for fit in fits for name, value in fit.parameters.items()}
    bend = _bend(plan, layer, fits, points)
    return Planned(with_heading(plan, layer, track), times.tolist(), parameters, contacts, bend)


def _on_incline(fit: Fit) -> bool:
    """Whether it rolls along one straight line, which is then longer than its run across the image."""
    steps = np.diff(fit.path(fit.times))
    is_straight = np.abs(np.sin(np.angle(steps) - np.angle(steps[0]))).max() < 0.1
    return fit.primitive.grounded and abs(steps[0].real) > abs(steps[0].imag) and is_straight


@lru_cache(maxsize=256)
def _fits(
    names: tuple[str, ...],
    keys: tuple[tuple[float, complex], ...],
    given: frozenset[tuple[str, float]],
    approximate: bool,
) -> list[Fit]:
    """One fit for each run of segments with the same primitive. Planning solves the same layer many times over."""
    times, points = map(np.array, zip(*keys, strict=True))
    held = dict(given)
    runs = []
    first = 0
    for name, segments in groupby(names):
        runs.append((LAWS[name], slice(first, (first := first + len(list(segments))) + 1)))
    fits = [fit_law(law, times[run], points[run], held, approximate) for law, run in runs]
    if len(fits) == 1:
        return fits
    known = [fit for fit in fits if "gravity" in fit.parameters and len(fit.times) > 2]
    if known:
        held = {"gravity": max(known, key=lambda fit: len(fit.times)).parameters["gravity"]} | held
        fits = [fit_law(law, times[run], points[run], held, approximate) for law, run in runs]
    joints = [None, *(_joint(before, after) for before, after in pairwise(fits)), None]
    fits = [
        fit_law(law, fit.times, points[run], held, ends=ends)
        for (law, run), fit, ends in zip(runs, fits, pairwise(joints), strict=True)
    ]
    falling = [fit for fit in fits if "gravity" in fit.parameters]
    if len(falling) > 1 and "gravity" not in held:
        return _fits(names, keys, given | {("gravity", falling[0].parameters["gravity"])}, approximate)
    return fits


def _joint(before: Fit, after: Fit) -> complex | None:
    """The velocity that two runs share where they meet, or None if a contact there changes it."""
    t = after.times[0]
    arriving = velocity(before.path, t, -1)
    leaving = velocity(after.path, t, 1)
    if any(fit.primitive in (LAWS["hold"], LAWS["sampled"]) for fit in (before, after)):
        return None
    if before.primitive.falls:
        if arriving.imag > 0 and leaving.imag < 0.5 * arriving.imag:
            return None
        return arriving
    # A roll of two states ends at rest only for want of a sequel, so its direction is taken from a little earlier.
    heading = velocity(before.path, 0.9 * t + 0.1 * before.times[-2], -1)
    if abs(np.angle(leaving * np.conj(heading))) > SHARP_TURN and abs(leaving) > 0.1 * abs(heading):
        return None
    if after.primitive.falls:
        # Nothing changes its speed across the image in flight, so the landing point gives that much.
        steep = abs(heading.real) < 0.3 * abs(heading) or len(after.times) > 2
        if steep and before.primitive.passive and abs(np.angle(leaving * np.conj(heading))) > GRAZING:
            return None  # A roll would have to dip into its ground to leave at that angle.
        return leaving if steep or not heading else heading * leaving.real / heading.real
    return leaving if after.primitive.passive else arriving if before.primitive.passive else (arriving + leaving) / 2


def _bend(plan: Plan, layer: Layer, fits: list[Fit], points: np.ndarray) -> Bend:
    firsts = np.cumsum([0, *(len(fit.times) - 1 for fit in fits)])
    shares = [np.abs(fit.misses) / max(fit.extent, SMALL_MOTION) for fit in fits]
    worst = int(np.argmax([share.max() for share in shares]))
    within = int(shares[worst].argmax())
    state = int(firsts[worst] + within)
    lawful = points[state] - fits[worst].misses[within]
    faults = (f"{layer.name}'s state at {fit.times[fit.fault[0]]:.3g} s {fit.fault[1]}." for fit in fits if fit.fault)
    return Bend(float(shares[worst].max()), state, (lawful.real / plan.aspect, lawful.imag), next(faults, None))


def with_heading(plan: Plan, layer: Layer, track: Track) -> Track:
    """`track`, turned along the chord from its rear to its front, as a car is. So a corner is taken, not snapped to."""
    if not isinstance(layer.motion, Fitted) or layer.motion.facing is None:
        return track
    times = np.linspace(0, plan.seconds, SAMPLES)
    facing = np.radians(layer.motion.facing)
    positions = centres(track(times), plan.aspect)
    along = distances(positions)
    half = 0.6 * collider_of(plan, layer).reach
    # It is taken to have come from straight behind, so that it starts as it is in the photo.
    rear = np.interp(along - half, along, positions) + np.exp(1j * facing) * np.minimum(along - half, 0)
    front = np.interp(along + np.minimum(along, half), along, positions)
    turns = np.degrees(np.unwrap(np.angle((front - rear) * np.exp(-1j * facing)))).round(6)

    def turned(t: np.ndarray) -> np.ndarray:
        rows = track(t)
        rows[:, ROTATION] += np.interp(t, times, turns)
        return rows

    return turned


def stretched(plan: Plan, factor: float) -> Plan:
    """Taking `factor` times as long, with digits enough to give the same plan when it is scaled back."""
    return time_scaled(plan, factor, digits=12)


def with_known_gravity(plan: Plan) -> Plan:
    """The usual gravity follows the clip's length, so it must be written down before motions hurry within it."""
    if plan.scene.gravity is not None or any(layer.falls for layer in plan.layers):
        return plan
    return plan.with_scene(gravity=usual_gravity(plan))
