"""An object's measured trajectory beside its planned one, and the frames in which something is amiss.

What is driven, such as a person, an animal, a vehicle or whatever a hand carries, chooses its own pace and pose, and
has leeway in time and in position. What flies, rolls or has been struck keeps to its law. An inert body on a driven
path lies between: something else sets its pace, but it has no pose to change and no will to stray.
"""

import math
from functools import cached_property
from itertools import combinations

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ...motion import Solution
from ...motion.laws.primitives import LAWS
from ...motion.plan import Fitted
from ...vision.tracking.tracker import WEAK
from .tracked import LASTING, TrackedVideo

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
NEAR_RADII, NEAR_HEIGHTS = 0.6, (0.025, 0.07)
"""An object is on its path within this many radii, but no less or more than these shares of the frame's height."""
SLACK = np.linspace(-0.06, 0.06, 13)[:, None]
"""Seconds early or late that nobody would see."""
MAX_TURN, MAX_GROWTH, MAX_STRETCH = 35, 1.6, 2.0
ASKED_TURN, ASKED_GROWTH = 15, 1.1
"""A plan that turns or scales an object by less than this says nothing of its turn or size."""
CLEAR = 0.8
"""The share of its best score from which the template is believed without a second look."""
RECOLOURED = 0.5
"""The share of an object that must have other colours."""
ELONGATED = 1.8
"""From this ratio of length to width, an object shows its turn."""
ALIKE = 45
"""The colour distance under which two objects may be taken for each other."""


