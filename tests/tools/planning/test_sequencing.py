"""Start, end, `after`, several motions for one object, and a new length."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from staged import keyed, planned, staged

from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing
from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import solve
from phyrpr.tools.motion.anchored import start_of
from phyrpr.tools.motion.base import time_scaled
from phyrpr.tools.motion.events import events_in
from phyrpr.tools.motion.plan import Fitted, Scene, State
from phyrpr.tools.motion.warps.mesh import melted_away
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.workspace.accessors import plan_of, set_arrows

SIZE = (240, 160)
TIMES = np.linspace(0, 5, 251)
THINGS = (Thing("domino", 0.7, 0.4, 0.15), Thing("ball", 0.15, 0.2, 0.06, COLOURS[1]))
HINGE = {"object": "a", "primitives": ["hinge"], "pivot": {"x": 700, "y": 260}}
TURN = {"parameters": [{"name": "turn", "value": 60}]}
ARROW = [(0.7, 0.5), (0.8, 0.45)]


@pytest.fixture
def ws(tmp_path):
    return staged(tmp_path, DrawnScene(THINGS, "side", SIZE))


def sets_off(solution, name):
    rows = solution.at(TIMES)[name]
    return TIMES[(np.abs(rows - rows[0]).max(axis=1) > 1e-4).argmax()]


def test_a_time_past_the_end_is_refused(ws):
    with pytest.raises(InputError, match="a cannot move so: it has a time of 9 s, but the video ends at 5 s"):
        keyed(ws, "a", ARROW, motion="hinge", turn=60, at=[6, 9], pivot=(0.7, 0.26))


def test_a_spin_starts_at_its_time(ws):
    assert start_of(keyed(ws, "a", ARROW, motion="spin", at=[3, 4], pivot=(0.7, 0.4)).plan.layer("a").warp) == 3


def test_a_hinge_waits_for_another_object_and_keeps_its_milestones(ws):
    ball = {"object": "b", "milestones": [{"t": 3, "x": 500}]}
    assert planned(ws, HINGE | TURN | {"after": "b", "end": 1}, ball).plan.layer("a").warp.during[0] >= 3
    milestones = [{"t": 1}, {"t": 1.5, "rotation": 60}]
    assert planned(ws, HINGE | {"milestones": milestones}).plan.layer("a").warp.during == (1, 1.5)


def test_what_waits_for_a_pushed_body_still_does_when_the_two_overrun_the_clip(tmp_path):
    ws = staged(tmp_path, DrawnScene(THINGS, "top", SIZE))
    call_tool(ws, "set_scene", {"slowing": 0.04})
    late = {"object": "a", "after": "b", "milestones": [{"t": 4, "y": 800}]}
    solution = planned(ws, {"object": "b", "push": {"vx": 0, "vy": 140}}, late)
    steps = np.abs(np.diff(solution.at(TIMES)["b"][:, 1]))
    assert sets_off(solution, "a") == pytest.approx(TIMES[1:][steps > 1e-6].max(), abs=0.15)
    assert solution.at(5)["a"][0, 1] == pytest.approx(0.8)


@pytest.mark.parametrize(
    "motions",
    [
        [{"primitives": ["pendulum"], "toward": {"x": 220, "y": 200}, "pivot": {"x": 150, "y": 0}, "release": True}],
        [
            {"primitives": ["pendulum"], "toward": {"x": 220, "y": 200}, "pivot": {"x": 150, "y": 0}, "end": 2},
            {"push": {"vx": 0, "vy": 0}},
        ],
        [{"milestones": [{"t": 1, "x": 200}]}, {"milestones": [{"t": 2, "x": 210, "y": 190}], "release": True}],
    ],
)
def test_an_object_moves_and_then_falls_without_a_jump(ws, motions):
    call_tool(ws, "set_scene", {"surfaces": [{"x1": -5000, "y1": 1000 * FLOOR, "x2": 5000, "y2": 1000 * FLOOR}]})
    rows = planned(ws, *({"object": "b"} | motion for motion in motions)).at(TIMES)["b"]
    assert rows[-1, 1] == pytest.approx(FLOOR - 0.06, abs=0.03)
    assert np.abs(np.diff(rows[:, :2], axis=0)).max() < 0.04


def test_a_wait_before_a_bounce_is_not_fitted_as_a_hop(ws):
    milestones = [{"t": 0.8, "state": 0}, {"t": 1.6, "x": 300, "y": 800}, {"t": 2.6, "x": 450, "y": 800}]
    solution = planned(ws, {"object": "b", "primitives": ["bounce"], "milestones": milestones})
    assert sets_off(solution, "b") == pytest.approx(0.8, abs=0.05)


def test_a_new_length_is_the_same_motion_slower_and_holds_for_later_changes(ws):
    call_tool(ws, "set_scene", {"surfaces": [{"x1": 0, "y1": 860, "x2": 1000, "y2": 860}]})
    push = {"object": "b", "push": {"vx": 100, "vy": 0}}
    before = planned(ws, push).at(TIMES[:100])["b"][:, :2]
    result = call_tool(ws, "fit_primitive", {"motions": [], "seconds": 10})
    slower = solve(plan_of(ws, result.artifact))
    assert result.seconds == slower.plan.seconds == 10
    assert slower.at(2 * TIMES[:100])["b"][:, :2] == pytest.approx(before, abs=0.02)
    ws.options = ws.options.model_copy(update={"seconds": 10})
    assert planned(ws, HINGE | TURN).at(2 * TIMES[:100])["b"][:, :2] == pytest.approx(before, abs=0.02)


def test_a_scene_with_a_guessed_floor_takes_a_new_length(ws):
    before = planned(ws, {"object": "b", "push": {"vx": 100, "vy": -200}}, {"object": "a", "stays": "loose"})
    result = call_tool(ws, "fit_primitive", {"motions": [], "seconds": 8})
    assert solve(plan_of(ws, result.artifact)).at(0.8)["b"][0, :2] == pytest.approx(
        before.at(0.5)["b"][0, :2], abs=0.01
    )


@given(st.floats(0.2, 5), st.floats(0.1, 5), st.floats(0.5, 4))
def test_scaling_time_scales_each_value_by_its_unit(factor, gravity, t):
    states = [State(x=0, y=0), State(t=t, x=1, y=1)]
    motion = time_scaled(Fitted(states=states, primitives=["spring"], parameters={"period": t}), factor)
    assert time_scaled(Scene(gravity=gravity), factor).gravity == pytest.approx(gravity / factor**2, abs=1e-3)
    assert (motion.states[1].t, motion.parameters["period"]) == pytest.approx((t * factor,) * 2, abs=1e-3)
    assert motion.states[1].row() == states[1].row()


def test_a_pour_with_no_later_keyframe_is_refused(ws):
    with pytest.raises(InputError, match="poured only up to its level in a later keyframe"):
        planned(ws, {"object": "a", "look": {"liquid": "poured"}})


def test_nothing_hides_a_ball_in_a_directors_top_view(tmp_path):
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.15, 0.5, 0.06), Thing("block", 0.5, 0.55, 0.15)), "top", SIZE))
    ws.options = ws.options.model_copy(update={"view": None})
    assert planned(ws, {"object": "a", "milestones": [{"t": 3, "x": 850}]}).plan.occluders == []


def leg(x, y, law="linear", **more):
    return {"object": "b", "primitives": [law], "toward": {"x": x, "y": y}, **more}


@pytest.mark.parametrize("view", ["top", "side", "ground"])
def test_each_toward_of_a_sequence_is_a_place_in_the_picture(tmp_path, view):
    ws = staged(tmp_path, DrawnScene(THINGS, view, SIZE))
    wait = {"object": "b", "primitives": ["hold"], "end": 3}
    solution = planned(ws, leg(400, 800, end=1), leg(500, 600, "roll", end=2), wait, leg(150, 500, end=4))
    expected = [(0.4, 0.8), (0.5, 0.6), (0.5, 0.6), (0.15, 0.5)]
    assert solution.at([1, 2, 3, 4])["b"][:, :2] == pytest.approx(np.array(expected), abs=0.003)


def test_a_spring_in_a_sequence_keeps_a_period_that_can_be_seen(ws):
    x = planned(ws, leg(400, 200, "spring", end=1.5), leg(400, 600)).at(np.linspace(0, 1.5, 61))["b"][:, 0]
    assert 1 <= np.count_nonzero(np.diff(np.sign(np.diff(x)))) <= 3


@pytest.mark.parametrize("law", ["linear", "spring", "particles"])
def test_what_waits_hurries_alone_if_the_other_was_given_its_time(ws, law):
    solution = planned(ws, leg(400, 200, end=3), leg(800, 300, law, object="a", after="b"))
    assert solution.plan.layer("b").states[-1].t == 3 and sets_off(solution, "a") == pytest.approx(3, abs=0.1)


def test_a_later_arrow_ends_at_its_head(ws):
    set_arrows(ws, [Arrow(points=[(0.15, 0.22), (0.5, 0.12)])])
    end = planned(ws, leg(300, 600, end=1), {"object": "b", "arrow": 1}).at(5)["b"][0]
    assert end[:2] == pytest.approx((0.5, 0.1), abs=0.003)


def test_a_sequence_goes_on_steering_except_where_it_backs_up(tmp_path):
    ws = staged(tmp_path, DrawnScene((Thing("domino", 0.7, 0.8, 0.12),), "top", SIZE))
    up, left = leg(700, 300, object="a", faces_its_way=True, end=1.5), leg(300, 300, object="a", end=3)
    turns = planned(ws, up, left, leg(500, 300, object="a")).at([1.5, 3, 4, 5])["a"][:, 3]
    assert turns == pytest.approx([0, -90, -90, -90], abs=2)


class TestInPerspective:
    @pytest.fixture
    def ws(self, tmp_path):
        ws = staged(tmp_path, DrawnScene((THINGS[0], Thing("ball", 0.3, 0.8, 0.06, COLOURS[1])), "ground", SIZE))
        call_tool(ws, "set_scene", {"horizon": 0})
        return ws

    def on_the_ground(self, solution, times):
        """Each time's height over the ground, and the scale that standing there would give, less its own."""
        rows = solution.at(times)["b"]
        return solution.in_space["b"].lift(np.array(times)), rows[:, 1] / 0.8 - rows[:, 2]

    def test_a_hop_lands_and_rolls_on(self, ws):
        stops = [{"t": 0.5, "x": 400, "y": 400, "floor": 760}, {"t": 1, "x": 500, "y": 600}, {"t": 3, "y": 900}]
        as_one = [{"object": "b", "primitives": ["ballistic", "ballistic", "roll"], "milestones": stops}]
        for motions in (as_one, [leg(500, 600, "ballistic", end=1), leg(500, 900, "roll", end=3)]):
            lifts, errors = self.on_the_ground(planned(ws, *motions), [0.5, 1, 2, 3])
            assert lifts[0] > 0.03 and np.abs([*lifts[1:], *errors[1:]]).max() < 0.01

    def test_what_has_drifted_up_falls_to_the_ground(self, ws):
        solution = planned(ws, leg(500, 300, "drifting", end=2), leg(700, 700, "ballistic", end=3))
        lifts, errors = self.on_the_ground(solution, [2, 3])
        assert lifts[0] > 0.3 and abs(lifts[1]) + abs(errors[1]) < 0.01

    @pytest.mark.parametrize("laws", [("ballistic", "roll"), ("roll", "bounce")])
    def test_a_steep_fall_changes_its_size_by_no_jump(self, ws, laws):
        solution = planned(ws, leg(310, 880, laws[0], end=2), leg(320, 980, laws[1], end=4))
        assert np.abs(np.diff(solution.at(TIMES)["b"][:, 2])).max() < 0.01
        assert solution.in_space["b"].lift(np.array([2.0, 5])).max() < 0.005

    def test_a_vessel_spills_nothing_by_going_away(self, ws, monkeypatch):
        monkeypatch.setattr("phyrpr.tools.infer.matter.labels_of", lambda *_: {})
        solution = planned(ws, leg(700, 250, object="a", end=2), leg(500, 500, "pour", object="a"))
        assert 2 < solution.masses["a"].start < 5

    def test_a_second_leg_recedes_as_a_first_one_does(self, ws):
        solution = planned(ws, leg(400, 600, end=2), leg(400, 300, end=4))
        assert np.abs(self.on_the_ground(solution, [1, 2, 3, 4])).max() < 0.01
        assert solution.at(3)["b"][0, 1] == pytest.approx(0.4, abs=0.01), "Half way over the ground."

    def test_a_later_milestone_has_the_scale_that_it_is_given(self, ws):
        later = {"object": "b", "milestones": [{"t": 4, "y": 500, "scale": 0.4}]}
        assert planned(ws, leg(400, 600, end=2), later).at(4)["b"][0, 2] == pytest.approx(0.4, abs=0.005)

    def test_a_puddle_lies_under_what_has_rolled_away_and_melts(self, ws):
        solution = planned(ws, leg(400, 400, "roll", end=2), {"object": "b", "primitives": ["melt"]})
        centre, _ = melted_away(solution.plan.layer("b"), solution.warps["b"], 5)
        assert centre.imag == pytest.approx(0.4 + 0.06 / 2, abs=0.005)


@pytest.mark.parametrize("pivot", [{"x": 700, "y": 260}, {"x": 300, "y": 360}])
def test_after_a_travel_a_pivot_may_be_given_in_the_photo_or_where_it_has_gone(ws, pivot):
    solution = planned(ws, leg(300, 500, object="a", end=2), HINGE | TURN | {"pivot": pivot})
    assert solution.warps["a"].at((0.7, 0.26), [2, 5])[:, 0] == pytest.approx(np.array([(0.3, 0.36)] * 2), abs=0.005)


def test_a_pendulum_is_let_go_at_the_speed_of_its_swing(ws):
    swing = leg(800, 400, "pendulum", object="a", pivot={"x": 700, "y": 50})
    free, released = (planned(ws, swing | more).at([0.95, 1])["a"][:, 0] for more in ({}, {"end": 1, "release": True}))
    assert released == pytest.approx(free, abs=0.001) and abs(free[1] - free[0]) > 0.005


def test_a_sequence_reaches_a_place_that_it_has_passed_only_when_it_comes_back(ws):
    solution = planned(ws, leg(500, 200, end=2), leg(300, 200, end=4))
    assert [one.t for one in events_in(solution)] == pytest.approx([2, 4], abs=0.1)
