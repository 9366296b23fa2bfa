"""Make a video diffusion model follow a coarse video, by injecting it into the early steps of sampling."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .base import METHODS, Method, RefineError, Sampling, Sound
from .selection import PRESETS

if TYPE_CHECKING:
    from .injection import InjectingScheduler
    from .sampler import refine

__all__ = ["METHODS", "PRESETS", "InjectingScheduler", "Method", "RefineError", "Sampling", "Sound", "refine"]
_HOMES = {"InjectingScheduler": "injection", "refine": "sampler"}


def __getattr__(name: str) -> Any:
    # Late, so that presets can be read without loading torch.
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
