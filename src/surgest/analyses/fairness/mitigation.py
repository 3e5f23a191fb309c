"""What a threshold for each group would do to a binary outcome's decisions, and what it would cost."""

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

from surgest.analyses.fairness.groups import is_too_small
from surgest.analyses.fairness.result import Mitigation
from surgest.analyses.fairness.settings import Constraint
from surgest.outcomes.dataset.study_data import codes
from surgest.outcomes.kinds.binary import THRESHOLD
from surgest.stats.bootstrap import bootstrap
from surgest.stats.results import Skipped

# The new decisions are partly random, so each case is decided so many times.
DRAWS = 200


class _Given(BaseEstimator):
    """An estimator that hands fairlearn the predictions that were made already."""

    def fit(self, predictions: np.ndarray, truth: np.ndarray) -> "_Given":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 0]


def mitigate(
    predictions: pd.DataFrame, groups: pd.Series, constraint: Constraint, seed: int
) -> tuple[Mitigation | Skipped, pd.DataFrame]:
    """Return what a threshold for each group would do, and each group's rule as fitted to all its cases.

    Each fold is decided by thresholds from the other folds. Small groups are left out.
    """
    cases = predictions.assign(group=groups).dropna(subset="group")
    cases = cases.groupby("group").filter(
        lambda rows: not is_too_small(np.ones(len(rows), bool), codes(rows["cluster"]))
    )
    folds = [(cases["fold"] == fold).to_numpy() for fold in cases["fold"].unique()]
    names = sorted(cases["group"].unique())
    if len(names) < 2 or any(len(cases[~test].groupby(["group", "value"])) < 2 * len(names) for test in folds):
        reason = "it needs two groups that are not small, each with both outcomes in more than one fold"
        return Skipped(reason=reason), pd.DataFrame()

    truth, before = cases["value"].to_numpy(), 1.0 * (cases["prediction"].to_numpy() >= THRESHOLD)
    clusters = codes(cases["cluster"])
    # Tuning a threshold gains accuracy of itself, so the cost is counted from one that is tuned for all together.
    common, after = (_decide(table, folds, constraint, seed) for table in (cases.assign(group="all"), cases))

    def cost(rows: np.ndarray) -> dict[str, float]:
        was, tuned, now = (1 - np.abs(said[rows] - truth[rows]).mean() for said in (before, common, after))
        return {"accuracy_before": was, "accuracy_tuned": tuned, "accuracy_after": now, "accuracy_lost": tuned - now}

    def gap(said: np.ndarray, counted: np.ndarray) -> float:
        of_groups = (counted & (cases["group"] == name).to_numpy() for name in names)
        rates = [said[group].mean() for group in of_groups if not is_too_small(group, clusters)]
        return float(np.ptp(rates)) if len(rates) > 1 else np.nan

    def gaps(said: np.ndarray) -> dict[str, float]:
        among = {"true_positive_rate": truth == 1, "false_positive_rate": truth == 0, "selection_rate": truth >= 0}
        return {rate: gap(said, counted) for rate, counted in among.items()}

    figures = Mitigation(
        **bootstrap(cost, clusters, seed),
        constraint=constraint,
        cases=len(cases),
        share_changed=float(np.abs(after - before).mean()),
        gaps_before=gaps(before),
        gaps_after=gaps(after),
    )
    return figures, _rules(_fit(cases, constraint))


def _decide(cases: pd.DataFrame, folds: list[np.ndarray], constraint: Constraint, seed: int) -> np.ndarray:
    """Return each case's chance of being told yes."""
    said = np.zeros(len(cases))
    for test in folds:
        repeated = cases[test].iloc[np.repeat(np.arange(test.sum()), DRAWS)]
        decided = _fit(cases[~test], constraint).predict(
            repeated[["prediction"]].to_numpy(), sensitive_features=repeated["group"], random_state=seed
        )
        said[test] = decided.reshape(-1, DRAWS).mean(axis=1)
    return said


def _fit(cases: pd.DataFrame, constraint: Constraint) -> ThresholdOptimizer:
    optimiser = ThresholdOptimizer(estimator=_Given(), constraints=constraint, predict_method="predict")
    return optimiser.fit(
        cases[["prediction"]].to_numpy(), cases["value"].astype(int), sensitive_features=cases["group"]
    )


def _rules(optimiser: ThresholdOptimizer) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "group": group,
            "threshold_a": rule["operation0"].threshold,
            "threshold_b": rule["operation1"].threshold,
            "chance_of_a": rule["p0"],
            "chance_of_ignoring_the_model": rule.get("p_ignore", 0.0),
            "chance_of_yes_if_ignored": rule.get("prediction_constant", np.nan),
        }
        for group, rule in optimiser.interpolated_thresholder_.interpolation_dict.items()
    )
