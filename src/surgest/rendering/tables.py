"""The tables that come with a page, and their form in a terminal."""

from collections.abc import Iterable, Mapping

import pandas as pd

from surgest.stats.results import Result

Tables = Mapping[str, pd.DataFrame]


def stacked(tables: Iterable[tuple[Mapping[str, object], pd.DataFrame]]) -> pd.DataFrame:
    """Return several tables as one, each after the columns that say which it is."""
    parts = [table.assign(**keys)[[*keys, *table.columns]] for keys, table in tables]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def flat(result: Result) -> dict[str, float]:
    """Return a result's estimates as one row: each value, and then its `_low` and its `_high`."""
    figures = result.model_dump()
    return {
        name + suffix: value
        for name, interval in figures.get("interval", {}).items()
        for suffix, value in (("", figures[name]), ("_low", interval["low"]), ("_high", interval["high"]))
    }


def aligned(table: pd.DataFrame) -> str:
    """Return a table as lines of text whose columns line up."""
    rows = [list(table.columns), *table.astype(str).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)
