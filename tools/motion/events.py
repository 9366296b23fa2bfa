"""Measuring events on tracks: those of a solved plan, or those of a tracked video. Lengths are frame heights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from .anchored import Mesh
from .curves import distance_to_segment, dot
from .ground import flattened
from .ground_poses import ground_pose_of, keeps_to_the_ground
from .matter import Particles, Pour
from .physics.colliders import Collider, collider_of, offsets_of, regions_of
from .physics.containers import capture_radius, entry_of, inside_of, is_within
from .plan import Event, EventKind, Layer, Plan
from .solver import Solution
from .tracks import OPACITY, ROTATION, SCALE, beyond_the_frame, centres

SAMPLES_A_SECOND = 120
MOST_SAMPLES = 2400
NEAR = 0.025
"""A centre within this of a position, or within half of the object's radius, is there."""
CONTACT = 0.004
"""Outlines that are this close touch. The simulator trims them by about as much."""
STILL = 0.004
"""An object that stays within this of where it ends is at rest."""
SHORTEST_REST = 0.1
TOGETHER = 0.06
"""Seconds. Events that are this close may come in either order."""
TOPPLED = 60
"""Degrees."""
SHORTEST_FALL = 0.05
SHARPEST_TURN = np.radians(20)
"""Within a few samples. A path that turns by more has rebounded."""
SLOWEST_REBOUND = 0.06
"""Frame heights a second. At the top of a throw a body turns sharply too, but more slowly than this."""
LAG = 6
"""Samples, for which a contact counts as new."""
AXES = np.exp(-1j * np.pi * np.arange(24) / 24)


@dataclass(frozen=True)
class Measured:
    event: Event
    t: float | None
    """When it happens. None if it does not, in its turn."""
    miss: float = 0.0
    """How near it comes, if it does not happen."""
    offset: complex | None = None
    """From the nearest that it comes to the very middle of its target, if it has one."""
    reason: str = ""


@dataclass(frozen=True)
class Tracks:
    plan: Plan
    times: np.ndarray
    rows: Mapping[str, np.ndarray]
    """Each layer's [x, y, scale, rotation, opacity]."""
    slack: float = 0.0
    """How far off a position may be: none for a plan, and the tracker's error for a video."""

    def path(self, name: str) -> np.ndarray:
        return centres(self.rows[name], self.plan.aspect)

    def outside(self, name: str) -> np.ndarray:
        return beyond_the_frame(self.path(name), self.plan.aspect)

    def radius(self, name: str) -> float:
        return self.colliders[name].reach

    @cached_property
    def colliders(self) -> dict[str, Collider]:
        """At the start."""
        return {layer.name: collider_of(self.plan, layer) for layer in self.plan.layers}

    @cached_property
    def from_above(self) -> Plan:
        return flattened(self.plan)


@dataclass(frozen=True)
class Shortfall:
    """How far from happening an event is at each sample. At 0 or less, it happens."""

    by: np.ndarray
    words: str
    """For the least of those."""
    offsets: np.ndarray | None = None


def events_in(solution: Solution, events: Sequence[Event] | None = None) -> list[Measured]:
    """The plan's own events, unless others are given."""
    return measure_events(sampled_tracks(solution), solution.plan.events if events is None else events)


def sampled_tracks(solution: Solution) -> Tracks:
    plan = solution.plan
    times = np.linspace(0, plan.seconds, 1 + min(round(SAMPLES_A_SECOND * plan.seconds), MOST_SAMPLES))
    return Tracks(plan, times, solution.at(times))


def measure_events(tracks: Tracks, events: Sequence[Event]) -> list[Measured]:
    """Each is looked for from the time of the one before it."""
    measured: list[Measured] = []
    since = 0.0
    for event in events:
        if missing := {event.object, event.other if event.kind == "touches" else event.object} - tracks.rows.keys():
            measured.append(Measured(event, None, 1.0, reason=f"{min(map(str, missing))} is not in the plan"))
            continue
        shortfall = _in_sight(tracks, event, DETECTORS[event.kind](tracks, event))
        earlier = [one.t for one in measured if one.t is not None and _is_same_kind(one.event, event)]
        # The same event twice is two of them.
        first = max(since - TOGETHER, _ends_at(tracks, shortfall, earlier[-1]) if earlier else 0)
        found = _first_from(tracks.times, shortfall, event, first)
        # A contact that has held from the start is of its turn, and no earlier.
        is_standing = found.t is not None and found.t < since and (shortfall.by[tracks.times <= since] <= 0).all()
        measured.append(replace(found, t=since) if is_standing else found)
        since = max(since, measured[-1].t or 0)
    return measured


