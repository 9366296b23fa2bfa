"""Trying a GPU in a second or two, so that what would crash after a download crashes before it."""

from importlib.util import find_spec
from typing import Any

import torch
from diffusers import WanTransformer3DModel
from diffusers.models.attention_dispatch import attention_backend

from .errors import RefineError, first_line
from .quantised import fill, scaled_weights

ATTENTION = {"flash_attn_interface": "_flash_3", "flash_attn": "flash"}
"""Packages with exact and faster attention, and diffusers' names for them."""
NATIVE = "native"


@torch.no_grad()
def try_device(device: torch.device) -> str:
    """Run one small block of Wan from fp8 weights. Returns the fastest attention that gives torch's own result."""
    with torch.random.fork_rng([]):
        block: Any = WanTransformer3DModel(num_layers=1, num_attention_heads=1, ffn_dim=128, text_dim=8)
        latent, text = torch.randn(1, 16, 1, 8, 8), torch.randn(1, 4, 8)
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
