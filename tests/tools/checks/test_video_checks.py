import json
import re
import subprocess
import sys

import acts
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.strategies import floats
from pictures import SIZE, backdrop, ball_at, disc
from scripts import everything_in, phyrpr
from staged import add_refined, planned, workspace

from phyrpr.agent.record.run_folder import open_run
from phyrpr.evals.benchmarks.planted_videos import FAULTS, filmed, moving, moving_scene, plan_of_masks
from phyrpr.tools.checks.video.refined import measure_video, measured_tracks
from phyrpr.tools.checks.video.report import check_video
from phyrpr.tools.registry import call_tool
from phyrpr.tools.render.video import encode_video, read_video
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.vision.colour import relit
from phyrpr.tools.vision.images import cropped_to, encode, read_image, resized, size_of
from phyrpr.tools.vision.tracking.camera_motion import backdrop_of, carried, follow_camera
from phyrpr.tools.workspace.accessors import set_arrows
from phyrpr.tools.workspace.verdict import failures

TIMES = np.arange(17) / 16
START, END = np.array([40, 40]), np.array([150, 80])


def place(t):
    return START + (END - START) * t


@pytest.fixture(scope="module")
def ball(tmp_path_factory):
    """A plan in which the ball goes straight from START to END in a second, and its folder."""
    folder = tmp_path_factory.mktemp("ball")
    plan = plan_of_masks(ball_at(START), {"ball": disc(START)}, folder, 1.0)
    solution = moving(plan, {"ball": lambda t: np.outer(t, [*(END - START) / SIZE, 0])})
    return solution, folder


@pytest.fixture(scope="module")
def shoot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shoot")
    return moving_scene(1, folder, (224, 128)), folder


def saved(frames, path, fps=16):
    path.write_bytes(encode_video(frames, size_of(frames[0]), fps))
    return path


@pytest.fixture
def checked(ball, tmp_path):
    return lambda frames, fps=16: check_video(*ball, saved(frames, tmp_path / "video.mp4", fps))


def failed(report):
    return {check.name: check.detail for check in failures(report.checks)}


@pytest.mark.parametrize("fault", [None, *FAULTS])
def test_each_planted_fault_is_named_and_a_worn_video_passes(shoot, fault, tmp_path):
    shoot, folder = shoot
    (video := tmp_path / "video.mp4").write_bytes(filmed(shoot, fault, "all wear"))
    report = check_video(shoot.solution, folder, video)
    assert set(failed(report)) == ({fault} if fault else set())
    assert report.status == ("failed" if fault else "passed")
    assert all(check.advice for check in failures(report.checks))


def test_the_tracker_reports_where_the_object_is_and_not_where_the_plan_has_it(checked):
    wrong = [START + np.array([20, 60]) * t for t in TIMES]
    report = checked([ball_at(centre) for centre in wrong])
    assert abs(report.measured["ball"] * SIZE - wrong).max() < 2
    assert report.track_error == pytest.approx(np.hypot(90, 20) / 2 / SIZE[1], abs=0.02)
    [said] = re.findall(r"At 1.00 s it is at \((\d+), (\d+)\)", failed(report)["path"])
    assert np.array(said, float) / 1000 * SIZE == pytest.approx(wrong[-1], abs=1)


@settings(max_examples=15)
@given(floats(-4, 4), floats(-4, 4), floats(0.97, 1.03), floats(-2, 2), floats(0.75, 1.1))
def test_the_camera_and_the_light_are_found_past_an_object(right, down, zoom, roll, gain):
    camera = cv2.getRotationMatrix2D((96, 64), roll, zoom) + np.array([[0, 0, right], [0, 0, down]])
    bare = cv2.warpAffine(backdrop(), camera, SIZE, borderMode=cv2.BORDER_REFLECT)
    frame = cv2.convertScaleAbs(np.where(disc(START)[..., None], ball_at(START), bare), alpha=gain)
    found, landmarks = follow_camera(backdrop_of(backdrop(), np.eye(3), SIZE), frame, np.eye(3))
    assert abs(carried(found.matrix, landmarks) - carried(camera, landmarks)).max() < 1
    assert np.median(cv2.absdiff(relit(frame, found.picture, degree=1, contrast=False), bare)) <= 2


