"""The story of a run: as a tree, in the terminal, and as a page in Chromium."""

# ruff: noqa: F811
import shutil
import subprocess
import sys

import numpy as np
import pytest
from browser import MARKUP, chromium, page  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st
from pictures import ball_at, red_centre
from scripts import phyrpr
from staged import add_refined

from phyrpr.agent.record.history import commit
from phyrpr.agent.record.outcome import Outcome
from phyrpr.agent.record.run_folder import create_run, open_run
from phyrpr.agent.record.trace import (
    Call,
    Decided,
    ModelCalled,
    Reviewed,
    ToolCalled,
    Trace,
    TurnEnded,
    TurnStarted,
    Undone,
)
from phyrpr.agent.report.decisions import turns_of
from phyrpr.agent.report.page import line, write_report
from phyrpr.tools.checks.video.refined import measure_video
from phyrpr.tools.vision.images import encode, open_photo
from phyrpr.tools.workspace.artifacts import Draft
from phyrpr.tools.workspace.options import Options
from phyrpr.tools.workspace.tool import Picture
from phyrpr.tools.workspace.verdict import Check


def started(text="Drop it.", at=0):
    return TurnStarted(at=at, goal="chat", text=text, director="a-model", slots_before={}, slots={})


def ended(exit_code=0, summary="Done.", at=9):
    return TurnEnded(at=at, outcome=Outcome(status="failed", run="", video=None, summary=summary, exit_code=exit_code))


def paid(role, cost, at=1):
    return ModelCalled(at=at, role=role, model="a-model", input_tokens=9, output_tokens=1, cost=cost, seconds=1)


def edit(number, slot, instruction, fault=None, picture="missing.png"):
    """The events of one attempt at a keyframe."""
    call, made = Call(id=str(number), name="edit_image", arguments={"instruction": instruction}), f"keyframe-{number}"
    checks = [Check(name="critic", status="failed" if fault else "passed", detail=fault or "")]
    shown = [Picture(path=picture, caption=made)]
    return [
        paid("director", 0.01),
        Decided(at=1, reason=f"Reason {number}.", calls=[call], seconds=1),
        paid("painter", 0.1),
        ToolCalled(at=1, call=call, status="done", text="Drew it.", artifact=made, pictures=shown),
        Reviewed(at=1, artifact=made, slot=slot, attempt=1, checks=checks, seconds=0),
    ]


def two_states(picture="missing.png", words="It hovers."):
    return [
        started(words),
        *edit(1, "keyframe:1", "Lower it.", words, picture),
        *edit(2, "keyframe:2", "Roll it.", None, picture),
        *edit(3, "keyframe:1", f"Land it. {words}", None, picture),
        ended(summary=words),
    ]


def saved(folder, events):
    trace = Trace(folder)
    for event in events:
        trace.emit(event)
    return folder


@pytest.fixture
def folder(tmp_path):
    return create_run(tmp_path / "run", Options())


def test_a_retry_is_linked_to_the_failure_in_its_own_slot():
    (turn,) = turns_of(two_states())
    first, other, retry = turn.steps
    assert [step.status for step in turn.steps] == ["rejected", "passed", "passed"]
    assert (other.retry_of, retry.attempts) == (None, [first, retry])
    assert retry.changes == [("instruction", "Lower it.", "Land it. It hovers.")]
    assert [call.role for call in first.models] == ["painter"]
    assert (turn.cost, turn.seconds) == (pytest.approx(0.33), 9)


def test_a_rejected_keyframe_is_shown_once():
    *before, review = edit(1, "keyframe:1", "Lower it.", "It hovers.", "keyframe.png")
    review.checks[0].picture = "keyframe.png"
    (step,) = turns_of([started(), *before, review])[0].steps
    assert [(picture.path, picture.caption) for picture in step.pictures] == [("keyframe.png", "critic failed")]


def test_the_wait_before_a_resume_is_not_the_turns_time():
    (turn,) = turns_of([started(), ended(130, at=2), paid("director", None, at=1001), ended(at=1003), Undone(turn=1)])
    assert (turn.seconds, turn.cost, turn.status, turn.undone) == (5, None, "answered", True)


