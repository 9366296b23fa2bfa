"""Whether solid objects in a plan pass through surfaces or each other, or stand on nothing."""

import numpy as np
import shapely

from ...motion import PRIMITIVES
from ...motion.curves import as_rows
from ...motion.physics.colliders import TOUCH, ends_of, level_under, penetration
from ...motion.physics.containers import entry_of, is_within, walls_of
from ...spec.arguments import on_grid
from ...workspace.verdict import Check
from .samples import Body, intervals, of_the_height

SLACK = 0.035
"""In frame heights: how far off a surface that was placed by eye may be."""
DEEPEST_SHARE = 0.25
"""How much of an object another may cover, as outlines overlap a little when a view is not square on."""
MOST_OVERLAPS = 24
"""For each pair. They are slow to measure."""
LONGEST_PAUSE = 0.08
"""As a share of the clip."""


def through_a_surface(body: Body) -> Check | None:
    for number, surface in enumerate(body.plan.scene.surfaces if body.moves else []):
        start, end = ends_of(body.plan, surface)
        if start == end or not body.layer.collides(surface):
            continue
        # Along the surface from 0 to 1, and across it in frame heights.
        centre, corners = ((points - start) / (end - start) for points in (body.path, body.corners))
        over = body.shown & (centre.real >= 0) & (centre.real <= 1) & (body.beyond_the_frame < 0)
        side = np.sign(centre.imag)
        beyond = np.where((corners.real >= 0) & (corners.real <= 1), -side[:, None] * corners.imag, 0)
        depth = over * np.maximum(beyond.max(axis=1), 0) * abs(end - start)
        # One that starts across a surface, as on a table's far edge, is not on it.
        if depth[0] > max(SLACK, 0.3 * body.reach[0]):
            continue
        seen = (body.pictured or body).plan.scene.surfaces[number]
        first, last = np.clip([seen.start, seen.end], 0, 1)
        line = f"the surface from {on_grid(*first)} to {on_grid(*last)}"
        advice = "Put its states on one side of that, add a state where it lands, or correct the surface in set_scene."
        for sample in np.flatnonzero(over[1:] & over[:-1] & (side[1:] * side[:-1] < 0)).tolist():
            if (far := np.abs(centre.imag[sample:][side[sample:] != side[sample]]).max() * abs(end - start)) > TOUCH:
                detail = f"passes through {line} {body.at(sample)}, and gets {of_the_height(far)} beyond it."
                return body.fault("surfaces", sample, detail, advice)
        sample = int(depth.argmax())
        if body.keeps_its_shape and depth[sample] - depth[0] > max(SLACK, 0.4 * body.reach[sample]):
            detail = f"sinks {of_the_height(depth[sample])} into {line} {body.at(sample)}."
            return body.fault("surfaces", sample, detail, advice)
    return None


def through_a_wall(body: Body) -> Check | None:
    """What has gone into a container can leave it only by an opening."""
    for container in body.plan.scene.containers if body.moves else []:
        if (entry := entry_of(body.plan, container, body.path)) is None:
            continue
        for wall in filter(body.layer.collides, walls_of(container)):
            start, end = ends_of(body.plan, wall)
            local = (body.path[entry:] - start) / (end - start)
            # The wall runs anticlockwise on the screen, so outside is to its right.
            outside = np.imag(local) > 0
            leaves = ~outside[:-1] & outside[1:] & (np.abs(np.real(local[1:]) - 0.5) <= 0.5)
            for sample in (entry + np.flatnonzero(leaves)).tolist():
                advice = f"End its milestones over the mouth of {container.name}, with release."
                detail = f"passes out through the wall of {container.name} {body.at(sample)}."
                return body.fault("surfaces", sample, detail, advice)
    return None


