"""Matter, and the laws that go on, keep to their start and their end; an arrow is followed whole or refused."""

import numpy as np
import pytest
from staged import keyed, planned, staged

from phyrpr.evals.benchmarks.physics import faults_of
from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing, standing
from phyrpr.tools.errors import InputError
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.motions import Milestone

THINGS = standing("block", 0.3, 0.18), Thing("ball", 0.7, 0.3, 0.05, COLOURS[1])
TOP = (0.3, THINGS[0].y - 0.15)
WEATHER = [{"name": like, "like": like, "x": 500, "y": 500} for like in ("snow", "rain")]


@pytest.fixture
def ws(tmp_path):
    return staged(tmp_path, DrawnScene(THINGS, "side", (160, 160)), seconds=5)


def held(**values):
    return {"parameters": [{"name": name, "value": value} for name, value in values.items()]}


def test_an_orbit_makes_its_laps_and_stops(ws):
    asked = {"object": "b", "primitives": ["orbit"], "toward": {"x": 900, "y": 300}, "start": 1, "end": 4}
    x = planned(ws, asked | held(period=1.5)).at([1, 1.75, 2.5, 3.25, 4, 5])["b"][:, 0]
    assert x == pytest.approx([0.7, 0.9, 0.7, 0.9, 0.7, 0.7], abs=0.01) and faults_of(ws) == []


@pytest.mark.parametrize("period", [1, 2, 8])
def test_an_orbit_with_a_period_hands_over_on_time(ws, period):
    orbit = {"object": "b", "primitives": ["orbit"], "toward": {"x": 900, "y": 300}} | held(period=period)
    assert planned(ws, orbit | {"end": 2.5, "release": True}).plan.layer("b").free_from == 2.5
    states = planned(ws, orbit, {"object": "b", "toward": {"x": 500, "y": 100}}).plan.layer("b").states
    assert [state.t for state in states[-2:]] == pytest.approx([2.3, 4.6])


def test_a_late_first_milestone_delays_an_orbit(ws):
    stops = [{"t": t, "x": x, "y": 300} for t, x in [(1, 700), (1.75, 900), (2.5, 700), (3.25, 900)]]
    solution = planned(ws, {"object": "b", "primitives": ["orbit"], "milestones": stops})
    assert np.ptp(solution.at([0, 0.3, 1])["b"], axis=0).max() == 0
    assert solution.parameters["b"]["period"] == pytest.approx(1.5, abs=0.01)


@pytest.mark.parametrize("then", [[], [{"object": "b", "primitives": ["hold"]}]])
def test_a_drift_stops_at_its_end_and_what_waits_for_it_starts_then(ws, then):
    call_tool(ws, "set_scene", {"added": WEATHER[:1]})
    drift = {"object": "b", "primitives": ["drifting"], "toward": {"x": 500, "y": 100}, "start": 1, "end": 3}
    solution = planned(ws, drift, *then, {"object": "snow", "primitives": ["particles"], "after": "b"})
    assert solution.at([1, 3, 5])["b"][:, 0] == pytest.approx([0.7, 0.5, 0.5], abs=0.005)
    assert solution.masses["snow"].start == pytest.approx(3, abs=0.02)


def test_snow_clears_at_its_end_and_rain_can_wait_for_it(ws):
    call_tool(ws, "set_scene", {"added": WEATHER})
    snow = {"object": "snow", "primitives": ["particles"], "start": 1}
    rain = {"object": "rain", "primitives": ["particles"], "after": "snow"}
    masses = planned(ws, snow | {"end": 3}, rain).masses
    assert [masses["snow"].at(t).opacities.any() for t in (0.9, 2.9, 3.5)] == [False, True, False]
    assert masses["rain"].start == 3
    with pytest.raises(InputError, match="snow goes on for ever"):
        planned(ws, snow, rain)


def test_slow_sparks_keep_to_their_arrow(ws):
    solution = keyed(ws, "sparks", [(0.2, 0.2), (0.5, 0.7)], motion="particles", like="sparks", at=[0, 3])
    assert np.imag(solution.masses["sparks"].at(4).positions).min() > 0.15


def test_a_vessel_empties_by_its_end_and_can_be_put_back(ws):
    pour = {"object": "a", "primitives": ["pour"], "toward": {"x": 900, "y": 950}, "start": 1, "end": 3}
    mass = planned(ws, pour | held(red=200)).masses["a"]
    assert mass.at(2).opacities.any() and not mass.at(3.3).opacities.any()
    back = planned(ws, pour, {"object": "a", "milestones": [{"t": 4.5, "state": 0}]})
    assert back.at(5)["a"][0] == pytest.approx(back.at(0)["a"][0], abs=1e-3) and back.masses["a"].start < 3


def test_a_melt_pauses_at_a_repeated_point(ws):
    points = [TOP, (0.3, TOP[1] + 0.05), (0.3, TOP[1] + 0.05), (0.3, FLOOR - 0.1)]
    _, paused, still, last = keyed(ws, "a", points, motion="melt", at=[0, 1, 3, 4]).at([0, 1, 3, 4])["a"][:, 1]
    assert paused == pytest.approx(still) and last > still + 0.03


