"""What a director gets through the tools: the paper's four cases, and the other objects that are not rigid."""

from dataclasses import replace

import acts
import cv2
import numpy as np
import pytest
from drawn import frames_of, moves, photo_of, solution_of
from staged import following, workspace

from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing, draw, random_stage, standing
from phyrpr.tools.errors import InputError
from phyrpr.tools.registry import call_tool
from phyrpr.tools.render.video import read_video
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.vision.images import read_image
from phyrpr.tools.vision.masks import dilate
from phyrpr.tools.workspace.accessors import set_arrows
from phyrpr.tools.workspace.artifacts import PlanVersion

SIZE = WIDTH, HEIGHT = 320, 192


def box(mask):
    return cv2.boundingRect((mask > 0).astype(np.uint8))


def test_a_volleyball_inflates_falls_squashes_and_rebounds(tmp_path):
    ws = acts.planned(acts.volleyball(SIZE), tmp_path)
    landing, diameter = solution_of(ws).contacts[0].t, 0.24 * HEIGHT
    flat, half, full, squashed, risen = (box(mask) for _, mask in frames_of(ws, 0, 0.75, 1.45, landing, landing + 0.4))
    assert [flat[3], half[3], full[3]] == pytest.approx(diameter * np.array([0.4, 0.7, 1]), abs=3)
    assert squashed[2] > 1.3 * squashed[3]
    assert squashed[1] + squashed[3] == pytest.approx(FLOOR * HEIGHT, abs=2)
    assert risen[1] + risen[3] < FLOOR * HEIGHT - diameter / 2
    assert risen[2] == pytest.approx(risen[3], abs=3)


def test_oil_poured_on_milk_stays_on_top(tmp_path):
    act = acts.oil_on_milk(SIZE)
    ws, (before, after) = acts.planned(act, tmp_path), act.stills
    frames = frames_of(ws, 0, 1, 2, 3, 4.5)
    milk, beside_stream = ~dilate(~before.masks["milk"], 2), WIDTH // 2 + 12
    assert np.array_equal(frames[0][0], photo_of(ws))
    assert all(np.array_equal(picture[milk], frames[0][0][milk]) for picture, _ in frames)
    depths = [np.count_nonzero(mask[:, beside_stream]) for _, mask in frames]
    assert depths[0] == 0 and min(np.diff(depths)) > 4
    assert [mask[:40].any() for _, mask in frames] == [False, True, True, True, False]
    assert cv2.absdiff(frames[-1][0], after.picture)[after.masks["oil"]].mean() < 4


def test_a_liquid_that_drains_uncovers_the_glass(tmp_path):
    stills = [acts.glass(SIZE, 0, 0.8, 0), acts.glass(SIZE, 4, 0.3, 0)]
    motions, empty = [{"object": "milk", "look": {"liquid": "still"}}], acts.glass(SIZE, 0, 0, 0).picture
    [(picture, _)] = frames_of(acts.planned(acts.Act("side", stills, motions, empty=empty), tmp_path), 4)
    assert cv2.absdiff(picture, stills[1].picture)[stills[0].masks["milk"]].mean() < 6


def test_an_object_follows_a_described_path_behind_a_fixed_thing(tmp_path):
    act = acts.described_path(SIZE)
    ws, bottle = acts.planned(act, tmp_path), ~dilate(~act.stills[0].masks["bottle"], 2)
    milestones = act.motions[0]["milestones"]
    for milestone, (picture, mask) in zip(milestones, frames_of(ws, *(m["t"] for m in milestones)), strict=True):
        assert cv2.absdiff(picture, photo_of(ws))[bottle].max() <= 1
        if milestone["x"] != 500:
            middle = np.argwhere(mask).mean(0)[::-1] + 0.5
            assert middle == pytest.approx(np.multiply((milestone["x"], milestone["y"]), SIZE) / 1000, abs=1)


def test_billiard_balls_each_follow_their_arrow(tmp_path):
    arrows = [[(0.15, 0.2), (0.6, 0.15)], [(0.85, 0.5), (0.3, 0.5)], [(0.3, 0.85), (0.8, 0.8)]]
    things = tuple(Thing("ball", *tail, 0.08, colour) for (tail, _), colour in zip(arrows, COLOURS, strict=False))
    names = ["red", "blue", "yellow"]
    motions = [{"object": name, "arrow": number} for number, name in enumerate(names, 1)]
    ws = acts.staged(acts.Act("top", [acts.still_of(DrawnScene(things, "top", SIZE, 1), names)], motions), tmp_path)
    set_arrows(ws, [Arrow(points=points) for points in arrows])
    call_tool(ws, "fit_primitive", {"motions": motions})
    draft = call_tool(ws, "render_coarse", {}).artifact
    *_, (_, last) = read_video(ws.path(draft.video))
    for (_, (x, y)), colour in zip(arrows, COLOURS, strict=False):
        seen = np.median(last[round(y * HEIGHT) - 10 :, round(x * WIDTH) - 10 :][:20, :20], axis=(0, 1))
        assert seen @ colour / np.linalg.norm(seen) / np.linalg.norm(colour) > 0.97
    assert all(layer.ball and not layer.squash for layer in solution_of(ws).plan.layers)


