"""The motions of matter that breaks, drifts, pours and deforms, as the fields of a layer."""

import zlib
from typing import Any

import numpy as np
import shapely

from ..errors import InputError
from ..motion.anchored import Handle, Mesh
from ..motion.arrow_paths import along_arrow, path_of, through
from ..motion.base import Pair
from ..motion.curves import as_complex, distances, reversals, shares_of
from ..motion.events import TOGETHER, events_in
from ..motion.masses.shards import breaking_level
from ..motion.matter import KINDS, MAX_COPIES, WATER, Particles, Pour, Shards, Splash
from ..motion.physics.colliders import TOUCH
from ..motion.physics.containers import inside_of
from ..motion.plan import Event, Fitted, Fixed, Plan, State, tempo_of
from ..motion.segments import THROW_GRAVITY, usual_gravity
from ..motion.solver import Solution
from ..motion.tracks import Y, in_sight
from ..motion.warps.deformation import fractions, progress, to_point
from ..spec.motions import Anchor, Deforming, Drifting, Pouring, Riding, Shattering, Splashing, Timing
from ..spec.scene import Ledge, ObjectSpec, SceneSpec

WAIT = 0.12
"""The share of the clip for which the scene is seen before it changes."""
OVER = 0.85
"""The share of the clip by which a change is complete."""
TUMBLE = 35
"""Degrees, in a fall."""
LOWEST_FLOOR = 0.94
"""The y at which shards still lie in view."""
POURING_TILT = 105
TIPPING = 0.28
"""The share of a spill's time in which its vessel falls over."""
SKID = 0.3
"""How far that vessel's foot may slide, as a share of its height."""
SWELL = 1.5
"""The factor by which an object inflates, if nobody says."""
STEP = 0.02
"""In frame heights, between pins."""
DENT = 2.5
"""How far a dent reaches, as a multiple of its depth."""
SAMPLES = 51
BRUSH = 0.04
"""In frame heights."""
IMPACT = 0.02
"""Seconds."""
WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


def shattering(plan: Plan, start: State, one: ObjectSpec, asked: Shattering) -> dict[str, Any]:
    shards = _shards(one, asked)
    if asked.law == "shatter" and plan.scene.view != "top":
        asked = asked.replace(points=_landing_in_view(start, one, asked.points))
    path = path_of(start, asked.points, plan.aspect)
    wait = _wait(plan, start, asked)
    if asked.law == "cut" or not np.ptp(path):
        when = asked.at[-1] if asked.at else wait + 0.02 + (wait != start.t) * WAIT * plan.seconds / asked.pace
        motion = Fitted(states=[start, start.replace(t=round(when, 4))], primitives=["hold"])
        if asked.law == "cut":
            line = (asked.points[0], asked.points[-1]) if np.ptp(path) else ((start.x, 0), (start.x, 1))
            shards = shards.replace(cut=line, count=2)
    elif len(path) > 2 or plan.scene.view == "top" or not usual_gravity(plan):
        along = distances(path)
        times = wait + along / along[-1] * min(along[-1] / tempo_of(plan) / asked.pace, 0.5 * plan.seconds)
        motion = through(start, path, "path", (times, {}), plan.aspect)
    else:
        gravity = usual_gravity(plan)
        times = wait + np.array([0, _flight(path[-1] - path[0], gravity) / asked.pace])
        motion = through(start, path, "ballistic", (times, {"drag": 0.0}), plan.aspect)
        motion.parameters["gravity"] = gravity
        motion.states[-1].r += TUMBLE * (1 if path[-1].real >= path[0].real else -1)
    if asked.at and asked.law != "cut" and np.ptp(path):
        law = "ballistic" if motion.primitives == ["ballistic"] else None
        motion = along_arrow(start, asked.points, law, plan.aspect, plan.seconds, at=asked.at)
    return {"motion": motion, "matter": shards}


