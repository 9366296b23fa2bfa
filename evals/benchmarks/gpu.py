"""Time and peak memory of each preset beside the stock pipeline, on models of the real size with random weights."""

import gc
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from phyrpr_refine.errors import RefineError, SamplingError
from phyrpr_refine.hardware import this_machine
from phyrpr_refine.selection import Choice, choose
from phyrpr_refine.wan import wan_scheduler

TEXT = {"d_model": 4096, "d_ff": 10240, "num_layers": 24, "num_heads": 64, "feed_forward_proj": "gated-gelu"}
WAN_VAE: dict[str, Any] = {}
WAN_5B_VAE = {
    **{"base_dim": 160, "decoder_base_dim": 256, "z_dim": 48, "in_channels": 12, "out_channels": 12},
    **{"patch_size": 2, "scale_factor_spatial": 16, "is_residual": True},
    **{"latents_mean": [0.0] * 48, "latents_std": [1.0] * 48},
}
SIZES = {"fast": (832, 480), "paper": (832, 480), "small": (1280, 704)}


def main(data: Path | None = None) -> None:
    """Run each preset on a GPU. Downloads nothing; takes about half an hour on an H100."""
    import torch

    if not this_machine().gpu_gb:
        print("Skipped: this benchmark needs a CUDA GPU.")
        return
    print(f"{torch.cuda.get_device_name()}\n{'preset':8}{'run':16}{'seconds':>9}{'peak GB':>9}")
    for name in SIZES:
        try:
            choice = choose(name)
        except RefineError as error:
            print(f"{name:8}skipped: {error}")
            continue
        for label, run in runs(choice, SIZES[name], choice.preset.backbone.max_frames):
            print(f"{name:8}{label:16}{_measured(run)}", flush=True)


def runs(choice: Choice, size: tuple[int, int], frames: int) -> Any:
    """Yield a label and a function for each object to time. The stock pipeline runs at diffusers' defaults."""
    import numpy as np
    import torch
    from peft import LoraConfig
    from PIL import Image

    from phyrpr_refine import loader
    from phyrpr_refine.loader import try_device

    video = np.random.default_rng(0).integers(0, 256, (frames, size[1], size[0], 3), np.uint8)
    mask = np.zeros(video.shape[:3], bool)
    mask[:, : size[1] // 4, : size[0] // 4] = True
    pipe = _random_pipeline(choice)
    if not choice.preset.distilled:
        pipe.enable_model_cpu_offload(device=loader.GPU)
        yield "stock", lambda: pipe(Image.fromarray(video[0]), "a", width=size[0], height=size[1], num_frames=frames)
        pipe.remove_all_hooks()
    for expert in loader.experts_of(pipe):
        if choice.loras:
            expert.add_adapter(LoraConfig(r=64, target_modules=["to_q", "to_k", "to_v", "to_out.0", "proj", "net.2"]))
        if choice.placement and choice.placement.fp8:
            expert.enable_layerwise_casting(torch.float8_e4m3fn, torch.bfloat16)
    model = loader.prepared(pipe, choice, try_device(loader.GPU))
    for label in ("ours", "ours, a retry"):
        yield label, lambda: model.refine(choice, video, mask, "a", note=print)


def _random_pipeline(choice: Choice) -> Any:
    import diffusers
    import torch
    import transformers

    from phyrpr_refine import loader

    shape = choice.transformer
    small = choice.transformer.experts == 1

    def made(build: Callable[[], Any], dtype: torch.dtype = torch.bfloat16) -> Any:
        torch.set_default_dtype(dtype)
        try:
            return build().eval()
        finally:
            torch.set_default_dtype(torch.float32)

    def expert() -> Any:
        return diffusers.WanTransformer3DModel(
            num_layers=shape.layers,
            num_attention_heads=shape.width // 128,
            ffn_dim=shape.ffn,
            in_channels=48 if small else 36,
            out_channels=48 if small else 16,
            text_dim=TEXT["d_model"],
        )

    tokenizer: Any = transformers.T5Tokenizer([(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>")], extra_ids=0)
    pipe = diffusers.WanImageToVideoPipeline(
        tokenizer=tokenizer,
        text_encoder=made(lambda: transformers.UMT5EncoderModel(transformers.UMT5Config(vocab_size=256384, **TEXT))),
        vae=made(lambda: diffusers.AutoencoderKLWan(**(WAN_5B_VAE if small else WAN_VAE)), torch.float32),
        scheduler=wan_scheduler(choice.preset.backbone.official),
        boundary_ratio=None if small else 0.9,
        expand_timesteps=small,
        **{name: made(expert) for name in loader.EXPERTS[: shape.experts]},
    )
    pipe.set_progress_bar_config(disable=True)
    return pipe


def _measured(run: Callable[[], object]) -> str:
    import torch

    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    try:
        run()
    except (torch.OutOfMemoryError, SamplingError) as error:
        return f"failed: {type(error).__name__}"
    return f"{time.perf_counter() - start:9.0f}{torch.cuda.max_memory_allocated() / 1e9:9.1f}"


if __name__ == "__main__":
    typer.run(main)
