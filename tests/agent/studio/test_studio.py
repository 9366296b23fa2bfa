"""The studio's routes, over real HTTP."""

from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from pictures import ball_at, disc, red_centre
from studios import serving

from phyrpr.agent.record.run_folder import locked, open_run
from phyrpr.agent.studio import routes
from phyrpr.agent.studio.server import Studio
from phyrpr.tools.errors import InputError
from phyrpr.tools.render.video import read_video
from phyrpr.tools.vision.images import encode
from phyrpr.tools.workspace.artifacts import Storyboard

TAIL = (40 / 192, 40 / 128)


class User:
    """Has uploaded a picture. Each action waits for the job that it starts."""

    def __init__(self, studio, client, picture):
        self.studio, self.client = studio, client
        self.worker = studio.runs.worker(client.post("/api/photos", content=encode(picture)).json()["name"])
        self.path = f"/api/runs/{self.worker.folder.name}"

    def do(self, action, **values):
        response = self.client.post(f"{self.path}/{action}", json=values)
        if self.worker.thread:
            self.worker.thread.join()
        return response

    def drag(self, x, y):
        return self.do("arrows", arrows=[{"points": [TAIL, (x / 192, y / 128)]}])

    def sees(self):
        return self.client.get(self.path).json()

    def last_frame(self, name="video.mp4"):
        return list(read_video(self.worker.folder / name))[-1][1]


@contextmanager
def using(picture):
    with serving() as studio, httpx.Client(base_url=studio.url, trust_env=False, timeout=300) as client:
        yield User(studio, client, picture)


@pytest.fixture
def user():
    with using(ball_at((40, 40))) as user:
        yield user


def test_the_corrected_mask_is_the_one_that_moves():
    with using(ball_at((40, 40), (40, 76))) as user:
        user.do("select", point=TAIL)
        user.do("correct", name="object1", point=(40 / 192, 76 / 128), kind="include")
        user.drag(140, 40)
        moved = user.last_frame("mask.mp4")[..., 0] > 127
        assert moved[disc((140, 40), 11)].all() and moved[disc((140, 76), 11)].all()
        assert user.sees()["turns"][-1]["status"] == "draft"

        user.do("correct", name="object1", point=(40 / 192, 76 / 128), kind="exclude")
        assert red_centre(user.last_frame()[:, :96]) == pytest.approx((40, 76), abs=1.5)
        assert red_centre(user.last_frame()[:, 96:]) == pytest.approx((140 - 96, 40), abs=1.5)


def test_undo_steps_back_through_views_arrows_and_clicks(user):
    user.do("select", point=TAIL)
    user.drag(150, 80)
    user.drag(120, 40)
    user.do("view", view="side")
    assert open_run(user.worker.folder).current(Storyboard).view == "side"

    user.do("undo")
    assert user.sees()["sketch"]["view"] == "top"
    assert red_centre(user.last_frame()) == pytest.approx((120, 40), abs=1.5)
    user.do("undo")
    assert red_centre(user.last_frame()) == pytest.approx((150, 80), abs=1.5)
    user.do("undo")
    assert (user.sees()["video"], user.sees()["sketch"]["arrows"], len(user.sees()["sketch"]["objects"])) == (
        None,
        [],
        1,
    )
    user.do("undo")
    assert (user.sees()["sketch"]["objects"], user.sees()["can_undo"]) == ([], False)


def test_marks_wait_while_a_command_holds_the_run_and_outlive_the_server(user):
    with locked(user.worker.folder):
        user.drag(150, 80)
    assert "Another process" in user.worker.status.error
    user.studio.runs.workers.clear()
    user.worker = user.studio.runs.worker(user.worker.folder.name)
    assert user.sees()["outdated"]
    user.do("draft")
    assert red_centre(user.last_frame()) == pytest.approx((150, 80), abs=1.5) and not user.sees()["outdated"]
    assert "GPU" in user.do("refine").json()["message"]


@pytest.mark.parametrize(
    ("action", "values", "named"),
    [
        ("select", {"point": (0.7, 0.4)}, "only background"),
        ("select", {"point": (2, 0)}, "less than"),
        ("arrows", {"arrows": [{"points": [TAIL, TAIL]}]}, "where the object should go"),
        ("arrows", {"arrows": [{"points": [TAIL, (1, 1)], "motion": "wobble"}]}, "bounce"),
        ("correct", {"name": "nobody", "point": TAIL, "kind": "include"}, "Click an object first"),
        ("say", {"text": "Drop it."}, "GEMINI_API_KEY"),
        ("refine", {}, "no draft"),
    ],
)
def test_a_bad_action_is_explained_and_changes_nothing(user, action, values, named):
    before, response = user.sees(), user.do(action, **values)
    assert response.status_code == 400 and named in response.json()["message"]
    assert user.sees() == before


def test_a_bad_upload_is_explained_and_leaves_no_run(user, monkeypatch):
    monkeypatch.setattr(routes, "UPLOAD_MB", 1)
    cut_short = encode(ball_at((40, 40)))[:500]
    for content, named in [(b"", "not an image"), (cut_short, "cannot be read"), (bytes(1_000_001), "limit of 1 MB")]:
        assert named in user.client.post("/api/photos", content=content).json()["message"]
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
        assert user.client.post(f"{user.path}/view", json={"view": "side"}, headers=headers).status_code == 403
    front = user.client.get("/", headers={"Host": "localhost:9000", "Origin": "http://localhost:9000"})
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
    for run in ("notes", "%2E%2E"):
        assert user.client.get(f"/api/runs/{run}/files/private.png").status_code == 404
    disguised = user.client.get(f"{user.path}/files/page.png").headers
    assert (disguised["content-type"], disguised["x-content-type-options"]) == ("image/png", "nosniff")
    report = user.client.get(f"{user.path}/report")
    assert "planted" not in report.text and report.headers["content-security-policy"].startswith("sandbox")
    assert [run["name"] for run in user.client.get("/api/runs").json()["runs"]] == [folder.name]
