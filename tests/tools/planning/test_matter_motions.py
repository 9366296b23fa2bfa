"""Matter and added objects, from an arrow or a director's request to the frames, the checks and the exports."""

import cv2
import numpy as np
import pytest
from staged import keyed, planned, workspace

from phyrpr.agent import run
from phyrpr.evals.scenes import DrawnScene, Thing, draw
from phyrpr.tools.checks.measure import measure
from phyrpr.tools.checks.video.refined import measure_video
from phyrpr.tools.checks.video.report import check_video
from phyrpr.tools.errors import InputError
from phyrpr.tools.infer.matter import with_mouth
from phyrpr.tools.infer.view import view_for
from phyrpr.tools.motion import read_plan, solve
from phyrpr.tools.motion.events import events_in
from phyrpr.tools.motion.plan import Event
from phyrpr.tools.motion.tracks import ROTATION
from phyrpr.tools.refiners.exports import point_tracks
from phyrpr.tools.refiners.injection import rendered
from phyrpr.tools.registry import call_tool
from phyrpr.tools.render.compositor import filmed, render_frames
from phyrpr.tools.render.overlays import key_frames
from phyrpr.tools.render.sprites import SphereSprite, Sprite
from phyrpr.tools.render.tracks import tracks_csv
from phyrpr.tools.render.video import video_writer
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.spec.arrows import Arrow, parse_arrows
from phyrpr.tools.vision.anchors.search import FoundAnchor
from phyrpr.tools.vision.images import encode
from phyrpr.tools.vision.masks import bounding_box, iou
from phyrpr.tools.vision.vessels import vessel_of
from phyrpr.tools.workspace.accessors import add_masks, set_arrows
from phyrpr.tools.workspace.artifacts import PlanVersion
from phyrpr.tools.workspace.verdict import failures

SIZE = (320, 192)
PICTURE, _ = draw(DrawnScene((Thing("ball", 0.1, 0.1, 0.01),), "top", SIZE))
BLOCK = np.zeros(SIZE[::-1], bool)
BLOCK[60:120, 100:140] = True
LID = np.zeros_like(BLOCK)
LID[45:60, 110:130] = True
PICTURE[BLOCK] = (30, 60, 200)
PICTURE[LID] = (30, 200, 60)
ON = (0.375, 0.4)
SNOW = {"points": [(0.5, 0.2), (0.55, 0.5)], "motion": "particles", "like": "snow", "colour": "black"}
ARROWS = {
    "shatter": {"points": [ON, (0.5, 0.75)]},
    "cut": {"points": [ON, (0.38, 0.6)]},
    "particles": {"points": [ON, (0.7, 0.4)]},
    "pour": {"points": [ON, (0.62, 0.66)], "colour": "red"},
    "splash": {"points": [ON, (0.7, 0.7)], "colour": "red"},
    "bend": {"points": [ON, (0.42, 0.42)], "pivot": (0.375, 0.62)},
    "dent": {"points": [(0.375, 0.32), (0.375, 0.38)]},
    "melt": {"points": [ON, (0.375, 0.52)]},
    "inflate": {"points": [ON, ON]},
    "deflate": {"points": [ON, ON]},
    "tint": {"points": [ON, ON], "colour": "red"},
}


@pytest.fixture
def ws(tmp_path, monkeypatch):
    monkeypatch.setattr("phyrpr.tools.infer.matter.labels_of", lambda *_: {})
    return workspace(tmp_path, PICTURE, {"block": BLOCK}, "side", seconds=3, fps=8)


def frames(ws, solution, times):
    return list(render_frames(solution, ws.root, SIZE, np.array(times, float)))


def faults(ws):
    draft = call_tool(ws, "render_coarse", {}).artifact
    return failures(measure(ws, ws.current(PlanVersion)) + measure(ws, draft))


def snowing(ws, **changes):
    set_arrows(ws, [Arrow(**SNOW | changes)])
    return planned(ws, {"object": "snow", "arrow": 1})


@pytest.mark.parametrize("motion", ARROWS)
def test_each_motion_opens_on_the_photo_passes_its_checks_and_is_the_same_at_any_frame_rate(ws, motion):
    solution = keyed(ws, "block", motion=motion, **ARROWS[motion])
    (first, _), (last, _) = frames(ws, solution, [0, 2.5])
    assert np.abs(first.astype(int) - PICTURE).mean() < 0.3
    assert (cv2.absdiff(last, first).max(axis=2) > 40).sum() > 100
    assert faults(ws) == []
    reread = solve(read_plan(solution.plan.to_json().encode()))
    assert np.array_equal(frames(ws, reread, np.arange(11) / 4)[-1][0], last)


