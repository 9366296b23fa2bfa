"""Whether motion in a plan is lawful and can be seen: no free energy, no jumps, not too quick, and in the frame."""

from itertools import pairwise

import numpy as np

from ...motion.physics.colliders import TOUCH, penetration
from ...motion.plan import Fitted
from ...motion.segments import Bend
from ...motion.tracks import SCALE
from ...spec.arguments import on_grid
from ...workspace.verdict import Check
from .samples import Body, intervals, of_the_height

MOST_BEND = 0.15
"""As a share of the motion's extent. Measured tracks of real objects need under 0.05."""
LEAST_JUMP, LEAST_JOURNEY = 0.06, 0.12
"""In frame heights."""
INSTANT = 4
"""Samples: a little less than one frame of the video model's."""
BRIEFEST = 3 / 16
"""Seconds: three frames of the video model's."""


def against_its_law(body: Body, bend: Bend | None) -> Check | None:
    if bend is None or not isinstance(body.layer.motion, Fitted) or not (bend.fault or bend.share > MOST_BEND):
        return None
    state = body.layer.motion.states[bend.state]
    (sample,) = body.samples(state.t)
    if bend.fault:
        return body.fault("law", sample, f"cannot move so. {bend.fault}", "")
    detail = (
        f"is bent off its law by {bend.share:.0%} of its motion to reach {on_grid(state.x, state.y)} at "
        f"{state.t:.2f} s; the law alone gives {on_grid(*bend.lawful)}."
    )
    return body.fault("law", sample, detail, "Set approximate_times, move that state, or choose another primitive.")


def gaining_energy(body: Body, others: list[Body]) -> Check | None:
    if not (body.moves and isinstance(body.layer.motion, Fitted)):
        return None
    return _climbs_higher(body, others) or _asked_to_rebound_higher(body, others) or _outruns_its_striker(body, others)


def jumping(body: Body) -> Check | None:
    seen = body.shown & np.roll(body.shown, -1) & (body.beyond_the_frame < body.reach)
    # How far it goes in the next instant, in the one before that and in the one after.
    covered = np.pad(np.cumsum(np.abs(body.steps) * seen), (INSTANT + 1, 2 * INSTANT), mode="edge")
    covered[: INSTANT + 1] = 0
    spans = covered[INSTANT:] - covered[:-INSTANT]
    before, steps, after = (spans[n * INSTANT : n * INSTANT + len(seen)] for n in range(3))
    # What is simulated cannot jump, though a run-up that a blow cuts short may look like it.
    seen &= body.times + 2 * INSTANT * body.times[1] < body.layer.free_from
    advice = "Give the states on either side more time between them."
    for sample in np.flatnonzero(seen & (steps > LEAST_JUMP) & (steps > 4 * np.maximum(before, after))).tolist():
        return body.fault("jumps", sample, f"jumps by {of_the_height(steps[sample])} {body.at(sample)}.", advice)
    growth = np.r_[body.rows[1:, SCALE] / body.rows[:-1, SCALE], 1]
    swells = (np.abs(np.diff(body.reach, append=0)) > LEAST_JUMP / 4) & (abs(growth - 1) > 0.25)
    for sample in np.flatnonzero(seen & swells).tolist():
        return body.fault("jumps", sample, f"jumps to {growth[sample]:.1f} times its size {body.at(sample)}.", advice)
    return None


def out_of_frame(body: Body, meant_to_stay: bool, has_arrow: bool = False) -> Check | None:
    """An object may leave if it is struck, falls or has a state out there, unless the storyboard keeps it in view."""
    if not isinstance(motion := body.layer.motion, Fitted):
        return None
    margin = body.reach[0] / 2
    sent_out = any(min(s.x * body.plan.aspect, (1 - s.x) * body.plan.aspect, s.y, 1 - s.y) < 0 for s in motion.states)
    if sent_out and not meant_to_stay:
        return None
    for start, end in intervals(body.shown & (body.beyond_the_frame > margin) & (body.times < body.layer.free_from)):
        t = body.times[start]
        away = (end - start) * body.times[1]
        falling = not sent_out and body.path[start].imag > 0 and any(law.falls for law in body.laws(t, t))
        past_its_head = has_arrow and t > motion.states[-1].t
        if start and away > 0.06 * body.plan.seconds and not (falling or past_its_head):
            far = of_the_height(body.beyond_the_frame[start:end].max())
            detail = f"leaves the frame {body.at(start)}, for {away:.1f} s and by up to {far}."
            advice = (
                "Add a state inside the frame there, or shorten the time. If it is to leave, say so in the storyboard."
            )
            return body.fault("in frame", start, detail, advice)
    return None


