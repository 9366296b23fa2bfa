"""A turn is whole or nothing, whatever happens around it."""

import json
import shutil
from pathlib import Path

import pytest
from gemini import fails
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import ball_at
from scripts import FINISH, RENDER, SMALL, WHOLE_JOB, phyrpr, throws

from phyrpr.agent import render, run
from phyrpr.agent.chat import Conversation
from phyrpr.agent.record.outcome import Interrupted
from phyrpr.agent.record.run_folder import create_run, open_run
from phyrpr.agent.record.trace import ToolCalled
from phyrpr.agent.request import Request
from phyrpr.agent.session import open_session
from phyrpr.agent.settings import load_settings
from phyrpr.agent.terminal import Screen
from phyrpr.tools.motion import read_plan, solve
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.workspace.accessors import arrows_of
from phyrpr.tools.workspace.options import Options
from phyrpr.tools.workspace.verdict import Check

UPPER, LOWER = (30 / 192, 30 / 128), (30 / 192, 85 / 128)
ON_BACKGROUND = Arrow(points=[(0.6, 0.45), (0.9, 0.45)])


def arrows(upper, lower=0.8):
    return Request(arrows=[Arrow(points=[UPPER, (upper, UPPER[1])]), Arrow(points=[LOWER, (lower, LOWER[1])])])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = create_run(tmp_path_factory.mktemp("two"), Options(size=(192, 128), seconds=1, fps=2, view="top"))
    with open_session(folder, load_settings(model="autopilot")) as session:
        assert session.turn(Request(photo=ball_at((30, 30), (30, 85)), arrows=arrows(0.8).arrows), "chat").video
    return folder


@pytest.fixture
def session(original):
    with open_session(Path(shutil.copytree(original, "run")), load_settings()) as session:
        yield session


def plan_in(session):
    return read_plan((session.ws.root / "plan.json").read_bytes())


def edit(session, change):
    plan = json.loads((file := session.ws.root / "plan.json").read_text())
    change(plan)
    file.write_text(json.dumps(plan))


def result_of(session):
    return [(session.ws.root / name).read_bytes() for name in ("video.mp4", "plan.json")], arrows_of(session.ws)


def stopped_after(session, tool, request):
    def stop(event):
        if isinstance(event, ToolCalled) and event.call.name == tool:
            raise KeyboardInterrupt

    session.trace.listeners.append(stop)
    with pytest.raises(Interrupted):
        session.turn(request, "chat")
    session.trace.listeners.remove(stop)


places = st.sampled_from([0.5, 0.6, 0.7])
actions = st.one_of(
    st.tuples(st.just("turn"), places),
    st.tuples(st.sampled_from(["fit_primitive", "render_coarse"]), places),
    st.tuples(st.just("edit"), st.sampled_from([0.02, 0.04])),
    st.tuples(st.sampled_from(["refused", "undo", "undo", "redo", "resume"]), st.none()),
)


@settings(max_examples=14)
@given(st.lists(actions, min_size=4, max_size=9))
def test_the_run_always_holds_its_last_good_result(original, tmp_path_factory, played):
    """The model is a list of (where the upper ball ends, the lower one's shutter), and a place in that list."""
    folder = shutil.copytree(original, tmp_path_factory.mktemp("played") / "run")
    versions, at, unfinished, videos = [(0.8, 1 / 80)], 0, None, {}
    with open_session(folder, load_settings(model="autopilot")) as session:
        for action, value in played:
            (end, shutter), new = versions[at], None
            if action == "turn":
                assert session.turn(arrows(value), "chat").exit_code == 0
                new, unfinished = (value, shutter), None
            elif action == "edit" and value != shutter:
                edit(session, lambda plan, value=value: plan["layers"][1].update(shutter=value))
                assert session.redraw().exit_code == 0
                new = end, value
            elif action == "refused":
                assert session.turn(Request(arrows=[ON_BACKGROUND]), "chat").rolled_back
                unfinished = "refused"
            elif action == "undo" and (at or unfinished):
                assert session.undo().label
                at, unfinished = at - (not unfinished), None
            elif action == "redo":
                ahead = at + 1 < len(versions)
                assert bool(session.redo()) == ahead
                at, unfinished = at + ahead, None if ahead else unfinished
            elif action == "resume" and unfinished:
                assert session.resume().rolled_back == (unfinished == "refused")
                new, unfinished = (None, unfinished) if unfinished == "refused" else ((unfinished, shutter), None)
            elif action in ("fit_primitive", "render_coarse"):
                stopped_after(session, action, arrows(unfinished := value))
            if new:
                versions, at = [*versions[: at + 1], new], at + 1

            (end, shutter), plan = versions[at], plan_in(session)
            assert solve(plan).at(1)["object1"][0, 0] == pytest.approx(end, abs=0.01)
            assert (plan.names, plan.layers[1].shutter) == (["object1", "object2"], shutter)
            assert arrows_of(open_run(folder)) == arrows_of(session.ws) == arrows(end).arrows
            video = (folder / "video.mp4").read_bytes()
            assert videos.setdefault(versions[at], video) == video
            assert all(other != video for version, other in videos.items() if version[0] != end)


