"""Rules for a table whose rows know their file and row, and the faults of the rows that break them.

Each rule is one of Great Expectations', which a workspace runs. It is also written in pandas, since `surgest validate`
reads a cohort where that library is not installed.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import pandas as pd

from surgest.core.errors import Fault


class Rule(NamedTuple):
    # The class in Great Expectations, and its arguments.
    expectation: str
    arguments: dict[str, Any]
    # For each row of a table, whether it breaks the rule.
    broken_by: Callable[[pd.DataFrame], pd.Series]
    # A format string over the offending row's columns.
    cause: str


def is_null(column: str, *, cause: str) -> Rule:
    return Rule("ExpectColumnValuesToBeNull", {"column": column}, lambda table: table[column].notna(), cause)


def is_not_null(column: str, *, cause: str) -> Rule:
    return Rule("ExpectColumnValuesToNotBeNull", {"column": column}, lambda table: table[column].isna(), cause)


def is_not_empty(column: str, *, cause: str) -> Rule:
    return _of_known("ExpectColumnValueLengthsToBeBetween", column, lambda cells: cells == "", cause, min_value=1)


def is_unique(column: str, *, cause: str) -> Rule:
    return _of_known("ExpectColumnValuesToBeUnique", column, lambda cells: cells.duplicated(keep=False), cause)


def is_among(column: str, values: Collection[str], *, cause: str) -> Rule:
    return _of_known("ExpectColumnValuesToBeInSet", column, lambda cells: ~cells.isin(values), cause, value_set=values)


def is_between(column: str, *, cause: str, **limits: float) -> Rule:
    """Return the rule that values lie from `min_value` to `max_value`, both included."""
    low, high = limits.get("min_value", -math.inf), limits.get("max_value", math.inf)
    return _of_known("ExpectColumnValuesToBeBetween", column, lambda cells: ~cells.between(low, high), cause, **limits)


def are_equal(first: str, second: str, *, cause: str) -> Rule:
    columns = {"column_A": first, "column_B": second}
    return Rule("ExpectColumnPairValuesToBeEqual", columns, lambda table: table[first] != table[second], cause)


def is_greater(first: str, second: str, *, cause: str) -> Rule:
    columns = {"column_A": first, "column_B": second}
    return Rule("ExpectColumnPairValuesAToBeGreaterThanB", columns, lambda table: table[first] <= table[second], cause)


def _of_known(name: str, column: str, breaks: Callable[[pd.Series], pd.Series], cause: str, **arguments: Any) -> Rule:
    """Return a rule on one column that, as in Great Expectations, no missing value breaks."""
    arguments["column"] = column
    return Rule(name, arguments, lambda table: table[column].notna() & breaks(table[column]), cause)


class Checker:
    def faults(self, table: pd.DataFrame, rules: Sequence[Rule]) -> list[Fault]:
        """Return one fault for each row and rule that it breaks."""
        table = table.reset_index(drop=True)
        return [
            Fault(row["file"], row["row"], rule.cause.format(**row))
            for rule in (() if table.empty else rules)
            for row in self.offending(table, rule).to_dict("records")
        ]

    def offending(self, table: pd.DataFrame, rule: Rule) -> pd.DataFrame:
        return table[rule.broken_by(table)]
