"""The outer loop of the nested cross-validation: each case predicted by models that never saw its fold."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surgest.core.parallel import fan_out
from surgest.outcomes.folds import balanced_folds
from surgest.outcomes.predictor import Predictor
from surgest.outcomes.selection import Selection, select
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.outcomes.study_data import StudyData

# For the baselines, and for gestures with covariates too, so that their difference is not one of models.
BASELINE_MODELS = ("linear", "boosting")
MIN_TRAINING_CASES = 5


class OutOfFold(NamedTuple):
    # The cases, with `fold`, `prediction`, the `model` chosen, and one column for each family and baseline.
    predictions: pd.DataFrame
    reasons: pd.DataFrame
    # From all cases, by the same procedure.
    final: Predictor


def fold_groups(data: StudyData, settings: OutcomeModelSettings) -> np.ndarray:
    """What stays in one fold: a surgeon's cases; or an operation's, for the paper or where there is one surgeon."""
    by_surgeon = settings.protocol == "grouped" and data.cases["cluster"].nunique() > 1
    return pd.factorize(data.cases["cluster" if by_surgeon else "operation"], sort=True)[0]


def outer_folds(data: StudyData, settings: OutcomeModelSettings, seed: int) -> np.ndarray:
    return balanced_folds(data.values, fold_groups(data, settings), settings.folds, seed)


def obstacle(data: StudyData, settings: OutcomeModelSettings, seed: int) -> str | None:
    """Why these cases cannot be cross-validated, if so."""
    if reason := data.obstacle():
        return reason
    if settings.protocol == "grouped" and data.cases["cluster"].nunique() == 1 and data.cases["surgeon"].nunique() > 1:
        return "shared patients or videos link all the surgeons, so none can be left out; check the `patient` column"
    folds = outer_folds(data, settings, seed)
    for rest in (data.values[folds != fold] for fold in np.unique(folds)):
        if len(rest) < MIN_TRAINING_CASES:
            return f"leaving out the largest fold leaves {len(rest)} cases; at least {MIN_TRAINING_CASES} are needed"
        if np.ptp(rest) == 0:
            return "the outcome differs from the usual one only in a single fold, such as one surgeon's cases"
    return None


def cross_validate(data: StudyData, settings: OutcomeModelSettings, seed: int) -> OutOfFold:
    folds = outer_folds(data, settings, seed)
    jobs = [partial(_predict_fold, data, folds == fold, settings, seed) for fold in np.unique(folds)]
    *by_fold, final = run_fits([*jobs, partial(fit_gestures, data, settings, seed)], settings, data.name)
    predictions, reasons = (pd.concat(parts) for parts in zip(*by_fold, strict=True))
    return OutOfFold(data.cases.assign(fold=folds).join(predictions), reasons.reset_index(drop=True), final.best)


def fit_gestures(data: StudyData, settings: OutcomeModelSettings, seed: int) -> Selection:
    return _fit(data, data.features, settings, seed)


def run_fits(jobs: Sequence[Callable[[], Any]], settings: OutcomeModelSettings, name: str) -> list[Any]:
    """Without the transformer, the fits take less time than processes do to start."""
    using = "transformer" in settings.models
    return fan_out(lambda job: job(), jobs, f"Modelling {name}", "processes" if using else "this thread")


def _fit(data: StudyData, table: pd.DataFrame, settings: OutcomeModelSettings, seed: int, kept: int = 0) -> Selection:
    return select(table, data.values, fold_groups(data, settings), data.kind, settings, seed, kept)


def _predict_fold(
    data: StudyData, test: np.ndarray, settings: OutcomeModelSettings, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    training, features = data.subset(~test), data.features[test]
    selection = fit_gestures(training, settings, seed)
    by_family = {family: predictor.predict(features) for family, predictor in selection.predictors.items()}
    columns = {"prediction": by_family[selection.chosen], "model": selection.chosen, **dict(sorted(by_family.items()))}
    columns["majority"] = training.values.mean()

    tables = {"length_alone": (data.features[[data.length]], 1)} if data.length else {}
    if count := data.covariates.shape[1]:
        covariates = data.covariates.add_prefix("covariate ")
        tables |= {"covariates_alone": (covariates, count), "with_covariates": (covariates.join(data.features), count)}
    simpler = settings.model_copy(update={"models": BASELINE_MODELS})
    for name, (table, kept) in tables.items():
        columns[name] = _fit(training, table[~test], simpler, seed, kept).best.predict(table[test])
    return pd.DataFrame(columns, index=features.index), selection.best.reasons(features)
