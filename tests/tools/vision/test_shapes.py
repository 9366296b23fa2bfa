"""What is read from pixels without a model: turns, likeness, shared pixels and arrow shapes."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import disc
from PIL import Image, ImageDraw, ImageFont

from phyrpr.evals.benchmarks import as_jpeg
from phyrpr.evals.benchmarks.drawn_arrows import STYLES, curve, with_arrow
from phyrpr.evals.scenes import DrawnScene, Thing, draw, random_stage
from phyrpr.tools.vision.arrow_strokes import inked_arrows
from phyrpr.tools.vision.masks import make_disjoint
from phyrpr.tools.vision.shapes import likeness, shape_of, turn_between

SCENE = draw(random_stage(0, 4, size=(416, 240)))[0]


def mask_of(kind, rotation=0.0, radius=0.35):
    return draw(DrawnScene((Thing(kind, 0.5, 0.5, radius, rotation=rotation),), size=(128, 128)))[1][0]


@given(st.sampled_from([("block", 90), ("domino", 180), ("bottle", 360), ("car", 360)]), st.floats(-0.48, 0.48))
def test_a_turn_is_measured_as_far_as_symmetry_allows(thing, share):
    kind, period = thing
    before, after = mask_of(kind, 10), mask_of(kind, 10 + share * period, 0.3)
    assert turn_between(shape_of(before), shape_of(after)) == pytest.approx(share * period, abs=2.5)
    assert likeness(before, after, zoom=1.3) > 0.85


def test_round_and_squashed_things_show_no_turn():
    ball = mask_of("ball")
    squashed = cv2.resize(ball.astype(np.uint8), (128, 80)) > 0
    assert turn_between(shape_of(ball), shape_of(mask_of("ball", 40, 0.1))) == 0
    assert turn_between(shape_of(ball), shape_of(squashed)) == 0
    assert likeness(ball, mask_of("domino"), zoom=1.3) < 0.5


@given(st.integers(1, 4), st.integers(1, 4))
def test_the_smallest_masks_have_a_centre(across, down):
    mask = np.zeros((10, 10), bool)
    mask[3 : 3 + down, 2 : 2 + across] = True
    shape = shape_of(mask)
    assert (shape.x, shape.y, shape.area) == pytest.approx((0.2 + across / 20, 0.3 + down / 20, across * down))


@given(st.lists(st.tuples(st.integers(20, 80), st.integers(20, 80), st.integers(4, 20)), min_size=1, max_size=5))
def test_masks_are_parted_without_losing_a_pixel(discs):
    masks = [disc((x, y), radius) for x, y, radius in discs]
    parted = make_disjoint(masks)
    assert np.array_equal(np.sum(parted, axis=0), np.any(masks, axis=0))
    assert all(not (after & ~before).any() for before, after in zip(masks, parted, strict=True))


def ends(strokes):
    return np.array(sorted(stroke.points[[0, -1]].ravel().tolist() for stroke in strokes))


@pytest.mark.parametrize("style", STYLES)
def test_a_curved_arrow_is_followed_from_tail_to_head(style):
    points = curve(np.array([40, 200]), np.array([370, 120]), 0.25)
    (stroke,) = inked_arrows(as_jpeg(with_arrow(SCENE, points, (0, 255, 0), style)))
    assert ends([stroke]) == pytest.approx(np.array([[40, 200, 370, 120]]), abs=12)
    assert max(np.hypot(*(points - point).T).min() for point in stroke.points[:-1]) < 6


@pytest.mark.parametrize("second", [(255, 0, 255), (0, 0, 0)], ids=["one colour", "two colours"])
def test_arrows_that_cross_are_told_apart(second):
    ways = np.array([[30, 30, 380, 210], [40, 210, 370, 30]])
    drawn = with_arrow(SCENE, curve(ways[0, :2], ways[0, 2:]), (255, 0, 255), "filled", 4)
    drawn = with_arrow(drawn, curve(ways[1, :2], ways[1, 2:]), second, "open", 4)
    assert ends(inked_arrows(drawn)) == pytest.approx(ways, abs=8)


def test_other_marks_are_not_arrows():
    marked, red = SCENE.copy(), (255, 0, 0)
    for line in [(20, 20, 150, 20), (200, 20, 200, 110), (175, 20, 225, 20), (260, 20, 340, 100), (340, 20, 260, 100)]:
        cv2.line(marked, line[:2], line[2:], red, 4)
    cv2.circle(cv2.line(marked, (30, 200), (150, 200), red, 4), (150, 200), 14, red, cv2.FILLED)
    cv2.putText(marked, "TAX 147", (200, 210), cv2.FONT_HERSHEY_SIMPLEX, 1.4, red, 3)
    assert inked_arrows(marked) == []


def test_a_caption_holds_no_arrows():
    captioned = Image.fromarray(SCENE)
    ImageDraw.Draw(captioned).text((8, 0), "MRTYXkrtf\nEFHNWZ%\nPLAY mart", "red", ImageFont.load_default(64))
    assert inked_arrows(np.array(captioned)) == []


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (40, 40)])
def test_odd_pictures_hold_no_arrows(size):
    assert inked_arrows(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)) == []


def test_an_arrow_is_read_over_fine_texture():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(128, 250, SCENE.shape), (0, 0), 1.2).clip(0, 255)
    drawn = with_arrow(grain.astype(np.uint8), curve(np.array([40, 200]), np.array([370, 60])), (255, 255, 255))
    assert ends(inked_arrows(drawn)) == pytest.approx(np.array([[40, 200, 370, 60]]), abs=12)
    assert inked_arrows(grain.astype(np.uint8)) == []


def test_a_sliver_is_like_itself():
    sliver = np.zeros((20, 20), bool)
    sliver[3:17, 5:7] = True
    assert likeness(sliver, sliver) == pytest.approx(1, abs=0.01)
