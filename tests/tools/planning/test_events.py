"""Events are solved for and verified, and a judge that shares no code with the planner sees them in the video."""

from dataclasses import replace

import numpy as np
import pytest
from staged import keyed, layer, plan_with, planned, staged

from phyrpr.evals.benchmarks.event_tasks import IMPOSSIBLE, SOLVABLE
from phyrpr.evals.benchmarks.physics import MISSES, directed, is_seen, with_a_miss
from phyrpr.evals.benchmarks.physics import faults_of as failures
from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing, standing
from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import solve
from phyrpr.tools.motion.events import events_in
from phyrpr.tools.motion.physics.colliders import collider_of
from phyrpr.tools.motion.plan import Event, Simulated, State, Surface
from phyrpr.tools.planning.launch import _as_meant
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.workspace.accessors import add_masks, add_plan, masks_of
from phyrpr.tools.workspace.artifacts import Masks, PlanVersion

SIZE = (240, 160)


def task_of(name):
    return (SOLVABLE | IMPOSSIBLE)[name](np.random.default_rng(3))


@pytest.mark.parametrize("name", SOLVABLE)
def test_the_launch_is_found(tmp_path, name):
    task = task_of(name)
    ws = directed(tmp_path, task)
    planned(ws, *task.motions)
    assert failures(ws) == [] and is_seen(ws, task)


@pytest.mark.parametrize("name", ["blocked_pocket", "fixed_ball"])
def test_what_cannot_happen_fails_and_says_what_came_nearest(tmp_path, name):
    task = task_of(name)
    ws = directed(tmp_path, task)
    planned(ws, *task.motions)
    assert "No launch was found. In the nearest, b enters pocket does not happen: it misses by" in failures(ws)[0]


def test_each_planted_miss_fails(tmp_path):
    task = task_of("pot")
    ws = directed(tmp_path, task)
    plan = planned(ws, *task.motions).plan
    for miss in MISSES:
        add_plan(ws, with_a_miss(plan, task, miss)[0])
        assert any("does not happen" in fault for fault in failures(ws)), miss
        assert any(event.t is None and event.reason for event in ws.need(PlanVersion).events), miss


def test_a_push_that_stops_short_of_the_edge_fails(tmp_path):
    ws = directed(tmp_path, task_of("roll_off"))
    planned(ws, {"object": "a", "push": {"vx": 20, "vy": 0}})
    assert failures(ws)[0].startswith("a falls does not happen: it comes down by only 0%")


def test_a_ball_that_flies_before_it_is_kicked_fails(tmp_path):
    task = task_of("kick")
    ws = directed(tmp_path, replace(task, events=task.events[:1]))
    planned(ws, task.motions[0], {"object": "a", "push": {"vx": -60, "vy": -300, "t": 0.1}})
    assert any("a sets off at 0.1" in fault for fault in failures(ws))


def test_a_plan_in_which_nothing_moves_or_that_strays_from_the_storyboard_fails(tmp_path):
    ws = staged(tmp_path, DrawnScene((standing("ball", 0.3, 0.08),), "side", SIZE))
    later = {"t": 3, "description": "", "centres": [{"object": "a", "x": 800, "y": 780}]}
    call_tool(ws, "write_storyboard", {"states": [{"t": 0, "description": ""}, later], "objects": ["a"]})
    planned(ws, {"object": "a", "stays": "loose"})
    assert {"Nothing moves or changes."} < set(failures(ws))
    planned(ws, {"object": "a", "milestones": [{"t": 3, "x": 450}]})
    assert ["(800, 780), where state 1 puts it" in fault for fault in failures(ws)] == [True]


def test_an_arrow_with_a_goal_sends_what_it_hits_there(tmp_path):
    balls = (Thing("ball", 0.2, 0.6, 0.05), Thing("ball", 0.5, 0.5, 0.05, COLOURS[1]))
    ws = staged(tmp_path, DrawnScene(balls, "top", SIZE))
    solution = keyed(ws, "a", [(0.2, 0.6), (0.5, 0.5)], goal=(0.75, 0.25))
    assert solution.at(5)["b"][0, :2] == pytest.approx((0.75, 0.25), abs=0.025) and failures(ws) == []
    assert [event.kind for event in ws.need(PlanVersion).events] == ["touches", "rests"]


@pytest.mark.parametrize("side", [-1, 1])
def test_topple_falls_toward_the_head(tmp_path, side):
    bottle = standing("bottle", 0.5, 0.2)
    ws = staged(tmp_path, DrawnScene((bottle,), "side", SIZE))
    solution = keyed(ws, "a", [(0.5, bottle.y), (0.5 + 0.1 * side, bottle.y)], motion="topple")
    assert side * solution.at(5)["a"][0, 3] > 70 and failures(ws) == []


