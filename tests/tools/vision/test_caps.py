"""A ball's mask that lacks a part."""

import numpy as np
import pytest
from pictures import disc

from phyrpr.evals.scenes import DrawnScene, draw
from phyrpr.tools.vision.masks import iou
from phyrpr.tools.vision.shapes import with_caps

SIZE = (320, 192)
BALL, BITE = disc((100, 90), 24, SIZE), disc((130, 90), 22, SIZE)


def with_white(white):
    picture = draw(DrawnScene((), "top", SIZE))[0] // 2
    picture[BALL & ~BITE], picture[white] = (200, 20, 30), 240
    return picture


def test_a_striped_ball_gets_its_white_cap():
    [mask] = with_caps(with_white(BALL & BITE), [BALL & ~BITE], [])
    assert iou(mask, BALL) > 0.97


@pytest.mark.parametrize(
    ("white", "others"),
    [(BITE, []), (BITE, [BITE]), (np.zeros_like(BITE), []), (BALL & BITE, [BALL & BITE])],
    ids=["an object in front", "a masked object in front", "a dent", "another's mask"],
)
def test_what_is_no_cap_is_left(white, others):
    [mask] = with_caps(with_white(white), [BALL & ~BITE], others)
    assert np.array_equal(mask, BALL & ~BITE)
