"""Refining run folders and TTM folders with tiny models, as the commands and the retries do it."""

import json
import shutil
from dataclasses import replace
from io import BytesIO

import av
import diffusers
import numpy as np
import pytest
import tiny_models
from pictures import ball_at, disc
from scripts import SMALL, everything_in, phyrpr

from phyrpr.agent import run
from phyrpr.agent.autopilot import refinements
from phyrpr.agent.llm.painters import KLEIN, local_painter
from phyrpr.agent.record.run_folder import open_run
from phyrpr.evals.methods import comparison_video
from phyrpr.tools.checks.findings import advise
from phyrpr.tools.errors import InputError
from phyrpr.tools.motion.plan import CameraState
from phyrpr.tools.refine_video import refine_video
from phyrpr.tools.refiners import injection, windowed
from phyrpr.tools.refiners.exports import read_ttm_folder
from phyrpr.tools.refiners.omni import OMNI
from phyrpr.tools.refiners.refiner import Clip, VideoJob
from phyrpr.tools.refiners.selection import maker_of, refinement_cost
from phyrpr.tools.render import image_model as drawing
from phyrpr.tools.render.video import encode_video, read_video
from phyrpr.tools.render_coarse import render_coarse
from phyrpr.tools.vision.images import encode, open_photo
from phyrpr.tools.workspace.accessors import add_keyframe, add_plan, plan_of
from phyrpr.tools.workspace.artifacts import PlanVersion, Refined
from phyrpr.tools.workspace.services import OmniAccess, Services
from phyrpr.tools.workspace.verdict import Check
from phyrpr_refine import Method, Sound, hardware, loader
from phyrpr_refine.selection import choose


@pytest.fixture(autouse=True)
def no_collections(monkeypatch):
    """Freeing a model collects garbage, which takes longer than a tiny model's whole job."""
    monkeypatch.setattr("gc.collect", lambda *args: 0)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    pipes = {"t2v": tiny_models.wan_t2v(), "5b": tiny_models.wan_5b(diffusers.WanPipeline), "ltx": tiny_models.ltx()}
    for name, pipe in pipes.items():
        pipe.save_pretrained(folder / name)
    return folder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("draft")
    (folder / "ball.png").write_bytes(encode(ball_at((40, 40))))
    options = SMALL | {"seconds": 0.6, "fps": 10, "model": "autopilot", "refine": "none"}
    return run(image=folder / "ball.png", arrows=["40,40,100,60"], out=folder / "run", **options).run


@pytest.fixture
def ws(original, tiny_wan, tmp_path, monkeypatch):
    monkeypatch.setattr("phyrpr_refine.selection.CPU_AREA", 96 * 64)
    ws = open_run(shutil.copytree(original, tmp_path / "copy"))
    return replace(ws, services=Services(refine="fast", video_model=str(tiny_wan)))


@pytest.fixture
def asked(monkeypatch):
    """What each job hands to the library, which here gives the draft straight back."""
    calls = []
    monkeypatch.setattr(
        loader, "refine", lambda pipe, video, *args, **kwargs: calls.append(kwargs | {"video": video}) or video
    )
    return calls


def timed_shapes(video):
    return [(round(t, 3), frame.shape) for t, frame in read_video(video)]


@pytest.mark.parametrize(("name", "preset"), [("5b", "small"), ("ltx", "ltx"), ("t2v", "t2v")])
def test_any_backbone_in_a_folder_gives_the_runs_frames(ws, models, name, preset):
    outcome = json.loads(phyrpr("refine", ws.root, "--video-model", models / name, "--json").stdout)
    assert outcome["status"] == "refined"
    assert open_run(ws.root).latest(Refined).preset == preset
    assert timed_shapes(ws.root / "video.mp4") == timed_shapes(ws.root / "coarse.mp4")
    assert str(models).encode() not in everything_in(ws.root) and not list(ws.root.rglob("*.safetensors"))


