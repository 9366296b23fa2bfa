"""How far a video may depart from its plan, in time and in place, and still show what was asked.

What is driven, such as a person, an animal, a vehicle or whatever a hand carries, chooses its own pace and pose. What
flies, rolls or has been struck has no such choice, and keeps to its law. An inert body on a driven path
lies between: something else sets its pace, but it has no pose to change and no will to stray.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from ...motion import Solution
from ...motion.curves import as_complex, distance_to_segment, dot
from ...motion.laws.primitives import LAWS
from ...motion.plan import Fitted

DRIVEN_LAG, FREE_LAG = (0.18, 1.0), (0.04, 0.15)
"""How early or late an object may be: as a share of the clip, and at most in seconds."""
DRIVEN_SLIP, FREE_SLIP = (-2.0, 1.0), (-0.15, 0.15)
"""Seconds of lag gained in a second. What is driven may stop, or go three times as fast, but never goes back."""
LAG_STEP = 1 / 240
LAG_COST = 0.3
"""Of the greatest lag, where a gap at the limit costs 1."""
STRAY_RADII, STRAY_TRAVEL, STRAY_HEIGHTS = 2.0, 0.4, (0.025, 0.25)
"""What is driven may stray by its own size, but by no more than this share of its travel or of the frame's height."""
INERT = {
    *("sports ball", "frisbee", "apple", "orange", "banana", "donut", "cake", "bottle", "cup", "wine glass", "bowl"),
    *("vase", "book", "clock", "cell phone", "mouse", "remote", "suitcase", "chair", "potted plant"),
}
"""The detector's labels for them. What is worn, ridden or wielded goes as its person does, and is left out."""
INERT_SHARE = 0.5
"""Of the leeway of what moves by itself."""
SHORT_MOVE = 0.75
"""Of a move that is hardly longer than the tracker's error, this share may be left undone."""


def driven_at(solution: Solution, name: str, times: np.ndarray) -> np.ndarray:
    """Whether something other than a law of physics moves the layer, at each time."""
    layer = solution.plan.layer(name)
    if not isinstance(motion := layer.motion, Fitted):
        return np.full(len(times), layer.warp is not None)
    laws = [LAWS[law] for law in motion.primitives]
    steered = np.array([not (law.passive or law.priors) for law in laws])
    segments = np.searchsorted([state.t for state in motion.states[1:]], times)
    return steered.take(segments, mode="clip") & (times < layer.free_from)


def most_lag(solution: Solution, name: str) -> float:
    """What is thrown or struck by something late is late too."""
    seconds = solution.plan.seconds
    causes = {name} | {hit.other for hit in solution.contacts if hit.name == name and hit.other}
    driven = [cause for cause in causes if driven_at(solution, cause, np.linspace(0, seconds, 50)).any()]
    lags = [share_of_leeway(solution, cause) * lag_for(DRIVEN_LAG, seconds) for cause in driven]
    return max(lags, default=lag_for(FREE_LAG, seconds))


def lag_for(limits: tuple[float, float], seconds: float) -> float:
    return min(limits[0] * seconds, limits[1])


def share_of_leeway(solution: Solution, name: str) -> float:
    return INERT_SHARE if solution.plan.layer(name).label in INERT else 1.0


def most_stray(radii: np.ndarray, travel: float, height: float) -> np.ndarray:
    least, most = np.multiply(STRAY_HEIGHTS, height)
    return np.clip(np.minimum(STRAY_RADII * radii, STRAY_TRAVEL * travel), least, most)


def lags_up_to(most: float) -> np.ndarray:
    steps = math.ceil(most / LAG_STEP)
    return LAG_STEP * np.arange(-steps, steps + 1)


def best_lags(misfits: np.ndarray, lags: np.ndarray, driven: np.ndarray, interval: float) -> np.ndarray:
    """Dynamic time warping. `misfits` has a row for each frame and a column for each lag, and is 1 at the limit."""
    costs = np.nan_to_num(misfits).clip(max=3) ** 2 + LAG_COST * (lags / max(lags[-1], LAG_STEP)) ** 2
    slips = np.where(driven[:, None], DRIVEN_SLIP, FREE_SLIP) * interval / LAG_STEP
    gains = np.ceil(abs(slips)).astype(int).tolist()
    for n in range(1, len(costs)):
        fewer, more = gains[n]
        window = np.ones((1, fewer + more + 1), np.uint8)
        costs[n] += cv2.erode(costs[None, n - 1], window, anchor=(more, 0))[0]
    chosen = [int(costs[-1].argmin())]
    for n in range(len(costs) - 1, 0, -1):
        fewer, more = gains[n]
        first = max(0, chosen[-1] - more)
        chosen.append(first + int(costs[n - 1, first : chosen[-1] + fewer + 1].argmin()))
    return lags[chosen[::-1]]


def bends_of(path: np.ndarray, least: float) -> Iterator[tuple[int, float, bool]]:
    """Douglas and Peucker's corners of a path: each one's index, how far it stands out, and whether it turns back."""
    points = as_complex(path)
    corners = [0, len(points) - 1]
    spans = [(0, len(points) - 1)]
    while spans:
        first, last = spans.pop()
        depths = distance_to_segment(points[first : last + 1], points[first], points[last])
        if depths.max() > least:
            corners.append(corner := first + int(depths.argmax()))
            spans += [(first, corner), (corner, last)]
    corners.sort()
    for n, corner in enumerate(corners[1:-1]):
        before, at, after = points[corners[n : n + 3]]
        yield corner, float(distance_to_segment(at, before, after)), bool(dot(at - before, after - at) < 0)
