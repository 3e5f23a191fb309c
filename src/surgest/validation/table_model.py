"""The final model of `surgest outcomes`, as a folder. It knows columns, and nothing of gestures."""

from pathlib import Path

from surgest.cohort.dictionary.description import Dictionary, StoredDictionary
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.outcomes.learners.predictor import Predictor, PredictorConfig
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.outcomes.studies.prediction import Study
from surgest.storage.hashing import hash_paths
from surgest.storage.schema import Stored
from surgest.validation.development import Development, DevelopmentFigures
from surgest.validation.fingerprints import Fingerprints, row_marks
from surgest.validation.frozen import OUTCOME_MODEL, FrozenModels, FrozenOutcome

FOLDER, CONFIG, LEARNER = "model", "config.json", "learner"
# A row has so few possible values that its fingerprint could be guessed. So these lie beside the model, and not in it.
TRAINING_ROWS = "training_rows.json"


class TableModelConfig(Stored):
    # Version 2 adds the descriptions of columns, the log scale and visits.
    format_version: int = 2
    # The name of the outcome's column.
    column: str
    outcome: Outcome
    settings: OutcomeModelSettings
    predictor: PredictorConfig
    # The covariates among its inputs, each with its categories.
    covariates: dict[str, tuple[str, ...]]
    simulated: bool
    development: DevelopmentFigures
    # The landmark, if its table was of the cases' first seconds.
    first_s: float | None = None
    # How its table described the columns that it reads.
    dictionary: StoredDictionary = Dictionary()


def save_table_model(out: Path, data: StudyData, settings: OutcomeModelSettings, study: Study) -> None:
    folder, final = out / FOLDER, study.final
    config = TableModelConfig(
        column=data.name,
        outcome=data.outcome,
        settings=settings,
        predictor=final.config,
        covariates=dict(data.levels) if settings.use_covariates else {},
        simulated=study.result.simulated,
        development=DevelopmentFigures.of_study(study.result, study.predictions, data.kind),
        first_s=data.landmark.time_s if data.landmark else None,
        dictionary=data.columns_read(settings.use_covariates, final.gesture_features),
    )
    (folder / LEARNER).mkdir(parents=True)
    final.learner.save(folder / LEARNER)
    config.write(folder / CONFIG)
    marks = row_marks(data.features[sorted(final.gesture_features)], data.cases["value"])
    Development(model_hash=_hash(folder), fingerprints=Fingerprints.of(marks, marks)).write(out / TRAINING_ROWS)


def table_model_in(reference: Path) -> Path | None:
    """Return the model's folder, given that or the study's, or None if it is neither."""
    return next((each for each in (reference / FOLDER, reference) if (each / LEARNER).is_dir()), None)


def load_table_model(folder: Path) -> FrozenModels:
    config, files_hash = TableModelConfig.read(folder / CONFIG), _hash(folder)
    predictor = Predictor.load(config.predictor, kind_of(config.outcome), config.settings, folder / LEARNER)
    record = Development.read(beside) if (beside := folder.resolve().parent / TRAINING_ROWS).is_file() else None
    return FrozenModels(
        hashes={OUTCOME_MODEL: files_hash},
        records={OUTCOME_MODEL: record} if record and record.model_hash == files_hash else {},
        outcomes={config.column: FrozenOutcome(config.outcome, predictor, config.covariates, config.development)},
        simulated=config.simulated,
        first_s=config.first_s,
        dictionary=config.dictionary,
    )


def _hash(folder: Path) -> str:
    return hash_paths(folder / CONFIG, folder / LEARNER)
