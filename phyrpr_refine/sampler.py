"""The whole job on a loaded pipeline: encode the draft, sample under a method, decode."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor

from .backbone import Adapter, Arguments, Backbone
from .base import Method, RefineError, Sampling, SamplingError, Sound
from .injection import connected_objects, held_cells, pooled_objects, steered
from .selection import adapter_for

Size = tuple[int, int]
OnStep = Callable[[int, int], None]


@dataclass
class Kept:
    """The last prompt's embeddings and the last draft's latent on one pipeline, so that a retry need only sample."""

    values: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    def get(self, name: str, key: Any, compute: Callable[[], Any]) -> Any:
        if name not in self.values or self.values[name][0] != key:
            self.values[name] = key, compute()
        return self.values[name][1]


@torch.no_grad()
def refine(
    pipe: Any,
    video: Any,
    mask: Any,
    prompt: str = "",
    *,
    method: Method = Method(),  # noqa: B008
    sampling: Sampling | None = None,
    seed: int = 0,
    objects: np.ndarray | None = None,
    keyframes: dict[int, np.ndarray] | None = None,
    fps: float | None = None,
    latents_file: Path | None = None,
    kept: Kept | None = None,
    on_step: OnStep = lambda done, total: None,
    on_sound: Callable[[Sound], None] = lambda sound: None,
) -> np.ndarray:
    """Redraw `video` (frames, height, width, 3) and keep the motion of what `mask` (frames, height, width) covers.

    Both are bytes, or run from 0 to 1. The result is bytes, shaped as `video`, whatever sizes the model needs.
    `sampling` defaults to the backbone's official settings. `objects`, shaped as `mask`, numbers the objects from 1;
    without it, those that touch count as one. `keyframes` maps frame numbers to images that condition the model,
    in place of the first frame or, on LTX-Video, beside it. The latents are saved to `latents_file` before they are
    decoded; if that file exists, they are read from it and nothing is sampled. If the model makes sound, `on_sound`
    is given it, at the video's length.
    """
    adapter = adapter_for(pipe)
    video, covered = _checked(video, mask, objects, keyframes or {}, adapter.backbone)
    backbone = adapter.backbone
    frames, height, width = covered.shape
    try:
        if latents_file and latents_file.exists():
            latents = load_file(latents_file)
        else:
            size = _nearest(width, backbone.multiple), _nearest(height, backbone.multiple)
            padded = np.minimum(np.arange(backbone.working_frames(frames)), frames - 1)
            images = {n: _image(image, size) for n, image in ({0: video[0]} | (keyframes or {})).items()}
            sampling = sampling or backbone.official
            kept = kept or Kept()
            draft = _resized(video, size)[padded]
            arguments = adapter.conditions(images, sampling, fps or backbone.fps)
            arguments |= kept.get("prompt", prompt, lambda: adapter.embed(prompt))
            pipe.maybe_free_model_hooks()  # Or an offloaded text encoder would stay on the GPU beside the VAE.
            arguments |= {"num_frames": len(draft), "width": size[0], "height": size[1]}
            scheduler = adapter.scheduler(sampling)
            start = {}
            if method.reads_draft:
                key = draft.shape, hashlib.sha256(draft.data).digest()
                reference = kept.get("draft", key, lambda: encode(adapter, draft))
                numbered = (covered if objects is None else objects * covered)[padded]
                scheduler, start = _steering(adapter, method, sampling, seed, reference, numbered, len(images))
            latents = _sample(adapter, scheduler, arguments | start, sampling, seed, on_step)
            if latents_file:
                latents_file.parent.mkdir(parents=True, exist_ok=True)
                part = latents_file.with_suffix(".part")
                save_file({name: latent.contiguous() for name, latent in latents.items()}, part)
                part.replace(latents_file)
        decoded = decode(adapter, latents["latents"], seed)
        if sound := adapter.sound(latents):
            on_sound(_lasting(sound, frames / (fps or backbone.fps)))
        return _resized(decoded[:frames], (width, height))
    finally:
        pipe.maybe_free_model_hooks()


def _nearest(side: int, multiple: int) -> int:
    return multiple * max(1, math.ceil(side / multiple - 0.5))


def encode(adapter: Adapter, video: np.ndarray) -> Tensor:
    vae = adapter.pipe.vae
    pixels = torch.from_numpy(video).to(adapter.pipe._execution_device).permute(3, 0, 1, 2)[None].float()
    latent = vae.encode(pixels.div_(127.5).sub_(1).to(vae.dtype)).latent_dist.mode().float()
    return adapter.normalised(latent)


def decode(adapter: Adapter, latents: Tensor, seed: int) -> np.ndarray:
    """Whole frames can run out of memory, and tiles have crashed at some sizes, so each is the other's fallback."""
    vae = adapter.pipe.vae
    raw = adapter.denormalised(latents.to(adapter.pipe._execution_device)).to(vae.dtype)
    failures = []
    for tiled in (vae.use_tiling, not vae.use_tiling):
        try:
            with _replaced(vae, "use_tiling", tiled):
                pixels = adapter.decode(raw, torch.Generator().manual_seed(seed))[0].float()
            return ((pixels / 2 + 0.5).clamp_(0, 1) * 255).round_().byte().permute(1, 2, 3, 0).cpu().numpy()
        except RuntimeError as error:
            failures.append((isinstance(error, torch.OutOfMemoryError), str(error)))
    if any(out_of_memory for out_of_memory, _ in failures):
        raise torch.OutOfMemoryError(failures[-1][1])
    raise SamplingError(f"Decoding failed, both whole and in tiles: {failures[0][1]}")


