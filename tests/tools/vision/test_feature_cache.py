import pytest

from phyrpr.tools.vision.segmentation.feature_cache import cached_features


@pytest.fixture
def look(tmp_path, monkeypatch):
    """Gives whether a key had to be encoded. Each takes 0.2 MB, and there is room for two."""
    import torch

    monkeypatch.setenv("PHYRPR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PHYRPR_CACHE_MB", "0.5")
    level = torch.linspace(0, 1, 100_000)

    def encoded(key):
        calls = []
        (found,) = cached_features(key, lambda: calls.append(key) or [level], "cpu")
        assert torch.equal(found, level.half().float())
        return bool(calls)

    return encoded


def test_a_picture_is_encoded_once_and_only_so_many_are_kept(look, tmp_path):
    assert [look(key) for key in "aab"] == [True, False, True]
    look("c")
    assert len(list((tmp_path / "cache/features").iterdir())) == 2
    assert (tmp_path / "cache/features").stat().st_mode & 0o077 == 0


def test_a_damaged_file_is_made_again(look, tmp_path):
    look("a")
    (file,) = (tmp_path / "cache/features").iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert [look("a"), look("a")] == [True, False]


def test_a_cache_that_cannot_be_written_only_costs_time(look, tmp_path):
    (tmp_path / "cache").write_text("a file in its place")
    assert [look("a"), look("a")] == [True, True]
