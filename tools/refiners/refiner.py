"""What every refiner offers, and the job that one gives a video model."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phyrpr_refine import Method, RefineError
from phyrpr_refine.base import SamplingError
from phyrpr_refine.selection import Choice

from ..errors import InputError, PhyrprError
from ..render.overlays import contact_sheet, spread
from ..render.video import decode_video
from ..vision.images import Size
from ..workspace.artifacts import Draft, Refined
from ..workspace.services import Progress, Services
from ..workspace.store import MAX_ATTEMPTS, Workspace
from ..workspace.verdict import Check

Span = tuple[float, float]
WindowCheck = Callable[[Path, Span], list[Check]]
"""The faults of a video that shows the plan between two times."""
Retry = tuple[list[str], dict[str, Any]]
"""What is changed, in words, and the arguments of the next call."""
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


@dataclass(frozen=True)
class VideoJob:
    choice: Choice
    clip: Clip
    prompt: str
    seed: int
    method: Method

    def key(self) -> list[object]:
        """All of the job that decides its result."""
        model = self.choice.model, self.choice.name, self.choice.preset.name, self.choice.area
        return [*model, repr(self.clip), self.prompt, self.seed, repr(self.method)]


@dataclass(frozen=True)
class RemoteChoice(Choice):
    """A model that another program runs."""

    def sample(
        self, job: VideoJob, video: np.ndarray, objects: np.ndarray, first: np.ndarray, file: Path, progress: Progress
    ) -> np.ndarray:
        raise NotImplementedError


@dataclass(frozen=True)
class RefineRequest:
    prompt: str
    seed: int
    min_sigma: float | None
    """None leaves it to the method."""
    widen: int


@dataclass(frozen=True)
class Cost:
    preset: str
    """What `--refine` takes to get it."""
    model: str
    passes: int
    download_gb: float
    seconds: tuple[float, float] | None
    """Of sampling, estimated for an H100 and for an RTX 4090. None on a CPU. For a hosted model, a guess."""
    dollars: float = 0.0
    server: str = ""
    """The user's own, if it runs on one."""
    hosted: bool = False
    """Whether that server is on another machine, where its price is not known."""

    def __str__(self) -> str:
        if self.dollars:
            each = f"about ${self.dollars:.2f} and a few minutes for each of up to {MAX_ATTEMPTS} attempts"
            return f"The draft is sent to Google's {self.model}: {each}."
        download = f", after a download of about {math.ceil(self.download_gb)} GB" if self.download_gb else ""
        time = "on the CPU"
        if self.seconds:
            low, high = (math.ceil(seconds / 60) for seconds in self.seconds)
            time = f"roughly {low if low == high else f'{low} to {high}'} min of GPU time"
        sent = " The draft is sent there, and its host may charge." if self.hosted else ""
        return (
            f"{self.server or f'Preset {self.preset}'}: {self.passes} passes of {self.model}, {time}{download}.{sent}"
        )


@dataclass(frozen=True)
class Refiner:
    name: str
    label: str
    hosted: Callable[[Services], bool]
    """Whether the draft would leave this machine."""
    paid: bool
    """Whether it has a price, which counts against the budget."""
    controls: tuple[str, ...]
    """The arguments of `refine_video` that it obeys. Advice names no others."""
    why_not: Callable[[Workspace], str | None]
    """Why it cannot refine this run here, or None if it can."""
    cost: Callable[[Workspace], Cost]
    """What the next attempt will take."""
    run: Callable[[Workspace, Draft, RefineRequest, WindowCheck | None], Refined]
    """Makes the video, at most once for an attempt."""
    retry: Callable[[Refined, set[str]], Retry | None]
    """What answers a video's failed checks. None if nothing would."""
    choose: Callable[[Services, Clip], Choice] | None = None
    """Its video model for a draft that is in no run. None if it works only from a plan."""
    journal: str | None = None
    """The pattern of a run's files that name its jobs on a server."""
    restore: Callable[[Workspace, Refined], None] | None = None
    """Makes a lost video again from what the run has kept, at no cost."""


@contextmanager
def explained() -> Iterator[None]:
    """The library's errors as ours."""
    try:
        yield
    except RefineError as error:
        raise InputError(f"Cannot refine: {error}") from None
    except SamplingError as error:
        raise PhyrprError(f"{error} If sampling was finished, its latents are saved for the next try.") from None


def stored_video(ws: Workspace, content: bytes, frames: int) -> dict[str, str]:
    """The files of a refined video: itself, and its contact sheet."""
    video = ws.store(content, "refined.mp4")
    chosen = spread(frames)
    shown = [(f"{t:.2f} s", image()) for n, (t, image) in enumerate(decode_video(ws.path(video))) if n in chosen]
    return {"video": video, "sheet": contact_sheet(ws, "", shown).path}