def _sample(
    adapter: Adapter, scheduler: Any, arguments: Arguments, sampling: Sampling, seed: int, on_step: OnStep
) -> dict[str, Tensor]:
    pipe = adapter.pipe

    def report(_pipe: Any, index: int, _timestep: Any, tensors: dict[str, Any]) -> dict[str, Any]:
        on_step(index + 1, pipe.num_timesteps)
        return tensors

    with _replaced(pipe, "scheduler", scheduler):
        output = pipe(
            **arguments,
            num_inference_steps=sampling.steps,
            guidance_scale=sampling.guidance,
            generator=torch.Generator().manual_seed(seed),
            callback_on_step_end=report,
            output_type="latent",
        )
    latents = adapter.latents(output)
    if not all(latent.isfinite().all() for latent in latents.values()):
        raise SamplingError("The model's output is not finite. Its weights may be damaged, or in float16.")
    return latents


def _steering(
    adapter: Adapter, method: Method, sampling: Sampling, seed: int, draft: Tensor, numbered: np.ndarray, keyframes: int
) -> tuple[Any, Arguments]:
    """The scheduler that carries out `method`, and the arguments that make the pipeline start where it asks."""
    objects = pooled_objects(numbered, adapter.backbone.stride, (draft.shape[-2], draft.shape[-1]))
    weights, objects = held_cells(connected_objects(objects > 0) if numbered.dtype == bool else objects, method)
    if adapter.pins_first_frame:
        # The pipeline overwrites this frame, so a gap there would never close.
        weights[:, :, 0] = 0
    noise = torch.randn(draft.shape, generator=torch.Generator().manual_seed(seed)).to(draft)
    start = adapter.start(sampling, draft, noise, method.start_sigma) if method.start_sigma < 1 else {}
    if adapter.skips_steps:
        method = replace(method, start_sigma=1.0)
    cells = weights.to(draft), objects.to(draft.device)
    scheduler = adapter.scheduler(sampling)
    return steered(scheduler, method, draft, *cells, noise, adapter.packing(draft, keyframes)), start


def _checked(
    video: Any, mask: Any, objects: np.ndarray | None, keyframes: dict[int, np.ndarray], backbone: Backbone
) -> tuple[np.ndarray, np.ndarray]:
    """The video as bytes, and the mask as booleans."""
    video = np.asarray(video)
    mask = np.asarray(mask)
    if video.ndim != 4 or video.shape[3] != 3 or not video.size:
        raise RefineError(f"The video must be shaped (frames, height, width, 3), but is {video.shape}.")
    mask = mask.max(3) if mask.ndim == 4 else mask
    for name, array in [("mask", mask), ("objects", objects)]:
        if array is not None and array.shape != video.shape[:3]:
            raise RefineError(f"The {name} must be shaped {video.shape[:3]}, as the video is, not {array.shape}.")
    if len(video) > backbone.max_frames:
        raise RefineError(f"The video has {len(video)} frames; {backbone.name} makes at most {backbone.max_frames}.")
    if outside := [index for index in keyframes if not 0 <= index < len(video)]:
        raise RefineError(f"The keyframes {outside} are outside the video's frames, 0 to {len(video) - 1}.")
    if keyframes.keys() - {0} and not backbone.several_keyframes:
        raise RefineError(f"{backbone.name} takes only a first frame. For several keyframes, use LTX-Video.")
    if video.dtype != np.uint8:
        if not (video.min() >= 0 and video.max() <= 1):
            raise RefineError(f"The video must be bytes or run from 0 to 1, not {video.min():g} to {video.max():g}.")
        video = (video * 255).round().astype(np.uint8)
    return video, mask > mask.max() / 2


def _image(image: np.ndarray, size: Size) -> Image.Image:
    return Image.fromarray(image).resize(size, Image.Resampling.LANCZOS)


def _resized(video: np.ndarray, size: Size) -> np.ndarray:
    if video.shape[2:0:-1] == size:
        return video
    return np.stack([np.asarray(_image(frame, size)) for frame in video])


def _lasting(sound: Sound, seconds: float) -> Sound:
    count = round(seconds * sound.rate)
    samples = sound.samples[:count]
    return replace(sound, samples=np.pad(samples, ((0, count - len(samples)), (0, 0))))


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    # On a pipeline, a plain assignment would also rewrite its config.
    original = vars(owner)[name]
    vars(owner)[name] = value
    try:
        yield
    finally:
        vars(owner)[name] = original
