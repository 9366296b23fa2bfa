"""A dark object at a mover's foot is not its shadow."""

import numpy as np
from pictures import ball_at, disc

from phyrpr.tools.vision.masks import box_mask
from phyrpr.tools.vision.matting.extraction import extract_layers
from phyrpr.tools.vision.matting.shadows import reflection_of


def test_a_known_neighbour_is_not_lifted_as_a_shadow():
    shape = 240, 320
    bottle = box_mask(shape, (180, 60, 220, 180))
    keyboard = box_mask(shape, (100, 160, 180, 184))
    image = np.full((*shape, 3), 190, np.uint8)
    image[bottle] = 30, 80, 200
    image[keyboard] = 90

    erased, _ = extract_layers(image, [bottle], side=True)
    kept, _ = extract_layers(image, [bottle], side=True, neighbours=keyboard)

    assert erased[172, 130, 0] > 160 and kept[172, 130, 0] == 90


def test_a_like_object_below_is_no_reflection():
    assert not reflection_of(ball_at((40, 40), (40, 76)), disc((40, 40), 14)).any()
