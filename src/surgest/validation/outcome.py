"""Validating the model of one outcome, of any kind."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surgest.core.wording import counted
from surgest.outcomes.dataset.landmark import had_event
from surgest.outcomes.dataset.study_data import Units, codes, too_few_patients
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.learners.covariates import as_numbers, lacking
from surgest.outcomes.measures.curves import calibration_curve, decision_curve
from surgest.validation.development import outcome_profile
from surgest.validation.figures import MIN_CELL
from surgest.validation.frozen import FrozenOutcome
from surgest.validation.jackknife import with_standard_errors
from surgest.validation.new_cohort import NewCohort, count_reasons
from surgest.validation.scales import outcome_scale
from surgest.validation.shift import Moments, shift_from
from surgest.validation.subgroups import by_subgroup

CALIBRATION = ("observed_over_expected", "calibration_intercept", "calibration_slope")
# The curves' bands are resampled.
SEED = 0


class ValidatedOutcome(NamedTuple):
    metrics: dict[str, Any]
    # Every case of the cohort, with `value`, `prediction`, and under `no_prediction` the reason for having none.
    cases: pd.DataFrame
    # Those that have both, as the kind draws them.
    scored: pd.DataFrame
    curves: dict[str, pd.DataFrame]
    # The decision curve, where the kind's own figure has none.
    added_decisions: pd.DataFrame | None = None


def validate_outcome(
    name: str,
    frozen: FrozenOutcome,
    cohort: NewCohort,
    features: pd.DataFrame,
    reasons: pd.Series,
    landmark_s: float | None = None,
) -> ValidatedOutcome:
    """`reasons` says of some cases why they get no prediction. All the others have `features`."""
    predictor, kind = frozen.predictor, frozen.predictor.kind
    if landmark_s:
        ended = features.index[features.isna().all(axis="columns")]
        early = ended.union(had_event(cohort.outcomes[name], frozen.outcome, landmark_s))
        reasons = reasons.reindex(cohort.cases.index).fillna(cohort.reasons(landmark=early))
    reasons = _with_own_reasons(frozen, cohort, features, reasons)
    cases = cohort.cases.assign(value=cohort.outcomes[name], prediction=math.nan, no_prediction=reasons)
    able = cases.index[cases["no_prediction"].isna()]
    inputs = as_numbers(cohort.covariates.loc[able], frozen.covariates).join(features)
    if len(able):
        cases.loc[able, "prediction"] = predictor.predict(inputs)
    scored = cases.dropna(subset=["value", "prediction"])
    values, inputs = scored["value"].to_numpy(), inputs.loc[scored.index]
    metrics: dict[str, Any] = {
        **frozen.outcome.model_dump(),
        "measure": kind.measure,
        "cases": len(scored),
        "no_prediction": count_reasons(reasons),
        "no_outcome": len(able) - len(scored),
        "development": frozen.development.as_metrics(),
    }
    if reason := _obstacle(kind, values):
        unknown = dict.fromkeys((kind.measure, *CALIBRATION))
        return ValidatedOutcome(metrics | unknown | {"skipped": reason}, cases, scored, {})

    units = Units.of(scored, kind).codes
    curves = kind.curves(scored, units, SEED)
    if "calibration" not in curves:
        curves["calibration"] = calibration_curve(scored, units, SEED, kind.observed)
    chances, added = predictor.level_chances(inputs), None
    risks = kind.dichotomy(values, scored["prediction"].to_numpy(), chances, predictor.config.cut)
    if risks and "decision_curve" not in curves:
        above = pd.DataFrame(dict(zip(("value", "prediction"), risks, strict=True)))
        curves["decision_curve"] = added = decision_curve(above, frozen.outcome, units, SEED)
    before = {each.name: Moments(mean=each.mean, sd=each.sd) for each in predictor.config.inputs}
    metrics |= {
        **outcome_figures(kind, scored),
        "cut": predictor.config.cut,
        # Those with the rarer outcome, or with an event.
        "deciding_cases": kind.deciding_groups(values, np.arange(len(values))),
        "too_few_cases": too_few_patients(scored, kind),
        "calibration_curve": curves["calibration"].to_dict("list"),
        "net_benefit": curves["decision_curve"].to_dict("list") if risks else None,
        "subgroups": by_subgroup(scored, cohort.attributes, partial(_subgroup_figures, kind)),
        "shift": {
            **shift_from(frozen.development.moments, outcome_profile(scored, kind)),
            "inputs": shift_from(before, inputs),
        },
    }
    return ValidatedOutcome(metrics, cases, scored, curves, added)


def outcome_figures(kind: OutcomeKind, scored: pd.DataFrame) -> dict[str, Any]:
    """One model predicted every case, so all pairs of them count."""
    values, predicted = scored["value"].to_numpy(), scored["prediction"].to_numpy()

    def statistics(rows: np.ndarray) -> dict[str, float]:
        own = values[rows], predicted[rows]
        return {
            kind.measure: kind.ranking(*own),
            **kind.errors(kind.observed(own[0]), own[1]),
            "observed_over_expected": kind.observed_over_expected(*own),
            "calibration_intercept": kind.calibration_intercept(*own),
            "calibration_slope": kind.calibration_slope(*own),
        }

    operations = codes(scored["operation"])
    independent = Units(operations, kind.deciding_groups(values, operations), True)
    return with_standard_errors(statistics, Units.of(scored, kind), independent, outcome_scale)


def _subgroup_figures(kind: OutcomeKind, scored: pd.DataFrame) -> dict[str, Any]:
    return {} if _obstacle(kind, scored["value"].to_numpy()) else outcome_figures(kind, scored)


def _obstacle(kind: OutcomeKind, values: np.ndarray) -> str | None:
    if len(values) < MIN_CELL:
        cases = counted(len(values), "case has", "cases have")
        return f"{cases} both a prediction and the outcome, and at least {MIN_CELL} are needed"
    if reason := kind.cohort_obstacle(values):
        # The horizon is the model's own here, and cannot be set.
        return reason.removesuffix("; set another horizon")
    return None


def _with_own_reasons(
    frozen: FrozenOutcome, cohort: NewCohort, features: pd.DataFrame, reasons: pd.Series
) -> pd.Series:
    """As in `analyze`. A case keeps the first reason that holds."""
    reasons = reasons.reindex(cohort.cases.index).astype(object)
    if frozen.knows_length and "span_s" in features:
        odd = [case_id for case_id, span_s in features["span_s"].items() if not frozen.knows_length(span_s)]
        reasons[reasons.isna() & reasons.index.isin(odd)] = "length"
    reasons[reasons.isna() & lacking(cohort.covariates, frozen.covariates).any(axis="columns")] = "covariate"
    return reasons
