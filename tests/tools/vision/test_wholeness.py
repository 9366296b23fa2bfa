"""Parts, wholes, piles and backdrops. One drawn picture, on the real models."""

import cv2
import numpy as np
import pytest

from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw
from phyrpr.tools.checks.mask_quality import Prompt, fault_in_mask
from phyrpr.tools.errors import InputError
from phyrpr.tools.infer.selection import confidence_in
from phyrpr.tools.spec.arguments import Region, Target
from phyrpr.tools.vision.masks import bounding_box, disc, fraction_inside, iou
from phyrpr.tools.vision.segmentation.clicks import completed, is_backdrop, with_load
from phyrpr.tools.vision.segmentation.obstacles import ObstacleSearch
from phyrpr.tools.vision.segmentation.sam import encode_image
from phyrpr.tools.vision.segmentation.whole_object import object_at, object_in
from phyrpr.tools.vision.segmentation.wholeness import PATCHES, kin_of, leak_of
from phyrpr.tools.workspace.accessors import add_keyframe, add_masks
from phyrpr.tools.workspace.services import Services
from phyrpr.tools.workspace.store import Workspace

SHAPE = (400, 640)


def slab(left, top, right, bottom):
    return cv2.rectangle(np.zeros(SHAPE, np.uint8), (left, top), (right, bottom), 1, cv2.FILLED) > 0


BOARD, BALL = slab(230, 0, 420, 300), disc(SHAPE, (325, 40), 8)
HEAD, SHIRT, BADGE = disc(SHAPE, (110, 125), 22), slab(75, 145, 145, 240), disc(SHAPE, (110, 190), 16)
LEGS = slab(82, 240, 104, 335) | slab(116, 240, 138, 335)
ARMS = slab(60, 148, 75, 235) | slab(145, 148, 160, 235)
FIGURE = HEAD | SHIRT | LEGS | ARMS
BOOKS = [slab(480 + 3 * n, 310 - 30 * n, 590 - 3 * n, 339 - 30 * n) for n in range(3)]
PILE = np.any(BOOKS, axis=0)
PICTURE = np.full((*SHAPE, 3), (205, 205, 200), np.uint8)
for part, colour in [
    (slab(0, 300, 640, 400), (165, 125, 85)),
    (BOARD, (90, 90, 50)),
    (BALL, (240, 120, 20)),
    (HEAD | ARMS, (225, 175, 140)),
    (SHIRT, (200, 45, 45)),
    (LEGS, (40, 50, 110)),
    (BADGE, (250, 225, 60)),
    *zip(BOOKS, [(40, 50, 70), (120, 60, 40), (50, 100, 70)], strict=True),
    *((slab(486 + 3 * n, 315 - 30 * n, 590 - 3 * n, 334 - 30 * n), (235, 225, 200)) for n in range(3)),
]:
    PICTURE[part] = colour
PICTURE = np.random.default_rng(0).normal(PICTURE, 3).clip(0, 255).astype(np.uint8)


@pytest.fixture
def encoded():
    return encode_image(PICTURE, Services.segmenter)


@pytest.mark.parametrize("columns", range(1, 11))
def test_a_part_leaks_the_share_of_its_object_that_it_leaves_out(columns):
    whole, part = np.zeros((2, PATCHES, PATCHES), bool)
    whole[5:15, 5:15] = part[5:15, 5 : 5 + columns] = True
    affinities = np.equal.outer(whole.ravel(), whole.ravel()).astype(float)
    assert leak_of(affinities, part) == pytest.approx(max(9 - columns, 0) / 9)
    assert np.array_equal(kin_of(affinities, part), whole)


def test_a_badge_gives_its_wearer_unless_sam_is_to_work_alone(encoded, monkeypatch):
    assert iou(object_at(encoded, (110, 190)), FIGURE) > 0.85
    assert iou(completed(encoded, SHIRT, (110, 190)), FIGURE) > 0.85
    monkeypatch.setenv("PHYRPR_DETECTOR", "none")
    assert completed(encoded, SHIRT, (110, 190)) is SHIRT


def test_a_board_is_a_balls_backdrop_but_a_figure_is_not_its_badges():
    assert is_backdrop(BOARD, disc(SHAPE, (325, 100), 30))
    assert not is_backdrop(FIGURE, BADGE)


def rack(apex, radius, rows):
    return [apex + radius * complex(1.77 * i, 2.04 * (j - i / 2)) for i in range(rows) for j in range(i + 1)]


def draw_balls(centres, radius, seed):
    balls = [Thing("ball", z.real / 832, z.imag / 480, radius / 480, COLOURS[n % 6]) for n, z in enumerate(centres)]
    return draw(DrawnScene(tuple(balls), seed=seed))


