"""The figures of Table 1: each characteristic in all cases and in each group of every part, with no small cell."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from surgest.analyses.study_facts import Cell, Characteristic, Column, NumberSummary, TableOnePart
from surgest.disclosure.groupings import members
from surgest.disclosure.small_cells import is_small, isolates_few, suppressed
from surgest.outcomes.dataset.groups import MAX_NUMBERS_AS_GROUPS

ALL_CASES, RARE_LEVELS = "All cases", "Rarer categories"
# The quartiles of fewer cases are single patients' values.
MIN_CASES_FOR_QUARTILES = 10
# Beyond it, a figure is shown with no decimals.
MAX_WITH_DECIMALS = 100


@dataclass(frozen=True, eq=False)
class Variable:
    """A characteristic, with a value or NaN for each case of the table."""

    name: str
    values: pd.Series
    # The parts that show it, by their keys.
    parts: Collection[str | None]
    # False for an outcome or a feature, since other tables say how many cases have it.
    shows_missing: bool = True
    # The sets of cases among which the metrics count each of its categories.
    counted_in: Sequence[np.ndarray] = ()

    @cached_property
    def is_number(self) -> bool:
        # The mean of a column of 0 and 1 would give a small count away.
        return pd.api.types.is_numeric_dtype(self.values) and self.values.nunique() > MAX_NUMBERS_AS_GROUPS

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        """Return which cases are in each category. A number has one, of all its known values."""
        if self.is_number:
            return {"": self.values.notna().to_numpy()}
        counts = self.values.value_counts().sort_index().loc[lambda counts: counts > 0]
        # A rare category's very name may point to a patient.
        rare = counts.index[is_small(counts.to_numpy()) & (len(counts) > 2)]
        levels = {
            f"{level:g}" if isinstance(level, float) else str(level): (self.values == level).to_numpy()
            for level in counts.index.drop(rare)
        }
        return levels | ({RARE_LEVELS: self.values.isin(rare).to_numpy()} if len(rare) else {})

    @cached_property
    def rows(self) -> np.ndarray:
        """Return the cases (rows, cases) of each of its categories, and last those with no value."""
        return np.array([*self.levels.values(), self.values.isna().to_numpy()])

    @property
    def shown_rows(self) -> np.ndarray:
        return self.rows if self.shows_missing else self.rows[:-1]


def characteristics(
    cases: pd.Index,
    variables: Sequence[Variable],
    groupings: Mapping[str | None, pd.Series | None],
    known: Sequence[np.ndarray] = (),
) -> dict[str | None, TableOnePart]:
    """Return the figures of each part by its key, with None for a hidden one.

    A grouping gives each case's group, and no group has under MIN_CELL cases. With None, the part has all cases only.
    `known` are the sets of cases whose sizes are published elsewhere.
    """
    columns = {
        key: np.array([np.ones(len(cases), bool), *([] if groups is None else members(groups, cases))])
        for key, groups in groupings.items()
    }
    shown: dict[Variable, Any] = {}
    for related in _related(variables, np.vstack([*columns.values(), *known])):
        shown |= _shown_cells(related, columns, known)
    described = {variable: _described(variable, columns, shown[variable]) for variable in variables}
    names = {key: [ALL_CASES, *([] if groups is None else groups.unique())] for key, groups in groupings.items()}
    return {
        key: TableOnePart(
            groups=[
                Column(name=str(name), cases=int(column.sum()))
                for name, column in zip(names[key], columns[key], strict=True)
            ],
            variables=[parts[key] for parts in described.values() if key in parts],
        )
        for key in groupings
    }


def decimals_of(sd: float) -> int:
    """Return as many decimals as give a standard deviation two or three digits."""
    return max(1, 1 - math.floor(math.log10(sd))) if sd > 0 else 1


def difference_of_means(one: pd.Series, other: pd.Series) -> float:
    """Return the absolute standardised difference between two groups' values (Austin 2009)."""
    spread = np.sqrt((one.var() + other.var()) / 2)
    return float(abs(one.mean() - other.mean()) / spread) if spread > 0 else np.nan


def difference_of_shares(one: np.ndarray, other: np.ndarray) -> float:
    """Return the standardised difference between two groups' counts of categories (Yang and Dalton 2012)."""
    if not (one.any() and other.any()):
        return np.nan
    shares = [counts / counts.sum() for counts in (one, other)]
    covariance = sum(np.diag(share) - np.outer(share, share) for share in shares) / 2
    difference, inverse = shares[0] - shares[1], np.linalg.pinv(covariance, rcond=1e-10)
    # Groups that share no category are infinitely far apart.
    is_finite = np.allclose(covariance @ inverse @ difference, difference)
    return float(np.sqrt(max(0, difference @ inverse @ difference))) if is_finite else np.nan


def _related(variables: Sequence[Variable], counted: np.ndarray) -> list[list[Variable]]:
    """Return the variables in groups that must be protected together.

    Some share a set of cases, as a stage and its coarser groups do. Others share one with the `counted` sets.
    """
    spans = [counted, *(variable.rows for variable in variables)]
    ranks, links = [np.linalg.matrix_rank(1.0 * span) for span in spans], np.zeros((len(spans),) * 2, bool)
    for one, other in combinations(range(len(spans)), 2):
        # Any two share the set of all cases.
        links[one, other] = ranks[one] + ranks[other] > 1 + np.linalg.matrix_rank(1.0 * np.r_[spans[one], spans[other]])
    links[0, 1:] |= np.array([not variable.shows_missing for variable in variables], bool)
    labels = connected_components(links, directed=False)[1][1:]
    return [
        [variable for variable, group in zip(variables, labels, strict=True) if group == label] for label in set(labels)
    ]


