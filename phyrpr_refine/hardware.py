"""What a machine has, in memory and in model files, and how a model's weights are laid out on it."""

import ctypes
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from .base import RefineError, first_line

OFFLOADS = ("none", "models", "blocks")
"""All on the GPU; one model on it at a time; one block at a time. Each needs less of it than the last."""
STREAMED_GB = 3
"""The weights that stay on the GPU while blocks are streamed through it."""
USABLE = 0.92
"""The share of a GPU's memory that the driver and fragmentation leave."""
OVERHEAD = 1.2
"""What the allocator and cuDNN are allowed on top of the live tensors."""
SPARE_RAM_GB = 4
LEAST_FREE_GB = 2
NO_GPU = "no CUDA GPU was found, and the video model needs one with 9 GB or more."
FORMER_NAMES = {"Comfy-Org/Wan-2.2": "Comfy-Org/Wan_2.2_ComfyUI_Repackaged"}
"""The hub's cache goes by name, so what was downloaded before a repository was renamed is looked for there too."""


@dataclass(frozen=True)
class Machine:
    gpu_gb: float
    """Less what other programs hold. 0 without a CUDA GPU that works and has room."""
    ram_gb: float
    disk_gb: float
    """Free where downloads go."""
    why_no_gpu: str = NO_GPU
    busy_gb: float = 0.0
    """What was taken off `gpu_gb` for other programs."""


@dataclass(frozen=True)
class Needs:
    expert_gb: float
    """One transformer, in bf16 or as it was quantised."""
    experts: int
    others_gb: float
    """The text encoder and the VAE."""
    work_gb: float
    vae_gb: float
    """The peaks of live tensors while sampling, and in the VAE when it is not tiled."""
    quantised: bool = False


@dataclass(frozen=True)
class Placement:
    offload: str = "none"
    fp8: bool = False
    """Whether the transformers' weights are stored in 8 bits. They still compute in 16."""
    tiled: bool = False
    """Whether the VAE works in tiles."""

    def gpu_gb(self, needs: Needs) -> float:
        expert = self._expert_gb(needs)
        work = OVERHEAD * needs.work_gb
        vae = 0 if self.tiled else OVERHEAD * needs.vae_gb
        peak = {
            "none": needs.experts * expert + needs.others_gb + max(work, vae),
            "models": max(expert + work, needs.others_gb, STREAMED_GB + vae),
            "blocks": STREAMED_GB + max(work, vae),
        }
        return peak[self.offload] / USABLE

    def ram_gb(self, needs: Needs) -> float:
        """Each expert is read whole before it is cast, and the others come last."""
        expert = self._expert_gb(needs)
        return SPARE_RAM_GB + (needs.experts - 1) * expert + max(needs.expert_gb, expert + needs.others_gb)

    def _expert_gb(self, needs: Needs) -> float:
        return needs.expert_gb / (2 if self.fp8 and not needs.quantised else 1)


PLACEMENTS = [
    Placement("none"),
    Placement("models"),
    Placement("models", tiled=True),
    Placement("none", fp8=True),
    Placement("models", fp8=True),
    Placement("models", fp8=True, tiled=True),
    Placement("blocks", tiled=True),
    Placement("blocks", fp8=True, tiled=True),
]
"""From the best to the most frugal."""


def placement_for(needs: Needs, machine: Machine) -> Placement | None:
    fitting = (p for p in PLACEMENTS if p.gpu_gb(needs) <= machine.gpu_gb and p.ram_gb(needs) <= machine.ram_gb)
    return next(fitting, None)


def may_have_gpu() -> bool:
    """Whether torch is worth asking. Its import takes seconds, so NVIDIA's or AMD's driver is looked for first."""
    for library in ("libcuda.so.1", "nvcuda.dll"):
        with suppress(OSError):
            return bool(ctypes.CDLL(library))
    return bool(sys.modules.get("torch") or shutil.which("nvidia-smi") or Path("/dev/kfd").exists())


