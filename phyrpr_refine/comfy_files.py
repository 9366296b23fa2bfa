"""Finding Wan2.2 I2V-A14B among the single files of a ComfyUI models folder, from their names and headers."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath

from .backbone import Transformer
from .base import RefineError, first_line
from .hardware import FORMER_NAMES, ModelFile
from .wan import WAN_I2V

Shapes = dict[str, tuple[int, ...]]
PREFIX = "model.diffusion_model."
SCALES = "scale_weight", "weight_scale"
"""What an fp8 layer's weight is multiplied by, as older and newer versions of ComfyUI name it."""
EXPERT_FOLDERS = "diffusion_models", "unet"
EXPERT_NAME = r"(?=.*wan)(?=.*i2v).*high"
TEXT_ENCODER_NAME = ".*umt5"
LORA_NAME = r"(?=.*wan2.?2)(?=.*i2v)(?=.*4.?step).*high.*safetensors"


@dataclass(frozen=True)
class ComfyFiles:
    experts: tuple[ModelFile, ...]
    text_encoder: ModelFile
    vae: ModelFile
    loras: tuple[ModelFile, ...]
    transformer: Transformer
    quantised: bool

    @property
    def weights(self) -> tuple[ModelFile, ...]:
        return self.vae, self.text_encoder, *self.experts


REPOSITORY = "Comfy-Org/Wan-2.2"
TEXT_REPOSITORY = "Comfy-Org/Wan_2.1_ComfyUI_repackaged"


def _published(name: str, gb: float) -> tuple[ModelFile, ...]:
    return tuple(
        ModelFile(REPOSITORY, f"split_files/{name.format(noise)}.safetensors", gb) for noise in ("high", "low")
    )


PUBLISHED = ComfyFiles(
    experts=_published("diffusion_models/wan2.2_i2v_{}_noise_14B_fp8_scaled", 14.3),
    text_encoder=ModelFile(TEXT_REPOSITORY, "split_files/text_encoders/umt5_xxl_fp8_e4m3fn_scaled.safetensors", 6.7),
    vae=ModelFile(REPOSITORY, "split_files/vae/wan_2.1_vae.safetensors", 0.25),
    loras=_published("loras/wan2.2_i2v_lightx2v_4steps_lora_v1_{}_noise", 1.2),
    transformer=WAN_I2V.transformer,
    quantised=True,
)
"""The files of ComfyUI's own template."""


@dataclass(frozen=True)
class Header:
    shapes: Shapes
    quantised: bool


def comfy_files(model: str) -> ComfyFiles | None:
    """None if `model` is not in ComfyUI's layout. ComfyUI's own folder does as well as `models` in it."""
    if not Path(model).is_dir():
        return PUBLISHED if model in (REPOSITORY, FORMER_NAMES[REPOSITORY]) else None
    roots = [Path(model, inner) for inner in ("", "models", "split_files")]
    root = next((root for root in roots if any((root / name).is_dir() for name in EXPERT_FOLDERS)), None)
    if not root or Path(model, "model_index.json").exists():
        return None
    experts = _first(_found(root, EXPERT_FOLDERS, EXPERT_NAME), _is_expert, root, *PUBLISHED.experts)
    (text,) = _first(_found(root, ("text_encoders", "clip"), TEXT_ENCODER_NAME), _is_umt5, root, PUBLISHED.text_encoder)
    (vae,) = _first(_found(root, ("vae",), ".*wan"), _is_vae, root, PUBLISHED.vae)
    header = header_of(experts[0].path())
    inner, width = header.shapes["blocks.0.ffn.0.weight"]
    transformer = Transformer(count_blocks(header.shapes, "blocks."), width, inner, 2)
    loras = [*_found(root, ("loras",), LORA_NAME), PUBLISHED.loras if transformer == WAN_I2V.transformer else ()]
    return ComfyFiles(experts, text, vae, loras[0], transformer, header.quantised)


