"""The figures of Table 1: each characteristic in all cases and in each group, with no small cell."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from surgest.audits.groups import MAX_NUMBERS_AS_GROUPS
from surgest.manuscript.small_cells import is_small, suppressed
from surgest.validation.figures import MIN_CELL

ALL_CASES, RARE_LEVELS, SMALL_SITES = "All cases", "Rarer categories", "Smaller sites"
# The quartiles of fewer cases are single patients' values.
MIN_CASES_FOR_QUARTILES = 10


def characteristics(variables: pd.DataFrame, groups: pd.Series | None) -> dict[str, Any]:
    """A hidden figure is None. `groups` has each case's group, and none may have under MIN_CELL cases."""
    members = {} if groups is None else {str(name): groups == name for name in groups.drop_duplicates()}
    columns = [pd.Series(True, variables.index), *members.values()]
    return {
        "groups": [
            {"name": name, "cases": int(own.sum())} for name, own in zip([ALL_CASES, *members], columns, strict=True)
        ],
        "variables": [{"name": name, **_described(values, columns)} for name, values in variables.items()],
    }


def merged_sites(sites: pd.Series) -> pd.Series | None:
    """In the order of their names, with the small ones as one group. None if there is nothing to compare."""
    sizes = sites.value_counts().sort_index().sort_values(kind="stable")
    small = int((sizes < MIN_CELL).sum())
    merged = sizes.index[: small + bool(small and sizes.iloc[:small].sum() < MIN_CELL)]
    groups = sites.sort_values(kind="stable", key=lambda names: names.where(~names.isin(merged)))
    groups = groups.where(~groups.isin(merged), SMALL_SITES)
    return groups if groups.nunique() > 1 else None


def difference_of_means(one: pd.Series, other: pd.Series) -> float:
    """The standardised difference (Austin 2009)."""
    spread = np.sqrt((one.var() + other.var()) / 2)
    return float(abs(one.mean() - other.mean()) / spread) if spread > 0 else np.nan


def difference_of_shares(one: np.ndarray, other: np.ndarray) -> float:
    """The same for counts of categories, as a Mahalanobis distance (Yang and Dalton 2012)."""
    if not (one.any() and other.any()):
        return np.nan
    shares = [counts / counts.sum() for counts in (one, other)]
    covariance = sum(np.diag(each) - np.outer(each, each) for each in shares) / 2
    difference, inverse = shares[0] - shares[1], np.linalg.pinv(covariance, rcond=1e-10)
    # Groups that share no category are infinitely far apart.
    is_finite = np.allclose(covariance @ inverse @ difference, difference)
    return float(np.sqrt(max(0, difference @ inverse @ difference))) if is_finite else np.nan


def _described(values: pd.Series, columns: list[pd.Series]) -> dict[str, Any]:
    # The mean of a column of 0 and 1 would give a small count away.
    is_number = pd.api.types.is_numeric_dtype(values) and values.nunique() > MAX_NUMBERS_AS_GROUPS
    known = [values[own].dropna() for own in columns]
    missing = np.array([int(own.sum()) - len(each) for own, each in zip(columns, known, strict=True)])
    figures, hides, differences = (_numbers if is_number else _categories)(known, missing)
    return figures | {
        # With the shown cells, it would give a hidden one away.
        "difference": None if hides or not differences else float(np.mean(differences)),
        "has_hidden_cells": hides,
    }


def _shown(counts: np.ndarray, hidden: np.ndarray) -> list[int | None]:
    return [None if hide else int(count) for count, hide in zip(counts, hidden, strict=True)]


def _numbers(known: list[pd.Series], missing: np.ndarray) -> tuple[dict[str, Any], bool, list[float]]:
    counts = np.array([len(each) for each in known])
    # As a table of two equal rows, so that only the total over the groups counts as known.
    hidden = suppressed(np.array([counts, counts]))[0]
    summaries = [None if hide or each.empty else _summary(each) for each, hide in zip(known, hidden, strict=True)]
    return (
        {"summaries": summaries, "missing": _shown(missing, suppressed(np.array([counts, missing]))[1])},
        bool(hidden.any()),
        [difference_of_means(*pair) for pair in combinations(known[1:], 2)],
    )


def _summary(values: pd.Series) -> dict[str, Any]:
    quartiles = values.quantile([0.5, 0.25, 0.75]).tolist() if len(values) >= MIN_CASES_FOR_QUARTILES else None
    return {"mean": float(values.mean()), "sd": float(values.std()), "quartiles": quartiles}


def _categories(known: list[pd.Series], missing: np.ndarray) -> tuple[dict[str, Any], bool, list[float]]:
    table = pd.concat([each.value_counts() for each in known], axis="columns").fillna(0).astype(int).sort_index()
    table = table[table.iloc[:, 0] > 0].rename(lambda level: f"{level:g}" if isinstance(level, float) else str(level))
    # A rare category's very name may point to a patient.
    rare = is_small(table.iloc[:, 0].to_numpy()) & (len(table) > 2)
    names = [*table.index[~rare], *([RARE_LEVELS] if rare.any() else [])]
    counts = np.vstack([table[~rare], table[rare].sum()])[: len(names)]
    # Percentages are of whole groups, since those of the known values would give the number missing away.
    hidden, totals = suppressed(np.vstack([counts, missing])), (counts.sum(axis=0) + missing).clip(min=1)
    levels = {
        name: [
            None if hide else {"cases": int(count), "percent": float(100 * count / total)}
            for count, hide, total in zip(row, hides, totals, strict=True)
        ]
        for name, row, hides in zip(names, counts, hidden[:-1], strict=True)
    }
    return (
        {"levels": levels, "missing": _shown(missing, hidden[-1])},
        bool(hidden.any()),
        [difference_of_shares(*pair) for pair in combinations(counts.T[1:], 2)],
    )
