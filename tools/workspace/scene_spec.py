"""The spec of a run: all that its arrows, its director, its chat and its studio have asked, in one record."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..motion.plan import Event, State
from ..spec.arguments import GRID, Addition
from ..spec.motions import (
    POSES,
    Anchored,
    Deforming,
    Drifting,
    Keyframed,
    Pouring,
    Riding,
    Shattering,
    Splashing,
    is_simulated,
)
from ..spec.requests import MotionRequest, handles_of, motion_of, without_unused
from ..spec.scene import Environment, Look, ObjectSpec, SceneSpec
from ..vision.shapes import Shape, collider_outline, turn_between
from .accessors import (
    additions_of,
    arrows_of,
    given_horizon,
    masks_of,
    object_at_tail,
    read_mask,
    roles_of,
    silhouette_of,
)
from .artifacts import Keyframe, Masks, PlanVersion, Role, SceneSetup, Storyboard
from .hand_edits import edits_that_stand
from .store import Workspace


def requests_in_force(ws: Workspace, new: list[MotionRequest]) -> list[MotionRequest]:
    """`new`, and the earlier requests for the other objects that still apply."""
    arrows = arrows_of(ws)
    segmented = list(dict.fromkeys(name for masks in ws.all_current(Masks) for name in masks.shapes))
    version = ws.latest(PlanVersion)
    added = additions_of(ws, [*(version.motions if version else []), *new])
    if both := set(additions_of(ws, new)) & set(segmented):
        raise InputError(f"{min(both)} is added, and has a mask too. Give the added object another name.")
    added = [name for name in added if name not in segmented]
    segmented += added
    for request in new:
        if request.object not in segmented:
            listed = ", ".join(segmented) or "none"
            raise InputError(f"{request.object} has no mask. Call segment first. Segmented: {listed}.")
        if request.arrow is not None and not 1 <= request.arrow <= len(arrows):
            raise InputError(f"There is no arrow {request.arrow}. The user gave {len(arrows)}, numbered from 1.")
    earlier = [one for one in version.motions if one.object in segmented] if version else []
    if version and any(request.launch for request in new) and _events_were_replaced(ws, version):
        earlier = [one for one in earlier if one.arrow or not one.launch]
    # Arrows may since have been moved, deleted or renumbered: an object follows the one that is on it now.
    masks = masks_of(ws, ws.current(Masks)) if any(request.arrow for request in earlier) else {}
    taken = {request.arrow for request in new}
    free = [(number, arrow) for number, arrow in enumerate(arrows, 1) if number not in taken]
    numbers = {object_at_tail(masks, arrow): number for number, arrow in reversed(free)}
    adding = {number for number, arrow in free if arrow.addition}
    numbers |= {one.object: one.arrow for one in earlier if one.arrow in adding and one.object in added}
    centres = {name: (one.x, one.y) for masks in ws.all_current(Masks)[:1] for name, one in masks.shapes.items()}
    kept = []
    for request in earlier:
        if not request.arrow:
            kept.append(without_unused(request, None, centres.get(request.object, (0.5, 0.5))))
        elif number := numbers.get(request.object):
            kept.append(without_unused(request.replace(arrow=number), arrows[number - 1]))
    replaced = {request.object for request in new}
    names = dict.fromkeys(request.object for request in [*kept, *new])
    return [one for name in names for one in (new if name in replaced else kept) if one.object == name]


def _events_were_replaced(ws: Workspace, version: PlanVersion) -> bool:
    """And not only added to. The launches that were found for them then have no purpose."""
    before = ws.source(version, Storyboard)
    now = iter(ws.need(Storyboard).events)
    return bool(before) and not all(event in now for event in before.events)


def read_spec(ws: Workspace, requests: list[MotionRequest]) -> SceneSpec:
    """What nobody set is left empty."""
    storyboard = ws.need(Storyboard)
    setup = ws.current(SceneSetup) or SceneSetup()
    width, height = ws.need(Keyframe).size
    environment = {name: getattr(setup, name) for name in Environment.model_fields}
    if ws.options.horizon is not None:
        environment["horizon"] = given_horizon(ws)
    spec = SceneSpec(
        **environment,
        seconds=ws.options.seconds,
        aspect=width / height,
        view=ws.options.asked_view or storyboard.view,
        edits=edits_that_stand(ws, requests),
    )
    roles = roles_of(ws)
    masks = ws.current(Masks)
    sightings = _sightings(ws, storyboard)
    additions = additions_of(ws, requests)
    arrowed = {request.object for request in requests if request.arrow}
    if storyboard.arrows == ws.slots.get("arrows"):
        spec.events = list(storyboard.events)
    else:
        # The user has drawn since, and that binds.
        spec.events = [event for event in storyboard.events if not arrowed & {event.object, event.other}]

    stays = _roles_at_rest(ws, requests, spec.events, {*sightings, *additions})
    asked = dict.fromkeys(request.object for request in requests if roles.get(request.object) != "dismissed")
    hiding = {name for request in requests if request.look for name in request.look.behind}
    named = [name for name, role in stays.items() if role != "obstacle"]
    for name in dict.fromkeys([*asked, *named, *(name for name in stays if name not in hiding)]):
        own = [request for request in requests if request.object == name]
        found = _added(ws, name, additions[name]) if name in additions else _segmented(ws, name, sightings[name])
        one = _object(ws, found, own, spec, {request.arrow for request in requests})
        one.material = _material(ws, one, setup.materials.get(name, {}))
        if name in stays and not one.motions and (name in roles or not own):
            one.role = stays[name]
        _set_break(one, spec.events)
        spec.objects.append(one)
    if idle := [name for name in additions if name not in spec.names]:
        raise InputError(f"{idle[0]} was added, and has no motion. Give it particles or pour, with toward.")
    _order_in_depth(spec, roles, list(masks.files) if masks else [])
    return spec


def _roles_at_rest(
    ws: Workspace, requests: list[MotionRequest], events: list[Event], known: set[str]
) -> dict[str, Any]:
    """The role that each object has unless it is given a motion. A later reason overrules an earlier one."""
    setup = ws.current(SceneSetup) or SceneSetup()
    masks = ws.current(Masks)
    roles = roles_of(ws)
    found = (masks.files if any(request.arrow for request in requests) else masks.others) if masks else []
    obstacles = [name for name in found if masks and name not in masks.survey.passed and name not in roles]
    loose = _bodies_in(events, known, {*setup.containers, *(one.name for one in setup.pockets)})
    loose += [name for name, one in additions_of(ws, requests).items() if one.is_solid]
    if masks and any(request.launch for request in requests):
        # The storyboard says that they move, and nothing else would move them.
        loose += sorted(masks.files.keys() & set(ws.need(Storyboard).objects) - setup.containers.keys())
    given = {name: role for name, role in roles.items() if role in ("loose", "fixed")}
    return dict.fromkeys(obstacles, "obstacle") | dict.fromkeys(loose, "loose") | given


Sightings = dict[int, tuple[State, Masks | None]]
"""An object's pose in each storyboard state, and the masks that show it there."""


