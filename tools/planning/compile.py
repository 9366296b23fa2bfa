"""The plan for a spec: each object's own motion, its timing, and then what the scene makes of it. It has no images."""

import heapq
from functools import partial
from itertools import pairwise

import numpy as np

from ..errors import InputError
from ..motion.appearance import Appearance, Background
from ..motion.base import time_scaled
from ..motion.curves import as_complex, as_rows, simplified
from ..motion.events import NEAR, Measured, Tracks, events_in, measure_events, sampled_tracks
from ..motion.ground import flattened, on_the_ground, raised
from ..motion.ground_poses import keeps_to_the_ground
from ..motion.physics.colliders import collider_of, penetration
from ..motion.plan import CameraState, Event, Fitted, Fixed, Layer, Material, Plan, Scene, Simulated
from ..motion.segments import stretched, usual_gravity
from ..motion.solver import Solution, retimed, solve, with_restitution
from ..spec.edits import patched
from ..spec.motions import Aim, Keyframed, Launch, MatterMotion, Splashing, Trajectory, has_times
from ..spec.scene import ObjectSpec, SceneSpec
from .chains import chained, is_chain
from .contacts import with_passing
from .drops import bound_for, dropped_in
from .ground_motion import over_the_ground, recedes_downward, with_headings
from .impulses import Impulse, with_impulses
from .launch import aimed, with_launches
from .matter import with_breaks
from .motions import drop_of, with_motion
from .sequencing import BRIEFEST, drawn_out, paced, sequenced, timed, waiting_order, with_usual_friction
from .supports import FLOOR, off_the_front, surfaces_without, usual_materials, with_pivots

MOST_WAYPOINTS = 4

NO_SPRITE = Appearance(image="", size=(1, 1))
"""Stands in until the motion is settled, which decides the objects that need cutting out."""
CRASH = Material(restitution=0.1, friction=0.6)
"""Of people, animals and vehicles."""


def compile_plan(spec: SceneSpec) -> Plan:
    if spec.slowdown != 1:
        as_first_planned = time_scaled(spec, 1 / spec.slowdown).replace(slowdown=1.0)
        return stretched(compile_plan(as_first_planned), spec.slowdown).replace(seconds=spec.seconds)
    planned = spec.planned
    arrows = {one.name: one.motion for one in planned if isinstance(one.motion, Trajectory)}
    launches = [one for one in planned if one.motions and isinstance(one.motions[-1], Launch)]
    early, late = _waits(planned, {one.name for one in launches})
    aims = {one.name: one.motion for one in planned if isinstance(one.motion, Aim)}
    with_times = [one.name for one in planned if any(map(has_times, one.motions))]

    plan = own_motions(spec)
    hits = {one.name: one.anchored.hit for one in planned if one.anchored}
    plan = with_passing(plan, {one.name: False for one in planned if is_chain(one) and False in one.hits})
    plan = with_pivots(plan, hits, [one.name for one in spec.objects if one.role == "obstacle"])
    plan = sequenced(plan, early, with_times, _known_arrivals(spec, aims, early))
    plan = _with_collisions(plan, spec, arrows, {*early.values(), *late.values()})
    facing = {name: False if arrow.turn is not None else arrow.faces_its_way for name, arrow in arrows.items()}
    facing |= {one.name: bool(one.motion.faces_its_way) for one in planned if isinstance(one.motion, Keyframed)}
    plan = with_headings(plan, facing, from_above=not spec.was_inferred("view"))

    for name, aim in aims.items():
        plan = _aimed(plan, name, aim, spec.object(name).rest.t)
    edited = spec.edits.plan.get("scene", {}).keys()
    friction_is_free = spec.slowing is None and not {"slowing", "drag"} & edited
    waits_on_physics = any(plan.layer(name).free_from < np.inf for name in early.values())
    if launches:
        plan = with_usual_friction(plan) if friction_is_free else plan
        breaks = [Event(kind="breaks", object=one.name) for one in planned if one.breaks]
        events = [event for event in spec.events if event not in breaks]
        plan = sequenced(with_launches(plan, launches, events), late, with_times)
        plan = _in_slow_motion(plan, launches, events)
    # What is aimed or waited for has been solved with the friction as it is.
    elif friction_is_free and not (aims or spec.wind or waits_on_physics):
        plan = paced(plan)

    solution = solve(plan)
    if faults := [bend.fault for name, bend in solution.bends.items() if bend.fault and not spec.edits.moves(name)]:
        raise InputError(" ".join(faults))
    if any(one.breaks for one in spec.objects):
        # What has broken is in nothing's way any longer.
        solution = solve(with_breaks(solution, spec))
    plan = _without_idle_obstacles(solution, spec)
    return plan.replace(events=with_implied_events(solution, spec))


