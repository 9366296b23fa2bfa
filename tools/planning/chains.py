"""Several motions of one object, joined into one."""

from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..motion.anchored import Hinge, Mesh
from ..motion.curves import REVERSAL
from ..motion.plan import Fitted, Fixed, Layer, Plan, State
from ..motion.projection import projection_of
from ..motion.solver import solve
from ..motion.tracks import SCALE, key_points
from ..spec.motions import (
    POSES,
    Aim,
    Anchored,
    Deforming,
    Launch,
    Motion,
    Push,
    Shattering,
    Splashing,
    is_simulated,
)
from ..spec.scene import ObjectSpec
from .ground_motion import with_headings
from .legs import MOMENT, is_a_wait, is_first_in_perspective, is_in_perspective, leg_of, overlap, with_moved_tail
from .sequencing import arrival_of
from .warp_keys import with_later_motion

SAMPLES_A_SECOND = 40
ALOFT = 1e-3
"""In frame heights."""


def chained(plan: Plan, one: ObjectSpec) -> Layer:
    """An object's motions as one. All but the last are solved here, and kept as samples."""
    layer = plan.layer(one.name)
    states = [layer.start]
    nose = None
    # The first motion's wait delays the whole sequence, later.
    arrivals = [arrival_of(plan, plan.layer(later.after)) if later.after else 0 for later in one.motions[1:]]
    awaited = one.motions[0].after
    delay = arrival_of(plan, plan.layer(awaited)) if awaited and any(arrivals) else 0
    origins = [0, *(max(arrival - delay, 0) for arrival in arrivals)]
    for number, (motion, origin) in enumerate(zip(one.motions, origins, strict=True)):
        is_last = number == len(one.motions) - 1
        with blaming(one.name):
            _check_link(motion, not is_last)
        start = max(origin + (motion.start or 0), states[-1].t)
        if start >= plan.seconds and number and not is_simulated(motion):
            raise InputError(f"{one.name}'s earlier motions last until the video ends. Give them an earlier end.")
        if motion.start and not motion.after and motion.start < states[-1].t - MOMENT:
            raise overlap(one, states[-1])
        if start > states[-1].t:
            states.append(states[-1].replace(t=start))
        if isinstance(motion, Push):
            return _sampled(layer, states, release=start, velocity=motion.velocity, spin=motion.spin)
        if isinstance(motion, Launch):
            return _sampled(layer, states, release=start)
        goes_on = layer.warp if isinstance(motion, Anchored | Deforming) else None
        leg = leg_of(plan, one, number, states[-1], origins, goes_on)
        if arrival_of(plan, leg) <= states[-1].t:
            raise overlap(one, states[-1])
        if isinstance(goes_on, Hinge | Mesh):
            moved = with_moved_tail(one, motion, states[-1])
            assert isinstance(leg.warp, Hinge | Mesh) and isinstance(moved, Anchored | Deforming)
            with blaming(one.name):
                warp = with_later_motion(plan, goes_on, moved, leg.warp.during)
            leg = leg.replace(warp=warp.replace(end=leg.warp.end), outline=layer.outline)
        said = getattr(motion, "faces_its_way", False)
        if turns := said or (said is None and nose is not None and not _reverses(plan, leg, nose)):
            leg, nose = _facing(plan, leg, nose)
        # A heading and a depth are the whole layer's, so a motion that has its own is sampled too.
        is_own = turns or is_in_perspective(plan, motion)
        if is_last and isinstance(own := leg.motion, Fitted) and not is_own:
            primitives = ["sampled"] * (len(states) - 1) + own.segments
            return layer.replace(
                motion=own.replace(states=states + own.states[1:], primitives=primitives),
                matter=leg.matter or layer.matter,
            )
        first, *later = _samples(plan, leg, states[-1], motion)
        if is_first_in_perspective(plan, one, number):  # Only a fall can tell that the photo shows it in the air.
            states = [state.replace(floor=first.floor) for state in states]
            plan = plan.with_motions({one.name: Fixed(state=states[0])})
        states += later
        layer = layer.replace(warp=leg.warp, outline=leg.outline) if leg.warp else layer
        layer = layer.replace(matter=leg.matter or layer.matter)
    if layer.warp and all(map(_keeps_its_place, one.motions)):
        return layer.replace(warp=layer.warp.replace(end=None), solid=False)
    return _sampled(layer, states, release=states[-1].t if is_simulated(one.motions[-1]) else None)