@pytest.mark.parametrize(("radius", "rows"), [(17, 2), (19, 3), (16, 4), (26, 2)])
def test_a_click_anywhere_on_a_ball_of_a_rack_takes_that_ball(radius, rows):
    centres = rack(480 + 240j, radius, rows)
    picture, masks = draw_balls(centres, radius, seed=3)
    encoded = encode_image(picture, Services.segmenter)
    for click in centres[1] + radius * np.array([0, -0.6, 0.8j, 0.6 - 0.4j]):
        assert iou(object_at(encoded, (click.real, click.imag)), masks[1]) > 0.7


@pytest.mark.parametrize("radius", [25, 30])
@pytest.mark.parametrize("depth", [1.1, 1.2])
def test_an_arrow_that_ends_between_the_balls_of_a_rack_finds_them_all(radius, depth):
    picture, masks = draw_balls([*rack(400 + 240j, radius, 5), 120 + 240j], radius, seed=114)
    search = ObstacleSearch(encode_image(picture, Services.segmenter), masks[-1:])
    search.in_the_way(masks[-1], [(120, 240), (400 + depth * radius, 241)], upright=False)
    assert len(search.found) == 15


def test_a_detail_of_a_doubtful_mask_is_as_doubtful(tmp_path):
    add_keyframe(ws := Workspace(tmp_path), 0, PICTURE, SHAPE[::-1])
    target = Target(name="a", x=172, y=400)
    doubted = add_masks(ws, 0, {"a": SHIRT | HEAD | ARMS}, {"a": target}, confidence={"a": 0.6})
    assert confidence_in(ws, PICTURE, SHIRT, target) > 0.8
    assert confidence_in(ws, PICTURE, SHIRT, target, doubted) == 0.6
    assert confidence_in(ws, PICTURE, FIGURE, target, doubted) > 0.76


def test_a_plate_is_no_background_for_having_holes():
    plate = slab(150, 60, 489, 339)
    holes = np.any([slab(x - 40, y - 32, x + 40, y + 32) for x, y in [(230, 130), (400, 150), (330, 270)]], axis=0)
    picture = np.where((plate & ~holes)[..., None], (225, 200, 150), (70, 120, 60)).astype(np.uint8)
    assert iou(object_at(encode_image(picture, Services.segmenter), (210, 270)) | holes, plate) > 0.9


def test_a_small_ball_leaves_the_board_behind_it(encoded):
    assert iou(object_at(encoded, (325, 40)), BALL) > 0.7


def test_the_lowest_book_carries_the_pile_and_the_top_one_goes_alone(encoded):
    assert iou(with_load(encoded, BOOKS[0], (482, 325)), PILE) > 0.85
    assert iou(with_load(encoded, object_at(encoded, (488, 265)), (488, 265)), BOOKS[2]) > 0.85


def test_a_like_object_above_that_does_not_touch_is_no_load(encoded, monkeypatch):
    monkeypatch.setattr("phyrpr.tools.vision.segmentation.clicks._wholes", lambda *_: [BOOKS[0] | BOOKS[2]])
    assert iou(with_load(encoded, BOOKS[0], (482, 325)), BOOKS[0]) == 1


@pytest.mark.parametrize("point", [(110, 160), (110, 230), (93, 300), (67, 200), (110, 120)])
def test_one_excluded_point_never_leaves_only_a_scrap_of_what_fills_a_box(encoded, point):
    try:
        mask = object_in(encoded, bounding_box(FIGURE), exclude=[point])
    except InputError as error:
        assert "add an include point" in str(error) and SHIRT[point[::-1]]
    else:
        assert fraction_inside(FIGURE, mask) > 0.45 and not mask[point[::-1]]


@pytest.mark.parametrize(("mask", "is_part"), [(SHIRT, True), (FIGURE, False), (BALL, False), (BOOKS[2], False)])
def test_a_directors_box_round_a_part_is_doubted(tmp_path, mask, is_part):
    add_keyframe(ws := Workspace(tmp_path), 0, PICTURE, SHAPE[::-1])
    box = Region(**dict(zip(Region.model_fields, 1000 * np.divide(bounding_box(mask), 2 * SHAPE[::-1]), strict=True)))
    confidence = confidence_in(ws, PICTURE, mask, Target(name="a", box=box))
    fault = fault_in_mask(
        "a", PICTURE, mask, np.zeros_like(mask), Prompt(box=bounding_box(mask), confidence=confidence)
    )
    assert (fault is not None and "only a part" in fault.detail) == is_part


def test_a_part_is_not_doubted_when_the_rest_has_a_name_of_its_own(tmp_path):
    add_keyframe(ws := Workspace(tmp_path), 0, PICTURE, SHAPE[::-1])
    target = Target(name="a", box=Region(left=0, top=0, right=1000, bottom=1000))
    assert confidence_in(ws, PICTURE, SHIRT, target) < 0.7
    assert confidence_in(ws, PICTURE, SHIRT, target, named=[FIGURE & ~SHIRT]) is None


def test_a_point_in_a_box_adds_nothing_beyond_it():
    encoded = encode_image(PICTURE, Services.segmenter)
    mask = object_in(encoded, (312, 28, 338, 80), include=[(325, 72)])
    assert fraction_inside(BALL, mask) > 0.9 and not mask[100:].any()
