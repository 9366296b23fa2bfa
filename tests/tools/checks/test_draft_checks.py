"""The draft's review reads the rendered files, so faults are planted in the frames as they are written."""

import numpy as np
import pytest
from staged import following, layer, plan_with, staged

from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw
from phyrpr.tools import render_coarse
from phyrpr.tools.checks.draft import Stills, _shaded_rows, calm
from phyrpr.tools.checks.measure import measure
from phyrpr.tools.motion import solve
from phyrpr.tools.motion.appearance import Shadow
from phyrpr.tools.motion.plan import Simulated, State, Surface
from phyrpr.tools.registry import call_tool
from phyrpr.tools.workspace.verdict import failures

SIZE = (240, 160)
STAGE = DrawnScene((Thing("block", 0.15, 0.3, 0.1), Thing("puck", 0.5, 0.75, 0.1, COLOURS[1])), "top", SIZE)
PHOTO, (BLOCK, PUCK) = draw(STAGE)
CLEAR_WAY, AT_THE_PUCK = [(0.15, 0.3), (0.8, 0.3)], [(0.15, 0.3), (0.5, 0.75)]
LOWER_HALF = np.arange(SIZE[1])[:, None] > 0.3 * SIZE[1]


def frozen(picture, mask, first):
    return first


def ghost(picture, mask, first):
    return np.where((BLOCK & (mask == 0))[..., None], PHOTO, picture), mask


def stained(picture, mask, first):
    shadow = np.roll(BLOCK, 12, axis=0) & (mask == 0)
    return np.where(shadow[..., None], picture // 2, picture), mask


def halved(picture, mask, first):
    return picture, mask * ~LOWER_HALF


def glowing(picture, mask, first):
    picture = picture.copy()
    picture[130:] = picture[130:] if np.array_equal(mask, first[1]) else 255
    return picture, mask


@pytest.fixture
def reviewed(tmp_path, monkeypatch):
    def review(arrow, spoil=lambda picture, mask, first: (picture, mask), stage=STAGE):
        def spoiled(*given, render=render_coarse.render_frames):
            frames = list(render(*given))
            return [spoil(*frame, frames[0]) for frame in frames]

        monkeypatch.setattr(render_coarse, "render_frames", spoiled)
        following(ws := staged(tmp_path, stage, fps=4), "a", *arrow)
        checks = measure(ws, call_tool(ws, "render_coarse", {}).artifact)
        assert all(ws.path(check.picture).exists() and check.t is not None for check in failures(checks))
        return {check.name: check.status for check in checks}

    return review


@pytest.mark.parametrize(("arrow", "outcome"), [(CLEAR_WAY, "arrives"), (AT_THE_PUCK, "strikes")])
def test_a_sound_draft_passes(reviewed, arrow, outcome):
    assert reviewed(arrow) == dict.fromkeys([outcome, "whole", "trace", "calm"], "passed")


@pytest.mark.parametrize(("spoil", "name"), [(ghost, "trace"), (halved, "whole"), (glowing, "calm")])
def test_each_fault_fails_its_own_check_alone(reviewed, spoil, name):
    assert [check for check, status in reviewed(CLEAR_WAY, spoil).items() if status != "passed"] == [name]


@pytest.mark.parametrize(
    ("arrow", "outcome"),
    [(CLEAR_WAY, "arrives"), (AT_THE_PUCK, "strikes"), ([(0.15, 0.3), (0.15, 0.1), (0.15, 0.3)], "arrives")],
)
def test_an_object_that_never_moves_fails(reviewed, arrow, outcome):
    checks = reviewed(arrow, frozen)
    assert checks[outcome] == "failed" and "trace" not in checks


def test_a_shadow_that_stays_behind_is_reported_and_blocks_nothing(reviewed):
    assert reviewed(CLEAR_WAY, stained) == dict.fromkeys(["arrives", "whole", "calm"], "passed") | {
        "trace": "unchecked"
    }


def test_what_could_not_be_measured_is_not_passed(reviewed):
    checks = reviewed([(0.15, 0.3), (1.4, 0.3)])
    assert "arrives" not in checks and set(checks.values()) == {"passed"}


@pytest.mark.parametrize(("below", "status"), [(True, "passed"), (False, "failed")])
def test_a_reflection_may_change_the_ground_beneath_its_object_only(below, status):
    changed = PHOTO.copy()
    changed[120:, np.s_[20:55] if below else np.s_[180:215]] = 255
    stills = Stills(np.arange(2), [PHOTO, changed], [BLOCK, BLOCK])
    assert (calm(stills, reflected=True).status, calm(stills, reflected=False).status) == (status, "failed")


@pytest.mark.parametrize(("share", "status"), [(0.9, "passed"), (0.3, "failed")])
def test_only_the_floor_of_a_tumbling_body_may_darken_far_from_it(share, status):
    post = [(-0.03, -0.2), (0.03, -0.2), (0.03, 0.2), (-0.03, 0.2)]
    falling = layer("post", Simulated(state=State(x=0.15, y=0.7), spin=-200), post, shadow=Shadow())
    solution = solve(plan_with([falling], view="side", surfaces=[Surface(start=(-9, 0.9), end=(9, 0.9))]))
    changed = PHOTO.copy()
    row = round(share * len(PHOTO))
    changed[row - 6 : row + 6, 120:] //= 3
    stills = Stills(np.arange(2), [PHOTO, changed], [BLOCK, BLOCK])
    assert calm(stills, False, _shaded_rows(stills, solution)).status == status
