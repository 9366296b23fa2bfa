"""When events ask for a blow, it lands, and what it sets off follows at once."""

import numpy as np
import pytest
from staged import layer, plan_with, planned, workspace

from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing, draw, standing
from phyrpr.tools.motion.events import events_in
from phyrpr.tools.motion.plan import Event, Fitted, Simulated, State
from phyrpr.tools.motion.solver import solve
from phyrpr.tools.registry import call_tool

SIZE = (240, 160)
RING = [(0.05 * np.cos(angle), 0.05 * np.sin(angle)) for angle in np.arange(32) * np.pi / 16]
TOUCH = {"object": "a", "kind": "touches", "other": "b"}
TOPPLE = {"object": "b", "kind": "topples"}


def scene(tmp_path, things, events, view="side"):
    image, masks = draw(DrawnScene(things, "side" if view == "side" else "top", SIZE))
    ws = workspace(tmp_path, image, dict(zip("abc", masks, strict=False)), view, seconds=5)
    objects = sorted({event[key] for event in events for key in ("object", "other") if key in event})
    call_tool(ws, "write_storyboard", {"objects": objects, "view": view, "events": events})
    return ws


def times(solution):
    return [one.t for one in events_in(solution)]


@pytest.mark.parametrize("radius", [0.04, 0.05, 0.06, 0.07])
def test_what_is_knocked_over_does_not_teeter(tmp_path, radius):
    things = standing("ball", 0.15, radius), standing("bottle", 0.5, 0.2, COLOURS[1])
    solution = planned(scene(tmp_path, things, [TOUCH, TOPPLE]), {"object": "a", "launch": True})
    touch, fall = times(solution)
    assert fall - touch < 3.05 * (0.4 / solution.parameters["b"]["gravity"]) ** 0.5


def test_an_added_ball_is_heavy_enough_unless_its_mass_is_given(tmp_path):
    events = [{"object": "ball", "kind": "touches", "other": "a"}, TOPPLE | {"object": "a"}]
    ws = scene(tmp_path, (standing("bottle", 0.6, 0.25),), events)
    added = {"added": [{"name": "ball", "like": "ball", "x": 100, "y": 400, "width": 40}]}
    call_tool(ws, "set_scene", added)
    solution = planned(ws, {"object": "ball", "launch": True})
    assert None not in times(solution) and solution.plan.layer("ball").mass > 0.5
    call_tool(ws, "set_scene", added | {"materials": [{"object": "ball", "mass": 0.2}]})
    assert planned(ws, {"object": "ball", "launch": True}).plan.layer("ball").mass == 0.2


def test_a_glancing_touch_that_is_asked_for_moves_what_is_touched(tmp_path):
    things = Thing("block", 0.2, 0.5, 0.08), Thing("block", 0.5, 0.63, 0.08, COLOURS[1])
    ws = scene(tmp_path, things, [TOUCH], "top")
    assert planned(ws, {"object": "a", "toward": {"x": 900, "y": 500}}).moves("b")


def test_a_near_miss_is_one_for_both_but_a_stop_against_a_ball_is_a_touch():
    other = layer("b", Simulated(state=State(x=0.6, y=0.5)), RING)
    passing = layer("a", Simulated(state=State(x=0.2, y=0.397), velocity=(1.5, 0)), RING)
    parking = layer("a", Fitted(states=[State(x=0.2, y=0.5), State(t=2, x=0.498, y=0.5)], primitives=["linear"]), RING)
    touched = Event(kind="touches", object="b", other="a")
    missed, met = (events_in(solve(plan_with([one, other], walls=False)), [touched])[0] for one in (passing, parking))
    assert missed.reason == "it only brushes past" and met.t == pytest.approx(2, abs=0.1)