def test_shards_are_in_the_mask_the_tracks_the_events_and_the_export(ws):
    solution = keyed(ws, "block", motion="shatter", count=9, **ARROWS["shatter"])
    (broke,) = (one.t for one in events_in(solution) if one.event.kind == "breaks")
    assert broke == pytest.approx(solution.plan.layer("block").breaks_at, abs=0.02)
    assert (frames(ws, solution, [broke + 0.02])[0][1] > 0).sum() > 0.6 * BLOCK.sum()
    times = np.linspace(0, 3, 13)
    assert tracks_csv(solution, SIZE, times).splitlines()[-1].startswith("12,3.0,block:matter")
    points, _ = point_tracks(solution, ws.root, SIZE, times)
    columns, rows = points[0, -9:].astype(int).T
    assert BLOCK[rows, columns].all() and np.ptp(points[-1, -9:, 0]) > 1.5 * np.ptp(points[0, -9:, 0])


@pytest.mark.parametrize("seed, flipped, verdict", [(5, False, "passed"), (5, True, "failed"), (None, False, "failed")])
def test_a_video_is_judged_by_where_its_snow_is_and_which_way_it_goes(ws, seed, flipped, verdict):
    solution = snowing(ws, box=(0, 0, 0.5, 1))
    other = solution.plan.model_copy(deep=True)
    snow = other.layer("snow").matter
    snow.seed = seed or 0
    snow.arrow = snow.arrow[::-1] if flipped else snow.arrow
    snow.box = snow.box if seed else (0.6, 0, 1, 1)
    with video_writer(video := ws.root / "other.mp4", SIZE, 16) as write:
        for image, _ in frames(ws, solve(other), np.arange(49) / 16):
            write(image)
    assert [one.status for one in check_video(solution, ws.root, video).checks if one.name == "mass"] == [verdict]


def test_a_directors_ball_comes_from_outside_and_breaks_what_it_meets(ws):
    ball = {"name": "ball", "like": "ball", "x": -100, "y": 543, "width": 100, "height": 166, "colour": "red"}
    call_tool(ws, "set_scene", {"added": [ball]})
    rolls = {"object": "ball", "primitives": ["roll"], "milestones": [{"t": 1.5, "x": 260}]}
    solution = planned(ws, rolls, {"object": "block", "primitives": ["shatter"], "after": "ball"})
    assert solution.plan.layer("block").breaks_at == pytest.approx(1.5, abs=0.05)
    (first, _), (later, mask) = frames(ws, solution, [0, 1.4])
    assert np.abs(first.astype(int) - PICTURE).mean() < 0.3
    assert mask[104, 80] and later[104, 80, 0] > 2 * int(later[104, 80, 2])


@pytest.mark.parametrize("head, keys, on_impact", [(0.4, {}, True), (0.1, {}, False), (0.4, {"at": [0, 2.5]}, False)])
def test_an_untimed_shatter_waits_for_what_hits_it(ws, head, keys, on_impact):
    ball = Arrow(points=[(-0.1, 0.45), (head, 0.45)], like="ball", at=[0, 2])
    set_arrows(ws, [ball, Arrow(points=[ON, ON], motion="shatter", **keys)])
    solution = planned(ws, {"object": "ball", "arrow": 1}, {"object": "block", "arrow": 2})
    broke = solution.plan.layer("block").breaks_at
    assert broke < 3 and any(abs(hit.t - broke) < 0.03 for hit in solution.contacts if hit.other) == on_impact
    assert all(one.t is not None for one in events_in(solution)) and faults(ws) == []


def test_a_cut_waits_for_what_hits_it(ws):
    ball = Arrow(points=[(-0.1, 0.45), (ON[0], 0.45)], like="ball", at=[0, 2.8])
    set_arrows(ws, [ball, Arrow(points=[ON, (ON[0], 0.9)], motion="cut")])
    solution = planned(ws, {"object": "ball", "arrow": 1}, {"object": "block", "arrow": 2})
    (touched,) = events_in(solution, [Event(kind="touches", object="ball", other="block")])
    assert solution.plan.layer("block").breaks_at == pytest.approx(touched.t, abs=0.08) and touched.t > 1.5


def test_shards_fall_to_the_floor_that_was_given(ws):
    call_tool(ws, "set_scene", {"surfaces": [{"x1": -2000, "y1": 950, "x2": 3000, "y2": 950}]})
    solution = planned(ws, {"object": "block", "primitives": ["cut"]})
    assert solution.masses["block"].at(solution.plan.seconds).positions.imag.min() > 0.8


