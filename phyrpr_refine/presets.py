"""The backbones, and named ways to run them."""

from dataclasses import dataclass, replace

from .errors import RefineError


@dataclass(frozen=True)
class Sampling:
    steps: int
    guidance: float
    shift: float = 5.0
    """Wan only: LTX-Video has its own schedule, and always takes Euler steps."""
    euler: bool = False
    """Euler steps in place of UniPC's."""
    late_guidance: float | None = None
    """For the low-noise expert, if it differs."""

    @property
    def passes(self) -> int:
        return self.steps * (2 if self.guidance > 1 else 1)


@dataclass(frozen=True)
class Transformer:
    layers: int
    width: int
    ffn: int
    experts: int = 1

    @property
    def parameters(self) -> int:
        """Of one expert: two attentions and a feed-forward network in each layer."""
        return self.layers * self.width * (8 * self.width + 2 * self.ffn)


@dataclass(frozen=True)
class Backbone:
    name: str
    model: str
    pipeline: str
    """The diffusers class that runs it."""
    official: Sampling
    fps: int
    max_frames: int
    areas: tuple[int, int]
    """The least and the most pixels in a frame that it was trained on."""
    transformer: Transformer
    pixels_per_token: int
    work_gb: float
    """GPU memory beside the weights, for its longest clip at its least area."""
    download_gb: float

    @property
    def max_seconds(self) -> float:
        return (self.max_frames - 1) / self.fps


WAN_I2V = Backbone(
    name="Wan2.2 I2V-A14B",
    model="Wan-AI/Wan2.2-I2V-A14B-Diffusers",
    pipeline="WanImageToVideoPipeline",
    official=Sampling(steps=40, guidance=3.5, shift=5.0),
    fps=16,
    max_frames=81,
    areas=(832 * 480, 1280 * 720),
    transformer=Transformer(40, 5120, 13824, experts=2),
    pixels_per_token=4 * 16 * 16,
    work_gb=13,
    download_gb=126,
)
WAN_T2V = replace(
    WAN_I2V,
    name="Wan2.2 T2V-A14B",
    model="Wan-AI/Wan2.2-T2V-A14B-Diffusers",
    pipeline="WanPipeline",
    official=Sampling(steps=40, guidance=4.0, late_guidance=3.0, shift=12.0),
)
WAN_5B = Backbone(
    name="Wan2.2 TI2V-5B",
    model="Wan-AI/Wan2.2-TI2V-5B-Diffusers",
    pipeline="WanImageToVideoPipeline",
    official=Sampling(steps=50, guidance=5.0, shift=5.0),
    fps=24,
    max_frames=121,
    areas=(1280 * 704, 1280 * 704),
    transformer=Transformer(30, 3072, 14336),
    pixels_per_token=4 * 32 * 32,
    work_gb=12,
    download_gb=34,
)
LTX = Backbone(
    name="LTX-Video",
    model="Lightricks/LTX-Video-0.9.5",
    pipeline="LTXConditionPipeline",
    official=Sampling(steps=50, guidance=5.0),
    fps=25,
    max_frames=257,
    areas=(704 * 512, 1216 * 704),
    transformer=Transformer(28, 2048, 8192),
    pixels_per_token=8 * 32 * 32,
    work_gb=8,
    download_gb=26,
)

LORA_REPOSITORY, LORA_GB = "lightx2v/Wan2.2-Distill-Loras", 1.4
LORA_FILES = {
    "transformer": "wan2.2_i2v_A14b_high_noise_lora_rank64_lightx2v_4step_1022.safetensors",
    "transformer_2": "wan2.2_i2v_A14b_low_noise_lora_rank64_lightx2v_4step_1022.safetensors",
}


@dataclass(frozen=True)
class Preset:
    name: str
    backbone: Backbone
    sampling: Sampling
    distilled: bool = False
    """Whether it runs with the 4-step LoRAs."""
    stronger: str | None = None
    """The preset to move up to when its videos fail their checks."""


PRESETS = {
    preset.name: preset
    for preset in [
        Preset("fast", WAN_I2V, Sampling(steps=4, guidance=1.0, euler=True), distilled=True, stronger="steady"),
        Preset("steady", WAN_I2V, Sampling(steps=8, guidance=1.0, euler=True), distilled=True, stronger="medium"),
        Preset("medium", WAN_I2V, replace(WAN_I2V.official, steps=20), stronger="paper"),
        Preset("paper", WAN_I2V, WAN_I2V.official),
        Preset("small", WAN_5B, WAN_5B.official),
        Preset("ltx", LTX, LTX.official),
        Preset("t2v", WAN_T2V, WAN_T2V.official),
    ]
}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise RefineError(f"{name!r} is not a preset. Choose from: {', '.join(PRESETS)}.")
    return PRESETS[name]


def backbone_for(pipeline: str, expand_timesteps: bool) -> Backbone:
    """From what a pipeline's config says: its class, and the switch that marks the 5B model."""
    if pipeline in ("LTXPipeline", "LTXImageToVideoPipeline", LTX.pipeline):
        return LTX
    if pipeline not in (WAN_I2V.pipeline, WAN_T2V.pipeline):
        raise RefineError(f"{pipeline} is not supported. Give a Wan or LTX-Video model.")
    return WAN_5B if expand_timesteps else WAN_I2V if pipeline == WAN_I2V.pipeline else WAN_T2V
