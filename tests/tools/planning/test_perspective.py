"""Arrows into depth, on drawn pictures: the horizon, the size, throws, and what passes behind what."""

import cv2
import numpy as np
import pytest
from staged import keyed, planned, workspace

from phyrpr.tools.checks.plan.verdict import measure_plan
from phyrpr.tools.infer.view import KEPT, goes_into_depth, horizon_of
from phyrpr.tools.motion.tracks import SCALE, Y
from phyrpr.tools.registry import call_tool
from phyrpr.tools.render.compositor import render_frames
from phyrpr.tools.render.summary import summary_of
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.vision.ground import ROWS, scores_from_lines, scores_from_sizes
from phyrpr.tools.vision.segmentation.detector import Detection
from phyrpr.tools.workspace.accessors import add_masks, set_arrows
from phyrpr.tools.workspace.artifacts import ObstacleSurvey, PlanVersion
from phyrpr.tools.workspace.verdict import failures

SIZE = WIDTH, HEIGHT = 240, 160
HORIZON = 0.25
WALKER, BALL, BIRD = (50, 100, 62, 140), (52, 124, 68, 140), (52, 14, 68, 22)
RED = (200, 30, 30)


@pytest.fixture(autouse=True)
def detections(monkeypatch):
    """What the detector is to find. It knows nothing of drawings."""
    found = []
    monkeypatch.setattr("phyrpr.tools.infer.selection.detect", lambda picture: found)
    return found


def ground(horizon=HORIZON, lines=True):
    picture = np.random.default_rng(0).normal(150, 3, (HEIGHT, WIDTH, 3)).astype(np.uint8)
    for foot in range(-200, 500, 110) if lines else ():
        cv2.line(picture, (foot, HEIGHT), (130, round(horizon * HEIGHT)), (90, 90, 90), 1, cv2.LINE_AA)
    return picture


