"""Refining under injection (Eq. 8 to 12): a run's job, here or on a server, and what a retry changes."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from phyrpr_refine import PRESETS, Method, RefineError, hardware
from phyrpr_refine.selection import Choice, choose

from ..errors import PhyrprError
from ..motion.plan import Plan
from ..motion.solver import solve
from ..render.compositor import render_frames
from ..vision.images import DEFAULT_SIZE, Size
from ..workspace.accessors import image_of, plan_of
from ..workspace.artifacts import Draft, Keyframe, PlanVersion, Refined
from ..workspace.options import frame_count
from ..workspace.services import Services
from ..workspace.store import Workspace, digest_of
from .refiner import (
    Clip,
    Cost,
    Refiner,
    RefineRequest,
    Retry,
    Scaffold,
    Span,
    VideoJob,
    WindowCheck,
    explained,
    stored_video,
)
from .windowed import Findings, Review, discard, finished_video, run_job, windows_of

SLUGGISH = {"frozen", "slowed"}
"""Faults that the 4-step LoRAs are known for."""
STRAYED = SLUGGISH | {"path", "events", "timing", "return", "turn", "size", "shape", "recoloured", "unverified"}
SPILLED = {"copy", "camera", "vanished", "lingers", "scene", "cut", "burnout", "colour"}
REMINDERS = {
    "One unbroken shot of the same scene.": {"scene", "cut"},
    "The light is steady and the colours stay true.": {"flash", "burnout", "colour", "recoloured"},
}
"""What is added to the prompt, and after which faults."""
LOWEST_SIGMA, HIGHEST_SIGMA, WIDEST = 0.5, 0.95, 3
Choose = Callable[[Services, Clip, str | None], Choice]
"""The video model for a clip. A retry names its preset."""


def retry_video(refined: Refined, faults: set[str]) -> Retry | None:
    if refined.failed_windows:
        return None
    before = RefineRequest(refined.prompt, refined.seed, refined.min_sigma, refined.widen)
    changes, request = revised(before, faults)
    preset = preset_after(refined.preset, faults)
    return [*changes, *([f"use the preset {preset}"] if preset else []), "draw a new seed"], asdict(request)


def revised(request: RefineRequest, faults: set[str]) -> tuple[list[str], RefineRequest]:
    """What is changed, in words, and the new request. `request` has its `min_sigma` settled."""
    changes = []
    min_sigma = request.min_sigma or 0.0
    if faults & STRAYED:
        min_sigma = min(min_sigma, max(LOWEST_SIGMA, round(min_sigma - 0.1, 2)))
        changes.append("hold it to the draft for longer")
    if "pasted" in faults:
        min_sigma = min(HIGHEST_SIGMA, round(min_sigma + 0.05, 2))
        changes.append("let go of the draft sooner")
    for reminder, after in REMINDERS.items():
        if faults & after and reminder not in request.prompt:
            request = replace(request, prompt=f"{request.prompt} {reminder}".strip())
            changes.append("say so in the prompt")
    if faults & SPILLED:
        request = replace(request, widen=min(WIDEST, request.widen + 1))
        changes.append("hold more of the frame")
    return changes, replace(request, min_sigma=min_sigma, seed=request.seed + 1)


def preset_after(name: str, faults: set[str]) -> str | None:
    """None after an attempt that no preset made, such as a hosted model's."""
    preset = PRESETS.get(name)
    while preset and preset.stronger:
        preset = PRESETS[preset.stronger]
        if not (preset.distilled and faults & SLUGGISH):
            break
    return preset and preset.name


def injecting_refiner(name: str, choose: Choose, cost: Callable[[Choice, Clip], Cost], **particulars: Any) -> Refiner:
    """All that follows from a way to choose a video model."""

    def why_not(ws: Workspace) -> str | None:
        try:
            choose(ws.services, clip_of(ws), None)
        except (RefineError, PhyrprError) as error:
            return str(error).removesuffix(".")
        return None

    def chosen(ws: Workspace, preset: str | None) -> Choice:
        with explained():
            return choose(ws.services, clip_of(ws), preset)

    def run(ws: Workspace, draft: Draft, request: RefineRequest, check: WindowCheck | None) -> Refined:
        job = _job(chosen(ws, stronger_preset(ws)), clip_of(ws), request)
        review = check and partial(_review, ws, check, partial(chosen, ws))
        files = video_for(ws, job, draft_scaffold(ws), {0: 0}, [draft.id, ws.attempt(Refined)], review)
        preset = job.choice.preset
        made_by = {"refiner": name, "model": job.choice.name, "preset": preset.name, "passes": preset.sampling.passes}
        settings = vars(request) | vars(job.clip) | {"min_sigma": job.method.min_sigma}
        return Refined.model_validate(files | made_by | settings)

    return Refiner(
        name=name,
        paid=False,
        controls=("prompt", "seed", "min_sigma", "widen"),
        why_not=why_not,
        cost=lambda ws: cost(chosen(ws, stronger_preset(ws)), clip_of(ws)),
        run=run,
        retry=retry_video,
        choose=lambda services, clip: choose(services, clip, None),
        **particulars,
    )


def _job(choice: Choice, clip: Clip, request: RefineRequest) -> VideoJob:
    min_sigma = Method.min_sigma if request.min_sigma is None else request.min_sigma
    # Whoever asks for a longer hold has seen the model stray after it seemed to agree.
    agreement = Method.agreement if min_sigma >= Method.min_sigma else None
    method = Method(min_sigma, agreement, background=Method.background * (1 + request.widen), widen=request.widen)
    return VideoJob(choice, clip, request.prompt, request.seed, method)


