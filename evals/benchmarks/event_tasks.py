"""Seeded tasks whose events a launch can bring about, others that none can, and the judge of their videos.

The judge follows the objects by their colours, and uses nothing of the planner. Points are x + iy, in frame heights.
"""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...tools.motion.base import View
from ..scenes import COLOURS, FLOOR, Kind, Thing, standing

SIZE = (320, 200)
ASPECT = SIZE[0] / SIZE[1]
PAINTS = dict(zip("abc", (COLOURS[0], COLOURS[1], COLOURS[6]), strict=True))
"""Far apart in hue, so that the judge can tell the objects a, b and c apart."""
POCKETS = [complex(x, y) for x in (0.05, ASPECT / 2, ASPECT - 0.05) for y in (0.05, 0.95)]
PIXEL = 1 / SIZE[1]
Random = np.random.Generator


@dataclass(frozen=True)
class Task:
    view: View
    things: list[Thing]
    events: list[tuple[str, str, str | complex | None]]
    """Each has its object, its kind, and the other object or the position."""
    scene: dict[str, Any] = field(default_factory=dict)
    motions: list[dict[str, Any]] = field(default_factory=lambda: [{"object": "a", "launch": True}])
    pocket: complex | None = None


def on_grid(point: complex) -> dict[str, float]:
    return {"x": 1000 * point.real / ASPECT, "y": 1000 * point.imag}


def _thing(name: str, point: complex, radius: float, kind: Kind = "ball") -> Thing:
    return Thing(kind, point.real / ASPECT, point.imag, radius, PAINTS[name])


def _line(start: complex, end: complex) -> dict[str, float]:
    return {f"{axis}{n}": value for n, point in ((1, start), (2, end)) for axis, value in on_grid(point).items()}


def _is_on_the_table(points: list[complex], margin: float = 0.13) -> bool:
    return all(margin < point.real < ASPECT - margin and margin < point.imag < 1 - margin for point in points)


def _chain(rng: Random, target: complex, count: int, widest_cut: float) -> list[Thing]:
    """Balls laid backward from the target, each where it can send the next on its way."""
    radius = rng.uniform(0.03, 0.05)
    while True:
        heading = np.exp(2j * np.pi * rng.random())
        centres = [target - heading * rng.uniform(0.25, 0.6)]
        for _ in range(count - 1):
            contact = centres[0] - 2 * radius * heading
            heading *= np.exp(1j * np.radians(rng.uniform(-widest_cut, widest_cut)))
            centres.insert(0, contact - heading * rng.uniform(0.2, 0.5))
        if _is_on_the_table(centres):
            return [_thing(name, centre, radius) for name, centre in zip("abc", centres, strict=False)]


def _into_a_pocket(task: Task, pocket: complex) -> Task:
    containers = [{"object": "pocket", "radius": 45} | on_grid(pocket)]
    return replace(task, scene=task.scene | {"containers": containers}, pocket=pocket)


def cut(rng: Random) -> Task:
    target = complex(rng.uniform(0.2, ASPECT - 0.2), rng.uniform(0.2, 0.8))
    return Task("top", _chain(rng, target, 2, 55), [("a", "touches", "b"), ("b", "rests", target)])


def pot(rng: Random) -> Task:
    pocket = POCKETS[rng.integers(len(POCKETS))]
    events = [("a", "touches", "b"), ("b", "enters", "pocket")]
    return _into_a_pocket(Task("top", _chain(rng, pocket, 2, 55), [*events]), pocket)


def combination(rng: Random) -> Task:
    pocket = POCKETS[rng.integers(len(POCKETS))]
    events = [("a", "touches", "b"), ("b", "touches", "c"), ("c", "enters", "pocket")]
    return _into_a_pocket(Task("top", _chain(rng, pocket, 3, 35), [*events]), pocket)


def bank(rng: Random) -> Task:
    start = complex(rng.uniform(0.2, 0.5), rng.uniform(0.3, 0.7))
    target = complex(rng.uniform(1.1, 1.4), rng.uniform(0.3, 0.7))
    things = [_thing("a", start, 0.04), _thing("b", target, 0.04), _thing("c", (start + target) / 2, 0.07, "block")]
    motions = [{"object": "a", "launch": True}, {"object": "c", "stays": "fixed"}]
    return Task("top", things, [("a", "bounces", None), ("a", "touches", "b")], motions=motions)


def putt(rng: Random) -> Task:
    start = complex(rng.uniform(0.3, 1.3), rng.uniform(0.75, 0.88))
    hole = complex(rng.uniform(0.3, 1.3), rng.uniform(0.3, 0.5))
    task = Task("ground", [_thing("a", start, 0.05)], [("a", "enters", "pocket")], {"horizon": rng.uniform(-900, -200)})
    return _into_a_pocket(task, hole)