class Trajectory:
    """Everything is in the video's pixels, with one row for each frame."""

    def __init__(self, tracked: TrackedVideo, name: str, positions: np.ndarray, control: "Trajectory | None") -> None:
        """`control` is the track of a rendering of the plan. Whatever goes wrong there is no fault of the video's."""
        self.tracked = tracked
        self.name = name
        self.positions = positions
        self.control = control
        self.expected = expected = tracked.expected
        self.times = times = tracked.times
        self.seen = seen = tracked.seen[name]
        self.height = height = expected.extent[1]
        self.look = expected.look(name, 0)
        self.plan = expected.state(name, times)
        solution = expected.solution

        self.driven = _driven_at(solution, name, times) & (not expected.strict)
        self.most_lag = 0.0 if expected.strict else _most_lag(solution, name)
        path = solution.at(np.linspace(0, solution.plan.seconds, 200))[name][:, :2]
        self.travel = extent_of(path * expected.extent)
        # The middle of an object that changes its outline is no exact point.
        radii = np.where(seen["by_sam"], 2, 1) * self.look.radius * np.fmax(self.plan[:, 2], seen["pose"][:, 2])
        self.tight = np.clip(NEAR_RADII * radii, *np.multiply(NEAR_HEIGHTS, height)).clip(2)
        stray = STRAY_RADII * _share_of_leeway(solution, name) * self.look.radius * self.plan[:, 2]
        self.stray = np.minimum(stray, STRAY_TRAVEL * self.travel).clip(*np.multiply(STRAY_HEIGHTS, height))
        self.near = np.maximum(self.tight, self.stray * self.driven)
        self.exact = np.where(self.driven, np.minimum(self.tight, self.stray), self.tight)
        """The limit with no leeway, which is less for a short move."""

        self.in_view = expected.in_view(name, times)
        self.surely_in_view = expected.in_view(name, times + self.most_lag * np.array([[-1], [0], [1]])).all(0)
        self.due = self.surely_in_view & (control.on_path if control else True)
        """Where it should be found: in view even if early or late, and neither hidden nor blurred away."""
        self.clear = seen["score"] >= max(WEAK, CLEAR * seen["score"].max())
        # A stump at the edge of the frame does not say how far out the rest is. A clear sight of its middle does.
        stump = seen["cut_off"] & ~(self.clear & ((positions > 0) & (positions < expected.size)).all(1))
        self.found = ~np.isnan(positions[:, 0]) & (self.plan[:, 4] > 0) & (self.in_view | ~stump)

        lags = lags_up_to(self.most_lag)
        misfits = np.where(self.found, self.gaps(times - lags[:, None]) / np.minimum(self.near, self.stray), 0)
        self.clock = times - best_lags(misfits.T, lags, self.driven, tracked.interval)
        """The moment of the plan that each frame shows it at."""
        self.error = self.gaps(self.clock + SLACK).min(0)
        self.on_path = self.found & (self.error <= self.near)
        self.placed = self.found & (self.error <= self.exact)
        """On its path without the leeway to stray, within which a weak match would often fall by chance."""
        self.believed = self.on_path | (self.found & (self.clear | seen["by_sam"]))
        """Once an object has left, the template may settle on anything that is a little like it."""
        far = np.minimum(2 * self.tight, NEAR_HEIGHTS[1] * height)
        self.far = self.error > np.maximum(far, 1.5 * self.stray * self.driven)
        planned_turn = expected.state(name, self.clock + SLACK)[..., 3]
        self.turn = abs(axis_angle(seen["pose"][:, 3] - planned_turn)).min(0)
        self.growth = seen["pose"][:, 2] / expected.state(name, self.clock)[:, 2]

    def gaps(self, plan_times: np.ndarray, frames: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Its distance from where the plan has it at `plan_times`, which may have more axes in front."""
        offsets = self.expected.state(self.name, plan_times)[..., :2] - self.positions[frames]
        return np.hypot(offsets[..., 0], offsets[..., 1])

    @cached_property
    def doubtful(self) -> np.ndarray:
        """The frames in which the template has lost it, finds it changed, or would fault it on a weak match."""
        posed = self.shows("turn") | self.shows("size") | self.shows("altered")
        unclear = ~self.clear | self.seen["also_as_planned"]
        return posed | (unclear & ~self.placed & (self.in_view | self.found))

    @cached_property
    def in_doubt(self) -> bool:
        """Whether the doubtful frames matter, which they do not if the clear ones have it far from its path.

        Nor do they if the image stands still while the plan has far to go.
        """
        later = self.plan[self.times >= self.times[self.tracked.still_from] + self.most_lag, :2]
        if extent_of(later) > 2 * self.near.max() and self.found[-1]:
            return False
        clearly_far = self.shows("astray") & self.far & ~self.doubtful
        return self.tracked.lasts(self.doubtful) and not self.tracked.lasts(clearly_far)

    @cached_property
    def _signs(self) -> dict[str, np.ndarray]:
        expected = self.expected
        seen = self.seen
        # If it also looks right where the plan has it, the tracker may be the one that is wrong.
        sure = self.found & ~seen["also_as_planned"]
        rigid = sure & self.on_path & ~seen["cut_off"] & (len(expected.looks[self.name]) == 1)
        rigid &= expected.solution.plan.layer(self.name).warp is None
        bare = ~self.found & self.due & (seen["opacity_as_planned"] < 0.25)
        earlier = expected.state(self.name, self.times - max(LASTING, self.most_lag))
        planned = expected.solution.at(self.times)[self.name]
        turns = np.ptp(planned[:, 3]) > ASKED_TURN
        grows = planned[:, 2].max() > ASKED_GROWTH * planned[:, 2].min()
        # On a background that moves by itself, such as waves, any shape may come and go.
        firm_ground = self.tracked.blank | ~np.isnan(self.tracked.drift)
        # Limbs move, and a stout object may show a side of other proportions, unless its turn was planned.
        keeps_shape = rigid & (self.look.solidity > 0.88) & (self.look.elongation > (ELONGATED if turns else 3))
        misfits = (seen["score"] < WEAK) | (abs(np.log(self.growth)) > 0.2)
        return {
            "astray": sure & ~self.on_path & (self.surely_in_view | self.believed),
            "ghost": self.found & (seen["opacity_at_start"] > np.where(firm_ground, 0.3, 0.7)),
            "double": ~np.isnan(seen["double"][:, 0]) & ~self._may_be_another() & firm_ground,
            # A frame of blur is no absence, however often it comes.
            "vanished": bare & (np.convolve(bare, np.ones(3))[1:-1] >= 2),
            "lingers": (self.plan[:, 4] == 0) & (earlier[:, 4] == 0) & ~np.isnan(seen["pose"][:, 0]),
            "turn": rigid & turns & (self.turn > MAX_TURN) & (self.look.elongation > ELONGATED),
            "size": rigid & grows & (abs(np.log(self.growth)) > math.log(MAX_GROWTH)),
            "altered": self.found & ((seen["foreign"] > RECOLOURED) | (keeps_shape & misfits)),
            "shape": keeps_shape & (abs(np.log(seen["stretch"])) > math.log(MAX_STRETCH)),
            "recoloured": seen["other_colours"] > RECOLOURED,
        }

    def shows(self, sign: str) -> np.ndarray:
        """The frames with this sign of a fault."""
        return self._signs[sign] & self.tracked.recognised & ~(self.control._signs[sign] if self.control else np.False_)

    def _may_be_another(self) -> np.ndarray:
        """The frames in which its seeming double lies where the plan has some other layer."""
        doubts = np.zeros(len(self.times), bool)
        for name in self.expected.trackable.keys() - {self.name}:
            other = self.expected.state(name, self.times)
            reach = self.expected.look(name, 0).radius * other[:, 2]
            doubts |= np.linalg.norm(other[:, :2] - self.seen["double"], axis=1) < reach
        return doubts


def trajectories_of(tracked: TrackedVideo, controls: dict[str, Trajectory] | None = None) -> dict[str, Trajectory]:
    """A camera that drifts is one fault, not one more for each object, so a trajectory may be right in the scene."""
    _resolve_identity_swaps(tracked)
    undone = np.linalg.inv(tracked.cameras)[:, :2]
    tracks = {}
    for name in tracked.expected.trackable:
        in_frame = tracked.seen[name]["pose"][:, :2]
        in_scene = np.einsum("nij,nj->ni", undone[..., :2], in_frame) + undone[..., 2]
        both = (Trajectory(tracked, name, positions, (controls or {}).get(name)) for positions in (in_frame, in_scene))
        tracks[name] = max(both, key=lambda track: track.on_path.sum())
    return tracks


def _resolve_identity_swaps(tracked: TrackedVideo) -> None:
    """Nothing in a video says which of two twins is which, so trade their names wherever that suits the plan."""
    expected = tracked.expected
    looks = {name: expected.look(name, 0) for name in expected.trackable}
    planned = {name: expected.state(name, tracked.times)[:, :2] for name in looks}
    twins = [
        (a, b)
        for a, b in combinations(looks, 2)
        if abs(np.median(looks[a].colours, 0) - np.median(looks[b].colours, 0)).sum() < ALIKE
        and abs(math.log(looks[a].radius / looks[b].radius)) < 0.25
    ]

    def misfit(track: str, plan: str) -> np.ndarray:
        gaps = np.linalg.norm(tracked.seen[track]["pose"][:, :2] - planned[plan], axis=1) / looks[plan].radius
        return np.fmin(gaps, 1)

    for a, b in twins * 3:
        trade = misfit(a, b) + misfit(b, a) < misfit(a, a) + misfit(b, b) - 0.3
        for part in ("pose", "cut_off"):
            first = tracked.seen[a][part]
            second = tracked.seen[b][part]
            first[trade], second[trade] = second[trade], first[trade]


def extent_of(points: np.ndarray) -> float:
    """The diagonal of their bounding box."""
    return float(np.linalg.norm(np.ptp(points, axis=0))) if len(points) else 0.0


def axis_angle(degrees: ArrayLike) -> np.ndarray:
    """From -90 to 90, since an axis is the same end for end."""
    return np.add(degrees, 90) % 180 - 90


def _driven_at(solution: Solution, name: str, times: np.ndarray) -> np.ndarray:
    """Whether something other than a law of physics moves the layer, at each time."""
    layer = solution.plan.layer(name)
    if not isinstance(motion := layer.motion, Fitted):
        return np.full(len(times), layer.warp is not None)
    steered = np.array([not (LAWS[law].passive or LAWS[law].priors) for law in motion.primitives])
    segments = np.searchsorted([state.t for state in motion.states[1:]], times)
    return steered.take(segments, mode="clip") & (times < layer.free_from)


def _most_lag(solution: Solution, name: str) -> float:
    """What is thrown or struck by something late is late too."""
    seconds = solution.plan.seconds
    causes = {name} | {hit.other for hit in solution.contacts if hit.name == name and hit.other}
    driven = [cause for cause in causes if _driven_at(solution, cause, np.linspace(0, seconds, 50)).any()]
    lags = [_share_of_leeway(solution, cause) * lag_for(DRIVEN_LAG, seconds) for cause in driven]
    return max(lags, default=lag_for(FREE_LAG, seconds))


def lag_for(limits: tuple[float, float], seconds: float) -> float:
    return min(limits[0] * seconds, limits[1])


def _share_of_leeway(solution: Solution, name: str) -> float:
    return INERT_SHARE if solution.plan.layer(name).label in INERT else 1.0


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
