"""The `set_scene` tool."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from .errors import InputError
from .motion.base import View
from .motion.plan import CameraState, Material, Pocket, Surface
from .planning.supports import FLOOR
from .spec.arguments import COLOURS, GRID, Addition, Arguments, Like, Name
from .vision.images import DEFAULT_SIZE
from .workspace.artifacts import Keyframe, Masks, SceneSetup, Storyboard
from .workspace.store import Workspace
from .workspace.tool import Result, tool

Restitution = Annotated[float | None, Field(ge=0, le=1)]
Friction = Annotated[float | None, Field(ge=0, le=5)]
POCKET_RADIUS = 40.0


class Line(Arguments):
    x1: float
    y1: float
    x2: float
    y2: float
    restitution: Restitution = None
    friction: Friction = None


class ObjectMaterial(Arguments):
    object: Name
    restitution: Restitution = Field(default=None, description="Clay 0, wood 0.2, rubber 0.85")
    friction: Friction = Field(default=None, description="Ice 0.03, wood 0.4, rubber 0.9")
    mass: float | None = Field(default=None, ge=0.001, le=1000, description="1 is a middling object's")
    concave: bool | None = Field(default=None, description="True if others reach into its hollows")


class ObjectContainer(Arguments):
    object: Name
    clear: bool = Field(default=False, description="Glass or a net")
    bottomless: bool = Field(default=False, description="A hoop")
    x: float | None = Field(default=None, description="A pocket's middle; it needs no mask")
    y: float | None = None
    radius: float = Field(default=POCKET_RADIUS, gt=0, le=500, description="That pocket's, in units of y")


class Added(Arguments):
    name: Name
    like: Like
    x: float
    y: float
    width: float | None = Field(default=None, gt=0)
    height: float | None = Field(default=None, gt=0)
    colour: str | None = None

    def in_fractions(self, aspect: float) -> Addition:
        if self.colour not in (None, *COLOURS):
            raise InputError(f"{self.colour!r} is not a colour. Choose from: {', '.join(COLOURS)}.")
        if (self.width or self.height) and self.like == "water":
            raise InputError(f"{self.name} is water, which takes no width or height.")
        x = self.x / GRID
        y = self.y / GRID
        addition = Addition(like=self.like, centre=(x, y), colour=COLOURS.get(self.colour or ""))
        if self.width or self.height:
            # One of the two gives a round or a square shape.
            width = (self.width or (self.height or 0) / aspect) / GRID
            height = self.height / GRID if self.height else width * aspect
            addition.size = width, height
            addition.box = None if addition.is_solid else (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        return addition


class Wind(Arguments):
    vx: float = Field(ge=-20 * GRID, le=20 * GRID)
    vy: float = Field(default=0, ge=-20 * GRID, le=20 * GRID)


class CameraShot(Arguments):
    t: float
    x: float = GRID / 2
    y: float = GRID / 2
    zoom: float = Field(default=1.0, ge=1, le=20)
    follow: Name | None = Field(default=None, description="An object to keep in the middle")


@tool()
def set_scene(
    ws: Workspace,
    gravity: Annotated[
        float | None, Field(ge=0, le=100, description="Frame heights per second squared. Usually 2")
    ] = None,
    horizon: Annotated[
        float | None, Field(ge=-100 * GRID, le=2 * GRID, description="Ground view: its y, negative above the frame")
    ] = None,
    surfaces: Annotated[Sequence[Line], Field(description="Floors, ramps, shelves and cushions")] = (),
    materials: Sequence[ObjectMaterial] = (),
    containers: Annotated[
        Sequence[ObjectContainer], Field(description="From the side, segmented cups, bins and hoops. Otherwise pockets")
    ] = (),
    wind: Annotated[Wind | None, Field(description="Blows simulated bodies. 200 is a breeze")] = None,
    slowing: Annotated[float | None, Field(ge=0, description="Top or ground view: friction, in gravity's unit")] = None,
    walls: Annotated[bool, Field(description="Top view: whether bodies rebound from the frame's edges")] = True,
    camera: Annotated[Sequence[CameraShot], Field(description="Where a moving camera looks")] = (),
    added: Annotated[Sequence[Added], Field(description="Not in the photo")] = (),
) -> Result:
    """Set the whole scene anew. Then call fit_primitive."""
    storyboard = ws.latest(Storyboard)
    masks = ws.aside.all_current(Masks)
    known = {*(storyboard.objects if storyboard else []), *(name for one in masks for name in one.files)}
    known |= {one.name for one in added}
    view = storyboard and storyboard.view
    holes = [one for one in containers if one.x is not None or one.y is not None]
    containers = [one for one in containers if one not in holes]
    if horizon is not None and view in ("top", "side"):
        raise InputError(f"The {view} view has no horizon. Leave it out, or write the storyboard with view: ground.")
    if slowing is not None and view == "side":
        raise InputError("In the side view, bodies are slowed by their materials' friction. Leave slowing out.")
    _check_containers(view, holes, containers)
    if unmasked := [one.object for one in containers if not any(one.object in found.files for found in masks)]:
        raise InputError(f"The container {unmasked[0]} has no mask. Segment it first, or for a pocket give x and y.")
    named = {one.object for one in materials} | {shot.follow for shot in camera if shot.follow}
    if unknown := sorted(named - known):
        raise InputError(f"There is no object {unknown[0]!r}. There are: {', '.join(sorted(known))}.")
    if any((line.x1, line.y1) == (line.x2, line.y2) for line in surfaces):
        raise InputError("A surface has no length. Give its two ends.")
    usual = FLOOR if view == "side" else Material()
    lines = [
        Surface(
            start=(line.x1 / GRID, line.y1 / GRID),
            end=(line.x2 / GRID, line.y2 / GRID),
            **dict(usual) | line.model_dump(include=set(Material.model_fields), exclude_none=True),
        )
        for line in surfaces
    ]
    chosen = {material.object: material.model_dump(exclude={"object"}, exclude_none=True) for material in materials}
    shots = [CameraState(t=one.t, x=one.x / GRID, y=one.y / GRID, zoom=one.zoom, follow=one.follow) for one in camera]
    width, height = first.size if (first := ws.latest(Keyframe)) else ws.options.size or DEFAULT_SIZE
    setup = SceneSetup(
        horizon=None if horizon is None else horizon / GRID,
        gravity=gravity,
        surfaces=lines,
        slowing=slowing,
        walls=walls,
        wind=wind and (wind.vx / GRID * width / height, wind.vy / GRID),
        pockets=[
            Pocket(name=one.object, centre=((one.x or 0) / GRID, (one.y or 0) / GRID), radius=one.radius / GRID)
            for one in holes
        ],
        slowdown=(ws.latest(SceneSetup) or SceneSetup()).slowdown,
        materials=chosen,
        containers={one.object: one.model_dump(include={"clear", "bottomless"}) for one in containers},
        camera=shots,
        additions={one.name: one.in_fractions(width / height) for one in added},
    )
    return Result(f"Set {(scene := ws.add(setup)).id}.", scene)


def _check_containers(view: View | None, holes: list[ObjectContainer], containers: list[ObjectContainer]) -> None:
    for hole in holes:
        if hole.x is None or hole.y is None or view == "side":
            raise InputError(f"The pocket {hole.object} needs both x and y, and the top or the ground view.")
    for one in [*holes, *(containers if view in ("top", "ground") else [])]:
        if one.clear or one.bottomless:
            raise InputError(f"{one.object} is a pocket in this view. Only from the side is one clear or bottomless.")
    if sized := [one.object for one in containers if one.radius != POCKET_RADIUS]:
        raise InputError(f"{sized[0]} has its mask's size. Give a radius only with x and y.")
