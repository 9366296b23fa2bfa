"""The time and memory of refinement on a GPU, on Wan at its real size with random weights. Nothing is downloaded."""

import gc
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import diffusers
import numpy as np
import torch
import transformers
from accelerate import init_empty_weights
from peft import LoraConfig
from PIL import Image

from phyrpr_refine import PRESETS, loader
from phyrpr_refine.base import RefineError, SamplingError
from phyrpr_refine.comfy_loader import HEAD_WIDTH, fill, scaled_weights
from phyrpr_refine.hardware import USABLE, this_machine
from phyrpr_refine.selection import Choice, choose
from phyrpr_refine.wan import BOUNDARY, I2V, WAN_5B, wan_scheduler

from ...tools.errors import InputError
from ...tools.vision.images import Size, size_like
from . import Row, Rows, chosen

Run = Callable[[Callable[[], None]], Any]
"""Makes a clip, and calls its argument after each step."""
TEXT: dict[str, Any] = {"vocab_size": 256384, "d_model": 4096, "d_ff": 10240, "num_layers": 24, "num_heads": 64}
WAN_VAE: dict[str, Any] = {}
WAN_5B_VAE = {
    **{"base_dim": 160, "decoder_base_dim": 256, "z_dim": 48, "in_channels": 12, "out_channels": 12},
    **{"patch_size": 2, "scale_factor_spatial": 16, "is_residual": True},
    **{"latents_mean": [0.0] * 48, "latents_std": [1.0] * 48},
}
LORA = LoraConfig(r=64, target_modules=["to_q", "to_k", "to_v", "to_out.0", "proj", "net.2"])


