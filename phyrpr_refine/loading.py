"""Loading a pipeline, on a machine that can hold it."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from .presets import Preset

CPU_WEIGHTS_GB = 1


def why_not_here(preset: Preset, model: str | None) -> str | None:
    """Why this machine cannot run the model, found before anything is downloaded."""
    import torch

    if model and Path(model).is_dir():
        weights = sum(file.stat().st_size for file in Path(model).rglob("*.safetensors"))
        if weights < CPU_WEIGHTS_GB * 1e9:
            return None
    if not torch.cuda.is_available():
        return f"no CUDA GPU was found, and the video model needs one with {preset.gpu_gb:g} GB"
    memory = torch.cuda.get_device_properties(0).total_memory / 1e9
    return (
        f"the GPU has {memory:.0f} GB, and the video model needs {preset.gpu_gb:g}" if memory < preset.gpu_gb else None
    )


@lru_cache(maxsize=1)
def load(model: str) -> Any:
    import torch
    from diffusers import WanImageToVideoPipeline

    gpu = torch.cuda.is_available()
    dtype = {"vae": torch.float32, "default": torch.bfloat16 if gpu else torch.float32}
    pipe = WanImageToVideoPipeline.from_pretrained(model, dtype=dtype)
    pipe.set_progress_bar_config(disable=True)
    if gpu:
        pipe.enable_model_cpu_offload()
    return pipe
