"""The parts of diffusers' Wan pipeline from ComfyUI's single files, which hold no config: shapes must tell it.

Weights in scaled fp8 or GGUF stay in memory as they are in the file, and a layer is unpacked only to run.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import init_empty_weights
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers, convert_wan_vae_to_diffusers
from diffusers.quantizers.gguf.utils import SUPPORTED_GGUF_QUANT_TYPES, GGUFParameter, dequantize_gguf_tensor
from gguf import GGUFReader
from safetensors.torch import load_file
from sentencepiece import sentencepiece_model_pb2
from tokenizers.models import Unigram
from torch import Tensor, nn
from transformers import T5Tokenizer, UMT5Config, UMT5EncoderModel

from .base import RefineError
from .comfy_files import SCALES, ComfyFiles, count_blocks, header_of
from .wan import BOUNDARY, WAN_I2V, wan_scheduler

HEAD_WIDTH = 128


@dataclass(frozen=True)
class Weight:
    data: Tensor
    shape: tuple[int, ...]
    unpack: Callable[[Tensor, torch.dtype], Tensor] | None = None
    """Given if `data` is packed. It is then int8, which neither diffusers nor T5 casts, or casts its input to."""

    def value(self, dtype: torch.dtype) -> Tensor:
        return self.unpack(self.data, dtype) if self.unpack else self.data.to(dtype)


class PackedLinear(nn.Linear):
    def __init__(self, weight: Weight, bias: nn.Parameter | None) -> None:
        super().__init__(weight.shape[1], weight.shape[0], device="meta")
        self.weight = nn.Parameter(weight.data, requires_grad=False)
        self.unpack = weight.unpack or Tensor.to
        self.register_parameter("bias", bias)

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(input, self.unpack(self.weight, input.dtype), self.bias)


def scaled_weights(tensors: dict[str, Tensor]) -> dict[str, Weight]:
    """The tensors of a safetensors file. An fp8 weight with no scale beside it stands for itself."""
    scales = {name.rpartition(".")[0] + ".weight": float(one) for name, one in tensors.items() if name.endswith(SCALES)}

    def weight(name: str, tensor: Tensor) -> Weight:
        if tensor.dtype not in (torch.float8_e4m3fn, torch.float8_e5m2):
            return Weight(tensor * scales[name] if name in scales else tensor, tensor.shape)
        return Weight(tensor.view(torch.int8), tensor.shape, partial(_from_fp8, tensor.dtype, scales.get(name, 1.0)))

    return {name: weight(name, tensor) for name, tensor in tensors.items()}


def gguf_weights(reader: GGUFReader) -> dict[str, Weight]:
    weights = {}
    for one in reader.tensors:
        data = torch.from_numpy(np.array(one.data))
        shape = tuple(map(int, one.shape[::-1]))
        if data.is_floating_point():
            weights[one.name] = Weight(data, shape)
        elif one.tensor_type in SUPPORTED_GGUF_QUANT_TYPES:
            weights[one.name] = Weight(data.view(torch.int8), shape, partial(_from_gguf, one.tensor_type))
        else:
            raise RefineError(f"GGUF's type {one.tensor_type.name} cannot be read. Use one such as Q4_K_M or Q8_0.")
    return weights


def fill(model: Any, weights: dict[str, Weight], dtype: torch.dtype, in_fp32: list[str] | None = None) -> Any:
    """Give every parameter of `model` its weight. The linear layers of its blocks stay packed."""
    for name, empty in list(model.named_parameters(remove_duplicate=False)):
        if name not in weights or np.prod(weights[name].shape) != empty.numel():
            raise RefineError(f"its file has no {name} of the shape {tuple(empty.shape)}.")
        owner, _, part = name.rpartition(".")
        weight = weights[name]
        layer = model.get_submodule(owner)
        if weight.unpack and "block" in owner and part == "weight" and isinstance(layer, nn.Linear):
            model.set_submodule(owner, PackedLinear(weight, layer.bias))
        else:
            value = weight.value(torch.float32 if set(name.split(".")) & set(in_fp32 or []) else dtype)
            layer.register_parameter(part, nn.Parameter(value.reshape(empty.shape), requires_grad=False))
    return model.eval()


def _from_fp8(stored_as: torch.dtype, scale: float, data: Tensor, dtype: torch.dtype) -> Tensor:
    return data.view(stored_as).to(dtype).mul_(scale)


def _from_gguf(stored_as: Any, data: Tensor, dtype: torch.dtype) -> Tensor:
    packed = GGUFParameter(data.view(torch.uint8), quant_type=stored_as)  # pyright: ignore[reportCallIssue]
    return dequantize_gguf_tensor(packed).to(dtype)


GGUF_LAYERS = {
    **{f"attn_{part}": f"0.SelfAttention.{part}" for part in "qkvo"},
    "attn_rel_b": "0.SelfAttention.relative_attention_bias",
    "attn_norm": "0.layer_norm",
    "ffn_gate": "1.DenseReluDense.wi_0",
    "ffn_up": "1.DenseReluDense.wi_1",
    "ffn_down": "1.DenseReluDense.wo",
    "ffn_norm": "1.layer_norm",
}
"""llama.cpp's names within a block of T5, and transformers'."""


def load_expert(file: Path, dtype: torch.dtype) -> Any:
    shapes = header_of(file).shapes
    with init_empty_weights():
        expert = WanTransformer3DModel(
            num_layers=count_blocks(shapes, "blocks."),
            num_attention_heads=shapes["patch_embedding.weight"][0] // HEAD_WIDTH,
            attention_head_dim=HEAD_WIDTH,
            in_channels=shapes["patch_embedding.weight"][1],
            ffn_dim=shapes["blocks.0.ffn.0.weight"][0],
            text_dim=shapes["text_embedding.0.weight"][1],
        )
    return fill(expert, convert_wan_transformer_to_diffusers(_weights(file)), dtype, expert._keep_in_fp32_modules)


def load_others(files: ComfyFiles, dtype: torch.dtype) -> dict[str, Any]:
    """All that the pipeline is made with, but for its experts."""
    weights = _weights(files.vae.path())
    with init_empty_weights():
        vae = AutoencoderKLWan(base_dim=weights["encoder.conv1.weight"].shape[0])
    vae = fill(vae, convert_wan_vae_to_diffusers(weights), torch.float32)
    weights, tokenizer = _text_parts(files.text_encoder.path())
    return {
        "vae": vae,
        "tokenizer": tokenizer,
        "text_encoder": _text_encoder(weights, dtype),
        "scheduler": wan_scheduler(WAN_I2V.official),
        "boundary_ratio": BOUNDARY,
    }


def _weights(file: Path) -> dict[str, Weight]:
    return gguf_weights(GGUFReader(file)) if file.suffix == ".gguf" else scaled_weights(load_file(file))


def _text_parts(file: Path) -> tuple[dict[str, Weight], Any]:
    """The text encoder's weights, and the tokenizer that is stored with them."""
    if file.suffix == ".gguf":
        reader = GGUFReader(file)
        weights = {_t5_name(name): weight for name, weight in gguf_weights(reader).items()}
        pieces, scores = (reader.fields[f"tokenizer.ggml.{name}"].contents() for name in ("tokens", "scores"))
        return weights, _tokenizer(list(zip(pieces, scores, strict=True)))
    weights = _weights(file)
    model = vars(sentencepiece_model_pb2)["ModelProto"].FromString(weights["spiece_model"].data.numpy().tobytes())
    return weights, _tokenizer([(one.piece, one.score) for one in model.pieces])


