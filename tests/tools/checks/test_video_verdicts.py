"""What real video models get wrong, what nobody asked for, and what a refined video needs to count as a success."""

import json
import shutil

import cv2
import numpy as np
import pytest
from faithful import redrawn
from pictures import SIZE, backdrop, ball_at, disc
from scripts import SMALL, events, phyrpr
from staged import add_refined

from phyrpr.agent import check, refine, run
from phyrpr.agent.autopilot import refinements
from phyrpr.agent.record.run_folder import open_run
from phyrpr.agent.record.trace import Reviewed
from phyrpr.agent.review import verdict_for
from phyrpr.evals.benchmarks.planted_videos import moving, plan_of_masks
from phyrpr.tools.checks.video.report import check_video
from phyrpr.tools.errors import SetupError
from phyrpr.tools.render.video import encode_video, read_video
from phyrpr.tools.vision.images import encode, size_of
from phyrpr.tools.vision.tracking import sam_tracker
from phyrpr.tools.workspace.artifacts import Refined
from phyrpr.tools.workspace.verdict import Check, failures

TIMES = np.arange(33) / 16
START, END = np.array([40, 40]), np.array([150, 80])
PLACES = START + np.outer(TIMES / 2, END - START)
SOUND = np.array([ball_at(place) for place in PLACES])
NOISE = np.random.default_rng(0).integers(0, 256, SOUND.shape, np.uint8)
ELSEWHERE = cv2.resize(NOISE[0, :5, :7], SIZE, interpolation=cv2.INTER_NEAREST)


def straight(t):
    return np.outer(t / 2, [*(END - START) / SIZE, 0])


@pytest.fixture(scope="module")
def ball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ball")
    return moving(plan_of_masks(SOUND[0], {"ball": disc(START)}, folder, 2.0), {"ball": straight}), folder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("draft")
    (folder / "ball.png").write_bytes(encode(SOUND[0]))
    return run(image=folder / "ball.png", arrows=["40,40,150,80"], model="autopilot", out=folder / "run", **SMALL).run


@pytest.fixture
def ws(original, tmp_path):
    return open_run(shutil.copytree(original, tmp_path / "run"))


@pytest.fixture
def draft(original):
    return np.array([frame for _, frame in read_video(original / "coarse.mp4")])


@pytest.fixture
def checked(ball, tmp_path):
    return lambda frames, fps=16: check_video(*ball, saved(frames, tmp_path / "video.mp4", fps), frame_counts=(33, 81))


@pytest.fixture
def blind_sam(monkeypatch):
    def follow_masks(model, lessons, frames):
        return [{name: 0 * mask > 0 for name, mask in lessons[0][1].items()}] * len(frames)

    monkeypatch.setattr(sam_tracker, "follow_masks", follow_masks)


def saved(frames, path, fps=16):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(encode_video(frames, size_of(frames[0]), fps))
    return path


def names(checks):
    return [one.name for one in failures(checks)]


def lit(gains):
    return (SOUND * np.reshape(gains, (len(SOUND), 1, 1, -1))).clip(0, 255).astype(np.uint8)


def covered(frames):
    """With the ball's way behind a screen."""
    frames = np.array(frames)
    for frame in frames[3:]:
        cv2.line(frame, (65, 49), (150, 80), (90, 160, 60), 38)
    return frames


SPOILED = {
    "black": ("scene", 0 * SOUND),
    "noise": ("scene", NOISE),
    "another scene": ("scene", [ELSEWHERE] * 33),
    "turns to noise": ("scene", [*SOUND[:9], *NOISE[9:]]),
    "black for the last fifth": ("scene", lit(TIMES < 1.6)),
    "cuts away": ("cut", [*SOUND[:8], *[ELSEWHERE] * 25]),
    "burns out": ("burnout", lit(1 + TIMES**3)),
    "white flashes": ("flash", lit(1 + 9 * np.isin(np.arange(33), (6, 15, 16, 25)))),
    "turns orange": ("colour", lit(1 + np.outer(TIMES, (0.05, -0.08, -0.2)))),
    "goes dark": ("colour", lit(1 - 0.36 * TIMES)),
}


@pytest.mark.parametrize("kind", SPOILED)
def test_a_spoiled_picture_fails_for_its_own_reason_alone(checked, kind):
    name, frames = SPOILED[kind]
    report = checked(frames)
    assert (names(report.checks), report.asked_sam) == ([name], False)


