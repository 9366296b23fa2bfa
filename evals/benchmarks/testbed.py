"""A small learned stand-in for a video model, on which ways of steering it can be compared without a GPU.

Its clips show one or two balls that cast shadows, rebound from the walls and hit each other. The model is Wan's
transformer at toy size, with no VAE and no text, trained by flow matching to continue a first frame.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from diffusers import WanTransformer3DModel
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from phyrpr_refine import Method, Sampling
from phyrpr_refine.backbone import Packing
from phyrpr_refine.injection import held_cells, steered
from phyrpr_refine.wan import noised_start, wan_scheduler
from phyrpr_refine.windows import continue_draft, join_window, split_windows

FRAMES, SIDE = 5, 16
SUBSTEPS = 12
COLOURS = torch.tensor([[0.95, 0.15, 0.1], [0.1, 0.3, 0.95]])
SHADOW_OFFSET, SHADOW_DEPTH = torch.tensor([0.5, 0.8]), 0.5
"""The offset is in radii."""
MEAN, SPREAD = 0.55, 0.2
"""They centre the pixels, and bring them near the scale of the noise."""
BATCH = 16
TRAINING_SEED = 0


class Scenes(NamedTuple):
    centres: Tensor
    """(scene, ball, frame, xy), in pixels."""
    radii: Tensor
    """(scene, ball); 0 for a ball that is absent."""
    floor: Tensor
    """(scene, RGB, 2, 2): the colours at the corners."""
    collides: Tensor

    def part(self, rows: slice) -> "Scenes":
        return Scenes(*(field[rows] for field in self))


def random_scenes(count: int, seed: int, resting: float = 0.0, frames: int = FRAMES) -> Scenes:
    """`resting` is the share in which nothing moves: video models are fond of those."""
    generator = torch.Generator().manual_seed(seed)

    def between(low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(count, *shape, generator=generator)

    radii = between(1.6, 2.8, 2)
    positions = radii[:, None, :, None] + between(0, 1, 16, 2, 2) * (SIDE - 2 * radii[:, None, :, None])
    apart = positions.diff(dim=2).norm(dim=-1)[..., 0] > radii.sum(1, keepdim=True) + 0.5
    position = positions[torch.arange(count), apart.float().argmax(1)]
    radii[:, 1] *= (between(0, 1) < 0.7) & apart.any(1)
    angle = between(0, 2 * torch.pi, 2)
    towards = position[:, 1] - position[:, 0]
    aimed = torch.atan2(towards[:, 1], towards[:, 0]) + between(-0.4, 0.4)
    angle[:, 0] = torch.where(between(0, 1) < 0.4, aimed, angle[:, 0])
    speed = between(1.2, 2.4, 2) * (between(0, 1, 1) >= resting)
    speed[:, 1] *= between(0, 1) < 0.6
    velocity = speed[..., None] * torch.stack([angle.cos(), angle.sin()], -1)
    centres, collides = _simulate(position, velocity, radii, frames)
    return Scenes(centres, radii, between(0.5, 0.75, 1, 2, 2) + between(-0.05, 0.05, 3, 1, 1), collides)


def _simulate(position: Tensor, velocity: Tensor, radii: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    centres = [position]
    collides = torch.zeros(len(radii), dtype=torch.bool)
    edge = radii[..., None]
    shares = (radii.flip(1) ** 2 / radii.square().sum(1, keepdim=True) * torch.tensor([-2, 2]))[..., None]
    for _ in range(SUBSTEPS * (frames - 1)):
        position = position + velocity / SUBSTEPS
        velocity = torch.where(position < edge, velocity.abs(), velocity)
        velocity = torch.where(position > SIDE - edge, -velocity.abs(), velocity)
        line = position[:, 1] - position[:, 0]
        normal = torch.nn.functional.normalize(line, dim=-1)
        approach = ((velocity[:, 0] - velocity[:, 1]) * normal).sum(-1)
        hit = (line.norm(dim=-1) < radii.sum(1)) & (approach > 0) & (radii[:, 1] > 0)
        velocity = velocity + shares * ((hit * approach)[:, None] * normal)[:, None]
        collides |= hit
        centres.append(position)
    return torch.stack(centres[::SUBSTEPS], 2), collides


def discs(centres: Tensor, radii: Tensor) -> Tensor:
    """How much of each pixel each ball covers: (scene, ball, frame, y, x)."""
    x, y = (centres[..., None] - (torch.arange(SIDE) + 0.5)).unbind(-2)
    radii = radii[..., None, None, None]
    return (radii + 0.5 - torch.hypot(x[..., None, :], y[..., None])).clamp(0, 1) * (radii > 0)


def render(scenes: Scenes, draft: bool = False) -> Tensor:
    """(scene, RGB, frame, y, x), from 0 to 1. A draft moves cut-outs, so its shadows stay where they began."""
    casters = scenes.centres[:, :, :1].expand_as(scenes.centres) if draft else scenes.centres
    shadow = discs(casters + scenes.radii[..., None, None] * SHADOW_OFFSET, scenes.radii).amax(1, keepdim=True)
    floor = torch.nn.functional.interpolate(scenes.floor, size=SIDE, mode="bilinear", align_corners=True)
    clip = floor[:, :, None] * (1 - SHADOW_DEPTH * shadow)
    for colour, cover in zip(COLOURS, discs(scenes.centres, scenes.radii).split(1, 1), strict=True):
        clip = clip.lerp(colour.view(1, 3, 1, 1, 1), cover)
    return clip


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


@torch.no_grad()
def sample(
    model: Denoiser, scenes: Scenes, method: Method, sampling: Sampling, draft: Tensor | None = None, seed: int = 0
) -> Tensor:
    reference = to_latent(render(scenes, draft=True) if draft is None else draft)
    cover, ball = discs(scenes.centres, scenes.radii).max(1, keepdim=True)
    weights, objects = held_cells((ball + 1) * (cover > 0), method)
    x = noise = torch.randn(reference.shape, generator=torch.Generator().manual_seed(seed))
    if method.start_sigma < 1:
        x = noised_start(wan_scheduler(sampling), sampling.steps, reference, noise, method.start_sigma)
    scheduler = steered(wan_scheduler(sampling), method, reference, weights, objects, noise, Packing())
    scheduler.set_timesteps(sampling.steps)
    timesteps = scheduler.timesteps
    for t, sigma in zip(timesteps, scheduler.sigmas[-len(timesteps) - 1 : -1], strict=True):
        clean = torch.cat(
            [model(*part, sigma) for part in zip(x.split(32), reference[:, :, :1].split(32), strict=True)]
        )
        x = scheduler.step((x - clean) / sigma, t, x, return_dict=False)[0]
    return to_clip(x)


def sample_windows(model: Denoiser, scenes: Scenes, method: Method, sampling: Sampling) -> Tensor:
    """Scenes that are longer than the model's clips, as the product makes them. Each window is sampled as one batch."""
    drafts = _to_frames(render(scenes, draft=True))
    masks = (discs(scenes.centres, scenes.radii).amax(1) > 0).numpy()
    tails = [None] * len(drafts)
    parts = []
    for seed, window in enumerate(split_windows(drafts.shape[1], FRAMES, 1)):
        frames = slice(window.start, window.stop)
        given = _from_frames(np.stack(list(map(continue_draft, drafts[:, frames], tails))))
        made = sample(model, scenes._replace(centres=scenes.centres[:, :, frames]), method, sampling, given, seed)
        clips = zip(_to_frames(made), drafts[:, frames], masks[:, frames], tails, strict=True)
        joined = np.stack([join_window(window, *clip) for clip in clips])
        tails = list(joined[:, window.final :])
        parts.append(joined[:, : window.final])
    return _from_frames(np.concatenate(parts, 1))


