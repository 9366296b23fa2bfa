"""An object's measured trajectory beside its planned one, and the frames in which something is amiss."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from ...vision.tracking.tracker import WEAK
from .leeway import best_lags, driven_at, lags_up_to, most_lag, most_stray, share_of_leeway
from .tracked import LASTING, TrackedVideo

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
ALIKE = 45
"""The colour distance under which two objects may be taken for each other."""


@dataclass
class Trajectory:
    """Everything is in the video's pixels, with one row for each frame."""

    watched: TrackedVideo
    name: str
    places: np.ndarray
    control: "Trajectory | None" = None
    """What the same tracker makes of a rendering of the plan. Whatever goes wrong there is no fault of the video's."""

    @property
    def seen(self) -> np.ndarray:
        return self.watched.seen[self.name]

    @property
    def times(self) -> np.ndarray:
        return self.watched.times

    @cached_property
    def plan(self) -> np.ndarray:
        return self.watched.expected.state(self.name, self.times)

    @cached_property
    def in_view(self) -> np.ndarray:
        return self.watched.expected.in_view(self.name, self.times)

    @cached_property
    def due(self) -> np.ndarray:
        """Where it should be found: surely in view, and neither hidden nor blurred away."""
        return self.surely_in_view & (self.control.on_path if self.control else True)

    @cached_property
    def surely_in_view(self) -> np.ndarray:
        """Even if it is early or late."""
        moments = self.times + self.most_lag * np.array([[-1], [0], [1]])
        return np.logical_and.reduce(self.watched.expected.in_view(self.name, moments))

    @cached_property
    def driven(self) -> np.ndarray:
        expected = self.watched.expected
        return driven_at(expected.solution, self.name, self.times) & (not expected.strict)

    @cached_property
    def most_lag(self) -> float:
        expected = self.watched.expected
        return 0.0 if expected.strict else most_lag(expected.solution, self.name)

    @cached_property
    def stray(self) -> np.ndarray:
        """How far from its path it may be while it is driven."""
        expected = self.watched.expected
        radii = expected.look(self.name, 0).radius * self.plan[:, 2]
        return most_stray(share_of_leeway(expected.solution, self.name) * radii, self.travel, expected.extent[1])

    @cached_property
    def travel(self) -> float:
        """The extent of its planned path in the scene."""
        expected = self.watched.expected
        path = expected.solution.at(np.linspace(0, expected.solution.plan.seconds, 200))[self.name][:, :2]
        return float(np.linalg.norm(np.ptp(path, axis=0) * expected.extent))

    @cached_property
    def near(self) -> np.ndarray:
        return np.maximum(self.tight, self.stray * self.driven)

    @cached_property
    def exact(self) -> np.ndarray:
        """The limit with no leeway, which is less for a short move."""
        return np.where(self.driven, np.minimum(self.tight, self.stray), self.tight)

    @cached_property
    def tight(self) -> np.ndarray:
        expected = self.watched.expected
        radius = expected.look(self.name, 0).radius * np.fmax(self.plan[:, 2], self.seen["pose"][:, 2])
        # The middle of an object that changes its outline is no exact point.
        radii = np.where(self.seen["by_sam"], 2 * NEAR_RADII, NEAR_RADII)
        return np.clip(radii * radius, *np.multiply(NEAR_HEIGHTS, expected.extent[1])).clip(2)

    @cached_property
    def found(self) -> np.ndarray:
        """A stump at the edge of the frame does not say how far out the rest is. A clear sight of its middle does."""
        inside = ((self.places > 0) & (self.places < self.watched.expected.size)).all(1)
        stump = self.seen["cut_off"] & ~(inside & self.clear)
        return ~np.isnan(self.places[:, 0]) & (self.plan[:, 4] > 0) & (self.in_view | ~stump)

    def gaps(self, plan_times: np.ndarray, frames: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Its distance from where the plan has it at `plan_times`, which may have more axes in front."""
        planned = self.watched.expected.state(self.name, plan_times)
        places = self.places[frames]
        return np.hypot(planned[..., 0] - places[:, 0], planned[..., 1] - places[:, 1])

    @cached_property
    def clock(self) -> np.ndarray:
        """The moment of the plan that each frame shows it at."""
        lags = lags_up_to(self.most_lag)
        misfits = np.where(self.found, self.gaps(self.times - lags[:, None]) / np.minimum(self.near, self.stray), 0)
        return self.times - best_lags(misfits.T, lags, self.driven, self.watched.interval)

    @cached_property
    def error(self) -> np.ndarray:
        return self.gaps(self.clock + SLACK).min(0)

    @cached_property
    def on_path(self) -> np.ndarray:
        return self.found & (self.error <= self.near)

    @cached_property
    def placed(self) -> np.ndarray:
        """On its path without the leeway to stray, within which a weak match would often fall by chance."""
        return self.found & (self.error <= self.exact)

    @cached_property
    def far(self) -> np.ndarray:
        far = np.minimum(2 * self.tight, NEAR_HEIGHTS[1] * self.watched.expected.extent[1])
        return self.error > np.maximum(far, 1.5 * self.stray * self.driven)

    @property
    def shows_its_turn(self) -> bool:
        return self.watched.expected.look(self.name, 0).elongation > 1.8

    @cached_property
    def turn(self) -> np.ndarray:
        """Degrees between its long axis and the planned one."""
        planned = self.watched.expected.state(self.name, self.clock + SLACK)[..., 3]
        return abs((self.seen["pose"][:, 3] - planned + 90) % 180 - 90).min(0)

    @cached_property
    def growth(self) -> np.ndarray:
        return self.seen["pose"][:, 2] / self.watched.expected.state(self.name, self.clock)[:, 2]

    @cached_property
    def clear(self) -> np.ndarray:
        return self.seen["score"] >= max(WEAK, CLEAR * self.seen["score"].max())

    @cached_property
    def believed(self) -> np.ndarray:
        """Once an object has left, the template may settle on anything that is a little like it."""
        return self.on_path | (self.found & (self.clear | self.seen["by_sam"]))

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
        later = self.plan[self.times >= self.times[self.watched.still_from] + self.most_lag, :2]
        if len(later) and np.linalg.norm(np.ptp(later, axis=0)) > 2 * self.near.max() and self.found[-1]:
            return False
        return self.lasts(self.doubtful) and not self.lasts(self.shows("astray") & self.far & ~self.doubtful)

    @cached_property
    def _signs(self) -> dict[str, np.ndarray]:
        expected = self.watched.expected
        seen = self.seen
        # If it also looks right where the plan has it, the tracker may be the one that is wrong.
        sure = self.found & ~seen["also_as_planned"]
        rigid = sure & self.on_path & ~seen["cut_off"] & (len(expected.looks[self.name]) == 1)
        rigid &= expected.solution.plan.layer(self.name).warp is None
        bare = ~self.found & self.due & (seen["opacity_as_planned"] < 0.25)
        hidden = (self.plan[:, 4] == 0) & (
            expected.state(self.name, self.times - max(LASTING, self.most_lag))[:, 4] == 0
        )
        planned = expected.solution.at(self.times)[self.name]
        turns = np.ptp(planned[:, 3]) > ASKED_TURN
        grows = planned[:, 2].max() > ASKED_GROWTH * planned[:, 2].min()
        # On a background that moves by itself, such as waves, any shape may come and go.
        firm_ground = self.watched.blank | ~np.isnan(self.watched.drift)
        look = expected.look(self.name, 0)
        # Limbs move, and a stout object may show a side of other proportions, unless its turn was planned.
        keeps_shape = rigid & (look.solidity > 0.88) & (look.elongation > (1.8 if turns else 3))
        misfits = (seen["score"] < WEAK) | (abs(np.log(self.growth)) > 0.2)
        return {
            "astray": sure & ~self.on_path & (self.surely_in_view | self.believed),
            "ghost": self.found & (seen["opacity_at_start"] > np.where(firm_ground, 0.3, 0.7)),
            "double": ~np.isnan(seen["double"][:, 0]) & ~self._may_be_another() & firm_ground,
            # A frame of blur is no absence, however often it comes.
            "gone": bare & (np.convolve(bare, np.ones(3))[1:-1] >= 2),
            "lingers": hidden & ~np.isnan(seen["pose"][:, 0]),
            "turn": rigid & turns & (self.turn > MAX_TURN) & self.shows_its_turn,
            "size": rigid & grows & (abs(np.log(self.growth)) > math.log(MAX_GROWTH)),
            "altered": self.found & ((seen["foreign"] > RECOLOURED) | (keeps_shape & misfits)),
            "shape": keeps_shape & (abs(np.log(seen["stretch"])) > math.log(MAX_STRETCH)),
            "recoloured": seen["other_colours"] > RECOLOURED,
        }

    def shows(self, sign: str) -> np.ndarray:
        """The frames with this sign of a fault."""
        return self._signs[sign] & self.watched.recognised & ~(self.control._signs[sign] if self.control else np.False_)

    def lasts(self, frames: np.ndarray) -> bool:
        return self.watched.lasts(frames)

    def _may_be_another(self) -> np.ndarray:
        """The frames in which its seeming double lies where the plan has some other layer."""
        expected = self.watched.expected
        doubts = np.zeros(len(self.times), bool)
        for name in expected.looks.keys() - {self.name}:
            other = expected.state(name, self.times)
            reach = expected.look(name, 0).radius * other[:, 2] if expected.looks[name] else 0
            doubts |= np.linalg.norm(other[:, :2] - self.seen["double"], axis=1) < reach
        return doubts


def trajectories_of(watched: TrackedVideo, controls: dict[str, Trajectory] | None = None) -> dict[str, Trajectory]:
    """A camera that drifts is one fault, not one more for each object, so a trajectory may be right in the scene."""
    _sort_out_look_alikes(watched)
    tracks = {}
    for name, seen in watched.seen.items():
        if watched.expected.looks[name]:
            track = Trajectory(watched, name, seen["pose"][:, :2], (controls or {}).get(name))
            steadied = replace(track, places=seen["steady"])
            better = not track.on_path.all() and steadied.on_path.sum() > track.on_path.sum()
            tracks[name] = steadied if better else track
    return tracks


def _sort_out_look_alikes(watched: TrackedVideo) -> None:
    """Nothing in a video says which of two twins is which, so trade their names wherever that suits the plan."""
    expected = watched.expected
    looks = {name: expected.look(name, 0) for name in watched.seen if expected.looks[name]}
    planned = {name: expected.state(name, watched.times)[:, :2] for name in looks}
    twins = [
        (a, b)
        for a, b in combinations(looks, 2)
        if abs(np.median(looks[a].colours, 0) - np.median(looks[b].colours, 0)).sum() < ALIKE
        and abs(math.log(looks[a].radius / looks[b].radius)) < 0.25
    ]

    def misfit(track: str, plan: str) -> np.ndarray:
        gaps = np.linalg.norm(watched.seen[track]["pose"][:, :2] - planned[plan], axis=1) / looks[plan].radius
        return np.fmin(gaps, 1)

    for a, b in twins * 3:
        trade = misfit(a, b) + misfit(b, a) < misfit(a, a) + misfit(b, b) - 0.3
        for part in ("pose", "steady", "cut_off"):
            first = watched.seen[a][part]
            second = watched.seen[b][part]
            first[trade], second[trade] = second[trade], first[trade]