def test_undoing_the_only_turn_has_a_way_back(session):
    before = result_of(session)
    assert session.undo().label == "Follow the arrows" and not (session.ws.root / "video.mp4").exists()
    assert session.redo().turn == 1 and result_of(session) == before


def test_options_are_part_of_the_history(session):
    before, longer = result_of(session), session.ws.options.model_copy(update={"seconds": 2})
    assert session.turn(Request(options=longer), "chat").status == "draft" and plan_in(session).seconds == 2
    session.undo()
    assert open_run(session.ws.root).options.seconds == 1 and result_of(session) == before


def test_refused_arrows_do_not_spoil_a_run_that_has_no_video_yet(session):
    session.undo()
    assert session.turn(Request(photo=ball_at((30, 30), (30, 85)), arrows=[ON_BACKGROUND]), "chat").exit_code == 2
    assert arrows_of(session.ws) == [] and session.turn(arrows(0.5), "chat").status == "draft"


def test_a_turn_that_fails_its_review_changes_nothing_unless_it_is_kept(session, monkeypatch):
    before = result_of(session)
    monkeypatch.setattr("phyrpr.agent.review.measure", lambda ws, made: [Check(name="pace")] * (made.kind == "plan"))
    outcome = session.turn(arrows(0.5), "chat")
    assert (outcome.exit_code, outcome.rolled_back) == (3, True) and result_of(session) == before
    assert session.keep().video.read_bytes() == outcome.attempt.read_bytes() != before[0][0]


@pytest.mark.parametrize(
    ("change", "names"),
    [
        (lambda plan: plan["layers"].pop(), ["object1"]),
        (lambda plan: plan["layers"][1].update(name="mine"), ["object1", "mine"]),
        (lambda plan: plan["layers"][0].update(name="mine"), ["mine", "object2"]),
        (lambda plan: plan["layers"].reverse(), ["object2", "object1"]),
    ],
)
def test_a_deleted_renamed_or_reordered_layer_stays_so(session, change, names):
    edit(session, change)
    for end in 0.5, 0.6:
        assert session.turn(arrows(end), "chat").exit_code == 0 and plan_in(session).names == names


def test_edited_fields_outlive_a_change_of_their_own_arrow(session):
    def change(plan):
        plan["layers"][0].update(mass=3, shutter=0.05)
        plan["layers"][0]["shadow"]["darkness"] = 0.1

    edit(session, change)
    session.turn(arrows(0.5), "chat")
    layer = (plan := plan_in(session)).layers[0]
    assert (layer.mass, layer.shutter, layer.shadow.darkness) == (3, 0.05, 0.1)
    assert solve(plan).at(1)["object1"][0, 0] == pytest.approx(0.5, abs=0.01)


