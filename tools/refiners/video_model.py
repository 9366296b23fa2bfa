"""Running the video model on one window of a clip."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from phyrpr_refine import Method, RefineError, Sound, hardware
from phyrpr_refine.errors import SamplingError
from phyrpr_refine.selection import Choice, Preset, choose
from phyrpr_refine.windows import Window, split_windows

from ..errors import InputError, PhyrprError
from ..vision.images import Size, size_like
from ..workspace.services import Progress

Scaffold = Callable[[Size, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""A draft at a size and times: its images, and its objects as booleans or as numbers from 1."""


@dataclass(frozen=True)
class Clip:
    size: Size
    fps: int
    frames: int

    @property
    def seconds(self) -> float:
        return (self.frames - 1) / self.fps


class RemoteChoice(Protocol):
    """A model that another program runs."""

    @property
    def preset(self) -> Preset: ...
    @property
    def model(self) -> str: ...
    @property
    def area(self) -> int: ...
    @property
    def download_gb(self) -> float: ...
    def seconds(self, frames: int) -> tuple[float, float] | None: ...
    def with_preset(self, name: str | None) -> "RemoteChoice": ...
    def sample(
        self, job: "VideoJob", video: np.ndarray, objects: np.ndarray, first: np.ndarray, file: Path, progress: Progress
    ) -> np.ndarray: ...


AnyChoice = Choice | RemoteChoice


@dataclass(frozen=True)
class VideoJob:
    choice: AnyChoice
    clip: Clip
    prompt: str
    seed: int
    method: Method

    @property
    def model_name(self) -> str:
        """Without the path of a folder, which must not be saved with a run."""
        if isinstance(self.choice, Choice) and self.choice.comfy and Path(self.choice.model).is_dir():
            return self.choice.comfy.experts[0].name
        return Path(self.choice.model).resolve().name if Path(self.choice.model).is_dir() else self.choice.model

    def key(self) -> list[object]:
        """All of the job that decides its result."""
        model = self.choice.model, self.model_name, self.choice.preset.name, self.choice.area
        return [*model, repr(self.clip), self.prompt, self.seed, repr(self.method)]


@contextmanager
def explained() -> Iterator[None]:
    """The library's errors as ours."""
    try:
        yield
    except RefineError as error:
        raise InputError(f"Cannot refine: {error}") from None
    except SamplingError as error:
        raise PhyrprError(f"{error} If sampling was finished, its latents are saved for the next try.") from None


def quiet_libraries() -> None:
    """Leave only the bars of downloads, which can take an hour."""
    from diffusers.utils import logging as diffusers_logging
    from huggingface_hub.utils.tqdm import enable_progress_bars
    from transformers.utils import logging as transformers_logging

    for logging in (diffusers_logging, transformers_logging):
        logging.set_verbosity_error()
        logging.disable_progress_bar()
    enable_progress_bars()


def choice_for(clip: Clip, preset: str, model: str | None) -> Choice:
    return choose("auto" if preset == "none" else preset, model, math.prod(clip.size), clip.seconds)


def with_preset(choice: AnyChoice, clip: Clip, preset: str | None) -> AnyChoice:
    """A retry keeps the weights that it has, and starts no other download."""
    if not isinstance(choice, Choice):
        return choice.with_preset(preset)
    with explained():
        return choice_for(clip, preset, choice.model) if preset else choice


def model_clip(choice: AnyChoice, clip: Clip) -> Clip:
    """What the model makes for `clip`: at another rate than its own, objects would move at the wrong pace for it."""
    backbone = choice.preset.backbone
    frames = math.ceil((clip.frames - 1) * backbone.fps / clip.fps) + 1
    return Clip(size_like(clip.size, choice.area, backbone.multiple), backbone.fps, frames)


def windows_of(choice: AnyChoice, made: Clip) -> list[Window]:
    backbone = choice.preset.backbone
    return split_windows(backbone.working_frames(made.frames), backbone.max_frames, backbone.stride)


def try_gpu() -> str:
    """Run one small block of the video model on the GPU, which downloads nothing. Returns what was found."""
    import torch

    from phyrpr_refine.loader import GPU, try_device

    machine = hardware.this_machine()
    with explained():
        if not machine.gpu_gb:
            raise RefineError(machine.why_no_gpu)
        attention = try_device(GPU)
    card = f"{torch.cuda.get_device_name()}, {machine.gpu_gb:.0f} GB"
    return f"{card}, ran a small block of Wan from fp8 weights, with {attention} attention."


def sample(
    job: VideoJob,
    video: np.ndarray,
    objects: np.ndarray,
    keyframes: dict[int, np.ndarray],
    file: Path,
    progress: Progress,
) -> tuple[np.ndarray, Sound | None]:
    """One window, at the model's size and rate. What would be slow to make again is kept in `file`, plus a suffix."""
    choice = job.choice
    if not isinstance(choice, Choice):
        return choice.sample(job, video, objects, keyframes[0], file, progress), None

    from phyrpr_refine.loader import load

    from ..vision.segmentation import sam

    sam.release()
    quiet_libraries()
    progress(f"{'downloading' if choice.download_gb else 'loading'} {job.model_name}", 0, 0)
    sounds: list[Sound] = []
    with explained():
        model = load(choice)
        progress("encoding the draft", 0, 0)
        frames = model.refine(
            choice,
            video,
            objects > 0,
            job.prompt,
            objects=None if objects.dtype == bool else objects,
            keyframes=keyframes,
            fps=choice.preset.backbone.fps,
            method=job.method,
            seed=job.seed,
            latents_file=file.with_suffix(".safetensors"),
            on_step=lambda done, total: progress("refining", done, total),
            on_sound=sounds.append,
            note=lambda text: progress(text, 0, 0),
        )
    return frames, sounds[-1] if sounds else None
