"""Matter and added objects, from an arrow or a director's request to the frames, the checks and the exports."""

import cv2
import numpy as np
import pytest
from staged import keyed, planned, workspace

from phyrpr.agent import run
from phyrpr.evals.scenes import DrawnScene, Thing, draw
from phyrpr.tools.checks.measure import measure
from phyrpr.tools.checks.video.report import check_video
from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import read_plan, solve
from phyrpr.tools.motion.events import events_in
from phyrpr.tools.refiners.exports import point_tracks
from phyrpr.tools.refiners.injection import rendered
from phyrpr.tools.registry import call_tool
from phyrpr.tools.render.compositor import filmed, render_frames
from phyrpr.tools.render.poses import tracks_csv
from phyrpr.tools.render.sprites import SphereSprite, Sprite
from phyrpr.tools.render.video import video_writer
from phyrpr.tools.spec.arrows import Arrow, parse_arrows
from phyrpr.tools.vision.images import encode
from phyrpr.tools.workspace.accessors import set_arrows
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
        ({"motion": "tint", "colour": "red"}, "does not move"),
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