@given(st.lists(st.booleans(), min_size=1, max_size=50))
def test_a_path_is_never_drawn_across_a_gap(seen):
    rows = np.array([[n, n, n if visible else np.nan] for n, visible in enumerate(seen)], float)
    stretches = sum(now and not before for before, now in zip([False, *seen], seen, strict=False))
    assert (line(rows, (1, 2)).count("M"), line(rows, (1, 2)).count("L")) == (stretches, sum(seen) - stretches)


def test_a_run_cut_short_anywhere_has_a_report(folder):
    assert "Nothing has been asked" in write_report(folder).read_text("utf-8")
    for event in two_states()[:-1]:
        assert "has not ended" in write_report(saved(folder, [event])).read_text("utf-8")
    assert "the picture is missing" in write_report(folder).read_text("utf-8")


def test_a_report_holds_nothing_from_outside_its_folder(folder, tmp_path):
    (tmp_path / "private.jpg").write_bytes(encode(ball_at((40, 40)), ".jpg"))
    assert "data:image" not in write_report(saved(folder, two_states("../private.jpg"))).read_text("utf-8")


def test_a_long_chat_keeps_only_small_copies_of_old_pictures(folder):
    picture = encode(ball_at((400, 300), radius=90, size=(1400, 800)), ".jpg")
    path = open_run(folder).store(picture, "frames.jpg")
    saved(folder, [e for _ in range(50) for e in [started(), *edit(1, "keyframe:1", "Go.", None, path), ended()]])
    report = write_report(folder).read_text("utf-8")
    assert report.count("data:image/jpeg") == 50
    assert len(report) < 20 * len(picture)


def test_the_terminal_tree_shows_reasons_faults_and_changes_as_plain_text(folder):
    result = phyrpr("trace", saved(folder, two_states(words="[red]\x1b[2J")))
    assert result.exit_code == 0 and "\x1b" not in result.stdout
    for words in [
        "Reason 3.",
        "critic failed: [red]",
        "retries step 1",
        "Lower it. -> Land it.",
        "$0.33",
        "report.html",
    ]:
        assert words in result.stdout
    assert phyrpr("trace", "nowhere").exit_code == 2


def test_trace_loads_no_model_library(folder):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import phyrpr.agent.cli as c; c.main()"
    loaded = subprocess.check_output([sys.executable, "-c", script, "trace", saved(folder, two_states())], text=True)
    assert "jinja2" in loaded.split() and not {"torch", "langchain_core", "langgraph"} & set(loaded.split())


def test_words_stay_text_and_attempts_stand_side_by_side(page, folder):
    picture = open_run(folder).store(encode(ball_at((40, 40))), "keyframe.png")
    page.goto(write_report(saved(folder, two_states(picture, MARKUP))).as_uri())
    assert page.inner_text("h1") == MARKUP and page.title() != "ran"
    assert page.locator("img[src=x], b:text-is('bold')").count() == 0
    failed, retry = page.locator(".attempt").all()
    assert MARKUP in failed.inner_text() and "Land it." in retry.locator("ins").inner_text()
    assert failed.bounding_box()["y"] == retry.bounding_box()["y"]


def test_one_scrubber_moves_both_videos_in_a_report_that_stands_alone(page, drafted, tmp_path):
    ws = open_run(drafted)
    draft = ws.current(Draft)
    measure_video(ws, add_refined(ws, draft.video))
    commit(ws, "Refined")
    page.goto(shutil.copy(write_report(ws.root), tmp_path / "alone.html").as_uri())
    page.get_by_label("Planned paths").uncheck()
    page.get_by_label("Measured").uncheck()
    page.get_by_label("Frame").press("End")
    page.wait_for_function("() => [...document.querySelectorAll('video')].every(v => v.readyState > 1 && !v.seeking)")

    assert page.inner_text(".clock") == "1.00 s" and page.locator("video").count() == 2
    for video in page.locator("video").all():
        shown = open_photo(video.screenshot())
        assert red_centre(shown) * 192 / shown.shape[1] == pytest.approx((150, 80), abs=2)
    for path in (".clips .planned", ".clips .measured"):
        end = page.locator(path).first.get_attribute("d").removesuffix("h0").replace("M", "L").split("L")[-1]
        assert [float(n) for n in end.split()] == pytest.approx((150, 80), abs=2)
    assert page.locator(".plot .planned").count() == page.locator(".plot .measured").count() == 2

    ws.path(draft.tracks).unlink()
    assert "render_coarse" in (damaged := write_report(ws.root).read_text("utf-8")) and "cannot be read" in damaged