def _landing_in_view(start: State, one: ObjectSpec, points: list[Pair]) -> list[Pair]:
    """The arrow, cut short if its object would break below the frame although its head is on a floor in view."""
    (tail_x, tail_y), (x, y) = points[0], points[-1]
    if not tail_y < y <= 1:
        return points
    outline = as_complex(np.array(one.outline)) * start.s * np.exp(1j * np.radians(start.r))
    tumbled = outline * np.exp(1j * np.radians(TUMBLE if x >= tail_x else -TUMBLE))
    floor = max(y, LOWEST_FLOOR, start.y + np.imag(outline).max())
    below = start.y + y - tail_y + np.imag(np.r_[outline, tumbled]).max() - floor
    return [*points[:-1], (x, y - max(float(below), 0))]


def splashing(plan: Plan, thrown: Fitted, asked: Splashing) -> dict[str, Any]:
    """A throw that fills the clip would be weightless, and so would its drops."""
    if not (asked.at or asked.parameters) and len(thrown.states) == 2 and (gravity := usual_gravity(plan)):
        gravity *= THROW_GRAVITY if plan.scene.gravity is None else 1
        first, last = (state.model_copy() for state in thrown.states)
        flight = _flight(plan.point(last.x, last.y) - plan.point(first.x, first.y), gravity) / asked.pace
        first.t = _wait(plan, first, asked)
        last.t = round(first.t + max(flight, 0.05), 4)
        release = last.t if asked.release else None
        parameters = {"gravity": gravity, "drag": 0.0}
        thrown = thrown.replace(states=[first, last], parameters=parameters, release=release)
    return {"motion": thrown, "matter": Splash(colour=asked.colour or WATER)}


def _flight(path: complex, gravity: float) -> float:
    """The seconds of a fall, or of a low throw."""
    return float(np.sqrt(2 * max(abs(path.imag), 0.35 * abs(path.real)) / gravity))


def drifting(plan: Plan, start: State, one: ObjectSpec, asked: Drifting) -> dict[str, Any]:
    like = one.addition and one.addition.like
    if like not in KINDS:
        raise InputError(f"{like} makes no particles. Give one of: {', '.join(filter(None, KINDS))}")
    kind = KINDS[like]
    tail = asked.points[0]
    head = asked.points[-1]
    head = fractions(plan.point(*tail) + kind.heading, plan.aspect) if head == tail else head
    if like in (None, "leaves") and asked.parameters.get("count", 0) > MAX_COPIES:
        raise InputError(f"that is {asked.parameters['count']:g} leaves or copies; the limit is {MAX_COPIES}")
    begins = asked.at[0] if asked.at else start.t
    travel = asked.at[-1] - begins if asked.at else kind.travel / tempo_of(plan) / asked.pace
    particles = Particles(
        like=like,
        arrow=(tail, head),
        travel=round(travel, 4),
        box=(one.addition and one.addition.box) or (None if kind.spread else WHOLE_FRAME),
        lasts=asked.end and asked.end - (asked.start or 0),
        seed=_seed(one),
        count=round(asked.parameters.get("count", kind.count)),
        size=asked.parameters.get("size", 1.0),
    )
    start = start.replace(t=begins)
    if like:
        return {"motion": Fixed(state=start.replace(alpha=0.0)), "matter": particles, "solid": False}
    # The object itself leaves on the same wind as its copies.
    random = np.random.default_rng(particles.seed)
    age = np.linspace(0, max(plan.seconds - begins, 0.1), SAMPLES)
    blown = (age - 0.3 * travel * -np.expm1(-age / (0.3 * travel))) / travel * random.uniform(0.8, 1.2)
    wind = plan.point(*head) - plan.point(*tail)
    path = plan.point(start.x, start.y) + wind * blown + 1j * wind / abs(wind) * kind.sway * np.sin(4 * blown)
    motion = _sampled(plan, start, begins + age, path, random.normal(0, 140) * blown)
    return {"motion": motion, "matter": particles, "solid": False}


