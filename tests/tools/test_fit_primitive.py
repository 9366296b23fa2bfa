"""The `fit_primitive` and `set_scene` tools, and what arrows mean."""

import cv2
import numpy as np
import pytest
from staged import following, planned, staged, workspace

from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing, draw, random_stage, standing
from phyrpr.tools.checks.plan.arrows import check_arrow
from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import PRIMITIVES, solve
from phyrpr.tools.motion.plan import Fixed, State
from phyrpr.tools.planning.compile import compile_plan
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.spec.motions import Keyframed
from phyrpr.tools.spec.scene import ObjectSpec, SceneSpec
from phyrpr.tools.vision.ground import ledge_in
from phyrpr.tools.workspace.accessors import (
    add_keyframe,
    add_masks,
    add_plan,
    arrows_of,
    masks_of,
    object_at_tail,
    plan_of,
    set_arrows,
)
from phyrpr.tools.workspace.artifacts import Masks, PlanVersion

SIZE = (240, 160)
TIMES = np.linspace(0, 5, 201)
TWO_PUCKS = DrawnScene((Thing("puck", 0.2, 0.5, 0.08), Thing("puck", 0.55, 0.52, 0.08, COLOURS[1])), "top", SIZE)


def verdict(ws, solution, number=1):
    arrow = arrows_of(ws)[number - 1]
    return check_arrow(number, arrow, solution, object_at_tail(masks_of(ws, ws.current(Masks)), arrow))


def travel(solution, name):
    start, end = solution.at([0, 5])[name]
    return end - start


@pytest.fixture
def pucks(tmp_path):
    return staged(tmp_path, TWO_PUCKS)


def test_every_motion_takes_the_tails_point_to_the_head(tmp_path):
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.2, 0.4, 0.08),), "side", SIZE))
    for motion in [None, *(name for name in PRIMITIVES if name != "hold")]:
        for head in [(0.8, 0.42), (0.7, 0.8), (0.6, 0.2)]:
            solution = following(ws, "a", (0.21, 0.42), head, motion=motion)
            expected = np.subtract(head, (0.21, 0.42))
            assert travel(solution, "a")[:2] == pytest.approx(expected, abs=1e-3), motion
            assert verdict(ws, solution).status == "passed" and solution.bends["a"].share < 0.05, motion


def test_a_bent_arrow_is_followed_smoothly_and_a_shortcut_fails(pucks):
    solution = following(pucks, "a", (0.2, 0.5), (0.4, 0.12), (0.85, 0.2))
    steps = np.diff(solution.at(TIMES)["a"][:, :2], axis=0)
    assert verdict(pucks, solution).status == "passed" and list(solution.tracks) == ["a"]
    assert np.abs(np.diff(steps, axis=0)).max() < 0.1 * np.abs(steps).max()
    shortcut = planned(pucks, {"object": "a", "milestones": [{"t": 4, "x": 850, "y": 200}]})
    assert "bend at (400, 120)" in verdict(pucks, shortcut).detail


def test_a_car_just_drives(tmp_path):
    car = standing("car", 0.25, 0.2)
    solution = following(staged(tmp_path, DrawnScene((car,), "side", SIZE)), "a", (car.x, car.y), (0.8, car.y + 0.02))
    assert travel(solution, "a") == pytest.approx((0.55, 0.02, 0, 0, 0), abs=1e-3) and not solution.contacts
    assert solution.ground([0, 5])["a"] == pytest.approx([FLOOR, FLOOR + 0.02], abs=0.01)


def test_an_arrow_through_another_object_is_a_strike_harder_when_longer(pucks):
    soft, hard = (following(pucks, "a", (0.2, 0.5), (x, 0.5)) for x in (0.5, 0.9))
    assert 0 < soft.contacts[0].speed < 0.7 * hard.contacts[0].speed
    steps = np.abs(np.diff(hard.at(TIMES)["b"][:, 0]))
    assert 3 < TIMES[1:][steps > 0].max() < 5 and verdict(pucks, hard).status == "passed"
    wrong = planned(pucks, {"object": "a", "push": {"vx": -600, "vy": 0}}, {"object": "b", "stays": "loose"})
    assert wrong.contacts[-1] and verdict(pucks, wrong).status == "failed"


