"""Levenberg-Marquardt from many starts at once. SciPy's takes longer to import than a plan takes to solve."""

from collections.abc import Callable

import numpy as np

NUDGE = 1e-6


def minimised(
    residuals: Callable[[np.ndarray], np.ndarray],
    starts: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    steps: int = 40,
) -> np.ndarray:
    """The point within bounds with the least sum of squares. `residuals` maps rows of points to rows of residuals."""
    points, size = np.clip(starts, low, high), starts.shape[1]
    errors, damping, idle = residuals(points), np.full(len(starts), 1e-3), 0
    for step in range(steps):
        cost = (errors**2).sum(axis=1)
        if step in (6, 14):
            keep = np.argsort(cost, kind="stable")[: max(len(cost) // 3, 2)]
            points, errors, damping, cost = points[keep], errors[keep], damping[keep], cost[keep]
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
        points[better], errors[better] = tried[best][better], results[best][better]
        damping = np.clip(np.where(better, dampings[best], damping * 1e3), 1e-10, 1e10)
        idle = idle + 1 if (cost - costs[best] < 1e-4 * cost + 1e-8).all() else 0
        if idle == 2:
            break
    return points[(errors**2).sum(axis=1).argmin()]
