"""The terms in which a scenario says what must happen. Each rule answers whether it held, and what was seen.

Objects are followed by their colours alone, with none of the product's plans or its tracker, so all methods are
treated alike.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from ...tools.render.video import read_video
from ...tools.vision.images import middle_box, resized, size_of
from ...tools.vision.masks import Point
from ...tools.workspace.verdict import Check
from ..scenes import DrawnScene

HUE_TOLERANCE = np.cos(np.radians(9))
"""Shade changes the length of an RGB vector, and leaves its direction."""
DARKEST = 0.3
SMALLEST_PART = 0.2
"""Of an object's first area. A smaller patch is neither the object nor a copy of it."""
Answer = tuple[Any, str]
Axis = Literal["x", "y"]
NOISE = 4
"""Pixels. An object that has moved less has not moved."""
ROLES = "thing", "other", "after"
"""The arguments of a rule that name an object. It is given that object's trajectory."""


@dataclass(frozen=True)
class Trajectory:
    name: str
    times: np.ndarray
    points: np.ndarray
    """The centre in each frame, in pixels of the scenario's image; NaN where the object is not seen."""
    copies: np.ndarray
    """Whether each frame shows it twice."""
    radius: float

    @property
    def start(self) -> int | None:
        """The frame in which it first moves."""
        moved = _from_start(self.points) > NOISE
        return int(moved.argmax()) if moved.any() else None

    def along(self, axis: Axis) -> np.ndarray:
        return self.points[:, "xy".index(axis)]


def track_colours(scene: DrawnScene, names: Iterable[str], video: Path) -> dict[str, Trajectory]:
    """Of the scene's objects, under these names, in a video that starts from it."""
    times = []
    patches = []
    for t, frame in read_video(video):
        left, top, right, bottom = middle_box(scene.size, size_of(frame))
        pixels = resized(frame, (right - left, bottom - top)).astype(np.float32)
        lengths = np.sqrt(cv2.transform(pixels * pixels, np.ones((1, 3))))
        found = [_patches(pixels, lengths, np.array(thing.colour, float)) for thing in scene.things]
        times.append(t)
        patches.append(np.add(found, (left, top, 0)))
    tracks = {}
    for name, thing, (largest, second) in zip(names, scene.things, np.stack(patches, 2), strict=True):
        least = SMALLEST_PART * largest[0, 2] or np.inf
        points = np.where(largest[:, 2:] > least, largest[:, :2], np.nan)
        radius = thing.radius * scene.size[1]
        # The painted part of an object, such as a car without its wheels, need not have the object's own middle.
        offset = np.multiply((thing.x, thing.y), scene.size) - points[0]
        points += offset if np.hypot(*offset) < radius / 4 else 0
        tracks[name] = Trajectory(name, np.array(times), points, second[:, 2] > least, radius)
    return tracks