def own_motions(spec: SceneSpec) -> Plan:
    """As if each object were alone in the scene."""
    plan = _still(spec)
    # By each object's own shape, and not by that of its string or its stem.
    materials = usual_materials(plan)
    single = [one for one in spec.planned if one.motion and not is_chain(one)]
    for one in single:
        plan = plan.with_layer(with_motion(plan, plan.layer(one.name), one, one.motions[0]))
        if drop := drop_of(plan, one.motion):
            plan = off_the_front(plan, one.name, drop)
    plan = _with_materials(plan, spec, materials)
    plan = over_the_ground(plan, single)
    rough = [one.name for one in single if isinstance(one.motion, Keyframed) and one.motion.approximate_times]
    plan = retimed(plan, rough)
    for one in single:
        motion = one.motions[0]
        # Key states between its ends would show how it rebounds.
        is_open = len(plan.layer(one.name).states) == 2 and "restitution" not in getattr(motion, "parameters", {})
        plan = with_restitution(plan, one.name) if is_open and "restitution" in one.material else plan
        plan = plan.with_layer(timed(plan, plan.layer(one.name), motion, motion.start, getattr(motion, "end", None)))
    chains = {one.name: one for one in spec.planned if is_chain(one)}
    waits = {name: [motion.after for motion in one.motions if motion.after] for name, one in chains.items()}
    for name in dict.fromkeys([*waiting_order(plan, waits), *chains]):
        if one := chains.get(name):
            plan = plan.with_layer(chained(plan, one))
    return plan


def _still(spec: SceneSpec) -> Plan:
    """Each object where it is first seen."""
    scene = Scene(**spec.model_dump(include=set(Scene.model_fields), exclude_none=True))
    plan = Plan(
        seconds=spec.seconds, aspect=spec.aspect, scene=scene, border="zoom", backgrounds=[Background(image="")]
    )
    plan = patched(plan, {key: value for key, value in spec.edits.plan.items() if key != "camera"})
    for one in spec.objects:
        look = one.look
        appears = one.rest.t if look.visible_from is None else look.visible_from
        is_loose = one.role in ("loose", "obstacle")
        layer = Layer(
            name=one.name,
            label=one.label,
            appearances=[NO_SPRITE],
            visible=(appears, look.visible_until or spec.seconds),
            outline=one.outline,
            solid=not look.liquid,
            passes=look.behind,
            motion=Simulated(state=one.rest, pivot=one.pivot) if is_loose else Fixed(state=one.rest),
        )
        plan.layers.append(layer.replace(above_horizon=recedes_downward(plan, layer, one)))
    edited = [CameraState(**shot) for shot in spec.edits.plan.get("camera", [])]
    return plan.replace(camera=edited if "camera" in spec.edits.plan else spec.camera)