def matching(paths: list[str], pattern: str) -> list[tuple[str, ...]]:
    """The files whose names fit, the template's own first. A high-noise file counts only with its low-noise twin."""
    usual = {Path(one.name).name for one in (*PUBLISHED.weights, *PUBLISHED.loras)}
    names = {path: PureWindowsPath(path).name for path in paths}
    fitting = [path for path in paths if re.match(pattern, names[path], re.I)]
    fitting.sort(key=lambda path: names[path] not in usual)
    if "high" not in pattern:
        return [(path,) for path in fitting]
    keys = {path: path.lower().replace("low", "high") for path in paths}
    return [(high, low) for high in fitting for low in paths if keys[low] == keys[high] and low.lower() != high.lower()]


def count_blocks(shapes: Shapes, prefix: str) -> int:
    return len({name.removeprefix(prefix).partition(".")[0] for name in shapes if name.startswith(prefix)})


def header_of(file: Path) -> Header:
    return _header(file, file.stat().st_mtime_ns)


@cache
def _header(file: Path, _modified: int) -> Header:
    from gguf import GGUFReader
    from safetensors import SafetensorError, safe_open

    try:
        if file.suffix == ".gguf":
            tensors = GGUFReader(file).tensors
            found = {one.name: (tuple(map(int, one.shape[::-1])), one.tensor_type.name) for one in tensors}
        else:
            with safe_open(file, "numpy") as opened:
                slices = {name: opened.get_slice(name) for name in list(opened.keys())}
                found = {name: (tuple(one.get_shape()), one.get_dtype()) for name, one in slices.items()}
    except (OSError, ValueError, IndexError, SafetensorError) as error:
        raise RefineError(f"{file.name} is damaged, or only partly downloaded: {first_line(error)}") from None
    kinds = {kind for name, (_, kind) in found.items() if name.endswith(".weight")}
    scales = {shape for name, (shape, _) in found.items() if name.endswith(SCALES)}
    if kinds & {"U8", "I8"} or scales - {(), (1,)}:
        raise RefineError(f"{file.name} is quantised in a way that cannot be read. Use scaled fp8, GGUF or 16 bits.")
    shapes = {name.removeprefix(PREFIX): shape for name, (shape, _) in found.items()}
    return Header(shapes, bool(kinds - {"F32", "F16", "BF16"}))


def _is_expert(shapes: Shapes) -> bool:
    """It reads a first frame in 20 further channels, and has none of Wan2.1's layers for CLIP."""
    channels = shapes.get("patch_embedding.weight", ())[1:2]
    return channels == (36,) and "blocks.0.ffn.0.weight" in shapes and "img_emb.proj.0.bias" not in shapes


def _is_umt5(shapes: Shapes) -> bool:
    """With its tokenizer, which a GGUF file always has."""
    return {"spiece_model", "shared.weight"} <= shapes.keys() or "enc.blk.0.attn_rel_b.weight" in shapes


def _is_vae(shapes: Shapes) -> bool:
    """Wan2.1's, of 16 channels. The one named for Wan2.2 is the 5B model's."""
    return shapes.get("conv2.weight", ())[:1] == (16,)


def _found(root: Path, folders: tuple[str, ...], pattern: str) -> list[tuple[ModelFile, ...]]:
    """As `matching`. After the template's own files come the smallest, which are the likeliest to fit."""
    walked = (step for folder in folders for step in os.walk(root / folder, followlinks=True))
    paths = [Path(folder, name) for folder, _, names in walked for name in sorted(names)]
    weights = [path for path in paths if path.suffix in (".safetensors", ".gguf") and path.is_file()]
    files = {str(path): ModelFile(str(path.parent), path.name, path.stat().st_size / 1e9) for path in weights}
    found = matching(sorted(files, key=lambda path: files[path].gb), pattern)
    return [tuple(files[path] for path in group) for group in found]


def _first(
    groups: list[tuple[ModelFile, ...]], fits: Callable[[Shapes], bool], root: Path, *examples: ModelFile
) -> tuple[ModelFile, ...]:
    refusals = []
    for files in groups:
        try:
            if all(fits(header_of(file.path()).shapes) for file in files):
                return files
        except RefineError as refusal:
            refusals.append(refusal)
    wanted = " and ".join(example.name.removeprefix("split_files/") for example in examples)
    missing = RefineError(f"{root} lacks part of {WAN_I2V.name}, such as {wanted} of {examples[0].source}.")
    raise next(iter(refusals), missing)
