"""The studio's routes, over real HTTP."""

import base64
import json
import re
import shlex
import shutil
import stat
import webbrowser
from pathlib import Path
from queue import SimpleQueue
from urllib.request import url2pathname

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import backdrop, ball_at, disc, red_centre
from saved_runs import unpacked
from scripts import SMALL, everything_in, phyrpr
from studios import TAIL, using

from phyrpr.agent import run
from phyrpr.agent.framing import Reframing
from phyrpr.agent.llm.errors import SLOW
from phyrpr.agent.record.run_folder import locked, open_run
from phyrpr.agent.record.trace import Progress
from phyrpr.agent.studio import routes
from phyrpr.agent.studio.marking import keys_of
from phyrpr.agent.studio.server import Studio, in_a_browser
from phyrpr.agent.wording import in_page_words
from phyrpr.tools.errors import InputError
from phyrpr.tools.infer.view import KEPT
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.spec.motions import MOTIONS
from phyrpr.tools.spec.requests import MotionRequest, motion_of
from phyrpr.tools.vision.images import encode, open_photo
from phyrpr.tools.workspace.artifacts import Draft, Keyframe
from phyrpr.tools.workspace.verdict import Check


@pytest.fixture
def user():
    with using(ball_at((40, 40))) as user:
        yield user


def test_every_route_is_refused_without_the_token_and_no_file_holds_it(user):
    user.drag(150, 80)
    asked = [
        (min(route.methods), route.path.replace("{run}", user.worker.folder.name)) for route in routes.router.routes
    ]
    asked += [("GET", path) for path in ("/", "/?token=wrong", "/static/main.js", "/common/parts.css", "/nothing")]
    cookie = next(iter(user.client.cookies))
    with httpx.Client(base_url=user.studio.url, trust_env=False) as stranger:
        for method, path in asked:
            for headers in ({}, {"Cookie": f"{cookie}=wrong"}, {"Authorization": "Bearer wrong"}):
                assert stranger.request(method, re.sub("{.*}", "x", path), headers=headers).status_code == 403
        assert stranger.get(user.path, headers={"Authorization": f"Bearer {user.studio.token}"}).status_code == 200
        welcome = stranger.get(user.studio.address)
    assert welcome.headers["location"] == "/" and "HttpOnly" in welcome.headers["set-cookie"]
    assert user.studio.token.encode() not in everything_in(Path.cwd()) + user.client.get(f"{user.path}/report").content


