"""The other back ends, on their real classes with random weights, and what happens when a model cannot be had."""

import string
import subprocess
import sys
import threading
import weakref
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import numpy as np
import pytest
from pictures import ball_at

from phyrpr.tools.errors import InputError, SetupError
from phyrpr.tools.vision.images import resized
from phyrpr.tools.vision.segmentation import networks, sam, segmenters
from phyrpr.tools.vision.segmentation.whole_object import object_named
from phyrpr_refine.hardware import may_have_gpu

PICTURE = ball_at((40, 40))


@pytest.fixture(scope="module")
def tiny_sam3(tmp_path_factory):
    import torch
    import transformers

    torch.manual_seed(0)
    layer = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    backbone = layer | {"num_hidden_layers": 1, "image_size": 112, "window_size": 4, "global_attn_indexes": [0]}
    vision = {
        "backbone_config": backbone | {"model_type": "sam3_vit_model", "pretrain_image_size": 56},
        "fpn_hidden_size": 32,
        "backbone_feature_sizes": [[32, 32], [16, 16], [8, 8]],
        "model_type": "sam3_vision_model",
    }
    words = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocab = {word: n for n, word in enumerate([*words, "<|startoftext|>", "<|endoftext|>"])}
    detector = transformers.Sam3Config(
        vision_config=vision,
        text_config=layer | {"num_hidden_layers": 1, "vocab_size": len(vocab), "max_position_embeddings": 32},
        geometry_encoder_config=layer | {"num_layers": 1},
        detr_encoder_config=layer | {"num_layers": 1},
        detr_decoder_config=layer | {"num_layers": 1, "num_queries": 4},
        mask_decoder_config={"hidden_size": 32, "num_attention_heads": 2},
    )
    tracker = transformers.Sam3TrackerVideoConfig(
        vision_config=vision,
        prompt_encoder_config={"hidden_size": 32, "image_size": 112},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 32, "num_attention_heads": 2, "iou_head_hidden_dim": 32},
        memory_attention_num_layers=1,
        image_size=112,
    )
    folder = tmp_path_factory.mktemp("sam3")
    config = transformers.Sam3VideoConfig(detector_config=detector, tracker_config=tracker)
    transformers.Sam3VideoModel(config).save_pretrained(folder, save_original_format=False)
    transformers.CLIPTokenizer(vocab=vocab, merges=[]).save_pretrained(folder)
    return str(folder)


def test_sam3_finds_by_name_what_the_stock_model_finds(tiny_sam3, monkeypatch):
    import torch
    from transformers import CLIPTokenizer, Sam3VideoModel

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr(segmenters, "NAMED", 0)
    segmenter, square = segmenters.load(tiny_sam3), resized(PICTURE, (112, 112))
    ours = segmenter.by_name(segmenter.encode(square), "red ball")

    words = CLIPTokenizer.from_pretrained(tiny_sam3)(
        "red ball", return_tensors="pt", padding="max_length", max_length=32
    )
    with torch.inference_mode():
        stock = Sam3VideoModel.from_pretrained(tiny_sam3).detector_model(
            torch.tensor(square).permute(2, 0, 1)[None] / 127.5 - 1, **words
        )
    expected = stock.pred_masks[0, stock.pred_logits[0].argsort(descending=True)].numpy()
    np.testing.assert_allclose(ours, expected, atol=1e-3 * abs(expected).max())


def test_sam3_takes_points_and_boxes_too(tiny_sam3):
    encoded = sam.encode_image(PICTURE, tiny_sam3)
    guesses = [*encoded.at_point((40, 40)), encoded.in_box((26, 26, 54, 54), within=(0, 0, 96, 96))]
    assert [guess.mask.shape for guess in guesses] == [PICTURE.shape[:2]] * 4
    assert not guesses[-1].mask[:, 96:].any()


def test_a_name_that_fits_several_things_is_not_guessed_at(tiny_sam3, monkeypatch):
    left, right = np.full((2, 32, 32), -1, np.float32)
    left[8:16, 4:12] = right[8:16, 20:28] = 1
    encoded = sam.encode_image(PICTURE, tiny_sam3)
    monkeypatch.setattr(encoded.segmenter, "by_name", lambda features, text: [left, right])
    with pytest.raises(InputError, match=r"fits 2 objects, at \(250, 375\), \(750, 375\)"):
        object_named(encoded, "ball")
    assert object_named(encoded, "ball", include=[(144, 48)])[48, [48, 144]].tolist() == [False, True]


def test_release_lets_go_of_the_model_and_the_features(tiny_sam3, monkeypatch):
    # With caches of its own, so that the other tests keep the real model.
    monkeypatch.setattr(sam, "load", segmenters.cache(segmenters.load.__wrapped__))
    monkeypatch.setattr(sam, "_encoded", {})
    encoded = sam.encode_image(PICTURE, tiny_sam3)
    model = encoded.segmenter.network._model
    held = [weakref.ref(thing) for thing in (model.module, model.methods["by_name"], encoded.features[-1])]
    del encoded, model
    sam.release()
    assert [thing() for thing in held] == [None] * 3


