"""Seesaws, pendulums and pushes, as a director asks for them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from staged import keyed, planned, staged, workspace

from phyrpr.evals.scenes import FLOOR, DrawnScene, Thing, draw
from phyrpr.tools.checks.plan.verdict import measure_plan
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.workspace.accessors import add_masks
from phyrpr.tools.workspace.artifacts import PlanVersion
from phyrpr.tools.workspace.verdict import failures

SIZE, GROUND = (416, 240), round(FLOOR * 240)
TIMES = np.linspace(0, 5, 201)


def painted(balls, **polygons):
    picture, masks = draw(DrawnScene(tuple(balls.values()), "side", SIZE))
    masks = dict(zip(balls, masks, strict=True))
    for n, (name, corners) in enumerate(polygons.items()):
        masks[name] = cv2.fillPoly(np.zeros(SIZE[::-1], np.uint8), [np.array(corners)], (1,)) > 0
        picture[masks[name]] = (110 - 60 * n, 60, 30 + 90 * n)
    return picture, masks


def box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def faults(ws):
    return [check.detail for check in failures(measure_plan(ws, ws.need(PlanVersion)))]


@pytest.mark.parametrize("stand", [[], [{"object": "stand", "stays": "loose"}]])
def test_a_dropped_ball_tips_a_seesaw(tmp_path, stand):
    top, ball = GROUND - 36, Thing("ball", 0.68, 0.2, 0.06)
    fulcrum = [(208, top + 7), (228, GROUND), (188, GROUND)]
    ws = workspace(tmp_path, *painted({"ball": ball}, plank=box(98, top, 318, top + 6), stand=fulcrum), "side")
    plank = {"object": "plank", "stays": "loose", "pivot": {"x": 501, "y": (top + 3.5) / 0.24}}
    solution = planned(ws, plank, {"object": "ball", "push": {"vx": 0, "vy": 0, "t": 0.4}}, *stand)
    rows = solution.at(TIMES)
    assert 12 < rows["plank"][:, 3].max() < 20 and not rows["plank"][:20, 3].any()
    assert (np.ptp(rows["plank"][:, :2], axis=0) * SIZE).max() < 1
    assert not (stand and solution.moves("stand")) and faults(ws) == []


@pytest.mark.parametrize(("hit", "stands", "falls"), [(None, True, True), (False, True, False), (None, False, False)])
def test_a_pendulum_knocks_over_a_block_that_stands_in_its_way(tmp_path, hit, stands, falls):
    bob = Thing("ball", 0.4, 0.6, 0.07)
    block = box(215, 105, 235, GROUND if stands else 150)
    picture, masks = painted({"bob": bob}, block=block)
    picture[:128, 165:168], masks["bob"][:128, 165:168] = 30, True
    ws = workspace(tmp_path, picture, masks, "side")
    add_masks(ws, 0, masks, {"bob": Target(name="bob")})
    solution = keyed(ws, "bob", [(0.4, 0.6), (0.6, 0.5)], motion="pendulum", pivot=(0.4, 0.0), hit=hit)
    rows = solution.at(TIMES)
    assert ("block" in rows and rows["block"][-1, 3] == pytest.approx(90, abs=3)) == falls
    assert np.abs((solution.warps["bob"].at([(0.4, 0)], TIMES) - (0.4, 0)) * SIZE).max() < 1
    assert rows["bob"][:, 0].min() < 0.39 and faults(ws) == []


def test_a_bob_that_is_held_out_stays_on_its_string_when_it_strikes(tmp_path):
    picture, masks = painted({"bob": Thing("ball", 108 / 416, 107 / 240, 0.06)}, block=box(235, 115, 255, GROUND))
    cv2.line(picture, (200, 15), (118, 97), (30, 30, 30), 1, cv2.LINE_AA)
    # The search along its way may take the string for an object of its own.
    masks["string"] = cv2.line(np.zeros(SIZE[::-1], np.uint8), (200, 15), (120, 95), (1,), 2) > 0
    ws = workspace(tmp_path, picture, masks, "side")
    add_masks(ws, 0, masks, {"bob": Target(name="bob")})
    solution = keyed(ws, "bob", [(108 / 416, 107 / 240), (292 / 416, 107 / 240)], motion="pendulum", hit=True)
    rows = solution.at(TIMES)
    assert solution.plan.layer("bob").material.restitution == 0.6
    assert "string" not in rows
    assert np.ptp(np.hypot(*(rows["bob"][:, :2] * SIZE - (200, 15)).T)) < 5
    assert rows["block"][-1, 3] == pytest.approx(90, abs=3) and faults(ws) == []


def test_a_lever_bats_a_ball(tmp_path):
    ball = Thing("ball", 0.5, FLOOR - 0.06, 0.06)
    ws = workspace(tmp_path, *painted({"ball": ball}, lever=box(160, 40, 168, GROUND - 2)), "side")
    turn = {"primitives": ["hinge"], "pivot": {"x": 395, "y": 180}, "parameters": [{"name": "turn", "value": -40}]}
    solution = planned(ws, {"object": "lever", **turn}, {"object": "ball", "stays": "loose"})
    assert solution.at(5)["ball"][0, 0] > 0.62 and faults(ws) == []


@pytest.mark.parametrize("force", ["push", "wind"])
def test_the_same_force_moves_the_heavy_one_less_far(tmp_path, force):
    light = Thing("ball", 0.1, 0.3, 0.07)
    ws = staged(tmp_path, DrawnScene((light, replace(light, y=0.7)), "top", SIZE))
    masses = [{"object": "a", "mass": 1}, {"object": "b", "mass": 3}]
    call_tool(ws, "set_scene", {"materials": masses, "wind": {"vx": 200} if force == "wind" else None})
    motion = {"stays": "loose"} if force == "wind" else {"push": {"vx": 350, "vy": 0, "by_mass": True}}
    rows = planned(ws, {"object": "a", **motion}, {"object": "b", **motion}).at(5)
    assert 0.02 < rows["b"][0, 0] - 0.1 < 0.6 * (rows["a"][0, 0] - 0.1) and faults(ws) == []
