import json

import numpy as np
import pytest
import safetensors.torch
import torch
from backbones import FAMILIES, PATCH, SIZE, tiny_video_model
from builders import number_in, numbered_video

from surgest import InputError
from surgest.core.timeline import WHOLE_RECORDING, Span
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.flow import FlowEncoder
from surgest.encoders.image_model import ImageModelEncoder
from surgest.encoders.pictures import PictureEncoder
from surgest.recognition.frame.settings import FinetuneSettings, FrameSettings
from surgest.recognition.frame.unfreezing import unfrozen
from surgest.video.recording import Recording


@pytest.mark.parametrize("clip_samples", [4, 8, 16])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_patch_that_differs_in_one_picture_shows_at_that_picture_and_place(tmp_path, family, clip_samples):
    backbone = tiny_video_model(tmp_path, family, clip_samples=clip_samples).load_backbone()
    plain = torch.full((2, 21, 3, SIZE, SIZE), 0.5)
    marked = plain.clone()
    marked[1, 19, :, PATCH : 2 * PATCH, 3 * PATCH :] = 1
    with torch.no_grad():
        change = (backbone(marked) - backbone(plain)).unflatten(2, (-1, 4, 4)).norm(dim=2)
    # VideoMAE and ViViT take pictures in pairs.
    pictures = [19] if family == "timesformer" else [18, 19]
    assert (change > change.max() / 2).nonzero().tolist() == [[1, picture, 1, 3] for picture in pictures]


def test_the_papers_profile_is_timesformer_hr_and_kinetics_is_one_setting():
    paper = FrameSettings(profile="paper")
    assert (paper.backbone.model, paper.backbone.pictures.width, paper.head) == (
        "facebook/timesformer-hr-finetuned-ssv2",
        448,
        "linear",
    )
    kinetics = FrameSettings(profile="paper", backbone={"model": "facebook/timesformer-hr-finetuned-k400"})
    assert (kinetics.backbone.model[-4:], kinetics.backbone.pictures) == ("k400", paper.backbone.pictures)
    assert FrameSettings(profile="paper", backbone={"kind": "timm", "model": "resnet18"}).backbone.pictures.width == 224


def test_a_model_that_does_not_fit_is_refused_with_the_cause(tmp_path):
    settings = tiny_video_model(tmp_path, "videomae")
    for change, cause in [({"width": 64}, "made for width: 32 and height: 32"), ({"clip_samples": 5}, "multiple of 2")]:
        with pytest.raises(InputError, match=cause):
            settings.model_copy(update=change).load_backbone()

    file = tmp_path / "videomae/model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    safetensors.torch.save_file({name: each for name, each in weights.items() if ".layer.1." not in name}, file)
    with pytest.raises(InputError, match="its files lack"):
        settings.load_backbone()


def test_code_that_comes_with_a_model_is_not_run(tmp_path):
    settings = tiny_video_model(tmp_path, "videomae")
    own_code = {"model_type": "VideoMAEv2_Base", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "videomae/config.json").write_text(json.dumps(own_code))
    (tmp_path / "videomae/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="never runs"):
        settings.load_backbone()
    assert not (tmp_path / "ran").exists()


def test_a_frozen_video_model_is_an_encoder_whose_clips_ignore_the_batches(tmp_path):
    video = tiny_video_model(tmp_path, "timesformer", clip_samples=12)
    pictures, recording = PictureEncoder(width=128, height=64), Recording.open([numbered_video(tmp_path / "v.mp4", 8)])
    found = CachedEncoders([FlowEncoder(), video, pictures], 5, tmp_path).encode(recording, "v", WHOLE_RECORDING)
    vectors = found[video].vectors
    assert vectors.shape == (40, 32 * 16)
    clip = recording.sample(5, (Span(4.8, 7.2),))
    small = np.stack(
        [frame.to_ndarray(width=SIZE, height=SIZE, format="rgb24", interpolation="AREA") for _, frame in clip]
    )
    backbone = video.load_backbone()
    assert vectors[24:36] == pytest.approx(backbone(backbone.pixels(small[None]))[0].detach().numpy(), abs=0.01)
    assert [number_in(each) for each in found[pictures].take(np.array([39, 0, 7]))] == [195, 0, 35]


def test_a_damaged_picture_store_is_made_again(tmp_path):
    pictures, recording = PictureEncoder(width=128, height=64), Recording.open([numbered_video(tmp_path / "v.mp4")])
    encoders = CachedEncoders([pictures], 5, tmp_path / "cache")
    encoders.encode(recording, "v", WHOLE_RECORDING)
    (store,) = (tmp_path / "cache/v").iterdir()
    whole = store.read_bytes()
    for damaged in (whole[:500], whole[:3000] + bytes(8) + whole[3008:]):
        store.unlink()
        store.write_bytes(damaged)
        encoders.encode(recording, "v", WHOLE_RECORDING)
        assert store.read_bytes() == whole != damaged


IMAGE_MODELS = {
    "resnet": (ImageModelEncoder(kind="torchvision", model="resnet18", layer="layer3", pretrained=False), "layer3.1."),
    "vit": (ImageModelEncoder(kind="timm", model="test_vit", pretrained=False), "blocks.5."),
    "convnext": (ImageModelEncoder(kind="timm", model="test_convnext", pretrained=False), "stages.3.blocks.1."),
    "torchvision": (ImageModelEncoder(kind="torchvision", model="resnet18", pretrained=False), "layer4.1."),
}


@pytest.mark.parametrize("mode", ["last_blocks", "lora"])
@pytest.mark.parametrize("family", [*FAMILIES, *IMAGE_MODELS])
def test_only_the_last_block_learns_and_what_it_learned_stays_in_a_plain_model(tmp_path, family, mode):
    if family in FAMILIES:
        settings, block = tiny_video_model(tmp_path, family), "layers.1." if family == "vivit" else "layer.1."
    else:
        settings, block = IMAGE_MODELS[family]
        settings = settings.model_copy(update={"width": 64, "height": 64})
    backbone, pixels = settings.load_backbone(), torch.rand(1, 8, 3, settings.height, settings.width)
    before = {name: each.clone() for name, each in backbone.state_dict().items()}
    with unfrozen(backbone, FinetuneSettings(mode=mode, blocks=1, lora_blocks=1)):
        learning = [each for each in backbone.parameters() if each.requires_grad]
        (backbone(pixels) - 1).square().mean().backward()
        assert all(each.grad is not None for each in learning)
        torch.optim.Adam(learning, 0.01).step()
        tuned = backbone(pixels).detach()
    after = backbone.state_dict()
    assert list(after) == list(before)
    changed = {name for name in before if not before[name].equal(after[name]) and "norm" not in name}
    assert changed
    assert all(block in name for name in changed)
    torch.testing.assert_close(backbone(pixels), tuned, atol=1e-3, rtol=1e-3)


def test_more_blocks_than_a_model_has_are_refused(tmp_path):
    backbone = tiny_video_model(tmp_path, "vivit").load_backbone()
    with pytest.raises(InputError, match="runs 2 block"), unfrozen(backbone, FinetuneSettings(blocks=3)):
        pass
