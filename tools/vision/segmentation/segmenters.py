"""The models behind `segment`, each reduced to an encoder and a decoder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError, PhyrprError, SetupError

PACKAGE = "sam2:"
NAMED = 0.4
"""The score from which SAM 3 is believed that a thing is what the text names."""
Cells = tuple[int, int, int, int]
"""Left, top, right and bottom, in cells of the coarsest features."""


class Segmenter:
    """SAM 2.1 through transformers."""

    mean, spread = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

    def __init__(self, model: Any) -> None:
        self.model = _ready(model)
        self.side: int = model.prompt_encoder.input_image_size
        self.positions = model.get_image_wide_positional_embeddings()

    @cached_property
    def fingerprint(self) -> list[float]:
        """Tells apart two sets of weights under one name."""
        return [weights.flatten()[0].item() for weights in self.model.parameters()]

    def encode(self, picture: np.ndarray) -> list[Any]:
        """The features of a picture that is `side` pixels square."""
        import torch

        # bfloat16 is nearly three times as fast where the processor has it, and far slower where it has not.
        fast = _device() == "cpu" and torch.cpu._is_avx512_bf16_supported()
        pixels = (torch.as_tensor(picture, device=_device()) / 255 - _tensor(self.mean)) / _tensor(self.spread)
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=fast):
            return [level.float() for level in self._features(pixels.permute(2, 0, 1)[None])]

    def decode(
        self, features: list[Any], cells: Cells, points: np.ndarray, labels: list[int], three: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The logits over `cells` and the scores of one or three masks. Points are fractions of the picture."""
        import torch

        def part(level: Any) -> Any:
            left, top, right, bottom = (edge * level.shape[-1] // features[-1].shape[-1] for edge in cells)
            return level[..., top:bottom, left:right]

        with torch.inference_mode():
            sparse, dense = self._prompt(_tensor(points * self.side - 0.5)[None], _tensor(labels).long()[None])
            *fine, coarse = map(part, features[-3:])
            logits, scores = self._masks(coarse, part(self.positions), sparse, part(dense), fine, three)
        return logits.cpu().numpy(), scores.cpu().numpy()

    def by_name(self, features: list[Any], text: str) -> list[np.ndarray]:
        """The logits over the whole picture of each thing that `text` names, the surest first."""
        raise InputError("This segmenter reads no text. Give a box or a point instead.")

    def _features(self, pixels: Any) -> list[Any]:
        return self.model.get_image_embeddings(pixels)

    def _prompt(self, points: Any, labels: Any) -> tuple[Any, Any]:
        return self.model.prompt_encoder(points[None], labels[None], None, None)

    def _masks(self, coarse: Any, positions: Any, sparse: Any, dense: Any, fine: Any, three: bool) -> tuple[Any, Any]:
        logits, scores, *_ = self.model.mask_decoder(coarse, positions, sparse, dense, three, fine)
        return logits[0, 0], scores[0, 0]


class Sam3(Segmenter):
    """SAM 3 through transformers. Its tracker takes points and its detector takes text, on one pass of the backbone."""

    mean = spread = (0.5, 0.5, 0.5)

    def __init__(self, tracker: Any, detector: Any, tokenizer: Any) -> None:
        super().__init__(tracker)
        del detector.vision_encoder.backbone
        self.detector, self.tokenizer = _ready(detector), tokenizer

    def by_name(self, features: list[Any], text: str) -> list[np.ndarray]:
        import torch
        from transformers.models.sam3.modeling_sam3 import Sam3VisionEncoderOutput

        words = self.tokenizer(text, return_tensors="pt", padding="max_length", truncation=True, max_length=32)
        with torch.inference_mode():
            levels, positions = self.detector.vision_encoder.neck(features[0])
            seen = Sam3VisionEncoderOutput(fpn_hidden_states=levels, fpn_position_encoding=positions)
            found = self.detector(vision_embeds=seen, **words.to(_device()))
        scores = (found.pred_logits.sigmoid() * found.presence_logits.sigmoid())[0]
        return [found.pred_masks[0, n].cpu().numpy() for n in scores.argsort(descending=True) if scores[n] > NAMED]

    def _features(self, pixels: Any) -> list[Any]:
        seen = []
        with self.model.vision_encoder.neck.register_forward_pre_hook(lambda _, given: seen.extend(given)):
            levels = self.model.get_image_embeddings(pixels)
        return [*seen, *levels]


class Sam2Package(Segmenter):
    """SAM 2 through the `sam2` package."""

    def __init__(self, model: Any) -> None:
        self.model, self.side = _ready(model), model.image_size
        self.positions = model.sam_prompt_encoder.get_dense_pe()

    def _features(self, pixels: Any) -> list[Any]:
        *fine, coarse = self.model.forward_image(pixels)["backbone_fpn"][-3:]
        return [*fine, coarse + self.model.no_mem_embed.view(1, -1, 1, 1)]

    def _prompt(self, points: Any, labels: Any) -> tuple[Any, Any]:
        return self.model.sam_prompt_encoder((points, labels), None, None)

    def _masks(self, coarse: Any, positions: Any, sparse: Any, dense: Any, fine: Any, three: bool) -> tuple[Any, Any]:
        logits, scores, *_ = self.model.sam_mask_decoder(coarse, positions, sparse, dense, three, False, fine)
        return logits[0], scores[0]


@cache
def load(name: str) -> Segmenter:
    """From a hub id or a folder, or from `sam2:` and a hub id or a checkpoint. A cached model needs no network."""
    build = partial(_from_package, name.removeprefix(PACKAGE)) if name.startswith(PACKAGE) else partial(_stock, name)
    try:
        with _quiet():
            try:
                return build(local_files_only=True)
            except OSError:
                return build()
    except Exception as error:  # The hub's client, its transport and safetensors each raise their own.
        if isinstance(error, PhyrprError):
            raise
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
        raise SetupError(
            f"The segmenter {name} could not be loaded: {reason}. Check the connection and, for a gated model, "
            "HF_TOKEN, or set PHYRPR_SEGMENTER to a folder that holds it."
        ) from error


def _stock(name: str, **options: Any) -> Segmenter:
    import transformers

    def whole(model_class: Any) -> Any:
        model, report = model_class.from_pretrained(name, output_loading_info=True, dtype="float32", **options)
        if report["missing_keys"]:
            raise SetupError(f"The segmenter {name} lacks weights, such as {min(report['missing_keys'])}.")
        return model

    kind = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False, **options).model_type
    if kind in ("sam2", "sam2_video"):
        return Segmenter(whole(transformers.Sam2Model))
    if kind == "sam3_video":
        tokenizer = transformers.CLIPTokenizer.from_pretrained(name, **options)
        return Sam3(whole(transformers.Sam3TrackerModel), whole(transformers.Sam3Model), tokenizer)
    raise SetupError(f"The segmenter {name} is a {kind} model. Set PHYRPR_SEGMENTER to SAM 2.1 or SAM 3.")


