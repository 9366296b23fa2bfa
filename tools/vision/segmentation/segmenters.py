"""The models behind `segment`, each reduced to an encoder and a decoder."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError, SetupError
from ..images import Size, resized, size_of
from .networks import IMAGENET, Model, Network, device, from_hub, low_precision, pixels_of, whole_model

PACKAGE = "sam2:"
NAMED = 0.4
"""The score from which SAM 3 is believed that an object is what the text names."""
CPU_SIZE = 672, 448
"""The long and the short side of what SAM 2.1 is shown on a CPU, at a fifth of the cost of its own 1024 square.
Multiples of 224 fill its windows of attention with no padding. A smaller size loses legs and tails."""
NEARLY_SQUARE = 1.3
"""The aspect ratio under which an image is shown square, since its balls would be squashed too far."""
Cells = tuple[int, int, int, int]
"""Left, top, right and bottom, in cells of the coarsest features."""
Answer = tuple[np.ndarray, np.ndarray]
"""The decoder's logits and scores."""


class Segmenter:
    """A SAM of any kind, on arrays."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.fingerprint: list[float] = network.constants["fingerprint"]
        """Tells apart two sets of weights under one name."""

    def input_size(self, width: int, height: int) -> Size:
        long, short = self.network.constants["size"]
        short = long if max(width, height) < NEARLY_SQUARE * min(width, height) else short
        return (long, short) if width >= height else (short, long)

    def encode(self, image: np.ndarray) -> list[np.ndarray]:
        shown = resized(image, self.input_size(*size_of(image)))
        return self.network.run("encode", pixels_of(shown, *self.network.constants["colours"]))

    def decode(self, features: list[np.ndarray], cells: Cells, points: np.ndarray, labels: list[int]) -> Answer:
        """The logits over `cells` and the scores of four masks. Points are fractions of the image."""
        levels = [np.ascontiguousarray(level[0].transpose(1, 2, 0)) for level in features[-3:]]
        centred = (points - 0.5) * self.input_size(*size_of(levels[-1])) + self.network.constants["side"] / 2
        prompt = (centred - 0.5).astype(np.float32), np.array(labels)
        logits, scores = self.network.run("decode", *levels, np.array(cells), *prompt)
        return logits, scores

    def by_name(self, features: list[np.ndarray], text: str) -> list[np.ndarray]:
        """The logits over the whole image of each object that `text` names, the surest first."""
        if not self.network.constants.get("reads_text"):
            raise InputError("This segmenter reads no text. Give a box or a point instead.")
        logits, scores = self.network.run("by_name", features[0], text)
        return [logits[n] for n in np.argsort(-scores) if scores[n] > NAMED]


@cache
def load(name: str) -> Segmenter:
    """From a hub id or a folder, or from `sam2:` and a hub id or a checkpoint. A cached model needs no network."""
    is_package = name.startswith(PACKAGE)
    build = partial(_from_package if is_package else _from_transformers, name.removeprefix(PACKAGE))
    exported = device() == "cpu" and not is_package
    return Segmenter(Network(name, partial(from_hub, "segmenter", name, build), exported))


def _from_transformers(name: str, **options: Any) -> Model:
    import transformers

    kind = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False, **options).model_type
    if build := {"sam2": _sam2, "sam2_video": _sam2, "sam3_video": _sam3}.get(kind):
        return build(name, **options)
    raise SetupError(f"The segmenter {name} is a {kind} model. Set PHYRPR_SEGMENTER to SAM 2.1 or SAM 3.")


def _sam2(name: str, **options: Any) -> Model:
    import transformers

    config = transformers.Sam2Config.from_pretrained(name, **options)
    sam = whole_model(transformers.Sam2Model, name, config=config, **options).to(device())
    _streamline(sam.vision_encoder.backbone)

    def encode(pixels: Any) -> list[Any]:
        finest, finer, coarse = sam.vision_encoder(pixels).fpn_hidden_states
        coarse = coarse + sam.no_memory_embedding.view(1, -1, 1, 1)
        return [sam.mask_decoder.conv_s0(finest), sam.mask_decoder.conv_s1(finer), coarse]

    channels = sam.no_memory_embedding.numel()
    shapes = {"finest": (16, 24, channels // 8), "finer": (8, 12, channels // 4), "coarse": (4, 6, channels)}
    levels = {key: np.zeros(shape, np.float32) for key, shape in shapes.items()}
    prompt = {"cells": np.array([0, 0, 2, 3]), "points": np.zeros((2, 2), np.float32), "labels": np.array([1, 1])}
    examples = {"encode": {"pixels": np.zeros((1, 3, 224, 448), np.float32)}, "decode": levels | prompt}
    varying = {"pixels": [2, 3], "points": [0], "labels": [0]} | {key: [0, 1] for key in levels}
    constants = _constants(sam, sam.prompt_encoder.input_image_size, IMAGENET)
    constants |= {"size": CPU_SIZE} if device() == "cpu" else {}
    return Model(sam, {"encode": encode, "decode": _decoder_of(sam)}, constants, examples, varying)


def _streamline(hiera: Any) -> None:
    """The same sums in forms that ONNX Runtime does quickly. Its bicubic resize alone took a fifth of the encoder."""
    import torch
    from torch.nn.functional import interpolate, linear

    def position_embedding(size: tuple[int, int]) -> Any:
        identity = torch.eye(hiera.pos_embed.shape[-1], device=hiera.pos_embed.device)[None, None]
        down, across = (interpolate(identity, (side, identity.shape[-1]), mode="bicubic")[0, 0] for side in size)
        windows = hiera.pos_embed_window.tile([side // hiera.pos_embed_window.shape[-1] for side in size])
        return (down @ hiera.pos_embed @ across.T + windows).permute(0, 2, 3, 1)

    def in_one_product(layer: Any, input: Any) -> Any:
        return linear(input.flatten(0, -2), layer.weight, layer.bias).reshape(*input.shape[:-1], -1)

    hiera._get_pos_embed = position_embedding
    for layer in hiera.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.forward = partial(in_one_product, layer)


def _sam3(name: str, **options: Any) -> Model:
    """Its tracker takes points and its detector takes text, on one pass of the backbone."""
    import transformers
    from transformers.models.sam3.modeling_sam3 import Sam3VisionEncoderOutput

    tokenizer = transformers.CLIPTokenizer.from_pretrained(name, **options)
    tracker = whole_model(transformers.Sam3TrackerModel, name, **options).to(device())
    detector = whole_model(transformers.Sam3Model, name, **options)
    del detector.vision_encoder.backbone
    detector.to(device())

    def encode(pixels: Any) -> list[Any]:
        seen = []
        neck = tracker.vision_encoder.neck
        with neck.register_forward_pre_hook(lambda _, given: seen.extend(given)), low_precision():
            levels = tracker.get_image_embeddings(pixels)
        return [*seen, *levels]

    def by_name(features: Any, text: str) -> tuple[Any, Any]:
        words = tokenizer(text, return_tensors="pt", padding="max_length", truncation=True, max_length=32)
        levels, positions = detector.vision_encoder.neck(features)
        seen = Sam3VisionEncoderOutput(fpn_hidden_states=levels, fpn_position_encoding=positions)
        found = detector(vision_embeds=seen, **words.to(device()))
        return found.pred_masks[0], (found.pred_logits.sigmoid() * found.presence_logits.sigmoid())[0]

    constants = _constants(tracker, tracker.prompt_encoder.input_image_size, [(0.5, 0.5, 0.5)] * 2)
    methods = {"encode": encode, "decode": _decoder_of(tracker), "by_name": by_name}
    return Model(tracker, methods, constants | {"reads_text": True})


def _from_package(name: str, **options: Any) -> Model:
    from huggingface_hub import hf_hub_download

    try:
        from sam2.build_sam import HF_MODEL_ID_TO_FILENAMES, build_sam2  # pyright: ignore[reportMissingImports]
    except ImportError as error:
        raise SetupError(f"{PACKAGE}{name} needs the sam2 extra ({error}). See docs/objects.md.") from None
    for model_id, (config, file) in HF_MODEL_ID_TO_FILENAMES.items():
        if name == model_id or Path(name).name == file:
            checkpoint = hf_hub_download(name, file, **options) if name == model_id else name
            return _packaged(build_sam2(config, checkpoint, device=device()))
    raise SetupError(f"The sam2 package does not know {name}. It knows {', '.join(HF_MODEL_ID_TO_FILENAMES)}.")


def _packaged(sam: Any) -> Model:
    def encode(pixels: Any) -> list[Any]:
        with low_precision():
            *fine, coarse = sam.forward_image(pixels)["backbone_fpn"][-3:]
        return [*fine, coarse + sam.no_mem_embed.view(1, -1, 1, 1)]

    def decode(finest: Any, finer: Any, coarse: Any, cells: Any, points: Any, labels: Any) -> tuple[Any, Any]:
        sparse, dense = sam.sam_prompt_encoder((points[None], labels[None]), None, None)
        parts = _cropped(cells, finest, finer, coarse, sam.sam_prompt_encoder.get_dense_pe()[0].permute(1, 2, 0))
        *fine, grid, positions = (part.permute(2, 0, 1)[None] for part in parts)
        logits, scores, *_ = sam.sam_mask_decoder.predict_masks(
            grid, positions, sparse, dense[..., :1, :1], False, fine
        )
        return logits[0], scores[0]

    return Model(sam, {"encode": encode, "decode": decode}, _constants(sam, sam.image_size, IMAGENET))


def _constants(sam: Any, side: int, colours: Any) -> dict[str, Any]:
    fingerprint = [weights.flatten()[0].item() for weights in sam.parameters()]
    return {"side": side, "size": (side, side), "colours": colours, "fingerprint": fingerprint}


def _cropped(cells: Any, finest: Any, finer: Any, coarse: Any, positions: Any) -> list[Any]:
    """The two fine levels, the coarse one and its positions, each with channels last.

    A smaller image lies in the middle of SAM's square, so that its cells are as far apart as in training. With their
    positions stretched over the whole square, a click often gives only a part.
    """
    left, top, right, bottom = cells.unbind()
    positions = positions[(positions.shape[0] - coarse.shape[0]) // 2 :, (positions.shape[1] - coarse.shape[1]) // 2 :]
    zooms = zip((finest, finer, coarse, positions), (4, 2, 1, 1), strict=True)
    return [level[top * zoom : bottom * zoom, left * zoom : right * zoom] for level, zoom in zooms]


def _decoder_of(sam: Any) -> Callable[..., tuple[Any, Any]]:
    """The four masks and scores that transformers' decoder gives, with the sums in an order that suits a CPU.

    A prompt has about 8 tokens and an image thousands of cells, so each projection is applied to the tokens, never to
    the cells. Channels stay last throughout, which makes the upscaling two plain products.
    """
    import torch

    decoder = sam.mask_decoder
    everywhere = sam.get_image_wide_positional_embeddings()[0].permute(1, 2, 0).contiguous()
    learned = torch.cat([one.weight for one in (decoder.obj_score_token, decoder.iou_token, decoder.mask_tokens)])

    def decode(finest: Any, finer: Any, coarse: Any, cells: Any, points: Any, labels: Any) -> tuple[Any, Any]:
        finest, finer, coarse, positions = _cropped(cells, finest, finer, coarse, everywhere)
        sparse, _ = sam.prompt_encoder(points[None, None], labels[None, None], None, None)
        prompt = torch.cat([learned, sparse[0, 0]])[None, None]
        grid = coarse.flatten(0, 1) + sam.prompt_encoder.no_mask_embed.weight
        tokens, grid = _attended(decoder.transformer, prompt, grid, positions.flatten(0, 1))
        readers = torch.cat([mlp(tokens[2 + n : 3 + n]) for n, mlp in enumerate(decoder.output_hypernetworks_mlps)])
        return _upscaled(decoder, grid, readers, finest, finer), decoder.iou_prediction_head(tokens[1:2])[0]

    return decode


def _attended(transformer: Any, prompt: Any, cells: Any, positions: Any) -> tuple[Any, Any]:
    """The tokens and the cells, once each has attended to the other."""
    tokens = prompt
    for layer in transformer.layers:
        if layer.skip_first_layer_pe:
            tokens = layer.self_attn(tokens, tokens, tokens)[0]
        else:
            tokens = tokens + layer.self_attn(tokens + prompt, tokens + prompt, tokens)[0]
        tokens = layer.layer_norm1(tokens)
        placed = cells + positions
        tokens = layer.layer_norm2(
            tokens + _from_cells(layer.cross_attn_token_to_image, tokens + prompt, placed, cells)
        )
        tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
        cells = layer.layer_norm4(_with_tokens(layer.cross_attn_image_to_token, cells, placed, tokens + prompt, tokens))
    tokens = tokens + _from_cells(transformer.final_attn_token_to_image, tokens + prompt, cells + positions, cells)
    return transformer.layer_norm_final_attn(tokens)[0, 0], cells


def _by_head(attention: Any, tokens: Any) -> Any:
    heads = attention.num_attention_heads
    return tokens.reshape(-1, heads, attention.q_proj.out_features // heads).transpose(0, 1)


def _per_head(attention: Any, weights: Any) -> Any:
    return weights.reshape(attention.num_attention_heads, len(weights) // attention.num_attention_heads, -1)


def _from_cells(attention: Any, tokens: Any, placed: Any, cells: Any) -> Any:
    """What the tokens read from the cells. The keys' bias is the same for every cell, so the softmax drops it."""
    queries = _by_head(attention, attention.q_proj(tokens) * attention.scaling)
    shares = (queries @ _per_head(attention, attention.k_proj.weight) @ placed.transpose(0, 1)).softmax(-1)
    values = shares @ cells @ _per_head(attention, attention.v_proj.weight).transpose(1, 2)
    return attention.o_proj(values.transpose(0, 1).flatten(1) + attention.v_proj.bias)