def pouring(plan: Plan, start: State, one: ObjectSpec, asked: Pouring) -> dict[str, Any]:
    colour = _colour(asked) or (one.addition and one.addition.colour) or asked.seen or WATER
    amounts: dict[str, Any] = {key: value for key, value in asked.parameters.items() if key in Pour.model_fields}
    if asked.inside and amounts.get("full", 0) > 1:
        raise InputError("a vessel is at most full. Give full from 0 to 1")
    pour = Pour(
        inside=asked.inside,
        clear=asked.clear,
        target=asked.points[-1],
        into=asked.into,
        colour=colour,
        seed=_seed(one),
        **amounts,
    )
    if "level" in amounts and not asked.into:
        raise InputError("level is that of the container at the head, and there is none. List it in set_scene")
    wait = asked.at[0] if asked.at else _wait(plan, start, asked)
    end = asked.at[-1] if asked.at else min(wait + (0.7 * plan.seconds) / asked.pace, plan.seconds)
    if not asked.inside:
        states = [start.replace(t=round(t, 4), alpha=0.0) for t in (wait, end)]
        return {"motion": Fitted(states=states, primitives=["hold"]), "matter": pour, "solid": False}

    centre = plan.point(start.x, start.y)
    target = plan.point(*pour.target)
    side = 1 if target.real >= centre.real else -1
    outline = as_complex(np.array(one.outline))
    lip = plan.point(*asked.inside[-1 if side > 0 else 0]) - plan.point(one.rest.x, one.rest.y)
    height = float(np.ptp(np.imag(outline)))
    foot = float(np.imag(outline).max())
    share = np.linspace(0, 1, SAMPLES)
    if not asked.into and abs(target.imag - centre.imag - foot) < 0.6 * height and abs(target - centre) < 2.5 * height:
        # It falls over where it stands, rolling on its edge, and rocks once. Its foot skids out if the head is near.
        falling = np.minimum(share / TIPPING, 1)
        rocking = np.sin(np.pi * np.clip((share - TIPPING) / 0.08, 0, 1))
        turns = side * (np.pi / 2 * falling**2 - 0.06 * rocking)
        lowest = np.imag(outline * np.exp(1j * turns[:, None])).max(axis=1)
        path = centre + np.r_[0, np.cumsum(lowest[1:] * np.diff(turns))] + 1j * (foot - lowest)
        beyond = side * (path[-1] + lip * 1j * side - target).real
        path -= side * np.clip(beyond, 0, SKID * height) * falling**2
    else:
        rims = [np.imag(inside_of(plan, other)).min() for other in plan.scene.containers if other.name == asked.into]
        turns = side * np.radians(45 * progress(share, 0.2, 0.45) + (POURING_TILT - 45) * progress(share, 0.3, 0.8))
        spout = complex(target.real - side * 0.2 * height, min([target.imag - 0.3 * height, *rims]) - 0.6 * height)
        carried = progress(share, 0, 0.3)
        path = centre + lip + (spout - centre - lip) * carried - lip * np.exp(1j * turns)
    motion = _sampled(plan, start, wait + share * (end - wait), path, np.degrees(turns))
    return {"motion": motion, "matter": pour, "solid": False}


