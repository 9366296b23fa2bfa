"""What an arrow strikes, which view `auto` takes, how a fall is paced, and what the user is told."""

import cv2
import numpy as np
import pytest
from staged import planned, staged, workspace

from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing, draw, standing
from phyrpr.tools.checks.measure import measure
from phyrpr.tools.errors import InputError
from phyrpr.tools.infer import selection
from phyrpr.tools.infer.view import view_for
from phyrpr.tools.motion.tracks import in_sight
from phyrpr.tools.registry import call_tool
from phyrpr.tools.render.summary import summary_of
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.spec.scene import Ledge
from phyrpr.tools.vision.ground import ledge_in
from phyrpr.tools.vision.masks import bounding_box
from phyrpr.tools.vision.segmentation.detector import Detection
from phyrpr.tools.workspace.accessors import add_masks, set_arrows
from phyrpr.tools.workspace.artifacts import PlanVersion
from phyrpr.tools.workspace.verdict import failures

SIZE = (240, 160)
TIMES = np.linspace(0, 5, 101)
RACK = tuple(
    Thing("ball", 0.5 + 0.058 * row, 0.5 + 0.1 * (n - row / 2), 0.05, COLOURS[row + n])
    for row in range(3)
    for n in range(row + 1)
)
CUE = Thing("ball", 0.15, 0.5, 0.05)
TOWER = tuple(standing("block", 0.6, 0.07, COLOURS[n], FLOOR - 0.14 * n) for n in range(3))
DOMINOES = tuple(standing("domino", 0.15 + 0.12 * n, 0.14) for n in range(3))


def arrow(*numbers, **keys):
    return Arrow(points=list(zip(numbers[::2], numbers[1::2], strict=True)), **keys)


def followed(ws, *arrows):
    """The first arrow is on a, and the second on b."""
    set_arrows(ws, list(arrows))
    solution = planned(ws, *({"object": "ab"[n], "arrow": n + 1} for n in range(len(arrows))))
    assert failures(measure(ws, ws.current(PlanVersion))) == []
    return solution


def on_a_shelf(kind):
    picture, (mask,) = draw(DrawnScene((standing(kind, 0.55, 0.09, on=0.35),), "side", SIZE))
    cv2.rectangle(picture, (100, 56), (239, 66), (90, 50, 30), cv2.FILLED)
    return picture, mask


@pytest.mark.parametrize(
    ("y", "hit", "told"),
    [
        (0.5, None, ["Arrow 1 struck an object at 120,80."]),
        (0.5, False, []),
        (0.35, None, ["Arrow 1 passed an object at 120,80; add hit=yes to strike it."]),
        (0.35, True, ["Arrow 1 struck an object at 120,80."]),
        (0.15, True, ["Arrow 1 found nothing to strike."]),
    ],
)
def test_a_thing_is_struck_if_it_is_aimed_at_unless_hit_says_otherwise(tmp_path, y, hit, told):
    ws = staged(tmp_path, DrawnScene((Thing("block", 0.15, y, 0.1), Thing("block", 0.5, 0.5, 0.1)), "top", SIZE))
    solution, struck = followed(ws, arrow(0.15, y, 0.8, y, hit=hit)), "struck a" in str(told)
    assert summary_of(ws) == told and bool(solution.contacts) == struck
    assert struck or solution.at(5)["a"][0, :2] == pytest.approx((0.8, y), abs=0.005)


@pytest.mark.parametrize(
    ("y", "hits", "meet"),
    [(0.5, (None, None), True), (0.5, (None, False), False), (0.58, (None, None), False), (0.58, (True, None), True)],
)
def test_two_arrowed_things_at_different_depths_pass_each_other(tmp_path, y, hits, meet):
    ws = staged(tmp_path, DrawnScene((Thing("block", 0.15, 0.5, 0.1), Thing("block", 0.85, y, 0.1)), "top", SIZE))
    solution = followed(ws, arrow(0.15, 0.5, 0.8, 0.5, hit=hits[0]), arrow(0.85, y, 0.2, y, hit=hits[1]))
    assert any(contact.other for contact in solution.contacts) == meet


