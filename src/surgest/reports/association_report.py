"""The report of how each feature goes with each outcome."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.associations import MAX_Q, associations
from surgest.outcomes.cautions import MIN_SURGEONS, cohort_warnings
from surgest.outcomes.study_data import StudyData, higher_half
from surgest.reports.outcome_figures import forest
from surgest.reports.outcome_report import study_keys
from surgest.reports.pages import render
from surgest.reports.reasons import outcome_groups
from surgest.reports.report import Report, stacked

SHOWN_FEATURES = 20
LENGTH_WARNING = (
    "The case's length is itself associated with the outcome. Counts, totals and extremes grow with length, and may "
    "only reflect it."
)


def association_report(studies: Sequence[tuple[str | None, StudyData]], wording: Wording, **page: Any) -> Report:
    """Each study comes with the kind of timelines behind it."""
    metrics: dict[str, dict[Any, Any]] = {}
    tables, shown = [], []
    for timelines, data in studies:
        section: dict[str, Any] = {"name": data.name, "outcome": data.outcome, "timelines": timelines}
        if reason := data.obstacle():
            figures: dict[str, Any] = {"skipped": reason}
        else:
            table = associations(data).reset_index()
            table["meaning"] = table["feature"].map(wording.phrase)
            tables.append((study_keys(data.name, timelines), table))
            figures, section = _figures(data, table), section | _shown(data, table)
        metrics.setdefault(data.name, {})[timelines] = figures
        shown.append(section | {"metrics": figures})
    simulated = any(data.cases["simulated"].any() for _, data in studies)
    page_text = render("associations.html", studies=shown, wording=wording, simulated=simulated, **page)
    return Report(page_text, {"associations": stacked(tables)}, metrics)


def _figures(data: StudyData, table: pd.DataFrame) -> dict[str, Any]:
    figures: dict[str, Any] = {
        "cases": len(data.cases),
        "clusters": data.cases["cluster"].nunique(),
        "features": len(table),
        "tested": int(table["p"].count()),
        "discoveries": int((table["q"] < MAX_Q).sum()),
        "student_below_5_percent": int((table["p_paper"] < 0.05).sum()),
        "exploratory": data.cases["cluster"].nunique() < MIN_SURGEONS,
        "warnings": cohort_warnings(data),
        "simulated": bool(data.cases["simulated"].any()),
    }
    if (table["q"][table["feature"] == data.length] < MAX_Q).any():
        figures["warnings"].append(LENGTH_WARNING)
    if "q_adjusted" in table:
        figures["adjusted_discoveries"] = int((table["q_adjusted"] < MAX_Q).sum())
        figures["adjusted_cases"] = int(data.covariates.notna().all(axis=1).sum())
    return figures


def _shown(data: StudyData, table: pd.DataFrame) -> dict[str, Any]:
    top = table.dropna(subset="p_paper").head(SHOWN_FEATURES)
    series = {"Unadjusted": top[["d", "low", "high"]]}
    if "d_adjusted" in top:
        series["Adjusted"] = top[["d_adjusted", "low_adjusted", "high_adjusted"]]
    groups = outcome_groups(data.name, data.outcome, higher_half(data.values)[1])
    good, poor = groups if data.outcome.better == "higher" else groups[::-1]
    return {
        "top": top.to_dict("records"),
        "forest": forest(list(top["meaning"]), series, "Cohen's d: above 0, higher with the good outcome"),
        "good": good,
        "poor": poor,
        "covariates": list(dict.fromkeys(name.split(": ")[0] for name in data.covariates)),
    }
