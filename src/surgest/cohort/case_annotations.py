"""Checking the annotation files that the case table names, and their timelines."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import pandas as pd

from surgest.annotations.timeline_csv import BACKWARDS, NEGATIVE_START, OVERLAP, read_rows, timelines_from_table
from surgest.annotations.window import END_SLACK_S, parse_window
from surgest.cohort.expectations import Checker, Rule, expect
from surgest.cohort.settings import SiteSettings
from surgest.errors import Fault, InputError
from surgest.names import folded
from surgest.taxonomy import Taxonomy
from surgest.timeline import TIME_TOLERANCE_S, Timeline, window_until


def check_annotations(
    cases: pd.DataFrame,
    durations_s: pd.Series,
    raw: Path,
    taxonomy: Taxonomy,
    sites: Mapping[str, SiteSettings],
    checker: Checker,
) -> tuple[dict[str, Timeline], list[Fault]]:
    """Each annotated case's timeline, cut to its window and video. `durations_s` is by the case table's row."""
    faults: list[Fault] = []
    aliases = {folded(site): settings.aliases for site, settings in sites.items()}

    @cache
    def read(path: str) -> pd.DataFrame:
        rows, unreadable = read_rows(raw / path)
        faults.extend(unreadable)
        return rows

    cases = cases[cases["annotation"] != ""].assign(problem=None)
    gestures = {}
    for row, case in cases.iterrows():
        try:
            rows = _own_rows(read(case["annotation"].replace("\\", "/")), case["case_id"])
        except InputError as error:
            cases.loc[row, "problem"] = str(error)
            continue
        spellings = taxonomy.spellings(aliases.get(folded(case["site"])))
        typed = rows["label"]
        labels = {text: spellings.label(text) for text in typed.unique()}
        complaints = {text: spellings.complaint(text) for text, label in labels.items() if label is None}
        gestures[row] = rows.assign(
            case_id=case["case_id"],
            # An empty label has been reported already.
            label=[labels[text] or text or None for text in typed],
            complaint=typed.map(complaints),
            video_end_s=durations_s.get(row, float("inf")),
        )
    if gestures:
        faults += _check_gestures(pd.concat(gestures.values()), taxonomy, checker)

    faulty_files = {fault.file for fault in faults}
    timelines = {}
    for row, rows in gestures.items():
        case = cases.loc[row]
        if rows["file"].isin(faulty_files).any() or pd.notna(case["window_problem"]):
            continue
        window = window_until(parse_window(case["window"]), durations_s.get(row, float("inf")))
        whole = timelines_from_table(rows.drop(columns="confidence"))[case["case_id"]]
        timelines[case["case_id"]] = whole.within(window)
        if not any(gesture.label in taxonomy.gestures for gesture in timelines[case["case_id"]]):
            cases.loc[row, "problem"] = "has no gesture to learn from inside the case's window"
    usable = Rule(expect.ExpectColumnValuesToBeNull(column="problem"), "annotation {problem}")
    return timelines, faults + checker.faults(cases, [usable])


def _own_rows(rows: pd.DataFrame, case_id: str) -> pd.DataFrame:
    if "case_id" not in rows or rows.empty:
        return rows
    own = rows[rows["case_id"] == case_id]
    if own.empty:
        raise InputError(f"{rows['file'].iloc[0]}: has a case_id column, but no row for {case_id!r}")
    return own


def _check_gestures(gestures: pd.DataFrame, taxonomy: Taxonomy, checker: Checker) -> list[Fault]:
    known = [*taxonomy.labels, *taxonomy.excluded]
    faults = checker.faults(
        gestures, [Rule(expect.ExpectColumnValuesToBeInSet(column="label", value_set=known), "{complaint}")]
    )
    timed = gestures.dropna(subset=["start_s", "end_s"])
    timed["overrun_s"] = (timed["end_s"] - timed["video_end_s"]).clip(lower=0)
    rules = [
        Rule(expect.ExpectColumnValuesToBeBetween(column="start_s", min_value=0), NEGATIVE_START),
        Rule(expect.ExpectColumnPairValuesAToBeGreaterThanB(column_A="end_s", column_B="start_s"), BACKWARDS),
        Rule(expect.ExpectColumnValuesToBeBetween(column="overlap_s", max_value=TIME_TOLERANCE_S), OVERLAP),
        Rule(
            expect.ExpectColumnValuesToBeBetween(column="overrun_s", max_value=END_SLACK_S),
            "ends at {end_s:g} s, but the video at {video_end_s:.1f} s; are the times in seconds?",
        ),
    ]
    return faults + checker.faults(timed, rules)
