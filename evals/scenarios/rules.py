"""The terms in which a scenario says what must happen. Each rule answers whether it held, and what was seen.

Objects are followed by their colours alone, with none of the product's plans or its tracker, so all methods are
treated alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from ...tools.render.video import read_video
from ...tools.vision.images import middle_box, resized, size_of
from ...tools.workspace.verdict import Check
from .scenario import HEIGHT, PAINTS, SIZE, WIDTH, Point, Scenario, thing_for

HUE_TOLERANCE = np.cos(np.radians(9))
"""Shade changes the length of an RGB vector, and leaves its direction."""
DARKEST = 0.3
SMALLEST_PART = 0.2
"""Of an object's first area. A smaller patch is neither the object nor a copy of it."""
Answer = tuple[Any, str]
Axis = Literal["x", "y"]
NOISE = 4
"""Pixels. An object that has moved less has not moved."""


@dataclass(frozen=True)
class Trail:
    times: np.ndarray
    points: np.ndarray
    """The centre in each frame, in pixels of the scenario's image; NaN where the object is not seen."""
    copies: np.ndarray
    """Whether each frame shows it twice."""
    radius: float


def watch(scenario: Scenario, video: Path) -> dict[str, Trail]:
    times = []
    patches = {str(name): [] for name in scenario.things}
    for t, frame in read_video(video):
        left, top, right, bottom = middle_box(SIZE, size_of(frame))
        pixels = resized(frame, (right - left, bottom - top)).astype(np.float32)
        lengths = np.sqrt(cv2.transform(pixels * pixels, np.ones((1, 3))))
        times.append(t)
        for name in scenario.things:
            patches[name].append(_patches(pixels, lengths, np.array(PAINTS[name], float)) + np.array([left, top, 0]))
    tracks = {}
    for name, placed in scenario.things.items():
        least = SMALLEST_PART * patches[name][0][0, 2] or np.inf
        points = np.array([found[0, :2] if found[0, 2] > least else (np.nan, np.nan) for found in patches[name]])
        copies = np.array([found[1, 2] > least for found in patches[name]])
        # The painted part of an object, such as a car without its wheels, need not have the object's own middle.
        thing = thing_for(name, placed)
        offset = np.array([thing.x * WIDTH, thing.y * HEIGHT]) - points[0]
        points += offset if np.hypot(*offset) < placed.radius / 4 else 0
        tracks[name] = Trail(np.array(times), points, copies, placed.radius)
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


Tracks = dict[str, Trail]
RULES: dict[str, Callable[..., Answer]] = {}


def rule(function: Callable[..., Answer]) -> Callable[..., Answer]:
    RULES[function.__name__] = function
    return function


def apply_rules(checks: list[dict[str, Any]], tracks: Tracks) -> list[Check]:
    """The scenario's checks, after the one that every scenario makes: each object is there throughout, once."""
    results = [_check("is_there_once", name, *_is_there_once(track)) for name, track in tracks.items()]
    if any(np.isnan(track.points).all() for track in tracks.values()):
        return results
    tracks = {name: _without_gaps(track) for name, track in tracks.items()}
    for arguments in map(dict, checks):
        name = arguments.pop("rule")
        results.append(_check(name, arguments.get("thing"), *RULES[name](tracks, **arguments)))
    return results


@rule
def ends_at(tracks: Tracks, thing: str, at: Point, within: float = 8) -> Answer:
    miss = np.linalg.norm(tracks[thing].points[-1] - at)
    return miss <= within, f"It ends {miss:.0f} px from {at}."


@rule
def passes(tracks: Tracks, thing: str, at: Point, within: float = 12) -> Answer:
    points = tracks[thing].points
    between_frames = np.linspace(points[:-1], points[1:], 20)
    miss = np.linalg.norm(between_frames - at, axis=-1).min()
    return miss <= within, f"It comes within {miss:.0f} px of {at}."


@rule
def stays_still(tracks: Tracks, thing: str) -> Answer:
    furthest = _from_start(tracks[thing].points).max()
    return furthest <= NOISE, f"It moves {furthest:.0f} px."


@rule
def stays_between(tracks: Tracks, thing: str, axis: Axis, low: float = -np.inf, high: float = np.inf) -> Answer:
    values = _along(tracks[thing], axis)
    return low <= values.min() and values.max() <= high, f"{axis} runs from {values.min():.0f} to {values.max():.0f}."


@rule
def drops(tracks: Tracks, thing: str, by: float) -> Answer:
    heights = _along(tracks[thing], "y")
    return heights[-1] - heights[0] >= by, f"It ends {heights[-1] - heights[0]:.0f} px lower."


@rule
def goes_straight(tracks: Tracks, thing: str) -> Answer:
    offsets = tracks[thing].points - tracks[thing].points[0]
    length = np.linalg.norm(offsets[-1])
    aside = abs(offsets @ (offsets[-1, 1], -offsets[-1, 0])).max() / max(length, NOISE)
    return length > NOISE and aside <= NOISE, f"It strays {aside:.0f} px from a line of {length:.0f} px."


@rule
def slows(tracks: Tracks, thing: str) -> Answer:
    """Each third of the way takes longer than the one before."""
    covered = _from_start(tracks[thing].points)
    frames = np.diff([np.argmax(covered >= share * covered.max()) for share in np.linspace(0.02, 0.98, 4)])
    return frames[0] < frames[1] < frames[2], f"The thirds of its way take {frames.tolist()} frames."


