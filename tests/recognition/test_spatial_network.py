"""Convolutions over the cells of flow and edges."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from test_segmenter_training import TAXONOMY, case

from surgest import init_workspace
from surgest.encoders.edges import EDGES, EdgeEncoder
from surgest.encoders.encoding import Encoding
from surgest.encoders.flow import FLOW, FlowEncoder
from surgest.encoders.grids import CellShape
from surgest.recognition.recogniser import Training
from surgest.recognition.segmenter.live import StreamingSegmenter
from surgest.recognition.segmenter.model import Segmenter
from surgest.recognition.segmenter.network import SegmenterNetwork
from surgest.recognition.segmenter.settings import DEFAULT_ENCODERS, NetworkSettings, SegmenterSettings
from surgest.recognition.segmenter.training import fit_segmenter
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace


def filmed(seed, columns):
    """Return a case whose gestures are a bar across, a bar down and a square, which move alike in these columns."""
    plain, rng = case(seed), np.random.default_rng(seed)
    cells = rng.uniform(0, 0.02, (len(plain.labels), *FLOW.cell_shape))
    for picture, label in zip(cells, plain.labels, strict=True):
        (height, width), row, column = ((1, 4), (4, 1), (2, 2))[label], rng.integers(1, 8), rng.integers(*columns)
        picture[row : row + height, column : column + width, 0] = 0.5
    vectors = np.pad(cells.reshape(len(cells), -1), ((0, 0), (0, 8)))
    return replace(plain, encodings=[Encoding.of(plain.samples, vectors)])


def trained(**network):
    settings = SegmenterSettings(
        self_configuring=False,
        encoders=[FLOW],
        network={"width": 16, "blocks": 1, "decoders": 0, "causal": "all", "gaps": False, **network},
        augmentation={"shift": 0, "zoom": 1, "roll_deg": 0, "mixup": 0},
        clip_samples=64,
        schedule={"epochs": 3, "warmup_epochs": 0},
    )
    return fit_segmenter(Training([filmed(seed, (1, 5)) for seed in range(3)], TAXONOMY, 5, seed=0), settings)[0]


@pytest.fixture(scope="module")
def model():
    return trained()


def test_a_shape_is_known_where_it_was_never_seen_which_a_linear_layer_cannot_do(model):
    new = filmed(9, (9, 12))
    spatial, linear = (
        np.mean(each.probabilities(new.encodings).values.argmax(axis=1) == new.labels)
        for each in (model, trained(spatial=False))
    )
    assert spatial > 0.8 and linear < 0.5


def test_it_says_the_same_once_saved_and_sample_by_sample(model, tmp_path):
    model.save(tmp_path)
    encodings, stream = filmed(9, (1, 12)).encodings, StreamingSegmenter(Segmenter.load(tmp_path))
    values = [stream.step([each])[0] for each in encodings[0].vectors]
    assert np.array(values) == pytest.approx(model.probabilities(encodings).values, abs=1e-4)


@pytest.mark.parametrize("grid", [(8, 8), (9, 11), (13, 18)])
def test_all_cells_of_any_fine_grid_are_standardised_alike_and_the_other_values_each_by_itself(grid):
    size = 2 * grid[0] * grid[1]
    vectors = torch.rand(size + 1) * 9 + torch.rand(size + 1) * torch.randn(500, size + 1)
    network = SegmenterNetwork(NetworkSettings(width=8), size + 1, 3, CellShape(*grid, 2))
    network.standardise(vectors.mean(0), 1 / vectors.std(0, correction=0))
    standard = (vectors - network.mean) * network.scale
    for values in (*standard[:, :size].reshape(-1, 2).T, standard[:, -1]):
        assert (values.mean().item(), values.std().item()) == pytest.approx((0, 1), abs=0.01)
    assert len(network.mean[:size].unique()) == len(network.scale[:size].unique()) == 2
    assert network(vectors[:37])[-1].actions.shape == (37, 3)


@pytest.mark.parametrize("encoder", [FlowEncoder(), EdgeEncoder(), FLOW, EDGES])
def test_an_encoders_vectors_begin_with_the_cells_that_it_states(encoder):
    picture = np.zeros((120, 160), np.uint8)
    picture[:8, -8:] = 255
    flow = np.dstack([picture, picture]).astype(np.float32)
    plain = encoder.model_copy(update={"stabilise": False})
    vector = plain.pool(flow, 5) if encoder.kind == "flow" else plain.load(5)(picture[None], None)[0]
    cells = vector[: np.prod(encoder.cell_shape)].reshape(encoder.cell_shape)
    assert np.argwhere(cells.max(axis=2) > 0.001).tolist() == [[0, encoder.cell_shape.columns - 1]]


def test_a_workspace_starts_from_a_bundles_own_grids_but_takes_no_image_model_from_it(tmp_path):
    root, coarse = init_workspace(tmp_path), (FlowEncoder(stabilise=True), EdgeEncoder(stabilise=True))
    theirs = [*(each.model_dump() for each in coarse), {"kind": "huggingface", "model": "not/named"}]
    with zipfile.ZipFile(root / "sent.zip", "w") as bundle:
        bundle.writestr("segmenter/config.json", json.dumps({"settings": {"encoders": theirs}}))
    set_params(root / "params.yaml", {"segmenter": {"start_from": "sent.zip"}})
    assert Workspace(root).params.segmenter.encoders == (*coarse, *DEFAULT_ENCODERS[2:])
    (root / "sent.zip").write_text("damaged")
    assert Workspace(root).params.segmenter.encoders == DEFAULT_ENCODERS
