import functools
import gc
import os
import shutil
import ssl
from pathlib import Path

import hypothesis
import pytest
from faithful import following_the_draft
from gemini import KEY, Gemini
from memo import memoised
from pictures import ball_at

from phyrpr.tools.vision.images import encode
from phyrpr.tools.vision.matting import extraction
from phyrpr.tools.vision.segmentation.segmenters import Segmenter
from phyrpr.tools.vision.tracking import sam_tracker

OUTSIDE_SETTINGS = ("PHYRPR_", "GOOGLE_", "GEMINI_", "LANGSMITH_", "LANGCHAIN_", "OPENAI_", "OLLAMA_")
CACHE = Path(os.environ.get("PHYRPR_CACHE_DIR") or Path(__file__).parent.parent / ".pytest_cache")
os.environ.update(PHYRPR_CACHE_DIR=str(CACHE), PHYRPR_CACHE_MB=os.environ.get("PHYRPR_CACHE_MB", "2000"))
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Each Gemini client would read the system's certificates three times.
ssl.create_default_context = functools.cache(ssl.create_default_context)
gc.set_threshold(50_000)
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("seeded")


def pytest_collection_finish():
    """The imported libraries live on, and each full garbage collection would go through them for half a second."""
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the user's keys, settings or `.env`, and none can reach Google."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(OUTSIDE_SETTINGS)}
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(environment, GOOGLE_GEMINI_BASE_URL="http://127.0.0.1:9", CUDA_VISIBLE_DEVICES="")
    os.environ.update({name: value for name, value in before.items() if name.startswith("PHYRPR_CACHE_")})
    monkeypatch.chdir(tmp_path)
    yield
    monkeypatch.undo()
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(autouse=True)
def shared_results(request, monkeypatch):
    """Inpainting and SAM run once for equal inputs, except in the tests of vision."""

    def prompt(segmenter, features, *rest):
        return segmenter.fingerprint, features[-1][0, :8].tobytes(), rest

    def clip(*given):
        return given, sam_tracker.CPU_SIDE

    if request.path.parent.name != "vision":
        monkeypatch.setattr(extraction, "inpaint", memoised(extraction.inpaint))
        monkeypatch.setattr(Segmenter, "decode", memoised(Segmenter.decode, prompt))
        monkeypatch.setattr(sam_tracker, "follow_masks", memoised(sam_tracker.follow_masks, clip))


@pytest.fixture
def gemini(monkeypatch):
    with Gemini() as server:
        monkeypatch.setenv("GEMINI_API_KEY", KEY)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        # Otherwise every draft would go on to Omni. The tests of that take this away.
        monkeypatch.setenv("PHYRPR_REFINE", "local")
        yield server
        server.shutdown()
    assert server.refusals == []


@pytest.fixture(scope="session")
def tiny_wan(tmp_path_factory):
    from tiny_models import wan_a14b

    folder = tmp_path_factory.mktemp("wan")
    wan_a14b().save_pretrained(folder)
    return folder


@pytest.fixture
def faithful(request):
    """Whether the tiny model's refinements follow the draft. A test that wants their noise sets this to False."""
    return "tiny_wan" in request.fixturenames


@pytest.fixture(autouse=True)
def tiny_results(faithful, monkeypatch):
    if faithful:
        from phyrpr.tools.refiners import injection as local

        monkeypatch.setattr(local, "run_job", following_the_draft(local.run_job))


@pytest.fixture
def photo(tmp_path):
    """A ball at (40, 40). Tests that share a picture share SAM's encoding of it."""
    path = tmp_path / "ball.png"
    path.write_bytes(encode(ball_at((40, 40))))
    return path


@pytest.fixture(scope="session")
def drafts():
    """By the settings that each was made under, since a run records them."""
    return {}


@pytest.fixture
def drafted(photo, tmp_path, tmp_path_factory, drafts):
    """A run folder in which the ball goes from (40, 40) to (150, 80) within a second."""
    from phyrpr.agent import run

    settings = frozenset(pair for pair in os.environ.items() if pair[0].startswith(("PHYRPR_", "GEMINI_")))
    if settings not in drafts:
        asked = {"arrows": ["40,40,150,80"], "size": "192x128", "seconds": 1, "model": "autopilot"}
        drafts[settings] = run(image=photo, **asked, out=tmp_path_factory.mktemp("drafted")).run
    return shutil.copytree(drafts[settings], tmp_path / "run")
