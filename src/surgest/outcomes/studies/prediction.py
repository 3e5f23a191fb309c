"""A whole study of one outcome: repeated nested cross-validation, its baselines, and what may be claimed."""

import math
from typing import Any, NamedTuple

import pandas as pd
from scipy.special import ndtri

from surgest.core.wording import counted
from surgest.outcomes.cross_validation.calibration import slope_within_folds
from surgest.outcomes.cross_validation.measures import Rankings, errors, mean_of_folds
from surgest.outcomes.cross_validation.outer_loop import cross_validate
from surgest.outcomes.cross_validation.within_folds import joined
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.learners.predictor import Predictor
from surgest.outcomes.sample_size.adequacy import adequacy
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.outcomes.studies.cautions import study_warnings, too_small_because
from surgest.stats.ranks import ranks

BASELINES = (
    "before_recalibration",
    "majority",
    "length_alone",
    "gestures_alone",
    "covariates_alone",
    "covariates_and_length",
    "with_covariates",
)
# A smaller gain in AUC or correlation is not worth the name, however sure.
MIN_GAIN = 0.03


class Study(NamedTuple):
    # Holds no case id or surgeon's name.
    metrics: dict[str, Any]
    # As in `OutOfFold`.
    predictions: pd.DataFrame
    repeated: pd.DataFrame
    reasons: pd.DataFrame
    final: Predictor


def run_study(data: StudyData, settings: OutcomeModelSettings, seed: int) -> Study:
    predictions, repeated, reasons, final = cross_validate(data, settings, seed)
    kind, too_small = data.kind, too_small_because(data)
    columns = [name for name in ("prediction", *dict.fromkeys(settings.models), *BASELINES) if name in predictions]
    rankings = Rankings(data.cases, repeated, [name for name in columns if name != "majority"], kind)
    measured = {name: errors(predictions, name, kind, seed) for name in columns}
    for name in (each for each in columns if each != "majority"):
        slope = slope_within_folds(data.cases, repeated, name, kind, data.units).as_figures("calibration_slope")
        measured[name] = joined(rankings.figures(name), slope, measured[name])
    metrics = measured["prediction"]
    metrics |= {
        "within_folds": mean_of_folds(predictions, kind),
        "seed_sd": rankings.seed_sd("prediction"),
        "better_than_chance": above_chance(metrics, kind),
        "given_surgeons": data.units.given_surgeons,
        "models": {family: measured[family] for family in settings.models if family in measured},
        "folds_won": repeated.groupby(["repeat", "fold"])["model"].first().value_counts().sort_index().to_dict(),
        "final_model": final.config.family,
        **{name: measured[name] for name in BASELINES if name in measured},
        **_within(rankings, "surgeon", kind),
        **(_within(rankings, "site", kind) if data.cases["site"].nunique() > 1 else {}),
    }
    if "length_alone" in metrics:
        # Covariates among a model's inputs must not hide that its gestures only tell the length.
        gestures = "gestures_alone" if "gestures_alone" in measured else "prediction"
        metrics["gain_over_length"] = rankings.gain(gestures, "length_alone")
        metrics["length_does_as_well"] = _length_does_as_well(metrics | measured[gestures], kind)
    if "with_covariates" in metrics:
        # Length that only stands in for an outcome which ends the case is nothing that gestures add.
        known = "covariates_and_length" if "covariates_and_length" in measured else "covariates_alone"
        metrics["gain_over_covariates"] = rankings.gain("with_covariates", known)
        metrics["adds_to_covariates"] = _is_gain(metrics["gain_over_covariates"], kind)
    if kind.assumption:
        metrics["assumption"] = {"name": kind.assumption, "p": _assumption_p(predictions, kind)}
    if settings.protocol == "paper":
        metrics |= kind.paper_metrics(predictions)
    metrics |= {
        "sample_size": _sample_size(data, settings, final),
        "exploratory": bool(too_small),
        "exploratory_because": too_small,
        "warnings": study_warnings(data, settings, metrics),
        "protocol": settings.protocol,
        "subject": data.subject,
        "landmark_s": data.landmark and data.landmark.time_s,
        "cases": len(predictions),
        "clusters": data.surgeon_count,
        "folds": predictions["fold"].nunique(),
        "repeats": repeated["repeat"].nunique(),
        "features": len(data.model_features(settings)),
        "unreliable_left_out": 0 if settings.keep_unreliable or data.start else len(data.unreliable),
        "uses_covariates": settings.use_covariates and "with_covariates" in metrics,
        "imputed": int(data.covariates.isna().any(axis=1).sum()),
        "outcome_mean": float(kind.observed(data.values).mean()),
        **data.outcome.model_dump(include={"horizon"}, exclude_none=True),
        "sites": data.flow.to_dict("index"),
        "simulated": bool(predictions["simulated"].any()),
    }
    return Study(metrics, predictions, repeated, reasons, final)


