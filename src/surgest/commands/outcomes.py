"""An outcome study of any table of cases and features, with no workspace."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from surgest.cohort.study_table import read_study_table
from surgest.core.errors import InputError
from surgest.core.taxonomy import Taxonomy
from surgest.features.wording import Wording
from surgest.outcomes.cross_validation import obstacle
from surgest.outcomes.kinds.registry import KINDS
from surgest.outcomes.settings import Outcome, OutcomeModelSettings
from surgest.outcomes.study import run_study
from surgest.outcomes.study_data import StudyData
from surgest.reports.association_report import association_report
from surgest.reports.outcome_report import ShownStudy, outcome_report
from surgest.storage.files import read_json, write_json

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MENU = {"index.html": "Outcomes", "associations.html": "Associations"}
TABLES = ("associations", "measures", "predictions", "calibration", "decision_curve")


def study_outcome(
    table: Path | str,
    outcome: str,
    out: Path | str,
    *,
    better: Literal["higher", "lower"] = "higher",
    covariates: Sequence[str] = (),
    ignore: Sequence[str] = (),
    length: str | None = None,
    taxonomy: Taxonomy | None = None,
    protocol: Literal["grouped", "paper"] = "grouped",
    seed: int = 0,
) -> dict[str, Any]:
    """Cross-validate models of one column of a CSV file, write the reports into `out`, and return metrics.json.

    Every other column of numbers is a feature, so name any other outcome in `ignore`. `taxonomy` only gives the
    gestures their display names.
    """
    settings, out = OutcomeModelSettings.parse({"protocol": protocol}, "outcomes"), Path(out)
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1} (got {seed})")
    data, notes = read_study(Path(table), outcome, better, covariates, ignore, length)
    if reason := obstacle(data, settings, seed):
        raise InputError(f"{table}: {data.name} cannot be studied: {reason}")
    if Path(table).resolve().parent == out.resolve() and Path(table).stem in TABLES:
        raise InputError(f"{table}: would be overwritten; choose another folder for --out")
    out.mkdir(parents=True, exist_ok=True)
    wording = _wording(data.features, taxonomy, notes)

    study = run_study(data, settings, seed)
    for warning in (*notes, *study.metrics["warnings"]):
        logger.warning("%s", warning)
    shown = ShownStudy(data.name, data.outcome, None, study.metrics, study.predictions, study.reasons)
    reports = {
        "index": outcome_report([shown], wording, seed, notes=notes, menu=MENU, here="index.html"),
        "associations": association_report([(None, data)], wording, menu=MENU),
    }
    for name, report in reports.items():
        (out / f"{name}.html").write_text(report.page, encoding="utf-8")
        report.write_tables(out)
    facts = {"format_version": FORMAT_VERSION, "outcome": data.name, **data.outcome.model_dump()}
    write_json(out / "metrics.json", {**facts, **study.metrics, "notes": notes})
    return read_json(out / "metrics.json")


def read_study(
    path: Path, outcome: str, better: str, covariates: Sequence[str], ignore: Sequence[str], length: str | None
) -> tuple[StudyData, list[str]]:
    """The data, and notes on how it was read. The outcome is of the first kind whose cells are written as its are."""
    table = read_study_table(path, outcome, covariates, ignore, length)
    kind = next(name for name, each in KINDS.items() if each.cells == table.written_as)
    described = Outcome.parse({"kind": kind, "better": better}, "outcomes")
    return StudyData.of(
        table.values, described, table.cases, table.features, table.covariates, table.length
    ), table.notes


def _wording(features: pd.DataFrame, taxonomy: Taxonomy | None, notes: list[str]) -> Wording:
    """A table from `surgest features` is told by its shares of gestures. Any other column is named in a note."""
    shares = features.filter(regex="^freq_")
    labels = [name.removeprefix("freq_") for name in shares]
    if labels and not taxonomy:
        taxonomy = Taxonomy(labels=dict(zip(labels, labels, strict=True)))
    wording = Wording(None if (shares > 1).any(axis=None) else taxonomy)
    if foreign := [name for name in features if wording.phrase(name) == name]:
        notes.append(
            f"These columns are taken as features, though surgest does not make them: {', '.join(foreign[:20])}"
            f"{', ...' if foreign[20:] else ''}. If one is an outcome, name it with --ignore; if clinical, --covariate."
        )
    return wording
