"""Loading a model from the hub, and keeping it and its recent answers on disk.

On a CPU a model is exported to ONNX once. Later runs need neither torch nor transformers, whose imports take longer
than encoding an image does.
"""

import hashlib
import json
import logging
import mmap
import os
import platform
import shutil
import threading
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
import psutil
import xxhash
from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import ByteSize, TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from phyrpr_refine.hardware import may_have_gpu

from ...errors import PhyrprError, SetupError

T = TypeVar("T")
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""The mean and the spread of each channel."""
FORMAT = 8
"""Raise it when an exported method changes, so that graphs on disk are made again."""
STALE_SECONDS = 86400
"""Another version's graph is deleted only from this age, so that two installs do not keep evicting each other."""
LEAST_GPU_BYTES = 2e9
USUAL_MB = "256"
HEX = "[0-9a-f]"
"""The cache may hold other people's files, so only names that we give are ever deleted."""
Method = Callable[..., list[np.ndarray]]


@dataclass(frozen=True)
class Model:
    """Functions that use a torch module and return several tensors."""

    module: Any
    methods: dict[str, Callable[..., Any]]
    constants: dict[str, Any]
    """As JSON."""
    examples: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    """Each method's arguments. A model that has none is not exported."""
    varying: dict[str, list[int]] = field(default_factory=dict)
    """By argument, the axes whose lengths may differ from the example's."""

    def run(self, method: str, *given: Any) -> list[np.ndarray]:
        import torch

        place = next(self.module.parameters()).device
        tensors = [torch.tensor(one, device=place) if isinstance(one, np.ndarray) else one for one in given]
        with torch.inference_mode():
            return [one.float().cpu().numpy() for one in self.methods[method](*tensors)]


class Network:
    """A model's methods, as functions of arrays. Each is read from the cache when it is first called.

    `build` is called only if that fails. A model that cannot be exported, or kept, runs in torch.
    """

    def __init__(self, name: str, build: Callable[[], Model], exported: bool = True) -> None:
        self._name = name
        self._build = build
        self._exported = exported
        self._methods: dict[str, Method] = {}
        self._opening = threading.Lock()
        self.constants = self._read(lambda folder: _index(folder)["constants"], lambda model: model.constants)

    def run(self, method: str, *given: Any) -> list[np.ndarray]:
        with self._opening:
            if method not in self._methods:
                self._methods[method] = self._read(partial(_session, method), lambda model: partial(model.run, method))
        return self._methods[method](*given)

    def _read(self, from_disk: Callable[[Path], T], from_torch: Callable[[Model], T]) -> T:
        if not self._exported:
            return from_torch(self._model)
        with suppress(OSError, ValueError, KeyError):
            return from_disk(_graph_folder(self._name))
        model = self._model
        self._exported = False
        if model.examples:
            with suppress(Exception):  # The exporter and the runtime fail in many ways, and that only costs time.
                found = _export(model, _graph_folder(self._name), from_disk)
                self._exported = True
                del self._model
                return found
        return from_torch(model)

    @cached_property
    def _model(self) -> Model:
        return self._build()


@cache
def device() -> str:
    """The GPU if it works and has room. PyTorch calls a card available although it has no kernels for it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "" or not may_have_gpu():
        return "cpu"
    import torch

    with suppress(RuntimeError):
        if torch.cuda.is_available() and torch.cuda.mem_get_info()[0] > LEAST_GPU_BYTES:
            torch.ones(2, device="cuda").sum().item()
            return "cuda"
    return "cpu"


def from_hub(role: str, name: str, build: Callable[..., T]) -> T:
    """What `build` makes, with no network if the model has been downloaded. `role` names it and its setting."""
    try:
        with _quiet():
            try:
                return build(local_files_only=True)
            except OSError:
                return build()
    except Exception as error:  # The hub's client, its transport and safetensors each raise their own.
        if isinstance(error, PhyrprError):
            raise
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
        raise SetupError(
            f"The {role} {name} could not be loaded: {reason}. Check the connection and, for a gated model, "
            f"HF_TOKEN, or set PHYRPR_{role.upper()} to a folder that holds it."
        ) from error


def whole_model(model_class: Any, name: str, **options: Any) -> Any:
    model, report = model_class.from_pretrained(name, output_loading_info=True, dtype="float32", **options)
    if report["missing_keys"]:
        raise SetupError(f"The model {name} lacks weights, such as {min(report['missing_keys'])}.")
    return model.eval().requires_grad_(False)


def low_precision() -> Any:
    """bfloat16 is nearly three times as fast where the processor has it, and far slower where it has not."""
    import torch

    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported(), cache_enabled=False)


def pixels_of(image: np.ndarray, mean: tuple[float, ...], spread: tuple[float, ...]) -> np.ndarray:
    """Shaped (1, channels, rows, columns)."""
    planes = np.ascontiguousarray(image.transpose(2, 0, 1), np.float32)[None] / 255
    return (planes - np.array(mean, np.float32)[:, None, None]) / np.array(spread, np.float32)[:, None, None]


def cache_folder(name: str) -> Path:
    return Path(os.path.expanduser(os.environ.get("PHYRPR_CACHE_DIR") or user_cache_path("phyrpr")), name)  # noqa: PTH111


def cache_bytes() -> int:
    """A plain number is megabytes."""
    typed = os.environ.get("PHYRPR_CACHE_MB", "").strip() or USUAL_MB
    try:
        return TypeAdapter(ByteSize).validate_strings(f"{typed}MB" if typed[-1].isdigit() else typed)
    except ValueError:
        raise SetupError(f"PHYRPR_CACHE_MB is {typed!r}. Give a size such as 256 or 1GB.") from None


def cached_features(key: str, encode: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
    """In half precision whether or not they were found, so that both runs give the same masks."""
    room = cache_bytes()
    file = cache_folder("features") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.safetensors"
    with suppress(OSError, SafetensorError), safe_open(file, "np") as saved:
        levels = [saved.get_tensor(str(number)) for number in range(len(saved.keys()))]
        if saved.metadata() == _checksum(levels):
            file.touch()
            return [level.astype(np.float32) for level in levels]
    levels = [np.ascontiguousarray(level, np.float16) for level in encode()]
    # A cache that cannot be written only costs time.
    with suppress(OSError), _scratch_in(file.parent) as scratch:
        scratch.write_bytes(save({str(number): level for number, level in enumerate(levels)}, _checksum(levels)))
        scratch.replace(file)
        for kept in sorted(file.parent.glob(f"{HEX * 32}.safetensors"), key=lambda one: -one.stat().st_mtime):
            room -= kept.stat().st_size
            if room < 0:
                kept.unlink()
    return [level.astype(np.float32) for level in levels]


def _checksum(levels: list[np.ndarray]) -> dict[str, str]:
    return {"crc32": str([zlib.crc32(level.data) for level in levels])}


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """One writer at a time, under one name, so that what a killed one left is removed."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(folder / ".phyrpr.lock"):
        _remove(scratch := folder / ".phyrpr.part")
        try:
            yield scratch
        finally:
            _remove(scratch)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)