def too_quick(bodies: list[Body], period: float | None = None) -> Check | None:
    """Bodies that are simulated together make one event, which lasts for as long as any of them moves."""
    steps = np.array([np.abs(body.steps) * (body.shown & (body.beyond_the_frame < body.reach)) for body in bodies])
    body = bodies[steps.sum(axis=1).argmax()]
    total = steps.sum(axis=0)
    briefest = min(BRIEFEST, body.plan.seconds / 12)
    interval = body.times[1]
    advice = "Slow it down: more time between its states, a lower pace or push, or less gravity."
    if 0 < (glimpse := body.shown.sum() * interval) < briefest / 1.5:
        sample = int(body.shown.argmax())
        return body.fault(
            "pace", sample, f"is shown for only {glimpse:.2f} s, {body.at(sample)}.", "Show it for longer."
        )
    if period and period < briefest:
        return body.fault("pace", 0, f"swings once every {period:.2f} s, which is too quick to see.", advice)
    for start, end in intervals(total > 1e-6):
        covered = np.cumsum(np.sort(total[start:end])[::-1])
        lasts = (1 + np.searchsorted(covered, 0.95 * covered[-1])) * interval
        if covered[-1] > LEAST_JOURNEY and lasts < 0.85 * briefest:
            detail = (
                f"covers {of_the_height(covered[-1])} in {lasts:.2f} s, starting {body.at(start)}: too quick to see."
            )
            return body.fault("pace", start, detail, advice)
    return None


def _climbs_higher(body: Body, others: list[Body]) -> Check | None:
    """With nothing to drive it, an object cannot come to the top of its path higher than it last did."""
    y = np.imag(body.path)
    fall = np.imag(body.steps)
    tops = [end for _, end in intervals(fall < -1e-7) if end < len(y) - 1]
    if abs(body.steps[0]) < 0.1 * np.abs(body.steps).max() and fall[0] >= 0:
        tops.insert(0, 0)
    for before, after in pairwise(tops):
        laws = body.laws(body.times[before], body.times[after])
        low = before + int(y[before:after].argmax())
        dropped = y[low] - y[before]
        risen = y[low] - y[after]
        # Speed across the image can be turned into height on a ramp, but not by a bounce.
        coasting = abs(body.steps[before]) > 0.2 * abs(body.steps[low - 1]) and not all(law.falls for law in laws)
        if not laws or body.times[after] > body.layer.free_from or not all(law.passive for law in laws) or coasting:
            continue
        if body.plan.scene.view == "top" and any(law.grounded for law in laws):
            continue
        if dropped > LEAST_JUMP / 2 and risen > 1.1 * dropped + 0.02 and not _touching(body, others, low):
            return _rebound_fault(body, after, dropped, risen)
    return None


def _asked_to_rebound_higher(body: Body, others: list[Body]) -> Check | None:
    """A fit can reach such states only by a leap that none of them shows. An object that is hurled down may."""
    states = body.layer.motion.states if isinstance(body.layer.motion, Fitted) else []
    top = 0
    for n in range(2, len(states)):
        earlier = states[top]
        low = max(states[top:n], key=lambda state: state.y)
        state = states[n]
        laws = body.laws(earlier.t + 1e-6, state.t)
        start, floor, end = body.samples(earlier.t, low.t, state.t)
        dropped = low.y - earlier.y
        risen = low.y - state.y
        hurled = top == 0 and body.steps[start].imag > 0.2 * np.abs(body.steps).max()
        free = laws and all(law.falls for law in laws) and not (hurled or _touching(body, others, floor))
        if free and dropped > LEAST_JUMP / 2 and risen > 1.1 * dropped + 0.02:
            return _rebound_fault(body, end, dropped, risen)
        top = n - 1 if states[n - 1].y < min(states[n - 2].y, state.y) else top
    return None


def _rebound_fault(body: Body, sample: int, dropped: float, risen: float) -> Check:
    detail = f"gains energy: it comes down by {of_the_height(dropped)}, then goes up by {risen:.0%}, {body.at(sample)}."
    return body.fault("energy", sample, detail, "Make each high point lower than the one before.")


def _outruns_its_striker(body: Body, others: list[Body]) -> Check | None:
    """Even the heaviest, springiest blow sends an object off at only twice the striker's speed."""
    speed = np.abs(body.steps)
    window = max(3, len(body.times) // 50)
    start = int((speed > 0.2 * speed.max()).argmax())
    laws = body.laws(*body.times[[min(start + 2, len(speed) - 1)] * 2])
    if start < window or not laws or not (laws[0].passive and laws[0].grounded):
        return None
    for other in _touching(body, others, start):
        given = np.abs(other.steps[start - window : start + 1]).max()
        got = speed[start : start + 3].max()
        if given > 1e-6 and got > 2.3 * given:
            detail = (
                f"gains energy: it sets off at {got / given:.1f} times the speed of {other.name}, {body.at(start)}."
            )
            advice = f"Give {other.name} release at the contact and {body.name} stays: loose, to simulate the blow."
            return body.fault("energy", start, detail, advice, other)
    return None


def _touching(body: Body, others: list[Body], sample: int) -> list[Body]:
    movers = (other for other in others if other is not body and other.moves and other.shown[sample])
    return [other for other in movers if penetration(body.collider(sample), other.collider(sample))[0] > -2 * TOUCH]