def topple(rng: Random) -> Task:
    kind = "bottle" if rng.random() < 0.5 else "domino"
    x = rng.uniform(0.45, 0.6)
    if rng.random() < 0.5:
        return Task("side", [standing(kind, x, rng.uniform(0.1, 0.2), PAINTS["a"])], [("a", "topples", None)])
    ball = standing("ball", x + rng.choice([-1, 1]) * rng.uniform(0.2, 0.35), rng.uniform(0.05, 0.08), PAINTS["a"])
    things = [ball, standing(kind, x, rng.uniform(0.1, 0.16), PAINTS["b"])]
    return Task("side", things, [("a", "touches", "b"), ("b", "topples", None)])


def roll_off(rng: Random) -> Task:
    level = rng.uniform(0.25, 0.5)
    edge = rng.uniform(0.5, 0.9)
    radius = rng.uniform(0.035, 0.06)
    ball = _thing("a", complex(edge - rng.uniform(0.15, 0.4), level - radius), radius)
    landing = complex(edge + rng.uniform(0.25, 0.5), FLOOR - radius)
    surfaces = [_line(level * 1j, edge + level * 1j), _line(FLOOR * 1j, ASPECT + FLOOR * 1j)]
    return Task("side", [ball], [("a", "falls", None), ("a", "bounces", landing)], {"surfaces": surfaces})


def throw(rng: Random) -> Task:
    side = rng.choice([-1, 1])
    ball = standing("ball", 0.5 - side * rng.uniform(0.15, 0.4), rng.uniform(0.03, 0.045), PAINTS["a"])
    bin_ = standing("block", 0.5 + side * rng.uniform(0.1, 0.35), rng.uniform(0.09, 0.14), PAINTS["b"])
    return Task("side", [ball, bin_], [("a", "enters", "b")], {"containers": [{"object": "b"}]})


def kick(rng: Random) -> Task:
    """The block b is the foot or the bat."""
    ball = standing("ball", rng.uniform(0.3, 0.4), rng.uniform(0.04, 0.06), PAINTS["a"])
    foot = standing("block", rng.uniform(0.06, 0.12), 0.05, PAINTS["b"])
    swing = [{"t": rng.uniform(0.6, 1.6), "x": 1000 * (ball.x - (ball.radius + 0.04) / ASPECT)}]
    target = complex(rng.uniform(1.0, 1.45), rng.uniform(0.25, 0.6))
    motions = [{"object": "b", "milestones": swing}, {"object": "a", "launch": True}]
    return Task("side", [ball, foot], [("b", "touches", "a"), ("a", "reaches", target)], motions=motions)


SOLVABLE: dict[str, Callable[[Random], Task]] = {
    make.__name__: make for make in (cut, bank, combination, pot, putt, topple, roll_off, throw, kick)
}


def _walled_in(task: Task, centre: complex, reach: float) -> Task:
    corners = [centre + reach * corner for corner in (-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j)]
    walls = [_line(corners[n - 1], corners[n]) for n in range(4)]
    return replace(task, scene=task.scene | {"surfaces": [*task.scene.get("surfaces", []), *walls]})


def caged_ball(rng: Random) -> Task:
    task = cut(rng)
    ball = task.things[1]
    return _walled_in(task, complex(ball.x * ASPECT, ball.y), 2 * ball.radius)


def blocked_pocket(rng: Random) -> Task:
    task = pot(rng)
    return _walled_in(task, task.pocket or 0j, 0.11)


def fixed_ball(rng: Random) -> Task:
    task = pot(rng)
    return replace(task, motions=[*task.motions, {"object": "b", "stays": "fixed"}])


def closed_bin(rng: Random) -> Task:
    task = throw(rng)
    bin_ = task.things[1]
    task = replace(task, scene=task.scene | {"surfaces": [_line(FLOOR * 1j, ASPECT + FLOOR * 1j)]})
    return _walled_in(task, complex(bin_.x * ASPECT, bin_.y), 1.15 * bin_.radius)


def under_the_floor(rng: Random) -> Task:
    level = rng.uniform(0.4, 0.6)
    ball = _thing("a", complex(rng.uniform(0.3, 1.3), level - 0.05), 0.05)
    surfaces = [_line(-20 + level * 1j, 20 + level * 1j)]
    return Task("side", [ball], [("a", "reaches", complex(rng.uniform(0.3, 1.3), 0.85))], {"surfaces": surfaces})


IMPOSSIBLE: dict[str, Callable[[Random], Task]] = {
    make.__name__: make for make in (caged_ball, blocked_pocket, fixed_ball, closed_bin, under_the_floor)
}


@dataclass(frozen=True)
class ColourTrack:
    """One value a frame. Out of sight they are NaN, and the hull is None."""

    centres: np.ndarray
    tilts: np.ndarray
    hulls: list[np.ndarray | None]
    radius: float


