"""LTX-Video, which takes several keyframes, and LTX-2.3, which makes sound too. Both pack their latents as tokens."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .backbone import NEGATIVE_PROMPT, Adapter, Arguments, Backbone, Packing, Tensor, Transformer, first_step
from .base import RefineError, Sampling, Sound


@dataclass
class Tokens(Packing):
    """(B, tokens, C), with the tokens of `extra` later keyframes in front."""

    pipe: Any
    cells: tuple[int, ...]
    extra: int
    patch: tuple[int, int]

    def pack(self, latent: Tensor) -> Tensor:
        from torch.nn.functional import pad

        return self.pipe._pack_latents(pad(latent, (0, 0, 0, 0, self.extra, 0)), *self.patch)

    def unpack(self, packed: Tensor) -> Tensor:
        frames, height, width = self.cells
        latent = self.pipe._unpack_latents(packed, self.extra + frames, height, width, *self.patch)
        return latent[:, :, self.extra :]


class Ltx(Adapter):
    DECODE_NOISE, CONDITION_NOISE = 0.05, 0.025
    """As its makers advise."""
    pins_first_frame = skips_steps = True

    def __init__(self, pipe: Any, backbone: Backbone) -> None:
        if type(pipe).__name__ != backbone.pipeline:
            raise RefineError(f"Load {backbone.name} as {backbone.pipeline}, not as {type(pipe).__name__}.")
        self.pipe = pipe
        self.backbone = backbone
        self.mean = pipe.vae.latents_mean
        self.std = pipe.vae.latents_std / pipe.vae.config.scaling_factor

    def scheduler(self, sampling: Sampling) -> Any:
        from diffusers import FlowMatchEulerDiscreteScheduler

        return FlowMatchEulerDiscreteScheduler()

    def packing(self, reference: Tensor, keyframes: int) -> Packing:
        patch = self.pipe.transformer_spatial_patch_size, self.pipe.transformer_temporal_patch_size
        return Tokens(self.pipe, reference.shape[2:], keyframes - 1, patch)

    def embed(self, prompt: str) -> Arguments:
        names = "prompt_embeds", "prompt_attention_mask", "negative_prompt_embeds", "negative_prompt_attention_mask"
        return dict(zip(names, self.pipe.encode_prompt(prompt, NEGATIVE_PROMPT), strict=True))

    def conditions(self, keyframes: dict[int, Any], sampling: Sampling, fps: float) -> Arguments:
        from diffusers.pipelines.ltx.pipeline_ltx_condition import LTXVideoCondition

        # Given as `image=[...]`, all but the first would be dropped.
        conditions = [LTXVideoCondition(image=image, frame_index=index) for index, image in keyframes.items()]
        return {"conditions": conditions, "frame_rate": fps, "image_cond_noise_scale": self.CONDITION_NOISE}

    def start(self, sampling: Sampling, reference: Tensor, noise: Tensor, start_sigma: float) -> Arguments:
        from diffusers.pipelines.ltx.pipeline_ltx_condition import linear_quadratic_schedule

        skipped = first_step(linear_quadratic_schedule(sampling.steps), start_sigma)
        return {"latents": reference, "denoise_strength": min(1.0, 1 - (skipped - 0.5) / sampling.steps)}

    def decode(self, latent: Tensor, generator: Any) -> Tensor:
        import torch

        if not self.pipe.vae.config.timestep_conditioning:
            return self.pipe.vae.decode(latent).sample
        noised = latent.lerp(torch.randn(latent.shape, generator=generator).to(latent), self.DECODE_NOISE)
        return self.pipe.vae.decode(noised, latent.new_full((1,), self.DECODE_NOISE)).sample


LTX = Backbone(
    name="LTX-Video",
    model="Lightricks/LTX-Video-0.9.5",
    pipeline="LTXConditionPipeline",
    official=Sampling(steps=50, guidance=5.0),
    fps=25,
    max_frames=257,
    areas=(704 * 512, 1216 * 704),
    transformer=Transformer(28, 2048, 8192),
    stride=8,
    multiple=32,
    work_gb=6.8,
    vae_gb=9.3,
    download_gb=26,
    recognises=lambda name, _: name in ("LTXPipeline", "LTXImageToVideoPipeline", "LTXConditionPipeline"),
    adapter=Ltx,
    transformer_class="LTXVideoTransformer3DModel",
    vae_in_fp32=False,
    flash_attention=False,  # It takes no mask, which the text needs.
    several_keyframes=True,
)


def distilled_sigmas(steps: int) -> np.ndarray:
    """The eight noise levels that it was distilled on, or another number of them along the same curve."""
    from diffusers.pipelines.ltx2.utils import DISTILLED_SIGMA_VALUES

    curve = [*DISTILLED_SIGMA_VALUES, 0]
    return np.interp(np.arange(steps) / steps, np.linspace(0, 1, len(curve)), curve)


class Ltx2(Ltx):
    def conditions(self, keyframes: dict[int, Any], sampling: Sampling, fps: float) -> Arguments:
        from diffusers.pipelines.ltx2.pipeline_ltx2_condition import LTX2VideoCondition

        return {
            "conditions": [LTX2VideoCondition(keyframes[0])],
            "frame_rate": fps,
            "sigmas": distilled_sigmas(sampling.steps).tolist(),
            # The pipeline's defaults suit the full model, and would take four passes a step.
            "audio_guidance_scale": sampling.guidance,
            **dict.fromkeys(("stg_scale", "audio_stg_scale", "guidance_rescale", "audio_guidance_rescale"), 0.0),
            **dict.fromkeys(("modality_scale", "audio_modality_scale"), 1.0),
        }

    def start(self, sampling: Sampling, reference: Tensor, noise: Tensor, start_sigma: float) -> Arguments:
        sigmas = distilled_sigmas(sampling.steps)
        return {
            "latents": self.denormalised(reference),
            "sigmas": sigmas[first_step(sigmas, start_sigma) :].tolist(),
        }

    def latents(self, output: Any) -> dict[str, Tensor]:
        return {"latents": self.normalised(output.frames), "sound": output.audio}

    def sound(self, latents: dict[str, Tensor]) -> Sound:
        pipe = self.pipe
        spectrogram = pipe.audio_vae.decode(latents["sound"].to(pipe._execution_device, pipe.audio_vae.dtype)).sample
        samples = pipe.vocoder(spectrogram)[0].float().cpu().numpy()
        return Sound(samples.T, pipe.vocoder.config.output_sampling_rate)


LTX2 = replace(
    LTX,
    name="LTX-2.3",
    model="diffusers/LTX-2.3-Distilled-Diffusers",
    pipeline="LTX2ConditionPipeline",
    official=Sampling(steps=8, guidance=1.0),
    fps=24,
    max_frames=241,
    areas=(768 * 512, 1280 * 704),
    transformer=Transformer(48, 4096, 16384, sound=True),
    work_gb=5.5,
    vae_gb=8.2,
    others_gb=33,
    download_gb=100,
    recognises=lambda name, _: name in ("LTX2Pipeline", "LTX2ImageToVideoPipeline", "LTX2ConditionPipeline"),
    adapter=Ltx2,
    transformer_class="LTX2VideoTransformer3DModel",
    several_keyframes=False,
)
