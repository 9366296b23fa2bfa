"""A hinge or a mesh that pauses or goes back, however that is asked."""

import numpy as np
import pytest
from staged import keyed, planned, workspace

from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing, draw
from phyrpr.tools.checks.plan.arrows import check_arrow
from phyrpr.tools.errors import InputError
from phyrpr.tools.motion.plan import read_plan
from phyrpr.tools.motion.solver import solve
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.spec.requests import MotionRequest, without_unused

THINGS = (Thing("domino", 0.3, FLOOR - 0.2, 0.2), Thing("ball", 0.85, 0.15, 0.06, COLOURS[2]))
PIVOT = (0.3, FLOOR)
TOP = (0.3, FLOOR - 0.36)
HINGE = {"object": "a", "primitives": ["hinge"], "pivot": {"x": 300, "y": 1000 * FLOOR}}
SPIN = HINGE | {"primitives": ["spin"]}
THERE_AND_BACK = [{"t": 2, "rotation": 30}, {"t": 4, "rotation": 0}]


@pytest.fixture
def ws(tmp_path):
    image, masks = draw(DrawnScene(THINGS, "side", (160, 160)))
    return workspace(tmp_path, image, dict(zip("ab", masks, strict=True)), "side", seconds=5)


def turned(degrees):
    """Where the top is then."""
    return TOP[0] + 0.36 * np.sin(np.radians(degrees)), FLOOR - 0.36 * np.cos(np.radians(degrees))


def turn(degrees, **more):
    return HINGE | {"parameters": [{"name": "turn", "value": degrees}]} | more


def size(law, scale=None, **more):
    return {"object": "a", "primitives": [law], "parameters": [{"name": "scale", "value": scale}] * bool(scale)} | more


def angles(solution, times):
    return solution.at(times)["a"][:, 3]


def heights(solution, times):
    top, foot = solution.warps["a"].at([TOP, PIVOT], times)[..., 1].T
    return (foot - top) / 0.36


def test_a_hinge_keeps_the_time_of_each_point_of_its_arrow(ws):
    points = [TOP, turned(60), turned(60), turned(20)]
    solution = keyed(ws, "a", points, motion="hinge", pivot=PIVOT, at=[0.5, 1, 3, 4])
    assert angles(solution, [0.5, 1, 2, 3, 4, 5]) == pytest.approx([0, 60, 60, 60, 20, 20], abs=0.5)
    again = solve(read_plan(solution.plan.to_json().encode()))
    assert angles(again, [3.5]) == pytest.approx(angles(solution, [3.5]))


@pytest.mark.parametrize("keys", [{"motion": "hinge"}, {}, {"motion": "hinge", "turn": 50}])
def test_an_arrow_drawn_there_and_back_opens_and_closes(ws, keys):
    swept = angles(keyed(ws, "a", [TOP, turned(25), turned(50), TOP], pivot=PIVOT, **keys), np.linspace(0, 5, 201))
    assert (swept.max(), swept[-1]) == pytest.approx((50, 0), abs=0.5)


def test_a_door_closes_in_perspective(ws):
    edge = (0.34, 0.6)
    opening = {"motion": "hinge", "pivot": (0.26, 0.6), "at": [0, 2, 4]}
    solution = keyed(ws, "a", [edge, (0.29, 0.6), edge], **opening)
    assert solution.plan.layer("a").warp.axis == "upright"
    assert solution.warps["a"].at(edge, [2, 4])[:, 0, 0] == pytest.approx([0.29, 0.34], abs=0.004)


def test_a_hinge_that_stays_open_fails_an_arrow_that_comes_back(ws):
    there = keyed(ws, "a", [TOP, turned(50)], motion="hinge", pivot=PIVOT)
    both = Arrow(points=[TOP, turned(50), TOP], motion="hinge", pivot=PIVOT)
    shut = solve(there.plan.with_layer((one := there.plan.layer("a")).replace(warp=one.warp.replace(turn=-1))))
    back = keyed(ws, "a", both.points, motion="hinge", pivot=PIVOT)
    assert [check_arrow(1, both, one, "a").status for one in (there, shut, back)] == ["failed", "failed", "passed"]


@pytest.mark.parametrize("motion", ["sway", "pendulum"])
def test_what_is_let_go_is_pushed_to_where_its_arrow_turns_back(ws, motion):
    pivot = PIVOT if motion == "sway" else (0.3, 0.1)
    there, both = (
        keyed(ws, "a", points, motion=motion, pivot=pivot) for points in ([TOP, turned(20)], [TOP, turned(20), TOP])
    )
    assert both.plan.layer("a").warp == there.plan.layer("a").warp


