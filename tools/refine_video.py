"""The `refine_video` tool (Eq. 8 to 12)."""

from functools import partial
from typing import Annotated

from pydantic import Field

from .checks.video.refined import measure_window, why_no_retry
from .errors import InputError, SetupError
from .refiners.comfyui import has_open_job
from .refiners.refiner import RefineRequest
from .refiners.selection import refiner_for, why_no_refinement
from .workspace.accessors import prompt_of
from .workspace.artifacts import Draft, Refined
from .workspace.services import CannotRefineError
from .workspace.store import Workspace
from .workspace.tool import Picture, Result, tool


@tool(paid=True, needs_approval=True, fresh_unless="seed", why_unusable=why_no_refinement)
def refine_video(
    ws: Workspace,
    prompt: Annotated[str, Field(description="Replaces the storyboard's video_prompt")] = "",
    seed: Annotated[int | None, Field(ge=0, lt=2**63, description="New each attempt, unless given")] = None,
    min_sigma: Annotated[
        float | None,
        Field(ge=0, le=1, description="Lower holds the video to the draft for longer. If it strays, try 0.1 less"),
    ] = None,
    widen: Annotated[
        int, Field(ge=0, le=3, description="Holds more. Try 1 if a copy appears or the camera drifts")
    ] = 0,
) -> Result:
    """Make the final video: a video model redraws the draft and keeps its motion. Slow, and may cost money."""
    draft = ws.need(Draft)
    ws.attempt(Refined)
    if reason := why_no_retry(ws.aside):
        raise InputError(f"No more is spent on this draft, because {reason}. Change the plan, or call finish.")
    if listed := " ".join(map(str, ws.faults(draft))):
        raise InputError(f"Refinement is blocked until these are mended, or the user overrides them. {listed}")
    if reason := why_no_refinement(ws):
        if has_open_job(ws) and ws.services.comfy:
            raise SetupError(f"A job of this run cannot be collected yet: {reason}.")
        raise InputError(f"The draft cannot be refined here: {reason}. Call finish.")
    refiner = refiner_for(ws)
    given = {"min_sigma": min_sigma is not None, "widen": widen > 0}
    if unusable := [name for name, is_given in given.items() if is_given and name not in refiner.controls]:
        raise InputError(f"{refiner.label} has no {unusable[0]}. It takes only {' and '.join(refiner.controls)}.")
    seed = ws.options.seed + len(ws.rejected.get("refined", [])) if seed is None else seed
    request = RefineRequest(prompt or prompt_of(ws), seed, min_sigma, widen)
    check = partial(measure_window, ws.aside, draft) if ws.services.review else None
    try:
        refined = ws.add(refiner.run(ws.aside, draft, request, check))
    except CannotRefineError as reason:
        return Result(f"It stays a draft, because {reason}. Call finish, and call it a draft.")
    text = f"{refined.id}: {refined.preset}, {refined.passes} passes, seed {seed}, min_sigma {refined.min_sigma:g}."
    if not refined.passes:
        text = f"{refined.id}, by {refined.model}. If it fails, call again: its faults are added to the prompt for you."
    if refined.failed_windows:
        text += f" {refined.failed_windows} of its windows failed every retry, so calling again is unlikely to help."
    return Result(text, refined, [Picture(path=refined.sheet, caption=refined.id)])