def _with_tokens(attention: Any, cells: Any, placed: Any, keys: Any, tokens: Any) -> Any:
    """The cells, with what they read from the tokens added."""
    keys = _by_head(attention, attention.k_proj(keys) * attention.scaling)
    scores = keys @ _per_head(attention, attention.q_proj.weight) @ placed.transpose(0, 1)
    shares = (scores + keys @ _per_head(attention, attention.q_proj.bias)).softmax(1)
    values = _by_head(attention, attention.v_proj(tokens)) @ _per_head(attention, attention.o_proj.weight.T)
    # Each head's shares add up to 1, so the values can carry the bias.
    values = values + attention.o_proj.bias / attention.num_attention_heads
    return cells.addmm(shares.flatten(0, 1).transpose(0, 1), values.flatten(0, 1))


def _upscaled(decoder: Any, cells: Any, readers: Any, finest: Any, finer: Any) -> Any:
    """Each cell's 4 x 4 logits. Until the end its pixels stay together, as (down, across, down, across)."""
    from torch.nn.functional import gelu, layer_norm, linear

    def doubled(convolution: Any, values: Any) -> Any:
        weights = convolution.weight.permute(2, 3, 1, 0).flatten(0, 2)
        return linear(values, weights, convolution.bias.repeat(4)).reshape(-1, convolution.out_channels)

    rows, columns = finer.shape[0] // 2, finer.shape[1] // 2
    first, second, norm = decoder.upscale_conv1, decoder.upscale_conv2, decoder.upscale_layer_norm
    finer = finer.reshape(rows, 2, columns, -1).transpose(1, 2).reshape(-1, first.out_channels)
    finest = finest.reshape(rows, 2, 2, columns, 2, -1).permute(0, 3, 1, 4, 2, 5).reshape(-1, second.out_channels)
    values = gelu(layer_norm(doubled(first, cells) + finer, norm.normalized_shape, norm.weight, norm.bias, norm.eps))
    logits = readers @ gelu(doubled(second, values) + finest).transpose(0, 1)
    return logits.reshape(-1, rows, columns, 2, 2, 2, 2).permute(0, 1, 3, 5, 2, 4, 6).reshape(-1, 4 * rows, 4 * columns)
