"""The report of the primary features' effects, and of how each feature goes with each outcome."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from surgest.analyses.outcomes.answer import associations_answer
from surgest.analyses.outcomes.figures import forest
from surgest.analyses.outcomes.page import study_keys
from surgest.features.wording import Wording
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.effects.associations import MAX_Q, associations, listed_once
from surgest.outcomes.effects.primary_effects import primary_effects
from surgest.outcomes.sample_size.adequacy import effect_adequacy, intraclass_correlation
from surgest.outcomes.studies.cautions import (
    MIN_SURGEONS,
    association_warnings,
    cohort_warnings,
    effect_warnings,
    unit_notes,
)
from surgest.outcomes.trained.key_features import judged_effects, rises_with_good
from surgest.rendering.pages import render
from surgest.rendering.reasons import cases_with, good_and_poor
from surgest.rendering.report import Report, stacked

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
            for stem, table in (
                ("associations", scan if data.outcome.better else _unjudged(scan)),
                ("effects", primary),
            ):
                tables[stem] += [(study_keys(data.name, timelines), table)] if len(table) else []
            figures = _figures(data, listed_once(scan), primary)
            section |= _shown(data, listed_once(scan), primary)
        metrics.setdefault(data.name, {})[timelines] = figures
        shown.append(section | {"metrics": figures})
    simulated = any(data.cases["simulated"].any() for _, data in studies)
    page_text = render(
        "analyses/associations/page.html",
        answer=associations_answer(metrics),
        studies=shown,
        subject=studies[0][1].subject if studies else "gestures",
        wording=wording,
        simulated=simulated,
        **page,
    )
    return Report(page_text, {stem: stacked(parts) for stem, parts in tables.items()}, metrics)


def _unjudged(scan: pd.DataFrame) -> pd.DataFrame:
    sides = {"good": "higher", "poor": "lower"}
    return scan.rename(
        columns={f"{old}_{each}": f"{new}_{each}" for old, new in sides.items() for each in ("mean", "sd", "n")}
    )


def _figures(data: StudyData, table: pd.DataFrame, primary: pd.DataFrame) -> dict[str, Any]:
    found = table["q"] < MAX_Q
    figures: dict[str, Any] = {
        "cases": len(data.cases),
        "clusters": data.surgeon_count,
        "subject": data.subject,
        "direction": cases_with(data.name, data.outcome),
        "features": data.features.shape[1],
        "repeated_features": data.features.shape[1] - len(table),
        "tested": int(table["p"].count()),
        "discoveries": int(found.sum()),
        "discoveries_overall": int((table["q_overall"] < MAX_Q).sum()),
        "tested_within_surgeons": int(table["p_within"].count()),
        "discoveries_within_surgeons": int((found & (table["q_within"] < MAX_Q)).sum()),
        "differ_within_surgeons": int(table["differs_within"].sum()),
        "unreliable_discoveries": int((found & table["unreliable"]).sum()),
        "strongest": _strongest(data, table),
        "student_below_5_percent": int((table["p_paper"] < 0.05).sum()),
        "exploratory": data.surgeon_count < MIN_SURGEONS,
        "given_surgeons": data.units.given_surgeons,
        "warnings": [*cohort_warnings(data), *effect_warnings(data, primary), *association_warnings(data, table)],
        "notes": list(unit_notes(primary)),
        "simulated": bool(data.cases["simulated"].any()),
    }
    if "q_unadjusted" in table:
        figures |= {
            "adjusted_discoveries": figures["discoveries"],
            "adjusted_cases": figures["cases"],
            "unadjusted_discoveries": int((table["q_unadjusted"] < MAX_Q).sum()),
            "imputed": int(data.covariates.isna().any(axis=1).sum()),
        }
    if len(primary):
        figures["primary"] = _with_direction(data, judged_effects(data, primary)).set_index("feature").to_dict("index")
        habitual = max(intraclass_correlation(data.features[name], data.clusters) for name in primary["feature"])
        figures["primary_sample_size"] = effect_adequacy(**data.design, tests=len(primary), feature_icc=habitual)
    return figures


def _strongest(data: StudyData, table: pd.DataFrame) -> list[dict[str, Any]]:
    """The first page and the manuscript name these, so none may be a feature that the recogniser gets wrong."""
    top = table[~table["unreliable"]].dropna(subset="q").head(STORED_FEATURES)
    stored = [*STORED_COLUMNS, *(name for name in ("d_unadjusted", "p_unadjusted", "q_unadjusted") if name in top)]
    return _with_direction(data, top[stored].assign(higher_is_good=rises_with_good(top))).to_dict("records")


def _with_direction(data: StudyData, table: pd.DataFrame) -> pd.DataFrame:
    """`higher` says whether a feature is higher in the study's `direction`, which is judged only with `better`."""
    return table.assign(higher=table["higher_is_good"]).assign(
        **({} if data.outcome.better else {"higher_is_good": None})
    )


def _shown(data: StudyData, table: pd.DataFrame, primary: pd.DataFrame) -> dict[str, Any]:
    top = table.dropna(subset="p_paper").head(SHOWN_FEATURES)
    endings = {"All cases": "", "Within surgeons": "_within", "Unadjusted": "_unadjusted"}
    series = {
        title: top[[f"d{ending}", f"low{ending}", f"high{ending}", f"q{ending}"]]
        for title, ending in endings.items()
        if not ending or (f"d{ending}" in top and top[f"d{ending}"].notna().any())
    }
    good, poor = good_and_poor(data.name, data.outcome, data.kind.cut(data.values))
    direction = cases_with(data.name, data.outcome)
    return {
        "primary": primary.to_dict("records"),
        "top": top.to_dict("records"),
        "forest": forest(list(top["meaning"]), series, f"Cohen's d: above 0, higher in {direction}"),
        "good": f"Good: {good}" if data.outcome.better else good,
        "poor": f"Poor: {poor}" if data.outcome.better else poor,
        "covariates": list(data.levels),
        "adjusted": "q_unadjusted" in table,
    }
