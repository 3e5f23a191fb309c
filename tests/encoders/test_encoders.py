import os

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from builders import write_video

from surgest import InputError
from surgest.core.timeline import WHOLE_RECORDING, Span
from surgest.encoders.backbones.image_models import as_feature_map
from surgest.encoders.backbones.network import Features
from surgest.encoders.base import joined
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.encoding import Encoding
from surgest.encoders.flow import FlowEncoder
from surgest.encoders.image_model import IMAGE_MODEL, ImageModelEncoder
from surgest.video.container import open_video
from surgest.video.recording import Recording

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 255, (30, 40, 3), dtype=np.uint8), (160, 120))
WHOLE_PICTURE = FlowEncoder(grids=((1, 1),))
RESNET = ImageModelEncoder(kind="torchvision", model="resnet18", pretrained=False, width=96, height=64, layer="layer1")


@pytest.fixture
def recording(tmp_path):
    """Return eight seconds of texture that moves right at 20 pixels a second."""
    pictures = [np.roll(TEXTURE, 2 * index, axis=1) for index in range(80)]
    return Recording.open([write_video(tmp_path / "a.mp4", pictures, fps=10)])


@pytest.mark.parametrize("rate_hz", [5, 10])
def test_flow_measures_speed_and_direction_across_batches(recording, tmp_path, rate_hz):
    encoding = CachedEncoders([WHOLE_PICTURE], rate_hz, tmp_path).encode(recording, "a", WHOLE_RECORDING)[WHOLE_PICTURE]
    pixels_per_second = 160 * encoding.vectors.astype(float) ** 2
    assert pixels_per_second[0] == pytest.approx(0, abs=0.1)
    assert pixels_per_second[1:] == pytest.approx(np.tile([20, 0, 0, 0], (8 * rate_hz - 1, 1)), abs=4)


def test_no_flow_is_measured_across_time_outside_the_window(recording, tmp_path):
    encoding = CachedEncoders([WHOLE_PICTURE], 5, tmp_path).encode(recording, "a", (Span(1, 1.4), Span(2, 2.4)))[
        WHOLE_PICTURE
    ]
    assert encoding.samples.tolist() == [5, 6, 10, 11]
    assert (encoding.vectors[:, 0] > 0.1).tolist() == [False, True, False, True]


def test_encoders_are_joined_and_each_is_cached_by_content(recording, tmp_path):
    def encode(*settings, content="a", rate_hz=5):
        found = CachedEncoders(settings, rate_hz, tmp_path).encode(recording, content, WHOLE_RECORDING)
        return joined([found[each] for each in settings], settings).vectors

    both = encode(WHOLE_PICTURE, RESNET)
    assert both.shape == (40, 4 + 64 * 6)
    recording.parts[0].path.unlink()
    assert np.array_equal(encode(RESNET), both[:, 4:])
    for change in ({"content": "b"}, {"rate_hz": 6}):
        with pytest.raises(InputError, match="no such file"):
            encode(WHOLE_PICTURE, **change)


def test_a_damaged_cache_entry_is_made_again(recording, tmp_path):
    encoders = CachedEncoders([WHOLE_PICTURE], 5, tmp_path)
    first = encoders.encode(recording, "a", WHOLE_RECORDING)[WHOLE_PICTURE]
    (entry,) = tmp_path.glob("a/*.parquet")
    entry.write_bytes(entry.read_bytes()[:200])
    assert np.array_equal(encoders.encode(recording, "a", WHOLE_RECORDING)[WHOLE_PICTURE].vectors, first.vectors)


def test_an_encoding_of_several_row_groups_comes_back_whole(tmp_path):
    written = Encoding(np.arange(2500) + 7, np.random.default_rng(0).random((2500, 3)).astype(np.float16))
    written.write(tmp_path / "a.parquet")
    read = Encoding.read(tmp_path / "a.parquet")
    assert np.array_equal(read.samples, written.samples)
    assert np.array_equal(read.vectors, written.vectors)


def test_class_and_register_tokens_are_left_out_of_the_map():
    tokens = torch.tensor([-1.0] * 5 + list(range(24))).view(1, -1, 1)
    assert as_feature_map(tokens, 56, 84).tolist() == torch.arange(24.0).view(1, 1, 4, 6).tolist()


def cell_that_changes_most(settings):
    """Return where on the 2 by 3 grid the vector changes when the picture's bottom right does."""
    pictures = np.stack([cv2.resize(TEXTURE, (settings.width, settings.height))] * 2)
    pictures[1, -settings.height // 2 :, -settings.width // 3 :] = (255, 0, 0)
    before, after = settings.load(5)(pictures, None)
    return divmod(np.abs(after - before).reshape(-1, 6).sum(axis=0).argmax(), 3)


@pytest.mark.parametrize(
    ("kind", "model", "size"),
    [
        ("torchvision", "resnet18", (192, 128)),
        ("torchvision", "mobilenet_v3_small", (192, 128)),
        ("torchvision", "swin_t", (192, 128)),
        ("torchvision", "vit_b_32", (224, 224)),
        ("timm", "resnet18", (192, 128)),
        ("timm", "vit_tiny_patch16_224", (192, 128)),
        ("timm", "vit_small_patch14_reg4_dinov2", (168, 112)),
    ],
)
def test_image_models_keep_the_pictures_layout(kind, model, size):
    settings = ImageModelEncoder(kind=kind, model=model, pretrained=False, width=size[0], height=size[1])
    assert cell_that_changes_most(settings) == (1, 2)


def test_a_hugging_face_model_loads_from_a_folder(tmp_path):
    from transformers import Dinov2WithRegistersConfig, Dinov2WithRegistersModel

    config = Dinov2WithRegistersConfig(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, patch_size=14)
    torch.manual_seed(0)
    Dinov2WithRegistersModel(config).save_pretrained(tmp_path)
    assert cell_that_changes_most(
        ImageModelEncoder(kind="huggingface", model=str(tmp_path), width=168, height=112)
    ) == (
        1,
        2,
    )


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("SURGEST_FULL_TESTS"), reason="downloads; set SURGEST_FULL_TESTS=1")
@pytest.mark.parametrize(
    ("kind", "model"), [("huggingface", "facebook/dinov2-with-registers-small"), ("timm", "resnet18.a1_in1k")]
)
def test_pretrained_models_keep_the_pictures_layout(kind, model):
    assert cell_that_changes_most(ImageModelEncoder(kind=kind, model=model, width=336, height=224)) == (1, 2)


