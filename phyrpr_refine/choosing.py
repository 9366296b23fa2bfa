"""Choosing a preset and a layout that fit the clip and the machine, before any weights are fetched."""

import json
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from . import hardware
from .backbones.ltx import LTX
from .backbones.protocol import Backbone, Transformer
from .errors import RefineError, first_line
from .hardware import PLACEMENTS, Machine, Needs, Placement, is_toy, left_to_download, placement_for
from .presets import PRESETS, Preset, backbone_for, preset_named

BY_HARDWARE = ("fast", "small")
OTHERS_GB, LORA_GB = 12, 1.4
CPU_AREA = 320 * 192
"""Attention grows with the square of the area, so even a toy model would take minutes on full frames."""
TFLOPS = 440, 110
"""What an H100 and an RTX 4090 reach, going by Wan's published timings."""
NO_GPU = "no CUDA GPU was found, and the video model needs one with 24 GB or more."


@dataclass(frozen=True)
class Choice:
    preset: Preset
    model: str
    loras: str | None
    """The folder or hub id that holds the 4-step LoRAs, if they are used."""
    transformer: Transformer
    area: int
    """The pixels in a frame as the model makes it."""
    placement: Placement | None
    """None on a CPU."""
    download_gb: float

    def seconds(self, frames: int) -> tuple[float, float] | None:
        """Roughly how long sampling takes on an H100 and on an RTX 4090."""
        backbone, shape = self.preset.backbone, self.transformer
        tokens = frames * self.area / (backbone.stride * backbone.multiple**2)
        per_token = 2 * shape.parameters + 4 * shape.layers * shape.width * tokens
        operations = self.preset.sampling.passes * tokens * per_token
        return (operations / TFLOPS[0] / 1e12, operations / TFLOPS[1] / 1e12) if self.placement else None


def choose(preset: str = "auto", model: str | None = None, area: int = 832 * 480, seconds: float = 5.0) -> Choice:
    """What to run for a clip of `area` pixels. `auto` takes the best preset that fits without streaming its blocks."""
    check_request(preset, model)
    if not model:
        check_length(_candidates(preset, None)[0].backbone, seconds)
    machine = hardware.this_machine()
    if not machine.gpu_gb and not (model and is_toy(model)):
        raise RefineError(NO_GPU)
    choices, refusals = [], []
    for candidate in _candidates(preset, model):
        try:
            check_length(candidate.backbone, seconds)
            choices.append(_fitted(candidate, model or candidate.backbone.model, area, machine))
        except RefineError as refusal:
            refusals.append(refusal)
    if not choices:
        raise refusals[-1]
    return next((one for one in choices if one.placement and one.placement.offload != "blocks"), choices[-1])


def check_request(preset: str, model: str | None, seconds: float = 0.0) -> None:
    """Refuse what no machine could do. Reads only local files."""
    if preset != "auto":
        preset_named(preset)
    if model and not Path(model).is_dir() and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
        raise RefineError(f"the video model {model} is neither a folder nor a hub id such as {LTX.model}.")
    if Path(model).is_dir() if model else preset != "auto":
        check_length(_candidates(preset, model)[0].backbone, seconds)


def check_length(backbone: Backbone, seconds: float) -> None:
    if seconds > backbone.max_seconds:
        longer = f" or, for up to {LTX.max_seconds:.0f} s, use the preset ltx" if seconds <= LTX.max_seconds else ""
        raise RefineError(
            f"the clip lasts {seconds:g} s, and {backbone.name} makes at most {backbone.max_seconds:g} s "
            f"({backbone.max_frames} frames at {backbone.fps} fps); shorten it{longer}."
        )


