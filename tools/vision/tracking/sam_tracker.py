"""SAM 2's video tracker. It follows objects that change their looks, at a price that limits it on a CPU."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from ..images import resized, size_of
from ..segmentation.networks import IMAGENET, device, from_hub, low_precision, pixels_of, whole_model
from ..segmentation.segmenters import PACKAGE

USUAL_MODEL = "facebook/sam2.1-hiera-tiny"
CPU_SIDE, CPU_MEMORIES = 384, 4
CPU_WORK, OBJECT_WORK = 26, 0.4
"""What a CPU is given to do, and what each object adds to a frame, in encodings of a frame."""

Masks = dict[str, np.ndarray]


def most_objects() -> int:
    return 32 if device() == "cuda" else 6


def most_frames(objects: int) -> int:
    return 200 if device() == "cuda" else int(CPU_WORK / (1 + OBJECT_WORK * objects))


def follow_masks(model_id: str, prompts: list[tuple[np.ndarray, Masks]], frames: list[np.ndarray]) -> Iterator[Masks]:
    """Each object's mask in each frame; empty where it is not seen. `prompts` are images that show what to follow."""
    import torch
    from transformers import Sam2VideoInferenceSession

    model = _model(model_id)
    names = []
    side = model.config.image_size
    session = Sam2VideoInferenceSession(inference_device=model.device, dtype=torch.float32)
    for index, (image, masks) in enumerate([*prompts, *((frame, {}) for frame in frames)]):
        for name, mask in masks.items():
            prompt = torch.as_tensor(resized(mask.astype(np.float32), (side, side)) > 0.5).float()
            session.add_mask_inputs(session.obj_id_to_idx(len(names)), index, prompt[None, None])
            session.obj_with_new_inputs.append(len(names))
            names.append(name)
        pixels = torch.tensor(pixels_of(resized(image, (side, side)), *IMAGENET))
        with low_precision():
            logits = model(session, frame=pixels).pred_masks[:, 0]
        (session.processed_frames or {})[index] = torch.empty(0)  # It would keep every frame.
        if index >= len(prompts):
            found = zip(names, logits.float().cpu().numpy(), strict=True)
            yield {name: cv2.resize(one, size_of(image)) > 0 for name, one in found}


def _model(model_id: str) -> Any:
    """It is loaded anew each time, so that its memory is free for the next refinement."""
    import transformers

    def build(name: str, **options: Any) -> Any:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False, **options)
        if config.model_type != "sam2_video" and name != USUAL_MODEL:
            return build(USUAL_MODEL, **options)
        if device() == "cpu":
            config.image_size = config.prompt_encoder_config.image_size = CPU_SIDE
            config.memory_attention_rope_feat_sizes = [CPU_SIDE // 16] * 2
            config.vision_config.backbone_feature_sizes = [[CPU_SIDE // step] * 2 for step in (4, 8, 16)]
        model = whole_model(transformers.Sam2VideoModel, name, config=config, **options)
        model.num_maskmem = model.num_maskmem if device() == "cuda" else CPU_MEMORIES
        return model.to(device())

    name = USUAL_MODEL if model_id.startswith(PACKAGE) else model_id
    return from_hub("segmenter", name, lambda **options: build(name, **options))
