"""The surgeons of cases. A shared operation belongs to each of them, and its `surgeon` joins their names by `|`."""

import re

import pandas as pd

from surgest.core.errors import InputError
from surgest.core.names import folded
from surgest.core.wording import listed

# People also join names like this, but one name may hold these marks too.
OTHER_JOINS = re.compile(r"[/&+;]|\s(?:and|AND)\s")
# With more of the cases than this in one fold, too few are left to train the model that predicts them.
MAX_SHARE_OF_A_FOLD = 0.8


def surgeons_of(cases: pd.DataFrame) -> pd.Series:
    """Return one entry for each case and named surgeon, indexed as the cases are."""
    names = cases["surgeon"].str.split("|").explode().astype("str")
    return names[names != ""]


def by_surgeon(cases: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each case and named surgeon, so that a shared operation is listed under each of them."""
    names = surgeons_of(cases)
    return cases.loc[names.index].assign(surgeon=names.to_numpy())


def cases_sharing_a_surgeon(cases: pd.DataFrame, others: pd.DataFrame) -> pd.Index:
    """Return the index of those of `cases` that have a surgeon who also has one of `others`."""
    names = surgeons_of(cases)
    return names.index[names.isin(surgeons_of(others))].unique()


def split_names(cells: pd.Series) -> pd.Series:
    """Return the names in typed cells, one entry for each.

    `|` always joins surgeons. `B/D` or `B and D` does if B or D is also named apart, and `B, D` if both are.
    """
    names = cells.str.split("|").explode().astype("str").str.strip()
    apart = set(names.map(folded)) - {""}

    def parts(name: str) -> list[str]:
        for pieces, enough in ((OTHER_JOINS.split(name), any), (name.split(","), all)):
            if len(pieces) > 1 and folded(name) != "n/a" and enough(folded(each) in apart for each in pieces):
                return pieces
        return [name]

    return names.map(parts).explode().astype("str").str.strip()


def check_shared_operations(cases: pd.DataFrame) -> None:
    """Refuse cases whose shared operations link so many surgeons that no sound folds are left."""
    if not (shared := cases["surgeon"].str.contains("|", regex=False)).any():
        return
    linked = cases["cluster"] == cases["cluster"].mode()[0]
    is_one_surgeons = surgeons_of(cases).value_counts().max() > MAX_SHARE_OF_A_FOLD * len(cases)
    if (shared & linked).any() and (linked.all() or (linked.mean() > MAX_SHARE_OF_A_FOLD and not is_one_surgeons)):
        raise InputError(
            f"shared operations leave too few folds: they link the surgeons "
            f"{listed(sorted(set(surgeons_of(cases[linked]))))}, who must then share a fold, and it would hold "
            f"{linked.sum()} of {len(cases)} cases. Under `surgeon`, name only the one who did the part that you "
            f"study, or leave out some of the shared cases: {listed(cases['case_id'][shared & linked])}"
        )