def _with_materials(plan: Plan, spec: SceneSpec, materials: dict[str, Material]) -> Plan:
    """And with what was edited by hand, which overrules them."""
    layers = []
    for layer, one, usual in zip(plan.layers, spec.objects, materials.values(), strict=True):
        if one.role == "fixed" and plan.scene.view == "side":
            usual = FLOOR  # A ball rebounds from a wall or a post as it does from the floor.
        given = dict(one.material)
        crashes = one.self_propelled and plan.scene.view != "side"
        # A round object rolls, however rough it is.
        slides = "friction" in given and plan.scene.view != "side" and not collider_of(plan, layer).radius
        physics = {
            "concave": bool(given.pop("concave", False)),
            "mass": given.pop("mass", None),
            "material": (CRASH if crashes else usual).replace(**given),
            "brakes": crashes,
            "slowing": given["friction"] * usual_gravity(plan) if slides else None,
            # A deleted layer is still lifted from the background, as the person saw it, but nothing meets it.
            "solid": layer.solid and one.name not in spec.edits.deleted,
        }
        changes = spec.edits.of_physics(one.name)
        if "warp" in (images := spec.edits.of_look(one.name)):
            changes = changes | {"warp": images["warp"]}
        if one.anchor and spec.edits.moves(one.name):
            physics |= {"outline": one.anchor.outline, "solid": False}
        elif isinstance(one.motion, MatterMotion | Splashing) and spec.edits.moves(one.name):
            physics |= {"matter": with_motion(plan, layer, one, one.motion).matter}
        layers.append(patched(layer.replace(**physics), changes))
    return plan.replace(layers=layers + spec.edits.added)


def _known_arrivals(spec: SceneSpec, aims: dict[str, Aim], waits: dict[str, str]) -> dict[str, float]:
    """What repeats at a given period only has to be seen after its wait, and is not hurried."""
    known = {name: aim.end for name, aim in aims.items()}
    for one in spec.planned:
        motion = one.motion
        if not isinstance(motion, Trajectory) or "period" not in motion.parameters or is_chain(one):
            continue
        if not (has_times(motion) or motion.release or one.name in waits.values()):
            known[one.name] = BRIEFEST * spec.seconds
    return known


def _waits(objects: list[ObjectSpec], launched: set[str]) -> tuple[dict[str, str], dict[str, str]]:
    """What each object waits for. The second lot cannot be timed until a launch has been found."""
    after = {one.name: other for one in objects if one.motions and (other := one.motions[0].after)}
    late: dict[str, str] = {}
    for _ in after:
        late |= {name: other for name, other in after.items() if other in {*launched, *late} and name not in launched}
    return {name: other for name, other in after.items() if name not in late}, late


def _with_collisions(plan: Plan, spec: SceneSpec, arrows: dict[str, Trajectory], awaited: set[str]) -> Plan:
    """Each arrow's object is let go where it collides, leaves its surface or comes over a container."""
    flat = flattened(plan)
    bound = bound_for(plan, arrows)
    impulses = {}
    for name, arrow in arrows.items():
        points = arrow.points
        plain = arrow.is_plain and name not in awaited and name not in bound
        if flat is not plan:
            points = [(state.x, state.y) for state in flat.layer(name).states]
            plain &= keeps_to_the_ground(plan, plan.layer(name))
        steers = spec.object(name).self_propelled and plan.scene.view == "ground"
        steers |= bool(arrow.faces_its_way) and _ends_clear(plan, plan.layer(name))
        hit = False if arrow.hit is None and (steers or name in bound) else arrow.hit
        hit = True if arrow.hit is None and name not in bound and _is_to_strike(plan, spec, name) else hit
        thrown = arrow.is_an_untimed_throw and name not in awaited and not spec.edits.moves(name)
        impulses[name] = Impulse(points, plain, arrow.pace, hit, arrow.law == "roll", thrown)
    footings = {one.name: one.footing for one in spec.objects}
    return dropped_in(raised(plan, with_impulses(flat, impulses, footings)), bound, arrows)


def _is_to_strike(plan: Plan, spec: SceneSpec, name: str) -> bool:
    """Whether an event has it touch a loose body, which it must then not pass."""
    pairs = [{event.object, event.other} for event in spec.events if event.kind == "touches"]
    return any({name, one.name} in pairs and plan.layer(one.name).loose for one in spec.objects if not one.motions)


def _ends_clear(plan: Plan, layer: Layer) -> bool:
    """Whether its planned motion ends on no other object."""
    arrived = collider_of(plan, layer, np.array(layer.states[-1].row()))
    return all(penetration(arrived, collider_of(plan, other))[0] < 0 for other in plan.layers if other is not layer)


