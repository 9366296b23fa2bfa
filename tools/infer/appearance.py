"""What nobody said about how objects look: which roll, cast a shadow, hang on a tether, have wheels or hide others.

None of it changes the motion, and much depends on that. So it is guessed once the plan is compiled.
"""

from typing import Any

from ..motion.anchored import Mesh, Wheel
from ..motion.matter import Pour
from ..motion.plan import Fitted, Layer, Occluder, Plan
from ..motion.solver import solve
from ..motion.warps.deformation import fractions
from ..spec.motions import Drifting, Keyframed, Motion, Push, Trajectory
from ..spec.scene import ObjectSpec, SceneSpec
from ..vision.anchors.rotors import wheels_in
from ..vision.images import size_of
from ..vision.masks import bounding_box, centre_of, contains, dilate, runs_out
from ..vision.segmentation.detector import FLYING, SELF_PROPELLED
from ..vision.shapes import balls_among
from ..workspace.accessors import image_of, masks_of, read_mask, roles_of
from ..workspace.artifacts import Keyframe, Masks
from ..workspace.store import Workspace
from .footings import Surroundings, surroundings_of
from .selection import labels_of, located_in
from .tethers import tether_of
from .view import has_a_shadow

UPRIGHT, SLENDER = 1.2, 2.5
"""Heights over widths. What is less than upright, and of no known kind, may be a mark on the ground."""


def with_appearance(ws: Workspace, spec: SceneSpec, plan: Plan) -> None:
    """`plan` is the spec's own."""
    shown = [one for one in spec.objects if one.name in plan.names]
    # An obstacle that nothing hit has left the plan.
    spec.inferences = [one for one in spec.inferences if one.object in (None, *plan.names)]
    spec.backdrop = ws.need(Keyframe).image
    _with_balls(ws, spec, shown)
    _with_shadows(ws, spec, plan, shown)
    for one in (one for one in shown if one.mask):
        layer = plan.layer(one.name)
        one.wheels = _wheels(ws, one, layer)
        # Beside an object that melts on the ground, a thin line is more likely a seam than a string.
        may_hang = not layer.resizes or _surroundings(ws, plan, one).in_the_air
        if may_hang and not is_cut_at_its_anchor(ws, one, layer):
            spec.backdrop, one.tether = tether_of(ws, plan, one.name, spec.backdrop)
    wheeled = [one.name for one in shown if one.wheels]
    _record(spec, wheeled, "travel", "on turning wheels", "rings show along the lower edge")
    tethered = [one.name for one in shown if one.tether]
    _record(spec, tethered, "tether", "a string or a spring", "a thin line runs from there")
    if "occluders" not in spec.edits.plan:
        _with_occluders(ws, spec, plan)


def _record(spec: SceneSpec, names: list[str], field: str, value: str, reason: str, alternative: str = "") -> None:
    """Once for all, since a rack of balls would bury the other guesses."""
    if names:
        spec.record(None, f"{field} of {', '.join(names)}", value, reason, alternative)


def is_cut_at_its_anchor(ws: Workspace, one: ObjectSpec, layer: Layer) -> bool:
    """That leaves its shadow where it is. Not so if a mesh or its layer's own motion changes all of it."""
    if one.anchored and one.anchored is not one.motions[0]:
        return False
    if not (one.anchor and isinstance(mesh := layer.warp, Mesh)):
        return bool(one.anchor)
    if mesh.handles or not layer.stays_anchored:
        return bool(mesh.pins) and layer.stays_anchored
    # A holder stays as it is. What the frame cuts is extended beyond it, which only an anchored object can be.
    has_holder = mesh.base is not None and mesh.base[1] < one.rest.y + 0.9 * max(y for _, y in one.outline)
    return not layer.resizes or has_holder or runs_out(read_mask(ws, one.mask))


def _with_balls(ws: Workspace, spec: SceneSpec, shown: list[ObjectSpec]) -> None:
    for one in (one for one in shown if one.addition and one.look.ball is None):
        one.look = one.look.replace(ball=one.addition is not None and one.addition.like == "ball")
    unsaid = [one for one in shown if one.look.ball is None]
    located = located_in(ws, spec)
    balls = [one for one in unsaid if _looks_like_a_ball(ws, one)]
    labels = labels_of(ws, {one.name: read_mask(ws, one.mask) for one in balls if one in located}, certain=True)
    for one in balls:
        # A far car and a curled-up dog are round and shaded too.
        steers = labels.get(one.name) in SELF_PROPELLED or (one.self_propelled and spec.view == "ground")
        one.look = one.look.replace(ball=not steers or getattr(one.motion, "law", None) == "roll")
    rolling = [one.name for one in balls if one.look.ball and not one.anchor]
    _record(spec, rolling, "shape", "a sphere", "that is round and shaded", "look.ball overrules it.")


def _looks_like_a_ball(ws: Workspace, one: ObjectSpec) -> bool:
    """In its last appearance."""
    seen = [masks for masks in ws.all_current(Masks) if one.name in masks.files]
    morphed = [masks for masks in seen if one.name in ws.need(Keyframe, masks.state).changes]
    masks = (morphed or seen[:1])[-1]
    keyframe = ws.need(Keyframe, masks.state)

    def find() -> dict[str, bool]:
        balls = balls_among(image_of(ws, keyframe), [read_mask(ws, masks.files[name]) for name in masks.shapes])
        return dict(zip(masks.shapes, balls, strict=True))

    return ws.cached(["balls", keyframe.image, masks.files], find)[one.name]


