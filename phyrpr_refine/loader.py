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
import transformers
from diffusers.hooks import apply_group_offloading
from diffusers.models.attention_dispatch import attention_backend
from diffusers.utils import logging as diffusers_logging
from huggingface_hub.utils.tqdm import enable_progress_bars
from torch._dynamo.exc import TorchDynamoException

from .base import RefineError, SamplingError, first_line
from .comfy_loader import fill, load_expert, load_others, scaled_weights
from .hardware import OFFLOADS, ModelFile, Placement
from .sampler import Kept, refine
from .selection import Choice

GPU = torch.device("cuda")
EXPERTS = "transformer", "transformer_2"
TEXT_MODELS = "text_encoder", "connectors"
PASSES_WORTH_COMPILING = 40
ATTENTION = {"flash_attn_interface": "_flash_3", "flash_attn": "flash"}
"""Packages with exact and faster attention, and diffusers' names for them."""
NATIVE = "native"


@dataclass
class LoadedModel:
    pipe: Any
    loras: tuple[ModelFile, ...]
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
        offload = OFFLOADS[OFFLOADS.index(self.placement.offload) + 1]
        self.place(replace(self.placement, offload=offload, tiled=self.placement.tiled or offload == "blocks"))
        _free_memory()
        return self.placement.offload

    def place(self, placement: Placement) -> None:
        pipe = self.pipe
        self.placement = placement
        pipe.vae.use_tiling = placement.tiled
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
            for name, part in pipe.components.items():
                if not isinstance(part, torch.nn.Module):
                    continue
                if name in EXPERTS:
                    getattr(pipe, name).enable_group_offload(GPU, num_blocks_per_group=1, **streams)
                elif name in TEXT_MODELS:
                    apply_group_offloading(part, GPU, offload_type="leaf_level")
                else:
                    part.to(GPU)


_loaded: list[tuple[object, Any]] = []


def only_model(key: object, build: Callable[[], Any]) -> Any:
    """The model that `key` names. One is kept, video model or painter: each is planned for as if it had all the RAM."""
    if not (_loaded and _loaded[0][0] == key):
        release()
        _loaded.append((key, build()))
    return _loaded[0][1]


def load(choice: Choice) -> LoadedModel:
    """The chosen model. The last one serves again if it can."""

    def build() -> LoadedModel:
        attention = try_device(GPU) if choice.placement else NATIVE
        try:
            pipe = _pipeline(choice)
        except Exception as error:  # The hub's client raises its own kinds when a download breaks off.
            raise RefineError(f"the video model {choice.model} cannot be loaded: {first_line(error)}") from error
        return prepared(pipe, choice, attention)

    key = choice.model, choice.comfy
    if _loaded and _loaded[0][0] == key and choice.loras not in ((), _loaded[0][1].loras):
        release()
    return only_model(key, build)


def prepared(pipe: Any, choice: Choice, attention: str) -> LoadedModel:
    """A pipeline that is in RAM, laid out and tuned for the machine."""
    pipe.set_progress_bar_config(disable=True)
    model = LoadedModel(pipe, choice.loras, None)
    if not choice.placement:
        return model
    quantised = choice.placement.fp8 or (choice.comfy and choice.comfy.quantised)
    model.compiles = bool(find_spec("triton")) and not quantised
    for expert in experts_of(pipe):
        if "DIFFUSERS_ATTN_BACKEND" not in os.environ:
            expert.set_attention_backend(attention if choice.preset.backbone.flash_attention else NATIVE)
        if model.compiles:
            expert.compile_repeated_blocks()
    try:
        model.place(choice.placement)
        return model
    except torch.OutOfMemoryError:
        pass  # Another program holds part of the GPU.
    model.step_down()
    return model


