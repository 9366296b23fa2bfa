"""Whether motion in a plan is lawful and can be seen: no free energy, no jumps, on its pivot, and in the frame."""

from itertools import pairwise

import numpy as np
import shapely

from ...motion.anchored import Flow, Flutter, Mesh, Sway, pins_of
from ...motion.curves import as_complex
from ...motion.laws.oscillation import PENDULUM
from ...motion.physics.colliders import TOUCH, penetration
from ...motion.plan import Fitted, Layer
from ...motion.tracks import SCALE, beyond_the_frame, key_points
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
LOOSE = 0.05
"""In frame heights. A stem that ends further than this from its pivot is not on it."""
LONGEST_UNSEEN = 2.5
"""In frame heights. On a longer string an object only slides to and fro."""
STRETCH = 0.15
"""Of a string's length. An object that bends may lose or gain four times this on its inner and outer sides."""
PIVOT_ADVICE = "Give pivot where it is held, and toward. An object on a stem needs sway."


def against_its_law(body: Body) -> Check | None:
    if not (bend := body.solution.bends.get(body.name)) or not (bend.fault or bend.share > MOST_BEND):
        return None
    state = body.layer.states[bend.state]
    sample = int(np.abs(body.times - state.t).argmin())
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
    return _climbs_higher(body, others) or _outruns_its_striker(body, others)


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
    sent_out = (beyond_the_frame(key_points(body.plan, body.layer), body.plan.aspect) > 0).any()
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
            advice = "Add a state in the frame there, or shorten the time. If it is to leave, say so in the storyboard."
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
        detail = f"is shown for only {glimpse:.2f} s, {body.at(sample)}."
        return body.fault("pace", sample, detail, "Show it for longer.")
    if period and period < briefest:
        return body.fault("pace", 0, f"swings once every {period:.2f} s, which is too quick to see.", advice)
    for start, end in intervals(total > 1e-6):
        covered = np.cumsum(np.sort(total[start:end])[::-1])
        lasts = (1 + np.searchsorted(covered, 0.95 * covered[-1])) * interval
        if covered[-1] > LEAST_JOURNEY and lasts < 0.85 * briefest:
            detail = f"covers {of_the_height(covered[-1])} in {lasts:.2f} s, starting {body.at(start)}"
            return body.fault("pace", start, f"{detail}: too quick to see.", advice)
    return None


def swings(layer: Layer) -> bool:
    """Whether it follows the pendulum's law, and is not let go."""
    return layer.laws == [PENDULUM] and layer.free_from == np.inf


def off_its_pivot(body: Body) -> Check | None:
    layer = body.layer
    if (
        swings(layer)
        and not layer.tether
        and (length := body.solution.parameters[body.name]["length"]) >= LONGEST_UNSEEN
    ):
        detail = f"swings on a string of {length:.1f} frame heights, from nothing that the picture shows."
        return body.fault("pivot", int(np.abs(body.path - body.path[0]).argmax()), detail, PIVOT_ADVICE)
    if not (warp := layer.warp) or isinstance(warp, Flow | Mesh):
        return None
    pins = pins_of(warp)
    if not layer.stays_anchored and warp.end is None:
        detail = f"is held at {on_grid(*pins[0])}, but its motion is {layer.motion.kind} and would carry it off."
        return body.fault("pivot", 0, detail, "Make its motion fixed, or give its warp an end.")
    if isinstance(warp, Sway | Flutter) and len(layer.outline) > 2:
        middle = body.plan.points(pins).mean() - body.plan.point(layer.start.x, layer.start.y)
        gap = shapely.Polygon(layer.outline).distance(shapely.Point(middle.real, middle.imag))
        if gap > LOOSE + (0.15 * warp.reach if isinstance(warp, Flutter) else 0):
            detail = f"ends {of_the_height(gap)} short of its pivot, {on_grid(*pins[0])}, and so comes off its anchor."
            return body.fault("pivot", 0, detail, "Put the pivot where it ends, or include its stem in its mask.")
    return None


def stretching(body: Body) -> Check | None:
    layer = body.layer
    plan = body.plan

    def fault(strain: np.ndarray, limit: float, what: str, advice: str) -> Check | None:
        worst = int(strain.argmax())
        detail = f"{what} stretched or crushed by {strain[worst]:.0%} {body.at(worst)}."
        return body.fault("stretch", worst, detail, advice) if strain[worst] > limit else None

    if swings(layer) and (tether := layer.tether):
        lengths = np.abs(body.path - plan.point(*(tether.pivot or tether.ends[1])))
        # A string that leaves the frame is tied at a point that is only guessed.
        limit = STRETCH * (2 if tether.pivot else 1)
        return fault(np.abs(lengths / max(lengths[0], 1e-6) - 1), limit, "has its string", PIVOT_ADVICE)
    if isinstance(sway := layer.warp, Sway) and len(layer.outline) > 2:
        outline = plan.point(layer.start.x, layer.start.y) + as_complex(np.array(layer.outline))
        fibre = 0.02 * (plan.point(*sway.tip) - plan.point(*sway.pivot))
        near, far = (body.solution.warps[body.name].move(outline + end, body.times[:, None]) for end in (0, fibre))
        strain = np.quantile(np.abs(np.abs((far - near) / fibre) - 1), 0.9, axis=1)
        return fault(strain, 4 * STRETCH, "is", "Push it less far, or give a pivot that is further away.")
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
            detail = f"gains energy: it falls by {of_the_height(dropped)}, then rises by {risen:.0%}, {body.at(after)}."
            return body.fault("energy", after, detail, "Make each high point lower than the one before.")
    return None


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
            detail = f"gains energy: it sets off {got / given:.1f} times as fast as {other.name}, {body.at(start)}."
            advice = f"Give {other.name} release at the contact and {body.name} stays: loose, to simulate the blow."
            return body.fault("energy", start, detail, advice, other)
    return None


def _touching(body: Body, others: list[Body], sample: int) -> list[Body]:
    movers = (other for other in others if other is not body and other.moves and other.shown[sample])
    return [other for other in movers if penetration(body.collider(sample), other.collider(sample))[0] > -2 * TOUCH]