def test_the_sound_of_ltx2_reaches_the_video(ws, tmp_path):
    tiny_models.ltx2().save_pretrained(tmp_path / "ltx2")
    phyrpr("refine", ws.root, "--preset", "ltx2", "--video-model", tmp_path / "ltx2")
    assert open_run(ws.root).latest(Refined).preset == "ltx2"
    assert timed_shapes(ws.root / "video.mp4") == timed_shapes(ws.root / "coarse.mp4")
    with av.open(ws.root / "video.mp4") as video:
        heard = np.hstack([frame.to_ndarray() for frame in video.decode(audio=0)])
    assert len(heard) == 2 and heard.shape[1] / 48000 == pytest.approx(0.7, abs=0.05) and heard.any()


@pytest.mark.parametrize(
    ("model", "fps", "frames", "made"),
    [("t2v", 16, 81, (16, 81)), ("t2v", 8, 41, (16, 81)), ("t2v", 24, 49, (16, 33)), ("5b", 16, 81, (24, 121))],
)
def test_each_model_runs_at_its_own_rate(models, model, fps, frames, made):
    clip = windowed.model_clip(choose("auto", str(models / model)), Clip((192, 128), fps, frames))
    assert (clip.fps, clip.frames) == made


def test_a_faster_run_gets_new_frames_and_no_repeats(tiny_wan, asked, tmp_path, monkeypatch):
    def rolling(size, times):
        video = np.stack([ball_at((30 + 120 * t, 60), size=size) for t in times])
        return video, np.ones(video.shape[:3], bool)

    job = VideoJob(choose("fast", str(tiny_wan), 192 * 128), Clip((192, 128), 30, 16), "", 0, Method())
    frames = list(windowed.run_job(job, rolling, {}, tmp_path / "latents", lambda *args: None))
    assert len(asked[0]["video"]) == 9 and len({frame.tobytes() for frame in frames}) == 16


def test_a_retry_downloads_no_other_weights(ws, asked, monkeypatch):
    refine_video(ws)
    ws = replace(ws, services=Services())
    monkeypatch.setattr(hardware, "this_machine", lambda: hardware.Machine(80, 128, 500))
    first = refinement_cost(ws)
    ws.add(ws.latest(Refined).model_copy(update={"preset": "medium"}))
    fail(ws, "path")
    retry = refinement_cost(ws)
    assert (first.preset, retry.preset, retry.model) == ("fast", "paper", first.model) and retry.download_gb < 39


def test_the_gpu_is_tried_without_a_download(monkeypatch):
    with pytest.raises(InputError, match=r"GPU|CUDA"):
        injection.try_gpu()
    monkeypatch.setattr(hardware, "this_machine", lambda: hardware.Machine(24, 64, 0))
    monkeypatch.setattr(loader, "GPU", "cpu")
    monkeypatch.setattr("torch.cuda.get_device_name", lambda: "A card")
    assert injection.try_gpu().startswith("A card, 24 GB, ran")


def test_a_model_that_works_larger_is_conditioned_on_the_sharper_copy(ws, asked, monkeypatch):
    photo = np.random.default_rng(0).integers(0, 256, (256, 384, 3), np.uint8)
    add_keyframe(ws, 0, photo, (192, 128))
    monkeypatch.setattr(injection, "choose", lambda *args: replace(choose(*args), area=384 * 256))
    video = comparison_video(ws, "i2v")
    assert np.array_equal(asked[0]["keyframes"][0], photo)
    assert timed_shapes(video)[0][1] == (128, 192, 3)


def test_objects_are_told_apart_and_a_moving_camera_holds_the_background(ws, asked):
    refine_video(ws)
    assert np.unique(asked[0]["objects"]).tolist() == [0, 1]
    plan = plan_of(ws, ws.latest(PlanVersion))
    add_plan(ws, plan.model_copy(update={"camera": [CameraState(t=0), CameraState(t=0.5, zoom=1.3)]}))
    render_coarse(ws)
    refine_video(ws)
    assert np.unique(asked[1]["objects"]).tolist() == [1, 2]


