"""Wan's transformer at toy size, trained by flow matching to continue a first frame. It has no VAE and no text."""

import math
from collections.abc import Iterator

import torch
from diffusers import WanTransformer3DModel
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from .world import random_scenes, render

MEAN, SPREAD = 0.55, 0.2
"""They centre the pixels, and bring them near the scale of the noise."""
BATCH = 16
TRAINING_SEED = 0


def to_latent(clip: Tensor) -> Tensor:
    return (clip - MEAN) / SPREAD


def to_clip(latent: Tensor) -> Tensor:
    return (latent * SPREAD + MEAN).clamp(0, 1)


class _NoText(torch.nn.Module):
    def forward(self, *_: object) -> float:
        return 0.0


class Denoiser(torch.nn.Module):
    def __init__(self, width: int = 96, layers: int = 4) -> None:
        super().__init__()
        self.wan = WanTransformer3DModel(
            patch_size=(1, 4, 4),
            num_attention_heads=4,
            attention_head_dim=width // 4,
            in_channels=6,
            out_channels=3,
            text_dim=1,
            freq_dim=32,
            ffn_dim=3 * width,
            num_layers=layers,
            cross_attn_norm=False,
        )
        for block in self.wan.blocks:
            block.attn2 = _NoText()
        torch.nn.init.zeros_(self.wan.proj_out.weight)

    def forward(self, x: Tensor, first: Tensor, sigma: Tensor) -> Tensor:
        """The clean latent, learned as a change to the first frame."""
        # On so few tokens the plain attention is faster than the fused one.
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()), sdpa_kernel(SDPBackend.MATH):
            inputs = torch.cat([x, first.expand_as(x)], 1)
            change = self.wan(inputs, 1000 * sigma.expand(len(x)), x.new_zeros(len(x), 1, 1), return_dict=False)[0]
        return first + change.float()


def train(model: Denoiser, steps: int) -> Iterator[float]:
    """Yield each step's loss. No scene is seen twice."""
    matrices = [weight for weight in model.wan.blocks.parameters() if weight.ndim == 2]
    others = [weight for weight in model.parameters() if all(weight is not matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, lr=4e-3, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=3e-3, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]
    rates = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min((n + 1) / 50, 1, (steps - n) / (0.6 * steps)))
        for optimiser in optimisers
    ]
    scenes = random_scenes(steps * BATCH, TRAINING_SEED, resting=0.25)
    for start in range(0, steps * BATCH, BATCH):
        clean = to_latent(render(scenes.part(slice(start, start + BATCH))))
        sigma = (math.log(3) + 1.1 * torch.randn(BATCH)).sigmoid()
        estimate = model(clean.lerp(torch.randn_like(clean), sigma.view(-1, 1, 1, 1, 1)), clean[:, :, :1], sigma)
        # The velocity's squared error, with its weight capped where there is little noise.
        loss = ((estimate - clean).square().mean((1, 2, 3, 4)) / sigma.clamp(min=0.3) ** 2).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser, rate in zip(optimisers, rates, strict=True):
            optimiser.step()
            rate.step()
        model.zero_grad()
        yield loss.item()
