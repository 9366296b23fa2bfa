"""Named choices of model and sampling settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    model: str
    steps: int
    guidance: float
    shift: float
    gpu_gb: float
    download_gb: float


PRESETS = {"paper": Preset("Wan-AI/Wan2.2-I2V-A14B-Diffusers", 40, 3.5, 5.0, gpu_gb=44, download_gb=126)}