@rule
def circles(tracks: Tracks, thing: str, around: Point, within: float = 10) -> Answer:
    radii = np.linalg.norm(tracks[thing].points - around, axis=1)
    change = abs(radii - radii[0]).max()
    return change <= within, f"Its distance from {around} changes by {change:.0f} px."


@rule
def flies_freely(tracks: Tracks, thing: str, above: float) -> Answer:
    """In its first flight above the level `above`, it keeps its speed across and gains speed downward steadily."""
    track = tracks[thing]
    aloft = np.flatnonzero((track.points[:, 1] < above) & (_from_start(track.points) > NOISE))
    flight = np.split(aloft, np.flatnonzero(np.diff(aloft) > 1) + 1)[0]
    if len(flight) < 5:
        return False, f"It is seen in flight for {len(flight)} frames."
    t = track.times[flight]
    x, y = track.points[flight].T
    height = np.polyfit(t, y, 2)
    error = np.hypot(x - np.polyval(np.polyfit(t, x, 1), t), y - np.polyval(height, t)).max()
    sag = height[0] * (np.ptp(t) / 2) ** 2
    return error <= 2 * NOISE < sag, f"It is within {error:.0f} px of a parabola that bends by {sag:.0f} px."


@rule
def bounces(tracks: Tracks, thing: str, times: int) -> Answer:
    heights = _along(tracks[thing], "y").max() - _along(tracks[thing], "y")
    turns = _turns(heights)
    peaks = [round(after) for before, after in pairwise([heights[0], *turns]) if after > before]
    lower_each_time = all(later < earlier for earlier, later in pairwise([heights[0], *peaks]))
    return len(peaks) >= times and lower_each_time, f"From {heights[0]:.0f} px, it rebounds to {peaks}."


@rule
def turns_back(tracks: Tracks, thing: str, axis: Axis, times: int) -> Answer:
    count = len(_turns(_along(tracks[thing], axis)))
    return count >= times, f"It turns back {count} times in {axis}."


@rule
def never_turns_back(tracks: Tracks, thing: str, axis: Axis) -> Answer:
    turned, seen = turns_back(tracks, thing, axis, 1)
    return not turned, seen


@rule
def waits_for(tracks: Tracks, thing: str, other: str) -> Answer:
    """It moves, but only after `other` has, and has come near."""
    start = _start(tracks[thing])
    others_start = _start(tracks[other])
    if start is None or others_start is None:
        return False, f"{thing if start is None else other} never moves."
    if _from_start(tracks[thing].points)[-1] <= NOISE:
        return False, "It ends where it began, so it may only have been hidden for a moment."
    reach = tracks[thing].radius + tracks[other].radius
    near = passes({other: _until(tracks[other], start)}, other, tracks[thing].points[0], 2 * reach)[0]
    far = "" if near else f", with {other} far off"
    return others_start < start and near, f"It starts in frame {start}{far}; {other} starts in frame {others_start}."


@rule
def heads(tracks: Tracks, thing: str, direction: float, within: float, after: str | None = None) -> Answer:
    """Its direction over the first radius of its way; with `after`, from when that other object starts to move."""
    track = tracks[thing]
    points = track.points[(after and _start(tracks[after])) or 0 :]
    if not (away := points[_from_start(points) >= track.radius]).size:
        return False, "It moves less than its radius."
    across, down = away[0] - points[0]
    seen = np.degrees(np.arctan2(down, across))
    return abs((seen - direction + 180) % 360 - 180) <= within, f"It heads at {seen:.0f} degrees."


@rule
def outruns(tracks: Tracks, thing: str, other: str, times: float) -> Answer:
    """In the half second after it starts, it goes `times` as far as `other` does."""
    if (start := _start(tracks[thing])) is None:
        return False, "It never moves."
    soon = (tracks[thing].times >= tracks[thing].times[start]) & (
        tracks[thing].times <= tracks[thing].times[start] + 0.5
    )
    own, others = (_from_start(tracks[name].points[soon]).max() for name in (thing, other))
    return own > times * others, f"It goes {own:.0f} px while {other} goes {others:.0f}."


@rule
def keeps_apart(tracks: Tracks) -> Answer:
    """No two round objects sink into one another by more than measuring can explain."""
    overlap = max(
        a.radius + b.radius - np.linalg.norm(a.points - b.points, axis=1).min()
        for a, b in combinations(tracks.values(), 2)
    )
    return overlap <= 2 * NOISE, f"The deepest overlap is {max(overlap, 0):.0f} px."


def _is_there_once(track: Trail) -> Answer:
    """A few frames are excused, since blur can hide a fast object's colour."""
    missing = np.isnan(track.points[:, 0]).mean()
    doubled = track.copies.mean()
    return max(missing, doubled) <= 0.05, f"It is missing in {missing:.0%} of frames, and doubled in {doubled:.0%}."


def _check(name: str, thing: str | None, held: Any, seen: str) -> Check:
    return Check(name=name, object=thing, status="passed" if held else "failed", detail=seen)


def _without_gaps(track: Trail) -> Trail:
    seen = ~np.isnan(track.points[:, 0])
    columns = [np.interp(track.times, track.times[seen], column[seen]) for column in track.points.T]
    return replace(track, points=np.stack(columns, axis=1))


def _until(track: Trail, frame: int) -> Trail:
    return replace(track, points=track.points[: frame + 1])


def _along(track: Trail, axis: Axis) -> np.ndarray:
    return track.points[:, "xy".index(axis)]


def _from_start(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points - points[0], axis=1)


def _start(track: Trail) -> int | None:
    return int(moved.argmax()) if (moved := _from_start(track.points) > NOISE).any() else None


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
