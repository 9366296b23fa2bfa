"""The `fit_primitive` tool (Eq. 4 and 5)."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from .errors import InputError
from .infer.appearance import with_appearance
from .infer.completion import infer
from .motion.plan import Plan
from .planning.compile import compile_plan
from .render.layer_images import with_images
from .render.summary import plan_result
from .spec.requests import MotionRequest
from .spec.scene import SceneSpec
from .workspace.accessors import add_plan, solution_of
from .workspace.artifacts import PlanVersion
from .workspace.scene_spec import read_spec, requests_in_force
from .workspace.store import Workspace
from .workspace.stretch import stretch
from .workspace.tool import Result, tool


@tool()
def fit_primitive(
    ws: Workspace,
    motions: Annotated[list[MotionRequest], Field(description="Several for one object come one after another")],
    seconds: Annotated[
        float | None, Field(ge=0.25, le=120, description="With no motions: stretch the video to this length")
    ] = None,
) -> Result:
    """Give objects their motion. Those left out keep theirs. What `segment` found unnamed moves if hit."""
    ws.attempt(PlanVersion)
    if seconds not in (None, ws.options.seconds):
        if motions:
            raise InputError("Give seconds in a call of its own, since it changes what every time means.")
        stretch(ws, seconds or 0)
    requests = requests_in_force(ws, motions)
    plan, spec = make_plan(ws, requests)
    record = {"spec": ws.store(spec.model_dump_json(indent=1).encode(), "spec.json"), "inferences": spec.inferences}
    version = add_plan(ws, plan, motions=requests, edits=spec.edits, **record)
    return replace(plan_result(ws, version, spec, solution_of(ws, version)), seconds=seconds)


def make_plan(ws: Workspace, requests: list[MotionRequest]) -> tuple[Plan, SceneSpec]:
    spec = infer(ws, read_spec(ws, requests))
    plan = compile_plan(spec)
    with_appearance(ws, spec, plan)
    return with_images(ws, plan, spec), spec
