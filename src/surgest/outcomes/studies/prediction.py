"""A whole study of predicting one outcome: repeated nested cross-validation, its baselines, and what may be claimed."""

import math
from typing import NamedTuple

import pandas as pd
from scipy.special import ndtri, stdtrit

from surgest.outcomes.cross_validation.measures import Rankings, errors, mean_of_folds
from surgest.outcomes.cross_validation.outer_loop import cross_validate
from surgest.outcomes.cross_validation.within_folds import slope_within_folds
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.learners.predictor import Predictor
from surgest.outcomes.measures.measure import ACCURACY, CALIBRATION_SLOPE, Headline, Performance
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.outcomes.studies.cautions import prediction_warnings, too_small_because
from surgest.outcomes.studies.results import AssumptionCheck, PredictionResult
from surgest.stats.estimate import Estimate
from surgest.stats.ranks import ranks

# A smaller gain in AUC or correlation is not worth the name, however sure.
MIN_GAIN = 0.03


class Study(NamedTuple):
    """A study's result, with the tables and the final model of its `OutOfFold`."""

    result: PredictionResult
    predictions: pd.DataFrame
    repeated: pd.DataFrame
    reasons: pd.DataFrame
    final: Predictor


def run_study(data: StudyData, settings: OutcomeModelSettings, seed: int) -> Study:
    """Cross-validate the models of an outcome and their baselines, and judge what they show."""
    predictions, repeated, reasons, final = cross_validate(data, settings, seed)
    kind, headline, too_small = data.kind, data.kind.headline, too_small_because(data)
    columns = [name for name in repeated if name not in ("repeat", "fold", "model", "majority")]
    rankings = Rankings(data.cases, repeated, columns, kind)
    measured = {
        name: Performance(
            estimates={
                **rankings.performance(name).estimates,
                CALIBRATION_SLOPE.name: slope_within_folds(data.cases, repeated, name, kind, data.units).estimate(),
                **errors(predictions, name, kind, seed),
            }
        )
        for name in columns
    }
    within_surgeons, differs_within_surgeons = _within(rankings, "surgeon", headline)
    within_sites, differs_within_sites = (
        _within(rankings, "site", headline) if data.cases["site"].nunique() > 1 else (None, None)
    )
    over_length, length_does_as_well, over_covariates = None, None, None
    if length := measured.get("length_alone"):
        # Covariates among a model's inputs must not hide that its gestures only tell the length.
        gestures = "gestures_alone" if "gestures_alone" in measured else "prediction"
        over_length = rankings.gain(gestures, "length_alone")
        length_does_as_well = _does_as_well(length, measured[gestures], over_length, headline)
    if "with_covariates" in measured:
        # Length that only stands in for an outcome which ends the case is nothing that gestures add.
        known = "covariates_and_length" if "covariates_and_length" in measured else "covariates_alone"
        over_covariates = rankings.gain("with_covariates", known)
    features = len(data.model_features(settings))
    # Every candidate counts as a parameter, whether screening keeps it or not. A recalibration fits one slope.
    parameters = 1 if data.start else features + settings.use_covariates * data.covariates.shape[1]
    result = PredictionResult(
        estimates=measured["prediction"].estimates,
        within_folds=mean_of_folds(predictions, kind),
        seed_sd=rankings.seed_sd("prediction"),
        better_than_chance=measured["prediction"][headline].lies_above(headline.chance),
        given_surgeons=data.units.given_surgeons,
        models={family: measured[family] for family in settings.models if family in measured},
        folds_won=repeated.groupby(["repeat", "fold"])["model"].first().value_counts().sort_index().to_dict(),
        final_model=final.config.family,
        before_recalibration=measured.get("before_recalibration"),
        majority=Performance(estimates=errors(predictions, "majority", kind, seed)),
        length_alone=length,
        gestures_alone=measured.get("gestures_alone"),
        covariates_alone=measured.get("covariates_alone"),
        covariates_and_length=measured.get("covariates_and_length"),
        with_covariates=measured.get("with_covariates"),
        within_surgeons=within_surgeons,
        differs_within_surgeons=differs_within_surgeons,
        within_sites=within_sites,
        differs_within_sites=differs_within_sites,
        gain_over_length=over_length,
        length_does_as_well=length_does_as_well,
        gain_over_covariates=over_covariates,
        adds_to_covariates=_is_gain(over_covariates[headline]) if over_covariates else None,
        assumption=_assumption_check(predictions, kind),
        over_folds=_accuracy_over_folds(predictions, kind) if settings.protocol == "paper" else None,
        sample_size=data.design.for_model(parameters, len(final.features)),
        exploratory=bool(too_small),
        exploratory_because=too_small,
        warnings=[],
        protocol=settings.protocol,
        subject=data.subject,
        landmark_s=data.landmark.time_s if data.landmark else None,
        cases=len(predictions),
        clusters=data.surgeon_count,
        folds=predictions["fold"].nunique(),
        repeats=repeated["repeat"].nunique(),
        features=features,
        unreliable_left_out=0 if settings.keep_unreliable or data.start else len(data.unreliable),
        uses_covariates=settings.use_covariates and "with_covariates" in measured,
        imputed=data.incomplete_cases,
        outcome_mean=kind.observed(data.values).mean(),
        horizon=kind.horizon,
        sites=data.flow.to_dict("index"),
        simulated=bool(predictions["simulated"].any()),
    )
    warnings = list(prediction_warnings(data, settings, result))
    return Study(result.changed(warnings=warnings), predictions, repeated, reasons, final)