def above_chance(figures: dict[str, Any], kind: OutcomeKind) -> bool:
    return bool(figures["interval"][kind.measure]["low"] > kind.chance)


def _sample_size(data: StudyData, settings: OutcomeModelSettings, final: Predictor) -> dict[str, Any]:
    """Every candidate counts as a parameter, whether screening keeps it or not."""
    candidates = len(data.model_features(settings)) + settings.use_covariates * data.covariates.shape[1]
    # A recalibration fits one slope.
    candidates = 1 if data.start else candidates
    design, inputs = data.design, len(final.features)
    found = adequacy(**design, parameters=candidates)
    needed = adequacy(**design, parameters=inputs)["cases_needed"]
    if found["cases_needed"] > max(needed, design["cases"]):
        chosen = f"the final model's {counted(inputs, 'input')}"
        found["text"] += f" Had {chosen} been chosen beforehand, {counted(needed, design['unit'])} would do."
    return found


def _within(rankings: Rankings, scope: str, kind: OutcomeKind) -> dict[str, Any]:
    """The headline from the pairs of one surgeon's or one site's cases, and whether it differs from the overall one.

    It does if one is above chance and the other has under half its lead. With the same effect at work, less
    varies among one surgeon's cases, so a somewhat lower figure is no sign of confounding.
    """
    overall, own = (rankings.agreement("prediction", each) for each in ("all", scope))
    if math.isnan(own.value):
        return {}
    figures, gap = rankings.figures("prediction", scope), rankings.difference(overall - own)
    leads = above_chance(rankings.figures("prediction"), kind), above_chance(figures, kind)
    sure = any(leads) and abs((overall - own).value) > (overall - own).margin and abs(gap[kind.measure]) >= 2 * MIN_GAIN
    lost = leads[0] and not leads[1] and own.value < overall.value
    halved = min(own.value, overall.value) < max(own.value, overall.value) / 2
    return {f"within_{scope}s": figures, f"differs_within_{scope}s": bool(halved and (sure or lost))}


def _assumption_p(predictions: pd.DataFrame, kind: OutcomeKind) -> float:
    """Of the predictions as the one term of the kind's regression: their normal scores within each fold."""
    scores = predictions.groupby("fold")["prediction"].transform(lambda own: ndtri(ranks(own.to_numpy()) / len(own)))
    return kind.assumption_p(predictions["value"].to_numpy(), scores.to_numpy()[:, None]) if scores.std() else math.nan


def _is_gain(figures: dict[str, Any], kind: OutcomeKind) -> bool:
    return bool(figures["interval"][kind.measure]["low"] > 0 and figures[kind.measure] >= MIN_GAIN)


def _length_does_as_well(metrics: dict[str, Any], kind: OutcomeKind) -> bool:
    """Where neither is better than chance, there is nothing to warn of."""
    if math.isnan(metrics["interval"][kind.measure]["low"]):
        length_helps = metrics["length_alone"][kind.measure] > kind.chance
        return bool(length_helps and metrics["gain_over_length"][kind.measure] < MIN_GAIN)
    if above_chance(metrics["length_alone"], kind):
        return not _is_gain(metrics["gain_over_length"], kind)
    return above_chance(metrics, kind) and bool(metrics["length_alone"][kind.measure] >= metrics[kind.measure])
