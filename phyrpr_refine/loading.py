"""Loading the chosen model, keeping it between attempts, and stepping down when the GPU runs out of memory."""

import gc
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
from diffusers.hooks import apply_group_offloading
from torch._dynamo.exc import TorchDynamoException

from .choosing import Choice, model_file
from .errors import RefineError, SamplingError, first_line
from .hardware import OFFLOADS, Placement
from .sampling import Kept, refine

GPU = torch.device("cuda")
EXPERTS = "transformer", "transformer_2"
ATTENTION = {"flash_attn_interface": "_flash_3", "flash_attn": "flash"}
"""Packages with exact and faster attention, and diffusers' names for them."""
PASSES_WORTH_COMPILING = 40


@dataclass
class LoadedModel:
    pipe: Any
    source: str
    loras: str | None
    placement: Placement | None
    compiles: bool = False
    kept: Kept = field(default_factory=Kept)

    def refine(self, choice: Choice, *args: Any, note: Callable[[str], None], **kwargs: Any) -> np.ndarray:
        """As `refine`, with the preset's settings. `note` is told of each step down."""
        sampling = choice.preset.sampling
        for expert in experts_of(self.pipe) if self.loras else []:
            # Left unfused, so that a retry can move up to the full model without loading it again.
            expert.enable_lora() if choice.loras else expert.disable_lora()
        while True:
            compiled = self.compiles and sampling.passes >= PASSES_WORTH_COMPILING
            try:
                with torch.compiler.set_stance("default" if compiled else "force_eager"):
                    return refine(self.pipe, *args, sampling=sampling, kept=self.kept, **kwargs)
            except TorchDynamoException:
                self.compiles = False
                note("compiling failed; going on without it")
                continue
            except torch.OutOfMemoryError:
                pass  # Handled below, once the traceback has let go of its tensors.
            note(f"out of GPU memory; going on with its {self.step_down()} offloaded")

    def step_down(self) -> str:
        if not self.placement or self.placement.offload == OFFLOADS[-1]:
            raise SamplingError(
                "The video model ran out of memory, even with all that can be offloaded. Close other programs that "
                "use the GPU, or choose a smaller preset, size or length."
            )
        self.place(replace(self.placement, offload=OFFLOADS[OFFLOADS.index(self.placement.offload) + 1]))
        _free_memory()
        return self.placement.offload

    def place(self, placement: Placement) -> None:
        pipe, self.placement = self.pipe, placement
        pipe.vae.use_tiling = placement.offload == "blocks"
        if placement.offload == "none":
            pipe.to(GPU)
        elif placement.offload == "models":
            pipe.enable_model_cpu_offload(device=GPU)
        else:
            self.compiles = False
            pipe.remove_all_hooks()
            pipe.to("cpu", silence_dtype_warnings=True)
            # Streams hide the copying behind the arithmetic; pinning only what is on its way spares the RAM.
            streams = {"use_stream": GPU.type == "cuda", "low_cpu_mem_usage": True}
            for expert in experts_of(pipe):
                expert.enable_group_offload(GPU, num_blocks_per_group=1, **streams)
            apply_group_offloading(pipe.text_encoder, GPU, offload_type="leaf_level")
            for small in filter(None, [pipe.vae, getattr(pipe, "image_encoder", None)]):
                small.to(GPU)


_loaded: list[LoadedModel] = []


def load(choice: Choice) -> LoadedModel:
    """The chosen model. One is kept, and serves again if it can."""
    if not (_loaded and _loaded[0].source == choice.model and choice.loras in (None, _loaded[0].loras)):
        release()
        try:
            pipe = _pipeline(choice)
        except (OSError, ValueError) as error:
            raise RefineError(f"the video model {choice.model} cannot be loaded: {first_line(error)}") from error
        _loaded.append(prepared(pipe, choice))
    return _loaded[0]


def prepared(pipe: Any, choice: Choice) -> LoadedModel:
    """A pipeline that is in RAM, laid out and tuned for the machine."""
    pipe.set_progress_bar_config(disable=True)
    model = LoadedModel(pipe, choice.model, choice.loras, None)
    if not choice.placement:
        return model
    faster = [name for package, name in ATTENTION.items() if find_spec(package)]
    model.compiles = bool(find_spec("triton")) and not choice.placement.fp8
    for expert in experts_of(pipe):
        if faster and choice.preset.backbone.flash_attention and "DIFFUSERS_ATTN_BACKEND" not in os.environ:
            expert.set_attention_backend(faster[0])
        if model.compiles:
            expert.compile_repeated_blocks()
    try:
        model.place(choice.placement)
        return model
    except torch.OutOfMemoryError:
        pass  # Another program holds part of the GPU.
    model.step_down()
    return model


def release() -> None:
    if _loaded:
        _loaded.clear()
        _free_memory()


def experts_of(pipe: Any) -> list[Any]:
    return [expert for name in EXPERTS if (expert := getattr(pipe, name, None)) is not None]


def _pipeline(choice: Choice) -> Any:
    """Expert by expert, so that with fp8 only one is ever in RAM at full size."""
    backbone = choice.preset.backbone
    pipeline, transformer = getattr(diffusers, backbone.pipeline), getattr(diffusers, backbone.transformer_class)
    dtype = torch.bfloat16 if choice.placement else torch.float32
    # The small download first: if it fails, the large one is spared.
    loras = [model_file(choice.loras, file) for file in backbone.loras] if choice.loras else []
    folder = choice.model if Path(choice.model).is_dir() else pipeline.download(choice.model, use_safetensors=True)
    experts = {}
    for n, name in enumerate(EXPERTS[: choice.transformer.experts]):
        expert = experts[name] = transformer.from_pretrained(folder, subfolder=name, dtype=dtype, use_safetensors=True)
        if loras:
            weights = pipeline.lora_state_dict(str(loras[n].parent), weight_name=loras[n].name)
            pipeline.load_lora_into_transformer(weights, expert, adapter_name="distilled")
        if choice.placement and choice.placement.fp8:
            expert.enable_layerwise_casting(torch.float8_e4m3fn, dtype)
    dtypes = {"vae": torch.float32 if backbone.vae_in_fp32 else dtype, "default": dtype}
    return pipeline.from_pretrained(folder, **experts, dtype=dtypes, use_safetensors=True)


def _free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
