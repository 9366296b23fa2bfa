"""Noise-consistent injection (Eq. 10 to 12), as a wrapper around a diffusers flow-matching scheduler, and its masks.

Objects are numbered from 1, and 0 is the rest.
"""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d, max_pool3d

from .backbone import Packing, first_step
from .base import Method


class WrappedScheduler:
    """Passes for `scheduler`, and skips the steps above `start_sigma`."""

    def __init__(self, scheduler: Any, start_sigma: float = 1.0) -> None:
        self.scheduler = scheduler
        self.start_sigma = start_sigma

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "scheduler"), name)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """A pipeline that makes sound copies its scheduler for it, and the sound has no draft."""
        return deepcopy(self.scheduler, memo)

    @property
    def timesteps(self) -> Tensor:
        return self.scheduler.timesteps[first_step(self.scheduler.sigmas[:-1], self.start_sigma) :]

    def _index(self, timestep: Any) -> int:
        index = self.scheduler.step_index
        if index is None:
            index = self.scheduler.begin_index
        return self.scheduler.index_for_timestep(timestep) if index is None else index


class InjectingScheduler(WrappedScheduler):
    """Pulls the model's estimate of the clean latent toward `reference`, with weight `mask` from 0 to 1.

    Latents are (B, C, T, H, W). Injection lasts while sigma is at least `min_sigma`. Each object is let go sooner if
    the model follows by itself: when less than `agreement` of its first gap is left. The rest of the mask is let go
    with the last object. `objects` numbers each cell's object from 1; by default they are the mask's separate peaks.
    """

    def __init__(
        self,
        scheduler: Any,
        reference: Tensor,
        mask: Tensor,
        min_sigma: float = Method.min_sigma,
        agreement: float | None = Method.agreement,
        *,
        objects: Tensor | None = None,
        packing: Packing | None = None,
        start_sigma: float = 1.0,
    ) -> None:
        super().__init__(scheduler, start_sigma)
        self.reference = reference
        self.mask = mask.float()
        self.min_sigma = min_sigma
        self.agreement = agreement
        self.packing = packing or Packing()
        if objects is None:
            peaks = (self.mask > self.mask.max() / 2).expand(torch.broadcast_shapes(mask.shape, reference.shape))
            objects = connected_objects(peaks.any(1, keepdim=True))
        self.objects = objects
        self._count = int(objects.max()) + 1
        self._first_gap: Tensor | None = None

    def step(self, model_output: Tensor, timestep: Any, sample: Tensor, *args: Any, **kwargs: Any) -> Any:
        if self.scheduler.step_index is None:
            self._first_gap = None
        index = self._index(timestep)
        sigma = float(self.scheduler.sigmas[index])
        if sigma >= self.min_sigma:
            # Given a timestep for each token, Euler's scheduler takes the velocity with the other sign.
            sign = 1 if kwargs.get("per_token_timesteps") is None else -1
            clean = self.packing.unpack(sample.float().sub(model_output, alpha=sign * sigma))  # Eq. 10
            gap = (self.reference.to(clean) - clean).mul_(self.mask.to(clean))  # Eq. 11
            if (gap := self._until_agreed(gap)).any():
                gap = self.packing.pack(gap)
                sample = sample.add(gap, alpha=1 - sigma)  # Eq. 12
                model_output = model_output.sub(gap, alpha=sign)  # the velocity that matches the new latent
                self._shift_history(gap, float(self.scheduler.sigmas[index - 1]))
        return self.scheduler.step(model_output, timestep, sample, *args, **kwargs)

    def _until_agreed(self, gap: Tensor) -> Tensor:
        if self.agreement is None:
            return gap
        objects = self.objects.to(gap.device).expand_as(gap[:, :1]).flatten(1)

        def per_object(product: Tensor) -> Tensor:
            return gap.new_zeros(len(gap), self._count).scatter_add_(1, objects, product.sum(1).flatten(1))

        if self._first_gap is None:
            self._first_gap = gap
            self._whole = per_object(gap * gap)
            self._held = self._whole > 0
        self._held &= per_object(gap * self._first_gap) >= self.agreement * self._whole
        if self._count > 1:
            self._held[:, 0] = self._held[:, 1:].any(1)
        return gap * self._held.gather(1, objects).view_as(gap[:, :1])

    def _shift_history(self, gap: Tensor, previous_sigma: float) -> None:
        """UniPC rebuilds each sample from its history, which would otherwise undo the injection."""
        if getattr(self.scheduler, "last_sample", None) is not None:
            self.scheduler.last_sample = self.scheduler.last_sample.add(gap, alpha=1 - previous_sigma)
        if history := getattr(self.scheduler, "model_outputs", None):
            self.scheduler.model_outputs = [x0 if x0 is None else x0 + gap for x0 in history]