def _patches(pixels: np.ndarray, lengths: np.ndarray, paint: np.ndarray) -> np.ndarray:
    """The middle and the area of the two largest patches of this paint. An area of 0 stands for none."""
    along = cv2.transform(pixels, paint[None] / np.linalg.norm(paint))
    painted = (along > HUE_TOLERANCE * lengths) & (along > DARKEST * np.linalg.norm(paint))
    # Closing joins the parts that a marking or a highlight has cut apart.
    whole = cv2.morphologyEx(painted.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    outlines = cv2.findContours(whole, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    found = np.zeros((2, 3))
    for row, outline in zip(found, sorted(outlines, key=cv2.contourArea, reverse=True), strict=False):
        x, y, width, height = cv2.boundingRect(outline)
        row[:] = x + width / 2, y + height / 2, cv2.contourArea(outline)
    return found


def apply_rules(checks: list[dict[str, Any]], tracks: dict[str, Trajectory]) -> list[Check]:
    """The scenario's checks, after the one that every scenario makes: each object is there throughout, once."""
    results = [_check("is_there_once", name, *_is_there_once(track)) for name, track in tracks.items()]
    if any(np.isnan(track.points).all() for track in tracks.values()):
        return results
    tracks = {name: _without_gaps(track) for name, track in tracks.items()}
    for arguments in map(dict, checks):
        name = arguments.pop("rule")
        given = arguments | {role: tracks[arguments[role]] for role in ROLES if role in arguments}
        answer = RULES[name](**given) if "thing" in given else RULES[name](*tracks.values())
        results.append(_check(name, arguments.get("thing"), *answer))
    return results


def ends_at(thing: Trajectory, at: Point, within: float = 8) -> Answer:
    miss = np.linalg.norm(thing.points[-1] - at)
    return miss <= within, f"It ends {miss:.0f} px from {at}."


def passes(thing: Trajectory, at: Point, within: float = 12) -> Answer:
    between_frames = np.linspace(thing.points[:-1], thing.points[1:], 20)
    miss = np.linalg.norm(between_frames - at, axis=-1).min()
    return miss <= within, f"It comes within {miss:.0f} px of {at}."


def stays_still(thing: Trajectory) -> Answer:
    furthest = _from_start(thing.points).max()
    return furthest <= NOISE, f"It moves {furthest:.0f} px."


def stays_between(thing: Trajectory, axis: Axis, low: float = -np.inf, high: float = np.inf) -> Answer:
    values = thing.along(axis)
    return low <= values.min() and values.max() <= high, f"{axis} runs from {values.min():.0f} to {values.max():.0f}."


def drops(thing: Trajectory, by: float) -> Answer:
    heights = thing.along("y")
    return heights[-1] - heights[0] >= by, f"It ends {heights[-1] - heights[0]:.0f} px lower."


def goes_straight(thing: Trajectory) -> Answer:
    offsets = thing.points - thing.points[0]
    length = np.linalg.norm(offsets[-1])
    aside = abs(offsets @ (offsets[-1, 1], -offsets[-1, 0])).max() / max(length, NOISE)
    return length > NOISE and aside <= NOISE, f"It strays {aside:.0f} px from a line of {length:.0f} px."


def slows(thing: Trajectory) -> Answer:
    """Each third of the way takes longer than the one before."""
    covered = _from_start(thing.points)
    frames = np.diff([np.argmax(covered >= share * covered.max()) for share in np.linspace(0.02, 0.98, 4)])
    return frames[0] < frames[1] < frames[2], f"The thirds of its way take {frames.tolist()} frames."


def circles(thing: Trajectory, around: Point, within: float = 10) -> Answer:
    radii = np.linalg.norm(thing.points - around, axis=1)
    change = abs(radii - radii[0]).max()
    return change <= within, f"Its distance from {around} changes by {change:.0f} px."


def flies_freely(thing: Trajectory, above: float) -> Answer:
    """In its first flight above the level `above`, it keeps its speed across and gains speed downward steadily."""
    aloft = np.flatnonzero((thing.points[:, 1] < above) & (_from_start(thing.points) > NOISE))
    flight = np.split(aloft, np.flatnonzero(np.diff(aloft) > 1) + 1)[0]
    if len(flight) < 5:
        return False, f"It is seen in flight for {len(flight)} frames."
    t = thing.times[flight]
    x, y = thing.points[flight].T
    height = np.polyfit(t, y, 2)
    error = np.hypot(x - np.polyval(np.polyfit(t, x, 1), t), y - np.polyval(height, t)).max()
    sag = height[0] * (np.ptp(t) / 2) ** 2
    return error <= 2 * NOISE < sag, f"It is within {error:.0f} px of a parabola that bends by {sag:.0f} px."


def bounces(thing: Trajectory, times: int) -> Answer:
    heights = thing.along("y").max() - thing.along("y")
    turns = _turns(heights)
    peaks = [round(after) for before, after in pairwise([heights[0], *turns]) if after > before]
    lower_each_time = all(later < earlier for earlier, later in pairwise([heights[0], *peaks]))
    return len(peaks) >= times and lower_each_time, f"From {heights[0]:.0f} px, it rebounds to {peaks}."


def turns_back(thing: Trajectory, axis: Axis, times: int) -> Answer:
    count = len(_turns(thing.along(axis)))
    return count >= times, f"It turns back {count} times in {axis}."


def never_turns_back(thing: Trajectory, axis: Axis) -> Answer:
    turned, seen = turns_back(thing, axis, 1)
    return not turned, seen


def waits_for(thing: Trajectory, other: Trajectory) -> Answer:
    """It moves, but only after `other` has, and has come near."""
    if thing.start is None or other.start is None:
        return False, f"{thing.name if thing.start is None else other.name} never moves."
    if _from_start(thing.points)[-1] <= NOISE:
        return False, "It ends where it began, so it may only have been hidden for a moment."
    approach = replace(other, points=other.points[: thing.start + 1])
    near, _ = passes(approach, thing.points[0], 2 * (thing.radius + other.radius))
    far = "" if near else f", with {other.name} far off"
    seen = f"It starts in frame {thing.start}{far}; {other.name} starts in frame {other.start}."
    return other.start < thing.start and near, seen


def heads(thing: Trajectory, direction: float, within: float, after: Trajectory | None = None) -> Answer:
    """Its direction over the first radius of its way; with `after`, from when that other object starts to move."""
    points = thing.points[(after and after.start) or 0 :]
    if not (away := points[_from_start(points) >= thing.radius]).size:
        return False, "It moves less than its radius."
    across, down = away[0] - points[0]
    seen = np.degrees(np.arctan2(down, across))
    return abs((seen - direction + 180) % 360 - 180) <= within, f"It heads at {seen:.0f} degrees."


def outruns(thing: Trajectory, other: Trajectory, times: float) -> Answer:
    """In the half second after it starts, it goes `times` as far as `other` does."""
    if thing.start is None:
        return False, "It never moves."
    began = thing.times[thing.start]
    soon = (thing.times >= began) & (thing.times <= began + 0.5)
    own, others = (_from_start(one.points[soon]).max() for one in (thing, other))
    return own > times * others, f"It goes {own:.0f} px while {other.name} goes {others:.0f}."


def keeps_apart(*things: Trajectory) -> Answer:
    """No two round objects sink into one another by more than measuring can explain."""
    overlap = max(
        a.radius + b.radius - np.linalg.norm(a.points - b.points, axis=1).min() for a, b in combinations(things, 2)
    )
    return overlap <= 2 * NOISE, f"The deepest overlap is {max(overlap, 0):.0f} px."


POSITIONS = ends_at, passes, drops, stays_between, stays_still
SHAPES = goes_straight, circles, flies_freely, slows, bounces, turns_back, never_turns_back
COLLISIONS = waits_for, heads, outruns, keeps_apart
RULES: dict[str, Callable[..., Answer]] = {rule.__name__: rule for rule in (*POSITIONS, *SHAPES, *COLLISIONS)}


def _is_there_once(track: Trajectory) -> Answer:
    """A few frames are excused, since blur can hide a fast object's colour."""
    missing = np.isnan(track.points[:, 0]).mean()
    doubled = track.copies.mean()
    return max(missing, doubled) <= 0.05, f"It is missing in {missing:.0%} of frames, and doubled in {doubled:.0%}."


def _check(name: str, thing: str | None, held: Any, seen: str) -> Check:
    return Check(name=name, object=thing, status="passed" if held else "failed", detail=seen)


def _without_gaps(track: Trajectory) -> Trajectory:
    seen = ~np.isnan(track.points[:, 0])
    columns = [np.interp(track.times, track.times[seen], column[seen]) for column in track.points.T]
    return replace(track, points=np.stack(columns, axis=1))


def _from_start(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points - points[0], axis=1)


def _turns(values: np.ndarray) -> list[float]:
    """The values at which the direction changes, by more than noise would."""
    turns = []
    furthest = values[0]
    heading = 0
    for value in values:
        step = value - furthest
        if step * heading > 0:
            furthest = value
        elif abs(step) > 2 * NOISE:
            turns += [furthest] if heading else []
            furthest = value
            heading = np.sign(step)
    return turns
