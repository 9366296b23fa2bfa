"""Models still run where the GPU or the export does not."""

import os

import numpy as np
import pytest
import torch

from phyrpr.tools.vision.segmentation import networks


def fails(*given, **named):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device")


@pytest.mark.parametrize(("free", "works", "chosen"), [(8e9, True, "cuda"), (8e9, False, "cpu"), (3e8, True, "cpu")])
def test_a_gpu_that_is_too_old_or_full_is_not_used(monkeypatch, free, works, chosen):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free, 8e9))
    monkeypatch.setattr(torch, "ones", (lambda size, device: np.ones(size)) if works else fails)
    assert networks.device.__wrapped__() == chosen


@pytest.fixture
def is_built(tmp_path, monkeypatch):
    """Opens and runs a small network, and gives whether that took its torch model."""
    monkeypatch.setenv("PHYRPR_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).touch()
    layer = torch.nn.Linear(300, 300).requires_grad_(False)
    examples = {"look": {"rows": np.zeros((2, 300), np.float32)}}
    model = networks.Model(layer, {"look": lambda rows: [layer(rows)]}, {"side": 7}, examples, {"rows": [0]})

    def opened():
        builds = []
        network = networks.Network(str(tmp_path), lambda: builds.append(model) or model)
        (found,) = network.run("look", np.ones((5, 300), np.float32))
        np.testing.assert_allclose(found, layer(torch.ones(5, 300)), atol=1e-5)
        assert network.constants == {"side": 7}
        assert len(builds) <= 1
        return bool(builds)

    return opened


def test_a_model_is_exported_once_for_each_set_of_weights(is_built, tmp_path, capfd, recwarn):
    assert [is_built(), is_built()] == [True, False]
    (tmp_path / "model.safetensors").write_text("other weights")
    assert [is_built(), is_built()] == [True, False]
    assert capfd.readouterr() == ("", "")
    assert [one for one in recwarn if one.category is not ResourceWarning] == []  # Those are of earlier tests.


def test_a_model_that_cannot_be_exported_runs_as_it_is(is_built, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.onnx, "export", fails)
    assert [is_built(), is_built()] == [True, True]
    assert [path.name for path in tmp_path.glob("cache/models/*")] in ([], [".phyrpr.lock"])


def test_a_model_that_cannot_be_kept_runs_as_it_is(is_built, tmp_path):
    (tmp_path / "cache").write_text("a file in its place")
    assert [is_built(), is_built()] == [True, True]


@pytest.mark.parametrize("name", ["look.weights", "look.onnx", "index.json"])
@pytest.mark.parametrize("damage", ["zeroed", "emptied", "deleted"])
def test_a_damaged_graph_is_made_again(is_built, tmp_path, name, damage):
    is_built()
    (file,) = tmp_path.glob(f"cache/models/*/{name}")
    content = file.read_bytes()
    file.unlink()
    if damage != "deleted":
        file.write_bytes(content[:40] + bytes(16) + content[56:] if damage == "zeroed" else b"")
    assert [is_built(), is_built()] == [True, False]


def test_old_graphs_of_the_model_go_and_other_files_stay(is_built, tmp_path):
    is_built()
    (graph,) = tmp_path.glob("cache/models/*-*")
    (old := graph.with_name(f"{graph.name[:16]}-{'0' * 16}-4.pt")).touch()
    (theirs := graph.with_name("mine.onnx")).touch()
    for path in (graph, old, theirs):
        os.utime(path, (0, 0))
    (tmp_path / "model.safetensors").write_text("other weights")
    is_built()
    assert [path.exists() for path in (graph, old, theirs)] == [False, False, True]


def test_the_runtime_is_loaded_with_its_telemetry_off(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    networks._runtime.__wrapped__()
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