def test_a_hinge_goes_through_all_of_its_milestones(ws):
    stops = [{"t": 1}, {"t": 2, "rotation": 40}, {"t": 3}, {"t": 4, "rotation": -70}, {"t": 5, "state": 0}]
    assert angles(planned(ws, HINGE | {"milestones": stops}), range(6)) == pytest.approx(
        [0, 0, 40, 40, -70, 0], abs=0.1
    )


def test_hinges_follow_one_another_at_their_own_times(ws):
    rolls = {"object": "b", "milestones": [{"t": 3, "x": 600}]}
    solution = planned(ws, turn(60, end=1), turn(-45, after="b", start=0.5, end=1.5), rolls)
    assert angles(solution, [1, 3.5, 4.5, 5]) == pytest.approx([60, 60, 15, 15], abs=0.1)
    assert solution.plan.layer("a").stays_anchored


def test_untimed_hinges_share_the_clip_and_toward_is_a_place(ws):
    back = HINGE | {"toward": {"x": 300, "y": 1000 * (FLOOR - 0.2)}}
    swept = angles(planned(ws, turn(60), back, turn(-30), back), np.linspace(0, 5, 501))
    assert (swept.max(), swept.min(), swept[-1]) == pytest.approx((60, -30, 0), abs=1)
    assert np.abs(np.diff(swept)).max() < 1.5


def test_a_hinge_hurries_to_finish_before_the_next_motion_starts(ws):
    solution = planned(ws, turn(60), {"object": "a", "toward": {"x": 700, "y": 300}, "start": 1})
    assert angles(solution, [1, 5]) == pytest.approx([60, 60], abs=0.5)


def test_a_hinge_turns_back_after_a_travel(ws):
    moved = {"object": "a", "toward": {"x": 673, "y": 1000 * (FLOOR - 0.1)}}
    rows = planned(ws, turn(60), moved, turn(-60)).at([5])["a"][0]
    assert rows[[0, 1, 3]] == pytest.approx([0.5, FLOOR - 0.2, 0], abs=0.01)


@pytest.mark.parametrize(
    ("motions", "expected"),
    [
        ([size("inflate", 1.6, end=2), size("deflate", end=4)], [1.6, 1]),
        ([size("inflate", 1.6, end=2), size("deflate", 0.5, end=4)], [1.6, 0.8]),
        ([size("deflate", 0.5, end=2), size("inflate", end=4)], [0.5, 1]),
        ([size("deflate", 0.5, end=2), size("deflate", 0.3, end=4)], [0.5, 0.15]),
        ([size("inflate", milestones=[{"t": 2, "scale": 1.3}, {"t": 4, "scale": 0.8}])], [1.3, 0.8]),
    ],
)
def test_a_size_goes_up_and_down(ws, motions, expected):
    assert heights(planned(ws, *motions), [0, 2, 4, 5]) == pytest.approx([1, *expected, expected[-1]], abs=0.02)


def test_an_arrow_drawn_there_and_back_swells_and_shrinks(ws):
    out = (0.3, TOP[1] - 0.1)
    solution = keyed(ws, "a", [TOP, out, TOP], motion="inflate", at=[0, 1, 3])
    assert heights(solution, [1, 3]) == pytest.approx([1.5, 1], abs=0.03)


@pytest.mark.parametrize("as_milestones", [True, False])
def test_a_bend_goes_one_way_and_then_the_other(ws, as_milestones):
    bend = HINGE | {"primitives": ["bend"]}
    stops = [{"t": 2, "x": 360, "y": 1000 * (FLOOR - 0.19)}, {"t": 4, "x": 250, "y": 1000 * (FLOOR - 0.19)}]
    legs = [bend | {"toward": {"x": one["x"], "y": one["y"]}, "end": one["t"]} for one in stops]
    solution = planned(ws, *[bend | {"milestones": stops}] if as_milestones else legs)
    assert solution.at([0, 2, 4, 5])["a"][:, 0] == pytest.approx([0.3, 0.36, 0.25, 0.25], abs=0.01)


@pytest.mark.parametrize(
    ("motions", "words"),
    [
        ([turn(60), size("inflate")], "inflate cannot follow hinge"),
        ([turn(60), turn(-60, axis="level")], "first hinge sets the axis"),
        ([size("inflate", 1.2), size("deflate", 1.5)], "deflate one under 1"),
        ([HINGE | {"milestones": [{"t": 2, "rotation": 30, "scale": 2}]}], "takes no scale"),
        ([HINGE | {"primitives": ["sway"], "milestones": THERE_AND_BACK}], "give it one milestone"),
        ([SPIN | {"milestones": THERE_AND_BACK}], "use hinge"),
        ([SPIN | {"milestones": THERE_AND_BACK[:1], "end": 3}], "milestones give its end"),
        ([size("melt", milestones=[{"t": 2, "y": 800, "opacity": 0.5}])], "takes no opacity"),
    ],
)
def test_what_one_warp_cannot_do_is_refused(ws, motions, words):
    with pytest.raises(InputError, match=words):
        planned(ws, *motions)


