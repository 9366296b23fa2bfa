"""How a plain arrow is read, from drawn pictures and exact masks."""

import cv2
import numpy as np
import pytest

from phyrpr.agent import run
from phyrpr.evals.benchmarks import workspace
from phyrpr.tools.infer import completion
from phyrpr.tools.motion import read_plan, solve
from phyrpr.tools.motion.anchored import Mesh
from phyrpr.tools.registry import call_tool
from phyrpr.tools.segment import _trimmed
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.spec.scene import Ledge
from phyrpr.tools.vision.anchors.cloth import is_one_of_many_specks
from phyrpr.tools.vision.anchors.search import hangs_in_clutter
from phyrpr.tools.vision.ground import ledge_in
from phyrpr.tools.vision.images import encode
from phyrpr.tools.vision.masks import box_mask, disc
from phyrpr.tools.vision.segmentation.outlines import Probe
from phyrpr.tools.workspace.accessors import add_masks, plan_of, set_arrows
from phyrpr.tools.workspace.services import Services

SHAPE = (320, 480)
FISH = cv2.ellipse(np.zeros(SHAPE, np.uint8), (340, 250), (70, 13), 15, 0, 360, 1, cv2.FILLED) > 0
KITE = disc(SHAPE, (120, 100), 24)
CORD = cv2.polylines(np.zeros(SHAPE, np.uint8), [np.array([(300, 110), (200, 200), (150, 320)])], False, 1, 7) > 0
PLUG = CORD | disc(SHAPE, (300, 110), 22)


def picture_of(mask, shadow=None):
    picture = np.random.default_rng(0).normal((120, 160, 190), 2, (*SHAPE, 3))
    picture *= 1 if shadow is None else np.where(shadow, 0.5, 1)[..., None]
    return np.where(mask[..., None], (230, 110, 50), picture).astype(np.uint8)


def layer_after(folder, picture, mask, view, points, motion=None):
    ws = workspace(folder, picture, {"a": mask}, view)
    points = [(x / SHAPE[1], y / SHAPE[0]) for x, y in points]
    add_masks(ws, 0, {"a": mask}, {"a": Target(name="a", x=1000 * points[0][0], y=1000 * points[0][1])})
    set_arrows(ws, [Arrow(points=points, motion=motion)])
    result = call_tool(ws, "fit_primitive", {"motions": [{"object": "a", "arrow": 1}]})
    return plan_of(ws, result.artifact).layer("a")


@pytest.mark.parametrize(("head", "trails"), [((220, 220), True), ((440, 40), False)], ids=["slack", "too far"])
def test_a_plug_trails_its_cable_while_that_is_slack(tmp_path, head, trails):
    layer = layer_after(tmp_path, picture_of(PLUG), PLUG, "top", [(300, 110), head])
    assert isinstance(layer.warp, Mesh) == trails
    assert not trails or np.mean(layer.warp.pins, axis=0) == pytest.approx((150 / 480, 1), abs=0.04)


@pytest.mark.parametrize(("view", "turns"), [("auto", False), ("top", True)])
def test_a_boat_stays_level_unless_it_is_seen_from_above(tmp_path, monkeypatch, view, turns):
    monkeypatch.setattr(completion, "labels_of", lambda ws, masks, certain=False: dict.fromkeys(masks, "boat"))
    (tmp_path / "photo.png").write_bytes(encode(picture_of(FISH)))
    made = run(image=tmp_path / "photo.png", arrows=["340,250,240,215,140,250"], view=view, fps=2, out=tmp_path / "run")
    [layer] = read_plan((made.run / "plan.json").read_bytes()).layers
    assert (layer.motion.facing is not None) == turns


def test_a_fish_swims_nose_first(tmp_path):
    layer = layer_after(tmp_path, picture_of(FISH), FISH, "top", [(340, 250), (270, 150), (210, 70)])
    assert layer.motion.facing % 360 == pytest.approx(195, abs=3)


@pytest.mark.parametrize(
    ("shadow", "motion", "has_one"),
    [(None, None, False), (None, "ballistic", True), (box_mask(SHAPE, (100, 116, 150, 130)), None, True)],
    ids=["flying", "thrown", "standing"],
)
def test_only_what_stands_or_lands_has_a_shadow(tmp_path, shadow, motion, has_one):
    layer = layer_after(tmp_path, picture_of(KITE, shadow), KITE, "side", [(120, 100), (400, 110)], motion)
    assert (layer.shadow is not None) == has_one


