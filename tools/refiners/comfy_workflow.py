"""Wan2.2 I2V-A14B under injection (Eq. 10 to 12), as a ComfyUI workflow of core nodes, and the files that it reads.

A sampler node that takes one Euler step returns the latent over `1 - sigma`, and the model's estimate. Injection adds
`mask * (draft - estimate)` to the first, which latent arithmetic can do between the steps.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from phyrpr_refine import Method, Sampling
from phyrpr_refine.backbone import NEGATIVE_PROMPT
from phyrpr_refine.comfy_files import PUBLISHED
from phyrpr_refine.wan import BOUNDARY, WAN_I2V

from ..render.video import encode_lossless
from ..vision.images import Size, encode, resized, size_of

Link = tuple[str, int]
CELL = 8
"""Pixels along the side of a latent cell."""
DRAFT, MASK, FIRST_FRAME = "draft.mp4", "mask.mp4", "first_frame.png"
STEP, OUTPUT = "step_", "frames"


@dataclass(frozen=True)
class ModelNames:
    """Files as the server lists them. Pairs are for high noise, then low."""

    experts: tuple[str, ...]
    text_encoder: str
    vae: str
    loras: tuple[str, ...]

    @property
    def files(self) -> tuple[str, ...]:
        return *self.experts, self.text_encoder, self.vae, *self.loras


TEMPLATE_MODELS = ModelNames(
    tuple(Path(file.name).name for file in PUBLISHED.experts),
    Path(PUBLISHED.text_encoder.name).name,
    Path(PUBLISHED.vae.name).name,
    tuple(Path(file.name).name for file in PUBLISHED.loras),
)


@dataclass
class Workflow:
    nodes: dict[str, Any] = field(default_factory=dict)

    def add(self, class_type: str, node_id: str = "", /, **inputs: Any) -> Link:
        node_id = node_id or str(len(self.nodes) + 1)
        self.nodes[node_id] = {"class_type": class_type, "inputs": inputs}
        return node_id, 0


def input_files(video: np.ndarray, objects: np.ndarray, first_frame: np.ndarray, method: Method) -> dict[str, bytes]:
    free = np.where(latent_mask(objects, method), np.uint8(0), np.uint8(255))
    return {
        DRAFT: encode_lossless(video, WAN_I2V.fps),
        MASK: encode_lossless(np.stack([free] * 3, axis=-1), WAN_I2V.fps),
        FIRST_FRAME: encode(resized(first_frame, size_of(video[0]))),
    }


def latent_mask(objects: np.ndarray, method: Method) -> np.ndarray:
    """The cells that `phyrpr_refine` gives full weight. Its own code needs torch, which takes seconds to load."""
    # The first latent frame covers one frame, and each of the others `stride`.
    groups = np.split(objects, range(1, len(objects), WAN_I2V.stride))
    pooled = np.stack([group.max(0) for group in groups])
    cells = pooled.reshape(len(pooled), -1, CELL, objects.shape[2] // CELL, CELL).max(2).max(3) > 0
    if method.vacated:
        cells = cells | cells[0]
    kernel = np.ones((2 * method.widen + 1,) * 2, np.uint8)
    return np.stack([cv2.dilate(frame.astype(np.uint8), kernel) for frame in cells])


def sigmas_of(sampling: Sampling) -> np.ndarray:
    """The noise level before each step, under ComfyUI's `simple` scheduler."""
    times = 1 - np.floor(np.arange(sampling.steps) * (1000 / sampling.steps)) / 1000
    return sampling.shift * times / (1 + (sampling.shift - 1) * times)