def test_a_launch_needs_events(tmp_path):
    ws = staged(tmp_path, DrawnScene((standing("ball", 0.3, 0.08),), "side", SIZE))
    with pytest.raises(InputError, match="no event says what for"):
        planned(ws, {"object": "a", "launch": True})


@pytest.mark.parametrize(
    "before",
    [
        [],
        [{"primitives": ["pendulum"], "toward": {"x": 550, "y": 300}, "pivot": {"x": 500, "y": 0}, "end": 2}],
        [{"primitives": ["linear"], "milestones": [{"t": 1, "x": 600, "y": 300}]}],
    ],
)
def test_what_is_dropped_gets_no_floor_at_its_own_base(tmp_path, before):
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.5, 0.3, 0.07),), "side", SIZE))
    motions = [{"object": "a"} | motion for motion in [*before, {"push": {"vx": 0, "vy": 0}}]]
    assert planned(ws, *motions).at(5)["a"][0, 1] > 1


def with_added(tmp_path, added, *events):
    ws = staged(tmp_path, DrawnScene((standing("block", 0.6, 0.1),), "side", SIZE))
    states = [{"t": 0, "description": ""}]
    call_tool(ws, "write_storyboard", {"states": states, "objects": ["a", added["name"]], "events": events})
    call_tool(ws, "set_scene", {"added": [added]})
    return ws


def test_an_added_ball_that_starts_in_the_air_lands_on_the_photos_floor(tmp_path):
    ball = {"name": "ball", "like": "ball", "x": 50, "y": 300, "width": 80}
    ws = with_added(tmp_path, ball, {"object": "ball", "kind": "touches", "other": "a"})
    solution = planned(ws, {"object": "ball", "launch": True})
    assert failures(ws) == [] and solution.at(5)["ball"][0, 1] == pytest.approx(FLOOR - 0.06, abs=0.02)


@pytest.mark.parametrize(("y", "falls"), [(900, True), (100, False)])
def test_snow_falls_if_it_is_blown_downward(tmp_path, y, falls):
    ws = with_added(tmp_path, {"name": "snow", "like": "snow", "x": 500, "y": 500}, {"object": "snow", "kind": "falls"})
    planned(ws, {"object": "snow", "primitives": ["particles"], "toward": {"x": 500, "y": y}})
    assert (failures(ws) == []) == falls


def test_under_a_launch_every_object_of_the_storyboard_is_solid(tmp_path):
    low = standing("block", 0.6, 0.08, COLOURS[1])
    things = (standing("ball", 0.2, 0.06), low, standing("block", 0.6, 0.08, COLOURS[2], FLOOR - 0.16))
    ws = staged(tmp_path, DrawnScene(things, "side", SIZE))
    events = [{"object": "a", "kind": "touches", "other": "c"}]
    call_tool(ws, "write_storyboard", {"states": [{"t": 0, "description": ""}], "objects": [*"abc"], "events": events})
    assert planned(ws, {"object": "a", "launch": True}).plan.layer("b").loose and failures(ws) == []


def with_events(tmp_path, view, things, *events):
    ws = staged(tmp_path, DrawnScene(things, view, SIZE))
    events = [dict(zip(("object", "kind", "other"), event.split(), strict=False)) for event in events]
    call_tool(ws, "write_storyboard", {"objects": [*"abc"[: len(things)]], "events": events, "view": view})
    return ws


def test_a_launch_at_a_neighbour_is_a_blow_and_pace_makes_it_harder(tmp_path):
    things = standing("ball", 0.3, 0.08), standing("block", 0.43, 0.08, COLOURS[1])
    ws = with_events(tmp_path, "side", things, "a touches b")
    usual, hard = (planned(ws, {"object": "a", "launch": True, "pace": pace}).at(5)["b"][0, 0] for pace in (1, 2))
    assert 0.46 < usual < hard


def test_a_launch_toward_a_point_above_has_its_apex_there(tmp_path):
    ws = with_events(tmp_path, "side", (standing("ball", 0.2, 0.06),), "a bounces")
    rows = planned(ws, {"object": "a", "launch": True, "toward": {"x": 400, "y": 300}}).at(np.linspace(0, 5, 200))["a"]
    assert rows[rows[:, 1].argmin(), :2] == pytest.approx((0.4, 0.3), abs=0.02)


def test_a_launch_straight_down_falls_in_view(tmp_path):
    ws = with_events(tmp_path, "side", (Thing("block", 0.5, 0.3, 0.06),), "a falls")
    x, y = planned(ws, {"object": "a", "launch": True, "toward": {"x": 500, "y": 900}}).at(2)["a"][0, :2]
    assert failures(ws) == [] and abs(x - 0.5) < 0.05 and y > 1


