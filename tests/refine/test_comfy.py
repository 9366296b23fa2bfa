"""A tiny Wan saved as ComfyUI's single files, under Wan's and llama.cpp's own names, against its diffusers copy."""

import io
import re
import shutil
from dataclasses import replace

import diffusers
import gguf
import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file
from tiny_models import unipc

from phyrpr_refine import RefineError, comfy_loader, hardware, loader
from phyrpr_refine.comfy_files import PUBLISHED
from phyrpr_refine.hardware import Placement
from phyrpr_refine.selection import check_request, choose
from phyrpr_refine.wan import WAN_I2V

VIDEO = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), np.uint8)
EXPERT_NAMES = {
    r"condition_embedder\.(\w+)_embedder\.linear_(\d)": lambda m: f"{m[1]}_embedding.{2 * int(m[2]) - 2}",
    r"condition_embedder\.time_proj": "time_projection.1",
    r"attn1": "self_attn",
    r"attn2": "cross_attn",
    r"to_out\.0": "o",
    r"to_([qkv])": r"\1",
    r"net\.(\d)(\.proj)?": r"\1",
    r"norm2": "norm3",
    r"^scale_shift_table": "head.modulation",
    r"scale_shift_table": "modulation",
    r"proj_out": "head.head",
}
VAE_NAMES = {
    r"(resnets\.\d|down_blocks\.\d+)\.(norm|conv)([12])": lambda m: (
        f"{m[1]}.residual.{dict(norm1=0, conv1=2, norm2=3, conv2=6)[m[2] + m[3]]}"
    ),
    r"mid_block\.resnets\.(\d)": lambda m: f"middle.{2 * int(m[1])}",
    r"mid_block\.attentions\.0": "middle.1",
    r"up_blocks\.(\d)\.resnets\.(\d)": lambda m: f"upsamples.{4 * int(m[1]) + int(m[2])}",
    r"up_blocks\.(\d)\.upsamplers\.0": lambda m: f"upsamples.{4 * int(m[1]) + 3}",
    **{"down_blocks": "downsamples", "conv_shortcut": "shortcut", "conv_in": "conv1", "norm_out": "head.0"},
    **{"conv_out": "head.2", "post_quant_conv": "conv2", "quant_conv": "conv1"},
}
GGUF_NAMES = {
    **{r"encoder\.block": "enc.blk", "shared": "token_embd", r"encoder\.final_layer_norm": "enc.output_norm"},
    **{r"layer.0.SelfAttention.relative\w+": "attn_rel_b", r"layer.0.SelfAttention.(\w)": r"attn_\1"},
    **{r"layer.0.layer_norm": "attn_norm", r"layer.1.layer_norm": "ffn_norm", r"layer.1.DenseReluDense.": "ffn_"},
    **{"wi_0": "gate", "wi_1": "up", "wo": "down"},
}


def renamed(tensors, rules):
    def name_of(name):
        for old, new in rules.items():
            name = re.sub(old, new, name)
        return name

    return {name_of(name): tensor.clone() for name, tensor in tensors.items()}


def is_matrix(tensor):
    return tensor.ndim == 2 and tensor.shape[1] % 32 == 0


def save_fp8(tensors, file, scale_name="scale_weight", prefix=""):
    saved = {"scaled_fp8": torch.zeros(2, dtype=torch.float8_e4m3fn)}
    for name, tensor in tensors.items():
        saved[name] = tensor
        if is_matrix(tensor) and name != "shared.weight":
            layer, scale = name.removesuffix("weight"), tensor.abs().max() / 448
            saved |= {name: (tensor / scale).to(torch.float8_e4m3fn), layer + scale_name: scale}
            saved[f"{layer}scale_input"] = torch.ones(())
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file({prefix + name: tensor for name, tensor in saved.items()}, file)


