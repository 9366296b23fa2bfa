"""Wan2.2: the A14B models, with two experts each, and the 5B model."""

from dataclasses import replace
from typing import Any

from .backbone import NEGATIVE_PROMPT, Adapter, Arguments, Backbone, Tensor, Transformer, first_step
from .base import Sampling
from .hardware import ModelFile

I2V, T2V = "WanImageToVideoPipeline", "WanPipeline"
BOUNDARY = 0.9
"""The noise level under which I2V-A14B's second expert takes over."""
LORA_REPOSITORY = "lightx2v/Wan2.2-Distill-Loras"
LORA_NAME = "wan2.2_i2v_A14b_{}_noise_lora_rank64_lightx2v_4step_1022.safetensors"


def wan_scheduler(sampling: Sampling) -> Any:
    from diffusers import UniPCMultistepScheduler

    # First-order UniPC with no corrector is Euler's method. diffusers' own Euler scheduler would apply the shift twice.
    euler: Arguments = {"solver_order": 1, "disable_corrector": list(range(sampling.steps))} if sampling.euler else {}
    return UniPCMultistepScheduler(
        prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=sampling.shift, **euler
    )


def noised_start(scheduler: Any, steps: int, reference: Tensor, noise: Tensor, start_sigma: float) -> Tensor:
    """The draft at the noise level of the first step that is taken."""
    scheduler.set_timesteps(steps)
    return reference.lerp(noise, float(scheduler.sigmas[first_step(scheduler.sigmas[:-1], start_sigma)]))


class Wan(Adapter):
    skips_steps = False

    def __init__(self, pipe: Any, backbone: Backbone) -> None:
        self.pipe = pipe
        self.backbone = backbone
        self.mean = pipe.vae.config.latents_mean
        self.std = pipe.vae.config.latents_std
        self.takes_image = type(pipe).__name__ == I2V
        self.pins_first_frame = self.takes_image and backbone is WAN_5B

    def scheduler(self, sampling: Sampling) -> Any:
        return wan_scheduler(sampling)

    def embed(self, prompt: str) -> Arguments:
        # The pipeline's own call pads to 512; this method's default is shorter.
        embeddings = self.pipe.encode_prompt(prompt, NEGATIVE_PROMPT, max_sequence_length=512)
        return dict(zip(("prompt_embeds", "negative_prompt_embeds"), embeddings, strict=True))

    def conditions(self, keyframes: dict[int, Any], sampling: Sampling, fps: float) -> Arguments:
        late = {"guidance_scale_2": sampling.late_guidance} if self.pipe.config.boundary_ratio else {}
        return late | ({"image": keyframes[0]} if self.takes_image else {})

    def start(self, sampling: Sampling, reference: Tensor, noise: Tensor, start_sigma: float) -> Arguments:
        return {"latents": noised_start(self.scheduler(sampling), sampling.steps, reference, noise, start_sigma)}


WAN_I2V = Backbone(
    name="Wan2.2 I2V-A14B",
    model="Wan-AI/Wan2.2-I2V-A14B-Diffusers",
    pipeline=I2V,
    official=Sampling(steps=40, guidance=3.5, shift=5.0),
    fps=16,
    max_frames=81,
    areas=(832 * 480, 1280 * 720),
    transformer=Transformer(40, 5120, 13824, experts=2),
    stride=4,
    multiple=16,
    work_gb=4.1,
    vae_gb=7.8,
    download_gb=126,
    recognises=lambda name, config: name == I2V and not config.get("expand_timesteps"),
    adapter=Wan,
    transformer_class="WanTransformer3DModel",
    loras=tuple(ModelFile(LORA_REPOSITORY, LORA_NAME.format(noise), 0.7) for noise in ("high", "low")),
)
WAN_T2V = replace(
    WAN_I2V,
    name="Wan2.2 T2V-A14B",
    model="Wan-AI/Wan2.2-T2V-A14B-Diffusers",
    pipeline=T2V,
    official=Sampling(steps=40, guidance=4.0, late_guidance=3.0, shift=12.0),
    recognises=lambda name, config: name == T2V and not config.get("expand_timesteps"),
    loras=(),
)
WAN_5B = replace(
    WAN_I2V,
    name="Wan2.2 TI2V-5B",
    model="Wan-AI/Wan2.2-TI2V-5B-Diffusers",
    official=Sampling(steps=50, guidance=5.0, shift=5.0),
    fps=24,
    max_frames=121,
    areas=(1280 * 704, 1280 * 704),
    transformer=Transformer(30, 3072, 14336),
    multiple=32,
    work_gb=5.5,
    vae_gb=19.5,
    download_gb=34,
    recognises=lambda name, config: name in (I2V, T2V) and bool(config.get("expand_timesteps")),
    loras=(),
)
