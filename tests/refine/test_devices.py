"""Every model in every layout on a pretend CUDA device, which computes on the CPU and minds where tensors are."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import tiny_models
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from phyrpr_refine import METHODS, PRESETS, Sampling, loader, sampler
from phyrpr_refine.hardware import OFFLOADS, Placement
from phyrpr_refine.selection import Choice

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
VIDEO = np.random.default_rng(0).integers(0, 256, (9, 32, 32, 3), np.uint8)


class WrongDeviceError(Exception):
    pass


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def put(tensor, gpu):
    tensor.untyped_storage().on_gpu = gpu
    return tensor


def tensors_in(*values):
    return [one for one in tree_leaves(values) if isinstance(one, torch.Tensor)]


class Moves(TorchFunctionMode):
    """Marks the storage of what is sent to the GPU or made there."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function == torch.Tensor.device.__get__:
            return CUDA if on_gpu(args[0]) else CPU
        if function is torch.Tensor.numpy and on_gpu(args[0]):
            raise WrongDeviceError("numpy of a tensor on the GPU")
        if function is torch.Tensor.cpu:
            return self.moved(args[0], False)
        if function is torch.Tensor.to:
            return self.to(*args, **kwargs)
        if kwargs.get("device") is None or function is torch._C._nn._parse_to:
            return function(*args, **kwargs)
        return self.moved(function(*args, **kwargs | {"device": CPU}), torch.device(kwargs["device"]).type == "cuda")

    def to(self, tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], torch.Tensor):
            return self.moved(tensor.to(args[0].dtype, copy=copy), on_gpu(args[0]))
        device, dtype, _, _ = torch._C._nn._parse_to(*args, **kwargs)
        return self.moved(tensor.to(dtype=dtype, copy=copy), device.type == "cuda" if device else on_gpu(tensor))

    def moved(self, tensor, gpu):
        return tensor if on_gpu(tensor) == gpu else put(tensor.clone(), gpu)


class Meetings(TorchDispatchMode):
    """As on CUDA, only a scalar, an index or the source of a copy may be on the CPU beside a tensor on the GPU."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        given = tensors_in(args[:1] if name in ("copy_", "index", "index_put_") else [args, kwargs])
        gpu = any(map(on_gpu, given))
        if gpu and any(one.ndim and not on_gpu(one) for one in given):
            raise WrongDeviceError(name)
        result = function(*args, **kwargs or {})
        for tensor in tensors_in(result) if gpu else []:
            put(tensor, True)
        return result


@pytest.fixture
def refined(machine, monkeypatch):
    offload = loader.apply_group_offloading
    monkeypatch.setattr(loader, "GPU", CUDA)
    # CUDA's streams cannot be pretended.
    monkeypatch.setattr(
        "diffusers.hooks.apply_group_offloading", lambda *a, **k: offload(*a, **k | {"use_stream": False})
    )

    def run(name, preset, placement, method="phyrpr"):
        preset = replace(PRESETS[preset], sampling=Sampling(2, 1.0))
        choice = Choice(preset, name, (), preset.backbone.transformer, 32 * 32, placement, 0, None)
        pipe = getattr(tiny_models, name)()
        video = VIDEO[: preset.backbone.stride + 1]
        with ExitStack() as stack:
            for mode in [Moves(), Meetings()] if placement else []:
                stack.enter_context(mode)
            model = loader.prepared(pipe, choice, loader.NATIVE)
            frames = model.refine(choice, video, video[..., 0], "a", method=METHODS[method], note=print)
            assert pipe._execution_device == (CUDA if placement else CPU)
        return frames

    return run


@pytest.mark.parametrize(
    ("name", "preset", "method"),
    [("wan_a14b", "fast", "phyrpr"), ("wan_5b", "small", "ttm"), ("ltx", "ltx", "phyrpr"), ("ltx2", "ltx2", "phyrpr")],
)
def test_every_layout_gives_the_video_of_the_cpu(refined, name, preset, method):
    expected = refined(name, preset, None, method)
    for offload in OFFLOADS:
        assert np.abs(refined(name, preset, Placement(offload), method).astype(int) - expected).max() <= 1


def test_a_draft_that_is_left_on_the_cpu_is_caught(refined, monkeypatch):
    monkeypatch.setattr(sampler, "encode", lambda adapter, video: adapter.pipe.vae.encode(torch.zeros(1, 3, 9, 32, 32)))
    with pytest.raises(WrongDeviceError):
        refined("wan_a14b", "fast", Placement("none"))