def _candidates(preset: str, model: str | None) -> list[Preset]:
    """A preset's settings suit only its own backbone, so another model gets those of its kind."""
    asked = [preset_named(name) for name in (BY_HARDWARE if preset == "auto" else [preset])]
    if not model:
        return asked
    backbone = described(model)[0]
    suited = [one for one in asked if one.backbone is backbone]
    # Four steps without the LoRAs make mush, which only a toy can be forgiven.
    usable = [one for one in suited if not one.distilled or _loras_for(model) or (preset != "auto" and is_toy(model))]
    official = (one for one in PRESETS.values() if one.backbone is backbone and one.sampling == backbone.official)
    return usable or [next(official)]


def _fitted(preset: Preset, model: str, area: int, machine: Machine) -> Choice:
    backbone, transformer = preset.backbone, described(model)[1]
    loras = _loras_for(model) if preset.distilled else None
    whole_gb = backbone.download_gb * _weights_gb(transformer) / _weights_gb(backbone.transformer)
    download_gb = left_to_download(model, whole_gb) + (left_to_download(loras, LORA_GB) if loras else 0)
    if download_gb > machine.disk_gb:
        raise RefineError(
            f"{model} is a download of about {download_gb:.0f} GB, and {hardware.hub_cache()} has "
            f"{machine.disk_gb:.0f} GB free. Make room, or set HF_HOME to a larger disk."
        )
    choice = Choice(preset, model, loras, transformer, min(area, CPU_AREA), None, download_gb)
    if not machine.gpu_gb:
        return choice
    least, most = backbone.areas
    for working in (min(max(area, least), most), least):
        work_gb = backbone.work_gb * working / least * transformer.width / backbone.transformer.width
        needs = Needs(2 * transformer.parameters / 1e9, transformer.experts, 0 if is_toy(model) else OTHERS_GB, work_gb)
        if placement := placement_for(needs, machine):
            return replace(choice, area=working, placement=placement)
    frugal = PLACEMENTS[-1]
    raise RefineError(
        f"{backbone.name} needs a GPU with {frugal.gpu_gb(needs):.0f} GB and {frugal.ram_gb(needs):.0f} "
        f"GB of RAM, and this machine has {machine.gpu_gb:.0f} and {machine.ram_gb:.0f}."
    )


def _weights_gb(transformer: Transformer) -> float:
    return transformer.experts * 2 * transformer.parameters / 1e9 + OTHERS_GB


def _loras_for(model: str) -> str | None:
    """Those in the model's own folder, or else the published ones if they fit its shape."""
    backbone, transformer = described(model)
    if all((Path(model) / name).is_file() for name in backbone.loras):
        return model
    return backbone.lora_repository if transformer == backbone.transformer else None


def described(model: str) -> tuple[Backbone, Transformer]:
    """What a folder or hub id holds, from its config files alone."""
    for preset in PRESETS.values():
        if model == preset.backbone.model and not Path(model).is_dir():
            return preset.backbone, preset.backbone.transformer
    try:
        index = _config(model, "model_index.json")
        backbone = backbone_for(index["_class_name"], index)
        config = _config(model, "transformer/config.json")
        width = config["num_attention_heads"] * config["attention_head_dim"]
        experts = 2 if index.get("transformer_2", [None])[0] else 1
        return backbone, Transformer(config["num_layers"], width, config.get("ffn_dim", 4 * width), experts)
    except (KeyError, TypeError, json.JSONDecodeError, UnicodeError) as error:
        raise RefineError(f"the config files of the video model {model} are damaged: {error}.") from None


def _config(model: str, name: str) -> dict[str, Any]:
    file = model_file(model, name)
    if not file.is_file():
        raise RefineError(f"{model} has no {name}. Give a folder that holds a whole diffusers pipeline.")
    return json.loads(file.read_bytes())


def model_file(model: str, name: str) -> Path:
    return Path(model) / name if Path(model).is_dir() else _fetched(model, name)


@cache
def _fetched(model: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except (OSError, ValueError) as error:
        raise RefineError(f"{model} is no folder, and the hub gave no {name}: {first_line(error)}") from None
