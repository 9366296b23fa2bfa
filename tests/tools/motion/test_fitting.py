"""Laws of motion through key states."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from staged import layer, plan_with

from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import PRIMITIVES, fit, solve
from phyrpr.tools.motion.arrow_paths import along_arrow
from phyrpr.tools.motion.plan import CameraState, Fitted, State
from phyrpr.tools.motion.solver import retimed

DISC = [(0.05 * np.cos(a), 0.05 * np.sin(a)) for a in np.linspace(0, 2 * np.pi, 24, endpoint=False)]
PLACES = st.integers(0, 100).map(lambda n: n / 100)
KEYS = st.lists(st.tuples(st.floats(0.05, 2), PLACES, PLACES), min_size=2, max_size=6).map(np.array)


def dropped(t, gravity=4.0, restitution=0.7, height=0.6):
    """An exact bounce, hop by hop."""
    rows = []
    for now in t:
        speed = np.sqrt(2 * gravity * height)
        since = now + speed / gravity
        while since > 2 * speed / gravity > 1e-6:
            since, speed = since - 2 * speed / gravity, speed * restitution
        rows.append((0.2 * now, 0.9 - max(speed * since - gravity * since**2 / 2, 0)))
    return np.array(rows)


FALL = np.sqrt(0.3)
BOUNCE_KEYS = FALL * np.array([0, 1, 1.7, 1 + 1.4 + 0.98])


def swung(t):
    angle = 0.5 * np.exp(-0.1 * t) * np.cos(np.pi * t)
    return np.c_[0.5 + 0.6 * np.sin(angle), 0.6 * np.cos(angle)]


LAWS = {
    "ballistic": (lambda t: np.c_[0.4 * t, 0.8 - 1.5 * t + t**2], [0, 0.75, 1.6], {"gravity": 2}),
    "bounce": (dropped, BOUNCE_KEYS, {"gravity": 4, "restitution": 0.7}),
    "roll": (lambda t: np.outer(np.minimum(t, 2) * (4 - np.minimum(t, 2)), [0.2, 0]), [0, 1, 3], {"friction": 0.4}),
    "pendulum": (swung, [0, 0.5, 1, 4], {"period": 2, "length": 0.6}),
    "spring": (lambda t: np.outer(np.exp(-0.3 * t) * np.cos(5 * t), [0, 1]), np.pi * np.r_[0, 0.1, 0.2, 0.8], {}),
    "orbit": (lambda t: np.c_[np.cos(-2 * t), np.sin(-2 * t)], [0, 0.6, 1.5, 4], {"radius": 1, "period": np.pi}),
    "drifting": (lambda t: np.outer(t + np.expm1(-2 * t) / 2, [0.1, -0.2]), [0, 1, 3], {"rise": 0.2}),
}


@pytest.mark.parametrize("name", LAWS)
def test_a_few_states_predict_the_rest_and_give_the_parameters(name):
    truth, keys, parameters = LAWS[name]
    keys, t = np.array(keys, float), np.linspace(0, keys[-1], 200)
    result = fit(name, keys, truth(keys))
    assert np.abs(result.at(t) - truth(t)).max() < 0.02 * np.ptp(truth(t), axis=0).max()
    assert {key: result.parameters[key] for key in parameters} == pytest.approx(parameters, rel=0.05)
    assert result.bend < 0.01


@pytest.mark.parametrize("name", PRIMITIVES)
@settings(max_examples=20)
@given(keys=KEYS, approximate=st.booleans())
def test_any_states_are_hit_by_a_finite_repeatable_path_or_refused_by_number(name, keys, approximate):
    times, points = np.cumsum(keys[:, 0]), keys[:, 1:]
    try:
        result = fit(name, times, points, approximate=approximate)
    except InputError as error:
        assert name in ("bounce", "pendulum") and str(error).startswith("State ")
        return
    t = np.linspace(0, times[-1] + 1, 50)
    assert result.at(result.times) == pytest.approx(points, abs=1e-6)
    assert np.isfinite(result.at(t)).all() and (np.diff(result.times) > 0).all()
    assert (fit(name, times, points, approximate=approximate).at(t) == result.at(t)).all()


@pytest.mark.parametrize("name", LAWS)
def test_units_do_not_change_a_fit(name):
    truth, keys, _ = LAWS[name]
    keys, t = np.array(keys, float), np.linspace(0, keys[-1], 30)
    scaled = fit(name, 7 + 50 * keys, 300 * truth(keys) - 40)
    assert (scaled.at(7 + 50 * t) + 40) / 300 == pytest.approx(fit(name, keys, truth(keys)).at(t), abs=2e-3)


@settings(max_examples=30)
@given(name=st.sampled_from(["bounce", "ballistic", "roll"]), x=PLACES, y=PLACES, seconds=st.floats(0.5, 5))
def test_passive_motion_gains_no_energy(name, x, y, seconds):
    result, step = fit(name, [0, seconds], [(0.505, 0.3), (x, y)]), seconds * 1e-6
    t = np.linspace(0.001, 0.999, 300) * seconds
    speeds = np.linalg.norm(result.at(t + step) - result.at(t - step), axis=1) / (2 * step)
    energy = speeds**2 / 2 - result.parameters.get("gravity", 0) * result.at(t)[:, 1]
    assert (energy - np.minimum.accumulate(energy)).max() < 0.01 * speeds.max() ** 2


def test_a_ball_that_is_first_seen_falling_may_rebound_higher():
    keys, t = np.r_[0.45, BOUNCE_KEYS[1:]], np.linspace(0.45, BOUNCE_KEYS[-1], 50)
    assert fit("bounce", keys, dropped(keys)).at(t) == pytest.approx(dropped(t), abs=0.02)


def test_rough_times_are_solved():
    rough = np.linspace(0, BOUNCE_KEYS[-1], 4)
    solved = fit("bounce", rough, dropped(BOUNCE_KEYS), approximate=True)
    assert solved.times[2] / solved.times[1] == pytest.approx(1.7, abs=0.05)
    assert solved.parameters["restitution"] == pytest.approx(0.7, abs=0.02)
    assert solved.bend < 0.01 < fit("bounce", rough, dropped(BOUNCE_KEYS)).bend


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("bounce", [0, 0.5, 1], [(0, 0.5), (0.1, 0.9), (0.2, 0.1)]), "State 2 is 2 times as high.*55%"),
        (("bounce", [0, 0.6, 1.2, 1.8], [(0, 0.5), (0.1, 0.9), (0.2, 0.3), (0.3, 0.9)]), "State 2 is 1.5 times"),
        (("pendulum", [0, 1], [(0, 0), (0, 1)]), "State 1.*spring"),
        (("roll", [0, 1], [(0, 0), (1, 0)], {"gravity": 1}), "not a parameter of roll.*friction"),
        (("bounce", [0, 1], [(0, 0), (1, 1)], {"restitution": 1.5}), "from 0 to 1"),
        (("linear", [0, 0], [(0, 0), (1, 0)]), "increasing"),
        (("linear", [0, 1], [(0, 0), (1,)]), "for each"),
    ],
)
def test_what_cannot_be_fitted_is_named(arguments, named):
    with pytest.raises(InputError, match=named):
        fit(*arguments)


def moving(primitives, *states, name="a", **more):
    return layer(name, Fitted(states=[State(t=t, x=x, y=y) for t, x, y in states], primitives=primitives, **more), DISC)


def jump_at(solution, t):
    before, at, after = solution.at([t - 1e-4, t, t + 1e-4])["a"][:, :2]
    return np.linalg.norm(after - 2 * at + before) / 1e-4


def test_a_ball_rolls_off_a_table_with_no_jump_in_speed_and_lands_with_one():
    ball = moving(["roll", "ballistic", "roll"], (0, 0.1, 0.3), (1, 0.5, 0.3), (1.6, 0.7, 0.9), (3, 0.9, 0.9))
    solution = solve(plan_with([ball], view="side"))
    assert jump_at(solution, 1) < 0.01 and jump_at(solution, 1.6) > 1
    assert solution.parameters["a"]["gravity"] == pytest.approx(2 * 0.6 / 0.6**2, rel=0.05)
    assert [contact.t for contact in solution.contacts] == [1.6] and solution.bends["a"].share < 0.02
    assert solution.at(1)["a"][0, 3] == pytest.approx(np.degrees(0.4 / 0.05), rel=0.01)


def test_one_gravity_serves_all_stretches_and_layers():
    throws = moving(
        ["ballistic", "ballistic", "hold", "ballistic"],
        *[(0, 0.1, 0.8), (0.5, 0.2, 0.5), (1, 0.3, 0.8)],
        (1.5, 0.3, 0.8),
        (2.5, 0.9, 0.8),
    )
    solution = solve(plan_with([throws, moving(["ballistic"], (0, 0.5, 0.5), (1, 0.6, 0.5), name="b")], view="side"))
    rows = solution.at([0.5, 2])
    assert (rows["a"][1, 1], rows["b"][0, 1]) == pytest.approx((0.5, 0.2), abs=1e-3)


def test_a_bounce_reports_its_contacts_and_its_floor():
    states = [(t, *place) for t, place in zip(BOUNCE_KEYS, dropped(BOUNCE_KEYS), strict=True)]
    solution = solve(plan_with([moving(["bounce"], *states)], view="side"))
    first, unseen = solution.contacts[:2]
    assert (first.t, unseen.t, unseen.speed / first.speed) == pytest.approx((FALL, 2.4 * FALL, 0.7), abs=0.01)
    assert solution.ground([0, 1])["a"] == pytest.approx(0.95, abs=0.003)


def test_a_pendulum_turns_with_its_string():
    keys = np.array([0, 0.5, 1, 3])
    rows = solve(plan_with([moving(["pendulum"], *np.c_[keys, swung(keys)])])).at(keys)["a"]
    assert rows[:3, 3] == pytest.approx(np.degrees([0, 0.5, 0.5 + 0.5 * np.exp(-0.1)]), abs=2)


def test_a_bend_names_the_state_and_where_the_law_puts_it():
    states = [(t, 0.1 + 0.3 * t, 0.2 + 0.1 * t * t + 0.2 * (t == 1)) for t in np.arange(0, 2.5, 0.5)]
    bend = solve(plan_with([moving(["ballistic"], *states)])).bends["a"]
    assert bend.state == 2 and bend.share > 0.1 and bend.lawful[1] < 0.4


def test_solved_times_are_written_into_the_plan():
    plan = retimed(plan_with([moving(["ballistic"], (0, 0.1, 0.8), (0.3, 0.5, 0.2), (2, 0.9, 0.8))]), ["a"])
    assert [state.t for state in plan.layers[0].motion.states] == pytest.approx([0, 1, 2], abs=0.01)


def test_the_camera_eases_and_stays_inside_the_picture():
    plan = plan_with([]).model_copy(update={"camera": [CameraState(t=0), CameraState(t=2, x=1, zoom=2)]})
    rows = solve(plan).camera([0, 0.02, 1, 3])
    assert rows[-1] == pytest.approx((0.75, 0.5, 2)) and rows[1, 2] < 1.001 < rows[2, 2]


def test_a_bounce_told_that_it_rests_stays_at_its_last_state():
    times, places = [0, 0.7, 1.3, 4.5], [(0.3, 0.25), (0.6, 0.75), (0.8, 0.45), (1.5, 0.75)]
    assert np.ptp(fit("bounce", times, places, {"rests": 1}).at([4.5, 4.7, 5]), axis=0).max() < 1e-3
    assert np.ptp(fit("bounce", times, places).at([4.5, 4.7, 5]), axis=0).max() > 0.01


@given(hops=st.integers(2, 5), height=st.floats(0.1, 0.4), drawn=st.sampled_from(["apexes", "timed", "level"]))
@settings(max_examples=20)
def test_a_throw_lands_wherever_its_arrow_turns_upward(hops, height, drawn):
    arrow = [(x, 0.8 - height * (n % 2)) for n, x in enumerate(np.linspace(0.1, 0.9, 2 * hops + 1).tolist())]
    arrow = arrow[::2] if drawn == "level" else arrow
    at = None if drawn == "apexes" else np.linspace(0.5, 2.5, len(arrow)).tolist()
    motion = along_arrow(State(x=0.1, y=0.8), arrow, "ballistic", 1, 3, at=at)
    solution = solve(plan_with([layer("a", motion, [])], view="side"))
    y = solution.at(np.linspace(0, 3, 600))["a"][:, 1]
    assert np.count_nonzero(np.diff((y < 0.79).astype(int)) == 1) == hops
    assert y.max() < 0.801 and solution.bends["a"].share < 0.05
    assert drawn == "level" or y.min() == pytest.approx(0.8 - height, abs=0.01)