def _in_slow_motion(plan: Plan, launches: list[ObjectSpec], events: list[Event]) -> Plan:
    """If nothing was timed and all would be over at once, and if the same events then happen."""
    untimed = [one.name for one in launches if isinstance(one.motion, Launch) and one.motion.pace <= 1]
    if plan.scene.gravity is not None or plan.scene.wind or (slower := drawn_out(plan, untimed)) is plan:
        return plan
    return slower if all(one.t is not None for one in events_in(solve(slower), events)) else plan


def _aimed(plan: Plan, name: str, aim: Aim, appears: float) -> Plan:
    layer = plan.layer(name)
    waited = layer.start.t - max(aim.start or 0, appears)
    position = on_the_ground(plan, aim.position, layer)
    return raised(plan, aimed(flattened(plan), name, position, aim.end + waited, aim.rebound))


def _without_idle_obstacles(solution: Solution, spec: SceneSpec) -> Plan:
    plan = solution.plan
    names = {one.name for one in spec.objects if one.role == "obstacle"}
    edited = {*spec.edits.layers, *spec.edits.deleted, *spec.edits.names}
    if names & edited or any(map(solution.moves, names)):
        return plan
    layers = [layer for layer in plan.layers if layer.name not in names]
    return plan.replace(layers=layers).with_scene(surfaces=surfaces_without(plan, names))


def with_implied_events(solution: Solution, spec: SceneSpec) -> list[Event]:
    """The spec's own, and among them in order of time those that the plan's other movers make happen."""
    tracks = sampled_tracks(solution)
    asked = measure_events(tracks, spec.events)
    if any(one.t is None for one in asked):
        return spec.events
    spoken_of = {event.object for event in spec.events}
    movers = [solution.plan.layer(one.name) for one in spec.objects if one.motions and one.name not in spoken_of]
    implied = [
        one
        for layer in movers
        if not (layer.stays_anchored or (layer.matter and not layer.falls))
        for one in _happening(solution, tracks, layer)
    ]
    # The first of two that touch has said so.
    implied = [one for one in implied if not any(_is_mirror(one.event, other.event) for other in [*asked, *implied])]
    merged = heapq.merge(asked, sorted(implied, key=lambda one: one.t or 0), key=lambda one: one.t or 0)
    measured = measure_events(tracks, [one.event for one in merged])
    if any(one.t is None and one.event in spec.events for one in measured):
        return spec.events
    return [one.event for one in measured if one.t is not None]


def _is_mirror(event: Event, other: Event) -> bool:
    return (
        event.kind == other.kind == "touches"
        and (event.other, event.object) == (other.object, other.other)
        and other.object < event.object
    )


def _happening(solution: Solution, tracks: Tracks, layer: Layer) -> list[Measured]:
    plan = solution.plan
    event = partial(Event, object=layer.name)
    struck = next((hit.other for hit in solution.contacts if hit.name == layer.name and hit.other), None)
    candidates = [[event(kind="enters", other=one.name)] for one in (*plan.scene.containers, *plan.scene.pockets)]
    if struck:
        candidates.append([event(kind="touches", other=struck)])
    if plan.scene.view == "side" and layer.free_from < plan.seconds:
        candidates.append([event(kind="falls" if collider_of(plan, layer).radius or layer.falls else "topples")])
    if layer.falls and any(hit.name == layer.name and not hit.other for hit in solution.contacts):
        candidates.append([event(kind="bounces")])
    if isinstance(layer.motion, Fitted):
        stops = [(state.x, state.y) for state in layer.states if state.t <= min(layer.free_from, plan.seconds)]
        stops = [stop for before, stop in pairwise(stops) if stop != before and all(0 <= n <= 1 for n in stop)]
        if layer.motion.primitives[0] == "sampled" and len(stops) > MOST_WAYPOINTS and not layer.matter:
            # A sequence may pass its last position earlier, so its corners come first.
            corners = as_rows(simplified(as_complex(np.array(stops)), NEAR))[1:][-MOST_WAYPOINTS:]
            stops = [(x, y) for x, y in corners.tolist()]
        stops = stops if len(stops) <= MOST_WAYPOINTS else stops[-1:]
        candidates.append([event(kind="reaches", position=stop) for stop in stops])
    candidates.append([event(kind="leaves")])
    return [one for events in candidates for one in measure_events(tracks, events) if one.t is not None]
