"""The page of the outcome models, and its tables."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from surgest.analyses.outcomes.answer import outcomes_answer, study_findings
from surgest.analyses.outcomes.figures import panels_figure
from surgest.features.wording import Wording
from surgest.outcomes.cross_validation.measures import over_partitions, panel_tables
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.outcomes.measures.measure import MEAN_ERROR, Performance
from surgest.outcomes.settings import Family
from surgest.outcomes.studies.results import PredictionResult
from surgest.rendering.canvas import Image
from surgest.rendering.pages import Page
from surgest.rendering.reasons import with_sentences
from surgest.rendering.tables import flat, stacked
from surgest.stats.results import Skipped

# The panels whose tables are also files.
CURVES = ("calibration", "decision_curve", "kaplan_meier")
FAMILIES: dict[Family, str] = {"linear": "linear model", "boosting": "LightGBM", "transformer": "transformer"}


class ShownStudy(NamedTuple):
    """One study, with the tables of its `OutOfFold`."""

    name: str
    outcome: Outcome
    # It is predicted or annotated, or "" for a table of unknown origin.
    timelines: str
    result: PredictionResult | Skipped
    predictions: pd.DataFrame
    repeated: pd.DataFrame
    reasons: pd.DataFrame


class Row(NamedTuple):
    """One model or baseline in a table of measures."""

    key: str
    title: str
    performance: Performance


class _Section(NamedTuple):
    """What the page shows of a study that was not skipped, and its tables by the stem of their files."""

    findings: str
    rows: list[Row]
    figure: Image
    cases: pd.DataFrame
    tables: dict[str, pd.DataFrame]


def study_keys(name: str, timelines: str) -> dict[str, str]:
    """Return the columns that tell one study's rows from another's, where a file holds several."""
    return {"outcome": name, "timelines": timelines} if timelines else {}


def outcomes_page(studies: Sequence[ShownStudy], wording: Wording, seed: int, notes: Sequence[str] = ()) -> Page:
    tables: dict[str, list] = {stem: [] for stem in ("measures", "predictions", "repeats", *CURVES)}
    by_outcome: dict[str, dict[str, PredictionResult | Skipped]] = {}
    sections = []
    for study in studies:
        by_outcome.setdefault(study.name, {})[study.timelines] = study.result
        section = None if isinstance(study.result, Skipped) else _section(study, study.result, wording, seed)
        for stem, table in section.tables.items() if section else ():
            tables[stem].append((study_keys(study.name, study.timelines), table))
        sections.append((study, section))
    done = [study.result for study in studies if isinstance(study.result, PredictionResult)]
    values = {
        "answer": outcomes_answer(by_outcome, {study.name: study.outcome for study in studies}),
        "sections": sections,
        "notes": notes,
        "subject": done[0].subject if done else "gestures",
        "simulated": any(result.simulated for result in done),
        "MEAN_ERROR": MEAN_ERROR,
    }
    return Page("analyses/outcomes/page.html", values, {stem: stacked(parts) for stem, parts in tables.items()})


def rows_of_measures(study: PredictionResult) -> list[Row]:
    """Return each model and baseline that a study has, beginning with the whole procedure."""
    subject = study.subject
    inputs = subject.capitalize() + " and covariates" * study.uses_covariates
    known = "Covariates, length" if study.covariates_and_length else "Covariates"
    rows = (
        ("nested", f"{inputs}, by the model chosen in each fold", study),
        ("within_surgeons", "The same, comparing only one surgeon's cases", study.within_surgeons),
        ("within_sites", "The same, comparing only one site's cases", study.within_sites),
        ("before_recalibration", "The bundle's model, before recalibration", study.before_recalibration),
        *((family, f"{inputs}, {title}", study.models.get(family)) for family, title in FAMILIES.items()),
        ("majority", "No information: the training mean", study.majority),
        ("length_alone", "Length alone", study.length_alone),
        ("gestures_alone", f"{subject.capitalize()} alone", study.gestures_alone),
        ("covariates_alone", "Covariates alone", study.covariates_alone),
        ("covariates_and_length", "Covariates and length", study.covariates_and_length),
        ("with_covariates", f"{known} and {subject}", study.with_covariates),
    )
    return [Row(key, title, performance) for key, title, performance in rows if performance]


def _section(study: ShownStudy, result: PredictionResult, wording: Wording, seed: int) -> _Section:
    kind, reasons, rows = kind_of(study.outcome), study.reasons, rows_of_measures(result)
    wording = wording.marking(reasons["feature"][reasons["unreliable"]] if "unreliable" in reasons else ())
    sentences = with_sentences(reasons, study.name, study.outcome, wording).groupby("case_id")["text"]
    values = study.predictions["value"].to_numpy()
    predictions = study.predictions.drop(columns=["operation", "cluster"]).assign(reasons=sentences.agg(" | ".join))
    place = predictions.columns.get_loc("value")
    observed = pd.DataFrame(kind.columns(values), predictions.index)
    predictions = pd.concat([predictions.iloc[:, :place], observed, predictions.iloc[:, place + 1 :]], axis="columns")
    panels = panel_tables(over_partitions(study.predictions, study.repeated), study.outcome, seed)
    tables: dict[str, pd.DataFrame] = {
        "measures": pd.DataFrame({"predicted_from": row.key, **flat(row.performance)} for row in rows),
        "predictions": predictions.rename_axis("case_id").reset_index(),
        "repeats": study.repeated[["repeat", "fold", "prediction"]].rename_axis("case_id").reset_index(),
        **{panel: table for panel, table in panels.items() if panel in CURVES},
    }
    return _Section(
        " ".join(study_findings(study.name, result, study.outcome)),
        rows,
        panels_figure(panels, kind, rows[0].title.partition(",")[0]),
        tables["predictions"].fillna({"reasons": ""}).assign(shown=[*map(kind.show, values)]),
        tables,
    )
