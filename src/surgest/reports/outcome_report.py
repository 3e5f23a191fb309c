"""The report of the outcome models."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.measures import clusters_of
from surgest.outcomes.settings import Outcome
from surgest.reports.outcome_figures import study_figure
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
    # These files are written even when no study has such a table.
    tables: dict[str, list] = {"measures": [], "predictions": [], "calibration": [], "decision_curve": []}
    shown = []
    for study in studies:
        section, parts = ({}, {}) if "skipped" in study.metrics else _section(study, wording, seed)
        for stem, table in parts.items():
            tables.setdefault(stem, []).append((study_keys(study.name, study.timelines), table))
        shown.append(study._asdict() | section)
    simulated = any(study.metrics.get("simulated") for study in studies)
    return Report(
        render("outcomes.html", studies=shown, row_names=ROWS, simulated=simulated, **page),
        {stem: stacked(parts) for stem, parts in tables.items()},
    )


def _rows(metrics: Mapping[str, Any]) -> dict[str, Any]:
    found = {"nested": metrics, **metrics["models"], **metrics}
    return {name: found[name] for name in ROWS if name in found}


def _section(study: ShownStudy, wording: Wording, seed: int) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """What the page shows of a study, and its tables."""
    sentences = with_sentences(study.reasons, study.name, study.outcome, wording).groupby("case_id")["text"]
    predictions = study.predictions.drop(columns=["operation", "cluster"]).assign(reasons=sentences.agg(" | ".join))
    tables = {
        "measures": pd.DataFrame({"predicted_from": name, **flat(row)} for name, row in _rows(study.metrics).items()),
        "predictions": predictions.rename(columns={"value": "observed"}).rename_axis("case_id").reset_index(),
    }
    kind = kind_of(study.outcome)
    curves = kind.curves(study.predictions, clusters_of(study.predictions), seed)
    section = {
        "rows": _rows(study.metrics),
        "figure": study_figure(kind, study.predictions, curves),
        "cases": tables["predictions"].fillna({"reasons": ""}).to_dict("records"),
    }
    return section, tables | curves