def test_a_model_that_cannot_be_loaded_leaves_the_last_video_in_place(ws, tiny_wan, tmp_path):
    phyrpr("refine", ws.root, "--video-model", tiny_wan, "--preset", "fast")
    refined, broken = (ws.root / "video.mp4").read_bytes(), shutil.copytree(tiny_wan, tmp_path / "broken")
    (broken / "transformer/diffusion_pytorch_model.safetensors").write_text("text")
    result = phyrpr("refine", ws.root, "--video-model", broken)
    assert result.exit_code == 2 and "cannot be loaded" in result.stderr
    assert (ws.root / "video.mp4").read_bytes() == refined != (ws.root / "coarse.mp4").read_bytes()


def fail(ws, name):
    ws.save_verdict(ws.slots["refined"], [Check(name=name, status="failed")])
    ws.rejected.setdefault("refined", []).append(ws.slots["refined"])


def test_failed_checks_hold_longer_or_wider_and_climb_to_the_papers_settings(ws, asked):
    refine_video(ws, prompt="a ball rolls")
    assert not list(refinements(ws))
    for fault, passes in [("path", 8), ("copy", 40), ("critic", 80)]:
        fail(ws, fault)
        assert refinement_cost(ws).passes == passes
        refine_video(ws, **next(refinements(ws))[2])
    tried = [(c["sampling"].passes, c["seed"], c["method"].min_sigma, c["method"].widen) for c in asked]
    assert tried == [(4, 0, 0.8, 0), (8, 1, 0.7, 0), (40, 2, 0.7, 1), (80, 3, 0.7, 1)]
    assert [c["method"].agreement for c in asked[:2]] == [0.1, None]
    assert asked[2]["method"].background > asked[1]["method"].background
    assert len({id(c["kept"]) for c in asked}) == 1 and ws.latest(Refined).prompt == "a ball rolls"
    fail(ws, "path")
    assert not list(refinements(ws))


def test_slow_motion_drops_the_loras_at_once(ws, asked):
    refine_video(ws)
    fail(ws, "slowed")
    assert refinement_cost(ws).preset == "medium"


def test_every_comparison_gives_its_own_video_and_changes_no_slot(ws, models):
    own, slots = {"t2v": str(models / "t2v"), "ltx_keyframes": str(models / "ltx")}, dict(ws.slots)
    methods = "t2v", "i2v", "ltx_keyframes", "sdedit", "ttm", "window", "phyrpr"
    videos = [comparison_video(ws, method, video_model=own.get(method)) for method in methods]
    assert len(set(videos)) == len(methods) and ws.slots == slots
    assert all(timed_shapes(video) == timed_shapes(ws.root / "coarse.mp4") for video in videos)
    with pytest.raises(InputError, match="GPU"):
        comparison_video(ws, "t2v")
    with pytest.raises(InputError, match="cannot be run on Wan"):
        comparison_video(ws, "t2v", video_model=ws.services.video_model)


@pytest.fixture
def ttm(tmp_path):
    (folder := tmp_path / "owl").mkdir()
    places, size = [(20 + 3 * n, 24) for n in range(7)], (64, 48)
    (folder / "motion_signal.mp4").write_bytes(
        encode_video([ball_at(p, radius=8, size=size) for p in places], size, 16)
    )
    masks = [(disc(place, 8, size) * 255).astype(np.uint8) for place in places]
    (folder / "mask.mp4").write_bytes(encode_video(masks, size, 16))
    (folder / "first_frame.png").write_bytes(encode(ball_at(places[0], radius=8, size=size)))
    (folder / "prompt.txt").write_text("\ufeffa ball\r\nrolls\r\n", encoding="utf-8")
    return folder