def _in_sight(tracks: Tracks, event: Event, shortfall: Shortfall) -> Shortfall:
    """What happens outside the frame is not seen to happen."""
    if event.kind not in ("touches", "topples", "bounces", "falls"):
        return shortfall
    outside = tracks.outside(event.object) - 0.5 * tracks.radius(event.object) - tracks.slack
    hidden = (shortfall.by <= 0) & (outside > 0)
    words = "it happens outside the frame" if hidden.any() else shortfall.words
    return Shortfall(np.where(hidden, outside, shortfall.by), words, shortfall.offsets)


def _is_same_kind(one: Event, other: Event) -> bool:
    return one == other or (one.kind == other.kind == "bounces" and one.object == other.object)


def _ends_at(tracks: Tracks, shortfall: Shortfall, t: float) -> float:
    return float(tracks.times[(tracks.times > t) & (shortfall.by > 0)].min(initial=np.inf))


def _first_from(times: np.ndarray, shortfall: Shortfall, event: Event, first: float) -> Measured:
    by = np.where(times >= first, shortfall.by, np.inf)
    happens = by <= 0
    sample = int(happens.argmax() if happens.any() else by.argmin())
    near = by[sample : sample + int(np.r_[~happens[sample:], True].argmax()) + 1]
    # An object that waits at a point reaches it when it arrives, whatever the rounding.
    closest = sample + int((near <= near.min() + 1e-5).argmax())
    offset = None if shortfall.offsets is None else complex(shortfall.offsets[closest])
    if happens.any():
        return Measured(event, round(float(times[closest if event.kind == "reaches" else sample]), 3), 0.0, offset)
    miss = min(float(by[sample]), 10.0)
    too_early = (shortfall.by <= 0) & (times < first)
    if too_early.any() and event.kind != "bounces":
        reason = f"it happens out of order, at {times[too_early][0]:.2f} s and not after {min(first, times[-1]):.2f} s"
        return Measured(event, None, miss, offset, reason)
    return Measured(event, None, miss, offset, shortfall.words.format(miss))


def _toward(tracks: Tracks, name: str, target: complex) -> np.ndarray:
    """To a point, from the nearest point of each step of a path."""
    path = tracks.path(name)
    steps = np.diff(path, append=path[-1])
    along = np.clip(dot(steps, target - path) / np.maximum(np.abs(steps) ** 2, 1e-18), 0, 1)
    return target - path - along * steps


def _tolerance(tracks: Tracks, name: str) -> float:
    return max(NEAR, 0.5 * tracks.radius(name)) + tracks.slack


def _reaches(tracks: Tracks, event: Event) -> Shortfall:
    offsets = _toward(tracks, event.object, tracks.plan.point(*event.position or (0, 0)))
    by = np.where(tracks.rows[event.object][:, OPACITY] > 0, np.abs(offsets) - _tolerance(tracks, event.object), np.inf)
    return Shortfall(by, f"it misses by {np.abs(offsets).min():.0%} of the frame's height", offsets)


def _touches(tracks: Tracks, event: Event) -> Shortfall:
    gaps, offsets = gaps_between(tracks, event.object, event.other or "")
    first = int((gaps <= 0).argmax())
    if approach := offsets[max(first - 1, 0)] - offsets[max(first - 4, 0)]:
        # Centres never meet, so a hit is as far off as its line of approach is.
        sideways = 1j * approach / abs(approach)
        offsets = np.where(gaps <= 0, sideways * dot(sideways, offsets[first - 1]), offsets)
    # A collision is the start of a contact. Two that touch from the first may pass a blow on at any time.
    touching = gaps <= 0
    lasting = touching & np.r_[np.zeros(LAG, bool), touching[:-LAG]] & ~np.logical_and.accumulate(touching)
    gaps = np.where(lasting, 1e-4, gaps)
    if _only_brushes(tracks, event, touching):
        return Shortfall(np.maximum(gaps, 1e-4), "it only brushes past", offsets)
    return Shortfall(gaps, "they stay {:.1%} of the frame's height apart", offsets)