def _sightings(ws: Workspace, storyboard: Storyboard) -> dict[str, Sightings]:
    shapes: dict[str, dict[int, tuple[Shape, Masks | None]]] = {}
    for masks in (masks for masks in ws.all_current(Masks) if masks.state < len(storyboard.states)):
        for name, shape in masks.shapes.items():
            shapes.setdefault(name, {})[masks.state] = shape, masks
    # A state that has no keyframe is taken at the storyboard's word. One that has a keyframe must be measured.
    for number, state in enumerate(storyboard.states):
        for centre in state.centres if not ws.aside.current(Keyframe, number) else ():
            if earlier := [n for n in shapes.get(centre.object, {}) if n < number]:
                last, _ = shapes[centre.object][max(earlier)]
                shapes[centre.object][number] = replace(last, x=centre.x / GRID, y=centre.y / GRID), None
    return {name: _poses(ws, name, dict(sorted(seen.items())), storyboard) for name, seen in shapes.items()}


def _poses(ws: Workspace, name: str, seen: dict[int, tuple[Shape, Masks | None]], storyboard: Storyboard) -> Sightings:
    # A change of shape is no rotation.
    measured = [state for state, (_, masks) in seen.items() if masks]
    morphs = len(seen) > 1 and any(name in ws.need(Keyframe, state).changes for state in measured)
    first = before = next(iter(seen.values()))[0]
    rotation = 0.0
    poses = {}
    for state, (shape, masks) in seen.items():
        # Summed from state to state, so that a symmetric object can turn further than its symmetry.
        rotation += 0 if morphs or shape is first else turn_between(before, shape)
        before = shape
        scale = round(math.sqrt(shape.area / first.area), 3)
        t = storyboard.states[state].t
        poses[state] = State(t=t, x=round(shape.x, 5), y=round(shape.y, 5), s=scale, r=round(rotation, 1)), masks
    return poses


