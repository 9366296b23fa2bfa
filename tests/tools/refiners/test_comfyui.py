"""Refining on a stand-in for ComfyUI, as the commands do it."""

import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pytest
from comfyui import KEY, ComfyUI, frames_of, inputs_of
from pictures import ball_at
from scripts import SMALL, SMALL_FLAGS, WHOLE_JOB, events, everything_in, phyrpr
from studios import serving

from phyrpr.agent import refine, resume, run
from phyrpr.agent.batch.running import batch
from phyrpr.agent.record.outcome import Interrupted
from phyrpr.agent.record.run_folder import open_run
from phyrpr.agent.record.trace import Progress, Reviewed, TurnEnded
from phyrpr.agent.session import open_session
from phyrpr.agent.settings import load_settings
from phyrpr.tools.errors import InputError
from phyrpr.tools.refiners import comfy_client
from phyrpr.tools.refiners.comfy_workflow import latent_mask
from phyrpr.tools.refiners.comfyui import choose_server
from phyrpr.tools.refiners.refiner import Clip
from phyrpr.tools.refiners.selection import refiners_on_offer
from phyrpr.tools.render.video import read_video
from phyrpr.tools.vision.images import encode
from phyrpr.tools.workspace.artifacts import Refined
from phyrpr_refine import Method

OUT_OF_MEMORY = {"node_type": "SamplerCustom", "exception_type": "torch.OutOfMemoryError", "exception_message": "No."}
NODE_ERRORS = {"7": {"class_type": "LoadVideo", "errors": [{"message": "Invalid video file", "details": "draft.mp4"}]}}


class Killed(BaseException):
    pass


@pytest.fixture
def comfy(monkeypatch):
    monkeypatch.setattr(comfy_client, "POLL_SECONDS", 0.01)
    monkeypatch.setattr("gc.collect", lambda *args: 0)
    with ComfyUI() as server:
        monkeypatch.setenv("PHYRPR_COMFYUI_URL", server.url)
        yield server


@pytest.fixture
def elsewhere(comfy, monkeypatch):
    """The same server, taken for one on another machine."""
    for module in ("agent.settings", "tools.refiners.comfyui", "tools.refiners.comfy_client"):
        monkeypatch.setattr(f"phyrpr.{module}.is_loopback", lambda url: False)
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    return comfy


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("draft")
    (folder / "ball.png").write_bytes(encode(ball_at((40, 40))))
    options = SMALL | {"model": "autopilot", "refine": "none"}
    return run(image=folder / "ball.png", arrows=["40,40,150,80"], out=folder / "run", **options).run


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def when(start, act):
    """A listener that acts once, at the first progress that begins so."""
    acts = [act]
    return lambda event: isinstance(event, Progress) and event.what.startswith(start) and acts and acts.pop()()


def raising(error):
    def act():
        raise error

    return act


def test_with_the_url_set_a_run_ends_refined(comfy, photo):
    outcome = run(image=photo, arrows=["40,40,150,80"], out="run", **SMALL)
    refined = open_run(outcome.run).latest(Refined)
    assert (outcome.status, refined.refiner, refined.preset, refined.passes) == ("refined", "comfyui", "fast", 4)
    assert len(list(read_video(outcome.video))) == 17 and not list(outcome.run.glob("cache/*.job"))
    (workflow,) = comfy.workflows
    assert [name for name in workflow if name.startswith("injected")] == ["injected_0", "injected_1", "injected_2"]
    assert workflow["step_1"]["inputs"]["model"] != workflow["step_2"]["inputs"]["model"]


def test_steps_are_reported(comfy, folder):
    comfy.paused = True
    seen = []

    def listen(event):
        if isinstance(event, Progress) and event.what.startswith("running on"):
            comfy.announce("step_2")
        elif isinstance(event, Progress) and event.total:
            seen.append((event.what, event.done, event.total))
            comfy.paused = False

    assert refine(folder, on_event=listen).status == "refined"
    assert seen[0] == ("refining", 2, 4)


@pytest.mark.parametrize("method", [Method(), Method(widen=2), Method(vacated=False)])
def test_the_mask_is_the_librarys(method):
    from phyrpr_refine.injection import held_cells, pooled_objects

    objects = (np.random.default_rng(0).random((9, 96, 128)) > 0.9998).astype(np.uint8) * 3
    weights, _ = held_cells(pooled_objects(objects, 4, (12, 16)), method)
    assert 0 < latent_mask(objects, method).mean() < 1
    assert np.array_equal(latent_mask(objects, method), weights[0, 0] == 1)


