"""What a backbone declares, and what its adapter does. Each imports torch only when it runs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from .base import Sampling, Sound
from .hardware import ModelFile

NEGATIVE_PROMPT = (
    "still picture, frozen motion, slow motion, camera shake, blurry, overexposed, low quality, compression artefacts, "
    "deformed objects, duplicated objects, cut-out collage, subtitles, watermark"
)
Arguments = dict[str, Any]
Tensor = Any
"""torch's, which is not imported here."""


@dataclass(frozen=True)
class Transformer:
    layers: int
    width: int
    ffn: int
    experts: int = 1
    sound: bool = False
    """Whether each layer has a second stream for sound, which adds 44% to it."""

    @property
    def parameters(self) -> int:
        """Of one expert: two attentions and a feed-forward network in each layer."""
        return round(self.layers * self.width * (8 * self.width + 2 * self.ffn) * (1.44 if self.sound else 1))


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
    stride: int
    multiple: int
    """A token covers `stride` frames of `multiple` by `multiple` pixels."""
    work_gb: float
    """The peak of live tensors in the transformer or the tiled VAE, for its longest clip at its least area."""
    vae_gb: float
    """The same for the VAE untiled, which never runs beside the transformer."""
    download_gb: float
    recognises: Callable[[str, Mapping[str, Any]], bool]
    """Whether a pipeline of this class name and config is one."""
    adapter: Callable[[Any, "Backbone"], "Adapter"]
    transformer_class: str
    others_gb: float = 12
    """The weights of the text encoder and the VAE."""
    vae_in_fp32: bool = True
    flash_attention: bool = True
    several_keyframes: bool = False
    loras: tuple[ModelFile, ...] = ()
    """The 4-step LoRA of each expert."""

    def working_frames(self, frames: int) -> int:
        """The fewest that it can make, if it must make this many."""
        return self.stride * math.ceil((frames - 1) / self.stride) + 1


class Packing:
    """How a pipeline lays out its latents. This one keeps them as (B, C, T, H, W)."""

    def pack(self, latent: Tensor) -> Tensor:
        return latent

    def unpack(self, packed: Tensor) -> Tensor:
        return packed


class Adapter(Protocol):
    """What differs between loaded pipelines: normalisation, packing and the arguments of a call."""

    pipe: Any
    backbone: Backbone
    mean: Tensor
    std: Tensor
    pins_first_frame: bool
    skips_steps: bool
    """Whether the pipeline itself can start part of the way down its schedule."""

    def scheduler(self, sampling: Sampling) -> Any: ...
    def embed(self, prompt: str) -> Arguments: ...
    def conditions(self, keyframes: dict[int, Any], sampling: Sampling, fps: float) -> Arguments: ...
    def start(self, sampling: Sampling, reference: Tensor, noise: Tensor, start_sigma: float) -> Arguments: ...

    def packing(self, reference: Tensor, keyframes: int) -> Packing:
        return Packing()

    def decode(self, latent: Tensor, generator: Any) -> Tensor:
        return self.pipe.vae.decode(latent).sample

    def normalised(self, latent: Tensor) -> Tensor:
        return (latent - _per_channel(self.mean, latent)) / _per_channel(self.std, latent)

    def denormalised(self, latent: Tensor) -> Tensor:
        return latent * _per_channel(self.std, latent) + _per_channel(self.mean, latent)

    def latents(self, output: Any) -> dict[str, Tensor]:
        """What is kept of the pipeline's output, with the video's normalised latents under `latents`."""
        return {"latents": output.frames}

    def sound(self, latents: dict[str, Tensor]) -> Sound | None:
        return None


def _per_channel(values: Any, like: Tensor) -> Tensor:
    import torch

    return torch.as_tensor(values).to(like).view(1, -1, 1, 1, 1)


def first_step(sigmas: Tensor, start_sigma: float) -> int:
    """The first step that is no noisier than `start_sigma`, or else the last."""
    return min(int((sigmas > start_sigma).sum()), len(sigmas) - 1)
