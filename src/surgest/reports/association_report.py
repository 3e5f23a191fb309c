"""The report of the primary features' effects, and of how each feature goes with each outcome."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.associations import MAX_Q, associations
from surgest.outcomes.cautions import MIN_SURGEONS, association_warnings, cohort_warnings, effect_warnings, unit_notes
from surgest.outcomes.primary_effects import ALPHA, primary_effects
from surgest.outcomes.sample_size.adequacy import effect_adequacy, intraclass_correlation
from surgest.outcomes.study_data import StudyData
from surgest.reports.answers.outcomes import associations_answer
from surgest.reports.outcome_figures import forest
from surgest.reports.outcome_report import study_keys
from surgest.reports.pages import render
from surgest.reports.reasons import good_and_poor
from surgest.reports.report import Report, stacked

SHOWN_FEATURES, STORED_FEATURES = 20, 10
STORED_COLUMNS = [
    *("feature", "meaning", "cases", "d", "low", "high", "p", "q"),
    *("d_within", "low_within", "high_within", "q_within", "differs_within"),
]


def association_report(
    studies: Sequence[tuple[str | None, StudyData]], wording: Wording, seed: int, **page: Any
) -> Report:
    """Each study comes with the kind of timelines behind it."""
    metrics: dict[str, dict[Any, Any]] = {}
    tables: dict[str, list] = {"associations": [], "effects": []}
    shown = []
    for timelines, data in studies:
        section: dict[str, Any] = {"name": data.name, "outcome": data.outcome, "timelines": timelines}
        if reason := data.obstacle():
            figures: dict[str, Any] = {"skipped": reason}
        else:
            phrase, primary = wording.marking(data.unreliable).phrase, primary_effects(data, seed)
            scan = associations(data).reset_index()
            scan["meaning"], primary["meaning"] = scan["feature"].map(phrase), primary["feature"].map(phrase)
            for stem, table in (("associations", scan), ("effects", primary)):
                tables[stem] += [(study_keys(data.name, timelines), table)] if len(table) else []
            figures, section = _figures(data, scan, primary), section | _shown(data, scan, primary)
        metrics.setdefault(data.name, {})[timelines] = figures
        shown.append(section | {"metrics": figures})
    simulated = any(data.cases["simulated"].any() for _, data in studies)
    page_text = render(
        "associations.html",
        answer=associations_answer(metrics),
        studies=shown,
        wording=wording,
        simulated=simulated,
        **page,
    )
    return Report(page_text, {stem: stacked(parts) for stem, parts in tables.items()}, metrics)


def _figures(data: StudyData, table: pd.DataFrame, primary: pd.DataFrame) -> dict[str, Any]:
    found = table["q"] < MAX_Q
    figures: dict[str, Any] = {
        "cases": len(data.cases),
        "clusters": data.surgeon_count,
        "features": len(table),
        "tested": int(table["p"].count()),
        "discoveries": int(found.sum()),
        "discoveries_overall": int((table["q_overall"] < MAX_Q).sum()),
        "tested_within_surgeons": int(table["p_within"].count()),
        "discoveries_within_surgeons": int((found & (table["q_within"] < MAX_Q)).sum()),
        "differ_within_surgeons": int(table["differs_within"].sum()),
        "unreliable_discoveries": int((found & table["unreliable"]).sum()),
        "strongest": _strongest(table),
        "student_below_5_percent": int((table["p_paper"] < 0.05).sum()),
        "exploratory": data.surgeon_count < MIN_SURGEONS,
        "given_surgeons": data.units.given_surgeons,
        "warnings": [*cohort_warnings(data), *effect_warnings(data, primary), *association_warnings(data, table)],
        "notes": list(unit_notes(primary)),
        "simulated": bool(data.cases["simulated"].any()),
    }
    if "q_adjusted" in table:
        figures["adjusted_discoveries"] = int((table["q_adjusted"] < MAX_Q).sum())
        figures["adjusted_cases"] = int(data.covariates.notna().all(axis=1).sum())
    if len(primary):
        figures["primary"] = _judged(data, primary).set_index("feature").to_dict("index")
        habitual = max(intraclass_correlation(data.features[name], data.clusters) for name in primary["feature"])
        figures["primary_sample_size"] = effect_adequacy(**data.design, tests=len(primary), feature_icc=habitual)
    return figures


def _strongest(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A feature's direction is that of the test which found it."""
    top = table.dropna(subset="q").head(STORED_FEATURES)
    by_within = top["p_overall"].isna() | (top["p_within"] < top["p_overall"])
    direction = top["d_within"].where(by_within).fillna(top["d"])
    return top[STORED_COLUMNS].assign(higher_is_good=direction > 0).to_dict("records")


def _judged(data: StudyData, primary: pd.DataFrame) -> pd.DataFrame:
    """With few surgeons, only the effect within them can be relied on."""
    within = primary["given_surgeons"].astype(bool)
    p, estimate = (
        primary[own].where(within, primary[overall]).astype(float)
        for own, overall in (("p_holm_within", "p_holm"), ("estimate_within_per_sd", "estimate_per_sd"))
    )
    rises = data.kind.effect_sign * (estimate - (data.kind.effect_measure != "difference")) > 0
    return primary.assign(shown=p < ALPHA, higher_is_good=rises == (data.outcome.better == "higher"))


def _shown(data: StudyData, table: pd.DataFrame, primary: pd.DataFrame) -> dict[str, Any]:
    top = table.dropna(subset="p_paper").head(SHOWN_FEATURES)
    endings = {"All cases": "", "Within surgeons": "_within", "Adjusted": "_adjusted"}
    series = {
        title: top[[f"d{ending}", f"low{ending}", f"high{ending}", f"q{ending}"]]
        for title, ending in endings.items()
        if not ending or (f"d{ending}" in top and top[f"d{ending}"].notna().any())
    }
    good, poor = good_and_poor(data.name, data.outcome, data.kind.cut(data.values))
    return {
        "primary": primary.to_dict("records"),
        "top": top.to_dict("records"),
        "forest": forest(list(top["meaning"]), series, "Cohen's d: above 0, higher with the good outcome"),
        "good": good,
        "poor": poor,
        "covariates": list(data.levels),
        "adjusted": "q_adjusted" in table,
    }