def test_a_failed_check_is_retried_on_the_files_that_the_server_has(comfy, folder):
    redraw = comfy.draw
    comfy.draw = lambda frames, flow: redraw(frames if len(comfy.workflows) > 1 else [frames[0]] * len(frames), flow)
    assert refine(folder, preset="comfyui").status == "refined"
    first, second = comfy.workflows
    assert inputs_of(first, "LoadVideo") == inputs_of(second, "LoadVideo")
    assert inputs_of(second, "BasicScheduler")[0]["steps"] == 20 and not inputs_of(second, "LoraLoaderModelOnly")


def test_models_are_chosen_by_name_and_the_size_by_the_card(comfy):
    experts = [f"Wan\\{noise}Noise\\Wan2.2-I2V-A14B-{noise}Noise-Q4.gguf" for noise in ("High", "Low")]
    others = ["wan2.2_t2v_high.safetensors", "wan2.2_t2v_low.safetensors", "wan_i2v_high_alone.safetensors"]
    comfy.models |= {"UnetLoaderGGUF": experts, "UNETLoader": others, "LoraLoaderModelOnly": []}
    comfy.models["VAELoader"] = ["Wan2.2_vae.safetensors", "wan2.1_vae_bf16.safetensors"]
    for gigabytes, area in [(8, 832 * 480), (24, 1280 * 720)]:
        comfy.device = {"name": "A card", "type": "cuda", "vram_total": gigabytes * 2**30}
        choice = choose_server(load_settings().services(), Clip((1920, 1080), 16, 81))
        assert (choice.preset.name, choice.area) == ("medium", area)
    assert choice.server.models.experts == tuple(experts) and "2.1" in choice.server.models.vae
    assert "4-step LoRAs" in phyrpr("doctor").stdout


def test_video_model_picks_the_servers_expert(comfy, folder):
    comfy.models["UnetLoaderGGUF"] = ["wan_i2v_high_Q4.gguf", "wan_i2v_low_Q4.gguf"]
    assert "no expert named Q8" in phyrpr("refine", folder, "--preset", "comfyui", "--video-model", "Q8").stderr
    assert refine(folder, preset="comfyui", video_model="Q4").status == "refined"
    assert len(inputs_of(comfy.workflows[0], "UnetLoaderGGUF")) == 2


def test_what_is_missing_is_named_before_any_work(comfy, photo, tmp_path, monkeypatch):
    def refusal():
        result = phyrpr("run", "--image", photo, "--arrow", "40,40,99,60", "--refine", "comfyui")
        assert result.exit_code == 2 and list(tmp_path.iterdir()) == [photo]
        return " ".join(result.stderr.split())

    comfy.models |= {"VAELoader": [], "CLIPLoader": []}
    assert "models/vae/wan_2.1_vae.safetensors from huggingface.co/Comfy-Org/" in refusal() and "umt5" in refusal()
    comfy.nodes.remove("LatentAdd")
    assert "lacks the core nodes LatentAdd" in refusal()
    comfy.answers["system_stats"] = [(200, "a page")]
    assert "does not answer as ComfyUI does" in refusal()
    for url, words in [("127.0.0.1:8188", "such as http://"), ("http://127.0.0.1:x", "comfyui_url"), ("", "_URL")]:
        monkeypatch.setenv("PHYRPR_COMFYUI_URL", url)
        assert words in refusal()


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ({"errors": [OUT_OF_MEMORY]}, "ran out of memory in SamplerCustom"),
        ({"errors": [{"node_type": "VAEDecode", "exception_message": "Bad shape.\nMore"}]}, "VAEDecode: Bad shape."),
        ({"answers": {"prompt": [(400, {"error": {}, "node_errors": NODE_ERRORS})]}}, "LoadVideo: Invalid video"),
        ({"answers": {"prompt": [(200, {"prompt_id": "a", "node_errors": NODE_ERRORS})]}}, "refused the workflow"),
        ({"answers": {"prompt": [(402, {"message": "Insufficient credits"})]}}, "Insufficient credits"),
        ({"answers": {"upload/image": [(413, {})]}}, "--max-upload-size"),
        ({"answers": {"view": [(404, {})]}}, "queue the job again"),
        ({"answers": {"view": [(200, "no image")]}}, "damaged"),
    ],
)
def test_a_failure_is_named_and_resume_finishes(comfy, folder, trouble, words):
    vars(comfy).update(trouble)
    outcome = refine(folder, preset="comfyui")
    assert words in outcome.summary and outcome.resumable
    assert outcome.video.read_bytes() == (folder / "coarse.mp4").read_bytes()
    assert resume(folder).status == "refined"