def _with_shadows(ws: Workspace, spec: SceneSpec, plan: Plan, shown: list[ObjectSpec]) -> None:
    located = located_in(ws, spec) if spec.view != "top" else []
    unsaid = [one for one in shown if one.look.shadow is None]
    for one in unsaid:
        layer = plan.layer(one.name)
        # The soft shadow of an object that has toppled would be a dark pool under a seesaw.
        is_pinned = one.pivot or (isinstance(one.motion, Push) and one.motion.pivot)
        is_lifted_to_pour = one.mask and isinstance(layer.matter, Pour) and layer.matter.into
        if is_pinned or is_lifted_to_pour or isinstance(one.motion, Drifting) or (one in located and _flies(ws, one)):
            one.look = one.look.replace(shadow=False)
        else:
            around = _surroundings(ws, plan, one)
            # What tips or is left to physics was taken to stand, so more must speak against its shadow.
            one.soft_shadow = any(around) if layer.matter or layer.free_from < plan.seconds else around.shade
    seen = [one for one in unsaid if one.mask and not one.anchor]
    bare = [one.name for one in seen if one.look.shadow is False or not one.soft_shadow]
    _record(spec, bare, "shadow", "at most the photo's", "nothing shows a ground there", "look.shadow overrules it.")


def _flies(ws: Workspace, one: ObjectSpec) -> bool:
    mask = read_mask(ws, one.mask)
    return _stays_aloft(one.motion, labels_of(ws, {"": mask}).get("")) and not has_a_shadow(ws, mask)


def _stays_aloft(motion: Motion | None, label: str | None) -> bool:
    """Whether it may be in the air, and nothing brings it down."""
    if label in SELF_PROPELLED or not isinstance(motion, Trajectory | Keyframed) or motion.release:
        return False
    laws = [motion.law or "linear"] if isinstance(motion, Trajectory) else motion.primitives
    # With no law named, it may be fitted with one that falls.
    return set(laws) <= {"linear", "path", "drifting", "hold"} and (bool(laws) or label in FLYING)


def _surroundings(ws: Workspace, plan: Plan, one: ObjectSpec) -> Surroundings:
    """The photo is not asked if the plan says that there is a ground."""
    is_in_the_photo = one.mask and 0 in one.poses
    if plan.scene.view == "top" or plan.scene.surfaces or plan.layer(one.name).falls or not is_in_the_photo:
        return Surroundings()
    return surroundings_of(image_of(ws, ws.need(Keyframe)), read_mask(ws, one.mask))


def _wheels(ws: Workspace, one: ObjectSpec, layer: Layer) -> list[Wheel]:
    in_place = isinstance(layer.motion, Fitted) and len({state.x for state in layer.states}) == 1
    if layer.loose or layer.falls or layer.matter or layer.rides or layer.warp or in_place or one.look.liquid:
        return []
    keyframe = ws.need(Keyframe, min(one.poses))

    def find() -> list[dict[str, Any]]:
        mask = read_mask(ws, one.mask)
        return [
            Wheel(
                centre=fractions((ring.centre - centre_of(mask)) / len(mask), 1),
                radius=round(min(1.05 * ring.radius, 0.85 * ring.to_ground) / len(mask), 5),
                tyre=round(max(ring.to_ground, ring.radius) / len(mask), 5),
                tilt=ring.tilt,
            ).model_dump()
            for ring in wheels_in(image_of(ws, keyframe), mask)
        ]

    return [Wheel(**wheel) for wheel in ws.cached(["wheels", keyframe.image, one.mask], find)]


def _with_occluders(ws: Workspace, spec: SceneSpec, plan: Plan) -> None:
    """Of the masks that have no layer, and no place that the user chose."""
    masks = ws.current(Masks)
    from_above = plan.scene.view == "top" and not spec.was_inferred("view")
    placed = {*plan.names, *roles_of(ws), *(one.name for one in plan.scene.pockets)}
    if from_above or not masks or not (names := sorted(masks.files.keys() - placed)):
        return
    pixels = masks_of(ws, masks)
    solution = solve(plan)
    upright = []
    movers = [name for name in plan.names if name in pixels and solution.moves(name)]
    ends = solution.at(plan.seconds)
    labels = labels_of(ws, pixels) if plan.scene.view == "ground" else {}
    known = {name for name, label in labels.items() if label in SELF_PROPELLED} | masks.survey.kinds.keys()
    for name in names:
        left, top, right, foot = bounding_box(mask := pixels[name])
        shape = (foot - top) / (right - left)
        near = dilate(mask, 2)
        if any((read_mask(ws, one.image) & mask).sum() > mask.sum() / 3 for one in plan.scene.containers):
            continue
        # A mover may stand on what it touches at the start, and must be seen where the arrow ends.
        met = any(
            (near & pixels[one]).any() or contains(mask, tuple(ends[one][0, :2] * size_of(mask))) for one in movers
        )
        if shape > SLENDER or (not met and (shape > UPRIGHT or name in known)):
            spec.occluders.append(Occluder(image=masks.files[name], floor=round(foot / len(mask), 4)))
            upright.append(name)
    _record(spec, upright, "place", "in front of what is further away", "that stands upright")
