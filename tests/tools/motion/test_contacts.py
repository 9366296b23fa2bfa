"""Simulated bodies."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from staged import layer, plan_with

from phyrpr.tools.checks.plan.verdict import check_plan
from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import read_plan, solve
from phyrpr.tools.motion.anchored import Swing
from phyrpr.tools.motion.events import TOPPLED, events_in
from phyrpr.tools.motion.physics.colliders import collider_of
from phyrpr.tools.motion.plan import Event, Fitted, Fixed, Material, Simulated, State, Surface
from phyrpr.tools.motion.segments import stretched
from phyrpr.tools.motion.tracks import ROTATION
from phyrpr.tools.planning.launch import aimed
from phyrpr.tools.planning.supports import with_floors
from phyrpr.tools.spec.scene import Footing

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
    solution = solve(aimed(plan, "a", (0.8, 0.6), 1.0, rebound))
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
    form = collider_of(plan, plan.layers[0])
    assert form.radius == (pytest.approx(RADIUS) if is_disc else None)
    assert len(form.corners) == (24 if is_disc else sides) and form.area > 0


def energy(solution, name, mass, gyration, gravity):
    """At the middle of each of TIMES' steps."""
    rows = solution.at(TIMES)[name]
    moved, turned = np.diff(rows[:, :2], axis=0) * 120, np.radians(np.diff(rows[:, 3])) * 120
    return mass * (((moved**2).sum(axis=1) + gyration * turned**2) / 2 - gravity * (rows[1:, 1] + rows[:-1, 1]) / 2)


@pytest.mark.parametrize("concave", [True, False])
def test_a_ball_reaches_into_a_hollow_only_if_the_body_is_concave(concave):
    trough = [
        (-0.15, -0.1),
        (-0.1, -0.1),
        (-0.1, 0.05),
        (0.1, 0.05),
        (0.1, -0.1),
        (0.15, -0.1),
        (0.15, 0.1),
        (-0.15, 0.1),
    ]
    dead = Material(restitution=0.1)
    layers = [body("ball", 0.5, 0.3, (0, 0), material=dead), body("trough", 0.5, 0.8, outline=trough, concave=concave)]
    solution = solve(plan_with(layers, view="side", surfaces=[FLOOR]))
    assert solution.at(3)["ball"][0, 1] == pytest.approx(0.8 if concave else 0.65, abs=0.005)
    assert [check.name for check in check_plan(solution) if check.status == "failed"] == []


@settings(max_examples=12)
@given(x=st.floats(0.58, 0.78), mass=st.floats(0.2, 20), kept=st.floats(0, 1), off=st.floats(-0.05, 0.05))
def test_a_seesaw_keeps_its_pivot_and_gains_no_energy(x, mass, kept, off):
    bar = [(-0.3, -0.01), (0.3, -0.01), (0.3, 0.01), (-0.3, 0.01)]
    plank = layer("plank", Simulated(state=State(x=0.5, y=0.8), pivot=(0.5 + off, 0.8)), bar, mass=1)
    ball = body("ball", x, 0.3, (0, 0), mass=mass, material=Material(restitution=kept))
    solution = solve(plan_with([ball, plank], view="side", gravity=2, surfaces=[FLOOR]))
    rows = solution.at(TIMES)["plank"]
    pinned = rows[:, 0] + 1j * rows[:, 1] + off * np.exp(1j * np.radians(rows[:, 3]))
    assert np.abs(pinned - pinned[0]).max() < 1 / 1080 and np.abs(rows[:, 3]).max() > 5
    total = energy(solution, "ball", mass, RADIUS**2 / 2, 2) + energy(solution, "plank", 1, 0.03, 2)
    assert total.max() < total[0] + 0.01 * mass


@settings(max_examples=10)
@given(push=st.floats(90, 170), mass=st.floats(0.1, 10), lean=st.floats(-15, 15))
def test_a_pendulum_swings_as_alone_until_it_hits_and_then_has_less_energy(push, mass, lean):
    swing = Swing(pivot=(0.4, 0.2), push=-push, lean=lean, period=2, damping=0)
    bob = layer("bob", Fixed(state=State(x=0.4, y=0.7)), DISC, warp=swing, mass=1)
    block = body("block", 0.58, 0.75, outline=[(x / 2, 3 * y) for x, y in BOX], mass=mass)
    plan = plan_with([bob, block], view="side", surfaces=[FLOOR])
    solution, alone = solve(plan), solve(plan, contacts=False)
    before = next(hit.t for hit in solution.contacts if hit.name == "bob") - 0.01 > TIMES
    rows = solution.at(TIMES)["bob"]
    assert np.abs(rows - alone.at(TIMES)["bob"])[before, :2].max() < 0.003 and solution.moves("block")
    assert np.abs(np.hypot(*(rows[:, :2] - swing.pivot).T) - 0.5).max() < 1 / 1080
    angles = np.radians(rows[:, 3] + lean)
    left = (np.diff(angles) * 120) ** 2 / 2 + np.pi**2 * (1 - np.cos((angles[1:] + angles[:-1]) / 2))
    assert left.max() < 1.01 * left[0] and left[-1] < 0.98 * left[0]


@pytest.mark.parametrize("concave", [False, True])
def test_a_body_whose_base_slants_in_perspective_stays_level_when_it_is_tapped(concave):
    car = [(-0.2, -0.08), (0.2, -0.08), (0.2, 0.1), (0.15, 0.1), (0.1, 0.03), (-0.2, 0.02)]
    tap = body("ball", 0.2, 0.5, (0.3, 0), mass=0.01)
    plan = plan_with([tap, body("car", 0.5, 0.8, outline=car, concave=concave)], view="side")
    solution = solve(with_floors(plan, {"ball": Footing(level=0.9)}))
    assert any(hit.other for hit in solution.contacts)
    assert np.abs(solution.at(TIMES)["car"][:, ROTATION]).max() < 1


@pytest.mark.parametrize(("spin", "falls"), [(7.2, False), (9, True)])
def test_what_rocks_back_has_not_toppled(spin, falls):
    slab = [(-0.15, -0.02), (0.15, -0.02), (0.15, 0.02), (-0.15, 0.02)]
    motion = Simulated(state=State(x=0.5, y=0.88), velocity=(0.02 * spin, -0.15 * spin), spin=np.degrees(spin))
    solution = solve(plan_with([layer("slab", motion, slab)], view="side", surfaces=[FLOOR], gravity=6))
    (event,) = events_in(solution, [Event(kind="topples", object="slab")])
    assert solution.at(TIMES)["slab"][:, ROTATION].max() > TOPPLED and (event.t is not None) == falls


@pytest.mark.parametrize("factor", [0.7, 1.4, 3])
@pytest.mark.parametrize("view", ["top", "side"])
def test_a_break_ends_the_same_in_slow_motion(view, factor):
    plan = plan_with(rack((2.5, 0.1)), view=view, surfaces=[FLOOR]).replace(seconds=7)
    slow = solve(read_plan(stretched(plan, factor).model_dump_json().encode()))
    for name, rows in solve(plan).at(TIMES).items():
        assert slow.at(factor * TIMES)[name] == pytest.approx(rows, abs=1e-6)


def test_a_body_that_comes_loose_while_another_leans_on_it_gives_way():
    late = layer("box", Simulated(state=State(t=1, x=0.5, y=0.5)), BOX)
    solution = solve(plan_with([body("ball", 0.5, 0.4, (0, 0)), late], view="side", gravity=2))
    assert solution.at(0.9)["box"][0, 1] == 0.5 and solution.at(1.5)["box"][0, 1] > 0.7
