"""Refining with Gemini Omni, through the real SDK and the loopback server."""

import json
import subprocess
import sys
import threading
from itertools import repeat

import av
import numpy as np
import pytest
from gemini import call, draws, errs, fails
from hypothesis import given
from hypothesis import strategies as st
from omni import BARRED, FILTERED, NEEDS_A_VIDEO, breaks, cut_away, drifting, films, frozen, parts_of, redrawn
from pictures import ball_at, red_centre
from scripts import FINISH, RENDER, SMALL, SMALL_FLAGS, START, STORYBOARD, events, phyrpr, segments, throws

from phyrpr.agent import refine, resume, run
from phyrpr.agent.batch.running import batch
from phyrpr.agent.llm import clients
from phyrpr.agent.llm import omni as jobs
from phyrpr.agent.record.outcome import Interrupted
from phyrpr.agent.record.run_folder import open_run
from phyrpr.agent.record.trace import ModelCalled, Noted, Reviewed, stop_at
from phyrpr.agent.request import Request
from phyrpr.agent.session import open_session
from phyrpr.agent.settings import load_settings
from phyrpr.tools.errors import InputError
from phyrpr.tools.refiners import omni
from phyrpr.tools.refiners.refiner import Clip
from phyrpr.tools.refiners.selection import refiners_on_offer
from phyrpr.tools.render.video import read_video
from phyrpr.tools.workspace.artifacts import Refined

REFINE = call("refine_video")
DRAFT = STORYBOARD + segments("keyframe-1", START) + throws() + RENDER
CLIP_COST = 3 * 5792 * 12e-6 + 2000 * 1.5e-6


