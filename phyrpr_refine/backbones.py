"""What differs between pipelines: strides, normalisation, packing and the arguments of a call."""

from dataclasses import dataclass
from typing import Any

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, LTXConditionPipeline, UniPCMultistepScheduler
from diffusers.pipelines.ltx.pipeline_ltx_condition import LTXVideoCondition, linear_quadratic_schedule
from PIL.Image import Image
from torch import Tensor

from .errors import RefineError
from .injection import Packing, first_step
from .presets import LTX, WAN_5B, WAN_I2V, Backbone, Sampling, backbone_for

NEGATIVE_PROMPT = (
    "still picture, frozen motion, slow motion, camera shake, blurry, overexposed, low quality, compression artefacts, "
    "deformed objects, duplicated objects, cut-out collage, subtitles, watermark"
)
Arguments = dict[str, Any]


def wan_scheduler(sampling: Sampling) -> Any:
    # First-order UniPC with no corrector is Euler's method. diffusers' own Euler scheduler would apply the shift twice.
    euler: Arguments = {"solver_order": 1, "disable_corrector": list(range(sampling.steps))} if sampling.euler else {}
    return UniPCMultistepScheduler(
        prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=sampling.shift, **euler
    )


def noised_start(scheduler: Any, steps: int, reference: Tensor, noise: Tensor, start_sigma: float) -> Tensor:
    """The draft at the noise level of the first step that is taken."""
    scheduler.set_timesteps(steps)
    return reference.lerp(noise, float(scheduler.sigmas[first_step(scheduler.sigmas[:-1], start_sigma)]))


class Wan:
    skips_steps = False
    """Whether the pipeline itself can start part of the way down its schedule."""

    def __init__(self, pipe: Any, backbone: Backbone) -> None:
        self.pipe, self.backbone = pipe, backbone
        self.stride = pipe.vae_scale_factor_temporal
        self.multiple = pipe.vae_scale_factor_spatial * pipe.transformer.config.patch_size[1]
        self.mean, self.std = (torch.tensor(pipe.vae.config[key]) for key in ("latents_mean", "latents_std"))
        self.takes_image = type(pipe).__name__ == WAN_I2V.pipeline
        self.pins_first_frame = self.takes_image and backbone is WAN_5B

    def scheduler(self, sampling: Sampling) -> Any:
        return wan_scheduler(sampling)

    def packing(self, reference: Tensor, keyframes: int) -> Packing:
        return Packing()

    def embed(self, prompt: str) -> Arguments:
        # The pipeline's own call pads to 512; this method's default is shorter.
        embeddings = self.pipe.encode_prompt(prompt, NEGATIVE_PROMPT, max_sequence_length=512)
        return dict(zip(("prompt_embeds", "negative_prompt_embeds"), embeddings, strict=True))

    def conditions(self, keyframes: dict[int, Image], sampling: Sampling, fps: float) -> Arguments:
        if len(keyframes) > 1:
            raise RefineError(f"{self.backbone.name} takes only a first frame. For several keyframes, use {LTX.name}.")
        late = {"guidance_scale_2": sampling.late_guidance} if self.pipe.config.boundary_ratio else {}
        return late | ({"image": keyframes[0]} if self.takes_image else {})

    def start(self, sampling: Sampling, reference: Tensor, noise: Tensor, start_sigma: float) -> Arguments:
        return {"latents": noised_start(self.scheduler(sampling), sampling.steps, reference, noise, start_sigma)}

    def decode(self, latent: Tensor, generator: torch.Generator) -> Tensor:
        return self.pipe.vae.decode(latent).sample


@dataclass
class Tokens(Packing):
    """(B, tokens, C), with the tokens of `extra` later keyframes in front."""

    cells: tuple[int, ...]
    extra: int
    patch: tuple[int, int]

    def pack(self, latent: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(latent, (0, 0, 0, 0, self.extra, 0))
        return LTXConditionPipeline._pack_latents(padded, *self.patch)

    def unpack(self, packed: Tensor) -> Tensor:
        frames, height, width = self.cells
        latent = LTXConditionPipeline._unpack_latents(packed, self.extra + frames, height, width, *self.patch)
        return latent[:, :, self.extra :]


class Ltx:
    DECODE_NOISE, CONDITION_NOISE = 0.05, 0.025
    """As its makers advise."""
    backbone, pins_first_frame, skips_steps = LTX, True, True

    def __init__(self, pipe: Any) -> None:
        self.pipe = pipe
        self.stride, self.multiple = pipe.vae_temporal_compression_ratio, pipe.vae_spatial_compression_ratio
        self.mean, self.std = pipe.vae.latents_mean, pipe.vae.latents_std / pipe.vae.config.scaling_factor

    def scheduler(self, sampling: Sampling) -> Any:
        return FlowMatchEulerDiscreteScheduler()

    def packing(self, reference: Tensor, keyframes: int) -> Packing:
        patch = self.pipe.transformer_spatial_patch_size, self.pipe.transformer_temporal_patch_size
        return Tokens(reference.shape[2:], keyframes - 1, patch)

    def embed(self, prompt: str) -> Arguments:
        names = "prompt_embeds", "prompt_attention_mask", "negative_prompt_embeds", "negative_prompt_attention_mask"
        return dict(zip(names, self.pipe.encode_prompt(prompt, NEGATIVE_PROMPT), strict=True))

    def conditions(self, keyframes: dict[int, Image], sampling: Sampling, fps: float) -> Arguments:
        # Given as `image=[...]`, all but the first would be dropped.
        conditions = [LTXVideoCondition(image=image, frame_index=index) for index, image in keyframes.items()]
        return {"conditions": conditions, "frame_rate": fps, "image_cond_noise_scale": self.CONDITION_NOISE}

    def start(self, sampling: Sampling, reference: Tensor, noise: Tensor, start_sigma: float) -> Arguments:
        skipped = first_step(linear_quadratic_schedule(sampling.steps), start_sigma)
        return {"latents": reference, "denoise_strength": min(1.0, 1 - (skipped - 0.5) / sampling.steps)}

    def decode(self, latent: Tensor, generator: torch.Generator) -> Tensor:
        if not self.pipe.vae.config.timestep_conditioning:
            return self.pipe.vae.decode(latent).sample
        noised = latent.lerp(torch.randn(latent.shape, generator=generator).to(latent), self.DECODE_NOISE)
        return self.pipe.vae.decode(noised, latent.new_full((1,), self.DECODE_NOISE)).sample


Adapter = Wan | Ltx


def adapter_for(pipe: Any) -> Adapter:
    backbone = backbone_for(type(pipe).__name__, pipe.config.get("expand_timesteps", False))
    if backbone is not LTX:
        return Wan(pipe, backbone)
    if not isinstance(pipe, LTXConditionPipeline):
        raise RefineError(f"Load LTX-Video as {LTX.pipeline}, not as {type(pipe).__name__}.")
    return Ltx(pipe)
