"""Screening, tuning, calibration and the choice among models, by cross-validation inside the cases given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surgest.outcomes.folds import balanced_folds
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.learners import Learner, learner_of
from surgest.outcomes.predictor import Input, Predictor, PredictorConfig, standardised
from surgest.outcomes.screening import by_strength
from surgest.outcomes.settings import Family, OutcomeModelSettings
from surgest.outcomes.study_data import higher_half

# Of the prior on the calibration slope: a few cases move it little from 1.
SLOPE_SD = 0.5
# A model that found nothing is flattened, but never turned round.
MIN_SLOPE = 0.05


class Candidate(NamedTuple):
    family: Family
    screened: int
    settings: Any


@dataclass(frozen=True)
class Selection:
    """The best of each family, and the family that did best."""

    predictors: dict[Family, Predictor]
    chosen: Family

    @property
    def best(self) -> Predictor:
        return self.predictors[self.chosen]


class _Training:
    """One set of training cases, screened and scaled once for all candidates. The first `kept` columns stay."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, kept: int, most: int, kind: OutcomeKind) -> None:
        self.targets, self.kept, self.kind = targets, kept, kind
        self.columns = np.concatenate([np.arange(kept), kept + by_strength(features[:, kept:], targets)[:most]])
        table = pd.DataFrame(features[:, self.columns])
        self.means = table.mean().fillna(0).to_numpy()
        self.sds = table.std().where(lambda sds: sds > 1e-9, 1).to_numpy()
        self.inputs = self.inputs_of(features)
        self.null_score = kind.null_score(targets)

    def inputs_of(self, features: np.ndarray) -> np.ndarray:
        return standardised(features[:, self.columns], self.means, self.sds)

    def fit(self, candidate: Candidate, seed: int) -> Learner:
        inputs = self.inputs[:, : self.kept + candidate.screened]
        return learner_of(candidate.family).fit(inputs, self.targets, self.kind, candidate.settings, seed)


def select(
    table: pd.DataFrame,
    values: np.ndarray,
    groups: np.ndarray,
    kind: OutcomeKind,
    settings: OutcomeModelSettings,
    seed: int,
    kept: int = 0,
) -> Selection:
    """Fit to these cases, whose `values` must vary. The table's first `kept` columns are never screened out."""
    features, candidates = table.to_numpy(float), _candidates(settings, table.shape[1] - kept)
    centre, spread = kind.target_scale(values)
    targets, most = (values - centre) / spread, max(each.screened for each in candidates)

    scores = np.full((len(candidates), len(values)), np.nan)
    folds = balanced_folds(values, groups, settings.inner_folds, seed)
    for test in (folds == fold for fold in np.unique(folds)):
        if len(np.unique(values[~test])) > 1:
            inner = _Training(features[~test], targets[~test], kept, most, kind)
            inputs = inner.inputs_of(features[test])
            for index, candidate in enumerate(candidates):
                learner = inner.fit(candidate, seed)
                scores[index, test] = learner.score(inputs[:, : kept + candidate.screened]) - inner.null_score
    slopes, losses = zip(*(_calibrated(each, targets, kind) for each in scores), strict=True)

    training, (higher, cut) = _Training(features, targets, kept, most, kind), higher_half(values)
    described = _described(table.iloc[:, training.columns], training, higher)
    predictors: dict[Family, Predictor] = {}
    for index in np.argsort(losses, kind="stable"):
        candidate, slope = candidates[index], slopes[index]
        if candidate.family not in predictors:
            config = PredictorConfig(
                family=candidate.family,
                binary=kind.decision_threshold is not None,
                inputs=tuple(described[: kept + candidate.screened]),
                intercept=centre + spread * training.null_score * (1 - slope),
                slope=spread * slope,
                cut=cut,
            )
            predictors[candidate.family] = Predictor(config, kind, training.fit(candidate, seed))
    return Selection(predictors, next(iter(predictors)))


def _candidates(settings: OutcomeModelSettings, available: int) -> list[Candidate]:
    variants: dict[Family, Sequence[Any]] = {
        "linear": [settings.linear.model_copy(update={"penalties": (each,)}) for each in settings.linear.penalties],
        "boosting": [settings.boosting],
        "transformer": [settings.transformer],
    }
    return [
        Candidate(family, screened, variant)
        for family in dict.fromkeys(settings.models)
        for variant in variants[family]
        for screened in sorted({min(count, available) for count in variant.screened_features})
    ]


def _calibrated(scores: np.ndarray, targets: np.ndarray, kind: OutcomeKind) -> tuple[float, float]:
    """The slope that out-of-fold scores call for, and their loss under it."""
    scores, targets = scores[~np.isnan(scores)], targets[~np.isnan(scores)]
    if len(np.unique(targets)) < 2:
        return 1.0, math.inf
    slope = float(np.fmax(kind.calibration_slope(targets, scores, SLOPE_SD), MIN_SLOPE))
    return slope, kind.loss(targets, kind.null_score(targets) + slope * scores)


def _described(table: pd.DataFrame, training: _Training, higher: np.ndarray) -> list[Input]:
    def means(chosen: np.ndarray) -> list[float | None]:
        return [None if math.isnan(mean) else mean for mean in table[chosen].mean()]

    return [
        Input(name=name, mean=mean, sd=sd, mean_if_higher=if_higher, mean_if_lower=if_lower)
        for name, mean, sd, if_higher, if_lower in zip(
            table.columns, training.means, training.sds, means(higher), means(~higher), strict=True
        )
    ]
