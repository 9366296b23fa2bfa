"""A new length for a run. All that was asked is scaled in time, so that the same motion is slower or faster."""

from ..motion.base import time_scaled
from ..motion.segments import stretched
from .accessors import add_plan, plan_of
from .artifacts import Arrows, PlanVersion, SceneSetup, Storyboard
from .store import Workspace


def stretch(ws: Workspace, seconds: float) -> None:
    """Set the run's length. Its plan stays current, and its draft must be rendered again."""
    factor = seconds / ws.options.seconds
    version = ws.latest(PlanVersion)
    # None of these is made from what the running tool has read.
    aside = ws.aside
    aside.options = ws.options = ws.options.replace(seconds=seconds)
    setup = ws.latest(SceneSetup) or SceneSetup()
    renewed = {}
    for old in filter(None, [ws.latest(Arrows), ws.latest(Storyboard), setup]):
        new = time_scaled(old, factor)
        if isinstance(new, SceneSetup):
            new = new.replace(slowdown=setup.slowdown * factor if version else 1.0)
        if isinstance(new, Storyboard):
            new = new.replace(arrows=renewed.get(new.arrows, new.arrows))
        renewed[old.id or old.slot] = aside.add(new).id
    if version:
        plan = stretched(plan_of(ws, version), factor).replace(seconds=seconds)
        scaled = time_scaled(version, factor)
        inputs = {slot: renewed.get(source or slot, source) for slot, source in version.inputs.items()}
        kept = {name: getattr(scaled, name) for name in ("motions", "edits", "inferences", "edited_by_hand")}
        add_plan(aside, plan, inputs=inputs, **kept)