def test_a_dent_that_springs_back_is_the_dent_that_stays(ws):
    edge, deep = (0.3, THINGS[0].y - 0.175), (0.3, THINGS[0].y - 0.09)
    stays = keyed(ws, "a", [edge, deep], motion="dent", at=[0, 1])
    assert stays.warps["a"].at(edge, 1)[0, 0] == pytest.approx(deep, abs=0.015)
    returns = keyed(ws, "a", [edge, deep, edge], motion="dent", at=[0, 1, 2])
    assert returns.plan.layer("a").warp.pins == stays.plan.layer("a").warp.pins


def test_a_closed_stroke_is_painted_as_a_stroke(ws):
    ring = [TOP, (0.35, TOP[1]), (0.35, TOP[1] + 0.1), TOP]
    assert len(keyed(ws, "a", ring, motion="tint", colour="red").plan.layer("a").warp.stain) > 2


@pytest.mark.parametrize("motion", ["spin", "sway", "flutter", "pour", "cut", "particles"])
def test_what_cannot_pause_says_so(ws, motion):
    with pytest.raises(InputError, match=f"{motion} cannot pause"):
        keyed(ws, "a", [TOP, (0.4, TOP[1]), (0.4, TOP[1]), (0.5, 0.8)], motion=motion, at=[0, 1, 3, 4])


@pytest.mark.parametrize("motion", ["spin", "flutter", "melt", "cut"])
def test_what_cannot_turn_back_says_so(ws, motion):
    with pytest.raises(InputError, match="cannot turn back"):
        keyed(ws, "a", [TOP, (0.4, TOP[1] + 0.05), TOP], motion=motion)


def test_a_later_start_that_falls_within_milestones_is_refused(ws):
    first = {"object": "b", "milestones": [{"t": 3, "x": 500}]}
    with pytest.raises(InputError, match="overlap"):
        planned(ws, first, {"object": "b", "toward": {"x": 500, "y": 100}, "start": 2})


@pytest.mark.parametrize("law", ["orbit", "spring"])
def test_a_given_period_is_kept_after_a_wait(ws, law):
    first = {"object": "a", "toward": {"x": 100, "y": 1000 * THINGS[0].y}, "end": 2}
    waiting = {"object": "b", "primitives": [law], "toward": {"x": 900, "y": 300}, "after": "a"} | held(period=1)
    assert planned(ws, first, waiting).parameters["b"]["period"] == 1 and faults_of(ws) == []


def test_a_later_motion_may_go_back_to_the_very_start(ws):
    rest = planned(ws, {"object": "b", "stays": "fixed"}, {"object": "a", "toward": {"x": 100, "y": 700}}).at(0)["b"][0]
    there = {"object": "b", "toward": {"x": 300, "y": 300}, "end": 2}
    back = {"object": "b", "toward": {"x": 1000 * rest[0], "y": 1000 * rest[1]}, "end": 4}
    assert planned(ws, there, back).at([2, 4])["b"][:, 0] == pytest.approx([0.3, 0.7], abs=0.01)


def test_a_pour_empties_as_soon_whatever_follows_it(ws):
    pour = {"object": "a", "primitives": ["pour"], "toward": {"x": 750, "y": 900}, "start": 0.2, "end": 1.2}
    away = {"object": "a", "milestones": [{"t": 1.6, "state": 0}, {"t": 4.9, "x": 100}]}
    alone, followed = (planned(ws, *motions).masses["a"].at(0.9) for motions in ([pour], [pour, away]))
    assert alone.opacities.any() and followed.opacities.sum() == pytest.approx(alone.opacities.sum(), rel=0.05)


def test_a_size_that_comes_back_to_all_but_its_own_has_still_changed(ws):
    down = {"object": "a", "primitives": ["deflate"], "end": 2} | held(scale=0.6)
    up = {"object": "a", "primitives": ["inflate"], "end": 4} | held(scale=1.6667)
    top = planned(ws, down, up).warps["a"].at([TOP], [2, 4])[:, 0, 1]
    assert (FLOOR - top) / (FLOOR - TOP[1]) == pytest.approx([0.6, 1], abs=0.02)


def test_a_spin_is_refused_a_rate_besides_its_turn(ws):
    spin = {"object": "a", "primitives": ["spin"], "pivot": {"x": 300, "y": 680}} | held(rate=30)
    with pytest.raises(InputError, match="its rate follows"):
        planned(ws, spin | {"milestones": [{"t": 3, "rotation": 360}]})


def test_a_milestone_on_the_frames_edge_is_moved_like_any_other():
    assert Milestone(t=1, x=0).moved(0.25, 0.5) == Milestone(t=1, x=250)
    assert Milestone(t=1, y=0).moved(0.25, 0.5) == Milestone(t=1, y=500)
