"""Choosing and loading a model for a machine. The GPUs are described, and the CPU stands in for them."""

import shutil
import subprocess
import sys
from dataclasses import replace

import httpx2
import numpy as np
import pytest
import tiny_models
import torch
from safetensors.torch import save_file

from phyrpr.agent.llm.painters import KLEIN, local_painter, why_no_local_painter
from phyrpr.evals.benchmarks import gpu
from phyrpr.tools.errors import InputError, SetupError
from phyrpr_refine import RefineError, hardware, loader
from phyrpr_refine.backbone import Transformer
from phyrpr_refine.base import SamplingError
from phyrpr_refine.hardware import Placement
from phyrpr_refine.selection import choose
from phyrpr_refine.wan import WAN_I2V

VIDEO = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), np.uint8)


def refined(choice, notes=None):
    return loader.load(choice).refine(choice, VIDEO, VIDEO[..., 0], note=([] if notes is None else notes).append)


@pytest.mark.parametrize(
    ("card", "ram", "disk", "asked", "preset", "placement"),
    [
        (150, 128, 500, "auto", "fast", Placement("none")),
        (85, 128, 500, "auto", "fast", Placement("none")),
        (32, 64, 500, "auto", "fast", Placement("models")),
        (25, 64, 60, "auto", "fast", Placement("models")),
        (17, 64, 60, "auto", "fast", Placement("blocks", tiled=True)),
        (15.8, 64, 60, "auto", "fast", Placement("blocks", tiled=True)),
        (12.8, 64, 60, "auto", "fast", Placement("blocks", tiled=True)),
        (25, 32, 500, "auto", "small", Placement("models", tiled=True)),
        (12.8, 32, 500, "auto", "small", Placement("blocks", tiled=True)),
        (85, 128, 500, "ltx2", "ltx2", Placement("models")),
        (25, 64, 500, "ltx2", "ltx2", Placement("blocks", fp8=True, tiled=True)),
        (80, 128, 36, "auto", "small", Placement("none")),
        (80, 32, 500, "auto", "small", Placement("none")),
        (150, 128, 500, "paper", "paper", Placement("none")),
        (80, 128, 500, "paper", "paper", Placement("models")),
        (80, 64, 500, "paper", "paper", Placement("none", fp8=True)),
        (32, 128, 500, "paper", "paper", Placement("models", fp8=True)),
        (17, 128, 500, "paper", "paper", Placement("blocks", tiled=True)),
    ],
)
def test_the_choice_follows_the_hardware(machine, card, ram, disk, asked, preset, placement):
    machine(card, ram, disk)
    choice = choose(asked)
    assert (choice.preset.name, choice.placement) == (preset, placement)


@pytest.mark.parametrize(
    ("sizes", "request_", "named"),
    [
        ((0, 128, 500), {}, "no CUDA GPU"),
        ((8.5, 128, 500), {"preset": "fast"}, "needs a GPU with 9 GB.* has 8 and"),
        ((6, 128, 500, "", 19), {}, "Other programs hold 19 GB"),
        ((80, 16, 500), {}, "GB of RAM"),
        ((80, 128, 20), {}, "20 GB free"),
        ((80, 128, 500), {"model": "./nowhere"}, "neither a folder nor a hub id"),
        ((80, 128, 500), {"model": "."}, "no model_index.json"),
    ],
)
def test_what_cannot_work_is_refused_before_any_download(machine, sizes, request_, named):
    machine(*sizes)
    with pytest.raises(RefineError, match=named):
        choose(**request_)


def test_a_shorter_clip_needs_less(machine):
    machine(8.5, 64, 500)
    assert choose(seconds=4).preset.name == "fast"


def test_ltx2_is_loaded_from_a_folder_unless_it_is_not_distilled(machine, tmp_path):
    machine(0, 16, 500)
    pipe = tiny_models.ltx2()
    pipe.register_to_config(_class_name="LTX2Pipeline")
    pipe.save_pretrained(tmp_path)
    choice = choose("auto", str(tmp_path))
    assert choice.preset.name == "ltx2" and refined(choice).shape == VIDEO.shape
    type(pipe.scheduler)(use_dynamic_shifting=True).save_pretrained(tmp_path / "scheduler")
    with pytest.raises(RefineError, match="not distilled"):
        choose("ltx2", str(tmp_path))


@pytest.fixture
def card(monkeypatch):
    """Describes a card of 25 GB as torch reports it."""

    def describe(free_gb, ours_gb=0, fault=None):
        def ones(*shape, device=None, **options):
            if device == "cuda" and fault:
                raise RuntimeError(fault)
            return torch.full(shape, 1.0)

        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free_gb * 1e9, 25e9))
        monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: ours_gb * 1e9)

    return describe


@pytest.mark.parametrize(
    ("state", "named"), [((24, 0, "no kernel image is available"), "no kernel image"), ((1, 0), "GPU is full")]
)
def test_a_card_that_is_too_old_or_full_counts_as_none(card, state, named):
    card(*state)
    assert hardware.this_machine().gpu_gb == 0 and "needs a CUDA GPU" in why_no_local_painter(KLEIN)
    with pytest.raises(RefineError, match=named):
        choose()


