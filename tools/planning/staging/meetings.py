"""What a planned layer runs into, and whether its arrow means that as a strike."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ...motion.curves import dot
from ...motion.physics.forms import TOUCH, Form, form_of, overlap
from ...motion.plan import Plan
from ...motion.solving import solve
from ...motion.tracks import OPACITY, centres

GRAZE = 0.006
"""In frame heights. An arrow that brings a thing no deeper into another than this passes it by."""
LEVEL = np.radians(25)
"""An arrow that is flatter than this runs along the surface."""
SAME_DEPTH = 0.25
"""Things whose bases differ by less than this share of the taller one's height stand side by side."""


@dataclass(frozen=True)
class Meeting:
    t: float
    """The last moment before they touch."""
    other: str
    forms: tuple[Form, Form]
    """The layer's and the other's, as they meet."""
    heading: complex
    """The direction in which the layer closes on the other."""

    @property
    def is_aimed(self) -> bool:
        """Whether the middle of one is on course for the other. Round things also strike at a glance."""
        (mine, theirs), across = self.forms, 1j * self.heading
        off = abs(float(dot(across, theirs.centre - mine.centre)))
        return bool(mine.radius and theirs.radius) or off < max(mine.breadth(across), theirs.breadth(across)) / 2

    @property
    def is_at_other_depths(self) -> bool:
        """Whether two things that travel along the ground do so one behind the other."""
        mine, theirs = self.forms
        return not (side_by_side(mine, theirs) or mine.radius or theirs.radius) and is_level(
            np.array([0, self.heading])
        )


def side_by_side(one: Form, other: Form) -> bool:
    return abs(one.base - other.base) < SAME_DEPTH * max(one.breadth(1j), other.breadth(1j))


def runs_along(way: np.ndarray, form: Form, struck: Form) -> bool:
    """Whether a way keeps to the ground. One from a tall thing straight into a short one beside it does too."""
    return is_level(way) or (len(way) == 2 and not form.radius and side_by_side(form, struck))


def is_level(way: np.ndarray) -> bool:
    steps = np.diff(way)
    return bool((np.abs(np.imag(steps)) <= np.tan(LEVEL) * np.abs(np.real(steps))).all())


def meetings_of(plan: Plan, name: str, misses: Collection[str] = ()) -> list[Meeting]:
    """Where a layer, as planned, first runs into each other one. The earliest comes first."""
    layer, times = plan.layer(name), np.linspace(0, plan.seconds, 601)
    others = [other for other in plan.layers if other.name not in (name, *misses) and layer.collides(other)]
    rows, meetings = solve(plan, contacts=False).at(times) if others else {}, []
    for other in others:
        mine, theirs = rows[name], rows[other.name]
        a, b = form_of(plan, layer), form_of(plan, other)
        apart = centres(theirs, plan.aspect) - centres(mine, plan.aspect)
        near = (np.abs(apart) < a.reach + b.reach + TOUCH) & (mine[:, OPACITY] * theirs[:, OPACITY] > 0)
        # A thing that slides along what it rests on, or carries, does not strike it.
        at_first, normal = overlap(a, b)
        stacked = plan.scene.view == "side" and at_first > -TOUCH and abs(normal.imag) > 0.7
        at_first, touched = max(at_first, 0) + TOUCH * stacked, None
        for n in np.flatnonzero(near & np.r_[False, np.diff(apart) != 0]):
            forms = form_of(plan, layer, mine[n]), form_of(plan, other, theirs[n])
            depth = overlap(*forms)[0] - at_first
            touched = None if depth <= 0 else touched or n
            if touched and depth > GRAZE:
                step = complex(apart[n - 1] - apart[n])
                meetings.append(
                    Meeting(round(float(times[max(touched - 2, 0)]), 4), other.name, forms, step / abs(step))
                )
                break
    return sorted(meetings, key=lambda meeting: (meeting.t, meeting.other))


def with_passing(plan: Plan, hits: Mapping[str, bool | None]) -> Plan:
    """With each arrowed layer set to pass what it is not to strike. `hits` is each arrow's `hit`.

    A blow is all or nothing: a layer that strikes one thing is solid to the rest of the pile too.
    """

    def is_meant(name: str, meeting: Meeting) -> bool:
        if hits[name] or hits.get(meeting.other):
            return True
        return meeting.is_aimed and not (meeting.other in hits and meeting.is_at_other_depths)

    plan = plan.model_copy(update={"layers": [layer.model_copy() for layer in plan.layers]})
    for name in sorted(hits, key=lambda name: hits[name] is not False):
        if hits[name] is False:
            passed = [other for other in plan.names if other != name and not hits.get(other)]
        else:
            meetings = meetings_of(plan, name)
            passed = [] if any(is_meant(name, one) for one in meetings) else [one.other for one in meetings]
        plan.layer(name).passes = list(dict.fromkeys([*plan.layer(name).passes, *passed]))
    return plan
