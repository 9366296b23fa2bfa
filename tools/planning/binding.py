"""What an arrow's `mask=`, `box=`, `with=` and `without=` say moves. They bind every director."""

import numpy as np

from ..errors import InputError
from ..workspace.accessors import NamedMasks, arrows_of, masks_of
from ..workspace.arguments import GRID, Region
from ..workspace.arrows import Arrow, object_at_tail
from ..workspace.artifacts import Masks
from ..workspace.object_requests import Spot, Target
from ..workspace.store import Workspace

SELECTION = {"mask", "box", "include", "exclude"}
"""The fields in which an arrow and a target say what moves."""


def selects(arrow: Arrow) -> bool:
    return arrow.motion == "flow" or any(getattr(arrow, field) for field in SELECTION)


def as_the_arrow_says(target: Target, arrow: Arrow) -> Target:
    """The target with the arrow's word in place of its own way of pointing."""
    box = arrow.box and Region(**dict(zip(Region.model_fields, np.multiply(arrow.box, GRID).tolist(), strict=True)))
    tail, include, exclude = (
        [Spot(x=x * GRID, y=y * GRID) for x, y in points] for points in (arrow.points[:1], arrow.include, arrow.exclude)
    )
    said = {"mask": arrow.mask, "box": box, "include": include, "exclude": exclude, "from_arrow": True}
    return target.model_copy(update=dict(tail[0]) | said | {"text": None, "flows": arrow.motion == "flow"})


def starts_at(target: Target, arrow: Arrow) -> bool:
    """Whether the target's point, or the start of its path, is the arrow's tail."""
    points = [(spot.x, spot.y) for spot in [target, *target.path[:1]] if spot.x is not None and spot.y is not None]
    return any(np.allclose(np.multiply(arrow.points[0], GRID), point, atol=1) for point in points)


def owners(arrows: list[Arrow], targets: dict[str, Target], masks: NamedMasks) -> dict[str, Arrow]:
    """The arrows that say what moves, by the name of the object that each starts on."""
    pointed = {name: arrow for arrow in arrows for name, target in targets.items() if starts_at(target, arrow)}
    rest = {name: mask for name, mask in masks.items() if name not in pointed}
    held = {name: arrow for arrow in arrows if arrow not in pointed.values() and (name := object_at_tail(rest, arrow))}
    return {name: arrow for name, arrow in (held | pointed).items() if selects(arrow)}


def outdated(ws: Workspace, masks: Masks | None) -> list[str]:
    """The objects whose masks are not what the arrows now say: a key was added, changed or taken away."""
    if masks is None or not (arrows := arrows_of(ws.aside)):
        return []
    asked = {name: masks.prompts.get(name, Target(name=name)) for name in masks.files}
    said = owners(arrows, asked, masks_of(ws, masks)) if any(map(selects, arrows)) else {}
    return [
        name
        for name, target in asked.items()
        if (not says_the_same(target, said[name]) if name in said else target.from_arrow)
    ]


def says_the_same(target: Target, arrow: Arrow) -> bool:
    fields = {*SELECTION, "flows"}
    return target.model_dump(include=fields) == as_the_arrow_says(target, arrow).model_dump(include=fields)


def refuse_outdated(ws: Workspace) -> None:
    if names := outdated(ws, ws.current(Masks)):
        raise InputError(
            f"The user has changed what moves. Call segment first, with the x and y of its arrow's tail for: "
            f"{', '.join(names)}."
        )