@pytest.mark.parametrize(("free", "ours", "room"), [(24, 0, 25), (1, 23, 25), (9.2, 0, 10)])
def test_only_what_other_programs_hold_is_taken_off_the_card(card, free, ours, room):
    card(free, ours)
    assert hardware.this_machine().gpu_gb == pytest.approx(room)


def test_a_painter_that_runs_out_of_memory_is_let_go_and_the_run_can_go_on(machine, monkeypatch, tmp_path):
    def allocate(*args, **kwargs):
        raise torch.OutOfMemoryError

    machine(0, 16, 500)
    tiny_models.flux_klein().save_pretrained(tmp_path)
    monkeypatch.setattr("diffusers.Flux2Transformer2DModel.forward", allocate)
    with pytest.raises(InputError, match="out of GPU memory"):
        local_painter(str(tmp_path), 0)("a ball", [], "1:1")
    assert not loader._loaded


def test_a_download_that_breaks_off_is_named(machine, monkeypatch):
    def broken(*args, dry_run=False, **kwargs):
        if not dry_run:
            raise httpx2.RemoteProtocolError("peer closed connection")

    machine(80, 128, 500)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", broken)
    monkeypatch.setattr("diffusers.DiffusionPipeline.download", broken)
    monkeypatch.setattr("transformers.AutoTokenizer.from_pretrained", lambda *args, **kwargs: None)
    monkeypatch.setattr(hardware, "_from_hub", hardware._from_hub.__wrapped__)
    for preset, named in [("fast", "broke off .peer closed.* finished files are kept"), ("small", "peer closed")]:
        with pytest.raises(RefineError, match=named):
            loader.load(choose(preset))
    with pytest.raises(SetupError, match="peer closed"):
        local_painter(KLEIN, 0)("a ball", [], "1:1")


@pytest.mark.parametrize("name", ["Comfy-Org/Wan-2.2", "Comfy-Org/Wan_2.2_ComfyUI_Repackaged"])
def test_comfyuis_repository_goes_by_either_name_and_is_not_downloaded_twice(machine, tmp_path, name):
    machine(80, 128, 500)
    before = choose("fast", name)
    expert = before.comfy.experts[0]
    cache = tmp_path / "hub/models--Comfy-Org--Wan_2.2_ComfyUI_Repackaged"
    for path in (cache / "refs/main", cache / "snapshots/a" / expert.name):
        path.parent.mkdir(parents=True)
        path.write_text("a")
    assert expert.source == "Comfy-Org/Wan-2.2" and expert.path() == path
    assert choose("fast", name).download_gb == pytest.approx(before.download_gb - expert.gb)


def test_a_downloaded_model_needs_no_more_disk(machine, tmp_path):
    (snapshot := tmp_path / "hub" / f"models--{WAN_I2V.model.replace('/', '--')}/snapshots/a").mkdir(parents=True)
    (snapshot / "weights.safetensors").write_bytes(bytes(980))
    assert hardware.left_to_download(WAN_I2V.model, 1000e-9) == 0
    assert hardware.left_to_download(WAN_I2V.model, 2000e-9) == pytest.approx(1020e-9)


def test_the_estimate_of_time_matches_wans_published_timing(machine):
    machine(80, 128, 500)
    assert choose("paper").seconds(81)[0] == pytest.approx(328, rel=0.1)
    assert choose("paper", area=1280 * 720).seconds(81)[0] == pytest.approx(1056, rel=0.2)


def test_out_of_memory_steps_down_and_goes_on(machine, tiny_wan):
    machine(80, 128, 500)
    choice, notes = choose("fast", str(tiny_wan)), []
    expected, model = refined(choice), loader.load(choice)
    fits = {"blocks"}

    def allocate(*_):
        if model.placement.offload not in fits:
            raise torch.OutOfMemoryError

    model.pipe.transformer_2.register_forward_pre_hook(allocate)
    assert np.array_equal(refined(choice, notes), expected)
    assert [note.split()[-2] for note in notes] == ["models", "blocks"]
    fits.clear()
    with pytest.raises(SamplingError, match="ran out of memory"):
        refined(choice)


def test_a_failure_to_compile_is_survived(machine, tiny_wan, monkeypatch):
    machine(80, 128, 500)
    choice, notes = choose("medium", str(tiny_wan)), []
    monkeypatch.setattr(loader, "find_spec", lambda name: name == "triton")
    # Only a small part of a block, since tracing it is slow.
    monkeypatch.setattr(
        "diffusers.WanTransformer3DModel.compile_repeated_blocks",
        lambda expert: expert.blocks[0].ffn.compile(backend=lambda *_: 1 / 0),
    )
    assert refined(choice, notes).shape == VIDEO.shape and "compiling failed" in notes[0]


