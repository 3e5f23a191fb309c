"""Counting the cohort's gestures. The counts of cases are on the page alone, since Table 1 counts nearly the same."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from surgest.core.timeline import Timeline
from surgest.disclosure.groupings import merged_sites
from surgest.outcomes.settings import Source
from surgest.stats.results import Number, Result, Skipped
from surgest.validation.development import MIN_CELL
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import studied_cases
from surgest.workspace.tables.labels import trainable, training_table
from surgest.workspace.tables.predictions import load_timelines
from surgest.workspace.tables.study_timelines import study_timelines


class Use(Result):
    """The gestures of one label, or of all, in some cases."""

    # The cases that have such a gesture.
    cases: int | None = None
    per_case: Number
    mean_length_s: Number
    percent_of_time: Number


class Description(Result):
    """The gestures of some cases: all together, and those of each label that occurs."""

    total: Use
    labels: dict[str, Use]


class Described(Result):
    """The timelines of one origin."""

    cohort: Description
    # It is empty for a cohort of one site.
    sites: dict[str, Description]


class Confused(Result):
    """What the recogniser made of one label's annotated time."""

    cases: int | None = None
    percent_taken_for: dict[str, Number]


class GestureResult(Result):
    """The gestures of the cases that are not held out."""

    timelines: dict[Source, Described]
    # By annotated label, out of fold. It is empty without a recogniser.
    confusion: dict[str, Confused]
    simulated: bool


def study_gestures(workspace: Workspace) -> GestureResult | Skipped:
    """Describe the annotated and the predicted timelines apart, and compare them where they are out of fold."""
    params, cases = workspace.params, studied_cases(workspace)
    by_source, labels = study_timelines(workspace).by_source, params.taxonomy.gestures
    tables = {source: gesture_table(timelines, cases["site"], labels) for source, timelines in by_source.items()}
    timelines = {source: described(table, labels) for source, table in tables.items() if len(table)}
    if not timelines:
        return Skipped(reason="no case under study has a gesture")
    confused = {}
    if trainable(workspace, [params.recogniser]):
        # The predicted timelines of a study may include received ones, which are not out of fold.
        trained = cases["site"][training_table(workspace, params.method(params.recogniser)).index]
        out_of_fold = gesture_table(load_timelines(workspace.timelines(params.recogniser)), trained, labels)
        confused = confusion(tables["annotated"], out_of_fold, labels)
    return GestureResult(timelines=timelines, confusion=confused, simulated=bool(cases["simulated"].any()))


def gesture_table(timelines: Mapping[str, Timeline], sites: pd.Series, labels: Sequence[str]) -> pd.DataFrame:
    """Return a row for each gesture that has one of these labels, in the cases that `sites` is indexed by."""
    rows = [
        (case_id, site, gesture.label, gesture.start_s, gesture.end_s)
        for case_id, site in sites.items()
        for gesture in timelines.get(str(case_id), ())
        if gesture.label in labels
    ]
    return pd.DataFrame(rows, columns=["case_id", "site", "label", "start_s", "end_s"])


def described(gestures: pd.DataFrame, labels: Sequence[str]) -> Described:
    # Sites are sorted by their figures, since the order of their names would show in a de-identified copy.
    by_site = sorted(gestures.groupby("site"), key=lambda site: (-len(site[1]), site[1]["end_s"].sum()))
    sites = {str(site): _description(rows, labels) for site, rows in by_site}
    return Described(cohort=_description(gestures, labels), sites=sites if len(sites) > 1 else {})


def confusion(annotated: pd.DataFrame, predicted: pd.DataFrame, labels: Sequence[str]) -> dict[str, Confused]:
    """Return how the predicted labels share each annotated one's time. Time that either leaves open is left out."""
    seconds, cases = np.zeros((len(labels), len(labels))), np.zeros(len(labels), int)
    predictions, index = dict(tuple(predicted.groupby("case_id"))), pd.Index(labels)
    for case_id, truth in annotated.groupby("case_id"):
        if (said := predictions.get(case_id)) is None:
            continue
        ends = np.minimum.outer(truth["end_s"].to_numpy(), said["end_s"].to_numpy())
        overlaps = (ends - np.maximum.outer(truth["start_s"].to_numpy(), said["start_s"].to_numpy())).clip(min=0)
        of_case = np.zeros_like(seconds)
        np.add.at(of_case, np.ix_(*(index.get_indexer(pd.Index(rows["label"])) for rows in (truth, said))), overlaps)
        seconds += of_case
        cases += of_case.any(axis=1)
    return {
        label: Confused(cases=count, percent_taken_for=dict(zip(labels, 100 * row / row.sum(), strict=True)))
        for label, row, count in zip(labels, seconds, cases.tolist(), strict=True)
        if count
    }


def without_small_groups(result: GestureResult) -> GestureResult:
    """Return the result with rounded figures, no count of cases, and nothing that rests on only a few."""
    timelines = {
        source: Described(cohort=_coarse(of_source.cohort), sites=_coarse_sites(of_source.sites))
        for source, of_source in result.timelines.items()
        if _is_large(of_source.cohort.total)
    }
    confused = {
        label: Confused(percent_taken_for={other: round(percent) for other, percent in row.percent_taken_for.items()})
        for label, row in result.confusion.items()
        if _is_large(row)
    }
    return result.changed(timelines=timelines, confusion=confused)


def _description(gestures: pd.DataFrame, labels: Sequence[str]) -> Description:
    lengths_s, cases = gestures["end_s"] - gestures["start_s"], gestures["case_id"]

    def use(chosen: pd.Series) -> Use:
        return Use(
            cases=cases[chosen].nunique(),
            per_case=chosen.sum() / cases.nunique(),
            mean_length_s=lengths_s[chosen].mean(),
            percent_of_time=100 * lengths_s[chosen].sum() / lengths_s.sum(),
        )

    uses = {label: use(chosen) for label in labels if (chosen := gestures["label"] == label).any()}
    return Description(total=use(gestures["label"].notna()), labels=uses)


def _is_large(figures: Use | Confused) -> bool:
    return (figures.cases or 0) >= MIN_CELL


def _coarse(description: Description) -> Description:
    def rounded(use: Use) -> Use:
        return Use(
            per_case=round(use.per_case, 1),
            mean_length_s=round(use.mean_length_s, 1),
            percent_of_time=round(use.percent_of_time),
        )

    labels = {label: rounded(use) for label, use in description.labels.items() if _is_large(use)}
    return Description(total=rounded(description.total), labels=labels)


def _coarse_sites(sites: Mapping[str, Description]) -> dict[str, Description]:
    """Leave out the sites that Table 1 would merge, so that the cohort less the others gives no small one away."""
    groups = merged_sites(
        pd.Series([name for name, site in sites.items() for _ in range(site.total.cases or 0)], dtype="str")
    )
    return {name: _coarse(site) for name, site in sites.items() if groups is not None and name in set(groups)}