def test_findings_say_by_how_much(checked):
    assert "at 50% of the planned speed" in failed(checked([ball_at(place(t / 2)) for t in TIMES]))["slowed"]
    assert "0.25 s late" in failed(checked([ball_at(place(max(t - 0.25, 0))) for t in TIMES]))["timing"]
    assert "ends at 0.50 s" in failed(checked([ball_at(place(t)) for t in TIMES[:9]]))["length"]


def test_a_swing_that_starts_at_another_phase_fails_though_a_short_wait_does_not(tmp_path):
    def swing(t):
        return np.outer(50 * np.sin(2 * np.pi * t), (1, 0))

    middle = np.array([96, 64])
    plan = plan_of_masks(ball_at(middle), {"ball": disc(middle)}, tmp_path, 2.0)
    solution = moving(plan, {"ball": lambda t: swing(t) / SIZE})
    late = np.arange(49) / 24 - 0.15
    for times, faults in [(late.clip(0), set()), (late, {"timing"})]:
        video = saved([ball_at(middle + step) for step in swing(times)], tmp_path / "video.mp4", 24)
        assert set(failed(check_video(solution, tmp_path, video))) == faults


def test_a_copy_is_found_away_from_the_start_too(checked):
    frames = [ball_at(place(t), *[(60, 95)] * bool(t > 0.2)) for t in TIMES]
    assert "a copy is at (31" in failed(checked(frames))["copy"]


def with_bars(frame):
    return cv2.copyMakeBorder(frame, 40, 40, 0, 0, cv2.BORDER_CONSTANT)


@pytest.mark.parametrize(
    ("reshaped", "fps"),
    [
        (lambda frame: resized(frame, (960, 640)), 6),
        (lambda frame: resized(frame, (96, 64)), 60),
        (lambda frame: resized(frame, (160, 160)), 24),
        (lambda frame: cropped_to(frame, (256, 128)), 16),
        (with_bars, 16),
    ],
    ids=["large", "small", "stretched", "cropped", "bars"],
)
def test_any_size_shape_and_frame_rate(checked, reshaped, fps):
    times = np.arange(fps + 1) / fps
    report = checked([reshaped(ball_at(place(t))) for t in times], fps)
    assert report.status == "passed"
    assert report.track_error < 0.015


def test_an_object_that_is_hidden_neither_passes_nor_fails(checked):
    frames = np.array([ball_at(place(t)) for t in TIMES])
    for frame in frames[4:]:
        cv2.line(frame, (65, 49), (150, 80), (90, 160, 60), 38)
    assert checked(frames).status == "unchecked"


def test_twins_that_pass_close_keep_their_paths_and_one_may_leave_the_frame(tmp_path):
    ends = {"a": ((30, 45), (230, 45)), "b": ((160, 75), (30, 75))}
    plan = plan_of_masks(ball_at((30, 45), (160, 75)), {n: disc(ends[n][0]) for n in ends}, tmp_path, 1.0)
    steps = {name: np.subtract(end, start) for name, (start, end) in ends.items()}
    solution = moving(plan, {name: lambda t, name=name: np.outer(t, [*steps[name] / SIZE, 0]) for name in ends})
    frames = [ball_at(*(ends[name][0] + steps[name] * t for name in ends)) for t in TIMES]
    report = check_video(solution, tmp_path, saved(frames, tmp_path / "twins.mp4"))
    assert report.status == "passed"
    assert np.isnan(report.measured["a"][-1]).all()


def test_an_object_must_go_when_the_plan_has_it_go(tmp_path):
    plan = plan_of_masks(ball_at(START), {"ball": disc(START)}, tmp_path, 1.0)
    plan["layers"][0]["visible"] = (0, 0.3)
    solution = moving(plan, {"ball": lambda t: np.outer(t, [*(END - START) / SIZE, 0])})
    for until, faults in [(0.3, set()), (1, {"lingers"})]:
        frames = [ball_at(*[place(t)] * bool(t <= until)) for t in TIMES]
        assert set(failed(check_video(solution, tmp_path, saved(frames, tmp_path / "video.mp4")))) == faults


