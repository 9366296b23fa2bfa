"""A crop keeps the mover and its way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import RADIUS, disc

from phyrpr.agent import run
from phyrpr.agent.framing import box_holding, shown_box
from phyrpr.tools.errors import InputError
from phyrpr.tools.render.video import read_video
from phyrpr.tools.spec.arrows import parse_arrows
from phyrpr.tools.vision.images import encode, middle_box

sides = st.tuples(st.integers(32, 900), st.integers(32, 900))
shares = st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=5)


@given(sides, sides, shares)
def test_the_box_has_the_videos_form_holds_every_place_and_overhangs_only_if_it_must(photo, size, shares):
    places = np.multiply(shares, photo)
    box, middle = np.reshape(box_holding(places, photo, size), (2, 2)), np.reshape(middle_box(photo, size), (2, 2))
    extent = box[1] - box[0]
    assert (box[0] <= places).all() and (places <= box[1]).all()
    assert abs(extent[0] / size[0] - extent[1] / size[1]) <= 1 / min(size)
    if (np.ptp(places, axis=0) + 2 <= middle[1] - middle[0]).all():
        assert (extent == middle[1] - middle[0]).all() and (box[0] >= 0).all() and (box[1] <= photo).all()


@pytest.mark.parametrize(
    ("arrow", "right"),
    [
        ("splash:400,-20,500,200 like=box size=40", 580),
        ("particles:560,190,560,40 like=smoke", 600),
        ("200,200,560,200 like=ball", 568),
        ("particles:300,40,300,90 like=snow box=400,0,600,400", 600),
        ("particles:560,40,580,240 like=snow", 500),
    ],
)
def test_a_crop_holds_what_is_added_unless_that_fills_any_frame(arrow, right):
    box = shown_box(np.zeros((400, 600, 3), np.uint8), (64, 64), parse_arrows(arrow), {})
    assert box == (right - 400, 0, right, 400)


def red_pixels(frame):
    return frame[..., 0].astype(int) - frame[..., 1] > 100


@pytest.mark.parametrize(("arrow", "width"), [("40,40,60,80", 96), ("40,40,150,80", 110 + 2 * RADIUS + 5)])
def test_an_upright_video_of_a_wide_photo_shows_the_whole_ball_from_tail_to_head(photo, arrow, width):
    outcome = run(image=photo, arrows=[arrow], size="192x256", seconds=1, fps=4, view="top", out="r")
    frames = [red_pixels(frame) for _, frame in read_video(outcome.video)]
    for ball in frames[0], frames[-1]:
        assert ball.sum() == pytest.approx(np.pi * (RADIUS * 192 / width) ** 2, rel=0.15)
        assert not ball[:, [0, -1]].any()


@pytest.mark.parametrize(
    ("mask", "cause"), [(np.zeros((128, 192)), "one colour"), (disc((9, 9), size=(64, 64)), "64x64")]
)
def test_a_mask_that_cannot_be_meant_is_refused(photo, tmp_path, mask, cause):
    (tmp_path / "mask.png").write_bytes(encode(255 * mask.astype(np.uint8)))
    with pytest.raises(InputError, match=cause):
        run(image=photo, arrows=["40,40,150,80 mask=mask.png"])
