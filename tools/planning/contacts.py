"""Predicted contacts: what a planned layer runs into, and whether its arrow means that as a collision."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ..motion.curves import dot
from ..motion.events import Tracks, gaps_between
from ..motion.physics.colliders import TOUCH, Collider, collider_of, penetration
from ..motion.plan import Layer, Plan
from ..motion.solver import solve

GRAZE = 0.006
"""In frame heights. An arrow that brings an object no deeper into another than this passes it by."""
LEVEL = np.radians(25)
"""An arrow that is flatter than this runs along the surface."""
SAME_DEPTH = 0.25
"""Objects whose bases differ by less than this share of the taller one's height stand side by side."""
_last_plan: dict[str, Tracks] = {}


@dataclass(frozen=True)
class PredictedContact:
    t: float
    """The last moment before they touch."""
    other: str
    colliders: tuple[Collider, Collider]
    """The layer's and the other's, as they meet."""
    heading: complex
    """The direction in which the layer closes on the other."""

    @property
    def is_aimed(self) -> bool:
        """Whether the middle of one is on course for the other. Round objects also strike at a glance."""
        mine, theirs = self.colliders
        across = 1j * self.heading
        off = abs(float(dot(across, theirs.centre - mine.centre)))
        return bool(mine.radius and theirs.radius) or off < max(mine.breadth(across), theirs.breadth(across)) / 2

    @property
    def is_at_other_depths(self) -> bool:
        """Whether two objects that travel along the ground do so one behind the other."""
        mine, theirs = self.colliders
        is_round = mine.radius or theirs.radius
        return not (is_round or side_by_side(mine, theirs)) and is_level(np.array([0, self.heading]))


def side_by_side(one: Collider, other: Collider) -> bool:
    return abs(one.base - other.base) < SAME_DEPTH * max(one.breadth(1j), other.breadth(1j))


def runs_along(path: np.ndarray, collider: Collider, struck: Collider) -> bool:
    """Whether a path keeps to the ground. One from a tall object straight into a short one beside it does too."""
    return is_level(path) or (len(path) == 2 and not collider.radius and side_by_side(collider, struck))


def is_level(path: np.ndarray) -> bool:
    steps = np.diff(path)
    return bool((np.abs(np.imag(steps)) <= np.tan(LEVEL) * np.abs(np.real(steps))).all())


def predict_contacts(plan: Plan, name: str, misses: Collection[str] = ()) -> list[PredictedContact]:
    """Where a layer, as planned, first runs into each other one. The earliest comes first."""
    layer = plan.layer(name)
    others = [other for other in plan.layers if other.name not in (name, *misses) and layer.collides(other)]
    tracks = _as_planned(plan) if others else None
    contacts = (_first_contact(tracks, layer, other) for other in others if tracks)
    return sorted(filter(None, contacts), key=lambda contact: (contact.t, contact.other))


def _first_contact(tracks: Tracks, layer: Layer, other: Layer) -> PredictedContact | None:
    plan = tracks.plan
    mine = tracks.rows[layer.name]
    theirs = tracks.rows[other.name]
    apart = tracks.path(other.name) - tracks.path(layer.name)
    if np.abs(apart).min() > tracks.radius(layer.name) + tracks.radius(other.name) + TOUCH:
        return None
    near = gaps_between(tracks, layer.name, other.name)[0] <= 0
    # An object that slides along what it rests on, or carries, does not strike it.
    at_first, normal = penetration(tracks.colliders[layer.name], tracks.colliders[other.name])
    stacked = plan.scene.view == "side" and at_first > -TOUCH and abs(normal.imag) > 0.7
    at_first = max(at_first, 0) + TOUCH * stacked
    touched = None
    for n in np.flatnonzero(near & np.r_[False, np.diff(apart) != 0]):
        colliders = collider_of(plan, layer, mine[n]), collider_of(plan, other, theirs[n])
        depth = penetration(*colliders)[0] - at_first
        touched = None if depth <= 0 else touched or n
        if touched and depth > GRAZE:
            step = complex(apart[n - 1] - apart[n])
            t = round(float(tracks.times[max(touched - 2, 0)]), 4)
            return PredictedContact(t, other.name, colliders, step / abs(step))
    return None


def _as_planned(plan: Plan) -> Tracks:
    """Those of the last plan are kept, since each of its layers asks in turn."""
    key = plan.model_dump_json(exclude={"layers": {"__all__": {"passes"}}})
    if (tracks := _last_plan.get(key)) is None:
        times = np.linspace(0, plan.seconds, 601)
        _last_plan.clear()
        tracks = _last_plan[key] = Tracks(plan, times, solve(plan, contacts=False).at(times), TOUCH)
    return tracks


def with_passing(plan: Plan, hits: Mapping[str, bool | None]) -> Plan:
    """With each arrowed layer set to pass what it is not to strike. `hits` is each arrow's `hit`.

    A blow is all or nothing: a layer that strikes one object is solid to the rest of the pile too.
    """

    def is_meant(name: str, contact: PredictedContact) -> bool:
        if hits[name] or hits.get(contact.other):
            return True
        return contact.is_aimed and not (contact.other in hits and contact.is_at_other_depths)

    plan = plan.replace(layers=[layer.model_copy() for layer in plan.layers])
    for name in sorted(hits, key=lambda name: hits[name] is not False):
        if hits[name] is False:
            passed = [other for other in plan.names if other != name and not hits.get(other)]
        else:
            contacts = predict_contacts(plan, name)
            passed = [] if any(is_meant(name, one) for one in contacts) else [one.other for one in contacts]
        plan.layer(name).passes = list(dict.fromkeys([*plan.layer(name).passes, *passed]))
    return plan