def test_a_ball_that_brushes_past_has_not_touched(tmp_path):
    def touched(y):
        ball = layer("a", Simulated(state=State(x=0.2, y=y), velocity=(1.5, 0)), RING)
        other = layer("b", Simulated(state=State(x=0.6, y=0.5)), RING)
        (touch,) = events_in(solve(plan_with([ball, other], walls=False)), [Event(**TOUCH)])
        return touch.t is not None

    assert touched(0.41) and not touched(0.397)


def test_toward_chooses_the_cushion_of_a_bank_shot(tmp_path):
    things = Thing("ball", 0.8, 0.5, 0.05), Thing("ball", 0.3, 0.5, 0.05, COLOURS[1])
    ws = scene(tmp_path, things, [{"object": "a", "kind": "bounces"}, TOUCH], "top")
    for y in (0, 1000):
        solution = planned(ws, {"object": "a", "launch": True, "toward": {"x": 550, "y": y}})
        vx, vy = solution.plan.layer("a").motion.velocity
        assert None not in times(solution) and vx < 0 and (vy > 0) == (y > 500)


def test_what_is_added_is_drawn_over_what_it_starts_on(tmp_path):
    ws = scene(tmp_path, (Thing("block", 0.3, 0.5, 0.2),), [{"object": "a", "kind": "leaves"}], "top")
    call_tool(ws, "set_scene", {"added": [{"name": "box", "like": "box", "x": 300, "y": 500, "width": 60}]})
    both = [{"object": name, "milestones": [{"t": 4, "x": 1300}]} for name in ("box", "a")]
    assert planned(ws, *both).plan.names == ["a", "box"]


AWAY = {"object": "a", "toward": {"x": 560, "y": 505}, "end": 4}


@pytest.mark.parametrize(
    "motions",
    [
        [AWAY],
        [AWAY, {"object": "a", "primitives": ["hold"]}],
        [{"object": "a", "toward": {"x": 630, "y": 450}, "end": 1}, AWAY],
        [{"object": "a", "milestones": [{"t": 0.2, "y": 398}, {"t": 4, "x": 560, "y": 505}]}],
        [{"object": "a", "milestones": [{"t": 4, "x": 560, "y": 505, "scale": 0.3}]}],
    ],
)
def test_a_centre_above_the_horizon_sinks_as_it_goes_away(tmp_path, motions):
    things = Thing("domino", 0.7, 0.4, 0.3), Thing("domino", 0.5, 0.7, 0.28, COLOURS[1])
    ws = scene(tmp_path, things, [{"object": "a", "kind": "rests"}], "ground")
    call_tool(ws, "set_scene", {"horizon": 550})
    away = planned(ws, *motions, {"object": "b", "stays": "fixed"})
    start, middle, end = away.at([0, 2, 4])["a"]
    assert end[:3] == pytest.approx([0.56, 0.505, 0.3], abs=0.02) and middle[2] < (start[2] + end[2]) / 2
    # Their outlines meet, but b is far nearer.
    assert events_in(away, [Event(**TOUCH)])[0].t is None


def test_a_vessel_that_waits_for_a_launch_tips_when_it_is_touched(tmp_path):
    things = standing("ball", 0.15, 0.05), standing("bottle", 0.5, 0.2, COLOURS[1])
    spill = {"object": "b", "primitives": ["pour"], "toward": {"x": 750, "y": 1000 * FLOOR}, "after": "a"}
    solution = planned(scene(tmp_path, things, [TOUCH]), {"object": "a", "launch": True}, spill)
    assert solution.plan.layer("b").start.t == pytest.approx(times(solution)[0], abs=0.05)


def test_a_leg_on_its_pivot_kicks_in_the_ground_view(tmp_path):
    things = Thing("domino", 0.2, 0.55, 0.2), Thing("ball", 0.33, 0.74, 0.05, COLOURS[1])
    ws = scene(tmp_path, things, [TOUCH, {"object": "b", "kind": "rests", "x": 700, "y": 760}], "ground")
    call_tool(ws, "set_scene", {"horizon": 200})
    turn = {"primitives": ["hinge"], "pivot": {"x": 200, "y": 360}, "parameters": [{"name": "turn", "value": -50}]}
    assert None not in times(planned(ws, {"object": "a", "end": 1} | turn, {"object": "b", "launch": True}))


