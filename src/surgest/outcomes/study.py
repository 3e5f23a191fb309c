"""A whole study of one outcome: nested cross-validation, its baselines, and what may be claimed."""

import math
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from surgest.outcomes.cautions import design_warnings, too_small_because
from surgest.outcomes.cross_validation import cross_validate, run_fits
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.measures import gain, measure, within_folds
from surgest.outcomes.predictor import Predictor
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.outcomes.study_data import StudyData

BASELINES = ("majority", "length_alone", "covariates_alone", "with_covariates")
# A smaller gain in AUC or correlation is not worth the name, however sure.
MIN_GAIN = 0.03
LENGTH_WARNING = (
    "Length alone does as well as gestures, or is not shown to do worse, so the model may only be reading the "
    "case's length. If the outcome can end or prolong a case, study its first seconds alone: set `features.first_s` "
    "in params.yaml, or make the table with `surgest features --first-s N`."
)


class Study(NamedTuple):
    # Holds no case id or surgeon's name.
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    reasons: pd.DataFrame
    final: Predictor


def run_study(data: StudyData, settings: OutcomeModelSettings, seed: int) -> Study:
    predictions, reasons, final = cross_validate(data, settings, seed)
    outcome, kind, too_small = data.outcome, data.kind, too_small_because(data)
    columns = [name for name in ("prediction", *settings.models, *BASELINES) if name in predictions]
    jobs = [partial(measure, predictions, column, outcome, seed) for column in columns]
    measured = dict(zip(columns, run_fits(jobs, settings, data.name), strict=True))
    metrics = measured["prediction"]
    metrics |= {
        "within_folds": within_folds(predictions, outcome),
        "better_than_chance": _above_chance(metrics, kind),
        "models": {family: measured[family] for family in settings.models},
        "folds_won": predictions.groupby("fold")["model"].first().value_counts().sort_index().to_dict(),
        "final_model": final.config.family,
        **{name: measured[name] for name in BASELINES if name in measured},
    }
    warnings = design_warnings(data, settings)
    if "length_alone" in metrics:
        metrics["gain_over_length"] = gain(predictions, "prediction", "length_alone", outcome, seed)
        metrics["length_does_as_well"] = _length_does_as_well(metrics, kind)
        warnings += [LENGTH_WARNING] if metrics["length_does_as_well"] else []
    if "with_covariates" in metrics:
        metrics["gain_over_covariates"] = gain(predictions, "with_covariates", "covariates_alone", outcome, seed)
        metrics["adds_to_covariates"] = _is_gain(metrics["gain_over_covariates"], kind)
    if settings.protocol == "paper":
        metrics |= kind.paper_metrics(predictions)
    metrics |= {
        "exploratory": bool(too_small),
        "exploratory_because": too_small,
        "warnings": warnings,
        "protocol": settings.protocol,
        "cases": len(predictions),
        "clusters": predictions["cluster"].nunique(),
        "folds": predictions["fold"].nunique(),
        "features": data.features.shape[1],
        "outcome_mean": float(data.values.mean()),
        "sites": data.flow.to_dict("index"),
        "simulated": bool(predictions["simulated"].any()),
    }
    return Study(metrics, predictions, reasons, final)


def _above_chance(figures: dict[str, Any], kind: OutcomeKind) -> bool:
    return figures["interval"][kind.measure]["low"] > kind.chance


def _is_gain(figures: dict[str, Any], kind: OutcomeKind) -> bool:
    return figures["interval"][kind.measure]["low"] > 0 and figures[kind.measure] >= MIN_GAIN


def _length_does_as_well(metrics: dict[str, Any], kind: OutcomeKind) -> bool:
    """Where neither is better than chance, there is nothing to warn of."""
    if math.isnan(metrics["interval"][kind.measure]["low"]):
        length_helps = metrics["length_alone"][kind.measure] > kind.chance
        return length_helps and metrics["gain_over_length"][kind.measure] < MIN_GAIN
    if _above_chance(metrics["length_alone"], kind):
        return not _is_gain(metrics["gain_over_length"], kind)
    may_be_chance = metrics["interval"][kind.measure]["low"] <= kind.chance
    return not may_be_chance and metrics["length_alone"][kind.measure] >= max(metrics[kind.measure], kind.chance)