def test_an_edit_made_while_a_turn_runs_is_kept_with_that_turn(session):
    def meanwhile(event):
        if isinstance(event, ToolCalled) and event.call.name == "render_coarse":
            edit(session, lambda plan: plan["layers"][1].update(mass=3))

    session.trace.listeners.append(meanwhile)
    session.turn(arrows(0.5), "chat")
    session.trace.listeners.remove(meanwhile)
    assert session.redraw().exit_code == 0 and (plan := plan_in(session)).layers[1].mass == 3
    assert solve(plan).at(1)["object1"][0, 0] == pytest.approx(0.5, abs=0.01)


def test_the_users_own_video_is_never_overwritten(session):
    (own := session.ws.root / "video.mp4").write_bytes(b"mine")
    for action in session.resume, lambda: session.turn(arrows(0.5), "chat"):
        outcome = action()
        assert own.read_bytes() == b"mine" and outcome.video.read_bytes() == (own.parent / "coarse.mp4").read_bytes()


@pytest.mark.parametrize("lost", ["media/*.mp4", "**/*.mp4", "media/background-*", "media/cutout-*"])
def test_what_is_missing_is_redrawn(original, lost):
    folder = Path(shutil.copytree(original, "run"))
    files = {file: file.read_bytes() for file in folder.glob(lost)}
    for file in files:
        file.unlink()
    assert files and render(folder).video.read_bytes() == (original / "video.mp4").read_bytes()


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        (lambda plan: plan["layers"][0].update(passes=["nobody"]), 2, "'nobody'"),
        (lambda plan: plan.update(aspect=1), 2, "aspect"),
        (lambda plan: plan["layers"][0]["motion"]["states"][-1].update(y=LOWER[1]), 3, "In plan.json"),
    ],
)
def test_render_names_what_is_wrong_with_an_edit(original, change, code, named):
    plan = json.loads((Path(shutil.copytree(original, "run")) / "plan.json").read_text())
    change(plan)
    Path("run/plan.json").write_text(json.dumps(plan))
    assert (result := phyrpr("render", "run")).exit_code == code and named in result.output


def test_a_model_that_fails_midway_leaves_the_video_and_undone_words_are_not_repeated(gemini, photo):
    gemini.director += [WHOLE_JOB, throws(600) + RENDER + FINISH, throws(500), fails(404), RENDER + FINISH]
    folder = run("Throw it.", image=photo, out="r", refine="none", **SMALL).run
    with open_session(folder, load_settings(refine="none")) as session:
        before = result_of(session)
        session.turn(Request("bounce higher"), "chat")
        assert session.undo().label == "bounce higher"
        assert session.turn(Request("land nearer"), "chat").rolled_back and result_of(session) == before
        assert session.resume().status == "draft" and result_of(session) != before
    for role in "director", "critic":
        told = json.dumps(gemini.asked(role)[-1])
        assert "Throw it." in told and "land nearer" in told and "bounce higher" not in told


def test_a_layer_that_is_deleted_and_pasted_back_follows_its_arrow_again(session):
    (layer, _) = json.loads((session.ws.root / "plan.json").read_text())["layers"]
    for change in lambda plan: plan["layers"].pop(0), lambda plan: plan["layers"].insert(0, layer):
        edit(session, change)
        session.redraw()
    assert session.turn(arrows(0.5), "chat").exit_code == 0
    assert solve(plan_in(session)).at(1)["object1"][0, 0] == pytest.approx(0.5, abs=0.01)


def test_an_edit_is_measured_before_anything_is_built_on_it(session):
    edit(session, lambda plan: plan["layers"][0]["motion"]["states"][-1].update(y=LOWER[1]))
    outcome = session.turn(Request(), "chat")
    assert outcome.exit_code == 3 and "overlaps" in [check.name for check in outcome.findings]


def test_in_chat_a_photo_outlives_a_refused_arrow_and_an_edit_a_change_of_view(session):
    chat = Conversation(session, Screen(session.ws))
    edit(session, lambda plan: plan.update(seconds=2))
    chat.answer("/view top")
    assert plan_in(session).seconds == 2
    chat.photo = ball_at((40, 40))
    for line in "/arrow 120,60,170,60", "/arrow 40,40,150,80":
        chat.answer(line)
    assert chat.photo is None and plan_in(session).layers[0].start.x == pytest.approx(40 / 192, abs=0.01)