def save_gguf(tensors, file, vocabulary=()):
    file.parent.mkdir(parents=True, exist_ok=True)
    writer, kind = gguf.GGUFWriter(file, "t5encoder" if vocabulary else "wan"), gguf.GGMLQuantizationType.Q8_0
    if vocabulary:
        writer.add_token_list([piece for piece, _ in vocabulary])
        writer.add_token_scores([score for _, score in vocabulary])
    for name, tensor in tensors.items():
        if is_matrix(tensor):
            writer.add_tensor(name, gguf.quantize(tensor.numpy(), kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, tensor.numpy())
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """One model in three folders: `diffusers`, `fp8` and `gguf`."""
    root, spiece = tmp_path_factory.mktemp("copies"), io.BytesIO()
    torch.manual_seed(0)
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2, "hard_vocab_limit": False}
    words = iter(["a ball rolls", "the cube falls"] * 9)
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=words, model_writer=spiece, vocab_size=32, **ids)
    pieces = sentencepiece.SentencePieceProcessor(model_proto=spiece.getvalue())
    vocabulary = [(pieces.id_to_piece(n), pieces.get_score(n)) for n in range(len(pieces))]
    shape = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_heads": 2, "num_layers": 2}
    encoder = transformers.UMT5EncoderModel(transformers.UMT5Config(vocab_size=32, **shape)).eval()
    shape = {"num_layers": 2, "num_attention_heads": 1, "in_channels": 36, "ffn_dim": 64, "text_dim": 32}
    experts = {name: diffusers.WanTransformer3DModel(**shape) for name in loader.EXPERTS}
    vae, tokenizer = diffusers.AutoencoderKLWan(base_dim=4), transformers.T5Tokenizer(vocabulary, extra_ids=0)
    pipe = diffusers.WanImageToVideoPipeline(tokenizer, encoder, vae, unipc(), **experts, boundary_ratio=0.9)
    pipe.save_pretrained(root / "diffusers")

    fp8, packed = root / "fp8", root / "gguf/models"
    text = {name: tensor for name, tensor in encoder.state_dict().items() if "embed_tokens" not in name}
    model = {"spiece_model": torch.tensor(list(spiece.getvalue()), dtype=torch.uint8)}
    save_fp8(text | model, fp8 / "text_encoders/umt5_xxl_fp8_e4m3fn_scaled.safetensors")
    save_gguf(renamed(text, GGUF_NAMES), packed / "clip/umt5-xxl-encoder-Q8_0.gguf", vocabulary)
    for folder in (fp8, packed):
        for name in ("vae", "loras"):
            (folder / name).mkdir()
        save_file(renamed(vae.state_dict(), VAE_NAMES), folder / "vae/wan_2.1_vae.safetensors")
        save_file({"conv2.weight": torch.zeros(48, 48, 1, 1, 1)}, folder / "vae/wan2.2_vae.safetensors")
    spellings = [("scale_weight", ""), ("weight_scale", "model.diffusion_model.")]
    for noise, expert, spelling, own in zip(["high", "low"], experts.values(), spellings, WAN_I2V.loras, strict=True):
        tensors, title = renamed(expert.state_dict(), EXPERT_NAMES), f"{noise.title()}Noise"
        save_fp8(tensors, fp8 / f"diffusion_models/wan2.2_i2v_{noise}_noise_14B_fp8_scaled.safetensors", *spelling)
        save_gguf(tensors, packed / f"unet/{title}/Wan2.2-I2V-A14B-{title}-Q8_0.gguf")
        parts = {
            "lora_up.weight": torch.randn(128, 2),
            "lora_down.weight": torch.randn(2, 128),
            "alpha": torch.ones(()),
        }
        lora = {f"diffusion_model.blocks.0.self_attn.v.{name}": tensor / 2 for name, tensor in parts.items()}
        save_file(lora, root / "diffusers" / own.name)
        for folder in (fp8, packed):
            save_file(lora, folder / f"loras/wan2.2_i2v_lightx2v_4steps_lora_v1_{noise}_noise.safetensors")
    return root


def refined(choice):
    return loader.load(choice).refine(choice, VIDEO, VIDEO[..., 0], "a ball rolls", note=print).astype(float)


def through_fp8(tensor):
    scale = tensor.abs().max() / 448
    return (tensor / scale).to(torch.float8_e4m3fn).float() * scale


def through_q8(tensor):
    kind = gguf.GGMLQuantizationType.Q8_0
    return torch.from_numpy(gguf.dequantize(gguf.quantize(tensor.numpy(), kind), kind))


