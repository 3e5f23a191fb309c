"""Table 1, by each outcome and by site."""

from collections.abc import Iterator

import pandas as pd

from surgest.manuscript.characteristics import MAX_WITH_DECIMALS
from surgest.manuscript.results import Results
from surgest.rendering.answer import Metrics
from surgest.rendering.exhibits import Table
from surgest.rendering.formatting import UNKNOWN, number

HIDDEN = "*"


def table_one(results: Results) -> Iterator[Table]:
    for study in results.studies:
        if (figures := study.facts["by_outcome"]) and figures["variables"]:
            yield _table(results, figures, f"by {study.name}")
    by_site = results.study["by_site"]
    if by_site["variables"] and by_site["groups"][0]["cases"] >= results.limits["min_cell"]:
        outcomes = " An outcome is described in the cases that were analysed for it." if results.studies else ""
        yield _table(results, by_site, "by site" if len(by_site["groups"]) > 1 else "and their outcomes", outcomes)


def _table(results: Results, figures: Metrics, grouping: str, outcomes: str = "") -> Table:
    least, groups = results.limits["min_cell"], len(figures["groups"]) - 1
    headings = [f"{group['name']} (n = {group['cases']:,})" for group in figures["groups"]]
    rows = [row for variable in figures["variables"] for row in _rows(variable)]
    data = pd.DataFrame(rows, columns=["Characteristic", "Summary", *headings, "SMD"])
    whose = "These are the cases that were analysed for any outcome. " if len(results.studies) > 1 else ""
    notes = [f"{whose}Percentages are of all cases in the column.{outcomes}"]
    if groups:
        pairs = ", as the mean over all pairs of groups" if groups > 2 else ""
        notes.append(f"SMD is the absolute standardised mean difference{pairs}.")
    if any(variable["has_hidden_cells"] or None in (variable["missing"] or ()) for variable in figures["variables"]):
        notes.append(
            f"{HIDDEN} Hidden, since it rests on fewer than {least} cases or would let such a figure be worked out."
        )
    return Table(
        key="characteristics",
        title=f"Characteristics of the cases{',' if groups else ''} {grouping}",
        note=" ".join(notes),
        items=["20b"],
        data=data if groups else data.drop(columns="SMD"),
        text_columns=2,
    )


def _rows(variable: Metrics) -> Iterator[list[str]]:
    if "levels" in variable:
        rows = {
            f"{level}, n (%)": [
                f"{cell['cases']:,} ({number(cell['percent'], 0)})" if cell else HIDDEN for cell in cells
            ]
            for level, cells in variable["levels"].items()
        }
    else:
        absent = HIDDEN if variable["has_hidden_cells"] else UNKNOWN
        summaries, decimals = variable["summaries"], variable["decimals"]
        rows = {
            "Mean (SD)": [
                _filled("{} ({})", [own["mean"], own["sd"]], decimals) if own else absent for own in summaries
            ],
            "Median (quartiles)": [
                _filled("{} ({} to {})", own["quartiles"], decimals) if own and own["quartiles"] else UNKNOWN
                for own in summaries
            ],
        }
    if variable["missing"]:
        rows["Missing, n"] = [HIDDEN if count is None else f"{count:,}" for count in variable["missing"]]
    difference = HIDDEN if variable["has_hidden_cells"] else number(variable["difference"])
    for place, (summary, cells) in enumerate(rows.items()):
        yield [variable["name"], summary, *cells, "" if place else difference]


def _filled(pattern: str, values: list[float], decimals: int) -> str:
    return pattern.format(
        *(number(each, 0 if max(map(abs, values)) > MAX_WITH_DECIMALS else decimals) for each in values)
    )
