"""The callables that the keyframe tools draw with: Gemini's image model, and FLUX.2 klein, which needs no key."""

import base64
import itertools
import math
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from langchain_core.messages import HumanMessage

from phyrpr_refine import hardware
from phyrpr_refine.base import first_line
from phyrpr_refine.selection import CPU_AREA

from ...tools.errors import InputError, SetupError
from ...tools.render.image_model import NATIVE_SIZES
from ...tools.vision.images import size_like
from ...tools.workspace.services import Draw, Services
from .clients import Model, image_block, text_block
from .errors import BillingError, BlockedError, QuotaError
from .prices import budgeted

KLEIN = "black-forest-labs/FLUX.2-klein-4B"
GPU_GB, DOWNLOAD_GB = 12, 16
MAX_AREA = 1024 * 1024
"""The pipeline crops a larger source image, which would shift the edit."""
WITHOUT = "Give later states to fit_primitive as positions."


def paint(model: Model, services: Services, instruction: str, sources: list[bytes], ratio: str) -> bytes:
    if budgeted(model.trace.this_turn()) >= model.settings.budget:
        raise InputError("The turn's budget is spent, so nothing more can be drawn.")
    content = [*(image_block(source, "image/png") for source in sources), text_block(instruction)]
    try:
        reply = model.ask([HumanMessage([*content])], image_config={"aspect_ratio": ratio, "image_size": "1K"})
    except BlockedError as block:
        raise InputError(str(block)) from None
    except (BillingError, QuotaError) as error:
        # Image models have no free tier, and a photo needs none to become a draft.
        services.draw = None
        services.note(f"Nothing is drawn in this turn, because {error.reason}.")
        raise InputError(f"There is no image model, because {error.reason}. Work from the first keyframe.") from None
    images = [block.get("base64") for block in reply.content_blocks if block["type"] == "image"]
    if not images or not images[-1]:
        raise InputError(f"The image model sent no picture. Reword the instruction. It said: {reply.text or 'nothing'}")
    # Drafts may come before the finished image.
    return base64.b64decode(images[-1])


def why_no_local_painter(model: str) -> str | None:
    machine = hardware.this_machine()
    if machine.gpu_gb < GPU_GB and not hardware.is_toy(model):
        return f"{model} needs a CUDA GPU with {GPU_GB} GB free"
    if hardware.left_to_download(model, DOWNLOAD_GB) > machine.disk_gb:
        return f"{model} needs about {DOWNLOAD_GB} GB of disk, and {machine.disk_gb:.0f} GB are free"
    return None


def local_painter(model: str, seed: int, run: Path | None = None) -> Draw:
    """Each image gets the next seed, so that a retry differs. The model is loaded for the first."""
    # The hosted graph makes a painter at every step, so the count goes on from what `run` already holds.
    seeds = itertools.count(seed + (len(list(run.glob("media/drawn-*.png"))) if run else 0))

    def draw(instruction: str, sources: list[bytes], ratio: str) -> bytes:
        import torch
        from PIL import Image

        from phyrpr_refine.loader import only_model, release

        if reason := why_no_local_painter(model):
            raise InputError(f"There is no image model: {reason}. {WITHOUT}")
        on_gpu = hardware.this_machine().gpu_gb > 0
        pipe = only_model(model, partial(_load, model, on_gpu))
        # A little under the limit, since the sides may be rounded up.
        size = size_like(NATIVE_SIZES[ratio], math.floor(0.95 * MAX_AREA) if on_gpu else CPU_AREA, 16)
        images = [Image.open(BytesIO(source)).convert("RGB").resize(size) for source in sources]
        steps, guidance = (4, 1.0) if pipe.config.is_distilled else (50, 4.0)
        with suppress(torch.OutOfMemoryError):
            drawn = pipe(
                prompt=instruction,
                image=images or None,
                width=size[0],
                height=size[1],
                num_inference_steps=steps,
                guidance_scale=guidance,
                generator=torch.Generator().manual_seed(next(seeds)),
            )
            file = BytesIO()
            drawn.images[0].save(file, "PNG", compress_level=1)
            return file.getvalue()
        del pipe
        release()
        raise InputError(f"The image model ran out of GPU memory. {WITHOUT}")

    return draw


def _load(model: str, on_gpu: bool) -> Any:
    import torch
    from diffusers import Flux2KleinPipeline

    from phyrpr_refine.loader import quiet_libraries

    quiet_libraries()
    try:
        dtype = torch.bfloat16 if on_gpu else torch.float32
        pipe = Flux2KleinPipeline.from_pretrained(model, dtype=dtype, use_safetensors=True)
    except Exception as error:  # The hub's client raises its own kinds when a download breaks off.
        raise SetupError(f"{Path(model).name} cannot be loaded as FLUX.2 klein: {first_line(error)}") from None
    pipe.set_progress_bar_config(disable=True)
    if on_gpu:
        pipe.enable_model_cpu_offload()
    return pipe