@pytest.mark.parametrize(("name", "rounded"), [("fp8", through_fp8), ("gguf", through_q8)])
def test_single_files_give_the_video_of_their_diffusers_copy(machine, copies, name, rounded):
    machine(0, 16, 500)
    exact, packed = (choose("auto", str(copies / one)) for one in ("diffusers", name))
    made, pipe = refined(packed), loader.load(packed).pipe
    words = pipe.encode_prompt("the cube rolls")[0]
    assert packed.preset.name == "fast" and pipe.transformer_2.blocks[1].attn1.to_q.weight.element_size() == 1
    assert np.abs(made - refined(exact)).mean() < 1 < np.abs(made - refined(replace(exact, loras=()))).mean()

    # All that differs is the rounding: once the copy is rounded alike, nothing is left.
    model = loader.load(exact)
    for part in (model.pipe.text_encoder, *loader.experts_of(model.pipe)):
        for key, weight in part.named_parameters():
            if is_matrix(weight) and "lora_" not in key and (name, key) != ("fp8", "shared.weight"):
                weight.data = rounded(weight.data)
    model.kept.values.clear()
    gap = np.abs(made - refined(exact))
    assert gap.max() <= 1 and gap.mean() < 0.02
    torch.testing.assert_close(model.pipe.encode_prompt("the cube rolls")[0], words, atol=0.01, rtol=0)


@pytest.mark.parametrize("name", ["fp8", "gguf"])
def test_packed_weights_give_one_video_in_every_layout(machine, copies, name):
    machine(80, 128, 500)
    choice = choose("auto", str(copies / name))
    expected = refined(choice)
    assert choice.placement == Placement("none") and choice.download_gb == 0
    for offload in ("models", "blocks"):
        assert loader.load(choice).step_down() == offload and np.array_equal(refined(choice), expected)


def test_fast_downloads_the_templates_files_the_smallest_first(machine, copies, monkeypatch):
    asked = []

    def download(repository, name, dry_run):
        asked.append((dry_run, name))
        return copies / "fp8" / name.removeprefix("split_files/")

    machine(25, 64, 500)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("phyrpr_refine.hardware._from_hub", hardware._from_hub.__wrapped__)
    choice = choose()
    assert choice.download_gb == pytest.approx(38, abs=0.5) and refined(choice).shape == VIDEO.shape
    names = [file.name for file in PUBLISHED.loras + PUBLISHED.weights]
    assert asked == [(dry_run, name) for dry_run in (True, False) for name in names]


@pytest.mark.parametrize("in_bytes", [False, True])
def test_rare_characters_are_read_as_sentencepiece_reads_them(tmp_path, in_bytes):
    spiece = io.BytesIO()
    ids = {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "minloglevel": 2, "hard_vocab_limit": False}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a ball rolls"] * 9), model_writer=spiece, vocab_size=300, byte_fallback=in_bytes, **ids
    )
    save_file({"spiece_model": torch.tensor(list(spiece.getvalue()), dtype=torch.uint8)}, tmp_path / "umt5")
    _, tokenizer = comfy_loader._text_parts(tmp_path / "umt5")
    expected = sentencepiece.SentencePieceProcessor(model_proto=spiece.getvalue()).encode("a \u732b rolls")
    assert tokenizer("a \u732b rolls").input_ids == [*expected, 1] and (3 in expected) != in_bytes


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-500])


def in_4_bits(file):
    save_file(
        load_file(file) | {"blocks.0.ffn.0.weight": torch.zeros(64, 64, dtype=torch.uint8)}, file.with_name("new")
    )
    file.with_name("new").replace(file)


@pytest.mark.parametrize(
    ("name", "pattern", "harm", "named"),
    [
        ("fp8", "*low_noise_14B*", lambda file: file.unlink(), "lacks .*low_noise_14B_fp8_scaled"),
        ("fp8", "umt5*", lambda file: file.unlink(), "lacks .*text_encoders/umt5"),
        ("fp8", "wan_2.1_vae*", lambda file: file.unlink(), "lacks .*vae/wan_2.1_vae"),
        ("fp8", "*low_noise_14B*", cut_short, "low_noise.* only partly downloaded"),
        ("gguf", "*LowNoise*.gguf", cut_short, "LowNoise.* only partly downloaded"),
        ("fp8", "*high_noise_14B*", in_4_bits, "quantised in a way that cannot be read"),
    ],
)
def test_a_faulty_folder_is_refused_before_any_work(copies, tmp_path, name, pattern, harm, named):
    folder = shutil.copytree(copies / name, tmp_path / "models")
    harm(next(folder.rglob(pattern)))
    with pytest.raises(RefineError, match=named):
        check_request("auto", str(folder))