@pytest.mark.parametrize("at", [None, [0.5, 1.5]])
@pytest.mark.parametrize("y", [0.85, 0.97])
def test_what_falls_to_a_floor_near_the_frames_edge_leaves_its_shards_in_view(ws, y, at):
    set_arrows(ws, [Arrow(points=[ON, (0.6, y)], motion="shatter", at=at)])
    solution = planned(ws, {"object": "block", "arrow": 1})
    ends = solution.masses["block"].at(solution.plan.seconds).positions
    assert y - 0.1 < np.median(ends.imag) < max(y, 0.94) and faults(ws) == []


@pytest.mark.parametrize("side, size", [(1, 30), (1, 6), (-1, 30)])
def test_a_topple_waits_for_what_hits_it_however_weak_the_blow(tmp_path, side, size):
    post = np.zeros_like(BLOCK)
    post[50:160, 150:176] = True
    ws = workspace(tmp_path, PICTURE, {"post": post}, "side", seconds=5)
    ball = Arrow(points=[(-0.1, 0.35), (0.5, 0.35)], like="ball", size=(size / 320, size / 192), at=[0, 2])
    set_arrows(ws, [ball, Arrow(points=[(0.51, 0.5), (0.51 + 0.3 * side, 0.5)], motion="topple")])
    solution = planned(ws, {"object": "ball", "arrow": 1}, {"object": "post", "arrow": 2})
    times = np.linspace(0, 5, 501)
    rows = solution.at(times)
    reached = times[(rows["ball"][:, 0] * 320 + size / 2 > 149).argmax()]
    assert times[(rows["post"][:, ROTATION] != 0).argmax()] == pytest.approx(reached, abs=0.05) and reached > 1
    assert rows["post"][-1, ROTATION] * side > 45
    assert faults(ws) == []


@pytest.mark.parametrize("given, x", [({}, 125), ({"concave": False}, 100)])
def test_a_small_ball_hits_the_outline_of_a_hollow_body_and_the_event_says_when(tmp_path, given, x):
    hollow = BLOCK.copy()
    hollow[70:110, :125] = False
    ws = workspace(tmp_path, PICTURE, {"block": hollow}, "top", seconds=3)
    call_tool(ws, "set_scene", {"materials": [{"object": "block", **given}]} if given else {})
    set_arrows(ws, [Arrow(points=[(0.1, 0.47), (0.42, 0.47)], like="ball", size=(10 / 320, 10 / 192), at=[0, 2])])
    solution = planned(ws, {"object": "ball", "arrow": 1}, {"object": "block", "stays": "fixed"})
    (touched,) = (one.t for one in events_in(solution) if one.event.kind == "touches")
    assert touched == pytest.approx(solution.contacts[0].t, abs=0.06)
    assert solution.at(touched)["ball"][0, 0] * SIZE[0] + 5 == pytest.approx(x, abs=3)


def test_a_body_that_a_mover_starts_inside_of_keeps_its_hull(tmp_path):
    hollow = BLOCK.copy()
    hollow[70:110, :125] = False
    ws = workspace(tmp_path, PICTURE, {"block": hollow}, "top", seconds=3)
    set_arrows(ws, [Arrow(points=[(0.35, 0.47), (0.6, 0.47)], like="ball", size=(10 / 320, 10 / 192))])
    solution = planned(ws, {"object": "ball", "arrow": 1}, {"object": "block", "stays": "fixed"})
    assert not solution.plan.layer("block").concave


def test_a_splash_is_a_paler_shade_of_its_liquid(ws):
    set_arrows(ws, [Arrow(points=[(0.8, 0.1), (0.375, 0.27)], motion="splash", like="ball", colour="red", hit=False)])
    assert planned(ws, {"object": "ball", "arrow": 1}).plan.layer("ball").matter.colour == (142, 228, 158)


def test_an_added_box_collides(ws):
    set_arrows(ws, [Arrow(points=[(-0.1, 0.555), (0.6, 0.555)], like="box")])
    solution = planned(ws, {"object": "box", "arrow": 1}, {"object": "block", "stays": "loose"})
    assert solution.at(3)["block"][0, 0] > 0.45 and faults(ws) == []