def _bodies_in(events: list[Event], sightings: Collection[str], containers: set[str]) -> list[str]:
    for event in events:
        if event.kind == "enters" and event.other not in containers:
            raise InputError(f"{event}, so list {event.other} in set_scene's containers.")
    names = [name for event in events for name in (event.object, event.other) if name and name not in containers]
    if missing := [name for name in names if name not in sightings]:
        raise InputError(f"An event names {missing[0]}, which has no mask. Segment it, or rewrite the storyboard.")
    return names


def _segmented(ws: Workspace, name: str, sightings: Sightings) -> ObjectSpec:
    _, masks = next(iter(sightings.values()))
    assert masks
    poses = {state: pose for state, (pose, _) in sightings.items()}
    file = masks.files[name]
    return ObjectSpec(name=name, mask=file, outline=collider_outline(read_mask(ws, file)), poses=poses)


def _added(ws: Workspace, name: str, addition: Addition) -> ObjectSpec:
    mask, pose = silhouette_of(ws, addition)
    mask = np.pad(mask, 2)
    outline = np.multiply(collider_outline(mask), len(mask) / ws.need(Keyframe).size[1]).round(4).tolist()
    return ObjectSpec(name=name, mask="", addition=addition, outline=outline, poses={0: pose})


def _object(
    ws: Workspace, found: ObjectSpec, requests: list[MotionRequest], spec: SceneSpec, followed: set[int | None]
) -> ObjectSpec:
    """`followed` are the arrows that any request names. The others that start on an object are its handles too."""
    name = found.name
    arrows = arrows_of(ws)
    centre = found.rest.x, found.rest.y
    motions = [motion_of(one, arrows[one.arrow - 1] if one.arrow else None, centre, spec.aspect) for one in requests]
    numbers = list(dict.fromkeys(request.arrow for request in requests if request.arrow))
    if numbers and found.mask and (spare := [n for n in range(1, len(arrows) + 1) if n not in followed]):
        masks = masks_of(ws, ws.current(Masks))
        # A rider that was selected as one with its carrier goes along already.
        numbers += [n for n in spare if object_at_tail(masks, arrows[n - 1]) == name and arrows[n - 1].motion != "ride"]
    if len(numbers) > 1 and all(request.arrow for request in requests):
        motions = [handles_of(name, motions[0], [arrows[n - 1] for n in numbers])]
        requests = requests[:1]
    one = found.replace(arrow=numbers[0] if numbers else None, motions=list(filter(None, motions)))
    one.look = next((request.look for request in requests if request.look), Look())
    if staying := next((request for request in requests if request.stays), None):
        one = one.replace(role=staying.stays, pivot=staying.pivot and staying.pivot.fractions)
    if one.look.ball and one.mask:
        one.outline = collider_outline(read_mask(ws, one.mask), is_ball=True)
    if one.look.liquid and one.motions == [Keyframed()]:
        one.motions = []
    with blaming(name):
        _check(one, requests, spec.seconds)
    return one


def _material(ws: Workspace, one: ObjectSpec, given: dict[str, float]) -> dict[str, float]:
    """An arrow's mass overrules a director's."""
    mass = arrows_of(ws)[one.arrow - 1].mass if one.arrow else None
    return given | {"mass": mass} if mass else given


def _set_break(one: ObjectSpec, events: list[Event]) -> None:
    """A simulated body breaks where physics takes it. Either a last `shatter` or an event may ask for that."""
    last = one.motions[-1] if one.motions else None
    shatter = last if isinstance(last, Shattering) and last.law == "shatter" else None
    before = one.motions[: -1 if shatter else None]
    is_free = any(map(is_simulated, before))
    if shatter and is_free:
        if len(set(shatter.points)) > 1 or shatter.at or shatter.end or shatter.after or shatter.pace != 1:
            raise InputError(f"Physics decides where {one.name} breaks. Give its shatter only parameters or a start.")
        one.breaks = shatter
        one.motions = before
    elif (is_free or one.role == "loose") and len(one.poses) == 1 and Event(kind="breaks", object=one.name) in events:
        one.breaks = Shattering(points=[(one.rest.x, one.rest.y)], law="shatter")


