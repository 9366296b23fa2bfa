import numpy as np
import pytest

from phyrpr.tools.errors import SetupError
from phyrpr.tools.vision.segmentation.networks import cache_bytes, cached_features


@pytest.fixture
def look(tmp_path, monkeypatch):
    """Gives whether a key had to be encoded. Each takes 0.2 MB, and there is room for two."""
    monkeypatch.setenv("PHYRPR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PHYRPR_CACHE_MB", "0.5")
    level = np.linspace(0, 1, 100_000)

    def encoded(key):
        calls = []
        (found,) = cached_features(key, lambda: calls.append(key) or [level])
        assert found.dtype == np.float32 and np.array_equal(found, level.astype(np.float16))
        return bool(calls)

    return encoded


def test_a_picture_is_encoded_once_and_only_so_many_are_kept(look, tmp_path):
    assert [look(key) for key in "aab"] == [True, False, True]
    look("c")
    assert len(list((tmp_path / "cache/features").glob("*.safetensors"))) == 2
    assert (tmp_path / "cache/features").stat().st_mode & 0o077 == 0


def test_a_damaged_file_is_made_again(look, tmp_path):
    look("a")
    (file,) = (tmp_path / "cache/features").glob("*.safetensors")
    file.write_bytes(file.read_bytes()[:100])
    assert [look("a"), look("a")] == [True, False]


def test_a_cache_that_cannot_be_written_only_costs_time(look, tmp_path):
    (tmp_path / "cache").write_text("a file in its place")
    assert [look("a"), look("a")] == [True, True]


def test_a_zeroed_file_is_made_again(look, tmp_path):
    look("a")
    (file,) = (tmp_path / "cache/features").glob("*.safetensors")
    file.write_bytes(file.read_bytes()[:-5000] + bytes(5000))
    assert [look("a"), look("a")] == [True, False]


def test_other_files_in_the_folder_stay_and_what_a_kill_left_goes(look, tmp_path):
    (folder := tmp_path / "cache/features").mkdir(parents=True)
    theirs = {"note.txt": b"mine", "model.safetensors": bytes(10**6)}
    for name, content in (theirs | {".phyrpr.part": b"cut short"}).items():
        (folder / name).write_bytes(content)
    assert [look(key) for key in "abcc"] == [True, True, True, False]
    assert all((folder / name).read_bytes() == content for name, content in theirs.items())
    assert not list(folder.glob(".*.part"))


@pytest.mark.parametrize(("typed", "size"), [("1GB", 1e9), ("300", 3e8), (" 0.5 gb", 5e8), ("2MiB", 2**21)])
def test_its_size_may_have_a_unit(monkeypatch, typed, size):
    monkeypatch.setenv("PHYRPR_CACHE_MB", typed)
    assert cache_bytes() == size


def test_a_size_that_cannot_be_read_is_named(monkeypatch):
    monkeypatch.setenv("PHYRPR_CACHE_MB", "plenty")
    with pytest.raises(SetupError, match="PHYRPR_CACHE_MB is 'plenty'"):
        cache_bytes()
