"""Shards, particles, liquids and meshes keep what physics keeps."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from staged import layer, plan_with

from phyrpr.tools.motion import solve
from phyrpr.tools.motion.anchored import Handle, Mesh, Spin
from phyrpr.tools.motion.base import time_scaled
from phyrpr.tools.motion.curves import as_rows
from phyrpr.tools.motion.masses.shards import fractured, launched
from phyrpr.tools.motion.matter import (
    KINDS,
    MAX_COPIES,
    MAX_PARTICLES,
    MAX_SHARDS,
    Particles,
    Pour,
    Shards,
    area_of,
    puddle_of,
)
from phyrpr.tools.motion.plan import Container, Fitted, Fixed, State, Surface
from phyrpr.tools.motion.warps.mesh import FILM, melted_away

SQUARE = [(-0.1, -0.1), (0.1, -0.1), (0.1, 0.1), (-0.1, 0.1)]
ELL = [(-0.1, -0.1), (0, -0.1), (0, 0), (0.1, 0), (0.1, 0.1), (-0.1, 0.1)]
BAR = [(-0.3, -0.02), (0.3, -0.02), (0.3, 0.02), (-0.3, 0.02)]
MIDDLE = Fixed(state=State(x=0.5, y=0.5))
FALL = Fitted(states=[State(x=0.4, y=0.2), State(t=0.7, x=0.5, y=0.7)], primitives=["ballistic"])
GLASS = Container(name="glass", inside=[(0.55, 0.6), (0.6, 0.9), (0.7, 0.9), (0.75, 0.6)], image="")
SEEDS = st.integers(0, 10**6)
few = settings(max_examples=12, deadline=None, derandomize=True)


def breaking(**shards):
    return plan_with([layer("it", FALL, ELL, matter=Shards(**shards))], view="side")


def tipping(turn=110, name="it", **pour):
    inside = [(0.3, 0.2), (0.32, 0.4), (0.48, 0.4), (0.5, 0.2)]
    motion = Fitted(states=[State(x=0.4, y=0.3), State(t=1.2, x=0.4, y=0.3, r=turn)], primitives=["linear"])
    return layer(name, motion, SQUARE, matter=Pour(inside=inside, target=(0.65, 0.85), **pour), solid=False)


def drifting(like, box=(0, 0, 1, 1), **scene):
    particles = Particles(like=like, count=200, arrow=((0.5, 0.1), (0.55, 0.9)), travel=1, box=box)
    return plan_with([layer("it", MIDDLE, SQUARE, matter=particles)], view="side", **scene)


@few
@given(SEEDS, st.integers(2, 80))
def test_shards_add_up_to_the_object(seed, count):
    plan = breaking(count=count)
    pieces = fractured(plan, plan.layers[0], plan.layers[0].matter, np.random.default_rng(seed))
    assert len(pieces) == count
    assert sum(one.area for one in pieces) == pytest.approx(shapely.Polygon(ELL).area)


@few
@given(SEEDS, st.complex_numbers(max_magnitude=5))
def test_shards_keep_the_momentum_of_the_whole(seed, speed):
    random = np.random.default_rng(seed)
    areas = random.uniform(0.1, 1, 30)
    velocities, _ = launched(random.normal(size=(30, 2)) @ (0.1, 0.1j), areas, speed, True, Shards(), random)
    assert np.average(velocities, weights=areas) == pytest.approx(speed, abs=1e-9)
    assert np.abs(velocities - speed).max() > 0.05


def test_in_flight_the_shards_centre_goes_on_as_the_object_went():
    slide = Fitted(states=[State(x=0.2, y=0.5), State(t=2, x=0.8, y=0.5)], primitives=["sampled"])
    mass = solve(plan_with([layer("it", slide, SQUARE, matter=Shards(t=1))], view="top")).masses["it"]
    assert (mass.centre(1.004) - mass.centre(1.001)) / 0.003 == pytest.approx(0.3, abs=0.01)


@few
@given(SEEDS, st.floats(0, 3))
def test_shards_stay_above_their_floor_and_come_to_rest(seed, burst):
    plan = breaking(seed=seed, burst=burst, count=12).model_copy(update={"seconds": 8})
    mass = solve(plan).masses["it"]
    assert max(np.imag(mass.at(t).positions).max() for t in np.linspace(0.7, 8, 200)) < 0.8 + 0.005
    assert np.abs(mass.at(8).positions - mass.at(7.8).positions).max() < 1e-3


@few
@given(st.floats(30, 170), st.floats(0.1, 1), st.sampled_from([None, "glass"]), st.floats(0, 0.9))
def test_a_pour_keeps_its_volume_and_its_pools_are_contained(turn, full, into, level):
    vessel = tipping(turn, full=full, into=into, level=level)
    mass = solve(plan_with([vessel], view="side", containers=[GLASS])).masses["it"]
    volume = full * shapely.Polygon(vessel.matter.inside).area
    for t in np.linspace(0, 3, 13):
        pools = mass.pools(t)
        held = sum(area_of(pool.corners) for pool in pools)
        assert held + mass.weights @ mass.at(t).opacities == pytest.approx(volume, rel=0.02, abs=1e-4)
        for pool in (pool for pool in pools if pool.where == "container"):
            assert shapely.Polygon(GLASS.inside).buffer(1e-6).contains(shapely.Polygon(as_rows(pool.corners)))


@pytest.mark.parametrize("density", [0.9, 1.4])
def test_the_lighter_liquid_ends_on_top(density):
    layers = [tipping(name="a", into="glass", full=0.4, density=density), tipping(name="b", into="glass", full=0.4)]
    masses = solve(plan_with(layers, view="side", containers=[GLASS])).masses
    a, b = (np.imag(masses[name].pools(3)[0].corners) for name in "ab")
    upper, lower = (a, b) if density < 1 else (b, a)
    assert upper.max() == pytest.approx(lower.min(), abs=1e-6)


@pytest.mark.parametrize("like", KINDS)
@pytest.mark.parametrize("box", [(0, 0, 1, 1), None])
def test_no_particle_passes_through_a_surface(like, box):
    mass = solve(drifting(like, box, surfaces=[Surface(start=(-9, 0.6), end=(9, 0.6))])).masses["it"]
    lowest = max(np.imag(mass.at(t).positions).max() for t in np.linspace(0, 3, 40))
    assert lowest == pytest.approx(0.6)


def test_particles_show_only_in_their_box_and_not_in_the_first_frame():
    mass = solve(drifting("snow", (0.2, 0.3, 0.6, 0.7))).masses["it"]
    shown = as_rows(mass.at(2).positions[mass.at(2).opacities > 0])
    assert len(shown) > 80 and (shown >= (0.2, 0.3)).all() and (shown <= (0.6, 0.7)).all()
    assert not mass.at(0).opacities.any()


@pytest.mark.parametrize(
    "plan", [drifting("snow"), drifting("sand", None, gravity=2), plan_with([tipping()], view="side", gravity=2)]
)
def test_a_longer_video_shows_the_same_more_slowly(plan):
    quick, slow = (solve(time_scaled(plan, factor)).masses["it"] for factor in (1, 2))
    assert abs(quick.centre(1.5) - slow.centre(3)) < 1e-3


@pytest.mark.parametrize("view", ["side", "top"])
def test_shards_land_alike_in_slow_motion(view):
    plan = plan_with([layer("it", FALL, ELL, matter=Shards(count=12))], view=view, gravity=2)
    quick, slow = (solve(time_scaled(plan, factor)).masses["it"] for factor in (1, 4))
    assert np.median(abs(quick.at(2.5).positions - slow.at(10).positions)) < 0.005


@pytest.mark.parametrize(
    "make",
    [
        lambda: Shards(count=MAX_SHARDS + 1),
        lambda: Particles(like="snow", count=MAX_PARTICLES + 1, arrow=((0, 0), (1, 1)), travel=1),
        lambda: Particles(like="leaves", count=MAX_COPIES + 1, arrow=((0, 0), (1, 1)), travel=1),
    ],
)
def test_too_many_pieces_are_refused(make):
    with pytest.raises(ValueError, match=r"400|20000"):
        make()


def meshed(outline, **mesh):
    return solve(plan_with([layer("it", MIDDLE, outline, warp=Mesh(during=(0, 2), **mesh))])).warps["it"]


@few
@given(st.floats(-1, 1).filter(lambda angle: abs(angle) > 0.05))
def test_a_bent_bar_reaches_its_head_and_keeps_its_pin_and_its_length(angle):
    head = 0.2 + 0.56 * np.cos(angle) * (1 - angle**2 / 20), 0.5 + 0.56 * np.sin(angle) * (1 - angle**2 / 20)
    warp = meshed(BAR, handles=[Handle(points=[(0.76, 0.5), head])], pins=[(0.2, 0.5)])
    spine = warp.at(np.linspace((0.2, 0.5), (0.76, 0.5), 30), 3)[0]
    assert spine[0] == pytest.approx((0.2, 0.5), abs=0.003) and spine[-1] == pytest.approx(head, abs=0.01)
    assert np.linalg.norm(np.diff(spine, axis=0), axis=1).sum() == pytest.approx(0.56, rel=0.03)


def test_two_handles_turn_a_free_bar_without_bending_it():
    handles = [Handle(points=[(0.3, 0.5), (0.5, 0.7)]), Handle(points=[(0.7, 0.5), (0.5, 0.3)])]
    for ends in meshed(BAR, handles=handles).at([(0.2, 0.5), (0.5, 0.5), (0.8, 0.5)], np.linspace(0, 2, 9)):
        assert np.linalg.norm(ends - (0.5, 0.5), axis=1) == pytest.approx((0.3, 0, 0.3), abs=0.004)


@few
@given(st.floats(0.1, 0.9), st.floats(0, 2))
def test_what_melts_keeps_its_foot_and_its_volume_with_its_puddle(height, t):
    melting = layer("it", MIDDLE, SQUARE, warp=Mesh(during=(0, 2), melts=True, height=height, base=(0.5, 0.6)))
    warp = solve(plan_with([melting])).warps["it"]
    rim = shapely.get_coordinates(shapely.LinearRing(SQUARE).segmentize(0.002)) + 0.5
    solid = shapely.Polygon(warp.at(rim, t)[0])
    centre, ground = melted_away(melting, warp, t)
    assert solid.area + FILM * area_of(puddle_of(centre, ground, "top", 0)) == pytest.approx(0.04, rel=0.02)
    assert centre == pytest.approx(0.5 + 0.6j) and solid.bounds[3] == pytest.approx(0.6)
    assert warp.at((0.5, 0.4), 2)[0, 0, 1] == pytest.approx(0.6 - 0.2 * height, abs=0.002)
    assert solid.bounds[2] - solid.bounds[0] < 0.25 and np.sqrt(ground / np.pi) < 0.2


@few
@given(SEEDS, st.sampled_from([None, 0.95]))
def test_shards_that_go_off_their_ledge_fall_on(seed, floor):
    mass = solve(breaking(seed=seed, ledge=(0.45, 0.55), floor=floor, count=12)).masses["it"]
    ends = mass.at(3).positions
    fallen = np.imag(ends[np.abs(np.real(ends) - 0.5) > 0.12])
    assert len(fallen) and ((fallen > 0.85) & (fallen < 0.955) if floor else fallen > 1).all()


def test_a_stream_does_not_run_back_under_its_vessel():
    vessel = tipping(90)
    vessel.matter.target = (0.42, 0.85)
    mass = solve(plan_with([vessel], view="side")).masses["it"]
    flying = [mass.at(t).positions[mass.at(t).opacities > 0] for t in np.linspace(0, 3, 31)]
    assert np.real(np.concatenate(flying)).min() > 0.48


@pytest.mark.parametrize("tilt", [0.3, 1.0])
def test_a_rider_goes_round_with_its_turntable(tilt):
    table = layer("table", MIDDLE, BAR, warp=Spin(pivot=(0.5, 0.5), rate=90, tilt=tilt))
    upright = tilt < 1
    cup = layer("cup", Fixed(state=State(x=0.7, y=0.5 - 0.1 * upright)), SQUARE, rides="table")
    rows = solve(plan_with([table, cup], seconds=4)).at([1, 2, 4])["cup"]
    expected = np.array([(0.5, 0.5 + 0.2 * tilt), (0.3, 0.5), (0.7, 0.5)]) - (0, 0.1 * upright)
    assert rows[:, :2] == pytest.approx(expected)
    assert rows[:, 3] == pytest.approx(np.array([90, 180, 360]) * (not upright))