@pytest.mark.parametrize(
    ("change", "cause"), [({"model": "resnet17"}, "resnet17"), ({"layer": "layer9"}, "did you mean")]
)
def test_a_wrong_name_is_a_clear_error(change, cause):
    with pytest.raises(InputError, match=cause):
        RESNET.model_copy(update=change).load(5)


def test_a_summary_shows_what_one_patch_has_and_tokens_come_one_after_another():
    maps, class_tokens = torch.zeros(1, 2, 2, 2), torch.tensor([[7.0, 8.0]])
    maps[0, 1, 0, 1] = 4
    assert Features(maps, class_tokens).pooled("summary", (1, 1)).tolist() == [[7, 8, 0, 1, 0, 4]]
    assert Features(maps).pooled("tokens", (1, 2)).tolist() == [[0, 1, 0, 0, 0, 2]]


@pytest.mark.parametrize(("encoder", "encoded"), [(RESNET, 3), (WHOLE_PICTURE, 6)])
def test_a_video_slower_than_the_grid_is_not_encoded_over_and_over(tmp_path, monkeypatch, encoder, encoded):
    pictures = [np.roll(TEXTURE, 2 * index, axis=1) for index in range(3)]
    slow, function, counts = Recording.open([write_video(tmp_path / "a.mp4", pictures, fps=1)]), encoder.load(25), []

    def counting(pictures, previous):
        counts.append(len(pictures))
        return function(pictures, previous)

    def vectors(content):
        return CachedEncoders([encoder], 25, tmp_path, {encoder: counting}).encode(slow, content, WHOLE_RECORDING)

    spared = vectors("a")[encoder].vectors
    assert sum(counts) == encoded
    monkeypatch.setattr(type(encoder), "pictures_seen", None)
    np.testing.assert_allclose(spared, vectors("b")[encoder].vectors, atol=1e-3)
    assert sum(counts) == encoded + 75


def test_encoders_of_two_rates_share_one_decoding_and_give_what_each_gives_alone(recording, tmp_path, monkeypatch):
    encoders, window, opened = [WHOLE_PICTURE, RESNET.model_copy(update={"every_s": 1.5})], (Span(0.5, 7),), []
    monkeypatch.setattr("surgest.video.recording.open_video", lambda path: opened.append(path) or open_video(path))
    both = CachedEncoders(encoders, 5, tmp_path).encode(recording, "a", window)
    assert len(opened) == 1
    assert both[encoders[1]].samples.tolist() == [1, 2, 3, 4]
    for each in encoders:
        alone = CachedEncoders([each], 5, tmp_path).encode(recording, "b", window)[each]
        assert np.array_equal(alone.vectors, both[each].vectors)


def test_a_model_that_cannot_be_downloaded_says_where_to_put_it_and_is_then_found_there(tmp_path, monkeypatch):
    from transformers import Dinov2Config, Dinov2Model

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("surgest.encoders.backbones.hub.user_data_path", lambda name: tmp_path)
    encoder = IMAGE_MODEL.model_copy(update={"model": "lab/model"})
    with pytest.raises(InputError, match=rf"^the weights .*model\.safetensors.* {tmp_path}/weights/lab/model,"):
        encoder.load(1)
    config = Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, patch_size=14)
    Dinov2Model(config).save_pretrained(tmp_path / "weights/lab/model")
    assert encoder.load(1)(np.zeros((1, 126, 224, 3), np.uint8), None).shape == (1, 3 * 32)
    # Other weights cannot pass for the default model's.
    (tmp_path / "weights/facebook").mkdir()
    (tmp_path / "weights/lab/model").rename(tmp_path / "weights" / IMAGE_MODEL.model)
    with pytest.raises(InputError, match=r"is not that of facebook/.*/tree/[0-9a-f]{40}$"):
        IMAGE_MODEL.load(1)


def test_a_long_recording_is_centred_on_its_running_mean_throughout():
    vectors = np.random.default_rng(0).normal(5, 1, (2500, 3))
    encoding, table = Encoding(np.arange(2500), vectors), pd.DataFrame(vectors)
    around, before = (table.rolling(151, 1, center=each).mean().to_numpy() for each in (True, False))
    assert encoding.centred(150).vectors == pytest.approx(vectors - around, abs=1e-5)
    assert encoding.centred_on_past(151).vectors == pytest.approx(vectors - before, abs=1e-5)