def test_a_restart_is_named_and_resume_queues_again(comfy, folder):
    comfy.paused = True
    assert "restarted" in refine(folder, on_event=when("running on", comfy.restart)).summary
    comfy.paused = False
    assert resume(folder).status == "refined" and len(comfy.workflows) == 2


def test_a_dropped_connection_is_waited_out_or_left_for_resume(comfy, folder, monkeypatch):
    comfy.answers = {"queue": [(502, {})] * 3, "view": [(503, {})]}
    assert refine(folder).status == "refined"
    monkeypatch.setattr(comfy_client, "PATIENCE_SECONDS", 0)
    comfy.answers = {"queue": [(502, {})]}
    assert "resume the run to collect it" in refine(folder, seed=5).summary
    comfy.answers = {"system_stats": [(502, {})] * 99}
    outcome = resume(folder)
    assert "cannot be collected yet" in outcome.summary and outcome.resumable
    comfy.answers = {}
    assert resume(folder).exit_code == 0 and len(comfy.workflows) == 2


@pytest.mark.parametrize("cloud", [False, True])
def test_after_a_kill_the_job_is_collected_and_the_key_stays_with_its_server(comfy, folder, monkeypatch, cloud):
    monkeypatch.setenv("PHYRPR_COMFYUI_KEY", KEY)
    with ComfyUI() as storage:
        comfy.storage = storage if cloud else None
        comfy.paused = True
        with pytest.raises(Killed):
            refine(folder, on_event=when("running on", raising(Killed)))
        assert KEY.encode() not in everything_in(folder)
        comfy.paused = False
        assert resume(folder).status == "refined" and len(comfy.workflows) == 1
    assert {key for _, _, key in comfy.requests} == {KEY}
    assert [key for _, _, key in storage.requests] == [None] * 17 * cloud


def test_a_key_is_never_quoted(comfy, folder, monkeypatch):
    monkeypatch.setenv("PHYRPR_COMFYUI_KEY", KEY)
    comfy.answers["prompt"] = [(402, {"message": f"{KEY} has no credit"})]
    assert "[key] has no credit" in refine(folder).summary and KEY.encode() not in everything_in(folder)
    comfy.answers["system_stats"] = [(401, {})]
    assert "PHYRPR_COMFYUI_KEY" in phyrpr("refine", folder, "--preset", "comfyui").stderr


@pytest.mark.parametrize("theirs", [{}, {"theirs": {}}])
def test_stop_cancels_our_job_and_nobody_elses(comfy, folder, theirs):
    comfy.paused = True
    comfy.queue |= theirs
    with pytest.raises(Interrupted):
        refine(folder, on_event=when("waiting in" if theirs else "running on", raising(KeyboardInterrupt)))
    assert comfy.queue == theirs and len(comfy.interrupts) == 1 - len(theirs)
    comfy.paused = False
    assert resume(folder).status == "refined"


def test_none_sends_nothing_and_local_only_to_loopback(comfy, photo):
    assert run(image=photo, arrows=["40,40,150,80"], refine="none", out="a", **SMALL).status == "draft"
    assert comfy.requests == []
    assert run(image=photo, arrows=["40,40,150,80"], refine="local", out="b", **SMALL).status == "refined"


@pytest.mark.parametrize("setting", ["none", "local"])
def test_a_hosted_server_is_not_reached_when_that_is_off(elsewhere, folder, photo, monkeypatch, setting):
    assert "cannot be refined here" in phyrpr("refine", folder).stderr
    monkeypatch.setenv("PHYRPR_REFINE", setting)
    Path("sheet.csv").write_text(f'image,arrows\n{photo},"40,40,150,80"')
    assert "1 draft" in phyrpr("batch", "sheet.csv", *SMALL_FLAGS).stdout
    with open_session(folder, load_settings()) as session, pytest.raises(InputError, match="nothing is sent"):
        assert refiners_on_offer(session.ws) == []
        session.refine(refiner="comfyui")
    assert elsewhere.requests == []
    elsewhere.errors = [OUT_OF_MEMORY]
    assert refine(folder, preset="comfyui").resumable
    assert "Unset that" in phyrpr("resume", folder).stderr and len(elsewhere.workflows) == 1