def gpu(
    preset: list[str] = ["fast"],  # noqa: B006
    card: list[float] = [],  # noqa: B006
    width: int = 832,
    height: int = 480,
    steps: int = 4,
    retry: bool = True,
    peer: bool = False,
) -> Rows:
    """Seconds and peak memory for a 5 s clip, in at most --steps steps.

    --card GB holds torch to the memory of a smaller card. --peer adds diffusers' own pipeline, as its docs set it up.
    """
    machine = replace(this_machine(), disk_gb=math.inf)
    if not machine.gpu_gb:
        return print("Skipped: this benchmark needs a CUDA GPU.")
    if max(card, default=0) > machine.gpu_gb:
        raise InputError(f"--card can be at most {math.floor(machine.gpu_gb)}, which this GPU has.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    known = [name for name, one in PRESETS.items() if one.backbone.pipeline == I2V]
    for name, gb in product(chosen(preset, known, "preset"), card or [machine.gpu_gb]):
        try:
            choice = shortened(choose(name, area=width * height, machine=replace(machine, gpu_gb=gb)), steps)
        except RefineError as error:
            print(f"{name} is skipped: {error}")
            continue
        torch.cuda.set_per_process_memory_fraction(USABLE * gb * 1e9 / torch.cuda.mem_get_info()[1])
        backbone = choice.preset.backbone
        size = size_like((width, height), choice.area, backbone.multiple)
        case = f"{name} {size[0]}x{size[1]} {gb:.0f} GB"
        notes = [str(choice.placement)]
        run = refiner(choice, size, backbone.max_frames, notes.append)
        for label in ["first", "retry"][: 1 + retry]:
            yield {"case": case, "run": label} | _measured(run, notes)
        del run
        if peer:
            yield {"case": case, "run": "peer"} | _measured(stock(choice, size, backbone.max_frames), [])


def _measured(run: Run, notes: list[str]) -> Row:
    def tick() -> None:
        torch.cuda.synchronize()
        times.append(time.perf_counter())

    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    times = [time.perf_counter()]
    try:
        run(tick)
        tick()
        gaps = np.diff(times)
        seconds = [gaps.sum(), gaps[1:-1].min(initial=gaps[0]), gaps[-1]]
    except (torch.OutOfMemoryError, SamplingError) as error:
        seconds = [None] * 3
        notes.append(f"failed: {type(error).__name__}")
    row = dict(zip(("seconds", "fastest step", "decoding"), seconds, strict=True))
    return row | {"peak GB": torch.cuda.max_memory_allocated() / 1e9, "notes": "; ".join(notes)}


def shortened(choice: Choice, steps: int) -> Choice:
    sampling = replace(choice.preset.sampling, steps=min(steps, choice.preset.sampling.steps))
    return replace(choice, preset=replace(choice.preset, sampling=sampling))


def refiner(choice: Choice, size: Size, frames: int, note: Callable[[str], None]) -> Run:
    video = np.random.default_rng(0).integers(0, 256, (frames, size[1], size[0], 3), np.uint8)
    mask = np.zeros(video.shape[:3], bool)
    mask[:, : size[1] // 4, : size[0] // 4] = True
    pipe = random_pipeline(choice)
    # Moving the weights to the GPU is timed, as it is for the peer.
    model = cache(lambda: loader.prepared(pipe, choice, loader.try_device(loader.GPU)))
    return lambda tick: model().refine(choice, video, mask, "a", note=note, on_step=lambda *_: tick())


def stock(choice: Choice, size: Size, frames: int) -> Run:
    """Image-to-video with no draft, from bfloat16 weights, one model on the GPU at a time."""
    pipe = random_pipeline(replace(choice, comfy=None, placement=None))
    pipe.enable_model_cpu_offload(device=loader.GPU)
    sampling = choice.preset.sampling
    shape = {"width": size[0], "height": size[1], "num_frames": frames}
    run = partial(pipe, Image.new("RGB", size), "a", num_inference_steps=sampling.steps, **shape)
    return lambda tick: run(guidance_scale=sampling.guidance, callback_on_step_end=lambda *_: tick() or {})


def random_pipeline(choice: Choice) -> Any:
    """In the formats that the loader would give."""
    shape = choice.transformer
    small = choice.preset.backbone is WAN_5B
    stored_as = torch.float8_e4m3fn if choice.comfy else torch.bfloat16

    def expert() -> Any:
        config = {"num_layers": shape.layers, "num_attention_heads": shape.width // HEAD_WIDTH, "ffn_dim": shape.ffn}
        config |= {"in_channels": 48 if small else 36, "out_channels": 48 if small else 16, "text_dim": TEXT["d_model"]}
        model = _random(partial(diffusers.WanTransformer3DModel, **config), stored_as, torch.bfloat16)
        if choice.loras:
            model.add_adapter(LORA)
        return loader.cast(model, choice)

    text = transformers.UMT5Config(feed_forward_proj="gated-gelu", **TEXT)
    encoder = _random(partial(transformers.UMT5EncoderModel, text), stored_as, torch.bfloat16)
    encoder.encoder.embed_tokens.weight = encoder.shared.weight
    vae = partial(diffusers.AutoencoderKLWan, **(WAN_5B_VAE if small else WAN_VAE))
    tokenizer: Any = transformers.T5Tokenizer([(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>")], extra_ids=0)
    pipe = diffusers.WanImageToVideoPipeline(
        tokenizer=tokenizer,
        text_encoder=encoder,
        vae=_random(vae, torch.float32, torch.float32),
        scheduler=wan_scheduler(choice.preset.backbone.official),
        boundary_ratio=None if small else BOUNDARY,
        expand_timesteps=small,
        **{name: expert() for name in loader.EXPERTS[: shape.experts]},
    )
    pipe.set_progress_bar_config(disable=True)
    return pipe


def _random(build: Callable[[], Any], stored_as: torch.dtype, dtype: torch.dtype) -> Any:
    """Its matrices are views of one random row, since drawing 14 billion numbers takes minutes."""
    with init_empty_weights():
        model = build()
    empty = dict(model.named_parameters(remove_duplicate=False))
    block = (0.02 * torch.randn(65537, generator=torch.Generator().manual_seed(0))).to(stored_as)
    row = block.repeat(math.ceil(max(one.numel() for one in empty.values()) / len(block)))
    tensors = {
        name: row[: one.numel()].view(one.shape)
        if one.squeeze().ndim > 1
        else torch.full(one.shape, float("bias" not in name))
        for name, one in empty.items()
    }
    return fill(model, scaled_weights(tensors), dtype, getattr(model, "_keep_in_fp32_modules", None))
