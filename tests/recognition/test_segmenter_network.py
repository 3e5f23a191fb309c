import itertools
import math

import numpy as np
import pytest
import torch

from surgest.recognition.segmenter.ablations import variants
from surgest.recognition.segmenter.attention import Reach, attend
from surgest.recognition.segmenter.losses import (
    dice_loss,
    focal_loss,
    make_targets,
    similarity_loss,
    total_loss,
    truncated_boundary_loss,
)
from surgest.recognition.segmenter.network import SegmenterNetwork, StageOutput, windows_of
from surgest.recognition.segmenter.settings import LossSettings, NetworkSettings, SegmenterSettings

CPU = torch.device("cpu")


def dense_attention(queries, keys, values, window, overlap, scales, causal):
    """Attend with every sample against every key of every scale, with the mask written out."""
    length = queries.shape[1]
    spans = [(start, 2**scale) for scale in range(scales) for start in range(0, length - 2**scale + 1, 2**scale)]
    keys, values = (
        torch.stack([x[:, start : start + size].mean(1) for start, size in spans], 1) for x in (keys, values)
    )

    def allowed(sample, start, size):
        place, key = sample // size, start // size
        near = window is None or (abs(place - key) <= window // 2 if overlap else place // window == key // window)
        return near and (not causal or start + size - 1 <= sample)

    mask = torch.tensor([[allowed(sample, *span) for span in spans] for sample in range(length)])
    scores = queries @ keys.transpose(1, 2) / math.sqrt(queries.shape[2])
    return scores.masked_fill(~mask, -math.inf).softmax(-1) @ values


@pytest.mark.parametrize("reach", list(itertools.product([None, 7, 48], [True, False], [1, 4], [True, False])), ids=str)
@pytest.mark.parametrize("length", [3, 301])
def test_windowed_attention_equals_a_dense_masked_one(reach, length):
    triple = torch.randn(3, 2, length, 4, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(attend(*triple, Reach(*reach)), dense_attention(*triple, *reach))


def test_dual_windows_grow_and_shrink():
    windows = [
        windows_of(NetworkSettings(attention="dual", blocks=6, smallest_window=16, largest_window=512), i)
        for i in range(6)
    ]
    assert windows == [[16, 512], [32, 256], [64, 128], [128, 64], [256, 32], [512, 16]]


@pytest.mark.parametrize("attention", ["none", "full", "fixed", "single", "dual"])
@pytest.mark.parametrize("causal", ["all", "decoders", "none"])
def test_only_the_causal_network_ignores_the_future(attention, causal):
    torch.manual_seed(0)
    settings = NetworkSettings(width=8, blocks=3, attention=attention, attention_every=1, scales=3, causal=causal)
    network, vectors = SegmenterNetwork(settings, 5, 3).eval(), torch.randn(300, 5)
    whole, so_far = (torch.cat(network(each)[-1][:2], dim=1)[:157] for each in (vectors, vectors[:157]))
    assert torch.allclose(whole, so_far, atol=1e-5) == (causal == "all")


def test_the_paper_profile_has_the_papers_size_and_takes_changes():
    settings = SegmenterSettings(profile="paper", network={"causal": "decoders"})
    network = SegmenterNetwork(settings.network, 12, 3)
    assert [len(stage.blocks) for stage in (network.encoder, *network.decoders)] == [10] * 4
    assert [output.features.shape for output in network(torch.zeros(20, 12))] == [(20, 256)] * 4
    assert (settings.network.heads, settings.network.causal, settings.network.largest_window) == (8, "decoders", 512)
    assert "dinov2-with-registers" in settings.encoders[0].model


def test_every_variant_of_the_ablation_is_another_network():
    def logits(settings):
        torch.manual_seed(0)
        return SegmenterNetwork(settings.network, 4, 2).eval()(torch.randn(200, 4))[-1].actions[100, 0].item()

    assert (
        len({logits(settings) for settings in variants(SegmenterSettings(profile="quick"), []).values()}) == 1 + 16 + 2
    )


def test_the_ablation_of_sensors_has_no_causal_variant_and_varies_their_network_too():
    base = SegmenterSettings(profile="quick", encoders=[{"kind": "sensors"}], input_networks={"sensors": {}})
    _, *others = (found := variants(base, [])).values()
    assert not [name for name in found if name.startswith("causal")]
    assert all(each.networks_for(each.encoders[0]) == (each.network,) for each in others)


def test_the_variants_of_the_default_choose_nothing_and_need_no_sensors():
    _, *others = (found := variants(SegmenterSettings(), [])).values()
    assert "causal, dual windows" in found
    assert {(each.self_configuring, encoder.source) for each in others for encoder in each.encoders} == {
        (False, "video")
    }


def test_targets_mark_five_percent_at_each_end_of_a_gesture_and_of_its_repeat():
    labels, gestures = np.repeat([-1, 0, 0, 1], [2, 60, 10, 8]), np.repeat([-1, 0, 1, 2], [2, 60, 10, 8])
    targets = make_targets(labels, gestures, 0.05, CPU)
    starts, ends = (targets.buffers[:, side].nonzero().flatten().tolist() for side in (0, 1))
    assert (starts, ends) == ([2, 3, 4, 62, 72], [59, 60, 61, 71])
    assert targets.peaks[[2, 5], 0].tolist() == pytest.approx([1, math.exp(-0.5)])
    assert targets.smoothness[[0, 1, 31, 46, 61]].tolist() == pytest.approx([0, 0, 1, math.exp(-0.5), 0])


CHANCES = torch.tensor([[0.8, 0.1, 0.1], [0.5, 0.25, 0.25]]).log()
LABELS = torch.tensor([0, 1])


def test_focal_loss_by_hand():
    assert focal_loss(CHANCES, LABELS, 2).item() == pytest.approx((0.04 * -math.log(0.8) + 0.5625 * math.log(4)) / 2)
    assert focal_loss(CHANCES, LABELS, 0).item() == pytest.approx(math.log(5) / 2)
    smoothed = torch.nn.functional.cross_entropy(CHANCES, LABELS, label_smoothing=0.1)
    assert focal_loss(CHANCES, LABELS, 0, 0.1).item() == pytest.approx(smoothed.item())


def test_dice_loss_by_hand():
    assert dice_loss(CHANCES, LABELS).item() == pytest.approx(1 - (1.6 / 2.3 + 0.5 / 1.35) / 2)


def test_similarity_loss_by_hand():
    features = torch.tensor([[1.0, 0], [3, 4], [-3, -4], [4, -3]])
    assert similarity_loss(features, torch.tensor([1, 0, 0.5])).item() == pytest.approx((0.4 + 0.5) / 1.5)


def test_truncated_boundary_loss_by_hand():
    loss = truncated_boundary_loss(torch.tensor([0.1, 0.5, 0.3]).logit(), torch.tensor([1, 0.6, 0]), 0.5)
    assert loss.item() == pytest.approx((1.2 * 0.5 + 0.8 * 0.01 + 0.2 * 0.09) / 2.2)


@pytest.mark.parametrize(
    ("kind", "boundary"),
    [
        ("bce", -(3 * math.log(0.2) + math.log(0.8)) / 4),
        ("soft_bce", -math.log(0.8) + (3 + math.exp(-0.5)) / 4 * math.log(4)),
    ],
)
def test_the_total_weighs_its_terms_over_the_stages_and_ignores_background(kind, boundary):
    targets = make_targets(np.array([0, 1, -1]), np.array([0, 1, -1]), 0.05, CPU)
    actions = torch.cat([CHANCES, torch.randn(1, 3)])
    boundaries = torch.cat([torch.full((2, 2), 0.2).logit(), torch.randn(1, 2)])
    settings = LossSettings(action=2, dice=3, similarity=1, boundary=5, label_smoothing=0, boundary_kind=kind)
    loss = total_loss([StageOutput(actions, boundaries, torch.randn(3, 4), torch.zeros(3, 0))] * 2, targets, settings)
    assert loss.item() == pytest.approx(2 * (math.log(5) + 3 * dice_loss(CHANCES, LABELS).item() + 5 * boundary))