def test_a_cutout_has_its_own_size_and_is_centred_on_the_tail(tmp_path):
    (photo := tmp_path / "photo.png").write_bytes(encode(PICTURE))
    cutout = np.zeros((30, 50, 4), np.uint8)
    cutout[:] = (255, 0, 255, 255)
    (file := tmp_path / "cut out.png").write_bytes(encode(cutout))
    arrows = [f"bend:250,150,280,140 image={file}"]
    run(image=photo, arrows=arrows, size=SIZE, fps=4, model="autopilot", refine="none", out=tmp_path / "run")
    solution = solve(read_plan((tmp_path / "run/plan.json").read_bytes()))
    _, mask = next(render_frames(solution, tmp_path / "run", SIZE, np.zeros(1)))
    assert cv2.boundingRect(mask) == (225, 135, 50, 30)


def test_several_arrows_on_one_object_each_take_their_point(ws):
    arrows = [Arrow(points=[(0.375, 0.35), (0.45, 0.4)]), Arrow(points=[(0.375, 0.58)] * 2, motion="hold")]
    set_arrows(ws, arrows)
    ends = planned(ws, {"object": "block", "arrow": 1}).warps["block"].at([one.points[0] for one in arrows], 3)[0]
    assert ends == pytest.approx(np.array([one.points[-1] for one in arrows]), abs=0.01)
    assert faults(ws) == []


def test_a_rider_keeps_its_place_on_its_carrier(tmp_path):
    ws = workspace(tmp_path, PICTURE, {"block": BLOCK, "lid": LID}, "side", seconds=3)
    set_arrows(ws, [Arrow(points=[ON, (0.8, 0.4)], motion="linear"), *parse_arrows("ride:0.375,0.27")])
    rows = planned(ws, {"object": "block", "arrow": 1}, {"object": "lid", "arrow": 2}).at([0, 1, 3])
    assert np.ptp(rows["lid"] - rows["block"], axis=0).max() < 1e-6 < np.ptp(rows["lid"][:, 0])
    assert faults(ws) == []


@pytest.mark.parametrize(
    "text, words",
    [
        ("1,1,9,9 like=snow", "goes with particles"),
        ("particles:1,1,9,9 like=hail", "like"),
        ("1,1,9,9 size=5", "size= is for"),
        ("1,1,9,9 like=ball colour=mauve", "not a colour"),
        ("1,1,9,9 like=ball box=1,1,5,5", "not in the photo"),
    ],
)
def test_an_arrow_that_cannot_be_honoured_says_why(text, words):
    with pytest.raises(InputError, match=words):
        parse_arrows(text)


@pytest.mark.parametrize(
    "keys, words",
    [
        ({"motion": "shatter", "count": 401}, "from 2 to 400"),
        ({"motion": "particles", "count": 401}, "limit is 400"),
        ({"motion": "shatter", "turn": 30}, "takes no turn="),
        ({"motion": "melt", "count": 3}, "not a parameter"),
        ({"motion": "linear", "colour": "red"}, "takes no colour="),
        ({"motion": "tint"}, "takes a colour"),
        ({"motion": "ride"}, "one point"),
    ],
)
def test_what_a_motion_does_not_honour_is_refused(ws, keys, words):
    with pytest.raises(InputError, match=words):
        keyed(ws, "block", [ON, (0.5, 0.5)], **keys)


def test_a_pan_past_the_edge_shows_no_object_twice():
    shown = filmed(PICTURE, (1, 200, 0))
    assert np.array_equal(shown[:, 200:], PICTURE[:, :120])
    assert not (cv2.absdiff(shown[:, :200], np.full_like(shown[:, :200], (30, 60, 200))).max(axis=2) < 40).any()


def test_a_balls_far_side_is_not_mirrored():
    pixels = cv2.circle(np.zeros((81, 81, 4), np.uint8), (40, 40), 39, (200, 40, 40, 255), -1)
    pixels[30:50, 50:65] = (20, 20, 220, 255)
    ball = SphereSprite(Sprite(pixels, np.array([-40.5, -40.5, 81, 81])), tumbles=False)
    back = ball.turned(np.diag([-1.0, 1, -1])).pixels
    assert back[40, 57, 2] > 150 and back[40, 23, 2] < 90


def test_a_refiner_is_shown_the_liquid_but_holds_only_its_vessel(ws):
    solution = keyed(ws, "block", motion="pour", **ARROWS["pour"])
    ((image, mask),) = frames(ws, solution, [3])
    video, held = rendered(ws, solution.plan, SIZE, np.array([3.0]))
    assert np.array_equal(video[0], image)
    assert (held > 0).sum() == pytest.approx(BLOCK.sum(), rel=0.1) and (mask > 0).sum() > (held > 0).sum() + 300


def asking(motion, x=None, y=None, **more):
    return {"object": "block", "primitives": [motion], **({"toward": {"x": x, "y": y}} if x else {}), **more}


