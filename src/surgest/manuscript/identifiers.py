"""Finding the columns of a case table that would name a surgeon or a patient under another heading."""

import pandas as pd

from surgest.core.names import folded

NAME_COLUMNS = ("case_id", "surgeon", "patient")


def names_people(name: str, values: pd.Series, cases: pd.DataFrame) -> bool:
    """Whether it is a column of names, a copy of one, or has a category of its own for most surgeons."""
    if folded(name) in NAME_COLUMNS:
        return True
    values = values.dropna()
    if values.empty or pd.api.types.is_numeric_dtype(values):
        return False
    own = cases.loc[values.index].assign(case_id=values.index)
    if any((values.map(folded) == own[column].map(folded)).mean() > 0.5 for column in NAME_COLUMNS):
        return True
    surgeons = own["surgeon"][own["surgeon"] != ""]
    follows_surgeons = surgeons.nunique() > 1 and (values.groupby(surgeons).nunique() == 1).all()
    return bool(follows_surgeons and folded(name) != "site" and (surgeons.groupby(values).nunique() == 1).mean() > 0.5)


def site_labels(cases: pd.DataFrame) -> dict[str, str]:
    """A site goes by its name, unless a surgeon or a case has the same."""
    people = {folded(name) for name in (*cases.index, *cases["surgeon"])}
    return {
        site: f"Site {number}" if folded(site) in people else site
        for number, site in enumerate(cases["site"].drop_duplicates(), start=1)
    }
