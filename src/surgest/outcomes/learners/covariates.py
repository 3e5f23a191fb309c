"""Clinical covariates as numbers."""

from collections.abc import Mapping

import pandas as pd

from surgest.cohort.dictionary.description import Dictionary

# For each covariate, its categories, of which the first is the reference; none if it is a number.
Levels = Mapping[str, tuple[str, ...]]
# Among a model's inputs, this tells a covariate from a feature of the same name.
PREFIX = "covariate "


def levels_of(clinical: pd.DataFrame) -> Levels:
    return {
        name: () if pd.api.types.is_numeric_dtype(column) else tuple(sorted(column.dropna().unique()))
        for name, column in clinical.items()
    }


def titled(dictionary: Dictionary, name: str) -> tuple[str, str]:
    """Return the title and the unit of a model's input: a covariate, one of its categories, or a table's column."""
    column, level = name.removeprefix(PREFIX), ""
    if name.startswith(PREFIX) and column not in dictionary.columns:
        column, _, level = column.partition(": ")
    return (
        (f"{dictionary.title(column)}: {level}", "")
        if level
        else (dictionary.title(column), dictionary.of(column).unit)
    )


def lacking(clinical: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    """Return for each case and covariate whether it is missing, or of a category that is not among the levels."""
    table = clinical.reindex(columns=list(levels))
    lacks = {name: ~table[name].isin(known) if known else table[name].isna() for name, known in levels.items()}
    return pd.DataFrame(lacks, table.index, dtype=bool)


def as_numbers(clinical: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    """Return the covariates with a column for each category but the first. An unknown category is missing."""
    columns = {}
    for name, categories in levels.items():
        if not categories:
            columns[PREFIX + name] = clinical[name].astype(float)
        for level in categories[1:]:
            columns[f"{PREFIX}{name}: {level}"] = (1.0 * (clinical[name] == level)).where(
                clinical[name].isin(categories)
            )
    return pd.DataFrame(columns, clinical.index, dtype=float)