def _shown_cells(
    variables: Sequence[Variable], columns: Mapping[str | None, np.ndarray], known: Sequence[np.ndarray]
) -> dict[Variable, dict[str | None, np.ndarray]]:
    """Return for each variable and part which cells (rows, columns) can be shown."""
    tables = {
        (variable, key): variable.shown_rows[:, None] & columns[key]
        for key in columns
        for variable in variables
        if key in variable.parts
    }
    sizes, tallied = np.vstack([*columns.values()]), []
    for variable in variables:
        tallied += [row & among for row in variable.rows for among in variable.counted_in]
        tallied += [] if variable.shows_missing else [variable.rows[-1] & column for column in sizes]
    if not tables:
        return {variable: {} for variable in variables}
    cells = np.vstack([table.reshape(-1, sizes.shape[1]) for table in tables.values()])
    parts = np.concatenate([np.full(table.shape[:2], place).ravel() for place, table in enumerate(tables.values())])
    # The totals are worth most to a reader, and then the larger cells.
    counts = cells.sum(axis=1)
    worth = 1 + counts / len(cells.T) + 3 * np.concatenate([_is_total(table) for table in tables.values()])
    counted = np.array([*tallied, *known], bool).reshape(-1, len(cells.T))
    hidden, pinned, stuck = suppressed(cells, worth, sizes, counted)
    shown: dict[Variable, dict[str | None, np.ndarray]] = {variable: {} for variable in variables}
    for place, ((variable, key), table) in enumerate(tables.items()):
        shown[variable][key] = ~hidden[parts == place].reshape(table.shape[:2])
    # Zeros in two parts can point to one patient, such as the only one at a site who lacks an outcome.
    for variable in {variable for place, (variable, _) in enumerate(tables) if pinned[parts == place].any()}:
        shown[variable][list(shown[variable])[-1]][variable.shown_rows.any(axis=1), 1:] = False
    # The other cohorts are made of patients like those of this one, so there may be none. The cell's column then goes.
    for place, ((variable, key), table) in enumerate(tables.items()):
        shown[variable][key][
            np.ix_(variable.shown_rows.any(axis=1), stuck[parts == place].reshape(table.shape[:2]).any(axis=0))
        ] = False
    return shown


def _is_total(cells: np.ndarray) -> np.ndarray:
    return np.tile(np.arange(cells.shape[1]) == 0, len(cells))


def _described(
    variable: Variable, columns: Mapping[str | None, np.ndarray], shown: Mapping[str | None, np.ndarray]
) -> dict[str | None, Characteristic]:
    """Return a variable's rows in each part that has it."""
    # These are the sets of cases whose means are shown so far, in any part.
    averaged: list[np.ndarray] = []
    parts = {}
    for key, is_shown in shown.items():
        counts = (variable.shown_rows[:, None] & columns[key]).sum(axis=2)
        summaries, levels = None, None
        if variable.is_number:
            summaries, hides, differences = _numbers(variable.values, columns[key], averaged)
        else:
            levels, hides, differences = _categories(variable, counts, is_shown)
        missing = [int(count) if show else None for count, show in zip(counts[-1], is_shown[-1], strict=True)]
        parts[key] = Characteristic(
            name=variable.name,
            summaries=summaries,
            decimals=decimals_of(variable.values.std()) if variable.is_number else None,
            levels=levels,
            missing=missing if variable.shows_missing else None,
            # With the shown cells, it would give a hidden one away.
            difference=None if hides or not differences else round(float(np.mean(differences)), 2),
            has_hidden_cells=hides,
        )
    return parts


def _numbers(
    values: pd.Series, columns: np.ndarray, averaged: list[np.ndarray]
) -> tuple[list[NumberSummary | None], bool, list[float]]:
    """Return a number's summary in each column, whether any is hidden, and the differences between the groups."""
    known, decimals = columns & values.notna().to_numpy(), decimals_of(values.std())
    summaries: list[NumberSummary | None] = [None] * len(known)
    for place in np.argsort(-known.sum(axis=1), kind="stable"):
        if known[place].any() and not isolates_few(np.array([*averaged, known[place]])):
            averaged.append(known[place])
            summaries[place] = _summary(values[known[place]], decimals)
    hides = any(column.any() and summary is None for column, summary in zip(known, summaries, strict=True))
    differences = [difference_of_means(values[one], values[other]) for one, other in combinations(known[1:], 2)]
    return summaries, hides, differences


def _summary(values: pd.Series, decimals: int) -> NumberSummary:
    """Return the values' distribution, with no more digits than the table prints."""

    def printed(figures: Sequence[float]) -> list[float]:
        return [
            round(float(figure), 0 if max(map(abs, figures)) > MAX_WITH_DECIMALS else decimals) for figure in figures
        ]

    quartiles = printed(values.quantile([0.5, 0.25, 0.75]).tolist()) if len(values) >= MIN_CASES_FOR_QUARTILES else None
    mean, sd = printed([values.mean(), values.std()])
    return NumberSummary(mean=mean, sd=sd, quartiles=quartiles)


def _categories(
    variable: Variable, counts: np.ndarray, shown: np.ndarray
) -> tuple[dict[str, list[Cell | None]], bool, list[float]]:
    """Return each category's cells, whether any is hidden, and the differences between the groups."""
    # Percentages are of whole groups, since those of the known values would give the number missing away.
    totals = counts.sum(axis=0).clip(min=1)
    levels = {
        name: [
            Cell(cases=int(count), percent=round(100 * count / total)) if show else None
            for count, show, total in zip(row, shows, totals, strict=True)
        ]
        for name, row, shows in zip(variable.levels, counts, shown, strict=False)
    }
    differences = [difference_of_shares(*pair) for pair in combinations(counts[: len(levels)].T[1:], 2)]
    return levels, not shown.all(), differences
