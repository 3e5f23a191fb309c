"""The report of a validation."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from surgest.analyses.outcomes.figures import STYLES
from surgest.analyses.validation.answer import validation_answer
from surgest.annotations.timeline_csv import timelines_to_table
from surgest.features.wording import Wording
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.measures.curves import draw_decisions
from surgest.rendering.canvas import Drawn, as_image
from surgest.rendering.pages import render
from surgest.rendering.report import Report, flat, stacked
from surgest.validation.new_cohort import REASONS
from surgest.validation.outcome import ValidatedOutcome
from surgest.validation.recognition import MEASURES
from surgest.validation.shift import LARGE_SHIFT, LENGTH, SHARE
from surgest.validation.study import Validated

TABLES = (
    *("measures", "subgroups", "shift", "predictions", "calibration", "decision_curve", "kaplan_meier"),
    *("recognition", "timelines"),
)
MODEL_STYLES = STYLES | {"prediction": STYLES["prediction"] | {"label": "The model"}}


def validation_report(validated: Validated, **page: Any) -> Report:
    metrics, frozen = validated.metrics, validated.frozen
    parts: dict[str, list] = {stem: [] for stem in TABLES}
    figures = {}
    if recognition := validated.recognition:
        own = _tables(recognition, recognition["shift"]) | {
            "recognition": validated.case_scores[["site", "surgeon", *MEASURES]].rename_axis("case_id").reset_index(),
            "timelines": timelines_to_table(validated.timelines),
        }
        for stem, table in own.items():
            parts[stem].append(({} if stem in ("recognition", "timelines") else {"of": "recognition"}, table))
    for name, outcome in validated.outcomes.items():
        kind, shift = frozen.outcomes[name].predictor.kind, dict(outcome.metrics.get("shift", {}))
        own = _tables(outcome.metrics, shift.pop("inputs", {}) | shift) | outcome.curves
        for stem, table in (own | {"predictions": _predictions(kind, outcome.cases)}).items():
            parts[stem].append(({"of": name}, table))
        figures[name] = _figures(kind, outcome) if outcome.curves else {}
    labels = frozen.taxonomy.labels if frozen.taxonomy else {}
    text = render(
        "analyses/validation/page.html",
        metrics=metrics,
        answer=validation_answer(metrics),
        standing=validated.standing,
        simulated=metrics["simulated"],
        figures=figures,
        reasons=REASONS,
        large_shift=LARGE_SHIFT,
        wording=Wording(frozen.taxonomy),
        profile={LENGTH: "Length in seconds"} | {SHARE + each: f"Share of time: {labels[each]}" for each in labels},
        **page,
    )
    return Report(text, {stem: stacked(each for each in own if len(each[1])) for stem, own in parts.items()})


def _tables(metrics: Mapping[str, Any], shift: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    cohorts = {"validation": metrics, "development": metrics["development"]}
    return {
        "measures": pd.DataFrame(
            {"cohort": name, "cases": own["cases"], **flat(own)} for name, own in cohorts.items() if own
        ),
        "subgroups": pd.DataFrame(
            {"attribute": attribute, "group": group, "cases": own["cases"], **flat(own)}
            for attribute, groups in metrics.get("subgroups", {}).items()
            for group, own in groups.items()
        ),
        "shift": pd.DataFrame({"quantity": name, **own} for name, own in shift.items()),
    }


def _predictions(kind: OutcomeKind, cases: pd.DataFrame) -> pd.DataFrame:
    known = cases["value"].dropna()
    observed = pd.DataFrame(kind.columns(known.to_numpy()), known.index)
    table = cases[["site", "surgeon"]].join(observed).join(cases[["prediction", "no_prediction"]])
    return table.fillna({"no_prediction": ""}).rename_axis("case_id").reset_index()


def _figures(kind: OutcomeKind, outcome: ValidatedOutcome) -> dict[str, Any]:
    own = {stem: curve for stem, curve in outcome.curves.items() if curve is not outcome.added_decisions}
    decisions = None if outcome.added_decisions is None else _decision_figure(outcome.added_decisions)
    return {"main": _kind_figure(kind, outcome.scored, own), "decisions": decisions}


@as_image
def _kind_figure(kind: OutcomeKind, scored: pd.DataFrame, curves: Mapping[str, pd.DataFrame]) -> Drawn:
    figure = Figure()
    return figure, kind.draw(figure, scored, curves, MODEL_STYLES)


@as_image
def _decision_figure(curve: pd.DataFrame) -> Drawn:
    figure = Figure(figsize=(4.6, 3.5))
    draw_decisions(figure.subplots(), curve, MODEL_STYLES)
    return figure, curve
