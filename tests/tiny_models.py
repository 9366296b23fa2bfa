"""Real diffusers classes at toy size, with random weights and the real strides. They test plumbing, never quality."""

import string

import diffusers
import tokenizers
import torch
import transformers

TEXT_WIDTH = 8


def _normalize(x, p=2, dim=1, eps=1e-12, out=None, stock=torch.nn.functional.normalize):
    """The same result. On a CPU, PyTorch's own norm over a video's channels takes most of a tiny VAE's time."""
    if x.ndim < 5 or p != 2 or out is not None:
        return stock(x, p, dim, eps, out)
    return x / x.square().sum(dim, keepdim=True).sqrt().clamp_min(eps)


torch.nn.functional.normalize = _normalize


def text_parts(config=transformers.UMT5Config, encoder=transformers.UMT5EncoderModel):
    vocabulary = [(piece, 0.0) for piece in ["<pad>", "</s>", "<unk>", "\u2581", *string.ascii_lowercase]]
    shape = config(vocab_size=len(vocabulary), d_model=TEXT_WIDTH, d_kv=4, d_ff=8, num_heads=1, num_layers=1)
    return {"tokenizer": transformers.T5Tokenizer(vocab=vocabulary, extra_ids=0), "text_encoder": encoder(shape).eval()}


def unipc(shift=5.0):
    return diffusers.UniPCMultistepScheduler(use_flow_sigmas=True, flow_shift=shift, prediction_type="flow_prediction")


def _quiet(pipe):
    pipe.set_progress_bar_config(disable=True)
    return pipe


def _wan(pipeline, experts, channels, vae=None, **config):
    torch.manual_seed(1)
    shape = {"num_layers": 1, "num_attention_heads": 1, "attention_head_dim": 12, "ffn_dim": 16, "freq_dim": 8}
    shape |= {"in_channels": channels[0], "out_channels": channels[1], "text_dim": TEXT_WIDTH}
    parts = {
        name: diffusers.WanTransformer3DModel(**shape).eval() for name in ["transformer", "transformer_2"][:experts]
    }
    vae = diffusers.AutoencoderKLWan(base_dim=2, dim_mult=[1] * 4, num_res_blocks=1, **vae or {}).eval()
    return _quiet(pipeline(vae=vae, scheduler=unipc(3.0), **parts, **text_parts(), **config))


def wan_a14b():
    return _wan(diffusers.WanImageToVideoPipeline, 2, (36, 16), boundary_ratio=0.9)


def wan_t2v():
    return _wan(diffusers.WanPipeline, 2, (16, 16), boundary_ratio=0.875)


def wan_5b(pipeline=diffusers.WanImageToVideoPipeline):
    """The real one is published as a `WanPipeline`. Its mean and spread make a missed normalisation show."""
    vae = {"z_dim": 48, "in_channels": 12, "out_channels": 12, "patch_size": 2, "scale_factor_spatial": 16}
    vae |= {"is_residual": True, "decoder_base_dim": 2}
    vae |= {"latents_mean": [n / 60 - 0.2 for n in range(48)], "latents_std": [n / 30 + 0.5 for n in range(48)]}
    return _wan(pipeline, 1, (48, 48), vae, expand_timesteps=True)


def ltx():
    torch.manual_seed(1)
    blocks = {"block_out_channels": (8,) * 4, "layers_per_block": (1,) * 5}
    blocks |= {f"decoder_{name}": value for name, value in blocks.items()}
    vae = diffusers.AutoencoderKLLTXVideo(latent_channels=8, timestep_conditioning=True, **blocks).eval()
    vae.latents_mean, vae.latents_std = torch.linspace(-0.2, 0.6, 8), torch.linspace(0.5, 2, 8)
    shape = {"num_layers": 1, "num_attention_heads": 1, "attention_head_dim": 12, "cross_attention_dim": 12}
    transformer = diffusers.LTXVideoTransformer3DModel(8, 8, caption_channels=TEXT_WIDTH, **shape).eval()
    text = text_parts(transformers.T5Config, transformers.T5EncoderModel)
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler()
    return _quiet(diffusers.LTXConditionPipeline(scheduler=scheduler, vae=vae, transformer=transformer, **text))


