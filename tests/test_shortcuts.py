"""What makes decoding and encoding faster must not change their results."""

import av
import numpy as np
import pytest
import torch
from builders import numbered_picture

from surgest.core.timeline import Span
from surgest.encoders.backbones import load_backbone
from surgest.encoders.frozen import FrozenEncoder
from surgest.encoders.settings import ImageSettings
from surgest.video import recording as recordings
from surgest.video.container import open_video, stamped_frames


@pytest.mark.parametrize(("name", "fps", "rate_hz"), [("a.mp4", 30, 5), ("a.mkv", 25, 6), ("a.mov", 60, 7.3)])
def test_skipping_pictures_and_decoding_in_threads_changes_no_sample(tmp_path, monkeypatch, name, fps, rate_hz):
    with av.open(str(path := tmp_path / name), "w") as container:
        stream = container.add_stream("libx264", fps, {"x264-params": "bframes=3:b-adapt=0:scenecut=0:keyint=50"})
        stream.codec_context.height, stream.codec_context.width = numbered_picture(0).shape[:2]
        for number in range(200):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered_picture(number))))
        container.mux(stream.encode())
    recording, window = recordings.Recording.open([path, path]), (Span(0.3, 2), Span(3, 100))
    with open_video(path) as (container, stream):
        unneeded = recordings._unneeded_stamps(
            recording.parts[0], float(stream.time_base), np.arange(0, 9, 1 / rate_hz)
        )
        assert len(list(stamped_frames(container, stream, unneeded))) < 150

    def samples():
        return [(sample, frame.to_ndarray().tobytes()) for sample, frame in recording.sample(rate_hz, window)]

    monkeypatch.setattr(recordings, "THREADED_PIXELS", 0)
    fast = samples()
    monkeypatch.undo()
    monkeypatch.setattr(recordings, "skippable_stamps", lambda path: [])
    assert fast == samples()


@pytest.mark.parametrize(
    ("model", "layer", "folds"),
    [("resnet18", "layer3", True), ("resnet18", "conv1", False), ("densenet121", None, True)],
)
@pytest.mark.parametrize(("half_precision", "tolerance"), [(False, 1e-4), (True, 0.03)])
def test_a_frozen_model_gives_eager_float32s_vectors(model, layer, folds, half_precision, tolerance):
    settings = {"layer": layer, "pretrained": False, "width": 64, "height": 64, "half_precision": half_precision}
    backbone = load_backbone(ImageSettings(kind="torchvision", model=model, **settings))
    pictures = np.random.default_rng(0).integers(256, size=(3, 64, 64, 3), dtype=np.uint8)
    with torch.no_grad():
        for norm in (each for each in backbone.modules() if isinstance(each, torch.nn.BatchNorm2d)):
            norm.running_mean.fill_(0.1)
            norm.weight.fill_(0.9)
        expected = backbone(backbone.pixels(pictures[None]))[0].numpy()
    found = FrozenEncoder(backbone).encode(pictures, None)
    assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)
    assert any(isinstance(each, torch.nn.Identity) for each in backbone.modules()) == folds