def _check(one: ObjectSpec, requests: list[MotionRequest], seconds: float) -> None:
    """Refuse what would otherwise have no effect."""
    look = one.look
    if len(requests) > 1 and any(request.stays for request in requests):
        raise InputError("it stays, and has another motion too")
    _check_warps([motion for motion in one.motions if isinstance(motion, Anchored | Deforming)])
    if sum(bool(request.arrow) for request in requests) > 1:
        raise InputError("only one of its motions can follow an arrow")
    if len(one.motions) > 1 and any(isinstance(motion, Drifting | Riding) for motion in one.motions):
        raise InputError(
            "particles or a ride must be its only motion. To leave a carrier, copy that one's motion first"
        )
    if sum(isinstance(motion, Pouring | Shattering | Splashing) for motion in one.motions) > 1:
        raise InputError("only one of its motions can pour, splash or break")
    if len(one.hits) > 1:
        raise InputError("hit holds for all of its motions, so give it once")
    if one.addition and (one.anchored or look.liquid):
        raise InputError("what is added is attached to nothing. Give it a law, or pin it with push and pivot")
    if one.addition and not one.addition.is_solid and not isinstance(one.motion, Drifting | Pouring):
        raise InputError(f"{one.addition.like} moves by particles or, for water, by pour")
    if len({request.look.model_dump_json() for request in requests if request.look}) > 1:
        raise InputError("give its look once")
    if look.liquid and (one.motions or one.role == "loose"):
        raise InputError("a liquid stays in its container, so give it only its look")
    if look.liquid == "poured" and list(one.poses) == [0]:
        raise InputError("a liquid is poured only up to its level in a later keyframe. Draw one, and segment it there")
    if look.liquid != "poured" and (look.spout_x is not None or look.spout_y):
        raise InputError("only a poured liquid has a spout")
    if (look.liquid or isinstance(one.motion, Anchored)) and (look.ball or look.squash or look.shadow is False):
        raise InputError("what is attached or liquid takes no ball, squash or shadow")
    if isinstance(one.motion, Deforming) and (look.ball or look.squash):
        raise InputError("what deforms takes no ball or squash")
    for motion in one.motions:
        times = [*(getattr(motion, "at", None) or []), *(stop.t for stop in getattr(motion, "milestones", []))]
        last = max([*times, getattr(motion, "end", None) or 0])
        if last > seconds or (motion.start or 0) >= seconds:
            raise InputError(
                f"it has a time of {max(last, motion.start or 0):g} s, but the video ends at {seconds:g} s. "
                "Give earlier times, or more --seconds"
            )


def _check_warps(motions: list[Anchored | Deforming]) -> None:
    """An object has one warp, which its later motions can only take to other poses."""
    for first, later in ((motions[0], motion) for motion in motions[1:]):
        if POSES.get(first.law or "", 0) != POSES.get(later.law or "") or getattr(first, "others", None):
            raise InputError(
                f"{later.law} cannot follow {first.law}. Of the motions that are attached or deform it, "
                "only hinge can follow hinge, bend or dent each other, and inflate or deflate each other"
            )
        said = later.model_dump(include={"pivot", "axis", "colour"}, exclude_none=True)
        differ = [key for key, value in said.items() if value != getattr(first, key)]
        own = {"turn"} if later.law == "hinge" else {"scale"} if POSES[later.law or ""] == "scale" else set()
        if differ := differ + sorted(later.parameters.keys() - own):
            raise InputError(f"its first {first.law} sets the {differ[0]}. Leave that out of the later {later.law}")


def _order_in_depth(spec: SceneSpec, roles: dict[str, Role], masked: list[str]) -> None:
    """The user's `front` and `behind` overrule the director's."""

    def depth(name: str) -> int:
        return {"behind": -1, "front": 1}.get(roles.get(name, ""), 0)

    names = [name for name in dict.fromkeys([*spec.names, *masked]) if roles.get(name) != "dismissed"]
    for one in (one for one in spec.objects if one.role != "obstacle"):
        own = depth(one.name)
        behind = [other for other in names if depth(other) > own]
        behind += [other for other in one.look.behind if depth(other) == own and roles.get(other) != "dismissed"]
        one.look = one.look.replace(behind=behind)
    hiding = {name for one in spec.objects for name in one.look.behind}
    spec.objects = [one for one in spec.objects if one.role != "obstacle" or one.name not in hiding]
