"""Taking objects and their shadows out of a picture."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from pictures import backdrop, disc

from phyrpr.evals.scenes import DrawnScene, Thing, draw, random_stage, standing
from phyrpr.tools.vision.masks import box_mask, dilate
from phyrpr.tools.vision.matting.extraction import ExcludedRegions, cut_out, extract_layers, taken_out
from phyrpr.tools.vision.matting.inpaint import inpaint
from phyrpr.tools.vision.matting.shadows import reflection_of
from phyrpr.tools.vision.shapes import balls_among, circle_of

SIZE = (320, 192)


def error(one, other, where):
    return cv2.absdiff(one, other)[where].mean()


def ground(seed=0):
    return draw(DrawnScene((), "top", SIZE, seed))[0]


@pytest.mark.parametrize("seed", range(4))
def test_soft_shadows_leave_with_their_objects(seed):
    stage = random_stage(seed, 2, size=SIZE, radii=(0.1, 0.15))
    (picture, masks), (empty, _) = draw(stage), draw(replace(stage, things=()))
    shadows = (cv2.absdiff(picture, empty).max(-1) > 8) & ~np.any(masks, axis=0)
    background, _ = extract_layers(picture, masks, stage.view == "side")
    assert error(background, empty, shadows) < 0.3 * error(picture, empty, shadows)


def test_no_outline_stays_on_a_flat_colour():
    empty, car = np.full((*SIZE[::-1], 3), (250, 195, 195), np.uint8), np.zeros(SIZE[::-1], bool)
    car[66:126, 90:230] = True
    shade = sum(0.16 * cv2.GaussianBlur(np.roll(car, 3, 0).astype(np.float32), (0, 0), blur) for blur in (5, 12))
    picture = np.where(car[..., None], (150, 210, 200), empty * (1 - shade[..., None] * (0.6, 1.2, 1.2)))
    assert cv2.absdiff(extract_layers(picture.round().astype(np.uint8), [car], side=False)[0], empty).max() <= 2


def test_a_soft_perch_on_a_flat_colour_is_not_erased_with_the_shadow():
    bird, perch = disc((160, 80), 40, SIZE), box_mask(SIZE[::-1], (0, 124, 165, 134))
    shade = 0.2 * cv2.GaussianBlur(bird.astype(np.float32), (0, 0), 12) + cv2.GaussianBlur(0.25 * perch, (0, 0), 2)
    picture = np.where(bird[..., None], (200, 90, 60), (1 - shade[..., None]) * (170, 150, 100)).astype(np.uint8)
    background, _ = extract_layers(picture, [bird], side=False)
    assert (background[129, 100:160, 0] < background[170, 100:160, 0] - 20).all()


@pytest.mark.parametrize(("foot", "pointed_at", "stays"), [(192, False, True), (182, True, True), (182, False, False)])
def test_a_dark_post_stays_if_it_leaves_the_frame_or_is_pointed_at(foot, pointed_at, stays):
    sign = disc((160, 90), 75, SIZE)
    picture = np.full((*sign.shape, 3), 60, np.uint8)
    picture[160:foot, 143:177] = 25
    picture[sign] = 230
    pointed = disc((160, 175), 1.5, SIZE) & pointed_at
    background, _ = extract_layers(picture, [sign], True, offcuts=ExcludedRegions([sign & False], pointed, pointed))
    assert (background[foot - 3, 160, 0] < 45) == stays


def test_a_tip_that_the_mask_missed_is_no_shadow():
    mask = disc((160, 96), 25, SIZE)
    picture = np.where((mask | disc((185, 96), 3, SIZE))[..., None], 40, np.full((*mask.shape, 3), 170, np.uint8))
    assert extract_layers(picture, [mask], side=False)[1][0].shadow is None


def test_a_long_hard_shadow_is_lifted_whole():
    empty, ball = ground(), disc((100, 90), 20, SIZE)
    shadow = cv2.ellipse(np.zeros(SIZE[::-1], np.uint8), (128, 104), (36, 16), 25, 0, 360, 1, -1) > 0
    picture = np.where(shadow[..., None], empty * (0.45, 0.48, 0.56), empty).astype(np.uint8)
    picture[ball] = 200, 30, 30
    background, [lifted] = extract_layers(picture, [ball], side=False)
    assert error(cv2.blur(background, (9, 9)), cv2.blur(empty, (9, 9)), shadow) < 5, "its grain cannot be known"
    light = np.full(SIZE[::-1], 255)
    light[lifted.shadow.window] = lifted.shadow.pixels
    assert np.median(light[shadow & ~ball]) == pytest.approx(0.48 * 255, abs=15)


def test_the_shadow_far_below_a_ball_in_the_air_is_lifted():
    stage = DrawnScene((Thing("ball", 0.5, 0.3, 0.1),), "side", SIZE)
    (picture, masks), (empty, _) = draw(stage), draw(replace(stage, things=()))
    floor = (cv2.absdiff(picture, empty).max(-1) > 8) & ~dilate(masks[0], 5)
    assert error(extract_layers(picture, masks, side=True)[0], empty, floor) < 0.4 * error(picture, empty, floor)


@pytest.mark.parametrize("kind", ["block", "puck", "car"])
def test_a_dark_neighbour_is_not_taken_for_a_shadow(kind):
    things = standing("ball", 0.4, 0.12), standing(kind, 0.4 + 0.245 * SIZE[1] / SIZE[0], 0.12, (70, 70, 72))
    picture, (ball, neighbour) = draw(DrawnScene(things, "side", SIZE, seed=2))
    assert error(extract_layers(picture, [ball], side=True)[0], picture, neighbour & ~dilate(ball, 5)) < 6


@pytest.mark.parametrize("lines", ["rings", "slanted"])
def test_lines_are_carried_across_a_hole(lines):
    rows, columns = np.indices(SIZE[::-1])
    level = np.hypot(columns - 60, rows - 200) - 140 if lines == "rings" else (rows - 96 - 0.4 * (columns - 160))
    picture = ground(2)
    picture[level < 0], picture[abs(level) < 3] = (210, 20, 30), (30, 90, 200)
    hole = disc((160, 96), 30, SIZE)
    result = inpaint(np.where(hole[..., None], 0, picture), hole)
    assert error(result, picture, hole) < 7
    assert np.array_equal(result[~dilate(hole, 4)], picture[~dilate(hole, 4)])


@pytest.mark.parametrize("flip", [1, -1])
def test_an_edge_whose_corner_is_hidden_is_carried_up_to_it(flip):
    shelf = cv2.fillPoly(
        np.zeros(SIZE[::-1], np.uint8), [np.array([(0, 100), (235, 100), (295, 120), (295, 140), (0, 140)])], 1
    )
    picture = np.where(shelf[..., None], (90, 50, 30), np.linspace(150, 230, SIZE[0])[:, None]).astype(np.uint8)
    hole = np.zeros(SIZE[::-1], bool)
    hole[50:115, 90:252] = True
    result = inpaint(np.where(hole[..., None], 0, picture)[:, ::flip].copy(), hole[:, ::flip])[:, ::flip]
    assert result[102:115, 90:225].max() < 110 and result[50:98, 90:225].min() > 140


def test_a_large_hole_gets_the_grain_that_the_ground_has_at_that_height():
    strength = np.where(np.arange(SIZE[1]) > 96, 12, 0)[:, None, None]
    picture = (140 + strength * np.random.default_rng(0).normal(size=(*SIZE[::-1], 1)) * np.ones(3)).astype(np.uint8)
    hole = np.zeros(SIZE[::-1], bool)
    hole[30:170, 80:260] = True
    result = inpaint(np.where(hole[..., None], 0, picture), hole)
    assert np.diff(result[115:160, 100:240].astype(int), axis=1).std() == pytest.approx(12 * 2**0.5, rel=0.25)
    assert result[40:75, 100:240].std() < 2


@pytest.mark.parametrize("cover", [(180, 120, 90), (120, 130, 70)])
def test_the_lettering_of_a_neighbour_is_not_copied_onto_a_plain_wall(cover):
    empty = np.full((*SIZE[::-1], 3), (165, 158, 148), np.uint8)
    empty[130:] = 70, 40, 25
    for left in (0, 220):
        empty[85:130, left : left + 100] = cover
        for line in (102, 122):
            cv2.putText(empty, "ATLAS OF", (left + 6, line), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (240, 230, 200))
    picture = (empty + np.random.default_rng(0).normal(0, 5, (*SIZE[::-1], 1))).round().clip(0, 255).astype(np.uint8)
    hole = np.zeros(SIZE[::-1], bool)
    hole[70:136, 124:196] = True
    wall = cv2.blur(inpaint(picture, hole), (3, 3))[75:124, 128:192]
    assert abs(wall - np.array([165, 158, 148])).max() < 13


def with_ball(empty, centre, radius):
    ball = disc(centre, radius, SIZE)
    return np.where(ball[..., None], (230, 60, 120), empty).astype(np.uint8), ball


def test_a_dark_wall_beside_a_bright_shelf_does_not_glow():
    empty = np.full((*SIZE[::-1], 3), (50, 45, 40), np.uint8)
    empty[100:125, 130:], empty[175:] = 240, 200
    picture, ball = with_ball(empty, (165, 72), 28)
    assert cv2.absdiff(extract_layers(picture, [ball], side=True)[0], empty)[:96].max() <= 6


def test_the_lines_of_tiles_stay_around_a_ball_and_cross_its_place():
    rows, columns = np.indices(SIZE[::-1])
    lines = ((rows + 0.45 * columns) % 56 < 2.5) | ((rows - 0.5 * columns) % 56 < 2.5)
    empty = np.where(lines[..., None], 120, np.full(3, 150)).astype(np.uint8)
    shade = 1 - 0.3 * np.exp(-(((columns - 180) / 36) ** 2 + ((rows - 122) / 14) ** 2))
    picture, ball = with_ball(empty * shade[..., None], (160, 96), 28)
    background, plain = extract_layers(picture, [ball], side=True)[0], ~dilate(lines, 2)
    assert background[lines & ~dilate(ball, 16)].mean() < 123 and background[lines & ball].mean() < 135
    assert (background.astype(int) - empty)[plain & ~ball].max() < 10, "no glow"


def test_a_touching_neighbour_stays_and_is_not_smeared_into_the_hole():
    empty, figure = ground(), np.zeros(SIZE[::-1], bool)
    empty[70:170, 90:150], figure[55:170, 151:185] = (20, 20, 120), True
    background, _ = extract_layers(np.where(figure[..., None], 250, empty), [figure], side=True)
    assert np.array_equal(background[72:168, 92:146], empty[72:168, 92:146])
    assert (cv2.absdiff(background, empty).max(-1) > 40)[75:165, 162:].sum() < 10


def test_leaves_are_filled_with_leaves_the_same_each_time_and_nothing_else_changes():
    rng, empty = np.random.default_rng(0), np.full((*SIZE[::-1], 3), 40, np.uint8)
    for x, y, angle, green in rng.integers((0, 0, 0, 60), (*SIZE, 180, 220), (3000, 4)).tolist():
        cv2.ellipse(empty, (x, y), (7, 3), angle, 0, 360, (green // 2, green, 30), -1)
    picture, ball = with_ball(empty, (160, 90), 40)
    background, _ = extract_layers(picture, [ball], side=True)
    for axis in (0, 1):
        ours, true = (abs(np.gradient(one[..., 1] * 1.0, axis=axis))[ball].mean() for one in (background, empty))
        assert ours == pytest.approx(true, rel=0.3)
    assert np.array_equal(background[:110][~dilate(ball, 5)[:110]], picture[:110][~dilate(ball, 5)[:110]])
    assert np.array_equal(background, extract_layers(picture, [ball], side=True)[0])


def test_a_circle_is_found_in_a_ball_but_not_in_two_or_in_a_hexagon():
    ball, corners = disc((100, 90), 30, SIZE), cv2.ellipse2Poly((100, 90), (40, 40), 10, 0, 360, 60)
    assert circle_of(ball) == pytest.approx((100, 90, 30), abs=1)
    assert circle_of(ball | disc((200, 90), 14, SIZE)) is None
    assert circle_of(cv2.fillPoly(np.zeros(ball.shape, np.uint8), [np.array(corners)], 1) > 0) is None


def test_a_cutout_holds_none_of_the_background():
    cover = cv2.GaussianBlur(disc((96, 64), 25).astype(np.float32), (0, 0), 0.8)[..., None]
    picture = (cover * (230, 200, 20) + (1 - cover) * (10, 40, 220)).astype(np.uint8)
    piece = cut_out(picture, cover[..., 0] > 0.4)
    on_black = piece.pixels[..., :3] * (piece.pixels[..., 3:] / 255)
    assert on_black[..., 2].max() < 45
    assert abs(piece.pixels[..., 3] / 255 - cover[piece.window][..., 0]).max() < 0.25


def test_a_disc_that_the_frame_cuts_is_made_whole():
    picture, [mask] = draw(DrawnScene((Thing("puck", 0.5, 0.9, 0.15),), "top", SIZE))
    assert (cut_out(picture, mask).pixels[..., 3] / 255).sum() == pytest.approx(np.pi * (0.15 * SIZE[1]) ** 2, rel=0.04)


def test_a_body_that_the_frame_cuts_is_rounded_off_in_its_own_colour():
    body = box_mask(SIZE[::-1], (0, 60, 120, 120))
    cutout = cut_out(np.where(body[..., None], (200, 60, 40), ground()).astype(np.uint8), body)
    beyond = cutout.pixels[:, : -cutout.window[1].start]
    assert (beyond[..., 3] / 255).sum() == pytest.approx(np.pi * 30 * 36 / 2, rel=0.1)
    assert np.abs(beyond[beyond[..., 3] > 0, :3] - (200, 60, 40)).max() < 12


def test_balls_are_told_from_discs_and_the_rest():
    for seed in range(30, 36):
        picture, masks = draw(stage := random_stage(seed, 5, size=(416, 240)))
        assert balls_among(picture, masks) == [thing.kind == "ball" for thing in stage.things]


@pytest.mark.parametrize("side", [False, True])
@pytest.mark.parametrize("where", [np.s_[5, 5], np.s_[:, 40], np.s_[:, :], np.s_[2:, 2:], np.s_[:9, :9]])
def test_odd_masks_are_lifted(where, side):
    picture, mask = backdrop((64, 32)), np.zeros((32, 64), bool)
    mask[where] = True
    background, [lifted] = extract_layers(picture, [mask], side)
    assert background.shape == picture.shape
    assert lifted.cutout.pixels[..., 3].any()


def afloat(ripple):
    """A float, and beneath it either its rippled reflection or, with no ripple, a second one."""
    empty = np.full((*SIZE[::-1], 3), (50, 80, 70), np.uint8)
    body, mirrored = disc((100, 70), 30, SIZE), disc((100, 131), 30, SIZE)
    share = cv2.GaussianBlur(0.7 * mirrored, (0, 0), ripple)[..., None]
    picture = np.where(body[..., None], (240, 130, 170), empty + share * np.subtract((240, 130, 170), empty))
    return picture.astype(np.uint8), empty, body, mirrored


def test_a_reflection_is_lifted_with_its_object():
    picture, empty, body, mirrored = afloat(3)
    background, [lifted] = extract_layers(picture, [body], side=False)
    assert error(background, empty, mirrored) < 0.1 * error(picture, empty, mirrored)
    assert np.median(lifted.reflection.pixels[mirrored[lifted.reflection.window]], axis=0) == pytest.approx(
        (183, 115, 140, 255), abs=5
    )


@pytest.mark.parametrize(("flipped", "gain", "goes"), [(True, 0.55, True), (False, 0.55, False), (True, 1, False)])
def test_only_a_dimmer_mirror_image_is_a_sharp_reflection(flipped, gain, goes):
    picture = np.full((*SIZE[::-1], 3), 150, np.uint8)
    body, below = (disc((160, row), 30, SIZE) for row in (60, 121))
    picture[body] = (np.clip(380 - 3.5 * np.indices(body.shape)[0], 0, 250)[..., None] * (0.8, 0.8, 1))[body]
    picture[below] = gain * picture[body][:: -1 if flipped else 1]
    assert reflection_of(picture, body)[below].mean() == pytest.approx(float(goes), abs=0.02)


def test_what_lies_below_a_cut_is_no_reflection():
    picture, _, body, _ = afloat(3)
    cut = ExcludedRegions([np.zeros_like(body)], dilate(body, 3), np.zeros_like(body))
    assert extract_layers(picture, [body], side=False, offcuts=cut)[1][0].reflection is None


def test_a_like_object_beneath_is_no_reflection():
    picture, _, body, other = afloat(0.3)
    background, [lifted] = extract_layers(picture, [body], side=False)
    assert lifted.reflection is None and error(background, picture, other & ~dilate(body, 8)) < 1


def test_a_flat_shadow_goes_with_a_drawn_mask():
    empty, car = ground(), box_mask(SIZE[::-1], (90, 60, 230, 120))
    shadow = box_mask(car.shape, (86, 120, 234, 130))
    picture = np.where(car[..., None], (240, 200, 30), empty * np.where(shadow, 0.2, 1)[..., None]).astype(np.uint8)
    drawn = ExcludedRegions([np.zeros_like(car)], dilate(car, 4), np.zeros_like(car))
    background, _ = extract_layers(picture, [car], side=False, offcuts=drawn)
    assert error(background, empty, shadow) < 0.2 * error(picture, empty, shadow)


def test_a_mark_near_an_object_stays_and_leaves_no_outline_of_it():
    empty, car = np.full((*SIZE[::-1], 3), (250, 195, 195), np.uint8), box_mask(SIZE[::-1], (90, 66, 230, 126))
    empty[mark := disc((160, 46), 3, SIZE)] = 60
    shade = sum(0.16 * cv2.GaussianBlur(np.roll(car, 3, 0).astype(np.float32), (0, 0), blur) for blur in (5, 12))
    picture = np.where(car[..., None], (150, 210, 200), empty * (1 - shade[..., None])).round().astype(np.uint8)
    background, _ = extract_layers(picture, [car], side=False)
    assert cv2.absdiff(background, empty)[100:].max() <= 4 and np.median(background[mark]) < 70


def test_what_the_frame_cuts_is_not_mirrored_beyond_it():
    neck, badge = box_mask(SIZE[::-1], (140, 60, 180, 192)), disc((160, 175), 8, SIZE)
    picture = np.where(badge[..., None], 250, np.where(neck[..., None], 40, ground())).astype(np.uint8)
    _, piece = taken_out(picture, neck, np.array([160 + 192j]), door=False, plate=None)
    beyond = piece.pixels[SIZE[1] - piece.window[0].start :, 160 - piece.window[1].start]
    assert len(beyond) > 20 and (beyond == (40, 40, 40, 255)).all()


def test_a_halo_leaves_no_outline_around_the_hole():
    empty = np.full((480, 832, 3), 120, np.uint8)
    ball = disc((400, 240), 50, (832, 480))
    halo = 60 * cv2.GaussianBlur(ball * 1.0, (0, 0), 4)[..., None]
    picture = np.where(ball[..., None], 250, empty + halo).round().astype(np.uint8)
    assert picture[~dilate(ball, 4)].max() > 127
    assert cv2.absdiff(extract_layers(picture, [ball], side=False)[0], empty).max() <= 3


def test_the_corner_of_a_shelf_stays_when_a_shadow_beside_it_is_removed():
    empty = np.full((*SIZE[::-1], 3), 70, np.uint8)
    empty[130:, 118:] = 235
    ball = disc((160, 90), 40, SIZE)
    shade = 0.25 * cv2.GaussianBlur(ball.astype(np.float32), (0, 0), 10)
    picture = np.where(ball[..., None], (230, 90, 150), empty * (1 - shade[..., None])).astype(np.uint8)
    corner = box_mask(ball.shape, (108, 122, 128, 140))
    assert cv2.absdiff(extract_layers(picture, [ball], side=True)[0], empty)[corner].max() < 30