ACROSS = asking("linear", milestones=[{"t": 1, "x": 700, "rotation": 90}])


@pytest.mark.parametrize("like, way", [("rain", 1), ("snow", 1), ("sand", 1), ("smoke", -1), ("bubbles", -1)])
def test_particles_with_no_direction_go_their_natural_way(ws, like, way):
    mass = snowing(ws, like=like, points=[(0.5, 0.5)] * 2).masses["snow"]
    steps = (mass.at(2.01).positions - mass.at(2).positions)[mass.at(2).opacities > 0]
    assert np.median(way * np.imag(steps[steps != 0])) > 0 and faults(ws) == []


@pytest.mark.parametrize(
    "first, x",
    [(ACROSS, 0.7), (asking("sway", 420, 470, pivot={"x": 375, "y": 620}), 0.375), (asking("inflate"), 0.375)],
)
def test_it_breaks_where_its_first_motion_leaves_it(ws, first, x):
    solution = planned(ws, first, asking("shatter"))
    broke = solution.plan.layer("block").breaks_at
    (_, whole), (_, pieces) = frames(ws, solution, [broke - 0.005, broke + 0.005])
    assert 0.9 < broke < 2 and solution.masses["block"].centre(broke + 0.005).real == pytest.approx(x * 5 / 3, abs=0.08)
    assert iou(whole > 0, pieces > 0) > 0.7 and faults(ws) == []


def test_what_has_turned_melts_downward_where_it_has_come_to(ws):
    (_, arrived), (_, molten) = frames(ws, planned(ws, ACROSS, asking("melt")), [1, 3])
    before, after = (np.array(bounding_box(mask > 0)) for mask in (arrived, molten))
    assert after[1] > before[1] + 20 and abs(after[3] - before[3]) < 10
    assert abs(after[::2].mean() - 0.7 * SIZE[0]) < 5 and np.ptp(after[::2]) < 1.6 * np.ptp(before[::2])


def test_a_thrown_object_breaks_where_it_lands(ws):
    call_tool(ws, "set_scene", {"surfaces": [{"x1": 0, "y1": 900, "x2": 1000, "y2": 900}]})
    thrown = {"object": "block", "push": {"vx": 200, "vy": -300}}
    lands = planned(ws, thrown).contacts[0].t
    solution = planned(ws, thrown, asking("shatter"))
    assert solution.plan.layer("block").breaks_at == pytest.approx(lands, abs=0.03)
    assert np.imag(solution.masses["block"].at(3).positions) == pytest.approx(0.87, abs=0.035)


@pytest.mark.parametrize(
    "motions, words",
    [
        ([asking("shatter"), ACROSS], "must be its last"),
        ([asking("melt"), ACROSS], "must be its last"),
        ([ACROSS, asking("particles")], "its only motion"),
        ([asking("inflate"), asking("melt")], "melt cannot follow inflate"),
        ([{"object": "block", "push": {"vx": 200, "vy": 0}}, asking("shatter", 500, 800)], "Physics decides"),
    ],
)
def test_a_sequence_that_cannot_be_honoured_says_why(ws, motions, words):
    with pytest.raises(InputError, match=words):
        planned(ws, *motions)


@pytest.mark.parametrize(
    "keys, ever",
    [({"points": [ON, ON], "pivot": (0.375, 0.33)}, True), ({"points": [(0.375, 0.33), (0.375, 0.6)]}, False)],
)
def test_a_tint_spreads_from_its_pivot_or_is_painted_along_its_arrow(ws, keys, ever):
    solution = keyed(ws, "block", motion="tint", colour="red", at=[0, 2], **keys)
    early, late = (image[..., 0] > image[..., 2] for image, _ in frames(ws, solution, [0.7, 3]))
    assert early[66, 120] and not early[112, 120] and late[112, 120] and late[90, 104] == ever


def test_a_candle_melts_and_its_holder_stays(tmp_path):
    picture = np.full_like(PICTURE, 200)
    picture[30:110, 155:165] = (240, 220, 120)
    picture[110:160, 145:175] = (90, 60, 30)
    ws = workspace(tmp_path, picture, {"block": (picture != 200).any(axis=2)}, "side", seconds=3)
    ((last, _),) = frames(ws, planned(ws, asking("melt")), [3])
    assert np.abs(last[118:].astype(int) - picture[118:]).max() < 12 and (last[30:80] > 190).all()


