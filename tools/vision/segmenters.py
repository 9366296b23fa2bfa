"""The models behind `segment`, each reduced to an encoder and a decoder."""

from functools import cache
from typing import Any

import numpy as np

from ..errors import InputError, PhyrprError

Cells = tuple[int, int, int, int]
"""Left, top, right and bottom, in cells of the coarsest features."""


class Segmenter:
    """SAM 2.1 through transformers."""

    mean, spread = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

    def __init__(self, model: Any) -> None:
        self.model = model.eval().requires_grad_(False).to(_device())
        self.side: int = self.model.prompt_encoder.input_image_size
        self.positions = self.model.get_image_wide_positional_embeddings()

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
            *fine, coarse = map(part, features)
            logits, scores = self._masks(coarse, part(self.positions), sparse, part(dense), fine, three)
        return logits.cpu().numpy(), scores.cpu().numpy()

    def by_name(self, picture: np.ndarray, text: str) -> list[np.ndarray]:
        """The masks of all that `text` names, the surest first."""
        raise InputError("This segmenter reads no text. Give a box or a point instead.")

    def _features(self, pixels: Any) -> list[Any]:
        return self.model.get_image_embeddings(pixels)

    def _prompt(self, points: Any, labels: Any) -> tuple[Any, Any]:
        return self.model.prompt_encoder(points[None], labels[None], None, None)

    def _masks(self, coarse: Any, positions: Any, sparse: Any, dense: Any, fine: Any, three: bool) -> tuple[Any, Any]:
        logits, scores, *_ = self.model.mask_decoder(coarse, positions, sparse, dense, three, fine)
        return logits[0, 0], scores[0, 0]


@cache
def load(model_id: str) -> Segmenter:
    from transformers import Sam2Model
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return Segmenter(Sam2Model.from_pretrained(model_id, local_files_only=True))
    except OSError:
        pass
    try:
        return Segmenter(Sam2Model.from_pretrained(model_id))
    except OSError as error:
        reason = str(error).splitlines()[0]
        raise PhyrprError(f"The segmenter {model_id} could not be loaded. {reason}") from error


def _device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _tensor(values: Any) -> Any:
    import torch

    return torch.tensor(values, dtype=torch.float32, device=_device())
