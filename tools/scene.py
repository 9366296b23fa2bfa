"""The `set_scene` tool."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from .arguments import GRID, Across, Arguments, Down, Name
from .motion.plan import CameraState, Material, Scene, Surface
from .workspace import Result, Workspace


class Line(Arguments):
    x1: Across
    y1: Down
    x2: Across
    y2: Down


class ObjectMaterial(Arguments):
    object: Name
    restitution: float = Field(ge=0, le=1, description="The share of speed kept in a rebound: clay 0, rubber 0.85")
    friction: float = Field(ge=0, description="Ice 0.03, wood 0.4, rubber 0.9")


class Shot(Arguments):
    t: float = Field(description="Seconds")
    x: Across = GRID / 2
    y: Down = GRID / 2
    zoom: float = Field(default=1.0, ge=1, le=20, description="1 shows the whole picture")


def set_scene(
    ws: Workspace,
    gravity: Annotated[
        float | None, Field(ge=0, description="Frame heights per second squared. Leave out to fit it to the motion")
    ] = None,
    surfaces: Annotated[Sequence[Line], Field(description="Floors, shelves and cushions, as straight lines")] = (),
    materials: Sequence[ObjectMaterial] = (),
    camera: Annotated[Sequence[Shot], Field(description="Where a moving camera looks. Leave out for a still one")] = (),
) -> Result:
    """Set gravity, surfaces, materials and the camera, replacing earlier ones. Optional. Call fit_primitive after."""
    lines = [Surface(start=(s.x1 / GRID, s.y1 / GRID), end=(s.x2 / GRID, s.y2 / GRID)) for s in surfaces]
    scene = ws.add(
        "scene",
        scene=Scene(gravity=gravity, surfaces=lines).model_dump(exclude={"view"}),
        materials={m.object: Material(restitution=m.restitution, friction=m.friction).model_dump() for m in materials},
        camera=[CameraState(t=c.t, x=c.x / GRID, y=c.y / GRID, zoom=c.zoom).model_dump() for c in camera],
    )
    return Result(f"Set {scene.id}.", scene)
