"""The `refine_video` tool (Eq. 8 to 12)."""

import hashlib
import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from phyrpr_refine import PRESETS, Method
from phyrpr_refine.choosing import Choice, check_request

from .errors import InputError
from .keyframes import picture_of
from .motion import Plan, solve
from .options import DEFAULT_SIZE, Options, Size, frame_count
from .plans import plan_of
from .refine_retries import stronger_preset
from .render.compositor import render_frames
from .render.video import encode_video
from .render_coarse import contact_sheet, spread
from .services import Services
from .storyboard import prompt_of
from .video_model import Clip, Job, Scaffold, choice_for, explained, model_clip, run_job, why_not
from .workspace import Picture, Result, Workspace


def refine_video(
    ws: Workspace,
    prompt: Annotated[str, Field(description="Replaces the storyboard's video_prompt")] = "",
    seed: Annotated[int | None, Field(ge=0, lt=2**63, description="Each attempt gets a new one unless given")] = None,
    min_sigma: Annotated[
        float, Field(ge=0, le=1, description="Lower holds the video to the draft for longer. Try 0.7 if it strays")
    ] = Method.min_sigma,
    widen: Annotated[
        int, Field(ge=0, le=3, description="Holds more of the frame. Try 1 if a copy appears or the camera drifts")
    ] = 0,
) -> Result:
    """Make the final video: a video model redraws the draft and keeps its motion. Takes minutes of GPU time."""
    draft, attempt = ws.need("draft", "render_coarse"), ws.attempt("refined")
    if faults := ws.faults(draft):
        listed = " ".join(f"{source}: {check}" for source, check in faults)
        raise InputError(f"Refinement is blocked until these are mended, or the user overrides them. {listed}")
    if reason := why_no_refinement(ws):
        raise InputError(f"The draft cannot be refined here: {reason}. Call finish.")
    # Whoever asks for a longer hold has seen the model stray after it seemed to agree.
    agreement = Method.agreement if min_sigma >= Method.min_sigma else None
    method = Method(min_sigma, agreement, background=Method.background * (1 + widen), widen=widen)
    seed = ws.options.seed + len(ws.rejected.get("refined", [])) if seed is None else seed
    job = Job(_next_choice(ws), clip_of(ws), prompt or prompt_of(ws), seed, method)
    files = video_for(ws, job, draft_scaffold(ws), {0: "keyframe:0"}, [draft.id, attempt])
    preset = job.choice.preset
    refined = ws.add(
        "refined",
        ["draft"],
        files,
        model=job.model_name,
        preset=preset.name,
        passes=preset.sampling.passes,
        prompt=job.prompt,
        seed=seed,
        min_sigma=min_sigma,
        widen=widen,
        size=job.clip.size,
        fps=job.clip.fps,
        frames=job.clip.frames,
    )
    text = f"{refined.id}: preset {preset.name}, {preset.sampling.passes} passes, seed {seed}."
    return Result(text, refined, [Picture(path=files["sheet"], caption=refined.id)])


def video_for(
    ws: Workspace, job: Job, scaffold: Scaffold, keyframes: dict[float, str], inputs: list[object]
) -> dict[str, str]:
    """The files of a job's video, made at most once. `keyframes` maps times to slots; `inputs` name the scaffold."""
    frames_at = {t: ws.need(slot, "generate_image") for t, slot in keyframes.items()}
    key = ["video", *job.key(), *inputs, [(t, keyframe.id) for t, keyframe in frames_at.items()]]
    latents = ws.path(f"cache/{digest(key)}.safetensors")

    def sample() -> dict[str, str]:
        pictures = {t: picture_of(ws, keyframe, "detail") for t, keyframe in frames_at.items()}
        frames, clip = run_job(job, scaffold, pictures, latents, ws.services.progress), job.clip
        shown = contact_sheet(ws, "", [(f"{n / clip.fps:.2f} s", frames[n]) for n in spread(clip.frames)])
        return {"video": ws.store(encode_video(frames, clip.size, clip.fps), "refined.mp4"), "sheet": shown.path}

    files = ws.cached(key, sample)
    latents.unlink(missing_ok=True)
    return files


def digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:24]


def clip_of(ws: Workspace) -> Clip:
    """The run's video, as far as it is settled."""
    plan, first = ws.current("plan"), ws.latest("keyframe:0")
    width, height = first.data["size"] if first else ws.options.size or DEFAULT_SIZE
    seconds = plan_of(ws, plan).seconds if plan else ws.options.seconds
    return Clip((width, height), ws.options.fps, frame_count(seconds, ws.options.fps))


def draft_scaffold(ws: Workspace) -> Scaffold:
    return partial(_rendered, ws, plan_of(ws, ws.need("draft", "render_coarse")))


def _rendered(ws: Workspace, plan: Plan, size: Size, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    solution = solve(plan)
    video, objects = map(np.stack, zip(*render_frames(solution, ws.root, size, times, labels=True), strict=True))
    if len(plan.backgrounds) > 1 or np.ptp(solution.camera(times), axis=0).any():
        # The background moves or changes on purpose, so it is held as one more object.
        objects = np.where(objects > 0, objects, np.uint16(len(plan.layers) + 1))
    return video, objects


def why_no_refinement(ws: Workspace) -> str | None:
    """Why this run must end with a draft, or None if it can be refined here."""
    if ws.services.refine == "none":
        return "refinement is turned off"
    return why_not(clip_of(ws), ws.services.refine, ws.services.video_model)


def check_refinement(options: Options, services: Services) -> None:
    """Before any work, refuse a preset or a model that was asked for and that no machine could run on this clip."""
    if services.refine not in ("auto", "none", *PRESETS):
        raise InputError(f"{services.refine!r} is not a preset. Choose from: {', '.join(PRESETS)}, none.")
    if services.refine != "none":
        with explained():
            seconds = (frame_count(options.seconds, options.fps) - 1) / options.fps
            check_request(services.refine, services.video_model, seconds)


@dataclass(frozen=True)
class Cost:
    preset: str
    model: str
    passes: int
    download_gb: float
    seconds: tuple[float, float] | None
    """Of sampling, estimated for an H100 and for an RTX 4090. None on a CPU."""

    def __str__(self) -> str:
        download = f", after a download of about {math.ceil(self.download_gb)} GB" if self.download_gb else ""
        time = "on the CPU"
        if self.seconds:
            low, high = (math.ceil(seconds / 60) for seconds in self.seconds)
            time = f"roughly {low if low == high else f'{low} to {high}'} min of GPU time"
        return f"Preset {self.preset}: {self.passes} passes of {self.model}, {time}{download}."


def refinement_cost(ws: Workspace) -> Cost:
    """What the next attempt will take."""
    job = Job(choice := _next_choice(ws), clip_of(ws), "", 0, Method())
    seconds = choice.seconds(model_clip(choice, job.clip).frames)
    return Cost(choice.preset.name, job.model_name, choice.preset.sampling.passes, choice.download_gb, seconds)


def _next_choice(ws: Workspace) -> Choice:
    with explained():
        return choice_for(clip_of(ws), stronger_preset(ws) or ws.services.refine, ws.services.video_model)