def _within(rankings: Rankings, scope: str, headline: Headline) -> tuple[Performance | None, bool | None]:
    """Return the ranking of the pairs of one surgeon's or site's cases, and whether it differs from the overall one.

    It does if one is above chance and the other has under half its lead. With the same effect at work, less varies
    among one surgeon's cases, so a somewhat lower figure is no sign of confounding.
    """
    overall, within = (rankings.agreement("prediction", pairs) for pairs in ("all", scope))
    if math.isnan(within.value):
        return None, None
    leads_overall, leads_within = (
        rankings.performance("prediction", pairs)[headline].lies_above(headline.chance) for pairs in ("all", scope)
    )
    gap = overall - within
    is_wide = abs(gap.value) > gap.margin and abs(rankings.difference(gap).value) >= 2 * MIN_GAIN
    is_lost = leads_overall and not leads_within and within.value < overall.value
    is_halved = min(within.value, overall.value) < max(within.value, overall.value) / 2
    differs = is_halved and (is_lost or (is_wide and (leads_overall or leads_within)))
    return rankings.performance("prediction", scope), bool(differs)


def _assumption_check(predictions: pd.DataFrame, kind: OutcomeKind) -> AssumptionCheck | None:
    """Test the assumption of the kind's regression, with the predictions' normal scores in each fold as its term."""
    if not kind.effect.assumption:
        return None
    scores = predictions.groupby("fold")["prediction"].transform(lambda fold: ndtri(ranks(fold.to_numpy()) / len(fold)))
    values, design = predictions["value"].to_numpy(), scores.to_numpy()[:, None]
    p = kind.effect.assumption_p(values, design) if scores.std() else math.nan
    return AssumptionCheck(name=kind.effect.assumption, p=p)


def _accuracy_over_folds(predictions: pd.DataFrame, kind: OutcomeKind) -> Performance | None:
    """Return the mean of the folds' accuracies with Student's interval, or None if the kind makes no decisions."""
    if (threshold := kind.scoring.decision_threshold) is None:
        return None
    accuracies = ((predictions["prediction"] >= threshold) == predictions["value"]).groupby(predictions["fold"]).mean()
    mean, margin = accuracies.mean(), stdtrit(len(accuracies) - 1, 0.975) * accuracies.sem()
    return Performance(estimates={ACCURACY.name: Estimate(mean, mean - margin, mean + margin)})


def _is_gain(gain: Estimate) -> bool:
    return gain.lies_above(0) and gain.value >= MIN_GAIN


def _does_as_well(baseline: Performance, model: Performance, gain: Performance, headline: Headline) -> bool:
    """Return whether the model is not shown to beat a baseline. That is False where neither is better than chance."""
    if math.isnan(model[headline].low):
        return baseline[headline].value > headline.chance and gain[headline].value < MIN_GAIN
    if baseline[headline].lies_above(headline.chance):
        return not _is_gain(gain[headline])
    return model[headline].lies_above(headline.chance) and baseline[headline].value >= model[headline].value
