"""`make test-live`, on a CUDA GPU: models with random weights must give there what they give on a CPU."""

import os
from dataclasses import replace

import numpy as np
import pytest
import tiny_models
import torch
import transformers
from pictures import ball_at

from phyrpr.agent.llm.painters import local_painter
from phyrpr.tools.vision.segmentation import networks, segmenters
from phyrpr.tools.vision.tracking import sam_tracker
from phyrpr_refine import METHODS, PRESETS, Sampling, loader
from phyrpr_refine.hardware import OFFLOADS, Placement
from phyrpr_refine.selection import choose

# Counting the cards now keeps them visible, after `isolated` hides them from other tests.
pytestmark = pytest.mark.skipif(
    not (os.environ.get("PHYRPR_TEST_LIVE") and torch.cuda.is_available() and torch.cuda.current_device() >= 0),
    reason="Only `make test-live` uses a GPU, if there is one.",
)
VIDEO = np.random.default_rng(0).integers(0, 256, (9, 64, 64, 3), np.uint8)


@pytest.fixture(autouse=True)
def card(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    networks.device.cache_clear()
    yield
    networks.device.cache_clear()
    loader.release()


def refined(choice, method="phyrpr"):
    loader.release()
    notes = []
    frames = loader.load(choice).refine(choice, VIDEO, VIDEO[..., 0], "a", method=METHODS[method], note=notes.append)
    assert not notes
    return frames.astype(float)


def saved(name, preset, folder, steps):
    getattr(tiny_models, name)().save_pretrained(folder)
    return replace(choose(preset, str(folder)), preset=replace(PRESETS[preset], sampling=Sampling(steps, 2.0)))


@pytest.mark.parametrize("fp8", [False, True])
@pytest.mark.parametrize(
    ("name", "preset", "method"),
    [("wan_a14b", "paper", "phyrpr"), ("wan_5b", "small", "ttm"), ("ltx", "ltx", "phyrpr"), ("ltx2", "ltx2", "phyrpr")],
)
def test_every_layout_gives_the_video_of_the_cpu(name, preset, method, fp8, tmp_path):
    choice = saved(name, preset, tmp_path, steps=4)
    expected = refined(replace(choice, placement=None), method)
    unguided = np.abs(refined(replace(choice, placement=None), "plain") - expected).mean()
    videos = [refined(replace(choice, placement=Placement(offload, fp8)), method) for offload in OFFLOADS]
    assert all(np.abs(one - videos[0]).max() <= 1 for one in videos)
    assert np.abs(videos[0] - expected).mean() < unguided / 2


@pytest.mark.parametrize("offload", ["none", "models"])
def test_compiled_blocks_give_the_same_video(offload, tmp_path, monkeypatch):
    pytest.importorskip("triton")
    choice = replace(saved("wan_a14b", "paper", tmp_path, steps=4), placement=Placement(offload))
    expected = refined(choice)
    monkeypatch.setattr(loader, "PASSES_WORTH_COMPILING", 1)
    assert np.abs(refined(choice) - expected).mean() < 1


def test_the_painter_draws(tmp_path):
    tiny_models.flux_klein().save_pretrained(tmp_path)
    paint = local_painter(str(tmp_path), 0)
    assert paint("a red ball", [paint("a ball", [], "1:1")], "1:1").startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def random_sam(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("sam")
    transformers.Sam2VideoModel(transformers.Sam2VideoConfig()).save_pretrained(folder)
    return str(folder)


def test_sam_gives_the_masks_of_the_cpu(random_sam, monkeypatch):
    def logits():
        segmenter = segmenters.load.__wrapped__(random_sam)
        return segmenter.decode(segmenter.encode(ball_at((40, 40))), (0, 0, 16, 16), np.array([[0.2, 0.3]]), [1])[0]

    on_gpu = logits()
    monkeypatch.setattr(segmenters, "CPU_SIZE", (1024, 1024))
    monkeypatch.setattr(segmenters, "device", lambda: "cpu")
    assert np.corrcoef(on_gpu.ravel(), logits().ravel())[0, 1] > 0.99


def test_sams_tracker_answers_for_each_frame(random_sam):
    frames = [ball_at((40 + 5 * n, 40)) for n in range(4)]
    lesson = frames[0], {"ball": frames[0][..., 0] > frames[0][..., 1].astype(int) + 50}
    found = list(sam_tracker.follow_masks(random_sam, [lesson], frames[1:]))
    assert [one["ball"].shape for one in found] == [frames[0].shape[:2]] * 3
