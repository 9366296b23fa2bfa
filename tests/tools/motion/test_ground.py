"""The ground view, against a plain pinhole camera that films balls whose motion is known in metres."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from staged import layer, plan_with

from phyrpr.tools.checks.plan.verdict import check_plan
from phyrpr.tools.motion import solve
from phyrpr.tools.motion.curves import as_rows
from phyrpr.tools.motion.matter import Particles
from phyrpr.tools.motion.physics.colliders import RING
from phyrpr.tools.motion.plan import Fitted, Fixed, Simulated, State
from phyrpr.tools.motion.projection import projection_of
from phyrpr.tools.workspace.verdict import failures

ASPECT, RADIUS, GRAVITY = 1.5, 0.12, 9.8


@dataclass(frozen=True)
class Pinhole:
    """The world has x to the right, y up and z away."""

    height: float
    pitch: float
    focal: float

    def see(self, points):
        """Rows of x, y and the size of a metre, as fractions of the frame."""
        x, y, z = (np.atleast_2d(points) - (0, self.height, 0)).T
        depth, up = z * np.cos(self.pitch) - y * np.sin(self.pitch), z * np.sin(self.pitch) + y * np.cos(self.pitch)
        return np.column_stack([x / ASPECT, -up, np.ones(len(x))]) * self.focal / depth[:, None] + (0.5, 0.5, 0)

    def state(self, t, point, in_the_air=False):
        (x, y, _), floor = self.see(point)[0], self.see(np.multiply(point, (1, 0, 1)))[0, 1]
        return State(t=t, x=x, y=y, floor=floor if in_the_air else None)

    def ball(self, name, point, motion):
        return layer(name, motion, as_rows(RADIUS * self.see(point)[0, 2] * RING).tolist())

    def plan(self, layers, **scene):
        horizon = 0.5 - self.focal * np.tan(self.pitch)
        return plan_with(layers, ASPECT, view="ground", horizon=horizon, focal=self.focal, **scene)

    def agrees(self, rows, points, within):
        seen = self.see(points)
        assert rows[:, :2] == pytest.approx(seen[:, :2], abs=within)
        assert rows[:, 2] == pytest.approx(seen[:, 2] / seen[0, 2], rel=5 * within)


cameras = st.builds(Pinhole, st.floats(1.2, 4), st.floats(0, 0.7), st.floats(1, 2))
sideways = st.one_of(st.just(0.0), st.floats(-1.5, 1.5))


@pytest.mark.parametrize("view", ["top", "side"])
def test_top_and_side_are_cases_in_which_the_picture_is_the_plane(view):
    projection, points = projection_of(plan_with([], ASPECT, view=view)), np.array([0.2 + 0.1j, 1.4 + 0.9j])
    places, heights = projection.from_picture(points, 1.0)
    seen, depths = projection.to_picture(places, heights)
    assert seen == pytest.approx(points) and (depths == 1).all()
    assert (np.ptp(places.imag), np.ptp(heights)) == pytest.approx((0.8, 0) if view == "top" else (0, 0.8))


@given(cameras, sideways, st.floats(4, 9), sideways, st.floats(4, 20))
def test_a_steady_roll_shrinks_and_slows_in_the_picture(camera, x0, z0, x1, z1):
    way, times = np.linspace((x0, RADIUS, z0), (x1, RADIUS, z1), 7), np.linspace(0, 3, 7)
    motion = Fitted(states=[camera.state(0, way[0]), camera.state(3, way[-1])], primitives=["linear"])
    camera.agrees(solve(camera.plan([camera.ball("a", way[0], motion)])).at(times)["a"], way, 1e-5)


@settings(max_examples=20)
@given(cameras, sideways, st.floats(1, 6), st.floats(4, 6), st.floats(0.6, 1))
def test_a_throw_at_a_far_hoop_is_a_parabola_with_the_ground_beneath_it(camera, across, away, up, share):
    def thrown(t):
        return np.array([0, RADIUS, 5]) + np.outer(t, (across, up, away)) - np.outer(t**2, (0, GRAVITY / 2, 0))

    keys = np.array([0, 0.5, share]) * 2 * up / GRAVITY
    states = [camera.state(t, at, n == 2) for n, (t, at) in enumerate(zip(keys, thrown(keys), strict=True))]
    solution = solve(camera.plan([camera.ball("a", thrown(keys)[0], Fitted(states=states, primitives=["ballistic"]))]))
    times = np.linspace(0, keys[-1], 15)
    camera.agrees(solution.at(times)["a"], thrown(times), 2e-3)
    lying = camera.see(thrown(times) * (1, 0, 1) + (0, RADIUS, 0))
    assert solution.ground(times)["a"] == pytest.approx(lying[:, 1] + RADIUS * lying[:, 2], abs=0.03)


@settings(max_examples=10)
@given(cameras, sideways, st.floats(-0.5, 3), st.floats(0.5, 0.7), st.booleans())
def test_a_ball_bounces_on_the_floor_as_it_goes_away(camera, across, away, kept, let_go):
    fall = np.sqrt(2 / GRAVITY)
    hits = fall * np.r_[-1, 1 + 2 * np.cumsum(np.r_[0, kept ** np.arange(1, 6)])]

    def bouncing(t):
        hop = np.searchsorted(hits, t, side="right") - 1
        height = GRAVITY / 2 * (t - hits[hop]) * (hits[hop + 1] - t)
        return np.column_stack([across * t, RADIUS + height, 6 + away * t])

    keys = np.array([0, 0.2, 0.4] if let_go else [0, hits[1], hits[1:3].mean(), hits[3]])
    states = [camera.state(t, at, True) for t, at in zip(keys, bouncing(keys), strict=True)]
    motion = Fitted(states=states, primitives=["ballistic" if let_go else "bounce"], release=0.4 if let_go else None)
    ball = camera.ball("a", bouncing(keys)[0], motion)
    ball.material = ball.material.model_copy(update={"restitution": 2 * kept**2})
    times = np.linspace(0, hits[3], 25)
    camera.agrees(solve(camera.plan([ball], slowing=0)).at(times)["a"], bouncing(times), 0.01)


@settings(max_examples=10)
@given(cameras, st.floats(0, 2 * np.pi), st.floats(-0.8, 0.8))
def test_balls_seen_at_a_slant_part_as_they_do_on_the_table(camera, heading, cut):
    def on_table(places):
        return np.column_stack([np.real(places), np.full(len(places), RADIUS), 6 + np.imag(places)])

    speed, normal = np.exp(1j * heading), np.exp(1j * (heading + np.arcsin(cut)))
    times, touching = np.array([0, 0.5, 1.5, 2]), -2 * RADIUS * normal
    given_away, after = normal * np.sqrt(1 - cut**2) * 1.85 / 2, np.maximum(times - 1, 0)
    cue, struck = on_table(touching + speed * (times - 1) - given_away * after), on_table(given_away * after)
    shot = Fitted(states=[camera.state(0, cue[0]), camera.state(0.5, cue[1])], primitives=["linear"], release=0.5)
    balls = [camera.ball("cue", cue[0], shot), camera.ball("b", struck[0], Simulated(state=camera.state(0, struck[0])))]
    for ball in balls:
        ball.material = ball.material.model_copy(update={"friction": 0})
    rows = solve(camera.plan(balls, slowing=0)).at(times)
    camera.agrees(rows["cue"], cue, 4e-3)
    camera.agrees(rows["b"], struck, 4e-3)


@pytest.mark.parametrize(("z", "hop", "meets"), [(6.0, 0, True), (6.5, 0, False), (5.5, 0, False), (6.0, 1, False)])
def test_only_things_at_one_depth_and_height_collide_and_the_nearer_is_drawn_in_front(z, hop, meets):
    camera, way = Pinhole(1.2, 0.1, 1.5), np.array([(-1, RADIUS, z), (0, RADIUS + hop, z), (1, RADIUS, z)])
    states = [camera.state(t, point) for t, point in enumerate(way)]
    mover = camera.ball("a", way[0], Fitted(states=states, primitives=["ballistic" if hop else "linear"]))
    still = camera.ball("b", (0, RADIUS, 6), Simulated(state=camera.state(0, (0, RADIUS, 6))))
    solution = solve(camera.plan([mover, still]))
    assert solution.moves("b") == meets
    if not meets:
        assert not failures(check_plan(solution))
        assert hop or solution.order(1).tolist() == [[0, 1] if z > 6 else [1, 0]]


@pytest.mark.parametrize(("like", "order"), [("rain", [0, 1]), ("smoke", [1, 0])])
def test_rain_falls_in_front_of_all_and_smoke_rises_at_its_own_depth(like, order):
    camera = Pinhole(1.2, 0.1, 1.5)
    near, far = (
        camera.ball(name, (0, RADIUS, z), Fixed(state=camera.state(0, (0, RADIUS, z))))
        for name, z in [("a", 5), ("b", 9)]
    )
    far.matter = Particles(like=like, arrow=((0.5, 0.2), (0.5, 0.4)), count=10, travel=1)
    assert solve(camera.plan([near, far])).order(1).tolist() == [order]


def test_planned_ways_that_cross_on_the_ground_fail_and_are_marked_in_the_picture():
    camera, ways = (
        Pinhole(2, 0.2, 1.5),
        np.array([[(-1, RADIUS, 8), (1, RADIUS, 8)], [(0, RADIUS, 6), (0, RADIUS, 10)]]),
    )
    motions = [Fitted(states=[camera.state(0, a), camera.state(3, b)], primitives=["linear"]) for a, b in ways]
    balls = [camera.ball(name, way[0], motion) for name, way, motion in zip("ab", ways, motions, strict=True)]
    (fault,) = failures(check_plan(solve(camera.plan(balls))))
    x, y, _ = camera.see((0, RADIUS, 8))[0]
    assert fault.name == "overlaps" and fault.marks["a"].mean() == pytest.approx(complex(x * ASPECT, y), abs=0.03)
