"""Injection against an ideal denoiser: eight equally likely clips, whose best velocity has a closed form."""

import math

import numpy as np
import pytest
import torch
from diffusers import FlowMatchEulerDiscreteScheduler
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import unipc

from phyrpr.evals.benchmarks import testbed
from phyrpr.evals.benchmarks.testbed import Denoiser, train
from phyrpr_refine import METHODS, InjectingScheduler, Method, Sampling
from phyrpr_refine.injection import held_cells, pooled_objects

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


def gaps_applied(mask, estimates, **options):
    """What the wrapper adds at each step, given the model's estimates of the clean latent. The draft is 1."""
    wrapper = InjectingScheduler(FlowMatchEulerDiscreteScheduler(shift=5.0), torch.ones_like(mask), mask, **options)
    wrapper.set_timesteps(20)
    x, added = torch.zeros_like(mask), []
    for estimate, t, sigma, following in zip(
        estimates, wrapper.timesteps, wrapper.sigmas, wrapper.sigmas[1:], strict=False
    ):
        v = (x - estimate) / sigma
        unaided, x = x + (following - sigma) * v, wrapper.step(v, t, x)[0]
        added.append((x - unaided) / (1 - following))
    return added


def test_a_small_object_is_held_after_a_large_one_agrees():
    mask, large, small = torch.full((1, 1, 1, 12, 12), 0.25), np.s_[..., :8, :8], np.s_[..., 10, 10]
    mask[large] = mask[small] = 1
    half_way = torch.zeros_like(mask)
    half_way[large] = 0.95
    _, second, third = gaps_applied(mask, [mask * 0, half_way, mask * 0 + 0.95])
    assert second[large].abs().max() < 1e-4 and second[small] == pytest.approx(1, abs=1e-3)
    assert second[..., 0, 11] == pytest.approx(0.25, abs=1e-3)
    assert third.abs().max() < 1e-4
    as_one = gaps_applied(mask, [mask * 0, half_way], objects=(mask == 1).long())
    assert as_one[1].abs().max() < 1e-4


def test_the_window_is_a_noise_level():
    mask = torch.ones(1, 1, 1, 2, 2)
    scheduler = FlowMatchEulerDiscreteScheduler(shift=5.0)
    scheduler.set_timesteps(20)
    injected = [bool(gap.mean() > 0.5) for gap in gaps_applied(mask, [mask * 0] * 20, min_sigma=0.7)]
    assert injected == (scheduler.sigmas[:-1] >= 0.7).tolist()


def test_a_wrapper_serves_a_second_run():
    wrapper = injecting(unipc())
    assert share_that_follows(wrapper) == share_that_follows(wrapper)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(frame=st.integers(0, 16), y=st.integers(0, 31), x=st.integers(0, 47), stride=st.sampled_from([4, 8]))
def test_one_pixel_in_one_frame_keeps_its_cell_beside_a_larger_object(frame, y, x, stride):
    objects = np.full((17, 32, 48), 2, np.uint8)
    objects[frame, y, x] = 1
    cells = pooled_objects(objects, stride, (4, 6))[0, 0]
    own = cells[math.ceil(frame / stride), y // 8, x // 8]
    assert cells.shape == (16 // stride + 1, 4, 6) and own > 0 and (cells == own).sum() == 1


def test_the_wider_mask_holds_the_place_that_was_left():
    objects = torch.tensor([[1, 0, 0, 0, 0], [0, 0, 1, 0, 0]]).view(1, 1, 2, 1, 5)
    for method, expected in [
        (Method(), [1, 0.25, 1, 0.25, 0.25]),
        (Method(widen=1), [1, 1, 1, 1, 0.25]),
        (METHODS["window"], [0, 0, 1, 0, 0]),
    ]:
        assert held_cells(objects, method)[0][0, 0, 1, 0].tolist() == expected


def test_the_test_bed_trains_and_its_measure_can_fail():
    scenes = testbed.random_scenes(40, 5)
    truth, draft = testbed.render(scenes), testbed.render(scenes, draft=True)
    assert testbed.score(truth, scenes) == testbed.Score(1, 1, 0) and testbed.score(draft, scenes) == testbed.Score(
        1, 1, 1
    )
    assert not testbed.follows(truth[:, :, :1].expand_as(truth), scenes).any()
    assert not testbed.follows(truth.roll(2, -1), scenes).any()
    torch.manual_seed(0)
    model = Denoiser(width=48, layers=1)
    assert all(map(math.isfinite, train(model, 2))) and model.wan.proj_out.weight.any()
    held = testbed.sample(model, scenes, Method(0, None, background=1), Sampling(2, 1.0))
    torch.testing.assert_close(held, draft, atol=1e-3, rtol=0)
    long = testbed.random_scenes(8, 5, frames=11)
    joined = testbed.sample_windows(model, long, Method(0, None, background=1), Sampling(2, 1.0))
    torch.testing.assert_close(joined, testbed.render(long, draft=True), atol=1 / 255, rtol=0)
    lit = testbed.render(long) + 0.1 * (torch.arange(11) >= 5).view(-1, 1, 1)
    assert testbed.jumps(lit, long).tolist() == pytest.approx([0] * 4 + [25.5] + [0] * 5, abs=1e-3)