def is_chain(one: ObjectSpec) -> bool:
    return len(one.motions) > 1 or bool(one.anchored and one.anchored.release)


def _keeps_its_place(motion: Motion) -> bool:
    """Whether a warp alone can show it."""
    return is_a_wait(motion) or (getattr(motion, "law", None) in POSES and not is_simulated(motion))


def _check_link(motion: Motion, followed: bool) -> None:
    if followed and is_simulated(motion):
        raise InputError("physics decides what follows a launch or a release, so that must be its last motion")
    if followed and (isinstance(motion, Shattering | Splashing) or getattr(motion, "law", "") == "melt"):
        raise InputError("nothing follows breaking, a splash or melting, so that must be its last motion")
    if isinstance(motion, Aim) or (isinstance(motion, Push) and (motion.by_mass or motion.pivot)):
        raise InputError("aim, by_mass and a pinned push are for an object's only motion. Use launch or push")
    if isinstance(motion, Anchored) and motion.law == "flow":
        raise InputError("what flows stays where it is, and has no other motion")


def _facing(plan: Plan, leg: Layer, nose: float | None) -> tuple[Layer, float | None]:
    """The leg turned along its path, and the way that it faces in the photo, which its first such leg tells."""
    if nose is None:
        leg = with_headings(plan.with_layer(leg), {leg.name: True}, from_above=True).layer(leg.name)
        facing = getattr(leg.motion, "facing", None)
        return leg, None if facing is None else facing - leg.start.r
    return leg.replace(motion=leg.motion.replace(facing=nose + leg.start.r)), nose


def _reverses(plan: Plan, leg: Layer, nose: float) -> bool:
    step = np.diff(key_points(plan, leg)[[0, -1]])[0]
    return bool(abs(np.angle(step * np.exp(-1j * np.radians(nose + leg.start.r)))) > REVERSAL)


def _samples(plan: Plan, leg: Layer, pose: State, motion: Motion) -> list[State]:
    """The states of a motion, from `pose` on."""
    end = arrival_of(plan, leg)
    times = np.linspace(pose.t, end, 2 + int(SAMPLES_A_SECOND * max(end - pose.t, 0)))
    if isinstance(leg.warp, Mesh):
        return [pose, pose.replace(t=end)]
    if leg.warp and is_simulated(motion):  # It is let go at speed, and so does not settle first.
        leg = leg.replace(warp=leg.warp.replace(end=None))
    in_perspective = is_in_perspective(plan, motion)
    view = "side" if plan.scene.view == "ground" and not in_perspective else plan.scene.view
    solution = solve(plan.replace(layers=[leg]).with_scene(view=view), contacts=False)
    rows = solution.tracks[leg.name](times)
    if leg.warp:
        rows += pose.row() - rows[0]
    floors = [pose.floor] * len(times)
    if in_perspective:
        depths = solution.depths(times)[leg.name]
        rows[:, SCALE] *= depths / depths[0]
        beneath = np.imag(projection_of(plan).to_picture(solution.places(times)[leg.name], 0)[0]).round(5)
        lifts = solution.in_space[leg.name].lift(times)
        floors = [None if lift <= ALOFT else floor for floor, lift in zip(beneath.tolist(), lifts, strict=True)]
    states = zip(np.column_stack([times, rows]).round(5).tolist(), floors, strict=True)
    return [State(t=t, x=x, y=y, s=s, r=r, alpha=alpha, floor=floor) for (t, x, y, s, r, alpha), floor in states]


def _sampled(layer: Layer, states: list[State], **release: Any) -> Layer:
    return layer.replace(motion=Fitted(states=states, primitives=["sampled"], **release))
