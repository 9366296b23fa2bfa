"""What callers give and get: a method of steering, the settings of sampling, sound, and errors."""

from dataclasses import dataclass

import numpy as np


class RefineError(ValueError):
    """The input, the model or the machine will not do. Nothing was sampled."""


class SamplingError(RuntimeError):
    """The work began and could not be finished."""


def first_line(error: Exception) -> str:
    """The hub's and diffusers' messages run to paragraphs."""
    return str(error).strip().partition("\n")[0]


@dataclass(frozen=True)
class Sampling:
    steps: int
    guidance: float
    shift: float = 5.0
    """Wan only: the LTX models have their own schedules, and always take Euler steps."""
    euler: bool = False
    """Euler steps in place of UniPC's."""
    late_guidance: float | None = None
    """For the low-noise expert, if it differs."""

    @property
    def passes(self) -> int:
        return self.steps * (2 if self.guidance > 1 else 1)


@dataclass(frozen=True)
class Sound:
    samples: np.ndarray
    """(samples, channels), from -1 to 1."""
    rate: int


@dataclass(frozen=True)
class Method:
    """A way of steering a video model with a draft. Its times are noise levels, so it suits any number of steps."""

    min_sigma: float = 0.8
    """The draft is enforced down to this sigma. At 0.9, the test bed follows little more than half of its scenes."""
    agreement: float | None = 0.1
    """An object is let go once less than this share of its first gap is left. None holds it to the end."""
    background: float = 0.25
    """The draft's weight away from the objects."""
    vacated: bool = True
    """Whether the place where each object began is held too, so that no copy stays there."""
    widen: int = 0
    """Latent cells added around each object."""
    start_sigma: float = 1.0
    """Under 1, sampling starts from the draft at this noise level."""
    steering: str | None = "inject"
    """`inject` moves the model's estimate toward the draft, `overwrite` replaces the latent, None does nothing."""

    def __post_init__(self) -> None:
        if self.steering not in ("inject", "overwrite", None):
            raise RefineError(f"steering is {self.steering!r}. Choose from: 'inject', 'overwrite', None.")
        if not (0 <= self.min_sigma <= 1 and 0 <= self.background <= 1 and 0 < self.start_sigma <= 1):
            raise RefineError(f"min_sigma, background and start_sigma must lie from 0 to 1, but this is {self}.")
        if self.widen < 0:
            raise RefineError(f"widen is {self.widen}, and must be 0 or more.")

    @property
    def reads_draft(self) -> bool:
        return self.steering is not None or self.start_sigma < 1


METHODS = {
    "phyrpr": Method(),
    "window": Method(agreement=None, background=0, vacated=False),
    "sdedit": Method(steering=None, start_sigma=0.8),
    # Time-to-Move's steps 3 and 7 of 50, on the schedule that it runs Wan with.
    "ttm": Method(steering="overwrite", start_sigma=0.98, min_sigma=0.945, background=0, vacated=False),
    "plain": Method(steering=None),
}