def _to_frames(clips: Tensor) -> np.ndarray:
    return (255 * clips).round().byte().movedim(1, -1).numpy()


def _from_frames(frames: np.ndarray) -> Tensor:
    return torch.from_numpy(frames).movedim(-1, 1) / 255


class Score(NamedTuple):
    follows: float
    follows_each_frame: float
    error: float
    """The mean squared error against the true clips, as a share of the drafts' own."""


def score(clips: Tensor, scenes: Scenes) -> Score:
    truth = render(scenes)
    error, drafts = ((made - truth).square().mean() for made in (clips, render(scenes, draft=True)))
    shares = [float(follows(clips, scenes, each_frame).float().mean()) for each_frame in (False, True)]
    return Score(shares[0], shares[1], float(error / drafts))


def follows(clip: Tensor, scenes: Scenes, each_frame: bool = False) -> Tensor:
    """Whether each ball covers 70% of its planned place after the first frame, and never shows elsewhere.

    With `each_frame` it must cover that much in every frame, which allows a small ball about half a pixel.
    """
    red, _, blue = clip.unbind(1)
    # The floor and the shadows are nearly grey, so the difference of red and blue tells the balls from them.
    seen = ((red - blue)[:, None] / (COLOURS[:, 0] - COLOURS[:, 2]).view(1, 2, 1, 1, 1)) > 0.5
    position = discs(scenes.centres, scenes.radii) > 0.5
    near = discs(scenes.centres, (scenes.radii + 1) * (scenes.radii > 0)) > 0
    surplus = (seen & position).sum((3, 4)) - 0.7 * position.sum((3, 4))
    covered = (surplus.amin(2) if each_frame else surplus[:, :, 1:].sum(2)) >= 0
    return (covered & ~(seen & ~near).any((2, 3, 4))).all(1)


def jumps(clips: Tensor, scenes: Scenes) -> Tensor:
    """For each step from a frame to the next, the mean change that the true clip does not have, in levels of 255."""
    return 255 * (clips - render(scenes)).diff(dim=2).abs().mean((0, 1, 3, 4))
