"""Refining on a ComfyUI server: which of its models to use, and one job from the draft to the frames."""

import json
import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np

from phyrpr_refine import PRESETS, selection
from phyrpr_refine.comfy_files import EXPERT_NAME, LORA_NAME, PUBLISHED, TEXT_ENCODER_NAME, matching
from phyrpr_refine.hardware import ModelFile, Placement
from phyrpr_refine.selection import Choice
from phyrpr_refine.wan import WAN_I2V

from ..errors import PhyrprError, SetupError
from ..workspace.files import write_whole
from ..workspace.services import ComfyAccess, Progress, Services, is_loopback
from ..workspace.store import Workspace
from .comfy_client import ComfyClient, Json, new_job_id
from .comfy_workflow import OUTPUT, STEP, ModelNames, build_workflow, core_nodes, input_files
from .injection import cost_of, injecting_refiner
from .refiner import Clip, Cost, RemoteChoice, VideoJob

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
class ServerChoice(RemoteChoice):
    access: ComfyAccess
    server: Server

    def sample(
        self, job: VideoJob, video: np.ndarray, objects: np.ndarray, first: np.ndarray, file: Path, progress: Progress
    ) -> np.ndarray:
        """A job that `file` names is collected, if its server still has it. The id is saved before it is queued."""
        journal = file.with_suffix(Path(JOURNAL).suffix)
        client, job_id = self._earlier_job(journal) or (self.server.client, None)
        socket_id = job_id or new_job_id()

        def report(state: str, step: int | None) -> None:
            """At every poll, because a report is where a request to stop is heard."""
            if step is None:
                progress(f"{STATES[state]} {client.name}", 0, 0)
            else:
                progress("refining", step, self.preset.sampling.steps)

        try:
            with client.events(socket_id, STEP) as next_step:
                if not job_id:
                    progress(f"sending the draft to {client.name}", 0, 0)
                    workflow = self._workflow(job, video, objects, first)
                    job_id = socket_id
                    write_whole(journal, json.dumps([client.id, job_id]))
                    job_id = client.submit(workflow, job_id)
                    write_whole(journal, json.dumps([client.id, job_id]))
                outputs = client.wait(job_id, next_step, report)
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


def choose_server(services: Services, clip: Clip, preset: str | None = None) -> ServerChoice:
    """The first of the servers that can run the job, at `preset` or as near to it as its files allow."""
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
        chosen = PRESETS[preset if preset and PRESETS[preset].backbone is WAN_I2V else "fast"]
        chosen = PRESETS["medium"] if chosen.distilled and not server.models.loras else chosen
        name = PureWindowsPath(server.models.experts[0]).name
        placement = None if server.gpu_gb is None else Placement()
        return ServerChoice(chosen, name, (), WAN_I2V.transformer, area, placement, 0, None, access, server)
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
    experts = matching(_listed(nodes, "unet_name", "UNETLoader", "UnetLoaderGGUF"), EXPERT_NAME)
    if experts and expert:
        wanted = PureWindowsPath(expert).name
        known = ", ".join(high for high, _ in experts)
        experts = [pair for pair in experts if wanted.lower() in pair[0].lower()]
        if not experts:
            raise SetupError(f"{client.name} has no expert named {wanted}. Give --video-model one of: {known}.")
    text_encoders = matching(_listed(nodes, "clip_name", "CLIPLoader", "CLIPLoaderGGUF"), TEXT_ENCODER_NAME)
    vaes = matching(_listed(nodes, "vae_name", "VAELoader"), VAE_NAME)
    parts = [(experts, PUBLISHED.experts), (text_encoders, [PUBLISHED.text_encoder]), (vaes, [PUBLISHED.vae])]
    if missing := [_sources(files) for found, files in parts if not found]:
        raise SetupError(f"{client.name} lacks part of {WAN_I2V.name}. Get {'; '.join(missing)}.")
    loras = matching(_listed(nodes, "lora_name", "LoraLoaderModelOnly"), LORA_NAME)
    return ModelNames(experts[0], text_encoders[0][0], vaes[0][0], loras[0] if loras else ())


def _listed(nodes: Json, field: str, *loaders: str) -> list[str]:
    """Sizes are not listed, so the files whose names say that they are small come first."""
    declared = (nodes[loader]["input"]["required"][field] for loader in loaders if loader in nodes)
    # A choice is declared as its options, or in newer nodes as `COMBO` with them beside it.
    names = [name for one in declared for name in (one[1]["options"] if one[0] == "COMBO" else one[0])]
    # `-enc-` marks a text encoder in another node pack's layout.
    return sorted(names, key=lambda name: ("-enc-" in name, not name.endswith(".gguf"), "fp8" not in name, name))


def _sources(files: Iterable[ModelFile]) -> str:
    files = list(files)
    names = " and ".join(file.name.replace("split_files", "models") for file in files)
    return f"{names} from huggingface.co/{files[0].source}"


def has_open_job(ws: Workspace) -> bool:
    return any(ws.root.glob(JOURNAL))


def _cost(choice: Choice, clip: Clip) -> Cost:
    assert isinstance(choice, ServerChoice)
    client = choice.server.client
    return replace(cost_of(choice, clip), preset=NAME, server=client.name, hosted=client.hosted)


COMFYUI = injecting_refiner(
    NAME,
    choose_server,
    _cost,
    label="ComfyUI",
    hosted=lambda services: bool(services.comfy and not all(map(is_loopback, services.comfy.urls))),
    journal=JOURNAL,
)
