"""The report of a validation."""

from collections.abc import Mapping

import pandas as pd

from surgest.analyses.outcomes.figures import panels_figure
from surgest.analyses.outcomes.page import CURVES
from surgest.analyses.validation.answer import validation_answer
from surgest.annotations.timeline_csv import timelines_to_table
from surgest.features.wording import Wording
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.measures.measure import CALIBRATION
from surgest.rendering.canvas import Image
from surgest.rendering.pages import Page
from surgest.rendering.tables import flat, stacked
from surgest.validation.new_cohort import REASONS
from surgest.validation.outcome import ValidatedOutcome
from surgest.validation.recognition import MEASURES
from surgest.validation.results import OutcomeCohort, RecognitionCohort, ScoredOutcome, Shift, Subgroups
from surgest.validation.shift import LARGE_SHIFT, LENGTH, SHARE
from surgest.validation.study import Validated

TABLES = ("measures", "subgroups", "shift", "predictions", *CURVES, "recognition", "timelines")


def validation_page(validated: Validated) -> Page:
    result, frozen = validated.result, validated.frozen
    parts: dict[str, list] = {stem: [] for stem in TABLES}
    figures = {}
    if recognition := validated.recognition:
        for stem, table in _tables(recognition, recognition.subgroups, recognition.shift).items():
            parts[stem].append(({"of": "recognition"}, table))
        scores = validated.case_scores[["site", "surgeon", *MEASURES]].rename_axis("case_id").reset_index()
        parts["recognition"], parts["timelines"] = [({}, scores)], [({}, timelines_to_table(validated.timelines))]
    for name, outcome in validated.outcomes.items():
        kind, tables = frozen.outcomes[name].predictor.kind, _tables(outcome.result, {}, {})
        if isinstance(scored := outcome.result, ScoredOutcome):
            tables = _tables(scored, scored.subgroups, scored.shift.inputs | scored.shift.of_outcome)
            figures[name] = _figures(kind, outcome)
        tables |= {panel: table for panel, table in outcome.curves.items() if panel in CURVES}
        for stem, table in (tables | {"predictions": _predictions(kind, outcome.cases)}).items():
            parts[stem].append(({"of": name}, table))
    labels = frozen.taxonomy.labels if frozen.taxonomy else {}
    values = {
        "result": result,
        "answer": validation_answer(result),
        "standing": validated.standing,
        "simulated": result.simulated,
        "figures": figures,
        "reasons": REASONS,
        "calibration": [measure.name for measure in CALIBRATION],
        "large_shift": LARGE_SHIFT,
        "wording": Wording(frozen.taxonomy),
        "profile": {LENGTH: "Length in seconds"}
        | {SHARE + label: f"Share of time: {labels[label]}" for label in labels},
    }
    return Page(
        "analyses/validation/page.html",
        values,
        {stem: stacked(part for part in given if len(part[1])) for stem, given in parts.items()},
    )


def _tables(
    part: RecognitionCohort | OutcomeCohort, subgroups: Subgroups, shift: Mapping[str, Shift]
) -> dict[str, pd.DataFrame]:
    cohorts = {"validation": part, "development": part.development}
    return {
        "measures": pd.DataFrame(
            {"cohort": name, "cases": cohort.cases, **flat(cohort)} for name, cohort in cohorts.items() if cohort
        ),
        "subgroups": pd.DataFrame(
            {"attribute": attribute, "group": group, "cases": scores.cases, **flat(scores)}
            for attribute, groups in subgroups.items()
            for group, scores in groups.items()
        ),
        "shift": pd.DataFrame({"quantity": name, **dict(row)} for name, row in shift.items()),
    }


def _predictions(kind: OutcomeKind, cases: pd.DataFrame) -> pd.DataFrame:
    known = cases["value"].dropna()
    observed = pd.DataFrame(kind.columns(known.to_numpy()), known.index)
    table = cases[["site", "surgeon"]].join(observed).join(cases[["prediction", "no_prediction"]])
    return table.fillna({"no_prediction": ""}).rename_axis("case_id").reset_index()


def _figures(kind: OutcomeKind, outcome: ValidatedOutcome) -> tuple[Image, Image | None]:
    """Return the kind's figure, and a decision curve if there is one that it lacks."""
    main = panels_figure({panel: outcome.curves[panel] for panel in kind.panels}, kind)
    decisions = None if "decision_curve" in kind.panels else outcome.curves.get("decision_curve")
    return main, None if decisions is None else panels_figure({"decision_curve": decisions}, kind)
