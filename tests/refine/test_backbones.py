"""`refine` on tiny pipelines of every backbone, against what the stock pipeline does."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import tiny_models
import torch
from diffusers.pipelines.ltx.pipeline_ltx_condition import LTXVideoCondition
from diffusers.pipelines.ltx2.pipeline_ltx2_condition import LTX2VideoCondition
from diffusers.pipelines.ltx2.utils import DISTILLED_SIGMA_VALUES
from PIL import Image
from safetensors.torch import load_file

from phyrpr_refine import METHODS, PRESETS, Method, RefineError, Sampling, refine
from phyrpr_refine.backbone import NEGATIVE_PROMPT
from phyrpr_refine.base import SamplingError
from phyrpr_refine.loader import experts_of
from phyrpr_refine.sampler import Kept, decode
from phyrpr_refine.selection import adapter_for
from phyrpr_refine.wan import wan_scheduler

BACKBONES = ["wan_a14b", "wan_t2v", "wan_5b", "ltx", "ltx2"]
FEW = Sampling(steps=4, guidance=2.0)


@cache
def built(name):
    return getattr(tiny_models, name)()


def draft(frames=9, width=64, height=32):
    video = np.random.default_rng(0).integers(0, 256, (frames, height, width, 3), np.uint8)
    mask = np.zeros(video.shape[:3], np.uint8)
    mask[:, 8:24, 8:24] = 255
    return video, mask


def state_of(pipe):
    hooks = [len(module._forward_hooks) for module in experts_of(pipe)]
    return pipe.scheduler, dict(pipe.scheduler.config), dict(pipe.config), pipe.vae.use_tiling, hooks


@pytest.fixture
def passes():
    """Counts each expert's passes; a batch of two is two."""
    handles = []

    def watch(pipe):
        counts = Counter()
        for number, expert in enumerate(experts_of(pipe)):
            hook = lambda _, args, kwargs, number=number: counts.update({number: len(kwargs["hidden_states"])})  # noqa: E731
            handles.append(expert.register_forward_pre_hook(hook, with_kwargs=True))
        return counts

    yield watch
    for handle in handles:
        handle.remove()


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize("euler", [False, True])
def test_a_full_mask_at_every_step_ends_on_the_drafts_latent(name, euler, tmp_path):
    pipe, (video, mask), file = built(name), draft(17), tmp_path / "latents"
    always = Method(min_sigma=0, agreement=None)
    refine(pipe, video, mask | 255, method=always, sampling=replace(FEW, euler=euler), latents_file=file)
    with torch.no_grad():
        raw = pipe.vae.encode(pipe.video_processor.preprocess_video(video / 255).float()).latent_dist.mode()
    source = pipe.vae if "ltx" in name else pipe.vae.config
    mean, std = (torch.as_tensor(values).view(1, -1, 1, 1, 1) for values in (source.latents_mean, source.latents_std))
    # The LTX models keep their own noisy or compressed copy of the first frame.
    first = int("ltx" in name)
    torch.testing.assert_close(
        load_file(file)["latents"][:, :, first:], ((raw - mean) / std)[:, :, first:], atol=2e-3, rtol=0
    )


@pytest.mark.parametrize("name", BACKBONES[:-1])
def test_a_zero_mask_gives_the_stock_output_exactly(name, tmp_path, monkeypatch):
    pipe, (video, mask), file = built(name), draft(), tmp_path / "latents"
    sampling = replace(FEW, shift=3.0)
    ours = refine(pipe, video, mask * 0, "a ball", method=Method(background=0), sampling=sampling, latents_file=file)
    image = Image.fromarray(video[0])
    arguments = {"prompt": "a ball", "negative_prompt": NEGATIVE_PROMPT, "height": 32, "width": 64, "num_frames": 9}
    arguments |= {"num_inference_steps": 4, "guidance_scale": 2.0} | {
        "wan_t2v": {},
        "ltx": {"conditions": [LTXVideoCondition(image)], "image_cond_noise_scale": 0.025, "decode_timestep": 0.05},
    }.get(name, {"image": image})

    def stock(output_type):
        return pipe(**arguments, output_type=output_type, generator=torch.Generator().manual_seed(0)).frames

    assert torch.equal(load_file(file)["latents"], stock("latent"))
    if name == "ltx":
        # Its decoder adds noise of its own, which is drawn afresh so that saved latents decode alike.
        monkeypatch.setattr(torch, "randn", lambda shape, **_: torch.full(shape, 0.5))
        ours = decode(adapter_for(pipe), stock("latent"), 0)
    assert np.abs(ours - stock("np")[0] * 255).max() <= 0.501
    assert not np.array_equal(ours, refine(pipe, video, mask, "a ball", sampling=sampling))


