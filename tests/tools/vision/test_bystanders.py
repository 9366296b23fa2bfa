"""The search along an arrow, on the real SAM. One street serves every test, so that it is encoded once."""

import cv2
import numpy as np
import pytest

from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw, standing
from phyrpr.tools.vision.masks import bounding_box, deepest, disc, iou
from phyrpr.tools.vision.segmentation.detector import Detection
from phyrpr.tools.vision.segmentation.obstacles import ObstacleSearch
from phyrpr.tools.vision.segmentation.sam import encode_image
from phyrpr.tools.workspace.services import Services

THINGS = {
    "far": standing("block", 0.45, 0.035, COLOURS[4], on=0.56),
    "walker": standing("bottle", 0.12, 0.2, COLOURS[0]),
    "head": Thing("ball", 0.12, 0.42, 0.05, COLOURS[2]),
    "cart": standing("car", 0.62, 0.13, COLOURS[1]),
    "load": standing("block", 0.61, 0.04, COLOURS[3], on=0.745),
    "crate": standing("block", 0.88, 0.07, COLOURS[5]),
}
PICTURE, MASKS = draw(DrawnScene(tuple(THINGS.values()), "side", seed=3))
TRUE = dict(zip(THINGS, MASKS, strict=True))
cv2.line(PICTURE, (250, 479), (300, 355), (240, 240, 240), 9, cv2.LINE_AA)


def searched(mover, head, hit=None, staying=()):
    """The names of the bodies and of the objects that are passed. One that is no object of the scene is None."""
    search = ObstacleSearch(encode_image(PICTURE, Services.segmenter), [TRUE[mover]], list(staying))
    tail = deepest(TRUE[mover])[0]
    passed = search.in_the_way(TRUE[mover], [tail, head or (tail[0] + 290, tail[1])], True, hit)
    return [
        {next((name for name, true in TRUE.items() if iou(mask, true) > 0.6), None) for mask in masks}
        for masks in (search.found, passed)
    ]


def test_a_marking_a_far_thing_and_the_movers_own_head_are_no_bodies():
    assert searched("walker", None)[0] == set()


def test_a_thing_that_the_arrow_runs_into_is_a_body_and_what_the_mover_carries_is_not():
    bodies, _ = searched("cart", deepest(TRUE["crate"])[0])
    assert "crate" in bodies and not bodies & {None, "load"}


@pytest.mark.parametrize("keys", [{"hit": False}, {"staying": [deepest(TRUE["crate"])[0]]}])
def test_the_user_can_spare_it(keys):
    assert searched("cart", deepest(TRUE["crate"])[0], **keys)[0] == set()


def test_a_thing_at_another_depth_is_passed_unless_the_user_says_to_hit_it():
    head = np.add(deepest(TRUE["walker"])[0], (290, -30)).tolist()
    assert searched("walker", tuple(head)) == [set(), {"far"}]
    assert "far" in searched("walker", tuple(head), hit=True)[0]


@pytest.mark.parametrize(
    ("kind", "beyond", "struck"), [("cup", 60, True), ("dog", 60, False), ("dog", 0, True), ("fire hydrant", 0, False)]
)
def test_a_fixture_is_passed_and_so_is_an_animal_unless_the_arrow_ends_on_it(monkeypatch, kind, beyond, struck):
    seen = [Detection(kind, 0.99, bounding_box(TRUE["crate"]))]
    monkeypatch.setitem(vars(encode_image(PICTURE, Services.segmenter)), "detections", seen)
    x, y = deepest(TRUE["crate"])[0]
    bodies, passed = searched("cart", (x + beyond, y))
    assert ("crate" in bodies, "crate" in passed) == (struck, not struck)


def test_bare_ground_needs_no_whole_object_search(monkeypatch):
    monkeypatch.setattr(ObstacleSearch, "_thing_at", lambda *_: pytest.fail("More than one prompt was spent."))
    x, y = deepest(TRUE["head"])[0]
    assert searched("head", (x + 200, y - 120)) == [set(), set()]


def test_an_added_ball_meets_what_it_crosses_although_its_arrow_ends_beyond():
    x, y = deepest(TRUE["cart"])[0]
    ball = disc(PICTURE.shape, (x - 200, y), 14)
    search = ObstacleSearch(encode_image(PICTURE, Services.segmenter), [ball], is_added=True)
    search.in_the_way(ball, [(x - 200, y), (x + 140, y)], True, True)
    assert any(iou(mask, TRUE["cart"]) > 0.6 for mask in search.found)