def _only_brushes(tracks: Tracks, event: Event, touching: np.ndarray) -> bool:
    """With nothing to hold it, a loose body moves at the least touch."""
    pair = tracks.plan.layer(event.object), tracks.plan.layer(event.other or "")
    passes = touching.any() and not (touching[0] or touching[-1])
    if not (passes and pair[0].collides(pair[1])) or tracks.plan.scene.view == "side":
        return False
    until = np.flatnonzero(touching)[-1] + LAG
    return any(one.loose and not np.ptp(tracks.rows[one.name][:until], axis=0).any() for one in pair)


def gaps_between(tracks: Tracks, name: str, other: str) -> tuple[np.ndarray, np.ndarray]:
    """At each sample: how far two layers are from touching, and from the one's centre to the other's."""
    plan = tracks.plan
    layers = [plan.layer(name), plan.layer(other)]
    rows = [tracks.rows[name], tracks.rows[other]]
    shown = (rows[0][:, OPACITY] > 0) & (rows[1][:, OPACITY] > 0)
    # A leg or a bat that turns on its pivot has no footprint.
    stand = (isinstance(layer.warp, Mesh | None) and keeps_to_the_ground(plan, layer) for layer in layers)
    if plan.scene.view == "ground" and all(stand):
        rows = [_footprint_rows(plan, layer, own) for layer, own in zip(layers, rows, strict=True)]
        layers = [tracks.from_above.layer(layer.name) for layer in layers]
    middles = [centres(own, plan.aspect) + offsets_of(layer, own) for layer, own in zip(layers, rows, strict=True)]
    apart = middles[1] - middles[0]
    colliders = [collider_of(plan, layer, np.array([0, 0, 1, 0, 1])) for layer in layers]
    steps = np.diff(apart, append=apart[-1])
    gaps = distance_to_segment(np.array(0j), apart, apart + steps)
    gaps -= colliders[0].reach * rows[0][:, SCALE] + colliders[1].reach * rows[1][:, SCALE]
    # Outlines are slow, so they are tried only where the enclosing circles meet or are nearest.
    near = np.flatnonzero(gaps <= max(gaps.min(), 0) + 0.01 + tracks.slack)
    if any(layer.concave for layer in layers):
        shapes = (regions_of(plan, layer, own[near]) for layer, own in zip(layers, rows, strict=True))
        gaps[near] = shapely.distance(*shapes)
    elif not (colliders[0].radius and colliders[1].radius):
        spans = []
        for collider, own, middle in zip(colliders, rows, middles, strict=True):
            turned = (own[near, SCALE] * np.exp(1j * np.radians(own[near, ROTATION])))[:, None] * collider.corners
            along = np.real((middle[near, None] + turned)[..., None] * AXES)
            spans.append((along.min(axis=1), along.max(axis=1)))
        gaps[near] = np.maximum(spans[0][0] - spans[1][1], spans[1][0] - spans[0][1]).max(axis=1)
    # A rebound falls between two samples.
    allowance = CONTACT + tracks.slack + np.abs(steps) / 2
    return np.where(shown, gaps - allowance, np.inf), apart


def _footprint_rows(plan: Plan, layer: Layer, rows: np.ndarray) -> np.ndarray:
    positions = ground_pose_of(plan, layer).to_ground(centres(rows, plan.aspect))
    ones = np.ones(len(rows))
    return np.column_stack([np.real(positions) / plan.aspect, np.imag(positions), ones, 0 * ones, ones])


def _topples(tracks: Tracks, event: Event) -> Shortfall:
    rotation = tracks.rows[event.object][:, ROTATION]
    if tracks.colliders[event.object].radius:
        return Shortfall(np.ones(len(rotation)), "it is round, and only rolls")
    tilt = np.abs(rotation - rotation[0])
    if tracks.plan.layer(event.object).free_from < np.inf and tilt[-1] < TOPPLED <= tilt.max():
        return Shortfall(np.full(len(tilt), 1 - tilt[-1] / TOPPLED), "it rocks back upright")
    return Shortfall(1 - tilt / TOPPLED, f"it tilts by only {tilt.max():.0f} degrees")