def test_a_thing_that_already_touches_another_strikes_it(tmp_path):
    ws = staged(tmp_path, TWO_PUCKS.moved(1, x=0.305, y=0.5))
    solution = following(ws, "a", (0.2, 0.5), (0.6, 0.5))
    assert solution.contacts[0].speed > 1 and verdict(ws, solution).status == "passed"


def test_dominoes_fall_in_order(tmp_path):
    row = tuple(standing("domino", 0.15 + 0.12 * n, 0.14, COLOURS[n]) for n in range(5))
    ws = staged(tmp_path, DrawnScene(row, "side", SIZE))
    solution = following(ws, "a", (0.15, 0.7), (0.3, 0.7))
    turns = [solution.at(TIMES)[name][:, 3] for name in "abcde"]
    assert min(turn[-1] for turn in turns) > 60 and (np.diff([(turn > 20).argmax() for turn in turns]) > 0).all()
    assert verdict(ws, solution).status == "passed"


def test_a_long_row_of_dominoes_falls_within_the_clip(tmp_path):
    row = tuple(standing("domino", 0.03 + 0.04 * n, 0.16) for n in range(24))
    solution = following(staged(tmp_path, DrawnScene(row, "side", (640, 128))), "a", (0.03, 0.7), (0.06, 0.7))
    assert travel(solution, "x")[3] > 80 and solution.plan.scene.gravity > 2


def test_a_tower_falls_when_a_ball_is_thrown_at_it(tmp_path):
    tower = [standing("block", 0.6, 0.07, COLOURS[n], FLOOR - 0.14 * n) for n in range(4)]
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.15, 0.45, 0.08), *tower), "side", SIZE))
    solution = following(ws, "a", (0.15, 0.45), (0.6, 0.55), motion="ballistic")
    assert travel(solution, "e")[1] > 0.2 and solution.at(5)["a"][0, 1] == pytest.approx(FLOOR - 0.08, abs=0.03)
    assert verdict(ws, solution).status == "passed"


@pytest.mark.parametrize("end", [0.6, 0.96])
def test_a_thing_pushed_past_the_end_of_its_shelf_falls_to_the_floor_in_view(tmp_path, end):
    picture, (mask,) = draw(DrawnScene((standing("block", 0.3, 0.06, on=0.35),), "side", SIZE))
    cv2.rectangle(picture, (20, 56), (round(end * SIZE[0]), 66), (90, 50, 30), cv2.FILLED)
    ws = workspace(tmp_path, picture, {"a": mask}, "side")
    assert travel(following(ws, "a", (0.3, 0.3), (0.5, 0.3)), "a")[:2] == pytest.approx((0.2, 0), abs=1e-3)
    solution = following(ws, "a", (0.3, 0.3), (end + 0.03, 0.3))
    x, y = solution.at(TIMES)["a"][:, :2].T
    assert 0.75 < y[-1] < 0.9 and end - 0.01 < x[(y > 0.7).argmax()] < 1 and verdict(ws, solution).status == "passed"


def test_a_floor_has_no_end():
    for seed in range(12):
        picture, masks = draw(random_stage(seed, 3, "side", SIZE))
        for rows, columns in map(np.nonzero, masks):
            box = columns.min() / SIZE[0], columns.max() / SIZE[0], (rows.max() + 1) / SIZE[1]
            assert ledge_in(picture, *box) == (None, None, None)


def test_a_director_sets_masses_and_aims(pucks):
    call_tool(pucks, "set_scene", {"materials": [{"object": "b", "mass": 50}], "slowing": 0.01})
    solution = planned(pucks, {"object": "a", "push": {"vx": 200, "vy": 0}}, {"object": "b", "stays": "loose"})
    assert 0 < travel(solution, "b")[0] < 0.02
    solution = planned(pucks, {"object": "a", "aim": {"x": 850, "y": 520, "t": 2}})
    assert solution.at(2)["a"][0, :2] == pytest.approx((0.85, 0.52), abs=0.003) and not travel(solution, "b").any()


