"""The figures of a cross-validated style model. Git tracks them, so they name no case or surgeon."""

from surgest.stats.estimate import Estimate
from surgest.stats.results import Number, Result
from surgest.style.settings import Guarantee

# These are the style paper's Tables 1 and 2, on JIGSAWS Suturing.
PUBLISHED = {
    "id_skill_text": {"top1": 83.89, "top5": 99.84, "weighted_f1": 84.47}
    | {"accuracy": 0.997, "precision": 0.998, "recall": 1.0, "f1": 0.988, "auc": 1.0},
    "id_text": {"top1": 83.27, "top5": 99.88, "weighted_f1": 83.24}
    | {"accuracy": 0.889, "precision": 0.5, "recall": 1.0, "f1": 0.667, "auc": 1.0},
    "learned": {"top1": 82.40, "top5": 99.68, "weighted_f1": 82.37}
    | {"accuracy": 0.889, "precision": 0.0, "recall": 0.0, "f1": 0.0, "auc": 0.469},
}


class Forecasts(Result):
    """How well the next gesture is foreseen. Shares run from 0 to 100, and the log-loss is in nats."""

    next_gesture_top1: Estimate
    next_gesture_top5: Estimate
    next_gesture_weighted_f1: Estimate
    next_gesture_log_loss: Estimate
    # These are of the whole next block, for a forecaster that looks so far.
    top1: Estimate | None = None
    top5: Estimate | None = None
    weighted_f1: Estimate | None = None


class LogLossGain(Result):
    """How much lower one forecaster's log-loss is than another's."""

    log_loss: Estimate


class RivalForecasts(Forecasts):
    """Another forecaster's figures, with the gain that the model has over it."""

    gain: LogLossGain


class BlindForecasts(RivalForecasts):
    """The model's own figures when it is shown no picture."""

    gain_over_best_baseline: LogLossGain


class Baselines(Result):
    """The forecasters that only count."""

    majority: RivalForecasts
    bigram: RivalForecasts
    trigram: RivalForecasts
    bigram_per_surgeon: RivalForecasts
    trigram_per_surgeon: RivalForecasts


class Closeness(Result):
    """How often a held-out case is closer to the samples of its own surgeon, or task, than to another's."""

    surgeon: Estimate | None = None
    task: Estimate | None = None


class SkillInVectors(Result):
    """The share of pairs of surgeons whose skill their vectors put in order, and its permutation test."""

    concordance: Number
    p: Number
    surgeons: int


class StyleScores(Forecasts):
    """What cross-validation shows of the model, beside its rivals."""

    beats_every_baseline: bool
    baselines: Baselines
    # How the model is told who operates, and the other ways that were tried.
    representation: str
    other_representations: dict[str, RivalForecasts]
    without_pictures: BlindForecasts | None = None
    closer_to_own: Closeness
    cases: int
    gestures: int
    surgeons: int
    tasks: int
    folds: int
    block: int


class StyleResult(StyleScores):
    """The content of style.json."""

    # The cells of the paper's two tables, by representation.
    paper_protocol: dict[str, dict[str, Number]]
    skill_in_vectors: dict[str, SkillInVectors]
    guarantee: Guarantee | None
    simulated: bool
    vision: bool
