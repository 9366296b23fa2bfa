import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phyrpr.tools.refiners.windowed import retimed

GROUND = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 160, (128, 256, 3), np.uint8), (0, 0), 1.5)


def ball(x):
    return cv2.circle(GROUND.copy(), (round(x * 16), 64 * 16), 16 * 16, (250, 200, 40), -1, cv2.LINE_AA, 4)


@pytest.mark.parametrize(("source", "target"), [(16, 30), (24, 16)])
@pytest.mark.parametrize("speed", [60, 190])
def test_a_ball_is_drawn_once_where_it_is_between_two_frames(source, target, speed):
    times = np.arange(target + 1) / target
    made = retimed([ball(30 + speed * n / source) for n in range(source + 1)], source, times)
    for time, frame in zip(times, made, strict=True):
        solid, true = frame[..., 0] > 225, ball(30 + speed * time)[..., 0] > 225
        assert (solid & true).sum() / (solid | true).sum() > 0.9


def test_a_ball_that_is_too_fast_to_follow_still_shows_once():
    (frame,) = retimed([ball(40), ball(200)], 1, [0.4])
    assert np.array_equal(frame[..., 0] > 140, ball(40)[..., 0] > 140)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(2, 90), st.integers(2, 90), st.floats(-1, 2))
def test_a_still_clip_of_any_size_stays_as_it_is(height, width, time):
    still = GROUND[:height, :width].copy()
    assert np.array_equal(next(retimed([still] * 3, 2, [time])), still)
