"""Real diffusers classes at toy size, with random weights and the real strides. They test plumbing, never quality."""

import string

import diffusers
import torch
import transformers

TEXT_WIDTH = 8


def text_parts():
    vocabulary = [(piece, 0.0) for piece in ["<pad>", "</s>", "<unk>", "\u2581", *string.ascii_lowercase]]
    config = transformers.UMT5Config(
        vocab_size=len(vocabulary), d_model=TEXT_WIDTH, d_kv=4, d_ff=8, num_heads=2, num_layers=1
    )
    return {
        "tokenizer": transformers.T5Tokenizer(vocab=vocabulary, extra_ids=0),
        "text_encoder": transformers.UMT5EncoderModel(config).eval(),
    }


def unipc(shift=5.0):
    return diffusers.UniPCMultistepScheduler(use_flow_sigmas=True, flow_shift=shift, prediction_type="flow_prediction")


def wan_a14b():
    torch.manual_seed(1)
    shape = {"num_layers": 1, "num_attention_heads": 1, "attention_head_dim": 12, "ffn_dim": 16, "freq_dim": 8}
    experts = {
        name: diffusers.WanTransformer3DModel(in_channels=36, text_dim=TEXT_WIDTH, **shape).eval()
        for name in ("transformer", "transformer_2")
    }
    vae = diffusers.AutoencoderKLWan(base_dim=2, dim_mult=[1] * 4, num_res_blocks=1).eval()
    pipe = diffusers.WanImageToVideoPipeline(
        vae=vae, scheduler=unipc(3.0), boundary_ratio=0.9, **experts, **text_parts()
    )
    pipe.set_progress_bar_config(disable=True)
    return pipe