@pytest.mark.parametrize("stands", [False, True])
def test_only_what_stands_has_a_shadow_and_a_floor_for_its_shards(tmp_path, stands):
    picture = np.full_like(PICTURE, 180)
    picture[110:] = 120 if stands else 180
    picture[120:125, 98:142] = 100 if stands else 180
    picture[BLOCK] = (30, 60, 200)
    ws = workspace(tmp_path, picture, {"block": BLOCK}, "side", seconds=3)
    assert bool(planned(ws, ACROSS).plan.layer("block").shadow) == stands
    assert (planned(ws, asking("shatter")).masses["block"].centre(3).imag < 0.63) == stands


def test_the_shards_of_a_sign_that_is_hit_fall_past_its_pole(tmp_path):
    picture = np.full_like(PICTURE, 180)
    picture[120:, 120] = 60
    picture[BLOCK] = (30, 60, 200)
    ws = workspace(tmp_path, picture, {"block": BLOCK}, "side", seconds=3)
    set_arrows(ws, [Arrow(points=[(-0.1, 0.45), ON], like="ball", at=[0, 1]), Arrow(points=[ON, ON], motion="shatter")])
    solution = planned(ws, {"object": "ball", "arrow": 1}, {"object": "block", "arrow": 2})
    assert solution.plan.scene.surfaces and solution.masses["block"].centre(3).imag > 0.9


@pytest.mark.parametrize(("keys", "brisk"), [({}, True), ({"at": [0, 2]}, False)])
def test_an_untimed_throw_that_hits_something_is_not_weightless(ws, keys, brisk):
    throw = Arrow(points=[(0.1, 0.45), ON], motion="ballistic", like="ball", **keys)
    set_arrows(ws, [throw, Arrow(points=[ON, ON], motion="shatter")])
    solution = planned(ws, {"object": "ball", "arrow": 1}, {"object": "block", "arrow": 2})
    assert (solution.parameters["ball"]["gravity"] > 1) == brisk


def test_a_hold_clamps_what_two_handles_bend(ws):
    pulls = [Arrow(points=[(x, 0.33), (x + 0.09, 0.38)], motion="bend") for x in (0.33, 0.42)]
    set_arrows(ws, [*pulls, Arrow(points=[(0.375, 0.52)] * 2, motion="hold")])
    solution = planned(ws, {"object": "block", "arrow": 1})
    foot = solution.plan.point(0.375, 0.62)
    assert abs(solution.warps["block"].move(np.r_[foot], np.array([[3.0]]))[0, 0] - foot) < 0.015


def test_a_sign_on_a_narrow_foot_topples_and_does_not_cartwheel(tmp_path):
    sign = np.zeros_like(BLOCK)
    sign[65:110, 92:148] = sign[58:150, 116:124] = True
    ws = workspace(tmp_path, PICTURE, {"block": sign}, "side", seconds=5)
    set_arrows(ws, [Arrow(points=[ON, (0.7, 0.4)], motion="topple")])
    turns = planned(ws, {"object": "block", "arrow": 1}).at(np.linspace(0, 5, 50))["block"][:, 3]
    assert 60 < turns[-1] <= turns.max() < 115


def test_a_flow_lies_behind_what_moves_and_is_no_drift_of_the_camera(tmp_path):
    picture = cv2.resize(np.random.default_rng(0).integers(90, 256, (48, 80, 3), np.uint8), SIZE)
    picture[BLOCK] = (30, 60, 200)
    ws = workspace(tmp_path, picture, {"block": BLOCK, "water": ~BLOCK}, "top", seconds=3, fps=8)
    set_arrows(ws, [Arrow(points=[ON, (0.7, 0.4)]), Arrow(points=[(0.6, 0.8), (0.8, 0.8)], motion="flow")])
    add_masks(ws, 0, {"block": BLOCK, "water": ~BLOCK}, {"water": Target(name="water", x=600, y=800, flows=True)})
    solution = planned(ws, {"object": "block", "arrow": 1}, {"object": "water", "arrow": 2})
    assert frames(ws, solution, [3])[0][0][90, 224] == pytest.approx((30, 60, 200), abs=10)
    assert failures(measure_video(ws, call_tool(ws, "render_coarse", {}).artifact)) == []


def test_a_sheet_shows_the_fast_moment(ws):
    solution = planned(ws, asking("linear", milestones=[{"t": 2, "x": 375}, {"t": 2.4, "x": 900}]))
    times = np.arange(49) / 16
    chosen = times[sorted(key_frames(solution, times))]
    assert len(chosen) == 12 and chosen[[0, -1]].tolist() == [0, 3] and ((chosen > 2) & (chosen < 2.4)).sum() >= 4