def _graph_folder(name: str) -> Path:
    """It tells apart two sets of weights under one name, without reading them."""
    from huggingface_hub import try_to_load_from_cache

    config = Path(name, "config.json") if Path(name).is_dir() else try_to_load_from_cache(name, "config.json")
    files = sorted(Path(config).parent.glob("*.safetensors")) if isinstance(config, str | Path) else []
    if not files:
        raise FileNotFoundError(name)
    weights = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    made_by = weights, _runtime().__version__, platform.machine(), cv2.getCPUFeaturesLine()
    model, making = (hashlib.sha256(repr(part).encode()).hexdigest()[:16] for part in (name, made_by))
    return cache_folder("models") / f"{model}-{making}-{FORMAT}"


def _export(model: Model, folder: Path, read: Callable[[Path], T]) -> T:
    """What `read` finds in the folder, once that holds the model."""
    with _scratch_in(folder.parent) as scratch:
        # Another process may have exported it while this one waited.
        with suppress(OSError, ValueError, KeyError):
            return read(folder)
        scratch.mkdir()
        for method in model.examples:
            _write_graph(model, method, scratch)
        digests = {method: _digests(method, scratch) for method in model.examples}
        (scratch / "index.json").write_text(json.dumps({"constants": model.constants, "digests": digests}), "utf-8")
        _remove(folder)
        scratch.replace(folder)
        for old in folder.parent.glob(f"{folder.name[:16]}-{HEX * 16}*"):
            if time.time() - old.stat().st_mtime > STALE_SECONDS:
                _remove(old)
        return read(folder)


def _write_graph(model: Model, method: str, folder: Path) -> None:
    """Optimised for this processor, with its weights in a file that is mapped into memory, so that it opens at once."""
    import torch

    holder = type("Holder", (torch.nn.Module,), {"forward": lambda _, *given: tuple(model.methods[method](*given))})()
    holder.module = model.module
    example = model.examples[method]
    varying = {name: {axis: f"{name}{axis}" for axis in model.varying.get(name, [])} for name in example}
    # Not with `catch_warnings`, which would drop the filters that imports on another thread add meanwhile.
    warnings.filterwarnings("ignore", category=torch.jit.TracerWarning)
    warnings.filterwarnings("ignore", module=r"torch\.(onnx|jit)")
    warnings.filterwarnings("ignore", ".*(TorchScript|ONNX)", DeprecationWarning)
    with _quiet(), torch.no_grad():
        tensors = tuple(map(torch.tensor, example.values()))
        plain = folder / "plain.onnx"
        torch.onnx.export(holder.eval(), tensors, plain, input_names=list(example), dynamic_axes=varying, dynamo=False)
    runtime = _runtime()
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.optimized_model_filepath = str(folder / f"{method}.onnx")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", f"{method}.weights")
    runtime.InferenceSession(plain, options, ["CPUExecutionProvider"])
    plain.unlink()


def _index(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "index.json").read_bytes())


def _session(method: str, folder: Path) -> Method:
    if _index(folder)["digests"][method] != _digests(method, folder):
        raise ValueError(f"{folder} is damaged.")
    options = _runtime().SessionOptions()
    options.graph_optimization_level = _runtime().GraphOptimizationLevel.ORT_DISABLE_ALL
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else _cores()
    # Idle threads would spin on the cores that the other models and the imports need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = _runtime().InferenceSession(folder / f"{method}.onnx", options, ["CPUExecutionProvider"])
    names = [one.name for one in session.get_inputs()]
    return lambda *given: session.run(None, dict(zip(names, given, strict=True)))


def _digests(method: str, folder: Path) -> list[str]:
    digests = []
    for file in sorted(folder.glob(f"{method}.*")):
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            digests.append(xxhash.xxh3_64_hexdigest(content))
    return digests


def _cores() -> int:
    """The physical cores that this process may use. The runtime's own count ignores its affinity."""
    cores = psutil.cpu_count(logical=False) or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


@cache
def _runtime() -> Any:
    # It reports to Microsoft unless this is set before it is loaded.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    return onnxruntime


@contextmanager
def _quiet() -> Iterator[None]:
    """Without the libraries' progress bars, retry notices and remarks on unused weights."""
    from transformers.utils import logging as bars

    had_bars = bars.is_progress_bar_enabled()
    bars.disable_progress_bar()
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
        if had_bars:
            bars.enable_progress_bar()