def test_the_browser_gets_the_token_from_a_private_file_and_not_its_command_line(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", (opened := SimpleQueue()).put)
    with in_a_browser("http://127.0.0.1:1/?token=secret"):
        file = Path(url2pathname(opened.get().removeprefix("file://")))
        assert "token=secret" in file.read_text() and stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "secret" not in str(file) and not file.exists()


def test_the_corrected_mask_is_the_one_that_moves():
    with using(ball_at((40, 40), (40, 76))) as user:
        user.do("select", point=TAIL)
        before = user.sees()
        assert "brush" in user.do("correct", name="object1", point=(0.7, 0.4), kind="include").json()["message"]
        assert user.sees() == before
        user.do("correct", name="object1", point=(40 / 192, 76 / 128), kind="include")
        user.drag(140, 40)
        moved = user.last_frame("mask.mp4")[..., 0] > 127
        assert moved[disc((140, 40), 11)].all() and moved[disc((140, 76), 11)].all()
        assert user.sees()["turns"][-1]["status"] == "draft"

        user.do("correct", name="object1", point=(40 / 192, 76 / 128), kind="exclude")
        assert red_centre(user.last_frame()[:, :96]) == pytest.approx((40, 76), abs=1.5)
        assert red_centre(user.last_frame()[:, 96:]) == pytest.approx((140 - 96, 40), abs=1.5)


def test_a_click_replaces_no_video_and_a_tail_beside_a_mask_stays_close():
    with using(ball_at((40, 40), (40, 76))) as user:
        user.do("select", point=TAIL)
        user.do("arrow", arrow={"points": [(55 / 192, 40 / 128), (155 / 192, 40 / 128)]})
        before = user.sees()
        assert before["objects"][0]["arrow"]["points"][0][0] * 192 == pytest.approx(52.5, abs=1.5)
        user.do("select", point=(40 / 192, 76 / 128))
        assert (len(user.sees()["objects"]), user.sees()["video"], user.sees()["outdated"]) == (
            2,
            before["video"],
            False,
        )
        user.do("undo")
        assert user.sees() == before


def test_one_history_holds_views_arrows_and_clicks(user):
    user.do("select", point=TAIL)
    user.drag(150, 80)
    user.drag(120, 40)
    user.do("options", view="side")
    assert user.sees()["options"]["planned"]["view"] == "side" and not (user.worker.folder / "sketch.json").exists()

    user.do("undo")
    assert (user.sees()["options"]["view"], user.sees()["redo"]) == (None, "Change the view")
    user.do("undo")
    assert red_centre(user.last_frame()) == pytest.approx((150, 80), abs=1.5)
    user.do("undo")
    assert (user.sees()["video"], [one["arrow"] for one in user.sees()["objects"]]) == (None, [None])
    assert user.client.get("/api/runs").json()["runs"][0]["status"] == "new"
    user.do("undo")
    assert (user.sees()["objects"], user.sees()["undo"]) == ([], None)
    for _ in range(3):
        user.do("redo")
    assert red_centre(user.last_frame()) == pytest.approx((120, 40), abs=1.5)


def test_a_change_that_fails_keeps_the_video_and_the_marks_until_it_is_dropped(user):
    user.drag(150, 80)
    before = user.sees()
    user.do("arrow", name="object1", arrow={"points": [TAIL, (0.5, 0.5)], "goal": (0.1, 0.1)})
    after = user.sees()
    assert (after["video"], after["outdated"], after["objects"][0]["arrow"]["goal"]) == (
        before["video"],
        True,
        [0.1, 0.1],
    )
    assert "has a goal, but no object" in after["ending"]["summary"] and not after["ending"]["resumable"]
    user.do("undo")
    assert all(user.sees()[key] == before[key] for key in ("video", "objects", "undo", "outdated"))


def test_a_brushed_mask_is_the_one_that_flows(user):
    user.do("brush", kind="include", points=[(0.6, 0.3), (0.6, 0.6)], radius=0.1)
    brushed = user.sees()["objects"][0]["outline"]
    user.do("arrow", arrow={"points": [(0.6, 0.5), (0.6, 0.2)], "motion": "flow"})
    assert [user.sees()["objects"][0][key] for key in ("outline", "held")] == [
        brushed,
        {"motion": "flow", "pivot": None},
    ]


def test_the_users_empty_scene_follows_a_new_size(photo, tmp_path):
    (scene := backdrop())[disc((40, 40), 6)] = (0, 90, 200)
    (empty := tmp_path / "empty.png").write_bytes(encode(scene))
    made = run(image=photo, background=empty, arrows=["40,40,150,80"], model="autopilot", out=tmp_path / "run", **SMALL)
    with using(run=made.run) as user:
        user.do("frame", size=(288, 192))
        assert user.last_frame().shape[:2] == (192, 288)
        assert user.last_frame()[60, 60] == pytest.approx((0, 90, 200), abs=25)


def test_marks_belong_to_the_whole_photo_and_come_back_with_the_frame():
    def marks():
        return [(one["name"], one["outline"], one["role"]) for one in user.sees()["objects"]]

    with using(ball_at((40, 40), (170, 90))) as user:
        user.drag(70, 40)
        user.do("select", point=(170 / 192, 90 / 128))
        user.do("role", name="object2", role="fixed")
        before = marks()
        user.do("frame", size=(96, 170))
        assert (len(marks()), user.sees()["outside"]) == (1, ["object2"])
        assert user.do("brush", kind="include", points=[(0.5, 0.9)], radius=0.05).json()["name"] == "object3"
        user.do("forget", name="object3")
        user.do("frame", size=(192, 128))
        assert marks() == before

        # Through the rear of the ball, on which a tail is then painted.
        user.do("frame", crop=(1 / 6, 0, 1, 5 / 6))
        user.do("brush", name="object1", kind="include", points=[(0.05, 0.4), (0.05, 0.7)], radius=0.03)
        user.do("frame", size=(256, 128))
        user.do("frame", size=(192, 128))
        assert marks()[1] == before[1]
        moved = user.last_frame("mask.mp4")[..., 0] > 127
        assert moved[disc((70, 40), 12)].all() and moved[70, 70]


def test_a_new_length_stretches_the_motion_and_outlasts_a_new_size(user):
    def arrival():
        return user.sees()["objects"][0]["moves"][1]

    user.do("arrow", arrow={"points": [TAIL, (0.7, 0.3)], "at": [0.25, 0.5]})
    user.do("options", seconds=3, fps=4)
    assert user.sees()["objects"][0]["times"] == [0.75, 1.5] and arrival() == 1.5
    user.do("frame", size=(288, 192))
    assert arrival() == 1.5
    for _ in range(2):
        user.do("undo")
    assert arrival() == 0.5


@pytest.mark.parametrize("motion", MOTIONS)
def test_every_key_that_the_page_offers_for_a_motion_is_one_that_it_honours(motion):
    samples = {"at": [0, 1], "scale": 2, "turn": 30, "hit": True, "pivot": (0.1, 0.1), "goal": (0.9, 0.9)}
    samples |= {"colour": (1, 2, 3), "count": 5}
    points = [TAIL, TAIL if motion == "hold" else (0.5, 0.5)]
    for key in keys_of(motion):
        arrow = Arrow(points=points, motion=motion, **{key: samples[key]})
        asked = motion_of(MotionRequest(object="ball", arrow=1), arrow, TAIL, 1.5)
        assert asked != motion_of(MotionRequest(object="ball", arrow=1), Arrow(points=points, motion=motion), TAIL, 1.5)


def test_messages_name_the_pages_controls(user):
    said = [KEPT, f"{SLOW.cause.format('A model')} (Use the `timeout` argument). {SLOW.remedy}"]
    said.append("It is attached at (250, 500) of 1000. To carry it instead, start the arrow with linear:")
    assert not re.search(r"\w=|--|linear:|1000|timeout", " ".join(map(in_page_words, said)), re.IGNORECASE)
    assert "25% across and 50% down" in in_page_words(said[-1])

    user.drag(150, 80)
    open_run(user.worker.folder).save_verdict("draft-1", [Check(name="trace", advice="Give --background.")])
    (finding,) = user.sees()["findings"]
    assert finding["remedy"] == "mask" and "--background" not in str(finding)


def test_the_command_prints_the_address_with_its_token(monkeypatch):
    served = []
    monkeypatch.setattr(Studio, "serve_forever", lambda studio: served.append(studio) or studio.socket.close())
    printed = phyrpr("studio", "--no-browser", "--port", 0).output
    assert f"/?token={served[0].token}" in printed


def test_marks_wait_while_a_command_holds_the_run_and_outlive_the_server(user):
    with locked(user.worker.folder):
        user.client.post(f"{user.path}/arrow", json={"arrow": {"points": [TAIL, (150 / 192, 80 / 128)]}})
        user.do("stop")
    user.studio.runs.workers.clear()
    user.worker = user.studio.runs.worker(user.worker.folder.name)
    assert user.sees()["pending"] == "Draw the arrow on object1"
    user.do("draft")
    assert red_centre(user.last_frame()) == pytest.approx((150, 80), abs=1.5) and not user.sees()["outdated"]
    assert "GPU" in user.do("refine").json()["message"]


@pytest.mark.parametrize("format", [1, 2])
def test_marks_that_an_earlier_release_left_waiting_are_drafted(drafted, format):
    with using(run=drafted) as user:
        ws, arrow = open_run(user.worker.folder), {"points": [TAIL, (0.6, 0.3)], "motion": None}
        marked = {"target": {"name": "object1", "x": 208, "y": 312}, "mask": ws.get("masks-1").files["object1"]}
        sketch = {"keyframe": "keyframe-1", "objects": [marked | {"role": "front"}], "arrows": [arrow], "turn": None}
        saved = sketch | {"options": ws.options.model_dump() | {"view": "top"}, "camera": [], "framed_from": []}
        saved = [sketch | {"turn": 1}, sketch | {"view": "top"}] if format == 1 else saved
        (ws.root / "sketch.json").write_text(json.dumps(saved))
        assert (user.sees()["objects"][0]["role"], user.sees()["options"]["view"]) == ("front", "top")
        user.do("draft")
        assert red_centre(user.last_frame()) == pytest.approx((0.6 * 192, 0.3 * 128), abs=1.5)


def test_a_run_of_format_3_has_its_waiting_arrow_and_what_its_crop_left_out():
    with using(run=unpacked(3, "studio")) as user:
        seen = user.sees()
        assert (seen["pending"], seen["outside"]) == ("Change the path of object1", ["object2"])
        user.do("frame", size=(192, 128))
        assert [(one["name"], one["role"]) for one in user.sees()["objects"]] == [
            ("object1", None),
            ("object2", "fixed"),
        ]
        assert red_centre(user.last_frame()[:, :120]) == pytest.approx((40, 0.7 * 128), abs=1.5)


def test_a_run_made_by_a_command_is_found_by_name_repaired_and_given_another_size(drafted):
    with using(run=drafted) as user:
        assert [len(user.client.get(f"/api/runs?search={word}").json()["runs"]) for word in ("RU", "other")] == [1, 0]
        for name in (open_run(user.worker.folder).need(Draft).tracks, "tracks.csv"):
            (user.worker.folder / name).unlink()
        assert re.fullmatch(r"The run's file tracks-\w+.csv is missing.", user.sees()["damage"])
        user.do("repair")
        assert user.sees()["video"] and not user.sees()["damage"]
        user.do("frame", size=(288, 192))
        assert red_centre(user.last_frame()) == pytest.approx((225, 120), abs=1.5)


def test_marks_that_are_taken_in_while_the_run_is_read_are_shown(user, monkeypatch):
    stale = [user.worker.workspace()]
    user.do("select", point=TAIL)
    monkeypatch.setattr(user.worker, "workspace", lambda now=user.worker.workspace: stale.pop() if stale else now())
    assert [one["name"] for one in user.sees()["objects"]] == ["object1"]


def test_the_command_for_another_machine_works_in_any_copy_of_a_faulty_draft(drafted, tiny_wan, monkeypatch):
    open_run(drafted).save_verdict("draft-1", [Check(name="hole", detail="A hole shows.")])
    with using(run=drafted) as user:
        known = user.client.get(f"{user.path}/refinement").json()
    monkeypatch.chdir(shutil.copytree(known["folder"], "far away/copy"))
    monkeypatch.setenv("PHYRPR_VIDEO_MODEL", str(tiny_wan))
    monkeypatch.setenv("PHYRPR_REVIEW", "0")
    assert phyrpr(*shlex.split(known["command"])[1:]).exit_code in (0, 3)
    assert Path("artifacts/refined-1.json").exists()


@given(st.tuples(*[st.integers(-20, 20)] * 2), st.integers(120, 260), st.sampled_from([(96, 96), (64, 128)]))
def test_a_mask_lands_where_its_place_does_in_any_new_frame(corner, width, size):
    old = Keyframe(state=0, image="", detail="", size=(192, 128), photo=(384, 256), shown=(0, 0, 384, 256))
    change = Reframing(old, (*corner, corner[0] + width, corner[1] + width * size[1] // size[0]), size)
    rows, columns = np.nonzero(change.mask(disc((30, 30), 12)))
    centre = np.multiply(change.place((30 / 192, 30 / 128)), size)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(centre, abs=0.3)


def test_a_bad_action_is_explained_and_changes_nothing(user):
    user.drag(150, 80)
    before = user.sees()
    for action, values, named in [
        ("select", {"point": (0.7, 0.4)}, "only background"),
        ("select", {"point": (2, 0)}, "less than"),
        ("arrow", {"arrow": {"points": [TAIL, TAIL]}}, "where the object should go"),
        ("arrow", {"arrow": {"points": [TAIL, (1, 1)], "motion": "wobble"}}, "bounce"),
        ("arrow", {"arrow": {"points": [TAIL, (1, 1)], "at": [0, 9]}}, "ends at 1 s"),
        ("arrow", {"arrow": {"points": [TAIL, (1, 1)], "motion": "topple", "scale": 2}}, "takes no end size"),
        ("arrow", {"arrow": {"points": [TAIL, (1, 1)], "at": [1, 0]}}, "its times must be"),
        ("arrow", {"arrow": {"points": [TAIL, (1, 1)], "mask": "../other.png"}}, "object's mask"),
        ("correct", {"name": "nobody", "point": TAIL, "kind": "include"}, "Click an object first"),
        ("brush", {"name": "object1", "kind": "exclude", "points": [TAIL], "radius": 0.4}, "nothing of object1"),
        ("options", {"seconds": 500}, "120"),
        ("frame", {"size": (191, 128)}, "even sides"),
        ("frame", {"crop": (0.5, 0.5, 1, 1)}, "leaves out the start"),
        ("camera", {"camera": [{"t": 0, "follow": "nobody"}]}, "no such object"),
        ("bring-back", {"video": "draft-9"}, "no video"),
        ("redo", {}, "nothing to redo"),
        ("say", {"text": "Drop it."}, "GEMINI_API_KEY"),
    ]:
        response = user.do(action, **values)
        assert response.status_code == 400 and named in response.json()["message"], action
    assert user.sees() == before


def test_a_bad_upload_is_explained_and_leaves_no_run(user, monkeypatch):
    monkeypatch.setattr(routes, "UPLOAD_MB", 1)
    cut_short = encode(ball_at((40, 40)))[:500]
    for content, named in [
        (b"", "notes.png is not an image"),
        (cut_short, "cannot be read"),
        (bytes(1_000_001), "limit of 1 MB"),
    ]:
        assert named in user.client.post("/api/photos?name=notes.png", content=content).json()["message"]
    assert list(user.studio.runs.folder.iterdir()) == [user.worker.folder]


def test_only_its_own_page_on_loopback_is_answered(user):
    assert user.studio.socket.getsockname()[0] == "127.0.0.1"
    for headers in [
        {"Host": "example.test"},
        {"Host": "localhost.example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ]:
        assert user.client.get(user.path, headers=headers).status_code == 403
        assert user.client.post(f"{user.path}/options", json={"view": "side"}, headers=headers).status_code == 403
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    front = user.client.get(user.studio.address, headers=tunnel, follow_redirects=True)
    assert front.status_code == 200 and "default-src 'none'" in front.headers["content-security-policy"]
    with pytest.raises(InputError, match="--port"):
        Studio(user.studio.runs, user.studio.socket.getsockname()[1])


def test_only_pictures_and_videos_of_run_folders_are_served(user, tmp_path):
    folder, picture = user.worker.folder, encode(np.zeros((4, 4), np.uint8))
    (folder.parent / "notes").mkdir()
    for outside in (tmp_path, folder.parent / "notes"):
        (outside / "private.png").write_bytes(picture)
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    for name in ("report.html", "page.svg", "page.js", "page.png"):
        (folder / name).write_text("<script>planted()</script>")

    for name in ("link.png", "..%2F..%2Fprivate.png", "report.html", "page.svg", "page.js", "run.json"):
        assert user.client.get(f"{user.path}/files/{name}").status_code in (400, 404)
    for name in ("notes", "%2E%2E"):
        assert user.client.get(f"/api/runs/{name}/files/private.png").status_code == 404
    disguised = user.client.get(f"{user.path}/files/page.png").headers
    assert (disguised["content-type"], disguised["x-content-type-options"]) == ("image/png", "nosniff")
    report = user.client.get(f"{user.path}/report")
    assert "planted" not in report.text and report.headers["content-security-policy"].startswith("sandbox")
    assert [run["name"] for run in user.client.get("/api/runs").json()["runs"]] == [folder.name]


def test_the_ghost_of_a_held_thing_turns_about_its_pivot(user):
    user.do("select", point=TAIL)
    arrow = {"points": [TAIL, (60 / 192, 40 / 128)], "motion": "hinge", "pivot": (40 / 192, 54 / 128)}
    outlines = np.array(user.do("ghost", name="object1", arrow=arrow).json()["objects"]["object1"]["outlines"])
    assert (outlines[-1] - outlines[0]).mean(0)[0] > 5 / 192


def test_the_report_shows_nothing_that_was_cropped_away():
    picture = ball_at((40, 40))
    picture[100:, 160:] = (255, 0, 255)

    def corners_in(page):
        pictures = (open_photo(base64.b64decode(data)) for data in re.findall(r'image/jpeg;base64,([^"]+)', page))
        return [(np.abs(one.astype(int) - (255, 0, 255)).max(axis=2) < 40).sum() > 200 for one in pictures]

    with using(picture) as user:
        user.drag(100, 40)
        assert any(corners_in(user.client.get(f"{user.path}/report").text))
        assert user.do("frame", crop=(0, 0, 0.75, 0.75)).status_code == 200
        for page in (user.client.get(f"{user.path}/report").text, (user.worker.folder / "report.html").read_text()):
            assert corners_in(page) and not any(corners_in(page))


@pytest.mark.parametrize("has_a_draft", [False, True])
def test_a_newer_edit_stops_the_draft_that_it_has_outdated(user, monkeypatch, has_a_draft):
    def watch(event, usual=user.worker._watch):
        if isinstance(event, Progress) and event.what == "fit_primitive" and newer:
            user.client.post(f"{user.path}/arrow", json={"arrow": {"points": [TAIL, newer.pop()]}})
        usual(event)

    if has_a_draft:
        user.drag(150, 80)
    before = user.sees()
    newer = [(120 / 192, 40 / 128)]
    monkeypatch.setattr(user.worker, "_watch", watch)
    user.drag(100, 100)
    assert red_centre(user.last_frame()) == pytest.approx((120, 40), abs=1.5)
    assert len(user.client.get(f"{user.path}/takes").json()) == 1 + has_a_draft
    assert (user.sees()["ending"]["status"], user.sees()["pending"]) == ("draft", None)
    user.do("undo")
    assert all(user.sees()[key] == before[key] for key in ("video", "objects", "undo", "outdated"))


@pytest.mark.parametrize("has_a_draft", [False, True])
def test_asking_again_for_the_draft_that_is_being_made_loses_no_edit(user, monkeypatch, has_a_draft):
    def watch(event, usual=user.worker._watch):
        if isinstance(event, Progress) and event.what == "fit_primitive" and presses:
            user.client.post(f"{user.path}/{presses.pop()}", json={})
        usual(event)

    if has_a_draft:
        user.drag(150, 80)
    presses = ["draft"]
    monkeypatch.setattr(user.worker, "_watch", watch)
    user.drag(100, 100)
    assert [one["arrow"]["points"][-1] for one in user.sees()["objects"]] == [pytest.approx([100 / 192, 100 / 128])]
    assert red_centre(user.last_frame()) == pytest.approx((100, 100), abs=1.5)