def test_a_ttm_folder_is_refined_and_no_file_is_written_over(ttm, tiny_wan, tmp_path):
    (ttm / "video.mp4").write_bytes(b"mine")
    before, flags = everything_in(ttm), ["--video-model", tiny_wan, "--preset", "fast", "--json"]
    outcome = json.loads(phyrpr("refine", ttm, *flags).stdout)
    assert (outcome["status"], outcome["findings"][0]["status"]) == ("refined", "unchecked")
    assert timed_shapes(tmp_path / "runs/owl/video.mp4") == timed_shapes(ttm / "motion_signal.mp4")
    assert everything_in(ttm) == before
    assert json.loads(phyrpr("refine", ttm, *flags, "--out", ttm).stdout)["video"] == str(ttm / "video-2.mp4")
    assert (ttm / "video.mp4").read_bytes() == b"mine"


def test_a_ttm_folder_plays_at_16_fps_whatever_its_tag(ttm):
    frames = [frame for _, frame in read_video(ttm / "motion_signal.mp4")]
    (ttm / "motion_signal.mp4").write_bytes(encode_video(frames, (64, 48), 30))
    assert read_ttm_folder(ttm).clip == Clip((64, 48), 16, 7)


def test_after_a_crash_at_decoding_the_same_command_only_decodes(ttm, tiny_wan, monkeypatch):
    command = ["refine", ttm, "--video-model", tiny_wan, "--preset", "fast"]
    with monkeypatch.context() as broken:
        broken.setattr(diffusers.AutoencoderKLWan, "decode", lambda self, latent: latent @ latent.flatten())
        result = phyrpr(*command)
    assert result.exit_code == 1 and "Decoding failed" in result.stderr
    monkeypatch.delattr(diffusers.WanTransformer3DModel, "forward")
    assert phyrpr(*command).exit_code == 0


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        ("mask.mp4", b"text", "mask.mp4"),
        ("mask.mp4", encode_video([ball_at()] * 2, (192, 128), 16), "must match"),
        ("prompt.txt", "a ball".encode("utf-16"), "UTF-8"),
    ],
    ids=["no video", "too few masks", "utf-16"],
)
def test_a_faulty_ttm_folder_is_named(ttm, tiny_wan, tmp_path, file, content, named):
    (ttm / file).write_bytes(content)
    result = phyrpr("refine", ttm, "--video-model", tiny_wan)
    assert result.exit_code == 2 and named in result.stderr and not (tmp_path / "runs").exists()


def test_klein_draws_and_edits_in_the_shape_asked_for(ws, tiny_wan, tmp_path, monkeypatch):
    monkeypatch.setattr("phyrpr.agent.llm.painters.CPU_AREA", 96 * 64)
    tiny_models.flux_klein().save_pretrained(tmp_path / "klein")

    def first(*sources):
        return local_painter(str(tmp_path / "klein"), 0)("a ball", [encode(source) for source in sources], "3:2")

    assert open_photo(first()).shape == (64, 96, 3)
    assert first(ball_at()) == first(ball_at()) != first(255 - ball_at())
    draw = local_painter(str(tmp_path / "klein"), 0)
    assert draw("a ball", [], "1:1") != draw("a ball", [], "1:1")
    for step in range(2):
        # As in the hosted graph, which makes a painter for each step.
        ws.services.draw = local_painter(str(tmp_path / "klein"), 0, ws.root)
        drawing.draw(ws, step, "a ball", [], (96, 64))
    assert len(list(ws.root.glob("media/drawn*"))) == 2
    wan = loader.load(choose("fast", str(tiny_wan)))
    assert [model for _, model in loader._loaded] == [wan]
    with pytest.raises(InputError, match="GPU"):
        local_painter(KLEIN, 0)("a ball", [], "1:1")


def test_a_rejected_omni_video_is_followed_by_the_usual_preset(ws, asked):
    refine_video(ws)
    ws.add(ws.latest(Refined).model_copy(update={"refiner": "", "preset": "omni"}))
    fail(ws, "path")
    assert next(refinements(ws))[2] == {"prompt": ws.latest(Refined).prompt, "seed": 1}
    assert refine_video(ws).artifact.preset == "fast"


