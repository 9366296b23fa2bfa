"""What an arrow's keys, and a director, can say of when and how an object arrives."""

import numpy as np
import pytest
from staged import keyed, planned, staged, workspace

from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw
from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import Plan, read_plan, solve
from phyrpr.tools.motion.camera import camera_note
from phyrpr.tools.motion.events import events_in
from phyrpr.tools.motion.plan import Event
from phyrpr.tools.motion.tracks import ROTATION, SCALE, X, Y
from phyrpr.tools.refiners.exports import point_tracks
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.edits import with_typed_restitution
from phyrpr.tools.workspace.accessors import prompt_of

SIZE = (120, 80)
TIMES = np.linspace(0, 5, 201)
THINGS = Thing("car", 0.2, 0.7, 0.12), Thing("ball", 0.6, 0.15, 0.08, COLOURS[1])
BEND = [(0.2, 0.7), (0.55, 0.68), (0.8, 0.55), (0.85, 0.3)]


@pytest.fixture(scope="module")
def ws(tmp_path_factory):
    return staged(tmp_path_factory.mktemp("run"), DrawnScene(THINGS, "top", SIZE))


def shift(solution, times, name="a"):
    return solution.at(times)[name][:, :2] - solution.at(0)[name][0, :2]


def test_at_gives_a_delay_a_pause_and_a_change_of_speed(ws):
    points = [(0.2, 0.7), (0.3, 0.7), (0.3, 0.7), (0.8, 0.7)]
    solution = keyed(ws, "a", points, at=[1, 3, 4, 4.5])
    assert shift(solution, [0.5, 1, 3, 3.5, 4, 4.5, 5])[:, X] == pytest.approx(
        [0, 0, 0.1, 0.1, 0.1, 0.6, 0.6], abs=1e-4
    )
    steady = keyed(ws, "a", [(0.2, 0.7), (0.8, 0.7)], at=[0, 5])
    assert shift(steady, [1, 2.5])[:, X] == pytest.approx([0.12, 0.3], abs=1e-4)


def test_an_object_that_pauses_at_a_point_reaches_it_when_it_arrives(ws):
    solution = keyed(ws, "a", [(0.2, 0.7), (0.3, 0.7), (0.3, 0.7), (0.8, 0.7)], at=[0, 1.5, 3, 5])
    x, y = solution.at(2)["a"][0, :2]
    [reached] = events_in(solution, [Event(kind="reaches", object="a", position=(x + 5e-6, y))])
    assert reached.t == pytest.approx(1.5, abs=0.03)


@pytest.mark.parametrize(("drawn", "reached"), [(0.35, 0.35), (0.7, 0.44)])
def test_a_bounce_rises_to_the_apex_of_its_arrow_and_rests_at_the_head(ws, drawn, reached):
    rows = shift(keyed(ws, "a", [(0.2, 0.7), (drawn, 0.3), (0.8, 0.7)], motion="bounce"), TIMES) + np.array([0.2, 0.7])
    assert rows[rows[:, Y].argmin()] == pytest.approx([reached, 0.3], abs=0.04)
    assert rows[-1] == pytest.approx([0.8, 0.7], abs=0.01)


@pytest.mark.parametrize("drop", [-0.15, 0.1])
def test_timed_points_on_a_slope_are_landings(ws, drop):
    points = [(0.2 + 0.1 * n, 0.7 + drop * n) for n in range(3)]
    solution = keyed(ws, "a", points, motion="ballistic", at=[1, 2, 3])
    assert shift(solution, [2, 3])[:, Y] == pytest.approx([drop, 2 * drop], abs=0.005)
    assert (shift(solution, [1.5, 2.5])[:, Y] < np.array([0, drop]) + min(drop, 0)).all()


def test_a_throw_keeps_its_times_and_may_wait_first(ws):
    solution = keyed(ws, "a", [(0.2, 0.7), (0.2, 0.7), (0.8, 0.7)], motion="ballistic", at=[0, 2, 4])
    x, y = shift(solution, [1.9, 3, 4]).T
    assert x == pytest.approx([0, 0.3, 0.6], abs=0.01) and y[1] < -0.1


def test_times_beyond_the_clip_are_refused(ws):
    with pytest.raises(InputError, match="a time of 7 s, but the video ends at 5 s"):
        keyed(ws, "a", [(0.2, 0.7), (0.8, 0.7)], at=[0, 7])


