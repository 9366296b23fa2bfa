"""Fitting one primitive through key states.

The law's parameters are the likeliest given the states. What it still misses is spread between them as a smooth
correction, so that every state is hit; the size of that correction is how far the law was bent.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError
from ..curves import Curve, as_complex, as_rows, extent_of, gentle_slopes, slopes_of, spline, velocity
from .law import Keys, Primitive, Values
from .primitives import Parameters, check_parameters, primitive_named

POSITION_ERROR = 0.004
"""How far a measured state is expected to be from the law, as a share of the motion's extent."""
GUESS_ERROR = 0.05
"""The same for a first guess, whose parameters are coarse."""
TIME_ERROR = 0.3
"""How far an approximate time is expected to be out, as a share of its segment."""
SPEED_ERROR = 0.02
STARTS = 18
Ends = tuple[complex | None, complex | None]
"""The velocities that a motion must have at its first and last state, to meet its neighbours."""
NUDGE = 1e-6


@dataclass(frozen=True)
class Fit:
    primitive: Primitive
    times: np.ndarray
    """Of the key states: as given, or as solved if they were approximate."""
    path: Curve
    parameters: Parameters
    misses: np.ndarray
    """From where the law alone puts each state to where it is, as x + iy."""
    extent: float
    goes_on: bool
    """Whether the motion continues after the last state."""
    turn: Curve
    """Degrees clockwise since the first state."""
    impacts: list[tuple[float, float]]
    """The time and speed of each hit on the floor."""
    fault: tuple[int, str] | None

    @property
    def bend(self) -> float:
        """The largest correction to the law, as a share of the motion's extent."""
        return float(np.abs(self.misses).max() / self.extent)

    def at(self, times: ArrayLike) -> np.ndarray:
        """Positions at `times`, shaped (N, 2)."""
        return as_rows(self.path(np.atleast_1d(np.asarray(times, dtype=float))))


def fit(
    primitive: str,
    times: ArrayLike,
    positions: ArrayLike,
    parameters: Parameters | None = None,
    approximate: bool = False,
) -> Fit:
    """Fit a law of motion through (x, y) positions, with y down and the same unit on both axes.

    `parameters` are held and the others fitted. With `approximate`, so are the times between the first and the last.
    """
    try:
        t = np.asarray(times, dtype=float)
        points = np.asarray(positions, dtype=float)
    except (TypeError, ValueError):
        raise InputError("A fit needs a list of times and an (x, y) for each, all numbers.") from None
    if t.ndim != 1 or len(t) < 2 or points.shape != (len(t), 2):
        raise InputError(f"A fit needs two or more times and an (x, y) for each, not {t.shape} and {points.shape}.")
    if not (np.isfinite(points).all() and np.isfinite(t).all() and (np.diff(t) > 0).all()):
        raise InputError("A fit needs finite positions and increasing times.")
    check_parameters([primitive], parameters or {})
    result = fit_law(primitive_named(primitive), t, as_complex(points), parameters or {}, approximate)
    if result.fault:
        raise InputError(f"State {result.fault[0]} {result.fault[1]}.")
    return result


def fit_law(
    law: Primitive, t: np.ndarray, z: np.ndarray, held: Parameters, approximate: bool = False, ends: Ends = (None, None)
) -> Fit:
    span = t[-1] - t[0]
    extent = extent_of(z) or 1.0
    units = {name: extent**one.length * span**one.time for name, one in law.parameters.items()}
    own = {name: value / units[name] for name, value in held.items() if name in law.meanings}
    keys = Keys((t - t[0]) / span, (z - z[0]) / extent, own, approximate and len(t) > 2)
    first, last = (None if end is None else end * span / extent for end in ends)
    values, knots = _likeliest(law, keys, (first, last))
    keys = replace(keys, t=knots)

    def lawful(u: np.ndarray) -> np.ndarray:
        return law.position(u, values, keys)

    misses = keys.z - lawful(knots)
    slopes = (slopes_of if len(t) <= 3 else gentle_slopes)(knots, misses)
    if first is not None:
        slopes[0] = first - velocity(lawful, 0, 1)
    if last is not None:
        slopes[-1] = last - velocity(lawful, 1, -1)
    correction = spline(knots, misses, slopes)

    def clock(times: np.ndarray) -> np.ndarray:
        return np.maximum(times - t[0], 0) / span

    def turn(times: np.ndarray) -> np.ndarray:
        return np.degrees(law.turn(clock(times), values) - law.turn(np.zeros(1), values)) if law.turn else 0 * times

    hits = zip(*law.impacts(values), strict=True) if law.impacts else ()
    return Fit(
        primitive=law,
        times=t[0] + knots * span if keys.approximate else t,
        path=lambda times: z[0] + extent * (lawful(clock(times)) + correction(clock(times))),
        parameters={name: float(values[name] * units[name]) for name in law.meanings},
        misses=misses * extent,
        extent=extent,
        goes_on=bool(law.goes_on(values, velocity(lawful, 1, -1))),
        turn=turn,
        impacts=[(float(t[0] + when * span), float(speed * extent / span)) for when, speed in hits],
        fault=law.fault(values, float(np.abs(misses).max()), keys) if law.fault else None,
    )


