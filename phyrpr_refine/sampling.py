"""The whole job on a loaded Wan image-to-video pipeline."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image

from .injection import InjectingScheduler


@torch.no_grad()
def refine(
    pipe: Any,
    video: np.ndarray,
    mask: np.ndarray,
    prompt: str = "",
    *,
    steps: int = 40,
    guidance: float = 3.5,
    shift: float = 5.0,
    min_sigma: float = 0.8,
    background: float = 0.25,
    seed: int = 0,
    on_step: Callable[[int, int], None] = lambda done, total: None,
) -> np.ndarray:
    """Refine `video` (frames, height, width, 3; bytes), holding what `mask` (frames, height, width) covers."""
    frames, height, width = mask.shape
    original = pipe.scheduler
    scheduler = type(original).from_config(original.config, flow_shift=shift)
    reference = _encode(pipe, video)
    weights = _latent_mask(mask, pipe.vae_scale_factor_temporal, reference.shape[-2:], background)

    def report(_pipe: Any, index: int, _timestep: Any, tensors: dict[str, Any]) -> dict[str, Any]:
        on_step(index + 1, steps)
        return tensors

    # A plain assignment would rewrite the pipeline's config to name the wrapper.
    vars(pipe)["scheduler"] = InjectingScheduler(scheduler, reference, weights, min_sigma)
    try:
        output = pipe(
            image=Image.fromarray(video[0]),
            prompt=prompt,
            height=height,
            width=width,
            num_frames=frames,
            num_inference_steps=steps,
            guidance_scale=guidance,
            generator=torch.Generator().manual_seed(seed),
            callback_on_step_end=report,
        )
    finally:
        vars(pipe)["scheduler"] = original
    return (output.frames[0] * 255).round().astype(np.uint8)


def _encode(pipe: Any, video: np.ndarray) -> torch.Tensor:
    pixels = torch.from_numpy(video).to(pipe._execution_device, pipe.vae.dtype).permute(3, 0, 1, 2)[None] / 127.5 - 1
    latent = pipe.vae.encode(pixels).latent_dist.mode().float()
    mean, std = (
        latent.new_tensor(pipe.vae.config[key]).view(1, -1, 1, 1, 1) for key in ("latents_mean", "latents_std")
    )
    return (latent - mean) / std


def _latent_mask(mask: np.ndarray, stride: int, cells: torch.Size, background: float) -> torch.Tensor:
    """1 on the objects and where they began, `background` elsewhere. Each latent frame pools all that it covers."""
    covered = torch.nn.functional.adaptive_max_pool2d(torch.from_numpy(mask > 0).float(), cells)
    pooled = torch.cat([covered[:1], covered[1:].unflatten(0, (-1, stride)).amax(1)])
    return torch.maximum(pooled, pooled[:1]).clamp(min=background)[None, None]
