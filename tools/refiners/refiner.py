"""What every refiner offers."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..workspace.artifacts import Draft, Refined
from ..workspace.store import MAX_ATTEMPTS, Workspace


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
    model: str
    passes: int
    download_gb: float
    seconds: tuple[float, float] | None
    """Of sampling, estimated for an H100 and for an RTX 4090. None on a CPU. For a hosted model, a guess."""
    dollars: float = 0.0

    def __str__(self) -> str:
        if self.dollars:
            each = f"about ${self.dollars:.2f} and a few minutes for each of up to {MAX_ATTEMPTS} attempts"
            return f"The draft is sent to Google's {self.model}: {each}."
        download = f", after a download of about {math.ceil(self.download_gb)} GB" if self.download_gb else ""
        time = "on the CPU"
        if self.seconds:
            low, high = (math.ceil(seconds / 60) for seconds in self.seconds)
            time = f"roughly {low if low == high else f'{low} to {high}'} min of GPU time"
        return f"Preset {self.preset}: {self.passes} passes of {self.model}, {time}{download}."


@dataclass(frozen=True)
class Refiner:
    why_not: Callable[[Workspace], str | None]
    """Why it cannot refine this run here, or None if it can."""
    cost: Callable[[Workspace], Cost]
    """What the next attempt will take."""
    run: Callable[[Workspace, Draft, RefineRequest], Refined]
    """Makes the video, at most once for an attempt."""
