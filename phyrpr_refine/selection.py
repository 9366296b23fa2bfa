"""The presets, and choosing one and a layout that fit the clip and the machine, before any weights are fetched."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import hardware
from .backbone import Adapter, Backbone, Transformer
from .base import RefineError, Sampling
from .comfy_files import REPOSITORY, ComfyFiles, comfy_files
from .hardware import PLACEMENTS, Machine, ModelFile, Needs, Placement, left_to_download, placement_for
from .ltx import LTX, LTX2
from .wan import WAN_5B, WAN_I2V, WAN_T2V

BY_HARDWARE = ("fast", "small")
CPU_AREA = 320 * 192
"""Attention grows with the square of the area, so even a toy model would take minutes on full frames."""
TFLOPS = 440, 110
"""What an H100 and an RTX 4090 reach, going by Wan's published timings."""


@dataclass(frozen=True)
class Preset:
    name: str
    backbone: Backbone
    sampling: Sampling
    distilled: bool = False
    """Whether it runs with the 4-step LoRAs."""
    stronger: str | None = None
    """The preset to move up to when its videos fail their checks."""
    model: str | None = None
    """The weights that it downloads, if not the backbone's own."""


PRESETS = {
    preset.name: preset
    for preset in [
        Preset("fast", WAN_I2V, Sampling(4, 1.0, euler=True), distilled=True, stronger="steady", model=REPOSITORY),
        Preset("steady", WAN_I2V, Sampling(8, 1.0, euler=True), distilled=True, stronger="medium", model=REPOSITORY),
        Preset("medium", WAN_I2V, replace(WAN_I2V.official, steps=20), stronger="paper", model=REPOSITORY),
        Preset("paper", WAN_I2V, WAN_I2V.official),
        Preset("small", WAN_5B, WAN_5B.official),
        Preset("ltx", LTX, LTX.official),
        Preset("ltx2", LTX2, LTX2.official),
        Preset("t2v", WAN_T2V, WAN_T2V.official),
    ]
}


def backbone_for(pipeline: str, config: Mapping[str, Any]) -> Backbone:
    for preset in PRESETS.values():
        if preset.backbone.recognises(pipeline, config):
            return preset.backbone
    raise RefineError(f"{pipeline} is not supported. Give a Wan, LTX-Video or LTX-2 model.")


def adapter_for(pipe: Any) -> Adapter:
    backbone = backbone_for(type(pipe).__name__, pipe.config)
    return backbone.adapter(pipe, backbone)


@dataclass(frozen=True)
class Choice:
    preset: Preset
    model: str
    loras: tuple[ModelFile, ...]
    """The 4-step LoRA of each expert, if they are used."""
    transformer: Transformer
    area: int
    """The pixels in a frame as the model makes it."""
    placement: Placement | None
    """None on a CPU."""
    download_gb: float
    comfy: ComfyFiles | None
    """None for a model in diffusers' layout."""

    @property
    def name(self) -> str:
        """Of the model, without the path of a folder, which must not be saved with a run."""
        if not Path(self.model).is_dir():
            return self.model
        return self.comfy.experts[0].name if self.comfy else Path(self.model).resolve().name

    def seconds(self, frames: int) -> tuple[float, float] | None:
        """Roughly how long sampling takes on an H100 and on an RTX 4090."""
        backbone = self.preset.backbone
        shape = self.transformer
        tokens = frames * self.area / (backbone.stride * backbone.multiple**2)
        per_token = 2 * shape.parameters + 4 * shape.layers * shape.width * tokens
        teraflops = self.preset.sampling.passes * tokens * per_token / 1e12
        return self.placement and (teraflops / TFLOPS[0], teraflops / TFLOPS[1])


def choose(
    preset: str = "auto",
    model: str | None = None,
    area: int = 832 * 480,
    seconds: float = 5.0,
    machine: Machine | None = None,
) -> Choice:
    """What to run for a clip of `area` pixels. `auto` takes the best preset that fits."""
    check_request(preset, model)
    machine = machine or hardware.this_machine()
    if not machine.gpu_gb and not (model and _is_toy(model)):
        raise RefineError(machine.why_no_gpu)
    refusals = []
    for candidate in _candidates(preset, model):
        try:
            return _fitted(candidate, model or candidate.model or candidate.backbone.model, area, seconds, machine)
        except RefineError as refusal:
            refusals.append(refusal)
    raise refusals[-1]


def check_request(preset: str, model: str | None) -> None:
    """Refuse what no machine could do. Reads only local files."""
    if preset not in ("auto", *PRESETS):
        raise RefineError(f"{preset!r} is not a preset. Choose from: {', '.join(PRESETS)}.")
    if model and not Path(model).is_dir() and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
        raise RefineError(f"the video model {model} is neither a folder nor a hub id such as {WAN_I2V.model}.")
    if model and Path(model).is_dir():
        described(model)