def _from_package(name: str, **options: Any) -> Segmenter:
    from huggingface_hub import hf_hub_download

    try:
        from sam2.build_sam import HF_MODEL_ID_TO_FILENAMES, build_sam2  # pyright: ignore[reportMissingImports]
    except ImportError as error:
        raise SetupError(f"{PACKAGE}{name} needs the sam2 extra ({error}). See docs/objects.md.") from None
    for model_id, (config, file) in HF_MODEL_ID_TO_FILENAMES.items():
        if name == model_id or Path(name).name == file:
            checkpoint = hf_hub_download(name, file, **options) if name == model_id else name
            return Sam2Package(build_sam2(config, checkpoint, device="cpu"))
    raise SetupError(f"The sam2 package does not know {name}. It knows {', '.join(HF_MODEL_ID_TO_FILENAMES)}.")


@contextmanager
def _quiet() -> Iterator[None]:
    """Without the libraries' progress bars, retry notices and remarks on unused weights."""
    from transformers.utils import logging as bars

    had_bars = bars.is_progress_bar_enabled()
    bars.disable_progress_bar()
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
        if had_bars:
            bars.enable_progress_bar()


def _ready(model: Any) -> Any:
    return model.eval().requires_grad_(False).to(_device())


def _device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _tensor(values: Any) -> Any:
    import torch

    return torch.tensor(values, dtype=torch.float32, device=_device())