def test_what_casts_no_shadow_on_rough_ground_gets_none(tmp_path):
    picture = picture_of(KITE)
    picture[124:, ::4] += 30
    assert layer_after(tmp_path, picture, KITE, "side", [(120, 100), (400, 110)]).shadow is None


def test_a_bloom_with_no_stem_in_view_nods_in_one_piece(tmp_path):
    sway = layer_after(tmp_path, picture_of(KITE), KITE, "side", [(120, 100), (140, 100)], "sway").warp
    assert sway.shear == 0 and sway.tip[1] == pytest.approx(124 / 320, abs=0.01) and sway.bend > 15


def test_a_painted_ring_is_no_shelf():
    picture = np.full((400, 400, 3), 235, np.uint8)
    picture[disc(picture.shape, (220, 200), 150)] = 225, 20, 30
    picture[disc(picture.shape, (137, 62), 35)] = 120
    assert ledge_in(picture, 102 / 400, 172 / 400, 97 / 400) == Ledge()


@pytest.mark.parametrize(("count", "snows"), [(1, False), (400, True)])
def test_a_snowflake_is_one_of_many(count, snows):
    flakes = [disc(SHAPE, centre, 3) for centre in np.random.default_rng(0).uniform(0, SHAPE[::-1], (count, 2))]
    picture = np.dstack([np.where(np.any(flakes, axis=0), 240, 40).astype(np.uint8)] * 3)
    picture = cv2.GaussianBlur(picture, (0, 0), 0.8)
    assert is_one_of_many_specks(picture, flakes[0]) == snows
    picture[flakes[0]] = 250, 160, 20
    assert not is_one_of_many_specks(picture, flakes[0])


@pytest.mark.parametrize("floor", [False, True])
def test_an_ornament_hangs_in_a_tree_unless_a_floor_is_beneath_it(floor):
    rng = np.random.default_rng(0)
    picture = np.full((*SHAPE, 3), (15, 30, 15), np.uint8)
    for start in rng.uniform(0, SHAPE[::-1], (1500, 2)):
        ends = np.array([start, start + rng.normal(0, 22, 2)], int)
        cv2.polylines(picture, [ends], False, rng.uniform((20, 70, 20), (140, 220, 110)).tolist(), 3)
    if floor:
        picture[190:] = 170, 130, 90
    ornament = disc(SHAPE, (240, 160), 30) | box_mask(SHAPE, (225, 110, 255, 140))
    picture[ornament] = 200, 40, 40
    assert hangs_in_clutter(picture, ornament, Probe(picture, Services.segmenter)) != floor


@pytest.mark.parametrize("order", [1, -1])
def test_a_rider_that_is_selected_as_one_with_its_carrier_goes_along(tmp_path, order):
    (photo := tmp_path / "fish.png").write_bytes(encode(picture_of(FISH)))
    arrows = ["linear:320,245,120,245", "ride:375,258"][::order]
    outcome = run(image=photo, arrows=arrows, size="480x320", seconds=1, fps=4, refine="none")
    (layer,) = read_plan((outcome.run / "plan.json").read_bytes()).layers
    assert outcome.exit_code == 0 and (layer.states[-1].x - layer.start.x) * 480 == pytest.approx(-200, abs=2)


@pytest.mark.parametrize(
    ("key", "more", "met"), [("", [], "target"), ("", ["hold:405,160"], "target"), (" hit=yes", [], "board")]
)
def test_an_added_ball_that_is_aimed_at_an_object_passes_the_scenery(tmp_path, key, more, met):
    picture = picture_of(box_mask(SHAPE, (380, 130, 430, 190)))
    picture[disc(SHAPE, (210, 150), 110)] = 40, 60, 150
    (photo := tmp_path / "two.png").write_bytes(encode(picture))
    arrows = [f"30,160,405,160 like=ball size=36{key}", *more]
    outcome = run(image=photo, arrows=arrows, size="480x320", seconds=2, fps=4, view="top", refine="none")
    solution = solve(read_plan((outcome.run / "plan.json").read_bytes()))
    first = next(hit.other for hit in solution.contacts if hit.name == "ball1" and hit.other)
    assert ("target" if solution.plan.layer(first).start.x > 0.7 else "board") == met


def test_a_found_object_takes_no_pixel_from_a_named_one_unless_it_lies_on_that():
    bottle, screen, label = (
        box_mask(SHAPE, box) for box in [(90, 40, 130, 200), (20, 20, 220, 100), (95, 150, 125, 170)]
    )
    masks = _trimmed({"bottle": bottle, "screen": screen, "label": label}, {"bottle": Target(name="bottle")})
    assert all(map(np.array_equal, masks.values(), [bottle, screen & ~bottle, label]))
