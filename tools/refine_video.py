"""The `refine_video` tool (Eq. 8 to 12)."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from phyrpr_refine.loading import load, why_not_here
from phyrpr_refine.presets import PRESETS, Preset

from ..prompts import prompt as template
from .errors import InputError
from .motion import solve
from .options import size_like
from .plans import plan_of
from .render.compositor import render_frames
from .render.video import encode_video
from .render_coarse import contact_sheet, spread
from .services import Services
from .vision import sam
from .workspace import Picture, Result, Workspace

MODEL_FPS = 16


def preset_of(services: Services) -> Preset:
    name = "paper" if services.refine in ("auto", "none") else services.refine
    if name not in PRESETS:
        raise InputError(f"{name!r} is not a preset. Choose from: {', '.join(PRESETS)}, none.")
    return PRESETS[name]


def why_no_refinement(ws: Workspace) -> str | None:
    """Why this run must end with a draft, or None if it can be refined here."""
    if ws.services.refine == "none":
        return "refinement is turned off"
    return why_not_here(preset_of(ws.services), ws.services.video_model)


def refine_video(
    ws: Workspace,
    prompt: Annotated[str, Field(description="Replaces the storyboard's video_prompt")] = "",
    seed: Annotated[int | None, Field(ge=0, description="Each attempt gets a new one unless given")] = None,
    min_sigma: Annotated[
        float, Field(ge=0, le=1, description="Lower holds the video to the draft for longer. Try 0.6 if it strays")
    ] = 0.8,
) -> Result:
    """Make the final video: a video model redraws the draft and keeps its motion. Takes minutes of GPU time."""
    draft, attempt = ws.need("draft", "render_coarse"), ws.attempt("refined")
    if faults := ws.faults(draft):
        listed = " ".join(f"{source}: {check}" for source, check in faults)
        raise InputError(f"Refinement is blocked until these are mended, or the user overrides them. {listed}")
    if reason := why_no_refinement(ws):
        raise InputError(f"The draft cannot be refined here: {reason}. Call finish.")
    preset, plan = preset_of(ws.services), plan_of(ws, draft)
    model = ws.services.video_model or preset.model
    prompt = prompt or ws.need("storyboard", "write_storyboard").data["prompt"] or template("neutral_video")
    seed = ws.options.seed + len(ws.rejected.get("refined", [])) if seed is None else seed
    size = size_like(draft.data["size"], math.prod(draft.data["size"]), 16)
    times = np.arange(4 * math.ceil(plan.seconds * MODEL_FPS / 4) + 1) / MODEL_FPS

    def sample() -> dict[str, str]:
        from phyrpr_refine import refine

        sam.release()
        video, mask = map(np.stack, zip(*render_frames(solve(plan), ws.root, size, times), strict=True))
        frames = refine(
            load(model),
            video,
            mask,
            prompt,
            steps=preset.steps,
            guidance=preset.guidance,
            shift=preset.shift,
            min_sigma=min_sigma,
            seed=seed,
            on_step=lambda done, total: ws.services.progress("refining", done, total),
        )
        shown = contact_sheet(ws, "", [(f"{times[n]:.2f} s", frames[n]) for n in spread(len(times))])
        return {"video": ws.store(encode_video(frames, size, MODEL_FPS), "refined.mp4"), "sheet": shown.path}

    files = ws.cached(["refine", draft.id, attempt, model, prompt, seed, min_sigma], sample)
    refined = ws.add("refined", ["draft"], files, model=model, prompt=prompt, seed=seed, size=size, fps=MODEL_FPS)
    return Result(f"{refined.id}: seed {seed}.", refined, [Picture(path=files["sheet"], caption=refined.id)])