@pytest.mark.parametrize(
    "motion",
    [turn(500, start=1, end=3) | SPIN, SPIN | {"milestones": [{"t": 1}, {"t": 3, "rotation": 500}]}],
)
def test_a_spin_makes_its_turn_by_its_end_and_runs_down(ws, motion):
    swept = angles(planned(ws, motion), [1, 2.98, 3, 5])
    assert swept == pytest.approx([0, 500, 500, 500], abs=0.2)


def test_a_spin_speeds_up_to_its_rate(ws):
    values = [{"name": "rate", "value": 100}, {"name": "ease_in", "value": 0.4}]
    assert angles(planned(ws, SPIN | {"parameters": values}), [1, 2, 5]) == pytest.approx([25, 100, 400])


def test_a_spin_that_waits_is_seen_to_its_end(ws):
    rolls = {"object": "b", "milestones": [{"t": 4.5, "x": 600}]}
    assert angles(planned(ws, rolls, turn(360, after="b", end=1) | SPIN), [5]) == pytest.approx([360], abs=0.1)


@pytest.mark.parametrize(
    ("motions", "expected"),
    [
        ([HINGE | {"milestones": [{"t": 1, "rotation": 8}, {"t": 2}, {"t": 3, "rotation": 90}]}], [8, 8, 90]),
        ([turn(60, end=1), HINGE | {"milestones": [{"t": 2, "rotation": 0}, {"t": 3, "rotation": 60}]}], [60, 0, 60]),
        ([turn(60, end=1), HINGE | {"milestones": [{"t": 2}, {"t": 3, "rotation": 0}]}], [60, 60, 0]),
        ([turn(60, end=1), HINGE | {"milestones": [{"t": 3, "rotation": 20}]}], [60, 40, 20]),
        ([turn(60, milestones=[{"t": 1}, {"t": 2}])], [0, 60, 60]),
    ],
)
def test_milestones_count_from_the_pose_by_then(ws, motions, expected):
    assert angles(planned(ws, *motions), [1, 2, 3]) == pytest.approx(expected, abs=0.1)


def test_a_given_turn_is_shared_along_a_timed_arc(ws):
    arc = [turned(degrees) for degrees in range(0, 241, 60)]
    solution = keyed(ws, "a", arc, motion="hinge", pivot=PIVOT, turn=120, at=[0, 1, 2, 3, 4])
    assert angles(solution, range(5)) == pytest.approx([0, 30, 60, 90, 120], abs=0.1)


@pytest.mark.parametrize("points", [[TOP] * 3, [TOP, (0.35, TOP[1]), (0.35, 0.6), (0.3, 0.6), TOP]])
def test_a_timed_arrow_that_ends_at_its_tail_still_inflates(ws, points):
    solution = keyed(ws, "a", points, motion="inflate", at=list(range(len(points))))
    assert heights(solution, [5]) == pytest.approx([1.5], abs=0.03)


@pytest.mark.parametrize("case", ["after a travel", "before a travel", "after another"])
def test_a_spin_makes_its_whole_turn_in_the_time_that_it_gets(ws, case):
    travel = {"object": "a", "toward": {"x": 600, "y": 1000 * (FLOOR - 0.2)}}
    motions = {
        "after a travel": [travel | {"end": 2}, turn(360, end=4) | SPIN],
        "before a travel": [turn(360) | SPIN, travel],
        "after another": [turn(360, after="b") | SPIN, {"object": "b", "milestones": [{"t": 3, "x": 600}]}],
    }
    assert angles(planned(ws, *motions[case]), [5]) == pytest.approx([360], abs=0.5)


@pytest.mark.parametrize("more", [{"milestones": [{"t": 2, "rotation": 30}]}, {"primitives": ["spin"]}])
def test_a_turn_that_is_overruled_is_refused_and_dropped_from_a_saved_request(ws, more):
    asked = turn(90) | more
    asked["parameters"] += [{"name": "rate", "value": 15}] * ("primitives" in more)
    with pytest.raises(InputError, match="its turn follows"):
        planned(ws, asked)
    assert angles(planned(ws, without_unused(MotionRequest(**asked), None).model_dump()), [2]) == pytest.approx([30])


def test_a_saved_request_loses_what_its_milestones_never_honoured(ws):
    saved = MotionRequest(**HINGE | {"milestones": [{"t": 2, "rotation": 30, "scale": 2}]})
    assert angles(planned(ws, without_unused(saved, None).model_dump()), [2]) == pytest.approx([30])
