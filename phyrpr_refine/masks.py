"""From masks of frames to weights of latent cells. Objects are numbered from 1, and 0 is the rest."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d, max_pool3d

from .methods import Method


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