def through_each_other(one: Body, other: Body) -> Check | None:
    if not ((one.moves or other.moves) and one.layer.collides(other.layer)):
        return None
    apart = np.abs(one.path - other.path)
    both = one.shown & other.shown
    near = both & (apart < 0.9 * (one.reach + other.reach)) & (one.beyond_the_frame < 0) & ~_at_other_depths(one, other)
    if not (near.any() and one.keeps_its_shape and other.keeps_its_shape):
        return None
    samples = np.flatnonzero(near)[:: 1 + near.sum() // MOST_OVERLAPS]
    at_first, *shares = _covered(one, other, np.r_[both.argmax(), samples]).tolist()
    share, sample = max(zip(shares, samples.tolist(), strict=True))
    small, large = sorted((one, other), key=lambda body: body.collider(sample).area)
    depth, normal = penetration(small.collider(sample), large.collider(sample))
    skewered = share > DEEPEST_SHARE / 3 and depth > min(body.collider(sample).breadth(normal) for body in (one, other))
    if at_first > DEEPEST_SHARE / 3 or not (share > DEEPEST_SHARE or skewered):
        return None
    mover, struck = sorted((one, other), key=lambda body: -abs(body.path[sample] - body.path[0]))
    detail = f"passes through {struck.name} {mover.at(sample)}: {share:.0%} of {small.name} is inside the other."
    advice = (
        f"If they meet, end its milestones at the contact with release, and give {struck.name} stays: loose. "
        f"If it passes behind it, list {struck.name} in its look.behind; if it drops in, in set_scene's containers. "
        "If not, change its path or its times."
    )
    return mover.fault("overlaps", sample, detail, advice, struck)


def hovering(body: Body, others: list[Body], asked_to: complex | None) -> Check | None:
    """An object that is held, driven or lighter than air may stay up. So may one whose position an arrow chose."""
    if body.plan.scene.view != "side" or not body.moves or body.plan.scene.gravity == 0:
        return None
    # In frame heights and whole clips. At the top of a throw an object is slow too, but it is gathering speed.
    sinking = np.imag(body.steps) * len(body.times)
    level = (np.abs(sinking) < 0.1) & (np.abs(np.diff(sinking, append=0)) * len(body.times) < 0.15)
    level &= body.shown & (np.abs(body.path - body.path[0]) > SLACK)
    for start, end in intervals(level & (body.beyond_the_frame < 0)):
        aloft = ~_on_a_surface(body, start, end)
        first = start + int(aloft.argmax())
        if aloft.sum() < LONGEST_PAUSE * len(level) or not _unpowered(body, start):
            continue
        middle = start + int(np.flatnonzero(aloft)[aloft.sum() // 2])
        if asked_to is not None and abs(body.path[end - 1] - asked_to) < SLACK:
            continue
        lower_half = body.path[middle] + 1j * body.reach[middle] * np.r_[0, 0.5]
        if any(is_within(body.plan, one, lower_half).any() for one in body.plan.scene.containers):
            continue
        colliders = (other.collider(middle) for other in others if other is not body and other.shown[middle])
        if any(penetration(body.collider(middle), collider)[0] > -SLACK for collider in colliders):
            continue
        floor = level_under(body.plan, body.layer, body.path[[middle]])[0]
        if np.isnan(floor) and not _plainly_in_the_air(body, start):
            continue
        gap = f", {of_the_height(floor - body.collider(middle).base)} above its surface" if np.isfinite(floor) else ""
        detail = f"hangs in the air for {aloft.sum() * body.times[1]:.1f} s, starting {body.at(first)}{gap}."
        advice = "Add a state where it lands, or give it release. If it rests on something, add that in set_scene."
        return body.fault("support", first, detail, advice)
    return None


def _at_other_depths(one: Body, other: Body) -> np.ndarray:
    """Seen from the side, objects that stand on the ground at different heights pass in front of each other."""
    standing = [np.abs(np.imag(body.corners).max(axis=1) - body.ground) < SLACK for body in (one, other)]
    return standing[0] & standing[1] & (np.abs(one.ground - other.ground) > SLACK)


def _covered(one: Body, other: Body, samples: np.ndarray) -> np.ndarray:
    """At each of these samples, the share of the smaller outline that lies within the other."""
    a, b = (shapely.buffer(shapely.polygons(as_rows(body.corners[samples])), 0) for body in (one, other))
    return shapely.area(shapely.intersection(a, b)) / np.minimum(shapely.area(a), shapely.area(b)).clip(1e-12)


def _on_a_surface(body: Body, start: int, end: int) -> np.ndarray:
    lines = shapely.MultiLineString([as_rows(body.plan.points([s.start, s.end])) for s in body.plan.scene.surfaces])
    hulls = shapely.convex_hull(shapely.multipoints(as_rows(body.corners[start:end])))
    return np.asarray(shapely.dwithin(hulls, lines, SLACK))


def _unpowered(body: Body, sample: int) -> bool:
    """Whether only gravity acts on it from here: it is simulated, in flight, or rolling where it had a surface."""
    t = body.times[sample]
    if t >= body.layer.free_from:
        return bool(body.solution.parameters[body.name].get("gravity")) and not body.layer.loose
    *_, last = None, *(law for law in body.laws(0, t - body.times[1]) if law is not PRIMITIVES["hold"])
    return bool(last and (last.falls or (last.passive and last.grounded and _on_a_surface(body, 0, 1)[0])))


def _plainly_in_the_air(body: Body, sample: int) -> bool:
    """With no surface given beneath it, it may have landed on something, unless it never came down or rolled off."""
    laws = body.laws(body.times[sample], body.times[sample])
    if laws and laws[0].grounded and not any(law.falls for law in body.laws(0, body.times[sample])):
        return True
    height = np.imag(body.path)[: sample + 1]
    return bool(height[-1] - height.min() < SLACK < height.max() - height[-1])