def _candidates(preset: str, model: str | None) -> list[Preset]:
    """A preset's settings suit only its own backbone, so another model gets those of its kind."""
    asked = [PRESETS[name] for name in (BY_HARDWARE if preset == "auto" else [preset])]
    if not model:
        return asked
    backbone = described(model)[0]
    suited = [one for one in asked if one.backbone is backbone]
    # Four steps without the LoRAs make mush, which only a toy can be forgiven.
    usable = [one for one in suited if not one.distilled or _loras_for(model) or (preset != "auto" and _is_toy(model))]
    official = (one for one in PRESETS.values() if one.backbone is backbone and one.sampling == backbone.official)
    return usable or [next(official)]


def _fitted(preset: Preset, model: str, area: int, seconds: float, machine: Machine) -> Choice:
    backbone = preset.backbone
    transformer = described(model)[1]
    loras = _loras_for(model) if preset.distilled else ()
    comfy = comfy_files(model)
    download_gb = sum(file.gb for file in loras + (comfy.weights if comfy else ()) if not file.is_here())
    expert_gb = 2 * transformer.parameters / 1e9
    others_gb = 0 if _is_toy(model) else backbone.others_gb
    if comfy:
        # The embeddings and the VAE are held at a higher precision than their files may have.
        expert_gb = min(expert_gb, comfy.experts[0].gb)
        others_gb = min(others_gb, comfy.text_encoder.gb + 2)
    else:
        whole_gb = (
            backbone.download_gb * _weights_gb(backbone, transformer) / _weights_gb(backbone, backbone.transformer)
        )
        download_gb += left_to_download(model, whole_gb)
    if download_gb > machine.disk_gb:
        raise RefineError(
            f"{model} is a download of about {download_gb:.0f} GB, and {hardware.hub_cache()} has "
            f"{machine.disk_gb:.0f} GB free. Make room, or set HF_HOME to a larger disk."
        )
    choice = Choice(preset, model, loras, transformer, min(area, CPU_AREA), None, download_gb, comfy)
    if not machine.gpu_gb:
        return choice
    least, most = backbone.areas
    # A tenth of a pass's memory does not shrink with the clip.
    length = 0.1 + 0.9 * min(seconds * backbone.fps / (backbone.max_frames - 1), 1)
    quantised = bool(comfy and comfy.quantised)
    for working in (min(max(area, least), most), least):
        scale = working / least * transformer.width / backbone.transformer.width
        work_gb = backbone.work_gb * scale * length
        needs = Needs(expert_gb, transformer.experts, others_gb, work_gb, backbone.vae_gb * scale, quantised)
        if placement := placement_for(needs, machine):
            return replace(choice, area=working, placement=placement)
    frugal = PLACEMENTS[-1]
    busy = f" Other programs hold {machine.busy_gb:.0f} GB more of the GPU." if machine.busy_gb >= 1 else ""
    raise RefineError(
        f"{backbone.name} needs a GPU with {math.ceil(frugal.gpu_gb(needs))} GB and {math.ceil(frugal.ram_gb(needs))} "
        f"GB of RAM, and this machine has {math.floor(machine.gpu_gb)} and {math.floor(machine.ram_gb)}.{busy}"
    )


def _weights_gb(backbone: Backbone, transformer: Transformer) -> float:
    return transformer.experts * 2 * transformer.parameters / 1e9 + backbone.others_gb


def _is_toy(model: str) -> bool:
    comfy = comfy_files(model)
    return sum(file.gb for file in comfy.weights) < 1 if comfy else hardware.is_toy(model)


def _loras_for(model: str) -> tuple[ModelFile, ...]:
    """Those in the model's own folder, or else the published ones if they fit its shape."""
    if comfy := comfy_files(model):
        return comfy.loras
    backbone, transformer = described(model)
    if all(Path(model, file.name).is_file() for file in backbone.loras):
        return tuple(replace(file, source=model) for file in backbone.loras)
    return backbone.loras if transformer == backbone.transformer else ()


def described(model: str) -> tuple[Backbone, Transformer]:
    """What a folder or hub id holds, from its config files or headers alone."""
    if comfy := comfy_files(model):
        return WAN_I2V, comfy.transformer
    for preset in PRESETS.values():
        if model == preset.backbone.model and not Path(model).is_dir():
            return preset.backbone, preset.backbone.transformer
    try:
        index = _config(model, "model_index.json")
        backbone = backbone_for(index["_class_name"], index)
        config = _config(model, "transformer/config.json")
        width = config["num_attention_heads"] * config["attention_head_dim"]
        experts = 2 if index.get("transformer_2", [None])[0] else 1
        if backbone is LTX2 and _config(model, "scheduler/scheduler_config.json").get("use_dynamic_shifting"):
            raise RefineError(f"{model} is not distilled, going by its scheduler. Use one such as {LTX2.model}.")
        ffn = config.get("ffn_dim", 4 * width)
        return backbone, Transformer(config["num_layers"], width, ffn, experts, backbone.transformer.sound)
    except (KeyError, TypeError, json.JSONDecodeError, UnicodeError) as error:
        raise RefineError(f"the config files of the video model {model} are damaged: {error}.") from None


def _config(model: str, name: str) -> dict[str, Any]:
    file = ModelFile(model, name).path()
    if not file.is_file():
        raise RefineError(f"{model} has no {name}. Give a whole diffusers pipeline, or ComfyUI's models folder.")
    return json.loads(file.read_bytes())