class OverwritingScheduler(WrappedScheduler):
    """Time-to-Move's second clock: down to `min_sigma`, each step sets the masked cells to the noised draft."""

    def __init__(
        self, scheduler: Any, reference: Tensor, mask: Tensor, noise: Tensor, method: Method, packing: Packing
    ) -> None:
        super().__init__(scheduler, method.start_sigma)
        self.reference, self.mask, self.noise = (packing.pack(x.expand_as(noise)) for x in (reference, mask, noise))
        self.min_sigma = method.min_sigma

    def step(self, model_output: Tensor, timestep: Any, sample: Tensor, **kwargs: Any) -> tuple[Tensor]:
        sigma = float(self.scheduler.sigmas[self._index(timestep) + 1])
        latent = self.scheduler.step(model_output, timestep, sample, **kwargs)[0]
        if sigma >= self.min_sigma:
            latent = latent.lerp(self.reference.lerp(self.noise, sigma).to(latent), self.mask.to(latent))
        return (latent,)


def steered(
    scheduler: Any, method: Method, reference: Tensor, weights: Tensor, objects: Tensor, noise: Tensor, packing: Packing
) -> WrappedScheduler:
    """`scheduler`, made to carry out `method`."""
    if method.steering == "overwrite":
        return OverwritingScheduler(scheduler, reference, weights, noise, method, packing)
    if method.steering == "inject":
        options = {"objects": objects, "packing": packing, "start_sigma": method.start_sigma}
        return InjectingScheduler(scheduler, reference, weights, method.min_sigma, method.agreement, **options)
    return WrappedScheduler(scheduler, method.start_sigma)


def connected_objects(covered: Tensor) -> Tensor:
    """Number the parts of each (1, T, H, W) mask in a batch that touch in neither space nor time."""
    from scipy.ndimage import label

    numbered = [label(clip[0], np.ones((3, 3, 3)))[0] for clip in covered.cpu().numpy()]  # pyright: ignore[reportIndexIssue]
    return torch.from_numpy(np.stack(numbered)).long()[:, None]


def pooled_objects(objects: np.ndarray, stride: int, cells: tuple[int, int]) -> Tensor:
    """(frames, height, width) to (1, 1, T, H, W). A cell takes an object that touches it in any frame that it covers.

    Where several do, it takes the smallest, which might otherwise be left with no cell at all.
    """
    objects = objects.view(np.uint8) if objects.dtype == bool else objects
    count = int(objects.max()) + 1
    areas = np.sum([np.bincount(frame.ravel(), minlength=count) for frame in objects[::stride]], axis=0)
    ranks = np.concatenate([[0], 1 + np.argsort(np.argsort(-areas[1:], kind="stable"))]).astype(np.float32)
    pooled = torch.cat([adaptive_max_pool2d(torch.from_numpy(ranks[frame])[None], cells) for frame in objects])
    return torch.cat([pooled[:1], pooled[1:].unflatten(0, (-1, stride)).amax(1)]).long()[None, None]


def held_cells(objects: Tensor, method: Method) -> tuple[Tensor, Tensor]:
    """The weight that `method` gives each cell, and the object that each counts toward."""
    if method.vacated:
        objects = torch.where(objects > 0, objects, objects[:, :, :1])
    if reach := method.widen:
        around = max_pool3d(objects.float(), (1, 2 * reach + 1, 2 * reach + 1), 1, (0, reach, reach))
        objects = torch.where(objects > 0, objects, around.long())
    return torch.where(objects > 0, 1.0, float(method.background)), objects