def test_the_sam2_package_gives_the_masks_of_its_own_predictor(tmp_path, monkeypatch):
    build = pytest.importorskip("sam2.build_sam")
    import torch
    from sam2.sam2_image_predictor import SAM2ImagePredictor

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    small = ["++model.image_size=128", "++model.image_encoder.neck.position_encoding.warmup_cache=false"]
    real = build.build_sam2
    monkeypatch.setattr(build, "build_sam2", lambda *given, **more: real(*given, hydra_overrides_extra=small, **more))
    torch.manual_seed(0)
    model = build.build_sam2("configs/sam2.1/sam2.1_hiera_t.yaml", device="cpu")
    torch.save({"model": model.state_dict()}, checkpoint := tmp_path / "sam2.1_hiera_tiny.pt")
    predictor, square = SAM2ImagePredictor(model), PICTURE[:, :128].copy()
    predictor._bb_feat_sizes = [(32, 32), (16, 16), (8, 8)]
    predictor.set_image(square)
    logits, scores, _ = predictor.predict(np.array([[40, 40]]), np.array([1]), return_logits=True)

    guesses = sam.encode_image(square, f"sam2:{checkpoint}").at_point((40.5, 40.5))
    np.testing.assert_allclose([guess.logits for guess in guesses], logits, atol=0.03 * abs(logits).max())
    np.testing.assert_allclose([guess.score for guess in guesses], scores, atol=1e-4)


def test_the_exported_sam_answers_as_the_stock_one_and_needs_no_torch(monkeypatch):
    import torch
    from transformers import Sam2Config, Sam2Model

    features = sam.encode_image(PICTURE, name := "facebook/sam2.1-hiera-tiny").features
    stock = networks.whole_model(
        Sam2Model, name, config=Sam2Config.from_pretrained(name, local_files_only=True), local_files_only=True
    )
    pixels = networks.pixels_of(resized(PICTURE, segmenters.CPU_SIZE), *networks.IMAGENET)
    stock.backbone_feature_sizes = [level.shape[2:] for level in features]
    for ours, theirs in zip(features, stock.get_image_embeddings(torch.tensor(pixels)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=5e-3)

    # The image's 42 x 28 cells lie in the middle of SAM's 64 x 64.
    levels = [*map(torch.tensor, features), stock.get_image_wide_positional_embeddings()[..., 18:46, 11:53]]
    *fine, coarse, positions = (
        level[..., 5 * n : 27 * n, 3 * n : 30 * n] for level, n in zip(levels, (4, 2, 1, 1), strict=True)
    )
    points = np.array([[0.1, 0.2], [0.3, 0.45], [0.2, 0.3]])
    stock.mask_decoder.dynamic_multimask_via_stability = False
    for labels in ([1], [2, 3, 1], [1, 1]):
        at = torch.tensor(points[: len(labels)] * segmenters.CPU_SIZE + (11 * 16, 18 * 16) - 0.5).float()
        sparse, dense = stock.prompt_encoder(at[None, None], torch.tensor([[labels]]), None, None)
        one, three = (stock.mask_decoder(coarse, positions, sparse, dense[..., :1, :1], many, fine) for many in (0, 1))
        with monkeypatch.context() as without:
            for library in ("torch", "transformers"):
                without.setitem(sys.modules, library, None)
            found = segmenters.load.__wrapped__(name).decode(features, (3, 5, 30, 27), points[: len(labels)], labels)
        for n, ours in enumerate(found):
            np.testing.assert_allclose(ours, torch.cat([one[n][0, 0], three[n][0, 0]]), atol=1e-3)


def test_a_tall_image_is_encoded_upright():
    encoded = sam.encode_image(PICTURE.swapaxes(0, 1), "facebook/sam2.1-hiera-tiny")
    assert encoded.cells.shape[:2] == (42, 28)


def test_a_prompt_is_decoded_once_while_there_is_room_for_its_answer(tiny_sam3, monkeypatch):
    encoded = sam.encode_image(PICTURE[::-1], tiny_sam3)
    monkeypatch.setattr(encoded.segmenter, "decode", decode := Mock(wraps=encoded.segmenter.decode))
    monkeypatch.setattr(sam, "ANSWER_BYTES", 2 * np.zeros((4, 32, 32), np.float32).nbytes)

    def is_decoded(x, within=None):
        decode.reset_mock()
        encoded.at_point((x, 40), within)
        return decode.called

    assert [is_decoded(x) for x in (10, 20, 10, 30, 10, 20)] == [True, True, False, True, False, True]
    assert is_decoded(20, (0, 0, 50, 50))
    sam.encode_image(PICTURE, tiny_sam3)
    assert is_decoded(20)


@pytest.fixture
def hub(monkeypatch):
    """A hub on loopback that has nothing. Yields the requests that it got."""
    from huggingface_hub import constants
    from transformers.utils import hub as client

    asked = []

    class Nothing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Nothing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(client, "_hf_api", None)
        yield asked
        server.shutdown()


def test_a_failed_download_is_one_line(hub, capfd):
    with pytest.raises(SetupError, match=r"^The segmenter nobody/sam could not be loaded: .*PHYRPR_SEGMENTER.*$"):
        segmenters.load("nobody/sam")
    assert hub
    assert capfd.readouterr() == ("", "")


def test_a_cached_model_loads_without_the_network(request):
    segmenters.load(name := "facebook/sam2.1-hiera-tiny")
    asked = request.getfixturevalue("hub")
    assert segmenters.load.__wrapped__(name).fingerprint == segmenters.load(name).fingerprint
    assert asked == []


def test_a_draft_from_exported_models_imports_neither_torch_nor_transformers(photo, drafted, monkeypatch):
    with monkeypatch.context() as unloaded:
        unloaded.setitem(sys.modules, "torch", None)
        if may_have_gpu():
            pytest.skip("Only torch can tell whether this GPU works.")
    script = (
        "import sys; from phyrpr.agent import run; "
        "run(image=sys.argv[1], arrows=['40,40,150,80'], size='192x128', seconds=1, model='autopilot'); "
        "print([name in sys.modules for name in ('onnxruntime', 'torch', 'transformers')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, photo], text=True) == "[True, False, False]\n"
