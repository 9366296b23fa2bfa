"""What the checks' findings share: their wording, and what can be done about each."""

from collections.abc import Collection, Iterable
from typing import Literal

import numpy as np

from ..spec.arguments import on_grid
from ..vision.shapes import shape_of
from ..workspace.verdict import Check, failures

Remedy = Literal["mask", "pivot", "slow_down", "retime", "change_path", "reword", "refine_again"]
ANY_MODEL = ("prompt", "seed")
"""The controls of a video's maker, if nothing is known of it."""
HOLD_LONGER = {
    "min_sigma": "a lower min_sigma, such as 0.6, to hold the video to the draft for longer",
    "seed": "a new seed",
}
WIDER = {"widen": "a larger widen", "seed": "a new seed"}
ONE_SHOT = {"widen": "a larger widen", "prompt": "a prompt that asks for one unbroken shot"}
MILDER = {"widen": "a larger widen", "prompt": "a prompt that asks for steady light and true colours"}
REMEDIES = {
    "pasted": {
        "min_sigma": "a higher min_sigma, so that the model lets go of the draft sooner",
        "prompt": "a prompt that asks for real light, shadow and blur",
    },
    "flash": {"seed": "a new seed", "prompt": "a prompt that asks for steady light"},
    **dict.fromkeys(("copy", "vanished", "lingers", "camera"), WIDER),
    **dict.fromkeys(("scene", "cut"), ONE_SHOT),
    **dict.fromkeys(("burnout", "colour"), MILDER),
}
"""Any other fault is one of an object's motion or looks."""


def with_passes(names: Iterable[str], found: Iterable[Check]) -> list[Check]:
    """What was found, and a pass for each other check that was made."""
    found = list(found)
    return [*found, *(Check(name=name, status="passed") for name in names if name not in {c.name for c in found})]


def where(mask: np.ndarray) -> str:
    shape = shape_of(mask)
    return on_grid(shape.x, shape.y)


BY_ARTIFACT: dict[str, Remedy] = {"masks": "mask", "keyframe": "reword", "refined": "refine_again"}
BY_CHECK: dict[str, Remedy] = {
    "trace": "mask",
    "calm": "mask",
    "pace": "slow_down",
    "jumps": "slow_down",
    "overlaps": "retime",
    "stretch": "pivot",
    "pivot": "pivot",
    "critic": "reword",
}
"""For a plan or a draft. Any other fault of theirs lies in where something was sent."""


def remedy_for(check: Check) -> Remedy | None:
    """`check` names its artifact, as those of an outcome do. No control mends a video that nothing could judge."""
    if check.status != "failed" or check.name == "unvouched":
        return None
    kind = (check.artifact or "").partition("-")[0]
    return BY_ARTIFACT.get(kind) or BY_CHECK.get(check.name, "change_path")


def advise(checks: list[Check], controls: Collection[str] = ANY_MODEL) -> None:
    """Give each measured fault its advice. No control sets the length, so that fault keeps its own."""
    for fault in failures(checks):
        if fault.name != "length":
            remedies = [
                words for control, words in REMEDIES.get(fault.name, HOLD_LONGER).items() if control in controls
            ]
            fault.advice = f"Refine again with {', or '.join(remedies)}." if remedies else "Refine again."