def test_a_ball_does_not_turn_the_grounds_colour_to_its_front():
    pixels = cv2.circle(np.zeros((81, 81, 4), np.uint8), (40, 40), 39, (220, 220, 220, 255), -1)
    pixels[..., ::2] = pixels[..., ::2] * np.clip(1 - (np.arange(81) - 55) / 110, 0, 1)[:, None, None]
    ball = SphereSprite(Sprite(pixels, np.array([-40.5, -40.5, 81, 81])), tumbles=True)
    turned = ball.turned(np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])).pixels
    assert np.ptp(turned[len(turned) // 2, len(turned) // 2, :3].astype(int)) < 12


def test_a_ball_that_rolls_its_rim_to_the_front_is_not_smeared():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 120, (161, 161)), (0, 0), 1.5)
    inside = cv2.circle(np.zeros((161, 161), np.uint8), (80, 80), 79, 1, -1)[..., None]
    pixels = np.dstack([150 + grain, 60 + grain / 3, 0 * grain + 30, 0 * grain + 255]).clip(0, 255).astype(np.uint8)
    ball = SphereSprite(Sprite(pixels * inside, np.array([-80.5, -80.5, 161, 161])), tumbles=True)
    turned = ball.turned(cv2.Rodrigues(np.array([0, 1.3, 0]))[0]).pixels
    middle = len(turned) // 2
    front = turned[middle - 30 : middle + 30, middle - 10 : middle + 10, 0].astype(float)
    assert np.abs(np.diff(front, axis=1)).mean() > 0.4 * np.abs(np.diff(front, axis=0)).mean()


def test_a_heap_is_not_a_mouth_and_a_missing_mouth_is_completed():
    wall = np.zeros((200, 200), np.uint8)
    wall[80:180, 40:160] = 1
    heaped = wall.copy()
    for x, y in [(62, 72), (100, 52), (138, 70)]:
        cv2.circle(heaped, (x, y), 19, 1, -1)
    heaped[60:80, 75:125] = 1
    assert vessel_of(heaped > 0).front[95:175, 100].all()
    open_cup = cv2.ellipse(wall.copy(), (100, 80), (58, 20), 0, 0, 360, 0, -1) > 0
    assert with_mouth(open_cup)[62:100, 100].all() and np.array_equal(with_mouth(wall > 0), wall > 0)


def test_a_bob_that_is_pinned_above_itself_takes_its_string_along(tmp_path):
    picture = cv2.line(np.full_like(PICTURE, 215), (160, 10), (160, 140), (60, 60, 60), 2)
    bob = cv2.circle(np.zeros(SIZE[::-1], np.uint8), (160, 140), 14, 1, -1) > 0
    picture[bob] = (150, 40, 40)
    ws = workspace(tmp_path, picture, {"bob": bob}, "side", seconds=3)
    solution = planned(ws, {"object": "bob", "push": {"vx": 400, "vy": 0}, "pivot": {"x": 500, "y": 52}})
    ((image, _),) = frames(ws, solution, [0.6])
    x, y = ((solution.at(0.6)["bob"][0, :2] * SIZE + (160, 10)) / 2).astype(int)
    assert x > 170 and image[y, x - 2 : x + 3].min() < 140 and image[y, 160].min() > 190


def test_a_bent_neck_leaves_the_trunk_and_the_legs_as_they_stand(tmp_path):
    animal = np.zeros_like(BLOCK)
    for part in (np.s_[90:130, 140:220], np.s_[20:95, 140:152], np.s_[130:175, 145:153], np.s_[130:172, 208:216]):
        animal[part] = True
    ws = workspace(tmp_path, np.where(animal[..., None], 60, np.full_like(PICTURE, 200)), {"it": animal}, "side")
    warp = keyed(ws, "it", [(0.456, 0.13), (0.34, 0.22)], motion="bend").warps["it"]
    assert warp.at((0.662, 0.88), 5)[0, 0] == pytest.approx((0.662, 0.88), abs=0.003)


def test_a_splash_is_thrown_under_gravity_and_leaves_its_object_afloat(ws):
    solution = keyed(ws, "block", motion="splash", **ARROWS["splash"])
    assert solution.parameters["block"]["gravity"] > 1 and solution.masses["block"].start < 1.2
    ((last, _),) = frames(ws, solution, [3])
    x, y = (solution.at(3)["block"][0, :2] * SIZE).astype(int)
    assert last[y - 15, x].tolist() == [30, 60, 200] and last[y + 27, x, 0] > 50


