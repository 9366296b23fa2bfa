"""Under default settings nothing is lost or leaked, what can be made again heals, and bad input is named."""

import json
from pathlib import Path

import numpy as np
import pytest
from pictures import ball_at, disc, red_centre
from scripts import SMALL, SMALL_FLAGS, phyrpr

from phyrpr.agent import check, render, run
from phyrpr.agent.record import history
from phyrpr.agent.record.trace import read_trace
from phyrpr.agent.report.decisions import turns_of
from phyrpr.agent.request import Request
from phyrpr.agent.session import open_session
from phyrpr.agent.settings import load_settings
from phyrpr.tools.render.video import read_video
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.vision.images import encode
from phyrpr.tools.workspace.files import remove_scratch

TAIL = (40 / 192, 40 / 128)


def landing(video):
    return red_centre(list(read_video(video))[-1][1])


def redirect(folder, x):
    with open_session(folder, load_settings()) as session:
        return session.turn(Request(arrows=[Arrow(points=[TAIL, (x / 192, 0.5)])]), "chat")


@pytest.mark.parametrize("hole", [False, True])
def test_an_alpha_mask_moves_the_ball_and_nothing_else(photo, hole):
    picture = ball_at((40, 40))
    Path("mask.png").write_bytes(encode(np.dstack([picture, 255 * (disc((40, 40)) ^ hole).astype(np.uint8)])))
    outcome = run(image=photo, arrows=["40,40,150,40 mask=mask.png"], **SMALL)
    last = list(read_video(outcome.video))[-1][1]
    assert red_centre(last) == pytest.approx((150, 40), abs=1)
    assert np.abs(last[80:].astype(int) - picture[80:]).mean() < 3


@pytest.mark.parametrize(
    "arrows",
    [
        [(40, 40, 150, 80)],
        (40, 40, 150, 80),
        [[(40, 40), (150, 80)]],
        ["40,40,150,80", "40,40,150,80"],
        ["40,40,150,80 at=0s,1s"],
    ],
)
def test_arrows_as_people_give_them(photo, arrows):
    assert landing(run(image=photo, arrows=arrows, **SMALL).video) == pytest.approx((150, 80), abs=1.5)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--arrow", "40,40,150,80 mask=~mask.png"], "~mask.png cannot be read"),
        (["--arrow", "40,40,150,80", "--horizon", "1e9"], "--horizon 1e+09"),
        (["--arrow", "170,20,100,20"], "background"),
    ],
)
def test_a_mistake_is_named_in_its_own_terms(photo, flags, cause):
    result = phyrpr("run", "--image", photo, *SMALL_FLAGS, *flags)
    assert result.exit_code == 2 and cause in result.stderr and "No rule" not in result.stderr


def test_a_finished_run_stays_finished_when_it_is_rendered(drafted):
    (before,) = turns_of(read_trace(drafted))
    render(drafted)
    (after,) = turns_of(read_trace(drafted))
    assert after.outcome == before.outcome and "unfinished</span>" not in (drafted / "report.html").read_text()


def test_check_gives_its_findings_and_overwrites_no_picture(drafted):
    Path("first.mp4").write_bytes((drafted / "video.mp4").read_bytes())
    assert check(drafted, "first.mp4").findings == []
    redirect(drafted, 90)
    theirs = Path(check(drafted, "first.mp4", "pictures").findings[0].picture)
    theirs.write_text("annotated")
    assert check(drafted, "first.mp4", "pictures").findings[0].picture != str(theirs)
    assert theirs.read_text() == "annotated"


def test_a_truncated_cut_out_and_empty_cached_results_heal(drafted):
    for file in drafted.glob("media/cutout-*.png"):
        file.write_bytes(file.read_bytes()[:60])
    assert render(drafted).exit_code == 0
    for file in drafted.glob("cache/*.json"):
        file.write_text("")
    assert landing(redirect(drafted, 90).video) == pytest.approx((90, 64), abs=1.5)


def test_a_retouched_cut_out_is_not_written_over(drafted):
    (cutout,) = drafted.glob("media/cutout-*.png")
    cutout.write_bytes(retouched := encode(np.full((30, 30, 4), 255, np.uint8)))
    redirect(drafted, 90)
    assert cutout.read_bytes() == retouched


def test_a_plan_that_is_not_json_is_undone_and_its_text_kept(drafted):
    good = (drafted / "plan.json").read_text()
    (drafted / "plan.json").write_text("{ my work")
    with open_session(drafted, load_settings()) as session:
        assert "plan-undone.json" in session.undo().label
    assert (drafted / "plan.json").read_text() == good and (drafted / "plan-undone.json").read_text() == "{ my work"


def test_the_comments_of_an_edited_plan_are_kept(drafted):
    plan = json.loads((drafted / "plan.json").read_text())
    (drafted / "plan.json").write_text("// mine\n" + json.dumps(plan | {"border": "stop"}))
    render(drafted)
    assert next(drafted.glob("media/plan-as-typed-*")).read_text().startswith("// mine")


def test_only_our_own_scratch_files_are_cleared(tmp_path):
    for name in (".download.part", ".0123abcd.part"):
        (tmp_path / name).touch()
    remove_scratch(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == [".download.part"]


def test_a_video_that_a_player_holds_open_does_not_stop_the_run(drafted, monkeypatch):
    write = history.write_whole

    def as_on_windows(path, content):
        if path.name == "video.mp4":
            raise PermissionError(13, "Access is denied")
        write(path, content)

    monkeypatch.setattr(history, "write_whole", as_on_windows)
    assert landing(redirect(drafted, 90).video) == pytest.approx((90, 64), abs=1.5)
    assert (drafted / "trace.jsonl").read_text().count("video.mp4 is open in another program") == 1