def _enters(tracks: Tracks, event: Event) -> Shortfall:
    plan = tracks.plan
    path = tracks.path(event.object)
    layer = plan.layer(event.object)
    if isinstance(layer.matter, Pour) and layer.start.alpha == 0:
        # A stream has no one centre that goes in.
        pours = (layer.matter.into == event.other) & (tracks.times >= layer.start.t)
        return Shortfall(np.where(pours, 0, 1.0), "it is poured elsewhere")
    if event.other in [pocket.name for pocket in plan.scene.pockets]:
        return _is_potted(tracks, event)
    if not (container := next((one for one in plan.scene.containers if one.name == event.other), None)):
        return Shortfall(np.ones(len(path)), f"{event.other} is no container")
    lips = inside_of(plan, container)[[0, -1]]
    offsets = _toward(tracks, event.object, complex(lips.mean()))
    by = np.maximum(np.abs(offsets) - abs(lips[1] - lips[0]) / 2, 1e-3) + np.abs(offsets) * 1e-3
    by += np.diff(np.imag(path), append=np.inf) < 0
    entry = entry_of(plan, container, path)
    lowest = path[-1] + 0.5j * tracks.radius(event.object) * np.arange(2)
    if entry is not None and (container.bottomless or is_within(plan, container, lowest).any()):
        by[entry : entry + 2] = 0
    words = "it misses the mouth by {:.1%} of the frame's height" if entry is None else "it comes out again"
    return Shortfall(by, words, offsets)


def _is_potted(tracks: Tracks, event: Event) -> Shortfall:
    name = event.object
    gone = tracks.rows[name][-1, OPACITY] < 0.5
    if (plan := tracks.plan).scene.view == "ground" and not gone:
        # At a slant a ball's centre is seen above the hole, so its aim is judged on the ground.
        footprints = _footprint_rows(plan, plan.layer(name), tracks.rows[name])
        tracks = Tracks(tracks.from_above, tracks.times, {name: footprints}, tracks.slack)
    pocket = next(one for one in tracks.plan.scene.pockets if one.name == event.other)
    centre = tracks.plan.point(*pocket.centre)
    radius = capture_radius(pocket, tracks.colliders[name])
    near = radius + tracks.radius(name) * (plan.scene.view == "ground") + max(tracks.slack, 0.002)
    inside = _until_the_end(np.abs(tracks.path(name) - centre) < near) & gone
    if not tracks.slack:  # A plan says when it begins to sink.
        inside &= tracks.rows[name][:, OPACITY] < 1
    offsets = _toward(tracks, name, centre)
    by = np.where(inside, 0, np.maximum(np.abs(offsets) - radius, 1e-3))
    # Once it sinks it is drawn to the middle, which says nothing of its aim.
    return Shortfall(by, "it misses by {:.0%} of the frame's height", None if inside.any() else offsets)


def _bounces(tracks: Tracks, event: Event) -> Shortfall:
    path = tracks.path(event.object)
    interval = tracks.times[1] - tracks.times[0]
    padded = np.pad(path, 3, mode="edge")
    arriving = padded[2:-4] - padded[1:-5]
    leaving = padded[5:-1] - padded[4:-2]
    quick = np.minimum(np.abs(arriving), np.abs(leaving)) > SLOWEST_REBOUND * interval + tracks.slack / 4
    turns = np.abs(np.angle(leaving * np.conj(arriving))) > SHARPEST_TURN
    if tracks.plan.scene.view != "top":
        # In flight it turns downward, however sharply.
        turns &= (np.imag(leaving - arriving) < 0) | (np.real(leaving) * np.real(arriving) < 0)
    rebounds = quick & turns & (tracks.rows[event.object][:, OPACITY] > 0.99)
    for other in tracks.plan.layers if rebounds.any() else ():
        if other.name != event.object and other.free_from < np.inf:
            rebounds &= np.convolve(gaps_between(tracks, event.object, other.name)[0] <= 0, np.ones(7), "same") == 0
    for container in tracks.plan.scene.containers if not event.position else ():
        # A shot that rattles in the rim is no bounce shot.
        wall = inside_of(tracks.plan, container)
        gaps = distance_to_segment(path[:, None], wall[:-1], wall[1:]).min(axis=1)
        rebounds &= gaps > tracks.radius(event.object) + NEAR + tracks.slack
    rebounds = np.convolve(rebounds, np.ones(3), "same") > 0
    if not event.position:
        return Shortfall(np.where(rebounds, 0, 1.0), "no such rebound is seen")
    offsets = tracks.plan.point(*event.position) - path
    by = np.abs(offsets) - 3 * _tolerance(tracks, event.object)
    words = "it rebounds {:.0%} of the frame's height away" if rebounds.any() else "it does not rebound"
    return Shortfall(np.where(rebounds, by, np.maximum(by, 0) + 1), words, offsets)


