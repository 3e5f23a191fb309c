"""Reading the cases that a segmenter learns from, and trying it on others."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.pictures import Encoded
from surgest.experiments.finetuner import finetune_in
from surgest.recognition.evaluation import Prediction
from surgest.recognition.segmenter.fitting import TrainingCase, fit_segmenter
from surgest.recognition.segmenter.model import Segmenter
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.training.loop import History
from surgest.workspace.encodings import load_encoded
from surgest.workspace.labels import load_labels, training_table
from surgest.workspace.paths import Workspace

EncodingsOf = Callable[[str], Sequence[Encoded]]


def stored_encodings(workspace: Workspace, case_id: str, annotated: bool = True) -> list[Encoded]:
    folders = sorted(workspace.encodings("segmenter", annotated).glob("*/"), key=lambda folder: int(folder.name))
    return [load_encoded(folder, case_id) for folder in folders]


def training_cases(
    workspace: Workspace, case_ids: Iterable[str], encodings_of: EncodingsOf | None = None
) -> dict[str, TrainingCase]:
    cases = training_table(workspace).loc[list(case_ids)]
    labels = load_labels(workspace, cases["site"])
    return {
        case.Index: TrainingCase(
            encodings_of(case.Index) if encodings_of else stored_encodings(workspace, case.Index),
            *labels[case.Index],
            case.site,
            case.cluster,
            case.simulated,
        )
        for case in cases.itertuples()
    }


def train_segmenter_on(
    workspace: Workspace, cases: Sequence[TrainingCase], settings: SegmenterSettings, seed: int
) -> tuple[Segmenter, list[History]]:
    params = workspace.params
    return fit_segmenter(cases, params.taxonomy, params.rate_hz, settings, seed, partial(finetune_in, workspace))


def predict_cases(model: Segmenter, cases: Mapping[str, TrainingCase]) -> dict[str, Prediction]:
    labels, rate_hz = model.config.taxonomy.gestures, model.config.rate_hz
    return {
        case_id: Prediction(case.timeline(labels, rate_hz), *model.recognise(case.encodings, WHOLE_RECORDING))
        for case_id, case in cases.items()
    }