def test_advice_and_arguments_keep_to_a_refiners_controls(ws, asked):
    checks = [Check(name="path"), Check(name="copy")]
    advise(checks, maker_of(refine_video(ws).artifact).controls)
    assert "min_sigma" in checks[0].advice and "widen" in checks[1].advice
    advise(checks, OMNI.controls)
    for check in checks:
        assert "seed" in check.advice and "min_sigma" not in check.advice and "widen" not in check.advice
    with pytest.raises(InputError, match="Gemini Omni has no widen"):
        refine_video(replace(ws, services=Services(refine="omni", omni=OmniAccess(False))), widen=1)


def rolling_slowly(size, times):
    video = np.stack([ball_at((8 + 4 * t, 16), radius=6, size=size) for t in times])
    return video, np.stack([disc((8 + 4 * t, 16), 6, size) for t in times])


@pytest.mark.parametrize("fps", [16, 7, 24])
def test_each_window_starts_from_the_one_before_and_every_frame_is_made_once(tiny_wan, asked, tmp_path, fps):
    clip = Clip((64, 32), fps, 11 * fps + 1)
    job = VideoJob(choose("fast", str(tiny_wan), 64 * 32), clip, "", 0, Method())
    frames = windowed.run_job(job, rolling_slowly, {}, tmp_path / "job", lambda *args: None)
    first = next(frames)
    assert len(asked) == 1
    draft, _ = rolling_slowly(clip.size, np.arange(clip.frames) / fps)
    assert np.abs(np.array([first, *frames], int) - draft).mean((1, 2, 3)).max() < 1
    assert len(asked) == 3
    assert np.array_equal(asked[1]["keyframes"][0], rolling_slowly(clip.size, [60 / 16])[0][0])
    (tmp_path / "job-1-0.mp4").write_bytes(b"damaged")
    assert len(list(windowed.run_job(job, rolling_slowly, {}, tmp_path / "job", lambda *args: None))) == clip.frames
    assert len(asked) == 4


def test_a_window_that_always_fails_keeps_its_best_try_and_ends_the_retries(ws, asked, tmp_path):
    job = VideoJob(choose("fast", ws.services.video_model, 64 * 32), Clip((64, 32), 16, 100), "", 0, Method())

    def review(job, video, span):
        return int(span[0] == 0), replace(job, seed=job.seed + 1)

    findings = windowed.Findings()
    list(windowed.run_job(job, rolling_slowly, {}, tmp_path / "job", lambda *args: None, review, findings))
    assert [call["seed"] for call in asked] == [0, 1, 2, 3, 100] and findings.failed_windows == 1
    ws.add(refine_video(ws).artifact.model_copy(update={"failed_windows": 1}))
    fail(ws, "path")
    assert not list(refinements(ws))


@pytest.mark.parametrize("seconds", [1, 11])
def test_a_models_sound_is_joined_and_kept(tiny_wan, tmp_path, monkeypatch, seconds):
    def humming(pipe, video, *args, on_sound, **kwargs):
        tone = 0.5 * np.sin(np.arange(len(video) * 1000) * np.pi / 25)
        on_sound(Sound(np.stack([tone, tone], 1).astype(np.float32), 16000))
        return video

    monkeypatch.setattr(loader, "refine", humming)
    clip = Clip((64, 32), 16, 16 * seconds + 1)
    job = VideoJob(choose("fast", str(tiny_wan), 64 * 32), clip, "", 0, Method())
    # The second time, the windows of the long clip are read back.
    for _ in range(2):
        findings = windowed.Findings()
        frames = windowed.run_job(job, rolling_slowly, {}, tmp_path / "job", lambda *args: None, None, findings)
        with av.open(BytesIO(windowed.finished_video(frames, clip, findings)), "r") as video:
            heard = np.concatenate([frame.to_ndarray()[0] for frame in video.decode(audio=0)])
        assert len(heard) == pytest.approx(clip.frames * 1000, abs=2048)
        assert heard[2000 : 16000 * seconds].reshape(-1, 500).std(1) == pytest.approx(0.354, abs=0.03)
