"""A real studio on a free loopback port."""

import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx

from phyrpr.agent.settings import load_settings
from phyrpr.agent.studio.runs import Runs
from phyrpr.agent.studio.server import Studio
from phyrpr.tools.render.video import read_video
from phyrpr.tools.vision.images import encode
from phyrpr.tools.workspace.options import Options

TAIL = (40 / 192, 40 / 128)
SMALL = Options(size=(192, 128), seconds=1)


@contextmanager
def serving(options=SMALL, port=0, **settings):
    studio = Studio(Runs(Path("runs").resolve(), load_settings(**settings), options), port)
    (thread := threading.Thread(target=studio.serve_forever, daemon=True)).start()
    try:
        yield studio
    finally:
        studio.should_exit = True
        thread.join()


class User:
    """Has a run open. Each action waits for the job that it starts."""

    def __init__(self, studio, client, name):
        self.studio, self.client, self.worker, self.path = studio, client, studio.runs.worker(name), f"/api/runs/{name}"

    def do(self, action, **values):
        response = self.client.post(f"{self.path}/{action}", json=values)
        if self.worker.thread:
            self.worker.thread.join()
        return response

    def drag(self, x, y):
        return self.do("arrow", arrow={"points": [TAIL, (x / 192, y / 128)]})

    def sees(self):
        return self.client.get(self.path).json()

    def last_frame(self, name="video.mp4"):
        return list(read_video(self.worker.folder / name))[-1][1]


@contextmanager
def using(picture=None, run=None):
    with serving() as studio, httpx.Client(base_url=studio.url, trust_env=False, timeout=300) as client:
        client.get(studio.address)
        if run:
            shutil.copytree(run, studio.runs.folder / run.name)
        name = run.name if run else client.post("/api/photos", content=encode(picture)).json()["name"]
        yield User(studio, client, name)
