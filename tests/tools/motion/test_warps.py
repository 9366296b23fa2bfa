"""The laws of objects that are held somewhere, measured on the points that `solve` gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from staged import layer, plan_with

from phyrpr.tools.motion import solve
from phyrpr.tools.motion.anchored import Flutter, Hinge, Spin, Sway, Swing, pins_of
from phyrpr.tools.motion.plan import Fixed, State
from phyrpr.tools.motion.projection import projection_of

ALONG = np.linspace(0, 1, 25)
STEM = np.column_stack([np.full(25, 0.5), 0.9 - 0.6 * ALONG])


def moved(warp, points, times, **scene):
    plan = plan_with([layer("a", Fixed(state=State(x=0.5, y=0.5)), [], warp=warp)], seconds=20, **scene)
    return solve(plan).warps["a"].at(points, times) @ [1, 1j]


def stem(**fields):
    return Sway(**{"pivot": STEM[0], "tip": STEM[-1], "grip": STEM[-1], "bend": 3, "during": (0, 0.5)} | fields)


def strongest_wave(aside, times):
    """The period that most of the last column's motion has, and each column's share in it."""
    periods = np.geomspace(0.3, 6, 1500)
    waves = np.exp(2j * np.pi * times / periods[:, None]) * np.hanning(len(times)) @ aside
    best = np.abs(waves[:, -1]).argmax()
    return periods[best], np.abs(waves[best] / waves[best, -1])


@pytest.mark.parametrize("stiffness", [1, 4, 20])
def test_a_beams_first_mode_and_period_are_those_of_beam_theory(stiffness):
    times, root = np.linspace(0.5, 20, 1000), 1.87510
    period, shape = strongest_wave(moved(stem(stiffness=stiffness, damping=0), STEM, times).real - 0.5, times)
    x = root * ALONG
    theory = np.cosh(x) - np.cos(x) - 0.73410 * (np.sinh(x) - np.sin(x))
    assert period == pytest.approx(2 * np.pi / root**2 / stiffness**0.5, rel=0.01)
    assert shape[3:] == pytest.approx(theory[3:] / theory[-1], rel=0.02)


def test_a_heavy_bloom_slows_its_stem_as_rayleigh_says():
    times = np.linspace(0.5, 20, 1000)
    period, _ = strongest_wave(moved(stem(stiffness=20, load=2, damping=0), STEM, times).real - 0.5, times)
    assert period == pytest.approx(2 * np.pi * ((2 + 33 / 140) / 3 / 20) ** 0.5, rel=0.01)


@given(st.floats(-100, 100), st.floats(0, 3), st.floats(0, 1))
@settings(max_examples=15, deadline=None, derandomize=True)
def test_a_stem_keeps_its_length(bend, load, shear):
    places = moved(stem(bend=bend, load=load, shear=shear), STEM, np.linspace(0, 3, 20))
    assert np.abs(np.diff(places)).sum(1) == pytest.approx(0.6, rel=1e-6)


@pytest.mark.parametrize("damping", [0, 0.6])
def test_a_stem_that_is_let_go_gains_no_energy(damping):
    times = np.linspace(0.51, 4, 80)
    now, soon = (moved(stem(stiffness=4, load=1, damping=damping), STEM, t) / 0.6 for t in (times, times + 1e-7))
    speeds, slopes = (soon - now) / 1e-7, np.angle(np.diff(now) / -1j)
    kinetic = (np.abs(speeds[:, 1:] + speeds[:, :-1]) ** 2 / 4).mean(1) + np.abs(speeds[:, -1]) ** 2
    energy = kinetic + 4 * 24 * (2 * slopes[:, 0] ** 2 + (np.diff(slopes) ** 2).sum(1))
    assert (np.diff(energy) < 2e-3 * energy[0]).all()
    assert energy[-1] / energy[0] == pytest.approx(np.exp(-2 * damping * 3.5), abs=0.01)


@given(st.floats(-120, 120), st.floats(-200, 200), st.floats(0, 1))
@settings(max_examples=15, deadline=None, derandomize=True)
def test_a_pendulum_gains_no_energy(lean, push, damping):
    swing, times = Swing(pivot=(0.5, 0.5), lean=lean, push=push, period=2, damping=damping), np.arange(1, 900) / 100
    bob = 0.5 + 0.5j + 0.3j * np.exp(1j * np.radians(lean))
    angles = np.unwrap(np.angle((moved(swing, [bob.real, bob.imag], times)[:, 0] - 0.5 - 0.5j) / 1j))
    energy = np.gradient(angles, times)[1:-1] ** 2 / 2 + np.pi**2 * (1 - np.cos(angles[1:-1]))
    assert energy.max() <= 1.002 * (np.radians(push) ** 2 / 2 + np.pi**2 * (1 - np.cos(np.radians(lean)))) + 1e-9


@pytest.mark.parametrize(
    "warp",
    [
        stem(bend=70),
        Swing(pivot=(0.3, 0.1), push=90, period=2),
        Spin(pivot=(0.3, 0.4), rate=200, tilt=0.6, long_axis=70),
        Flutter(edge=((0.2, 0.1), (0.6, 0.2)), reach=0.5, wind=(1, 0)),
        *(
            Hinge(pivot=(0.2, 0.7), axis=axis, turn=70, during=(0, 2), ajar=-20)
            for axis in ("view", "upright", "level")
        ),
    ],
    ids=lambda warp: warp.kind,
)
@pytest.mark.parametrize("scene", [{}, {"view": "ground", "horizon": 0.2}], ids=["flat", "ground"])
def test_it_starts_as_in_the_photo_and_its_pins_stay_put(warp, scene):
    points = np.array([*pins_of(warp), np.mean(pins_of(warp), axis=0), (0.7, 0.45)])
    pixels = 2160 * np.abs(moved(warp, points, np.linspace(0, 5, 60), **scene) - points @ [1, 1j])
    assert pixels[0].max() < 0.01 and pixels[:, :-1].max() < 0.01 and pixels[:, -1].max() > 100


def test_a_door_is_seen_through_the_scenes_projection():
    lens = projection_of(plan_with([], view="ground", horizon=0.2))

    def seen(place, height):
        point = lens.to_picture(np.array(place), height)[0]
        return float(point.real), float(point.imag)

    door = Hinge(pivot=seen(0.3 + 0.75j, 0), axis="upright", turn=60, during=(0, 1))
    corner = moved(door, seen(0.55 + 0.75j, 0.4), [1], view="ground", horizon=0.2)[0, 0]
    assert corner == pytest.approx(complex(*seen(0.3 + 0.75j + 0.25 * np.exp(1j * np.pi / 3), 0.4)))