def test_a_fall_beyond_the_frame_is_not_seen(tmp_path):
    ws = with_events(tmp_path, "side", (standing("ball", 0.5, 0.06),), "a falls")
    call_tool(ws, "set_scene", {"surfaces": [{"x1": 0, "y1": FLOOR * 1000, "x2": 1300, "y2": FLOOR * 1000}]})
    planned(ws, {"object": "a", "push": {"vx": 700, "vy": 0}})
    assert "a falls does not happen: it happens outside the frame" in failures(ws)[0]


def test_what_grows_until_it_fills_the_frame_has_not_left(tmp_path):
    ws = with_events(tmp_path, "top", (Thing("block", 0.5, 0.5, 0.15),), "a leaves")
    planned(ws, {"object": "a", "milestones": [{"t": 4, "x": 1200, "scale": 10}]})
    assert any("a leaves does not happen" in fault for fault in failures(ws))


def test_a_ball_rebounds_from_a_fixed_block(tmp_path):
    things = standing("ball", 0.2, 0.06), standing("block", 0.7, 0.15, COLOURS[1])
    ws = with_events(tmp_path, "side", things, "a touches b")
    motions = {"object": "a", "push": {"vx": 800, "vy": -300}}, {"object": "b", "stays": "fixed"}
    assert planned(ws, *motions).at(5)["a"][0, 0] < 0.4


@pytest.mark.parametrize("motion", [{"launch": True}, {"push": {"vx": 0, "vy": 0}}])
def test_a_flight_by_the_simulator_is_refused_in_the_ground_view(tmp_path, motion):
    ws = with_events(tmp_path, "ground", (Thing("ball", 0.5, 0.7, 0.06),), "a bounces")
    with pytest.raises(InputError, match="give ballistic or bounce, with toward"):
        planned(ws, {"object": "a"} | motion)


@pytest.mark.parametrize("law", [[], ["linear"], ["bounce"], ["ballistic"]])
def test_toward_takes_an_object_there_by_any_law(tmp_path, law):
    ws = with_events(tmp_path, "side", (Thing("ball", 0.2, 0.7, 0.06),))
    solution = planned(ws, {"object": "a", "primitives": law, "toward": {"x": 800, "y": 700}})
    assert solution.at(5)["a"][0, :2] == pytest.approx((0.8, 0.7), abs=0.02) and failures(ws) == []


def test_what_is_declared_a_ball_collides_as_one(tmp_path):
    ws = with_events(tmp_path, "top", (Thing("block", 0.2, 0.5, 0.06),))
    plan = planned(ws, {"object": "a", "push": {"vx": 100, "vy": 0}, "look": {"ball": True}}).plan
    assert collider_of(plan, plan.layer("a")).radius


def test_an_added_ball_that_is_to_bounce_gets_a_floor(tmp_path):
    ws = staged(tmp_path, DrawnScene((standing("block", 0.8, 0.1),), "side", SIZE))
    events = [{"object": "ball", "kind": "bounces"}]
    call_tool(ws, "write_storyboard", {"objects": ["ball"], "events": events, "view": "side"})
    call_tool(ws, "set_scene", {"added": [{"name": "ball", "like": "ball", "x": 300, "y": 100}]})
    planned(ws, {"object": "ball", "push": {"vx": 0, "vy": 0}})
    assert failures(ws) == []


def test_a_timed_drift_may_go_on_past_its_head(tmp_path):
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.5, 0.6, 0.06),), "side", SIZE))
    solution = keyed(ws, "a", [(0.5, 0.6), (0.5, 0.2)], motion="drifting", at=[0, 2])
    assert solution.at(2)["a"][0, 1] == pytest.approx(0.2, abs=0.01) and solution.at(5)["a"][0, 1] < 0
    assert failures(ws) == []


def test_what_is_hit_breaks_where_the_storyboard_says(tmp_path):
    things = standing("ball", 0.15, 0.07), standing("bottle", 0.5, 0.2, COLOURS[1])
    ws = with_events(tmp_path, "side", things, "a touches b", "b topples", "b breaks")
    plan = planned(ws, {"object": "a", "launch": True}).plan
    assert failures(ws) == [] and plan.layer("b").breaks_at > ws.need(PlanVersion).events[1].t