def painted(picture, box, colour=RED):
    mask, (left, top, right, bottom) = np.zeros((HEIGHT, WIDTH), np.uint8), box
    if box == BALL:
        cv2.circle(mask, ((left + right) // 2, (top + bottom) // 2), (right - left) // 2, 1, cv2.FILLED)
    else:
        mask[top:bottom, left:right] = 1
    picture[mask > 0] = colour
    return mask > 0


def scene(folder, box=WALKER, lines=True, **options):
    picture = ground(lines=lines)
    return workspace(folder, picture, {"a": (mask := painted(picture, box))}, "ground", **options), {"a": mask}


def passes(ws):
    return not failures(measure_plan(ws, ws.latest(PlanVersion)))


@pytest.mark.parametrize("horizon", [-0.8, -0.1, 0.25, 0.5])
def test_lines_meet_on_the_horizon(horizon):
    scores = scores_from_lines(ground(horizon))
    assert ROWS[scores.argmax()] == pytest.approx(horizon, abs=0.03) and scores.max() > 5


def test_parallel_lines_and_bare_ground_show_no_horizon():
    striped = ground(lines=False)
    for left in range(-100, WIDTH, 40):
        cv2.line(striped, (left, HEIGHT), (left + 100, 0), (90, 90, 90), 1, cv2.LINE_AA)
    assert scores_from_lines(striped).max() < 1 and scores_from_lines(ground(lines=False)).max() < 1


def test_like_things_at_several_depths_give_the_horizon_though_one_is_a_child():
    feet = np.array([0.4, 0.5, 0.7, 0.9, 0.8])
    scores = scores_from_sizes(list(zip(feet, (feet - 0.2) * (0.5, 0.52, 0.49, 0.5, 0.25), strict=True)), 0.12)
    assert ROWS[scores.argmax()] == pytest.approx(0.2, abs=0.03) and scores.max() > 3
    assert scores_from_sizes([(foot, 0.2) for foot in feet], 0.12).max() <= 0


@pytest.mark.parametrize("tail", [(0.23, 0.75), (0.23, 0.87)])
def test_a_walker_shrinks_as_the_lines_say_and_the_tails_point_reaches_the_head(tmp_path, tail):
    ws, _ = scene(tmp_path)
    start, middle, end = keyed(ws, "a", [tail, (0.5, 0.5)], at=[0, 5]).at([0, 2.5, 5])["a"]
    assert end[SCALE] == pytest.approx((0.5 - HORIZON) / (tail[1] - HORIZON), rel=0.05)
    assert end[:2] + (tail - start[:2]) * end[SCALE] == pytest.approx((0.5, 0.5), abs=1e-3)
    assert 1 / middle[SCALE] == pytest.approx((1 + 1 / end[SCALE]) / 2, rel=1e-3) and passes(ws)


def test_the_users_word_outranks_the_directors_and_the_pictures(tmp_path):
    ws, way = scene(tmp_path)[0], [(0.233, 0.75), (0.5, 0.5)]
    call_tool(ws, "set_scene", {"horizon": -250})
    assert keyed(ws, "a", way).at(5)["a"][0, SCALE] == pytest.approx(0.75, abs=0.005)
    ws.options = ws.options.model_copy(update={"horizon": 0.0})
    assert keyed(ws, "a", way).at(5)["a"][0, SCALE] == pytest.approx(2 / 3, abs=0.005)
    assert keyed(ws, "a", way, scale=1.2).at(5)["a"][0, SCALE] == pytest.approx(1.2, abs=0.001) and passes(ws)
    milestones = [{"t": 2, "y": 500}, {"t": 4, "y": 400, "scale": 0.4}]
    sizes = planned(ws, {"object": "a", "milestones": milestones}).at([2, 4])["a"][:, SCALE]
    assert sizes == pytest.approx([2 / 3, 0.4], abs=0.005)


def test_with_no_evidence_the_size_is_kept_and_that_is_said(tmp_path):
    (ws, masks), notes, way = scene(tmp_path, lines=False), [], [(0.23, 0.75), (0.5, 0.4)]
    ws.services.note = notes.append
    assert not goes_into_depth(ws, {"a": Arrow(points=way)}, masks)
    assert keyed(ws, "a", way).at(5)["a"][0, SCALE] == pytest.approx(1, abs=1e-4) and notes == [KEPT] and passes(ws)
    assert keyed(ws, "a", way, motion="bounce", scale=0.6).at(5)["a"][0, SCALE] == pytest.approx(0.6) and passes(ws)


def test_ground_that_blurs_with_distance_is_evidence_too(tmp_path):
    sharp = np.random.default_rng(0).normal(120, 25, (HEIGHT, WIDTH, 1)).clip(0, 255).repeat(3, axis=2)
    share = np.linspace(-0.5, 1, HEIGHT).clip(0, 1)[:, None, None]
    picture = (share * sharp + (1 - share) * cv2.GaussianBlur(sharp, (0, 0), 3)).astype(np.uint8)
    ws = workspace(tmp_path, picture, {"a": painted(picture, BALL)}, "ground")
    assert keyed(ws, "a", [(0.25, 0.825), (0.6, 0.2)], motion="roll").at(5)["a"][0, SCALE] < 0.6


@pytest.mark.parametrize(
    ("box", "points"),
    [
        (BIRD, [(0.25, 0.11), (0.6, 0.03)]),
        (BALL, [(0.25, 0.825), (0.3, 0.1)]),
        (WALKER, [(0.23, 0.75), (0.23, 0.5), (0.23, 0.75)]),
        (WALKER, [(0.23, 0.75), (0.4, 0.5), (0.6, 0.73)]),
    ],
)
def test_a_bird_a_balloon_and_a_jump_do_not_go_into_depth(tmp_path, box, points):
    ws, masks = scene(tmp_path, box)
    ws.options = ws.options.model_copy(update={"view": None})
    assert not goes_into_depth(ws, {"a": Arrow(points=points)}, masks)
    rows = keyed(ws, "a", points).at(np.linspace(0, 5, 21))["a"]
    assert rows[:, SCALE] == pytest.approx(1) and np.ptp(rows[:, Y]) > 0.07 and passes(ws)


@pytest.mark.parametrize("wall", [False, True])
def test_a_steep_arrow_goes_into_depth_only_over_ground_that_runs_on(tmp_path, wall):
    picture = ground(-0.3)
    picture[: 110 * wall] = (230, 200, 120)
    for box, way in [(WALKER, [(0.23, 0.75), (0.25, 0.3)]), ((100, 70, 116, 90), [(0.45, 0.5), (0.46, 0.2)])]:
        masks = {"a": painted(shown := picture.copy(), box)}
        ws = workspace(tmp_path / str(box), shown, masks, "ground")
        ws.options = ws.options.model_copy(update={"view": None})
        assert horizon_of(ws, {}, {}) == pytest.approx(-0.3, abs=0.1)
        assert goes_into_depth(ws, {"a": Arrow(points=way)}, masks) != wall


def test_an_arrow_to_an_estimated_horizon_does_not_shrink_a_thing_to_nothing(tmp_path):
    end = keyed(scene(tmp_path)[0], "a", [(0.233, 0.68), (0.5, HORIZON)]).at(5)["a"][0]
    assert end[SCALE] == pytest.approx(0.2, abs=0.01)


def test_people_at_several_depths_are_evidence_and_a_bird_over_the_ground_is_not_on_it(tmp_path, detections):
    detections += [Detection("person", 0.9, (200, foot - 0.4 * (foot - 40), 210, foot)) for foot in (60, 80, 110, 150)]
    ws, masks = scene(tmp_path, lines=False)
    arrows = {"a": Arrow(points=[(0.23, 0.75), (0.7, 0.5)])}
    assert horizon_of(ws, {}, {}) == pytest.approx(HORIZON, abs=0.02) and goes_into_depth(ws, arrows, masks)
    assert not goes_into_depth(ws, arrows, masks, "side")
    detections.append(Detection("dog", 0.9, WALKER))
    assert goes_into_depth(scene(tmp_path / "dog", lines=False)[0], arrows, masks, "side")
    detections[-1] = Detection("bird", 0.9, WALKER)
    assert not goes_into_depth(scene(tmp_path / "bird", lines=False)[0], arrows, masks)


@pytest.mark.parametrize(("y", "scale", "is_told"), [(0.4, None, True), (0.65, None, False), (0.4, 0.3, False)])
def test_a_large_change_of_size_that_nobody_gave_is_told(tmp_path, y, scale, is_told):
    ws, _ = scene(tmp_path, horizon=HORIZON * HEIGHT)
    keyed(ws, "a", [(0.23, 0.75), (0.5, y)], scale=scale)
    assert summary_of(ws) == ["Arrow 1 goes into depth, to 0.3 times the size; add scale= to choose that."] * is_told


def test_snow_does_not_keep_a_walker_from_going_into_depth(tmp_path, detections):
    detections.append(Detection("person", 0.9, WALKER))
    ws, _ = scene(tmp_path)
    ws.options = ws.options.model_copy(update={"view": None})
    snow = Arrow(points=[(0.5, 0.1), (0.5, 0.4)], motion="particles", like="snow")
    set_arrows(ws, [Arrow(points=[(0.23, 0.75), (0.5, 0.5)]), snow])
    call_tool(ws, "write_storyboard", {"states": [{"t": 0, "description": "A street."}], "objects": ["a"]})
    solution = planned(ws, {"object": "a", "arrow": 1}, {"object": "snow", "arrow": 2})
    assert solution.at(5)["a"][0, SCALE] == pytest.approx(0.5, abs=0.05) and passes(ws)


def test_rain_does_not_put_a_walker_who_recedes_by_scale_in_the_air(tmp_path):
    ws, _ = scene(tmp_path, lines=False)
    ws.options = ws.options.model_copy(update={"view": None})
    rain = Arrow(points=[(0.5, 0.1), (0.5, 0.4)], motion="particles", like="rain")
    set_arrows(ws, [Arrow(points=[(0.23, 0.75), (0.3, 0.6)], scale=0.6), rain])
    call_tool(ws, "write_storyboard", {"states": [{"t": 0, "description": "A path."}], "objects": ["a"]})
    assert planned(ws, {"object": "a", "arrow": 1}, {"object": "rain", "arrow": 2}).plan.scene.view == "top"


def test_a_walker_passes_another_first_behind_and_then_in_front_unless_told_to_strike(tmp_path, detections):
    picture, far, near = ground(), (114, 60, 122, 80), (111, 70, 125, 115)
    detections += [Detection("person", 0.9, far), Detection("person", 0.9, near)]
    ws = workspace(
        tmp_path, picture, {"a": painted(picture, far), "b": painted(picture, near, (30, 30, 200))}, "ground"
    )
    way = [(118 / WIDTH, 70 / HEIGHT), (118 / WIDTH, 115 / HEIGHT)]
    solution = keyed(ws, "a", way, at=[0, 4])
    early, late = (frame for frame, _ in render_frames(solution, ws.root, SIZE, np.array([2.0, 4.0])))
    assert solution.plan.names == ["a"] and early[85, 118, 2] > 150 and late[105, 118, 0] > 150 and passes(ws)
    assert keyed(ws, "a", way, hit=True).moves("b")


def test_a_throw_lands_on_the_ground_or_reaches_a_far_hoop_and_falls(tmp_path):
    ws, times = scene(tmp_path, BALL, horizon=HORIZON * HEIGHT)[0], np.linspace(0, 5, 101)
    for points in [[(0.25, 0.825), (0.6, 0.5)], [(0.25, 0.825), (0.5, 0.3), (0.6, 0.5)]]:
        rows = keyed(ws, "a", points, motion="ballistic").at(times)["a"]
        assert rows[-1, SCALE] == pytest.approx(0.25 / 0.575, abs=0.02) and 0 < rows[:, Y].min() < 0.45 and passes(ws)
    solution = keyed(ws, "a", [(0.25, 0.825), (0.55, 0.2)], motion="ballistic", scale=0.5)
    arrives = solution.plan.layer("a").free_from
    assert solution.at(arrives)["a"][0, :3] == pytest.approx((0.55, 0.2, 0.5), abs=0.01) and passes(ws)
    rows, floor = solution.at(times)["a"], solution.ground(times)["a"]
    heights = (floor - rows[:, Y]) / rows[:, SCALE] - 0.05
    landed = np.flatnonzero((times > arrives) & (heights < 0.05))[0]
    assert heights[times <= arrives][-1] > 0.4 and heights.min() > -0.01 and heights[landed:].max() > 0.08


def test_a_ball_rolled_at_another_strikes_it_on_the_ground(tmp_path):
    picture, far = ground(), np.zeros((HEIGHT, WIDTH), np.uint8)
    masks = {"a": painted(picture, BALL), "b": cv2.circle(far, (100, 86), 4, 1, cv2.FILLED) > 0}
    ws = workspace(tmp_path, picture, masks, "ground", horizon=HORIZON * HEIGHT)
    solution = keyed(ws, "a", [(0.25, 0.825), (0.42, 0.54)])
    assert solution.contacts[0].other and solution.at(5)["b"][0, SCALE] < 0.9 and passes(ws)
    assert keyed(ws, "a", [(0.25, 0.825), (0.8, 0.825)]).plan.names == ["a"]


@pytest.mark.parametrize(("foot", "hides"), [(155, True), (125, False)])
@pytest.mark.parametrize("view", ["ground", "side"])
def test_a_mover_passes_behind_a_nearer_post_and_before_a_further_one(tmp_path, view, foot, hides):
    picture = ground()
    masks = {"a": painted(picture, WALKER), "post": painted(picture, (116, 60, 124, foot), (30, 30, 200))}
    ws = workspace(tmp_path, picture, {"a": masks["a"]}, view)
    ws.add(add_masks(ws, 0, masks).model_copy(update={"survey": ObstacleSurvey(passed={"post": "a"})}))
    solution = keyed(ws, "a", [(56 / WIDTH, 0.75), (184 / WIDTH, 0.75)], at=[0, 4])
    frame, mask = next(render_frames(solution, ws.root, SIZE, np.array([2.0])))
    assert solution.plan.names == ["a"] and (frame[110, 120, 2] > 150) == hides and bool(mask[110, 120]) != hides