def _letters():
    letters = {piece: number for number, piece in enumerate(["<pad>", *string.ascii_lowercase])}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.BPE(letters, [])),
        pad_token="<pad>",
        chat_template="{{ messages[0].content }}",
    )


def ltx2():
    """With the options that set LTX-2.3 apart from 2.0."""
    torch.manual_seed(1)
    blocks = {"block_out_channels": (8, 16, 32, 64), "layers_per_block": (1,) * 5}
    blocks |= {"decoder_block_out_channels": (8, 16, 32), "decoder_layers_per_block": (1,) * 4}
    blocks |= {"spatial_compression_ratio": 32, "temporal_compression_ratio": 8}
    vae = diffusers.AutoencoderKLLTX2Video(latent_channels=8, decoder_spatial_padding_mode="zeros", **blocks)
    vae.latents_mean = torch.linspace(-0.2, 0.6, 8)
    vae.latents_std = torch.linspace(0.5, 2, 8)
    audio_vae = diffusers.AutoencoderKLLTX2Audio(4, ch_mult=(1, 1, 1), num_res_blocks=1, latent_channels=2, mel_bins=8)
    small = {"in_channels": 16, "hidden_channels": 8, "resnet_kernel_sizes": [3], "resnet_dilations": [[1]]}
    main = small | {"upsample_factors": [16, 10], "upsample_kernel_sizes": [16, 10]}
    wider = small | {"upsample_factors": [24, 10], "upsample_kernel_sizes": [24, 10]}
    vocoder = diffusers.LTX2VocoderWithBWE(**main, **{f"bwe_{k}": v for k, v in wider.items()}, num_mel_channels=8)
    stream = {"num_attention_heads": 1, "attention_head_dim": 12, "cross_attention_dim": 12, "gated_attn": True}
    stream |= {"cross_attn_mod": True}
    transformer = diffusers.LTX2VideoTransformer3DModel(
        **stream | {f"audio_{name}": value for name, value in stream.items()},
        **{"in_channels": 8, "out_channels": 8, "audio_in_channels": 4, "audio_out_channels": 4, "num_layers": 1},
        **{"rope_type": "split", "use_prompt_embeddings": False, "perturbed_attn": True},
    )
    side = {"connector_num_attention_heads": 1, "connector_attention_head_dim": 12, "connector_num_layers": 1}
    side |= {"hidden_dim": 12, "gated_attn": True}
    sides = {f"{kind}_{name}": value for kind in ("video", "audio") for name, value in side.items()}
    connectors = diffusers.LTX2TextConnectors(TEXT_WIDTH, 2, rope_type="split", per_modality_projections=True, **sides)
    layer = {"hidden_size": TEXT_WIDTH, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    text = layer | {"vocab_size": 27, "num_key_value_heads": 1, "head_dim": 4}
    gemma = transformers.Gemma3Config(text_config=text, vision_config=layer | {"image_size": 16}, mm_tokens_per_image=1)
    encoder = transformers.Gemma3ForConditionalGeneration(gemma)
    parts = [part.eval() for part in (vae, audio_vae, encoder)]
    others = [part.eval() for part in (connectors, transformer, vocoder)]
    return _quiet(
        diffusers.LTX2ConditionPipeline(diffusers.FlowMatchEulerDiscreteScheduler(), *parts, _letters(), *others)
    )


def flux_klein():
    torch.manual_seed(1)
    # The pipeline reads layers 9, 18 and 27.
    text = {"num_hidden_layers": 27, "num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 4}
    encoder = transformers.Qwen3ForCausalLM(
        transformers.Qwen3Config(vocab_size=27, hidden_size=4, intermediate_size=4, **text)
    )
    shape = {"num_layers": 1, "num_single_layers": 1, "num_attention_heads": 1, "attention_head_dim": 8}
    transformer = diffusers.Flux2Transformer2DModel(
        in_channels=8, joint_attention_dim=12, axes_dims_rope=(2,) * 4, guidance_embeds=False, **shape
    )
    vae = diffusers.AutoencoderKLFlux2(
        block_out_channels=(2,) * 4, layers_per_block=1, latent_channels=2, norm_num_groups=1
    )
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
    return _quiet(diffusers.Flux2KleinPipeline(scheduler, vae, encoder, _letters(), transformer, is_distilled=True))
