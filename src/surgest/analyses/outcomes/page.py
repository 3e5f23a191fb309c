"""The report of the outcome models."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from surgest.analyses.outcomes.answer import outcomes_answer, study_findings
from surgest.analyses.outcomes.figures import study_figure
from surgest.features.wording import Wording
from surgest.outcomes.cross_validation.measures import over_partitions
from surgest.outcomes.dataset.study_data import Units
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Outcome
from surgest.rendering.pages import render
from surgest.rendering.reasons import with_sentences
from surgest.rendering.report import Report, flat, stacked

# The file of a table that no study has is removed.
OUTCOME_TABLES = ("measures", "predictions", "repeats", "calibration", "decision_curve", "kaplan_meier")
ROWS = {
    "nested": "Gestures, by the model chosen in each fold",
    "within_surgeons": "The same, comparing only one surgeon's cases",
    "within_sites": "The same, comparing only one site's cases",
    "before_recalibration": "The bundle's model, before recalibration",
    "linear": "Gestures, linear model",
    "boosting": "Gestures, LightGBM",
    "transformer": "Gestures, transformer",
    "majority": "No information: the training mean",
    "length_alone": "Length alone",
    "gestures_alone": "Gestures alone",
    "covariates_alone": "Covariates alone",
    "covariates_and_length": "Covariates and length",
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
    repeated: pd.DataFrame
    reasons: pd.DataFrame


def study_keys(name: str, timelines: str | None) -> dict[str, str]:
    """The columns that tell one study's rows from another's, where a file holds several."""
    return {"outcome": name, "timelines": timelines} if timelines else {}


def outcome_report(studies: Sequence[ShownStudy], wording: Wording, seed: int, **page: Any) -> Report:
    tables: dict[str, list] = {stem: [] for stem in OUTCOME_TABLES}
    shown = []
    for study in studies:
        section, parts = ({}, {}) if "skipped" in study.metrics else _section(study, wording, seed)
        for stem, table in parts.items():
            tables[stem].append((study_keys(study.name, study.timelines), table))
        shown.append(study._asdict() | section)
    simulated = any(study.metrics.get("simulated") for study in studies)
    by_outcome: dict[str, dict[Any, Any]] = {}
    for study in studies:
        by_outcome.setdefault(study.name, {})[study.timelines] = study.metrics
    answer = outcomes_answer(by_outcome, {study.name: study.outcome for study in studies})
    page["subject"] = next((each.metrics["subject"] for each in studies if "subject" in each.metrics), "gestures")
    return Report(
        render(
            "analyses/outcomes/page.html",
            answer=answer,
            studies=shown,
            row_title=row_title,
            simulated=simulated,
            **page,
        ),
        {stem: stacked(parts) for stem, parts in tables.items()},
    )


def predicted_from(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """The figures of each model and baseline of a study, in the order of `ROWS`."""
    found = {"nested": metrics, **metrics["models"], **metrics}
    return {name: found[name] for name in ROWS if name in found}


def _section(study: ShownStudy, wording: Wording, seed: int) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """What the page shows of a study, and its tables."""
    kind, reasons = kind_of(study.outcome), study.reasons
    wording = wording.marking(reasons["feature"][reasons["unreliable"]] if "unreliable" in reasons else ())
    sentences = with_sentences(reasons, study.name, study.outcome, wording).groupby("case_id")["text"]
    values = study.predictions["value"].to_numpy()
    predictions = study.predictions.drop(columns=["operation", "cluster"]).assign(reasons=sentences.agg(" | ".join))
    place = predictions.columns.get_loc("value")
    observed = pd.DataFrame(kind.columns(values), predictions.index)
    predictions = pd.concat([predictions.iloc[:, :place], observed, predictions.iloc[:, place + 1 :]], axis="columns")
    tables = {
        "measures": pd.DataFrame(
            {"predicted_from": name, **flat(row)} for name, row in predicted_from(study.metrics).items()
        ),
        "predictions": predictions.rename_axis("case_id").reset_index(),
        "repeats": study.repeated[["repeat", "fold", "prediction"]].rename_axis("case_id").reset_index(),
    }
    every = over_partitions(study.predictions, study.repeated)
    curves, label = kind.curves(every, Units.of(every, kind).codes, seed), row_title("nested", study.metrics)
    section = {
        "findings": " ".join(study_findings(study.name, study.metrics, study.outcome)),
        "rows": predicted_from(study.metrics),
        "figure": study_figure(kind, every, curves, label.partition(",")[0]),
        "cases": tables["predictions"]
        .fillna({"reasons": ""})
        .assign(shown=[*map(kind.show, values)])
        .to_dict("records"),
    }
    return section, tables | curves


def row_title(name: str, metrics: Mapping[str, Any]) -> str:
    title, subject = ROWS[name], metrics["subject"]
    title = title.replace("Gestures,", "Gestures and covariates,") if metrics["uses_covariates"] else title
    title = (
        title.replace("Covariates and g", "Covariates, length and g") if "covariates_and_length" in metrics else title
    )
    return title.replace("Gestures", subject.capitalize()).replace("gestures", subject)
