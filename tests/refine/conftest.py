import pytest
import torch

from phyrpr_refine import hardware, loading


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Describes a machine's GPU, RAM and disk. The CPU stands in for the GPU."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(loading, "GPU", torch.device("cpu"))
    monkeypatch.setattr(loading, "_loaded", [])
    monkeypatch.setattr(loading, "find_spec", lambda name: None)
    monkeypatch.setattr(loading, "_free_memory", lambda: None)
    return lambda *sizes: monkeypatch.setattr(hardware, "this_machine", lambda: hardware.Machine(*sizes))