def test_a_block_melts_while_night_falls_and_a_ball_appears(tmp_path):
    act = acts.melting(SIZE)
    ws, night = acts.planned(act, tmp_path), act.stills[1]
    (first, start), (dusk, middle), (last, end) = frames_of(ws, 0, 2, 4)
    assert cv2.absdiff(first, photo_of(ws)).max() <= 2
    assert np.array(box(middle)) == pytest.approx(np.add(box(start), box(night.masks["block"])) / 2, abs=2)
    assert dusk[:60].mean() == pytest.approx((first[:60].mean() + last[:60].mean()) / 2, abs=1)
    assert end[night.masks["ball"]].mean() > 0.95 and not middle[night.masks["ball"]].any()
    assert cv2.absdiff(last, night.picture).mean() < 2
    assert cv2.absdiff(last, night.picture)[round(FLOOR * HEIGHT) + 12 :].max() < 8, "the shadow has left its foot"


def test_an_object_must_be_taken_out_of_a_later_background(tmp_path):
    act = acts.melting(SIZE)
    night = replace(act.stills[1], masks={"ball": act.stills[1].masks["ball"]})
    with pytest.raises(InputError, match="block must be taken out"):
        acts.planned(replace(act, stills=[act.stills[0], night], motions=[moves("block", 500, 720)]), tmp_path)


def test_a_camera_moves_over_a_scene_with_no_objects(tmp_path):
    act = acts.Act("top", [acts.still_of(DrawnScene((Thing("block", 0.6, 0.45, 0.1),), "top", SIZE), [])], [])
    [(picture, _)] = frames_of(acts.planned(acts.filmed(act), tmp_path), 5)
    left, top, width, height = box(picture[..., 0].astype(int) - picture[..., 1] > 100)
    assert (left + width / 2, top + height / 2, width) == pytest.approx((WIDTH / 2, HEIGHT / 2, 0.3 * HEIGHT), abs=2)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_first_frame_is_the_photo_and_what_stays_does_not_change(tmp_path, seed):
    stage = random_stage(seed, 3, size=SIZE)
    still, mover = acts.still_of(stage, ["mover", "stayer", "unplanned"]), stage.things[0]
    stays = {"object": "stayer", "milestones": [{"t": 4, "state": 0}]}
    act = acts.Act(stage.view, [still], [moves("mover", 1000 * mover.x, -300), stays, {"object": "unplanned"}])
    ws = acts.staged(act, tmp_path)
    call_tool(ws, "fit_primitive", {"motions": act.motions[:2]})
    (first, _), (second, _), (last, _) = frames_of(ws, 0, 1 / 500, 5)
    assert cv2.absdiff(first, photo_of(ws)).max() <= 2
    assert cv2.absdiff(first, second).mean() < 0.05
    assert cv2.absdiff(last, photo_of(ws))[dilate(still.masks["stayer"] | still.masks["unplanned"], 2)].max() <= 2


def test_a_shadow_stays_on_the_floor_and_tightens_as_the_ball_lands(tmp_path):
    stage = DrawnScene((Thing("ball", 0.2, 0.2, 0.08),), "side", SIZE)
    motion = {"object": "ball", "primitives": ["bounce"], "milestones": [{"t": 1, "x": 600, "y": 780}]}
    ws = acts.planned(acts.Act("side", [acts.still_of(stage, ["ball"])], [motion]), tmp_path)
    empty = read_image(ws.path(solution_of(ws).plan.backgrounds[0].image)).mean(-1)
    landing = solution_of(ws).contacts[0].t
    spreads, depths = [], []
    for picture, mask in frames_of(ws, 0.45 * landing, 0.9 * landing):
        lost = (1 - picture.mean(-1) / empty)[round(FLOOR * HEIGHT)]
        left, _, width, _ = box(mask)
        assert np.flatnonzero(lost > lost.max() / 2).mean() == pytest.approx(left + width / 2, abs=3)
        spreads.append(np.count_nonzero(lost > lost.max() / 2))
        depths.append(lost.max())
    assert spreads[1] < 0.85 * spreads[0] and depths[1] > 1.5 * depths[0]