def _falls(tracks: Tracks, event: Event) -> Shortfall:
    layer = tracks.plan.layer(event.object)
    if isinstance(matter := layer.matter, Particles | Pour) and layer.start.alpha == 0:
        # Snow or a stream has no one centre that comes down.
        down = isinstance(matter, Pour) or matter.arrow[1][1] > matter.arrow[0][1]
        return Shortfall(np.where(down & (tracks.times >= layer.start.t), 0, 1.0), "it is not blown downward")
    y = np.imag(tracks.path(event.object))
    drop = (y - np.minimum.accumulate(y)) * (tracks.plan.scene.view != "top")
    needed = max(SHORTEST_FALL, 0.5 * tracks.radius(event.object))
    words = f"it comes down by only {drop.max():.0%} of the frame's height"
    return Shortfall(needed - drop, "nothing falls in the top view" if tracks.plan.scene.view == "top" else words)


def _breaks(tracks: Tracks, event: Event) -> Shortfall:
    """It stops being the object that it was: it is replaced by its pieces, or morphs into another image."""
    appearances = tracks.plan.layer(event.object).appearances
    opacity = tracks.rows[event.object][:, OPACITY]
    gone = (opacity == 0) & (np.maximum.accumulate(opacity) > 0) & (tracks.outside(event.object) < 0)
    changed = tracks.times >= next((one.t for one in appearances if one.image != appearances[0].image), np.inf)
    return Shortfall(np.where(gone | changed, 0, 1.0), "it stays whole")


def _leaves(tracks: Tracks, event: Event) -> Shortfall:
    radii = tracks.radius(event.object) * tracks.rows[event.object][:, SCALE] / tracks.plan.layer(event.object).start.s
    by = 0.5 * radii - tracks.slack - tracks.outside(event.object)
    # One that comes in from outside has not left.
    seen = np.maximum.accumulate(by > 0)
    return Shortfall(np.where(seen, by, np.inf), "it stays {:.0%} of the frame's height short of that")


def _rests(tracks: Tracks, event: Event) -> Shortfall:
    name = event.object
    path = tracks.path(name)
    swing = np.radians(tracks.rows[name][:, ROTATION] - tracks.rows[name][-1, ROTATION]) * tracks.radius(name)
    swing *= not tracks.colliders[name].radius
    still = _until_the_end(np.abs(path - path[-1]) + np.abs(swing) <= STILL + tracks.slack)
    end = np.ones(len(path))
    offset = event.position and tracks.plan.point(*event.position) - path[-1]
    offsets = None if offset is None else offset * end
    if offset is not None and (miss := abs(offset) - _tolerance(tracks, name)) > 0:
        return Shortfall(miss * end, f"it ends {abs(offset):.0%} of the frame's height away", offsets)
    if (outside := tracks.outside(name)[-1]) > 0:
        return Shortfall(outside * end, "it ends outside the frame", offsets)
    if still.all():
        return Shortfall(end, "it never moves", offsets)
    if tracks.times[-1] - tracks.times[still][0] < SHORTEST_REST:
        speed = abs(path[-1] - path[-2]) / (tracks.times[1] - tracks.times[0])
        return Shortfall(max(speed, 1e-3) * 0.1 * end, "it is still moving at the end", offsets)
    return Shortfall(np.where(still, 0, 1.0), "", offsets)


def _until_the_end(flags: np.ndarray) -> np.ndarray:
    return np.logical_and.accumulate(flags[::-1])[::-1]


DETECTORS: dict[EventKind, Callable[[Tracks, Event], Shortfall]] = {
    "reaches": _reaches,
    "touches": _touches,
    "topples": _topples,
    "enters": _enters,
    "bounces": _bounces,
    "falls": _falls,
    "breaks": _breaks,
    "leaves": _leaves,
    "rests": _rests,
}
