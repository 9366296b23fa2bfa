"""What a person cut from the masks. It stays in the background, though it be as dark as a shadow."""

from contextlib import suppress

import numpy as np

from ..errors import InputError
from ..vision.images import size_of
from ..vision.masks import disc, grown
from ..vision.matting.inpainting import RIM
from ..vision.matting.lifting import Offcuts
from ..workspace.arguments import GRID
from ..workspace.artifacts import Keyframe
from ..workspace.object_requests import Target
from ..workspace.store import Workspace
from .selection import mask_for


def offcuts_of(ws: Workspace, keyframe: Keyframe, targets: list[Target | None], masks: list[np.ndarray]) -> Offcuts:
    parts, doubtful = [np.zeros_like(mask) for mask in masks], np.zeros_like(masks[0])
    width, height = size_of(doubtful)
    for target, mask, part in zip(targets, masks, parts, strict=True):
        if not (target and target.is_exact):
            continue
        if target.mask or target.flows or not target.is_located:
            # Nothing says what a drawn outline leaves out.
            doubtful |= grown(mask, RIM)
        elif target.from_arrow and target.box:
            left, top, right, bottom = target.box.in_pixels((width, height))
            (beyond := grown(mask, 3))[top:bottom, left:right] = False
            doubtful |= beyond
        if target.exclude:
            with suppress(InputError):
                missing = mask_for(ws, keyframe, target.model_copy(update={"exclude": []})) & ~mask
                part |= grown(~grown(~missing, 1), 1)
            for spot in target.exclude:
                doubtful |= disc(mask.shape, (spot.x / GRID * width, spot.y / GRID * height), 1) & ~part
    return Offcuts(parts, doubtful)