def test_scale_and_turn_are_reached_at_the_head_with_the_tails_point(ws):
    start, end = keyed(ws, "a", [(0.25, 0.72), (1.3, 0.5)], scale=0.5).at([0, 5])["a"]
    assert end[SCALE] == 0.5 and end[:2] + 0.5 * ((0.25, 0.72) - start[:2]) == pytest.approx((1.3, 0.5), abs=1e-4)
    assert keyed(ws, "a", BEND, turn=-30).at(5)["a"][0, ROTATION] == -30


@pytest.mark.parametrize("motion", [None, "hold"])
def test_a_thing_may_turn_where_it_is(ws, motion):
    solution = keyed(ws, "a", [(0.2, 0.7)] * 2, motion=motion, turn=90, at=[1, 3])
    assert solution.at([1, 2, 4])["a"][:, ROTATION] == pytest.approx([0, 45, 90])
    assert np.abs(shift(solution, TIMES)).max() < 1e-4


def test_a_long_thing_takes_a_bend_nose_first_and_a_round_one_only_if_told(ws):
    solution = keyed(ws, "a", BEND)
    turns, steps = solution.at(TIMES)["a"][:, ROTATION], np.diff(shift(solution, TIMES) @ (1.5, 1j))
    assert turns[0] == pytest.approx(0) and np.abs(np.diff(turns)).max() < 3
    assert turns[1:][abs(steps) > 1e-4] == pytest.approx(np.angle(steps[abs(steps) > 1e-4], deg=True), abs=8)
    assert not keyed(ws, "a", BEND, turn=0).at(5)["a"][0, ROTATION]
    corner = [(0.6, 0.15), (0.9, 0.15), (0.9, 0.9)]
    assert not keyed(ws, "b", corner).at(5)["b"][0, ROTATION]
    assert keyed(ws, "b", corner, turn="path").at(5)["b"][0, ROTATION] == pytest.approx(90, abs=15)


def test_a_spring_dies_away_at_the_head(ws):
    swing = np.abs(shift(keyed(ws, "a", [(0.2, 0.7), (0.2, 0.55)], motion="spring"), TIMES)[:, Y] + 0.15)
    assert swing[-1] < 1e-3 and swing[-40:].max() < 0.1 * swing[0] < 0.2 * swing[10:40].max()
    poked = shift(keyed(ws, "a", [(0.2, 0.7), (0.2, 0.55), (0.2, 0.7)], motion="spring"), TIMES)[:, Y]
    assert poked.min() == pytest.approx(-0.15, abs=0.03) and poked.max() > 0.05 and np.abs(poked[-20:]).max() < 0.015


def test_one_thing_waits_for_another_and_both_hurry_to_fit(tmp_path):
    ws = staged(tmp_path, DrawnScene(THINGS, "top", SIZE))
    first = {"object": "a", "milestones": [{"t": 2, "x": 800}]}
    solution = planned(ws, first, {"object": "b", "milestones": [{"t": 2, "x": 200}], "after": "a"})
    assert shift(solution, [2, 3, 4], "b")[:, X] == pytest.approx([0, -0.2, -0.4], abs=0.01)
    solution = planned(ws, {"object": "b", "milestones": [{"t": 4, "x": 200}], "after": "a"})
    a, b = (solution.plan.layer(name).motion.states for name in "ab")
    assert a[-1].t == b[0].t < b[-1].t < 5
    with pytest.raises(InputError, match="wait for ever"):
        planned(ws, first | {"after": "b"})


@pytest.mark.parametrize(
    ("border", "x", "end", "said"),
    [
        ("zoom", 0.6, (0.6, 0.5, 1.25), "zooms in to 1.25"),
        ("zoom", 0.9, (0.9, 0.5, 2), "blurred outward"),
        ("fill", 0.6, (0.6, 0.5, 1), "blurred outward"),
        ("stop", 0.6, (0.5, 0.5, 1), "stops at the picture's edge"),
    ],
)
def test_a_pan_is_never_dropped_in_silence(ws, border, x, end, said):
    plan = keyed(ws, "a", BEND).plan
    assert plan.border == "zoom" and camera_note(plan, {}) is None
    solution = solve(Plan(**dict(plan) | {"border": border, "camera": [{"t": 0}, {"t": 4, "x": x}]}))
    assert solution.camera([0, 5]) == pytest.approx(np.array([(0.5, 0.5, 1), end]))
    assert said in camera_note(solution.plan, solution.tracks)