def test_a_launch_that_would_be_over_at_once_is_slowed(tmp_path):
    ws = with_events(tmp_path, "side", (Thing("block", 0.5, 0.3, 0.06),), "a falls")
    fall = {"object": "a", "launch": True, "toward": {"x": 500, "y": 900}}
    assert planned(ws, fall).at(1.2)["a"][0, 1] < 1
    call_tool(ws, "set_scene", {"gravity": 2})
    assert planned(ws, fall).at(1.2)["a"][0, 1] > 1


@pytest.mark.parametrize(("head", "strikes"), [(0.85, False), (0.5, True)])
def test_what_steers_passes_an_object_unless_its_head_is_on_that(tmp_path, head, strikes):
    balls = (Thing("ball", 0.15, 0.5, 0.05), Thing("ball", 0.5, 0.5, 0.05, COLOURS[1]))
    solution = keyed(staged(tmp_path, DrawnScene(balls, "top", SIZE)), "a", [(0.15, 0.5), (head, 0.5)], turn="path")
    assert any(contact.other for contact in solution.contacts) == strikes


@pytest.mark.parametrize("stays", [[], [{"object": "b", "stays": "loose"}]])
def test_the_director_is_told_of_a_named_object_that_a_body_passes_over(tmp_path, stays):
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.2, 0.5, 0.07), Thing("ball", 0.5, 0.5, 0.07)), "top", SIZE))
    add_masks(ws, 0, masks_of(ws, ws.need(Masks)), {name: Target(name=name) for name in "ab"})
    reply = call_tool(ws, "fit_primitive", {"motions": [{"object": "a", "push": {"vx": 400, "vy": 0}}, *stays]})
    assert ("a passes over b" in reply.text) == (not stays)


@pytest.mark.parametrize("motion", [{"launch": True}, {"primitives": ["shatter"]}])
def test_what_is_sent_straight_down_falls_off_the_front_of_its_shelf_and_breaks_on_the_floor(tmp_path, motion):
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.5, 0.23, 0.07),), "side", SIZE))
    events = [{"object": "a", "kind": kind} for kind in ("falls", "breaks")]
    call_tool(ws, "write_storyboard", {"objects": ["a"], "view": "side", "events": events})
    call_tool(ws, "set_scene", {"surfaces": [{"x1": 0, "y1": y, "x2": 1000, "y2": y} for y in (300, 600, 900)]})
    solution = planned(ws, {"object": "a", "toward": {"x": 500, "y": 830}} | motion)
    broke = solution.plan.layer("a").breaks_at
    assert failures(ws) == [] and solution.at(broke)["a"][0, 1] == pytest.approx(0.83, abs=0.03)


def test_a_bob_that_is_cut_loose_gets_no_floor_under_its_swing(tmp_path):
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.4, 0.3, 0.07),), "side", SIZE))
    milestones = [{"t": 0.5, "x": 500, "y": 340}, {"t": 0.8, "x": 580, "y": 314}]
    solution = planned(ws, {"object": "a", "primitives": ["pendulum"], "milestones": milestones, "release": True})
    assert solution.at(5)["a"][0, 1] > 1


@pytest.mark.parametrize(("toppling", "launched"), [("ba", "b"), ("ab", "ab")])
def test_a_launch_lapses_when_its_events_are_replaced(tmp_path, toppling, launched):
    blocks = standing("domino", 0.42, 0.18), standing("domino", 0.58, 0.18, COLOURS[1])
    ws = staged(tmp_path, DrawnScene(blocks, "side", SIZE))
    for order, name, x in [("ab", "a", 900), (toppling, "b", 100)]:
        events = [{"object": one, "kind": "topples"} for one in order]
        call_tool(ws, "write_storyboard", {"objects": ["a", "b"], "view": "side", "events": events})
        planned(ws, {"object": name, "launch": True, "toward": {"x": x, "y": 700}})
    assert "".join(one.object for one in ws.need(PlanVersion).motions if one.launch) == launched


@pytest.mark.parametrize("push", [1, -1])
def test_a_launch_counts_only_a_fall_away_from_its_blow(push):
    post = [(-0.03, -0.15), (0.03, -0.15), (0.03, 0.15), (-0.03, 0.15)]
    pellet = Simulated(state=State(x=0.4, y=0.65), velocity=(2, 0))
    falling = Simulated(state=State(x=0.5, y=0.75), velocity=(0.3 * push, 0), spin=115 * push)
    layers = [layer("a", pellet, np.divide(post, 6).tolist(), mass=0.01), layer("b", falling, post)]
    plan = plan_with(layers, view="side", surfaces=[Surface(start=(-9, 0.9), end=(9, 0.9))])
    events = [Event(kind="topples", object="b")]
    assert events_in(solve(plan), events)[0].t is not None
    assert (_as_meant("a", events, solve(plan))[0].t is not None) == (push > 0)