def this_machine() -> Machine:
    import psutil

    disk = shutil.disk_usage(next(folder for folder in (hub_cache(), *hub_cache().parents) if folder.exists()))
    ram = min(psutil.virtual_memory().total, container_limit())
    machine = Machine(0, ram / 1e9, disk.free / 1e9)
    if not may_have_gpu():
        return machine
    import torch

    if not torch.cuda.is_available():
        return replace(machine, why_no_gpu=_why_no_gpu())
    try:
        # torch calls a card available although it has no kernels for it, or no room on it.
        torch.ones(2, device="cuda").sum().item()
        free, total = torch.cuda.mem_get_info()
    except RuntimeError as error:
        return replace(machine, why_no_gpu=f"torch {torch.__version__} cannot use the GPU: {first_line(error)}")
    room = min(total, (free + torch.cuda.memory_reserved()) / USABLE) / 1e9
    if room < LEAST_FREE_GB:
        return replace(machine, why_no_gpu="the GPU is full. Close the other programs that use it.")
    return replace(machine, gpu_gb=room, busy_gb=total / 1e9 - room)


def _why_no_gpu() -> str:
    import torch

    if not shutil.which("nvidia-smi"):
        return NO_GPU
    if not torch.version.cuda:
        return f"there is an NVIDIA driver, but torch {torch.__version__} is built without CUDA. Install a CUDA build."
    try:
        torch.cuda.init()
    except RuntimeError as error:
        return f"torch, built for CUDA {torch.version.cuda}, cannot use the GPU: {first_line(error)}"
    return NO_GPU


def container_limit(root: Path = Path("/")) -> float:
    """A rented GPU usually comes in a container, which sees the whole host's memory and may use only a part.

    The limit may be on the process's own control group or on any above it, in version 1 or 2.
    """
    listing = root / "proc/self/cgroup"
    files = []
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            own = Path(group.lstrip("/"))
            files += [root / "sys/fs/cgroup" / mount / folder / name for folder in (own, *own.parents)]
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return min((int(limit) for limit in limits if limit.isdigit()), default=float("inf"))


def hub_cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).absolute()


def weights_gb(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*.safetensors") if file.exists()) / 1e9


def left_to_download(model: str, whole_gb: float) -> float:
    """`whole_gb` is an estimate, so a copy that is nearly that large counts as complete."""
    if Path(model).is_dir():
        return 0.0
    left = whole_gb - weights_gb(hub_cache() / f"models--{model.replace('/', '--')}" / "snapshots")
    return left if left > 0.1 * whole_gb else 0.0


def is_toy(model: str) -> bool:
    """Whether `model` is a folder small enough to run on a CPU."""
    return Path(model).is_dir() and weights_gb(Path(model)) < 1


@dataclass(frozen=True)
class ModelFile:
    source: str
    """A folder or a hub id."""
    name: str
    gb: float = 0.0

    def is_here(self) -> bool:
        return Path(self.source).is_dir() or any(map(self._cached, (self.source, FORMER_NAMES.get(self.source))))

    def check_on_hub(self) -> None:
        if not self.is_here():
            _from_hub(self.source, self.name, dry_run=True)

    def path(self) -> Path:
        """Downloads it if need be."""
        if Path(self.source).is_dir():
            return Path(self.source, self.name)
        return self._cached(FORMER_NAMES.get(self.source)) or Path(_from_hub(self.source, self.name))

    def _cached(self, repository: str | None) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        found = repository and try_to_load_from_cache(repository, self.name)
        return Path(found) if isinstance(found, str) else None


@cache
def _from_hub(source: str, name: str, dry_run: bool = False) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return str(hf_hub_download(source, name, dry_run=dry_run))
    except (OSError, ValueError) as error:
        raise RefineError(f"{source} is no folder, and the hub gave no {name}: {first_line(error)}") from None
    except Exception as error:  # The hub's client raises its own kinds.
        raise RefineError(
            f"the download of {name} broke off ({first_line(error)}). Try again: finished files are kept, and this "
            "one may start anew."
        ) from None
