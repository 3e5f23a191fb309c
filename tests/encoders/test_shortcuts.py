"""What makes encoding faster must not change its results."""

import numpy as np
import pytest
import torch

from surgest.encoders.image_model import ImageModelEncoder


@pytest.mark.parametrize(
    ("model", "layer", "folds"),
    [("resnet18", "layer3", True), ("resnet18", "conv1", False), ("densenet121", None, True)],
)
@pytest.mark.parametrize(("half_precision", "tolerance"), [(False, 1e-4), (True, 0.03)])
def test_a_frozen_model_gives_eager_float32s_vectors(model, layer, folds, half_precision, tolerance):
    settings = {"layer": layer, "pretrained": False, "width": 64, "height": 64, "half_precision": half_precision}
    backbone = (encoder := ImageModelEncoder(kind="torchvision", model=model, **settings)).load_backbone()
    pictures = np.random.default_rng(0).integers(256, size=(3, 64, 64, 3), dtype=np.uint8)
    with torch.no_grad():
        for norm in (each for each in backbone.modules() if isinstance(each, torch.nn.BatchNorm2d)):
            norm.running_mean.fill_(0.1)
            norm.weight.fill_(0.9)
        expected = backbone(backbone.pixels(pictures[None]))[0].numpy()
    found = encoder.freeze(backbone)(pictures, None)
    assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)
    assert any(isinstance(each, torch.nn.Identity) for each in backbone.modules()) == folds
