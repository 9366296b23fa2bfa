"""Sampling the stand-in through `phyrpr_refine`, and scoring what comes out."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from phyrpr_refine import METHODS, Method, Sampling
from phyrpr_refine.backbone import Packing
from phyrpr_refine.injection import held_cells, steered
from phyrpr_refine.wan import noised_start, wan_scheduler
from phyrpr_refine.windows import continue_draft, join_window, split_windows

from .model import Denoiser, to_clip, to_latent
from .world import FRAMES, Scenes, discs, follows, render

SIGMAS = 0.95, 0.9, 0.8, 0.7, 0.6, 0.4
SETTINGS = {
    "window": [replace(METHODS["window"], min_sigma=sigma) for sigma in SIGMAS[1:]],
    "sdedit": [replace(METHODS["sdedit"], start_sigma=sigma) for sigma in SIGMAS[1:]],
    "ttm": [replace(METHODS["ttm"], start_sigma=weak, min_sigma=strong) for weak, strong in combinations(SIGMAS, 2)],
    "tuned": [replace(METHODS["phyrpr"], min_sigma=sigma) for sigma in SIGMAS[1:]],
}
"""What each tuned method may choose from."""
MASKS = {
    "objects": (False, 0.0),
    "+ vacated": (True, 0.0),
    "+ background": (False, Method.background),
    "+ both": (True, Method.background),
}
STEERINGS = {
    "Ours": replace(METHODS["phyrpr"], min_sigma=0.8),
    "Fixed window": replace(METHODS["window"], min_sigma=0.8),
    "Two clocks": replace(METHODS["ttm"], start_sigma=0.95, min_sigma=0.8),
}
ABLATION = {
    (steering, mask): replace(method, vacated=vacated, background=background)
    for steering, method in STEERINGS.items()
    for mask, (vacated, background) in MASKS.items()
} | {("Ours, to 0.9", "+ both"): Method(min_sigma=0.9)}
"""Every way of steering with every mask, down to one noise level: it tells what is owed to the mask alone."""


@dataclass(frozen=True)
class Score:
    follows: float
    follows_each_frame: float
    error: float
    """The mean squared error against the true clips, as a share of the drafts' own."""

    def __str__(self) -> str:
        return f"{self.follows:8.1%}{self.follows_each_frame:12.1%}{self.error:8.2f}"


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


def jumps(clips: Tensor, scenes: Scenes) -> Tensor:
    """For each step from a frame to the next, the mean change that the true clip does not have, in levels of 255."""
    return 255 * (clips - render(scenes)).diff(dim=2).abs().mean((0, 1, 3, 4))


def _to_frames(clips: Tensor) -> np.ndarray:
    return (255 * clips).round().byte().movedim(1, -1).numpy()


def _from_frames(frames: np.ndarray) -> Tensor:
    return torch.from_numpy(frames).movedim(-1, 1) / 255


def score(clips: Tensor, scenes: Scenes) -> Score:
    truth = render(scenes)
    error, drafts = ((made - truth).square().mean() for made in (clips, render(scenes, draft=True)))
    shares = [float(follows(clips, scenes, each_frame).float().mean()) for each_frame in (False, True)]
    return Score(shares[0], shares[1], float(error / drafts))


def best_setting(model: Denoiser, scenes: Scenes, name: str, sampling: Sampling) -> tuple[Method, Sampling]:
    """The window, and then the sampler, with the least error among those that follow as often as any."""

    def rank(choice: tuple[Method, Sampling]) -> tuple[float, float]:
        result = score(sample(model, scenes, *choice), scenes)
        return -result.follows, result.error

    method, _ = min(((method, replace(sampling, euler=True)) for method in SETTINGS[name]), key=rank)
    return min(((method, replace(sampling, euler=euler)) for euler in (True, False)), key=rank)
