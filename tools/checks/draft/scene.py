"""Whether the rest of a draft's scene keeps still."""

import math

import numpy as np

from ...vision.masks import area, distance_from
from ...workspace.verdict import Check
from ..faults import where
from .stills import Stills

DISTURBED = 0.02
"""The share of the frame that may change away from the objects, as a long shadow or a string does."""


def calm(stills: Stills) -> Check | None:
    stirred, watched = [], 0.0
    for occupied, changed in zip(stills.occupied, stills.changed, strict=True):
        objects = occupied | stills.occupied[0]
        away = distance_from(objects) > 0.6 * math.sqrt(max(area(occupied), area(stills.occupied[0]))) + 4
        stirred, watched = [*stirred, changed & away], max(watched, float(away.mean()))
    if watched <= DISTURBED:
        return None
    still = int(np.argmax([area(one) for one in stirred]))
    if (share := float(stirred[still].mean())) <= DISTURBED:
        return Check(name="calm", status="passed")
    detail = f"{share:.0%} of the frame changes far from any object, around {where(stirred[still])}."
    return stills.fault("calm", still, detail, "Correct the masks, or give --background.", stirred[still])