def test_ltx2_with_a_zero_mask_gives_the_stock_video_and_sound():
    pipe = built("ltx2")
    video, mask = draft()
    sounds = []
    ours = refine(pipe, video, mask * 0, "a ball", method=Method(background=0), on_sound=sounds.append)
    unguided = {"guidance_scale": 1, "stg_scale": 0, "modality_scale": 1, "guidance_rescale": 0}
    stock = pipe(
        **unguided | {f"audio_{name}": value for name, value in unguided.items()},
        **{"prompt": "a ball", "height": 32, "width": 64, "num_frames": 9, "output_type": "np"},
        conditions=LTX2VideoCondition(video[0]),
        sigmas=DISTILLED_SIGMA_VALUES,
        generator=torch.Generator().manual_seed(0),
    )
    assert np.abs(ours - stock.frames[0] * 255).max() <= 0.51
    (sound,) = sounds
    heard = stock.audio[0].T.numpy()
    assert (sound.rate, sound.samples.shape) == (48000, (9 * 2000, 2)) and heard.any()
    assert np.array_equal(sound.samples[: len(heard)], heard)


def test_ltx2_holds_the_video_alone_and_its_sound_outlives_a_crash(tmp_path, passes):
    pipe = built("ltx2")
    sounds = []

    def deaf_to_the_video(_, args, kwargs, output):
        return output[0], kwargs["audio_hidden_states"].sin()

    with pipe.transformer.register_forward_hook(deaf_to_the_video, with_kwargs=True):
        held = refine(pipe, *draft(), latents_file=tmp_path / "latents", on_sound=sounds.append)
        free = refine(pipe, *draft(), method=METHODS["plain"], on_sound=sounds.append)
    counts = passes(pipe)
    again = refine(pipe, *draft(), latents_file=tmp_path / "latents", on_sound=sounds.append)
    assert not np.array_equal(held, free) and np.array_equal(held, again) and not counts
    assert len(sounds) == 3 and all(np.array_equal(sound.samples, sounds[0].samples) for sound in sounds)


@pytest.mark.parametrize("name", BACKBONES)
def test_the_pipeline_is_left_as_found_even_after_an_error(name):
    pipe = built(name)
    before = state_of(pipe)
    first = refine(pipe, *draft(), sampling=FEW)
    with pytest.raises(ZeroDivisionError):
        refine(pipe, *draft(), sampling=FEW, on_step=lambda done, total: 1 / (2 - done))
    assert state_of(pipe) == before
    assert np.array_equal(refine(pipe, *draft(), sampling=FEW), first)


@pytest.mark.parametrize(
    ("name", "preset", "expected"),
    [
        ("wan_a14b", "paper", [30, 50]),
        ("wan_a14b", "fast", [2, 2]),
        ("wan_t2v", "t2v", [52, 28]),
        ("wan_5b", "small", [100]),
        ("ltx", "ltx", [100]),
        ("ltx2", "ltx2", [8]),
    ],
)
def test_injection_takes_no_pass_beyond_the_presets(name, preset, expected, passes):
    counts, sampling, steps = passes(built(name)), PRESETS[preset].sampling, []
    refine(built(name), *draft(), sampling=sampling, on_step=lambda *step: steps.append(step))
    assert list(counts.values()) == expected and sum(expected) == sampling.passes
    assert steps == [(n + 1, sampling.steps) for n in range(sampling.steps)]


@pytest.mark.parametrize("name", ["wan_a14b", "wan_t2v", "wan_5b"])
def test_the_draft_is_held_to_08_whichever_expert_is_at_work(name):
    usual, same, shorter, longer = (
        refine(built(name), *draft(5), method=Method(*given, agreement=None), sampling=Sampling(8, 1.0))
        for given in [(), (0.8,), (0.85,), (0.7,)]
    )
    assert np.array_equal(usual, same) and not np.array_equal(usual, shorter) and not np.array_equal(usual, longer)


def test_the_fast_preset_takes_eulers_steps_at_the_loras_noise_levels():
    scheduler, x = wan_scheduler(PRESETS["fast"].sampling), torch.zeros(1, 1, 1, 1, 1)
    scheduler.set_timesteps(4)
    assert scheduler.sigmas.tolist() == pytest.approx([1, 0.9375, 0.8333, 0.625, 0], abs=1e-3)
    for v, t, step in zip([3.0, -1.0, 4.0, 2.0], scheduler.timesteps, scheduler.sigmas.diff(), strict=True):
        expected, x = float(x + step * v), scheduler.step(torch.full_like(x, v), t, x)[0]
        assert float(x) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("name", "taken"), [("wan_a14b", 4), ("wan_5b", 4), ("ltx", 2), ("ltx2", 3)])
def test_sdedit_starts_from_the_noised_draft(name, taken, passes):
    pipe, seen = built(name), []
    counts, (video, mask) = passes(pipe), draft(17)
    for picture in (video, np.concatenate([video[:1], 255 - video[1:]])):
        seen.append(refine(pipe, picture, mask, method=METHODS["sdedit"], sampling=Sampling(10, 1.0)))
    assert counts.total() == 2 * taken
    assert not np.array_equal(*seen)