@pytest.fixture(autouse=True)
def quickly(gemini, monkeypatch):
    monkeypatch.delenv("PHYRPR_REFINE")
    monkeypatch.setattr(jobs, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(clients, "sleep", lambda seconds: None)
    monkeypatch.setattr(omni, "SIZE", (320, 180))


def prompts(gemini):
    return [parts_of(body)[-1]["text"] for body in gemini.asked("refiner")]


def charges(folder):
    return [event.cost for event in events(folder, ModelCalled) if event.role == "refiner"]


def test_a_prompt_ends_in_a_refined_and_measured_video_with_sound(gemini, monkeypatch):
    monkeypatch.setattr(omni, "SIZE", (1280, 720))
    gemini.painter.append(draws(ball_at(START)))
    gemini.director += [
        STORYBOARD + call("generate_image", description="A ball.") + DRAFT[1:] + FINISH,
        REFINE + FINISH,
    ]
    gemini.refiner.append(films())
    outcome = run("A ball is thrown.", **SMALL)

    assert (outcome.status, outcome.findings, charges(outcome.run)) == ("refined", [], [pytest.approx(CLIP_COST)])
    assert {"path", "critic"} <= {check.name for check in events(outcome.run, Reviewed)[-1].checks}
    (sent,), (words,) = gemini.omni.given, prompts(gemini)
    assert np.shape(sent) == (72, 720, 1280, 3) and sent[0][:, :96].max() < 8 < sent[0][:, 104:1176].mean(2).min()
    assert "unbroken shot" in words and "a ball is thrown" in words
    made, draft = ([f for _, f in read_video(outcome.run / name)] for name in ("video.mp4", "coarse.mp4"))
    assert np.shape(made) == np.shape(draft)
    assert np.array([*map(red_centre, made)]) == pytest.approx(np.array([*map(red_centre, draft)]), abs=2.5)
    with av.open(outcome.video) as video:
        heard = np.hstack([frame.to_ndarray() for frame in video.decode(audio=0)])
    assert heard.size / 8000 == pytest.approx(17 / 16, abs=0.15) and heard.std() > 0.2
    assert gemini.omni.files == gemini.omni.jobs == {}


@given(st.integers(16, 900), st.integers(16, 900), st.integers(2, 241))
def test_padding_neither_crops_nor_stretches(half_width, half_height, frames):
    box = omni.Letterbox(Clip((2 * half_width, 2 * half_height), 16, frames))
    padded = box.padded(np.full((8, 8, 3), 200, np.uint8))
    assert padded.shape[1::-1] == box.outer and box.clip.seconds <= box.seconds >= 3
    assert (box.unpadded(padded) == 200).sum() == (padded == 200).sum() == box.unpadded(padded).size
    scale = min(np.divide(box.outer, box.clip.size))
    assert box.inner == pytest.approx(np.multiply(box.clip.size, scale), abs=1.01)


def test_a_model_that_freezes_cuts_away_or_drifts_is_told_so_and_the_draft_is_kept(gemini, drafted):
    gemini.refiner += [films(frozen), films(drifting), films(cut_away), films(frozen)]
    draft, outcome = (drafted / "video.mp4").read_bytes(), refine(drafted, preset="omni")
    assert (outcome.exit_code, outcome.video.read_bytes(), len(charges(drafted))) == (3, draft, 4)
    first, second, third, fourth = prompts(gemini)
    assert "freeze" not in first and "freeze" in second and "drift" not in second
    assert "freeze" in third and "no drift" in third and "no cut and" in fourth


def test_retries_stop_without_gain_and_the_best_attempt_is_kept_in_one_step(gemini, drafted):
    def stops_late(frames):
        return [*redrawn(frames[:8]), *frozen(frames[7:])[1:]]

    gemini.refiner += [films(stops_late), *[films(frozen)] * 3]
    result = phyrpr("refine", drafted, "--preset", "omni")
    assert (result.exit_code, len(charges(drafted))) == (3, 2)
    assert all(words in result.output for words in ("failed alike", "2 attempts", "Adherence 0.", "phyrpr keep"))
    assert "phyrpr refine run, with a new --seed" in result.output and "min_sigma" not in result.output
    kept = json.loads(phyrpr("keep", drafted, "--json").stdout)
    ws = open_run(drafted)
    assert (kept["status"], ws.need(Refined).id, kept["total_cost"] > 0) == ("refined", "refined-1", True)
    assert (drafted / "video.mp4").read_bytes() == ws.path(ws.need(Refined).video).read_bytes()
    assert f"adherence {kept['adherence']:.2f}" in (drafted / "report.html").read_text()
    assert "no rejected video" in phyrpr("keep", drafted).stderr


def test_the_budget_is_checked_before_each_clip(gemini, drafted, monkeypatch):
    monkeypatch.setenv("PHYRPR_BUDGET", "0.3")
    gemini.refiner += [films(frozen)] * 4
    outcome = refine(drafted, preset="omni")
    assert (outcome.exit_code, len(gemini.asked("refiner"))) == (3, 1) and "--budget" in outcome.summary


def test_a_kill_during_the_job_pays_once(gemini, drafted):
    def kill():
        gemini.omni.is_ready = lambda: True
        child.kill()

    gemini.refiner += [films(inline=False)] * 2
    gemini.omni.is_ready = kill
    with subprocess.Popen([sys.executable, "-m", "phyrpr.agent.cli", "refine", drafted, "--preset", "omni"]) as child:
        assert child.wait() != 0 and not charges(drafted)
    assert resume(drafted).status == "refined"
    assert (len(gemini.asked("refiner")), len(charges(drafted)), gemini.omni.files) == (1, 1, {})


def test_stop_cancels_the_job_and_deletes_the_upload(gemini, drafted):
    gemini.refiner += [films()] * 2
    gemini.omni.is_ready = (polled := threading.Event()).set
    with pytest.raises(Interrupted):
        refine(drafted, preset="omni", on_event=lambda event: polled.is_set() and stop_at(event))
    assert (len(gemini.omni.cancelled), gemini.omni.files, charges(drafted)) == (1, {}, [])
    gemini.omni.is_ready = lambda: True
    assert resume(drafted).status == "refined"


def test_where_uploads_are_barred_it_works_from_two_frames_and_is_measured(gemini, drafted, monkeypatch):
    monkeypatch.setenv("PHYRPR_BUDGET", "0.5")
    gemini.refiner += [BARRED, films(frozen), films(frozen)]
    outcome = refine(drafted, preset="omni")
    kinds = [[part["type"] for part in parts_of(body)] for body in gemini.asked("refiner")]
    assert kinds == [["video", "text"], *[["image", "image", "text"]] * 2] and gemini.omni.files == {}
    assert outcome.exit_code == 3 and sum("first and last frames" in note.text for note in events(drafted, Noted)) == 1
    # The ball goes from (40, 40) to (150, 80) of 192x128, which is shown between bars.
    assert "From 25% across, 31% down" in prompts(gemini)[1] and "-1s] to 74% across, 6" in prompts(gemini)[1]


@pytest.mark.parametrize("answers", [[], [errs("failed_precondition")]], ids=["no-free-tier", "billing-off"])
def test_with_no_billing_the_run_ends_with_its_draft_and_says_why(gemini, photo, answers):
    gemini.director += [DRAFT + REFINE, FINISH]
    gemini.refiner += answers
    result = phyrpr("run", "Throw it.", "--image", photo, "--json", *SMALL_FLAGS)
    assert (result.exit_code, json.loads(result.stdout)["status"], gemini.omni.files) == (0, "draft", {})
    assert f"This is a draft, because {omni.MODEL} needs billing" in result.stderr and len(prompts(gemini)) == 1


def test_a_job_is_sent_again_only_if_it_is_known_not_to_run(gemini, drafted):
    gemini.refiner += [errs("service_unavailable"), breaks("api_error"), lambda handler, body: None, films()]
    outcome = refine(drafted, preset="omni")
    assert (outcome.exit_code, len(gemini.asked("refiner")), gemini.omni.files) == (1, 3, {})
    assert resume(drafted).status == "refined"


def test_errors_that_pass_while_polling_are_waited_out(gemini, drafted):
    gemini.refiner.append(films())
    faults = ["not_found", *["permission_denied"] * 40, "invalid_request", *["service_unavailable"] * 8]
    gemini.omni.faults = map(errs, faults)
    assert refine(drafted, preset="omni").status == "refined"
    assert (len(gemini.asked("refiner")), len(charges(drafted))) == (1, 1)


@pytest.mark.parametrize("code", ["invalid_request", "api_error", "not_found", "permission_denied"])
def test_a_dead_job_is_cleared_away_and_only_the_user_orders_another(gemini, drafted, monkeypatch, code):
    monkeypatch.setattr(jobs, "MAX_FAILED_POLLS", dict.fromkeys(jobs.MAX_FAILED_POLLS, 3))
    gemini.refiner += [films(), films()]
    gemini.omni.faults = repeat(errs(code, "You will not be charged."))
    outcome = refine(drafted, preset="omni")
    assert outcome.status != "refined" and "key" not in outcome.summary and "retired" not in outcome.summary
    assert (len(gemini.asked("refiner")), gemini.omni.files, gemini.omni.jobs) == (1, {}, {})
    gemini.omni.faults = iter(())
    again = refine(drafted, preset="omni") if code == "invalid_request" else resume(drafted)
    assert again.status == "refined"


@pytest.mark.parametrize(
    "fault", [errs("service_unavailable"), fails(400, details=[{"reason": "API_KEY_INVALID"}])], ids=["outage", "key"]
)
def test_a_job_outlives_an_outage_or_a_wrong_key(gemini, drafted, monkeypatch, fault):
    monkeypatch.setattr(jobs, "MAX_FAILED_POLLS", dict.fromkeys(jobs.MAX_FAILED_POLLS, 2))
    gemini.refiner.append(films())
    gemini.omni.faults = repeat(fault)
    assert refine(drafted, preset="omni").exit_code in (1, 2)
    gemini.omni.faults = iter(())
    assert resume(drafted).status == "refined" and len(gemini.asked("refiner")) == 1


def test_a_block_that_shows_while_polling_is_reworded(gemini, drafted):
    gemini.director += [REFINE, call("refine_video", prompt="A ball flies."), FINISH]
    gemini.refiner += [films(), films()]
    gemini.omni.faults = iter([errs("content_blocked")])
    with open_session(drafted, load_settings(refine="omni")) as session:
        assert session.turn(Request("Refine it."), "run").status == "refined"
    assert "A ball flies" in prompts(gemini)[1] and gemini.omni.files == gemini.omni.jobs == {}


@pytest.mark.parametrize("status", ["failed", "completed"])
def test_a_job_that_fails_for_no_known_code_is_ordered_once_and_its_reason_and_charge_are_kept(gemini, drafted, status):
    gemini.refiner += [FILTERED | {"status": status}] * 6
    outcome = refine(drafted, preset="omni")
    assert "prominent person" in outcome.summary and charges(drafted) == [pytest.approx(2000 * 1.5e-6)]
    assert (len(gemini.asked("refiner")), gemini.omni.files) == (1, {})


def test_a_code_may_be_a_uri(gemini, drafted):
    gemini.refiner += [breaks("https://ai.google.dev/gemini-api/docs/api-errors#api_error"), films()]
    assert refine(drafted, preset="omni").status == "refined"


@pytest.mark.parametrize("when", ["ordered", "polled", "ended"])
def test_an_edit_that_is_refused_for_lacking_its_video_falls_back_to_frames(gemini, drafted, monkeypatch, when):
    monkeypatch.setenv("PHYRPR_REVIEW", "0")
    refusal = errs("invalid_request", NEEDS_A_VIDEO)
    ended = {"status": "failed", "errors": [{"message": NEEDS_A_VIDEO}]}
    gemini.refiner += [refusal if when == "ordered" else ended, films()]
    gemini.omni.faults = iter([refusal] if when == "polled" else [])
    refine(drafted, preset="omni")
    assert [parts_of(body)[0]["type"] for body in gemini.asked("refiner")] == ["video", "image"]
    assert (len(charges(drafted)), gemini.omni.files) == (1, {})


def test_a_clip_that_is_too_long_to_make_from_frames_is_not_ordered(gemini, drafted, monkeypatch):
    monkeypatch.setattr(omni, "LONGEST_FROM_FRAMES", 2)
    gemini.refiner += [BARRED, films()]
    assert "at most 2 s from frames" in refine(drafted, preset="omni").summary and len(gemini.asked("refiner")) == 1


def test_googles_own_file_is_kept_for_its_content_credentials(gemini, drafted):
    sent = []
    gemini.refiner.append(films(inline=False))
    gemini.omni.is_ready = lambda: sent.append(list(gemini.omni.files.values())[-1]["content"]) or True
    refine(drafted, preset="omni")
    assert [file.read_bytes() for file in drafted.glob("cache/omni-*.mp4")] == sent


def test_nothing_is_sent_unasked_under_the_autopilot_or_in_a_batch(gemini, drafted, photo, tmp_path):
    with pytest.raises(InputError, match="--preset omni"):
        refine(drafted)
    assert resume(drafted).status == "draft" and gemini.requests == []
    (tmp_path / "rows.csv").write_text(f"prompt,image\nThrow it.,{photo}\n")
    gemini.director.append(DRAFT + FINISH)
    batch("rows.csv", "b", per_minute=60000, **SMALL)
    assert ",draft," in (tmp_path / "b/results.csv").read_text() and not gemini.asked("refiner")
    gemini.refiner.append(films())
    batch("rows.csv", "b", per_minute=60000, refine="omni", **SMALL)
    assert ",refined," in (tmp_path / "b/results.csv").read_text()


def test_a_chat_names_the_price_first_and_can_be_told_the_refiner(gemini, drafted):
    asked = []
    gemini.director += [REFINE, FINISH]
    with open_session(drafted, load_settings()) as session:
        session.approver = lambda question: asked.append(question) or "Too dear."
        session.turn(Request("Refine it."), "chat")
        assert "$0.23" in asked[0] and not gemini.asked("refiner")
        gemini.refiner += [films(), films()]
        assert session.refine().status == "refined"
    with open_session(drafted, load_settings(model="autopilot")) as session:
        (offer,) = refiners_on_offer(session.ws)
        assert session.refine(refiner=offer.preset).status == "refined"
