"""Out-of-fold predictions of one outcome, and their measures beside two trivial baselines."""

from typing import Any

import numpy as np
import pandas as pd

from surgest.bootstrap import interval
from surgest.outcomes.boosting import fit_predictor
from surgest.outcomes.settings import Outcome, OutcomeModelSettings
from surgest.ranks import auc, spearman

MIN_CASES = 10
MAIN_MEASURE = {"binary": "auc", "continuous": "spearman"}


def obstacle(cases: pd.DataFrame, settings: OutcomeModelSettings) -> str | None:
    """Why these cases (columns `value`, `fold`) cannot be cross-validated, if so."""
    if len(cases) < MIN_CASES:
        return f"{len(cases)} cases have both a timeline and this outcome; at least {MIN_CASES} are needed"
    if cases["value"].nunique() < 2:
        return "every case has the same value"
    fewest, needed = len(cases) - cases["fold"].value_counts().max(), 2 * settings.min_cases_in_leaf
    if fewest < needed:
        return f"leaving out the largest fold leaves {fewest} cases, and a tree needs {needed} to learn anything"
    return None


def cross_validate(
    features: pd.DataFrame, cases: pd.DataFrame, outcome: Outcome, settings: OutcomeModelSettings, seed: int
) -> pd.DataFrame:
    """`cases` with the predictions of `model`, `length_alone` and `training_mean`, none of which saw its fold."""
    features, values = features.loc[cases.index], cases["value"].to_numpy()
    predictions = cases.assign(model=np.nan, length_alone=np.nan, training_mean=np.nan)
    for fold in cases["fold"].unique():
        test = (cases["fold"] == fold).to_numpy()
        for name, table in (("model", features), ("length_alone", features[["span_s"]])):
            predictor = fit_predictor(table[~test], values[~test], outcome, settings, seed)
            predictions.loc[test, name] = predictor.predict(table[test])
        predictions.loc[test, "training_mean"] = values[~test].mean()
    return predictions


def measure(predictions: pd.DataFrame, outcome: Outcome, seed: int) -> dict[str, Any]:
    """Measures of the pooled predictions. Intervals resample the `cluster` column."""
    values, groups = predictions["value"].to_numpy(), predictions["cluster"].to_numpy(dtype=str)
    ranking = auc if outcome.kind == "binary" else spearman

    def errors(name: str) -> dict[str, float]:
        predicted = predictions[name].to_numpy()
        if outcome.kind == "continuous":
            return {"mae": float(np.abs(predicted - values).mean())}
        return {
            "accuracy": float(np.mean((predicted >= 0.5) == values)),
            "brier": float(np.mean((predicted - values) ** 2)),
        }

    def ranked(name: str) -> dict[str, Any]:
        predicted = predictions[name].to_numpy()
        return {
            MAIN_MEASURE[outcome.kind]: ranking(values, predicted),
            "interval": interval(lambda rows: ranking(values[rows], predicted[rows]), groups, seed),
            **errors(name),
        }

    return {
        **ranked("model"),
        "length_alone": ranked("length_alone"),
        # Ranked too: it shows how far below chance pooling the folds puts a model that knows nothing.
        "training_mean": ranked("training_mean"),
        "cases": len(values),
        "clusters": len(set(groups)),
    }