def _likeliest(law: Primitive, keys: Keys, ends: Ends) -> tuple[Values, np.ndarray]:
    """The parameters, and the states' times."""
    names = [name for name in law.parameters if name not in keys.held]
    if law.priors is None or not names:
        return law.guesses(keys) | keys.held, keys.t
    # An approximate time is solved through the logarithm of its segment's length, which keeps the order.
    segments = len(keys.t) - 1 if keys.approximate else 0
    low = np.array([law.parameters[name].low for name in names] + [-3] * segments)
    high = np.array([law.parameters[name].high for name in names] + [3] * segments)

    def unpacked(rows: np.ndarray) -> tuple[Values, np.ndarray]:
        values = {name: rows[:, n, None] for n, name in enumerate(names)} | keys.held
        if not segments:
            return values, keys.t[None]
        ends = np.cumsum(np.diff(keys.t) * np.exp(rows[:, len(names) :]), axis=1)
        return values, np.pad(ends / ends[:, -1:], [(0, 0), (1, 0)])

    def residuals(rows: np.ndarray, position_error: float = POSITION_ERROR) -> np.ndarray:
        values, t = unpacked(rows)
        misses: list[np.ndarray] = [(law.position(t, values, keys) - keys.z) / position_error]
        for instant, end in zip(np.array([[0, 1e-3], [1 - 1e-3, 1]]), ends, strict=True):
            if end is not None:
                miss = np.diff(law.position(instant, values, keys)) / 1e-3 - end
                misses.append(miss / (SPEED_ERROR * position_error / POSITION_ERROR))
        parts = [part for miss in misses for part in (np.real(miss), np.imag(miss))]
        parts += [*law.priors(values, t, keys), rows[:, len(names) :] / TIME_ERROR]  # pyright: ignore[reportOptionalCall]
        columns = [part + np.zeros((len(rows), 1)) for part in parts]
        return np.clip(np.nan_to_num(np.concatenate(columns, axis=1), nan=1e6), -1e6, 1e6)

    def starts(t: np.ndarray) -> np.ndarray:
        """The best of the law's guesses for states at these times."""
        guesses = law.guesses(replace(keys, t=t))
        shifts = np.log(np.diff(t) / np.diff(keys.t))[:segments]
        columns = np.broadcast_arrays(*(guesses[name] for name in names), *shifts)
        grid = np.clip(np.stack(columns, axis=-1).reshape(-1, len(low)), low, high)
        costs = (residuals(grid, GUESS_ERROR) ** 2).sum(axis=1)
        return grid[np.argsort(costs, kind="stable")[: STARTS // len(timings)]]

    timings = [keys.t, *(law.timings(keys) if segments else [])]
    with np.errstate(all="ignore"):
        values, t = unpacked(minimised(residuals, np.concatenate([starts(t) for t in timings]), low, high)[None])
    return {name: float(np.squeeze(value)) for name, value in values.items()}, t[0]


def minimised(
    residuals: Callable[[np.ndarray], np.ndarray],
    starts: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    steps: int = 40,
) -> np.ndarray:
    """The point within bounds with the least sum of squares. `residuals` maps rows of points to rows of residuals."""
    points = np.clip(starts, low, high)
    size = starts.shape[1]
    errors = residuals(points)
    damping = np.full(len(starts), 1e-3)
    idle = 0
    for step in range(steps):
        cost = (errors**2).sum(axis=1)
        if step in (6, 14):
            keep = np.argsort(cost, kind="stable")[: max(len(cost) // 3, 2)]
            points = points[keep]
            errors = errors[keep]
            damping = damping[keep]
            cost = cost[keep]
        nudges = NUDGE * np.maximum(np.abs(points), 1) * np.where(points >= high - NUDGE, -1, 1)
        nudged = residuals((points[:, None] + nudges[:, None] * np.eye(size)).reshape(-1, size))
        slopes = (nudged.reshape(len(points), size, -1) - errors[:, None]) / nudges[..., None]
        uphill = (slopes * errors[:, None]).sum(axis=2)
        free = ~((points <= low) & (uphill > 0) | (points >= high) & (uphill < 0))
        slopes *= free[..., None]
        normal = slopes @ slopes.swapaxes(1, 2)
        scale = (np.einsum("kii->ki", normal) + 1)[:, None] * np.eye(size)
        # Three dampings are tried at once, which saves the steps that one wrong choice would waste.
        dampings = damping[:, None] * [0.03, 1, 30]
        systems = normal[:, None] + dampings[..., None, None] * scale[:, None]
        moves = np.linalg.solve(systems, (uphill * free)[:, None, :, None])[..., 0]
        tried = np.clip(points[:, None] - moves, low, high)
        results = residuals(tried.reshape(-1, size)).reshape(len(points), 3, -1)
        costs = (results**2).sum(axis=2)
        best = np.arange(len(points)), costs.argmin(axis=1)
        better = costs[best] < cost
        points[better] = tried[best][better]
        errors[better] = results[best][better]
        damping = np.clip(np.where(better, dampings[best], damping * 1e3), 1e-10, 1e10)
        idle = idle + 1 if (cost - costs[best] < 1e-4 * cost + 1e-8).all() else 0
        if idle == 2:
            break
    return points[(errors**2).sum(axis=1).argmin()]
