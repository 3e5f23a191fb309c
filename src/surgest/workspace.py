"""Where things lie in a workspace. dvc.yaml names the same paths."""

from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from surgest.params import Params
from surgest.storage.hashing import hash_values

MAX_NAME_LENGTH = 120


class Workspace:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        self.params_file = self.root / "params.yaml"

        data = self.root / "data"
        self.raw = data / "raw"
        self.raw_pointer = data / "raw.dvc"
        self.cases = data / "cohort/cases.parquet"
        self.videos = data / "cohort/videos.parquet"
        self.annotations = data / "cohort/annotations.parquet"
        self.outcomes = data / "cohort/outcomes.parquet"
        self.folds = data / "cohort/folds.parquet"
        self.splits = data / "cohort/splits.parquet"
        self.cohort_notes = data / "cohort/notes.json"
        self.labels = data / "labels"
        self.annotated_encodings = data / "encodings/annotated"
        self.unannotated_encodings = data / "encodings/unannotated"
        self.frame_training = data / "frame_training.json"
        self.probabilities = data / "probabilities/out_of_fold"
        self.validation_probabilities = data / "probabilities/validation"
        self.timelines = data / "timelines/predicted.parquet"
        self.timelines_csv = data / "timelines/predicted.csv"
        self.fold_change_points = data / "timelines/change_points.json"
        self.case_scores = data / "scores/cases.parquet"
        self.roc_curves = data / "scores/roc.parquet"
        self.features = data / "features"
        self.outcome_predictions = data / "outcome_predictions.parquet"

        self.models = self.root / "models"
        self.frame_model = self.models / "frame"
        self.fold_models = self.models / "frame_folds"
        self.change_points = self.models / "change_points"
        self.outcome_model = self.models / "outcome"

        self.report = self.root / "reports/index.html"
        self.recognition_metrics = self.root / "reports/metrics/recognition.json"
        self.paper_protocol_metrics = self.root / "reports/metrics/paper_protocol.json"
        self.outcome_metrics = self.root / "reports/metrics/outcomes.json"

        # This machine's own: neither git nor DVC stores these.
        self.cache = self.root / ".surgest/cache"
        self.code = self.root / ".surgest/code"
        self.installed = self.root / ".surgest/installed"
        self.artifacts_link = self.root / ".surgest/artifacts"
        self.mlflow_database = self.root / "mlflow.db"
        self.mlflow_artifacts = self.root / "mlruns"

    @cached_property
    def params(self) -> Params:
        return Params.read(self.params_file)


def mark_folder(folder: Path) -> None:
    """Make an output folder that may get no files. DVC warns of an empty output, each time it looks."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".keep").write_text("\n")


def table_for(folder: Path, name: str) -> Path:
    """The Parquet file of a case or a site, whatever characters its name has."""
    stem = quote(name, safe="")
    if len(stem) > MAX_NAME_LENGTH:
        stem = stem[:MAX_NAME_LENGTH] + hash_values(name)[:16]
    return folder / f"{stem}.parquet"