@pytest.mark.parametrize("name", ["wan_a14b", "ltx", "ltx2"])
def test_two_clocks_hold_the_masked_cells_only(name, tmp_path):
    video, mask = draft(17, 96)
    gaps = {}
    for label, method in [("held", replace(METHODS["ttm"], min_sigma=0)), ("draft", Method(0, None, background=1))]:
        refine(built(name), video, mask, method=method, sampling=FEW, latents_file=tmp_path / label)
        gaps[label] = load_file(tmp_path / label)["latents"][0, :, 1:]
    gap = (gaps["held"] - gaps["draft"]).abs().amax((0, 1))
    assert gap[len(gap) // 3, len(gap) // 3] < 2e-3 < 0.05 < gap[-1, -1]


def test_ltx_reads_every_keyframe_and_wan_refuses_them():
    video, mask = draft(17)
    made = [
        refine(built("ltx"), video, mask, sampling=FEW, keyframes={8: video[1], 16: last})
        for last in (video[2], video[2] * 0)
    ]
    assert not np.array_equal(*made)
    with pytest.raises(RefineError, match="only a first frame"):
        refine(built("wan_a14b"), video, mask, keyframes={8: video[1]})
    with pytest.raises(RefineError, match="0 to 16"):
        refine(built("ltx"), video, mask, keyframes={17: video[1]})


@pytest.mark.parametrize("name", BACKBONES)
def test_15_frames_of_an_odd_size_come_back_as_they_went_in(name):
    video, mask = draft(15, 50, 38)
    assert refine(built(name), video, mask, sampling=FEW).shape == video.shape


def test_the_5b_model_takes_1280x720_in_its_48_channels(tmp_path):
    video, mask = draft(1, 1280, 720)
    made = refine(built("wan_5b"), video, mask, sampling=Sampling(1, 1.0), latents_file=tmp_path / "latents")
    assert made.shape == video.shape
    assert load_file(tmp_path / "latents")["latents"].shape == (1, 48, 1, 704 // 16, 1280 // 16)


def test_a_crash_at_decoding_loses_no_sampling(tmp_path, monkeypatch, passes):
    pipe, file = built("wan_a14b"), tmp_path / "latents"
    expected = refine(pipe, *draft(), sampling=FEW)

    def crash(*args, **kwargs):
        raise RuntimeError("sizes differ")

    with monkeypatch.context() as broken, pytest.raises(SamplingError, match="sizes differ"):
        broken.setattr(pipe.vae, "decode", crash)
        refine(pipe, *draft(), sampling=FEW, latents_file=file)
    counts = passes(pipe)
    monkeypatch.setattr(pipe.vae, "tiled_decode", crash)
    monkeypatch.setattr(pipe.vae, "tile_sample_min_width", 32)
    monkeypatch.setattr(pipe.vae, "use_tiling", True)
    assert np.array_equal(refine(pipe, *draft(), sampling=FEW, latents_file=file), expected)
    assert not counts and pipe.vae.use_tiling


def test_a_retry_encodes_neither_the_prompt_nor_the_draft_again(monkeypatch):
    pipe, kept, calls, (video, mask) = built("wan_t2v"), Kept(), Counter(), draft()
    encode, forward = pipe.vae.encode, pipe.text_encoder.forward
    monkeypatch.setattr(pipe.vae, "encode", lambda *args: calls.update(["encode"]) or encode(*args))
    monkeypatch.setattr(pipe.text_encoder, "forward", lambda *args: calls.update(["forward"]) or forward(*args))
    for seed in (1, 2):
        refine(pipe, video, mask, "a ball", sampling=FEW, seed=seed, kept=kept)
    assert calls == {"encode": 1, "forward": 2}
    refine(pipe, 255 - video, mask, "a cube", sampling=FEW, kept=kept)
    assert calls == {"encode": 2, "forward": 4}


def test_floats_and_pil_frames_give_what_bytes_give():
    pipe, (video, mask) = built("wan_a14b"), draft(5)
    expected = refine(pipe, video, mask, sampling=FEW)
    assert np.array_equal(refine(pipe, video / 255, mask > 0, sampling=FEW), expected)
    frames, masks = ([Image.fromarray(frame).convert("RGB") for frame in clip] for clip in (video, mask))
    assert np.array_equal(refine(pipe, frames, masks, sampling=FEW), expected)


@pytest.mark.parametrize(
    ("video", "mask", "named"),
    [
        (*draft(85, 16, 16), "at most 81"),
        (draft()[0], draft(5)[1], r"\(9, 32, 64\)"),
        (draft()[0][0], draft()[1], "frames, height, width, 3"),
        (draft()[0] * 1.0, draft()[1], "0 to 255"),
    ],
)
def test_bad_input_is_named(video, mask, named):
    with pytest.raises(RefineError, match=named):
        refine(built("wan_a14b"), video, mask)


def test_a_pipeline_that_no_backbone_recognises_is_refused():
    with pytest.raises(RefineError, match="WanVACEPipeline is not supported"):
        refine(type("WanVACEPipeline", (), {"config": {"expand_timesteps": True}})(), *draft())
