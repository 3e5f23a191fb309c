"""Where things lie in a workspace. dvc.yaml names the same paths."""

from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from surgest.storage.files import file_name
from surgest.storage.hashing import hash_paths
from surgest.workspace.params import Params, Recogniser


class Workspace:
    def __init__(self, root: Path | str, stage: str = "") -> None:
        self.root = Path(root)
        self.params_file = self.root / "params.yaml"

        data = self.root / "data"
        self.raw = data / "raw"
        self.raw_pointer = data / "raw.dvc"
        self.corrections = data / "corrections"
        self.cases = data / "cohort/cases.parquet"
        self.videos = data / "cohort/videos.parquet"
        self.annotations = data / "cohort/annotations.parquet"
        self.original_annotations = data / "cohort/original_annotations.parquet"
        self.second_annotations = data / "cohort/second_annotations.parquet"
        self.outcomes = data / "cohort/outcomes.parquet"
        self.covariates = data / "cohort/covariates.parquet"
        self.attributes = data / "cohort/attributes.parquet"
        self.folds = data / "cohort/folds.parquet"
        self.splits = data / "cohort/splits.parquet"
        self.style_cases = data / "cohort/style_cases.parquet"
        self.cohort_notes = data / "cohort/notes.json"
        self.labels = data / "labels"
        self.inputs = data / "inputs.json"
        self.frame_training = data / "frame_training.json"
        self.segmenter_training = data / "segmenter_training.json"
        self.validation_probabilities = data / "probabilities/frame_model/validation"
        self.fold_change_points = data / "timelines/frame_model/change_points.json"
        self.unfamiliar = data / "timelines/segmenter/unfamiliar.json"
        self.live_timelines = data / "live"
        self.scores = data / "scores"
        self.rater_agreement = data / "rater_agreement.json"
        self.features = data / "features"
        self.outcome_predictions = data / "outcome_studies/predictions.parquet"
        self.outcome_reasons = data / "outcome_studies/reasons.parquet"
        self.style_results = data / "style"
        self.style_losses = data / "style/case_losses.parquet"
        self.style_training = data / "style/training.json"

        self.models = self.root / "models"
        self.frame_model = self.models / "frame"
        self.fold_models = self.models / "frame_folds"
        self.change_points = self.models / "change_points"
        self.segmenter = self.models / "segmenter"
        self.fold_segmenters = self.models / "segmenter_folds"
        self.live_model = self.models / "live"
        self.live_ranges = self.models / "live_ranges/config.json"
        self.outcome_model = self.models / "outcome"
        self.style_model = self.models / "style"
        self.fold_style_models = self.models / "style_folds"

        self.reports = self.root / "reports"
        self.report = self.root / "reports/index.html"
        self.plots = self.root / "reports/plots"
        self.cards = self.root / "reports/cards"
        self.recognition_metrics = self.root / "reports/metrics/recognition.json"
        self.paper_protocol_metrics = self.root / "reports/metrics/paper_protocol.json"
        self.live_metrics = self.root / "reports/metrics/live.json"
        self.rater_metrics = self.root / "reports/metrics/raters.json"
        self.ablation_metrics = self.root / "reports/metrics/ablation.json"
        self.ablation_table = self.root / "reports/ablation.csv"
        self.outcome_metrics = self.root / "reports/metrics/outcomes.json"
        self.style_metrics = self.root / "reports/metrics/style.json"

        # This machine's own: neither git nor DVC stores these.
        self.cache = self.root / ".surgest/cache"
        self.encoding_cache = self.cache / "encodings"
        self.checkpoints = self.cache / "checkpoints" / stage
        self.lock = self.root / ".surgest/lock"
        self.code = self.root / ".surgest/code"
        self.installed = self.root / ".surgest/installed"
        self.artifacts_link = self.root / ".surgest/artifacts"
        self.mlflow_database = self.root / "mlflow.db"
        self.mlflow_artifacts = self.root / "mlruns"

    @cached_property
    def params(self) -> Params:
        return Params.read(self.params_file)

    def with_params(self, **sections: Any) -> Self:
        """The same files under other settings."""
        other = copy(self)
        other.params = self.params.model_copy(update=sections)
        return other

    def search(self, model: str) -> Path:
        return self.root / f"data/searches/{model}.json"

    def best_settings(self, model: str) -> Path:
        return self.models / f"best_settings/{model}.json"

    def encodings(self, recogniser: Recogniser, annotated: bool) -> Path:
        return self.root / "data/encodings" / recogniser / ("annotated" if annotated else "unannotated")

    def probabilities(self, recogniser: Recogniser) -> Path:
        return self.root / "data/probabilities" / recogniser / "out_of_fold"

    def timelines(self, recogniser: Recogniser) -> Path:
        return self.root / "data/timelines" / recogniser

    def case_scores(self, recogniser: Recogniser) -> Path:
        return self.scores / f"{recogniser}_cases.parquet"

    def roc_curves(self, recogniser: Recogniser) -> Path:
        return self.scores / f"{recogniser}_roc.parquet"

    def recogniser_hash(self) -> str:
        """Stands for the final models that make the timelines."""
        if self.params.recogniser == "segmenter":
            return hash_paths(self.segmenter)
        return hash_paths(self.frame_model, self.change_points)


def mark_folder(folder: Path) -> None:
    """Make an output folder that may get no files. DVC warns of an empty output, each time it looks."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".keep").write_text("\n")


def table_for(folder: Path, name: str) -> Path:
    """The Parquet file of a case or a site, whatever characters its name has."""
    return folder / f"{file_name(name)}.parquet"
