"""Refining on a ComfyUI server: which of its models to use, and one job from the draft to the frames."""

import json
import math
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np

from phyrpr_refine import PRESETS, selection
from phyrpr_refine.comfy_files import EXPERT_NAME, LORA_NAME, PUBLISHED, TEXT_ENCODER_NAME
from phyrpr_refine.hardware import ModelFile
from phyrpr_refine.selection import Preset
from phyrpr_refine.wan import WAN_I2V

from ..errors import InputError, PhyrprError, SetupError
from ..workspace.files import write_whole
from ..workspace.services import ComfyAccess, Progress, Services, is_loopback
from ..workspace.store import Workspace
from .comfy_client import ComfyClient, Json, new_job_id
from .comfy_workflow import OUTPUT, STEP, TEMPLATE_MODELS, ModelNames, build_workflow, core_nodes, input_files
from .injection import cost_of, injecting_refiner
from .refiner import Cost
from .video_model import AnyChoice, Clip, VideoJob

NAME = "comfyui"
JOURNAL = "cache/*.job"
ROOMY_GB = 20
"""A smaller card works at the model's least size."""
VAE_NAME = r"(?!.*2.?2).*wan"
"""Wan2.1's. The one named for Wan2.2 is the 5B model's."""
STATES = {
    "pending": "waiting in the queue of",
    "in_progress": "running on",
    "unreachable": "waiting for an answer from",
}


@dataclass(frozen=True)
class Server:
    client: ComfyClient
    models: ModelNames
    version: str
    device: str
    gpu_gb: float | None
    """None on a CPU; 0 if the server does not say."""

    def __str__(self) -> str:
        memory = f" with {self.gpu_gb:.0f} GB" if self.gpu_gb else ""
        found = f"{self.client.name}, version {self.version}, on {self.device}{memory}: {', '.join(self.models.files)}."
        if self.models.loras:
            return found
        return f"{found} Without the 4-step LoRAs it takes ten times as long. Get {_sources(PUBLISHED.loras)}."


@dataclass(frozen=True)
class ServerChoice:
    access: ComfyAccess
    server: Server
    preset: Preset
    area: int
    download_gb: float = 0.0

    @property
    def model(self) -> str:
        return PureWindowsPath(self.server.models.experts[0]).name

    def seconds(self, frames: int) -> tuple[float, float] | None:
        if self.server.gpu_gb is None:
            return None
        return selection.sampling_seconds(self.preset, WAN_I2V.transformer, frames * self.area)

    def with_preset(self, name: str | None) -> "ServerChoice":
        """Or as near to it as the server's files allow."""
        preset = PRESETS[name] if name and PRESETS[name].backbone is WAN_I2V else self.preset
        return replace(self, preset=PRESETS["medium"] if preset.distilled and not self.server.models.loras else preset)

    def sample(
        self, job: VideoJob, video: np.ndarray, objects: np.ndarray, first: np.ndarray, file: Path, progress: Progress
    ) -> np.ndarray:
        """A job that `file` names is collected, if its server still has it. The id is saved before it is queued."""
        journal = file.with_suffix(Path(JOURNAL).suffix)
        client, job_id = self._earlier_job(journal) or (self.server.client, None)
        socket_id = job_id or new_job_id()
        try:
            with client.events(socket_id, STEP) as next_node:
                if not job_id:
                    progress(f"sending the draft to {client.name}", 0, 0)
                    workflow = self._workflow(job, video, objects, first)
                    job_id = socket_id
                    write_whole(journal, json.dumps([client.id, job_id]))
                    job_id = client.submit(workflow, job_id)
                    write_whole(journal, json.dumps([client.id, job_id]))
                outputs = client.wait(job_id, next_node, _Reporter(progress, client.name, self.preset.sampling.steps))
        except KeyboardInterrupt:
            # A finished job is kept for `resume`, and so is one that cannot be reached.
            with suppress(PhyrprError):
                if job_id and client.status(job_id).state != "completed":
                    client.cancel(job_id)
                    journal.unlink()
            raise
        progress(f"fetching the frames from {client.name}", 0, 0)
        try:
            return _frames(client, outputs, video.shape)
        except SetupError as error:
            journal.unlink()
            raise PhyrprError(f"{error} Resume the run to queue the job again.") from None

    def _earlier_job(self, journal: Path) -> tuple[ComfyClient, str] | None:
        try:
            server, job_id = json.loads(journal.read_bytes())
        except (FileNotFoundError, ValueError, TypeError):
            return None
        for client in (ComfyClient(url, self.access.key) for url in self.access.urls):
            if client.id == server and client.status(job_id).state in ("pending", "in_progress", "completed"):
                return client, job_id
        return None

    def _workflow(self, job: VideoJob, video: np.ndarray, objects: np.ndarray, first: np.ndarray) -> Json:
        files = input_files(video, objects, first, job.method)
        names = {name: self.server.client.upload(name, content) for name, content in files.items()}
        models = self.server.models if self.preset.distilled else replace(self.server.models, loras=())
        return build_workflow(models, names, video.shape, job.prompt, job.seed, self.preset.sampling, job.method)