def test_a_stroke_keeps_the_time_of_each_of_its_points(ws):
    points = [(0.375, 0.33), (0.375, 0.37), (0.375, 0.6)]
    solution = keyed(ws, "block", points, motion="tint", colour="red", at=[0, 2, 2.5])
    early, late = (image[..., 0] > image[..., 2] for image, _ in frames(ws, solution, [1.9, 2.6]))
    assert early[66, 120] and not early[85, 120] and late[112, 120]


def test_what_melts_is_seen_from_the_side_so_that_its_puddle_lies_flat():
    assert view_for(PICTURE, {"block": Arrow(points=[(0.5, 0.4), (0.5, 0.6)], motion="melt")}, {}) == "side"


def test_a_reflection_melts_with_its_object(tmp_path):
    water = np.full_like(PICTURE, 60)
    share = cv2.GaussianBlur(0.7 * np.roll(BLOCK, 60, axis=0), (0, 0), 3)[..., None]
    picture = np.where(BLOCK[..., None], (240, 130, 170), water + share * (180, 70, 110)).astype(np.uint8)
    ws = workspace(tmp_path, picture, {"block": BLOCK}, "side", seconds=3)
    (first, _), (last, _) = frames(ws, planned(ws, asking("melt")), [0, 3])
    assert cv2.absdiff(first, picture).mean() < 0.3
    assert last[150:180, 100:140].max() < 80 and last[130, 120, 0] > 120


def test_a_string_stays_tied_to_what_melts(tmp_path):
    picture = cv2.line(np.full_like(PICTURE, 215), (120, 90), (300, 0), (60, 60, 60), 2)
    picture[BLOCK] = (150, 40, 40)
    ws = workspace(tmp_path, picture, {"block": BLOCK}, "side", seconds=3)
    ((last, _),) = frames(ws, planned(ws, asking("melt")), [3])
    assert picture[70:84, 150].min() < 100 and last[70:84, 150].min() > 190 and last[88:115, 150].min() < 140


@pytest.mark.parametrize("view", ["side", "top", "ground"])
def test_a_lid_closes_over_the_fixed_object_that_holds_it(tmp_path, view):
    ws = workspace(tmp_path, PICTURE, {"block": BLOCK, "lid": LID}, view, seconds=3)
    set_arrows(ws, [Arrow(points=[(0.375, 0.25), (0.375, 0.37)], motion="hinge", pivot=(0.375, 0.3125), turn=180)])
    solution = planned(ws, {"object": "lid", "arrow": 1}, {"object": "block", "stays": "fixed"})
    assert frames(ws, solution, [3])[0][0][68, 120] == pytest.approx((30, 200, 60), abs=10)


@pytest.mark.parametrize(("widening", "falls"), [(0, True), (40, False)])
def test_what_is_hit_falls_off_a_pedestal_before_a_busy_wall_but_not_off_a_rug(tmp_path, widening, falls):
    noise = np.random.default_rng(0).integers(120, 256, (24, 40, 3), np.uint8)
    picture = cv2.resize(noise, SIZE, interpolation=cv2.INTER_CUBIC)
    cv2.fillPoly(
        picture, [np.array([(90, 120), (160, 120), (160 + widening, 192), (90 - widening, 192)])], (70, 45, 30)
    )
    cv2.circle(picture, (130, 104), 16, (30, 60, 200), -1, cv2.LINE_AA)
    (tmp_path / "photo.png").write_bytes(encode(picture))
    arrows = ["20,104,130,104 like=ball size=20 mass=5"]
    made = run(image=tmp_path / "photo.png", arrows=arrows, view="side", size=SIZE, seconds=3, out=tmp_path / "run")
    solution = solve(read_plan((made.run / "plan.json").read_bytes()))
    assert (solution.at(3)["other1"][0, 1] > 0.6) == falls


@pytest.mark.parametrize(("label", "takes_it"), [(None, True), ("bird", False)])
def test_a_bent_animal_takes_no_stem_along(ws, monkeypatch, label, takes_it):
    with_stem = BLOCK.copy()
    with_stem[120:, 115:125] = True
    found = FoundAnchor("sway", with_stem, 120 + 191j, 120 + 120j)
    monkeypatch.setattr("phyrpr.tools.infer.anchors.find_anchor", lambda *_: found)
    monkeypatch.setattr("phyrpr.tools.infer.matter.labels_of", lambda *_: {"": label})
    set_arrows(ws, [Arrow(points=[ON, (0.42, 0.42)], motion="bend")])
    pins = planned(ws, {"object": "block", "arrow": 1}).plan.layer("block").warp.pins
    assert (max(y for _, y in pins) > 0.9) == takes_it
