"""What every refiner offers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..workspace.artifacts import Draft, Refined
from ..workspace.services import Services
from ..workspace.store import MAX_ATTEMPTS, Workspace
from ..workspace.verdict import Check
from .video_model import AnyChoice, Clip

WindowCheck = Callable[[Path, tuple[float, float]], list[Check]]
"""The faults of a video that shows the plan between two times."""
Retry = tuple[list[str], dict[str, Any]]
"""What is changed, in words, and the arguments of the next call."""


@dataclass(frozen=True)
class RefineRequest:
    prompt: str
    seed: int
    min_sigma: float | None
    """None leaves it to the model."""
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
    check: Callable[[Services, float], None]
    """Before any work, refuses settings under which it could not refine a clip of so many seconds."""
    why_not: Callable[[Workspace], str | None]
    """Why it cannot refine this run here, or None if it can."""
    cost: Callable[[Workspace], Cost]
    """What the next attempt will take."""
    run: Callable[[Workspace, Draft, RefineRequest, WindowCheck | None], Refined]
    """Makes the video, at most once for an attempt."""
    retry: Callable[[Refined, set[str]], Retry | None]
    """What answers a video's failed checks. None if nothing would."""
    choose: Callable[[Services, Clip], AnyChoice] | None = None
    """Its video model for a draft that is in no run. None if it works only from a plan."""
    journal: str | None = None
    """The pattern of a run's files that name its jobs on a server."""
    restore: Callable[[Workspace, Refined], None] | None = None
    """Makes a lost video again from what the run has kept, at no cost."""