@dataclass
class _Reporter:
    """Reports at every poll, because a report is where a request to stop is heard."""

    progress: Progress
    server: str
    steps: int
    step: int | None = None

    def __call__(self, state: str, node: str | None) -> None:
        self.step = int(node.removeprefix(STEP)) if node else self.step
        if self.step is None or state == "unreachable":
            self.progress(f"{STATES[state]} {self.server}", 0, 0)
        else:
            self.progress("refining", self.step, self.steps)


def _frames(client: ComfyClient, outputs: Json, shape: tuple[int, ...]) -> np.ndarray:
    files = outputs.get(OUTPUT, {}).get("images", [])
    if len(files) != shape[0]:
        raise SetupError(f"{client.name} made {len(files)} frames of {shape[0]}.")
    frames = np.empty(shape, np.uint8)

    def fetch(index: int) -> None:
        content = client.download(files[index])
        frame = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB) if content else None
        if frame is None or frame.shape != shape[1:]:
            raise SetupError(f"{client.name} sent a frame that is damaged, or of another size.")
        frames[index] = frame

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fetch, range(len(files))))
    return frames


def choose_server(services: Services, clip: Clip) -> ServerChoice:
    """The first of the servers that can run the job, at its quickest preset."""
    access = services.comfy
    if not access:
        raise SetupError("ComfyUI needs its address in PHYRPR_COMFYUI_URL.")
    refusals = []
    for url in access.urls:
        try:
            server = survey(access, url, services.video_model if services.refine == NAME else None)
        except PhyrprError as refusal:
            refusals.append(refusal)
            continue
        least, most = WAN_I2V.areas
        area = min(max(math.prod(clip.size), least), most if (server.gpu_gb or 0) >= ROOMY_GB else least)
        if server.gpu_gb is None:
            area = min(math.prod(clip.size), selection.CPU_AREA)
        return ServerChoice(access, server, PRESETS["fast"], area).with_preset(None)
    raise refusals[0]


@lru_cache(16)
def survey(access: ComfyAccess, url: str, expert: str | None = None) -> Server:
    """Asked once a turn, if it can refine. `expert` is part of the name of the high-noise expert to use."""
    client = ComfyClient(url, access.key)
    stats = client.get("system_stats")
    nodes = client.get("object_info")
    if missing := sorted(core_nodes() - nodes.keys()):
        raise SetupError(f"{client.name} lacks the core nodes {', '.join(missing)}. Update it.")
    device = next(iter(stats.get("devices") or []), {})
    gpu_gb = None if device.get("type") == "cpu" else device.get("vram_total", 0) / 2**30
    version = stats.get("system", {}).get("comfyui_version", "unknown")
    return Server(client, _models(client, nodes, expert), version, device.get("name", "an unnamed device"), gpu_gb)