@pytest.mark.parametrize("placement", [None, Placement("blocks", fp8=True)])
def test_each_expert_gets_its_lora_and_a_retry_drops_them_without_reloading(machine, tiny_wan, tmp_path, placement):
    machine(0, 16, 500)
    assert choose("auto", str(tiny_wan)).preset.name == "paper" and not choose("fast", str(tiny_wan)).loras
    folder = shutil.copytree(tiny_wan, tmp_path / "wan")
    for value, file in enumerate(WAN_I2V.loras, 1):
        up, down = torch.full((12, 2), float(value)), torch.linspace(-1, 1, 24).view(2, 12)
        layer = "diffusion_model.blocks.0.self_attn.v"
        save_file({f"{layer}.lora_up.weight": up, f"{layer}.lora_down.weight": down}, folder / file.name)
    fast = replace(choose("auto", str(folder)), placement=placement)
    plain = replace(fast, loras=())
    expected = refined(plain)
    assert not np.array_equal(refined(fast), expected)
    model = loader.load(fast)
    layers = [expert.blocks[0].attn1.to_v for expert in loader.experts_of(model.pipe)]
    assert [float(layer.lora_B["distilled"].weight.detach().mean()) for layer in layers] == [1, 2]
    assert (layers[0].base_layer.weight.dtype == torch.float8_e4m3fn) == bool(placement)
    assert np.array_equal(refined(plain), expected) and loader.load(plain) is model


@pytest.mark.parametrize(
    ("listing", "limits", "expected"),
    [
        ("0::/", {"memory.max": "7"}, 7),
        ("0::/pods/one", {"pods/one/memory.max": "max", "pods/memory.max": "5", "other/memory.max": "1"}, 5),
        (
            "3:cpu:/job\n4:memory:/job",
            {"memory/job/memory.limit_in_bytes": "6", "memory/memory.limit_in_bytes": "9"},
            6,
        ),
        ("4:memory:/docker/unmounted", {"memory/memory.limit_in_bytes": "4"}, 4),
        ("0::/", {"memory.max": "max"}, float("inf")),
    ],
)
def test_a_containers_limit_is_found_in_either_version_and_at_any_level(tmp_path, listing, limits, expected):
    for name, text in {"proc/self/cgroup": listing, **{f"sys/fs/cgroup/{k}": v for k, v in limits.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert hardware.container_limit(tmp_path) == expected


@pytest.mark.parametrize(("cuda", "named"), [(None, "built without CUDA"), ("13.0", "13.0.*driver .* too old")])
def test_a_card_that_torch_cannot_use_is_not_called_missing(monkeypatch, cuda, named):
    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "init", init)
    with pytest.raises(RefineError, match=named):
        choose()


def test_a_flash_attention_that_does_not_work_is_passed_over(machine, tiny_wan, monkeypatch):
    machine(80, 128, 500)
    monkeypatch.setattr(loader, "find_spec", lambda name: name.startswith("flash"))
    assert refined(choose("fast", str(tiny_wan))).shape == VIDEO.shape
    monkeypatch.setattr(loader, "ATTENTION", {"flash_broken": "flash", "flash_working": "_native_math"})
    assert loader.try_device(loader.GPU) == "_native_math"


@pytest.mark.parametrize(
    ("preset", "broken", "error"),
    [
        ("fast", "diffusers.WanTransformer3DModel.forward", RuntimeError("no kernel image is available")),
        ("fast", "huggingface_hub.hf_hub_download", OSError("404 Entry Not Found")),
        ("ltx", "transformers.AutoTokenizer.from_pretrained", ImportError("requires the protobuf library")),
    ],
)
def test_what_would_fail_after_the_download_fails_before_it(machine, monkeypatch, preset, broken, error):
    def fail(*args, **kwargs):
        raise error

    machine(80, 128, 500)
    monkeypatch.setattr("diffusers.DiffusionPipeline.download", lambda *args, **kwargs: pytest.fail("downloaded"))
    monkeypatch.setattr("phyrpr_refine.hardware.ModelFile.path", lambda file: pytest.fail("downloaded"))
    monkeypatch.setattr(broken, fail)
    with pytest.raises(RefineError, match=str(error)):
        loader.load(choose(preset))


def test_presets_are_read_without_torch():
    code = "import sys, phyrpr_refine.selection; phyrpr_refine.PRESETS['fast']; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("preset", "experts"), [("fast", 2), ("small", 1)])
def test_the_gpu_benchmark_runs_at_toy_size(machine, monkeypatch, preset, experts):
    machine(80, 128, 500)
    toy = {"base_dim": 2, "decoder_base_dim": 2, "dim_mult": [1] * 4, "num_res_blocks": 1}
    monkeypatch.setattr(gpu, "TEXT", {"vocab_size": 4, "d_model": 4, "d_ff": 4, "num_layers": 1, "num_heads": 1})
    monkeypatch.setattr(gpu, "WAN_VAE", toy)
    monkeypatch.setattr(gpu, "WAN_5B_VAE", gpu.WAN_5B_VAE | toy)
    choice = replace(gpu.shortened(choose(preset), 2), transformer=Transformer(1, 128, 8, experts))
    steps = []
    made = gpu.refiner(choice, (32, 32), 5, print)(lambda: steps.append(1))
    gpu.stock(choice, (32, 32), 5)(lambda: steps.append(1))
    assert made.shape == VIDEO.shape and len(steps) == 4
