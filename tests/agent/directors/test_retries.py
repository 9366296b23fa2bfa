"""The autopilot's retries, through the real graph. The segmenter's answers are scripted."""

import numpy as np
import pytest
from scripts import events

from phyrpr.agent import run
from phyrpr.agent.record.trace import ToolCalled
from phyrpr.evals.benchmarks.faults import box_around
from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw
from phyrpr.tools import segment
from phyrpr.tools.checks import draft as movers
from phyrpr.tools.checks.plan import verdict as plans
from phyrpr.tools.errors import InputError
from phyrpr.tools.infer import obstacles as searching
from phyrpr.tools.vision.images import encode

SIZE = (192, 128)
PICTURE, (RED, BLUE) = draw(
    DrawnScene((Thing("ball", 0.2, 0.5, 0.12), Thing("ball", 0.2, 0.74, 0.12, COLOURS[1])), "top", SIZE)
)


@pytest.fixture
def flown(tmp_path, monkeypatch):
    """Run with these answers from the segmenter. Gives the outcome and each tool's arguments, call by call."""

    def fly(*answers, arrow="38,64,150,40", found=()):
        answers = iter(answers)

        def mask_for(ws, keyframe, target):
            if (mask := next(answers)) is None:
                raise InputError("There is nothing in that box.")
            return mask

        monkeypatch.setattr(segment, "mask_for", mask_for)
        monkeypatch.setattr(searching, "_search", lambda *_: (list(found), []))
        (tmp_path / "photo.png").write_bytes(encode(PICTURE))
        outcome = run(image="photo.png", arrows=arrow, size=SIZE, seconds=1, refine="none", out="r")
        calls = {}
        for event in events(outcome.run, ToolCalled):
            calls.setdefault(event.call.name, []).append(event.call.arguments)
        return outcome, calls

    return fly


def test_a_merged_mask_is_asked_for_again_with_a_box_around_its_own_half(flown):
    outcome, calls = flown(RED | BLUE, RED)
    (first,), (second,) = (call["objects"] for call in calls["segment"])
    assert (outcome.status, outcome.findings, len(calls["write_storyboard"])) == ("draft", [], 1)
    assert second["box"] == pytest.approx(box_around(RED), abs=20) and second["path"] == first["path"]


def test_a_retry_that_the_tool_refuses_is_followed_by_another(flown):
    outcome, calls = flown(RED | BLUE, None, RED)
    assert (outcome.status, len({str(call) for call in calls["segment"]})) == ("draft", 3)


def test_four_different_failures_end_with_exit_3(flown):
    outcome, calls = flown(*[np.ones_like(RED)] * 4)
    assert (outcome.exit_code, len(calls["segment"]), len({str(call) for call in calls["segment"]})) == (3, 4, 4)


def test_an_arrow_on_nothing_is_not_retried(flown):
    outcome, calls = flown(None)
    assert (outcome.exit_code, len(calls["segment"])) == (2, 1)


def test_a_plan_that_is_too_quick_is_refitted_more_slowly_and_nothing_else_is_redone(flown, monkeypatch):
    def fussy(bodies, period=None):
        (body,) = bodies
        return body.fault("pace", 0, "is too quick.", "") if body.layer.motion.states[-1].t < 0.9 else None

    monkeypatch.setattr(plans, "too_quick", fussy)
    outcome, calls = flown(RED)
    assert [call["motions"][0].get("pace") for call in calls["fit_primitive"]] == [None, 0.6]
    assert (outcome.status, len(calls["segment"]), len(calls["render_coarse"])) == ("draft", 1, 1)


@pytest.mark.parametrize(("keys", "exit_code", "carried"), [("", 0, True), (" hit=yes", 3, False)])
def test_a_strike_that_fails_its_review_gives_way_to_a_plain_move_unless_it_was_asked_for(
    flown, monkeypatch, keys, exit_code, carried
):
    def spoiled(stills, figure, solution):
        return stills.fault("strikes", 0, "It hardly moves.", "", figure.mask, figure.layer.name)

    monkeypatch.setattr(movers, "_consequence", spoiled)
    outcome, calls = flown(RED, arrow=f"38,64,38,110{keys}", found=[BLUE])
    assert outcome.exit_code == exit_code and ("hit" in calls["fit_primitive"][-1]["motions"][0]) == carried
    assert ("; add hit=yes to strike it" if carried else "failed its review") in outcome.summary