def _models(client: ComfyClient, nodes: Json, expert: str | None) -> ModelNames:
    experts = _pairs(_listed(nodes, "unet_name", "UNETLoader", "UnetLoaderGGUF"), EXPERT_NAME)
    if experts and expert:
        wanted = PureWindowsPath(expert).name
        known = ", ".join(high for high, _ in experts)
        experts = [pair for pair in experts if wanted.lower() in pair[0].lower()]
        if not experts:
            raise SetupError(f"{client.name} has no expert named {wanted}. Give --video-model one of: {known}.")
    text_encoders = _matching(_listed(nodes, "clip_name", "CLIPLoader", "CLIPLoaderGGUF"), TEXT_ENCODER_NAME)
    vaes = _matching(_listed(nodes, "vae_name", "VAELoader"), VAE_NAME)
    parts = [(experts, PUBLISHED.experts), (text_encoders, [PUBLISHED.text_encoder]), (vaes, [PUBLISHED.vae])]
    if missing := [_sources(files) for found, files in parts if not found]:
        raise SetupError(f"{client.name} lacks part of {WAN_I2V.name}. Get {'; '.join(missing)}.")
    loras = _pairs(_listed(nodes, "lora_name", "LoraLoaderModelOnly"), LORA_NAME)
    return ModelNames(experts[0], text_encoders[0], vaes[0], loras[0] if loras else ())


def _listed(nodes: Json, field: str, *loaders: str) -> list[str]:
    """A choice is declared as its options, or in newer nodes as `COMBO` with them beside it."""
    declared = (nodes[loader]["input"]["required"][field] for loader in loaders if loader in nodes)
    return [name for one in declared for name in (one[1]["options"] if one[0] == "COMBO" else one[0])]


def _matching(names: list[str], pattern: str) -> list[str]:
    """The template's own files first. Sizes are not listed, so then come those whose names say that they are small."""

    def rank(name: str) -> tuple[bool, ...]:
        # `-enc-` marks a text encoder in another node pack's layout.
        unusual = PureWindowsPath(name).name not in TEMPLATE_MODELS.files
        return unusual, "-enc-" in name, not name.endswith(".gguf"), "fp8" not in name

    return sorted((name for name in sorted(names) if re.match(pattern, PureWindowsPath(name).name, re.I)), key=rank)


def _pairs(names: list[str], pattern: str) -> list[tuple[str, str]]:
    """Each high-noise file with the one that is named alike for low noise."""
    twins = {name.lower().replace("low", "high"): name for name in names if "low" in PureWindowsPath(name).name.lower()}
    keys = ((high, high.lower().replace("low", "high")) for high in _matching(names, pattern))
    return [(high, twins[key]) for high, key in keys if twins.get(key, high) != high]


def _sources(files: Iterable[ModelFile]) -> str:
    files = list(files)
    names = " and ".join(file.name.replace("split_files", "models") for file in files)
    return f"{names} from huggingface.co/{files[0].source}"


def has_open_job(ws: Workspace) -> bool:
    return any(ws.root.glob(JOURNAL))


def _check(services: Services, seconds: float) -> None:
    if reason := COMFYUI.why_not(Workspace(Path(), services=services)):
        raise InputError(f"{reason}.")


def _cost(choice: AnyChoice, clip: Clip) -> Cost:
    assert isinstance(choice, ServerChoice)
    client = choice.server.client
    return replace(cost_of(choice, clip), preset=NAME, server=client.name, hosted=client.hosted)


COMFYUI = injecting_refiner(
    NAME,
    choose_server,
    _cost,
    label="ComfyUI",
    hosted=lambda services: bool(services.comfy and not all(map(is_loopback, services.comfy.urls))),
    check=_check,
    journal=JOURNAL,
)
