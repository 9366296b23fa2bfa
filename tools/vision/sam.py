"""SAM 2.1 through transformers. A picture is encoded once, however many prompts follow."""

import hashlib
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from ..errors import PhyrprError
from .images import Box, resized, size_of

SIDE = 1024
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PICTURES_KEPT = 8
_encoded: dict[tuple[str, bytes], "Encoded"] = {}


@dataclass(frozen=True)
class Encoded:
    """A picture that SAM has looked at. Prompts are in its pixels."""

    picture: np.ndarray
    model: Any
    features: list[Any]

    def from_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For N single points, three candidate masks each (N, 3, H, W) and SAM's scores (N, 3)."""
        import torch

        scaled = self._tensor(points.reshape(1, -1, 1, 2) * SIDE / size_of(self.picture))
        return self._decode(input_points=scaled, input_labels=torch.ones_like(scaled[..., 0]).long())

    def from_box(self, box: Box) -> np.ndarray:
        scaled = self._tensor(np.reshape(box, (1, 1, 4)) * SIDE / np.tile(size_of(self.picture), 2))
        return self._decode(input_boxes=scaled, multimask_output=False)[0][0, 0]

    def _tensor(self, array: np.ndarray) -> Any:
        import torch

        return torch.as_tensor(array, dtype=torch.float32, device=self.model.device)

    def _decode(self, **prompts: Any) -> tuple[np.ndarray, np.ndarray]:
        import torch

        with torch.inference_mode():
            output = self.model(image_embeddings=self.features, **prompts)
        size = size_of(self.picture)
        masks = [[cv2.resize(logits, size) > 0 for logits in three] for three in output.pred_masks[0].cpu().numpy()]
        return np.array(masks), output.iou_scores[0].cpu().numpy()


@cache
def load(model_id: str) -> Any:
    import torch
    from transformers import Sam2Model
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model = Sam2Model.from_pretrained(model_id)
    except OSError as error:
        reason = str(error).splitlines()[0]
        raise PhyrprError(f"The segmenter {model_id} could not be loaded. {reason}") from error
    return model.eval().to("cuda" if torch.cuda.is_available() else "cpu")  # pyright: ignore[reportArgumentType]


def encode_picture(picture: np.ndarray, model_id: str) -> Encoded:
    import torch

    key = (model_id, hashlib.sha256(picture.tobytes() + repr(picture.shape).encode()).digest())
    if key not in _encoded:
        model = load(model_id)
        pixels = (resized(picture, (SIDE, SIDE)) / 255 - IMAGENET_MEAN) / IMAGENET_STD
        batch = torch.as_tensor(pixels, dtype=torch.float32, device=model.device).permute(2, 0, 1)[None]
        # bfloat16 is nearly three times as fast where the processor has it, and far slower where it has not.
        fast = model.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=fast):
            features = [level.float() for level in model.get_image_embeddings(batch)]
        _encoded[key] = Encoded(picture, model, features)
        for old in list(_encoded)[:-PICTURES_KEPT]:
            del _encoded[old]
    return _encoded[key]


def release() -> None:
    """Give SAM's memory back, ahead of a video model."""
    _encoded.clear()
    load.cache_clear()