def test_a_break_counts_the_balls_that_it_reaches(tmp_path):
    ws = staged(tmp_path, DrawnScene((CUE, *RACK[:3], Thing("ball", 0.1, 0.1, 0.05)), "top", (480, 320)))
    assert not followed(ws, arrow(0.15, 0.5, 0.6, 0.5)).moves("e") and summary_of(ws) == ["Arrow 1 struck 3 balls."]


def test_a_tall_thing_that_shoves_a_short_one_stays_upright_and_stops_at_the_head(tmp_path):
    picture, (walker, block) = draw(
        DrawnScene((standing("domino", 0.2, 0.3), standing("block", 0.5, 0.08)), "side", SIZE)
    )
    walker[90:, 43:53] = False  # Legs.
    ws = workspace(tmp_path, picture, {"a": walker, "b": block}, "side")
    start, end = (solution := followed(ws, arrow(0.2, 0.45, 0.5, 0.78))).at([0, 5])["a"]
    assert end - start == pytest.approx((0.3, 0, 0, 0, 0), abs=0.005) and solution.at(5)["b"][0, 0] > 0.55


@pytest.mark.parametrize(
    ("things", "drawn", "view"),
    [
        ((CUE, *RACK), arrow(0.15, 0.5, 0.5, 0.5), "top"),
        ((CUE, *TOWER), arrow(0.15, 0.5, 0.6, 0.6), "side"),
        ((CUE, *TOWER), arrow(0.15, 0.5, 0.6, 0.6, hit=False), "top"),
        ((CUE, *TOWER), arrow(0.15, 0.5, 0.35, 0.5), "top"),
        (DOMINOES, arrow(0.15, 0.7, 0.18, 0.7), "side"),
        ((CUE,), arrow(0.15, 0.5, 0.8, 0.8, motion="bounce"), "side"),
        ((standing("car", 0.2, 0.2),), arrow(0.2, 0.77, 0.8, 0.77), "top"),
        (DOMINOES, arrow(0.15, 0.62, 0.27, 0.7, goal=(0.5, 0.62)), "top"),
    ],
    ids=["a rack", "a tower", "through it", "short of it", "dominoes", "a bounce", "a plain move", "a goal"],
)
def test_auto_has_gravity_only_where_it_would_play_a_part(things, drawn, view):
    picture, masks = draw(DrawnScene(things, "top" if RACK[0] in things else "side", (480, 320)))
    assert view_for(picture, {"a": drawn}, dict(zip("abcdefg", masks, strict=False))) == view


def test_small_balls_with_rough_masks_are_not_taken_to_stand():
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[:192, :320]
    for _ in range(20):
        masks = {
            name: np.hypot(columns - x, rows - y) < rng.uniform(8, 12) + rng.uniform(-0.5, 0.5, rows.shape)
            for name, x, y in (("a", 90, 105), ("b", 175, 108))
        }
        assert view_for(np.zeros((192, 320, 3), np.uint8), {"a": arrow(0.28, 0.55, 0.6, 0.56)}, masks) == "top"


@pytest.mark.parametrize("kind", ["ball", "block"])
def test_what_is_pushed_off_a_shelf_falls_and_the_fall_fills_the_clip(tmp_path, kind):
    picture, mask = on_a_shelf(kind)
    along, off = arrow(0.55, 0.26, 0.8, 0.26), arrow(0.55, 0.26, 0.3, 0.26)
    assert [view_for(picture, {"a": one}, {"a": mask}) for one in (along, off)] == ["top", "side"]
    rows = followed(ws := workspace(tmp_path, picture, {"a": mask}, "side"), off).at(TIMES)["a"]
    moving = (np.abs(np.diff(rows[:, :2], axis=0)).max(axis=1) > 1e-3) & in_sight(rows[1:])
    assert rows[-1, 1] > 0.7 and TIMES[1:][moving].max() > 3 and summary_of(ws) == ["Arrow 1 let its object fall."]


@pytest.mark.parametrize("at", [None, [2, 3]])
def test_a_named_roll_falls_off_its_shelf_and_keeps_its_timing(tmp_path, at):
    picture, mask = on_a_shelf("ball")
    ws = workspace(tmp_path, picture, {"a": mask}, "side")
    off = Arrow(points=[(0.55, 0.26), (0.3, 0.26)], motion="roll", at=at)
    solution = followed(ws, off)
    assert solution.at([5])["a"][0, 1] > 0.7 and solution.plan.layer("a").motion.primitives == ["roll"]
    assert not at or at[0] < solution.plan.layer("a").free_from < at[1]
    assert not failures(measure(ws, ws.need(PlanVersion)))