def _tokenizer(vocabulary: list[tuple[str, float]]) -> Any:
    """T5's class takes piece 2 for the unknown one and never spells in bytes. umT5's vocabulary says otherwise."""
    pieces = [piece for piece, _ in vocabulary]
    tokenizer: Any = T5Tokenizer(vocabulary, extra_ids=0)
    tokenizer.backend_tokenizer.model = Unigram(vocabulary, pieces.index("<unk>"), byte_fallback="<0x00>" in pieces)
    return tokenizer


def _t5_name(name: str) -> str:
    if block := re.fullmatch(r"enc\.blk\.(\d+)\.(\w+)\.weight", name):
        return f"encoder.block.{block[1]}.layer.{GGUF_LAYERS.get(block[2])}.weight"
    return name.replace("token_embd", "shared").replace("enc.output_norm", "encoder.final_layer_norm")


def _text_encoder(weights: dict[str, Weight], dtype: torch.dtype) -> Any:
    shapes = {name: weight.shape for name, weight in weights.items()}
    layer = "encoder.block.0.layer"
    heads = shapes[f"{layer}.0.SelfAttention.relative_attention_bias.weight"][1]
    config: dict[str, Any] = {
        "vocab_size": shapes["shared.weight"][0],
        "d_model": shapes["shared.weight"][1],
        "d_kv": shapes[f"{layer}.0.SelfAttention.q.weight"][0] // heads,
        "d_ff": shapes[f"{layer}.1.DenseReluDense.wi_0.weight"][0],
        "num_heads": heads,
        "num_layers": count_blocks(shapes, "encoder.block."),
    }
    with init_empty_weights():
        encoder = UMT5EncoderModel(UMT5Config(feed_forward_proj="gated-gelu", **config))
    # Unpacked once, so that both of its names share 2 GB.
    embedding = Weight(weights["shared.weight"].value(dtype), shapes["shared.weight"])
    fill(encoder, weights | dict.fromkeys(("shared.weight", "encoder.embed_tokens.weight"), embedding), dtype)
    encoder.encoder.embed_tokens.weight = encoder.shared.weight
    return encoder
