"""A part is cut from the mask of a real photo's object, and must be found again."""

import numpy as np
import pytest
from skimage import data

from phyrpr.tools.vision.masks import area, box_mask, dilate, fraction_inside
from phyrpr.tools.vision.segmentation.appendages import with_appendages
from phyrpr.tools.vision.segmentation.sam import encode_image
from phyrpr.tools.vision.segmentation.whole_object import object_at
from phyrpr.tools.workspace.services import Services

CASES = {
    "handlebars": (lambda: data.stereo_motorcycle()[0], (400, 230), (0, 0, 741, 140)),
    "hair": (data.astronaut, (200, 330), (0, 0, 512, 100)),
    "legs": (lambda: np.dstack([data.camera()] * 3), (120, 250), (0, 440, 512, 512)),
}


@pytest.mark.parametrize(("photo", "click", "cut"), CASES.values(), ids=CASES)
def test_a_missing_part_is_restored_and_a_whole_mask_gains_nothing(photo, click, cut):
    encoded = encode_image(photo(), Services.segmenter)
    whole = object_at(encoded, click)
    part = whole & box_mask(whole.shape, cut)
    restored = with_appendages(encoded, whole & ~part, click)
    assert fraction_inside(part, restored) > 0.5
    assert area(restored & ~dilate(whole, 3)) < 0.01 * area(whole)
    assert np.array_equal(with_appendages(encoded, whole, click), whole)