def shows_its_events(video: Path, task: Task) -> bool:
    seen = _follow(video, task)
    since = 0
    for name, kind, target in task.events:
        frames = np.flatnonzero(_frames_showing(seen, task, seen[name], kind, target))
        if not len(frames := frames[frames >= since - 1]):
            return False
        since = frames[0]
    return True


def _follow(video: Path, task: Task) -> dict[str, ColourTrack]:
    capture = cv2.VideoCapture(str(video))
    hulls: dict[str, list[np.ndarray | None]] = {name: [] for name in list(PAINTS)[: len(task.things)]}
    hues = {name: 180 * colorsys.rgb_to_hsv(*PAINTS[name])[0] for name in hulls}
    matches = {name: (abs((np.arange(256) - hue + 90) % 180 - 90) < 7).view(np.uint8) for name, hue in hues.items()}
    while (frame := capture.read()[1]) is not None:
        hue, saturation, value = cv2.split(cv2.cvtColor(frame, cv2.COLOR_BGR2HSV))
        vivid = (saturation > 95) & (value > 50)
        for name, own in hulls.items():
            mask = cv2.medianBlur(cv2.LUT(hue, matches[name]) * vivid, 3)
            points = np.argwhere(mask.view(bool))[:, ::-1]
            own.append(cv2.convexHull((points + 0.5).astype(np.float32)) / len(frame) if len(points) > 8 else None)
    return {name: _measured(own, thing.radius) for (name, own), thing in zip(hulls.items(), task.things, strict=True)}


def _measured(hulls: list[np.ndarray | None], radius: float) -> ColourTrack:
    boxes = [((np.nan, np.nan), (0, 0), np.nan) if hull is None else cv2.minAreaRect(hull) for hull in hulls]
    centres = np.array([complex(*centre) for centre, _, _ in boxes])
    tilts = np.array([abs((angle + 90 * (width > height) + 90) % 180 - 90) for _, (width, height), angle in boxes])
    return ColourTrack(centres, tilts, hulls, radius)


def _frames_showing(
    seen: dict[str, ColourTrack], task: Task, own: ColourTrack, kind: str, target: str | complex | None
) -> np.ndarray:
    path = own.centres
    steps = np.diff(path, prepend=path[0])
    frames = np.arange(len(path))
    tolerance = max(0.025, 0.5 * own.radius) + 2 * PIXEL
    match kind:
        case "touches":
            return _touching(own, seen[str(target)])
        case "reaches":
            between = path[:, None] - steps[:, None] * np.linspace(0, 1, 8)
            return np.abs(between - complex(target or 0)).min(axis=1) < tolerance
        case "rests":
            return (frames == frames[-1]) & (np.abs(path[-3:] - target).max() < tolerance)
        case "topples":
            return own.tilts > 60
        case "falls":
            return np.imag(path - path[0]) > 0.1
        case "bounces":
            before = path - np.r_[path[:1], path[:1], path[:-2]]
            after = np.r_[path[2:], path[-1:], path[-1:]] - path
            turns = np.abs(np.angle(after * np.conj(before))) > np.radians(20)
            turns &= np.minimum(np.abs(before), np.abs(after)) > 1.5 * PIXEL
            if target is not None:
                return turns & (np.imag(after - before) < 0) & (np.abs(path - target) < 3 * tolerance)
            walls = np.min([np.real(path), ASPECT - np.real(path), np.imag(path), 1 - np.imag(path)], axis=0)
            return turns & (walls < own.radius + np.abs(before))
        case _:
            last = frames[~np.isnan(path)].max()
            if task.pocket is not None:
                inside = abs(path[last] - task.pocket) < 0.045 + own.radius
            else:
                bin_ = seen[str(target)]
                offset = path[last] - bin_.centres[0]
                inside = abs(offset.real) < bin_.radius and -bin_.radius - 2 * own.radius < offset.imag < 0
            return (frames == last) & inside & (last < frames[-1])


def _touching(striker: ColourTrack, struck: ColourTrack) -> np.ndarray:
    """The frame in which the struck object first moves, if the striker is at it then."""
    moved = (np.abs(struck.centres - struck.centres[0]) > 1.5 * PIXEL) | np.isnan(struck.centres)
    frame = int(moved.argmax())
    near = range(max(frame - 4, 0), min(frame + 1, len(moved)))
    gaps = [_gap(striker.hulls[n], struck.hulls[n]) for n in near]
    travel = np.nanmax(np.abs(np.diff(striker.centres[near.start : near.stop + 1])), initial=0)
    return (np.arange(len(moved)) == frame) & moved.any() & (min(gaps) < travel + 4 * PIXEL)


def _gap(one: np.ndarray | None, other: np.ndarray | None) -> float:
    if one is None or other is None:
        return np.inf
    pairs = ((one, other), (other, one))
    return min(-cv2.pointPolygonTest(hull, point.tolist(), True) for hull, points in pairs for point in points[:, 0])