def test_a_fall_out_of_the_frame_is_no_fault_in_a_long_clip(tmp_path):
    picture, mask = on_a_shelf("ball")
    ws = workspace(tmp_path, picture, {"a": mask}, "side", seconds=60, fps=1)
    assert not in_sight(followed(ws, arrow(0.55, 0.26, 0.3, 0.26)).at([15])["a"]).any()
    assert not failures(measure(ws, call_tool(ws, "render_coarse", {}).artifact))


def test_neighbours_and_patches_on_the_ground_are_no_ledges():
    picture = draw(DrawnScene((CUE, *RACK), "top", SIZE))[0]
    picture[:, 200:] = 40
    for base in np.linspace(0.3, 0.7, 9):
        assert ledge_in(picture, 0.1, 0.2, base) == Ledge()


def test_a_plain_arrow_strikes_no_harder_than_keeps_the_block_in_view(tmp_path):
    things = standing("ball", 0.12, 0.1), standing("block", 0.62, 0.06, COLOURS[1])
    ws = staged(tmp_path, DrawnScene(things, "side", SIZE))
    start, end = followed(ws, arrow(0.12, things[0].y, 0.95, things[0].y)).at([0, 5])["b"][:, 0]
    assert start + 0.05 < end < 1


@pytest.mark.parametrize(("label", "score", "rolls"), [("dog", 0.99, False), ("dog", 0.8, True), ("apple", 0.99, True)])
def test_a_round_animal_is_not_rolled_as_a_ball(tmp_path, monkeypatch, label, score, rolls):
    picture, (mask,) = draw(DrawnScene((Thing("ball", 0.2, 0.5, 0.12),), "top", SIZE))
    monkeypatch.setattr(selection, "detections_in", lambda ws: [Detection(label, score, bounding_box(mask))])
    ws = workspace(tmp_path, picture, {"a": mask}, "top")
    add_masks(ws, 0, {"a": mask}, {"a": Target(name="a", x=200, y=500)})
    assert followed(ws, arrow(0.2, 0.5, 0.7, 0.5)).plan.layer("a").ball == rolls


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ({"toward": {"x": 800, "y": 500}, "end": 2}, "physics overrules toward and end"),
        ({"toward": {"x": 800, "y": 500}, "end": 2, "hit": False}, None),
        ({"toward": {"x": 200, "y": 950}, "primitives": ["hinge"], "pivot": {"x": 150, "y": 400}}, "does not reach"),
    ],
)
def test_a_director_is_told_when_toward_is_not_reached(tmp_path, asked, told):
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.2, 0.5, 0.06), Thing("ball", 0.5, 0.5, 0.06)), "top"))
    motions = [{"object": "a", **asked}, {"object": "b", "stays": "loose"}]
    text = call_tool(ws, "fit_primitive", {"motions": motions}).text
    assert told in text if told else "toward" not in text


def test_a_director_is_told_of_a_wind_that_blows_nothing(tmp_path):
    ws = staged(tmp_path, DrawnScene((Thing("ball", 0.2, 0.5, 0.06),), "top"))
    call_tool(ws, "set_scene", {"wind": {"vx": 200}, "materials": [{"object": "a", "mass": 3}]})
    driven, pushed = (
        call_tool(ws, "fit_primitive", {"motions": [{"object": "a", **asked}]}).text
        for asked in ({"toward": {"x": 800, "y": 500}}, {"push": {"vx": 100, "vy": 0}})
    )
    assert "no effect: wind, mass of a." in driven and "no effect" not in pushed


def test_an_attached_object_hits_nothing_in_the_ground_view_and_says_so(tmp_path):
    ws = staged(tmp_path, DrawnScene((Thing("block", 0.2, 0.5, 0.1),), "ground"))
    hinge = {"primitives": ["hinge"], "pivot": {"x": 150, "y": 400}, "toward": {"x": 250, "y": 400}, "hit": True}
    with pytest.raises(InputError, match="only in the side or top view"):
        call_tool(ws, "fit_primitive", {"motions": [{"object": "a", **hinge}]})