def test_a_bar_that_slides_when_it_should_turn_fails_but_a_turn_that_nobody_planned_does_not(tmp_path):
    def bar(x, degrees):
        corners = cv2.boxPoints(((x, 60), (10, 60), degrees)).round().astype(np.int32)
        return cv2.fillConvexPoly(backdrop(), corners, (200, 30, 30))

    plan = plan_of_masks(bar(50, 0), {"bar": (bar(50, 0) != backdrop()).any(2)}, tmp_path, 1.0)
    solution = moving(plan, {"bar": lambda t: np.outer(t, [60 / SIZE[0], 0, 90])})
    for degrees, faults in [(90, set()), (0, {"turn"})]:
        video = saved([bar(50 + 60 * t, degrees * t) for t in TIMES], tmp_path / "video.mp4")
        assert set(failed(check_video(solution, tmp_path, video))) == faults
    sliding = moving(plan, {"bar": lambda t: np.outer(t, [60 / SIZE[0], 0, 0])})
    video = saved([bar(50 + 60 * t, 90 * t) for t in TIMES], tmp_path / "video.mp4")
    assert check_video(sliding, tmp_path, video).status == "passed"


def test_a_change_of_setting_must_happen_though_nothing_has_a_path(tmp_path):
    day, night = ball_at(START), ball_at(START) // 3
    for name, picture in [("day", day), ("night", night)]:
        (tmp_path / f"{name}.png").write_bytes(encode(picture))
    backgrounds = [{"image": "day.png"}, {"t": 1, "image": "night.png"}]
    solution = moving({"seconds": 1, "aspect": 1.5, "backgrounds": backgrounds}, {})
    for share, status in [(1, "passed"), (0.3, "failed")]:
        frames = [cv2.addWeighted(day, 1 - share * t, night, share * t, 0) for t in TIMES]
        assert check_video(solution, tmp_path, saved(frames, tmp_path / "video.mp4")).status == status


def test_a_draft_passes_where_its_object_is_hidden_under_a_moving_camera(tmp_path):
    ws = acts.planned(acts.filmed(acts.described_path((256, 160))), tmp_path)
    assert {check.status for check in measure_video(ws, call_tool(ws, "render_coarse", {}).artifact)} == {"passed"}


def test_snow_that_is_missing_gets_a_picture_of_a_moment_when_it_should_show(tmp_path):
    ws = workspace(tmp_path, ball_at(START), {"ball": disc(START)}, "side", seconds=1)
    set_arrows(ws, [Arrow(points=[(0.5, 0.2), (0.55, 0.5)], motion="particles", like="snow", colour="black")])
    solution = planned(ws, {"object": "snow", "arrow": 1})
    video = saved([ball_at(place(t)) for t in TIMES], tmp_path / "video.mp4")
    [fault] = [one for one in check_video(solution, ws.root, video, ws.store).findings if one.name == "mass"]
    assert fault.t > 0 and ws.path(fault.picture).exists()


def backwards(run, path):
    return saved([frame for _, frame in read_video(run / "video.mp4")][::-1], path)


def test_check_passes_a_draft_without_torch_or_langchain(drafted):
    code = (
        "import sys; from phyrpr.agent.cli import app\n"
        "try: app(sys.argv[1:])\n"
        "finally: assert not {'torch', 'langchain_core', 'langgraph'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", code, "check", drafted, drafted / "video.mp4", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["status"], result["findings"], result["coverage"]) == ("passed", [], 1)


def test_check_exits_3_with_a_picture_and_leaves_the_run_alone(drafted, tmp_path):
    video, before = backwards(drafted, tmp_path / "back wards.mp4"), everything_in(drafted)
    result = phyrpr("check", drafted, video, "--json", "--pictures", tmp_path / "faults")
    [finding] = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["name"]) == (3, "path")
    assert size_of(read_image(tmp_path / finding["picture"]))[0] >= 2 * SIZE[0]
    assert "path failed" in phyrpr("check", drafted, video, "--pictures", tmp_path / "faults").stdout
    assert everything_in(drafted) == before

    for run, file, message in [
        (drafted, drafted / "plan.json", "cannot be read as a video"),
        (drafted, tmp_path / "none.mp4", "no video file"),
        (video, drafted, "has no plan.json"),
    ]:
        result = phyrpr("check", run, file)
        assert (result.exit_code, message in result.stderr) == (2, True)


def test_measuring_a_refined_video_leaves_its_tracks_and_pictures_in_the_run(drafted, tmp_path):
    ws = open_run(drafted)
    video = ws.store(backwards(drafted, tmp_path / "video.mp4").read_bytes(), "refined.mp4")
    refined = add_refined(ws, video)
    assert measured_tracks(ws, refined.id) is None
    [fault] = failures(measure_video(ws, refined))
    assert ws.path(fault.picture).exists()
    tracks = measured_tracks(ws, refined.id)
    assert np.allclose(tracks["measured"][fault.object], tracks["planned"][fault.object][::-1], atol=0.02)
