"""The other tests run on a GPU where there is one. These hold its results to the CPU's."""

import numpy as np
import pytest
import torch

from surgest.encoders.image_model import ImageModelEncoder
from surgest.recognition.segmenter.network import SegmenterNetwork
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.training.device import best_device, cpu_only

pytestmark = pytest.mark.skipif(best_device().type != "cuda", reason="needs a CUDA GPU")


def test_an_image_encoder_gives_the_same_vectors():
    settings = ImageModelEncoder(kind="timm", model="resnet18", pretrained=False)
    pictures = np.random.default_rng(0).integers(0, 255, (4, 224, 224, 3), dtype=np.uint8)
    on_gpu = settings.load(5)(pictures, None)
    with cpu_only():
        assert on_gpu == pytest.approx(settings.load(5)(pictures, None), abs=0.01)


def test_the_papers_network_gives_the_same_logits():
    torch.manual_seed(0)
    network, vectors = SegmenterNetwork(SegmenterSettings(profile="paper").network, 8, 3).eval(), torch.randn(700, 8)
    on_cpu = network(vectors)[-1].actions
    torch.testing.assert_close(network.cuda()(vectors.cuda())[-1].actions.cpu(), on_cpu, atol=1e-3, rtol=1e-3)
