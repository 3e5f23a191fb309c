"""Validating the model of one outcome, of any kind."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from surgest.core.wording import counted
from surgest.outcomes.cross_validation.measures import panel_tables
from surgest.outcomes.dataset.study_data import Units, codes, too_few_patients
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.learners.covariates import as_numbers, lacking
from surgest.outcomes.measures.curves import Panel, calibration_curve, decision_curve
from surgest.outcomes.measures.measure import (
    CALIBRATION,
    CALIBRATION_INTERCEPT,
    CALIBRATION_SLOPE,
    OBSERVED_OVER_EXPECTED,
)
from surgest.outcomes.settings import Source
from surgest.validation.development import MIN_CELL, Moments, outcome_profile, shift_from
from surgest.validation.frozen import FrozenOutcome
from surgest.validation.jackknife import by_subgroup, jackknife, outcome_scale
from surgest.validation.new_cohort import NewCohort, count_reasons
from surgest.validation.results import OutcomeCohort, OutcomeShift, ScoredOutcome, Scores, SkippedOutcome

# The curves' bands are resampled.
SEED = 0


class ValidatedOutcome(NamedTuple):
    result: ScoredOutcome | SkippedOutcome
    # Every case of the cohort, with `value`, `prediction`, and under `no_prediction` the reason for having none.
    cases: pd.DataFrame
    # The cases that have both a value and a prediction.
    scored: pd.DataFrame
    # The tables of the kind's panels, of calibration, and of net benefit if the model predicts a chance.
    curves: dict[Panel, pd.DataFrame]


def validate_outcome(
    name: str,
    frozen: FrozenOutcome,
    cohort: NewCohort,
    features: pd.DataFrame,
    reasons: pd.Series,
    landmark_s: float | None = None,
    timelines: Source | None = None,
) -> ValidatedOutcome:
    """Score the model of one outcome. `reasons` says why some cases get no prediction; the others have `features`."""
    predictor, kind = frozen.predictor, frozen.predictor.kind
    early = features.index[:0]
    if landmark_s:
        ended = features.index[features.isna().all(axis="columns")]
        early = ended.union(kind.decided_by(cohort.outcomes[name], landmark_s))
    # For these reasons `analyze` too gives no estimate. A case keeps the first that holds.
    spans_s = features.get("span_s", {})
    odd = [case_id for case_id, span_s in spans_s.items() if frozen.knows_length and not frozen.knows_length(span_s)]
    incomplete = cohort.covariates.index[lacking(cohort.covariates, frozen.covariates).any(axis="columns")]
    reasons = reasons.reindex(cohort.cases.index).astype(object)
    reasons = reasons.fillna(cohort.reasons(landmark=early, length=odd, covariate=incomplete))
    cases = cohort.cases.assign(value=cohort.outcomes[name], prediction=math.nan, no_prediction=reasons)
    able = cases.index[cases["no_prediction"].isna()]
    inputs = as_numbers(cohort.covariates.loc[able], frozen.covariates).join(features)
    if len(able):
        cases.loc[able, "prediction"] = predictor.predict(inputs)
    scored = cases.dropna(subset=["value", "prediction"])
    values, inputs = scored["value"].to_numpy(), inputs.loc[scored.index]
    facts = OutcomeCohort(
        outcome=frozen.outcome,
        measure=kind.headline.name,
        cases=len(scored),
        no_prediction=count_reasons(reasons),
        no_outcome=len(able) - len(scored),
        development=frozen.development.performance,
        timelines=timelines,
    )
    if reason := _obstacle(kind, values):
        unknown = dict.fromkeys(measure.name for measure in (kind.headline, *CALIBRATION))
        return ValidatedOutcome(SkippedOutcome(**dict(facts), unknown=unknown, reason=reason), cases, scored, {})

    units, cut = Units.of(scored, kind).codes, predictor.config.cut
    curves = panel_tables(scored, frozen.outcome, SEED)
    if "calibration" not in curves:
        curves["calibration"] = calibration_curve(scored, units, SEED, kind.observed)
    predicted, chances = scored["prediction"].to_numpy(), predictor.level_chances(inputs)
    risks = kind.scoring.dichotomy(kind.observed(values), predicted, chances, cut)
    if risks and "decision_curve" not in curves:
        above = pd.DataFrame(dict(zip(("value", "prediction"), risks, strict=True)))
        curves["decision_curve"] = decision_curve(above, frozen.outcome.better, units, SEED)
    before = {each.name: Moments(mean=each.mean, sd=each.sd) for each in predictor.config.inputs}
    of_outcome = shift_from(frozen.development.moments, outcome_profile(scored, kind))
    result = ScoredOutcome(
        **dict(facts) | dict(outcome_scores(kind, scored)),
        cut=cut,
        deciding_cases=kind.deciding_groups(values, np.arange(len(values))),
        too_few_cases=too_few_patients(scored, kind),
        calibration_curve=curves["calibration"].to_dict("list"),
        net_benefit=curves["decision_curve"].to_dict("list") if risks else None,
        subgroups=by_subgroup(scored, cohort.attributes, partial(_subgroup_scores, kind)),
        shift=OutcomeShift(**of_outcome, inputs=shift_from(before, inputs)),
    )
    return ValidatedOutcome(result, cases, scored, curves)


def outcome_scores(kind: OutcomeKind, scored: pd.DataFrame) -> Scores:
    """Return the measures of one model's predictions. It predicted every case, so all pairs of them count."""
    values, predicted, scoring = scored["value"].to_numpy(), scored["prediction"].to_numpy(), kind.scoring

    def statistics(rows: np.ndarray) -> dict[str, float]:
        both = values[rows], predicted[rows]
        return {
            kind.headline.name: scoring.ranking(*both),
            **scoring.errors(kind.observed(values[rows]), predicted[rows]),
            OBSERVED_OVER_EXPECTED.name: scoring.observed_over_expected(*both),
            CALIBRATION_INTERCEPT.name: scoring.calibration_intercept(*both),
            CALIBRATION_SLOPE.name: scoring.calibration_slope(*both),
        }

    operations = codes(scored["operation"])
    independent = Units(operations, kind.deciding_groups(values, operations), True)
    return jackknife(statistics, Units.of(scored, kind), independent, outcome_scale)


def _subgroup_scores(kind: OutcomeKind, scored: pd.DataFrame) -> Scores | None:
    return None if _obstacle(kind, scored["value"].to_numpy()) else outcome_scores(kind, scored)


def _obstacle(kind: OutcomeKind, values: np.ndarray) -> str | None:
    if len(values) < MIN_CELL:
        cases = counted(len(values), "case has", "cases have")
        return f"{cases} both a prediction and the outcome, and at least {MIN_CELL} are needed"
    if reason := kind.cohort_obstacle(values):
        # The horizon is the model's own here, and cannot be set.
        return reason.removesuffix("; set another horizon")
    return None