def test_a_rolling_ball_keeps_its_brightness_and_its_shadow(tmp_path):
    stage = DrawnScene((Thing("ball", 0.2, 0.5, 0.1, COLOURS[2]),), "top", SIZE, seed=1)
    ws = acts.planned(acts.Act("top", [acts.still_of(stage, ["ball"])], [moves("ball", 800, 500)]), tmp_path)
    empty, frames = draw(replace(stage, things=()))[0], frames_of(ws, *np.linspace(0, 4, 12))
    bright = np.array([np.median(picture[..., 0][mask > 0]) for picture, mask in frames])
    shade = np.array([(1 - picture / empty)[dilate(mask, 6) & ~dilate(mask, 1)].mean() for picture, mask in frames])
    assert bright.min() > 0.85 * bright[0] and shade.min() > 0.5 * shade[0]


def test_a_block_knocked_off_a_stack_has_a_shadow_beside_it(tmp_path):
    base = standing("block", 0.3, 0.09)
    stage = DrawnScene((base, replace(base, y=base.y - 0.18, colour=COLOURS[1])), "side", SIZE, seed=12)
    act = acts.Act("side", [acts.still_of(stage, ["base", "top"])], [moves("top", 700, 1000 * base.y)])
    [(picture, mask)], empty = frames_of(acts.planned(act, tmp_path), 4), draw(replace(stage, things=()))[0]
    left, top, width, height = box(mask)
    assert (1 - picture / empty)[top + height, [left - 4, left + width + 3]].min() > 0.1


def hung(tmp_path, top, motion, head):
    picture, [mask] = draw(DrawnScene((Thing("ball", 0.3, 0.5, 0.07),), "side", SIZE, seed=12))
    if top:
        picture = np.where(mask[..., None], picture, cv2.line(picture.copy(), (96, 96), top, (20, 20, 20), 2))
    ws = workspace(tmp_path, picture, {"bob": mask}, "side")
    return ws, following(ws, "bob", (0.3, 0.5), head, motion=motion)


@pytest.mark.parametrize(
    ("top", "motion", "head"),
    [((150, 20), "pendulum", (0.6375, 0.5)), ((150, -50), "pendulum", (0.6375, 0.5)), ((96, 10), "spring", (0.3, 0.7))],
)
def test_a_string_leaves_the_background_and_follows_its_bob(tmp_path, top, motion, head):
    ws, solution = hung(tmp_path, top, motion, head)
    (first, _), *later = frames_of(ws, 0, 0.5, 1)
    assert cv2.absdiff(first, photo_of(ws)).max() <= 2
    for (picture, mask), row in zip(later, solution.at([0.5, 1])["bob"], strict=True):
        centre, free = tuple((row[:2] * SIZE).astype(int).tolist()), ~dilate(mask, 2)
        line, dark = (cv2.line(np.zeros_like(mask), centre, top, 1) > 0) & free, (picture.max(-1) < 90) & free
        assert dilate(dark, 3)[line].all() and dilate(line, 5)[dark].all()


def test_a_bob_with_no_string_gets_none_and_its_shadow_follows_on_the_floor(tmp_path):
    ws, solution = hung(tmp_path, None, "pendulum", (0.7, 0.5))
    assert solution.plan.layers[0].tether is None
    [(picture, _)], empty = frames_of(ws, 1), read_image(ws.path(solution.plan.backgrounds[0].image))
    assert cv2.subtract(empty, picture)[round(FLOOR * HEIGHT)].mean(-1).argmax() == pytest.approx(0.7 * WIDTH, abs=8)


@pytest.mark.parametrize(("behind", "message"), [("wall", "Segment that"), ("puck", "in a circle")])
def test_a_wrong_occluder_is_named(tmp_path, behind, message):
    act = replace(acts.described_path(SIZE), motions=[moves("puck", 800, 800, look={"behind": [behind]})])
    with pytest.raises(InputError, match=message):
        acts.planned(act, tmp_path)


@pytest.mark.parametrize("said", [None, True, False])
def test_a_shadow_and_a_sphere_are_guessed_with_a_reason_unless_they_are_declared(tmp_path, said):
    picture, (ball,) = draw(DrawnScene((Thing("ball", 0.3, 0.2, 0.08),), "side", SIZE))
    picture[~ball] = 150, 190, 240
    ws = workspace(tmp_path, picture, {"ball": ball}, "side")
    (layer,) = following(ws, "ball", (0.3, 0.2), (0.7, 0.2), look={"shadow": said, "ball": said}).plan.layers
    guesses = {one.field: one.value for one in ws.need(PlanVersion).inferences}
    assert (bool(layer.shadow), layer.ball) == ((False, True) if said is None else (said, said))
    assert guesses == ({"shape of ball": "a sphere", "shadow of ball": "at most the photo's"} if said is None else {})
