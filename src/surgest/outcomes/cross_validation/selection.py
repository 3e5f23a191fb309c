"""Screening, tuning, calibration and the choice among models, by cross-validation inside the cases given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surgest.outcomes.cross_validation.folds import balanced_folds
from surgest.outcomes.dataset.screening import by_strength, means_and_sds
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.learners.base import Learner, TrainingSet
from surgest.outcomes.learners.predictor import Input, Predictor, PredictorConfig, learner_of, standardised
from surgest.outcomes.regression.ridge import calibration_slope, fit_ridge
from surgest.outcomes.settings import Family, OutcomeModelSettings
from surgest.stats.cluster_regression import orthonormal

# The standard deviation of the prior on the calibration slope: a few cases move it little from 1.
SLOPE_SD = 0.5
# A model that found nothing is flattened, but never turned round.
MIN_SLOPE = 0.05
# This penalty is so heavy that a slope stays where it is put.
FIXED = 1e9


class Inputs(NamedTuple):
    """What a model may read of its training cases."""

    # The covariates come first, and then the features.
    names: Sequence[str]
    # The shape is (imputations, cases, covariates). They are never screened out.
    covariates: np.ndarray
    # The shape is (cases, features).
    features: np.ndarray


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
    """One set of training cases, screened and scaled once for all candidates.

    A model learns from all imputations at once, stacked (Wood et al. 2008).
    """

    def __init__(self, inputs: Inputs, targets: np.ndarray, rows: np.ndarray, most: int, kind: OutcomeKind) -> None:
        self.rows, self.kind, self.kept = rows, kind, inputs.covariates.shape[2]
        unexplained = kind.order(targets[rows])
        if self.kept:  # Otherwise features that mirror a covariate would crowd out those that add to it.
            basis = orthonormal(np.c_[np.ones(rows.sum()), inputs.covariates[:, rows].mean(axis=0)])
            unexplained = unexplained - basis @ (basis.T @ unexplained)
        screened = by_strength(inputs.features[rows], unexplained)[:most]
        self.columns = np.r_[: self.kept, self.kept + screened]
        copies = np.array([np.c_[each, inputs.features[:, screened]] for each in inputs.covariates])
        self.values, stacked = copies.mean(axis=0), np.concatenate(copies[:, rows])
        self.means, self.sds = means_and_sds(stacked)
        self.inputs = standardised(self.values, self.means, self.sds)
        self._stacked = TrainingSet(standardised(stacked, self.means, self.sds), np.tile(targets[rows], len(copies)))
        self._targets = targets[rows]

    def set_for(self, candidate: Candidate) -> TrainingSet:
        return self._stacked._replace(inputs=self._stacked.inputs[:, : self.kept + candidate.screened])

    def scores(self, learner: Learner, candidate: Candidate) -> tuple[np.ndarray, float]:
        """Return the score of every case, whether it trains or not, and the score that stands for knowing nothing."""
        scores = learner.score(self.inputs[:, : self.kept + candidate.screened])
        return scores, self.kind.link.reference_score(self._targets, scores[self.rows])


class _Tried(NamedTuple):
    candidate: Candidate
    # The model of all cases, with its scores of them and the score that stands for knowing nothing.
    learner: Learner
    scores: np.ndarray
    reference: float
    # These are out of fold.
    slope: float
    loss: float


def select(
    inputs: Inputs, values: np.ndarray, groups: np.ndarray, kind: OutcomeKind, settings: OutcomeModelSettings, seed: int
) -> Selection:
    """Fit the best model of each family to these cases, whose `values` the kind must be able to learn from."""
    candidates = _candidates(settings, inputs.features.shape[1], len(inputs.covariates))
    centre, spread = kind.link.target_scale(transformed := kind.link.transformed(values))
    targets, most = (transformed - centre) / spread, max(each.screened for each in candidates)
    folds = balanced_folds(values, groups, kind, settings.inner_folds, seed)
    rests = [folds != fold for fold in np.unique(folds)]
    rests = [np.ones(len(values), bool), *(rest for rest in rests if rest.any() and not kind.obstacle(values[rest]))]
    trainings = [_Training(inputs, targets, rows, most, kind) for rows in rests]

    cut, null_score = kind.cut(values), kind.link.null_score(targets)
    described = _described(inputs.names, trainings[0], kind.above(values, cut))
    predictors: dict[Family, Predictor] = {}
    for tried in sorted((_try(each, trainings, targets, seed) for each in candidates), key=lambda each: each.loss):
        if (family := tried.candidate.family) not in predictors:
            intercept = centre + spread * (null_score - tried.slope * tried.reference)
            intercept += kind.link.mean_correction(values, intercept + spread * tried.slope * tried.scores)
            config = PredictorConfig(
                family=family,
                binary=kind.scoring.decision_threshold is not None,
                inputs=tuple(described[: trainings[0].kept + tried.candidate.screened]),
                intercept=intercept,
                slope=spread * tried.slope,
                baseline=kind.link.baseline(targets, tried.slope * (tried.scores - tried.reference)),
                cut=cut,
            )
            predictors[family] = Predictor(config, kind, tried.learner)
    return Selection(predictors, next(iter(predictors)))


def recalibrated(start: Predictor, inputs: pd.DataFrame, values: np.ndarray) -> Predictor:
    """Return another hospital's model with a new intercept and slope, and with its features and weights kept.

    The slope is drawn towards 1, so that a few cases change the model's level and little else.
    """
    kind, config = start.kind, start.config
    centre, spread = kind.link.target_scale(transformed := kind.link.transformed(values))
    targets, scores = (transformed - centre) / spread, start.scores(inputs)
    objective, centred = kind.link.objective(targets), (scores - scores.mean()) / spread
    slope = float(np.fmax(calibration_slope(centred, objective, SLOPE_SD), MIN_SLOPE))
    level = fit_ridge(centred[:, None], objective, FIXED, prior=slope)[0][0]
    correction = kind.link.mean_correction(values, centre + spread * (level + slope * centred))
    changes = {
        "intercept": float(centre + spread * level + slope * (config.intercept - scores.mean()) + correction),
        "slope": slope * config.slope,
        "baseline": kind.link.baseline(targets, level + slope * centred),
        # It has now learned from cases that no guarantee covers.
        "private": None,
    }
    return replace(start, config=config.model_copy(update=changes))


def _candidates(settings: OutcomeModelSettings, available: int, copies: int) -> list[Candidate]:
    variants: dict[Family, Sequence[Any]] = {
        "linear": [settings.linear.model_copy(update={"penalties": (each,)}) for each in settings.linear.penalties],
        "boosting": [settings.boosting],
        "transformer": [settings.transformer],
    }
    return [
        Candidate(family, screened, variant.for_copies(copies))
        for family in dict.fromkeys(settings.models)
        for variant in variants[family]
        for screened in sorted({min(count, available) for count in variant.screened_features})
    ]


def _try(candidate: Candidate, trainings: Sequence[_Training], targets: np.ndarray, seed: int) -> _Tried:
    """Fit a candidate to each training. The first has all the cases, and each other leaves an inner fold out."""
    kind, sets = trainings[0].kind, [each.set_for(candidate) for each in trainings]
    learners = learner_of(candidate.family).fit(sets, kind.link, candidate.settings, seed)
    scores = np.full(len(targets), np.nan)
    for inner, learner in zip(trainings[1:], learners[1:], strict=True):
        of_fold, reference = inner.scores(learner, candidate)
        scores[~inner.rows] = of_fold[~inner.rows] - reference
    return _Tried(
        candidate, learners[0], *trainings[0].scores(learners[0], candidate), *_calibrated(scores, targets, kind)
    )


def _calibrated(scores: np.ndarray, targets: np.ndarray, kind: OutcomeKind) -> tuple[float, float]:
    """Return the slope that out-of-fold scores call for, and their loss under it."""
    scores, targets = scores[~np.isnan(scores)], targets[~np.isnan(scores)]
    if len(np.unique(targets)) < 2:
        return 1.0, math.inf
    objective = kind.link.objective(targets)
    slope = float(np.fmax(calibration_slope(scores, objective, SLOPE_SD), MIN_SLOPE))
    return slope, objective.loss(kind.link.null_score(targets) + slope * scores)


def _described(names: Sequence[str], training: _Training, above: np.ndarray) -> list[Input]:
    def means(chosen: np.ndarray) -> list[float | None]:
        values = training.values[chosen]
        return [
            mean if known else None
            for mean, known in zip(means_and_sds(values)[0], np.isfinite(values).any(0), strict=True)
        ]

    return [
        Input(name=names[column], mean=mean, sd=sd, mean_if_higher=if_higher, mean_if_lower=if_lower)
        for column, mean, sd, if_higher, if_lower in zip(
            training.columns, training.means, training.sds, means(above == 1), means(above == 0), strict=True
        )
    ]