def test_a_contact_that_holds_from_the_start_is_reported_in_its_turn(tmp_path):
    things = tuple(Thing("ball", x, 0.5, 0.075, colour) for x, colour in zip((0.2, 0.5, 0.6), COLOURS, strict=False))
    ws = scene(tmp_path, things, [TOUCH, {"object": "b", "kind": "touches", "other": "c"}], "top")
    first, second = times(planned(ws, {"object": "a", "launch": True}))[:2]
    assert first <= second


def test_the_director_is_told_what_the_camera_misses(tmp_path):
    ws = scene(tmp_path, (standing("bottle", 0.15, 0.1),), [TOPPLE | {"object": "a"}])
    for x, told in [(150, False), (850, True)]:
        call_tool(ws, "set_scene", {"camera": [{"t": 0, "x": x, "y": 700, "zoom": 2.5}]})
        text = call_tool(ws, "fit_primitive", {"motions": [{"object": "a", "launch": True}]}).text
        assert ("The camera looks elsewhere when a topples" in text) == told


def test_what_bounces_and_then_breaks_leaves_its_shards_on_that_floor(tmp_path):
    events = [{"object": "a", "kind": "bounces"}, {"object": "a", "kind": "breaks"}]
    ws = scene(tmp_path, (Thing("ball", 0.4, 0.4, 0.08),), events)
    solution = planned(ws, {"object": "a", "launch": True, "toward": {"x": 420, "y": 100}})
    bounce, breaking = times(solution)
    assert breaking > bounce + 0.1
    assert np.imag(solution.masses["a"].at(5).positions).max() < 0.5


def test_halves_seen_from_the_top_slide_apart(tmp_path):
    ws = scene(tmp_path, (Thing("ball", 0.5, 0.5, 0.2),), [{"object": "a", "kind": "breaks"}], "top")
    mass = planned(ws, {"object": "a", "primitives": ["cut"], "toward": {"x": 500, "y": 900}}).masses["a"]
    before, after = mass.at(mass.start), mass.at(5)
    assert np.ptp(np.real(after.positions)) > np.ptp(np.real(before.positions)) + 0.05
    assert after.rotations == pytest.approx(0)


@pytest.mark.parametrize("x", [300, 700])
@pytest.mark.parametrize("by_milestone", [False, True])
def test_a_directors_dent_presses_the_rim_wherever_it_has_come_to(tmp_path, x, by_milestone):
    ws = scene(tmp_path, (Thing("ball", 0.3, 0.5, 0.2),), [{"object": "a", "kind": "rests"}])
    travel = [{"object": "a", "toward": {"x": x, "y": 500}, "end": 2}] * (x != 300)
    press = {"milestones": [{"t": 3, "y": 580}]} if by_milestone else {"toward": {"x": x, "y": 580}}
    solution = planned(ws, *travel, {"object": "a", "primitives": ["dent"]} | press)
    top, bottom = solution.warps["a"].at([(0.3, 0.3), (0.3, 0.7)], 5)[0]
    assert [*top, *bottom] == pytest.approx([x / 1000, 0.38, x / 1000, 0.7], abs=0.02)


def test_a_level_roll_does_not_dip_before_a_bounce():
    keys = [(0, 0.43, 0.45), (1.5, 0.21, 0.45), (2.1, 0.15, 0.82), (2.7, 0.1, 0.82), (3, 0.075, 0.82)]
    states = [State(t=t, x=x, y=y) for t, x, y in keys]
    ball = layer("a", Fitted(states=states, primitives=["roll", "bounce", "bounce", "bounce"]), RING)
    assert solve(plan_with([ball], view="side")).at(np.linspace(0, 1.5, 31))["a"][:, 1] == pytest.approx(0.45, abs=1e-3)
