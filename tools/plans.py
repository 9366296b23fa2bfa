"""Plans as artifacts."""

from typing import Any

from .motion import Plan, read_plan
from .workspace import Artifact, Workspace


def add_plan(ws: Workspace, plan: Plan, inputs: list[str], **data: Any) -> Artifact:
    return ws.add("plan", inputs, {"plan": ws.store(plan.to_json().encode(), "plan.json")}, **data)


def plan_of(ws: Workspace, artifact: Artifact) -> Plan:
    """The plan that `artifact` is, or that it was made from."""
    source = next(a for a in ws.lineage(artifact) if a.kind == "plan")
    return read_plan(ws.path(source.files["plan"]).read_bytes())
