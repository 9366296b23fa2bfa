"""Injection against an ideal denoiser: eight equally likely clips, whose best velocity has a closed form."""

import pytest
import torch
from diffusers import FlowMatchEulerDiscreteScheduler
from tiny_models import unipc

from phyrpr_refine import InjectingScheduler

SAMPLES, SPREAD = 200, 0.05


def clips():
    """A dot that leaves the middle in one of eight directions."""
    made = torch.zeros(8, 1, 4, 9, 9)
    for clip, (dx, dy) in zip(made, [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y], strict=True):
        for t in range(4):
            clip[0, t, 4 + t * dy, 4 + t * dx] = 3
    return made


def share_that_follows(scheduler):
    centres = clips().flatten(1)
    x = torch.randn(SAMPLES, 1, 4, 9, 9, generator=torch.Generator().manual_seed(0))
    scheduler.set_timesteps(40)
    for t, sigma in zip(scheduler.timesteps, scheduler.sigmas, strict=False):
        variance = sigma**2 + ((1 - sigma) * SPREAD) ** 2
        offsets = x.flatten(1)[:, None] - (1 - sigma) * centres
        belief = (-offsets.square().sum(-1) / (2 * variance)).softmax(-1)
        clean = (belief[..., None] * (centres + (1 - sigma) * SPREAD**2 / variance * offsets)).sum(1).view_as(x)
        x = scheduler.step((x - clean) / sigma, t, x, return_dict=False)[0]
    return (torch.cdist(x.flatten(1), centres).argmin(1) == 0).float().mean()


def injecting(scheduler):
    return InjectingScheduler(scheduler, clips()[:1], (clips()[:1] > 0).float())


@pytest.mark.parametrize("sampler", [unipc, lambda: FlowMatchEulerDiscreteScheduler(shift=5.0)], ids=["unipc", "euler"])
def test_samples_follow_the_plan_only_when_injected(sampler):
    assert share_that_follows(sampler()) < 0.2
    assert share_that_follows(injecting(sampler())) >= 0.95


def test_unipc_needs_its_history_shifted(monkeypatch):
    monkeypatch.setattr(InjectingScheduler, "_shift_history", lambda *args: None)
    assert share_that_follows(injecting(unipc())) < 0.95
