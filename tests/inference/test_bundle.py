import shutil

import numpy as np
from backbones import tiny_video_model
from builders import numbered_video

from surgest import Taxonomy, analyze_videos
from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.cache import CachedEncoders
from surgest.inference.bundle import BundleConfig, Models
from surgest.inference.export import write_bundle
from surgest.recognition.probabilities import read_probabilities
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.recognition.segmenter.training import fit_segmenter
from surgest.video.recording import Recording


def test_a_bundle_carries_the_weights_of_its_frozen_encoders(tmp_path):
    encoder, video = tiny_video_model(tmp_path, "videomae"), numbered_video(tmp_path / "a.mp4")
    encoding = CachedEncoders([encoder], 5, tmp_path).encode(Recording.open([video]), "a", WHOLE_RECORDING)[encoder]
    case = TrainingCase([encoding], np.arange(20) // 10, np.arange(20) // 10, "site", "surgeon", simulated=True)
    settings = SegmenterSettings(profile="quick", encoders=[encoder], schedule={"epochs": 1})
    model, _ = fit_segmenter(Training([case], Taxonomy(labels=["a", "b"]), 5, seed=0), settings)
    model.save(tmp_path / "models/segmenter")
    write_bundle(Models(tmp_path / "models", BundleConfig(recogniser="segmenter"), "models"), tmp_path / "b.zip")
    shutil.rmtree(encoder.model)

    (folder,) = analyze_videos([video], tmp_path / "out", model=tmp_path / "b.zip")
    expected = model.evidence([encoding]).probabilities.values
    np.testing.assert_allclose(read_probabilities(folder / "probabilities.csv").values, expected, atol=1e-5)