def deforming(plan: Plan, start: State, one: ObjectSpec, asked: Deforming) -> dict[str, Any]:
    anchor = asked.anchor
    assert anchor
    if asked.law == "dent":
        asked = _pressed(plan, asked, anchor)
    drags = [asked, *asked.others]
    times = [t for drag in drags for t in drag.at or []]
    wait = _wait(plan, start, asked) / 2
    lasts = (0.06 if asked.law == "dent" else OVER - WAIT) * plan.seconds / asked.pace
    during = (min(times), max(times)) if times else (round(wait, 4), round(min(wait + lasts, plan.seconds), 4))
    outline = plan.point(start.x, start.y) + as_complex(np.array(anchor.outline))
    height = float(np.ptp(np.imag(outline)))
    path = plan.points(asked.points)
    length = abs(path[[*reversals(path), -1][0]] - path[0])
    scale = asked.scale or asked.parameters.get("scale")
    fields: dict[str, Any] = {"tint": _colour(asked), "pins": asked.pins}
    if asked.law in ("bend", "dent"):
        if not any(len(set(drag.points)) > 1 for drag in drags):
            raise InputError(f"{asked.law} needs a point that moves. Give toward")
        fields["dents"] = asked.law == "dent"
        span = during[1] - during[0]
        fields["handles"] = [
            Handle(points=drag.points, shares=drag.at and [round((t - during[0]) / span, 5) for t in drag.at])
            for drag in drags
        ]
        fields |= {"width": scale, "height": scale} if scale else {}
    elif asked.law == "melt":
        level = anchor.pivot[1]
        if level <= np.imag(outline).min():
            raise InputError("what is below its pivot stays, so put that below its top")
        left = (level - asked.points[-1][1]) / (level - np.imag(outline).min()) if length else 0.3
        if not (scale or left < 1) or (scale or 0) >= 1:
            raise InputError("what melts sinks. Put the head below its top, or give a scale under 1")
        fields |= {"melts": True, "height": round(scale or max(left, 0.15), 4)}
    elif asked.law == "tint":
        if not fields["tint"]:
            raise InputError("tint takes a colour. Write tint:X,Y colour=red")
        if scale and not np.ptp(path):
            raise InputError("tint's scale is the width of its stroke. Draw that, or leave scale out")
        fields["stain"] = _stroke(plan, asked) if np.ptp(path) else [asked.pivot] * bool(asked.pivot)
        fields["brush"] = round(min(BRUSH * (scale or 1), 1), 4)
    else:
        change = 1 + (2 * length / max(height, float(np.ptp(np.real(outline)))) or SWELL - 1)
        scale = scale or (change if asked.law == "inflate" else 1 / change)
        if (scale > 1) != (asked.law == "inflate") and not (asked.milestones and scale != 1):
            raise InputError("inflate needs a scale over 1, and deflate one under 1")
        # What loses its air sags more than it narrows.
        fields |= {"width": round(max(scale, scale**0.4), 4), "height": round(scale, 4)}
    return {"warp": Mesh(during=during, base=anchor.pivot, **fields), "outline": anchor.outline, "solid": False}


def pin_sites(anchor: Anchor, aspect: float) -> np.ndarray:
    """Evenly along its outline."""
    ring = shapely.get_coordinates(shapely.LinearRing(anchor.outline).segmentize(STEP))
    return to_point(anchor.centre, aspect) + as_complex(ring)


def _pressed(plan: Plan, dent: Deforming, anchor: Anchor) -> Deforming:
    """Pinned beyond its reach. From the centre, it gives only which way and how deep, and so is moved to the rim."""
    rim = pin_sites(anchor, plan.aspect)
    path = plan.points(dent.points)
    if dent.points[0] == anchor.centre and (press := path[-1] - path[0]):
        path += rim[np.abs(np.angle((path[0] - rim) / press)).argmin()] - path[0]
    gaps = np.abs(rim - path[0])
    pinned = rim[gaps >= min(DENT * np.abs(path - path[0]).max(), 0.9 * gaps.max())]
    points, pins = ([fractions(point, plan.aspect) for point in some.tolist()] for some in (path, pinned))
    return dent.replace(points=points, pins=dent.pins + pins)