def test_the_camera_follows_an_object(tmp_path):
    ws = staged(tmp_path, DrawnScene(THINGS, "top", SIZE))
    call_tool(ws, "set_scene", {"camera": [{"t": 0}, {"t": 1, "follow": "a"}]})
    solution = keyed(ws, "a", [(0.2, 0.7), (0.7, 0.4)], at=[0, 5])
    assert solution.camera(0)[0] == pytest.approx((0.5, 0.5, 1))
    assert "moving camera" in prompt_of(ws)
    assert solution.on_screen([1.5, 3, 4.5])["a"][:, :2] == pytest.approx(0.5, abs=0.002)
    with pytest.raises(InputError, match="the camera follows 'gone'"):
        read_plan(solution.plan.to_json().replace('"follow": "a"', '"follow": "gone"').encode())


def test_a_camera_that_cannot_zoom_far_enough_to_follow_says_so(tmp_path):
    ws = staged(tmp_path, DrawnScene(THINGS, "top", SIZE))
    call_tool(ws, "set_scene", {"camera": [{"t": 0, "follow": "a"}]})
    solution = keyed(ws, "a", [(0.2, 0.7), (0.05, 0.7)])
    note = camera_note(solution.plan, solution.tracks)
    assert "cannot keep what it follows" in note and "stops" not in note


def test_a_materials_restitution_holds_for_a_bounce(tmp_path):
    ws = staged(tmp_path, DrawnScene(THINGS, "side", SIZE))
    lively = keyed(ws, "a", [(0.2, 0.7), (0.4, 0.9)], motion="bounce", hit=False)
    call_tool(ws, "set_scene", {"materials": [{"object": "a", "restitution": 0.4}]})
    solution = keyed(ws, "a", [(0.2, 0.7), (0.4, 0.9)], motion="bounce", hit=False)
    assert solution.parameters["a"]["restitution"] == pytest.approx(0.4)
    assert solution.contacts[0].t == pytest.approx(lively.contacts[0].t, abs=0.05)
    assert solution.at(5)["a"][0, :2] == pytest.approx((0.4, 0.9), abs=0.02)
    edited = solution.plan.model_copy(deep=True)
    edited.layer("a").material.restitution = 0.6
    assert solve(with_typed_restitution(solution.plan, edited)).parameters["a"]["restitution"] == pytest.approx(0.6)
    edited.layer("a").motion.parameters["restitution"] = 0.5
    assert with_typed_restitution(solution.plan, edited) == edited


def test_wan_move_is_told_that_a_fixed_camera_is_still(ws):
    tracks, visible = point_tracks(keyed(ws, "a", [(0.2, 0.7), (0.8, 0.65)]), ws.root, SIZE, TIMES[::5])
    still = np.ptp(tracks, axis=0).max(axis=1) == 0
    assert 12 <= still.sum() < len(still) and visible[0].all() and not visible[:, still].all()


def test_a_plan_may_have_comments_and_trailing_commas(ws):
    plan = keyed(ws, "a", BEND).plan
    edited = plan.to_json().replace('"border"', '// Mine.\n/* too */ "border"').rstrip("}\n") + ",\n}"
    assert read_plan(edited.encode()) == read_plan(plan.to_json().encode())
    with pytest.raises(InputError, match="not valid JSON"):
        read_plan(b'{"seconds": 5 5}')


@pytest.mark.parametrize("law", ["spring", "orbit"])
def test_what_repeats_keeps_its_period_and_stops_at_its_end(ws, law):
    period = [{"name": "period", "value": 0.7}]
    asked = {"object": "a", "primitives": [law], "toward": {"x": 400, "y": 500}, "parameters": period}
    solution = planned(ws, asked | {"start": 1, "end": 2.5})
    assert solution.parameters["a"]["period"] == pytest.approx(0.7)
    assert np.ptp(shift(solution, np.linspace(2.5, 5, 50)), axis=0).max() < 1e-6 < np.abs(shift(solution, [1.1])).max()


@pytest.mark.parametrize("earlier", [[], [{"object": "a", "toward": {"x": 300, "y": 700}, "end": 1}]])
def test_a_milestones_scale_of_1_keeps_the_size_in_perspective(tmp_path, earlier):
    image, masks = draw(DrawnScene(THINGS[:1], "top", SIZE))
    ws = workspace(tmp_path, image, {"a": masks[0]}, "ground")
    call_tool(ws, "set_scene", {"horizon": 100})
    free, kept = (
        planned(ws, *earlier, {"object": "a", "milestones": [{"t": 3, "x": 600, "y": 400} | said]}).at(3)["a"][0, SCALE]
        for said in ({}, {"scale": 1})
    )
    assert free < 0.7 and kept == pytest.approx(1, abs=0.01)
