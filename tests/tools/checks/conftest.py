from functools import cache

import pytest

from phyrpr.tools.vision.tracking import sam_tracker

load_once = cache(sam_tracker._model)


@pytest.fixture(autouse=True)
def small_sam(monkeypatch):
    """The real weights, loaded once, at a size that is still larger than these tests' frames."""
    monkeypatch.setattr(sam_tracker, "CPU_SIDE", 256)
    monkeypatch.setattr(sam_tracker, "_model", load_once)