def _review(
    ws: Workspace, check: WindowCheck, chosen: Callable[[str], Choice], job: VideoJob, video: Path, span: Span
) -> tuple[int, VideoJob]:
    key = ["window", ws.slots["draft"], digest_of(video), span]
    faults = set(ws.cached(key, lambda: [fault.name for fault in check(video, span)]))
    if not faults:
        return 0, job
    ws.services.note(f"From {span[0]:.1f} to {span[1]:.1f} s, seed {job.seed} failed on {', '.join(sorted(faults))}.")
    _, request = revised(RefineRequest(job.prompt, job.seed, job.method.min_sigma, job.method.widen), faults)
    preset = preset_after(job.choice.preset.name, faults)
    return len(faults), _job(chosen(preset) if preset else job.choice, job.clip, request)


def video_for(
    ws: Workspace,
    job: VideoJob,
    scaffold: Scaffold,
    keyframes: dict[float, int],
    inputs: list[object],
    review: Review | None = None,
) -> dict[str, Any]:
    """The files of a job's video, made at most once. `keyframes` maps times to states; `inputs` name the scaffold."""
    frames_at = {t: ws.need(Keyframe, state) for t, state in keyframes.items()}
    key = ["video", *job.key(), *inputs, [(t, keyframe.id) for t, keyframe in frames_at.items()]]
    stem = ws.path(f"cache/{digest(key)}")

    def make() -> dict[str, Any]:
        images = {t: image_of(ws, keyframe, detail=True) for t, keyframe in frames_at.items()}
        findings = Findings()
        frames = run_job(job, scaffold, images, stem, ws.services.progress, review, findings)
        video = finished_video(frames, job.clip, findings)
        return stored_video(ws, video, job.clip.frames) | {"failed_windows": findings.failed_windows}

    files = ws.cached(key, make)
    discard(stem)
    return files


def digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:24]


def clip_of(ws: Workspace) -> Clip:
    """The run's video, as far as it is settled."""
    plan = ws.current(PlanVersion)
    first = ws.latest(Keyframe)
    width, height = first.size if first else ws.options.size or DEFAULT_SIZE
    seconds = plan_of(ws, plan).seconds if plan else ws.options.seconds
    return Clip((width, height), ws.options.fps, frame_count(seconds, ws.options.fps))


def draft_scaffold(ws: Workspace) -> Scaffold:
    return partial(rendered, ws, plan_of(ws, ws.need(Draft)))


def rendered(ws: Workspace, plan: Plan, size: Size, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    solution = solve(plan)
    video = np.empty((len(times), size[1], size[0], 3), np.uint8)
    objects = np.empty(video.shape[:3], np.uint8)
    for index, (image, labels) in enumerate(render_frames(solution, ws.root, size, times, labels=True)):
        video[index] = image
        objects[index] = labels
    if any(layer.matter and layer.breaks_at == np.inf for layer in plan.layers):
        # Particles and liquid are held only as loosely as the background is, so that the model may draw its own.
        firm = [one if one.breaks_at < np.inf else one.model_copy(update={"matter": None}) for one in plan.layers]
        frames = render_frames(solve(plan.model_copy(update={"layers": firm})), ws.root, size, times, labels=True)
        objects = np.stack([labels for _, labels in frames])
    if len(plan.backgrounds) > 1 or np.ptp(solution.camera(times), axis=0).any():
        # The background moves or changes on purpose, so it is held as one more object.
        objects = np.where(objects > 0, objects, np.uint16(len(plan.layers) + 1))
    return video, objects


def cost_of(choice: Choice, clip: Clip) -> Cost:
    windows = windows_of(choice, clip)
    each = choice.seconds(windows[0].frames)
    seconds = each and (each[0] * len(windows), each[1] * len(windows))
    passes = choice.preset.sampling.passes * len(windows)
    return Cost(choice.preset.name, choice.name, passes, choice.download_gb, seconds)


def stronger_preset(ws: Workspace) -> str | None:
    """The preset that follows this turn's last failed attempt, if there was one."""
    if not (rejected := ws.rejected.get("refined")):
        return None
    failed = ws.get(rejected[-1], Refined)
    return preset_after(failed.preset, {check.name for check in ws.faults(failed)})


def choice_for(clip: Clip, preset: str, model: str | None) -> Choice:
    return choose("auto" if preset == "none" else preset, model, math.prod(clip.size), clip.seconds)


def _choose(services: Services, clip: Clip, preset: str | None) -> Choice:
    choice = choice_for(clip, services.refine, services.video_model)
    # A retry keeps the weights that it has, and starts no other download.
    return choice_for(clip, preset, choice.model) if preset else choice


def try_gpu() -> str:
    """Run one small block of the video model on the GPU, which downloads nothing. Returns what was found."""
    import torch

    from phyrpr_refine.loader import GPU, try_device

    machine = hardware.this_machine()
    with explained():
        if not machine.gpu_gb:
            raise RefineError(machine.why_no_gpu)
        attention = try_device(GPU)
    card = f"{torch.cuda.get_device_name()}, {machine.gpu_gb:.0f} GB"
    return f"{card}, ran a small block of Wan from fp8 weights, with {attention} attention."


LOCAL = injecting_refiner("local", _choose, cost_of, label="On this machine", hosted=lambda services: False)
