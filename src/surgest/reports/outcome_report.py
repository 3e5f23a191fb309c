"""The report of the outcome models."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.curves import calibration_curve, decision_curve
from surgest.outcomes.settings import Outcome
from surgest.reports import outcome_figures
from surgest.reports.pages import render
from surgest.reports.reasons import with_sentences
from surgest.reports.report import Report, flat, stacked

ROWS = {
    "nested": "Gestures, by the model chosen in each fold",
    "linear": "Gestures, linear model",
    "boosting": "Gestures, LightGBM",
    "transformer": "Gestures, transformer",
    "majority": "No information: the training mean",
    "length_alone": "Length alone",
    "covariates_alone": "Covariates alone",
    "with_covariates": "Covariates and gestures",
}


class ShownStudy(NamedTuple):
    name: str
    outcome: Outcome
    # Predicted or annotated; None for a table of unknown origin.
    timelines: str | None
    # With just `skipped`, if it could not be run.
    metrics: Mapping[str, Any]
    predictions: pd.DataFrame
    reasons: pd.DataFrame


def study_keys(name: str, timelines: str | None) -> dict[str, str]:
    """The columns that tell one study's rows from another's, where a file holds several."""
    return {"outcome": name, "timelines": timelines} if timelines else {}


def outcome_report(studies: Sequence[ShownStudy], wording: Wording, seed: int, **page: Any) -> Report:
    tables: dict[str, list] = {"measures": [], "predictions": [], "calibration": [], "decision_curve": []}
    shown = []
    for study in studies:
        parts = {} if "skipped" in study.metrics else _tables(study, wording, seed)
        for stem, table in parts.items():
            tables[stem].append((study_keys(study.name, study.timelines), table))
        shown.append(study._asdict() | (_shown(study, parts) if parts else {}))
    simulated = any(study.metrics.get("simulated") for study in studies)
    return Report(
        render("outcomes.html", studies=shown, row_names=ROWS, simulated=simulated, **page),
        {stem: stacked(parts) for stem, parts in tables.items()},
    )


def _rows(metrics: Mapping[str, Any]) -> dict[str, Any]:
    found = {"nested": metrics, **metrics["models"], **metrics}
    return {name: found[name] for name in ROWS if name in found}


def _tables(study: ShownStudy, wording: Wording, seed: int) -> dict[str, pd.DataFrame]:
    sentences = with_sentences(study.reasons, study.name, study.outcome, wording).groupby("case_id")["text"]
    predictions = study.predictions.drop(columns=["operation", "cluster"]).assign(reasons=sentences.agg(" | ".join))
    tables = {
        "measures": pd.DataFrame({"predicted_from": name, **flat(row)} for name, row in _rows(study.metrics).items()),
        "predictions": predictions.rename(columns={"value": "observed"}).rename_axis("case_id").reset_index(),
    }
    if study.outcome.binary:
        tables["calibration"] = calibration_curve(study.predictions, seed)
        tables["decision_curve"] = decision_curve(study.predictions, study.outcome, seed)
    return tables


def _shown(study: ShownStudy, tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    figure = (
        outcome_figures.binary_outcome(study.predictions, tables["calibration"], tables["decision_curve"])
        if study.outcome.binary
        else outcome_figures.continuous_outcome(study.predictions)
    )
    cases = tables["predictions"].fillna({"reasons": ""}).to_dict("records")
    return {"rows": _rows(study.metrics), "figure": figure, "cases": cases}