def _stroke(plan: Plan, asked: Deforming) -> list[Pair]:
    """The points that the brush is at, at even times."""
    path = as_complex(np.multiply([asked.pivot or asked.points[0], *asked.points[1:]], (plan.aspect, 1)))
    if len(path) > 2:
        times = asked.at if asked.at and len(asked.at) == len(path) else shares_of(path)
        path = np.interp(np.linspace(times[0], times[-1], SAMPLES), times, path)
    return [fractions(point, plan.aspect) for point in path.tolist()]


def riding(plan: Plan, start: State, one: ObjectSpec, asked: Riding) -> dict[str, Any]:
    return {"rides": asked.carrier, "solid": False}


def with_breaks(solution: Solution, spec: SceneSpec) -> Plan:
    """What shatters after a launch or a release does so at its `start`, or else at its first hard impact in view."""
    plan = solution.plan
    for one in spec.objects:
        if not (asked := one.breaks):
            continue
        track = solution.tracks[one.name]
        hits = [hit for hit in solution.contacts if hit.name == one.name and in_sight(track(np.array([hit.t])))[0]]
        breaking = Event(kind="breaks", object=one.name)
        earlier = spec.events[: spec.events.index(breaking)] if breaking in spec.events else []
        since = max((event.t or 0 for event in events_in(solution, earlier)), default=0)
        # It survives an impact from which it is to rebound.
        rebounds = earlier and (earlier[-1].kind, earlier[-1].object) == ("bounces", one.name)
        hits = [hit for hit in hits if hit.t > since + (TOGETHER if rebounds else -TOGETHER)]
        if asked.start is None and not hits:
            when = f" after {earlier[-1]}" if since else ""
            advice = "Add a surface, or give shatter a start."
            raise InputError(f"{one.name} hits nothing in view{when} that could break it. {advice}")
        if (t := asked.start) is None:
            # It must still be whole to knock another object away. On the ground its shards take the blow.
            hard = next(hit for hit in hits if hit.speed >= 0.5 * max(other.speed for other in hits))
            t = hard.t + (IMPACT if hard.other else -IMPACT)
        shards = _shards(one, asked, round(max(t, 0), 4))
        layer = plan.layer(one.name)
        row = track(np.array([max(t, 0)]))[0]
        if breaking_level(plan, layer, row)[1] and abs(row[Y] - layer.start.y) > TOUCH:
            # It has left the ledge that it stood on.
            shards = shards.replace(ledge=None, floor=None)
        plan = plan.with_layer(layer.replace(matter=shards))
    return plan


def _wait(plan: Plan, start: State, asked: Timing) -> float:
    """What is timed, or waits for another, sets out at once."""
    return start.t + (WAIT * plan.seconds if asked.start is None and not asked.after else 0)


def _shards(one: ObjectSpec, asked: Shattering, t: float | None = None) -> Shards:
    given: dict[str, Any] = {key: round(value) if key == "count" else value for key, value in asked.parameters.items()}
    ledge = one.footing.shards
    return Shards(seed=_seed(one), t=t, ledge=None if ledge == Ledge() else ledge.ends, floor=ledge.floor, **given)


def _colour(asked: Pouring | Deforming) -> tuple[int, int, int] | None:
    red, green, blue = (round(asked.parameters.get(name, 0)) for name in ("red", "green", "blue"))
    if not {"red", "green", "blue"} & asked.parameters.keys():
        return asked.colour
    if asked.colour:
        raise InputError("its arrow's colour= binds. Leave red, green and blue out")
    return red, green, blue


def _seed(one: ObjectSpec) -> int:
    return zlib.crc32(one.name.encode()) % 1000


def _sampled(plan: Plan, start: State, times: np.ndarray, path: np.ndarray, turns: np.ndarray) -> Fitted:
    states = []
    for t, point, turn in zip(times.tolist(), path.tolist(), turns.tolist(), strict=True):
        x, y = fractions(point, plan.aspect)
        states.append(start.replace(t=round(t, 4), x=x, y=y, r=round(start.r + turn, 2)))
    return Fitted(states=states, primitives=["sampled"])