def build_workflow(
    models: ModelNames,
    files: dict[str, str],
    shape: tuple[int, ...],
    prompt: str,
    seed: int,
    sampling: Sampling,
    method: Method,
) -> dict[str, Any]:
    """In the API's format. `files` gives the server's name for each of `input_files`; `shape` is the video's."""
    flow = Workflow()
    length, height, width = shape[:3]
    experts = [_expert(flow, models, number, sampling.shift) for number in range(2)]
    vae = flow.add("VAELoader", vae_name=models.vae)
    clip = flow.add(_loader("CLIPLoader", models.text_encoder), clip_name=models.text_encoder, type="wan")
    conditions, _ = flow.add(
        "WanImageToVideo",
        positive=flow.add("CLIPTextEncode", text=prompt, clip=clip),
        negative=flow.add("CLIPTextEncode", text=NEGATIVE_PROMPT, clip=clip),
        vae=vae,
        width=width,
        height=height,
        length=length,
        batch_size=1,
        start_image=flow.add("LoadImage", image=files[FIRST_FRAME]),
    )
    draft = flow.add("VAEEncode", "draft", pixels=_frames(flow, files[DRAFT]), vae=vae)
    noise_mask = _noise_mask(flow, files[MASK], (width, height), method.background)
    schedule = flow.add("BasicScheduler", model=experts[0], scheduler="simple", steps=sampling.steps, denoise=1.0)
    euler = flow.add("KSamplerSelect", sampler_name="euler")
    never = flow.add("ConditioningSetTimestepRange", conditioning=(conditions, 0), start=1.0, end=1.0)
    idle = {"positive": never, "negative": never, "cfg": 1.0, "add_noise": False, "noise_seed": 0}
    guided = {"positive": (conditions, 0), "negative": (conditions, 1), "cfg": sampling.guidance, "noise_seed": seed}
    latent = conditions, 2
    target = None
    for number, sigma in enumerate(sigmas_of(sampling)):
        split, _ = flow.add("SplitSigmas", sigmas=schedule, step=number)
        sigmas = flow.add("SplitSigmas", sigmas=(split, 1), step=1)
        step = {"model": experts[0 if sigma >= BOUNDARY else 1], "sampler": euler, "sigmas": sigmas}
        name = f"{STEP}{number}"
        latent = flow.add("SamplerCustom", name, latent_image=latent, add_noise=number == 0, **step, **guided)
        if sigma >= method.min_sigma:
            target = target or _weighted(flow, draft, noise_mask, step | idle)
            estimate = _weighted(flow, (name, 1), noise_mask, step | idle)
            gap = flow.add("LatentSubtract", samples1=target, samples2=estimate)
            latent = flow.add("LatentAdd", f"injected_{number}", samples1=latent, samples2=gap)
    images = flow.add("VAEDecode", "decode", samples=latent, vae=vae)
    flow.add("SaveImage", OUTPUT, images=images, filename_prefix="phyrpr/frame")
    return flow.nodes


def core_nodes() -> set[str]:
    files = {name: name for name in (DRAFT, MASK, FIRST_FRAME)}
    nodes = build_workflow(TEMPLATE_MODELS, files, (1, CELL, CELL), "", 0, Sampling(1, 1.0), Method())
    return {node["class_type"] for node in nodes.values()}


def _loader(core: str, name: str) -> str:
    """GGUF files are listed only by a server that has the ComfyUI-GGUF nodes."""
    return f"{core.replace('UNET', 'Unet')}GGUF" if name.endswith(".gguf") else core


def _expert(flow: Workflow, models: ModelNames, number: int, shift: float) -> Link:
    name = models.experts[number]
    precision = {} if name.endswith(".gguf") else {"weight_dtype": "default"}
    model = flow.add(_loader("UNETLoader", name), unet_name=name, **precision)
    if models.loras:
        model = flow.add("LoraLoaderModelOnly", model=model, lora_name=models.loras[number], strength_model=1.0)
    return flow.add("ModelSamplingSD3", model=model, shift=shift)


def _noise_mask(flow: Workflow, file: str, size: Size, background: float) -> Link:
    """One less each cell's weight. The background's is taken off here, because 8 bits would round it."""
    free = flow.add("ImageToMask", image=_frames(flow, file), channel="red")
    weight = flow.add("SolidMask", value=background, width=size[0] // CELL, height=size[1] // CELL)
    return flow.add("MaskComposite", destination=free, source=weight, x=0, y=0, operation="subtract")


def _frames(flow: Workflow, file: str) -> Link:
    return flow.add("GetVideoComponents", video=flow.add("LoadVideo", file=file))


def _weighted(flow: Workflow, latent: Link, noise_mask: Link, idle_step: dict[str, Any]) -> Link:
    """`latent` times each cell's weight, which is a sampler's estimate under a noise mask when the model is skipped.

    LatentCompositeMasked takes one mask for all frames. Cutting the latent up for it takes so many nodes that the
    server spends minutes on their cache keys.
    """
    masked = flow.add("SetLatentNoiseMask", samples=latent, mask=noise_mask)
    return flow.add("SamplerCustom", latent_image=masked, **idle_step)[0], 1
