"""Finding the columns of a case table that would name a surgeon or a patient under another heading."""

import pandas as pd

from surgest.cohort.surgeons import surgeons_of
from surgest.core.names import folded

NAME_COLUMNS = ("case_id", "surgeon", "patient")
# The share of cases that have their surgeon's usual value. It is under 1, since a name may be misspelt.
MIN_AGREEMENT = 0.8


def names_people(name: str, values: pd.Series, cases: pd.DataFrame) -> bool:
    """Return whether a column holds names, copies one that does, or has a category for most surgeons alone."""
    if folded(name) in NAME_COLUMNS:
        return True
    values = values.dropna()
    if values.empty:
        return False
    rows = cases.loc[values.index].assign(case_id=values.index)
    if pd.api.types.is_numeric_dtype(values):
        return bool((values.map("{:.15g}".format) == rows["surgeon"]).mean() > 0.5)
    if any((values.map(folded) == rows[column].map(folded)).mean() > 0.5 for column in NAME_COLUMNS):
        return True
    surgeons = rows["surgeon"][rows["surgeon"] != ""]
    usual = values.groupby(surgeons).agg(lambda of_one: of_one.value_counts().iloc[0]).sum()
    follows_surgeons = surgeons.nunique() > 1 and usual > MIN_AGREEMENT * len(surgeons)
    return bool(follows_surgeons and folded(name) != "site" and (surgeons.groupby(values).nunique() == 1).mean() > 0.5)


def site_labels(cases: pd.DataFrame) -> dict[str, str]:
    """Return what the manuscript calls each site: its name, or a number if a surgeon or a case has the same name."""
    people = {folded(name) for name in (*cases.index, *surgeons_of(cases))}
    return {
        site: f"Site {number}" if folded(site) in people else site
        for number, site in enumerate(cases["site"].drop_duplicates(), start=1)
    }