def test_a_hosted_server_is_offered_as_such(elsewhere, folder):
    (offer,) = refiners_on_offer(replace(open_run(folder), services=load_settings().services()))
    assert offer.preset == "comfyui" and offer.hosted and "may charge" in str(offer)


def test_a_server_that_is_down_does_not_mean_a_bill(comfy, gemini, photo, monkeypatch):
    monkeypatch.delenv("PHYRPR_REFINE")
    comfy.answers["system_stats"] = [(502, {})] * 99
    gemini.director += [WHOLE_JOB]
    outcome = run("It lands.", image=photo, **SMALL)
    assert outcome.status == "draft" and "does not answer" in outcome.why_draft


def test_a_batch_keeps_several_servers_busy_at_once(comfy, photo, monkeypatch):
    Path("sheet.csv").write_text("image,arrows\n" + "".join(f'{photo},"40,40,150,{y}"\n' for y in (60, 70, 80, 90)))
    with ComfyUI() as other, ComfyUI() as unready:
        unready.models["VAELoader"] = []
        comfy.paused = other.paused = True

        def release(event):
            if comfy.queue and other.queue:
                comfy.paused = other.paused = False

        monkeypatch.setenv("PHYRPR_COMFYUI_URL", f"{unready.url}, {comfy.url},{other.url}")
        for _ in range(2):
            assert [one.status for one in batch("sheet.csv", "out", on_event=release, **SMALL).results] == [
                "refined"
            ] * 4
    assert (len(comfy.workflows), len(other.workflows)) == (2, 2)


def test_the_export_is_the_workflow_that_is_sent(comfy, folder):
    assert phyrpr("export", folder, "--format", "comfyui", "--out", "flow").exit_code == 0 and comfy.requests == []
    refine(folder)
    text = json.dumps(comfy.workflows[0])
    for name in [name for name in comfy.files if name.startswith("phyrpr-")]:
        plain = f"{name.split('-')[1]}{Path(name).suffix}"
        text = text.replace(name, plain)
        assert plain.endswith(".png") or np.array_equal(
            frames_of(comfy.files[name]), frames_of(Path("flow", plain).read_bytes())
        )
    exported = json.loads(Path("flow/workflow.json").read_bytes())
    assert exported.pop("video")["class_type"] == "SaveWEBM" and exported == json.loads(text)


def test_a_ttm_folder_is_refined(comfy, folder):
    phyrpr("export", folder, "--format", "ttm", "--out", "owl")
    outcome = refine("owl", preset="comfyui", out="result")
    assert [file.name for file in Path("result").iterdir()] == ["video.mp4"]
    assert len(list(read_video(outcome.video))) == 81


def test_a_long_clip_retries_and_resumes_at_one_window(comfy, photo):
    redraw = comfy.draw
    comfy.draw = lambda frames, flow: redraw([frames[0]] * len(frames) if len(comfy.workflows) == 2 else frames, flow)
    arrows = ["40,40,160,100"]
    with pytest.raises(Killed):
        kill = when("window 3 of 3: sending", raising(Killed))
        run(image=photo, arrows=arrows, size="192x128", seconds=12, fps=8, out="run", on_event=kill)
    outcome = resume("run")
    assert outcome.status == "refined" and len(list(read_video(outcome.video))) == 97
    seeds = [workflow["step_0"]["inputs"]["noise_seed"] for workflow in comfy.workflows]
    steps = [inputs_of(workflow, "BasicScheduler")[0]["steps"] for workflow in comfy.workflows]
    assert (seeds, steps) == ([0, 100, 101, 200], [4, 4, 20, 4])
    assert len([one for one in events(outcome.run, Reviewed) if one.slot == "refined"]) == 1
    assert not list(outcome.run.glob("cache/*.mp4"))


def test_the_studio_offers_it_and_refines_on_it(comfy, original):
    folder = shutil.copytree(original, Path("runs/r"))
    with serving() as studio, httpx.Client(base_url=studio.url, trust_env=False, timeout=300) as client:
        client.get(studio.address)
        (offer,) = client.get("/api/runs/r/refinement").json()["offers"]
        assert (offer["refiner"], offer["label"], offer["hosted"]) == ("comfyui", "ComfyUI", False)
        assert client.post("/api/runs/r/refine", json={"refiner": "comfyui"}).is_success
        while len(events(folder, TurnEnded)) < 2:
            time.sleep(0.05)
    assert events(folder, TurnEnded)[-1].outcome.status == "refined" and len(comfy.workflows) == 1
