"""Simulated bodies."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from staged import layer, plan_with

from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import solve
from phyrpr.tools.motion.physics.forms import form_of
from phyrpr.tools.motion.plan import Fitted, Fixed, Simulated, State, Surface
from phyrpr.tools.planning.staging.aiming import aimed
from phyrpr.tools.planning.staging.floors import with_floors

RADIUS = 0.05
DISC = [(RADIUS * np.cos(a), RADIUS * np.sin(a)) for a in np.linspace(0, 2 * np.pi, 24, endpoint=False)]
BOX = [(-0.05, -0.05), (0.05, -0.05), (0.05, 0.05), (-0.05, 0.05)]
FLOOR = Surface(start=(-1, 0.9), end=(2, 0.9))
TIMES = np.arange(361) / 120


def body(name, x, y, velocity=None, outline=DISC, **fields):
    return layer(name, Simulated(state=State(x=x, y=y), velocity=velocity), outline, **fields)


def rack(velocity, aspect=1.0, spacing=2.02 * RADIUS):
    places = [(0.5 + row * spacing * 0.866, 0.5 + (n - row / 2) * spacing) for row in range(3) for n in range(row + 1)]
    balls = [body(f"ball{n}", x / aspect, y) for n, (x, y) in enumerate(places)]
    return [body("cue", 0.15 / aspect, 0.5, velocity), *balls]


def places(solution):
    return np.array([rows[:, :2] for rows in solution.at(TIMES).values()]) * (solution.plan.aspect, 1)


@settings(max_examples=15)
@given(speed=st.floats(0.3, 3), angle=st.floats(-0.25, 0.25))
def test_a_break_is_finite_and_repeatable_gains_no_energy_and_nothing_sinks(speed, angle):
    plan = plan_with(rack((speed * np.cos(angle), speed * np.sin(angle))))
    path = places(solve(plan))
    assert np.isfinite(path).all() and (path == places(solve(plan))).all()
    assert (np.diff(path, axis=1) ** 2).sum(axis=(0, 2)).max() * 120**2 <= 1.001 * speed**2
    apart = np.linalg.norm(path[:, None] - path, axis=-1)[np.triu_indices(len(path), 1)]
    assert apart.min() > 1.9 * RADIUS and 0.9 * RADIUS < path.min() < path.max() < 1 - 0.9 * RADIUS


@settings(max_examples=8)
@given(aspect=st.floats(0.5, 2.5), view=st.sampled_from(["top", "side"]))
def test_the_frames_shape_does_not_change_the_physics(aspect, view):
    def path(aspect):
        states = [State(t=0, x=0.1 / aspect, y=0.3), State(t=0.6, x=0.4 / aspect, y=0.8)]
        thrown = layer("a", Fitted(states=states, primitives=["ballistic"], release=0.5), DISC)
        plan = plan_with([thrown, body("b", 0.46 / aspect, 0.85)], aspect, view=view, walls=False)
        return places(solve(plan.with_scene(surfaces=[Surface(start=(-9, 0.9), end=(9, 0.9))])))

    assert path(aspect) == pytest.approx(path(1.0), abs=2e-3)
    assert np.ptp(path(1.0)[1, :, 0]) > RADIUS


def test_momentum_is_shared_by_mass_and_each_body_gets_a_contact():
    solution = solve(plan_with([body("a", 0.2, 0.5, (0.4, 0), mass=1), body("b", 0.5, 0.5, mass=3)], slowing=0))
    speeds = [np.diff(rows[:, 0])[0] for rows in solution.at([0.7, 1.7]).values()]
    assert speeds == pytest.approx([0.4 * (1 - 3 * 0.85) / 4, 0.4 * 1.85 / 4], abs=0.01)
    first, second = solution.contacts[:2]
    assert {(one.name, one.other, one.normal[0]) for one in (first, second)} == {("a", "b", -1), ("b", "a", 1)}
    assert (first.t, first.speed) == pytest.approx((0.5, 0.4), abs=0.01)


@pytest.mark.parametrize("view", ["top", "side"])
def test_what_nothing_touches_stays_exactly_still_though_the_masks_overlap(view):
    pile = [body("low", 0.8, 0.852, outline=BOX), body("high", 0.83, 0.758, outline=BOX), body("deep", 0.79, 0.85)]
    path = places(solve(plan_with([body("a", 0.2, 0.3, (0, 0.5)), *pile], view=view, surfaces=[FLOOR])))
    assert np.ptp(path[0]) > 0.3 and not np.ptp(path[1:], axis=1).any()


def test_a_planned_body_is_not_deflected_and_what_it_carried_falls():
    states = [State(t=0.2, x=0.5, y=0.85), State(t=0.4, x=0.1, y=0.85)]
    pulled = layer("low", Fitted(states=states, primitives=["linear"]), BOX)
    solution = solve(with_floors(plan_with([pulled, body("high", 0.5, 0.75, outline=BOX)], view="side")))
    low, high = places(solution)
    assert low[-1] == pytest.approx((0.1, 0.85)) and high[-1, 1] == pytest.approx(0.85, abs=0.01)
    assert (high[:24] == high[0]).all() and solution.ground(0)["high"] == pytest.approx(0.9, abs=0.005)


def test_a_body_slides_off_a_shelf_and_passes_what_it_is_told_to():
    shelf = Surface(start=(0, 0.4), end=(0.5, 0.4), friction=0.01)
    post = layer("post", Fixed(state=State(x=0.35, y=0.35)), BOX)
    for passes, falls in [([], False), (["post"], True)]:
        box = body("box", 0.15, 0.35, (0.6, 0), BOX, passes=passes)
        box.material = box.material.model_copy(update={"restitution": 0})
        assert (places(solve(plan_with([box, post], view="side", surfaces=[shelf])))[0, -1, 1] > 1) == falls


@pytest.mark.parametrize(
    ("view", "blocked", "rebound"),
    [("top", False, False), ("top", True, False), ("top", False, True), ("side", False, False), ("side", False, True)],
)
def test_a_launch_is_found_straight_or_off_a_cushion(view, blocked, rebound):
    plan = plan_with([body("a", 0.2, 0.6), body("b", 0.5, 0.6 if blocked else 0.06)], view=view, surfaces=[FLOOR])
    solution = solve(plan.with_motions({"a": aimed(plan, "a", (0.8, 0.6), 1.0, rebound)}))
    assert solution.at(1)["a"][0, :2] == pytest.approx((0.8, 0.6), abs=0.003)
    assert [contact.other for contact in solution.contacts if contact.t < 1] == [None] * (blocked or rebound)


def test_a_place_out_of_reach_is_refused():
    with pytest.raises(InputError, match="No launch brings a there"):
        aimed(plan_with([body("a", 0.2, 0.5)], seconds=0.5), "a", (1.5, 0.5), 0.5)


def test_the_order_of_drawing_does_not_change_a_break():
    layers = rack((2.5, 0.1))
    assert np.array_equal(places(solve(plan_with(layers))), places(solve(plan_with(layers[::-1])))[::-1])


@pytest.mark.parametrize(("sides", "is_disc"), [(5, False), (6, False), (8, False), (12, True), (24, True)])
def test_a_regular_polygon_keeps_its_corners_unless_it_is_all_but_round(sides, is_disc):
    outline = [(RADIUS * np.cos(a), RADIUS * np.sin(a)) for a in 0.2 + 2 * np.pi * np.arange(sides) / sides]
    plan = plan_with([body("a", 0.5, 0.5, outline=outline)])
    form = form_of(plan, plan.layers[0])
    assert form.radius == (pytest.approx(RADIUS) if is_disc else None)
    assert len(form.corners) == (24 if is_disc else sides) and form.area > 0
