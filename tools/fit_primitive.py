"""The `fit_primitive` tool (Eq. 4 and 5)."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from .arguments import GRID, Arguments, Name, on_grid
from .arrows import arrows_of
from .errors import InputError
from .keyframes import picture_of
from .layers import Look, dress
from .motion import PRIMITIVES, Plan, solve
from .motion.along_arrow import along_arrow
from .motion.plan import Fitted, Layer, Material, Scene, State
from .plans import add_plan, plan_of
from .render.overlays import with_paths
from .segment import masks_of, shapes_of
from .storyboard import states_of
from .vision.images import encode
from .vision.shapes import Shape, outline_of, turn_between
from .workspace import Picture, Result, Workspace


class Milestone(Arguments):
    t: float = Field(ge=0, description="Seconds")
    state: int | None = Field(
        default=None, description="A storyboard state whose mask gives position, scale and rotation"
    )
    x: float | None = Field(default=None, description="The centre, 0 to 1000 across; replaces the measured one")
    y: float | None = Field(default=None, description="0 to 1000 down")
    scale: float | None = Field(default=None, gt=0, description="1 is the size in the first keyframe")
    rotation: float | None = Field(default=None, description="Degrees clockwise")
    opacity: float = Field(default=1.0, ge=0, le=1)


class Parameter(Arguments):
    name: str
    value: float


class Motion(Arguments):
    object: Name
    primitives: list[str] = Field(
        default=[],
        description=f"One for the whole motion, or one for each stretch between milestones: {', '.join(PRIMITIVES)}",
    )
    arrow: int | None = Field(
        default=None, description="The number of the user's arrow to follow, in place of milestones"
    )
    milestones: list[Milestone] = Field(
        default=[], description="Leave out to use each storyboard state in which the object is segmented, at its time"
    )
    parameters: list[Parameter] = Field(default=[], description="Values to hold. The others are fitted")
    look: Look | None = None


def fit_primitive(ws: Workspace, motions: Annotated[list[Motion], Field(description="One for each object")]) -> Result:
    """Fit laws of motion through objects' key states, into the plan. Objects left out keep the motion they had."""
    ws.attempt("plan")
    storyboard, first = ws.need("storyboard", "write_storyboard"), ws.need("keyframe:0", "generate_image")
    masks = ws.need("masks:0", "segment")
    earlier, fresh = ws.latest("plan"), ws.current("plan")
    asked = {m["object"]: Motion(**m) for m in earlier.data["motions"] if m["object"] in masks.files} if earlier else {}
    asked |= {motion.object: motion for motion in motions}
    if not asked or set(asked) - set(masks.files):
        raise InputError(f"Give a motion for objects that are segmented in {first.id}: {', '.join(masks.files)}.")

    setting = scene.data if (scene := ws.latest("scene")) else {"scene": {}, "materials": {}, "camera": []}
    # A layer that nothing has touched is kept as it is, with any edits made to it by hand.
    kept = {layer.name: layer for layer in plan_of(ws, fresh).layers} if fresh else {}
    kept = {name: layer for name, layer in kept.items() if name not in {motion.object for motion in motions}}
    backgrounds, drawn = dress(ws, {name: motion.look or Look() for name, motion in asked.items()})
    pixels = masks_of(ws, masks)
    layers = [
        kept.get(thing.name)
        or Layer(
            **dict(thing),
            outline=outline_of(pixels[thing.name]),
            material=Material(**setting["materials"].get(thing.name, {})),
            motion=_fitted(ws, asked[thing.name]),
        )
        for thing in drawn
    ]
    plan = Plan(
        seconds=ws.options.seconds,
        aspect=first.data["size"][0] / first.data["size"][1],
        scene=Scene(view=storyboard.data["view"], **setting["scene"]),
        camera=setting["camera"],
        backgrounds=backgrounds,
        layers=layers,
    )
    solution = solve(plan)
    inputs = ["storyboard", "scene", "arrows", *(artifact.slot for artifact in ws.all_current("masks"))]
    artifact = add_plan(ws, plan, inputs, motions=[motion.model_dump() for motion in asked.values()])

    paths = solution.at(np.linspace(0, plan.seconds, 41))
    lines = [
        f"{name}: from {on_grid(*rows[0, :2])} to {on_grid(*rows[-1, :2])}"
        + "".join(f", {key} {value:.3g}" for key, value in solution.parameters[name].items())
        for name, rows in paths.items()
    ]
    drawing = ws.store(encode(with_paths(picture_of(ws, first), paths), ".jpg"), "paths.jpg")
    caption = f"{artifact.id}: the paths, with a dot every {plan.seconds / 40:.3g} s"
    return Result("\n".join([f"{artifact.id}:", *lines]), artifact, [Picture(path=drawing, caption=caption)])


def _fitted(ws: Workspace, motion: Motion) -> Fitted:
    shapes = {m.data["state"]: shapes_of(m)[motion.object] for m in ws.all_current("masks") if motion.object in m.files}
    held = {parameter.name: parameter.value for parameter in motion.parameters}
    if motion.arrow is not None:
        arrows = arrows_of(ws)
        if not 1 <= motion.arrow <= len(arrows):
            raise InputError(f"There is no arrow {motion.arrow}. The user gave {len(arrows)}, numbered from 1.")
        arrow = arrows[motion.arrow - 1]
        primitive = arrow.motion or next(iter(motion.primitives), None)
        fitted = along_arrow((shapes[0].x, shapes[0].y), np.array(arrow.points), primitive, ws.options.seconds)
        return fitted.model_copy(update={"parameters": fitted.parameters | held})
    measured = [Milestone(t=state.t, state=n) for n, state in enumerate(states_of(ws)) if n in shapes]
    milestones = motion.milestones or measured
    if milestones[0].t > 0:
        milestones = [Milestone(t=0, state=0), *milestones]
    if len(milestones) < 2:
        raise InputError(f"{motion.object} has one state only. Segment it in a later keyframe, or give milestones.")
    states = [_state(motion.object, milestone, shapes) for milestone in milestones]
    return Fitted(states=states, primitives=motion.primitives or ["linear"], parameters=held)


def _state(name: str, milestone: Milestone, shapes: dict[int, Shape]) -> State:
    if milestone.state is not None and milestone.state not in shapes:
        raise InputError(f"{name} is not segmented in state {milestone.state}. Segment it there, or give x and y.")
    first, shape = shapes[0], shapes[milestone.state or 0]
    return State(
        t=milestone.t,
        x=shape.x if milestone.x is None else milestone.x / GRID,
        y=shape.y if milestone.y is None else milestone.y / GRID,
        s=milestone.scale or round(math.sqrt(shape.area / first.area), 3),
        r=round(turn_between(first, shape), 1) if milestone.rotation is None else milestone.rotation,
        alpha=milestone.opacity,
    )
