"""The recipes of the frame model and the segmenter. A case's loss is its labelled samples' cross-entropy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from surgest.core.grid import UNLABELLED
from surgest.encoders.encoding import Encoding
from surgest.encoders.pictures import Encoded
from surgest.experiments.frame_data import stored_encoding, train_on
from surgest.experiments.recipes.recipe import Losses
from surgest.experiments.segmenter_data import stored_encodings, train_segmenter_on, training_cases
from surgest.ops.code_hash import code_hash
from surgest.recognition.frame.model import FrameModel
from surgest.recognition.frame.settings import FrameConfig, FrameSettings
from surgest.recognition.frame.training import LabelledCase, train_frame_model
from surgest.recognition.segmenter.fitting import TrainingCase
from surgest.recognition.segmenter.model import Segmenter
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.storage.files import read_json
from surgest.storage.hashing import hash_paths
from surgest.workspace.labels import load_labels
from surgest.workspace.params import Recogniser
from surgest.workspace.paths import Workspace

# To be memorised: so many made-up gestures of so many samples, from the middle of each video.
GESTURES, SAMPLES = 4, 4
COARSE_SIDE = 12
MEMORISING_FRAME_MODEL = {"window_samples": 4, "dropout": 0, "input_dropout": 0, "speed_jitter": 1}
MEMORISING_FRAME_MODEL_SCHEDULE = {"epochs": 2, "learning_rate": 0.005, "weight_decay": 0}
MEMORISING_SEGMENTER = {
    "network": {"blocks": 1, "decoders": 0, "input_dropout": 0},
    "loss": {"label_smoothing": 0, "similarity": 0, "dice": 0},
    "augmentation": {"speed": 1, "unevenness": 0, "shift": 0, "zoom": 1, "splice": 0, "ghost": 0},
    "schedule": {"epochs": 6, "warmup_epochs": 0, "learning_rate": 0.005, "weight_decay": 0},
}


@dataclass
class RecogniserRecipe:
    workspace: Workspace
    name: Recogniser

    @cached_property
    def cases(self) -> pd.DataFrame:
        return pd.read_parquet(self.workspace.cases).set_index("case_id").query("has_video and annotated")

    def basis(self) -> object:
        workspace = self.workspace
        return [
            hash_paths(workspace.labels, workspace.encodings(self.name, True), workspace.splits),
            workspace.params.model_dump(mode="json", include={"rate_hz", "taxonomy", self.name}),
            self._epochs() if self.name == "frame_model" else None,
            code_hash(__name__),
        ]

    def losses(self, train: Sequence[str], seed: int, anonymous: bool) -> Losses:
        workspace = self.workspace
        if self.name == "frame_model":
            return self._losses(train_on(workspace, train, self._epochs(), seed)[0])
        cases = list(training_cases(workspace, train).values())
        return self._losses(train_segmenter_on(workspace, cases, workspace.params.segmenter, seed)[0])

    def registered_losses(self) -> Losses:
        if self.name == "frame_model":
            return self._losses(FrameModel.load(self.workspace.frame_model))
        return self._losses(Segmenter.load(self.workspace.segmenter))

    def memorised_losses(self, train: Sequence[str], scored: Sequence[str], seed: int) -> Losses:
        params, rng, made_up = self.workspace.params, np.random.default_rng(0), {}
        gestures = np.arange(GESTURES * SAMPLES) // SAMPLES
        for case_id in scored:
            excerpt = _excerpt(self._encodings(case_id)[0], len(gestures))
            made_up[case_id] = LabelledCase(
                excerpt, rng.integers(len(params.taxonomy.gestures), size=GESTURES)[gestures]
            )
        cases = [made_up[case_id] for case_id in train]
        model: FrameModel | Segmenter
        if self.name == "frame_model":
            config = FrameConfig.read(self.workspace.frame_model / "config.json")
            own = FrameSettings.model_validate(MEMORISING_FRAME_MODEL | {"schedule": MEMORISING_FRAME_MODEL_SCHEDULE})
            config = config.model_copy(update={"settings": own, "input_width": cases[0].encoding.vectors.shape[1]})
            model, _ = train_frame_model(config, cases, own.schedule.epochs, seed)
        else:
            first = params.segmenter.encoders[0]
            encoder = first.backbone if first.kind == "finetuned" else first
            settings = SegmenterSettings.model_validate(MEMORISING_SEGMENTER | {"encoders": [encoder]})
            taught = [TrainingCase([case.encoding], case.labels, gestures, "", "", False) for case in cases]
            model, _ = train_segmenter_on(self.workspace, taught, settings, seed)
        return {case_id: _loss(model, [case.encoding], case.labels) for case_id, case in made_up.items()}

    def _epochs(self) -> int:
        return read_json(self.workspace.frame_training)["final"]["kept_epoch"]

    def _encodings(self, case_id: str) -> list[Encoded]:
        if self.name == "frame_model":
            return [stored_encoding(self.workspace, case_id)]
        return stored_encodings(self.workspace, case_id)

    def _losses(self, model: FrameModel | Segmenter) -> Losses:
        labels = load_labels(self.workspace, self.cases["site"])
        return {case_id: _loss(model, self._encodings(case_id), labels[case_id].labels) for case_id in self.cases.index}


def _excerpt(encoded: Encoded, length: int) -> Encoding:
    """From the middle. Of pictures it takes a coarse grid of pixels, so that the control fine-tunes nothing."""
    rows = np.resize(np.arange(len(encoded.samples) // 2, len(encoded.samples)), length)
    if isinstance(encoded, Encoding):
        return Encoding(np.arange(length), encoded.vectors[rows])
    pictures = encoded.take(rows)
    coarse = pictures[:, :: pictures.shape[1] // COARSE_SIDE, :: pictures.shape[2] // COARSE_SIDE]
    return Encoding(np.arange(length), (coarse.reshape(length, -1) / 255).astype(np.float16))


def _loss(model: FrameModel | Segmenter, encodings: Sequence[Encoded], labels: np.ndarray) -> float:
    found = model.predict(encodings[0]) if isinstance(model, FrameModel) else model.evidence(encodings).probabilities
    labelled = labels != UNLABELLED
    return float(-np.log(found.values[labelled, labels[labelled]].clip(1e-12, 1)).mean())
