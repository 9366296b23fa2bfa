"""Each way that a model call goes wrong either recovers, or stops with one line that names the cause and the way on."""

import json
import threading
import time

import pytest
from gemini import KEY, NO_FREE_TIER, call, draws, errs, fails, says
from langchain_core.messages import HumanMessage
from pictures import ball_at
from scripts import END, SMALL, SMALL_FLAGS, STORYBOARD, WHOLE_JOB, edits, events, everything_in, phyrpr

from phyrpr.agent import run
from phyrpr.agent.llm import clients as models
from phyrpr.agent.record.outcome import Interrupted
from phyrpr.agent.record.run_folder import create_run
from phyrpr.agent.record.trace import Noted, ToolCalled, Trace, stop_at
from phyrpr.agent.request import Request
from phyrpr.agent.session import open_session
from phyrpr.agent.settings import load_settings
from phyrpr.tools.errors import PhyrprError
from phyrpr.tools.workspace.options import Options

GIVE_UP = call("finish", summary="Reached the end.", gave_up=True)
RETRY_INFO = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}]


BAD_KEY_INFO = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}]
ASKED_AGAIN = {
    "rate-limited": "rate_limit_exceeded too_many_requests",
    "failed": "aborted api_error service_unavailable",
    "did not answer in time": "deadline_exceeded",
    "malformed reply": "malformed_function_call malformed_tool_call unexpected_tool_call too_many_tool_calls "
    "missing_thought_signature",
}
STOPPED = {
    (2, "Correct GEMINI_API_KEY"): "authentication permission_denied",
    (2, "needs billing"): "failed_precondition",
    (2, "no credit left"): "payment_required",
    (2, "Choose another with --model"): "not_found model_not_found",
    (1, "resume tomorrow"): "quota_exceeded",
    (1, "was cancelled"): "cancelled",
    (1, "refused the request"): "invalid_request out_of_range parameter_unknown already_exists unimplemented",
    (1, "Reword it"): "safety recitation language prohibited_content spii blocklist content_blocked no_image "
    "image_safety image_prohibited_content image_recitation image_other",
}


@pytest.fixture
def ask(gemini, tmp_path):
    """Asks the director a question. `ask.shown` has the events that the user is shown."""
    model = models.Model("critic", "gemini-4-hydrogen", load_settings(), Trace(tmp_path))

    def asked(streamed):
        return model.ask([HumanMessage("Well?")], stream=streamed).text

    asked.shown = model.trace.events
    return asked


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("words", ASKED_AGAIN)
def test_each_passing_code_is_named_and_asked_again(gemini, ask, waits, words, streamed):
    codes = ASKED_AGAIN[words].split()
    gemini.critic += [*(errs(code, "It's so") for code in codes), says("Yes.")]
    assert ask(streamed) == "Yes." and waits == list(models.WAITS[: len(codes)])
    for code, wait, note in zip(codes, waits, ask.shown[:-1], strict=True):
        assert note.text.endswith(f"{words} ({code}: It's so). Trying again in {wait} s.")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("exit_code", "words"), STOPPED)
def test_each_lasting_code_stops_at_once_with_its_way_on(gemini, ask, waits, exit_code, words, streamed):
    for code in STOPPED[exit_code, words].split():
        gemini.critic.append(errs(code, "It's so"))
        with pytest.raises(PhyrprError, match=words) as stop:
            ask(streamed)
        assert (stop.value.exit_code, waits) == (exit_code, []) and f"({code}: It's so)." in str(stop.value)


def test_a_free_key_makes_a_draft_from_a_photo_without_a_wait(gemini, waits, photo):
    gemini.painter.append(NO_FREE_TIER)
    gemini.director += [STORYBOARD + edits("Land it."), WHOLE_JOB]
    outcome = run("Throw it.", image=photo, **SMALL)
    assert (outcome.status, waits, gemini.asked("eraser")) == ("draft", [], [])
    (note,) = (note.text for note in events(outcome.run, Noted) if "billing" in note.text)
    assert "gemini-3-pro-image" in note
    assert "edit_image" not in [tool["name"] for tool in gemini.asked("director")[-1]["tools"]]


def test_no_empty_scene_is_drawn_once_the_budget_is_spent(gemini, photo):
    gemini.director += [WHOLE_JOB]
    assert run("Throw it.", image=photo, budget=0.001, **SMALL).status == "draft" and not gemini.asked("eraser")


@pytest.mark.parametrize("goal", ["run", "chat"])
@pytest.mark.parametrize("fault", ["hang", "wait"])
def test_stop_is_heeded_during_a_hang_or_a_wait(gemini, tmp_path, goal, fault):
    over, stopping, shown = threading.Event(), threading.Event(), []

    def watch(event):
        shown.append(event)
        if stopping.is_set():
            stop_at(event)

    def hang(handler, body):
        stopping.set()
        return fails(429, details=RETRY_INFO)(handler, body) if fault == "wait" else over.wait(60) and None

    gemini.director += [hang, GIVE_UP]
    with open_session(create_run(tmp_path / "r", Options()), load_settings(), watch) as session:
        with pytest.raises(Interrupted):
            session.turn(Request("A ball falls."), goal)
        over.set()
    assert len(gemini.requests) == 1 and shown[-2].what.startswith("waiting")


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(models, "sleep", (waited := []).append)
    return waited


