"""A real studio on a free loopback port."""

import threading
from contextlib import contextmanager
from pathlib import Path

from phyrpr.agent.settings import load_settings
from phyrpr.agent.studio.runs import Runs
from phyrpr.agent.studio.server import Studio
from phyrpr.tools.workspace.options import Options


@contextmanager
def serving():
    studio = Studio(Runs(Path("runs").resolve(), load_settings(), Options(size=(192, 128), seconds=1)), port=0)
    (thread := threading.Thread(target=studio.serve_forever, daemon=True)).start()
    try:
        yield studio
    finally:
        studio.should_exit = True
        thread.join()