@torch.no_grad()
def try_device(device: torch.device) -> str:
    """Run one small block of Wan from fp8 weights. Returns the fastest attention that gives torch's own result."""
    with torch.random.fork_rng([]):
        block: Any = diffusers.WanTransformer3DModel(num_layers=1, num_attention_heads=1, ffn_dim=128, text_dim=8)
        latent = torch.randn(1, 16, 1, 8, 8)
        text = torch.randn(1, 4, 8)
    fp8 = {name: one.to(torch.float8_e4m3fn) for name, one in block.state_dict().items()}
    fill(block, scaled_weights(fp8), torch.bfloat16, block._keep_in_fp32_modules)

    def run(attention: str) -> torch.Tensor:
        with attention_backend(attention):
            inputs = (one.to(device, torch.bfloat16) for one in (latent, torch.ones(1), text))
            return block.to(device)(*inputs).sample.float().cpu()

    try:
        expected = run(NATIVE)
    except RuntimeError as error:
        raise RefineError(f"the GPU cannot run the video model with this torch: {first_line(error)}") from None
    if not expected.isfinite().all():
        raise RefineError("the GPU gives numbers that are not finite in bfloat16, which the video model needs.")
    for attention in (name for package, name in ATTENTION.items() if find_spec(package)):
        try:
            if torch.allclose(run(attention), expected, atol=0.1):
                return attention
        except Exception:  # One that was built for another torch or card fails in many ways.
            continue
    return NATIVE


def quiet_libraries() -> None:
    """Leave only the bars of downloads, which can take an hour."""
    for logging in (diffusers_logging, transformers.logging):
        logging.set_verbosity_error()
        logging.disable_progress_bar()
    enable_progress_bars()


def release() -> None:
    if _loaded:
        _loaded.clear()
        _free_memory()


def experts_of(pipe: Any) -> list[Any]:
    return [expert for name in EXPERTS if (expert := getattr(pipe, name, None)) is not None]


def _pipeline(choice: Choice) -> Any:
    """What is small is fetched and read first: if it fails, the large download is spared."""
    backbone = choice.preset.backbone
    comfy = choice.comfy
    names = EXPERTS[: choice.transformer.experts]
    pipeline = getattr(diffusers, backbone.pipeline)
    transformer = getattr(diffusers, backbone.transformer_class)
    dtype = torch.bfloat16 if choice.placement else torch.float32
    for file in choice.loras + (comfy.weights if comfy else ()):
        file.check_on_hub()
    tokenizer = None if comfy else transformers.AutoTokenizer.from_pretrained(choice.model, subfolder="tokenizer")
    paths = [file.path() for file in choice.loras]
    loras = [pipeline.lora_state_dict(str(path.parent), weight_name=path.name) for path in paths]

    def finished(expert: Any) -> Any:
        """One by one, so that with fp8 only one is ever in RAM at full size."""
        if loras:
            pipeline.load_lora_into_transformer(loras.pop(0), expert, adapter_name="distilled")
        return cast(expert, choice)

    if comfy:
        others = load_others(comfy, dtype)
        experts = [finished(load_expert(file.path(), dtype)) for file in comfy.experts]
        return pipeline(**others, **dict(zip(names, experts, strict=True)))
    folder = choice.model if Path(choice.model).is_dir() else pipeline.download(choice.model, use_safetensors=True)
    options = {"dtype": dtype, "use_safetensors": True}
    parts = {name: finished(transformer.from_pretrained(folder, subfolder=name, **options)) for name in names}
    dtypes = {"vae": torch.float32 if backbone.vae_in_fp32 else dtype, "default": dtype}
    return pipeline.from_pretrained(folder, **parts, tokenizer=tokenizer, dtype=dtypes, use_safetensors=True)


def cast(expert: Any, choice: Choice) -> Any:
    """Give an expert's weights the types that they are stored in on the GPU."""
    if not choice.placement:
        return expert
    # Beside a packed layer, a LoRA is made in float32.
    for weight in (weight for name, weight in expert.named_parameters() if "lora_" in name):
        weight.data = weight.data.to(torch.bfloat16)
    if choice.placement.fp8:
        expert.enable_layerwise_casting(torch.float8_e4m3fn, torch.bfloat16)
    return expert


def _free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