@pytest.mark.parametrize(
    ("fault", "wait"),
    [
        (fails(429, details=RETRY_INFO), 37),
        (lambda handler, body: handler.send(429, {"error": {"message": "slow"}}, **{"Retry-After": 9}), 9),
        (fails(500), 1),
        (fails(503), 1),
        (lambda handler, body: time.sleep(3), 1),
        (lambda handler, body: None, 1),
        (errs("malformed_function_call"), 1),
    ],
    ids=["retry-info", "retry-after", "500", "503", "hang", "dropped", "malformed"],
)
def test_a_passing_fault_is_retried_once_after_its_delay(gemini, waits, monkeypatch, fault, wait):
    monkeypatch.setenv("PHYRPR_TIMEOUT", "2")
    gemini.director += [fault, GIVE_UP]
    assert run("A ball falls.").summary == "Reached the end."
    assert (waits, len(gemini.requests)) == ([wait], 2)


@pytest.mark.parametrize(
    ("fault", "exit_code", "requests", "named"),
    [
        (fails(503, "overloaded"), 1, 6, ["overloaded", "then resume"]),
        (fails(429, details=[{"retryDelay": "80000s"}]), 1, 1, ["rate-limited", "then resume"]),
        (fails(400, f"API key not valid: {KEY}", details=BAD_KEY_INFO), 2, 1, ["GEMINI_API_KEY"]),
        (fails(404), 2, 1, ["retired", "--model"]),
        (errs("safety"), 1, 1, ["safety", "Reword"]),
        ([], 1, 3, ["empty", "--model"]),
    ],
    ids=["down", "daily-quota", "bad-key", "retired", "safety", "empty"],
)
def test_a_lasting_fault_stops_with_one_line(gemini, waits, tmp_path, fault, exit_code, requests, named):
    gemini.director += [fault] * 10
    result = phyrpr("run", "A ball falls.", "--out", "r")
    assert (result.exit_code, len(gemini.requests)) == (exit_code, requests)
    assert all(word in result.stderr.splitlines()[-1] for word in named)
    assert (tmp_path / "r/report.html").exists()
    assert KEY.encode() not in everything_in(tmp_path / "r") + result.output.encode()


def test_a_run_stopped_by_a_retired_model_goes_on_with_another(gemini, photo):
    gemini.director += [fails(404), WHOLE_JOB]
    assert (
        phyrpr("run", "Throw it.", "--image", photo, "--model", "gemini-2-old", "--out", "r", *SMALL_FLAGS).exit_code
        == 2
    )
    assert phyrpr("resume", "r", "--model", "gemini-4-neon").exit_code == 0
    assert [body["model"] for body in gemini.asked("director")] == ["gemini-2-old", "gemini-4-neon"]


def test_mistakes_that_a_director_can_mend_go_back_to_it(gemini, photo):
    gemini.painter += [says("I cannot."), errs("image_safety"), draws(ball_at(END))]
    unreadable = [{"type": "function_call", "name": "segment", "arguments": "{oops"}]
    wrong = [call("paint_it"), call("segment", keyframe="../../run", objects=[{"name": "a", "x": 1, "y": 1}])]
    gemini.director += [unreadable, *wrong, STORYBOARD + edits("One."), edits("Two."), edits("Three."), GIVE_UP]
    calls = events(run("Throw it.", image=photo, **SMALL).run, ToolCalled)
    mistakes = [event.text for event in calls if event.status == "mistake"]
    expected = ["not_valid_json", "no tool 'paint_it'", "no artifact '../../run'", "I cannot.", "safety"]
    assert all(words in text for words, text in zip(expected, mistakes, strict=True))
    assert calls[-2].artifact == "keyframe-2"


def test_a_director_that_loops_is_stopped_by_default(gemini):
    gemini.director += [STORYBOARD] * 100
    result = phyrpr("run", "A ball falls.", "--json")
    assert (result.exit_code, len(gemini.requests)) == (3, 30)
    assert "PHYRPR_MAX_STEPS" in json.loads(result.stdout)["summary"]


def test_a_model_with_no_listed_price_still_meets_the_budget(gemini):
    gemini.director += [STORYBOARD] * 100
    outcome = run("A ball falls.", model="gemini-9-new", budget=0.02)
    assert (outcome.exit_code, outcome.cost, len(gemini.requests)) == (3, None, 3)


def test_a_models_words_cannot_drive_the_terminal(gemini):
    gemini.director += [says("[bold]hi[/bold]\x1b]0;title\x07") + call("finish", summary="\x1b[2Jbye", gave_up=True)]
    output = phyrpr("run", "A ball falls.").output
    assert "[bold]hi[/bold]" in output and "\x1b" not in output and "\x07" not in output


@pytest.mark.parametrize("pasted", ["\u201c{}\u201d", "{}\u200b", "{}\nmore"])
@pytest.mark.parametrize(("variable", "model"), [("GEMINI_API_KEY", "gemini-4-neon"), ("OPENAI_API_KEY", "openai:x")])
def test_a_badly_pasted_key_is_shown_and_saved_nowhere(waits, monkeypatch, tmp_path, pasted, variable, model):
    monkeypatch.setenv(variable, pasted.format(KEY))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    result = phyrpr("run", "A ball falls.", "--model", model)
    assert result.exit_code in (1, 2) and KEY.encode() not in everything_in(tmp_path) + result.output.encode()


def test_the_autopilot_can_take_over_a_stopped_run(gemini, photo):
    gemini.director += [fails(404)]
    assert run(image=photo, arrows=["40,40,150,80"], out="r", **SMALL).exit_code == 2
    assert phyrpr("resume", "r", "--model", "autopilot").exit_code == 0 and len(gemini.requests) == 1