def test_an_object_may_first_appear_in_a_later_keyframe(tmp_path):
    before, (mask,) = draw(DrawnScene(TWO_PUCKS.things[:1], "top", SIZE))
    after, (_, late) = draw(TWO_PUCKS)
    ws = workspace(tmp_path, before, {"a": mask}, "top", times=(0, 2))
    add_keyframe(ws, 1, after, SIZE)
    add_masks(ws, 1, {"late": late})
    solution = planned(ws, {"object": "a"}, {"object": "late", "milestones": [{"t": 4, "x": 800}]})
    rows = solution.at([1, 2, 4])["late"]
    assert rows[:, [0, 4]].ravel() == pytest.approx([0.55, 0, 0.55, 1, 0.8, 1], abs=0.005)
    assert isinstance(solution.plan.layer("a").motion, Fixed)


def test_a_hand_edit_outlives_a_refit_until_its_own_arrow_changes(pucks):
    first, second = Arrow(points=[(0.2, 0.5), (0.2, 0.8)]), Arrow(points=[(0.55, 0.52), (0.9, 0.52)])
    set_arrows(pucks, [first])
    plan = planned(pucks, {"object": "a", "arrow": 1}).plan
    plan.layer("a").motion.states[-1].y = 0.15
    made = pucks.latest(PlanVersion)
    add_plan(pucks, plan, inputs=made.inputs, motions=made.motions, edits=made.edits.after(plan_of(pucks, made), plan))
    set_arrows(pucks, [second, first])
    for _ in range(2):
        assert planned(pucks, {"object": "b", "arrow": 1}).at(5)["a"][0, 1] == pytest.approx(0.15)
    set_arrows(pucks, [Arrow(points=[(0.2, 0.5), (0.2, 0.7)])])
    assert planned(pucks).at(5)["a"][0, 1] == pytest.approx(0.7, abs=0.005)
    assert [layer.name for layer in plan_of(pucks, pucks.latest(PlanVersion)).layers] == ["a"]


GAIN = [{"t": 1, "y": 800}, {"t": 2, "y": 100}]


@pytest.mark.parametrize(
    ("motion", "named"),
    [
        ({"object": "c"}, "c has no mask"),
        ({"arrow": 2}, "no arrow 2"),
        ({"primitives": ["roll"]}, "one state only"),
        ({"stays": "loose", "push": {"vx": 1, "vy": 1}}, "only one of push and stays"),
        ({"milestones": [{"t": 9, "x": 1}]}, "ends at 5 s"),
        (
            {"milestones": GAIN, "primitives": ["bounce"], "approximate_times": True},
            "a's state at .* only loses height",
        ),
        ({"milestones": GAIN, "parameters": [{"name": "mass", "value": 1}]}, "not a parameter of linear"),
    ],
)
def test_a_mistake_is_named_and_makes_no_plan(pucks, motion, named):
    with pytest.raises(InputError, match=named):
        planned(pucks, {"object": "a"} | motion)
    assert not pucks.latest(PlanVersion)


def test_a_state_with_no_keyframe_takes_the_storyboards_centre(pucks):
    later = {"t": 4, "description": "It has slid.", "centres": [{"object": "a", "x": 300, "y": 150}]}
    call_tool(
        pucks, "write_storyboard", {"states": [{"t": 0, "description": ""}, later], "objects": ["a"], "view": "top"}
    )
    assert planned(pucks, {"object": "a"}).at(4)["a"][0, :2] == pytest.approx((0.3, 0.15))


def test_a_pendulum_seen_to_turn_turns_once_and_about_its_pivot():
    poses = {}
    for state, angle in enumerate([15, 0, -15]):
        x, y = 0.5 - 0.5 * np.sin(np.radians(angle)) / 1.5, 0.1 + 0.5 * np.cos(np.radians(angle))
        poses[state] = State(t=state / 2, x=x, y=y, r=angle - 15)
    bob = ObjectSpec(name="a", mask="", outline=[], poses=poses, motions=[Keyframed(primitives=["pendulum"])])
    solution = solve(compile_plan(SceneSpec(seconds=5, aspect=1.5, view="side", objects=[bob])))
    assert solution.at(1)["a"][0, 3] == pytest.approx(-30, abs=2)
    assert solution.parameters["a"]["length"] == pytest.approx(0.5, abs=0.03) and not solution.contacts
