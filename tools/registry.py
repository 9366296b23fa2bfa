"""The director's tools by name. Each one's schema follows from its signature and docstring."""

import inspect as reflection
from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError, create_model

from .arguments import Arguments
from .errors import InputError, explain
from .finish import finish
from .fit_primitive import fit_primitive
from .inspect import inspect
from .keyframes import edit_image, generate_image
from .refine_video import refine_video
from .render_coarse import render_coarse
from .scene import set_scene
from .segment import segment
from .storyboard import write_storyboard
from .workspace import Result, Workspace

TOOLS: dict[str, Callable[..., Result]] = {
    tool.__name__: tool
    for tool in (
        write_storyboard,
        generate_image,
        edit_image,
        segment,
        set_scene,
        fit_primitive,
        render_coarse,
        refine_video,
        inspect,
        finish,
    )
}
DRAWING_TOOLS = ("generate_image", "edit_image")


@cache
def schema_of(name: str) -> type[BaseModel]:
    _workspace, *parameters = reflection.signature(TOOLS[name]).parameters.values()
    fields: dict[str, Any] = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters}
    return create_model(name, __base__=Arguments, __doc__=reflection.getdoc(TOOLS[name]), **fields)


def call_tool(ws: Workspace, name: str, arguments: dict[str, Any]) -> Result:
    """Run a tool. Every mistake that its caller can mend is raised as an `InputError`."""
    if name not in TOOLS:
        raise InputError(f"There is no tool {name!r}. The tools: {', '.join(TOOLS)}.")
    try:
        return TOOLS[name](ws, **dict(schema_of(name).model_validate(arguments)))
    except ValidationError as error:
        raise InputError(f"Wrong arguments for {name}. {explain(error)}.") from None