def test_a_colourful_scene_must_not_drain_to_grey(tmp_path):
    frames = np.array([np.where(disc(place)[..., None], ball_at(place), ELSEWHERE // 4 + 96) for place in PLACES])
    solution = moving(plan_of_masks(frames[0], {"ball": disc(START)}, tmp_path, 2.0), {"ball": straight})
    drained = frames - np.minimum(TIMES, 1)[:, None, None, None] * (frames - frames.mean(3, keepdims=True))
    video = saved(drained.astype(np.uint8), tmp_path / "video.mp4")
    assert names(check_video(solution, tmp_path, video).checks) == ["colour"]


@pytest.mark.parametrize("fade", [0, 0.2])
def test_bars_on_four_sides_and_a_short_fade_in_are_no_faults(checked, fade):
    frames = lit(np.minimum(1, TIMES / fade) if fade else np.ones(33))
    report = checked([cv2.copyMakeBorder(frame, 20, 20, 30, 30, cv2.BORDER_CONSTANT) for frame in frames])
    assert report.status == "passed" and report.track_error < 0.015


def test_the_plans_frames_at_another_rate_are_compared_frame_by_frame(checked):
    for fps in (24, 8):
        report = checked(SOUND, fps)
        assert (
            report.status == "passed" and "frame by frame" in next(c for c in report.checks if c.name == "rate").detail
        )
    assert names(checked(np.repeat(SOUND, 2, axis=0)).checks) == ["slowed"]
    # These are as many frames as an export has, but they keep the plan's own time.
    report = checked([*SOUND, *[SOUND[-1]] * 48])
    assert report.status == "passed" and "rate" not in [one.name for one in report.checks]


@pytest.mark.parametrize("count", [1, 2])
def test_a_frame_or_two_are_too_short(checked, count):
    assert names(checked(SOUND[:count]).checks) == ["length"]


def test_a_domino_that_swells_as_it_falls_is_out_of_shape(tmp_path):
    def domino(t, swelling):
        size = 10 + 12 * t * swelling, 60 - 20 * t * swelling
        corners = cv2.boxPoints(((50 + 60 * t, 60), size, 90 * t)).round().astype(np.int32)
        return cv2.fillConvexPoly(backdrop(), corners, (200, 30, 30))

    plan = plan_of_masks(domino(0, 0), {"domino": (domino(0, 0) != backdrop()).any(2)}, tmp_path, 1.0)
    solution = moving(plan, {"domino": lambda t: np.outer(t, [60 / SIZE[0], 0, 90])})
    video = saved([domino(t, 1.3) for t in np.arange(7) / 6], tmp_path / "video.mp4", 6)
    assert names(check_video(solution, tmp_path, video).checks) == ["shape"]


def test_a_run_passes_against_its_own_stretched_export(original, tmp_path):
    assert "stretched" in phyrpr("export", original, "--format", "ttm", "--out", tmp_path / "ttm").output
    assert check(original, tmp_path / "ttm/motion_signal.mp4").status == "passed"


def test_a_size_is_judged_only_if_it_was_planned(checked, tmp_path, blind_sam):
    assert checked([ball_at(p, radius=14 + 8 * t) for p, t in zip(PLACES, TIMES, strict=True)]).status == "passed"
    plan = plan_of_masks(SOUND[0], {"ball": disc(START)}, tmp_path, 2.0)
    growing = moving(plan, {"ball": lambda t: np.column_stack([straight(t), 0.7 * t])})
    assert names(check_video(growing, tmp_path, saved(SOUND[::2], tmp_path / "same.mp4", 8)).checks) == ["size"]


def test_sam_follows_a_ball_that_changes_colour(checked):
    frames = SOUND[::4].copy()
    for frame, place, t in zip(frames, PLACES[::4], TIMES[::4], strict=True):
        frame[disc(place)] = np.add((210, 40, 30), min(t, 1) * np.array([-180, 20, 190]))
    report = checked(frames, 4)
    assert (names(report.checks), report.asked_sam) == (["recoloured"], True)
    assert abs(report.measured["ball"] * SIZE - PLACES[::4]).max() < 3


def test_without_sam_a_doubt_stays_a_doubt(checked, monkeypatch):
    def offline(*_):
        raise SetupError("It could not be loaded.")

    monkeypatch.setattr(sam_tracker, "follow_masks", offline)
    assert {one.name for one in checked(covered(SOUND)).checks if one.status != "passed"} == {"path", "tracker"}


def test_a_bystander_that_is_lost_is_no_fault(tmp_path):
    picture = ball_at(START)
    picture[still := disc((30, 90), 10)] = (30, 60, 200)
    solution = moving(plan_of_masks(picture, {"ball": disc(START), "cup": still}, tmp_path, 2.0), {"ball": straight})
    frames = SOUND.copy()
    frames[:4, still], frames[4:, 75:105, 15:45] = (30, 60, 200), (90, 160, 60)
    report = check_video(solution, tmp_path, saved(frames, tmp_path / "video.mp4"))
    assert (report.status, report.asked_sam) == ("passed", False)
    assert "cup" in next(one for one in report.checks if one.name == "bystanders").detail


def test_check_ranks_videos_and_draws_their_paths(original, draft, tmp_path, blind_sam):
    videos = {"black": 0 * draft, "hidden": covered(draft), "pasted": draft, "back": draft[::-1]}
    videos["good"] = [redrawn(frame) for frame in draft]
    files = {name: saved(frames, tmp_path / name / "video.mp4") for name, frames in videos.items()}
    result = phyrpr("check", original, *files.values(), "--json", "--pictures", tmp_path / "shown")
    ranking = json.loads(result.stdout)["ranking"]
    assert [one["video"] for one in ranking] == [str(files[n]) for n in ("good", "pasted", "hidden", "back", "black")]
    assert result.exit_code == 0 and len({one["with_paths"] for one in ranking}) == 5
    drawn = np.array([frame for _, frame in read_video(tmp_path / ranking[3]["with_paths"])])
    assert len(drawn) == len(draft) and (abs(drawn[0] - np.array((255, 90, 220))).max(2) < 60).sum() > 50
    assert phyrpr("check", original, files["hidden"]).exit_code == 4
    result = phyrpr("check", original, files["black"], files["back"])
    assert result.exit_code == 3 and "None passed" in result.stdout


@pytest.mark.parametrize("faithful", [False])
def test_noise_is_retried_once_and_never_takes_the_drafts_place(ws, tiny_wan, monkeypatch):
    monkeypatch.setattr("phyrpr_refine.selection.CPU_AREA", 64 * 32)
    monkeypatch.setattr("phyrpr.tools.refiners.injection.stronger_preset", lambda ws: None)
    monkeypatch.setattr("gc.collect", lambda *args: 0)
    outcome = refine(ws.root, video_model=tiny_wan, preset="fast")
    assert (outcome.status, outcome.exit_code) == ("failed", 3)
    assert outcome.video.read_bytes() == (ws.root / "coarse.mp4").read_bytes()
    assert [names(one.checks) for one in events(ws.root, Reviewed) if one.slot == "refined"] == [["scene"]] * 2
    assert outcome.attempts == 2 and "failed alike, on scene" in outcome.summary


def reviewed(ws, frames, critic=None):
    """The faults of a refined video, and the arguments of its retry."""
    ws.slots.pop("refined", None)
    made = add_refined(ws, ws.store(encode_video(frames, SIZE, 16), "refined.mp4"), preset="fast", min_sigma=0.8)
    checks = verdict_for(ws, made, critic)
    ws.rejected["refined"] = [ws.latest(Refined).id] if failures(checks) else []
    return checks, next((step[2] for step in refinements(ws)), None)


def test_each_fault_of_a_refined_video_has_its_retry(ws, draft, blind_sam):
    assert names(reviewed(ws, [redrawn(frame) for frame in draft])[0]) == []
    checks, retry = reviewed(ws, draft)
    assert (names(checks), retry["min_sigma"]) == (["pasted"], 0.85)
    checks, retry = reviewed(ws, covered(draft))
    assert (names(checks), retry["min_sigma"]) == (["unverified"], 0.7)
    checks, retry = reviewed(ws, [*draft[:8], *[ELSEWHERE] * 9])
    assert (names(checks), retry["widen"]) == (["cut"], 1) and "unbroken shot" in retry["prompt"]


def test_where_the_draft_cannot_be_measured_either_the_critic_decides(ws, draft, monkeypatch):
    monkeypatch.setattr("phyrpr.tools.checks.video.expected.template_of", lambda *_: None)
    frames = [redrawn(frame) for frame in draft]
    checks, retry = reviewed(ws, frames)
    assert (names(checks), retry) == (["unvouched"], None)
    checks, _ = reviewed(ws, frames, lambda *_: Check(name="critic", status="passed"))
    assert not failures(checks) and any("the critic decides" in one.detail for one in checks)
    checks, retry = reviewed(ws, frames, lambda *_: Check(name="critic", status="failed"))
    assert names(checks) == ["critic"] and retry["seed"] == 1
