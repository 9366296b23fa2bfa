"""Noise-consistent injection (Eq. 10 to 12), as a wrapper around a diffusers flow-matching scheduler."""

from typing import Any

import torch


class InjectingScheduler:
    """Pulls the model's estimate of the clean latent toward `reference`, with weight `mask` from 0 to 1.

    Latents are (B, C, T, H, W). Injection lasts while sigma is at least `min_sigma`, and stops sooner once the model
    follows by itself: when less than `agreement` of the first step's gap is left.
    """

    def __init__(
        self,
        scheduler: Any,
        reference: torch.Tensor,
        mask: torch.Tensor,
        min_sigma: float = 0.8,
        agreement: float = 0.1,
    ) -> None:
        self.scheduler, self.reference, self.mask = scheduler, reference, mask
        self.min_sigma, self.agreement = min_sigma, agreement
        self._first_gap: torch.Tensor | None = None
        self._active = torch.ones(())

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "scheduler"), name)

    def step(self, model_output: torch.Tensor, timestep: Any, sample: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        index = self.scheduler.step_index or 0
        sigma = float(self.scheduler.sigmas[index])
        if index == 0:
            self._first_gap, self._active = None, torch.ones(())
        if sigma >= self.min_sigma:
            clean = sample - sigma * model_output.float()  # Eq. 10
            gap = self._until_agreed(self.mask.to(clean) * (self.reference.to(clean) - clean))  # Eq. 11
            sample = sample + (1 - sigma) * gap  # Eq. 12
            model_output = model_output.float() - gap  # the velocity that matches the new latent
            if index > 0:
                self._shift_history(gap, float(self.scheduler.sigmas[index - 1]))
        return self.scheduler.step(model_output, timestep, sample, *args, **kwargs)

    def _until_agreed(self, gap: torch.Tensor) -> torch.Tensor:
        first = self._first_gap = gap if self._first_gap is None else self._first_gap
        left, whole = ((first * other).sum((1, 2, 3, 4), keepdim=True) for other in (gap, first))
        self._active = self._active * (left >= self.agreement * whole)
        return gap * self._active

    def _shift_history(self, gap: torch.Tensor, previous_sigma: float) -> None:
        """UniPC rebuilds each sample from its history, which would otherwise undo the injection."""
        if getattr(self.scheduler, "last_sample", None) is not None:
            self.scheduler.last_sample = self.scheduler.last_sample + (1 - previous_sigma) * gap
            self.scheduler.model_outputs = [x0 if x0 is None else x0 + gap for x0 in self.scheduler.model_outputs]
