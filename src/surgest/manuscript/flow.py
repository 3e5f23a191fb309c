"""The flow of cases into each analysis. A case counts under the first reason that leaves it out."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.settings import Source

HELD_OUT = "held out for validation"
# The case table does not tell a case with no recording from one in whose recording the step was not found.
NO_VIDEO = "no video of the step under study"


def recognition_flow(cases: pd.DataFrame, scored: pd.Index) -> dict[str, Any]:
    reasons = {
        HELD_OUT: cases["holdout"],
        "not annotated": ~cases["annotated"],
        "annotation made with a model's help": cases["model_labelled"],
        NO_VIDEO: _lacks_needed_video(cases, scored),
    }
    return _flow(cases, scored, reasons, "nothing annotated to score")


def study_flow(
    cases: pd.DataFrame, data: StudyData, source: Source, values: pd.Series, unfamiliar: Collection[str]
) -> dict[str, Any]:
    """`values` are the outcome's, and `unfamiliar` the cases that were left out for their video."""
    reasons = {HELD_OUT: cases["holdout"], "outcome not known": values.reindex(cases.index).isna()}
    if source == "predicted":
        reasons["video unlike the annotated ones"] = pd.Series(cases.index.isin(list(unfamiliar)), cases.index)
        reasons[NO_VIDEO] = _lacks_needed_video(cases, data.cases.index)
    else:
        reasons["annotation made with a model's help"] = cases["model_labelled"]
        reasons["not annotated"] = ~cases["annotated"]
    if data.landmark:
        early = pd.Series(cases.index.isin(list(data.before_landmark)), cases.index)
        reasons[f"ended or had the event before the landmark at {data.landmark.time_s:g} s"] = early
    return _flow(cases, data.cases.index, reasons, "no timeline of the step under study")


def _lacks_needed_video(cases: pd.DataFrame, analysed: pd.Index) -> pd.Series:
    """An analysis of sensors, or of supplied timelines, takes cases that have none."""
    return ~cases["has_video"] & bool(cases["has_video"][analysed].all())


def _flow(cases: pd.DataFrame, analysed: pd.Index, reasons: Mapping[str, pd.Series], otherwise: str) -> dict[str, Any]:
    left, excluded = ~cases.index.isin(analysed), {}
    for reason, applies in reasons.items():
        excluded[reason], left = int((left & applies).sum()), left & ~applies
    excluded = {reason: count for reason, count in (excluded | {otherwise: int(left.sum())}).items() if count}
    return {"analysed": len(analysed), "excluded": sum(excluded.values()), "reasons": excluded}
